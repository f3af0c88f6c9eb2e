"""One-hot designs tall enough to be sorted into leaves, and to be solved from exact moments."""

import numpy as np
import pytest
import scipy.sparse
from support import exact, ratios
from support.ratios import THRESHOLD

from pinvkit import decompose, lstsq, pinv, qr, solve_normal

pytestmark = pytest.mark.kernel


def dummies(rng, rows, levels):
    return np.eye(levels)[rng.integers(levels, size=rows)]


def many_levels(rng, rows=4500):
    """With an empty level, and some rows of zeros."""
    x = np.c_[dummies(rng, rows, 70), np.zeros(rows), rng.random(rows), dummies(rng, rows, 4)]
    x[::50] = 0
    return x


@pytest.mark.parametrize("method", ["householder", "mgs", "givens"])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csr_array])
def test_sorted_leaves_give_the_same_factors(each_kernel, rng, method, form):
    x = many_levels(rng)
    q, r = qr(form(x), method=method)
    assert np.array_equal(r, np.triu(r))
    assert ratios.reconstruction(x, q, r) < 1
    assert ratios.orthogonality(q) < 1
    p = pinv(form(x), method=method)
    assert ratios.error(p, ratios.lapack_pinv(x, 74), ratios.condition(x, 74)) < THRESHOLD


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("unit", [1, 2.0**-600])
def test_sorted_leaves_carry_their_targets_and_weights(each_kernel, rng, form, unit):
    x = many_levels(rng)
    y, root = rng.standard_normal((len(x), 3)), rng.integers(3, size=(len(x), 1))
    found = lstsq(form(x * unit), y * unit, method="householder", weights=root[:, 0] ** 2).x
    truth = ratios.lapack_pinv(x * root, 74) @ (y * root)
    assert ratios.error(found, truth, ratios.condition(x * root, 74)) < THRESHOLD


def test_a_leaf_keeps_the_rows_of_all_its_levels(rng):
    x = np.c_[rng.random((4000, 2)), dummies(rng, 4000, 400)]
    r = qr(scipy.sparse.csr_array(x), mode="r")
    assert ratios.error(r.T @ r, x.T @ x) < THRESHOLD


def few_levels(rng, offset, rows=4000):
    """Its numbers stand at both ends, and a flag is mostly ones."""
    numbers = offset + rng.random((rows, 2))
    return np.c_[
        numbers[:, 0], dummies(rng, rows, 30), rng.random(rows) < 0.8, numbers[:, 1], np.ones(rows)
    ]


@pytest.mark.parametrize("offset", [0, 1e4])
@pytest.mark.parametrize("noise", [1, 1e-9])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_exact_moments_give_twelve_digits(each_kernel, rng, offset, noise, form):
    x = few_levels(rng, offset)
    y = (x[:, 0] - offset) + noise * rng.standard_normal(len(x))
    truth = exact.solution(x, y)
    found = lstsq(form(x), y)
    assert exact.digits(found.x, truth) >= 12
    assert found.residuals[0] / exact.residual(x, found.x, y) ** 2 == pytest.approx(1, abs=1e-10)
    assert exact.digits(solve_normal(form(x), y, 1e-3), exact.solution(x, y, 1e-3)) >= 12


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("numbers", [1, 7, 9])
def test_a_head_of_any_width_with_gaps_and_weights(each_kernel, rng, form, numbers):
    head = rng.random((700, numbers)) * (rng.random((700, numbers)) < 0.9)
    x = np.c_[dummies(rng, 700, 30), head, dummies(rng, 700, 25)]
    y, weights = rng.standard_normal((700, 2)), rng.integers(3, size=700) * rng.random(700)
    assert exact.digits(decompose(form(x)).solve(y), exact.solution(x, y)) >= 12
    found = lstsq(form(x), y, weights=weights).x
    assert exact.digits(found, exact.solution(x, y, weights=weights)) >= 12


def test_a_few_dense_rows_spoil_no_digit(each_kernel, rng):
    x = few_levels(rng, 1e3)
    x[300:520] += rng.random((220, x.shape[1]))
    y = rng.standard_normal(len(x))
    assert exact.digits(lstsq(x, y).x, exact.solution(x, y)) >= 12
