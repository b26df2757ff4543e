"""The indexed history against one pass over a plain table."""

import numpy as np
import pandas as pd
import pytest

from podium.automl import row_store
from podium.automl.history import History
from podium.features.entities import KeyPart, build_key
from podium.features.history_families import FAMILIES, Season
from podium.features.point_in_time import FeatureGroup, PointInTimeFeatures

LABEL_DELAY = 2
COLUMNS_BY_KIND = {"": None, "number": KeyPart("amount"), "category": KeyPart("shop"), "side": KeyPart("receiver")}


def create_definition(max_event_count):
    key = build_key(["sender"])
    return PointInTimeFeatures(
        "day",
        [key],
        selected_groups=[
            FeatureGroup(name, key, COLUMNS_BY_KIND[family.column_kind]) for name, family in FAMILIES.items()
        ],
        windows={"3 days": 3},
        seasons=[Season("week", 7, 0.5)],
        max_event_count=max_event_count,
    )


def create_transfers(rng, ids):
    return pd.DataFrame(
        {
            "day": rng.integers(40, size=len(ids)).astype(float),
            "sender": rng.choice([1, 1, 1, 2, 3, np.nan], len(ids)),
            "receiver": rng.choice([1.0, 2, 4], len(ids)),
            "shop": rng.integers(9, size=len(ids)).astype(float),
            "amount": rng.integers(100, size=len(ids)) / 4,
            "label": rng.choice([0, 1, np.nan, np.nan], len(ids)),
        },
        pd.Index(ids).astype("str"),
    )


def check_features(history, table, ids):
    definition = history.definition
    expected = definition.compute_features(
        definition.extract_events(table),
        table.label,
        label_cutoffs=table.day - LABEL_DELAY,
        indices=table.index.get_indexer(ids),
    )
    pd.testing.assert_frame_equal(history.compute_features(ids), expected.set_axis(ids), rtol=1e-6, atol=1e-6)
    assert history.find_previous_time(20.5) == table.day[table.day <= 20.5].max()


@pytest.mark.parametrize("max_event_count", [None, 1, 6])
def test_any_updates_give_the_features_of_the_final_table(monkeypatch, max_event_count):
    monkeypatch.setattr(row_store, "MAX_RECENT_ROW_COUNT", 12)
    rng = np.random.default_rng(max_event_count or 0)
    table = first_table = create_transfers(rng, range(210))
    definition = create_definition(max_event_count)
    history = first_history = History.from_rows(definition, table, table.label.to_numpy(), label_delay=LABEL_DELAY)
    for _ in range(8):
        rows = create_transfers(rng, rng.choice(260, 5, replace=False))
        rows["day"] = table.day.reindex(rows.index).fillna(rows.day)
        history = history.upsert_rows(rows).upsert_labels(rows.label).compact()
        rows["label"] = rows.label.fillna(table.label)
        table = pd.concat([table.drop(rows.index, errors="ignore"), rows])
        check_features(history, table, rows.index[:1])
        check_features(history, table, table.sample(3, random_state=rng).index)
    check_features(history, table, table.index)
    check_features(first_history, first_table, first_table.index[:3])
    pd.testing.assert_series_equal(history.events["class"], table.label.sort_index(), check_names=False)


def test_one_row_reads_a_bounded_number_of_rows_of_a_large_entity():
    times = np.arange(50_000.0)
    store = row_store.RowStore.from_columns(pd.RangeIndex(len(times)), {"time": times, "key": 0 * times}, ["key"])
    parts = row_store.find_earlier_rows(store, "key", np.array([0.0]), np.array([40_000.0]), count=100)
    assert row_store.merge_positions(parts).tolist() == list(range(39_900, 40_000))
