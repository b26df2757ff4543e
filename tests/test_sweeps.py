"""`podium run --sweep`: the grid, its scores, and resuming."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster
from hypothesis import given, strategies as st
from nbformat import v4
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score

from podium.core.errors import PodiumError
from podium.core.parallel import get_dask_client
from podium.reporting import sweeps
from podium.reporting.settings import split_sweep_values
from podium.reporting.sweep_scores import Outcome, rank_configurations
from podium.validation.comparison import Validation
from podium.validation.metrics import Estimate, estimate_mean
from podium.workflows.run import run_reports

TEXTS = st.text("a1=, \\\"'[]{}()é")
PARAMETERS = 'depth = 1\nseed = 0\nquery = "a=b"\ncolumns = ["a"]\noutput_directory = "out"'
REPORT = """
import pathlib, time
from podium.reporting import state_score
with open("executions.txt", "a") as log:
    print(depth, seed, file=log)
while depth == 3 and pathlib.Path("block").exists():
    time.sleep(0.1)
pathlib.Path(output_directory, "query.txt").write_text(query)
state_score(12 / depth + seed + len(columns), "rmse", greater_is_better=False)
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [v4.new_code_cell(PARAMETERS, metadata={"tags": ["parameters"]}), v4.new_code_cell(REPORT)]
    nbformat.write(v4.new_notebook(cells=cells), "report.ipynb")
    return lambda text="": Path("settings.ini").write_text(f"[mine]\nnotebook = report.ipynb\n{text}")


@pytest.fixture
def executions(monkeypatch):
    """Replaces the kernel. The list holds the parameters of each execution."""
    calls = []

    def execute(run, output_path, **options):
        calls.append(run.parameters)
        if run.parameters["depth"] == 0:
            raise PodiumError("report.ipynb, cell 2: ZeroDivisionError")
        score = {"value": 12 / run.parameters["depth"], "low": None, "high": None, "folds": []}
        stated = {"result": {"metric": "rmse", "score": score}, "greater_is_better": False}
        cell = v4.new_code_cell(outputs=[v4.new_output("display_data", metadata={"podium": stated})])
        return v4.new_notebook(cells=[cell], metadata={"papermill": {"duration": 2}})

    monkeypatch.setattr(sweeps, "execute_notebook", execute)
    monkeypatch.setattr(sweeps, "get_core_count", lambda: 1)
    return calls


@given(st.lists(TEXTS, min_size=1), st.lists(st.lists(TEXTS), min_size=1))
def test_quoted_and_list_values_survive_splitting(texts, lists):
    assert split_sweep_values(",".join(map(repr, texts))) == texts
    assert list(map(json.loads, split_sweep_values(", ".join(map(json.dumps, lists))))) == lists


def test_the_settings_give_a_row_for_each_combination_and_text_stays_text(project, executions):
    project('sweep.depth = 2, 4\nsweep.columns = ["a", "b"], []\nsweep.query = =1+1, <b>x')
    run_reports()
    table = pd.read_csv("reports/mine-sweep.csv")
    assert table["score"].tolist() == [6] * 4 + [3] * 4
    assert set(table["columns"]) == {'["a", "b"]', "[]"}
    assert set(table["query"]) == {"'=1+1", "<b>x"}
    assert len({parameters["output_directory"] for parameters in executions}) == 8
    page = Path("reports/mine-sweep.html").read_text()
    assert "with depth=4" in page
    assert "<b>" not in page
    assert 'href="mine-sweep.html"' in Path("reports/index.html").read_text()


def test_only_an_unfinished_sweep_resumes(project, executions, cached):
    project()
    with pytest.raises(PodiumError, match=r'"depth": 0\} failed in report.ipynb, cell 2'):
        run_reports(sweep={"depth": [1, 0, 2]})
    assert pd.read_csv("out/trial/mine-sweep.csv")["score"].fillna(-1).tolist() == [12, -1, 6]
    run_reports(sweep={"depth": "1,2,3"})
    run_reports(sweep={"depth": "1,2"})
    assert [parameters["depth"] for parameters in executions] == [1, 0, 2, 3, 1, 2]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"sweep": {"dept": "1,2"}}, "Did you mean 'depth'"),
        ({"sweep": {"depth": "1,x"}}, "depth must be like 1, not 'x'"),
        ({"sweep": {"depth": "1,,2"}}, "empty value"),
        ({"sweep": {"depth": "1,01"}}, "repeats a value"),
        ({"sweep": [("depth", "1"), ("depth", "2")]}, "given twice"),
        ({"sweep": {"depth": "1,2"}, "parameters": {"depth": 3}}, "given twice"),
    ],
)
def test_a_bad_sweep_raises_before_anything_runs(project, executions, options, expected):
    project()
    with pytest.raises(PodiumError, match=expected):
        run_reports(**options)
    assert executions == []


