"""Bad input is rejected before any training, in one message that says where to look."""

import gzip
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
import xlsxwriter
from synthetic import create_payments

from podium.cli import main
from podium.data.tables import read_table
from podium.models.booster import Booster

TABLE = create_payments(600)
CSV = TABLE.to_csv(index=False)
LINES = CSV.splitlines(keepends=True)


def replace_value(column, value):
    return TABLE.assign(**{column: TABLE[column].astype(object).mask(TABLE.index == 41, value)}).to_csv(index=False)


FAULTS = {
    "a truncated download": (gzip.compress(CSV.encode())[:-500], "cut short"),
    "a truncated file": (CSV[:-20], "Row #601"),
    "a web page": ("<!doctype html><html><body>Sign in</body></html>", "web page"),
    "an empty file": ("", "empty"),
    "a header alone": (LINES[0], "no rows"),
    "ragged rows": ("".join([*LINES[:42], "1,2\n", *LINES[42:]]), "Row #43"),
    "repeated names": (CSV.replace("shop", "card", 1), "more than one column is called card"),
    "no label": (TABLE.drop(columns="outcome").to_csv(index=False), "'outcome'"),
    "one class": (TABLE.assign(outcome="legitimate").to_csv(index=False), "outcome needs at least two classes"),
    "too many classes": (TABLE.assign(outcome=[f"c{n % 150}" for n in TABLE.index]).to_csv(index=False), "is 100"),
    "text among amounts": (replace_value("amount", "twelve"), "amount, data row 42"),
    "repeated ids": (replace_value("ref", "000003"), "ref, data row 42"),
    "a missing time": (replace_value("paid", None), "paid, data row 42"),
    "a day that does not exist": (replace_value("paid", "2026-02-30 10:00:00"), "paid, data row 42"),
    "a word among few numbers": (replace_value("card", "oops"), "card, data row 42"),
    "an unclosed quote": (CSV.replace("north", '"big', 1).replace("south", '12" pipe'), "opens a quote"),
    "lists": (TABLE.assign(shop=[[1, 2]] * 600).to_parquet(), "column shop holds List"),
}


@pytest.fixture(autouse=True)
def forbid_training(monkeypatch):
    monkeypatch.setattr(Booster, "fit", lambda *_, **__: pytest.fail("training started"))


@pytest.mark.parametrize("fault", FAULTS)
def test_fit_names_the_file_and_the_location(fault, tmp_path, capsys):
    content, expected = FAULTS[fault]
    (table := tmp_path / "payments.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    options = ["--target", "outcome", "--id", "ref", "--time", "paid", "--out", str(tmp_path / "model")]
    assert main(["fit", str(table), *options]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert "payments.csv" in message
    assert expected in message


def test_solve_names_an_identity_row_given_twice(tmp_path, capsys):
    assert main(["simulate", "ieee", "--out", str(tmp_path), "--rows", "300"]) == 0
    lines = (identity := tmp_path / "train_identity.csv").read_text().splitlines(keepends=True)
    identity.write_text("".join([*lines[:5], lines[2], *lines[5:]]))
    assert main(["solve", "ieee-best", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    assert "train_identity.csv: column TransactionID, data row 5" in capsys.readouterr().err


def test_an_identity_file_of_other_transactions_is_rejected(tmp_path, capsys):
    assert main(["simulate", "ieee", "--out", str(tmp_path), "--rows", "300"]) == 0
    identity = pd.read_csv(path := tmp_path / "train_identity.csv")
    identity.assign(TransactionID=identity.TransactionID + 90_000_000).to_csv(path, index=False)
    assert main(["solve", "ieee-best", str(tmp_path), "--out", str(tmp_path / "out")]) == 1
    assert "train_identity.csv is among the transactions" in capsys.readouterr().err


def create_gzip_writer(rows, repeats):
    return lambda path: path.write_bytes(gzip.compress(b"a,y\n") + gzip.compress(rows) * repeats)


def write_zip_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", b"a,y\n" + b"1,0\n" * 2**25)


def write_far_corner(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "y"])
        sheet.write("XFD1048576", 1)


def create_wide_writer(columns):
    return lambda path: path.write_text(",".join(f"c{n}" for n in range(columns)) + "\n" + "1," * (columns - 1) + "1\n")


SPARSE = b"".join(b"%d,0\n" % n for n in np.random.default_rng(0).random(2**20) < 0.003)
TOO_LARGE = {
    "repetitive.csv.gz": (create_gzip_writer(b"1,0\n" * 2**22, 200), "times its size"),
    "huge.csv.gz": (create_gzip_writer(SPARSE, 3000), "the limit is 8 GB"),
    "bomb.zip": (write_zip_bomb, "times its size"),
    "corner.xlsx": (write_far_corner, "XFD1048576"),
    "wide.csv": (create_wide_writer(10_001), "10,001 columns, and the limit is 10,000"),
    "wider.csv": (create_wide_writer(1_000_000), "over the limit of 1 MB"),
}
MEMORY_LIMITED_SCRIPT = """
import resource, sys
from podium.core.errors import PodiumError
from podium.data.tables import read_table
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30, 3 * 2**30))
for path in sys.argv[1:]:
    try:
        read_table(path)
    except PodiumError as error:
        print(error)
"""


@pytest.mark.slow
def test_input_past_a_limit_is_rejected_within_limits_on_memory_and_time(tmp_path):
    for name, (write, _) in TOO_LARGE.items():
        write(tmp_path / name)
    command = [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *TOO_LARGE]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120, check=True)
    for message, (_, expected) in zip(process.stdout.splitlines(), TOO_LARGE.values(), strict=True):
        assert expected in message


@pytest.mark.slow
def test_the_widest_table_allowed_is_read(tmp_path):
    create_wide_writer(10_000)(tmp_path / "wide.csv")
    assert read_table(tmp_path / "wide.csv").to_numpy().tolist() == [[1] * 10_000]


@pytest.mark.parametrize("name", ["table.csv", "table.gz", "table.zip", "table.parquet", "table"])
def test_the_content_and_not_the_name_gives_the_format(name, tmp_path):
    table = TABLE[["ref", "amount"]][:5]
    text = table.to_csv(index=False).encode()
    for content in (text, gzip.compress(text), table.to_parquet()):
        (tmp_path / name).write_bytes(content)
        pd.testing.assert_frame_equal(read_table(tmp_path / name), table)
