"""Very many levels, through the public functions."""

import pickle
import signal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from pinvkit._core.levels.complement import Unconverged
from support import exact, factors

import pinvkit
from pinvkit import _levels
from pinvkit.regression import LinearRegression


def sparse_design(codes, numbers):
    rows = np.arange(len(codes[0]))
    blocks = [scipy.sparse.csr_array((np.ones(len(rows)), (rows, c))) for c in codes]
    return scipy.sparse.hstack([np.c_[np.ones(len(rows)), *numbers], *blocks], "csr")


def markets(rng, workers=1200, firms=300, count=5):
    """Workers and firms in separate markets, two whole numbers, and their design with its rank."""
    worker = np.arange(6 * workers) // 6
    firm = firms // count * (worker % count) + rng.integers(0, firms // count, len(worker))
    u, v = rng.integers(-5, 6, (2, len(worker)))
    table = pd.DataFrame({"u": u, "v": v, "worker": worker, "firm": factors.compact(firm)})
    x = sparse_design([worker, table["firm"]], [u, v])
    return table, x, x.shape[1] - 1 - count


def shortest(rng, x):
    """z, and weights X'z in the row space with no intercept."""
    z = rng.integers(-2, 3, x.shape[0]).astype(float)
    z[0] -= z.sum()
    return z, x.T @ z


@pytest.fixture
def general_route(monkeypatch):
    """A function that makes every elimination from then on fail."""

    def fail(*args, **options):
        raise Unconverged("made to fail")

    return lambda: monkeypatch.setattr(_levels.levels, "Elimination", fail)


@pytest.mark.parametrize("form", ["csr", "csc", "dense", "float32"])
def test_the_solvers(rng, form):
    _, sparse, rank = markets(rng)
    z, truth = shortest(rng, sparse)
    y = sparse @ truth
    x = sparse.toarray() if form == "dense" else sparse.tocsc() if form == "csc" else sparse
    if form == "float32":
        x, y = x.astype(np.float32), y.astype(np.float32)
    fit = pinvkit.lstsq(x, y)
    assert fit.rank == pinvkit.matrix_rank(x) == rank and fit.x.dtype == x.dtype
    assert fit.residuals.shape == (1,)
    digits = 7 if form == "float32" else 12
    assert exact.digits(fit.x, truth) >= digits
    ridged = pinvkit.solve_normal(
        x, np.c_[y + 4 * z, -y - 4 * z], 2.0, weights=np.full(len(y), 0.5)
    )
    assert exact.digits(ridged, np.c_[truth, -truth]) >= digits


def test_the_null_space_and_the_decomposition(rng):
    _, x, rank = markets(rng)
    null = pinvkit.null_space(x)
    assert_allclose(null.T @ null, np.eye(x.shape[1] - rank), atol=1e-13)
    assert np.abs(x @ null).max() < 1e-13

    kept = pickle.loads(pickle.dumps(pinvkit.decompose(x)))
    z, truth = shortest(rng, x)
    assert kept.rank == rank and "group sums" in kept.route and "group sums" in repr(kept)
    assert exact.digits(kept.solve(x @ truth + 3 * z, 3.0), truth) >= 12
    assert_allclose(kept.leverage().sum(), rank, 1e-11)
    assert exact.digits(kept.covariance() @ (x.T @ (x @ truth)), truth) >= 9
    assert exact.digits(kept.pinv() @ (x @ truth), truth) >= 9
    assert kept.null_space().shape == null.shape and 1 < kept.condition < 1e5


@pytest.mark.parametrize(
    ("rows", "levels", "options", "eliminates"),
    [
        (4000, [1100], {}, True),
        (4000, [1100], {"method": "cholesky"}, False),
        (4000, [1100], {"rtol": 1e-6}, False),
        (4000, [500], {}, False),
        (4000, [220] * 5, {}, False),
    ],
)
def test_the_route_is_taken_for_a_wide_factor_alone(rng, rows, levels, options, eliminates):
    x = sparse_design(factors.crossed(rng, rows, *levels), [])
    assert ("group sums" in pinvkit.decompose(x, **options).route) == eliminates


def test_diagnose_takes_a_few_lines_and_lists_columns_on_request(rng):
    table, x, rank = markets(rng)
    levels = [f"{name}={k}" for name in ("worker", "firm") for k in range(table[name].max() + 1)]
    found = pinvkit.diagnose(x, ["intercept", "u", "v", *levels])
    assert found.rank == len(found.independent) == rank
    assert "worker and firm fall into 5 groups that share no row" in str(found)
    assert len(str(found)) < 400
    assert found.redundant == ["worker=1199", *(f"firm={k}" for k in range(59, 300, 60))]
    assert found.dependencies[0].terms == {"intercept": 1} | dict.fromkeys(levels[:1199], -1)


