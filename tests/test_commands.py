"""`simulate`, `solve` and `features`, as a user types them."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from processes import read_files, run_podium
from sklearn.metrics import log_loss, roc_auc_score

from podium.cli import _parse_arguments, _replace_parameters_with_flags
from podium.models.booster import Booster
from podium.solutions.registry import get_solution
from podium.workflows.simulate import simulate


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    root = tmp_path_factory.mktemp("simulated")
    assert run_podium("simulate", "ieee", "--out", root / "ieee", "--rows", 4000) == 0
    assert run_podium("simulate", "beeline", "--out", root / "beeline", "--rows", 800, "--seed", 3) == 0
    return root


def test_solve_ieee_on_part_of_the_schema(directories, tmp_path, capsys):
    data = shutil.copytree(directories / "ieee", tmp_path / "data")
    for side in ("train", "test"):
        path = data / f"{side}_transaction.csv"
        pd.read_csv(path).filter(regex="^(?!addr|V|M|D15)").to_csv(f"{path}.gz", index=False)
        path.unlink()
    assert run_podium("solve", "ieee-first-xgb", data, "--out", tmp_path, "--effort", "quick") == 0

    submission, truth = pd.read_csv(tmp_path / "submission.csv"), pd.read_csv(data / "simulated_truth.csv")[4000:]
    assert list(submission) == ["TransactionID", "isFraud"]
    assert submission.TransactionID.tolist() == pd.read_csv(data / "sample_submission.csv").TransactionID.tolist()
    assert submission.isFraud.between(0, 1).all()
    assert roc_auc_score(truth.isFraud, submission.isFraud) > 0.7
    record = json.loads((tmp_path / "run.json").read_text())
    assert {"step": "D1 against D15", "action": "skipped", "reason": "no D15", "absent": ["D15"]} in record["changes"]
    assert record["data"]["simulated"]
    assert "Changed: Key card1_addr1 (no addr1)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("solution", "seed"), [pytest.param("beeline-first", 202, marks=pytest.mark.slow), ("beeline-best", 0)]
)
def test_solve_beeline(solution, seed, directories, tmp_path):
    assert run_podium("solve", solution, directories / "beeline", "--out", tmp_path, "--effort", "quick") == 0
    submission, probabilities = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("submission", "probabilities"))
    assert list(submission) == ["ID", "y"]
    assert list(probabilities) == ["ID", *(f"p_{number}" for number in range(7))]
    assert submission.ID.tolist() == probabilities.ID.tolist() == list(range(800))
    assert submission.y.tolist() == list(probabilities.iloc[:, 1:].to_numpy().argmax(axis=1))
    assert (submission.y == pd.read_csv(directories / "beeline" / "simulated_truth.csv").y).mean() > 0.6
    assert json.loads((tmp_path / "run.json").read_text())["parameters"]["seed"] == seed


@pytest.mark.slow
def test_beeline_features_hold_no_trace_of_the_labels(directories, tmp_path):
    data = shutil.copytree(directories / "beeline", tmp_path / "data")
    assert run_podium("features", "beeline-first", data, "--out", tmp_path / "first.parquet") == 0
    train = pd.read_csv(data / "train.csv", dtype=str)
    train.assign(y=np.roll(train.y, 1)).to_csv(data / "train.csv", index=False)
    assert run_podium("features", "beeline-first", data, "--out", tmp_path / "second.parquet") == 0
    first, second = (pd.read_parquet(tmp_path / f"{name}.parquet") for name in ("first", "second"))
    assert first.equals(second)
    assert first.ID[800:].tolist() == list(range(800))


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("solve beeline-frist {beeline} --out {out}", "beeline-first"),
        ("solve beeline-first {out}/nowhere --out {out}", "nowhere"),
        ("solve beeline-first {ieee} --out {out}", "train.csv"),
        ("solve ieee-first-xgb {beeline} --out {out}", "train_transaction.csv"),
        ("solve beeline-first {beeline} --out {out} --seed -1", "-1"),
        ("solve beeline-first {beeline} --out {beeline}/train.csv", "train.csv"),
        ("features beeline-first {beeline} --out {beeline}/train.csv", ".parquet"),
        ("features beeline-first {beeline} --out {beeline}/train.parquet", "train.parquet"),
        ("simulate ieee --out {out} --rows 5", "rows"),
    ],
)
def test_a_mistake_gets_one_message_that_names_it(command, expected, directories, tmp_path, capsys):
    paths = {"beeline": directories / "beeline", "ieee": directories / "ieee", "out": tmp_path}
    assert run_podium(*(word.format(**paths) for word in command.split())) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert expected in message
    assert not list(tmp_path.iterdir())


def test_simulate_never_replaces_real_files(tmp_path):
    (tmp_path / "train.csv").write_text("mine")
    assert run_podium("simulate", "beeline", "--out", tmp_path, "--rows", 100) == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.fixture
def solve_quickly(directories, tmp_path, monkeypatch):
    """Runs `podium solve` with a tiny model, and returns its exit status."""
    monkeypatch.setenv("PODIUM_RUNS_DIR", str(tmp_path / "records"))
    simulate("beeline", tmp_path / "data", rows=200)
    solution = get_solution("beeline-best", "quick").replace(models=[Booster("lightgbm", trees=2)])
    monkeypatch.setattr("podium.workflows.solve.get_solution", lambda *arguments: solution)
    return lambda: run_podium("solve", "beeline-best", tmp_path / "data", "--out", tmp_path / "out")


@pytest.mark.slow
def test_solve_keeps_an_edited_output_even_after_cache_clear(solve_quickly, cached, tmp_path, capsys):
    assert solve_quickly() == 0
    assert run_podium("cache", "clear") == 0
    for name in ("submission.csv", "probabilities.csv", "run.json"):
        path = tmp_path / "out" / name
        original = path.read_bytes()
        path.write_bytes(original + b"\n")
        before = read_files(tmp_path / "out")
        assert solve_quickly() == 1
        assert f"{name} was edited after podium wrote it. Move or delete it, or change --out" in capsys.readouterr().err
        assert read_files(tmp_path / "out") == before
        path.write_bytes(original)
    assert solve_quickly() == 0
    assert len(read_files(tmp_path / "out")) == 3


def test_solve_backs_up_outputs_from_another_machine(solve_quickly, tmp_path, capsys):
    assert solve_quickly() == 0
    shutil.rmtree(tmp_path / "records")
    (tmp_path / "out" / "submission.csv").write_text("ID,y\n0,6\n")
    assert solve_quickly() == 0
    assert (tmp_path / "out" / "submission.csv.1.bak").read_text() == "ID,y\n0,6\n"
    assert capsys.readouterr().out.count("submission.csv.1.bak") == 1


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("features beeline-best {data} --out {out}/features.parquet", "features.parquet"),
        ("simulate beeline --rows 100 --out {out}", "train.csv"),
        *((f"runs --out {{out}}/runs.{extension}", f"runs.{extension}") for extension in ("csv", "xlsx", "html")),
    ],
)
def test_an_edited_output_is_kept(command, name, directories, tmp_path, capsys):
    arguments = [word.format(data=directories / "beeline", out=tmp_path) for word in command.split()]
    assert [run_podium(*arguments), run_podium(*arguments)] == [0, 0]
    with (tmp_path / name).open("ab") as file:
        file.write(b"my note")
    before = read_files(tmp_path)
    assert run_podium(*arguments) == 1
    assert f"{name} was edited" in capsys.readouterr().err
    assert read_files(tmp_path) == before


def test_a_code_page_without_the_characters_of_a_name_does_not_stop_a_command(tmp_path, monkeypatch):
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr("sys.stdout", stdout)
    assert run_podium("simulate", "beeline", "--rows", 100, "--out", tmp_path / "я") == 0
    assert stdout.buffer.getvalue().strip().endswith(rb"\u044f")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {}),
        ("--time none", {"time": None}),
        ("--time paid --time-unit ms", {"time": "paid", "time_unit": "ms"}),
        (r"--separator \t --decimal , --month-first", {"separator": "\t", "decimal": ",", "day_first": False}),
    ],
)
def test_fit_passes_only_the_options_that_are_given(flags, expected):
    arguments = _parse_arguments(f"fit t.csv --target y --out model {flags}".split())
    assert arguments == {"workflow": "fit.fit", "table": "t.csv", "target": "y", "out": "model", **expected}


def test_messages_name_flags_instead_of_parameters():
    message = "`cache=False`, `ordinal=True`, `positive_class='a'`, `date_format`, `podium runs`, `other=1`"
    expected = "--no-cache, --ordinal, --positive-class 'a', --date-format, `podium runs`, `other=1`"
    assert _replace_parameters_with_flags(message) == expected


@pytest.mark.slow
@pytest.mark.parametrize(("name", "baseline"), [("adult-age", 1.286), ("survey-age", 1.017)])
def test_beeline_best_beats_the_baselines_on_real_tables(name, baseline, real_data, tmp_path):
    assert run_podium("solve", "beeline-best", real_data(name), "--out", tmp_path) == 0
    probabilities = pd.read_csv(tmp_path / "probabilities.csv", index_col="ID")
    labels = pd.read_csv(real_data(name) / "labels.csv.gz", index_col="ID").y
    assert log_loss(labels[probabilities.index], probabilities) < baseline
