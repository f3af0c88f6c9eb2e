"""From tables to numbers, in pandas and polars."""

import subprocess
import sys
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from pinvkit.regression import LinearRegression, encode

PEOPLE = {
    "sex": ["M", "F", "F", "M"],
    "age": [24, 39, 36, 50],
    "state": ["IL", "AR", "CO", "AR"],
    "owner": [True, False, True, True],
}


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


def columns(table):
    return [(name, list(table[name])) for name in table.columns]


@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
def test_names_order_and_values(frame, encoding):
    expected = [
        ("sex=M", [1, 0, 0, 1]),
        ("age", [0.24, 0.39, 0.36, 0.5]),
        ("state=AR", [0, 1, 0, 1]),
        ("state=CO", [0, 0, 1, 0]),
        ("state=IL", [1, 0, 0, 0]),
        ("owner=True", [1, 0, 1, 1]),
    ]
    if encoding == "drop_first":
        del expected[2]
    result = encode(frame(PEOPLE), encoding, scale={"age": 100})
    assert type(result) is frame and columns(result) == expected


def test_levels_follow_the_categories_and_unused_ones_get_no_column():
    order, values = ["short", "unused", "medium", "tall"], ["tall", "short", "medium"]
    for table in (
        pd.DataFrame({"h": pd.Categorical(values, order)}),
        pl.DataFrame({"h": pl.Series(values, dtype=pl.Enum(order))}),
    ):
        expected = [("h=short", [0, 1, 0]), ("h=medium", [0, 0, 1]), ("h=tall", [1, 0, 0])]
        assert columns(encode(table)) == expected
    table = pl.DataFrame({"h": pl.Series(values, dtype=pl.Categorical)})
    assert encode(table).columns == ["h=medium", "h=short", "h=tall"]


def test_numbers_named_as_factors_sort_as_numbers(frame):
    result = encode(frame({"zip": [10, 9, 100]}), factors=["zip"])
    assert columns(result) == [("zip=9", [0, 1, 0]), ("zip=10", [1, 0, 0]), ("zip=100", [0, 0, 1])]


def test_text_stays_text(frame):
    levels = ["", "007", "7", "NaN", "^a.*$", "{x}", "é"]
    result = encode(frame({"^*$": levels}))
    assert list(result.columns) == [f"^*$={level}" for level in levels]
    assert (result.to_numpy() == np.eye(7)).all()


def test_times_are_seconds(frame):
    table = {
        "at": [datetime(1970, 1, 1, 0, 1, 0, 500_000)],
        "zoned": [datetime(1970, 1, 1, 3, tzinfo=timezone(timedelta(hours=2)))],
        "day": [date(1970, 1, 3)],
        "wait": [timedelta(minutes=2)],
        "price": [Decimal("1.25")],
    }
    assert encode(frame(table)).to_numpy().tolist() == [[60.5, 3600, 172_800, 120, 1.25]]


def test_pandas_index_labels_and_object_columns():
    table = pd.DataFrame({0: [1, 2.5], 1: ["a", 3], 2: [True, False]}, ["p", "q"], dtype=object)
    table[3] = pd.array([4, 5], "Int64")
    result = encode(table)
    assert list(result.index) == ["p", "q"]
    assert columns(result) == [("0", [1, 2.5]), ("1=a", [1, 0]), ("2=True", [1, 0]), ("3", [4, 5])]


@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
def test_many_rows_match_get_dummies(encoding):
    rng, m = np.random.default_rng(0), 70_001
    table = pd.DataFrame({"u": rng.random(m), "a": pd.Categorical(rng.integers(0, 5, m))})
    table["b"] = rng.choice(list("xyz"), m)
    expected = pd.get_dummies(
        table, prefix_sep="=", drop_first=encoding == "drop_first", dtype=float
    )
    pd.testing.assert_frame_equal(encode(table[::-1], encoding), expected[::-1])


@pytest.mark.parametrize("value", ["a", 1, 1.5, True, datetime(2020, 1, 1), date(2020, 1, 1)])
@pytest.mark.parametrize("factors", [None, ["c"]])
def test_a_missing_value_is_named(frame, value, factors):
    with pytest.raises(ValueError, match=r"column 'c' has a missing value, \w+, in row 1"):
        encode(frame({"c": [value, None, value]}), factors=factors)


def test_nan_and_infinity(frame):
    with pytest.raises(ValueError, match="column 'c' has an infinite value, -inf, in row 1"):
        encode(frame({"c": [1.0, -np.inf]}))
    with pytest.raises(ValueError, match="column 'c' has a missing value, NaN, in row 1"):
        encode(frame({"c": [1.0, np.nan]}), factors=["c"])


def test_new_rows_are_matched_by_value(frame):
    model = LinearRegression().fit(frame({"c": list("abcd")}), [1, 2, 3, 4])
    other = pd.DataFrame({"c": pd.Categorical(list("db"), list("zdb"))})
    np.testing.assert_allclose(model.predict(other), [4, 2])
    with pytest.raises(ValueError, match=r"column 'c' has the level 'z', in row 1, .* not seen"):
        model.predict(frame({"c": ["a", "z"]}))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoding": "dummy"}, "one_hot, drop_first"),
        ({"factors": ["town"]}, "factors names the column 'town'"),
        ({"scale": {"town": 2}}, "scale names the column 'town'"),
        ({"scale": {"sex": 2}}, "which is a factor"),
        ({"scale": {"age": 0}}, "not zero"),
    ],
)
def test_bad_options(frame, options, message):
    with pytest.raises(ValueError, match=message):
        encode(frame(PEOPLE), **options)


def test_bad_tables(frame):
    with pytest.raises(ValueError, match="2 encoded columns would have the name 'a=y'"):
        encode(frame({"a": ["x", "y"], "a=y": [1, 2]}))
    with pytest.raises(TypeError, match="column 'z' has type complex128"):
        encode(pd.DataFrame({"z": [1j]}))
    with pytest.raises(TypeError, match="DataFrame is needed"):
        encode([[1, 2]])


def test_without_the_extra_the_import_says_what_to_install():
    code = "import sys; sys.modules['narwhals'] = None; import pinvkit.regression"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install 'pinvkit[regression]'" in run.stderr
