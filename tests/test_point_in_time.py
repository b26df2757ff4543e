"""Point-in-time features, entity groups and the event history, against loops over rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from podium.automl.history import History
from podium.core.errors import PodiumError
from podium.features.entities import KeyPart, build_key
from podium.features.history import compute_label_history, compute_past_features
from podium.features.point_in_time import PointInTimeFeatures
from podium.validation.group_folds import split_groups

EVENT_TABLES = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", None]),
        st.integers(0, 9),
        st.sampled_from([1.0, 2.5, 1e6, np.nan]),
        st.sampled_from([0.0, 1.0, np.nan]),
        st.integers(-2, 5),
    ),
    min_size=1,
    max_size=25,
).map(lambda rows: pd.DataFrame(rows, columns=["key", "time", "x", "label", "lag"]))


@settings(max_examples=25)
@given(EVENT_TABLES)
def test_aggregates_use_strictly_earlier_rows_of_the_key(table):
    features = compute_past_features(table, "key", "time", ["x"], {"3": 3})
    for row in table.itertuples():
        if pd.isna(row.key):
            assert features.loc[row.Index].isna().all()
            continue
        past = table[(table.key == row.key) & (table.time < row.time)]
        recent = past[past.time >= row.time - 3]
        expected = {
            "count": len(past),
            "time since last": row.time - past.time.max(),
            "time since first": row.time - table.time[table.key == row.key].min(),
            "count in 3": len(recent),
            "mean x in 3": recent.x.mean(),
            "mean x": past.x.mean(),
            "std x": past.x.std(),
            "change in x": row.x - past.x.mean(),
        }
        np.testing.assert_allclose(features.loc[row.Index, list(expected)], list(expected.values()), atol=0.02)


@settings(max_examples=25)
@given(EVENT_TABLES)
def test_label_history_excludes_labels_from_the_row_time_onward(table):
    features = compute_label_history(table, "key", "time", table[["label"]], table.time - table.lag)
    for row in table.dropna(subset="key").itertuples():
        visible = table.label[(table.key == row.key) & (table.time < min(row.time, row.time - row.lag))]
        np.testing.assert_allclose(features.loc[row.Index, ["label", "count"]], [visible.mean(), visible.count()])


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 2)), min_size=2).filter(lambda rows: len(dict(rows)) > 1))
def test_group_folds_partition_the_rows_and_separate_groups(rows):
    groups, class_indices = np.array(rows).T
    splits = split_groups(groups, class_indices, fold_count=5)
    assert len(splits) == min(5, len(set(groups)))
    assert sorted(np.concat([held_out for _, held_out in splits])) == list(range(len(rows)))
    for train, held_out in splits:
        assert len(train) + len(held_out) == len(rows)
        assert not set(groups[train]) & set(groups[held_out])


PAYMENTS = pd.DataFrame({"day": [1.0, 2, 900], "card": [7, 7, 7], "age": 5.0, "amount": [1.0, 2, 3]}, list("abc"))
DEFINITION = PointInTimeFeatures(
    "day", [build_key(["card"]), (KeyPart("card"), KeyPart("age", 1))], aggregated_columns=["amount"]
)


def test_corrected_time_equals_a_history_without_the_error():
    labels = np.array([0.0, 1, 1])
    corrected = PAYMENTS.assign(day=[1.0, 2, 1.5])
    history = History.from_rows(DEFINITION, PAYMENTS, labels).upsert_rows(corrected[2:])
    expected = History.from_rows(DEFINITION, corrected, labels)
    pd.testing.assert_frame_equal(history.compute_features(PAYMENTS.index), expected.compute_features(PAYMENTS.index))


def test_reused_id_with_another_time_and_other_values_raises():
    history = History.from_rows(DEFINITION, PAYMENTS, np.zeros(3))
    with pytest.raises(PodiumError, match="id a with another time and other values"):
        history.upsert_rows(PAYMENTS[:1].assign(day=950.0, amount=8.0))
