"""The reported score holds on new rows, and a deadline never leaves a half-trained model."""

import itertools
import logging
import re
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings, strategies as st
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss, roc_auc_score

from podium import PodiumClassifier, PodiumError
from podium.automl.costs import Workload
from podium.automl.options import Options
from podium.automl.plan import encode_folds
from podium.automl.portfolio import _build_catboost
from podium.automl.preparation import prepare_table
from podium.automl.temporal import describe_time_unit, plan_temporal_training
from podium.automl.validation_strategy import find_entity_column, find_time_column
from podium.core.errors import FitWarning
from podium.validation.duplicates import find_duplicate_groups

pytestmark = pytest.mark.filterwarnings("ignore::podium.core.errors.PodiumWarning")
SEEDS = st.integers(0, 10_000)


def draw_table(generator, row_count, column_count=6):
    return pd.DataFrame(generator.normal(size=(row_count, column_count))).add_prefix("x")


def draw_patients(generator, patient_count=120, visit_count=6):
    """Similar visits with a coin flip for each patient as the label."""
    patients = generator.permutation(np.repeat(np.arange(patient_count), visit_count))
    table = draw_table(generator, patient_count).iloc[patients].reset_index(drop=True)
    table += 0.1 * draw_table(generator, len(patients))
    return table, generator.integers(2, size=patient_count)[patients], patients


def assert_chance(score):
    assert abs(score.value - 0.5) < max(0.1, score.high - score.low)
    assert score.value < 0.7


@settings(max_examples=1, phases=[Phase.generate])
@given(SEEDS)
@pytest.mark.parametrize("jitter", [0, 0.02])
def test_oversampled_noise_scores_at_chance(jitter, seed):
    generator = np.random.default_rng(seed)
    labels = np.arange(500) < 60
    rows = np.concat([np.arange(500), generator.integers(60, size=380)])
    table = draw_table(generator, 500).iloc[rows].reset_index(drop=True) + jitter * draw_table(generator, len(rows))
    assert_chance(PodiumClassifier().fit(table, labels[rows]).score_)


@settings(max_examples=1, phases=[Phase.generate])
@given(SEEDS)
@pytest.mark.parametrize("entity_format", [None, "P{}".format, int])
def test_noise_with_recurring_entities_scores_at_chance(entity_format, seed):
    table, labels, patients = draw_patients(np.random.default_rng(seed))
    if entity_format:
        table["patient"] = [entity_format(patient) for patient in patients]
    assert_chance(PodiumClassifier().fit(table, labels).score_)


def test_model_still_uses_the_entity_and_both_scores_are_logged(caplog):
    generator = np.random.default_rng(0)
    patients = generator.integers(100, size=1200)
    labels = generator.integers(2, size=100)[patients]
    table = draw_table(generator, 1200, 2).assign(patient=[f"P{patient}" for patient in patients])
    with caplog.at_level(logging.INFO, "podium"):
        model = PodiumClassifier().fit(table[:900], labels[:900])
    assert_chance(model.score_)
    assert "on unseen values of patient" in caplog.text and "on known ones" in caplog.text
    assert log_loss(labels[900:], model.predict_proba(table[900:])) < 0.4


@settings(max_examples=5)
@given(SEEDS)
def test_independent_rows_have_no_groups_entity_or_time(seed):
    generator = np.random.default_rng(seed)
    table = draw_table(generator, 800).assign(
        age=generator.integers(20, 90, 800), region=generator.integers(25, size=800)
    )
    labels = 1 * (table.x0 + table.age / 20 + generator.normal(size=800) > 2.7).to_numpy()
    assert len(set(find_duplicate_groups(table, labels))) == 800
    assert find_entity_column(table, labels) is None
    assert find_time_column(table) is None


