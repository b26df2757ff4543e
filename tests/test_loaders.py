"""The two contests' loaders, against plain pandas and tables small enough to check by eye."""

import gzip
import shutil
import zipfile

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from podium.core.errors import PodiumError
from podium.datasets.beeline.loader import load_beeline
from podium.datasets.beeline.simulator import format_as_contest_file, simulate_beeline
from podium.datasets.ieee.loader import load_ieee
from podium.datasets.ieee.simulator import simulate_ieee

IEEE = {
    "train_transaction.csv": (
        "TransactionID,isFraud,TransactionDT,TransactionAmt,card4\n"
        "9007199254740993,0,86400,57.95,visa\n"
        "9007199254740995,1,86500,31937.391,\n"
    ),
    "train_identity.csv": "TransactionID,id_01,DeviceInfo\n9007199254740995,-5,4047\n",
    "test_transaction.csv": "TransactionID,TransactionDT,TransactionAmt,card4\n3,25919999,107.95,visa\n",
    "test_identity.csv": "TransactionID,id-01,DeviceInfo\n3,-10,0123\n",
}
BEELINE = {
    "train.csv": "x0,x1,x2,x8,y\nabcdef0123,12345e6789,1234567890,0.220998,3\n,1e23456789,2345678901,,2\n",
    "test.csv": "ID,x0,x1,x2,x8\n0,abcdef0123,0000000001,3456789012,-2.984749\n1,abcdef0123,,3456789012,0.5\n",
}
HASHES = [f"x{number}" for number in (*range(6), *range(9, 13), *range(14, 23))]


def write_files(directory, files):
    for name, text in files.items():
        if text is not None:
            (directory / name).write_text(text, encoding="utf8")
    return directory


def edit_files(files, name, old, new):
    """`files` with one change. Without `old`, `new` is the whole file, and None removes it."""
    assert old is None or old in files[name]
    return files | {name: new if old is None else files[name].replace(old, new)}


def read_with_pandas(directory, stem, **options):
    (file,) = directory.glob(f"{stem}.csv*")
    return pd.read_csv(file, low_memory=False, **options).rename(columns=lambda name: name.replace("id-", "id_"))


def read_ieee_with_pandas(directory):
    sides = [
        read_with_pandas(directory, f"{side}_transaction").merge(
            read_with_pandas(directory, f"{side}_identity"), how="left"
        )
        for side in ("train", "test")
    ]
    return pd.concat(sides, ignore_index=True)


def read_beeline_with_pandas(directory, **options):
    sides = [
        read_with_pandas(directory, side, **options)
        for side in ("train", "test")
        if any(directory.glob(f"{side}.csv*"))
    ]
    return pd.concat(sides, ignore_index=True)


def assert_contest_matches(contest, expected, label):
    assert contest.labels.tolist() == expected[label].dropna().tolist()
    names = expected.columns.drop(label)
    assert set(contest.rows) == {*names, contest.id_column}
    actual, expected_values = (table[names].astype(object) for table in (contest.rows, expected))
    assert_frame_equal(
        actual.where(actual.notna(), None), expected_values.where(expected_values.notna(), None), check_exact=True
    )


def test_ieee_loses_no_precision_and_joins_both_spellings(tmp_path):
    contest = load_ieee(write_files(tmp_path, IEEE))
    expected = {
        "TransactionID": [2**53 + 1, 2**53 + 3, 3],
        "TransactionDT": [86400.0, 86500.0, 25919999.0],
        "TransactionAmt": [57.95, 31937.391, 107.95],
        "card4": ["visa", None, "visa"],
        "id_01": [None, -5, -10],
        "DeviceInfo": [None, "4047", "0123"],
    }
    assert_frame_equal(contest.rows, pd.DataFrame(expected), check_exact=True)
    assert contest.labels.tolist() == [0, 1]
    assert not contest.simulated


