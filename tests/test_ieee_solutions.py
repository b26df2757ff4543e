"""The three teams' solutions: no label reaches its own prediction, and partial files work."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from podium.datasets.ieee.columns import AMOUNT, ID, TIME
from podium.models.blend import fit_weighted_blend
from podium.models.booster import Booster
from podium.solutions.ieee_first_xgb import COLUMNS, ieee_first_xgb
from podium.solutions.registry import get_solution
from podium.validation.time_folds import ForwardFolds
from podium.workflows.features import write_features
from podium.workflows.simulate import simulate, simulated
from podium.workflows.solve import solve

NAMES = ["ieee-first", "ieee-second", "ieee-ninth", "ieee-best"]


def build_small_solution(name):
    solution = get_solution(name, "quick")
    return solution.replace(models=[clone(model).set_params(trees=8, patience=3) for model in solution.models])


@pytest.fixture(scope="module")
def payments():
    "A simulation with few columns, and enough fraud for the stacker to learn from."
    contest = simulated("ieee", rows=6000)
    columns = [ID, TIME, AMOUNT, "ProductCD", "card1", "addr1", "P_emaildomain", "C1", "D1", "D3", "V127", "V307"]
    return replace(contest, rows=contest.rows[columns])


@pytest.fixture(scope="module")
def small_contest():
    return simulated("ieee", rows=500)


@pytest.fixture(scope="module")
def small_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("ieee")
    simulate("ieee", directory, rows=200)
    return directory


@pytest.mark.parametrize(
    "solution",
    [*map(build_small_solution, NAMES), build_small_solution("ieee-ninth").replace(blender=fit_weighted_blend)],
)
def test_scored_labels_affect_no_stage_of_their_predictions(solution, payments):
    solution = solution.replace(splitter=ForwardFolds("date", [(2, 0, 4)]), refit=False)
    before = solution.run(payments)
    scored = (before.validation.rows.half == 0).to_numpy()
    flipped = payments.train_ids.isin(before.validation.rows.index[scored])
    after = solution.run(replace(payments, labels=payments.labels.mask(flipped, 1 - payments.labels)))
    stages = [[run.validation, run.unprocessed, *run.members] for run in (before, after)]
    for old, new in zip(*stages, strict=True):
        pd.testing.assert_frame_equal(old.probabilities[scored], new.probabilities[scored])
    assert not before.validation.probabilities.equals(before.unprocessed.probabilities)


def test_pseudo_labels_come_from_training_rows_of_the_same_client(payments):
    received_labels = {}

    class RecordingBooster(Booster):
        def fit(self, X, y, **options):
            received_labels.update(zip(X.index, y, strict=True))
            return super().fit(X, y, **options)

    split = np.arange(3000), np.arange(3000, 6000)
    solution = build_small_solution("ieee-ninth").replace(models=[RecordingBooster(trees=2)], splitter=[split])
    solution.run(payments.without_test())
    clients = solution.find_entities(payments)[0]
    expected = dict(payments.labels[:3000])
    known = payments.labels[:3000].groupby(clients).agg(set)
    for row in split[1]:
        if len(labels := known.get(clients[row], ())) == 1:
            expected[row] = min(labels)
    assert received_labels == expected
    assert len(received_labels) > 3100


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("columns", [[AMOUNT], ["card1", "C1"], [AMOUNT, "card1", "D1"]])
def test_partial_schema_runs_and_reports_changes(name, columns, small_contest):
    result = build_small_solution(name).run(replace(small_contest, rows=small_contest.rows[[ID, TIME, *columns]]))
    assert result.predictions.index.tolist() == small_contest.test[ID].tolist()
    assert result.predictions[1].between(0, 1).all()
    assert any(change.step == "Clients" for change in result.changes)


def test_rows_without_a_key_are_not_one_client(payments):
    is_missing = payments.rows.D1.isna()
    assert is_missing.sum() > 5
    assert (
        build_small_solution("ieee-second")
        .features(payments)[is_missing]
        .filter(like="_uid_email_")
        .isna()
        .all(axis=None)
    )


def test_stacker_fallback_is_reported(small_contest):
    contest = replace(small_contest, rows=small_contest.rows[[ID, TIME, AMOUNT, "card1", "D1"]])
    assert "Stacker" in [change.step for change in build_small_solution("ieee-first").run(contest).changes]


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_every_step_runs_on_real_rows_of_the_full_schema(name, real_data, tmp_path):
    result = solve(name, real_data("ieee-wide"), tmp_path, effort="quick")
    assert not [change for change in result.changes if change.absent]
    assert pd.read_csv(tmp_path / "submission.csv").isFraud.between(0, 1).sum() == 168


def test_first_place_xgboost_gets_published_features(small_contest):
    contest = small_contest
    alone = ieee_first_xgb().features(replace(contest, rows=contest.rows[[ID, *COLUMNS]])).drop(columns=ID)
    solution = build_small_solution("ieee-first")
    table = solution.features(contest).drop(columns=ID)
    columns = solution.models[2].fit(table[:500], contest.labels).encoder_.columns
    pd.testing.assert_frame_equal(table[columns].fillna(-1), alone, check_like=True, check_dtype=False)


@pytest.mark.parametrize("name", NAMES)
def test_features_are_written_for_every_row(name, small_directory, tmp_path):
    write_features(name, small_directory, tmp_path / "out.parquet")
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written[ID].tolist() == pd.read_csv(small_directory / "simulated_truth.csv")[ID].tolist()
    solution = get_solution(name)
    assert list(written) == list(solution.features(solution.load(small_directory)))
