"""Regression, sample weights and contributions in `Booster` and the training engine."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import root_mean_squared_error

from podium import Booster, PodiumError
from podium.models import OrdinalBooster, fit_regularized_blend
from podium.models.libraries import LIBRARIES
from podium.models.matrix import MatrixEncoder
from podium.training import Learner, TrainingData, cross_validate, predict_test_rows, refit

for_each_library = pytest.mark.parametrize("library", LIBRARIES)


def generate_prices(row_count, noise=0.5):
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"size": generator.normal(size=row_count), "shop": generator.choice(["a", "b"], row_count)})
    logarithms = 5 + 0.5 * table["size"] + (table["shop"] == "b") + generator.normal(0, noise, row_count)
    return table, np.exp(logarithms)


@for_each_library
def test_a_log_transform_predicts_the_mean_and_mae_the_median(library):
    table, prices = generate_prices(2000, noise=0.8)
    booster = Booster(library, 40, 0.3, depth=2, patience=5, task="regression", target_transform="log")
    assert booster.fit(table, prices).predict(table).mean() == pytest.approx(prices.mean(), rel=0.12)
    assert (booster.predict(table) > prices).mean() > 0.58
    medians = booster.set_params(watch="MAE").fit(table, prices).predict(table)
    assert (medians > prices).mean() == pytest.approx(0.5, abs=0.04)


@for_each_library
@pytest.mark.parametrize(("offset", "scale"), [(1e12, 1), (0, 1e-9)])
@pytest.mark.slow
def test_the_units_of_the_target_do_not_matter(library, offset, scale):
    table = pd.DataFrame({"x": np.arange(200) % 2})
    predictions = Booster(library, 20, 0.5, task="regression").fit(table, offset + scale * table.x).predict(table)
    assert np.allclose((predictions - offset) / scale, table.x, atol=0.01)


@for_each_library
def test_sample_weights_reach_training_and_early_stopping(library):
    table = pd.DataFrame({"x": np.arange(400) // 2 % 2})
    targets = (np.arange(400) // 4 % 2) * (1.0 + table.x)
    weights = np.where(targets > 0, 3, 1)
    booster = Booster(library, 30, 0.5, patience=30, task="regression")
    booster.fit(table, targets, (table, targets, weights), sample_weight=weights)
    assert booster.predict(table[1:3]) == pytest.approx([0.75, 1.5], abs=0.03)
    expected = root_mean_squared_error(targets, booster.predict(table), sample_weight=weights)
    assert booster.curve_.min() == pytest.approx(expected, rel=1e-3)


@for_each_library
@pytest.mark.parametrize("case", ["binary", "multiclass", "ordinal", "regression"])
def test_contributions_add_up_to_the_raw_score(library, case, monkeypatch):
    monkeypatch.setattr("podium.models.sampling.MIN_MAJORITY_ROWS", 10)
    table, prices = generate_prices(400)
    table["noise"] = np.random.default_rng(1).random(400)
    targets = prices if case == "regression" else np.digitize(prices, [400] if case == "binary" else [400, 600])
    options = {"task": "regression", "target_transform": "log"} if case == "regression" else {"majority_fraction": 0.5}
    model_class = OrdinalBooster if case == "ordinal" else Booster
    booster = model_class(library, 12, 0.6, depth=2, patience=2, **options).fit(table, targets)
    raw = booster.predict_raw(table[:30])
    contributions = booster.compute_contributions(table[:30])
    assert contributions.shape == (30, 4, 1 if case in ("binary", "regression") else 3)
    assert np.allclose(contributions.sum(axis=1), raw, rtol=1e-4, atol=1e-4)
    assert np.abs(contributions[:, 0]).mean() > np.abs(contributions[:, 2]).mean()
    if case == "regression":
        assert np.allclose(raw[:, 0], booster.predict(table[:30]))
    else:
        probabilities = np.c_[expit(-raw), expit(raw)] if case == "binary" else softmax(raw, axis=1)
        assert np.allclose(probabilities, booster.predict_proba(table[:30]), atol=1e-5)
    assert np.allclose(booster.predict_raw(table[:1]), raw[:1])


@pytest.mark.parametrize(
    ("library", "objective"),
    [("lightgbm", "poisson"), ("xgboost", "count:poisson"), ("catboost", "Tweedie:variance_power=1.3")],
)
@pytest.mark.slow
def test_a_log_link_objective_predicts_in_the_units_of_the_target(library, objective):
    table = pd.DataFrame({"x": np.arange(200) % 2})
    booster = Booster(library, 40, 0.5, task="regression", native={"objective": objective}).fit(table, 2 + 3 * table.x)
    assert booster.predict(table[:2]) == pytest.approx([2, 5], rel=0.05)


def test_a_few_rows_are_encoded_as_many_are():
    columns = {
        "text": ["a", None, "b"],
        "category": pd.Categorical([3, 1, None]),
        "nullable": pd.array([1, None, 2], "Int64"),
        "flag": pd.array([True, None, False], "boolean"),
        "huge": [np.inf, -1e300, 0.1],
    }
    table = pd.concat([pd.DataFrame(columns)] * 10)
    encoder = MatrixEncoder.from_table(table[:2])
    assert np.array_equal(encoder.to_matrix(table[:3]), encoder.to_matrix(table)[:3], equal_nan=True)


def test_a_mixed_learner_validates_refits_and_predicts_a_weighted_regression():
    table, prices = generate_prices(900, noise=0.1)
    weights = np.random.default_rng(0).integers(4, size=600)
    data = TrainingData(table, prices[:600], task="regression", weights=weights)
    booster = Booster("lightgbm", 60, 0.3, depth=3, patience=5, target_transform="log")
    learner = Learner([Ridge(), booster], blender=fit_regularized_blend)
    result = cross_validate(learner, data, 3, metric="RMSE")
    predictions = result.validation.probabilities.sort_index()
    assert result.score.value == pytest.approx(
        root_mean_squared_error(prices[:600], predictions, sample_weight=weights)
    )
    assert result.score.value < result.members[0].score().value
    assert result.rounds.notna().sum().tolist() == [0, 3]
    test_predictions = predict_test_rows(learner, data, [refit(learner, data, result)])
    assert root_mean_squared_error(prices[600:], test_predictions) < 0.35 * prices.std()


@pytest.mark.parametrize(
    ("model", "metric", "message"),
    [
        (LogisticRegression(), "rmse", "LogisticRegression in `models` cannot do regression"),
        (Booster(), "auc", "'auc' does not apply to regression"),
        (Booster(), "rsme", "Did you mean 'rmse'"),
        (Booster(watch="auc"), "rmse", "watch='auc' does not apply"),
        (OrdinalBooster(), "rmse", "OrdinalBooster needs"),
    ],
)
def test_a_part_for_the_other_task_is_refused(model, metric, message):
    data = TrainingData(*generate_prices(50), task="regression")
    with pytest.raises(PodiumError, match=message):
        cross_validate(Learner([model]), data, 2, metric=metric)


@for_each_library
@pytest.mark.parametrize("transform", [None, "log"])
def test_an_offset_extrapolates_beyond_the_training_range(library, transform):
    table = pd.DataFrame({"forecast": np.arange(100.0, 500), "sale": np.arange(400) // 2 % 2})
    sales = table["forecast"] * 1.1 ** table["sale"] if transform else table["forecast"] + 30 * table["sale"]
    booster = Booster(
        library, 20, 0.5, 2, patience=5, task="regression", target_transform=transform, offset_column="forecast"
    )
    predictions = booster.fit(table[:200], sales[:200]).predict(table[200:])
    assert predictions == pytest.approx(sales[200:], rel=0.01)
    assert booster.compute_contributions(table[200:]).sum(axis=(1, 2)) == pytest.approx(predictions, rel=1e-5)


def test_a_callable_chooses_the_iteration():
    def relative_error(y_true, y_pred):
        return np.mean(np.abs(y_pred - y_true) / y_true)

    table = pd.DataFrame({"x": np.arange(400) // 2 % 2})
    targets = np.where(table.x, 100.0, 101.0)
    held_out = (table, np.where(table.x, 100.3, 100.7))
    booster = Booster("lightgbm", 40, 0.02, patience=40, task="regression", watch=relative_error)
    booster.fit(table, targets, held_out)
    assert booster.best_iterations_["all"] == round(np.log(0.6) / np.log(0.98))
    skewed = (table, np.where(table.x, 100.3, 100.7) + np.where(np.arange(400) % 40 < 4, 2 * (0.5 - table.x), 0))
    assert booster.fit(table, targets, skewed).best_iterations_["all"] < booster.curve_.idxmin() - 5


def test_held_out_targets_do_not_reach_their_own_predictions():
    table, prices = generate_prices(300)
    booster = Booster("lightgbm", 30, 0.3, depth=2, patience=3, target_transform="log")
    learner = Learner([booster, Ridge()], blender=fit_regularized_blend)
    splits = [(np.arange(200), np.arange(200, 300))]
    is_changed = (np.arange(300) >= 200) & (np.arange(300) % 2 == 0)
    before, after = (
        cross_validate(learner, TrainingData(table, targets, task="regression"), splits, metric="rmse").validation
        for targets in (prices, prices.mask(is_changed, 5 * prices))
    )
    is_equal = np.isclose(before.probabilities["prediction"], after.probabilities["prediction"], rtol=1e-5)
    assert is_equal.tolist() == is_changed[200:].tolist()
