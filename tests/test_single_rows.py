"""One row at a time: the same predictions as in a batch, and drift notices that accumulate."""

import numpy as np
import pandas as pd
import pytest

from podium import PodiumClassifier
from podium.automl.monitoring import REMINDER_ROW_COUNT, DataProfile, DriftMonitor
from podium.features.row_features import RowFeatures

rng = np.random.default_rng(0)
ORDERS = pd.DataFrame(
    {
        "placed": pd.date_range("2026-01-01", periods=800, freq="3h").strftime("%Y-%m-%d %H:%M"),
        "customer": rng.integers(40, size=800),
        "shop": rng.choice(["north", "south", None], 800),
        "price": rng.uniform(5, 50, 800).round(2),
    }
)
RETURNED = (ORDERS.customer % 2 + ORDERS.price / 50 > rng.uniform(0, 2, 800)).astype(int)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.usefixtures("small_portfolio")
def test_dicts_give_the_predictions_of_a_batch():
    classifier = PodiumClassifier(time="placed", entity="customer").fit(ORDERS[:550], RETURNED[:550])
    classifier.update(ORDERS[550:790], RETURNED[550:790])
    probabilities = []
    for row, label in zip(ORDERS[790:].to_dict("records"), RETURNED[790:], strict=True):
        probabilities.append(classifier.predict_proba(row)[0])
        classifier.update(row, label)
    np.testing.assert_allclose(probabilities, classifier.predict_proba(ORDERS[550:])[-10:], rtol=1e-6)
    assert len(classifier.model_.history) == 800
    assert len(np.unique(probabilities, axis=0)) > 3


def list_notice_calls(rows):
    """The indices of the single `rows` that give a notice."""
    row_features = RowFeatures.from_rows(ORDERS[["price"]])
    profile = DataProfile.from_rows(ORDERS[["price"]], row_features)
    monitor = DriftMonitor()
    batches = (rows[["price"]].iloc[[index]] for index in range(len(rows)))
    return [index for index, batch in enumerate(batches) if monitor.describe_drift(batch, profile, row_features)]


def test_mild_shift_gives_one_notice_once_it_is_significant():
    assert list_notice_calls(ORDERS[:40]) == []
    assert list_notice_calls(ORDERS[:40].assign(price=60.0)) == [1]


def test_row_that_is_scored_again_counts_once():
    assert list_notice_calls(ORDERS.iloc[[0] * 10].assign(price=60.0)) == []


def test_intermittent_fault_is_not_reported_on_every_call():
    assert list_notice_calls(ORDERS[:40].assign(price=[np.nan, 20.0] * 20)) == [0, 2]


@pytest.mark.slow
def test_lasting_fault_gets_a_reminder():
    rows = pd.DataFrame({"price": np.full(REMINDER_ROW_COUNT + 5, np.nan)})
    assert list_notice_calls(rows) == [0, REMINDER_ROW_COUNT]