def test_an_entry_that_is_not_finite_is_named(rng):
    table, x, _ = markets(rng)
    x[7, 0] = np.nan
    with pytest.raises(ValueError, match=r"7, 0"):
        pinvkit.lstsq(x, np.ones(x.shape[0]))
    with pytest.raises(ValueError, match=r"'u'.*row 3"):
        table["u"] = np.where(table.index == 3, np.inf, table["u"])
        LinearRegression(factors=["worker", "firm"]).fit(table, table["v"])


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("kind", ["text", "spread integers", "array"])
@pytest.mark.parametrize("ridge", [0.0, 2.5])
def test_the_estimator_on_any_kind_of_column(rng, library, kind, ridge):
    table, x, rank = markets(rng)
    columns = {name: table[name].to_numpy() for name in table}
    for name in ("worker", "firm"):
        columns[name] = [f"{k:05}" for k in table[name]] if kind == "text" else 5 * columns[name]
    z, truth = shortest(rng, x)
    truth[0] = 100
    model = LinearRegression(ridge=ridge, factors=None if kind == "array" else ["worker", "firm"])
    model.fit(x[:, 1:] if kind == "array" else library(columns), x @ truth + ridge * z)
    assert model.rank_ == rank
    assert exact.digits(np.r_[model.intercept_, model.coef_], truth) >= 12


@pytest.mark.parametrize("encoding", ["one_hot", "drop_first"])
@pytest.mark.parametrize("count", [1, 5])
def test_the_estimator_agrees_with_the_general_route(rng, general_route, encoding, count):
    table, _, _ = markets(rng, 400, 280, count)
    table["born"] = 1.7e9 + 1e4 * table["worker"] if count > 1 else rng.random(len(table))
    y, weights = rng.standard_normal((len(table), 2)), 0.5 + rng.random(len(table))

    def results():
        model = LinearRegression(encoding=encoding, factors=["worker", "firm"])
        model = pickle.loads(pickle.dumps(model.fit(table, y, weights)))
        return model.rank_, model.coef_, model.stderr_, model.predict_interval(table[:300])

    ours = results()
    general_route()
    for one, other in zip(ours, results(), strict=True):
        assert_allclose(one, other, 1e-8, 1e-10)


def test_an_elimination_that_fails_raises_if_nothing_else_fits(rng, general_route):
    x = sparse_design([np.arange(600_000) // 2], [])
    general_route()
    with pytest.raises(np.linalg.LinAlgError, match="made to fail"):
        pinvkit.lstsq(x, np.ones(600_000))


def test_a_named_method_is_refused_with_the_factor_that_is_too_wide():
    table = pd.DataFrame({"user": pd.Categorical(np.arange(600_000) // 2)})
    with pytest.raises(MemoryError, match="'user' makes 300,000"):
        LinearRegression(method="householder").fit(table, np.arange(600_000))


def test_memory_is_linear_and_only_wide_levels_go_without_errors(rng):
    table, _, rank = markets(rng, 30_000, 3000, 1)
    table["year"] = table.index % 6
    y = rng.standard_normal(len(table))
    tracemalloc.start()
    model = LinearRegression(factors=["worker", "firm", "year"]).fit(table, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.rank_ == rank + 5 and peak < 200 * len(table)
    assert len(pickle.dumps(model)) < 50 * len(table) and len(str(model.summary())) < 3000
    assert np.isnan(model.stderr_[2:-6]).all()
    assert (model.stderr_[:2] > 0).all() and (model.stderr_[-6:] > 0).all()
    assert model.contrast({"firm=1": 1, "firm=2": -1}).stderr > 0


def test_ctrl_c_ends_a_long_fit_and_the_next_one_works(rng):
    x = sparse_design(factors.crossed(rng, 200_000, 90_000, 70_000, 20_000), [])
    y = rng.standard_normal((x.shape[0], 24))

    def interrupt(number, frame):
        raise KeyboardInterrupt

    handler = signal.signal(signal.SIGALRM, interrupt)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    try:
        with pytest.raises(KeyboardInterrupt):
            pinvkit.lstsq(x, y)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler)
    _, x, rank = markets(rng)
    assert pinvkit.matrix_rank(x) == rank
