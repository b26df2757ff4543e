"""Solutions as values: no leaks, reported changes, scikit-learn models and edge cases."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from podium import Solution
from podium.core.errors import PodiumError
from podium.data.contest import Contest
from podium.models.booster import Booster
from podium.solutions.beeline_best import beeline_best
from podium.solutions.beeline_first import beeline_first
from podium.solutions.ieee_first_xgb import ieee_first_xgb
from podium.validation.comparison import compare
from podium.workflows.simulate import simulated


@pytest.fixture(scope="module")
def payments():
    return simulated("ieee", rows=2000, load=ieee_first_xgb().load)


@pytest.fixture(scope="module")
def subscribers():
    return simulated("beeline", rows=300)


FRAUD_SOLUTION = ieee_first_xgb("quick").replace(models=[Booster("xgboost", 40, 0.5, depth=3, patience=3, watch="auc")])


@pytest.mark.parametrize(
    ("solution", "data"),
    [(FRAUD_SOLUTION, "payments"), (beeline_best("quick"), "subscribers"), (beeline_first("quick"), "subscribers")],
)
def test_a_held_out_label_never_reaches_its_own_prediction(solution, data, request):
    contest = request.getfixturevalue(data)
    before = solution.run(contest).validation
    scored = ((before.rows.fold == 1) & (before.rows.half == 0)).to_numpy()
    positions = contest.train_ids.get_indexer(before.rows.index[scored])
    labels = contest.labels.copy()
    labels.iloc[positions] = np.random.default_rng(0).permutation(labels.iloc[positions])
    after = solution.run(replace(contest, labels=labels)).validation
    assert not after.rows.label.equals(before.rows.label)
    pd.testing.assert_frame_equal(after.probabilities[scored], before.probabilities[scored])


def test_validation_is_indexed_by_id_and_seed_determines_predictions(payments):
    bagged = FRAUD_SOLUTION.replace(models=[Booster("xgboost", 5, row_share=0.5)])
    first, again, other = (bagged.replace(seed=seed).run(payments) for seed in (1, 1, 2))
    assert first.validation.rows.label.sort_index().equals(payments.labels.set_axis(payments.train_ids).rename("label"))
    assert first.predictions.equals(again.predictions)
    assert not first.predictions.equals(other.predictions)


def test_compare_detects_gain_from_leaked_target(payments):
    labels = payments.labels.reindex(payments.rows.index)
    plain = FRAUD_SOLUTION.run(payments)
    leaking = FRAUD_SOLUTION.with_feature("answer", lambda table: labels).run(payments)
    assert leaking.score.value > 0.999
    assert compare(plain, leaking).low > 0
    with pytest.raises(PodiumError, match="different folds"):
        compare(plain, FRAUD_SOLUTION.replace(splitter=KFold(3, shuffle=True, random_state=0)).run(payments))
    with pytest.raises(PodiumError, match="different data"):
        compare(plain, FRAUD_SOLUTION.run(replace(payments, rows=payments.rows.assign(C1=0))))


def test_new_feature_gets_raw_columns_and_must_align_with_rows(payments):
    features = FRAUD_SOLUTION.with_feature("mine", lambda table: table.card1 + 0 * table.uid).features(payments)
    assert features.mine.tolist() == payments.rows.card1.tolist() != features.card1.tolist()
    for name, make in (("cents", lambda t: t.card1), ("short", lambda t: t.groupby("uid").card1.mean())):
        with pytest.raises(PodiumError, match=name):
            FRAUD_SOLUTION.with_feature(name, make).features(payments)


def test_without_any_client_averaging_changes_nothing(payments):
    contest = replace(payments, rows=payments.rows.assign(D1=np.nan))
    assert (
        FRAUD_SOLUTION.run(contest)
        .predictions[1]
        .equals(FRAUD_SOLUTION.without("Client averaging").run(contest).predictions[1])
    )


def test_beeline_first_applies_the_published_thresholds():
    rows = pd.DataFrame(
        {
            "ID": range(400),
            "x8": [-85.0, -3.0, 3.0, np.nan] + [0.0] * 396,
            "x31": [-170.0, 0.0] + [5.0] * 398,
            "x40": [0.0, np.nan] + [7.0] * 398,
            "x0": ["two"] * 2 + ["three"] * 3 + [None] * 5 + ["common"] * 390,
            "x2": ["once", None] + ["common"] * 398,
            "x55": [0.9, 0.89, 0.05, 0.051, np.nan] + [0.5] * 395,
        }
    )
    features = beeline_first().features(Contest(rows, pd.Series([0, 1] * 100), "ID"))
    flagged = {name: list(features.index[features[name] == 1]) for name in features}
    assert flagged["x8_outlier"] == flagged["x31_outlier"] == flagged["x40_zero"] == flagged["mostly_x55"] == [0]
    assert flagged["no_x55"] == [2]
    assert features.x8[:4].tolist() == [0, 0, 1, 0.5]
    assert (flagged["x0=Rare"], flagged["x0=three"], len(flagged["x0=Missing"])) == ([0, 1], [2, 3, 4], 5)
    assert (flagged["x2=once"], features.filter(like="x2=").loc[1].sum()) == ([0], 0)


def test_beeline_first_adds_26_learnt_columns_and_keeps_120(subscribers):
    result = beeline_first("quick").replace(models=[Booster(trees=1)]).run(subscribers)
    column_counts = [len(part.get_feature_names_out()) for _, part in result.fits[0].transformer.steps]
    assert column_counts == [len(result.features) + 1, len(result.features) + 1 + 25, 120]


def build_edge_case(case):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"ID": range(400), "age": rng.normal(size=400), "job": rng.choice(["a", "b"], 400)})
    y = pd.Series(10 * np.digitize(rows.age[:300], [-0.5, 0.5]))
    match case:
        case "a class with one row":
            y[0] = 70
        case "two classes":
            y = y.clip(upper=10)
        case "an all-missing column":
            rows = rows.assign(nothing=np.nan, no_text=pd.Series(dtype="str"))
        case "a category seen only in test":
            rows.loc[300:, "job"] = "new"
        case "no text":
            rows = rows.drop(columns="job")
        case "only text":
            rows["age"] = rows.age.round(1).astype("str")
        case "Beeline's names for other things":
            rows = rows.assign(x8=rows.job, x2=rows.age, x55=100 * rng.random(400), x3=rows.ID.astype("str"))
        case "awkward names":
            rows = rows.assign(regression=rows.age * 9).rename(columns={"age": "self", "job": "a, [b]"})
        case "an x8 that is no year":
            rows = rows.assign(x8=rows.age - 50).drop(columns="age")
    return Contest(rows, y, "ID")


@pytest.mark.parametrize("solution", [beeline_first, beeline_best])
@pytest.mark.parametrize(
    "case",
    [
        "a class with one row",
        "two classes",
        "an all-missing column",
        "a category seen only in test",
        "no text",
        "only text",
        "Beeline's names for other things",
        "awkward names",
        "an x8 that is no year",
    ],
)
def test_edge_case_tables_are_predicted(solution, case):
    contest = build_edge_case(case)
    recipe = solution("quick")
    result = recipe.replace(models=[model.set_params(trees=25) for model in recipe.models]).run(contest)
    assert list(result.predictions) == sorted(set(contest.labels))
    assert np.allclose(result.predictions.sum(axis=1), 1)
    assert recipe.submit(result.predictions).ID.tolist() == list(range(300, 400))
    assert result.score.value > 0.85


@pytest.fixture(scope="module")
def text_contest():
    "A contest whose label depends on a text column and on its missing values, and the labels of its test rows."
    rng = np.random.default_rng(0)
    job = pd.Series(rng.choice(["clerk", "farmer", "nurse", "pilot"], 400)).mask(rng.random(400) < 0.2)
    labels = (job.isna() | (job == "farmer")).astype(int)
    noise = pd.Series(rng.normal(size=400)).mask(rng.random(400) < 0.2)
    job[399] = "unseen"
    return Contest(pd.DataFrame({"ID": range(400), "job": job, "noise": noise}), labels[:300], "ID"), labels[300:]


def build_solution(model, seed=0):
    return Solution(name="test", load=None, models=[model], splitter=KFold(2), metric="auc", submit=None, seed=seed)


@pytest.mark.parametrize(
    "model",
    [RandomForestClassifier(5), make_pipeline(StandardScaler(), LogisticRegression()), LinearSVC()],
    ids=["forest", "pipeline", "no predict_proba"],
)
def test_sklearn_model_learns_from_text_with_missing_values(model, text_contest):
    contest, test_labels = text_contest
    result = build_solution(model).run(contest)
    assert result.score.low > 0.8
    assert roc_auc_score(test_labels, result.predictions[1]) > 0.8
    assert np.allclose(result.predictions.sum(axis=1), 1)


def test_model_keeps_its_own_random_state(text_contest):
    def predict(random_state, seed):
        booster = Booster("lightgbm", trees=3, row_share=0.5, random_state=random_state)
        return build_solution(booster, seed).run(text_contest[0]).predictions

    (forest,) = build_solution(RandomForestClassifier(random_state=7)).learner.clone_models()
    assert forest.random_state == 7
    assert predict(random_state=7, seed=0).equals(predict(random_state=0, seed=7))
    assert not predict(random_state=7, seed=0).equals(predict(random_state=8, seed=0))
