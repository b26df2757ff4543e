"""Which columns have the role `text`, and what `Schema.conform` does to them."""

import uuid

import numpy as np
import pandas as pd
import pytest

from podium.data.schema import Schema
from podium.features.row_features import RowFeatures

ROW_COUNT = 200
WORDS = [
    first + second for first in ("ba", "ke", "lo", "mi", "su", "tra") for second in ("nd", "rry", "ll", "st", "ck")
]


def create_phrases(word_count, phrase_count=ROW_COUNT, words=WORDS, separator=" "):
    rng = np.random.default_rng(0)
    return [separator.join(rng.choice(words, word_count)) for _ in range(phrase_count)]


COLUMNS = {
    "reviews": (create_phrases(30), "text"),
    "titles, some frequent": (create_phrases(3, 140) + ["Love it"] * 30 + [None] * 30, "text"),
    "without spaces": (create_phrases(12, words=list("非常满意质量很好颜色太小"), separator=""), "text"),
    "many recurring descriptions": (create_phrases(12, 300) * 3, "text"),
    "log lines": (create_phrases(5, words=[f"unit{index}" for index in range(60)]), "text"),
    "few long answers": (create_phrases(12, 25) * 8, "category"),
    "recurring names": (create_phrases(2, 160) + create_phrases(2, 40), "category"),
    "recurring addresses": ([f"{index % 170} North Mill Road" for index in range(ROW_COUNT)], "category"),
    "codes": ([f"AB {index} C{index % 7}" for index in range(ROW_COUNT)], "id"),
    "uuids": ([str(uuid.UUID(int=index * 7**40)) for index in range(ROW_COUNT)], "id"),
    "e-mail addresses": ([f"ann.{index}@example.org" for index in range(ROW_COUNT)], "id"),
}


@pytest.mark.parametrize(("values", "expected"), COLUMNS.values(), ids=COLUMNS)
def test_role_is_inferred(values, expected):
    assert Schema.infer(pd.DataFrame({"x": values}), {}).roles == {"x": expected}


@pytest.mark.parametrize("declared_role", ["", "category"])
def test_declared_key_or_category_is_not_text(declared_role):
    table = pd.DataFrame({"x": COLUMNS["titles, some frequent"][0]})
    assert Schema.infer(table, {"x": declared_role}).roles == {"x": "category"}


def test_declared_text_passes_through_unchanged():
    values = ["TRUE", "5,0", "007", 'Two  spaces,\n"quoted"', None]
    table = pd.DataFrame({"note": values, "x": range(5)})
    schema = Schema.infer(table, {"note": "text"})
    rows = schema.conform(table)
    features = RowFeatures.from_rows(rows, text_columns=["note"]).compute_features(rows)
    assert schema.feature_columns == ["note", "x"]
    pd.testing.assert_series_equal(features["note"], table["note"])
    assert schema.conform(pd.DataFrame({"note": [np.nan], "x": [1]}))["note"].dtype == "str"
