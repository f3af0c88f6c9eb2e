"""Tables as they come: missing values, new levels, stray text and unusual column types."""

import pickle
import tracemalloc
from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from pinvkit.regression import LinearRegression, encode
from pinvkit.regression._columns import as_frame
from pinvkit.regression._encoding import Options, learn

Y = np.random.default_rng(0).standard_normal(200)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
def frame(request):
    return request.param


def as_dict(table):
    return {
        name: list(column) for name, column in zip(table.columns, table.to_numpy().T, strict=True)
    }


def test_missing_values_get_a_column(frame):
    table = frame({"n": [4, None, 6], "f": ["b", "a", None], "whole": [1.0, 2, 3]})
    assert as_dict(encode(table, scale={"n": 2}, missing="indicate")) == {
        "n": [2, 0, 3],
        "n=<missing>": [0, 1, 0],
        "f=a": [0, 1, 0],
        "f=b": [1, 0, 0],
        "f=<missing>": [0, 0, 1],
        "whole": [1, 2, 3],
    }
    with pytest.raises(ValueError, match=r"'n' has a missing value.*missing=\"indicate\""):
        encode(table[["n"]])
    with pytest.raises(ValueError, match="infinite"):
        encode(frame({"n": [np.inf, None]}), missing="indicate")


@pytest.mark.parametrize(
    "value", ["a", 1, 1.5, True, datetime(2020, 1, 1), date(2020, 1, 1), timedelta(1)], ids=repr
)
@pytest.mark.parametrize("factors", [None, ["c"]])
def test_every_type_may_be_missing(frame, value, factors):
    model = LinearRegression(factors=factors, missing="indicate")
    model.fit(frame({"c": [value, None, value, None]}), [1, 5, 3, 7])
    assert model.feature_names_[-1] == "c=<missing>"
    assert_allclose(model.predict(frame({"c": [None, value]})), [6, 2])
    assert_allclose(model.predict(frame({"c": [None]})), [6])


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(["b", None, "a"], dtype="category"),
        pd.Series(pd.Categorical.from_codes(np.intc([1, -1, 0]), np.arange(40_000).astype(str))),
        pd.Series(["b", None, "a"], dtype=pd.SparseDtype(object)),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series([9, None, 7], dtype="Int8"),
        pl.Series(["b", None, "a"], dtype=pl.Categorical),
        pl.Series(["b", None, "a"], dtype=pl.Enum(["a", "unused", "b"])),
        pl.Series([2.5, np.nan, 1.5]),
        pl.Series(["b", None, "a"], dtype=pl.Object),
    ],
    ids=lambda column: str(column.dtype),
)
def test_missing_is_the_last_level(column):
    result = encode(column.to_frame("c"), factors=["c"], missing="indicate")
    assert result.to_numpy().tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


@pytest.mark.parametrize("options", [{}, {"encoding": "drop_first"}, {"fit_intercept": False}])
def test_an_unseen_level_is_the_average_level(frame, options):
    table = frame({"g": list("aaabc"), "sex": list("FMFFF")})
    model = LinearRegression(unseen="average", missing="indicate", **options)
    model.fit(table, [1, 11, 1, 2, 6])
    new = frame({"g": ["z", "b", None, "z"], "sex": ["F", "X", "M", "X"]})
    assert_allclose(model.predict(new), [3, 7, 13, 8])
    assert_allclose(model.encoding_.transform(new) @ model.coef_ + model.intercept_, [3, 7, 13, 8])


