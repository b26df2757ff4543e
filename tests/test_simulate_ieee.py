"""The simulated IEEE-CIS files have the contest's layout and the designed structure."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from podium.core.errors import PodiumError
from podium.datasets.ieee.simulator import simulate_ieee

ROWS = 10_000
DAY = 86_400


def name_columns(prefix, last, first=1):
    return [f"{prefix}{number}" for number in range(first, last + 1)]


@pytest.fixture(scope="module")
def tables():
    return simulate_ieee(ROWS, seed=1)


@pytest.fixture(scope="module")
def train(tables):
    """The training payments, with their hidden client and their day."""
    table = tables["train_transaction.csv"].copy().merge(tables["simulated_truth.csv"], on=["TransactionID", "isFraud"])
    assert len(table) == ROWS
    return table.assign(day=table.TransactionDT // DAY)


def test_layout_matches_contest(tables):
    payment = [
        *("TransactionDT", "TransactionAmt", "ProductCD", *name_columns("card", 6)),
        *("addr1", "addr2", "dist1", "dist2", "P_emaildomain", "R_emaildomain"),
        *(*name_columns("C", 14), *name_columns("D", 15), *name_columns("M", 9), *name_columns("V", 339)),
    ]
    assert {name: list(table) for name, table in tables.items()} == {
        "train_transaction.csv": ["TransactionID", "isFraud", *payment],
        "train_identity.csv": ["TransactionID", *(f"id_{n:02}" for n in range(1, 39)), "DeviceType", "DeviceInfo"],
        "test_transaction.csv": ["TransactionID", *payment],
        "test_identity.csv": ["TransactionID", *(f"id-{n:02}" for n in range(1, 39)), "DeviceType", "DeviceInfo"],
        "sample_submission.csv": ["TransactionID", "isFraud"],
        "simulated_truth.csv": ["TransactionID", "client", "isFraud"],
    }


@pytest.mark.parametrize("name", ["train_transaction.csv", "train_identity.csv"])
def test_text_and_numbers_are_where_the_real_files_have_them(tables, real_data, name):
    real = pd.read_csv(real_data("ieee-wide") / f"{name}.gz", low_memory=False)
    assert list(real) == list(tables[name])
    assert list(real.select_dtypes(exclude="number")) == list(tables[name].select_dtypes(exclude="number"))


def test_ids_are_consistent_across_files(tables):
    ids = {name.removesuffix(".csv"): table.TransactionID.tolist() for name, table in tables.items()}
    assert ids["simulated_truth"] == sorted({*ids["train_transaction"], *ids["test_transaction"]})
    assert ids["simulated_truth"] == ids["train_transaction"] + ids["sample_submission"]
    assert len(ids["test_transaction"]) / ROWS == pytest.approx(506_691 / 590_540, abs=0.001)
    for side in ("train", "test"):
        assert set(ids[f"{side}_identity"]) < set(ids[f"{side}_transaction"])


def test_seed_determines_tables():
    first, again, other = (simulate_ieee(100, seed) for seed in (3, 3, 4))
    for name in first:
        assert_frame_equal(first[name], again[name], check_exact=True)
    assert not first["train_transaction.csv"].equals(other["train_transaction.csv"])
    assert set(first["train_transaction.csv"].isFraud) == {0, 1}


def test_a_month_lies_between_train_and_test(tables, train):
    later = tables["test_transaction.csv"].TransactionDT
    assert train.TransactionDT.is_monotonic_increasing
    assert later.is_monotonic_increasing
    assert (train.day.min(), train.day.max()) == (1, 182)
    assert (later.min() - train.TransactionDT.max()) / DAY == pytest.approx(30, abs=1)


def test_most_test_clients_are_new(tables, train):
    clients = tables["simulated_truth.csv"].client[ROWS:].drop_duplicates()
    assert 0.5 < (~clients.isin(train.client)).mean() < 0.99


def test_several_clients_share_a_simple_key(train):
    clients = train.groupby(["card1", "addr1", train.day - train.D1]).client.nunique()
    assert 0.01 < (clients > 1).mean() < 0.5


def test_a_client_keeps_its_card_and_start_day(train):
    young = train[train.D1 < 640]  # D1 stops counting there, as in the real file
    attributes = young[["card1", "addr1"]].assign(start=young.day - young.D1).groupby(young.client)
    assert attributes.size().max() > 5
    assert attributes.nunique().max(axis=None) == 1


def test_d3_counts_days_since_the_clients_previous_payment(train):
    gap = train.groupby("client").day.diff().dropna()
    assert len(gap) > 1000
    assert (train.D3[gap.index] == gap).all()


def test_payments_after_fraud_are_fraud(train):
    assert train.isFraud.mean() == pytest.approx(0.035, abs=0.01)
    after_fraud = train.groupby("client").isFraud.shift() == 1
    assert after_fraud.sum() > 50
    assert train.isFraud[after_fraud].all()


@pytest.mark.parametrize(("days", "total", "count"), [(1, "V306", "V279"), (7, "V308", "V280"), (30, "V307", None)])
def test_v_columns_roll_over_the_clients_earlier_payments(train, days, total, count):
    payments = train[["TransactionID", "TransactionDT", "TransactionAmt", "client"]]
    pairs = payments.merge(payments, on="client", suffixes=("", "_then"))
    earlier = pairs.TransactionID_then < pairs.TransactionID
    recent = pairs.TransactionDT - pairs.TransactionDT_then <= days * DAY
    window = pairs[earlier & recent].groupby("TransactionID").TransactionAmt_then.agg(["sum", "size"])
    # The first windows reach back to payments from before the file.
    seen = train[(train.day > days + 1) & train[total].notna()]
    window = window.reindex(seen.TransactionID, fill_value=0)
    assert (window["size"] > 0).sum() > 100
    assert np.allclose(seen[total], window["sum"], rtol=1e-6)
    assert count is None or seen[count].tolist() == window["size"].tolist()


@pytest.mark.parametrize(("first", "last"), [(1, 11), (12, 34), (35, 52), (53, 74), (75, 94), (322, 339)])
def test_v_columns_are_missing_in_groups(train, first, last):
    is_missing = train[name_columns("V", last, first)].isna()
    assert is_missing.any(axis=1).equals(is_missing.all(axis=1))
    assert 0.05 < is_missing.all(axis=1).mean() < 0.95


@pytest.mark.parametrize(
    ("name", "value"), [("rows", 0), ("rows", 10**9), ("rows", 500.5), ("seed", -1), ("seed", None)]
)
def test_invalid_argument_is_named(name, value):
    with pytest.raises(PodiumError, match=f"{name} must be .* not {value!r}"):
        simulate_ieee(**{name: value})


@pytest.mark.slow
def test_the_default_is_the_contests_size():
    tables = simulate_ieee()
    assert tables["train_transaction.csv"].shape == (590_540, 394)
    assert tables["test_transaction.csv"].shape == (506_691, 393)
