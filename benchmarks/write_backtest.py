"""Write the May backtest as a contest's four CSV files. Usage: DATA_DIRECTORY OUTPUT_DIRECTORY LABELS.csv"""

import sys
from pathlib import Path

import polars as pl

from podium.data.archives import require_table
from podium.data.compression import open_decompressed
from podium.datasets.ieee.columns import ID, TARGET

TRAIN_ROW_COUNT = 417_559
MAY_ROW_COUNT = 89_326

data_directory, output_directory, labels_path = map(Path, sys.argv[1:])


def read_as_text(stem: str) -> pl.DataFrame:
    with open_decompressed(require_table(data_directory, stem)) as (stream, _):
        return pl.read_csv(stream.read(), infer_schema=False)


transactions = read_as_text("train_transaction")
identity = read_as_text("train_identity")
may = transactions.tail(MAY_ROW_COUNT)
output_directory.mkdir()
for side, rows in {"train": transactions.head(TRAIN_ROW_COUNT), "test": may.drop(TARGET)}.items():
    rows.write_csv(output_directory / f"{side}_transaction.csv")
    identity.join(rows, ID, how="semi", maintain_order="left").write_csv(output_directory / f"{side}_identity.csv")
may.select(ID, TARGET).write_csv(labels_path)
