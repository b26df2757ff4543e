"""Create `tests/release/fixtures`: models, run records and examples as commit a81448d released them.

The script imports the library of that commit, so it runs against an export of it:

    mkdir /tmp/a81448d && git archive a81448d | tar -x -C /tmp/a81448d
    OMP_NUM_THREADS=1 PYTHONPATH=/tmp/a81448d/lib python tools/create_release_fixtures.py /tmp/a81448d OUTPUT_DIRECTORY

The committed fixtures stand for files on users' disks. Never recreate them to make a test pass. All rows are simulated.
"""

import argparse
import json
import os
import re
import shutil
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import podium
from podium.models.blend import Weighted, steady_blend
from podium.solutions.classifier import PodiumClassifier
from podium.solutions.own_table import plan, training
from podium.workflows.differences import difference
from podium.workflows.fit import fit
from podium.workflows.predict import predict, update
from podium.workflows.run import run_reports
from podium.workflows.runs import attach, record, runs
from podium.workflows.simulate import simulate
from podium.workflows.solve import solve

TARGET = "label"
BATCH_ROW_COUNT = 40
SECONDS_PER_DAY = 86_400
MAX_TREE_COUNT = 5


def simulate_payments(rng: np.random.Generator) -> pd.DataFrame:
    """Simulate payments whose hidden entity is `card` with the start day that `account_age` counts from."""
    row_count, entity_count = 1500, 170
    entity = rng.integers(entity_count, size=row_count)
    seconds = np.sort(rng.integers(60 * SECONDS_PER_DAY, size=row_count))
    amount = rng.lognormal(3.5, 0.8, row_count).round(2)
    is_fraudulent = (rng.random(entity_count) < 0.17)[entity] ^ (rng.random(row_count) < 0.02)
    return pd.DataFrame(
        {
            "payment": np.arange(row_count) + 1000,
            "seconds": seconds,
            "card": rng.integers(100, 112, entity_count)[entity],
            "account_age": seconds // SECONDS_PER_DAY + rng.integers(40, size=entity_count)[entity],
            "merchant": [f"m{number}" for number in rng.integers(15, size=row_count)],
            "terminal": rng.integers(70, size=row_count),
            "amount": amount,
            TARGET: (is_fraudulent | (amount > 160)).astype(int),
        }
    )


def simulate_sensor_events(rng: np.random.Generator) -> pd.DataFrame:
    """Simulate three classes with timestamps and no id, so that the history identifies rows by their content."""
    row_count = 500
    machine, load = rng.integers(25, size=row_count), rng.normal(size=row_count).round(2)
    minutes = np.sort(rng.integers(40 * 24 * 60, size=row_count))
    latent_score = rng.normal(size=25)[machine] + 0.7 * load + rng.normal(0, 0.4, row_count)
    return pd.DataFrame(
        {
            "timestamp": pd.Timestamp("2025-01-01") + pd.to_timedelta(minutes, unit="min"),
            "machine": [f"unit-{number}" for number in machine],
            "serviced": pd.Timestamp("2024-06-01") + pd.to_timedelta(rng.integers(200, size=row_count), unit="D"),
            "load": load,
            TARGET: pd.qcut(latent_score, 3, labels=["idle", "normal", "overheated"]).astype(str),
        }
    )


def simulate_products(rng: np.random.Generator) -> pd.DataFrame:
    """Simulate three classes with a text and a numeric column of high cardinality, which are target-encoded."""
    row_count = 700
    brand, supplier = rng.integers(50, size=row_count), rng.integers(130, size=row_count)
    weight = rng.normal(size=row_count).round(1)
    latent_score = rng.normal(size=50)[brand] + rng.normal(size=130)[supplier] + weight
    return pd.DataFrame(
        {
            "brand": pd.Series([f"b{number}" for number in brand]).mask(brand == 0),
            "supplier": pd.Series(supplier).mask(supplier < 3),
            "weight": weight,
            TARGET: np.array([10, 20, 30])[pd.qcut(latent_score, 3, labels=False)],
        }
    )


def simulate_ratings(rng: np.random.Generator) -> pd.DataFrame:
    """Simulate ordinal text labels whose order is not alphabetical."""
    row_count = 400
    quality, delay = rng.normal(size=(2, row_count)).round(1)
    latent_score = quality - 0.6 * delay + rng.normal(0, 0.5, row_count)
    labels = pd.qcut(latent_score, 4, labels=["poor", "fair", "good", "excellent"]).astype(str)
    return pd.DataFrame({"quality": quality, "delay": delay, TARGET: labels})


