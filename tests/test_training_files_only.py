"""A directory without test files, and the May backtest that is cut from it."""

import json
import shutil
from dataclasses import replace

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from podium.cli import main
from podium.core.errors import PodiumError
from podium.datasets.ieee.columns import ID, TIME
from podium.datasets.ieee.loader import load_ieee
from podium.models.booster import Booster
from podium.solutions.ieee_backtest import backtest_on_may, split_at_may
from podium.solutions.ieee_first_xgb import ieee_first_xgb
from podium.validation.comparison import compare
from podium.workflows.simulate import simulate

ROW_COUNT = 2000
SOLUTION = ieee_first_xgb("quick").replace(models=[Booster("lightgbm", 10, patience=3)])


@pytest.fixture(scope="module")
def complete_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("complete")
    simulate("ieee", directory, rows=ROW_COUNT)
    return directory


@pytest.fixture
def train_directory(complete_directory, tmp_path):
    return shutil.copytree(complete_directory, tmp_path / "train", ignore=shutil.ignore_patterns("test_*"))


def run_solve(data_directory, output_directory):
    return main(["solve", "ieee-first-xgb", str(data_directory), "--out", str(output_directory), "--effort", "quick"])


def test_training_files_load_as_the_training_rows(complete_directory, train_directory):
    contest = load_ieee(train_directory)
    assert contest.test.empty
    pd.testing.assert_frame_equal(contest.rows, load_ieee(complete_directory).train)
    (train_directory / "train_identity.csv").unlink()
    assert "id_01" not in load_ieee(train_directory).rows


def test_test_identity_without_transactions_is_rejected(complete_directory, train_directory):
    shutil.copy(complete_directory / "test_identity.csv", train_directory)
    with pytest.raises(PodiumError, match="test_transaction"):
        load_ieee(train_directory)


def test_solve_validates_and_writes_no_submission(complete_directory, train_directory, tmp_path, capsys):
    output_directory = tmp_path / "out"
    assert run_solve(train_directory, output_directory) == 0
    assert "no submission" in capsys.readouterr().out
    assert [path.name for path in output_directory.iterdir()] == ["run.json"]
    record = json.loads((output_directory / "run.json").read_text())
    assert (record["data"]["test_rows"], record["score"]["value"] > 0.6) == (0, True)

    (output_directory / "submission.csv").write_text("mine")
    for data_directory in (train_directory, complete_directory):
        assert run_solve(data_directory, output_directory) == 1
        assert "submission.csv" in capsys.readouterr().err
    assert (output_directory / "submission.csv").read_text() == "mine"


def test_features_are_written_for_training_rows(train_directory, tmp_path):
    assert main(["features", "ieee-first-xgb", str(train_directory), "--out", str(tmp_path / "out.parquet")]) == 0
    assert pd.read_parquet(tmp_path / "out.parquet").shape == (ROW_COUNT, 264)


def test_backtest_scores_may_without_seeing_april_or_may_labels(train_directory):
    contest = SOLUTION.load(train_directory)
    month = pd.to_datetime(contest.rows[TIME], unit="s", origin="2017-11-30").dt.month
    backtest = backtest_on_may(SOLUTION, train_directory)
    predictions = backtest.validation.probabilities[1]
    assert predictions.index.tolist() == contest.rows[ID][month == 5].tolist()
    assert backtest.score.value == pytest.approx(roc_auc_score(contest.labels[month == 5], predictions))

    labels = contest.labels.mask(month.isin([4, 5]), 1 - contest.labels)
    rows = contest.rows.assign(C1=contest.rows.C1.mask(month == 4, 999))
    changed = backtest_on_may(SOLUTION, replace(contest, rows=rows, labels=labels))
    pd.testing.assert_series_equal(changed.validation.probabilities[1], predictions)


def test_backtests_of_solutions_with_other_columns_can_be_compared(train_directory):
    first, second = (
        backtest_on_may(SOLUTION.replace(load=load), train_directory) for load in (SOLUTION.load, load_ieee)
    )
    assert compare(first, second).value == pytest.approx(second.score.value - first.score.value)


@pytest.mark.slow
def test_backtest_has_the_published_row_counts(real_data):
    contest, labels = split_at_may(load_ieee(real_data("ieee"), columns=[]))
    assert (len(contest.train), len(labels), contest.labels.sum(), labels.sum()) == (417_559, 89_326, 14_721, 3_114)
