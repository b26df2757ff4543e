"""The fast path for small tables against the parsers."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from podium.data import schema
from podium.data.parsing import ColumnFormat
from podium.data.plain_values import convert_plain_values

FORMATS = [
    ColumnFormat("number", decimal="."),
    ColumnFormat("number", decimal=",", thousands="."),
    ColumnFormat("number", booleans=("0", "1")),
    ColumnFormat("number", unit="%"),
    ColumnFormat("date", date_order="dmy"),
    ColumnFormat("date", date_format="%Y-%d-%m"),
    ColumnFormat("date", time_unit="s"),
    ColumnFormat("text"),
    ColumnFormat("text", width=1),
    ColumnFormat("text", width=4, literal_markers=("NA",)),
    ColumnFormat("text", booleans=("False", "True")),
    ColumnFormat("text", booleans=("0", "1"), width=1),
    ColumnFormat("text", aliases={"1.1": "1.10"}),
    ColumnFormat("text", verbatim=True),
]
VALUES = [
    *(None, np.nan, pd.NA, pd.NaT, True, False, 0, 1, -7, 12.0, -0.0, 1.1, 0.1 + 0.2, 2**53 + 1, 1e300, np.inf),
    *("", " a", "a b", "NA", "?", "TRUE", "True", "yes", "é", "e\u0301", "0", "000", "007", "12345", "-5", "٣", "1\n"),
    *("1.0", "1.125", "1,5", "1.1", "1.2E+15", "1e+15", "5%", "2026-03-04", "2026-02-30", "2026-03-04 24:00"),
    *("2026-03-04T05:06:07.25Z", "2026-03-04 05:06-03:30", "04/03/2026", datetime(2026, 3, 4, tzinfo=UTC)),
    *(pd.Timestamp("2026-03-04 05:06:07.000008"), pd.Timestamp("2026-07-04", tz="Europe/Oslo")),
]


def check_paths_agree(values, stored):
    table = pd.DataFrame({"x": values})
    if convert_plain_values(table["x"].tolist(), stored) is None:
        return False
    actual = schema.apply_formats(table, {"x": stored})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, "MAX_PLAIN_ROW_COUNT", 0)
        expected = schema.apply_formats(table, {"x": stored})
    assert actual.equals(expected), (values, stored)
    return True


@pytest.mark.slow
def test_each_plain_value_converts_as_the_parsers_do():
    assert sum(check_paths_agree([value], stored) for value in VALUES for stored in FORMATS) > 3 * len(VALUES)


@settings(max_examples=40, deadline=None)
@given(
    st.lists(st.sampled_from(VALUES) | st.text("01.,-eE+ a", max_size=5), min_size=1, max_size=2),
    st.sampled_from(FORMATS),
)
def test_mixed_plain_values_convert_as_the_parsers_do(values, stored):
    check_paths_agree(values, stored)