def test_what_was_not_seen_names_the_option(frame):
    table = frame({"g": [3, 5, 5, 3], "u": [1.0, 2, 3, 6]})
    model = LinearRegression(factors=["g"], missing="indicate").fit(table, [2, 4, 6, 12])
    for new, found in [
        ({"g": [3, 4], "u": [1, 1]}, "'g' has the level 4"),
        ({"g": [3, None], "u": [1, 1]}, "'g' has a missing value"),
        ({"g": [3, 3], "u": [1, None]}, "'u' has a missing value"),
    ]:
        with pytest.raises(ValueError, match=f'{found}, in row 1, .*unseen="average"'):
            model.predict(frame(new))
    model.set_params(unseen="average").fit(table, [2, 4, 6, 12])
    assert_allclose(model.predict(frame({"g": [3], "u": [None]})), [6])  # at the mean of u


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([str(k % 90) if k != 57 else "?" for k in range(200)], r"numbers as text.*'\?' in row 57"),
        ([f"{k / 8}" if k % 9 != 4 else "" for k in range(200)], "'' in row 4"),
        ([str(date(2020, 1, 1) + timedelta(k)) for k in range(200)], "200 different texts in 200"),
    ],
)
def test_text_that_is_not_a_factor(frame, column, message):
    table = frame({"c": column})
    with pytest.raises(ValueError, match=f"column 'c' .*{message}.*name it in factors"):
        LinearRegression().fit(table, Y)
    assert LinearRegression(factors=["c"]).fit(table, Y).rank_ == len(set(column))


def test_a_stray_among_python_numbers():
    with pytest.raises(ValueError, match="'n/a' in row 40"):
        encode(pd.DataFrame({"c": [*Y[:40], "n/a"]}))


@pytest.mark.parametrize(
    "column",
    [
        [str(10_000 + k % 60) for k in range(200)],
        [f"{k % 60:05}" if k else "unknown" for k in range(200)],
        [f"SW{k % 60}" for k in range(200)],
        ["1", "2", "3+"] * 60,
        [f"name {k}" for k in range(30)],
    ],
)
def test_codes_and_small_tables_are_factors(frame, column):
    assert encode(frame({"c": column})).shape[1] == len(set(column))


def test_pandas_sparse_columns():
    dense = pd.DataFrame({"u": np.where(Y > 1, Y, 0), "flag": Y < -1, "n": (Y > 0) * 3})
    sparse = dense.apply(pd.arrays.SparseArray)
    assert isinstance(sparse["u"].dtype, pd.SparseDtype)
    assert as_dict(encode(sparse)) == as_dict(encode(dense))


@pytest.mark.parametrize("name", ["^a$", "*"])
@pytest.mark.parametrize("column", [[1, 2, None], [1.0, 2, None], ["x", "y", None]])
def test_a_polars_name_is_no_pattern(name, column):
    table = pl.DataFrame({name: column})
    model = LinearRegression(missing="indicate").fit(table, [1, 2, 4])
    assert_allclose(model.predict(table), [1, 2, 4])
    assert model.feature_names_[-1] == f"{name}=<missing>"


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "i4", "u4", "i8", "u8"])
@pytest.mark.parametrize("spread", ["low", "high", "whole"])
def test_integer_levels_at_the_ends_of_their_range(frame, dtype, spread):
    low, high = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
    levels = {"low": [low, low + 2, low + 5], "high": [high - 5, high - 2, high]}
    levels = levels.get(spread, [low, 1, high])
    table = frame({"c": np.array(levels[::-1], dtype)})
    model = pickle.loads(pickle.dumps(LinearRegression(factors=["c"]).fit(table, [1, 2, 4])))
    assert model.encoding_.levels == {"c": levels}
    assert_allclose(model.predict(table), [1, 2, 4])


@pytest.mark.parametrize(
    "convert",
    [
        lambda k: pd.Series(k),
        lambda k: pd.Series(k * 10**9),
        lambda k: pd.Series(k, dtype="category"),
        lambda k: pd.Series(k.astype(str)),
        lambda k: pd.Series(k.astype(str)).astype("category").cat.as_ordered(),
        lambda k: pl.Series(k * 10**9),
        lambda k: pl.Series(k).cast(pl.String),
        lambda k: pl.Series(k).cast(pl.String).cast(pl.Categorical),
        lambda k: pl.Series(k).cast(pl.String).cast(pl.Enum(pl.Series(k[:20_000]).cast(pl.String))),
    ],
)
def test_learning_the_levels_makes_no_object_for_each(convert):
    table = convert(np.arange(40_000) % 20_000).to_frame("c")
    options = Options("one_hot", ["c"] if table["c"][1] in (1, 10**9) else None, None, "error")
    tracemalloc.start()
    encoding, design = learn(as_frame(table), options, intercept=True)
    objects = len(tracemalloc.take_snapshot().traces)
    tracemalloc.stop()
    assert design.width == 20_001 and objects < 5000
    assert (encoding.transform(table).indices + 1 == design.matrix().indices[1::2]).all()


