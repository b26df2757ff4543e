"""Write the May backtest, joined, as a table of the benchmark suite. Usage: DATA_DIRECTORY OUTPUT_DIRECTORY"""

import json
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from podium.datasets.ieee.columns import ID, TARGET, TIME

data_directory, output_directory = map(Path, sys.argv[1:])
output_directory.mkdir()
with TemporaryDirectory() as directory:
    contest_directory = Path(directory) / "contest"
    script = Path(__file__).with_name("write_backtest.py")
    subprocess.run(
        [sys.executable, script, data_directory, contest_directory, output_directory / "labels.csv"], check=True
    )
    for side in ("train", "test"):
        transactions, identity = (
            pl.read_csv(contest_directory / f"{side}_{name}.csv", infer_schema=False)
            for name in ("transaction", "identity")
        )
        transactions.join(identity, ID, how="left", maintain_order="left").write_csv(output_directory / f"{side}.csv")
task = {"target": TARGET, "id": ID, "time": TIME, "task": "binary"}
(output_directory / "task.json").write_text(json.dumps(task), encoding="utf8")
