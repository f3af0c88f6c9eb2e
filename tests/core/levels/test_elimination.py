"""The elimination of a wide factor, against exact arithmetic and dense formulas."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import scipy.sparse
from numpy.linalg import norm
from numpy.testing import assert_allclose, assert_array_equal
from support import exact, factors

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._levels import Coded, Eliminated

pytestmark = pytest.mark.kernel
every_shape = pytest.mark.parametrize("shape", factors.SHAPES)


def problem(rng, shape, **options):
    codes = factors.SHAPES[shape](rng)
    design = factors.coded(codes, rng.standard_normal((2, len(codes[0]))), **options)
    return design, factors.matrix(design), rng.standard_normal((len(codes[0]), 2))


def assert_exact(design, y, weights=None, ridges=(0.0, 2.0**-27, 2.5)):
    x = factors.matrix(design)
    found = Eliminated(design, weights, y=y)
    assert found.rank == exact.rank(x if weights is None else x[weights > 0])
    assert exact.digits(found.solution, exact.solution(x, y, 0.0, weights)) >= 12
    for ridge in ridges:
        w, squares = found.solve(y, ridge)
        assert exact.digits(w, exact.solution(x, y, ridge, weights)) >= 12
        expected = ((x @ w - y) ** 2 * (1 if weights is None else weights[:, None])).sum(0)
        assert_allclose(squares, expected, 1e-5, 1e-20)
    return found


@every_shape
@pytest.mark.parametrize("dropped", [0, 1])
@pytest.mark.parametrize("intercept", [True, False])
def test_rank_and_weights_are_exact(rng, each_kernel, shape, intercept, dropped):
    design, _, y = problem(rng, shape, intercept=intercept, dropped=dropped)
    assert_exact(design, y)


@every_shape
def test_weights_and_rows_that_they_drop(rng, each_kernel, shape):
    design, _, y = problem(rng, shape)
    assert_exact(design, y, 1e5 * rng.random(len(y)) * (rng.random(len(y)) > 0.2))


@pytest.mark.parametrize("shape", ["one", "wide and narrow", "two wide"])
def test_weights_that_forget_old_rows(rng, each_kernel, shape):
    codes = factors.SHAPES[shape](rng)
    order = np.argsort(codes[0])
    design = factors.coded([c[order] for c in codes], rng.standard_normal((1, len(order))))
    y = rng.standard_normal((len(order), 1))
    assert_exact(design, y, np.geomspace(1e-12, 1, len(order)), ridges=[0.0])


@every_shape
@pytest.mark.parametrize("dropped", [0, 1])
@pytest.mark.parametrize("ridge", [0.0, 1e-9, 2.5])
def test_a_free_intercept(rng, each_kernel, shape, ridge, dropped):
    """With whole z that sums to zero, X'z has no intercept and is the shortest such solution."""
    design, x, _ = problem(rng, shape, dropped=dropped)
    z = rng.integers(-3, 4, len(x)).astype(float)
    z[0] -= z.sum()
    truth = x.T @ z + 100 * np.eye(x.shape[1])[0]
    w, _ = Eliminated(design, free_first=True).solve((x @ truth + ridge * z)[:, None], ridge)
    assert exact.digits(w[:, 0], truth) >= 12


COLUMNS = {
    "nanoseconds": lambda rng, u, level: [1.7e18 + 2.0**20 * rng.integers(0, 1e9, len(u))],
    "tiny unit": lambda rng, u, level: [1e-7 * rng.standard_normal(len(u))],
    "huge unit": lambda rng, u, level: [1e100 * rng.standard_normal(len(u))],
    "near copy": lambda rng, u, level: [u + 1e-8 * rng.standard_normal(len(u))],
    "nearly absorbed": lambda rng, u, level: [level + 1e-7 * rng.standard_normal(len(u))],
    "copy": lambda rng, u, level: [u],
    "copy in other units": lambda rng, u, level: [2.0**30 * u],
    "absorbed": lambda rng, u, level: [np.sqrt(level)],
    "absorbed timestamp": lambda rng, u, level: [1.7e9 + 86400.0 * level],
    "sum with a level": lambda rng, u, level: [u + level, 3 * u - (level == 2)],
    "constant and zero": lambda rng, u, level: [0 * u + 7, 0 * u],
    "many": lambda rng, u, level: rng.standard_normal((9, len(u))),
}


