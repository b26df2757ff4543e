"""`podium evaluate` and the model report, against scikit-learn's metrics on the file that `predict` writes."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from processes import read_files, run_podium
from sklearn import metrics
from synthetic import create_payments

from podium import PodiumClassifier, PodiumRegressor
from podium.reporting import bars, figure, model_sections, show_feature_drift, show_keys, show_score_by_age
from podium.reporting.outputs import collect_outputs
from podium.solutions import load_estimator
from podium.workflows.evaluate import evaluate
from podium.workflows.predict import predict
from podium.workflows.report import write_report

RELEASED_MODELS = Path(__file__).parent / "release" / "fixtures" / "models"
TABLE = create_payments(1200)
TRAIN = TABLE[:800]
LATER = TABLE[800:]


def fit_model(estimator, table, target, directory):
    estimator.fit(table.drop(columns=target), table[target]).save(directory)
    return directory


def write_table(table, path):
    table.to_csv(path, index=False)
    return path


def list_output_texts(section, model):
    with collect_outputs() as outputs:
        section(model)
    return [output["data"]["text/plain"] for output in outputs]


def test_scores_are_those_of_the_predictions_without_the_labels(tmp_path, small_portfolio):
    classifier = PodiumClassifier(time="paid", id="ref", entity="card", time_limit=30)
    model = fit_model(classifier, TRAIN, "outcome", tmp_path / "model")
    model_files = read_files(model)
    later = LATER.assign(card=LATER["card"].mask(LATER.index % 4 == 0, 99))
    labelled = later.assign(outcome=later["outcome"].mask(later.index % 10 == 1))
    unlabelled_file = write_table(later.drop(columns="outcome"), tmp_path / "unlabelled.csv")
    predictions = predict(model, unlabelled_file, tmp_path / "scores.csv", threshold=0.2)
    file = write_table(labelled, tmp_path / "later.csv")
    assert run_podium("evaluate", model, file, "--threshold", 0.2, "--out", tmp_path / "scores.json") == 0

    record = json.loads((tmp_path / "scores.json").read_text())
    predictions = predictions[labelled["outcome"].notna().to_numpy()]
    labelled = labelled.dropna(subset="outcome")
    is_fraud = labelled["outcome"] == "fraud"
    expected = {
        "AUC": metrics.roc_auc_score(is_fraud, predictions["p_fraud"]),
        "PR-AUC": metrics.average_precision_score(is_fraud, predictions["p_fraud"]),
        "log loss": metrics.log_loss(is_fraud, predictions["p_fraud"]),
        "accuracy": metrics.accuracy_score(labelled["outcome"], predictions["prediction"]),
        "F1": metrics.f1_score(is_fraud, predictions["prediction"] == "fraud"),
    }
    assert {title: score["value"] for title, score in record["scores"].items()} == pytest.approx(expected)
    assert (record["metric"], record["score"]["value"]) == ("auc", pytest.approx(expected["AUC"]))
    assert record["score"]["low"] < expected["AUC"] < record["score"]["high"]
    confusion = metrics.confusion_matrix(
        labelled["outcome"], predictions["prediction"], labels=record["confusion"]["classes"]
    )
    assert record["confusion"]["counts"] == confusion.tolist()

    assert {group["entity"]: group["rows"] for group in record["by_entity"]} == {"known": 260, "new": 100}
    assert sum(period["rows"] for period in record["by_period"]) == record["rows"] == 360
    assert read_files(model) == model_files


def test_a_weighted_regression_against_another_model(tmp_path, small_portfolio):
    table = TABLE[["age", "amount"]].assign(cost=TABLE["age"] + TABLE["amount"].clip(upper=50), size=TABLE["card"] + 1)
    table["cost"] += np.random.default_rng(0).normal(0, 30, len(table))
    model = fit_model(PodiumRegressor(weight="size", metric="mae"), table[:300], "cost", tmp_path / "model")
    other = fit_model(PodiumRegressor(drop="age"), table[:300], "cost", tmp_path / "other")
    later = table[800:]
    file = write_table(later, tmp_path / "later.csv")
    evaluate(model, file, against=other, out=tmp_path / "scores.json")

    record = json.loads((tmp_path / "scores.json").read_text())
    predictions = [predict(directory, file, tmp_path / f"{directory.name}.csv") for directory in (model, other)]
    errors = [
        metrics.mean_absolute_error(later["cost"], table["prediction"], sample_weight=later["size"])
        for table in predictions
    ]
    assert (record["metric"], record["score"]["value"]) == ("mae", pytest.approx(errors[0]))
    assert record["against"]["difference"]["value"] == pytest.approx(errors[0] - errors[1])
    assert record["against"]["difference"]["high"] < 0
    is_covered = later["cost"].reset_index(drop=True).between(predictions[0]["lower"], predictions[0]["upper"])
    assert record["interval_coverage"] == pytest.approx(is_covered.mean())


def test_labels_that_the_history_holds_are_noted(tmp_path):
    model = shutil.copytree(RELEASED_MODELS / "temporal" / "model", tmp_path / "model")
    file = RELEASED_MODELS / "temporal" / "update.csv"
    before = evaluate(model, file)
    assert before.notes == []
    assert run_podium("update", model, file) == 0
    assert "holds the labels of" in evaluate(model, file).notes[0]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ("input.csv", [], "has no column label"),
        ("update.csv", ["--against", RELEASED_MODELS / "multiclass" / "model"], "but --against predicts"),
        ("update.csv", ["--out", "scores.txt"], "must end in .json or .html"),
        ("update.csv", ["--out", "mine.json"], "podium did not write it"),
        ("update.csv", ["--events", "events.csv"], "fitted without --events"),
    ],
)
def test_bad_arguments_are_named(table, options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("mine.json").write_text('{"metric": "mine"}')
    directory = RELEASED_MODELS / "temporal"
    assert run_podium("evaluate", directory / "model", directory / table, *options) == 1
    assert message in capsys.readouterr().err
    assert read_files(tmp_path) == {"mine.json": b'{"metric": "mine"}'}


def test_a_single_age_and_zero_drift_get_no_figure_and_rejected_keys_are_listed(monkeypatch):
    monkeypatch.setattr(model_sections, "show", lambda *_: pytest.fail("unexpected figure"))
    model = load_estimator(RELEASED_MODELS / "temporal" / "model").model_
    blend = replace(model.results.blend, rows=model.results.blend.rows.assign(age=5.0))
    rejected_keys = pd.DataFrame({"reason": ["too few entities"]}, ["terminal"])
    results = replace(model.results, blend=blend, drift=0 * model.results.drift, rejected_keys=rejected_keys)
    model = replace(model, results=results)
    assert "the same age" in list_output_texts(show_score_by_age, model)[0]
    assert list_output_texts(show_feature_drift, model) == ["None of the compared columns has a drift of 0.02 or more."]
    assert any("terminal too few entities" in text for text in list_output_texts(show_keys, model))


def test_bars_of_zeros_have_no_negative_axis():
    axes = figure("Drift", "Drift", "Column")
    bars(axes, pd.Series({"a": 0.0, "b": 0.0}))
    assert axes.get_xlim() == (0, 1)


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    ("estimator", "target", "row_count", "title"),
    [
        (PodiumClassifier(metric="f1"), "outcome", 800, "F1"),
        (PodiumClassifier(time=None), "outcome", 40, "AUC"),
        (PodiumClassifier(time=None, metric="accuracy"), "shop", 300, "accuracy"),
        (PodiumRegressor(metric="rmsle"), "amount", 800, "RMSLE"),
        (PodiumRegressor(time=None), "amount", 25, "RMSE"),
    ],
)
def test_both_pages_lead_with_the_models_metric(estimator, target, row_count, title, tmp_path, small_portfolio):
    model = fit_model(estimator, TRAIN[:row_count], target, tmp_path / "model")
    assert f"held-out rows: {title} " in write_report(model).read_text()
    for later in (LATER, LATER[:1]):
        evaluate(model, write_table(later, tmp_path / "later.csv"), against=model, out=tmp_path / "page.html")
        assert f"labelled rows: {title} " in (tmp_path / "page.html").read_text()
