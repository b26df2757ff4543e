"""Transformers and boosters behave as scikit-learn expects, on any table."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.utils import estimator_checks

from podium.automl.encoder_format import load_target_encoder, serialize_target_encoder
from podium.core.errors import PodiumError
from podium.features.blocks import ReduceBlocks
from podium.features.cleaning import FlagAndClip, LogAndScale, ShareFlags
from podium.features.levels import RareLevels
from podium.features.model_features import ClusterFeatures, PredictionFeature
from podium.features.target_codes import TargetCodes
from podium.models.booster import Booster
from podium.models.libraries import LIBRARIES
from podium.models.neighbours import ImportanceWeights
from podium.models.ordinal import OrdinalBooster
from podium.selection.top_columns import TopColumns

SMALL_BOOSTER = Booster("xgboost", trees=10, learning_rate=0.5, depth=3)


class CategoricalInput(RareLevels):
    """Presents the numeric data of the estimator checks as text, which `RareLevels` does not pass through."""

    def _fit_table(self, table, y):
        super()._fit_table(table.round().astype("str"), y)
        assert list(self.categories_) == list(table)

    def _transform_table(self, table):
        grouped = super()._transform_table(table.round().astype("str"))
        return grouped.replace({"Rare": "-999", "Missing": "-998"}).astype(float)


ARRAY_TRANSFORMERS = [
    ReduceBlocks("pca"),
    FlagAndClip(),
    LogAndScale(),
    ShareFlags(),
    PredictionFeature(Ridge(), n_splits=None),
    ClusterFeatures(cluster_counts=(2, 3), n_init=1),
    TopColumns(SMALL_BOOSTER, max_features=2),
    ImportanceWeights(SMALL_BOOSTER),
]
TRANSFORMERS = [*ARRAY_TRANSFORMERS, ReduceBlocks("subset"), ReduceBlocks("mean"), RareLevels(), TargetCodes()]


@estimator_checks.parametrize_with_checks([*ARRAY_TRANSFORMERS, CategoricalInput()])
def test_estimator_checks(estimator, check):
    check(estimator)


@estimator_checks.parametrize_with_checks(
    [SMALL_BOOSTER, OrdinalBooster(trees=10, learning_rate=0.5), clone(SMALL_BOOSTER).set_params(task="regression")],
    expected_failed_checks=lambda _: {
        "check_sample_weight_equivalence_on_dense_data": "weights are scaled to a mean of 1, unlike repeated rows"
    },
)
def test_estimator_checks_of_boosters(estimator, check):
    check(estimator)


@estimator_checks.parametrize_with_checks(
    [PredictionFeature(Ridge(), n_splits=2), TargetCodes(columns=["x0"])],
    expected_failed_checks=lambda _: dict.fromkeys(
        ["check_transformer_general", "check_transformer_data_not_an_array"], "training rows are predicted out of fold"
    ),
)
def test_estimator_checks_out_of_fold(estimator, check):
    check(estimator)


def create_mixed_table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "amount [$]": rng.lognormal(3, 2, rows),
            'kind, "of" {shop}': rng.choice(["a", "b", "<c>", None], rows),
            "fraction": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows)),
            "code": rng.integers(150, size=rows),
            "flag": rng.random(rows) < 0.5,
            "empty": np.nan,
        },
        index=rng.integers(50, size=rows),
    )
    return table, 1 * (table.iloc[:, 1] == "b").to_numpy(bool) + 1 * (table["amount [$]"] > 20).to_numpy()


@pytest.mark.parametrize(
    "transformer", TRANSFORMERS, ids=lambda transformer: type(transformer).__name__ + getattr(transformer, "method", "")
)
def test_a_row_s_output_depends_on_training_rows_alone(transformer):
    table, y = create_mixed_table()
    later = create_mixed_table(seed=1)[0].replace("a", "never seen")
    fitted = clone(transformer).fit(table, y)
    output = fitted.transform(later)
    assert list(output) == list(fitted.get_feature_names_out())
    assert output.index.equals(later.index)
    pd.testing.assert_frame_equal(fitted.transform(later[:3]), output[:3])
    pd.testing.assert_frame_equal(fitted.transform(pl.from_pandas(later)), output.reset_index(drop=True))
    with pytest.raises(ValueError, match="feature names"):
        fitted.transform(pl.from_pandas(later.iloc[:, ::-1]))


@given(st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=30))
def test_log_and_scale_keeps_order_within_0_and_1(values):
    scaled = LogAndScale().fit_transform(pd.DataFrame({"x": sorted(values)})).x
    assert scaled.is_monotonic_increasing
    assert scaled.between(0, 1).all()


@pytest.mark.parametrize("encoder", [TargetCodes(ordinal=True), PredictionFeature(Ridge())])
def test_out_of_fold_features_ignore_the_row_s_own_label(encoder):
    table, y = create_mixed_table()
    changed = np.r_[y[0] + 100, y[1:]]
    first, second = (clone(encoder).fit_transform(table, labels).iloc[:, -1] for labels in (y, changed))
    assert first.iloc[0] == pytest.approx(second.iloc[0])
    assert not np.allclose(first, second)


@pytest.mark.parametrize("model", [Booster, OrdinalBooster])
@pytest.mark.parametrize("library", LIBRARIES)
def test_boosters_take_tables_as_they_come(model, library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, y = create_mixed_table()
    y = np.array(["a: low", "b: mid", "c: top"])[y]
    later, expected = create_mixed_table(seed=1)
    settings = {"trees": 60, "learning_rate": 0.3, "depth": 4, "row_share": 0.8}
    booster = model(library, **settings).fit(table, y)
    probabilities = booster.predict_proba(later)
    assert (probabilities.argmax(axis=1) == expected).mean() > 0.95
    assert np.allclose(probabilities.sum(axis=1), 1)
    assert np.array_equal(booster.predict_proba(later.iloc[:, ::-1].assign(extra=1)), probabilities)
    assert np.array_equal(clone(booster).fit(table, y).predict_proba(later), probabilities)
    assert not np.allclose(model(library, **settings, random_state=1).fit(table, y).predict_proba(later), probabilities)
    assert np.isfinite(booster.predict_proba(later.replace("a", "never seen").assign(fraction=np.inf))).all()
    assert set(booster.importance().nlargest(2).index) == set(table.columns[:2])
    assert not list(tmp_path.iterdir())
    with pytest.raises(PodiumError, match="fraction"):
        booster.predict(later.drop(columns="fraction"))


@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_keeps_the_round_with_the_best_auc(library):
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(1200, 4)))
    y = table[0] + table[1] + rng.normal(0, 2, 1200) > 0
    booster = Booster(library, 500, 0.3, depth=3, patience=10, watch="auc")
    booster.fit(table[:600], y[:600], (table[600:], y[600:]))
    assert len(booster.curve_) == max(booster.best_iterations_.values()) + 10 < 500
    halves = (slice(600, None, 2), slice(601, None, 2))
    auc = np.mean([roc_auc_score(y[half], booster.predict_proba(table[half])[:, 1]) for half in halves])
    assert auc == pytest.approx(booster.curve_[: booster.best_iterations_["all"] + 10].max(), abs=1e-4)


def test_rare_levels_groups_infrequent_and_unseen_categories():
    training = pl.DataFrame({"plan": ["a"] * 6 + [None] * 3 + ["b"], "age": range(10)})
    output = (
        RareLevels(max_fraction=0.1).fit(training).transform(pl.DataFrame({"plan": ["a", None, "b", "c"], "age": 1}))
    )
    assert output.to_dict("list") == {"plan": ["a", "Missing", "Rare", "Rare"], "age": [1] * 4}


def test_target_encoding_approximates_the_category_mean():
    table = pd.DataFrame({"shop": ["a", "b", None] * 100})
    y = np.tile([0, 1, 1, 0, 1, 0], 50)
    encoded = TargetCodes(columns=["shop"]).fit(table, y).transform(pd.DataFrame({"shop": ["a", "b", None, "new"]}))
    assert encoded.to_dict("list") == {"shop_target": pytest.approx([0, 1, 0.5, 0.5], abs=0.01)}


def test_prediction_feature_rejects_unordered_text_classes():
    table = pd.DataFrame({"x": np.arange(30) % 2})
    feature = PredictionFeature(Ridge(1e-6)).fit_transform(table, ["no", "yes"] * 15).regression
    np.testing.assert_allclose(feature, table.x, atol=1e-3)
    for classes in (["cat", "dog", "fish"], ["10", "20", "30"]):
        with pytest.raises(PodiumError, match="map them to numbers"):
            PredictionFeature(Ridge()).fit(table, classes * 10)


@pytest.mark.parametrize("classes", [(0, 1, 2), ("cat", "dog", "fish")])
def test_target_encoding_has_a_column_for_each_unordered_class(classes):
    table = pd.DataFrame({"shop": ["a", "a", "b", "b"] * 50, "day": [1, 2, 2, 2] * 50})
    encoder = TargetCodes(columns=["shop", "day"], drop=True)
    out_of_fold = encoder.fit_transform(table, np.array(classes)[[0, 2, 1, 1] * 50])
    assert list(out_of_fold) == [f"{name}_target_{label}" for name in table for label in classes]
    np.testing.assert_allclose(out_of_fold, encoder.transform(table), atol=0.1)
    encoded = encoder.transform(pd.DataFrame({"shop": ["a", "new"], "day": [1, 2]}))
    np.testing.assert_allclose(encoded, [[0.5, 0, 0.5, 1, 0, 0], [0.25, 0.5, 0.25, 0, 2 / 3, 1 / 3]], atol=0.01)


def test_stored_target_encoder_transforms_identically():
    table = pd.DataFrame({"shop": [1, 2, np.nan, 2] * 10})
    encoder = TargetCodes(columns=["shop"], ordinal=True).fit(table, [0, 1, 2, 2] * 10)
    loaded = load_target_encoder(json.loads(json.dumps(serialize_target_encoder(encoder))))
    later = pd.DataFrame({"shop": [1, 2, np.nan, 3]})
    pd.testing.assert_frame_equal(loaded.transform(later), encoder.transform(later))
