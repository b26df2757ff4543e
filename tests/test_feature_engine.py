"""Keys, frequency encoding and group statistics, against plain Python and pandas."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st

from podium.core.errors import PodiumError
from podium.features.blocks import redundancy
from podium.features.clients import event_days, resolve_clients
from podium.features.drift import cured_by_frequency, drift
from podium.features.history import compute_label_history, compute_past_features, compute_running_statistics
from podium.features.keys import encode_categories, key_codes
from podium.features.levels import one_hot
from podium.features.structure import blank_blocks, constant_sums, find_quantization_grids, find_sentinels
from podium.features.whole_table import STATISTICS, frequency_codes, group_statistics, next_event
from podium.selection.key_search import find_keys
from podium.selection.leakage import find_target_leakage

ROW = st.tuples(
    st.sampled_from([1.0, 11.0, 111.0, 18397.0, None]),
    st.sampled_from(["1", "11", "", "nan", "é", None]),
    st.none() | st.sampled_from([0.0, 57.95, 107.95]) | st.floats(-1e6, 1e6),
)


@st.composite
def generate_tables(draw):
    rows = draw(st.lists(ROW, min_size=1, max_size=40))
    table = pd.DataFrame(rows, columns=["card", "region", "amount"], index=draw(st.permutations(range(len(rows)))))
    return table.astype({"card": float, "region": draw(st.sampled_from(["str", "category"])), "amount": float})


@given(generate_tables())
def test_key_ids_are_equal_exactly_where_all_parts_are(table):
    parts = [tuple(None if pd.isna(value) else value for value in row) for row in table[["card", "region"]].to_numpy()]
    ids = key_codes(table[["card", "region"]])
    assert len(set(zip(parts, ids, strict=True))) == len(set(parts)) == ids.nunique() == ids.max() + 1


def test_missing_part_never_merges_different_cards():
    assert key_codes(pd.DataFrame({"card1": [1, 2], "addr1": [np.nan, np.nan]})).tolist() == [0, 1]


def test_many_wide_parts_do_not_overflow():
    parts = pd.DataFrame(np.random.default_rng(0).integers(10**6, size=(3000, 30)))
    twice = key_codes(pd.concat([parts, parts], ignore_index=True))
    assert twice.nunique() == 3000
    assert twice[:3000].tolist() == twice[3000:].tolist()


@given(generate_tables())
def test_frequency_and_ordinal_encoding(table):
    values = table.region.astype("str")
    assert frequency_codes(table.region).equals((values.map(values.value_counts()) / len(values)).astype(float))
    assert encode_categories(table.region).equals(
        values.map({v: n for n, v in enumerate(sorted(set(values.dropna())))}) * 1.0
    )


@given(generate_tables(), st.sampled_from([["card"], ["region"], ["card", "region"]]))
def test_group_statistics_match_pandas(table, key):
    features = group_statistics(table, key, {"amount": STATISTICS, "region": ["count", "nunique"]})
    groups, name = table.groupby(key, dropna=False), "_".join(key)
    for statistic in STATISTICS:
        aggregation = (
            (lambda values: values.nunique(dropna=False)) if statistic == "nunique_with_missing" else statistic
        )
        np.testing.assert_allclose(
            features[f"amount_{name}_{statistic}"], groups.amount.transform(aggregation), 1e-9, 1e-6
        )
    for statistic in ("count", "nunique"):
        assert features[f"region_{name}_{statistic}"].tolist() == groups.region.transform(statistic).tolist()
    assert features.index.equals(table.index)


def test_category_of_later_rows_is_its_own_group():
    rows = pd.DataFrame({"card": [1000, 18396, 1000, 18397], "amount": [1.0, 2.0, 3.0, 9.0]})
    assert group_statistics(rows, "card", {"amount": "mean"}).amount_card_mean.tolist() == [2, 2, 2, 9]


def test_small_types_neither_overflow_nor_round():
    rows = pd.DataFrame({"key": 0, "small": np.full(100, 100, "int8"), "id": [2**60, 2**60 + 1] * 50})
    features = group_statistics(rows, "key", {"small": "sum", "id": "nunique"})
    assert features.iloc[0].tolist() == [10_000, 2]


@pytest.mark.parametrize(
    ("key", "statistics", "message"),
    [("crad", {"amount": "sum"}, "crad"), ("card", {"amount": "avg"}, "avg"), ("card", {"shop": "mean"}, "shop")],
)
def test_error_names_the_invalid_argument(key, statistics, message):
    with pytest.raises(PodiumError, match=message):
        group_statistics(pd.DataFrame({"card": [1], "amount": [1.0], "shop": ["a"]}), key, statistics)


IS_LATER = np.arange(40) >= 20
TABLE_FUNCTIONS = {
    "key_codes": key_codes,
    "encode_categories": lambda table: encode_categories(table["key"]),
    "frequency_codes": lambda table: frequency_codes(table["key"]),
    "group_statistics": lambda table: group_statistics(table, "key", {"amount": "mean"}),
    "next_event": lambda table: next_event(table, "key", "day", "amount"),
    "one_hot": lambda table: one_hot(table[["key"]]),
    "redundancy": lambda table: redundancy(table[["day", "amount"]]),
    "event_days": lambda table: event_days(table["day"], table[["amount"]]),
    "resolve_clients": lambda table: resolve_clients(table, "key", "day", "amount"),
    "drift": lambda table: drift(table["day"], IS_LATER),
    "cured_by_frequency": lambda table: cured_by_frequency(table, IS_LATER),
    "running_statistics": lambda table: compute_running_statistics(table, "key", "day", ["amount"]),
    "past_features": lambda table: compute_past_features(table, "key", "day", ["amount"], {"week": 7}),
    "label_history": lambda table: compute_label_history(table, "key", "day", table[["amount"]], table["day"]),
    "blank_blocks": blank_blocks,
    "constant_sums": constant_sums,
    "find_sentinels": find_sentinels,
    "find_quantization_grids": find_quantization_grids,
    "find_keys": lambda table: find_keys(table, table["day"] % 2, "day"),
    "find_target_leakage": lambda table: find_target_leakage(table, IS_LATER),
}


@pytest.mark.parametrize("function", TABLE_FUNCTIONS.values(), ids=TABLE_FUNCTIONS)
def test_polars_input_gives_the_pandas_result(function):
    columns = {"key": ["a", "b", None, "a"] * 10, "day": list(range(40)), "amount": [1.0, 3.0, None, 2.0] * 10}
    expected = function(pd.DataFrame(columns))
    actual = function(pl.DataFrame(columns))
    assert type(actual) is type(expected)
    assert actual.equals(expected) if isinstance(expected, pd.DataFrame | pd.Series) else actual == expected
