"""A booster does what its parameters say: published dictionaries, seeds and early stopping."""

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold

from podium import Booster, PodiumError
from podium.models.libraries import LIBRARIES
from podium.models.ordinal import OrdinalBooster
from podium.training.cross_validation import cross_validate, refit
from podium.training.learner import Learner
from podium.training.training_data import TrainingData

GENERATOR = np.random.default_rng(0)
TABLE = pd.DataFrame(GENERATOR.normal(size=(1200, 4)).astype("float32")).add_prefix("x")
LABELS = 1 * (TABLE.x0 * TABLE.x1 + TABLE.x2 + GENERATOR.normal(size=1200) > 0)
TRAIN = (TABLE[:800], LABELS[:800])
VALIDATION = (TABLE[800:], LABELS[800:])


@pytest.mark.parametrize(
    ("library", "reference", "published"),
    [
        (
            "lightgbm",
            lightgbm.LGBMClassifier,
            {"objective": "binary", "metric": "auc", "max_depth": -1, "num_leaves": 90, "min_child_samples": 3},
        ),
        ("lightgbm", lightgbm.LGBMClassifier, {"num_leaves": 90, "min_child_samples": 3, "subsample": 0.5}),
        (
            "lightgbm",
            lightgbm.LGBMClassifier,
            {"max_depth": 8, "subsample": 0.6, "subsample_freq": 2, "colsample_bytree": 0.7, "reg_alpha": 0.4},
        ),
        (
            "xgboost",
            xgboost.XGBClassifier,
            {"max_depth": 9, "subsample": 0.8, "missing": float(TABLE.x2[0]), "eval_metric": "auc", "n_jobs": 1},
        ),
        ("xgboost", xgboost.XGBClassifier, {"tree_method": "exact", "reg_lambda": 3}),
        (
            "catboost",
            catboost.CatBoostClassifier,
            {"max_depth": 3, "subsample": 0.6, "reg_lambda": 9, "verbose": 0, "allow_writing_files": False},
        ),
    ],
)
def test_published_dictionary_trains_the_model_that_the_library_does(library, reference, published):
    published = published | {"n_estimators": 8, "learning_rate": 0.2, "random_state": 47}
    expected = reference(**published).fit(*TRAIN).predict_proba(TABLE)
    np.testing.assert_allclose(Booster(library, native=published).fit(*TRAIN).predict_proba(TABLE), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("library", "native"),
    [
        ("lightgbm", {"metric": "auc", "early_stopping_rounds": 5}),
        ("lightgbm", {"metrics": ["auc", "binary_error"], "n_iter_no_change": 5}),
        ("xgboost", {"eval_metric": ["logloss", "auc"], "early_stopping_rounds": 5, "tree_method": "gpu_hist"}),
        ("catboost", {"eval_metric": "AUC", "od_type": "Iter", "od_wait": 5, "task_type": "GPU"}),
    ],
)
def test_native_maximized_metric_stops_at_its_maximum(library, native):
    booster = Booster(library, 200, 0.3, depth=2, native=native).fit(*TRAIN, VALIDATION)
    best_iteration = booster.best_iterations_["all"]
    assert 3 < best_iteration == booster.curve_[: best_iteration + 5].idxmax() < booster.iteration_count_ < 200
    auc = roc_auc_score(VALIDATION[1], booster.predict_proba(VALIDATION[0])[:, 1])
    assert booster.curve_[best_iteration] == pytest.approx(auc, abs=0.01)


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"native": {"learning_rat": 0.1}}, "Did you mean 'learning_rate'"),
        ({"native": {"eta": 0.1, "learning_rate": 0.2}}, "conflicts"),
        ({"learning_rate": 0.1, "native": {"eta": 0.2}}, "learning_rate=0.1 conflicts"),
        ({"depth": 6, "native": {"max_depth": 3}}, "depth=6 conflicts"),
        ({"trees": 5, "native": {"n_estimators": 9}}, "trees=5 conflicts"),
        ({"random_state": 0, "native": {"random_state": 9}}, "random_state=0 conflicts"),
        ({"native": {"objective": "poisson"}}, "objective 'poisson'"),
        ({"learning_rate": 0}, "learning_rate must be > 0"),
    ],
)
def test_typo_or_conflict_is_rejected(library, parameters, message):
    with pytest.raises(PodiumError, match=message):
        Booster(library, **parameters).fit(*TRAIN)


@pytest.mark.parametrize("model", [*map(Booster, LIBRARIES), OrdinalBooster("lightgbm")])
def test_patience_without_validation_rows_stops_early(model):
    noise_labels = np.random.default_rng(1).integers(3, size=len(TABLE))
    model.set_params(trees=300, learning_rate=0.5, depth=3, patience=3).fit(TABLE, noise_labels)
    assert model.iteration_count_ < 30


def test_learner_keeps_explicit_seeds_and_varies_the_others():
    models = [Booster(random_state=7), Booster(), Booster(random_state=0), Booster(native={"seed": 47})]
    assert [model.random_state for model in Learner(models).clone_models()] == [7, 1, 0, 47]
    assert [model.random_state for model in Learner(models, seed=100).clone_models()] == [107, 101, 100, 147]


def test_native_early_stopping_is_cross_fitted_and_fixed_for_the_refit():
    learner = Learner([Booster("lightgbm", native={"n_estimators": 500, "early_stopping_round": 3, "eta": 0.5})])
    data = TrainingData(TABLE, LABELS)
    result = cross_validate(learner, data, KFold(2).split(TABLE), metric="auc")
    assert set(result.validation.rows.half) == {0, 1}
    assert refit(learner, data, result).models[0].iteration_count_ == round(2**0.5 * result.rounds[0].mean())


def test_ordinal_booster_weights_rows_of_every_class():
    table = pd.DataFrame({"x": np.arange(900) // 450, "weight": np.tile([1.0, 2.0, 5.0], 300)})
    model = OrdinalBooster("lightgbm", 40, 0.3, depth=2, weight_column="weight").fit(table, np.tile([0, 1, 2], 300))
    np.testing.assert_allclose(model.predict_proba(table)[0], [1 / 8, 2 / 8, 5 / 8], atol=0.01)
