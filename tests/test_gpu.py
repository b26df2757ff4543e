"""A GPU is used if it is asked for, and its absence stops the work."""

import catboost
import numpy as np
import pandas as pd
import pytest

from podium.cli import main
from podium.core.setup import using
from podium.models.booster import Booster
from podium.models.gpu import has_gpu
from podium.selection.trial import create_example_trial


@pytest.mark.parametrize(
    "command", [["solve", "ieee-first", "absent"], ["fit", "absent.csv", "--target", "y"], ["run"]]
)
def test_an_absent_gpu_stops_a_command_before_it_reads_anything(command, tmp_path, capsys):
    if has_gpu():
        pytest.skip("this machine has a GPU")
    assert main([*command, "--out", str(tmp_path / "out"), "--device", "cuda"]) == 1
    assert "no usable NVIDIA GPU" in capsys.readouterr().err


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_a_gpu_learns_what_the_cpu_does(library):
    if not has_gpu():
        pytest.skip("this machine has no GPU")
    trial, scores = create_example_trial(20_000), []
    rows, (train, scored) = trial.table[["amount", "distance", "age"]], trial.splits[0]
    for device in ("cpu", "cuda"):
        with using(device=device):
            model = Booster(library, 200, depth=3, patience=10)
            model.fit(rows.iloc[train], trial.y[train], (rows.iloc[scored], trial.y[scored]))
        scores.append(trial.compute_auc(model, scored))
    assert scores[1] == pytest.approx(scores[0], abs=0.01)


@pytest.fixture
def catboost_gpu_branch_on_cpu(monkeypatch):
    """Run the GPU branch of the CatBoost backend with the GPU parameters removed."""
    classifier_class = catboost.CatBoostClassifier

    def create_cpu_classifier(task_type, devices, gpu_ram_part, **parameters):
        assert (task_type, devices) == ("GPU", "0") and gpu_ram_part < 0.5
        return classifier_class(**parameters)

    monkeypatch.setattr(catboost, "CatBoostClassifier", create_cpu_classifier)
    monkeypatch.setattr("podium.models.gpu.has_gpu", lambda library: library == "catboost")
    with using(device="cuda"):
        yield


@pytest.mark.parametrize("deadline", [1.0, None])
def test_catboost_on_a_gpu_uses_the_trees_that_it_grows(catboost_gpu_branch_on_cpu, deadline, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame({"x": np.arange(400) % 7})
    model = Booster("catboost", 80, 0.01, depth=2, patience=5, deadline=deadline).fit(table, table.x > 2)
    assert model.best_iterations_["all"] == model.model_.tree_count_ == (50 if deadline else 80)
    assert model.timed_out_ == bool(deadline)
    assert not list(tmp_path.iterdir())