@pytest.mark.parametrize("name", ["mine-sweep.csv", "mine-sweep.html"])
def test_an_edited_output_is_kept(project, executions, name):
    project("sweep.depth = 2, 4")
    run_reports()
    path = Path("reports", name)
    path.write_bytes(edited := path.read_bytes().replace(b"rmse", b"mine"))
    with pytest.raises(PodiumError, match="was edited"):
        run_reports()
    assert path.read_bytes() == edited


@given(st.integers(0, 1000), st.booleans(), st.sampled_from(["fold", "seed"]))
def test_differences_equal_a_paired_t_test(seed, greater_is_better, pairing):
    scores = np.random.default_rng(seed).normal(size=(2, 5))
    if pairing == "fold":
        fields = [[{"score": estimate_mean(row), "fold_scores": row}] for row in scores]
    else:
        fields = [[{"score": Estimate(value, math.nan, math.nan)} for value in row] for row in scores]
    best, other = rank_configurations(
        [
            Outcome(values={"depth": depth, "seed": index}, greater_is_better=greater_is_better, **replicate)
            for depth, replicates in enumerate(fields)
            for index, replicate in enumerate(replicates)
        ]
    )
    best_index = np.argmax(scores.mean(axis=1) * (1 if greater_is_better else -1))
    assert (best.label, other.pairing) == (f"depth={best_index}", pairing)
    expected = ttest_rel(scores[1 - best_index], scores[best_index]).confidence_interval()
    assert (other.difference.low, other.difference.high) == pytest.approx(expected)


@pytest.mark.parametrize(("fingerprint", "pairing"), [("same", "row"), ("{seed}", "row"), ("{noise}", "unpaired")])
def test_predictions_are_paired_wherever_the_data_is_the_same(fingerprint, pairing):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=400)
    rows = pd.DataFrame({"label": labels, "fold": 0, "half": 0, "cluster": range(400)})
    outcomes, aucs = [], []
    for noise in (0.5, 2):
        for seed in range(3):
            predictions = 1 / (1 + np.exp(-rng.normal(labels, noise)))
            probabilities = pd.DataFrame({0: 1 - predictions, 1: predictions})
            validation = Validation(rows, probabilities, "auc", fingerprint.format(seed=seed, noise=noise))
            outcomes.append(
                Outcome(values={"noise": noise, "seed": seed}, score=validation.score(), validation=validation)
            )
            aucs.append(roc_auc_score(labels, predictions))
    _, other = rank_configurations(outcomes)
    assert (other.label, other.seed_count, other.pairing) == ("noise=2", 3, pairing)
    assert other.difference.value == pytest.approx(np.mean(aucs[3:]) - np.mean(aucs[:3]))
    assert other.difference.high < 0


@pytest.mark.slow
def test_a_killed_sweep_executes_only_the_unfinished_combinations(project, cached):
    project("sweep.depth = 2, 3")
    Path("block").touch()
    log_path = Path("executions.txt")
    log_path.touch()
    command = [sys.executable, "-c", "from podium.cli import main; main(['run'])"]
    with subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": "1"}) as process:
        while "3 0" not in log_path.read_text() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGKILL)
    Path("block").unlink()
    run_reports()
    assert log_path.read_text().splitlines() == ["2 0", "3 0", "3 0"]
    assert pd.read_csv("reports/mine-sweep.csv")["score"].tolist() == [7, 5]


@pytest.mark.slow
def test_dask_workers_execute_the_combinations(project, monkeypatch):
    monkeypatch.delattr(sweeps, "_execute_locally")
    project()
    addresses = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=1, threads_per_worker=2, **addresses) as cluster,
        get_dask_client(cluster.scheduler_address),
    ):
        run_reports(sweep={"query": "x=1,y=2"}, scheduler=cluster.scheduler_address)
    assert Path("out/trial/mine-sweep/query=y=2/query.txt").read_text() == "y=2"
    assert pd.read_csv("out/trial/mine-sweep.csv")["score"].tolist() == [13, 13]
