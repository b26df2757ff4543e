"""The search under a time budget, its encoders, its smooth models and its blend."""

import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.metrics import roc_auc_score

from podium import PodiumClassifier, PodiumRegressor
from podium.automl import refitting, time_budget
from podium.automl.blending import HeldOutRows, fit_blend_weights
from podium.automl.encoding import TableEncoder, choose_keys
from podium.automl.plan import TrainingPlan, encode_folds
from podium.automl.search import search_portfolio
from podium.automl.time_budget import TimeBudget
from podium.models.smooth import SmoothModel

DISTANT_DEADLINE = float("inf")


def make_table(row_count, column_count=4, seed=0):
    """The label depends on the sum of the first two columns."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return table, 1 * (table["x0"] + table["x1"] + rng.normal(size=row_count) > 0).to_numpy()


def make_plan(row_count, column_count=4, **fields):
    table, labels = make_table(row_count, column_count)
    splits = [tuple(np.split(np.arange(row_count), [row_count * 4 // 5]))]
    return TrainingPlan(**{"features": table, "targets": labels, "splits": splits} | fields)


def list_candidates(plan, seconds):
    return list(search_portfolio(plan, TimeBudget(planned_seconds=seconds, deadline=DISTANT_DEADLINE)).plan.models)


def test_more_time_or_more_cores_validate_more_candidates(monkeypatch):
    plan = make_plan(600)
    monkeypatch.setattr(time_budget, "get_core_count", lambda: 1)
    few = list_candidates(plan, 5)
    assert len(list_candidates(plan, 30)) > len(few)
    monkeypatch.setattr(time_budget, "get_core_count", lambda: 8)
    assert len(list_candidates(plan, 5)) > len(few)


def test_concurrent_fits_with_one_seed_are_identical(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    table, labels = make_table(200)
    first, second = (PodiumClassifier().fit(table, labels).predict_proba(table) for _ in range(2))
    assert np.array_equal(first, second)


def test_weak_columns_are_dropped_before_rows():
    search = search_portfolio(make_plan(1500, 400), TimeBudget(planned_seconds=0.5, deadline=DISTANT_DEADLINE))
    assert {"x0", "x1"} <= set(search.workload.header) and search.workload.header.shape[1] < 200
    assert len(search.plan.targets) == 1500
    assert search.trials[0].result.score.value > 0.8


def test_interrupted_refit_keeps_the_model_of_the_last_fold(monkeypatch):
    search = search_portfolio(make_plan(300), TimeBudget(planned_seconds=1, deadline=DISTANT_DEADLINE))
    monkeypatch.setattr(refitting, "MonotonicTime", lambda _: time.monotonic() - 1)
    budget = TimeBudget(planned_seconds=1, deadline=DISTANT_DEADLINE)
    final = refitting.refit_blend(search, np.eye(len(search.trials))[0], budget)
    assert final.timed_out and final.learner.models == search.trials[0].result.fits[-1].models


def test_class_that_the_only_fold_lacks_leaves_the_encoded_columns_unchanged():
    plan = make_plan(100, transformer=TableEncoder(keys=[("x3",)]))
    plan.targets[-1] = 2
    folds = encode_folds(plan)
    refitted = folds.plan.transformer.fit_transform(plan.features, plan.targets)
    assert list(folds.data.features) == list(refitted) and folds.data.classes.tolist() == [0, 1, 2]


@given(st.sets(st.integers(0, 49), min_size=1))
def test_selected_rows_keep_their_side_of_the_split(indices):
    plan = make_plan(50, weights=np.arange(50.0)).select_rows(np.array(sorted(indices)))
    assert plan.features.index.tolist() == plan.weights.tolist() == sorted(indices)
    for train, held_out in plan.splits:
        assert set(plan.weights[train]) == {index for index in indices if index < 40}
        assert set(plan.weights[held_out]) == {index for index in indices if index >= 40}


def test_blend_follows_the_objective():
    """One model predicts the mean of a skewed target, and the other its median."""
    targets = np.random.default_rng(0).exponential(size=20_000)
    predictions = np.array([np.full(len(targets), value) for value in (1, np.log(2))])[:, :, None]
    rows = HeldOutRows(predictions, targets, np.ones(len(targets)))
    assert fit_blend_weights(rows, "rmse")[0] > 0.8
    assert fit_blend_weights(rows, "mae")[1] > 0.8


@settings(max_examples=10)
@given(st.sampled_from([(), (5,), (5, 3)]), st.sampled_from([0, 2, 3]), st.integers(0, 99))
def test_smooth_contributions_add_up_and_ignore_the_batch(hidden_sizes, class_count, seed):
    table, _ = make_table(60, seed=seed)
    table = table.assign(shop=np.where(table["x2"] > 0, "a", None), x3=table["x3"].where(table["x3"] > -1))
    options = {} if class_count else {"task": "regression", "offset_column": "x0"}
    targets = np.arange(60) % class_count if class_count else table["x0"] + table["x1"]
    model = SmoothModel(hidden_sizes, epoch_count=2, **options).fit(table, targets)
    scores = model.predict_raw(table)
    np.testing.assert_allclose(model.compute_contributions(table).sum(axis=1), scores, atol=1e-6)
    assert np.array_equal(model.predict_raw(table[7:8]), scores[7:8])


@pytest.mark.parametrize("has_time", [False, True])
def test_text_is_learned_and_saved_without_its_words(has_time, tmp_path, small_portfolio):
    rng = np.random.default_rng(0)
    words = np.array([f"word{first}{second}" for first in "abcdef" for second in "abcdefghij"])
    choices = rng.integers(60, size=(700, 8))
    table = pd.DataFrame({"note": [" ".join(row) for row in words[choices]], "day": np.arange(700) // 5})
    values = (choices < 20).sum(axis=1) + rng.normal(0, 0.3, 700)
    regressor = PodiumRegressor(time="day" if has_time else None).fit(table[:600], values[:600])
    predictions = regressor.predict(table[600:])
    assert np.corrcoef(predictions, values[600:])[0, 1] > 0.7

    regressor.save(tmp_path)
    assert np.array_equal(PodiumRegressor.load(tmp_path).predict(table[600:]), predictions)
    assert not any(b"wordbc" in path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file())


def test_pair_of_integer_codes_is_learned_without_being_declared(small_portfolio):
    rng = np.random.default_rng(0)
    manager, resource = rng.integers(18, size=(2, 4000))
    effects = 1.5 * rng.normal(size=(18, 18)) + rng.normal(size=18) + rng.normal(size=(18, 1))
    labels = 1 * (effects[manager, resource] + rng.normal(size=4000) > 0)
    table = pd.DataFrame({"manager": manager, "resource": resource})
    classifier = PodiumClassifier(keep="manager,resource").fit(table[:3000], labels[:3000])
    best_auc = roc_auc_score(labels[3000:], effects[manager, resource][3000:])
    assert roc_auc_score(labels[3000:], classifier.predict_proba(table[3000:])[:, 1]) > best_auc - 0.05


@pytest.mark.slow
def test_wide_table_is_learned_at_a_short_limit():
    table, labels = make_table(12_000, 2000)
    classifier = PodiumClassifier(time_limit=20).fit(table[:10_000], labels[:10_000])
    assert roc_auc_score(labels[10_000:], classifier.predict_proba(table[10_000:])[:, 1]) > 0.85


def test_rows_without_weight_change_neither_the_predictions_nor_the_interval(small_portfolio):
    table, _ = make_table(300)
    values = table["x0"] + np.random.default_rng(1).normal(size=300)
    has_weight = np.arange(300) % 5 > 0
    first, second = (
        PodiumRegressor().fit(table, values.where(has_weight, other), 1.0 * has_weight) for other in (-9999.5, 0.5)
    )
    assert np.array_equal(first.predict_interval(table), second.predict_interval(table))


def test_text_that_gives_the_class_is_not_taken_for_leakage(small_portfolio):
    table, labels = make_table(600, 2)
    rng = np.random.default_rng(1)
    words = [first + second for first in "abcdefgh" for second in ("xa", "ye", "zo")]
    table["message"] = [" ".join([("hello", "prize")[label], *rng.choice(words, 6)]) for label in labels]
    table[["x0", "x1"]] = rng.normal(size=(600, 2))
    assert PodiumClassifier().fit(table, labels).score_.value > 0.98


def test_no_key_has_the_name_of_another_column():
    values = np.random.default_rng(0).integers(20, size=(2000, 5))
    table = pd.DataFrame(values, columns=["a", "b", "a and b", "region", "region_target"]).astype("category")
    encoder = TableEncoder(keys=choose_keys(table, [], output_count=1)).fit(table, values[:, 0] % 2)
    assert len(set(encoder.key_names)) == len(encoder.keys) > 4
