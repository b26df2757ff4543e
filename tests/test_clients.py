"""Entity resolution, key evaluation, and features of a key's next and past events."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from podium.core.errors import PodiumError
from podium.datasets.ieee.loader import load_ieee
from podium.datasets.ieee.simulator import simulate_ieee
from podium.features.clients import resolve_clients
from podium.features.history import compute_running_statistics
from podium.features.whole_table import next_event
from podium.models.client_labels import average_by_client, override_known
from podium.solutions.ieee_keys import ieee_clients, ieee_key
from podium.validation.clients import compute_pairwise_scores, key_quality

events = st.lists(
    st.tuples(st.sampled_from(["a", "b", None]), st.integers(0, 6), st.sampled_from([1.5, 20.0, 1e9 + 1, np.nan])),
    min_size=1,
    max_size=25,
).map(lambda rows: pd.DataFrame(rows, columns=["key", "time", "amount"]).astype({"key": "str"}))


def resolve_rows(rows, **arguments):
    table = pd.DataFrame(rows, columns=["day", "time_delta", "amount", "spent"], dtype=float).assign(key=1)
    return resolve_clients(table, "key", "day", **(arguments or {"time_delta": "time_delta"})).tolist()


def test_sums_match_within_their_rounding_and_zero_says_nothing():
    rows = [
        (1, None, 33.199, 0),
        (1, None, 994, 958_000),
        (2, None, 5, 33.1992),
        (2, None, 0, 958_994.06),
        (3, None, 7, 0),
    ]
    assert resolve_rows(rows, amount="amount", sums=["spent"]) == [0, 1, 0, 1, 4]


def test_a_date_may_be_one_day_off():
    first_payments = [(1, None, 1, 0), (10, None, 1, 0)]
    assert resolve_rows([*first_payments, (20, 18, 1, 0), (21, 16, 1, 0)]) == [0, 1, 0, 3]


def test_profile_or_date_alone_links_no_rows():
    table = pd.DataFrame({"key": 1, "day": [1, 1.5, 4, 9], "time_delta": [None, None, 3, 8], "product": list("WWCW")})
    assert resolve_clients(table, "key", "day", "time_delta", profile=["product"]).tolist() == [0, 1, 2, 1]


def test_gap_is_bridged_only_where_the_key_has_one_entity():
    after_gap = (60, 10, 1, 0)
    assert resolve_rows([(1, None, 1, 0), after_gap]) == [0, 0]
    assert resolve_rows([(1, None, 1, 0), (2, None, 1, 0), after_gap]) == [0, 1, 2]


@given(events, st.randoms(use_true_random=False))
def test_entities_refine_the_key_and_ignore_later_rows_and_row_order(table, random):
    table = table.assign(day=table.time + np.arange(len(table)) / 100, time_delta=table.time % 3)

    def compute_first_days(rows):
        entities = resolve_clients(rows, "key", "day", "time_delta", attributes=["amount"])
        assert entities.isna().equals(rows.key.isna())
        assert (rows.key.groupby(entities).nunique() == 1).all()
        return rows.day.groupby(entities).transform("min").sort_index()

    whole, early = compute_first_days(table), table[table.time < 4]
    pd.testing.assert_series_equal(compute_first_days(table.sample(frac=1, random_state=random.randrange(99))), whole)
    pd.testing.assert_series_equal(compute_first_days(early), whole[early.index])


@pytest.mark.parametrize(
    ("arguments", "message"), [({"time_delta": "time_detla"}, "time_detla"), ({"amount": "amount"}, "sums")]
)
def test_the_resolver_names_what_is_missing(arguments, message):
    with pytest.raises(PodiumError, match=message):
        resolve_rows([(1, None, 1, 0)], **arguments)


def test_resolver_is_more_precise_than_simple_key_on_simulated_clients():
    tables = simulate_ieee(rows=8000, seed=1)
    rows = pd.concat([tables["train_transaction.csv"], tables["test_transaction.csv"]], ignore_index=True)
    simple, actual = (
        compute_pairwise_scores(key, tables["simulated_truth.csv"].client)
        for key in (ieee_key(rows, "uid"), ieee_clients(rows))
    )
    assert actual["precision"] > 0.98 > simple["precision"] + 0.05
    assert actual["recall"] > 0.85


def test_nullable_columns_and_missing_text_keys():
    table = pd.DataFrame({"key": ["a", "a", None], "day": [1, 3, 4], "time_delta": [None, 2, 1]}).convert_dtypes()
    assert resolve_clients(table, "key", "day", "time_delta").fillna(-1).tolist() == [0, 0, -1]
    for rule in (override_known, average_by_client):
        assert rule(["a", np.nan], [0, 0.2], ["a", np.nan], [0, 1]).tolist() == [0, 0.2]


def test_real_clients_are_purer_than_the_simple_key(real_data):
    contest = load_ieee(real_data("ieee-wide"))
    keys = ieee_key(contest.rows, "uid"), ieee_clients(contest.rows)
    simple, actual = (key_quality(key[contest.train.index], contest.labels) for key in keys)
    assert actual["purity"] > 0.99 > simple["purity"]
    assert actual["coverage"] >= 2 / 3 * simple["coverage"]


@pytest.mark.slow
def test_real_clients_are_as_pure_as_the_published_census(real_data):
    contest = load_ieee(real_data("ieee"))
    quality = key_quality(ieee_clients(contest.train), contest.labels)
    assert quality["purity"] >= 0.998
    assert quality["groups"] >= 73_838


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, np.nan]), st.integers(0, 3)), min_size=2, max_size=20))
def test_pairwise_scores_count_the_pairs(rows):
    pairs = pd.DataFrame([(a[0] == b[0], a[1] == b[1]) for a, b in combinations(rows, 2)], columns=["joined", "true"])
    actual = compute_pairwise_scores(*zip(*rows, strict=True))
    expected = [pairs.true[pairs.joined].mean(), pairs.joined[pairs.true].mean()]
    np.testing.assert_allclose([actual["precision"], actual["recall"]], expected)


@given(events)
def test_running_statistics_see_the_row_and_its_past(table):
    actual = compute_running_statistics(table, "key", "time", ["amount"])
    for row in table.itertuples():
        same = table.key.fillna("") == table.key.fillna("")[row.Index]
        history = table.amount[same & (table.time < row.time) | (table.index == row.Index)]
        np.testing.assert_allclose(
            actual.loc[row.Index], [history.count(), history.mean(), history.std()], rtol=1e-6, atol=1e-6
        )


@given(events)
def test_the_next_event_is_the_key_s_next_row_in_time(table):
    actual = next_event(table.set_axis([0] * len(table)), "key", "time", "amount")
    for _, rows in table.groupby("key", dropna=False):
        rows = rows.sort_values("time", kind="stable")
        time_deltas, key_features = pd.Series(np.diff(rows.time), dtype=float), actual.iloc[rows.index]
        np.testing.assert_allclose(key_features.time_wait_key_next, [*time_deltas, np.nan])
        np.testing.assert_allclose(key_features.amount_key_next, [*rows.amount.iloc[1:], np.nan])
        np.testing.assert_allclose(
            key_features.filter(like="time_wait").iloc[0, :3], time_deltas.agg(["mean", "std", "median"])
        )
