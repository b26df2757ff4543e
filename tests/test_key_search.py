"""The search finds an entity key where there is one, whatever the columns are called."""

import numpy as np
import pandas as pd
import pytest
from synthetic import create_payments

from podium.datasets.ieee.loader import load_ieee
from podium.features.entities import KeyPart
from podium.features.history import compute_label_history
from podium.selection.key_search import _KeyScorer, find_keys
from podium.workflows.simulate import simulated


def find_anonymized_keys(contest, columns):
    """The keys found with the columns shuffled and renamed, in their true names."""
    order = np.random.default_rng(0).permutation(columns).tolist()
    table = contest.train[order].set_axis([f"c{n}" for n in range(len(order))], axis=1)
    keys = find_keys(table, contest.labels, f"c{order.index('TransactionDT')}")
    return [{KeyPart(order[int(part.column[1:])], part.unit) for part in key} for key in keys.parts]


@pytest.mark.slow
def test_simulated_entity_key_is_found():
    contest = simulated("ieee", 20_000, seed=1)
    best = find_anonymized_keys(contest, contest.rows.columns.drop("TransactionID"))[0]
    assert {KeyPart("card1"), KeyPart("D1", 86_400)} <= best


@pytest.mark.slow
def test_a_start_day_is_found_in_real_payments(real_data):
    contest = load_ieee(real_data("ieee-month"))
    best = find_anonymized_keys(contest, contest.rows.columns.drop("TransactionID"))[0]
    assert {KeyPart("card1"), KeyPart("D1", 86_400)} <= best


@pytest.mark.parametrize("seed", range(2))
def test_nothing_is_found_where_labels_depend_on_the_row_or_the_day(seed):
    table, rng = create_payments(8000, seed=seed).drop(columns=["ref", "outcome"]), np.random.default_rng(seed)
    by_row = rng.random(len(table)) < table.amount.rank(pct=True) ** 4 * (table.card % 3) / 2
    by_day = rng.random(len(table)) < np.linspace(0.05, 0.4, len(table))
    for labels in (by_row, by_day, rng.random(len(table)) < 0.05):
        assert find_keys(table, labels, "paid").empty


def test_lagged_means_equal_label_history_at_block_boundaries():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"key": rng.integers(40, size=120), "time": np.arange(120)})
    scorer = _KeyScorer(rng.normal(size=(120, 1)), table.time.to_numpy())
    residuals = pd.DataFrame(scorer.residuals, columns=["residual"])
    history = compute_label_history(table, "key", "time", residuals, table.time // 20 * 20)
    expected = history["residual"].fillna(0) * history["count"] / (history["count"] + 1)
    np.testing.assert_allclose(scorer.compute_lagged_means(table.key.to_numpy()), expected[20:], atol=1e-12)
