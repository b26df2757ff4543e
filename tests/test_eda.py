"""`podium eda`: its analyses find what was planted, its page holds aggregates only, and it loses no file."""

import json
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from processes import read_files, run_podium
from synthetic import create_payments

from podium.data.durations import DAY
from podium.reporting import Exploration, style
from podium.reporting.eda.profile import count_duplicates
from podium.reporting.runner import execute_notebook
from podium.reporting.settings import Run
from podium.reporting.site import collect_output_metadata
from podium.reporting.time_axis import assign_periods
from podium.workflows import eda as eda_workflow

ROW_COUNT = 900


def create_visits(seed=0):
    """Each patient has three rows. `cost` has equal parts of variance from the patient, `dose` and noise."""
    rng = np.random.default_rng(seed)
    patients = rng.permutation(ROW_COUNT // 3).repeat(3)
    table = pd.DataFrame({"patient": [f"p{index}" for index in patients], "dose": rng.normal(size=ROW_COUNT)})
    table["cost"] = rng.normal(size=ROW_COUNT)[patients] + table["dose"] + rng.normal(size=ROW_COUNT)
    return table


@pytest.fixture
def without_rendering(monkeypatch):
    monkeypatch.setattr(style, "render_png", lambda _: b"")
    monkeypatch.setattr("podium.reporting.rendering.open_image", lambda _: style.frombytes("L", (1, 1), b"\0"))


def read_findings(directory):
    return collect_output_metadata(json.loads((directory / "index.ipynb").read_bytes()), "finding")


def test_explained_variance_matches_the_planted_fraction():
    table = create_visits().assign(noise=np.random.default_rng(1).normal(size=ROW_COUNT))
    explained = Exploration.from_tables(table, target="cost").strengths["explained"]
    assert explained["dose"] == pytest.approx(1 / 3, abs=0.08)
    assert explained["noise"] == 0


def test_a_column_that_only_tells_the_time_explains_nothing():
    days = np.arange(ROW_COUNT)
    table = pd.DataFrame({"day": days, "month": days // 70, "sales": days + np.random.default_rng(0).normal(size=900)})
    assert Exploration.from_tables(table, target="sales", time="day").strengths["explained"].to_dict() == {"month": 0}


def test_integer_codes_differ_from_counts_and_other_quantities():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"branch": rng.integers(100, size=6000), "age": rng.integers(100, size=6000)})
    table["claims"] = rng.zipf(2.2, 6000).clip(max=40)
    table["cost"] = rng.normal(size=100)[table["branch"]] + table["age"] / 30 + table["claims"] / 3
    assert Exploration.from_tables(table, target="cost").integer_codes == ["branch"]


def test_leakage_is_suspected_of_a_copy_a_sorted_file_and_a_column_without_test_values():
    table = create_visits().sort_values("cost").assign(invoice=lambda rows: 1.2 * rows["cost"], note=[1, 2, 3] * 300)
    eda = Exploration.from_tables(table, target="cost", test=table.drop(columns="note"))
    assert set(eda.leakage.index) == {"invoice", "note", "(row order)"}
    assert Exploration.from_tables(create_visits().sample(frac=1, random_state=0), target="cost").leakage.empty


@pytest.mark.parametrize(
    ("split", "expected"),
    [("later", ("time", "day")), ("by patient", ("group", "patient")), ("shuffled", ("random", None))],
)
def test_the_scheme_imitates_the_split(split, expected):
    rng = np.random.default_rng(0)
    table = create_visits().assign(day=rng.integers(100, size=ROW_COUNT))
    masks = {"later": table["day"] > 70, "by patient": table.index >= 600, "shuffled": rng.random(ROW_COUNT) < 0.3}
    is_test = masks[split]
    scheme = Exploration.from_tables(table[~is_test], target="cost", time="day", test=table[is_test]).scheme
    assert (scheme.kind, scheme.column) == expected


def test_without_a_test_table_an_entity_that_explains_the_target_is_held_out_whole():
    table = create_visits()
    assert Exploration.from_tables(table, target="cost").scheme.column == "patient"
    shuffled = table.assign(patient=np.random.default_rng(0).permutation(table["patient"]))
    assert Exploration.from_tables(shuffled, target="cost").scheme.kind == "random"


ROWS = st.lists(st.tuples(st.sampled_from([0.0, 1.5, np.nan]), st.sampled_from(["a", "b", None])), min_size=1)


@given(ROWS, ROWS)
def test_duplicate_counts_agree_with_pandas(train_rows, test_rows):
    train, test = (pd.DataFrame(rows).astype({0: float, 1: "str"}) for rows in (train_rows, test_rows))
    counts = count_duplicates(train.astype({0: np.float32}), pd.Series(np.nan, train.index), test)
    assert counts["repeated"] == train.duplicated().sum()
    assert counts["in_training"] == len(test.merge(train.drop_duplicates()))


@given(st.lists(st.integers(0, 10**6), min_size=1), st.sampled_from([0, 1, DAY]), st.integers(2, 12))
def test_each_time_lies_in_its_period_and_the_periods_are_few(times, day_length, max_count):
    times = pd.Series(times, dtype=float)
    starts, length = assign_periods(times, day_length, max_count)
    assert ((starts <= times) & (times < starts + length)).all()
    assert starts.nunique() <= max_count + 1


def test_outputs_replace_only_their_unedited_selves(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(eda_workflow, "execute_report", lambda *_: {})
    arguments = ("eda", tmp_path / "table.csv", "--out", tmp_path / "eda")
    assert [run_podium(*arguments) for _ in range(2)] == [0, 0]
    files = read_files(tmp_path / "eda")
    assert set(files) == {"index.html", "index.ipynb"}
    for name, content in files.items():
        for edited in (content.replace(b"Exploratory", b"My"), b"my own file"):
            (tmp_path / "eda" / name).write_bytes(edited)
            assert run_podium(*arguments) == 1
            assert name in capsys.readouterr().err
            assert read_files(tmp_path / "eda") == files | {name: edited}
        (tmp_path / "eda" / name).write_bytes(content)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--target", "cots"], "Did you mean 'cost'?"),
        (["--time", "day"], "Unknown time column 'day'"),
        (["--time", "patient"], "expected a time"),
        (["--target", "cost", "--time", "cost"], "cannot also be the --time"),
        (["--test", "absent.csv"], "absent.csv"),
        (["--test", "other.csv"], "none of the training table's features"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(options, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    create_visits()[:60].to_csv("table.csv", index=False)
    Path("other.csv").write_text("a,b\n1,2\n")
    assert run_podium("eda", "table.csv", "--out", "eda", *options) == 1
    assert message in capsys.readouterr().err
    assert read_files(Path("eda")) == {}


def test_the_page_opens_with_findings_and_holds_no_value_of_a_row(tmp_path, without_rendering):
    table = create_payments(800).rename(columns={"amount": "<script>amount"})
    table["email"] = [f"person{index % 60}@example.org" for index in table.index]
    table["weight"] = ["private remark", *map(str, range(799))]
    table[:600].to_csv(tmp_path / "train.csv", index=False)
    table[600:].drop(columns="outcome").to_csv(tmp_path / "test.csv", index=False)
    options = ("--target", "outcome", "--test", tmp_path / "test.csv", "--out", tmp_path / "eda")
    assert run_podium("eda", tmp_path / "train.csv", *options) == 0
    page = (tmp_path / "eda" / "index.html").read_text()
    assert page.index("Validate forward in time along paid") < page.index(">Columns</h2>")
    assert "Most values of weight are numbers" in page
    assert "&lt;script&gt;amount" in page
    for content in read_files(tmp_path / "eda").values():
        assert not any(text.encode() in content for text in ("example.org", "private remark", str(tmp_path)))
    assert "<script" not in page


ODD_TABLES = {
    "one row": (pd.DataFrame({"a": [1], "b": ["x"]}), []),
    "ten rows": (create_payments(80)[:10].assign(outcome=["a", "b"] * 5), ["--target", "outcome", "--time", "paid"]),
    "only a target": (create_visits()[["cost"]], ["--target", "cost"]),
    "only a time": (create_payments(400)[["paid", "outcome"]], ["--target", "outcome"]),
    "one time": (create_payments(400).assign(paid="2026-01-01"), ["--target", "outcome", "--time", "paid"]),
    "constants": (pd.DataFrame({"a": 1, "b": None, "y": [0, 1] * 50}), ["--target", "y"]),
    "missing times and labels": (
        create_payments(400).mask(np.random.default_rng(0).random((400, 7)) < 0.3),
        ["--target", "outcome", "--time", "paid"],
    ),
    "regression in time": (create_payments(400), ["--target", "amount", "--drop", "shop"]),
    "many classes": (create_payments(400), ["--target", "card", "--task", "classification", "--time", "none"]),
    "extreme values": (
        pd.DataFrame({"huge": 10.0 ** np.arange(-100, 100), "rare": [0] * 199 + [5], "y": np.arange(200) / 7}),
        ["--target", "y"],
    ),
}


@pytest.mark.slow
@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("has_test", [False, True])
@pytest.mark.parametrize("name", ODD_TABLES)
def test_any_table_gets_a_page(name, has_test, tmp_path, without_rendering):
    table, options = ODD_TABLES[name]
    table.to_csv(file := tmp_path / "table.csv", index=False)
    test_options = ["--test", file] if has_test else []
    assert run_podium("eda", file, "--out", tmp_path, *options, *test_options) == 0
    findings = read_findings(tmp_path)
    assert findings[0].startswith(f"The table has {len(table.dropna(how='all')):,} row")
    assert findings[-1].startswith("Validate")
    assert not any("nan" in finding.lower().split() for finding in findings)


@pytest.mark.slow
def test_the_written_notebook_runs_in_a_kernel_with_the_same_findings(tmp_path):
    create_visits().to_csv(tmp_path / "table.csv", index=False)
    directory = tmp_path / "out" / "eda"
    assert run_podium("eda", tmp_path / "table.csv", "--target", "cost", "--out", directory) == 0
    nbformat.validate(nbformat.read(directory / "index.ipynb", as_version=4))
    notebook = execute_notebook(Run("eda", directory / "index.ipynb", {}, directory), tmp_path / "rerun.ipynb")
    assert collect_output_metadata(notebook, "finding") == read_findings(directory)
