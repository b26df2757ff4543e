"""`PodiumClassifier` is point-in-time, reproducible, and a scikit-learn estimator."""

import copy
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from synthetic import create_payments

from podium import PodiumClassifier, PodiumError
from podium.automl import fitting, iid, preparation
from podium.automl.model_format import serialize_options
from podium.automl.options import Options
from podium.core.errors import DriftWarning, FitWarning

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TABLE = create_payments()
PAST = TABLE[TABLE.paid < "2026-01-31"]
FUTURE = TABLE[TABLE.paid >= "2026-01-31"]


def fit_classifier(table=PAST, **options):
    options = {"time": "paid", "id": "ref", "time_limit": 60} | options
    return PodiumClassifier(**options).fit(table.drop(columns="outcome"), table.outcome)


def compute_auc(classifier, rows=FUTURE):
    return roc_auc_score(rows.outcome == "fraud", classifier.predict_proba(rows)[:, 0])


@pytest.fixture(scope="module")
def classifier():
    return fit_classifier()


def test_discovered_key_predicts_later_rows(classifier):
    assert classifier.keys_.index[0] == "card + start(age)"
    assert compute_auc(classifier) > 0.88
    assert 0.5 < (classifier.predict(FUTURE) == "fraud").sum() / (FUTURE.outcome == "fraud").sum() < 1.5


def test_fitted_attributes_describe_the_input_columns(classifier):
    assert classifier.feature_names_in_.tolist() == ["ref", "paid", "card", "age", "shop", "amount"]
    assert classifier.n_features_in_ == 6
    importances = pd.Series(classifier.feature_importances_, classifier.feature_names_in_)
    assert importances.sum() == pytest.approx(1)
    assert set(importances.nlargest(2).index) == {"card", "age"}
    assert importances["ref"] == 0
    leaderboard = classifier.leaderboard_
    assert leaderboard.score.is_monotonic_decreasing
    assert leaderboard.score["Blend"] == classifier.score_.value
    assert leaderboard.score["Class prior"] == pytest.approx(0.5)
    assert leaderboard.weight.sum() == pytest.approx(1)


def test_constructor_options_and_stored_options_agree():
    assert PodiumClassifier().get_params() | {"task": None} == vars(Options()) == serialize_options(Options())
    with pytest.raises(TypeError):
        PodiumClassifier("paid")


@settings(max_examples=6)
@given(st.integers(1, 500), st.integers(0, 100))
def test_prediction_ignores_later_rows_row_order_and_labels(classifier, row_count, seed):
    expected = pd.DataFrame(classifier.predict_proba(FUTURE[:500].drop(columns="outcome")), FUTURE.index[:500])
    batch = FUTURE[:row_count].sample(frac=1, random_state=seed).iloc[:, ::-1]
    np.testing.assert_array_equal(classifier.predict_proba(batch), expected.loc[batch.index])


@pytest.mark.slow
def test_training_ignores_row_order_and_stores_the_date_format(classifier):
    def format_dates(table):
        return table.assign(paid=table.paid.dt.strftime("%d/%m/%Y %H:%M"))

    other = fit_classifier(format_dates(PAST.sample(frac=1, random_state=1)))
    ambiguous_day = FUTURE[FUTURE.paid.dt.day == 3]
    np.testing.assert_array_equal(
        other.predict_proba(format_dates(ambiguous_day)), classifier.predict_proba(ambiguous_day)
    )


@pytest.mark.parametrize("id_column", ["ref", None])
def test_daily_updates_equal_one_batch(id_column, small_portfolio):
    classifier = fit_classifier(id=id_column)
    batch = FUTURE[FUTURE.paid < "2026-02-05"]
    expected = classifier.predict_proba(batch)
    daily = []
    for _, day in batch.groupby(batch.paid.dt.date):
        daily.append(classifier.predict_proba(day))
        classifier.update(day).update(day)
    assert len(daily) == 5
    np.testing.assert_allclose(np.concat(daily), expected, atol=1e-9)


def test_stored_row_never_sees_its_own_label(classifier):
    rows = FUTURE[FUTURE.paid == FUTURE.paid.min()]
    updated = [copy.copy(classifier).update(rows, [label] * len(rows)) for label in ("fraud", "legitimate")]
    np.testing.assert_array_equal(updated[0].predict_proba(rows), updated[1].predict_proba(rows))


@pytest.mark.slow
def test_late_label_counts_only_after_label_delay():
    classifier = fit_classifier(label_delay="5d")
    customers = PAST.groupby([PAST.card, PAST.paid.dt.day_of_year - PAST.age])
    legitimate = customers.filter(lambda rows: "fraud" not in set(rows.outcome))[-1:]

    def shift_row(days):
        return legitimate.assign(
            ref=f"90000{days}", paid=legitimate.paid + pd.Timedelta(days=days), age=legitimate.age + days
        )

    later = pd.concat([shift_row(6), shift_row(8)])
    before = classifier.update(shift_row(2)).predict_proba(later)[:, 0]
    after = classifier.update(shift_row(2)[["ref"]], ["fraud"]).predict_proba(later)[:, 0]
    assert after[0] == before[0]
    assert after[1] > before[1]


