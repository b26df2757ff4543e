"""A kill, a full disk or a wrong --out leaves earlier results unchanged."""

import json
import random
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest
from processes import kill_process, read_files, run_process, start_process
from synthetic import create_payments

from podium.cli import main
from podium.models.booster import Booster
from podium.reporting.settings import get_packaged_root
from podium.solutions.classifier import PodiumClassifier
from podium.workflows import fit

pytestmark = pytest.mark.filterwarnings("ignore::podium.core.errors.FitWarning")

COMMANDS = {
    "solve": "solve ieee-first-xgb ../ieee --out out --effort quick",
    "features": "features ieee-first-xgb ../ieee --out out/features.parquet",
    "fit": "fit ../past.csv --target outcome --id ref --time paid --out out",
    "predict": "predict ../model ../past.csv --out out/scores.csv",
    "run": "run beeline-first -p rows 600 --out out",
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    root = tmp_path_factory.mktemp("inputs")
    table = create_payments(1500)
    assert main(["simulate", "ieee", "--out", str(root / "ieee"), "--rows", "1500"]) == 0
    table.to_csv(root / "past.csv", index=False)
    PodiumClassifier().fit(table[["amount"]][:45], ["a", "b", "b"] * 15).save(root / "model")
    return root


@pytest.fixture
def working_directory(inputs, request, monkeypatch):
    directory = inputs / request.node.name
    directory.mkdir()
    monkeypatch.chdir(directory)
    return directory


@pytest.mark.parametrize(
    "name", ["features", *(pytest.param(name, marks=pytest.mark.slow) for name in ("solve", "predict", "fit", "run"))]
)
def test_full_disk_preserves_the_earlier_result(name, working_directory, cached):
    assert main(COMMANDS[name].split()) == 0
    before = read_files(working_directory / "out")
    shutil.rmtree(cached, ignore_errors=True)
    status, _, error = run_process(*COMMANDS[name].split(), file_size=12_000)
    assert status == 1
    assert "Traceback" not in error
    assert "out" in error
    assert read_files(working_directory / "out") == before


def read_result(name, directory):
    """What must be the same after every complete run, and after every interrupted one."""
    if name == "fit":
        assert (directory / "report.html").read_text().rstrip().endswith("</html>")
        return PodiumClassifier.load(directory).predict_proba(create_payments(1500)).tolist()
    if name == "run":
        return {file: (directory / file).read_bytes() for file in ("beeline-first.html", "index.html")}
    assert json.loads((directory / "run.json").read_bytes())["score"]
    return (directory / "submission.csv").read_bytes()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["solve", "fit", "run"])
def test_kill_at_any_time_preserves_the_earlier_result(name, working_directory, cached):
    start = time.monotonic()
    assert run_process(*COMMANDS[name].split(), "--no-cache")[0] == 0
    seconds = time.monotonic() - start
    expected = read_result(name, working_directory / "out")
    for percentage in random.Random(0).choices(range(30, 100), k=5):
        process = start_process(*COMMANDS[name].split())
        time.sleep(seconds * percentage / 100)
        kill_process(process)
        assert read_result(name, working_directory / "out") == expected
    assert run_process(*COMMANDS[name].split())[0] == 0
    assert read_result(name, working_directory / "out") == expected


@pytest.mark.parametrize("name", ["solve", "fit"])
@pytest.mark.slow
def test_rerun_resumes_from_the_finished_folds_and_gives_the_same_result(name, working_directory, cached, monkeypatch):
    monkeypatch.setattr(fit, "write_model_report", lambda directory: (directory / "report.html").write_text("</html>"))
    original_fit = Booster.fit
    titles = []
    stop_at = {"solve": "fold 3 of 3", "fit": "all rows"}[name]

    def fit_or_interrupt(self, X, y, validation=None, *, title="", **options):
        if title == stop_at and interrupt:
            raise KeyboardInterrupt
        titles.append(title)
        return original_fit(self, X, y, validation, title=title, **options)

    monkeypatch.setattr(Booster, "fit", fit_or_interrupt)
    interrupt = True
    assert main(COMMANDS[name].split()) == 130
    assert any(title.startswith("fold 1") for title in titles)
    interrupt = False
    titles.clear()
    assert main(COMMANDS[name].split()) == 0
    assert set(titles) - {""} == {stop_at}
    assert not list(cached.rglob("unfinished-*"))
    resumed = read_result(name, working_directory / "out")
    assert main([*COMMANDS[name].split(), "--no-cache"]) == 0
    assert read_result(name, working_directory / "out") == resumed


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("solve", "submission.csv"),
        ("solve", "run.json"),
        ("features", "features.parquet"),
        ("fit", "model.json"),
        ("predict", "scores.csv"),
        ("run", "index.html"),
        ("run", "beeline-first.html"),
        ("run", "beeline-first.ipynb"),
        ("run", "notebooks/beeline_first.ipynb"),
    ],
)
def test_out_never_replaces_a_user_file(name, file, inputs, monkeypatch, capsys):
    directory = inputs / f"{name} {Path(file).name}"
    directory.mkdir()
    monkeypatch.chdir(directory)
    user_path = Path("out", file)
    user_path.parent.mkdir(parents=True)
    user_path.write_text("A month's work")
    assert main(COMMANDS[name].split()) == 1
    assert "podium" in capsys.readouterr().err.removeprefix("podium")
    assert read_files(Path("out")) == {file: b"A month's work"}


def test_out_never_replaces_an_input(working_directory, inputs, capsys):
    assert main(["predict", "../model", "../past.csv", "--out", "../past.csv"]) == 1
    assert len(pd.read_csv(inputs / "past.csv").columns) == 7
    shutil.copy(source := get_packaged_root() / "nbs" / "reports" / "beeline_eda.ipynb", "mine.ipynb")
    Path("settings.ini").write_text("[mine]\nnotebook = mine.ipynb")
    assert main(["run", "--out", "."]) == 1
    assert "would replace its own notebook" in capsys.readouterr().err
    assert Path("mine.ipynb").read_bytes() == source.read_bytes()
