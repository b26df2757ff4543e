"""Run records, and `podium runs`."""

import csv
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from synthetic import create_payments
from test_site import skip_execution, write_notebook

from podium.cli import main
from podium.data.contest import Contest
from podium.data.tables import read_table
from podium.solutions.solution import Solution
from podium.validation.comparison import compare
from podium.workflows.differences import difference
from podium.workflows.runs import attach, record, runs


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PODIUM_RUNS_DIR", str(tmp_path / "records"))
    monkeypatch.chdir(tmp_path)


def read_stored(run):
    return json.loads(Path(f"records/{run}.json").read_bytes())


def test_solve_records_its_run_with_the_commit(capsys):
    git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    assert main(["simulate", "ieee", "--out", "demo", "--rows", "600"]) == 0
    for seed in (0, 1):
        assert main(f"solve ieee-first-xgb demo --out seed{seed} --effort quick --seed {seed}".split()) == 0
    later = read_stored(runs().index[0])
    assert later == json.loads(Path("seed1/run.json").read_bytes())
    assert later["commit"] == subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert (later["format"], len(later["features"]), len(later["score"]["folds"])) == (1, 263, 3)
    assert later["score"]["value"] == pytest.approx(np.mean(later["score"]["folds"]))

    assert main(["runs", "attach", "seed1", "--leaderboard", "0.93", "--note", "first"]) == 0
    capsys.readouterr()
    assert [main(command.split()) for command in ("runs diff seed0 seed1", "runs --sort leaderboard")] == [0, 0]
    output = capsys.readouterr().out
    assert all(text in output for text in ("seed: 0 -> 1", "paired row by row", "0.93", "first", later["id"]))


@pytest.mark.slow
def test_two_fits_differ_by_a_dropped_column(monkeypatch):
    monkeypatch.setattr("papermill.execute_notebook", skip_execution)
    table = create_payments(1000)
    table.assign(hint=(table.outcome == "fraud") + np.random.default_rng(0).normal(0, 0.6, 1000)).to_csv("t.csv")
    for more in (["--drop", "hint"], []):
        assert (
            main([*["fit", "t.csv", "--target", "outcome", "--id", "ref", "--time", "none", "--out", "model"], *more])
            == 0
        )
    change = difference(*runs().index[::-1])
    assert (change.added, change.removed, change.pairing) == (["hint"], [], "paired row by row")
    assert change.changed["drop"] == (["hint"], [])
    assert change.change.low > 0


def test_a_report_is_recorded_once_however_often_the_cache_serves_it(cached, capsys):
    write_notebook("report.ipynb")
    Path("settings.ini").write_text("[mine]\nnotebook = report.ipynb\nrows = 4\nminutes = 150\ncache = true")
    assert [main(["run"]), main(["run"])] == [0, 0]
    output = capsys.readouterr().out
    assert output.count("roughly 2 hours") == output.count("from the cache") == 1
    (run,) = runs().index
    assert (read_stored(run)["kind"], read_stored(run)["parameters"]["rows"], read_stored(run)["findings"]) == (
        "report",
        4,
        [" 25"],
    )


def test_the_stored_predictions_give_the_interval_of_the_results():
    table = create_payments(900)
    contest = Contest(table[["ref", "card", "age", "amount"]], 1 * (table.outcome == "fraud"), "ref")
    parts = {"load": None, "submit": None, "models": [LogisticRegression()], "metric": "auc", "group_column": "card"}
    solutions = [Solution(name="mine", splitter=KFold(3), hidden=hidden, **parts) for hidden in (["age"], ["amount"])]
    results = [solution.run(contest) for solution in solutions]
    change = difference(*(record("mine", result) for result in results))
    assert (change.added, change.removed) == (["age"], ["amount"])
    assert vars(change.change) == pytest.approx(vars(compare(*results)))

    other_folds = record("other", solutions[0].replace(splitter=KFold(4)).run(contest))
    assert difference(other_folds, runs().index[1]).pairing.startswith("not paired")