def test_smooth_labels_are_not_taken_for_copies():
    points = pd.DataFrame(np.random.default_rng(0).random((3000, 2)))
    assert len(set(find_duplicate_groups(points, (4 * points // 1).sum(axis=1) % 2))) == 3000
    digits = load_digits(as_frame=True)
    assert len(set(find_duplicate_groups(digits.data, digits.target))) == len(digits.data)


def test_category_with_many_rows_per_value_is_no_entity():
    generator = np.random.default_rng(0)
    values = generator.integers(100, size=3000)
    labels = 1 * (generator.normal(size=100)[values] + generator.normal(size=3000) > 0)
    assert find_entity_column(pd.DataFrame({"postcode": values}), labels) is None
    assert find_entity_column(pd.DataFrame({"machine_id": values}), labels) == "machine_id"


def test_baseline_learns_an_interaction_of_two_columns():
    table = draw_table(np.random.default_rng(0), 1000, 2)
    labels = table.x0 * table.x1 > 0
    assert PodiumClassifier(time_limit=0.001).fit(table, labels).score_.value > 0.95


def test_values_that_recur_by_chance_are_not_copies():
    table = pd.DataFrame(np.random.default_rng(0).integers(3, size=(2000, 4)))
    assert len(set(find_duplicate_groups(table, table.sum(axis=1) % 2))) > 1900


@pytest.mark.parametrize("days", [np.arange(200) // 10, -np.arange(200), np.arange(200) % 8])
def test_sorted_reversed_and_panel_dates_order_the_rows(days):
    assert find_time_column(pd.DataFrame({"day": days})) == "day"


def test_date_that_orders_the_rows_is_the_time_unless_turned_off():
    generator = np.random.default_rng(0)
    days = np.arange(1200) // 20
    table = draw_table(generator, 1200, 2).assign(date=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    labels = generator.random(1200) < generator.choice([0.05, 0.95], 60)[days]
    detected = PodiumClassifier().fit(table, labels)
    assert detected.roles_["date"] == "time"
    assert_chance(detected.score_)
    assert PodiumClassifier(time=None).fit(table, labels).roles_["date"] == "date"


def test_column_filled_for_most_positives_stops_the_fit_unless_kept(small_portfolio):
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=800)
    table = draw_table(generator, 800, 3).add(0.5 * labels, axis=0)
    table["refund"] = np.where((labels == 1) & (generator.random(800) < 0.96), generator.random(800), np.nan)
    with pytest.raises(PodiumError, match="without refund and x"):
        PodiumClassifier().fit(table, labels)
    assert PodiumClassifier(keep="refund").fit(table, labels).score_.value > 0.97


def test_high_score_from_many_columns_is_accepted():
    generator = np.random.default_rng(0)
    labels = generator.integers(2, size=500)
    assert PodiumClassifier().fit(draw_table(generator, 500, 8).add(1.5 * labels, axis=0), labels).score_.value > 0.98


def plan_events(labels, **options):
    generator = np.random.default_rng(0)
    table = draw_table(generator, len(labels), 1).assign(t=np.arange(len(labels)), card=np.arange(len(labels)) % 60)
    options = Options(time="t", entity="card", **options)
    return plan_temporal_training(prepare_table(table, pd.Series(labels), options), options, seconds=60)


@pytest.mark.parametrize(("period", "fold_count", "positive_count"), [(4, 1, 100), (7, 1, 57), (40, 3, 30)])
def test_few_late_positives_give_more_forward_folds(period, fold_count, positive_count):
    plan = plan_events(np.arange(2000) % period == 0, label_delay=10)
    assert len(plan.splits) == fold_count
    assert sum(plan.targets[held_out].sum() for _, held_out in plan.splits) == positive_count
    assert all(plan.times[train].max() + 10 < plan.times[held_out].min() for train, held_out in plan.splits)


@pytest.mark.parametrize("label_delay", [0, 10])
def test_catboost_sees_no_later_or_delayed_label(label_delay):
    plan = plan_events(np.arange(300) % 2, label_delay=label_delay)
    model = _build_catboost(plan, Workload.from_folds(encode_folds(plan)))
    features = plan.features.assign(shop=pd.Categorical(np.arange(300) % 31))
    parameters = model.set_params(trees=2, patience=None).fit(features, plan.targets).model_.get_all_params()
    uses_labels = any(
        not name.startswith("Counter") for name in parameters["simple_ctr"] + parameters["combinations_ctr"]
    )
    assert (uses_labels, parameters["has_time"]) == ((False, False) if label_delay else (True, True))


def test_next_snapshot_is_calibrated():
    """Customers accumulate over snapshots, so the refit has far more label history than the validation had."""
    generator = np.random.default_rng(0)
    risks = generator.beta(1, 0.6, 1200)
    customers = np.concat([np.arange(count) for count in (500, 800, 1000, 1200)])
    dates = pd.to_datetime(["2011-03-01", "2011-05-01", "2011-07-01", "2011-09-01"]).repeat([500, 800, 1000, 1200])
    table = pd.DataFrame({"customer": generator.permutation(1200)[customers], "as_of": dates})
    labels = generator.random(len(table)) < risks[customers]
    model = PodiumClassifier(entity="customer").fit(table[:2300], labels[:2300])
    assert model.model_.learner.blends["all"].weights.sum() <= 1 + 1e-9
    assert model.predict_proba(table[2300:])[:, 1].mean() == pytest.approx(labels[2300:].mean(), abs=0.04)


def test_recorded_predictions_are_shrunk_like_the_saved_model():
    generator = np.random.default_rng(0)
    table = draw_table(generator, 600)
    model = PodiumClassifier().fit(table[:400], generator.integers(3, size=400))
    assert model.model_.decision.shrinkage_weight < 0.5
    recorded_deviation = model.model_.results.blend.probabilities.std().mean()
    assert 1 / 3 < recorded_deviation / model.predict_proba(table[400:]).std(axis=0).mean() < 3


@pytest.mark.parametrize("seconds_per_reading", [0.03, 0.3, 30])
@pytest.mark.parametrize("time_column", [None, "t"])
def test_slow_clock_still_gives_a_trained_model(seconds_per_reading, time_column, monkeypatch):
    generator = np.random.default_rng(0)
    table = draw_table(generator, 2500).assign(t=np.arange(2500))
    signal = table.x0 * table.x1 + table.x2 + table.x3 - table.x4
    labels = signal + generator.normal(size=2500) > 0
    readings = itertools.count(time.monotonic(), seconds_per_reading)
    monkeypatch.setattr(time, "monotonic", lambda: next(readings))
    with pytest.warns(FitWarning, match="time_limit=20"):
        model = PodiumClassifier(time=time_column, id="t", time_limit=20).fit(table[:1500], labels[:1500])
    probabilities = model.predict_proba(table[1500:])[:, 1]
    assert roc_auc_score(labels[1500:], probabilities) > roc_auc_score(labels[1500:], signal[1500:]) - 0.07


@pytest.mark.parametrize(
    ("start", "step", "arguments", "expected"),
    [
        (86_400, 9000, {}, "seconds, guessed only from its span.$"),
        (86_400, 9000, {"horizon": 5000}, "seconds, guessed only from its span.$"),
        (86_400, 9000, {"label_delay": "7d"}, "guessed only from its span.*`label_delay`.*`time_unit`"),
        (86_400, 9000, {"horizon": "7d", "time_unit": "ms"}, None),
        (1_700_000_000, 9000, {"horizon": "7d"}, ": seconds, inferred as Unix time.$"),
        (1_700_000_000_000, 9_000_000, {"horizon": "7d"}, ": milliseconds, inferred as Unix time.$"),
        (1_700_000_000_000_000, 9_000_000_000, {}, ": us, inferred from its range.$"),
        (0, 1, {}, "unknown.$"),
    ],
)
def test_inferred_time_unit_is_described(start, step, arguments, expected):
    generator = np.random.default_rng(0)
    table = draw_table(generator, 200).assign(elapsed=start + step * np.arange(200))
    options = Options(time="elapsed", **arguments)
    message = describe_time_unit(prepare_table(table, pd.Series(generator.integers(2, size=200)), options), options)
    assert message is None if expected is None else re.search(expected, message)


@pytest.mark.slow
def test_new_users_do_not_inherit_the_rate_of_the_last_sequential_id():
    generator = np.random.default_rng(0)
    users = np.arange(3000) // 20
    table = draw_table(generator, len(users), 2).assign(user_id=users, time=np.arange(len(users)))
    rates = np.where(users >= 145, 0.02, generator.uniform(0.3, 0.7, 150)[users])
    labels = generator.random(len(users)) < np.clip(rates + 0.2 * table["x0"], 0, 1)
    model = PodiumClassifier(time="time").fit(table, labels)
    new_rows = draw_table(generator, 200, 2).assign(user_id=1000 + np.arange(200), time=3000)
    assert "user_id" in model.keys_.index
    assert model.predict_proba(new_rows) == pytest.approx(
        model.predict_proba(new_rows.assign(user_id=-new_rows.user_id))
    )