def simulate_customers(rng: np.random.Generator) -> pd.DataFrame:
    """Simulate a binary target with day-first dates, booleans, zero-padded codes, text, missing values and an id."""
    row_count = 500
    day, postcode, plan = (rng.integers(count, size=row_count) for count in (700, 6, 3))
    is_member, balance = rng.random(row_count) < 0.5, rng.lognormal(4, 0.6, row_count).round(2)
    branch = rng.integers(4, size=row_count)
    latent_score = day / 250 + postcode % 2 + (plan == 1) + is_member + balance / 50 + (branch == 2)
    return pd.DataFrame(
        {
            "customer": [f"{number:05}" for number in range(row_count)],
            "joined": (pd.Timestamp("2023-01-01") + pd.to_timedelta(day, unit="D")).strftime("%d/%m/%Y"),
            "is_member": is_member,
            "postcode": [f"{number * 7:04}" for number in postcode],
            "plan": pd.Series(np.array(["basic", "café, plus", "pro"])[plan]).mask(rng.random(row_count) < 0.05),
            "branch": branch,
            "balance": pd.Series(balance).mask(rng.random(row_count) < 0.1),
            "country": "NL",
            "comment": rng.choice(["a", "b"], row_count),
            TARGET: np.where(latent_score + rng.normal(0, 0.5, row_count) > 4.3, "yes", "no"),
        }
    )


MODELS: dict[str, tuple[Callable[[np.random.Generator], pd.DataFrame], dict[str, Any]]] = {
    "temporal": (
        simulate_payments,
        {"time": "seconds", "id": "payment", "entity": ["merchant"], "label_delay": "1d", "horizon": "7d"},
    ),
    "temporal_multiclass": (simulate_sensor_events, {"time": "timestamp", "entity": "machine"}),
    "multiclass": (simulate_products, {}),
    "ordinal": (simulate_ratings, {"ordinal": True}),
    "binary": (
        simulate_customers,
        {"id": "customer", "category": ["branch"], "drop": "comment", "keep": "balance", "threshold": 0.4, "seed": 3},
    ),
}


def limit_tree_count(booster: Any, factor: float) -> Any:
    """Replace the planner's scaling by `factor` with `MAX_TREE_COUNT` iterations, to keep the model files small."""
    return booster.set_params(trees=MAX_TREE_COUNT, learning_rate=0.3)


def fit_ranked_blend(*arguments: Any) -> Weighted:
    """Give the boosters the weights 1, 2, ..., so that every candidate is saved and affects the predictions."""
    weights = np.arange(1.0, len(steady_blend(*arguments).weights) + 1)
    return Weighted(weights / weights.sum())


def write_json(content: Any, path: Path) -> None:
    """Write `content` as indented JSON."""
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf8")


def create_model_fixture(name: str, directory: Path) -> None:
    """Train the model `name`, and write it to `directory` with its inputs and expected outputs."""
    simulate_table, options = MODELS[name]
    table, model_directory = simulate_table(np.random.default_rng(0)), directory / "model"
    training_rows, saved_update, later_update, input_rows = (
        table[: -3 * BATCH_ROW_COUNT],
        table[-3 * BATCH_ROW_COUNT : -2 * BATCH_ROW_COUNT],
        table[-2 * BATCH_ROW_COUNT : -BATCH_ROW_COUNT],
        table[-BATCH_ROW_COUNT:],
    )
    directory.mkdir(parents=True)
    training_rows.to_csv("train.csv", index=False)
    # Training rows are scored too: a temporal model must recognize them in its history.
    pd.concat([training_rows[-5:], input_rows]).drop(columns=TARGET).to_csv(directory / "input.csv", index=False)
    if name == "temporal":
        fit("train.csv", TARGET, model_directory, **options)
        (model_directory / "report.html").unlink()  # Large, and never read by podium.
    else:
        rows = pd.read_csv("train.csv", dtype={"customer": str, "postcode": str})
        PodiumClassifier(**options).fit(rows.drop(columns=TARGET), rows[TARGET]).save(model_directory)
    if "time" in options:
        saved_update.to_csv("saved_update.csv", index=False)
        update(model_directory, "saved_update.csv")
        later_update.to_csv(directory / "update.csv", index=False)
        updated_directory = shutil.copytree(model_directory, f"updated-{name}")
        update(updated_directory, directory / "update.csv")
        predict(updated_directory, directory / "input.csv", directory / "expected_after_update.csv")
        if "id" in options:
            late_labels = saved_update[[options["id"], TARGET]].assign(**{TARGET: 1 - saved_update[TARGET]})
            late_labels.to_csv(directory / "late_labels.csv", index=False)
            update(updated_directory, directory / "late_labels.csv")
            predict(updated_directory, directory / "input.csv", directory / "expected_after_late_labels.csv")
    predict(model_directory, directory / "input.csv", directory / "expected.csv")
    classifier = PodiumClassifier.load(model_directory)
    attributes = {"score": f"{classifier.score_:.4f}", "keys": list(classifier.keys_.index), "options": options}
    write_json(attributes, directory / "expected.json")


