"""Models saved by commit a81448d load, predict the same values, and can be updated and saved again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from podium.data.tables import read_table
from podium.solutions.classifier import PodiumClassifier
from podium.workflows.predict import predict, update

MODELS = Path(__file__).parent / "fixtures" / "models"
TEMPORAL_NAMES = ["temporal", "temporal_multiclass"]
NAMES = [*TEMPORAL_NAMES, "multiclass", "ordinal", "binary"]
TOLERANCE = 1e-6

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # Drift warnings are not under test.


def copy_model(name, tmp_path):
    return shutil.copytree(MODELS / name / "model", tmp_path / "model")


def assert_predictions(model_directory, name, expected_file="expected.csv"):
    output_path = model_directory.parent / "predictions.csv"
    predict(model_directory, MODELS / name / "input.csv", out=output_path)
    actual, expected = (pd.read_csv(path, dtype=str) for path in (output_path, MODELS / name / expected_file))
    assert list(actual.columns) == list(expected.columns)
    pd.testing.assert_frame_equal(actual.iloc[:, :2], expected.iloc[:, :2])
    np.testing.assert_allclose(*(table.iloc[:, 2:].astype(float) for table in (actual, expected)), 0, TOLERANCE)


@pytest.mark.parametrize("name", NAMES)
def test_predict_writes_released_predictions(name, tmp_path):
    assert_predictions(copy_model(name, tmp_path), name)


@pytest.mark.parametrize("name", NAMES)
def test_loaded_classifier_returns_released_predictions(name, tmp_path):
    classifier = PodiumClassifier.load(copy_model(name, tmp_path))
    rows, expected = read_table(MODELS / name / "input.csv"), pd.read_csv(MODELS / name / "expected.csv")
    np.testing.assert_allclose(classifier.predict_proba(rows), expected.filter(regex="^p_"), rtol=0, atol=TOLERANCE)
    assert classifier.predict(rows).tolist() == expected["prediction"].tolist()


@pytest.mark.parametrize("name", NAMES)
def test_saved_copy_keeps_predictions_score_keys_and_options(name, tmp_path):
    PodiumClassifier.load(copy_model(name, tmp_path)).save(tmp_path / "copy")
    assert_predictions(tmp_path / "copy", name)
    classifier = PodiumClassifier.load(tmp_path / "copy")
    expected = json.loads((MODELS / name / "expected.json").read_bytes())
    assert f"{classifier.score_:.4f}" == expected["score"]
    assert list(classifier.keys_.index) == expected["keys"]
    assert {option: classifier.get_params()[option] for option in expected["options"]} == expected["options"]


@pytest.mark.parametrize("name", TEMPORAL_NAMES)
def test_update_extends_history_and_is_idempotent(name, tmp_path):
    model_directory = copy_model(name, tmp_path)
    for _ in range(2):
        update(model_directory, MODELS / name / "update.csv")
        assert_predictions(model_directory, name, "expected_after_update.csv")
    PodiumClassifier.load(model_directory).save(tmp_path / "copy")
    assert_predictions(tmp_path / "copy", name, "expected_after_update.csv")


def test_late_labels_match_saved_ids(tmp_path):
    model_directory = copy_model("temporal", tmp_path)
    for file_name in ("update.csv", "late_labels.csv"):
        update(model_directory, MODELS / "temporal" / file_name)
    assert_predictions(model_directory, "temporal", "expected_after_late_labels.csv")


def test_saving_in_place_keeps_predictions_and_edited_report(tmp_path):
    model_directory = copy_model("temporal", tmp_path)
    edited_report = (model_directory / "report.ipynb").read_bytes() + b"\n"
    (model_directory / "report.ipynb").write_bytes(edited_report)
    PodiumClassifier.load(model_directory).save(model_directory)
    assert_predictions(model_directory, "temporal")
    assert edited_report in [path.read_bytes() for path in model_directory.glob("report*.ipynb")]
