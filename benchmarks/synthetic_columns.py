"""Wide tables in which ten columns have the property that a selector looks for."""

import numpy as np
import pandas as pd

from podium.selection.consistency import client_consistency, time_consistency
from podium.selection.label_free import adversarial_validation, correlation, train_test_distribution
from podium.selection.permutation import permutation_importance
from podium.selection.stepwise import forward_selection, recursive_elimination
from podium.selection.trial import Trial

# The property of the ten columns, and whether those columns belong at the top of the ranking or at its bottom.
SELECTORS = {
    forward_selection: ("useful", True),
    recursive_elimination: ("useful", True),
    permutation_importance: ("useful", True),
    adversarial_validation: ("drifts", False),
    train_test_distribution: ("drifts", False),
    correlation: ("copy", False),
    time_consistency: ("reverses", False),
    client_consistency: ("disguised id", False),
}


def build_synthetic_trial(
    property_name: str, row_count: int = 100_000, column_count: int = 200, seed: int = 0
) -> tuple[Trial, list[str]]:
    rng = np.random.default_rng(seed)
    names = [f"x{number}" for number in range(column_count)]
    train, test = rng.normal(size=(2, row_count, column_count))
    useful, affected = np.sort(rng.permutation(column_count)[:20]).reshape(2, 10)
    client = rng.integers(400, size=row_count)
    labels = (
        0.5 * train[:, useful].sum(axis=1) + rng.normal(0, 1.5, 400)[client] + rng.normal(size=row_count) > 1
    ).astype(int)
    match property_name:
        case "drifts":
            test[:, affected] += 0.5
        case "copy":
            train[:, affected] = (train[:, useful] + rng.normal(0, 0.2, (row_count, 10))).round(1)
        case "reverses":
            train[:, affected] += (
                np.where(np.arange(row_count) < row_count / 2, 0.5, -0.5) * (labels - labels.mean())
            )[:, None]
        case "disguised id":
            train[:, affected] = rng.random((400, 10))[client]
    table = pd.concat(
        [pd.DataFrame(train, columns=names), pd.DataFrame({"time": range(row_count), "client": client})], axis=1
    )
    expected_columns = [names[number] for number in (useful if property_name == "useful" else affected)]
    return Trial(table, labels, "time", "client", pd.DataFrame(test, columns=names)), expected_columns