def test_a_model_fitted_in_one_library_predicts_in_the_other():
    data = {"g": list("abcab"), "day": [date(2020, 1, k) for k in (1, 1, 1, 2, 2)]}
    model = LinearRegression(factors=["day"]).fit(pl.DataFrame(data), [1, 2, 3, 5, 6])
    stored = pickle.dumps(model)
    assert b"polars" not in stored and pickle.loads(stored).encoding_ == model.encoding_
    assert_allclose(pickle.loads(stored).predict(pd.DataFrame(data)), [1, 2, 3, 5, 6])


GOOD = np.array([1.0, 2, 4, 7])
DAYS = pd.Series(pd.to_timedelta([1, 2, None, 7], "D"))
GAPS = {
    "masked": np.ma.masked_equal([1.0, 2, -9999, 7], -9999),
    "NaT": DAYS.to_numpy(),
    "pandas NaT": DAYS,
    "polars null": pl.Series([timedelta(1), timedelta(2), None, timedelta(7)]),
    "NaT among objects": np.array([1.0, 2, pd.NaT, 7], object),
    "NA among objects": np.array([1.0, 2, pd.NA, 7], object),
    "NaN": [1.0, 2, np.nan, 7],
}


@pytest.mark.parametrize("gap", GAPS.values(), ids=GAPS)
@pytest.mark.parametrize("argument", ["X", "y", "sample_weight", "clusters"])
def test_a_gap_is_refused_with_its_position(gap, argument):
    arguments = {"X": GOOD[:, None], "y": GOOD}
    arguments[argument] = np.asanyarray(gap)[:, None] if argument == "X" else gap
    with pytest.raises(ValueError, match=r"[\[(]2[,\]]"):
        LinearRegression().fit(**arguments)
    if argument == "X":
        with pytest.raises(ValueError, match=r"[\[(]2, 0"):
            LinearRegression().fit(GOOD[:, None], GOOD).predict(arguments["X"])


@pytest.mark.parametrize("factor", [{}, {"g": list("abab")}], ids=["numbers", "with a factor"])
def test_a_gap_in_a_table_is_named_in_fit_and_in_predict(frame, factor):
    model = LinearRegression().fit(frame({"u": GOOD, **factor}), GOOD)
    bad = frame({"u": [1.0, 2, None, 7], **factor})
    for call in (model.predict, model.encoding_.transform, lambda x: model.fit(x, GOOD)):
        with pytest.raises(ValueError, match=r"'u' has a missing value, \w+, in row 2"):
            call(bad)


def test_a_malformed_sparse_matrix():
    x = scipy.sparse.csc_array((GOOD, [0, 1, 2, 10**8], np.arange(5)), shape=(4, 4))
    for call in (
        lambda x, y: LinearRegression().fit(np.eye(4), y).predict(x),
        LinearRegression().fit,
    ):
        with pytest.raises(ValueError, match="X"):
            call(x, GOOD)


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({"errors": "HC3"}, {}, "classical, robust"),
        ({"missing": "drop"}, {}, "error, indicate"),
        ({"unseen": "zero"}, {}, "error, average"),
        ({}, {"clusters": [1, 2]}, r"shape \(2,\), but it needs the shape \(4,\)"),
        ({}, {"clusters": ["a", np.nan, "b", "b"]}, r"clusters\[1\] is missing"),
        ({}, {"clusters": [1, 1, 1, 2], "sample_weight": [1, 1, 1, 0]}, "at least two clusters"),
        ({}, {"sample_weight": -GOOD}, "cannot be negative"),
    ],
)
def test_bad_arguments(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        LinearRegression(**options).fit(GOOD[:, None], GOOD, **arguments)
