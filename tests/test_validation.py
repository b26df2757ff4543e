"""Metrics, intervals and folds, against scikit-learn and slow resampling."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy.stats import binomtest
from sklearn import metrics

from podium.core.errors import PodiumError
from podium.validation.class_order import compute_null_advantage, neighbour_advantage
from podium.validation.clients import key_quality
from podium.validation.comparison import Validation, compare
from podium.validation.metrics import (
    METRICS,
    compute_loss,
    compute_wilson_interval,
    estimate_score,
    get_metric,
    measure_metric,
)
from podium.validation.time_folds import ForwardFolds, MonthFolds


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0.1, 0.2, 0.3, 0.6, 0.9])), max_size=40))
def test_metrics_match_scikit_learn_with_ties(pairs):
    labels, risks = map(np.array, zip((True, 0.6), (False, 0.6), *pairs, strict=True))
    assert estimate_score("auc", labels, risks).value == pytest.approx(metrics.roc_auc_score(labels, risks))
    assert estimate_score("log_loss", labels, risks).value == pytest.approx(metrics.log_loss(labels, risks))
    assert estimate_score("accuracy", labels, risks).value == pytest.approx(metrics.accuracy_score(labels, risks > 0.5))


def create_grouped_runs(seed=0):
    rng = np.random.default_rng(seed)
    entity = np.repeat(np.arange(400), 4)
    labels = (rng.random(400) < 0.25)[entity] * 1
    logits = labels + rng.normal(size=400)[entity] + rng.normal(0, 0.5, 1600)
    rows = pd.DataFrame({"label": labels, "fold": 1, "half": 0, "cluster": entity})
    risks = [1 / (1 + np.exp(-logits - shift)) for shift in (0, 0.3 * labels + rng.normal(0, 0.5, 400)[entity])]
    return [Validation(rows, pd.DataFrame({0: 1 - risk, 1: risk}), "auc", "toy") for risk in risks]


def test_intervals_match_a_bootstrap_over_entities():
    before, after = create_grouped_runs()
    rng, resampled = np.random.default_rng(1), []
    for _ in range(200):
        rows = (4 * rng.integers(400, size=(400, 1)) + np.arange(4)).ravel()
        resampled.append([metrics.roc_auc_score(r.rows.label[rows], r.probabilities[1][rows]) for r in (before, after)])
    single, paired = before.score(), compare(before, after)
    assert (single.high - single.value) / 1.96 == pytest.approx(np.std(resampled, axis=0)[0], rel=0.12)
    assert (paired.high - paired.value) / 1.96 == pytest.approx(np.std(np.diff(resampled)), rel=0.12)
    assert paired.value == pytest.approx(after.score().value - single.value)


def test_seeds_that_disagree_widen_the_interval():
    worse, better = create_grouped_runs()
    assert compare(worse, better).low > 0
    mixed = compare([worse, better], [better, worse])
    assert mixed.low < -0.03 < 0.03 < mixed.high


def test_different_data_or_folds_raise():
    first, second = create_grouped_runs()
    with pytest.raises(PodiumError, match="different data"):
        compare(first, replace(second, fingerprint="other"))
    for rows in (second.rows.assign(fold=np.arange(1600) % 2), second.rows.set_axis(np.arange(1600) + 5)):
        with pytest.raises(PodiumError, match="different folds"):
            compare(first, replace(second, rows=rows))


def test_a_fold_with_one_class_is_left_out():
    run, _ = create_grouped_runs()
    folds = np.where((run.rows.label == 0) & (run.rows.index < 200), 2, 1)
    assert replace(run, rows=run.rows.assign(fold=folds)).score() == run.where(folds == 1).score()


@given(st.lists(st.integers(0, 400), min_size=6, max_size=60, unique=True), st.sampled_from(["s", "h", "D"]))
def test_folds_are_contiguous_in_time(offsets, unit):
    table = pd.DataFrame({"date": pd.Timestamp("2017-12-01") + pd.to_timedelta(offsets * 2, unit=unit)})
    held_out = [table.date[rows] for _, rows in MonthFolds("date").split(table)]
    assert sorted(np.concat([dates.index for dates in held_out])) == list(table.index)
    assert all(held_out[fold].max() < held_out[fold + 1].min() for fold in range(5))
    for train, scored in ForwardFolds("date").split(table):
        assert table.date.between(table.date[train].max(), table.date[scored].min(), inclusive="neither").any()


def test_only_the_true_order_of_the_classes_beats_chance():
    rng = np.random.default_rng(0)
    labels = rng.integers(7, size=2000)
    weights = np.exp(-(((labels + rng.normal(size=2000))[:, None] - np.arange(7)) ** 2) / 2)

    def relabel_classes(names):
        probabilities = pd.DataFrame(weights / weights.sum(axis=1, keepdims=True), columns=names).sort_index(axis=1)
        return Validation(pd.DataFrame({"label": names[labels]}), probabilities, "accuracy", "toy")

    null_advantage = compute_null_advantage(relabel_classes(np.arange(7)))
    assert neighbour_advantage(relabel_classes(np.arange(7))).low > null_advantage
    assert (
        np.mean([neighbour_advantage(relabel_classes(rng.permutation(7))).low > null_advantage for _ in range(100)])
        < 0.1
    )


@given(st.lists(st.floats(0, 40), min_size=20, max_size=60))
def test_a_period_of_days_gives_the_same_folds_for_dates_and_numbers(extra_days):
    days = pd.Series([*range(8), *extra_days]).round(2)
    table = pd.DataFrame({"day": days, "date": pd.Timestamp("2020-02-27") + pd.to_timedelta(days, unit="D")})
    for splitter in (ForwardFolds("day", [(2, 1, 1)], period=2), ForwardFolds("date", [(2, 1, 1)], period="2D")):
        ((train, scored),) = splitter.split(table)
        assert train.tolist() == days.index[days < 4].tolist()
        assert scored.tolist() == days.index[(days >= 6) & (days < 8)].tolist()
    with pytest.raises(PodiumError, match="number 2 is empty"):
        list(MonthFolds("date", period="60D").split(table))


def test_rows_scored_by_two_folds_count_once():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"label": rng.integers(2, size=300), "fold": 1, "half": 0, "cluster": np.nan})
    probabilities = pd.DataFrame(rng.dirichlet([1, 1], 300))
    once = Validation(rows, probabilities, "auc", "toy").score()
    twice = Validation(pd.concat([rows, rows.assign(fold=2)]), pd.concat([probabilities] * 2), "auc", "toy").score()
    assert vars(twice) == pytest.approx(vars(once))


def test_an_auc_of_two_positives_has_no_interval():
    estimate = estimate_score("auc", [1, 1, *[0] * 98], np.arange(100) % 50 / 50)
    assert (
        str(estimate)
        == f"{metrics.roc_auc_score([1, 1, *[0] * 98], np.arange(100) % 50):.4f} (too few rows for an interval)"
    )


@pytest.mark.parametrize("classes", [(1, 2), (-1, 1), ("no", "yes"), (False, True), (0.5, 1.5)])
def test_metrics_accept_any_binary_labels(classes):
    rng = np.random.default_rng(0)
    indices = rng.integers(2, size=60)
    risks = (indices + 2 * rng.random(60)) / 3
    labels = np.array(classes)[indices]
    named = pd.DataFrame({classes[0]: 1 - risks, classes[1]: risks})
    rows = pd.DataFrame({"label": labels, "fold": 1, "half": 0, "cluster": np.nan})
    expected_scores = {
        "auc": metrics.roc_auc_score(indices, risks),
        "pr_auc": metrics.average_precision_score(indices, risks),
        "log_loss": metrics.log_loss(indices, risks),
        "accuracy": metrics.accuracy_score(indices, risks > 0.5),
    }
    for metric, expected in expected_scores.items():
        for probabilities in (risks, named.to_numpy(), named, pl.from_pandas(named.add_prefix("p_"))):
            assert estimate_score(metric, labels, probabilities).value == pytest.approx(expected)
        assert Validation(rows, named, metric, "toy").score().value == pytest.approx(expected)
    assert estimate_score("accuracy", labels, named.iloc[:, ::-1]).value == expected_scores["accuracy"]
    assert key_quality([1, 1, 2, 2, 3, 3], np.array(classes)[[0, 0, 0, 1, 1, 1]])["positive purity"] == 0.5


@pytest.mark.parametrize(
    ("labels", "probabilities", "message"),
    [
        ([1, 2], np.full((2, 3), 1 / 3), "named after each class"),
        ([0, 1, 2], [0.1, 0.2, 0.3], "3 classes"),
        ([0, 1, None], [0.1, 0.2, 0.3], "missing"),
        ([0, 1], [0.1, 0.2, 0.3], "one label for each"),
        (["a", "c"], pd.DataFrame({"a": [1, 0], "b": [0, 1]}), "no column"),
    ],
)
def test_ambiguous_labels_raise(labels, probabilities, message):
    with pytest.raises(PodiumError, match=message):
        estimate_score("accuracy", labels, probabilities)


def test_measure_metric_rejects_labels_that_are_not_indices():
    with pytest.raises(PodiumError, match="from 0 to 1"):
        measure_metric("auc", [1, 2], [0.1, 0.9])


def test_wilson_interval_matches_scipy():
    counts = [(0, 1), (0, 50), (3, 10), (50, 50)]
    expected = [tuple(binomtest(*pair).proportion_ci(method="wilson")) for pair in counts]
    np.testing.assert_allclose(np.transpose(compute_wilson_interval(*np.transpose(counts))), expected, atol=1e-12)
    assert np.isnan(compute_wilson_interval(0, 0)).all()


def test_splitters_accept_polars_and_reject_invalid_periods():
    table = pl.from_pandas(pd.DataFrame({"date": pd.date_range("2020-01-01", periods=4)}))
    ((train, validation),) = ForwardFolds("date", [(2, 1, 1)], period="1 day").split(table)
    assert (train.tolist(), validation.tolist()) == ([0, 1], [3])
    for period in ("1M", "7", "0D", "-1D", "soon", ""):
        with pytest.raises(PodiumError, match="`period`"):
            list(MonthFolds("date", period=period).split(table))


def generate_scored_rows(metric, seed, row_count=300):
    """Targets, predictions, weights, and scikit-learn's function of those for `metric`."""
    generator = np.random.default_rng(seed)
    weights = generator.integers(4, size=row_count) * generator.random(row_count)
    if get_metric(metric).task == "regression":
        targets = generator.gamma(4, size=row_count)
        functions = {
            "rmse": metrics.root_mean_squared_error,
            "mae": metrics.mean_absolute_error,
            "rmsle": metrics.root_mean_squared_log_error,
        }
        return targets, targets * generator.uniform(0.5, 1.5, row_count), weights, functions[metric]
    scores = generator.uniform(0.05, 0.95, row_count).round(2)
    functions = {
        "auc": metrics.roc_auc_score,
        "pr_auc": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
        "accuracy": lambda y, p, sample_weight: metrics.accuracy_score(y, p > 0.5, sample_weight=sample_weight),
        "f1": lambda y, p, sample_weight: metrics.f1_score(y, p > 0.5, sample_weight=sample_weight),
    }
    return 1 * (generator.random(row_count) < scores), scores, weights, functions[metric]


