"""The simulated Beeline files have the contest's layout and the designed structure."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from podium.core.errors import PodiumError
from podium.datasets.beeline.simulator import format_as_contest_file, simulate_beeline

ROWS = 20_000


def name_columns(*numbers):
    return [f"x{number}" for number in numbers]


HASHES = name_columns(*range(6), *range(9, 13), *range(14, 23))


def decode_years(table):
    return table.x8 * 23.0832 + 1968.8975


@pytest.fixture(scope="module")
def tables():
    return simulate_beeline(ROWS, seed=1)


@pytest.fixture(scope="module")
def train(tables):
    return tables["train.csv"]


def test_layout_matches_contest(tables):
    assert {name: list(table) for name, table in tables.items()} == {
        "train.csv": [*name_columns(*range(62)), "y"],
        "test.csv": ["ID", *name_columns(*range(62))],
        "simulated_truth.csv": ["ID", "y", "birth_year", "x8_source"],
    }
    assert {len(table) for table in tables.values()} == {ROWS}
    assert tables["test.csv"].ID.tolist() == tables["simulated_truth.csv"].ID.tolist() == list(range(ROWS))


def test_hashes_and_numbers_are_where_the_real_file_has_them(train, real_data):
    real = pd.read_csv(real_data("beeline-head") / "train.csv")
    assert list(real) == list(train)
    assert list(real.select_dtypes(exclude="number")) == list(train.select_dtypes(exclude="number"))


def test_seed_determines_tables():
    first, again, other = (simulate_beeline(100, seed) for seed in (3, 3, 4))
    for name in first:
        assert_frame_equal(first[name], again[name], check_exact=True)
        assert not first[name].equals(other[name])


def test_classes_have_published_distribution(train):
    published = np.array([361, 1964, 15774, 14677, 10012, 5419, 1793]) / 50_000
    assert np.bincount(train.y) / ROWS == pytest.approx(published, abs=1e-3)


def test_hashes_are_hexadecimal_with_long_tails(train):
    for name in HASHES:
        assert train[name].dropna().astype(str).str.fullmatch("[0-9a-f]{10}").all()
    counts = train.x21.astype(object).value_counts()
    assert len(counts) > 2000
    assert (counts == 1).mean() > 0.2
    assert counts.max() > 300


def test_fractions_sum_to_one(train):
    fractions = train[name_columns(*range(55, 61))].dropna()
    assert len(fractions) > 0.9 * ROWS
    assert fractions.min(axis=None) >= 0
    assert np.allclose(fractions.sum(axis=1), 1, rtol=0, atol=4e-6)


def test_x8_is_integer_year_with_sentinel_and_outliers(train):
    year = decode_years(train).dropna()
    assert (year - year.round()).abs().max() < 1e-3
    year = year.round()
    assert (year == 1900).mean() == pytest.approx(0.056, abs=0.01)
    assert 0 < ((year < 1900) | (year > 2010)).mean() < 0.002
    assert (train.x7 == 0).tolist() == train.x8.isna().tolist()


def test_ground_truth_has_source_of_x8(tables):
    year = decode_years(tables["test.csv"]).round()
    truth = tables["simulated_truth.csv"]
    assert year.isna().equals(truth.x8_source.isna())
    assert (year == truth.birth_year)[truth.x8_source == "own"].all()
    assert (year == 1900)[truth.x8_source == "placeholder"].all()
    assert truth[truth.y > 0].groupby("y").birth_year.mean().is_monotonic_decreasing


@pytest.mark.parametrize(
    ("block", "fraction"),
    [(range(23, 40), 0.0376), (range(40, 43), 0.1122), (range(43, 55), 0.0431), (range(55, 62), 0.0775)],
)
def test_missing_values_occur_in_blocks(train, block, fraction):
    is_missing = train[name_columns(*block)].isna()
    assert is_missing.any(axis=1).equals(is_missing.all(axis=1))
    assert is_missing.all(axis=1).mean() == pytest.approx(fraction, abs=0.01)


def test_formatting_preserves_numbers(train):
    numbers = train.head(500).select_dtypes("number")
    assert_frame_equal(format_as_contest_file(numbers).astype(float), numbers.astype(float), check_exact=True)


@pytest.mark.parametrize(
    ("name", "value"), [("rows", 99), ("rows", 10**9), ("rows", "500"), ("seed", -1), ("seed", 0.5)]
)
def test_invalid_argument_is_named(name, value):
    with pytest.raises(PodiumError, match=f"{name} must be .* not {value!r}"):
        simulate_beeline(**{name: value})


@pytest.mark.slow
def test_the_default_is_the_contests_size():
    assert [len(table) for table in simulate_beeline().values()] == [50_000] * 3
