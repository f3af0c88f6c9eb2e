"""Standard errors, tests and intervals, against statsmodels and exact arithmetic."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import statsmodels.api as sm
import statsmodels.formula.api as smf
from flint import fmpq, fmpq_mat
from numpy.testing import assert_allclose

from pinvkit.regression import LinearRegression, _sandwich, encode

FIELDS = ["coefficient", "stderr", "t", "p", "low", "high"]
KINDS = ["classical", "robust", "few clusters", "many clusters"]


def panel(rows=600):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"shop": rng.integers(0, 40, rows), "u": rng.standard_normal(rows)})
    table["state"] = rng.choice(list("abcd"), rows)
    table["v"] = 100 + rng.random(rows) + table["shop"] / 20
    table["sex"] = rng.choice(["F", "M"], rows)
    noise = rng.standard_normal((rows, 2)) * (1 + table[["u"]].abs().to_numpy())
    y = (table["u"] / 4 + np.sin(table["shop"])).to_numpy()[:, None] + noise
    clusters = {
        "few clusters": 3 * rng.integers(0, 12, rows),
        "many clusters": rng.integers(0, rows, rows),
    }
    return table, y, rng.integers(0, 5, rows) / 2, clusters


TABLE, TARGETS, WEIGHTS, CLUSTERS = panel()
Y = TARGETS[:, 0]
SUMS = "C(shop, Sum) + u + C(state, Sum) + v + sex"
TREATMENTS = "C(shop) + u + state + v + sex"


def ours(kind, x=TABLE, y=Y, weights=None, **options):
    if x is TABLE:
        options["factors"] = ["shop"]
    model = LinearRegression(errors="robust" if kind == "robust" else "classical", **options)
    return model.fit(x, y, weights, CLUSTERS.get(kind))


def theirs(kind, formula, y=Y, weights=None):
    """statsmodels would count the rows of weight zero, so it does not get them."""
    weights = np.ones(len(y)) if weights is None else weights
    kept = weights > 0
    options = {"cov_type": "HC1"} if kind == "robust" else {}
    if kind in CLUSTERS:
        groups = np.unique(CLUSTERS[kind][kept], return_inverse=True)[1]
        options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    model = smf.wls(f"y ~ {formula}", TABLE.assign(y=y)[kept], weights=weights[kept])
    return model.fit(use_t=True, method="qr", **options)


def their_rows(fit, names, alpha=0.05):
    columns = [fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int(alpha)]
    return pd.concat(columns, axis=1).loc[list(names)]


def their_interval(fit, x, alpha, **options):
    """With clusters, on the degrees of freedom that statsmodels uses for the coefficients."""
    prediction = fit.get_prediction(x, weights=1.0, **options)
    prediction.dist_args = (getattr(fit, "df_resid_inference", fit.df_resid),)
    return prediction.conf_int(obs=True, alpha=alpha)


def our_rows(model, names, target=None, level=0.95):
    table = pd.DataFrame(model.summary().records(level))
    table = table if target is None else table[table["target"] == target]
    return table.set_index("term").loc[list(names), FIELDS]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_one_hot_levels_are_differences_from_the_average_level(kind, weights):
    names = {"intercept": "Intercept", "u": "u", "v": "v", "sex=M": "sex[T.M]"}
    names |= {"shop=7": "C(shop, Sum)[S.7]", "state=b": "C(state, Sum)[S.b]"}
    model = pickle.loads(pickle.dumps(ours(kind, y=TARGETS, weights=weights)))
    for k, y in enumerate(TARGETS.T):
        expected = their_rows(theirs(kind, SUMS, y, weights), names.values())
        assert_allclose(our_rows(model, names, k), expected, rtol=1e-8)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("form", ["table", "dense", "columns", "sparse"])
@pytest.mark.parametrize("intercept", [True, False])
def test_every_form_of_input(each_kernel, kind, form, intercept):
    x = encode(TABLE, "drop_first", factors=["shop"])
    if not intercept:
        x.insert(0, "shop=0", (TABLE["shop"] == 0).astype(float))
    dense = np.ascontiguousarray(x)
    forms = {"table": TABLE, "dense": dense, "columns": x, "sparse": scipy.sparse.csr_array(dense)}
    model = ours(kind, forms[form], Y, WEIGHTS, encoding="drop_first", fit_intercept=intercept)
    fit = theirs(kind, TREATMENTS + " - 1" * (not intercept), Y, WEIGHTS)
    places = [x.columns.get_loc(name) for name in ("u", "v", "state=c", "shop=5")]
    names = ["u", "v", "state[T.c]", "C(shop)[T.5]" if intercept else "C(shop)[5]"]
    assert_allclose(model.stderr_[places], fit.bse[names], rtol=1e-8)
    assert_allclose(model.intercept_stderr_, fit.bse.get("Intercept", 0), rtol=1e-8)


@pytest.mark.kernel
@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
def test_beside_a_wide_factor_the_other_terms_keep_their_errors(
    each_kernel, monkeypatch, kind, encoding
):
    whole = ours(kind, y=TARGETS, weights=WEIGHTS, encoding=encoding)
    monkeypatch.setattr(_sandwich, "MOST_COLUMNS", 20)
    model = ours(kind, y=TARGETS, weights=WEIGHTS, encoding=encoding)
    is_shop = np.array([name.startswith("shop=") for name in model.feature_names_])
    assert_allclose(model.stderr_, np.where(is_shop, np.nan, whole.stderr_), rtol=1e-9)
    assert_allclose(model.intercept_stderr_, whole.intercept_stderr_, rtol=1e-9)
    narrow = {"state=b": 1, "state=c": -1, "v": 2}
    assert_allclose(model.contrast(narrow), whole.contrast(narrow), rtol=1e-8)
    assert np.isnan(model.contrast({"shop=1": 1, "shop=2": -1}).stderr).all()


def test_a_narrow_factor_that_is_too_dear_has_no_errors(monkeypatch):
    table = TABLE.assign(month=pd.Categorical(np.arange(len(Y)) % 30), shop=TABLE["shop"] % 35)
    whole = ours("robust", table, factors=["shop"])
    monkeypatch.setattr(_sandwich, "MOST_COLUMNS", 20)
    monkeypatch.setattr(_sandwich, "BASIS_ENTRIES", 0)
    found = ours("robust", table, factors=["shop"]).stderr_
    is_dear = [name.startswith(("shop", "month")) for name in whole.feature_names_]
    assert_allclose(found, np.where(is_dear, np.nan, whole.stderr_), rtol=1e-9)


def test_a_wide_sparse_matrix_gets_errors_for_its_full_columns(monkeypatch):
    table = TABLE[["u"]].assign(pair=pd.Categorical(np.arange(len(Y)) // 2))
    expected = ours("robust", table).stderr_[0]
    monkeypatch.setattr(_sandwich, "MOST_COLUMNS", 20)
    model = ours("robust", scipy.sparse.csr_array(encode(table, "drop_first")))
    assert_allclose(model.stderr_, [expected, *[np.nan] * 299], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_the_weights_does_not_matter(kind, unit):
    found, expected = (ours(kind, weights=WEIGHTS * u).summary().errors for u in (unit, 1))
    assert_allclose(found, expected, rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_a_large_fit_keeps_eight_digits_beside_a_timestamp(rng, kind):
    m = 200_000
    table = pd.DataFrame({"at": 1.8e9 + 1e5 * rng.random(m), "u": rng.standard_normal(m)})
    table = table.assign(**{f"g{k}": pd.Categorical(rng.integers(0, k, m)) for k in (9, 20)})
    y, weights = rng.standard_normal(m) * (1 + abs(table["u"])), rng.random(m)
    groups, options = None, {"cov_type": "HC1"} if kind == "robust" else {}
    if kind in CLUSTERS:
        groups = rng.permutation(m) % (50 if kind == "few clusters" else m // 2)
        options = {"cov_type": "cluster", "cov_kwds": {"groups": groups}}
    shifted = encode(table.assign(at=table["at"] - 1.8e9), "drop_first", scale={"at": 1e5})
    expected = sm.WLS(y.to_numpy(), np.c_[np.ones(m), shifted], weights).fit(**options).bse[1:]
    model = LinearRegression(encoding="drop_first", errors="robust" if options else "classical")
    found = model.fit(table, y, weights, groups).stderr_
    assert_allclose([1e5 * found[0], *found[1:]], expected, rtol=1e-8)


def exact_errors(x, y, groups):
    """The square roots of the sandwich's diagonal, with no small-sample factor."""

    def rational(a):
        return fmpq_mat(*a.shape, [fmpq(*entry.as_integer_ratio()) for entry in a.ravel().tolist()])

    a, b = rational(x), rational(y[:, None])
    influence = (a.transpose() * a).solve(a.transpose())
    residuals = (b - a * (influence * b)).entries()
    rows = [
        [float(z * e) for z, e in zip(row, residuals, strict=True)] for row in influence.tolist()
    ]
    return np.array([np.linalg.norm(np.bincount(groups, row)) for row in rows])