@pytest.mark.parametrize("metric", METRICS)
def test_weighted_values_and_influence_match_scikit_learn(metric):
    """A row's influence value is the derivative of the score by the logarithm of its weight."""
    step = 1e-5
    for seed in range(2):
        targets, predictions, weights, function = generate_scored_rows(metric, seed)
        measurement = measure_metric(metric, targets, predictions, weights=weights)
        expected = function(targets, predictions, sample_weight=weights)
        assert measurement.value == pytest.approx(expected)
        direction = np.random.default_rng(seed).normal(size=len(weights))
        change = function(targets, predictions, sample_weight=weights * (1 + step * direction)) - expected
        assert measurement.influence @ direction == pytest.approx(change / step, rel=1e-2)


def test_macro_f1_matches_scikit_learn_where_a_class_is_absent():
    generator = np.random.default_rng(0)
    targets = generator.integers(3, size=100)
    probabilities = generator.random((100, 5)) * [1, 1, 1, 1, 0]
    weights = generator.random(100)
    expected = metrics.f1_score(targets, probabilities.argmax(axis=1), average="macro", sample_weight=weights)
    assert compute_loss("f1", targets, probabilities, weights) == pytest.approx(1 - expected)


def test_the_bootstrap_of_a_callable_matches_the_formula_for_grouped_rows():
    def absolute_error(y_true, y_pred):
        return np.abs(y_true - y_pred).mean()

    targets, predictions, *_ = generate_scored_rows("mae", 0)
    groups = np.arange(300).repeat(4)
    rows = pd.DataFrame({"label": targets[groups], "fold": 1, "half": 0, "cluster": groups})
    runs = [Validation(rows, pd.DataFrame(predictions[groups] + shift), "mae", "") for shift in (0, 0.2)]
    for estimate in (runs[0].score, partial(compare, *runs)):
        expected = estimate("mae")
        actual = estimate(absolute_error)
        assert actual.value == pytest.approx(expected.value)
        assert actual.high - actual.low == pytest.approx(expected.high - expected.low, rel=0.25)


