"""The features in the published notebook's idioms: text keys, and a dictionary for each statistic.

The time and the amount are read in 64 bits, so that the output can be checked. Usage: DIRECTORY OUT.parquet
"""

import sys
import warnings
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
from recipe import AMOUNT, COLUMNS, COUNTED, DATED, EXCLUDED, FREQUENT, ID, STATISTICS, TEXT, TIME, name_columns

warnings.simplefilter("ignore", pd.errors.PerformanceWarning)
directory, output_path = sys.argv[1:]
types = dict.fromkeys([*COLUMNS[3:], *name_columns("id_", *range(1, 39))], "float32") | dict.fromkeys(TEXT, "category")
types |= {name.replace("id_", "id-"): dtype for name, dtype in types.items()}


def read_side(side: str) -> pd.DataFrame:
    payments = pd.read_csv(f"{directory}/{side}_transaction.csv", index_col=ID, usecols=COLUMNS, dtype=types)
    identity = pd.read_csv(f"{directory}/{side}_identity.csv", index_col=ID, dtype=types)
    return payments.join(identity.rename(columns=lambda name: name.replace("-", "_")))


train, test = sides = [read_side("train"), read_side("test")]


def encode_column(name: str) -> None:
    codes = pd.concat([side[name].astype(object) for side in sides]).factorize(sort=True)[0]
    train[name], test[name] = codes[: len(train)].astype("int32"), codes[len(train) :].astype("int32")


def add_mapped_column(new: str, key: str, values: dict) -> None:
    for side in sides:
        side[new] = side[key].map(values).astype("float32").fillna(-1)


for side in sides:
    for name in DATED:
        side[name] = side[name] - side[TIME] / 86400
for name in train.columns.drop([TIME, AMOUNT]):
    if name in TEXT:
        encode_column(name)
    else:
        minimum = np.nanmin([train[name].min(), test[name].min()])
        for side in sides:
            side[name] = (side[name] - minimum).fillna(-1)

for first, second in [("card1", "addr1"), ("card1_addr1", "P_emaildomain")]:
    for side in sides:
        side[f"{first}_{second}"] = side[first].astype(str) + "_" + side[second].astype(str)
    encode_column(f"{first}_{second}")
for side in sides:
    side["cents"] = (side[AMOUNT] % 1).round(6)
    dates = side[TIME].apply(lambda seconds: datetime(2017, 11, 30) + timedelta(seconds=seconds))
    side["DT_M"] = (dates.dt.year - 2017) * 12 + dates.dt.month
    side["uid"] = side["card1_addr1"].astype(str) + "_" + np.floor(side[TIME] / 86400 - side["D1"]).astype(str)
    side["outsider15"] = ((side["D1"] - side["D15"]).abs() > 3).astype("int8")

for name in FREQUENT:
    add_mapped_column(
        f"{name}_FE", name, pd.concat([train[name], test[name]]).value_counts(normalize=True).to_dict() | {-1: -1}
    )
for key, requested in STATISTICS.items():
    for name, statistic in requested:
        both = pd.concat([side[[key, name]] for side in sides])
        both[name] = both[name].where(both[name] != -1)
        add_mapped_column(f"{name}_{key}_{statistic}", key, both.groupby(key)[name].agg(statistic).to_dict())
for name in COUNTED:
    both = pd.concat([side[["uid", name]] for side in sides])
    add_mapped_column(f"uid_{name}_ct", "uid", both.groupby("uid")[name].nunique().to_dict())
pd.concat(sides).drop(columns=EXCLUDED).reset_index().to_parquet(output_path, compression="lz4")
