"""A model in service: a second table of events, explanations, and retraining with `--like`."""

import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from processes import run_podium
from scipy.special import expit, logit
from synthetic import create_payments

from podium import PodiumClassifier, PodiumError
from podium.workflows import fit

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

START = pd.Timestamp("2026-01-01")


def create_customers(customer_count=150, seed=0):
    """Four snapshots of each customer, who churns mostly when the last two weeks had no visit."""
    rng = np.random.default_rng(seed)
    visit_count = 8 * customer_count
    visits = pd.DataFrame(
        {
            "customer": [f"c{number}" for number in rng.integers(customer_count, size=visit_count)],
            "seen": START + pd.to_timedelta(np.sort(rng.integers(24 * 100, size=visit_count)), "h"),
        }
    )
    snapshots = []
    for day in (25, 50, 75, 100):
        as_of = START + pd.Timedelta(days=day)
        rows = pd.DataFrame({"customer": [f"c{number}" for number in range(customer_count)], "as_of": as_of})
        is_active = rows.customer.isin(visits.customer[visits.seen.between(as_of - pd.Timedelta(days=14), as_of)])
        churns = rng.random(customer_count) < np.where(is_active, 0.1, 0.8)
        snapshots.append(
            rows.assign(
                plan=rng.choice(["basic", "plus"], customer_count), status=np.where(churns, "churned", "stayed")
            )
        )
    return pd.concat(snapshots, ignore_index=True).rename_axis("row").reset_index(), visits


CUSTOMERS, VISITS = create_customers()
IS_PAST = CUSTOMERS.as_of < CUSTOMERS.as_of.max()
IS_OLD_VISIT = VISITS.seen < CUSTOMERS.as_of[IS_PAST].max()


@cache
def train_churn_model(root):
    root.mkdir()
    tables = {"past": CUSTOMERS[IS_PAST], "new": CUSTOMERS[~IS_PAST], "all": CUSTOMERS, "recent": CUSTOMERS[150:]}
    tables |= {"old_visits": VISITS[IS_OLD_VISIT], "new_visits": VISITS[~IS_OLD_VISIT]}
    for name, table in tables.items():
        table.to_csv(root / f"{name}.csv", index=False)
    options = [
        "--target",
        "status",
        "--id",
        "row",
        "--time",
        "as_of",
        "--positive-class",
        "churned",
    ]
    options += ["--events", root / "old_visits.csv", "--events-key", "customer", "--events-time", "seen"]
    assert run_podium("fit", root / "past.csv", *options, "--out", root / "model") == 0
    return root


@pytest.fixture
def churn_directory(tmp_path_factory, tmp_path, monkeypatch, small_portfolio):
    """The working directory holds the tables and a copy of their model."""
    monkeypatch.setattr(fit, "write_model_report", lambda directory: None)
    monkeypatch.chdir(shutil.copytree(train_churn_model(tmp_path_factory.getbasetemp() / "churn"), tmp_path / "work"))


def predict_new_rows(*options):
    assert run_podium("predict", "model", "new.csv", "--out", "scores.csv", *options) == 0
    return pd.read_csv("scores.csv")


def test_newer_events_give_the_same_scores_in_predict_in_update_and_in_python(capsys, churn_directory):
    with_events = predict_new_rows("--events", "new_visits.csv")
    assert (with_events.prediction == CUSTOMERS.status[~IS_PAST].to_numpy()).mean() > 0.75
    classifier = PodiumClassifier.load("model")
    probabilities = classifier.predict_proba(CUSTOMERS[~IS_PAST], events=VISITS)
    np.testing.assert_allclose(probabilities[:, 0], with_events.p_churned)
    assert not predict_new_rows().equals(with_events)
    assert "between the events and these rows" in capsys.readouterr().out
    for expected_count in ((~IS_OLD_VISIT).sum(), 0):
        assert run_podium("update", "model", "--events", "new_visits.csv") == 0
        assert f"Added {expected_count} events" in capsys.readouterr().out
    pd.testing.assert_frame_equal(predict_new_rows(), with_events)


def test_save_does_not_discard_added_events(churn_directory):
    stale = PodiumClassifier.load("model")
    assert run_podium("update", "model", "--events", "new_visits.csv") == 0
    with pytest.raises(PodiumError, match=f"has {(~IS_OLD_VISIT).sum()} events from `update`"):
        stale.save("model")


def test_contributions_add_up_to_the_log_odds_of_the_positive_class(churn_directory):
    classifier = PodiumClassifier.load("model").update(events=VISITS)
    rows = CUSTOMERS[~IS_PAST]
    expected = logit(classifier.predict_proba(rows)[:, 0])
    for max_reasons in (None, 1):
        reasons = classifier.explain(rows, max_reasons)
        np.testing.assert_allclose(reasons.groupby("row").contribution.sum(), expected, atol=0.01)
    assert reasons.feature[1:3].tolist() == ["(other features)", "(baseline)"]


