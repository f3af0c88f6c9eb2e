"""What the data identify: coefficients, contrasts and predictions."""

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from pinvkit.regression import LinearRegression

pytestmark = pytest.mark.filterwarnings("error")

ISLANDS = pd.DataFrame({"shop": list("kkllmmnn") * 2, "clerk": list("efefghgh") * 2})
Y = np.random.default_rng(0).standard_normal(600)


@pytest.mark.parametrize("options", [{}, {"encoding": "drop_first"}, {"fit_intercept": False}])
def test_two_groups_that_share_no_row(options):
    model = LinearRegression(**options).fit(ISLANDS, Y[:16])
    within = Y[:16][ISLANDS["shop"] == "l"].mean() - Y[:16][ISLANDS["shop"] == "k"].mean()
    assert model.contrast({"shop=l": 1, "shop=k": -1}).coefficient == pytest.approx(within)
    with pytest.raises(ValueError, match=r"do not identify .* shop=m.*: clerk=. = "):
        model.contrast({"shop=m": 1, "shop=l": -1})
    assert np.isfinite(model.predict_interval(ISLANDS)).all()
    new = pd.DataFrame({"shop": list("kkmn"), "clerk": list("fhge")})
    with pytest.warns(UserWarning, match="identify 2 of the 4 predictions, the first in row 1"):
        model.predict(new)
    with pytest.warns(UserWarning, match="identify"):
        assert np.isnan(model.predict_interval(new)[:, 0]).tolist() == [False, True, False, True]


@pytest.mark.parametrize("seed", range(10))
def test_the_flags_agree_with_the_null_space(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.integers(0, 9, 17) for name in "abc"})
    table["u"] = rng.integers(0, 5, 17)
    model = LinearRegression(factors=list("abc")).fit(pd.concat([table, table]), Y[:34])
    names = np.r_[["intercept"], model.feature_names_]
    null = scipy.linalg.null_space(np.c_[np.ones(17), model.encoding_.transform(table).toarray()])
    meanings = np.eye(len(names))
    for factor in "abc":
        own = np.flatnonzero([name.startswith(f"{factor}=") for name in names])
        meanings[np.ix_(own, own)] -= 1 / len(own)
        meanings[0, own] = 1 / len(own)
    expected = np.abs(meanings @ null).max(1) > 1e-9
    assert np.isnan(model.summary().errors[:, 0]).tolist() == expected.tolist()

    new = pd.concat([table, table.apply(rng.permutation)])
    rows = np.c_[np.ones(34), model.encoding_.transform(new).toarray()]
    with pytest.warns(UserWarning, match="identify"):
        flags = np.isnan(model.predict_interval(new)[:, 0])
    assert flags.tolist() == (np.abs(rows @ null).max(1) > 1e-9).tolist()


def test_a_number_that_a_factor_absorbs():
    person = np.arange(600) // 3
    table = pd.DataFrame({"person": person, "school": np.sqrt(person % 7), "u": np.cos(Y)})
    table["year"] = pd.Categorical(np.arange(600) % 3)
    model = LinearRegression(factors=["person"]).fit(table, Y)
    without = LinearRegression(factors=["person"]).fit(table.drop(columns="school"), Y)
    assert_allclose(model.stderr_[-5:], [np.nan, *without.stderr_[-4:]], rtol=1e-9)
    with pytest.raises(ValueError, match="school") as caught:
        model.contrast({"school": 1})
    assert len(str(caught.value)) < 500 and "a dash marks" in str(model.summary())
    assert "a dash marks" not in str(without.summary())
    model.predict(table)
    with pytest.warns(UserWarning, match="identify 600 of the 600"):
        model.predict(table.assign(school=table["school"] + 1e-3))


def test_stamps_do_not_drown_a_dependency_among_flags():
    rng = np.random.default_rng(1)
    start, wait = 1.7e9 + rng.integers(0, 10**7, 600), rng.integers(1, 600, 600)
    flag = rng.integers(0, 2, 600)
    x = np.c_[start, wait, start + wait, flag, 1 - flag]
    model = LinearRegression().fit(x, Y)
    assert model.contrast({"x1": 1, "x2": 1}).stderr > 0
    assert model.contrast({"x3": 1, "x4": -1}).stderr > 0
    model.predict(x)
    for change in ([0, 0, 5, 0, 0], [0, 0, 0, 0, 0.01]):
        with pytest.warns(UserWarning, match="identify 600"):
            model.predict(x + change)


def test_a_dependency_up_to_rounding_flags_no_row_that_keeps_it():
    net, tax = np.random.default_rng(2).lognormal(0, 2, (2, 20_000)).astype(np.float32)
    table = pd.DataFrame({"net": net, "tax": tax, "gross": net + tax})
    model = LinearRegression().fit(table[:600], Y)
    assert model.rank_ == 3 and np.isfinite(model.predict(table)).all()
    with pytest.warns(UserWarning, match="identify 1 of"):
        model.predict(table[:1].assign(gross=net[0] + tax[0] + 1))


@pytest.mark.parametrize("options", [{}, {"method": "sgd", "epochs": 5}], ids=str)
def test_a_column_of_rounding_noise_is_named_and_flags_only_real_values(options):
    table = pd.DataFrame({"t": np.arange(600.0), "wave": np.sin(np.pi * np.arange(600))})
    model = LinearRegression(**options).fit(table, Y)
    assert model.summary().noise_columns == ["wave"] and model.coef_[1] == 0
    assert str(model.summary()).endswith("only rounding noise:\n  wave")
    model.predict(table)
    with pytest.warns(UserWarning, match="identify"):
        model.predict(table.assign(wave=0.5))


@pytest.mark.parametrize("errors", ["classical", "robust"])
def test_a_level_with_no_weight_is_left_out_of_the_average(errors):
    table = pd.DataFrame({"g": list("abcd") * 150})
    kept = (table["g"] != "b").to_numpy()
    model = LinearRegression(errors=errors, unseen="average").fit(table, Y, kept)
    without = LinearRegression(errors=errors).fit(table[kept], Y[kept])
    assert_allclose(model.stderr_, np.insert(without.stderr_, 1, np.nan), rtol=1e-10)
    assert_allclose(model.predict(pd.DataFrame({"g": ["z"]})), without.intercept_)
    with pytest.warns(UserWarning, match="the first in row 1"):
        model.predict(table)


def test_a_ridge_settles_every_prediction():
    model = LinearRegression(ridge=1.0).fit(ISLANDS, Y[:16])
    assert np.isfinite(model.predict(pd.DataFrame({"shop": ["k"], "clerk": ["h"]}))).all()


def test_a_factor_with_one_level_has_no_error():
    model = LinearRegression().fit(pd.DataFrame({"g": ["a"] * 600}), Y)
    assert np.isnan(model.stderr_).all()
    assert model.intercept_stderr_ == pytest.approx(Y.std(ddof=1) / 600**0.5)


def test_bad_contrasts():
    model = LinearRegression().fit(pd.DataFrame({"intercept": Y[:9], "u": Y[9:18]}), Y[18:27])
    with pytest.raises(ValueError, match="no term 'w'"):
        model.contrast({"w": 1})
    with pytest.raises(ValueError, match="2 terms have the name 'intercept'"):
        model.contrast({"intercept": 1})
    with pytest.raises(ValueError, match="must be a finite number"):
        model.contrast({"u": np.nan})
    with pytest.raises(TypeError, match="dict of terms"):
        model.contrast(["u"])
    with pytest.raises(ValueError, match="level must lie between 0 and 1"):
        model.contrast({"u": 1}, level=95)