@dataclass
class Profit:
    cost: float

    def __call__(self, y_true, y_pred):
        return ((y_pred > self.cost) * (y_true - self.cost)).sum()


@pytest.mark.parametrize(
    ("metric", "greater_is_better"),
    [
        (metrics.f1_score, True),
        (metrics.log_loss, False),
        (lambda y, p: np.mean(np.abs(y - p) / y), False),
        (lambda y, p: np.mean(y == p), True),
        (lambda y, p: p[np.arange(len(y)), y].mean(), True),
        (metrics.get_scorer("neg_mean_absolute_error"), False),
        (Profit(cost=0.1), True),
    ],
    ids=["classes", "probabilities", "positive values", "equality", "matrix", "scorer", "unhashable"],
)
def test_the_direction_of_a_callable_is_detected(metric, greater_is_better):
    assert get_metric(metric).greater_is_better == greater_is_better


def test_a_callable_without_a_direction_or_without_weights_is_refused():
    with pytest.raises(PodiumError, match="make_scorer"):
        get_metric(lambda y, p: 1.0)
    with pytest.raises(PodiumError, match="needs a sample_weight parameter"):
        estimate_score(lambda y, p: np.abs(y - p).mean(), [1, 2, 3], [1, 2, 4], weights=[1, 2, 1])


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1, "a"], [1]])
def test_invalid_weights_are_refused(weights):
    with pytest.raises(PodiumError, match="weight"):
        estimate_score("rmse", [1, 2], [1, 3], weights=weights)
