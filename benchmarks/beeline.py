"""Time `podium solve` for the Beeline solutions as whole processes, and score their submissions."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from sklearn.metrics import accuracy_score, log_loss

from podium.data.archives import find_table, require_table
from podium.data.tables import read_table
from podium.reporting.benchmark import PODIUM, measure_process


def measure_solution(solution: str, data: Path) -> dict[str, float]:
    test_labels = read_table(find_table(data, "labels") or require_table(data, "simulated_truth")).set_index("ID")["y"]
    with TemporaryDirectory() as output_directory:
        seconds = measure_process(PODIUM, "solve", solution, data, "--out", output_directory, "--no-cache").seconds
        predictions, probabilities = (
            pd.read_csv(f"{output_directory}/{n}.csv", index_col="ID") for n in ("submission", "probabilities")
        )
    labels = test_labels[predictions.index]
    return {
        "accuracy": accuracy_score(labels, predictions),
        "log loss": log_loss(labels, probabilities),
        "seconds": seconds,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directories", nargs="+", type=Path, help="each with a labels.csv, or simulated")
    for directory in parser.parse_args().directories:
        table = pd.DataFrame({name: measure_solution(name, directory) for name in ("beeline-best", "beeline-first")}).T
        table["time ratio"] = table["seconds"] / table["seconds"].min()
        print(directory.name, table.round(3), sep="\n", flush=True)