@pytest.mark.parametrize("time", ["paid", None])
def test_shuffled_labels_score_chance_and_predict_the_prior(time, small_portfolio):
    with pytest.warns(FitWarning, match="does not clearly beat the class prior"):
        classifier = fit_classifier(PAST.assign(outcome=np.random.default_rng(0).permutation(PAST.outcome)), time=time)
    assert classifier.score_.low < 0.5 < classifier.score_.high
    assert classifier.predict_proba(FUTURE)[:, 0].std() < 0.03


def test_folds_keep_an_entity_on_one_side(small_portfolio, monkeypatch):
    """The label is random for each patient, and only `height`, which is no entity column, can reveal the patient."""
    rng = np.random.default_rng(0)
    patients = np.arange(1200) // 20
    table = pd.DataFrame({"patient": patients, "height": rng.normal(170, 10, 60)[patients]})
    table["outcome"] = rng.choice(["ill", "well"], 60)[patients]
    options = {"time": None, "id": None, "keep": "height,patient"}
    assert fit_classifier(table, entity="patient", **options).score_.value < 0.7
    monkeypatch.setattr(
        iid,
        "split_groups",
        lambda groups, *labels, **options: list(KFold(2, shuffle=True, random_state=0).split(groups)),
    )
    assert fit_classifier(table, entity="patient", **options).score_.value > 0.85


@pytest.mark.parametrize("time", ["paid", None])
def test_ordinal_text_classes_survive_saving(time, tmp_path, small_portfolio):
    noisy_amounts = np.log(TABLE.amount) + np.random.default_rng(0).normal(0, 0.5, len(TABLE))
    table = TABLE.assign(outcome=pd.qcut(noisy_amounts, 3, ["low", "medium", "high"]).astype("str"))
    classifier = fit_classifier(table[:2000], time=time, ordinal=True)
    classifier.save(tmp_path)
    loaded = PodiumClassifier.load(tmp_path)
    later = table[2000:]
    np.testing.assert_allclose(loaded.predict_proba(later), classifier.predict_proba(later), atol=1e-12)
    pd.testing.assert_frame_equal(loaded.leaderboard_, classifier.leaderboard_)
    assert log_loss(later.outcome, loaded.predict_proba(later), labels=loaded.classes_) < 0.75
    assert (loaded.predict(later) == later.outcome).mean() > 0.66


ORDERS = TABLE[["shop", "amount"]][:600]
IS_RETURNED = np.random.default_rng(0).random(600) < ORDERS.amount.rank(pct=True)


def test_cross_val_score_accepts_the_classifier():
    assert cross_val_score(PodiumClassifier(), ORDERS, IS_RETURNED, cv=2, scoring="roc_auc").min() > 0.75


@pytest.fixture
def without_leakage_check(monkeypatch):
    """scikit-learn's checks derive their labels from one column, which is target leakage."""
    monkeypatch.setattr(preparation, "_check_target_leakage", lambda table, options: None)
    monkeypatch.setattr(fitting, "check_leakage_by_ablation", lambda *arguments: None)


def test_estimator_api_checks_pass(small_portfolio, without_leakage_check):
    check_estimator(PodiumClassifier(), legacy=False)


@pytest.mark.slow
def test_all_applicable_estimator_checks_pass(small_portfolio, without_leakage_check):
    inapplicable = {
        "check_supervised_y_no_nan": "A missing label marks a row as history only.",
        "check_sample_weight_equivalence_on_dense_data": "Repeated rows change the folds and the row samples.",
    }
    results = check_estimator(PodiumClassifier(), expected_failed_checks=inapplicable, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}


def test_array_is_matched_by_position_and_its_width_is_checked(small_portfolio):
    classifier = PodiumClassifier().fit(ORDERS, IS_RETURNED)
    np.testing.assert_array_equal(classifier.predict_proba(ORDERS.to_numpy()), classifier.predict_proba(ORDERS))
    with pytest.raises(PodiumError, match=r"X has 3 features, but .* 2 features"):
        classifier.predict(np.zeros((5, 3)))


@pytest.mark.parametrize(("positive_class", "column"), [(None, 1), ("yes", 1), ("no", 0)])
def test_threshold_applies_to_the_positive_class(positive_class, column, small_portfolio):
    labels = np.where(IS_RETURNED, "yes", "no")
    classifier = PodiumClassifier(positive_class=positive_class, threshold=0.7).fit(ORDERS, labels)
    is_positive = classifier.predict_proba(ORDERS)[:, column] >= 0.7
    assert classifier.positive_class_ == ["no", "yes"][column]
    assert 0 < is_positive.mean() < 0.5
    np.testing.assert_array_equal(classifier.predict(ORDERS) == classifier.positive_class_, is_positive)


def test_rare_class_is_positive_by_default(classifier):
    assert classifier.positive_class_ == "fraud"


