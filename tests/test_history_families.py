"""Every family of history features against a loop over rows, and the invariants that all of them share."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from podium.automl.history_format import load_definition, serialize_definition
from podium.features.entities import KeyPart, build_key, hash_entities
from podium.features.history_families import FAMILIES, Season
from podium.features.point_in_time import FeatureGroup, PointInTimeFeatures

KEY = build_key(["home"])
COLUMNS = {"": None, "number": KeyPart("x"), "category": KeyPart("device"), "side": KeyPart("away")}
PRIOR = 0.5
DEFINITION = PointInTimeFeatures(
    "time",
    [KEY],
    selected_groups=[FeatureGroup(name, KEY, COLUMNS[family.column_kind]) for name, family in FAMILIES.items()],
    windows={"3": 3},
    seasons=[Season("week", period=7, tolerance=0.5)],
    tracked_classes=(),
    label_means=[PRIOR],
)


def create_events(seed, row_count=60):
    rng = np.random.default_rng(seed)
    times = rng.integers(30, size=row_count).astype(float)
    columns = {
        "time": times,
        "home": rng.choice([1, 2, 3, np.nan], row_count, p=[0.7, 0.2, 0.05, 0.05]),
        "away": rng.choice([1, 2, 4, np.nan], row_count),
        "device": rng.choice([1, 2, 3, 4, 5, np.nan], row_count),
        "x": rng.choice([1, 2.5, -40, np.nan], row_count),
        "label": rng.choice([-3, 0, 1, 8.5, np.nan], row_count),
        "cutoff": times - rng.integers(-2, 9, row_count),
    }
    return pd.DataFrame(columns)


def compute_features(definition, table, indices=None):
    indices = np.arange(len(table)) if indices is None else np.asarray(indices)
    events = definition.extract_events(table)
    return definition.compute_features(
        events, table.label, label_cutoffs=table.cutoff, indices=indices, include_keys=False
    )


def select_last(rows, count):
    return rows if count is None else rows[rows.time >= rows.time.nlargest(count).min()]


def describe_activity(past, row):
    return {
        "count": len(past),
        "time since first": row.time - past.time.min() if len(past) else 0,
        "time since last": row.time - past.time.max(),
    }


def describe_past(past, row):
    recent = past[past.time >= row.time - 3]
    last_five = select_last(past, 5)
    return describe_activity(past, row) | {
        "count in 3": len(recent),
        "last gap": past.time.max() - past.time[past.time < past.time.max()].max(),
        "mean gap in last 5": (row.time - last_five.time.min()) / max(len(last_five), 1),
        "mean 'x'": past.x.mean(),
        "std 'x'": past.x.std(),
        "change in 'x'": row.x - past.x.mean(),
        "mean 'x' in 3": recent.x.mean(),
        "'x' in last 1": select_last(past, 1).x.mean(),
        "'x' in last 5": last_five.x.mean(),
        "step in 'x'": row.x - select_last(past, 1).x.mean(),
        "min 'x'": past.x.min(),
        "max 'x'": past.x.max(),
        "distinct 'device'": past.device.nunique(),
        "share with same 'device'": (past.device.isna() if np.isnan(row.device) else past.device == row.device).mean(),
    }


def describe_labels(known, row):
    last_time = known.time.max()
    weights = 0.5 ** ((row.time - known.time) / 3)
    lag = next((lag for lag in range(7, 70, 7) if row.time - lag <= last_time), np.nan)
    lagged = known.label[known.time == row.time - lag].mean()
    level = select_last(known, 10)
    growth = level.label.mean() - known.label[known.time.between(level.time.min() - lag, last_time - lag)].mean()
    return {
        "count": len(known),
        "mean": known.label.mean(),
        "smoothed mean": (known.label.sum() + 10 * PRIOR) / (len(known) + 10),
        **{f"mean in last {count}": select_last(known, count).label.mean() for count in (1, 5, 20)},
        "age": row.time - last_time,
        "mean in 3": known.label[known.time >= last_time - 3].mean(),
        "mean decayed over 3": np.average(known.label, weights=weights) if len(known) else np.nan,
        "min": known.label.min(),
        "max": known.label.max(),
        "std": known.label.std(),
        "mean a week earlier": lagged,
        "mean a week earlier, widened": known.label[(known.time - (row.time - lag)).abs() <= 1].mean(),
        "mean a week earlier, averaged": known.label[known.time.isin(row.time - lag - 7 * np.arange(4))].mean(),
        "mean a week earlier, forecast": lagged + growth,
        "mean a week earlier, excess": lagged - known.label.mean(),
    }


def describe_side(table, entity, row, max_event_count):
    rows = pd.concat([table[table.home == entity].assign(sign=1), table[table.away == entity].assign(sign=-1)])
    past = select_last(rows[rows.time < row.time], max_event_count)
    known = select_last(rows[(rows.time < min(row.time, row.cutoff)) & rows.label.notna()], max_event_count)
    features = {("past", name): value for name, value in describe_activity(past, row).items()}
    for count in (5, 20, 80):
        last = select_last(known, count)
        features["labels", f"mean in last {count}"] = (last.label - PRIOR).sum() / (len(last) + 10)
        features["labels", f"opposed mean in last {count}"] = ((last.label - PRIOR) * last.sign).sum() / (
            len(last) + 10
        )
    return features


def describe_row(table, row, max_event_count):
    rows = table[table.home == row.home]
    past = select_last(rows[rows.time < row.time], max_event_count)
    known = select_last(rows[(rows.time < min(row.time, row.cutoff)) & rows.label.notna()], max_event_count)
    expected = {f"past of home: {name}": value for name, value in describe_past(past, row).items()}
    expected |= {f"labels of home: {name}": value for name, value in describe_labels(known, row).items()}
    home, away = (describe_side(table, entity, row, max_event_count) for entity in (row.home, row.away))
    for (kind, name), first in home.items():
        prefix = f"{kind} of home: either side with 'away', {name}"
        second = away[kind, name]
        combined = {"sum": first + second} if name.startswith("mean") else {"difference": first - second}
        expected |= {
            f"{prefix}, {side}": value for side, value in {"first": first, "second": second, **combined}.items()
        }
    return expected


@pytest.mark.parametrize(
    ("seed", "max_event_count"),
    [(0, None), (1, 6), *(pytest.param(seed, seed % 25 or None, marks=pytest.mark.slow) for seed in range(2, 27, 3))],
)
def test_features_equal_a_loop_over_rows(seed, max_event_count):
    table = create_events(seed)
    features = compute_features(replace(DEFINITION, max_event_count=max_event_count), table)
    assert features[table.home.isna()].isna().all(axis=None)
    for row in table.dropna(subset="home")[:15].itertuples():
        expected = pd.Series(describe_row(table, row, max_event_count))
        actual = features.loc[row.Index].astype(float)
        pd.testing.assert_series_equal(actual, expected, check_like=True, check_names=False, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("tracked_classes", [(), (1,), (0, 1)])
def test_features_ignore_row_order_later_rows_and_unknown_labels(seed, tracked_classes):
    table = create_events(seed)
    definition = replace(DEFINITION, tracked_classes=tracked_classes, label_means=(), max_event_count=12)
    features = compute_features(definition, table)
    for row in table[:4].itertuples():
        earlier = table[table.time < row.time].sample(frac=1, random_state=seed)
        deployed = pd.concat([table.loc[[row.Index]].assign(cutoff=np.inf), earlier])
        deployed["label"] = deployed.label.where(deployed.time < min(row.cutoff, row.time))
        np.testing.assert_allclose(
            compute_features(definition, deployed, [0]).iloc[0], features.loc[row.Index], atol=1e-6
        )


def test_outlier_of_one_entity_does_not_change_another():
    table = create_events(0).assign(away=np.nan)
    altered = table.assign(x=table.x.where(table.home != 1, np.inf), label=table.label.where(table.home != 1, 1e30))
    expected, actual = (compute_features(DEFINITION, rows)[table.home == 2] for rows in (table, altered))
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)


def test_decayed_mean_does_not_overflow_in_a_long_history():
    table = create_events(0, 3).assign(home=1, time=[0, 1e6, 1e6 + 1], cutoff=np.inf, label=[5.0, -2, 0])
    np.testing.assert_allclose(
        compute_features(DEFINITION, table)["labels of home: mean decayed over 3"], [np.nan, 5, -2]
    )


def test_saved_definition_gives_the_same_features_and_describes_each():
    definition = replace(DEFINITION, max_event_count=5)
    loaded = load_definition(json.loads(json.dumps(serialize_definition(definition))))
    features = compute_features(loaded, create_events(0))
    pd.testing.assert_frame_equal(features, compute_features(definition, create_events(0)))
    descriptions = [loaded.describe_feature(name) for name in features]
    assert len(set(descriptions)) == len(descriptions)
    assert not any("<" in description for description in descriptions)
    assert loaded.find_source_columns("past of home: distinct 'device'") == ["home", "device"]
    assert loaded.describe_feature("x") is None


@pytest.mark.parametrize("columns", [["number"], ["text"], ["text", "number", "flag"]])
def test_entity_hashes_equal_those_of_format_1(columns):
    table = pd.DataFrame({"number": [315, -0.0, np.nan, 2.5], "text": ["a", None, "é", "a"], "flag": True})
    normalized = table.assign(number=[315, 0, np.inf, 2.5], flag=1.0)[columns]
    expected = (pd.util.hash_pandas_object(normalized, index=False) // 2**11).astype(float)
    expected = expected.where(table[columns].notna().any(axis=1))
    pd.testing.assert_series_equal(hash_entities(table, build_key(columns)), expected, check_exact=True)
