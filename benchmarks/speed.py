"""Podium's speed targets, each measured beside its baseline. This is `make bench`."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from checks import Check
from may_backtest import measure_backtest
from synthetic_columns import SELECTORS, build_synthetic_trial

from podium.core.setup import using
from podium.reporting.benchmark import PODIUM, Usage, measure_process


def find_real_table(name: str) -> Path | None:
    directory = Path(__file__).parent.parent / "data" / name
    if directory.is_dir():
        return directory
    print(f"Skipped: data/{name} is absent. See docs/download.md.")
    return None


def ensure_simulation(directory: Path, rows: int) -> Path:
    if not (data := directory / f"ieee-{rows}").exists():
        measure_process(PODIUM, "simulate", "ieee", "--rows", rows, "--out", data)
    return data


def _check_equal(ours: Path, theirs: Path) -> None:
    """Keys may be numbered in any way. The published idioms round to 32 bits, which merges a few distinct values."""
    tables = [pd.read_parquet(path) for path in (ours, theirs)]
    assert set(tables[0]) == set(tables[1])
    for name in tables[0]:
        one, other = (table[name] for table in tables)
        if name in ("card1_addr1", "card1_addr1_P_emaildomain"):
            one = one.factorize()[0]
            other = other.factorize()[0]
        rounded = theirs.stem == "published"
        close = np.isclose(one, other, rtol=1e-4 if rounded else 1e-7, atol=1e-3 if rounded else 1e-6)
        assert close.mean() >= (0.9999 if rounded else 1), f"{theirs.stem} differs in {name}"


def measure_features(directory: Path, rows: int) -> Iterator[Check]:
    data = ensure_simulation(directory, rows)
    output_path = directory / "podium.parquet"

    def run_podium(data: Path, *options: str) -> Usage:
        return measure_process(PODIUM, "features", "ieee-first-xgb", data, "--out", output_path, *options)

    tenth = min(run_podium(ensure_simulation(directory, rows // 10), "--no-cache") for _ in range(3))
    # Fill the cache of parsed tables in another process, since a child's peak memory starts from its parent's.
    load = "import sys, podium.solutions.ieee_first_xgb as recipe; recipe.ieee_first_xgb().load(sys.argv[1])"
    measure_process(sys.executable, "-c", load, data)
    usages = {
        "podium, tables cached": run_podium(data),
        "podium, all cached": run_podium(data),
        "podium, a tenth": tenth,
    }
    usages["podium"] = ours = min(run_podium(data, "--no-cache") for _ in range(3))
    for name, repeats in {"good_polars": 3, "good_pandas": 1, "published": 1}.items():
        script = Path(__file__).with_name("baselines") / f"{name}.py"
        theirs = directory / f"{name}.parquet"
        usages[name] = min(measure_process(sys.executable, script, data, theirs) for _ in range(repeats))
    for name in ("good_polars", "good_pandas", "published"):
        _check_equal(output_path, directory / f"{name}.parquet")
    print(pd.DataFrame(usages, Usage._fields).T.round(2))
    published = usages["published"].seconds
    yield Check("features, times faster than the published idioms", published / ours.seconds, minimum=25)
    yield Check("features, times faster than good pandas", usages["good_pandas"].seconds / ours.seconds, minimum=4)
    yield Check("features, time against bare Polars", ours.seconds / usages["good_polars"].seconds, maximum=1.25)
    yield Check("features, peak GB", ours.gigabytes, maximum=2.5)
    yield Check("features from cached tables, times faster", published / usages["podium, tables cached"].seconds, 50)
    yield Check("ten times the rows, time", ours.seconds / tenth.seconds, maximum=11)
    yield Check("ten times the rows, memory", ours.gigabytes / tenth.gigabytes, maximum=11)


def measure_may_backtest(directory: Path, rows: int) -> Iterator[Check]:
    if data := find_real_table("ieee"):
        yield from measure_backtest(directory, data)


def measure_contention(directory: Path, rows: int) -> Iterator[Check]:
    """The same command alone, and beside one process that keeps a core busy."""
    if not (data := find_real_table("survey-age")):
        return
    command = (PODIUM, "solve", "beeline-best", data, "--out", directory / "survey-age", "--no-cache")
    alone = measure_process(*command)
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy_process:
        try:
            contended = measure_process(*command)
        finally:
            busy_process.kill()
    print(f"beeline-best took {alone.seconds:.1f} s alone and {contended.seconds:.1f} s beside a busy process")
    yield Check("beeline-best beside a busy process, times as long", contended.seconds / alone.seconds, maximum=2)


def measure_selectors(directory: Path, rows: int) -> Iterator[Check]:
    for selector, (property_name, to_keep) in SELECTORS.items():
        trial, expected_columns = build_synthetic_trial(property_name)
        with using(cache=False):
            start = time.perf_counter()
            ranking = selector(trial, 20).table.index
        yield Check(f"{selector.__name__}, seconds", time.perf_counter() - start, maximum=60)
        yield Check(
            "  synthetic columns found", (ranking[:20] if to_keep else ranking[-20:]).isin(expected_columns).sum(), 10
        )


def measure_commands(directory: Path, rows: int) -> Iterator[Check]:
    yield Check("podium --help, seconds", min(measure_process(PODIUM, "--help") for _ in range(3)).seconds, maximum=0.5)
    first, again = (measure_process(PODIUM, "run", directory=directory).seconds for _ in range(2))
    print(f"podium run took {first:.0f} s")
    yield Check("podium run again, seconds", again, maximum=5)
    yield Check("podium run again, times faster", first / again, minimum=30)


if __name__ == "__main__":
    parts = {
        "backtest": measure_may_backtest,
        "contention": measure_contention,
        "features": measure_features,
        "selectors": measure_selectors,
        "commands": measure_commands,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="default: all")
    parser.add_argument("--rows", type=int, default=590_540, help="training rows (default: full size)")
    arguments = parser.parse_args()
    with TemporaryDirectory() as scratch_directory:
        os.environ["PODIUM_CACHE_DIR"] = f"{scratch_directory}/cache"
        os.environ["PODIUM_RUNS_DIR"] = f"{scratch_directory}/runs"
        for name in arguments.parts or parts:
            for check in parts[name](Path(scratch_directory), arguments.rows):
                print(check, flush=True)
