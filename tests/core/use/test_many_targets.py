"""Many targets share an exact Gram matrix or an inverse, and each keeps its twelve digits."""

import numpy as np
import pytest
from support import exact

import pinvkit
from pinvkit.study import designs

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("each_kernel")]


def targets(rng, x, count=36):
    """Noise, exact fits, and fits that one column dominates."""
    y = rng.standard_normal((len(x), count))
    y[:, ::3] = x @ rng.standard_normal((x.shape[1], count // 3))
    y[:, 1::6] = x[:, :1] + 1e-9 * y[:, 1::6]
    return y


def check(x, y, ridge=0.0, weights=None):
    found = pinvkit.solve_normal(x, y, ridge, weights=weights)
    truth = exact.solution(x, y, ridge, weights)
    assert min(map(exact.digits, found.T, truth.T, strict=True)) >= 12


@pytest.mark.parametrize("condition", [3, 30, 1e4, 1e7, 1e8, 8e8])
@pytest.mark.parametrize("shape", [(70, 6), (9, 9), (6, 70)])
def test_at_each_condition(rng, shape, condition):
    x = designs.conditioned(max(shape), min(shape), condition).X
    x = x if shape[0] >= shape[1] else x.T
    y = targets(rng, x)
    check(x, y)
    check(x, y, ridge=1e-9)
    check(x, y, weights=rng.uniform(0.5, 2, len(x)))
    w, squares, _, _ = pinvkit.lstsq(x, y)
    truth = [exact.residual(x, w[:, k], y[:, k]) for k in range(6)]
    assert squares[:6] ** 0.5 == pytest.approx(truth, rel=1e-9, abs=1e-22)


def test_a_square_system_in_unlike_units(rng):
    x = designs.conditioned(9, 9, 1e7).X * np.logspace(3, 15, 9)
    check(x, targets(rng, x))


def test_unlike_units_go_back_to_the_rows(rng):
    x = designs.conditioned(70, 6, 1e8).X * [1e12, 1e9, 1e3, 10, 10, 10]
    check(x, targets(rng, x))


def test_dependent_columns(rng):
    x = rng.integers(0, 2, (70, 6)) + np.outer(rng.integers(0, 10**6, 70), [1, 1, 0, 0, 0, 0])
    x = 1.0 * np.c_[x, x[:, 2] + x[:, 3]]
    check(x, targets(rng, x))