def create_record_fixture(directory: Path) -> None:
    """Add a record of every other kind to the `fit` record, and write what `runs` and `difference` return."""
    simulate("beeline", "contest", 150)
    solve("beeline-best", "contest", "solved", effort="quick")
    Path("starter.ini").write_text("[starter]\nnotebook = nbs/reports/starter.ipynb\n")
    run_reports(["starter"], parameters={"rows": "150"}, settings="starter.ini", out="site")
    table = pd.DataFrame({"row": range(5), "amount": 1.5, "hour": 3})
    record("ridge", [0.81, 0.8, 0.83], metric="auc", data=table[["row", "amount"]], parameters={"alpha": 1})
    tuned_id = record("tuned ridge", [0.83, 0.81, 0.86], metric="auc", data=table, parameters={"alpha": 0.1})
    record("neural net", [0.871, 0.866, 0.874], metric="auc", features=["hour"])
    attach(tuned_id, leaderboard=0.88, url="https://example.org/42", note="second submission")

    run_table = runs()
    run_table.to_csv(directory / "expected_runs.csv")
    run_ids = dict(zip(run_table["name"], run_table.index, strict=True))
    differences = []
    for names in [("baseline", "frequency codes"), ("ridge", "tuned ridge"), ("tuned ridge", "neural net")]:
        before, after = (run_ids[name] for name in names)
        differences.append({"before": before, "after": after, "text": str(difference(before, after))})
    write_json(differences, directory / "expected_differences.json")


def extract_examples(release_directory: Path, directory: Path) -> None:
    """Copy the runnable blocks of each documentation page, and the code cells of the tour and the starter."""
    directory.mkdir()
    pattern = re.compile(r"^(<!-- not run: .*? -->\n)?```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
    pages = {
        page.stem: [
            (language, code)
            for skip_marker, language, code in pattern.findall(page.read_text(encoding="utf8"))
            if language in ("sh", "python") and not skip_marker
        ]
        for page in [release_directory / "README.md", *release_directory.glob("docs/*.md")]
    }
    for name, notebook in {"tour": "nbs/index.ipynb", "starter": "nbs/reports/starter.ipynb"}.items():
        cells = json.loads((release_directory / notebook).read_bytes())["cells"]
        sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
        pages[name] = [("python", "\n\n".join(sources) + "\n")]
    for name, blocks in pages.items():
        if blocks:
            text = "".join(f"```{language}\n{code}```\n" for language, code in blocks)
            (directory / f"{name}.txt").write_text(text, encoding="utf8")


def main() -> None:
    """Create every fixture in a new output directory."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("release_directory", type=Path, help="an export of commit a81448d")
    parser.add_argument("output_directory", type=Path, help="must not exist")
    arguments = parser.parse_args()
    release_directory, output_directory = arguments.release_directory.resolve(), arguments.output_directory.resolve()
    if not Path(podium.__file__).resolve().is_relative_to(release_directory):
        parser.error(f"podium was imported from {podium.__file__}: set PYTHONPATH={release_directory / 'lib'}")
    if output_directory.exists():
        parser.error(f"output_directory {output_directory} exists")
    os.environ |= {"PODIUM_NO_CACHE": "1", "PODIUM_RUNS_DIR": str(output_directory / "records" / "store")}
    plan._hastened, training.steady_blend = limit_tree_count, fit_ranked_blend
    with TemporaryDirectory() as working_directory, chdir(working_directory):
        for name in MODELS:
            create_model_fixture(name, output_directory / "models" / name)
        create_record_fixture(output_directory / "records")
    extract_examples(release_directory, output_directory / "examples")
    for lock_file in list(output_directory.rglob(".lock")):
        lock_file.unlink()


if __name__ == "__main__":
    main()
