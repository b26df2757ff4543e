"""Users' names and values break nothing, run nowhere, and reach no page that they should not."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from processes import read_files, run_podium
from synthetic import create_payments
from test_site import skip_execution

from podium.data.tables import read_table

NAMES = {"card": 'card "{0}", [1]', "age": "возраст: $\\age$", "shop": "<script>店</script>", "amount": "=SUM(A1)"}
LABELS = {"fraud": "=1+1, <img src=x> $\\b$", "legitimate": "{正直}"}
EMAIL_ADDRESS = "private.person@example.org"


def test_odd_names_labels_and_ids_go_through_fit_and_predict(tmp_path):
    table = create_payments(600).replace({"outcome": LABELS, "shop": {"web": EMAIL_ADDRESS}}).rename(columns=NAMES)
    table["ref"] = [f'{"=@+-"[n % 4]}{n},"{{x}}"' for n in table.index]
    table.to_csv(file := tmp_path / "{my} $table.csv", index=False)
    model = tmp_path / "{model} $1"
    assert run_podium("fit", file, "--target", "outcome", "--id", "ref", "--time", "paid", "--out", model) == 0
    page = (model / "report.html").read_text()
    assert not any(text in page for text in ("<script", "<img src=x", EMAIL_ADDRESS, str(tmp_path), table.ref[5]))
    assert "&lt;script&gt;店" in page

    for name in ("scores.csv", "scores.xlsx"):
        assert run_podium("predict", model, file, "--out", tmp_path / name) == 0
        scores = read_table(tmp_path / name)
        assert scores.ref.tolist() == table.ref.tolist()
        assert set(scores.prediction) == set(LABELS.values())
    assert b"<f" not in zipfile.ZipFile(tmp_path / "scores.xlsx").read("xl/worksheets/sheet1.xml")


def insert_address_in_ieee(directory):
    for file, column in [("transaction", "P_emaildomain"), ("transaction", "card4"), ("identity", "DeviceInfo")]:
        for side in ("train", "test"):
            table = pd.read_csv(path := directory / f"{side}_{file}.csv", dtype=str)
            table.assign(**{column: table[column].mask(table.index % 3 == 0, EMAIL_ADDRESS)}).to_csv(path, index=False)


def insert_address_in_beeline(directory):
    for side in ("train", "test"):
        table = pd.read_csv(path := directory / f"{side}.csv", dtype=str)
        odd = {
            "mail": np.where(table.index % 3, EMAIL_ADDRESS, "other"),
            "<b>$\\x$": table.get("y", table.x8)[::-1].to_numpy(),
        }
        table.assign(**odd).to_csv(path, index=False)


@pytest.mark.slow
@pytest.mark.parametrize("run", ["beeline-eda", "ieee-eda", "ieee-clients", "ieee-first-xgb", "beeline-first"])
def test_a_private_address_reaches_no_page(run, tmp_path, monkeypatch):
    contest, data = run.partition("-")[0], tmp_path / "private"
    assert run_podium("simulate", contest, "--out", data, "--rows", 1500) == 0
    (data / "simulated_truth.csv").unlink()
    {"ieee": insert_address_in_ieee, "beeline": insert_address_in_beeline}[contest](data)
    # Text in a figure cannot be searched for afterwards, so the kernel notes each one that it draws.
    (startup := tmp_path / "ipython" / "profile_default" / "startup").mkdir(parents=True)
    (startup / "watch.py").write_text(TEXT_LOGGER.format(log=str(text_log := tmp_path / "text_log.txt")))
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    assert run_podium("run", run, "-p", "data", data, "--out", tmp_path / "site") == 0

    published = {name: text for name, text in read_files(tmp_path / "site").items() if name != f"{run}.ipynb"}
    assert len(text_log.read_text().splitlines()) > 20
    for name, text in (published | {"figures": text_log.read_bytes()}).items():
        assert b"private.person" not in text, name
        assert str(tmp_path).encode() not in text, name
    assert b"<b>" not in published[f"{run}.html"]


TEXT_LOGGER = """
from matplotlib.text import Text

def _draw(self, renderer, draw=Text.draw):
    with open({log!r}, "a") as log:
        print(self.get_text(), file=log)
    draw(self, renderer)

Text.draw = _draw
"""


@pytest.mark.parametrize("labels", [("1.1", "1.10"), ("true", "false"), ("+1", "-1"), ("2024-01-01", "2024-02-01")])
def test_labels_keep_their_text_and_dates_may_lie_far_off(labels, tmp_path, monkeypatch):
    monkeypatch.setattr("papermill.execute_notebook", skip_execution)
    table = create_payments(300)[["paid", "amount"]].assign(ends=["9999-12-31", "0001-01-01", "2026-03-01"] * 100)
    table.assign(y=np.where(table.amount > 20 * np.random.default_rng(0).lognormal(size=300), *labels)).to_csv(
        file := tmp_path / "t.csv"
    )
    assert run_podium("fit", file, "--target", "y", "--time", "paid", "--out", tmp_path) == 0
    assert run_podium("update", tmp_path, file) == 0
    assert run_podium("predict", tmp_path, file, "--out", tmp_path / "scores.csv") == 0
    scores = pd.read_csv(tmp_path / "scores.csv", dtype=str)
    assert set(scores.prediction) == set(labels)
    assert set(scores.columns[2:]) == {f"p_{label}" for label in labels}
