"""The keys and features that `fit` chooses for tables whose structure is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from podium import PodiumClassifier, PodiumRegressor, find_keys, read_table
from podium.automl.forward_split import ForwardSplit
from podium.automl.key_candidates import find_side_pairs
from podium.automl.options import Options
from podium.automl.preparation import prepare_table
from podium.automl.temporal import plan_temporal_training
from podium.features.key_history import KeyHistory
from podium.features.transformer import match_columns


def plan_table(table, labels, **options):
    options = Options(time="time", **options)
    return plan_temporal_training(prepare_table(table, pd.Series(labels), options), options, seconds=10)


def list_visible_features(plan, patterns):
    return plan.features.columns.drop(match_columns(plan.features, patterns))


def create_households(seed, row_count=1000):
    rng = np.random.default_rng(seed)
    households = rng.integers(250, size=row_count)
    table = pd.DataFrame({"time": np.arange(row_count), "home": households, "age": rng.integers(18, 90, row_count)})
    return table, 1.2 * rng.normal(size=250)[households] + (table.age - 54) / 20 + rng.logistic(size=row_count) > 0


def create_sales():
    rng = np.random.default_rng(0)
    table = pd.MultiIndex.from_product([range(150), range(4), range(5)], names=["week", "store", "dept"]).to_frame(
        index=False
    )
    series = 5 * table.store + table.dept
    sales = rng.uniform(100, 1000, 20)[series] * rng.uniform(0.5, 1.5, (20, 52))[series, table.week % 52]
    table["time"] = pd.Timestamp("2020-01-03") + pd.to_timedelta(7 * table.pop("week"), unit="D")
    return table, sales + rng.normal(0, 10, len(table))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 4))])
def test_unnamed_id_in_a_small_table_is_a_key_and_a_quantity_is_not(seed):
    table, labels = create_households(seed)
    plan = plan_table(table, labels)
    assert list(plan.key_statistics.index) == ["home"]
    assert list(find_keys(table, labels, "time").index) == ["home"]
    for patterns in (plan.views.default, plan.views.catboost, *plan.views.alternatives.values()):
        visible = list_visible_features(plan, patterns)
        assert "age" in visible and "home" not in visible


@pytest.mark.slow
def test_held_out_labels_do_not_change_the_features():
    table, labels = create_households(0)
    first, second = (plan_table(table, values) for values in (labels, labels ^ (table.time >= 800)))
    assert first.history.definition == second.history.definition
    pd.testing.assert_frame_equal(first.features, second.features)


def test_useless_ids_are_rejected_with_a_reason():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"time": np.arange(2000) // 4, "user_id": rng.integers(300, size=2000), "x": rng.normal(size=2000)}
    )
    plan = plan_table(table.assign(batch_id=table.time), table.x + rng.normal(size=2000) > 0)
    assert plan.key_statistics.empty
    assert "validation loss" in plan.rejected_keys.reason["user_id"]
    assert plan.rejected_keys.reason["batch_id"].startswith("only 0.0% of the rows")
    assert not {"user_id", "batch_id"} & set(list_visible_features(plan, plan.views.default))


def test_panel_gets_a_seasonal_forecast_as_its_offset():
    plan = plan_table(*create_sales())
    ((_, held_out),) = plan.splits
    assert plan.key_statistics.index[0] == "store + dept"
    assert np.std((plan.features[plan.views.offset] - plan.targets).iloc[held_out]) < 20


@pytest.mark.slow
def test_starting_position_is_not_taken_for_a_panel_id():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"time": np.arange(1000) // 20, "grid": np.arange(1000) % 20})
    plan = plan_table(table, table.grid + rng.normal(0, 8, 1000))
    assert "grid" in list_visible_features(plan, plan.views.default)


@pytest.mark.slow
def test_history_spans_both_sides_of_a_pair():
    rng = np.random.default_rng(0)
    home = rng.integers(40, size=2500)
    away = (home + rng.integers(1, 40, 2500)) % 40
    strengths = rng.normal(size=40)
    table = pd.DataFrame({"time": np.arange(2500), "host": home, "guest": away})
    plan = plan_table(table, strengths[home] - strengths[away] + rng.logistic(size=2500) > 0)
    difference = plan.features[
        "labels of host: either side with 'guest', opposed share of class 1 in last 80, difference"
    ]
    assert np.corrcoef(difference[2000:], (strengths[home] - strengths[away])[2000:])[0, 1] > 0.85


def test_label_lags_are_independent_of_a_row_sample_with_the_same_seed():
    times = np.arange(2000.0)
    lags = times - ForwardSplit(cutoffs=(2000,), horizon=1, label_delay=0).compute_label_cutoffs(times, seed=3)
    assert lags[np.random.default_rng(3).random(2000) < 0.2].mean() == pytest.approx(0.5, abs=0.05)


def test_two_ratings_are_not_the_sides_of_a_pair():
    assert not find_side_pairs(pd.DataFrame(np.random.default_rng(0).integers(10, size=(500, 2))), nominal=[])


def test_no_category_is_merged():
    shops = np.arange(1200) % 400
    plan = plan_table(
        pd.DataFrame({"time": np.arange(1200), "shop": [f"s{shop}" for shop in shops]}), np.arange(1200) % 7 < 3
    )
    assert plan.features["shop"].nunique() == 400


def test_key_history_of_a_regression_target_is_its_mean():
    past = pd.DataFrame({"day": [1, 2], "shop": "a"})
    encoder = KeyHistory("day", ["shop"], task="regression").fit(past, [10, 25])
    assert encoder.transform(past.assign(day=9))["labels of shop: mean"].tolist() == [17.5, 17.5]


@pytest.mark.slow
def test_saved_regressor_forecasts_a_panel_in_any_batch_size(small_portfolio, tmp_path):
    table, sales = create_sales()
    PodiumRegressor(time="time").fit(table[:2600], sales[:2600]).save(tmp_path / "model")
    model = PodiumRegressor.load(tmp_path / "model")
    predictions = model.predict(table[2600:])
    assert np.std(predictions - sales[2600:]) < 20
    assert model.predict(table[2600:2601]) == pytest.approx(predictions[:1])


@pytest.mark.slow
def test_household_history_improves_later_predictions(small_portfolio):
    table, labels = create_households(0, 4000)
    scores = [
        roc_auc_score(
            labels[1000:],
            PodiumClassifier(time="time", drop=drop).fit(table[:1000], labels[:1000]).predict_proba(table[1000:])[:, 1],
        )
        for drop in ((), "home")
    ]
    assert scores[0] > scores[1] + 0.02


@pytest.mark.slow
@pytest.mark.parametrize("start", [0, 30_000, 60_000])
def test_user_is_found_in_a_slice_of_real_answers(start, real_data):
    table = read_table(real_data("ednet") / "train.csv.gz")[start : start + 3000].rename(columns={"timestamp": "time"})
    assert "user_id" in plan_table(table.drop(columns="correct"), table.correct, id="row_id").key_statistics.index
