"""`PodiumRegressor` and `podium fit` on a quantity: the task, intervals, leakage, weights and the saved model."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from processes import run_podium
from sklearn.metrics import f1_score, mean_absolute_error, r2_score
from sklearn.utils.estimator_checks import check_estimator

from podium import PodiumClassifier, PodiumError, PodiumRegressor
from podium.automl import fitting, preparation
from podium.automl.intervals import IntervalModel
from podium.automl.options import Options
from podium.automl.preparation import prepare_table
from podium.workflows import fit

pytestmark = [pytest.mark.filterwarnings("ignore::UserWarning"), pytest.mark.usefixtures("small_portfolio")]


def create_flats(row_count=3000, seed=0):
    rng = np.random.default_rng(seed)
    flats = pd.DataFrame(
        {"area": rng.lognormal(4, 0.6, row_count).round(1), "district": rng.choice(["centre", "suburb"], row_count)}
    )
    rent = flats.area * np.where(flats.district == "centre", 20, 12) * rng.lognormal(0, 0.25, row_count)
    return flats, rent.round(2).rename("rent")


FLATS, RENT = create_flats()
NEW_FLATS, NEW_RENT = create_flats(seed=1)
RANKS = RENT.rank(pct=True)


@pytest.fixture(autouse=True)
def without_report(monkeypatch):
    monkeypatch.setattr(fit, "write_model_report", lambda directory: None)


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (RENT, {}, "regression"),
        (RENT.round().astype(int), {}, "regression"),
        (RENT.map("${:,.2f}".format), {}, "regression"),
        (np.ceil(39 * RANKS), {}, "regression"),
        (np.ceil(39 * RANKS), {"ordinal": True}, "classification"),
        (np.ceil(26 * RANKS) * 11 % 26, {}, "classification"),
        (np.ceil(7 * RANKS), {}, "classification"),
        (np.ceil(5 * RANKS), {"task": "regression"}, "regression"),
        (np.ceil(5 * RANKS), {"metric": "MAE"}, "regression"),
    ],
)
def test_task_follows_the_options_or_the_values(labels, options, expected):
    assert prepare_table(FLATS, labels, Options(**options)).target.task == expected


NOISE = {
    "constant": lambda rng, mean: mean + rng.normal(0, 5, len(mean)),
    "proportional": lambda rng, mean: mean * rng.lognormal(0, 0.6, len(mean)),
    "skewed": lambda rng, mean: mean + np.sqrt(mean) * (rng.exponential(size=len(mean)) - 1),
    "decreasing": lambda rng, mean: mean + rng.standard_t(3, len(mean)) * 100 / mean,
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("row_count", [300, pytest.param(5000, marks=pytest.mark.slow)])
def test_intervals_cover_new_rows_at_every_size_of_prediction(noise, row_count):
    rng = np.random.default_rng(0)
    coverages = []
    for _ in range(10):
        predictions = rng.lognormal(4, 1, row_count + 2000)
        values = NOISE[noise](rng, predictions)
        lower, upper = IntervalModel.fit(predictions[2000:], values[2000:]).predict_bounds(predictions[:2000]).T
        is_covered = (lower <= values[:2000]) & (values[:2000] <= upper)
        coverages.append(is_covered[np.argsort(predictions[:2000])].reshape(4, -1).mean(axis=1))
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.015)
    assert np.mean(coverages, axis=0) == pytest.approx([0.9] * 4, abs=0.05)


@settings(max_examples=15)
@given(st.lists(st.tuples(*[st.floats(-1e9, 1e9, width=32)] * 2), min_size=1, max_size=8), st.integers(1, 100))
def test_interval_is_finite_and_holds_its_prediction(pairs, repeat_count):
    predictions, values = np.array(pairs * repeat_count).T
    lower, upper = IntervalModel.fit(predictions, values).predict_bounds(2 * predictions).T
    assert np.isfinite([lower, upper]).all()
    assert (lower <= 2 * predictions).all() and (upper >= 2 * predictions).all()


def test_commands_write_predictions_with_intervals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FLATS.assign(rent=RENT).to_csv("flats.csv", index=False, sep=";", decimal=",")
    NEW_FLATS.to_csv("new.csv", index=False)
    assert run_podium("fit", "flats.csv", "--target", "rent", "--metric", "mae", "--out", "model") == 0
    for _ in range(2):
        assert run_podium("predict", "model", "new.csv", "--out", "rents.csv") == 0
    rents = pd.read_csv("rents.csv")
    assert list(rents) == ["row", "prediction", "lower", "upper"]
    is_covered = NEW_RENT.between(rents.lower, rents.upper)
    assert is_covered.groupby(pd.qcut(rents.prediction, 3)).mean().tolist() == pytest.approx([0.9] * 3, abs=0.04)
    record = json.loads((tmp_path / "model" / "run.json").read_text())
    assert record["metric"] == "mae"
    assert record["score"]["value"] == pytest.approx(mean_absolute_error(NEW_RENT, rents.prediction), rel=0.15)

    regressor = PodiumRegressor.load("model")
    np.testing.assert_allclose(regressor.predict_interval(NEW_FLATS), rents[["lower", "upper"]])
    assert regressor.leaderboard_.index[-1] == "Mean"
    totals = regressor.explain(NEW_FLATS[:50]).groupby("row").contribution.sum()
    np.testing.assert_allclose(totals, rents.prediction[:50], rtol=1e-4)
    with pytest.raises(PodiumError, match=r"regression model. Load it with PodiumRegressor\.load"):
        PodiumClassifier.load("model")


@pytest.mark.slow
@pytest.mark.parametrize("shift", [0, -1000])
def test_only_a_target_that_was_negative_has_negative_bounds(shift):
    regressor = PodiumRegressor().fit(FLATS[:600], (RENT[:600] - 800).clip(lower=0) + shift)
    assert (regressor.predict_interval(NEW_FLATS).min() < 0) == (shift < 0)
    assert (regressor.predict(NEW_FLATS).min() < 0) == (shift < 0)


@pytest.mark.parametrize(
    "copy", [RENT, 0.92 * RENT + 5, -RENT, np.log(RENT), (RENT / 100).round(), RENT.mask(RENT.index % 4 == 0)]
)
def test_copy_of_the_target_is_refused_unless_it_is_kept(copy):
    with pytest.raises(PodiumError, match="leakage: column other"):
        prepare_table(FLATS.assign(other=copy), RENT, Options())
    assert "other" in prepare_table(FLATS.assign(other=copy), RENT, Options(keep="other")).rows


@pytest.mark.slow
def test_exact_formula_is_refused_and_a_close_predictor_is_not():
    flats = FLATS[:600]
    with pytest.raises(PodiumError, match=r"exactly from (area \* rate|rate \* area)"):
        PodiumRegressor().fit(flats.assign(rate=RENT / flats.area), RENT[:600])
    last_year = RENT[:600] * np.random.default_rng(0).normal(1, 0.01, 600)
    assert PodiumRegressor().fit(flats.assign(last_year=last_year), RENT[:600]).feature_importances_[-1] > 0.5


@pytest.mark.slow
def test_weights_choose_between_two_populations():
    """Every second row has three times the rent, and no weight."""
    weights = FLATS.index.to_series() % 2
    rent = RENT.where(weights > 0, 3 * RENT)
    by_column = PodiumRegressor(weight="exposure").fit(FLATS.assign(exposure=weights), rent)
    by_argument = PodiumRegressor().fit(FLATS, rent, sample_weight=100 * weights)
    np.testing.assert_allclose(by_column.predict(NEW_FLATS), by_argument.predict(NEW_FLATS))
    assert r2_score(NEW_RENT, by_column.predict(NEW_FLATS)) > 0.6
    assert by_column.score_.value < RENT.std()
    assert NEW_RENT.between(*by_column.predict_interval(NEW_FLATS).T).mean() == pytest.approx(0.9, abs=0.04)
    assert by_column.roles_["exposure"] == "weight"


@pytest.mark.slow
def test_metric_sets_the_threshold_and_the_reported_score():
    labels, new_labels = (
        np.where(rent * np.random.default_rng(5).lognormal(0, 1, 3000) > 3000, "dear", "fair")
        for rent in (RENT, NEW_RENT)
    )
    by_f1 = PodiumClassifier(metric="f1").fit(FLATS, labels)
    by_accuracy = PodiumClassifier(metric="accuracy").fit(FLATS, labels)
    scores = [f1_score(new_labels, model.predict(NEW_FLATS), pos_label="dear") for model in (by_f1, by_accuracy)]
    assert scores[0] > scores[1] + 0.05
    assert by_f1.score_.value == pytest.approx(scores[0], abs=0.05)
    assert by_accuracy.score_.value == pytest.approx((by_accuracy.predict(NEW_FLATS) == new_labels).mean(), abs=0.03)
    assert by_f1.predict_proba(NEW_FLATS)[:, 0].mean() == pytest.approx((new_labels == "dear").mean(), abs=0.03)


@pytest.mark.slow
def test_function_is_the_metric_until_the_model_is_saved(tmp_path):
    regressor = PodiumRegressor(metric=r2_score).fit(FLATS, RENT)
    assert regressor.score_.value == pytest.approx(r2_score(NEW_RENT, regressor.predict(NEW_FLATS)), abs=0.08)
    regressor.save(tmp_path)
    np.testing.assert_allclose(PodiumRegressor.load(tmp_path).predict(NEW_FLATS), regressor.predict(NEW_FLATS))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (RENT.astype("str").mask(RENT.index == 4, "high"), {}, "data row 5: expected a number"),
        (RENT.mask(RENT.index == 4, np.inf), {}, "data row 5: expected a finite number"),
        (0 * RENT, {"task": "regression"}, "at least two values"),
        (RENT - 1000, {"metric": "rmsle"}, "(?i)rmsle"),
        (RENT, {"metric": "rmes"}, "Did you mean 'rmse'"),
        (RENT, {"task": "regression", "metric": "auc"}, "is for regression, and `metric='auc'` is for"),
        (RENT, {"task": "classification"}, "looks continuous"),
        (RENT, {"weight": "district"}, "district, data row 1: expected a number"),
        (RENT, {"weight": "area", "category": "area"}, "cannot have another role"),
    ],
)
def test_invalid_input_raises_with_the_cause(labels, options, message):
    with pytest.raises(PodiumError, match=message):
        prepare_table(FLATS, labels, Options(**options))


@pytest.mark.slow
def test_all_applicable_estimator_checks_pass(monkeypatch):
    monkeypatch.setattr(preparation, "_check_target_leakage", lambda table, options: None)
    monkeypatch.setattr(fitting, "check_leakage_by_ablation", lambda *arguments: None)
    inapplicable = {
        "check_supervised_y_no_nan": "A missing label marks a row as history only.",
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the folds and the row samples.",
    }
    results = check_estimator(PodiumRegressor(), expected_failed_checks=inapplicable, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


@pytest.mark.slow
def test_weekly_sales_are_updated_explained_and_retrained(tmp_path, monkeypatch):
    """Each shop's level is random, so only its label history predicts its sales."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    weeks = pd.date_range("2025-01-06", periods=40, freq="7D")
    sales = pd.MultiIndex.from_product([weeks, range(60)], names=["week", "shop_id"]).to_frame(index=False)
    amounts = rng.lognormal(8, 1, 60)[sales.shop_id] * rng.lognormal(0, 0.05, len(sales))
    sales = sales.assign(has_offer=rng.integers(2, size=len(sales)), sales=[f"${amount:,.2f}" for amount in amounts])
    sales[:-120].to_csv("past.csv", index=False)
    sales[-120:-60].to_csv("last.csv", index=False)
    assert run_podium("fit", "past.csv", "--target", "sales", "--out", "model") == 0
    assert run_podium("update", "model", "last.csv") == 0
    regressor = PodiumRegressor.load("model")
    np.testing.assert_allclose(np.sort(regressor.model_.history.events["class"]), np.sort(amounts[:-60]), atol=0.01)
    predictions = regressor.predict(sales[-60:])
    assert r2_score(amounts[-60:], predictions) > 0.9
    reasons = regressor.explain(sales[-60:])
    np.testing.assert_allclose(reasons.groupby("row").contribution.sum(), predictions, rtol=1e-3)
    assert reasons.groupby("row").reason.first().str.contains("shop_id").all()
    assert run_podium("fit", "past.csv", "--target", "sales", "--out", "model") == 1
    assert run_podium("fit", "past.csv", "--like", "model", "--out", "model") == 0
    assert len(PodiumRegressor.load("model").model_.history) == len(sales) - 60
