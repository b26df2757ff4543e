"""A new contest: loading its files, experiments on a `Solution`, their records, and the submission."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import median_absolute_error, roc_auc_score
from sklearn.model_selection import GroupKFold, KFold

from podium import Booster, Contest, PodiumError, Solution, record
from podium.data import load_contest
from podium.features import TargetCodes
from podium.selection import (
    SelectColumns,
    Trial,
    client_consistency,
    forward_selection,
    permutation_importance,
    recursive_elimination,
    time_consistency,
    train_test_distribution,
)
from podium.selection.trial import compute_concordance
from podium.solutions.submission import format_submission
from podium.tracking.listing import format_runs
from podium.validation import ForwardFolds, compare_results
from podium.workflows.differences import difference
from podium.workflows.runs import runs
from podium.workflows.solve import solve

STARTER = Path(__file__).parent.parent / "nbs" / "reports" / "starter.ipynb"
BOOSTER = Booster("lightgbm", trees=10, learning_rate=0.4, depth=3)
SOLUTION = Solution(name="prices", models=[BOOSTER], splitter=2, hidden=["uid", "date"])


@pytest.fixture(autouse=True)
def record_store(tmp_path, monkeypatch):
    monkeypatch.setenv("PODIUM_RUNS_DIR", str(tmp_path / "runs"))


def generate_contest(row_count=600):
    generator = np.random.default_rng(0)
    rows = pd.DataFrame(generator.normal(size=(row_count, 3)), columns=["size", "age", "noise"])
    rows = rows.assign(id=range(row_count), uid=generator.integers(30, size=row_count), date=range(row_count))
    prices = (1000 + 200 * rows["size"] - 100 * rows["age"] + generator.normal(0, 20, row_count)).round().astype(int)
    return Contest(rows, prices[: row_count - 100].rename("price"), "id")


CONTEST = generate_contest()


def test_solve_takes_a_solution_from_files_to_the_sample_format(tmp_path):
    CONTEST.train.assign(price=CONTEST.labels).to_csv(tmp_path / "train.csv", index=False)
    CONTEST.test.to_csv(tmp_path / "test.csv", index=False)
    sample = pd.DataFrame({"Id": CONTEST.test["id"][::-1], "SalePrice": 0})
    sample.to_csv(tmp_path / "sample_submission.csv", index=False)
    result = solve(SOLUTION.replace(splitter=None), tmp_path, tmp_path / "out")
    submission = pd.read_csv(tmp_path / "out" / "submission.csv")
    assert list(submission) == ["Id", "SalePrice"]
    assert submission["Id"].tolist() == sample["Id"].tolist()
    assert submission["SalePrice"].corr(CONTEST.test["size"][::-1].reset_index(drop=True)) > 0.8
    assert json.loads((tmp_path / "out" / "run.json").read_bytes())["metric"] == result.validation.metric == "rmse"


@pytest.mark.parametrize(
    ("test", "sample", "expected"),
    [
        ("x\n5\n6\n", "ImageId,Label\n1,0\n2,0\n", {"ImageId": [1, 2], "Label": [0.25, 0.75]}),
        ("x,id\n5,007\n6,008\n", "id,y\n008,no\n007,no\n", {"id": ["008", "007"], "y": [1, 0]}),
        ("x,row_id\n5,3\n6,4\n", None, {"row_id": [3, 4], "y": [0.25, 0.75]}),
        ("x\n5\n6\n", "y\n0\n0\n", {"y": [0.25, 0.75]}),
        ("x,id\n5,1\n6,2\n", "id,c1,c0\n1,0,0\n2,0,0\n", {"id": [1, 2], "c1": [0.25, 0.75], "c0": [0.75, 0.25]}),
    ],
)
def test_the_submission_follows_the_sample(tmp_path, test, sample, expected):
    (tmp_path / "train.csv").write_text("x,y\n1,0\n2,1\n")
    (tmp_path / "test.csv").write_text(test)
    if sample:
        (tmp_path / "sample_submission.csv").write_text(sample)
    contest = load_contest(tmp_path)
    predictions = pd.DataFrame([[0.75, 0.25], [0.25, 0.75]], pd.Index(contest.test[contest.id_column]))
    assert format_submission(predictions, contest, "auc").to_dict("list") == expected


@pytest.mark.parametrize(
    ("train", "sample", "message"),
    [
        ("x,y,z\n1,0,0\n2,1,1\n", "id,p\n1,0\n", "these are y, z"),
        ("x,y\n1,0\n2,1\n", "id,y\n2,0\n", "no row for the id 1"),
    ],
)
def test_inconsistent_files_are_refused_at_loading(tmp_path, train, sample, message):
    for name, text in {"train": train, "test": "id,x\n1,5\n", "sample_submission": sample}.items():
        (tmp_path / f"{name}.csv").write_text(text)
    with pytest.raises(PodiumError, match=message):
        load_contest(tmp_path)


def test_a_wrong_metric_or_parameter_is_refused_before_training(monkeypatch):
    monkeypatch.delattr(Booster, "_train")
    with pytest.raises(PodiumError, match="Unknown metric 'gini'"):
        SOLUTION.replace(metric="gini")
    with pytest.raises(PodiumError, match="distinct numbers"):
        SOLUTION.replace(metric="log_loss").run(CONTEST)
    with pytest.raises(PodiumError, match="Did you mean 'depth'"):
        SOLUTION.tune(CONTEST, {"dept": [1, 2]})


def test_with_parameters_changes_the_models_that_have_the_name():
    solution = SOLUTION.replace(models=[BOOSTER, BOOSTER, Ridge()])
    changed = solution.with_parameters(max_depth=7).with_parameters(0, trees=3).with_parameters(2, alpha=5)
    first, second, ridge = changed.models
    assert (first.trees, second.trees, ridge.alpha) == (3, 10, 5)
    assert second.resolve_parameters().native == {"max_depth": 7}
    assert BOOSTER.depth == 3


def test_tuning_scores_as_a_run_does_and_sees_no_hidden_column(monkeypatch):
    seen_columns = set()
    fit = Booster.fit
    monkeypatch.setattr(
        Booster, "fit", lambda self, X, *args, **kwargs: seen_columns.update(X) or fit(self, X, *args, **kwargs)
    )
    tuning = SOLUTION.with_parameters(trees=1).tune(CONTEST, {"trees": [2, 10], "row_share": (0.8, 1.0)}, trial_count=3)
    assert seen_columns == {"size", "age", "noise"}
    assert tuning.trials.index[-1] == 0
    assert tuning.best.run(CONTEST).score.value == pytest.approx(tuning.trials["score"].iloc[0])


def test_a_selector_gets_hidden_columns_that_no_other_step_sees():
    solution = SOLUTION.replace(transformer=TargetCodes(max_cardinality=10, ordinal=True), group_column="uid")
    selected = solution.with_selector(time_consistency, keep=2, time="date").run(CONTEST)
    assert set(selected.model_features) == {"size", "age"}
    direct = SOLUTION.replace(transformer=SelectColumns(permutation_importance, keep=1, time="date"))
    assert direct.run(CONTEST).model_features == ["size"]


@pytest.mark.slow
def test_a_selector_gets_the_test_rows_and_keeps_a_visible_time():
    solution = SOLUTION.replace(hidden=[], splitter=ForwardFolds("date", [(2, 0, 1)]))
    contest = Contest(CONTEST.rows.assign(later=CONTEST.rows["date"]), CONTEST.labels, "id")
    features = solution.with_selector(train_test_distribution, keep=4).run(contest).model_features
    assert set(features) == {"size", "age", "noise", "uid", "date"}


@pytest.mark.parametrize(
    "selector", [forward_selection, recursive_elimination, permutation_importance, time_consistency]
)
@pytest.mark.slow
def test_selectors_rank_the_signal_of_a_regression_first(selector):
    trial = Trial(CONTEST.train.drop(columns="id"), CONTEST.labels, time="date", entity="uid", model=BOOSTER)
    assert selector(trial, 2).columns == ["size", "age"]


@pytest.mark.slow
def test_client_consistency_rejects_an_id_proxy_of_a_regression():
    effects = np.random.default_rng(0).normal(0, 1000, 30)[CONTEST.train["uid"]]
    table = CONTEST.train[["uid", "noise"]].assign(proxy=CONTEST.train["uid"].astype("str"))
    model = Booster("lightgbm", 10, native={"min_data_in_leaf": 2, "min_data_per_group": 2, "cat_smooth": 1})
    trial = Trial(table, CONTEST.labels + effects, entity="uid", model=model)
    assert client_consistency(trial).table["score"].idxmax() == "proxy"


def test_the_concordance_of_two_values_is_the_auc():
    targets, predictions = np.random.default_rng(0).integers([[2], [5]], size=(2, 200))
    assert compute_concordance(targets, predictions) == pytest.approx(roc_auc_score(targets, predictions))


@pytest.mark.parametrize("splitter", [None, GroupKFold(2)])
@pytest.mark.slow
def test_folds_keep_groups_whole(splitter):
    rows = SOLUTION.replace(splitter=splitter, group_column="uid").run(CONTEST).validation.rows
    assert (rows.groupby("cluster")["fold"].nunique() == 1).all()


def test_records_say_what_changed_without_being_told():
    base = SOLUTION.with_feature("ratio", lambda table: table["size"] / 2)
    variants = {
        "same": SOLUTION.with_feature("ratio", lambda table: table["size"] / 2),
        "deeper": base.with_parameters(depth=5),
        "edited": SOLUTION.with_feature("ratio", lambda table: table["size"] / 3),
        "shuffled": base.replace(splitter=KFold(2, shuffle=True, random_state=0)),
        "selected": base.with_selector(permutation_importance, keep=2),
    }
    base_id = record("prices", base.run(CONTEST))
    changes = {name: difference(base_id, record("prices", variant.run(CONTEST))) for name, variant in variants.items()}
    assert changes["same"].changed == {}
    assert changes["deeper"].changed == {"model 1.depth": (3, 5)}
    assert changes["deeper"].pairing == "paired row by row"
    assert list(changes["edited"].changed) == ["steps.ratio"]
    assert changes["shuffled"].changed["splitter.shuffle"] == (None, True)
    assert (changes["selected"].added, "noise" in changes["selected"].removed) == ([], True)
    listing = format_runs(runs())
    assert "model 1.depth=5" in listing
    assert "learning_rate" not in listing


@pytest.mark.slow
def test_a_custom_metric_with_weights_is_recorded_and_sorted_by_its_direction():
    def spread(y_true, y_pred, sample_weight=None):
        return median_absolute_error(y_true, y_pred, sample_weight=sample_weight)

    contest = generate_contest(200)
    solution = SOLUTION.replace(metric=spread, weight_column="uid", splitter=[(np.arange(60), np.arange(60, 100))])
    results = [solution.with_parameters(trees=trees).run(contest) for trees in (1, 10)]
    expected = spread(contest.labels[60:], results[0].validation.probabilities, contest.train["uid"][60:])
    assert results[0].score.value == pytest.approx(expected)
    run_ids = [record("prices", result) for result in results]
    assert runs(sort="score").index.tolist() == run_ids[::-1]
    assert difference(*run_ids).change.value < 0


@pytest.mark.slow
def test_compare_results_knows_that_a_lower_loss_is_better():
    results = {trees: SOLUTION.with_parameters(trees=trees).run(CONTEST) for trees in (3, 1, 10)}
    assert compare_results(results)["verdict"].to_dict() == {10: "better", 3: "baseline", 1: "worse"}


def test_the_time_column_is_the_date_in_which_the_test_rows_are_later(tmp_path):
    (tmp_path / "train.csv").write_text("born,sold,y\n1990-01-01,2024-01-01,0\n1970-01-01,2024-02-01,1\n")
    (tmp_path / "test.csv").write_text("born,sold\n1980-01-01,2024-03-01\n")
    assert load_contest(tmp_path).find_time_column() == "sold"
    assert load_contest(tmp_path).without_test().find_time_column() is None


def write_contest_files(directory, case):
    "Rows whose target follows `size`. The test rows are later or from other shops, as `case` says."
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"id": range(600), "size": generator.normal(size=600)})
    table["color"] = generator.choice(["red", "blue"], 600)
    signal = table["size"] + generator.normal(0, 0.3, 600)
    if case == "time":
        table["date"] = pd.date_range("2024-01-01", periods=600)
    else:
        table["shop_id"] = table["id"] // 5
    table["y"] = np.exp(signal).round(2) if case == "time" else np.where(signal > 0, "yes", "no")
    table[:450].to_csv(directory / "train.csv", index=False)
    table[450:].drop(columns="y").to_csv(directory / "test.csv", index=False)
    return table[450:].reset_index(drop=True)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["time", "group"])
def test_the_starter_chooses_its_folds_and_writes_a_submission(tmp_path, case):
    test = write_contest_files(tmp_path, case)
    namespace = {}
    for cell in json.loads(STARTER.read_bytes())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
        if cell["id"] == "parameters":
            namespace.update(data=str(tmp_path), output_directory=str(tmp_path / "out"), trees=30, depth=3)
    assert namespace[case] == {"time": "date", "group": "shop_id"}[case]
    assert namespace[case] not in namespace["final"].model_features
    submission = pd.read_csv(tmp_path / "out" / "submission.csv")
    assert submission["id"].equals(test["id"])
    assert submission["y"].corr(test["size"], method="spearman") > 0.85