def test_fold_scores_are_paired_like_a_t_test():
    table, before, after = create_payments(50), [0.70, 0.80, 0.90], [0.71, 0.83, 0.92]
    experiments = [(before, table), (after, table.assign(idea=1))]
    ids = [record("mine", scores, "auc", data, parameters={"depth": np.int64(3)}) for scores, data in experiments]
    change = difference(*ids).change
    assert (change.low, change.high) == pytest.approx(tuple(ttest_rel(after, before).confidence_interval()))
    assert runs()["parameters.depth"].tolist() == [3, 3]
    assert difference(ids[0], record("other", before, "log_loss")).change is None


def test_the_best_run_comes_first_whichever_way_its_metric_points():
    for metric in ("auc", "log_loss"):
        for score in (0.6, 0.8, 0.7):
            record(f"{metric} run", score, metric)
    assert runs("score").score.tolist() == [0.8, 0.7, 0.6, 0.6, 0.7, 0.8]
    assert runs(find="LOSS").score.tolist() == [0.7, 0.8, 0.6]


def test_notes_stay_text_on_the_page_and_in_a_spreadsheet():
    notes = ['=HYPERLINK("x")', "<script>alert(1)</script>", "{=1+1}", "@SUM(1)"]
    for number, note in enumerate(notes):
        run = record(note, [0.8, 0.81 + number / 50], "$\\auc$")
        attach(run, 0.9 + number / 100, 'https://example.org/?a="><b>', note)
    assert [main(["runs", "--out", f"runs.{kind}"]) for kind in ("html", "csv", "xlsx") * 2] == [0] * 6
    page = Path("runs.html").read_text()
    assert "rank correlation of 1.00 over 4 runs" in page
    assert "<script" not in page
    assert "<b>" not in page
    with Path("runs.csv").open(encoding="utf-8-sig") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith(("=", "@"))]
    assert read_table("runs.xlsx").note.tolist() == notes[::-1]
    assert b"<f" not in zipfile.ZipFile("runs.xlsx").read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("diff zz zz", "not recorded"),
        ("attach {run}", "nothing to attach"),
        ("attach {run} --url javascript:alert(1)", "https://"),
        ("attach {run} --leaderboard nan", "a finite number"),
        ("--sort scor", "Did you mean 'score'"),
        ("--out runs.pdf", ".html"),
    ],
)
def test_a_mistake_is_named(arguments, expected, capsys):
    assert main(["runs", *arguments.format(run=record("mine", 0.5)).split()]) == 1
    assert expected in capsys.readouterr().err


def test_no_runs_and_a_corrupt_record_are_reported(capsys):
    assert [main(["runs"]), main(["runs", "--out", "runs.html"])] == [0, 0]
    assert "No run is recorded" in capsys.readouterr().out
    record("good", 0.5)
    Path("records/cut.json").write_text('{"format": 1, "id": "cu')
    Path("records/odd.json").write_text(json.dumps(read_stored(runs().index[0]) | {"when": "yesterday"}))
    assert runs().kind.tolist() == ["own", "unreadable", "unreadable"]
    assert [main(["runs"]), main(["runs", "--out", "runs.html"])] == [0, 0]


def test_a_record_of_format_1_opens():
    Path("records").mkdir()
    header = {"format": 1, "id": "abcdefgh", "kind": "solve", "name": "ieee-best", "when": "2027-01-08T12:00:00+00:00"}
    score = {"value": 0.9, "low": 0.89, "high": 0.91, "folds": [0.9]}
    body = {"data": {"name": "ieee"}, "parameters": {"seed": 0}, "metric": "auc", "score": score, "features": ["a"]}
    Path("records/abcdefgh.json").write_text(json.dumps(header | body | {"seconds": 9.5, "leaderboard": 0.93}))
    assert runs().loc["abcdefgh", ["data", "score", "leaderboard", "features"]].tolist() == ["ieee", 0.9, 0.93, 1]


def test_parallel_runs_lose_no_record_and_no_attachment():
    shared = record("shared", 0.5)
    code = "from podium.workflows.runs import attach, record\nfor n in range(15): record('n', n); attach({!r}, {})"
    attached = ("leaderboard=n", "note=str(n)")
    processes = [subprocess.Popen([sys.executable, "-c", code.format(shared, part)]) for part in attached]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(runs()) == 31
    assert (read_stored(shared)["leaderboard"], read_stored(shared)["note"]) == (14, "14")
