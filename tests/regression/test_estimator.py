"""The estimator, against exact arithmetic, textbook formulas and scikit-learn."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator
from support import exact

import pinvkit
from pinvkit.regression import LinearRegression, encode


def people(rows=300):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(18, 70, rows), "sex": rng.choice(["F", "M"], rows)})
    table["height"] = pd.Categorical.from_codes(rng.integers(0, 3, rows), ["short", "mid", "tall"])
    table["state"] = rng.choice(["AR", "CO", "DE", "IL"], rows)
    x = encode(table).to_numpy()
    y = 5 + x @ rng.standard_normal((x.shape[1], 2)) + rng.standard_normal((rows, 2))
    return table, x, y, rng.integers(0, 4, rows)


TABLE, X, TARGETS, WEIGHTS = people()
Y = TARGETS[:, 0]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "options", [{}, {"method": "householder"}, {"ridge": 0.1}, {"errors": "robust"}], ids=str
)
def test_scikit_learn_checks(options):
    check_estimator(LinearRegression(**options))


@pytest.mark.parametrize(
    "data", [TABLE, pl.DataFrame(X), X, scipy.sparse.coo_matrix(X), X.tolist()], ids=type
)
def test_the_coefficients_are_the_shortest_with_a_free_intercept(data):
    centred = len(X) * X - X.sum(0)  # integers, and so exact
    expected = len(X) * exact.solution(centred, Y)
    model = LinearRegression().fit(data, Y)
    assert exact.digits(model.coef_, expected) >= 12 and model.rank_ == 8
    assert model.intercept_ == pytest.approx(Y.mean() - X.mean(0) @ expected, rel=1e-12)
    assert exact.digits(model.predict(data), X @ expected + model.intercept_) >= 12


@pytest.mark.parametrize("ridge", [0, 3.0])
def test_without_an_intercept(ridge):
    model = LinearRegression(fit_intercept=False, ridge=ridge).fit(TABLE, Y, WEIGHTS)
    assert exact.digits(model.coef_, exact.solution(X, Y, ridge, WEIGHTS)) >= 12
    assert model.intercept_ == 0


def test_ridge_weights_and_several_targets_match_scikit_learn():
    model = LinearRegression(ridge=7.0).fit(TABLE, TARGETS, WEIGHTS)
    rival = Ridge(7.0).fit(X, TARGETS, WEIGHTS)
    assert exact.digits(model.coef_, rival.coef_) >= 10
    assert exact.digits(model.intercept_, rival.intercept_) >= 10
    assert np.isnan(model.stderr_).all() and model.rank_ == 8
    assert model.summary().r2.mean() == pytest.approx(rival.score(X, TARGETS, WEIGHTS))


@pytest.mark.parametrize("method", [*pinvkit.METHODS[1:], "normal"])
@pytest.mark.parametrize("options", [{}, {"ridge": 2.0}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("data", [TABLE, X], ids=type)
def test_every_method_gives_the_same_model(method, options, data):
    expected = LinearRegression(**options).fit(data, TARGETS, WEIGHTS)
    model = LinearRegression(method, **options).fit(data, TARGETS, WEIGHTS)
    assert exact.digits(model.coef_, expected.coef_) >= 11
    assert exact.digits(model.intercept_, expected.intercept_) >= 11
    np.testing.assert_allclose(model.stderr_, expected.stderr_, rtol=1e-9)


@pytest.mark.parametrize("method", ["auto", "householder", "jacobi", "sgd"])
def test_a_column_in_tiny_units_is_kept(method):
    table = TABLE.assign(age=TABLE["age"] * 1e-25)
    model = LinearRegression(method, random_state=0).fit(table, 3.0 * TABLE["age"])
    assert model.rank_ == 8 and model.coef_[0] == pytest.approx(3e25, rel=1e-10)


def test_standard_errors_follow_the_textbook_and_are_nan_where_not_identified():
    full = np.column_stack([np.ones(len(Y)), encode(TABLE, "drop_first")])
    gram = full.T * WEIGHTS @ full
    squares = WEIGHTS @ (full @ exact.solution(full, Y, 0, WEIGHTS) - Y) ** 2
    errors = np.sqrt(np.diag(np.linalg.inv(gram)) * squares / (np.count_nonzero(WEIGHTS) - 8))
    model = LinearRegression(encoding="drop_first").fit(TABLE, Y, WEIGHTS)
    np.testing.assert_allclose([model.intercept_stderr_, *model.stderr_], errors, rtol=1e-10)
    model = LinearRegression().fit(TABLE, Y, WEIGHTS)
    np.testing.assert_allclose(model.stderr_[:2], errors[1:3], rtol=1e-10)
    model = LinearRegression().fit(X, Y, WEIGHTS)  # an array names no factors
    np.testing.assert_allclose(model.stderr_, [*errors[1:3], *[np.nan] * 7], rtol=1e-10)
    assert np.isnan(model.intercept_stderr_)


def test_identifiability_does_not_depend_on_units():
    rng = np.random.default_rng(1)
    start, wait = 1.7e9 + rng.integers(0, 10**7, 300), rng.integers(1, 60, 300)
    table = TABLE[["age"]].assign(start=start, wait=wait, end=start + wait, zero=0.0)
    model = LinearRegression().fit(table, Y)
    assert np.isnan(model.stderr_).tolist() == [False, True, True, True, True]
    equations = list(map(str, model.summary().dependencies))
    assert equations == ["end = start + wait", "zero = 0"]


@pytest.mark.parametrize("method", ["auto", "householder"])
def test_a_dependency_among_float32_columns_counts_as_exact(method):
    net, tax = np.random.default_rng(2).random((2, 300), np.float32)
    table = TABLE[["sex"]].assign(net=net, tax=tax, gross=net + tax)
    model = LinearRegression(method).fit(table, Y)
    assert np.isnan(model.stderr_).tolist() == [False, True, True, True]
    assert model.coef_[3] == pytest.approx(model.coef_[1] + model.coef_[2], rel=1e-5)
    assert list(map(str, model.summary().dependencies)) == ["gross = net + tax"]


def test_a_datetime_keeps_its_seconds():
    seconds = np.arange(300) * 7 % 600
    table = TABLE.assign(at=pd.Timestamp("2026-03-01") + pd.to_timedelta(seconds, "s"))
    model = LinearRegression().fit(table, seconds / 4 + TABLE["age"])
    assert model.coef_[[0, -1]] == pytest.approx([1, 0.25], rel=1e-9)
    with pytest.raises(TypeError, match="'at' was a datetime in training, but is a number"):
        model.predict(table.assign(at=1.0))


def test_the_summary():
    model = pickle.loads(pickle.dumps(LinearRegression().fit(TABLE, Y)))
    text, loss = str(model.summary()), np.mean((model.predict(TABLE) - Y) ** 2)
    assert text.startswith("300 rows, 10 columns, rank 8\n")
    assert f"mean squared loss {loss:.6g}, R^2 {model.score(TABLE, Y):.4f}" in text
    assert "height=tall = intercept - height=short - height=mid" in text
    assert "state=IL = intercept - state=AR - state=CO - state=DE" in text


@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
@pytest.mark.parametrize("columns", [["sex"], ["state"], ["age", "sex"], list(TABLE)], ids=str)
def test_without_an_intercept_a_factor_carries_the_mean(encoding, columns):
    model = LinearRegression(encoding=encoding, fit_intercept=False).fit(TABLE[columns], Y)
    expected = LinearRegression().fit(TABLE[columns], Y)
    assert exact.digits(model.predict(TABLE[columns]), expected.predict(TABLE[columns])) >= 12
    assert model.rank_ == expected.rank_
    assert encoding == "one_hot" or model.rank_ == len(model.coef_)


def test_without_an_intercept_a_constant_column_carries_the_mean():
    model = LinearRegression(fit_intercept=False).fit(TABLE[["sex"]].assign(one=1), Y)
    assert model.feature_names_.tolist() == ["sex=M", "one"] and model.rank_ == 2


def test_each_column_keeps_its_own_precision():
    net, tax, u, v = np.random.default_rng(2).random((4, 300), np.float32)
    table = TABLE[["age"]].assign(net=net, tax=tax, gross=net + tax, u=u.astype(float))
    table["near"] = table["u"] + 1e-8 * v.astype(float)
    model = LinearRegression().fit(table, Y)
    assert list(map(str, model.summary().dependencies)) == ["gross = net + tax"]
    assert model.rank_ == 6


@pytest.mark.parametrize("options", [{}, {"ridge": 5.0}, {"method": "sgd", "epochs": 2}], ids=str)
def test_the_loss_and_r2_are_those_of_the_returned_weights(options):
    model = LinearRegression(random_state=0, **options).fit(TABLE, TARGETS, WEIGHTS)
    predicted = model.predict(TABLE)
    loss = np.average((predicted - TARGETS) ** 2, 0, WEIGHTS)
    r2 = r2_score(TARGETS, predicted, sample_weight=WEIGHTS, multioutput="raw_values")
    np.testing.assert_allclose([model.summary().loss, model.summary().r2], [loss, r2], rtol=1e-11)


def test_degenerate_designs():
    model = LinearRegression(fit_intercept=False).fit(np.zeros((3, 2)), [1, 1, 1])
    assert model.rank_ == 0 and "x1 = 0" in str(model.summary())
    model = LinearRegression(encoding="drop_first").fit(pd.DataFrame({"c": ["a", "a"]}), [1, 3])
    assert model.predict(pd.DataFrame({"c": ["a"]})) == pytest.approx([2])
    model = LinearRegression().fit(TABLE[:4], Y[:4])
    assert model.predict(TABLE[:4]) == pytest.approx(Y[:4]) and np.isnan(model.stderr_).all()


def test_a_table_is_neither_made_dense_nor_kept():
    rng, m = np.random.default_rng(3), 100_000
    table = pd.DataFrame({"c": pd.Categorical(rng.integers(0, 100, m)), "u": rng.random(m)})
    tracemalloc.start()
    model = LinearRegression().fit(table, table["u"])
    model.predict(table)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * m * 100 / 5 and len(pickle.dumps(model)) < 2 * m


@pytest.mark.parametrize("ridge", [0, 50.0])
def test_sgd(ridge):
    model = LinearRegression("sgd", ridge=ridge, random_state=0).fit(TABLE, TARGETS, WEIGHTS)
    best = LinearRegression(ridge=ridge).fit(TABLE, TARGETS, WEIGHTS)
    assert exact.digits(model.predict(TABLE), best.predict(TABLE)) >= 4
    objective = model.summary().loss + ridge * (model.coef_**2).sum(1) / WEIGHTS.sum()
    np.testing.assert_allclose(model.losses_[:, -1], objective)


def test_sgd_is_seeded():
    runs = [LinearRegression("sgd", random_state=s, epochs=3).fit(TABLE, Y) for s in (0, 0, 1)]
    assert runs[0].losses_.shape == (3,)
    assert runs[0].coef_.tolist() == runs[1].coef_.tolist() != runs[2].coef_.tolist()


def test_cross_validation_on_a_raw_table():
    model = LinearRegression(factors=["sex"], scale={"age": 100})
    expected = cross_val_score(LinearRegression(), X, Y)
    np.testing.assert_allclose(cross_val_score(model, TABLE, Y), expected)


def test_bad_input():
    with pytest.raises(ValueError, match=r"unknown method 'lu'.*normal, sgd"):
        LinearRegression("lu").fit(X, Y)
    with pytest.raises(ValueError, match="ridge must be"):
        LinearRegression(ridge=-1).fit(X, Y)
    with pytest.raises(ValueError, match=r"\(300, 4\) but y has shape \(5,\)"):
        LinearRegression().fit(TABLE, Y[:5])
    with pytest.raises(ValueError, match=r"X\[1, 0\] is NaN"):
        LinearRegression().fit([[1], [np.nan]], [1, 2])
    with pytest.raises(ValueError, match="cannot be negative"):
        LinearRegression().fit(TABLE, Y, -WEIGHTS)
    with pytest.raises(TypeError, match="must be a pandas or polars DataFrame"):
        LinearRegression().fit(TABLE, Y).predict(X)


def test_an_ill_posed_fit_reports_the_r2_that_it_has(rng):
    decays = np.exp(-np.outer(np.linspace(0, 5, 200), np.linspace(0.1, 10, 80)))
    y = decays.sum(1) + 0.01 * rng.standard_normal(200)
    model = LinearRegression().fit(decays, y)
    assert model.summary().r2[0] == pytest.approx(model.score(decays, y), abs=1e-7)