@pytest.mark.parametrize("row_count", [1, 2, 3, 200])
def test_drift_warnings_name_the_faulty_columns_in_any_batch_size(classifier, row_count):
    def list_drifted_columns(batch):
        with warnings.catch_warnings(record=True, action="always") as caught:
            classifier.predict_proba(batch)
        return {str(warning.message).partition(":")[0] for warning in caught if warning.category is DriftWarning}

    batch = FUTURE[:row_count]
    assert list_drifted_columns(batch) == set()
    faulty = batch.assign(age=np.nan, shop="east", amount=1e6)
    assert list_drifted_columns(faulty) == {"Column age", "Column shop", "Column amount"}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"outcome": PAST.amount}, {}, "looks continuous"),
        ({"outcome": "legitimate"}, {}, "at least two classes"),
        ({"refund": PAST.amount * (PAST.outcome == "fraud")}, {}, "`drop='refund'`.*`keep='refund'`"),
        ({"ref": "same"}, {}, "an id that no earlier row has"),
        ({}, {"entity": "ref"}, "cannot be part of an"),
        ({}, {"time": None, "entity": "card", "drop": "paid,age,shop,amount"}, "no column to learn from"),
        ({"seen": PAST.paid.astype("str").mask(PAST.index == 7, "unknown")}, {}, "row 8: expected a date"),
        ({"paid": PAST.paid.mask(PAST.index == 5, pd.Timestamp("2026-12-01"))}, {}, "data row 6: expected a time"),
        ({}, {"time": "shop"}, "shop, data row 1: expected a time"),
        ({}, {"drop": "amuont"}, "amount"),
        ({}, {"time": None, "horizon": "7d"}, "require a time column"),
        ({}, {"horizon": 0}, "`horizon` must be > 0, got 0"),
        ({}, {"label_delay": "90d"}, "`label_delay` of 90 days"),
        ({}, {"positive_class": "froud"}, "`positive_class` must be one of fraud, legitimate, got 'froud'"),
    ],
)
def test_invalid_input_raises_with_the_cause(columns, options, message):
    with pytest.raises(PodiumError, match=message):
        fit_classifier(PAST.assign(**columns), **options)


def test_early_time_outlier_is_harmless(small_portfolio):
    table = PAST.assign(paid=PAST.paid.mask(PAST.index == 5, pd.Timestamp("1970-01-01")))
    assert compute_auc(fit_classifier(table)) > 0.82


def test_integer_dates_are_dates(small_portfolio):
    table = TABLE.assign(paid=TABLE.paid.dt.strftime("%Y%m%d").astype(int))
    assert compute_auc(fit_classifier(table.loc[PAST.index], label_delay="1d"), table.loc[FUTURE.index]) > 0.82


@pytest.mark.parametrize("name", ["key account", "labels of [x]: *"])
def test_kept_id_like_column_is_used_whatever_its_name(name, small_portfolio):
    ranks = np.random.default_rng(0).permutation(len(TABLE))
    noise = np.random.default_rng(1).integers(len(TABLE), size=len(TABLE))
    table = TABLE.assign(**{name: ranks, "outcome": np.where(ranks > noise, "fraud", "legitimate")})
    assert compute_auc(fit_classifier(table[:2000], keep=name), table[2000:]) > 0.78


def test_rows_that_differ_only_in_an_id_like_column_are_both_stored(small_portfolio):
    classifier = fit_classifier(PAST[-500:], id=None)
    classifier.update(FUTURE[:1].assign(ref="900001")).update(FUTURE[:1].assign(ref="900002"))
    assert len(classifier.model_.history.events) == 502


def test_interval_classes_can_be_saved(tmp_path, small_portfolio):
    bands = pd.cut(TABLE.amount[:300] * np.random.default_rng(0).lognormal(0, 0.5, 300), [0, 10, 30, np.inf])
    PodiumClassifier(ordinal=True).fit(TABLE[["amount"]][:300], bands).save(tmp_path)
    assert set(PodiumClassifier.load(tmp_path).predict(TABLE)) == {"(0.0, 10.0]", "(10.0, 30.0]", "(30.0, inf]"}


def test_three_entities_give_no_confidence_interval(small_portfolio):
    assert np.isnan(fit_classifier(PAST[:500], time=None, entity="shop").score_.low)


def test_ten_rows_are_enough():
    table = PAST[:10].assign(outcome=["fraud", "legitimate"] * 5)
    assert fit_classifier(table).predict_proba(table[:3]).sum() == pytest.approx(3)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "uint32", "Int16", "float16", "float32"])
def test_narrow_dtypes_give_the_predictions_of_wide_ones(dtype, small_portfolio):
    generator = np.random.default_rng(0)
    table = pd.DataFrame({"time": np.arange(120), "size": generator.integers(100, size=120), "is_new": [0, 1] * 60})
    labels = table["size"] + generator.normal(0, 40, len(table)) > 50
    expected = PodiumClassifier(time="time").fit(table, labels).predict_proba(table)
    narrow = table.astype(dtype)
    np.testing.assert_array_equal(PodiumClassifier(time="time").fit(narrow, labels).predict_proba(narrow), expected)
