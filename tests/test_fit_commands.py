"""`fit`, `predict`, `update` and `report` on the command line, and the model directory that they share."""

import ast
import json
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from processes import run_podium
from synthetic import create_payments

from podium import PodiumClassifier, PodiumError
from podium.automl import storage
from podium.reporting import model_report
from podium.workflows import fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TABLE = create_payments().rename(columns={"shop": "<b>shop $x^$"}).assign(mail="someone@example.org")
TABLE.loc[::2, "mail"] = "another@example.org"
PAST = TABLE[:3000]
FUTURE = TABLE[3000:]
FIT_OPTIONS = ["--target", "outcome", "--id", "ref", "--time", "paid"]
RELEASED_MODELS = Path(__file__).parent / "release" / "fixtures" / "models"


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def write_csv(table, path, **options):
    table.to_csv(path, index=False, **options)
    return path


def predict_table(model, table, *options, **csv_options):
    batch_path = write_csv(table, model.parent / "batch.csv", **csv_options)
    assert run_podium("predict", model, batch_path, "--out", model.parent / "scores.csv", *options) == 0
    return pd.read_csv(model.parent / "scores.csv", dtype={"ref": str})


def refit_model(model, table):
    """Under 50 training rows, CatBoost is left out and a fit is quick."""
    return run_podium("fit", write_csv(table, model.parent / "train.csv"), *FIT_OPTIONS, "--out", model)


@pytest.fixture(scope="module")
def trained_model(tmp_path_factory):
    root = tmp_path_factory.mktemp("fit")
    assert run_podium("fit", write_csv(PAST, root / "past.csv"), *FIT_OPTIONS, "--out", root / "model") == 0
    return root / "model"


@pytest.fixture
def model(trained_model, tmp_path):
    return shutil.copytree(trained_model, tmp_path / "model")


@pytest.fixture
def without_kernel(monkeypatch):
    """Reports are written and installed, but their cells are not executed."""
    monkeypatch.setattr(model_report, "execute_report", lambda *_: {})


SMALL_TABLE = TABLE[:60].assign(outcome=["fraud", "legitimate", "legitimate"] * 20)


@pytest.fixture(scope="module")
def small_classifier():
    return PodiumClassifier(id="ref", time="paid").fit(
        SMALL_TABLE[:50].drop(columns="outcome"), SMALL_TABLE.outcome[:50]
    )


@pytest.fixture
def small_model(small_classifier, tmp_path):
    small_classifier.save(tmp_path / "small")
    return tmp_path / "small"


def test_predict_writes_one_row_per_row_and_leaves_the_model_unchanged(model):
    before = read_files(model)
    batch = FUTURE.sample(frac=1, random_state=0)
    scores = predict_table(model, batch)
    assert list(scores) == ["ref", "prediction", "p_fraud", "p_legitimate"]
    assert scores.ref.tolist() == batch.ref.tolist()
    assert (scores.prediction == batch.outcome.to_numpy()).mean() > 0.95
    np.testing.assert_allclose(PodiumClassifier.load(model).predict_proba(batch)[:, 0], scores.p_fraud)
    assert read_files(model) == before
    assert set(predict_table(model, batch, "--threshold", 0).prediction) == {"fraud"}


@pytest.mark.slow
def test_new_process_writes_identical_predictions(model, tmp_path):
    predict_table(model, FUTURE)
    command = [Path(sys.executable).with_name("podium"), "predict", "model", "batch.csv", "--out", "again.csv"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "again.csv").read_bytes() == (tmp_path / "scores.csv").read_bytes()


def test_batch_in_another_format_gives_the_same_predictions(model):
    batch = FUTURE.astype({"card": float}).assign(extra=1, paid=FUTURE.paid.dt.strftime("%d.%m.%Y %H:%M"))
    scores = predict_table(model, batch.rename(columns={"amount": "Amount "}).iloc[:, ::-1], sep=";", decimal=",")
    pd.testing.assert_frame_equal(scores, predict_table(model, FUTURE))


def test_predict_reports_a_gap_a_drifted_column_and_an_absent_column(model, tmp_path, capsys):
    predict_table(model, FUTURE[-300:].assign(amount=lambda table: 100 * table.amount))
    output = capsys.readouterr().out
    assert "There is a gap of" in output
    assert "Column amount" in output
    assert "Column card" not in output
    batch_path = write_csv(FUTURE.drop(columns="age"), tmp_path / "narrow.csv")
    assert run_podium("predict", model, batch_path, "--out", tmp_path / "none.csv") == 1
    assert "column age" in capsys.readouterr().err


