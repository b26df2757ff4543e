"""The 263 features against a slow transcription of the recipe: text keys, and one pandas group-by at a time."""

import math
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from podium.data.contest import Contest
from podium.solutions.ieee_first_xgb import KEPT_V, ieee_first_xgb
from podium.workflows.features import write_features
from podium.workflows.simulate import simulate

KEY_COLUMNS = ["card1_addr1", "card1_addr1_P_emaildomain"]
EXCLUDED_COLUMNS = (
    "TransactionDT D6 D7 D8 D9 D12 D13 D14 C3 M5 card4 id_07 id_08 id_14 id_21 id_22 id_23 id_24 id_25 id_26 id_27 "
    "id_30 id_32 id_33 id_34 uid DT_M"
)


def read_file(directory, stem):
    (path,) = directory.glob(f"{stem}.csv*")
    return pd.read_csv(path).rename(columns=lambda name: name.replace("id-", "id_"))


def compute_reference_features(directory):
    sides = [
        read_file(directory, f"{s}_transaction").merge(read_file(directory, f"{s}_identity"), how="left")
        for s in ("train", "test")
    ]
    rows = pd.concat(sides, ignore_index=True)
    features = {name: rows[name] for name in rows if name != "isFraud" and (name[0] != "V" or name in KEPT_V)}
    day = features["TransactionDT"] / 86400
    for number in set(range(1, 16)) - {1, 2, 3, 5, 9}:
        features[f"D{number}"] = features[f"D{number}"] - day
    for name, values in features.items():
        if not pd.api.types.is_numeric_dtype(values):
            categories = sorted(set(values.dropna()))
            features[name] = (
                values.map({category: code for code, category in enumerate(categories)}).astype(float).fillna(-1)
            )
        elif name not in ("TransactionID", "TransactionAmt", "TransactionDT"):
            features[name] = (values - values.min()).fillna(-1)

    def add_frequency(name):
        features[f"{name}_FE"] = features[name].map(features[name].value_counts(normalize=True).to_dict() | {-1: -1})

    def add_aggregates(names, key, statistics):
        for name in names:
            for statistic in statistics:
                features[f"{name}_{key}_{statistic}"] = (
                    features[name].replace(-1, np.nan).groupby(features[key]).transform(statistic).fillna(-1)
                )

    features["cents"] = features["TransactionAmt"].map(lambda amount: float("0." + f"{amount:.6f}".split(".")[1]))
    features["card1_addr1"] = features["card1"].astype(str) + "_" + features["addr1"].astype(str)
    features["card1_addr1_P_emaildomain"] = features["card1_addr1"] + "_" + features["P_emaildomain"].astype(str)
    for name in ["addr1", "card1", "card2", "card3", "P_emaildomain", *KEY_COLUMNS]:
        add_frequency(name)
    for key in ["card1", *KEY_COLUMNS]:
        add_aggregates(["TransactionAmt", "D9", "D11"], key, ["mean", "std"])

    dates = [datetime(2017, 11, 30) + timedelta(seconds=int(seconds)) for seconds in features["TransactionDT"]]
    features["DT_M"] = pd.Series([(date.year - 2017) * 12 + date.month for date in dates])
    features["uid"] = features["card1_addr1"] + "_" + (day - features["D1"]).map(math.floor).astype(str)
    add_frequency("uid")
    add_aggregates(["TransactionAmt", "D4", "D9", "D10", "D15"], "uid", ["mean", "std"])
    add_aggregates([f"C{n}" for n in range(1, 15) if n != 3] + [f"M{n}" for n in range(1, 10)], "uid", ["mean"])
    add_aggregates(["C14"], "uid", ["std"])
    counted = [
        "P_emaildomain",
        "dist1",
        "DT_M",
        "id_02",
        "cents",
        "C13",
        "V314",
        "V127",
        "V136",
        "V309",
        "V307",
        "V320",
    ]
    for name in counted:
        features[f"uid_{name}_ct"] = features[name].groupby(features["uid"]).transform(lambda values: len(set(values)))
    features["outsider15"] = ((features["D1"] - features["D15"]).abs() > 3) * 1
    return pd.DataFrame(features).drop(columns=EXCLUDED_COLUMNS.split())


@pytest.fixture(params=["simulated", "ieee-wide"])
def directory(request, real_data, tmp_path):
    if request.param != "simulated":
        return real_data(request.param)
    simulate("ieee", tmp_path / "data", rows=800)
    return tmp_path / "data"


def test_263_features_match_reference_implementation(directory, tmp_path):
    write_features("ieee-first-xgb", directory, tmp_path / "features.parquet")
    actual = pd.read_parquet(tmp_path / "features.parquet")
    expected = compute_reference_features(directory)
    assert actual.shape[1] == 1 + 263
    assert set(actual) == set(expected)
    for name in KEY_COLUMNS:  # any numbering will do, if it groups the rows alike
        assert pd.factorize(actual.pop(name))[0].tolist() == pd.factorize(expected[name])[0].tolist()
    for name in actual:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-9, atol=1e-7, err_msg=name)


def prepare_columns(**columns):
    rows = pd.DataFrame(columns, dtype=float).reset_index(names="TransactionID")
    return ieee_first_xgb().prepare(Contest(rows, pd.Series([0, 1]), "TransactionID"))


def test_no_float32_rounding():
    times = [25_919_999, 25_900_000, 25_920_000]
    table, _ = prepare_columns(
        TransactionDT=times, TransactionAmt=[57.95, 107.95, 1057.95], card1=[1, 1, 1], D1=[0, 0, 0]
    )
    assert table.cents.tolist() == [0.95] * 3
    assert table.uid.tolist() == [0, 0, 1]


def test_key_omits_absent_parts_and_reports_changes():
    table, changes = prepare_columns(TransactionDT=[86400, 172800, 172800], card1=[1, 1, 2], D1=[0, 1, 1])
    assert table.uid.tolist() == [0, 0, 1]
    assert "Changed: Key card1_addr1 (no addr1)" in map(str, changes)
    assert "Skipped: D1 against D15 (no D15)" in map(str, changes)
