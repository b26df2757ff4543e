"""Time the client resolver on IEEE-CIS files, and set its clients beside the simple key."""

import argparse
import time
from pathlib import Path

import pandas as pd

from podium.data.archives import require_table
from podium.data.tables import read_table
from podium.datasets.ieee.loader import load_ieee
from podium.solutions.ieee_keys import COUNTS, KEYS, PROFILE, SUMS, TRAITS, ieee_clients, ieee_key
from podium.validation.clients import compute_pairwise_scores, key_quality


def report_resolver(directory: Path) -> None:
    contest = load_ieee(directory, [*KEYS["uid"], "D3", *SUMS, *COUNTS, *PROFILE, *TRAITS])
    start = time.perf_counter()
    keys = {"resolved": ieee_clients(contest.rows)}
    print(f"{directory.name}: {len(contest.rows):,} rows resolved in {time.perf_counter() - start:.1f} s")
    keys["simple key"] = ieee_key(contest.rows, "uid")
    table = {name: key_quality(key[contest.train.index], contest.labels) for name, key in keys.items()}
    if contest.simulated:
        truth = read_table(require_table(directory, "simulated_truth"))["client"]
        table = {name: table[name] | compute_pairwise_scores(key, truth) for name, key in keys.items()}
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path)
    for directory in parser.parse_args().directories:
        report_resolver(directory)