def test_row_with_only_missing_features_is_scored(tmp_path):
    PodiumClassifier().fit(SMALL_TABLE[["card", "amount"]][:40], SMALL_TABLE.outcome[:40]).save(tmp_path / "model")
    batch = FUTURE[["card", "amount", "mail"]][:5]
    batch.iloc[1, :2] = np.nan
    assert predict_table(tmp_path / "model", batch).row.tolist() == [1, 2, 3, 4, 5]


def test_edited_predictions_are_not_replaced(small_model, tmp_path, capsys):
    predict_table(small_model, SMALL_TABLE[50:])
    edited = (tmp_path / "scores.csv").read_text() + "000099,fraud,1,0\n"
    (tmp_path / "scores.csv").write_text(edited)
    assert run_podium("predict", small_model, tmp_path / "batch.csv", "--out", tmp_path / "scores.csv") == 1
    assert "was edited" in capsys.readouterr().err
    assert (tmp_path / "scores.csv").read_text() == edited


def test_late_labels_equal_immediate_ones_and_update_is_idempotent(model, tmp_path):
    other_model = shutil.copytree(model, tmp_path / "other")
    labelled_path = write_csv(FUTURE[:500], tmp_path / "labelled.csv")
    rows_path = write_csv(FUTURE[:500].drop(columns="outcome"), tmp_path / "rows.csv")
    labels_path = write_csv(FUTURE[["ref", "outcome"]][:500], tmp_path / "labels.csv")
    scores_before = predict_table(model, FUTURE[500:])
    assert run_podium("update", other_model, labelled_path) == 0
    assert [run_podium("update", model, path) for path in (rows_path, labels_path)] == [0, 0]
    files = read_files(model)
    assert [run_podium("update", model, path) for path in (labelled_path, rows_path, labels_path)] == [0, 0, 0]
    assert read_files(model) == files
    scores = predict_table(model, FUTURE[500:])
    assert scores.equals(predict_table(other_model, FUTURE[500:]))
    assert not scores.equals(scores_before)


def test_update_corrects_a_mistyped_time(model, tmp_path, capsys):
    other_model = shutil.copytree(model, tmp_path / "other")
    rows = FUTURE[:300]
    mistyped = rows.assign(paid=rows.paid.mask(rows.outcome == "fraud", rows.paid + pd.Timedelta("10D")))
    assert run_podium("update", model, write_csv(mistyped, tmp_path / "mistyped.csv")) == 0
    for directory in (model, other_model):
        assert run_podium("update", directory, write_csv(rows, tmp_path / "correct.csv")) == 0
    assert f"corrected {(rows.outcome == 'fraud').sum()} rows" in capsys.readouterr().out
    assert predict_table(model, FUTURE[300:]).equals(predict_table(other_model, FUTURE[300:]))


def test_refit_raises_unless_its_table_holds_the_updates(small_model, tmp_path, capsys, without_kernel):
    assert run_podium("update", small_model, write_csv(SMALL_TABLE[50:], tmp_path / "added.csv")) == 0
    files = read_files(small_model)
    unlabelled = SMALL_TABLE.assign(outcome=SMALL_TABLE.outcome[:58])
    for table, lost_count in ((SMALL_TABLE[:50], 10), (unlabelled, 2)):
        assert refit_model(small_model, table) == 1
        output = capsys.readouterr()
        assert f"lacks {lost_count} of its rows" in output.err
        assert "Validating" not in output.out
        assert read_files(small_model) == files
    assert refit_model(small_model, SMALL_TABLE[5:]) == 0
    assert "Positive class: legitimate" in capsys.readouterr().out
    assert len(PodiumClassifier.load(small_model).model_.history.events) == 55


@pytest.mark.parametrize("change", ["row", "label"])
def test_save_raises_after_another_update(small_model, change):
    stale = PodiumClassifier.load(small_model)
    current = PodiumClassifier.load(small_model)
    if change == "row":
        current.update(SMALL_TABLE[50:51])
    else:
        current.update(SMALL_TABLE[["ref"]][:1], ["legitimate" if SMALL_TABLE.outcome[0] == "fraud" else "fraud"])
    current.save(small_model)
    with pytest.raises(PodiumError, match="lacks 1 of its rows"):
        stale.update(SMALL_TABLE[55:]).save(small_model)
    current.update(SMALL_TABLE[["ref"]][:1], SMALL_TABLE.outcome[:1]).save(small_model)
    pd.testing.assert_frame_equal(
        PodiumClassifier.load(small_model).model_.history.events, current.model_.history.events
    )


def test_load_during_a_save_returns_the_new_model(small_model, monkeypatch):
    writer = PodiumClassifier.load(small_model).update(SMALL_TABLE[50:])

    def save_then_read(reader):
        monkeypatch.undo()
        writer.save(small_model)
        return storage.read_parts(reader)

    monkeypatch.setattr(storage, "read_parts", save_then_read)
    assert len(PodiumClassifier.load(small_model).model_.history.events) == 60


