"""What is rounding noise, what is signal, and what happens where there is no gap between them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.linalg
import scipy.sparse
from numpy.linalg import norm
from support import exact, ratios
from support.matrices import METHODS
from support.ratios import THRESHOLD

import pinvkit
from pinvkit import diagnose, lstsq, matrix_rank, null_space, pinv
from pinvkit.study import designs

pytestmark = pytest.mark.kernel
STABLE = [method for method in METHODS if method != "cholesky"]


def ranks(x):
    found = matrix_rank(x), pinv(x, return_rank=True)[1], pinvkit.decompose(x).rank
    return {*found, x.shape[1] - null_space(x).shape[1]}


def seasons(rng):
    angles = np.outer(np.arange(1, 241), np.arange(1, 7)) * np.pi / 6
    return np.c_[np.ones(240), np.cos(angles), np.sin(angles)], 12


def components(rng):
    data = 50 * rng.standard_normal((300, 2)) @ rng.standard_normal((2, 7))
    return np.c_[np.ones(300), data @ np.linalg.svd(data)[2].T], 3


def demeaned(rng):
    raw = np.c_[rng.normal(0, 300, 210), np.repeat(rng.normal(3000, 400, 30), 7)].reshape(30, 7, 2)
    return np.c_[np.ones(210), (raw - raw.mean(1, keepdims=True)).reshape(210, 2)], 2


def sticky_chain(rng):
    steps = rng.random((9, 9))
    steps[0, 0] = 5000
    return (steps / steps.sum(1)[:, None]).T - np.eye(9), 8


@pytest.mark.parametrize("make", [seasons, components, demeaned, sticky_chain])
@pytest.mark.parametrize("method", METHODS)
def test_rounding_noise_is_not_inverted(rng, make, method):
    x, rank = make(rng)
    y, truth, condition = rng.random(len(x)), ratios.lapack_pinv(x, rank), ratios.condition(x, rank)
    assert ranks(x) == {rank}
    assert ratios.error(pinv(x, method=method), truth, condition) < THRESHOLD
    assert ratios.error(lstsq(x, y, method=method).x, truth @ y, condition**2) < THRESHOLD


GRID = np.linspace(0, 1, 120)
ILL_POSED = {
    "decays": np.exp(-np.outer(0.1 + 9 * GRID, np.geomspace(0.1, 300, 50))),
    "heat": np.sin(np.pi * np.outer(GRID, np.arange(1, 90))) * np.exp(-0.1 * np.arange(1, 90) ** 2),
    "powers": np.vander(1.5 * GRID, 32),
    "tall powers": np.vander(np.linspace(0, 1, 900), 32),
    "blur": np.exp(-(((GRID[:, None] - GRID) / 0.06) ** 2)),
    "wide blur": np.exp(-(((GRID[::3, None] - GRID) / 0.2) ** 2)),
    "complex": scipy.linalg.hilbert(25) * np.exp(1j * np.arange(25)),
    "tiny": scipy.linalg.hilbert(13),
}


@pytest.mark.parametrize("name", ILL_POSED)
@pytest.mark.parametrize("method", STABLE)
def test_an_ill_posed_problem_keeps_its_truncation(name, method):
    x = ILL_POSED[name]
    y, theirs = x.sum(1), scipy.linalg.pinv(x)
    w, reference = lstsq(x, y, method=method).x, np.linalg.lstsq(x, y)[0]
    assert norm(x @ w - y) <= 100 * norm(x @ reference - y) + 1e-11 * norm(y)
    assert norm(w) <= 2 * norm(reference)
    p = pinv(x, method=method)
    assert norm(p) <= 1000 * norm(theirs) and norm(x @ p @ x - x) <= 0.01 * norm(x)
    assert len(ranks(x)) == 1


@pytest.mark.parametrize("name", ["decays", "powers", "wide blur"])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_residual_is_that_of_the_weights_returned(rng, name, dtype):
    x = ILL_POSED[name].astype(dtype)
    for y in (x.sum(1), rng.standard_normal(len(x)).astype(dtype)):
        w, squares, _, _ = lstsq(x, y)
        assert squares[0] ** 0.5 == pytest.approx(exact.residual(x, w, y), rel=1e-6)


def test_a_wide_matrix_near_the_cut_has_one_rank(rng):
    for noise in np.geomspace(1e-16, 1e-12, 60):
        x = rng.random((7, 6)) @ rng.random((6, 25)) + noise * rng.standard_normal((7, 25))
        assert ranks(x) == {diagnose(x).rank}


@pytest.mark.parametrize("unit", [1e-13, 1e-27, 1e-200])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_a_target_shows_that_a_tiny_column_is_real(rng, unit, method, form):
    plain = np.c_[np.ones(400), rng.random(400) < 0.5, rng.standard_normal(400)]
    y = np.c_[plain @ [1, 2, 3], plain[:, 1]] + 0.1 * rng.standard_normal((400, 2))
    w, _, rank, _ = lstsq(form(plain * [1, 1, unit]), y, method=method)
    assert ratios.error(w[:, 0] * [1, 1, unit], exact.solution(plain, y[:, 0])) < THRESHOLD
    assert ratios.error(w[:2, 1], exact.solution(plain[:, :2], y[:, 1])) < THRESHOLD
    assert (rank, w[2, 1], matrix_rank(plain * [1, 1, unit])) == (3, 0, 2)


def test_float32_keeps_what_lies_above_its_rounding(rng):
    q = np.linalg.qr(rng.standard_normal((2, 200, 200)))[0]
    a = 1 + (q[0] * np.r_[np.ones(199), 1e-3]) @ q[1]
    assert ranks(a.astype(np.float32)) == {200}
    year = np.tile(np.arange(2001.0, 2005), 5)
    assert ranks(np.float32([np.ones(20), year, year**2]).T) == {3}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_each_column_of_a_frame_has_its_own_precision(rng, frame):
    net, tax = rng.random((2, 150), np.float32)
    base = rng.random(150)
    table = {"net": net, "tax": tax, "gross": net + tax, "a": base, "b": base + 1e-9 * net**2}
    assert ranks(frame(table)) == {4}
    assert diagnose(frame(table)).redundant == ["gross"]


@pytest.mark.parametrize("delay", [1, 10])
@pytest.mark.parametrize("method", STABLE)
def test_the_fit_comes_before_the_least_norm(rng, method, delay):
    start, levels = np.floor(1.7e12 + 4e6 * rng.random(90)), np.eye(3)[np.arange(90) % 3]
    x = np.c_[np.ones(90), start, start + delay, levels]
    y = (start - 1.7e12) / 1e6 + levels[:, 0] + 0.1 * rng.standard_normal(90)
    independent = x[:, [1, 3, 4, 5]]
    best = exact.residual(independent, exact.solution(independent, y), y)
    assert exact.residual(x, lstsq(x, y, method=method).x, y) == pytest.approx(best, rel=1e-6)


@pytest.mark.parametrize("decay", [0.95, 0.8])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_forgetting_weights(rng, decay, form):
    x = np.c_[np.ones(1200), np.repeat(np.eye(12), 100, 0)]
    y, weights = rng.standard_normal(1200), decay ** np.arange(1200)[::-1]
    means = np.average(y.reshape(12, 100), 1, weights.reshape(12, 100))
    truth = np.r_[0, means] + np.r_[1, -np.ones(12)] * means.sum() / 13
    assert exact.digits(lstsq(form(x), y, weights=weights).x, truth) >= 12


def test_a_short_duration_is_a_term_of_its_equation(rng):
    start, duration = np.floor(1.7e15 + 1e13 * rng.random(150)), rng.integers(0, 900, 150)
    (found,) = diagnose(np.c_[duration, start, start + duration]).dependencies
    assert (found.column, found.terms) == (2, {0: 1, 1: 1})


@pytest.mark.parametrize("size", [1e2, 1e6])
@pytest.mark.parametrize("method", METHODS)
def test_a_covariance_is_scaled_on_both_sides(rng, size, method):
    half = rng.integers(-3, 4, (30, 5))
    units = 2.0 ** np.round(np.log2(size) * np.array([0, -1, 1, 0.5, -0.5]))
    plain = half.T @ half
    a, truth = plain * np.outer(units, units), exact.solution(plain, np.eye(5))
    p, rank = pinv(a, method=method, return_rank=True)
    assert rank == 5 and (p == p.T).all()
    assert ratios.error(p * np.outer(units, units), truth, ratios.condition(plain)) < THRESHOLD
    w = lstsq(a, units, method=method).x
    assert ratios.error(w * units, truth.sum(1), ratios.condition(plain)) < THRESHOLD


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
@pytest.mark.parametrize(("n", "rank"), [(3, 3), (20, 20), (20, 11)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_symmetric_matrix_has_a_symmetric_inverse(rng, method, dtype, n, rank, sign):
    half = rng.integers(-3, 4, (n, rank)) + 9 * np.eye(n, rank)
    half = half + 1j * rng.integers(-3, 4, (n, rank)) if dtype is np.complex128 else half
    a = ((half * sign ** np.arange(rank)) @ half.conj().T).astype(dtype)
    for p in (pinv(a, method=method), pinv([a] * 3, method=method)[2]):
        assert (p == p.conj().T).all()
        assert ratios.penrose(a, p, ratios.condition(a, rank)).max() < THRESHOLD


@pytest.mark.parametrize("rank", [400, 240, 30])
@pytest.mark.parametrize("projector", [False, True])
def test_a_large_singular_covariance(rng, rank, projector):
    half = rng.standard_normal((400, rank))
    half = np.linalg.qr(half)[0] if projector else half
    a = half @ half.T
    truth, condition = ratios.lapack_pinv(a, rank), ratios.condition(a, rank)
    assert ratios.error(pinv(a), truth, condition) < THRESHOLD


def test_a_cutoff_leaves_a_small_backward_error():
    a = np.arange(35.0).reshape(7, 5)
    p, theirs = pinv(a, atol=1e-9), scipy.linalg.pinv(a, atol=1e-9)
    assert norm(a @ p @ a - a) <= 4 * max(norm(a @ theirs @ a - a), ratios.epsilon(a) * norm(a))


@pytest.mark.parametrize("unit", [1, 1e-300, 1e300])
def test_no_floating_point_warning_escapes(unit):
    x = designs.mixed_units(40).X / 2.0**41 * unit
    with np.errstate(all="raise"):
        assert null_space(x).shape[1] == len(diagnose(x).redundant)
        assert str(diagnose(x)) and pinvkit.decompose(x).condition > 1
