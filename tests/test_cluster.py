"""A real Dask scheduler with two worker processes."""

import importlib
import os
import signal
import sys
from pathlib import Path

import dask
import pandas as pd
import pytest
from distributed import LocalCluster, get_task_stream
from processes import run_podium

from podium.core.errors import PodiumError
from podium.core.parallel import get_dask_client, map_in_parallel
from podium.core.setup import using
from podium.models.booster import Booster
from podium.models.libraries import LIBRARIES
from podium.selection.consistency import time_consistency
from podium.selection.stepwise import forward_selection
from podium.selection.trial import create_example_trial
from podium.solutions.ieee_first_xgb import ieee_first_xgb
from podium.solutions.solution import run_solutions
from podium.workflows.simulate import simulate, simulated


@pytest.fixture(scope="module")
def scheduler():
    settings = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 1}),
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
    ):
        yield cluster.scheduler_address
        get_dask_client(cluster.scheduler_address).close()


@pytest.mark.slow
def test_folds_seeds_and_trials_equal_the_local_ones(scheduler):
    solution = ieee_first_xgb("quick").replace(models=[Booster(library, 8, depth=3) for library in LIBRARIES])
    solution = solution.with_feature("mine", lambda table: table.C1 / 2)
    contest, trial = simulated("ieee", 1200, load=solution.load), create_example_trial(2000)

    def compute_results():
        runs = [solution.run(contest), *run_solutions([solution.replace(seed=seed) for seed in (1, 2)], contest)]
        return [run.predictions for run in runs] + [
            selector(trial).table for selector in (forward_selection, time_consistency)
        ]

    with using(scheduler=scheduler):
        remote = compute_results()
    for actual, expected in zip(remote, compute_results(), strict=True):
        pd.testing.assert_frame_equal(actual, expected)


@pytest.mark.slow
def test_the_command_uses_the_cluster(scheduler, tmp_path):
    simulate("beeline", tmp_path, 200)
    with get_task_stream(get_dask_client(scheduler)) as stream:
        options = ["--effort", "quick", "--out", tmp_path / "out", "--scheduler", scheduler]
        assert run_podium("solve", "beeline-best", tmp_path, *options) == 0
    assert stream.data
    assert len(pd.read_csv(tmp_path / "out" / "probabilities.csv")) == 200


def test_workers_see_an_edited_table_and_an_edited_module(scheduler, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    table = pd.DataFrame({"x": [0]})
    for number in (1, 20):
        (tmp_path / "mine.py").write_text(f"def scaled(table, item): return {number} * table.x[0]")
        monkeypatch.delitem(sys.modules, "mine", raising=False)
        table["x"] = number
        with using(scheduler=scheduler):
            assert map_in_parallel(importlib.import_module("mine").scaled, table, [None]) == [number**2]


# These come last, so that the workers import podium's libraries only once.
def test_a_worker_killed_midway_loses_nothing_and_each_takes_one_core(scheduler, tmp_path):
    def square(marker, number):
        if number == 5 and not Path(marker).exists():
            Path(marker).touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return number**2, os.getpid(), os.environ["OMP_NUM_THREADS"]

    with using(scheduler=scheduler):
        squares, processes, threads = zip(*map_in_parallel(square, str(tmp_path / "killed"), range(10)), strict=True)
    assert (tmp_path / "killed").exists()
    assert squares == tuple(number**2 for number in range(10))
    assert os.getpid() not in processes
    assert set(threads) == {"1"}


def test_a_job_that_kills_every_worker_is_an_error(scheduler):
    with using(scheduler=scheduler), pytest.raises(PodiumError, match=r"Each Dask worker .* died"):
        map_in_parallel(lambda shared, item: os.kill(os.getpid(), signal.SIGKILL), None, [0])
