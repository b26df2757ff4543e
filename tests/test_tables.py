"""The one reader: files as people save them give the clean table, and damaged ones a message."""

import csv
import gzip
import io
import zipfile
from datetime import datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
import xlsxwriter
from hypothesis import given, settings, strategies as st
from pandas.testing import assert_frame_equal

from podium.core.errors import PodiumError
from podium.data.tables import read_table

CLEAN = """\
id,day,amount,count,city,code
007,2024-01-31,1057.95,3,Zürich,12345e6789
008,2024-02-01,-12.5,1200,Köln,1234567890
009,2024-12-25,,0,Düsseldorf,0000000001
"""
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009"],
        "day": [datetime(2024, 1, 31), datetime(2024, 2, 1), datetime(2024, 12, 25)],
        "amount": [1057.95, -12.5, None],
        "count": [3, 1200, 0],
        "city": ["Zürich", "Köln", "Düsseldorf"],
        "code": ["12345e6789", "1234567890", "0000000001"],
    }
)


@pytest.fixture
def read(tmp_path):
    """Save text or bytes under a name, and read that file."""

    def save_and_read(content, name="table.csv", **options):
        file = tmp_path / name
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(file, **options)

    return save_and_read


def create_zip(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def create_workbook(*sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer, {"default_date_format": "dd/mm/yyyy"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, [None if pd.isna(value) else value for value in row])
    return buffer.getvalue()


def convert_to_lists(table):
    return [[None if pd.isna(value) else value for value in row] for row in table.astype(object).to_numpy()]


RECORDS = st.tuples(
    st.integers(-(2**63) + 1, 2**63 - 1),
    st.none() | st.integers(-(2**63) + 1, 2**63 - 1),
    st.none() | st.floats(-1e15, 1e15),
    st.none() | st.text("ab 01,;|\t\"'\néЖ槽", max_size=8).map("x{}x".format),
    st.from_regex(r"0[0-9]{1,24}", fullmatch=True),
    st.none() | st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@settings(max_examples=15)
@given(records=st.lists(RECORDS, min_size=1, max_size=6), separator=st.sampled_from(",;\t|"))
def test_whatever_is_written_is_read_back(tmp_path_factory, separator, records, quoting):
    records = [*records, (1, 2, 0.5, "x", "01", datetime(2024, 1, 1))]  # 0.5 settles the decimal mark
    names = ["whole", "nullable", "real", "text", "code", "time"]
    file = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with file.open("w", newline="", encoding="utf8") as stream:
        csv.writer(stream, delimiter=separator, quoting=quoting).writerows([names, *records])
    table = read_table(file)
    assert list(table) == names
    assert convert_to_lists(table) == [list(record) for record in records]


GERMAN = CLEAN.replace(",", ";").replace("1057.95", "1.057,95").replace("12.5", "12,5")
DIALECTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands": CLEAN.replace("1057.95", '"1,057.95"').replace("1200", '"1,200"'),
    "minus sign": CLEAN.replace("-12.5", "−12.5"),
    "full-width digits": CLEAN.replace("-12.5", "\uff0d\uff11\uff12\uff0e\uff15"),
    "whole floats": CLEAN.replace("1200", "1200.0"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "no last line end": CLEAN.rstrip(),
    "title": "Payments\n\n" + CLEAN,
    "padded title": "Zahlungen;;;;;\n;;;;;\n" + GERMAN,
    "separator hint": "sep=;\n" + GERMAN,
    "empty rows": CLEAN.replace("\n", "\n\n,,,,,\n"),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "extra spaces": CLEAN.replace(",", " , "),
    "pandas index": EXPECTED.to_csv(),
    "day first": EXPECTED.to_csv(index=False, date_format="%d/%m/%Y"),
    "month first": EXPECTED.to_csv(index=False, date_format="%m/%d/%Y"),
    "month names": EXPECTED.to_csv(index=False, date_format="%B %d, %Y"),
    **{
        f"missing as {marker}": CLEAN.replace(",,", f",{marker},")
        for marker in ("NA", "#N/A", "null", "None", "-", "?")
    },
    **{encoding: CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")},
}
FILE_FORMATS = {
    "table.dat": CLEAN,
    "table.CSV.GZ": gzip.compress(GERMAN.encode("cp1252")),
    "table.csv.zip": create_zip({"table.csv": CLEAN, "__MACOSX/._table.csv": "x"}),
    "table.parquet": EXPECTED.astype({"city": "category"}).set_axis([7, 3, 5]).to_parquet(),
    "table.xlsx": create_workbook([["Payments"], [], list(EXPECTED), *EXPECTED.itertuples(index=False)]),
    "covered.xlsx": create_workbook([["Payments"], ["January"]], [list(EXPECTED), *EXPECTED.itertuples(index=False)]),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_file_as_people_save_it_gives_the_clean_table(read, dialect):
    assert_frame_equal(read(DIALECTS[dialect]), EXPECTED, check_exact=True)


@pytest.mark.parametrize("name", FILE_FORMATS)
def test_every_format_gives_the_clean_table(read, name):
    assert_frame_equal(read(FILE_FORMATS[name], name), EXPECTED, check_exact=True)


@pytest.mark.parametrize(
    ("encoding", "words"), [("utf8", ["Zürich", "槽蜂卉倡", "Köln"]), ("cp1251", ["Москва", "Казань", "Пермь"])]
)
def test_other_scripts_keep_their_letters(read, encoding, words):
    text = "city,n\n" + "".join(f"{word},1\n" for word in words)
    assert read(text.encode(encoding)).city.tolist() == words


def test_the_end_of_a_long_file_counts_as_much_as_its_start(read):
    text = "code,amount,city\n" + "12,3,Bonn\n" * 30_000 + "012,3.5,Zürich\n"
    table = read(text.encode("cp1252"))
    assert convert_to_lists(table.tail(2)) == [["12", 3, "Bonn"], ["012", 3.5, "Zürich"]]


@pytest.mark.parametrize("separator", [";", "\t"])
def test_decimal_commas_in_every_cell_are_not_separators(read, separator):
    text = "a;b\n1,5;2,5\n3,5;4,25\n".replace(";", separator)
    assert read(text).to_dict("list") == {"a": [1.5, 3.5], "b": [2.5, 4.25]}


@pytest.mark.parametrize("header", ["a,b\n", "a,bc\n"])
def test_a_header_alone_is_a_table_without_rows(read, header):
    assert read(header).shape == (0, 2)


def test_a_long_file_in_utf16(read):
    assert read(("city,n\n" + "Köln,1\n" * 30_000).encode("utf-16")).city.tolist() == ["Köln"] * 30_000


def test_none_is_a_category_among_words(read):
    assert convert_to_lists(read("plan,n\nNone,1\nNA,2\ngold,3\n")) == [["None", 1], [None, 2], ["gold", 3]]


def test_ids_keep_all_their_digits(read):
    text = f"nullable,huge\n{2**53 + 1},{2**64 + 1}\n,5\n"
    assert convert_to_lists(read(text)) == [[2**53 + 1, str(2**64 + 1)], [None, "5"]]


def test_a_sheet_keeps_its_decimals(read):
    rows = [["a", "b"], [0.123456789012345, 123456789012345], [1e-12, 2]]
    assert convert_to_lists(read(create_workbook(rows), "table.xlsx")) == rows[1:]


def test_parquet_decimals_keep_their_digits(read):
    buffer = io.BytesIO()
    pl.DataFrame({"id": [Decimal(2**53 + 1)], "amount": [Decimal("57.95")]}).write_parquet(buffer)
    assert convert_to_lists(read(buffer.getvalue(), "table.parquet")) == [[2**53 + 1, 57.95]]


def test_times_with_an_offset_are_read_in_utc(read):
    spellings = ["2024-04-03T12:00:00+02:00", "2024-04-03T10:00Z", "2024-04-03 05:00:00-0500"]
    text = "time,n\n" + "".join(f"{time},1\n" for time in spellings)
    assert read(text).time.tolist() == [datetime(2024, 4, 3, 10)] * 3
    zoned = pd.DataFrame({"time": [pd.Timestamp("2024-04-03 12:00", tz="Europe/Paris")]})
    assert read(zoned.to_parquet(), "table.parquet").time.tolist() == [datetime(2024, 4, 3, 10)]


@pytest.mark.parametrize(("day_first", "date"), [(True, datetime(2024, 4, 3)), (False, datetime(2024, 3, 4))])
def test_the_caller_resolves_an_ambiguous_date(read, day_first, date):
    assert read("day,n\n03/04/2024,1\n", day_first=day_first).day.item() == date


def test_known_columns_match_loosely_and_keep_their_dtype(read):
    dtypes = {"id_01": "number", "hash": "text", "absent": "any"}
    table = read(" ID-01 ,Hash,notes\n5,123,x\n", dtypes=dtypes, declared_only=True)
    assert table.to_dict("list") == {"id_01": [5.0], "hash": ["123"]}


def test_a_company_called_total_is_a_row(read):
    assert len(read("company,sales\nShell,5\nBP,4\nTotal,3\n")) == 3


INVALID_FILES = {
    "empty": ("", "it is empty"),
    "only whitespace": ("\n  \n", "it is empty"),
    "web page": ("<!DOCTYPE html>\n<html><body>Sign in, please</body></html>\n", "web page"),
    "server's error": ('{"code": 403, "message": "Forbidden"}', "JSON"),
    "binary": (bytes(range(256)) * 9, "not a text file"),
    "cut in the header": ("id,amou", "ends within its first row"),
    "cut in a row": ("a,b,c\n1,2,3\n4,5", "Row #3: Expected 3 columns, got 2"),
    "long row": ("a,b\n1,2\n3,4,5\n6,7\n", "Row #3: Expected 2 columns, got 3"),
    "very long row": ("a,b\nu,v\np,q,r,s,t\n", "Row #3: Expected 2 columns, got 5"),
    "lone column of decimal commas": ("x\n1,5\n2,5\n", "Row #2: Expected 1 columns, got 2"),
    "open quote": ('a,b\n1,x\n2,"y\n3,z\n4,z\n', "line 3 opens a quote"),
    "repeated name": ("a,b,a \n1,2,3\n", "more than one column is called a"),
    "infinity": ("a,b\n1,2\n3,inf\n", "column b, data row 2: expected a finite number"),
    "day or month": ("day,n\n01/01/2024,1\n03/04/2024,2\n", "column day, data row 2: .*03/04/2024.*day_first"),
    "decimals or thousands": ("a;b\n1;1.400\n", "column b, data row 1: .*decimal="),
    "row of totals": ("id,amount\n1,9.5\n2,3\nTotal,12.5\n", "data row 3 holds the totals"),
}
INVALID_ARCHIVES = {
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:-20], "cut short"),
    "cut.csv.zip": (create_zip({"table.csv": CLEAN})[:-30], "cut short"),
    "two.zip": (create_zip({"a.csv": CLEAN, "b.csv": CLEAN}), "holds 2 files"),
    "cut.parquet": (FILE_FORMATS["table.parquet"][:-30], "(?i:parquet)"),
    "cut.xlsx": (FILE_FORMATS["table.xlsx"][:-30], "cut short"),
    "empty.xlsx": (create_workbook([]), "empty"),
}


@pytest.mark.parametrize("fault", INVALID_FILES)
def test_a_damaged_or_ambiguous_file_is_rejected_with_its_cause(read, fault):
    content, cause = INVALID_FILES[fault]
    with pytest.raises(PodiumError, match=rf"table\.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize("name", INVALID_ARCHIVES)
def test_a_damaged_archive_is_rejected_with_its_cause(read, name):
    content, cause = INVALID_ARCHIVES[name]
    with pytest.raises(PodiumError, match=f"{name}: .*{cause}"):
        read(content, name)


def test_an_open_quote_is_rejected_in_a_column_that_is_not_read(read):
    with pytest.raises(PodiumError, match="opens a quote"):
        read(INVALID_FILES["open quote"][0], dtypes={"a": "number"}, declared_only=True)


@pytest.mark.parametrize("value", ["about 12", "#DIV/0!", "$12", "12%"])
def test_text_among_amounts_is_named(read, value):
    with pytest.raises(PodiumError) as error:
        read(f"id,amount\n1,9.5\n2,{value}\n", dtypes={"amount": "number"})
    assert f"column amount, data row 2: expected a number, found {value!r}" in str(error.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(PodiumError, match=r"absent\.csv: No such file"):
        read_table(tmp_path / "absent.csv")


@pytest.mark.parametrize(
    ("content", "options", "values"),
    [
        ('a,b\n"$1,616.08",x\n($5.00),y\n', {}, [1616.08, -5]),
        ("a;b\n1.616,08 €;x\n-5,00 €;y\n", {}, [1616.08, -5]),
        ("a,b\n$,x\n$$,y\n", {}, ["$", "$$"]),
        ("a,b\n01/13/24 00:25,x\n2/1/99 10:00,y\n", {}, pd.to_datetime(["2024-01-13 00:25", "1999-02-01 10:00"])),
        ("a,b\n2024-01-01 10:00:00 UTC,x\n", {}, pd.to_datetime(["2024-01-01 10:00"])),
        ("a,b\n04.01.2024,x\n", {"day_first": False}, pd.to_datetime(["2024-04-01"])),
        ("Sales report, January\na,b,c\n1,x,y\n2,x,y\n", {}, [1, 2]),
        (",b\nC17,1\nC18,2\n", {}, ["C17", "C18"]),
        ('a,b\n"two\nlines",1\n"big" one,2\n', {}, ["two\nlines", "big one"]),
        ("y,Y\n1,2\n", {"dtypes": {"y": "number"}}, [1]),
    ],
)
def test_the_first_column_means_what_was_typed(read, content, options, values):
    assert read(content, **options).iloc[:, 0].tolist() == list(values)


@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_names_are_never_patterns(read, name):
    table = pd.DataFrame({"*": [1.5, 2], "^a.*$": ["x", "y"], "ab": ["u", "v"]})
    content = table.to_parquet() if "parquet" in name else table.to_csv(index=False)
    dtypes = {"*": "number", "^a.*$": "text", "ab": "text"}
    pd.testing.assert_frame_equal(read(content, name, dtypes=dtypes, declared_only=True), table)


def test_the_sheet_with_the_known_columns_is_read_and_duplicates_are_rejected(tmp_path):
    sheets = {"Key": pd.DataFrame({"column": ["a"], "meaning": ["age"]}), "Jan": pd.DataFrame({"a": [1], "y": [0]})}

    def write_and_read(sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx", engine="xlsxwriter") as book:
            for name, table in sheets.items():
                table.to_excel(book, sheet_name=name, index=False)
        return read_table(tmp_path / "book.xlsx", {"y": "any"})

    assert write_and_read(sheets).equals(sheets["Jan"])
    with pytest.raises(PodiumError, match="sheets Jan, Feb have the same columns"):
        write_and_read(sheets | {"Feb": sheets["Jan"]})


def test_a_hidden_sheet_is_never_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as workbook:
        hidden = workbook.add_worksheet()
        visible = workbook.add_worksheet()
        for sheet, value in ((hidden, 1), (visible, 2)):
            sheet.write_row(0, 0, ["a", "y"])
            sheet.write_row(1, 0, [value, 0])
        visible.activate()
        hidden.hide()
    assert read_table(tmp_path / "book.xlsx", {"y": "any"}).a.item() == 2


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("a:b\n1,5:2\n", {"separator": ":"}, 1.5),
        ("a;b\n1.400;2\n", {"decimal": ","}, 1400),
        ("a,b\n1.400,2\n", {"decimal": ",", "dtypes": {"a": "number"}}, 1400),
        ("a,b\nŁódź,2\n".encode("cp1250"), {"encoding": "cp1250"}, "Łódź"),
        ("a,b\n21/01/04,2\n", {"date_format": "%y/%m/%d"}, datetime(2021, 1, 4)),
        ("a,b\n45292.5,2\n", {"time_unit": "excel", "dtypes": {"a": "date"}}, datetime(2024, 1, 1, 12)),
    ],
)
def test_an_option_overrides_inference(read, content, options, expected):
    assert read(content, **options).a.item() == expected


@pytest.mark.parametrize("option", ["separator", "decimal", "encoding", "time_unit", "date_format"])
def test_an_invalid_option_is_named(read, option):
    with pytest.raises(PodiumError, match=f"`{option}`"):
        read(CLEAN, **{option: "nonsense"})


def test_arrow_never_gets_a_python_file(read, monkeypatch):
    """An Arrow thread that fails while it holds a Python file can block the interpreter's exit."""
    sources = []
    read_csv = pyarrow.csv.read_csv
    monkeypatch.setattr(
        pyarrow.csv, "read_csv", lambda source, *args: sources.append(source) or read_csv(source, *args)
    )
    content = gzip.compress(CLEAN.encode())
    with pytest.raises(PodiumError, match="cut short"):
        read(content[:-20], dtypes={"amount": "number"})
    assert not sources
    read(content, dtypes={"amount": "number"})
    assert [type(source) for source in sources] == [pyarrow.BufferReader]
