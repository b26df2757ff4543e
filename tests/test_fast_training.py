"""Negative downsampling, entity halves, row weights, bin sampling and concurrent training."""

import threading
import time
from concurrent.futures import CancelledError
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from podium.automl.booster_format import load_booster, save_booster
from podium.core import threads
from podium.core.errors import PodiumError
from podium.core.threads import check_cancelled, get_thread_count, map_concurrently
from podium.data.contest import Contest
from podium.features.blocks import redundancy
from podium.features.model_features import ClusterFeatures
from podium.features.point_in_time import draw_label_cutoffs
from podium.features.target_codes import TargetCodes
from podium.models.backends.xgboost import BIN_SAMPLE_SIZE
from podium.models.booster import Booster
from podium.models.early_stopping import assign_halves
from podium.models.libraries import LIBRARIES
from podium.models.ordinal import OrdinalBooster
from podium.models.sampling import DownsampledClassifier, MajoritySampler, create_sampling_generator
from podium.selection.label_free import correlation
from podium.selection.select_columns import SelectColumns
from podium.solutions.solution import Solution
from podium.training.learner import Learner

LARGE_CELL_COUNT = 50_000_000


def make_imbalanced_table(rates, row_count=120_000):
    """One column with a known rate of class 1 for each of its values."""
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"group": generator.integers(len(rates), size=row_count)})
    return table, 1 * (generator.random(row_count) < np.array(rates)[table.group])


def make_solution(models, **parts):
    defaults = {"name": "test", "load": None, "splitter": KFold(3), "metric": "auc", "submit": None}
    return Solution(models=models, **defaults | parts)


@pytest.mark.parametrize("rates", [(0.01, 0.08), (0.99, 0.92)])
@pytest.mark.parametrize(
    "model",
    [
        *(Booster(library, 40, 0.3, depth=1, majority_fraction=0.1) for library in LIBRARIES),
        OrdinalBooster("lightgbm", 40, 0.3, depth=1, majority_fraction=0.1),
        DownsampledClassifier(LogisticRegression()),
    ],
)
def test_sampled_model_recovers_true_class_rates(model, rates):
    table, labels = make_imbalanced_table(rates)
    probabilities = model.fit(table, labels).predict_proba(pd.DataFrame({"group": [0, 1]}))
    assert model.sampler_.fraction == 0.1
    np.testing.assert_allclose(probabilities.min(axis=1), [0.01, 0.08], rtol=0.15)


def test_saved_booster_keeps_prior_correction(tmp_path):
    table, labels = make_imbalanced_table((0.01, 0.08))
    model = Booster("lightgbm", 5, majority_fraction=0.1).fit(table, labels)
    save_booster(model, tmp_path / "model")
    np.testing.assert_allclose(load_booster(tmp_path / "model").predict_proba(table), model.predict_proba(table))


@pytest.mark.parametrize(
    ("counts", "expected"), [((9_000, 100), 1), ((50_000, 100), 0.2), ((200_000, 100_000), 0.5), ((200_000, 9), 0.1)]
)
def test_small_or_balanced_tables_are_sampled_less(counts, expected):
    assert MajoritySampler.from_classes(np.repeat([0, 1], counts), 0.1).fraction == expected


@pytest.mark.parametrize("fraction", [0, -0.1, 1.5, np.nan])
def test_invalid_majority_fraction_is_rejected(fraction):
    with pytest.raises(PodiumError, match="majority_fraction"):
        Booster(majority_fraction=fraction).fit(*make_imbalanced_table((0.3, 0.6), 50))


def test_sample_is_independent_of_label_lag_with_same_seed():
    lags = -draw_label_cutoffs(np.zeros(20_000), horizon=1, seed=3)
    is_sampled = MajoritySampler(0, 0.1).draw_mask(np.zeros(20_000, int), create_sampling_generator(3))
    assert lags[is_sampled].mean() == pytest.approx(0.5, abs=0.03)


def test_sampled_solution_scores_every_row_without_leaking_labels():
    table, labels = make_imbalanced_table((0.01, 0.08), 60_000)
    rows = table.assign(id=table.index, noise=np.random.default_rng(1).random(len(table)))
    booster = Booster("lightgbm", 30, 0.5, patience=3, majority_fraction=0.1)
    solution = make_solution([booster], splitter=[(np.arange(40_000), np.arange(40_000, 60_000))])
    before = solution.run(Contest(rows, pd.Series(labels), "id")).validation
    assert before.rows.index.tolist() == list(range(40_000, 60_000))
    is_flipped = before.rows.half == 0
    labels[before.rows.index[is_flipped]] ^= 1
    after = solution.run(Contest(rows, pd.Series(labels), "id")).validation
    pd.testing.assert_frame_equal(after.probabilities[is_flipped], before.probabilities[is_flipped])


@given(st.lists(st.integers(1, 4), min_size=10, max_size=30), st.randoms(use_true_random=False))
def test_halves_keep_entities_whole(entity_sizes, random):
    entities = pd.Series(np.repeat(np.arange(len(entity_sizes)), np.add(entity_sizes, 1)))
    entities = entities.sample(frac=1, random_state=random.randrange(99), ignore_index=True)
    halves = pd.Series(assign_halves(len(entities), entities))
    assert set(halves) == {0, 1}
    assert (halves.groupby(entities).nunique() == 1).all()


@pytest.mark.parametrize("entity_sizes", [[100], [50, 50], [95, 3, 2], [89] + [1] * 11])
def test_few_or_dominant_entities_are_split_by_row(entity_sizes):
    assert assign_halves(100, np.repeat(np.arange(len(entity_sizes)), entity_sizes)).tolist() == [0, 1] * 50


