"""A schema is inferred once, and a value then means the same in every batch and format."""

import json
from datetime import date, time, timedelta
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from pandas.testing import assert_frame_equal

from podium import PodiumClassifier
from podium.automl.history import compare_values
from podium.automl.inputs import InputSchema, convert_to_dataframe, read_batch, read_training_table
from podium.automl.options import Options
from podium.automl.schema_format import load_inputs, serialize_inputs
from podium.automl.target import Target
from podium.core.errors import PodiumError
from podium.data.schema import parse_labels
from podium.data.tables import read_table
from podium.data.train_and_test import load_train_and_test
from podium.workflows.predict import predict

ROW_COUNT = 60
INDICES = np.arange(ROW_COUNT)
TIMES = pd.Series(pd.date_range("2024-01-01", periods=ROW_COUNT, freq="33h"))
SECONDS = 1_704_067_200 + 33 * 3600 * INDICES
AMOUNTS = (37 * INDICES % 101) / 8


def create_table(**columns):
    return pd.DataFrame({"z": np.sin(INDICES), **columns})


def write_table(table, path):
    if isinstance(table, str):
        path.write_text(table, encoding="utf8")
    elif path.suffix == ".parquet":
        table.to_parquet(path)
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False, engine="xlsxwriter")
    else:
        table.to_csv(path, index=False, sep={".csv": ",", ".tsv": "\t", ".txt": ";"}[path.suffix])
    return path


def infer_inputs(table, **options):
    """The input schema of `table`, after a round trip through its saved format."""
    inputs = InputSchema.infer(table, Options(**{"time": None, **options}))
    return load_inputs(json.loads(json.dumps(serialize_inputs(inputs))), format_version=2)


@pytest.fixture(params=["file", "frame"])
def fit(request, tmp_path):
    """Infer a schema as `podium fit` or as `PodiumClassifier.fit` does, and return a function that types a batch."""

    def fit_table(table, **options):
        if request.param == "file":
            path = write_table(table, tmp_path / "train.csv")
            table = read_training_table(path, "y", Options(**{"time": None, **options}), day_first=None)
        inputs = infer_inputs(table, **options)

        def get_rows(batch):
            if request.param == "file":
                batch = read_batch(write_table(batch, tmp_path / "batch.csv"), inputs)
            return inputs.convert_rows(convert_to_dataframe(batch))

        return get_rows

    return fit_table


def format_clock(seconds):
    return f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"


QUANTITIES = {
    "numbers as strings": ([str(value) for value in AMOUNTS], AMOUNTS),
    "decimal commas": ([str(value).replace(".", ",") for value in AMOUNTS], AMOUNTS),
    "thousands": ([f"{value:,}" for value in 1500 * INDICES + 7 * (INDICES == 0)], 1500 * INDICES + 7 * (INDICES == 0)),
    "percentages": ([f"{value}%" for value in AMOUNTS], AMOUNTS),
    "accounting negatives": (
        [f"({value})" if value > 5 else str(value) for value in AMOUNTS],
        np.where(AMOUNTS > 5, -AMOUNTS, AMOUNTS),
    ),
    "currency": ([f"-${1000 * value:,.2f}" for value in AMOUNTS], -1000 * AMOUNTS),
    "unit": ([f"{value} kg" for value in AMOUNTS], AMOUNTS),
    "any unit": ([f"{value} mg/dL" for value in AMOUNTS], AMOUNTS),
    "distinct percentages": ([f"{index}%" for index in INDICES], INDICES),
    "lap times": ([f"1:{index:02}.5" for index in INDICES], 60.5 + INDICES),
    "hours": ([f"{index % 11 + 1}pm" for index in INDICES], 3600 * (INDICES % 11 + 13)),
    "month names": (TIMES.dt.strftime("%d%b%Y %H:%M"), SECONDS),
    "clock times": ([format_clock(1234 * index) for index in INDICES], 1234 * INDICES),
    "durations": ([f"{index}h {index}min" for index in INDICES], 3660 * INDICES),
    "timedeltas": (pd.to_timedelta(4321 * (INDICES - 9), unit="s"), 4321 * (INDICES - 9)),
    "time objects": ([time(index % 24, index) for index in INDICES], 3600 * (INDICES % 24) + 60 * INDICES),
    "decimals": ([Decimal(str(value)) for value in AMOUNTS], AMOUNTS),
    "packed hours": (TIMES.dt.strftime("%Y%m%d%H").astype(int), SECONDS),
    "day first": (TIMES.dt.strftime("%d/%m/%Y %H:%M"), SECONDS),
    "dates after missing values": (
        TIMES.dt.strftime("%m/%d/%y %I:%M %p").mask(INDICES < 51),
        np.where(INDICES < 51, np.nan, SECONDS),
    ),
}


