"""One fit of the winner's published XGBoost, from CSV to a submission. Usage: DIRECTORY LABELS.csv OUTPUT.csv

As in the published notebook, the scored rows choose the stopping round.
"""

import sys

import pandas as pd
import xgboost
from good_pandas import build_features
from recipe import ID

LABEL = "isFraud"

directory, labels_path, output_path = sys.argv[1:]
features = build_features(directory).set_index(ID).astype("float32")
train_labels = pd.read_csv(f"{directory}/train_transaction.csv", usecols=[LABEL], engine="pyarrow")[LABEL]
test_labels = pd.read_csv(labels_path)[LABEL]
train = features.iloc[: len(train_labels)]
test = features.iloc[len(train_labels) :]

model = xgboost.XGBClassifier(
    n_estimators=2000,
    max_depth=12,
    learning_rate=0.02,
    subsample=0.8,
    colsample_bytree=0.4,
    missing=-1,
    eval_metric="auc",
    early_stopping_rounds=100,
)
model.fit(train, train_labels, eval_set=[(test, test_labels)], verbose=False)
pd.Series(model.predict_proba(test)[:, 1], test.index, name=LABEL).to_csv(output_path)