@pytest.mark.parametrize(
    ("transformer", "expected"),
    [
        (None, True),
        (make_pipeline(TargetCodes(), SelectColumns(partial(correlation, threshold=0.5))), True),
        (make_pipeline(TargetCodes(), StandardScaler()), False),
        (SelectColumns(lambda trial, keep: correlation(trial, keep)), False),
        (ClusterFeatures(), False),
    ],
)
def test_only_known_transformers_train_concurrently(transformer, expected):
    assert Learner([Booster()], transformer=transformer).is_thread_safe == expected


def test_solution_keeps_each_cluster_in_one_half():
    table, labels = make_imbalanced_table((0.2, 0.6), 600)
    contest = Contest(table.assign(id=table.index, client=table.index // 4), pd.Series(labels), "id")
    rows = make_solution([Booster("lightgbm", 5, patience=2)], group_column="client").run(contest).validation.rows
    assert rows.half.mean() == 0.5
    assert (rows.half.groupby(rows.cluster).nunique() == 1).all()


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("library", LIBRARIES)
def test_curve_and_staged_predictions_match_separate_fits(library, class_count):
    generator = np.random.default_rng(0)
    table = pd.DataFrame(generator.normal(size=(900, 3)))
    labels = pd.qcut(table[0] + generator.normal(size=900), class_count, labels=False)
    halves = 1 * (np.arange(300) < 100)
    model = Booster(library, 12, 0.3, 2, patience=12)
    model.fit(table[:600], labels[:600], (table[600:], labels[600:]), halves=halves)
    model.best_iterations_ = {"all": 9, "even": 3, "odd": 12}
    staged = model.predict_matrix(model.to_matrix(table[600:]), list(model.best_iterations_))
    for probabilities, tree_count in zip(staged, model.best_iterations_.values(), strict=True):
        expected = Booster(library, tree_count, 0.3, 2).fit(table[:600], labels[:600]).predict_proba(table[600:])
        np.testing.assert_allclose(probabilities, expected, atol=1e-5)
        assert model.curve_[tree_count] == pytest.approx(log_loss(labels[600:], expected), abs=1e-5)


@pytest.mark.parametrize("model", [*map(Booster, LIBRARIES), OrdinalBooster("lightgbm")])
def test_weight_column_weighs_rows_and_is_no_feature(model):
    table = pd.DataFrame({"x": np.arange(800) // 400, "weight": np.tile([1.0, 3.0], 400)})
    model.set_params(trees=60, depth=1, weight_column="weight").fit(table, np.tile([0, 1], 400))
    np.testing.assert_allclose(model.predict_proba(table[["x"]])[:, 1], 0.75, atol=0.02)
    with pytest.raises(PodiumError, match="weight_column 'weight'"):
        model.fit(table.assign(weight=np.nan), np.tile([0, 1], 400))


@pytest.mark.parametrize("period", [3, 6])
def test_xgboost_bins_include_periodic_column(period):
    labels = 1 * (np.arange(3 * BIN_SAMPLE_SIZE) % period == 1)
    table = pd.DataFrame({"periodic": labels})
    assert (Booster("xgboost", 3, 1.0, depth=1).fit(table, labels).predict(table) == labels).all()


def test_redundancy_includes_periodic_column():
    assert redundancy(pd.DataFrame({"periodic": np.arange(60_000) % 2})).periodic == 0


@pytest.mark.parametrize(("row_share", "expected"), [(1.0, ("MVS", 0.8)), (0.5, ("Bernoulli", 0.5))])
def test_catboost_keeps_default_bootstrap_without_row_share(row_share, expected):
    model = Booster("catboost", 2, row_share=row_share).fit(*make_imbalanced_table((0.3, 0.6), 300))
    parameters = model.model_.get_all_params()
    assert (parameters["bootstrap_type"], round(parameters["subsample"], 3)) == expected


def test_concurrent_and_sequential_runs_predict_the_same(monkeypatch):
    table, labels = make_imbalanced_table((0.2, 0.6), 900)
    rows = table.assign(id=table.index, noise=np.random.default_rng(1).random(900))
    solution = make_solution([Booster(library, 10, depth=3, row_share=0.7, patience=3) for library in LIBRARIES])
    results = []
    for core_count in ("1", "8"):
        monkeypatch.setenv("OMP_NUM_THREADS", core_count)
        results.append(solution.run(Contest(rows, pd.Series(labels[:800]), "id")))
    pd.testing.assert_frame_equal(results[0].predictions, results[1].predictions)
    pd.testing.assert_frame_equal(results[0].validation.probabilities, results[1].validation.probabilities)


def test_jobs_overlap_on_one_thread_each(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    barrier = threading.Barrier(3, timeout=10)

    def wait_for_others(_):
        barrier.wait()
        return get_thread_count(LARGE_CELL_COUNT)

    assert map_concurrently(wait_for_others, range(3), LARGE_CELL_COUNT) == [1, 1, 1]


def test_jobs_too_large_for_memory_run_in_turn(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    cell_count = threads.MAX_CONCURRENT_CELLS
    assert map_concurrently(lambda _: get_thread_count(cell_count), range(3), cell_count) == [2, 2, 2]


def test_failed_job_cancels_running_jobs(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    barrier = threading.Barrier(2, timeout=10)
    cancelled = []

    def run_job(index):
        barrier.wait()
        if index == 0:
            raise PodiumError("first job")
        try:
            for _ in range(1000):
                check_cancelled()
                time.sleep(0.01)
        except CancelledError:
            cancelled.append(index)

    with pytest.raises(PodiumError, match="first job"):
        map_concurrently(run_job, range(2), 1)
    assert cancelled == [1]
