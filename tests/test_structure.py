"""Each detector recovers a synthetic structure, and reports nothing on noise."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from podium.datasets.beeline.columns import FRACTION_COLUMNS
from podium.features.structure import blank_blocks, constant_sums, find_quantization_grids, find_sentinels
from podium.workflows.simulate import simulated

SEEDS = st.integers(0, 10**6)


def create_noise_table(rng, rows=1500):
    table = pd.DataFrame(
        {
            "normal": rng.normal(size=rows),
            "rounded": rng.normal(50, 20, rows).round(2),
            "tail": rng.lognormal(2, 1.5, rows),
            "zeros and a tail": rng.lognormal(2, 1.5, rows) * (rng.random(rows) < 0.4),
            "count": rng.poisson(3, rows),
            "long count": rng.geometric(0.45, rows),
            "code": rng.integers(1, 10, rows),
            "flag": rng.integers(2, size=rows),
            "fraction": rng.beta(0.5, 2, rows).round(3),
            "text": rng.choice(["a", "b"], rows),
            "constant": 1,
        }
    )
    return table.mask(rng.random(table.shape) < 0.03).assign(empty=np.nan)


@given(SEEDS)
def test_noise_has_no_structure(seed):
    table = create_noise_table(np.random.default_rng(seed))
    assert (constant_sums(table), find_sentinels(table), find_quantization_grids(table), blank_blocks(table)) == (
        [],
        {},
        {},
        [],
    )


@given(SEEDS, st.integers(2, 7), st.sampled_from([1, 100]))
def test_fraction_columns_are_found(seed, parts, total):
    rng = np.random.default_rng(seed)
    names = [f"part {number}" for number in range(parts)]
    table = create_noise_table(rng).join(
        pd.DataFrame(total * rng.dirichlet(np.ones(parts), 1500).round(3), columns=names)
    )
    table = table.assign(copy=table.normal * 2).sample(frac=1, axis=1, random_state=seed)
    assert list(map(sorted, constant_sums(table))) == [names]


@given(SEEDS, st.sampled_from([-999, -99, 9999]))
def test_sentinel_is_found(seed, value):
    rng = np.random.default_rng(seed)
    table = create_noise_table(rng)
    for name in ("normal", "count", "code"):
        table[name] = table[name].mask(rng.random(1500) < 0.04, value)
    assert find_sentinels(table) == {name: [value] for name in ("normal", "count", "code")}


@given(SEEDS, st.floats(3, 60), st.floats(1900, 2000))
def test_a_rescaled_year_is_found(seed, scale, mean):
    rng = np.random.default_rng(seed)
    years = np.r_[rng.normal(1975, 12, 1497).round(), 1, 1900, 2048]
    grids = find_quantization_grids(create_noise_table(rng).assign(year=((years - mean) / (scale + 0.0123)).round(6)))
    assert list(grids) == ["year"]
    assert grids["year"].step == pytest.approx(1 / (scale + 0.0123), rel=1e-4)


def test_structure_search_recovers_simulated_columns():
    train = simulated("beeline", rows=8000).train.drop(columns="ID")
    assert constant_sums(train) == [list(FRACTION_COLUMNS)]
    assert find_sentinels(train)["x8"] == [pytest.approx(-2.98475, abs=1e-4)]
    assert 1 / find_quantization_grids(train)["x8"].step == pytest.approx(23.0832, abs=1e-3)
    assert ["x40", "x41", "x42"] in blank_blocks(train)