def test_predict_writes_the_strongest_reasons_first(churn_directory):
    predict_new_rows("--explain", 1)
    scores = predict_new_rows("--explain", 2, "--events", "new_visits.csv")
    assert list(scores)[4:] == ["reason_1", "contribution_1", "reason_2", "contribution_2"]
    assert (scores.contribution_1.abs() >= scores.contribution_2.abs()).all()
    assert scores.contribution_1.corr(scores.p_churned) > 0.8
    assert scores.reason_1.str.contains("event.* (?:= |is missing)").mean() > 0.7


@pytest.mark.slow
def test_like_keeps_the_options_the_keys_and_the_history(churn_directory):
    assert run_podium("update", "model", "new.csv", "--events", "new_visits.csv") == 0
    earlier = PodiumClassifier.load("model")
    assert run_podium("fit", "recent.csv", "--like", "model", "--out", "model", "--seed", 1) == 0
    retrained = PodiumClassifier.load("model")
    assert retrained.get_params() == earlier.get_params() | {"seed": 1}
    assert retrained.model_.history.definition.all_keys == earlier.model_.history.definition.all_keys
    assert len(retrained.model_.history) == len(CUSTOMERS)
    assert len(retrained.model_.history.event_table) == len(VISITS)
    assert retrained.score_.value > 0.75
    assert json.loads(Path("model/run.json").read_text())["data"]["train_rows"] == len(CUSTOMERS) - 150


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit all.csv --out other", "--target"),
        ("fit all.csv --like model --out other --drop plan", "--drop is part of the earlier model's schema"),
        ("fit all.csv --like model --out other --target plan", "model of status"),
        ("fit all.csv --like model --out other --fresh-history", "Pass it as --events"),
        ("fit all.csv --target status --time as_of --out other --events old_visits.csv", "requires --events-key"),
        ("predict model new.csv --out scores.csv --explain 0", "--explain must be at least 1"),
        ("update model", "nothing to add"),
    ],
)
def test_invalid_arguments_are_named(arguments, message, capsys, churn_directory):
    assert run_podium(*arguments.split()) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_refit_with_a_fresh_history_holds_only_the_new_rows(small_portfolio):
    payments = create_payments()
    labels = payments.pop("outcome")
    classifier = PodiumClassifier(time="paid", id="ref").fit(payments[:2500], labels[:2500])
    keys = classifier.keys_.index.tolist()
    classifier.refit(payments[2000:], labels[2000:], fresh_history=True)
    assert classifier.keys_.index.tolist() == keys != []
    assert classifier.model_.history.events.index.tolist() == payments.ref[2000:].tolist()


@pytest.mark.slow
@pytest.mark.parametrize("ordinal", [False, True])
def test_reasons_for_many_classes_show_original_values(ordinal):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"city": rng.choice([f"City {number}" for number in range(30)], 900), "size": rng.normal(size=900).round(2)}
    )
    table["born"] = START - pd.to_timedelta(rng.integers(9000, size=900), "D")
    labels = rng.binomial(3, expit(2 * table["size"]))
    classifier = PodiumClassifier(ordinal=ordinal, time_limit=20).fit(table, labels)
    reasons = classifier.explain(table[:20])
    logs = np.log(
        classifier.model_.learner.predict_proba(
            classifier.model_.compute_features(classifier.model_.inputs.convert_rows(table[:20]))
        )
    )
    np.testing.assert_allclose(
        reasons.groupby("row").contribution.sum(), logs.max(axis=1) - logs.mean(axis=1), atol=1e-3
    )
    first = table.iloc[0]
    expected = {
        f"city = {first.city}",
        f"size = {first['size']:g}",
        f"born = {first.born:%Y-%m-%d}",
        f"weekday of born = {first.born:%A}",
    }
    assert expected <= set(reasons.reason[reasons.row == 0])


@pytest.mark.slow
def test_refit_keeps_tuning_the_threshold_of_a_class_that_is_no_longer_rare(small_portfolio):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"size": rng.normal(size=2000)})
    ranks = (table["size"] + rng.normal(0, 2, 2000)).rank(pct=True)
    classifier = PodiumClassifier().fit(table, ranks > 0.76)
    flagged_fraction = classifier.predict(table).mean()
    assert classifier.refit(table, ranks > 0.74).predict(table).mean() == pytest.approx(flagged_fraction, abs=0.2)
    assert flagged_fraction > 0.3