@pytest.mark.parametrize("shape", ["one", "two wide", "careers"])
@pytest.mark.parametrize("kind", COLUMNS)
def test_hard_numeric_columns(rng, each_kernel, shape, kind):
    codes = factors.SHAPES[shape](rng)
    u = rng.integers(-9, 10, len(codes[0])).astype(float)
    design = factors.coded(codes, [u, *COLUMNS[kind](rng, u, codes[-1])])
    assert_exact(design, rng.standard_normal((len(u), 1)))


def test_absorbed_columns_beside_a_free_intercept(rng, each_kernel):
    worker, year, age = factors.age_and_year(rng)
    design = factors.coded([worker, year], [age, worker % 3, rng.integers(0, 9, len(age))])
    x, z = factors.matrix(design), rng.integers(-3, 4, len(age)).astype(float)
    z[0] -= z.sum()
    truth = (x.T @ z + 100 * np.eye(x.shape[1])[0])[:, None]
    assert exact.digits(Eliminated(design, free_first=True, y=x @ truth).solution, truth) >= 12


def test_very_unlike_weights_give_the_exact_rank_or_an_error(each_kernel):
    errors = []
    for rng in map(np.random.default_rng, range(12)):
        codes, weights = factors.crossed(rng, 40, 24, 18, 12, 9), rng.random(40) ** 6
        design = factors.coded(codes, [1.7e18 + 2.0**20 * rng.integers(0, 1e9, 40)])
        with suppress(np.linalg.LinAlgError):
            errors.append(Eliminated(design, weights).rank - exact.rank(factors.matrix(design)))
    assert len(errors) > 6 and not any(errors)


def test_a_dependency_that_holds_in_float32_counts(rng, each_kernel):
    codes = factors.SHAPES["two wide"](rng)
    net, tax, y = rng.random((3, len(codes[0])), np.float32)
    design = factors.coded(codes, [net, tax, net + tax])
    epsilon = np.where(np.isin(np.arange(design.shape[1]), [1, 2, 3]), 2.0**-23, 2.0**-52)
    found = Eliminated(design, epsilon=epsilon)
    truth = factors.matrix(factors.coded(codes, [net, tax, net.astype(float) + tax]))
    assert found.rank == exact.rank(truth)
    assert exact.digits(found.solve(y[:, None])[0], exact.solution(truth, y[:, None])) >= 5


def test_rounding_noise_counts_as_zero(rng, each_kernel):
    codes = factors.SHAPES["one"](rng)
    t = np.arange(len(codes[0]))
    found = Eliminated(factors.coded(codes, [np.sin(np.pi * t), np.cos(t)]))
    assert found.noise_columns == [1] and found.rank == codes[0].max() + 2
    assert not found.null_vectors[[2]].nnz
    assert found.solve(rng.standard_normal((len(codes[0]), 1)))[0][1] == 0


def test_the_fit_comes_before_the_least_norm(rng, each_kernel):
    codes = factors.SHAPES["two wide"](rng)
    start = 1.7e15 + rng.integers(0, 1e14, len(codes[0]))
    design = factors.coded(codes, [start, start + 10])
    x, y = factors.matrix(design), 50 + rng.standard_normal((len(start), 1))
    w, squares = Eliminated(design).solve(y)
    best = np.square(np.delete(x, 2, 1) @ exact.solution(np.delete(x, 2, 1), y) - y).sum()
    assert_allclose([np.square(x @ w - y).sum(), squares[0]], best, 1e-6)


@pytest.mark.parametrize("size", [0.0, 1e-250, 1e250])
def test_targets_of_any_size(rng, each_kernel, size):
    design, x, y = problem(rng, "two wide")
    y = size * y
    assert exact.digits(Eliminated(design, y=y).solution, exact.solution(x, y)) >= 12


