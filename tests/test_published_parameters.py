"""The published hyper-parameters, as XGBoost, LightGBM and CatBoost receive them at full effort."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from podium import get_solution
from podium.solutions.registry import SOLUTIONS

FEATURES = pd.DataFrame({"x": np.arange(40.0)})
LABELS = np.arange(40) % 2
# The libraries' other spellings of the parameters that the write-ups give.
CANONICAL_NAMES = {
    "eta": "learning_rate",
    "depth": "max_depth",
    "iterations": "n_estimators",
    "bagging_fraction": "subsample",
    "feature_fraction": "colsample_bytree",
    "metric": "eval_metric",
}
FIRST_PLACE_XGBOOST = {
    "n_estimators": 5000,
    "learning_rate": 0.02,
    "max_depth": 12,
    "subsample": 0.8,
    "colsample_bytree": 0.4,
    "eval_metric": "auc",
}
FIRST_PLACE_LIGHTGBM = {
    "n_estimators": 10_000,
    "learning_rate": 0.01,
    "num_leaves": 256,
    "subsample": 0.7,
    "bagging_freq": 1,
    "colsample_bytree": 0.7,
    "eval_metric": "auc",
}
FIRST_PLACE_CATBOOST = {
    "n_estimators": 5000,
    "learning_rate": 0.07,
    "max_depth": 8,
    "loss_function": "Logloss",
    "eval_metric": "AUC",
}
BEELINE_FINAL_XGBOOST = {"n_estimators": 3400, "learning_rate": 0.006, "max_depth": 8, "subsample": 0.5, "seed": 202}
BEELINE_RANKING_XGBOOST = {"n_estimators": 800, "learning_rate": 0.03, "max_depth": 10, "subsample": 0.5, "seed": 1337}
# The write-ups leave these at the libraries' defaults.
DEFAULTS = {"subsample": 1, "colsample_bytree": 1, "rsm": 1, "min_child_weight": 1, "lambda": 1, "lambda_l2": 0}


class TrainingIntercepted(BaseException):
    """Carries a library's parameters out of `fit`, before any tree is trained."""


@pytest.fixture
def capture_parameters(monkeypatch):
    def intercept_train(parameters, dataset, num_boost_round, *args, **kwargs):
        raise TrainingIntercepted({**parameters, "n_estimators": num_boost_round})

    def intercept_fit(model, *args, **kwargs):
        raise TrainingIntercepted(model.get_params())

    monkeypatch.setattr(xgboost, "train", intercept_train)
    monkeypatch.setattr(lightgbm, "train", intercept_train)
    monkeypatch.setattr(catboost.CatBoostClassifier, "fit", intercept_fit)

    def capture(booster):
        with pytest.raises(TrainingIntercepted) as intercepted:
            booster.fit(FEATURES, LABELS, validation=(FEATURES, LABELS), halves=np.arange(40) // 20)
        (parameters,) = intercepted.value.args
        return {CANONICAL_NAMES.get(name, name): value for name, value in parameters.items()}

    return capture


def assert_published(received, published):
    assert {name: received.get(name) for name in published} == published
    for name in DEFAULTS.keys() - published.keys():
        assert received.get(name, DEFAULTS[name]) == DEFAULTS[name], name


@pytest.mark.parametrize(
    ("name", "index", "library", "published", "early_stopping_rounds"),
    [
        ("ieee-first-xgb", 0, "xgboost", FIRST_PLACE_XGBOOST, 200),
        ("ieee-first", 0, "catboost", FIRST_PLACE_CATBOOST, 500),
        ("ieee-first", 1, "lightgbm", FIRST_PLACE_LIGHTGBM, 100),
        ("ieee-first", 2, "xgboost", FIRST_PLACE_XGBOOST, 200),
        ("beeline-first", 0, "xgboost", BEELINE_FINAL_XGBOOST, None),
    ],
)
def test_library_receives_published_parameters(
    name, index, library, published, early_stopping_rounds, capture_parameters
):
    booster = get_solution(name).learner.clone_models()[index]
    assert (booster.library, booster.patience, booster.majority_fraction) == (library, early_stopping_rounds, 1)
    assert_published(capture_parameters(booster), published)


def test_first_place_lightgbm_has_default_bins_and_no_binding_depth_limit(capture_parameters):
    received = capture_parameters(get_solution("ieee-first").models[1])
    assert received.get("max_bin", 255) == 255
    assert received["max_depth"] == -1 or received["max_depth"] >= 30


def test_beeline_transformer_has_published_parameters(capture_parameters):
    regression, clusters, selector = (step for _, step in get_solution("beeline-first").transformer.steps)
    (huber,) = (value for value in regression.get_params(deep=False).values() if hasattr(value, "fit"))
    assert (huber.loss, huber.max_iter, huber.tol) == ("huber", 100, None)
    assert tuple(clusters.cluster_counts) == (15, 7, 3)
    assert selector.max_features == 120
    assert_published(capture_parameters(selector.booster), BEELINE_RANKING_XGBOOST)


@pytest.mark.parametrize(
    ("name", "expected_months"),
    [
        ("ieee-first-xgb", [({1, 2, 3, 4, 5, 6} - {month}, {month}) for month in range(1, 7)]),
        ("ieee-first", [({1, 2, 3, 4, 5, 6} - {month}, {month}) for month in range(1, 7)]),
        ("ieee-second", [(set(range(1, last + 1)), set(range(last + 2, 7))) for last in range(1, 5)]),
        ("ieee-ninth", [({1, 2, 3}, {5, 6})]),
    ],
)
def test_folds_have_published_months(name, expected_months):
    dates = pd.date_range("2017-12-01", "2018-05-31")
    months = dates.month.to_numpy() % 12 + 1  # December is 1
    splits = get_solution(name).splitter.split(pd.DataFrame({"date": dates}))
    assert [(set(months[train]), set(months[test])) for train, test in splits] == expected_months


@pytest.mark.parametrize("effort", ["quick", "full"])
@pytest.mark.parametrize("name", SOLUTIONS)
def test_recipe_models_get_consecutive_seeds(name, effort):
    models = get_solution(name, effort, seed=5).learner.clone_models()
    assert [model.random_state for model in models] == list(range(5, 5 + len(models)))
