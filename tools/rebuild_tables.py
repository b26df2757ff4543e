"""Rebuild one of the real tables of docs/data.md from its source. An existing table is never replaced."""

import argparse
import sys
import tarfile
import zipfile
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any
from urllib.request import urlopen

import numpy as np
import pandas as pd
import rdata

from podium.core.files import write_atomically
from podium.data.archives import require_table
from podium.data.compression import open_decompressed

type Files = dict[str, pd.DataFrame]

# fmt: off
IEEE_COLUMNS = [
    "TransactionID", "isFraud", "TransactionDT", "TransactionAmt", "ProductCD", "card1", "card4", "card6",
    "P_emaildomain", "C1", "C3", "D1", "D3",
]
ADULT_COLUMNS = [
    "age", "workclass", "fnlwgt", "education", "education-num", "marital-status", "occupation", "relationship", "race",
    "sex", "capital-gain", "capital-loss", "hours-per-week", "native-country", "income",
]
SURVEY_CATEGORICAL_COLUMNS = [
    "Sex", "Marital", "Occupation", "Dual_Income", "Status", "Home_Type", "Ethnic", "Language",
]
HOTEL_OUTCOMES = ["assigned_room_type", "required_car_parking_spaces", "reservation_status", "reservation_status_date"]
# fmt: on


def read_as_text(source: Path | IO[bytes], **options: Any) -> pd.DataFrame:
    "A CSV with every value as it was written, so that it is written back the same."
    table: pd.DataFrame = pd.read_csv(source, dtype=str, keep_default_na=False, **options)
    return table


def read_contest_table(directory: Path, stem: str, **options: Any) -> pd.DataFrame:
    with open_decompressed(require_table(directory, stem)) as (stream, _):
        return read_as_text(stream, **options)


def separate_labels(train: pd.DataFrame, test: pd.DataFrame, key: str, target: str) -> Files:
    return {"train.csv.gz": train, "test.csv.gz": test.drop(columns=target), "labels.csv.gz": test[[key, target]]}


def split_age_table(people: pd.DataFrame) -> Files:
    people = people.iloc[np.random.default_rng(2015).permutation(len(people))]
    train_row_count = len(people) * 7 // 10
    test = people.iloc[train_row_count:].reset_index(drop=True).reset_index(names="ID")
    return separate_labels(people.iloc[:train_row_count], test, "ID", "y")


def build_ieee_month(source: Path) -> Files:
    payments = read_contest_table(source, "train_transaction", usecols=IEEE_COLUMNS)
    identity = read_contest_table(source, "train_identity")
    day = payments.TransactionDT.astype(int) // 86400
    train = payments[day.between(1, 24)]
    test = payments[day.between(27, 35)]
    test_identity = identity[identity.TransactionID.isin(test.TransactionID)]
    return {
        "train_transaction.csv.gz": train,
        "train_identity.csv.gz": identity[identity.TransactionID.isin(train.TransactionID)],
        "test_transaction.csv.gz": test.drop(columns="isFraud"),
        # The contest's own test file spells these with a hyphen.
        "test_identity.csv.gz": test_identity.rename(columns=lambda name: name.replace("id_", "id-")),
    }


def build_beeline_head(source: Path) -> Files:
    return {"train.csv": read_contest_table(source, "train", nrows=10)}


def build_adult_age(source: Path) -> Files:
    with zipfile.ZipFile(source) as archive:
        people = pd.concat(
            read_as_text(archive.open(name), names=ADULT_COLUMNS, skipinitialspace=True, comment="|", na_values="?")
            for name in ("adult.data", "adult.test")
        )
    people["y"] = np.digitize(people.age.astype(int), [18, 25, 35, 45, 55, 65])
    # The census computes the weight fnlwgt from age, so it would leak the target.
    return split_age_table(people.drop(columns=["age", "fnlwgt", "income"]))


def build_survey_age(source: Path) -> Files:
    with tarfile.open(source) as package, TemporaryDirectory() as directory:
        package.extract(name := "ElemStatLearn/data/marketing.RData", directory)
        people = rdata.read_rda(Path(directory, name), default_encoding="ascii")["marketing"].astype("Int64")
    people["y"] = people.pop("Age") - 1
    people[SURVEY_CATEGORICAL_COLUMNS] = "c" + people[SURVEY_CATEGORICAL_COLUMNS].astype("string")
    return split_age_table(people)


def build_hotels(source: Path) -> Files:
    bookings = read_as_text(source).drop(columns=[*HOTEL_OUTCOMES, "arrival_date_week_number"])
    year, month, day = (bookings.pop(f"arrival_date_{part}") for part in ("year", "month", "day_of_month"))
    bookings.insert(0, "arrival_date", pd.to_datetime(year + " " + month + " " + day, format="%Y %B %d"))
    # Shuffled first, so that a booking's number within its day carries nothing over from the source's order.
    bookings = bookings.sample(frac=1, random_state=0).sort_values("arrival_date", kind="stable")
    bookings.insert(0, "booking", np.arange(1, len(bookings) + 1))
    is_test = bookings.arrival_date >= "2017-03-01"
    return separate_labels(bookings[~is_test], bookings[is_test], "booking", "is_canceled")


RECIPES: dict[str, tuple[Callable[[Path], Files], str]] = {
    "ieee-month": (build_ieee_month, "data/ieee"),
    "beeline-head": (build_beeline_head, "data/beeline"),
    "adult-age": (build_adult_age, "https://archive.ics.uci.edu/static/public/2/adult.zip"),
    "survey-age": (
        build_survey_age,
        "https://cran.r-project.org/src/contrib/Archive/ElemStatLearn/ElemStatLearn_2015.6.26.2.tar.gz",
    ),
    "hotels": (
        build_hotels,
        "https://raw.githubusercontent.com/rfordatascience/tidytuesday/master/data/2020/2020-02-11/hotels.csv",
    ),
}


def fetch_source(source: str, directory: Path) -> Path:
    "The path of `source`, which is fetched into `directory` if it is a URL."
    if not source.startswith(("http://", "https://")):
        return Path(source).expanduser()
    with urlopen(source, timeout=60) as response:
        (directory / "source").write_bytes(response.read())
    return directory / "source"


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=RECIPES)
    parser.add_argument("--source", help="a URL or a path (default: see docs/download.md)")
    parser.add_argument("--out", type=Path, help="a new directory (default: data/NAME)")
    options = parser.parse_args(arguments)
    recipe, source = RECIPES[options.name]
    source = options.source or source
    output_directory = (options.out or Path("data", options.name)).expanduser()
    if output_directory.exists(follow_symlinks=False):
        sys.exit(f"{output_directory} exists. Move it away, or choose another directory with --out.")
    try:
        with TemporaryDirectory() as directory:
            files = recipe(fetch_source(source, Path(directory)))
        with write_atomically(output_directory) as temporary_directory:
            temporary_directory.mkdir()
            for name, table in files.items():
                table.to_csv(temporary_directory / name, index=False, lineterminator="\n")
    except (OSError, EOFError, HTTPException, KeyError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
        sys.exit(f"Cannot rebuild {options.name} from {source}: {error}")
    print(f"Wrote {output_directory}:", ", ".join(f"{name} ({len(table):,} rows)" for name, table in files.items()))


if __name__ == "__main__":
    main()
