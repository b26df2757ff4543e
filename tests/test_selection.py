"""Each selector detects its synthetic fault, and all share one interface."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

from podium.core.errors import PodiumError
from podium.features.blocks import ReduceBlocks
from podium.features.drift import drift
from podium.selection.consistency import client_consistency, time_consistency
from podium.selection.label_free import adversarial_validation, correlation, train_test_distribution
from podium.selection.permutation import permutation_importance
from podium.selection.select_columns import SelectColumns
from podium.selection.stepwise import forward_selection, recursive_elimination
from podium.selection.trial import Trial, create_example_trial

FAULT_BY_SELECTOR = {
    forward_selection: "reverses",
    recursive_elimination: "noise",
    permutation_importance: "reverses",
    time_consistency: "reverses",
    client_consistency: "id_proxy",
    adversarial_validation: "drifts",
    train_test_distribution: "drifts",
    correlation: "copy",
}


@pytest.mark.parametrize(("selector", "fault"), FAULT_BY_SELECTOR.items())
def test_selector_drops_the_fault_and_keeps_the_signal(selector, fault):
    selection = selector(create_example_trial(seed=1))
    assert fault not in selection.columns
    assert {"distance", "age"} <= set(selection.columns)


@pytest.mark.parametrize("selector", FAULT_BY_SELECTOR)
def test_selector_handles_groups_text_missing_values_and_three_classes(selector):
    trial = create_example_trial(1500)
    table, test = (
        rows.assign(shop=np.where(rows.age > 0, "a", None), empty=np.nan) for rows in (trial.table, trial.test)
    )
    labels = np.where(table.distance > 1, "far", np.where(trial.y, "fraud", "legitimate"))
    trial = replace(trial, table=table, test=test, labels=labels, groups={"amounts": ["amount", "copy"]})
    selection = selector(trial, keep=3)
    assert list(selection.table) == ["score", "kept"]
    assert selection.table.kept.tolist() == [True] * 3 + [False] * 6
    assert ("amount" in selection.columns) == ("copy" in selection.columns) == selection.table.kept["amounts"]


def test_the_adversary_sees_a_change_that_no_single_column_shows():
    rng = np.random.default_rng(0)
    a, noise = rng.normal(size=(2, 4000))
    rows = pd.DataFrame({"a": a, "b": np.where(np.arange(4000) < 2000, a, -a), "noise": noise})
    trial = Trial(rows[:2000], rng.integers(2, size=2000), test=rows[2000:])
    assert not {"a", "b"} <= set(adversarial_validation(trial).columns)
    assert train_test_distribution(trial).table.kept.all()


@pytest.mark.parametrize(
    ("selector", "message"),
    [(time_consistency, "time"), (client_consistency, "entity"), (adversarial_validation, "test")],
)
def test_selector_names_the_missing_parameter(selector, message):
    with pytest.raises(PodiumError, match=f"`{message}`"):
        selector(Trial(pd.DataFrame({"a": [1, 2]}), [0, 1]))


def test_drift_of_worked_cases():
    later = np.arange(20_000) >= 10_000
    assert drift(pd.Series(np.arange(20_000) % 10_000 + 2500 * later), later) == pytest.approx(0.25, abs=0.02)
    assert drift(pd.Series(np.where(later & (np.arange(20_000) % 2 == 0), None, "a")), later) == pytest.approx(
        0.5, abs=0.02
    )


def test_a_sparse_column_of_noise_does_not_drift():
    rng = np.random.default_rng(0)
    noise = pd.DataFrame(rng.normal(size=(2000, 30))).where(rng.random((2000, 30)) < 0.01)
    assert noise.apply(drift, later=np.arange(2000) >= 1000).max() < 0.02


@pytest.mark.parametrize(
    "selector", [forward_selection, recursive_elimination, permutation_importance, time_consistency]
)
def test_single_class_period_raises_and_select_columns_keeps_all(selector):
    trial = create_example_trial(600)
    labels = trial.y * (trial.table.date < "2024-06-01")
    with pytest.raises(PodiumError, match="two classes"):
        selector(replace(trial, labels=labels))
    assert list(SelectColumns(selector, time="date").fit_transform(trial.table, labels)) == list(
        trial.table.drop(columns="date")
    )


def test_time_may_be_a_number():
    trial = create_example_trial()
    numbered = replace(trial, table=trial.table.assign(date=np.arange(len(trial.table))))
    assert time_consistency(numbered).table.index[-1] == "reverses"


@pytest.mark.parametrize("method", ["pca", "subset", "mean"])
def test_reduced_block_keeps_its_signal_and_missing_values(method):
    rng = np.random.default_rng(0)
    signal = pd.Series(rng.normal(size=600)).mask(rng.random(600) < 0.2)
    table = pd.DataFrame({f"v{n}": 10**n * (signal + rng.normal(0, 0.1, 600)) for n in range(4)}).assign(shop="a")
    reduced = ReduceBlocks(method).fit(table[:300]).transform(table[300:]).drop(columns="shop").squeeze("columns")
    assert abs(reduced.corr(signal)) > 0.99
    assert reduced.isna().equals(signal[300:].isna())


@pytest.mark.parametrize("parameter", ["time", "entity"])
def test_select_columns_names_an_unknown_column(parameter):
    with pytest.raises(PodiumError, match="Unknown column 'date'"):
        SelectColumns(correlation, **{parameter: "date"}).fit(pd.DataFrame({"a": [1, 2]}), [0, 1])


@pytest.mark.parametrize("selector", [permutation_importance, adversarial_validation])
def test_selector_accepts_polars_and_any_labels(selector):
    trial = create_example_trial(600)
    converted = replace(trial, table=pl.from_pandas(trial.table), test=pl.from_pandas(trial.test), labels=trial.y + 1)
    pd.testing.assert_frame_equal(selector(converted).table, selector(trial).table)
