"""Fit and predict with AutoGluon, in an environment of its own. The benchmark report runs it."""

import argparse
from tempfile import TemporaryDirectory

import pandas as pd
from autogluon.tabular import TabularPredictor

parser = argparse.ArgumentParser(description=__doc__)
for name in ("train", "test", "--target", "--id", "--time", "--task", "--preset", "--out"):
    parser.add_argument(name)
parser.add_argument("--time-limit", type=float)
options = parser.parse_args()

train, test = (pd.read_csv(path, usecols=lambda name: name != options.id) for path in (options.train, options.test))
problem_type, metric = "regression", "root_mean_squared_error"
if options.task == "classification":
    problem_type, metric = ("binary", "roc_auc") if train[options.target].nunique() == 2 else ("multiclass", "log_loss")
fit_options = {}
if options.time:  # its best set-up for events: hold out the latest rows, then refit on all
    times = train[options.time]
    train = train.iloc[(times if times.dtype.kind in "if" else pd.to_datetime(times)).argsort(kind="stable")]
    train_row_count = len(train) * 4 // 5
    fit_options = {"tuning_data": train[train_row_count:], "refit_full": "best", "set_best_to_refit_full": True}
    fit_options["use_bag_holdout"] = options.preset != "medium"
    train = train[:train_row_count]
with TemporaryDirectory() as directory:
    predictor = TabularPredictor(options.target, problem_type, metric, path=f"{directory}/model", verbosity=1)
    predictor.fit(train, time_limit=options.time_limit, presets=options.preset, **fit_options)
    if problem_type == "regression":
        scores = predictor.predict(test).to_frame("prediction")
    else:
        scores = predictor.predict_proba(test).sort_index(axis=1).add_prefix("p_")
scores.to_csv(options.out, index=False)