@pytest.mark.parametrize("name", QUANTITIES)
def test_quantity_has_its_value_alone_and_in_a_batch(fit, name):
    values, expected = QUANTITIES[name]
    table = create_table(x=values)
    options = {"date_format": "%m/%d/%y %I:%M %p"} if name == "dates after missing values" else {}
    get_rows = fit(table, **options)
    np.testing.assert_array_equal(get_rows(table).x, expected)
    for index in (1, 55):
        np.testing.assert_array_equal(get_rows(table[index : index + 1]).x, expected[index : index + 1])


@pytest.mark.parametrize(
    ("training", "batch", "expected"),
    [
        ([True, False], [1, 0], ["True", "False"]),
        (["yes", "no"], ["TRUE", "n"], ["yes", "no"]),
        ([1, 0], [False, True], [0, 1]),
        ([1, 0], ["Yes"], [1]),
        ([True, None], [1], ["True"]),
        (["yes", "no", "unknown"], [1, 0], ["yes", "no"]),
        (["True", "False", "1", "0"], [1], ["True"]),
        (["EMEA", "LATAM", "Other", "NA"], ["NA"], ["NA"]),
        (["01110", "74830"], [1110, 74830.0], ["01110", "74830"]),
        (["007", "0042"], [7, 42], ["7", "42"]),
        (["01", "1"], ["01", "1"], ["01", "1"]),
        (["250.10", "V57", "042.1"], [250.1, 42.1], ["250.10", "042.1"]),
        (["EU", "APAC", "NA"], ["NA"], ["NA"]),
        (["3,125", "4,5"], ["3,125"], [3.125]),
        (["3,125", "4,5"], ["4.5", "3.125"], [4.5, 3.125]),
        (["1,057.95", "4.5"], ["3,125"], [3125]),
        (["$5", "$7.5"], [6], [6]),
    ],
)
def test_reformatted_value_means_the_same(fit, training, batch, expected):
    get_rows = fit(create_table(x=training * (ROW_COUNT // len(training))))
    assert get_rows(pd.DataFrame({"z": 1, "x": batch})).x.tolist() == expected


@pytest.mark.parametrize(
    ("training", "batch"),
    [
        ([1.5, 2.25], ["3,125"]),
        (["1.057,95", "4,5"], ["4.5", "3.125"]),
        (["12%", "50.5%"], [0.12]),
        (["12%", "50.5%"], [0.12, 1.5]),
        (["12%", "50.5%"], ["0.12", "12%"]),
        (["12K", "50.5K"], [12_000]),
        ([12_000, 50_500], ["12K"]),
        (["30 min", "2 h"], [30]),
        (["1:02:03", "0:59:30"], ["59:30", "1:02:03"]),
        (["123456789012345678901", "A1"], ["1.23457E+20"]),
        ([0.12, 0.505], ["12%"]),
        (["$5", "$7"], ["€5"]),
        (["13/04/2024", "14/04/2024"], ["04/13/2024"]),
        ([1.5, 2.25], [date(2024, 1, 1)]),
    ],
)
def test_ambiguous_batch_value_is_named(fit, training, batch):
    get_rows = fit(create_table(x=training * (ROW_COUNT // 2)))
    with pytest.raises(PodiumError, match="olumn x, data row 1"):
        get_rows(pd.DataFrame({"z": 1, "x": batch}))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["stars", *(INDICES[1:] % 5).astype(str)], "row 1: expected a number.*holds units"),
        ([f"{value} kg" if value > 3 else f"{value} g" for value in AMOUNTS], "mixes units"),
        ([str(value) if value > 3 else "unknown" for value in AMOUNTS], "found 'unknown'.*category='x'"),
        (TIMES.dt.strftime("%y/%m/%d"), "date_format"),
        (TIMES.dt.strftime("%a %b %d %H:%M:%S %Y"), "known notation.*date_format"),
        ([f"${value}M" for value in AMOUNTS], "a number in a known notation"),
        ([f"{index} hours and 5 minutes" for index in INDICES], "clock time in a known notation"),
        ([str(value) if value > 2 else f"<{value}" for value in AMOUNTS], "found '<0.0'"),
        ([*TIMES[:30].dt.strftime("%d/%m/%Y"), *TIMES[30:].dt.strftime("%m/%d/%Y")], "same order"),
    ],
)
def test_unreadable_quantity_is_named(fit, values, message):
    with pytest.raises(PodiumError, match=f"olumn x.*{message}"):
        fit(create_table(x=values))


def test_codes_with_letters_are_categories():
    codes = [f"{250 + index / 100:.2f}" for index in range(200)] + ["V57", "V58", "E888"] * 5
    assert infer_inputs(pd.DataFrame({"diagnosis": codes})).schema.roles == {"diagnosis": "category"}


def test_postcodes_with_letters_are_categories(fit):
    table = create_table(x=[*(str(10_000 + index) for index in range(19)), "SW1A 1AA"] * 3)
    assert fit(table)(table).x.tolist() == table.x.tolist()


def test_another_row_does_not_change_an_ambiguous_number(fit):
    with pytest.raises(PodiumError, match=r"olumn x, data row 1.*decimal="):
        fit(create_table(x=AMOUNTS))(pd.DataFrame({"z": "1.5", "x": ["3,125", "4,5"]}))


def test_rounded_floats_identify_the_same_rows(fit):
    table = create_table(t=TIMES)
    get_rows = fit(table, time="t")
    rows = get_rows(table)
    rounded = get_rows(table.assign(z=[float(f"{value:.15g}") for value in table.z]))
    assert rounded.index.equals(rows.index)
    assert compare_values(rows, rounded).all(axis=None)


def test_test_file_is_read_as_the_training_file(tmp_path):
    write_table("zip,member,rate,y\n01110,True,5%,0\n74830,False,7%,1\n", tmp_path / "train.csv")
    write_table("id,zip,member,rate\n1,1110,1,5%\n", tmp_path / "test.csv")
    assert load_train_and_test(tmp_path, "y", "id").test.iloc[0].tolist() == [1, "01110", "True", 5]
    write_table("id,zip,member,rate\n1,1110,1,0.05\n", tmp_path / "test.csv")
    with pytest.raises(PodiumError, match=r"test\.csv: column rate, data row 1"):
        load_train_and_test(tmp_path, "y", "id")


def test_column_of_pairs_does_not_rescale_another(fit):
    table = create_table(x=["1.234", "2.345"] * 30, pair="1,2")
    assert fit(table)(table).x.tolist() == [1.234, 2.345] * 30


def test_ids_without_their_zeros_identify_the_same_rows(fit):
    table = create_table(ref=[f"{index:06}" for index in INDICES])
    for options in ({"id": "ref"}, {}):
        get_rows = fit(table, **options)
        assert get_rows(table.assign(ref=INDICES)).index.equals(get_rows(table).index)


@pytest.mark.parametrize(
    ("times", "options", "expected"),
    [
        (45292 + 33 * INDICES / 24, {}, SECONDS),
        (SECONDS * 10**9, {}, SECONDS),
        (SECONDS // 3600, {"time_unit": "h"}, SECONDS),
        (TIMES.dt.strftime("%y/%m/%d"), {"date_format": "%y/%m/%d"}, SECONDS // 86_400 * 86_400),
        (TIMES.dt.strftime("%y%m%d").astype(int), {"date_format": "%y%m%d"}, SECONDS // 86_400 * 86_400),
    ],
)
def test_time_column_is_read_in_its_unit(fit, times, options, expected):
    table = create_table(t=times)
    get_rows = fit(table, time="t", **options)
    assert get_rows(table).t.tolist() == expected.tolist()
    assert get_rows(create_table(t=TIMES)).t.tolist() == SECONDS.tolist()


@pytest.mark.parametrize(
    ("times", "value"),
    [
        (TIMES, "2204-03-25"),
        (TIMES, "2014-03-25"),
        (TIMES, SECONDS[-1]),
        (SECONDS, 1000 * SECONDS[-1]),
        (1000 * SECONDS, SECONDS[-1]),
        (SECONDS - SECONDS[0] + 86_400, 90),
        (INDICES, 24 * 60),
    ],
)
def test_implausible_time_is_named(fit, times, value):
    get_rows = fit(create_table(t=times), time="t")
    with pytest.raises(PodiumError, match="olumn t, data row 1"):
        get_rows(pd.DataFrame({"z": 1, "t": [value]}))


def test_packed_time_with_a_short_year_is_named(fit):
    with pytest.raises(PodiumError, match=r"olumn t.*date_format"):
        fit(create_table(t=TIMES.dt.strftime("%y%m%d%H").astype(int)), time="t")


@pytest.mark.parametrize("indices", [[5], [5, 6, 7]])
def test_mistyped_year_in_training_is_named(indices):
    with pytest.raises(PodiumError, match="data row 6: expected a time that is not far later"):
        infer_inputs(create_table(t=TIMES.mask(np.isin(INDICES, indices), pd.Timestamp("2204-01-01"))), time="t")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (["EU", "NA", "None", "-", "?"], ["-", "?", "EU", "NA", "None"]),
        (["0", "1", "NA", "N/A", "null"], [0, 1]),
        (["True", "False", "NA"], ["False", "True"]),
        (["1", "2", "None"], ["1", "2", "None"]),
    ],
)
def test_markers_are_classes_only_among_text_labels(tmp_path, labels, classes):
    path = write_table(create_table(y=labels * (ROW_COUNT // len(labels))), tmp_path / "train.csv")
    parsed = parse_labels(read_training_table(path, "y", Options(time=None), day_first=None).y)
    target = Target.infer(parsed)
    assert target.classes == classes
    names = list(map(str, classes))
    expected = [names.index(label) if label in names else np.nan for label in labels]
    np.testing.assert_array_equal([target.encode(pd.Series([label]))[0] for label in labels], expected)


@pytest.mark.parametrize(
    ("labels", "classes"), [(["Yes", "no", "yes"], ["no", "yes"]), (["1", "False", "True"], ["False", "True"])]
)
def test_spellings_of_a_boolean_label_are_one_class(labels, classes):
    target = Target.infer(pd.Series(labels * 10))
    assert target.classes == classes
    assert target.encode(pd.Series(labels)).tolist() == [1, 0, 1]


def test_row_of_units_is_not_a_class():
    with pytest.raises(PodiumError, match=r"data row 1.*units"):
        Target.infer(pd.Series(["yes/no", *"01" * 20]))


def test_wide_and_nested_dtypes(tmp_path):
    columns = {
        "hash": pa.array([2**64 - 1 - index % 2 for index in range(ROW_COUNT)], pa.uint64()),
        "uuid": pa.array([UUID(int=index % 2).bytes for index in range(ROW_COUNT)], pa.uuid()),
        "price": pa.array([Decimal("57.95"), Decimal("0.10")] * 30),
        "region": pa.array(["NA", "north"] * 30),
        "tags": pa.array([[1, 2]] * ROW_COUNT),
        "ratio": pa.array([np.inf] * ROW_COUNT),
    }
    path = tmp_path / "train.parquet"
    pyarrow.parquet.write_table(pa.table(columns), path)
    frame = pd.DataFrame({name: values.to_pylist() for name, values in columns.items()})
    expected = {"hash": str(2**64 - 1), "uuid": str(UUID(int=0)), "price": 57.95, "region": "NA"}
    for table in (read_training_table(path, "y", Options(time=None, drop="tags,ratio"), day_first=None), frame):
        inputs = infer_inputs(table, drop="tags,ratio")
        for batch in (read_batch(path, inputs), frame):
            assert inputs.convert_rows(batch).iloc[0].to_dict() == expected
    with pytest.raises(PodiumError, match=r"column tags holds List.*`drop`"):
        infer_inputs(frame)


@pytest.mark.parametrize(
    "batch",
    [
        {"z": 1, "x": 2},
        pa.table({"x": [2], "z": [1]}),
        pd.DataFrame({"z": [1], "x\t": [2]}),
        pl.DataFrame({"z": [1], "x": [2], "unused": pl.Series([2**100], dtype=pl.Int128)}),
    ],
)
def test_columns_of_any_table_are_matched_by_name(batch):
    rows = infer_inputs(create_table(x=AMOUNTS)).convert_rows(convert_to_dataframe(batch))
    assert rows.to_numpy().tolist() == [[1, 2]]


def test_array_of_another_width_is_rejected():
    array = np.random.default_rng(0).normal(size=(ROW_COUNT, 4))
    inputs = infer_inputs(convert_to_dataframe(array[:, :3]))
    np.testing.assert_array_equal(inputs.convert_rows(convert_to_dataframe(array[:, :3])), array[:, :3])
    for width in (2, 4):
        with pytest.raises(PodiumError, match=f"X has {width} features"):
            inputs.convert_rows(convert_to_dataframe(array[:, :width]))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("z,x\n1,2\n,\nNA,NA\n3,4\n", [1, None, None, 3]),
        ("z,x\n,\n1,2\n,\n", [None, 1, None]),
        ("z,x\n,\n", [None]),
        ("z,x\n1,2\n\n3,4\n\n", [1, 3]),
        ("z,x\n1,2\n,\n,\n,\n", [1]),
        ("ref,z,x\nA,1,2\n,,\nB,,\n", [1, None]),
    ],
)
def test_missing_row_is_kept_and_padding_is_not(tmp_path, text, expected):
    inputs = infer_inputs(create_table(x=AMOUNTS, ref=[f"R{index}" for index in INDICES]))
    rows = inputs.convert_rows(read_batch(write_table(text, tmp_path / "batch.csv"), inputs))
    np.testing.assert_array_equal(rows.z, np.array(expected, dtype=float))


def test_table_from_read_table_passes_its_formats_to_the_schema(tmp_path):
    table = read_table(write_table("x;day\n4,5;13/04/2024\n3,125;01/05/2024\n", tmp_path / "train.csv"))
    inputs = infer_inputs(table[["x", "day"]])
    batch = read_batch(write_table("x;day\n3,125;01/05/2024\n", tmp_path / "batch.csv"), inputs)
    assert batch.iloc[0].tolist() == [3.125, pd.Timestamp("2024-05-01")]


def test_format_1_is_migrated(tmp_path):
    schema = {
        "roles": {"x": "number", "day": "time", "job": "category"},
        "types": {"x": "number", "day": "date", "job": "text"},
        "day_first": True,
    }
    inputs = load_inputs({"schema": schema, "time": "day", "id": ""}, format_version=1)
    batch = read_batch(write_table("x;day;job\n4,5;02/01/1970; clerk\n", tmp_path / "batch.csv"), inputs)
    assert inputs.convert_rows(batch).iloc[0].tolist() == [4.5, 86_400, "clerk"]
    assert inputs.convert_rows(batch.assign(job=" NA")).job.item() == " NA"


def generate_tables(rng):
    """A random table as typed values, the same as a European export writes it, and the expected rows."""
    typed = pd.DataFrame(
        {
            "amount": np.append(rng.integers(0, 80_000, ROW_COUNT - 1) / 8, 0.5),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.permutation(ROW_COUNT), unit="D"),
            "postcode": rng.choice(["01110", "00042", "74830"], ROW_COUNT),
            "member": rng.random(ROW_COUNT) < 0.5,
            "region": rng.choice(["EU", "NA", "APAC"], ROW_COUNT),
            "wait": [timedelta(seconds=int(value)) for value in rng.integers(0, 80_000, ROW_COUNT)],
        }
    )
    typed["amount"] = typed.amount.mask(rng.random(ROW_COUNT) < 0.1)
    exported = typed.assign(
        amount=typed.amount.map("{:,}".format, na_action="ignore").str.translate(str.maketrans(",.", ".,")),
        day=typed.day.dt.strftime("%d/%m/%Y"),
        member=typed.member.map({True: "yes", False: "no"}),
        wait=typed.wait.dt.seconds.map(format_clock),
    )
    expected = typed.assign(
        day=(typed.day - pd.Timestamp(0)).dt.total_seconds(), member=exported.member, wait=typed.wait.dt.total_seconds()
    )
    return typed, exported, expected


@pytest.mark.parametrize("seed", range(3))
def test_row_is_typed_the_same_in_any_batch_and_format(tmp_path, seed):
    rng = np.random.default_rng(seed)
    typed, exported, expected = generate_tables(rng)
    path = write_table(exported, tmp_path / f"train{('.csv', '.txt', '.parquet')[seed]}")
    inputs = infer_inputs(read_training_table(path, "y", Options(time=None), day_first=None))
    assert inputs == infer_inputs(exported)
    for row_count in (1, 7):
        indices = rng.choice(ROW_COUNT, row_count, replace=False)
        typed_batch = typed.iloc[indices].astype({"postcode": int})
        exported_batch = exported.iloc[indices].iloc[:, ::-1]
        batches = [typed_batch, exported_batch, pl.from_pandas(typed_batch), pl.from_pandas(exported_batch)]
        files = [(exported_batch, suffix) for suffix in (".csv", ".tsv", ".txt", ".parquet")]
        files += [(typed_batch, ".parquet"), (typed_batch.assign(wait=exported_batch.wait), ".xlsx")]
        batches += [read_batch(write_table(table, tmp_path / f"batch{suffix}"), inputs) for table, suffix in files]
        for batch in batches:
            rows = inputs.convert_rows(convert_to_dataframe(batch))
            assert_frame_equal(rows.set_axis(indices), expected.iloc[indices], check_exact=True)


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    """Under 50 training rows, CatBoost is left out and a fit is quick."""
    typed, exported, _ = generate_tables(np.random.default_rng(0))
    labels = (typed.amount > 5000) ^ (INDICES % 8 == 0)
    directory = tmp_path_factory.mktemp("model")
    PodiumClassifier().fit(exported[:49], labels[:49]).save(directory)
    return directory


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("seed", [1, 2])
def test_row_scores_the_same_in_any_batch_format_and_interface(model_directory, tmp_path, seed):
    rng = np.random.default_rng(seed)
    typed, exported, _ = generate_tables(rng)
    classifier = PodiumClassifier.load(model_directory)
    expected = classifier.predict_proba(exported)[:, 1]
    assert np.ptp(expected) > 0.01
    for row_count in (1, 7):
        indices = rng.choice(ROW_COUNT, row_count, replace=False)
        typed_batch = typed.iloc[indices].astype({"postcode": int, "member": int})
        exported_batch = exported.iloc[indices].iloc[:, ::-1]
        for batch in (typed_batch, exported_batch, pl.from_pandas(typed_batch), pl.from_pandas(exported_batch)):
            np.testing.assert_allclose(classifier.predict_proba(batch)[:, 1], expected[indices])
        files = {".csv": exported_batch, ".parquet": typed_batch, ".xlsx": typed_batch.assign(wait=exported_batch.wait)}
        for suffix, batch in files.items():
            scores = predict(model_directory, write_table(batch, tmp_path / f"batch{suffix}"), tmp_path / "scores.csv")
            np.testing.assert_allclose(scores.p_True, expected[indices])


def test_ambiguous_number_in_an_integer_column_does_not_depend_on_its_batch():
    inputs = infer_inputs(pd.DataFrame({"count": [1, 5, 5, 9] * 10}))
    assert inputs.convert_rows(pd.DataFrame({"count": ["3.125"]}))["count"].tolist() == [3.125]
    with pytest.raises(PodiumError, match="4,5"):
        inputs.convert_rows(pd.DataFrame({"count": ["3.125", "4,5"]}))