@pytest.mark.parametrize("format_version", [1, 2])
def test_any_truncated_file_is_reported_as_damage(format_version, tmp_path):
    directory = shutil.copytree(RELEASED_MODELS / "temporal_multiclass" / "model", tmp_path / "model")
    if format_version == 2:
        PodiumClassifier.load(directory).save(directory)
    for path in [directory / "model.json", *directory.glob("parts-*/*")]:
        content = path.read_bytes()
        path.write_bytes(content[: len(content) // 2])
        with pytest.raises(PodiumError, match=f"is damaged .*{path.stem}"):
            PodiumClassifier.load(directory)
        path.write_bytes(content)


@pytest.mark.parametrize("name", ["model.json", "parts-1/booster-0.txt", "parts-1/history.parquet"])
def test_refit_replaces_a_damaged_model_and_keeps_its_files(name, small_model, without_kernel):
    (small_model / name).write_text("")
    assert refit_model(small_model, SMALL_TABLE[:45]) == 0
    assert len(PodiumClassifier.load(small_model).model_.history.events) == 45
    assert (small_model / "parts-1" / "recipe.json").exists()


def test_newer_format_is_neither_loaded_nor_replaced(small_model, small_classifier):
    (small_model / "model.json").write_text(json.dumps({"podium_model": 99}))
    for function in (PodiumClassifier.load, small_classifier.save):
        with pytest.raises(PodiumError, match="format 99"):
            function(small_model)


def test_directory_holds_no_pickle_and_report_holds_no_values(trained_model):
    suffixes = {path.suffix for path in read_files(trained_model)}
    assert suffixes <= {"", ".json", ".txt", ".cbm", ".parquet", ".npy", ".npz", ".html", ".ipynb"}
    page = (trained_model / "report.html").read_text()
    assert "card + start(age)" in page
    assert page.count("<img") >= 5
    for text in ("example.org", "<b>shop", str(trained_model.parent)):
        assert text not in page


def test_report_notebook_imports_only_public_names(trained_model):
    cells = nbformat.read(trained_model / "report.ipynb", as_version=4).cells
    tree = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    imports = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module.startswith("podium")]
    assert imports
    for node in imports:
        assert {alias.name for alias in node.names} <= set(import_module(node.module).__all__)


def test_fit_does_not_replace_a_foreign_report(trained_model, tmp_path, capsys):
    (tmp_path / "report.html").write_text("mine")
    assert run_podium("fit", trained_model.parent / "past.csv", "--target", "outcome", "--out", tmp_path) == 1
    assert "Choose another directory" in capsys.readouterr().err
    assert (tmp_path / "report.html").read_text() == "mine"


def test_model_is_saved_although_the_report_fails(small_model, monkeypatch, capsys):
    def fail_to_start(directory):
        raise RuntimeError("Kernel died before replying to kernel_info")

    monkeypatch.setattr(fit, "write_model_report", fail_to_start)
    assert refit_model(small_model, SMALL_TABLE[:45]) == 1
    assert f"podium report {small_model}" in capsys.readouterr().err
    assert len(PodiumClassifier.load(small_model).model_.history.events) == 45
    assert (small_model / "run.json").exists()


def test_report_survives_an_update_and_edited_files_survive_a_new_model(model, small_classifier):
    PodiumClassifier.load(model).save(model)
    assert (model / "report.html").exists()
    (model / "report.html").write_text("my work")
    small_classifier.save(model)
    assert {path.name: path.read_text() for path in model.glob("report*")} == {"report-edited-1.html": "my work"}


@pytest.mark.parametrize("is_edited", [False, True])
def test_report_command_keeps_only_an_edited_format_1_notebook(is_edited, tmp_path, without_kernel):
    directory = shutil.copytree(RELEASED_MODELS / "temporal" / "model", tmp_path / "model")
    if is_edited:
        (directory / "report.ipynb").write_text("my work")
    assert [run_podium("report", directory) for _ in range(2)] == [0, 0]
    assert [path.read_text() for path in directory.glob("report-edited*")] == (["my work"] if is_edited else [])
    assert (directory / "report.html").exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["temporal", "temporal_multiclass", "multiclass", "binary"])
def test_report_command_executes_for_a_format_1_model(name, tmp_path):
    directory = shutil.copytree(RELEASED_MODELS / name / "model", tmp_path / "model")
    assert run_podium("report", directory) == 0
    assert "held-out rows" in (directory / "report.html").read_text()
    assert json.loads((directory / "model.json").read_bytes())["podium_model"] == 1
