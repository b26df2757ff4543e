"""Faults that others have reported for the idioms of the winners' notebooks, each with its right answer."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from podium.datasets.ieee.loader import load_ieee
from podium.features.keys import key_codes
from podium.features.whole_table import frequency_codes, group_statistics
from podium.models.booster import Booster
from podium.solutions.ieee_first_xgb import ieee_first_xgb
from podium.solutions.ieee_keys import ieee_key
from podium.solutions.registry import get_solution
from podium.workflows.simulate import simulated

LIBRARIES = ["xgboost", "lightgbm", "catboost"]


@pytest.fixture
def contest(tmp_path):
    files = {
        "train_transaction": "TransactionID,isFraud,TransactionDT,TransactionAmt,card1,addr1,D1\n"
        "1,0,86400,107.95,1000,,0\n2,1,86401,1929.84,18396,,0\n",
        "test_transaction": "TransactionID,TransactionDT,TransactionAmt,card1,addr1,D1\n3,86402,5,18397,315.0,0\n",
        "train_identity": "TransactionID,id_01\n1,-5\n",
        "test_identity": "TransactionID,id-01\n3,-10\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)
    return load_ieee(tmp_path)


def test_a_missing_key_part_does_not_merge_cards_nor_does_a_card_beyond_the_training_range(contest):
    assert key_codes(contest.rows[["card1", "addr1"]]).tolist() == [0, 1, 2]
    assert ieee_key(contest.rows, "uid").tolist() == [0, 1, 2]


def test_missing_values_are_filled(contest):
    assert ieee_first_xgb().features(contest).addr1.tolist() == [-1, -1, 0]


def test_both_spellings_of_the_identity_header_fill_one_column(contest):
    assert contest.rows.id_01.fillna(0).tolist() == [-5, 0, -10]


def test_values_are_not_rounded_to_half_precision(contest):
    assert contest.rows.TransactionAmt.tolist() == [107.95, 1929.84, 5]
    assert contest.rows.card1.tolist() == [1000, 18396, 18397]


def test_a_missing_key_neither_drops_rows_nor_multiplies_them():
    table = pd.DataFrame({"key": [1, None, 1, None, None], "amount": [1, 10, 3, 20, 30]})
    assert group_statistics(table, "key", {"amount": "mean"}).amount_key_mean.tolist() == [2, 20, 2, 20, 20]


def test_half_precision_columns_can_be_keys_and_do_not_overflow():
    table = pd.DataFrame({"key": [1.5] * 100 + [2.5], "amount": 1000}, dtype="float16")
    statistics = group_statistics(table, "key", {"amount": ["mean", "sum"]})
    assert statistics.iloc[[0, -1]].to_numpy().tolist() == [[1000, 100_000], [1000, 1000]]
    assert frequency_codes(table.key).iloc[-1] == 1 / 101


@pytest.mark.parametrize("library", LIBRARIES)
def test_early_stopping_works_and_is_silent(library, capfd):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(400, 3)))
    labels = rng.integers(2, size=400)
    model = Booster(library, 500, patience=5).fit(noise[:200], labels[:200], validation=(noise[200:], labels[200:]))
    assert model.best_iterations_["all"] == model.curve_[: model.best_iterations_["all"] + 5].idxmin() < 50
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("library", LIBRARIES)
def test_categories_may_be_floats_or_missing(library):
    table = pd.DataFrame({"addr1": pd.Categorical([315.0, None, 204.0] * 200)})
    assert Booster(library, 30).fit(table, [0, 1, 0] * 200).predict(table[:3]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("library", LIBRARIES)
def test_columns_are_matched_by_name(library):
    table = pd.DataFrame({"id_01": [0, 1] * 50, "id_02": [1, 0] * 50}) + np.arange(100)[:, None] / 1000
    model = Booster(library, 30).fit(table, [0, 1] * 50)
    assert model.predict(table[["id_02", "id_01"]]).tolist() == [0, 1] * 50
    with pytest.raises(ValueError, match="id_01"):
        model.predict(table.rename(columns={"id_01": "id-01"}))


@pytest.mark.parametrize(
    "name",
    [
        "ieee-ninth",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("ieee-first", "ieee-second", "ieee-best")),
    ],
)
def test_the_features_need_little_more_memory_than_the_table(name):
    contest = simulated("ieee", rows=5000)
    tracemalloc.start()
    get_solution(name).prepare(contest)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.5 * contest.rows.memory_usage(deep=True).sum()
