"""Large matrices with clustered singular values, whose rounding errors a condition cannot cover."""

import numpy as np
import pytest
from support import ratios
from support.matrices import METHODS
from support.ratios import THRESHOLD

from pinvkit import lstsq, pinv

KERNEL = pytest.mark.kernel


def from_spectrum(rng, rows, cols, values, units=1.0):
    """The matrix, its pseudo-inverse and its condition, none of them by an SVD of the matrix."""
    u = np.linalg.qr(rng.standard_normal((rows, len(values))))[0]
    right = np.linalg.qr(rng.standard_normal((cols, len(values))))[0].T * units
    v, triangle = np.linalg.qr(right.T)
    core = values[:, None] * triangle.T
    inverse = v @ np.linalg.solve(triangle.T, u.T / values[:, None])
    return (u * values) @ right, inverse, np.linalg.cond(core)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("smaller_half", [1, 1e-3])
@pytest.mark.parametrize(
    ("rows", "cols", "rank"),
    [(450, 450, 360), (900, 400, 200), (400,) * 3, pytest.param(130, 90, 44, marks=KERNEL)],
)
def test_clustered_singular_values(method, rng, smaller_half, rows, cols, rank):
    values = np.repeat([1, smaller_half], rank // 2)
    a, truth, condition = from_spectrum(rng, rows, cols, values)
    p = pinv(a, method=method)
    assert ratios.error(p, truth, condition) < THRESHOLD
    assert ratios.error(p @ a, truth @ a, condition) < THRESHOLD


@pytest.mark.parametrize("method", METHODS)
def test_wide_with_a_few_tiny_columns(method, rng):
    units = np.where(np.arange(700) < 3, 1e-6, 1)
    a, truth, condition = from_spectrum(rng, 300, 700, np.ones(200), units)
    assert ratios.error(pinv(a, method=method), truth, condition) < THRESHOLD


@pytest.mark.parametrize("method", ["householder", "givens"])
def test_the_range_comes_from_all_the_columns(method, rng):
    a, truth, _ = from_spectrum(rng, 1500, 1000, np.ones(250))
    assert ratios.error(pinv(a, method=method), truth) < THRESHOLD


def test_a_named_solver_is_as_good_as_its_pinv(rng):
    a, truth, _ = from_spectrum(rng, 500, 500, np.ones(400))
    assert ratios.error(lstsq(a, np.eye(500), method="householder").x, truth) < THRESHOLD