@pytest.mark.parametrize("kind", KINDS[1:])
@pytest.mark.parametrize("case", ["minute", "day", "two stamps", "powers", "wide", "own ones"])
def test_timestamps_and_near_dependencies_keep_eight_digits(monkeypatch, kind, case):
    rng, m = np.random.default_rng(1), len(Y)
    at = 1.8e9 + rng.random(m) * (60 if case == "minute" else 86_400)
    table = TABLE[["state"]].assign(at=at)
    if case == "two stamps":
        table["end"] = at + 600 * rng.random(m)
    if case == "powers":
        table = table.assign(**{f"t{k}": (3 + np.arange(m) / m) ** k for k in range(1, 5)})
    if case == "wide":
        monkeypatch.setattr(_sandwich, "MOST_COLUMNS", 20)
        table["shop"] = pd.Categorical(TABLE["shop"])
    x = np.c_[np.ones(m), encode(table, "drop_first")]
    groups = CLUSTERS.get(kind, np.arange(m))
    count = len(set(groups))
    factor = count / (count - 1) * (m - 1) / (m - x.shape[1])
    expected = exact_errors(x, Y, groups) * factor**0.5
    if case == "own ones":
        found = ours(kind, x, fit_intercept=False).stderr_
    else:
        model = ours(kind, table, encoding="drop_first")
        found = np.r_[model.intercept_stderr_, model.stderr_]
    known = slice(5 if case == "wide" else None)
    assert_allclose(found[known], expected[known], rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
def test_contrasts(kind, encoding):
    model = ours(kind, y=TARGETS, weights=WEIGHTS, encoding=encoding)
    found = model.contrast({"state=c": 1, "state=a": -1, "u": 0.5, "sex=F": 3}, level=0.8)
    for k, y in enumerate(TARGETS.T):
        test = theirs(kind, TREATMENTS, y, WEIGHTS).t_test("state[T.c] + 0.5 * u")
        assert_allclose(np.array(found)[:, k], test.summary_frame(alpha=0.2).iloc[0], rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
def test_prediction_intervals(kind, encoding):
    model = ours(kind, y=TARGETS, weights=WEIGHTS, encoding=encoding)
    found = model.predict_interval(TABLE[:50], 0.9)
    for k, y in enumerate(TARGETS.T):
        expected = their_interval(theirs(kind, TREATMENTS, y, WEIGHTS), TABLE[:50], 0.1)
        assert_allclose(found[:, k], expected, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
def test_the_interval_beside_a_timestamp_does_not_depend_on_its_origin(kind):
    near = TABLE[["state"]].assign(at=np.arange(len(Y)) * 37 % 1000 * 1.0)
    far = near.assign(at=near["at"] + 1.8e9)
    widths = [np.diff(ours(kind, table).predict_interval(table)) for table in (near, far)]
    assert_allclose(*widths, rtol=1e-8)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("options", [{}, {"encoding": "drop_first"}, {"fit_intercept": False}])
def test_an_unseen_level_has_the_interval_of_the_average_level(kind, options):
    model = ours(kind, unseen="average", **options)
    rows = pd.concat([TABLE[:1].assign(state="new"), TABLE[:1]])
    fit = theirs(kind, SUMS)
    x = fit.model.exog[[0, 0]]
    x[0, ["state" in name for name in fit.params.index]] = 0
    expected = their_interval(fit, x, 0.05, transform=False)
    assert_allclose(model.predict_interval(rows), expected, rtol=1e-8)


def test_the_level_of_the_records():
    expected = their_rows(theirs("classical", SUMS), ["u"], alpha=0.01)
    assert_allclose(our_rows(ours("classical"), ["u"], level=0.99), expected, rtol=1e-8)


@pytest.mark.parametrize(
    "convert",
    [
        lambda c: c.tolist(),
        lambda c: c.astype(str),
        lambda c: c.astype(str).astype(object),
        lambda c: c / 7,
        lambda c: c * 10**12,
        lambda c: c.astype("M8[D]"),
        lambda c: [(label, "x") if label else 0 for label in c],
        lambda c: pd.Series(c).astype("category"),
        pd.Categorical,
        lambda c: pl.Series("^a$", c).cast(pl.String),
    ],
)
def test_clusters_take_any_labels(convert):
    labels = convert(CLUSTERS["few clusters"])
    model = LinearRegression(factors=["shop"]).fit(TABLE, Y, clusters=labels)
    assert_allclose(model.stderr_, ours("few clusters").stderr_, rtol=1e-10)
    assert model.summary().degrees_of_freedom == 11


@pytest.mark.parametrize("kind", KINDS)
def test_no_errors_under_a_ridge(kind):
    model = ours(kind, ridge=1.0)
    assert np.isnan(model.stderr_).all() and np.isnan(model.predict_interval(TABLE[:2])).all()
    found = model.contrast({"u": 2})
    assert found.coefficient == 2 * model.coef_[40] and np.isnan(found[1:]).all()
    assert "no standard errors under a ridge" in str(model.summary())


def test_the_model_holds_no_rows():
    rng, m = np.random.default_rng(0), 100_000
    table = pd.DataFrame({"u": rng.random(m), "g": pd.Categorical(rng.integers(0, 9, m))})
    table["twice"] = 2 * table["u"]
    model = LinearRegression().fit(table, rng.random(m), rng.random(m), np.arange(m) // 2)
    assert len(pickle.dumps(model)) < m / 5
