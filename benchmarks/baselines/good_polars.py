"""The features as a bare Polars script, which checks nothing of its input. Usage: DIRECTORY OUT.parquet"""

import sys

import polars as pl
from polars import col
from recipe import AMOUNT, COLUMNS, COUNTED, DATED, EXCLUDED, FREQUENT, ID, STATISTICS, TEXT, TIME

directory, output_path = sys.argv[1:]


def scan_file(file: str) -> pl.LazyFrame:
    names = [name.replace("-", "_") for name in pl.scan_csv(f"{directory}/{file}.csv").collect_schema()]
    dtypes = {name: pl.String if name in TEXT else pl.Int64 if name in (ID, TIME) else pl.Float64 for name in names}
    return pl.scan_csv(f"{directory}/{file}.csv", new_columns=names, schema_overrides=list(dtypes.values()))


def encode_key(*parts: pl.Expr) -> pl.Expr:
    return pl.struct(parts).rank("dense")


payments = pl.concat(scan_file(f"{side}_transaction").select(COLUMNS) for side in ("train", "test")).collect()
identity = pl.concat(scan_file(f"{side}_identity") for side in ("train", "test")).collect()
day = col(TIME) / 86400
numbers = pl.exclude(ID, TIME, AMOUNT, *TEXT)
features = (
    payments.join(identity, on=ID, how="left", maintain_order="left")
    .with_columns(col(DATED) - day)
    .with_columns(numbers - numbers.min(), col(TEXT).rank("dense").cast(pl.Int32) - 1)
    .with_columns(
        cents=(col(AMOUNT) % 1).round(6),
        DT_M=(pl.datetime(2017, 11, 30) + pl.duration(seconds=TIME)).dt.truncate("1mo"),
        card1_addr1=encode_key(col("card1"), col("addr1")),
        outsider15=((col("D1").fill_null(-1) - col("D15").fill_null(-1)).abs() > 3).cast(pl.Int8),
    )
    .with_columns(
        card1_addr1_P_emaildomain=encode_key(col("card1_addr1"), col("P_emaildomain")),
        uid=encode_key(col("card1_addr1"), (day - col("D1").fill_null(-1)).floor()),
    )
)
del payments, identity
aggregates = {
    f"{name}_FE": pl.when(col(name).is_not_null()).then(pl.len().over(name) / len(features)) for name in FREQUENT
}
for name, requested in STATISTICS.items():
    aggregates |= {
        f"{column}_{name}_{statistic}": getattr(col(column), statistic)().over(name) for column, statistic in requested
    }
aggregates |= {f"uid_{name}_ct": col(name).n_unique().over("uid") for name in COUNTED}
features.with_columns(**aggregates).drop(EXCLUDED).lazy().fill_null(-1).sink_parquet(output_path, compression="lz4")