@pytest.mark.parametrize(
    "change",
    [
        ("test_identity.csv", "id-01", "id_01"),
        ("train_identity.csv", "id_01", " ID-01"),
        ("train_transaction.csv", "TransactionAmt", "transactionamt"),
        ("test_transaction.csv", "\n3,", "\n3.0,"),
        ("test_transaction.csv", None, "card4;TransactionAmt;TransactionDT;TransactionID\r\nvisa;107,95;25919999;3"),
    ],
)
def test_ieee_saved_another_way_is_the_same_contest(tmp_path, change):
    original = load_ieee(write_files(tmp_path, IEEE))
    assert load_ieee(write_files(tmp_path, edit_files(IEEE, *change))).fingerprint() == original.fingerprint()


def test_ieee_takes_part_of_the_schema(tmp_path):
    directory = write_files(tmp_path, IEEE | {"train_identity.csv": None, "test_identity.csv": None})
    assert list(load_ieee(directory, ["V1"]).rows) == ["TransactionID", "TransactionDT", "TransactionAmt"]


@pytest.mark.parametrize(("load", "files"), [(load_ieee, IEEE), (load_beeline, BEELINE)])
def test_contest_loads_from_any_archive_layout(tmp_path, load, files):
    compressed = tmp_path / "packed"
    compressed.mkdir()
    with zipfile.ZipFile(tmp_path / "download.zip", "w", zipfile.ZIP_DEFLATED) as download:
        for name, text in files.items():
            download.writestr(name, text)
            if name.startswith("train"):
                (compressed / f"{name}.gz").write_bytes(gzip.compress(text.encode()))
            else:
                with zipfile.ZipFile(compressed / f"{name}.zip", "w") as single:
                    single.writestr(name, text)
    nested = shutil.make_archive(tmp_path / "nested", "zip", tmp_path, "packed")
    original = load(write_files(tmp_path, files)).fingerprint()
    assert [load(path).fingerprint() for path in (compressed, tmp_path / "download.zip", nested)] == [original] * 3


@pytest.mark.parametrize("load", [load_ieee, load_beeline])
def test_invalid_directory_is_named(tmp_path, load):
    with pytest.raises(PodiumError, match="absent does not exist"):
        load(tmp_path / "absent")
    (tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    with pytest.raises(PodiumError, match=r"cut\.zip is not a"):
        load(tmp_path / "cut.zip")


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("test_transaction.csv", None, None, "has no test_transaction.csv"),
        ("test_identity.csv", None, None, "has no test_identity.csv"),
        ("train_transaction.csv", "isFraud", "label", "has no column isFraud"),
        ("test_transaction.csv", "TransactionDT", "time", "has no column TransactionDT"),
        ("test_transaction.csv", "card4", "card", "has no column card4, which train_transaction.csv has"),
        ("test_transaction.csv", None, "TransactionID,TransactionDT\n", "has no rows"),
        ("train_transaction.csv", ",1,", ",2,", "column isFraud, data row 2: expected 0 or 1, found 2"),
        ("train_transaction.csv", ",1,", ",0,", "column isFraud needs at least two classes"),
        ("train_transaction.csv", "86500", "", "column TransactionDT, data row 2: expected a number"),
        ("train_transaction.csv", "57.95", "free", "column TransactionAmt, data row 1: expected a number"),
        ("train_transaction.csv", "0995", "0993", "column TransactionID, data row 2"),
        ("test_transaction.csv", "\n3,", "\n9007199254740993,", "an id that train_transaction.csv does not have"),
        ("test_identity.csv", "0123\n", "0123\n3,0,x\n", "column TransactionID, data row 2"),
        ("train_identity.csv", "DeviceInfo", "id-01", "more than one column is called id_01"),
    ],
)
def test_ieee_error_names_file_and_cause(tmp_path, name, old, new, cause):
    with pytest.raises(PodiumError) as raised:
        load_ieee(write_files(tmp_path, edit_files(IEEE, name, old, new)))
    (message,) = str(raised.value).splitlines()
    assert name in message
    assert cause in message


