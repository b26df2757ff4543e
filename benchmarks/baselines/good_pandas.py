"""The features in current pandas: Arrow's parser, integer keys, one group-by per key. Usage: DIRECTORY OUT.parquet"""

import sys

import numpy as np
import pandas as pd
from recipe import AMOUNT, COLUMNS, COUNTED, DATED, EXCLUDED, FREQUENT, ID, STATISTICS, TEXT, TIME


def read_side(directory: str, side: str) -> pd.DataFrame:
    payments = pd.read_csv(f"{directory}/{side}_transaction.csv", usecols=COLUMNS, engine="pyarrow")
    identity = pd.read_csv(f"{directory}/{side}_identity.csv", engine="pyarrow")
    return payments.merge(identity.rename(columns=lambda name: name.replace("-", "_")), how="left", on=ID)


def encode_key(*parts: pd.Series) -> pd.Series:
    return parts[0].groupby(list(parts), dropna=False).ngroup()


def build_features(directory: str) -> pd.DataFrame:
    """The id and the 263 features: training rows, then test rows."""
    features = dict(pd.concat([read_side(directory, "train"), read_side(directory, "test")], ignore_index=True).items())
    day = features[TIME] / 86400
    features |= {name: features[name] - day for name in DATED}
    for name in features.keys() - {ID, TIME, AMOUNT}:
        if name in TEXT:
            features[name] = pd.Series(features[name].factorize(sort=True)[0], dtype="float32").replace(-1, np.nan)
        else:
            features[name] = features[name] - features[name].min()
    dates = pd.Timestamp("2017-11-30") + pd.to_timedelta(features[TIME], unit="s")
    features |= {"cents": (features[AMOUNT] % 1).round(6), "DT_M": 12 * dates.dt.year + dates.dt.month}
    features["card1_addr1"] = encode_key(features["card1"], features["addr1"])
    features["card1_addr1_P_emaildomain"] = encode_key(features["card1_addr1"], features["P_emaildomain"])
    features["uid"] = encode_key(features["card1_addr1"], np.floor(day - features["D1"].fillna(-1)))
    features["outsider15"] = ((features["D1"].fillna(-1) - features["D15"].fillna(-1)).abs() > 3).astype("int8")
    features |= {f"{name}_FE": features[name].map(features[name].value_counts() / len(day)) for name in FREQUENT}
    table = pd.DataFrame(features, copy=False)
    for name, requested in STATISTICS.items():
        groups = table.groupby(name, sort=False)
        features |= {
            f"{column}_{name}_{statistic}": groups[column].transform(statistic) for column, statistic in requested
        }
    features |= {f"uid_{name}_ct": groups[name].transform("nunique", dropna=False) for name in COUNTED}
    return pd.DataFrame(features, copy=False).drop(columns=EXCLUDED).fillna(-1)


if __name__ == "__main__":
    directory, output_path = sys.argv[1:]
    build_features(directory).to_parquet(output_path, compression="lz4")
