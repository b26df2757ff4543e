"""Features of a second table of events against a loop over rows, and its keys, times and updates."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from podium.automl.events import EventTable, count_lost_events, read_events
from podium.automl.events_format import load_event_table, serialize_event_table
from podium.automl.inputs import InputSchema, read_batch
from podium.automl.options import Options
from podium.core.errors import PodiumError
from podium.data.durations import DAY
from podium.features.events import EventFeatures, FrequentValue

DEFINITION = EventFeatures(
    key="customer",
    start=0,
    period=2,
    windows={"3": 3, "6": 6},
    numeric_columns=["x", "item"],
    products=[("x", "item")],
    category_columns=["item"],
    frequent_values=[FrequentValue("item", "1", 1.0)],
)
EVENT_TABLES = st.lists(
    st.tuples(
        st.sampled_from([1.0, 2.0, np.nan]),
        st.integers(0, 12),
        st.sampled_from([-1.0, 2.5, 40.0, np.nan]),
        st.sampled_from([1.0, 2.0, 3.0, np.nan]),
    ),
    max_size=20,
).map(lambda events: pd.DataFrame(events, columns=["key", "time", "x", "item"], dtype=float))


def compute_features(events, key, time):
    arrays = {name if name in ("key", "time") else f"'{name}'": events[name].to_numpy() for name in events}
    features = DEFINITION.compute_features(arrays, np.array([key, 2.0]), np.array([time, 7.0]))
    return features.iloc[0].rename(lambda name: name.removeprefix("events: "))


def compute_expected_features(past, time):
    exposure = max(time / 2, 1)
    recent = past[past.time >= time - 3]
    active_times = past.groupby(past.time // 2).time.min()
    gaps = active_times.diff().dropna() / 2
    return {
        "days since the last event": (time - past.time.max()) / 2,
        "days since the first event": (time - past.time.min()) / 2,
        "number of events": len(past),
        "events per day": len(past) / exposure,
        "events in the last 3": len(recent),
        "active days": len(active_times),
        "active days in the last 6": (active_times >= time - 6).sum(),
        "mean gap between active days": gaps.mean(),
        "gap between the last two active days": gaps.iloc[-1] if len(gaps) else np.nan,
        "'x' per day": past.x.sum() / exposure,
        "mean 'x'": past.x.mean(),
        "last 'x'": past.x[past.time == past.time.max()].mean(),
        "minimum 'x'": past.x.min(),
        "maximum 'x'": past.x.max(),
        "total 'x' in the last 3": recent.x.sum(),
        "mean 'x' in the last 3": recent.x.mean(),
        "total 'x' times 'item' in the last 3": (recent.x * recent["item"]).sum(),
        "distinct values of 'item' per event": past["item"].nunique() / len(past) if len(past) else np.nan,
        "distinct values of 'item' in the last 3": recent["item"].nunique(),
        "fraction of events with 'item' 1": past["item"].eq(1).mean(),
        "days since an event with 'item' 1": (time - past.time[past["item"] == 1].max()) / 2,
        "events with 'item' 1 in the last 3": recent["item"].eq(1).sum(),
    }


@settings(max_examples=40, deadline=None)
@given(EVENT_TABLES, st.integers(0, 13))
def test_features_use_only_strictly_earlier_events_of_the_key(events, time):
    features = compute_features(events, 1.0, time)
    past = events[(events.key == 1) & (events.time < time)]
    expected = compute_expected_features(past, time)
    np.testing.assert_allclose(features[list(expected)], list(expected.values()), rtol=1e-6)
    pd.testing.assert_series_equal(features, compute_features(past[::-1], 1.0, time), check_exact=True)
    assert compute_features(events, np.nan, time).isna().all()


CUSTOMERS = pd.DataFrame({"customer": [12346, 12347, 5], "as_of": ["2026-03-10"] * 2 + ["2026-03-20"], "x": [1, 2, 4]})
PURCHASES = pd.DataFrame(
    {
        "customer": [12346, 12346, 12346, 5, 12347, 5],
        "bought": [f"2026-03-{day:02} 09:30" for day in (1, 2, 2, 5, 12, 15)],
        "amount": [1 / 3, 5.5, 5.5, 2.0, 7.0, 9.0],
    }
)
OPTIONS = {"time": "as_of", "keep": "customer", "events_key": "customer", "events_time": "bought"}


def create_event_table(events=PURCHASES, table=CUSTOMERS, **options):
    """The event table after a round trip through its saved format, and the converted rows."""
    options = Options(**OPTIONS | options)
    inputs = InputSchema.infer(table, options)
    rows = inputs.convert_rows(table)
    event_table = EventTable.infer(events, options, inputs=inputs, rows=rows, day_length=DAY)
    record = json.loads(json.dumps(serialize_event_table(event_table)))
    return load_event_table(record, event_table.to_frame()), rows


def count_events(event_table, rows):
    features = event_table.compute_features(event_table.hash_row_keys(rows), rows["as_of"].to_numpy())
    return features["events: number of events"].tolist()


KEY_SPELLINGS = {
    "integer": lambda keys: keys,
    "float": lambda keys: keys.astype(float),
    "text": lambda keys: keys.astype(str),
    "float as text": lambda keys: keys.astype(float).astype(str),
    "zero-padded": lambda keys: keys.astype(str).str.zfill(7),
    "grouped": lambda keys: keys.map("{:,}".format),
}


@pytest.mark.parametrize(
    ("row_spelling", "event_spelling", "options"),
    [
        ("integer", "float as text", {}),
        ("float", "zero-padded", {}),
        ("zero-padded", "float", {}),
        ("integer", "grouped", {}),
        ("text", "integer", {"category": "customer"}),
        ("integer", "float", {"id": "customer"}),
    ],
)
def test_keys_match_in_any_spelling(row_spelling, event_spelling, options):
    table = CUSTOMERS.assign(customer=KEY_SPELLINGS[row_spelling](CUSTOMERS.customer))
    events = PURCHASES.assign(customer=KEY_SPELLINGS[event_spelling](PURCHASES.customer))
    assert count_events(*create_event_table(events, table, **options)) == [3, 0, 2]


def test_event_with_only_a_date_counts_from_the_next_day():
    table = CUSTOMERS.assign(as_of=["2026-03-02 12:00", "2026-03-13 00:01", "2026-03-15 23:00"])
    assert count_events(*create_event_table(PURCHASES.assign(bought=PURCHASES.bought.str[:10]), table)) == [1, 1, 1]


SECONDS = 1_772_000_000 + DAY * np.arange(6)


@pytest.mark.parametrize(
    ("events", "table", "options", "message"),
    [
        (PURCHASES.assign(customer=["a", "b"] * 3), CUSTOMERS, {}, r"No customer of the events \(a, b\) occurs"),
        (PURCHASES.assign(bought=SECONDS), CUSTOMERS, {}, "bought holds numbers, .* as_of holds dates"),
        (PURCHASES.assign(bought=SECONDS), CUSTOMERS.assign(as_of=1000 * SECONDS[3:]), {}, "in one unit"),
        (PURCHASES.assign(bought="2027-01-01"), CUSTOMERS, {}, "No row has an earlier event"),
        (PURCHASES.assign(bought=PURCHASES.bought.shift()), CUSTOMERS, {}, "event table: column bought, data row 1"),
        (PURCHASES, CUSTOMERS, {"time": None}, "requires a time column"),
        (PURCHASES, CUSTOMERS, {"events_time": None}, "requires `events_key` and `events_time`"),
        (PURCHASES, CUSTOMERS, {"events_time": "bougth"}, "Did you mean 'bought'"),
        (PURCHASES, CUSTOMERS, {"events_key": "amount"}, "amount"),
        (PURCHASES[:0], CUSTOMERS, {}, "has no rows"),
    ],
)
def test_unusable_events_raise(events, table, options, message):
    with pytest.raises(PodiumError, match=message):
        create_event_table(events, table, **options)


def test_overlapping_files_count_each_event_once(tmp_path):
    PURCHASES[:4].to_csv(tmp_path / "first.csv", index=False)
    PURCHASES.iloc[::-1, ::-1].to_csv(tmp_path / "all.csv", index=False, sep=";", decimal=",", float_format="%.15g")
    first, rows = create_event_table(read_events(tmp_path / "first.csv", Options(**OPTIONS)))
    updated = first.upsert(read_batch(tmp_path / "all.csv", first.inputs))
    assert count_events(updated, rows) == [3, 0, 2]
    assert count_events(first, rows) == [3, 0, 1]
    assert all(updated.upsert(events) is updated for events in (PURCHASES, PURCHASES[2:], PURCHASES[:0]))
    assert count_events(updated.upsert(PURCHASES.iloc[[1, 1, 1]]), rows) == [4, 0, 2]
    assert count_lost_events(updated.to_frame(), first) == count_lost_events(updated.to_frame(), None) == 2
    assert count_lost_events(updated.to_frame(), create_event_table()[0]) == 0


def test_ids_separate_equal_events_unless_they_number_the_rows():
    events = pd.concat([PURCHASES] * 4, ignore_index=True).assign(line=np.arange(24))
    event_table, _ = create_event_table(events)
    assert event_table.upsert(events[5:].assign(line=np.arange(19))) is event_table
    assert event_table.upsert(events[5:]) is event_table
    assert len(event_table.upsert(events[:1].assign(line=24))) == 25
    corrected = event_table.upsert(events[5:6].assign(amount=1009.0))
    assert len(corrected) == 24
    assert corrected.to_frame()["'amount'"].sum() == pytest.approx(events.amount.sum() + 1000)


def test_gap_after_the_last_event_is_reported():
    event_table, rows = create_event_table()
    assert event_table.describe_gap(rows.as_of.max()) == []
    assert "gap of 34.6 days" in event_table.describe_gap(rows.as_of.max() + 30 * DAY)[0]