def test_beeline_hashes_stay_text(tmp_path):
    contest = load_beeline(write_files(tmp_path, BEELINE))
    assert contest.rows.x1.tolist()[:3] == ["12345e6789", "1e23456789", "0000000001"]
    assert contest.rows.x2.tolist() == ["1234567890", "2345678901", "3456789012", "3456789012"]
    assert contest.rows.x8.dropna().tolist() == [0.220998, -2.984749, 0.5]
    assert (contest.labels.tolist(), contest.test.ID.tolist()) == ([3, 2], [0, 1])


def test_beeline_takes_any_table_with_an_ordered_label(tmp_path):
    files = {
        "train.csv": "x0,Zone,since,y\n1.5,a,1970-01-02,0\n2,7,1970-01-11,9\n",
        "test.csv": "ID,zone,x0,since,y\n007,7,3,1970-02-01,9\n",
    }
    rows = load_beeline(write_files(tmp_path, files)).rows
    assert rows.drop(columns="ID").to_dict("list") == {"x0": [1.5, 2, 3], "Zone": ["a", "7", "7"], "since": [1, 10, 31]}
    assert rows.ID.iloc[-1] == "007"


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("train.csv", None, None, "has no train.csv"),
        ("train.csv", ",y\n", ",age\n", "has no column y"),
        ("test.csv", "ID", "key", "has no column ID"),
        ("test.csv", "x8", "x7", "has no column x7, which test.csv has"),
        ("train.csv", ",2\n", ",2.5\n", "column y, data row 2: expected a whole number, found 2.5"),
        ("train.csv", ",2\n", ",\n", "column y, data row 2: expected a label"),
        ("train.csv", ",2\n", ",3\n", "column y needs at least two classes"),
        ("test.csv", ",0.5", ",old", "column x8, data row 2: expected a number, found 'old'"),
        ("test.csv", "\n1,", "\n0,", "column ID, data row 2"),
    ],
)
def test_beeline_error_names_file_and_cause(tmp_path, name, old, new, cause):
    with pytest.raises(PodiumError) as raised:
        load_beeline(write_files(tmp_path, edit_files(BEELINE, name, old, new)))
    (message,) = str(raised.value).splitlines()
    assert name in message
    assert cause in message


def test_simulated_ieee_loads_as_pandas_reads_it(tmp_path):
    write_files(tmp_path, {name: table.to_csv(index=False) for name, table in simulate_ieee(100).items()})
    contest = load_ieee(tmp_path)
    assert contest.simulated
    assert_contest_matches(contest, read_ieee_with_pandas(tmp_path), "isFraud")


def test_simulated_beeline_loads_as_pandas_reads_it(tmp_path):
    write_files(
        tmp_path,
        {name: format_as_contest_file(table).to_csv(index=False) for name, table in simulate_beeline(200).items()},
    )
    contest = load_beeline(tmp_path)
    assert contest.simulated
    assert_contest_matches(contest, read_beeline_with_pandas(tmp_path, dtype=dict.fromkeys(HASHES, str)), "y")


@pytest.mark.parametrize("name", ["ieee-wide", pytest.param("ieee-month", marks=pytest.mark.slow)])
def test_real_ieee_loads_as_pandas_reads_it(real_data, name):
    assert_contest_matches(load_ieee(real_data(name)), read_ieee_with_pandas(real_data(name)), "isFraud")


@pytest.mark.parametrize("name", ["beeline-head", "survey-age", pytest.param("adult-age", marks=pytest.mark.slow)])
def test_real_ages_load_as_pandas_reads_them(real_data, name):
    text = dict.fromkeys(HASHES, str) if name == "beeline-head" else None
    assert_contest_matches(load_beeline(real_data(name)), read_beeline_with_pandas(real_data(name), dtype=text), "y")


def test_beeline_columns_other_than_hashes_are_unchanged(tmp_path):
    (tmp_path / "train.csv").write_text("x0,x1,mine,y\n4915112345,0.5,7,0\n4915154321,1.5,8,1\n")
    (tmp_path / "test.csv").write_text("ID,x0,x1,mine\n0,4915100000,2.5,9\n")
    rows = load_beeline(tmp_path).rows
    assert (rows.x1.tolist(), rows.mine.tolist()) == ([0.5, 1.5, 2.5], [7, 8, 9])
