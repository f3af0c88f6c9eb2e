"""Exact dependencies among timestamps, money and flags, where the least norm is hardest to find."""

import numpy as np
import pytest
from support import exact, ratios

import pinvkit

EPSILON = np.finfo(float).eps


def design(rng, rows):
    """Every dependency holds exactly, and no coefficient in one is as small as rounding."""
    flag = np.arange(rows) % 2
    start = 1.7e12 + rng.integers(0, 10**9, rows)
    net, tax = rng.integers(1, 10**10, rows), rng.integers(1, 10**4, rows)
    columns = [np.ones(rows), flag, start, start + 3.6e6 * flag, 2.0**20 * start]
    columns += [
        net,
        tax,
        net + 3 * tax,
        *rng.random((3, rows)),
        *0.1 * np.eye(4)[:, np.arange(rows) % 4],
    ]
    return rng.permutation(np.column_stack(columns), axis=1)


@pytest.mark.kernel
@pytest.mark.parametrize("rows", [4, 8, 12, 60])
@pytest.mark.parametrize("seed", range(6))
def test_the_solvers_are_exact(rows, seed):
    rng = np.random.default_rng(seed)
    x, y = design(rng, rows), rng.standard_normal(rows)
    assert pinvkit.lstsq(x, y).rank == exact.rank(x)
    assert exact.digits(pinvkit.lstsq(x, y).x, exact.solution(x, y)) >= 12
    assert exact.digits(pinvkit.solve_normal(x, y, 2.5), exact.solution(x, y, 2.5)) >= 12


@pytest.mark.kernel
@pytest.mark.parametrize("method", pinvkit.METHODS)
@pytest.mark.parametrize("rows", [8, 60])
@pytest.mark.parametrize("seed", range(4))
def test_fitted_values_are_as_good_as_the_rounded_exact_inverse_gives(rows, seed, method):
    rng = np.random.default_rng(seed)
    x, y = design(rng, rows), rng.standard_normal(rows)
    truth = exact.solution(x, np.eye(rows))
    allowed = ratios.FITTED_THRESHOLD * ratios.scaled_condition(x, exact.rank(x)) * ratios.norm(y)
    allowed += ratios.THRESHOLD * ratios.norm(np.abs(x) @ np.abs(truth) @ np.abs(y))
    assert ratios.norm(x @ ((pinvkit.pinv(x, method=method) - truth) @ y)) <= allowed * EPSILON


@pytest.mark.parametrize("method", ["auto", "householder", "jacobi"])
def test_a_wide_matrix_with_a_price_fits_as_if_it_were_scaled(rng, method):
    x = rng.standard_normal((20, 60))
    x[:, 41] *= 1e8
    fitted = x @ pinvkit.pinv(x, method=method)
    assert ratios.error(fitted, np.eye(20), ratios.scaled_condition(x)) <= ratios.THRESHOLD


@pytest.mark.parametrize("method", pinvkit.METHODS)
def test_long_dependencies_in_a_wide_matrix_of_rank_one(rng, method):
    left, right = rng.standard_normal(4), rng.standard_normal(400) * np.geomspace(1, 1e-4, 400)
    truth = np.outer(right, left) / (left @ left) / (right @ right)
    p = pinvkit.pinv(np.outer(left, right), method=method)
    assert ratios.error(p, truth) <= ratios.THRESHOLD


@pytest.mark.kernel
@pytest.mark.parametrize("method", ["auto", "householder", "mgs", "givens", "qr_svd"])
@pytest.mark.parametrize("rows", [12, 60])
def test_several_near_copies_do_not_multiply_their_errors(rng, rows, method):
    for _ in range(20):
        base = rng.random((rows, 3))
        copies = base + 10.0 ** -rng.integers(5, 9, 3) * rng.standard_normal(base.shape)
        x = np.column_stack([base, copies, 1.7e9 + rng.integers(0, 10**6, rows), np.ones(rows)])
        x, y = rng.permutation(x, axis=1), rng.standard_normal(rows)
        fitted = x @ (pinvkit.pinv(x, method=method) @ y)
        error = ratios.error(fitted, ratios.lapack_fitted(x, y, 8), ratios.scaled_condition(x))
        assert error <= ratios.FITTED_THRESHOLD


@pytest.mark.parametrize("method", ["auto", "householder", "mgs", "jacobi"])
def test_a_wide_fit_does_not_lose_the_square_of_the_condition(rng, method):
    """One column makes the rows nearly parallel, but is not long enough to be set apart."""
    for _ in range(30):
        a, y = rng.standard_normal((5, 9)) * [150, *[1] * 8], rng.standard_normal((5, 20))
        fitted = a @ pinvkit.lstsq(a, y, method=method).x
        assert ratios.error(fitted, y, ratios.condition(a)) < 5
