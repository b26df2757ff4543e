"""`podium solve` on the May backtest of the real IEEE-CIS rows, against one fit of the winner's XGBoost."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from checks import Check
from sklearn.metrics import roc_auc_score

from podium.reporting.benchmark import PODIUM, measure_process

BASELINES = Path(__file__).with_name("baselines")
LABEL = "isFraud"

# These run in child processes, since a child's peak memory starts from its parent's.
WRITE_BACKTEST = Path(__file__).with_name("write_backtest.py")
RUN_BASELINE = """
import sys
from podium import compare, get_solution
winner = get_solution("ieee-first-xgb", "quick")
contest = winner.load(sys.argv[1])
baseline = winner.run(contest)
"""
COMPARE_FEATURE = """
mine = winner.with_feature("amount_to_mean", lambda table: table.TransactionAmt / table.TransactionAmt_uid_mean)
print(compare(baseline, mine.run(contest)))
"""


class Target(NamedTuple):
    solution: str
    effort: str
    min_auc: float
    max_time_ratio: float  # to the winner's fit
    max_gigabytes: float | None = None


TARGETS = (
    Target("ieee-first-xgb", "quick", 0.930, 1 / 3, 3.5),
    Target("ieee-best", "quick", 0.937, 1 / 2, 4),
    Target("ieee-first", "quick", 0.930, 2, 6),
    Target("ieee-second", "quick", 0.930, 2, 6),
    Target("ieee-ninth", "quick", 0.930, 2, 6),
    Target("ieee-best", "full", 0.945, 6),
)


def score_submission(submission_path: Path, labels_path: Path) -> float:
    labels, submission = (pd.read_csv(path, index_col=0)[LABEL] for path in (labels_path, submission_path))
    return float(roc_auc_score(labels, submission[labels.index]))


def measure_backtest(scratch_directory: Path, data_directory: Path) -> Iterator[Check]:
    backtest_directory = scratch_directory / "may"
    labels_path = scratch_directory / "may_labels.csv"
    measure_process(sys.executable, WRITE_BACKTEST, data_directory, backtest_directory, labels_path)

    submission_path = scratch_directory / "winner.csv"
    winner = measure_process(
        sys.executable, BASELINES / "winner_xgboost.py", backtest_directory, labels_path, submission_path
    )
    auc = score_submission(submission_path, labels_path)
    print(f"T, the winner's fit: {winner.seconds:.0f} s, {winner.gigabytes:.1f} GB, AUC {auc:.4f}", flush=True)

    for target in TARGETS:
        name = f"{target.solution}, {target.effort}"
        output_directory = scratch_directory / f"{target.solution}-{target.effort}"
        options = ("--effort", target.effort, "--out", output_directory)
        empty_cache = {"PODIUM_CACHE_DIR": f"{output_directory}-cache"}
        solve = measure_process(PODIUM, "solve", target.solution, backtest_directory, *options, variables=empty_cache)
        print(f"{name}: {solve.seconds:.0f} s, {solve.gigabytes:.1f} GB", flush=True)
        yield Check(f"{name}, AUC", score_submission(output_directory / "submission.csv", labels_path), target.min_auc)
        yield Check(f"{name}, time in T", solve.seconds / winner.seconds, maximum=target.max_time_ratio)
        if target.max_gigabytes:
            yield Check(f"{name}, peak GB", solve.gigabytes, maximum=target.max_gigabytes)

    measure_process(sys.executable, "-c", RUN_BASELINE, data_directory)
    experiment = measure_process(sys.executable, "-c", RUN_BASELINE + COMPARE_FEATURE, data_directory)
    yield Check(
        "one more feature on all rows, baseline cached, time in T", experiment.seconds / winner.seconds, maximum=0.5
    )
