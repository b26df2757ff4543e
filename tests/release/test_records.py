"""Run records written by commit a81448d can be listed, compared and extended."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from podium.workflows.differences import difference
from podium.workflows.runs import attach, record, runs

FIXTURES = Path(__file__).parent / "fixtures"
EXPECTED_RUNS = pd.read_csv(FIXTURES / "records" / "expected_runs.csv", index_col="id")
EXPECTED_DIFFERENCES = json.loads((FIXTURES / "records" / "expected_differences.json").read_bytes())


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("PODIUM_RUNS_DIR", str(tmp_path / "store"))
    return shutil.copytree(FIXTURES / "records" / "store", tmp_path / "store")


def get_run_id(name):
    return EXPECTED_RUNS.index[EXPECTED_RUNS["name"] == name].item()


def test_runs_lists_every_released_value(tmp_path):
    runs().to_csv(tmp_path / "runs.csv")
    actual = pd.read_csv(tmp_path / "runs.csv", index_col="id")
    pd.testing.assert_frame_equal(actual[EXPECTED_RUNS.columns], EXPECTED_RUNS)


def test_runs_filters_and_sorts():
    assert runs(sort="score", find="ridge")["name"].tolist() == ["tuned ridge", "ridge"]


@pytest.mark.parametrize("expected", EXPECTED_DIFFERENCES, ids=["paired rows", "paired folds", "unpaired"])
def test_difference_reports_released_interval_and_features(expected):
    text = str(difference(expected["before"], expected["after"]))
    score_pattern, feature_pattern = r"[+-]\d\.\d{4}", r"\b(?:x\d+_FE|hour|amount)\b"
    assert len(re.findall(score_pattern, text)) == 3
    for pattern in (score_pattern, feature_pattern):
        assert re.findall(pattern, text) == re.findall(pattern, expected["text"])


def test_attach_keeps_every_other_field(store):
    run_id = get_run_id("tuned ridge")
    original = json.loads((store / f"{run_id}.json").read_bytes())
    attach(run_id[:6], leaderboard=0.9)
    assert json.loads((store / f"{run_id}.json").read_bytes()) == original | {"leaderboard": 0.9}


def test_model_directory_identifies_its_record():
    attach(FIXTURES / "models" / "temporal" / "model", note="deployed")
    assert runs().loc[get_run_id("model"), "note"] == "deployed"


def test_new_record_pairs_with_released_record_by_data_fingerprint():
    table = pd.DataFrame({"row": range(5), "amount": 1.5, "hour": 3})
    run_id = record("repeat", [0.83, 0.81, 0.86], metric="auc", data=table)
    assert "+0.0200 [-0.0048, +0.0448]" in str(difference(get_run_id("ridge"), run_id))