def test_a_target_that_no_column_explains(rng, each_kernel):
    codes = [np.tile(c, 2) for c in factors.SHAPES["two wide"](rng)]
    half = rng.standard_normal((len(codes[0]) // 2, 1))
    w, squares = Eliminated(factors.coded(codes)).solve(np.r_[half, -half])
    assert np.abs(w).max() < 1e-15
    assert_allclose(squares, 2 * np.square(half).sum(), 1e-13)


@every_shape
@pytest.mark.parametrize("dropped", [0, 1])
def test_null_vectors_covariance_and_leverage(rng, each_kernel, shape, dropped):
    codes = factors.SHAPES[shape](rng)
    u, weights = rng.standard_normal(len(codes[0])), 0.5 + rng.random(len(codes[0]))
    design = factors.coded(codes, [u, np.sqrt(codes[0])], dropped=dropped)
    x, found = factors.matrix(design), Eliminated(design, weights)
    null = found.null_vectors.toarray()
    assert np.linalg.matrix_rank(null) == null.shape[1] == x.shape[1] - found.rank
    assert np.abs(x @ null).max() < 1e-13 and not null[1].any()

    inverse = np.linalg.pinv(x * np.sqrt(weights)[:, None], 1e-11)
    g, c = inverse @ inverse.T, rng.standard_normal((x.shape[1], 20))
    covariance = pickle.loads(pickle.dumps(found.covariance))
    assert exact.digits(covariance.times(c), g @ c) >= 10
    assert exact.digits(covariance.diagonal(), g.diagonal()) >= 10
    for rows in (c.T, c.T[:3], scipy.sparse.csr_array(x)):
        assert exact.digits(covariance.variances(rows), (rows @ g @ rows.T).diagonal()) >= 10
    assert exact.digits(found.leverage(), weights * (x @ g @ x.T).diagonal()) >= 10
    x *= np.sqrt(weights)[:, None]
    for estimate, a in [(found.condition, x), (found.scaled_condition, x / norm(x, axis=0))]:
        s = np.linalg.svd(a, compute_uv=False)
        assert 0.5 < estimate / (s[0] / s[found.rank - 1]) < 1.001


def test_the_covariance_with_a_free_intercept(rng, each_kernel):
    design, x, _ = problem(rng, "careers")
    found = Eliminated(design, free_first=True)
    inverse = found.solve(np.eye(len(x)))[0]
    assert exact.digits(found.covariance.diagonal(), np.square(inverse).sum(1)) >= 10


@pytest.mark.parametrize(
    ("shape", "steps"),
    [
        ("one", []),
        ("wide and narrow", ["Cholesky of the Schur complement"]),
        ("dense links", ["conjugate gradients"]),
        ("careers", ["approximate Cholesky", "conjugate gradients"]),
    ],
)
def test_each_shape_takes_its_route(rng, use_kernel, shape, steps):
    use_kernel("baseline", True)
    route = Eliminated(problem(rng, shape)[0]).route
    assert route == ("group sums", *steps, "demeaned Gram matrix")


def test_a_long_chain_of_well_linked_levels_falls_back_on_its_graph(rng):
    firms, workers = 400, 12_000
    first = rng.integers(0, firms - 1, workers)
    codes = [np.repeat(np.arange(workers), 2), np.c_[first, first + 1].ravel()]
    effects = rng.integers(-9, 10, firms)
    found = Eliminated(factors.coded(codes, intercept=False))
    w = found.solve(effects[codes[1], None].astype(float))[0][workers:, 0]
    assert "approximate Cholesky" in found.route and found.rank == workers + firms - 1
    assert exact.digits(w - w[0], effects - effects[0]) >= 12


def test_it_pickles_and_serves_many_threads_with_the_same_bits(rng, each_kernel):
    design, _, y = problem(rng, "age and year")
    found = Eliminated(design)
    first = found.solve(y, 0.5)[0]
    with ThreadPoolExecutor(3) as pool:
        for w, _ in pool.map(lambda f: f.solve(y, 0.5), [found] * 3):
            assert exact.digits(w, first) >= 14
    assert_array_equal(pickle.loads(pickle.dumps(found)).solve(y, 0.5)[0], first)
    assert_array_equal(Eliminated(design).solve(y, 0.5)[0], first)


def test_bad_input_is_refused(rng):
    design, _, y = problem(rng, "two wide")
    y[5] = np.nan
    with pytest.raises(NonFiniteError):
        Eliminated(design).solve(y)
    design.numbers[0][1][3] = np.inf
    with pytest.raises(NonFiniteError):
        Eliminated(design)
    with pytest.raises(ValueError, match="code"):
        Eliminated(Coded((2, 2), None, [], [(np.array([0, 2], np.intc), np.arange(2))]))
