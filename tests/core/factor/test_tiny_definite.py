"""Stacks of tiny definite matrices give what each gives alone, and fail as it does."""

import numpy as np
import pytest
from support import ratios
from support.ratios import THRESHOLD

from pinvkit import cholesky, cholesky_inverse

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("each_kernel")]


def definite(rng, n, count=75):
    b = rng.standard_normal((count, n, n + 2))
    return b @ b.mT


@pytest.mark.parametrize("view", [np.asarray, np.asfortranarray, lambda a: a[::-2].mT])
@pytest.mark.parametrize("n", [1, 2, 3, 7, 10, 11])
def test_against_lapack(rng, n, view):
    units = 10.0 ** rng.choice([0, 0, 100, -100], (75, 1, 1))
    stack = view(definite(rng, n) * units)
    for a, factor, inverse in zip(stack, cholesky(stack), cholesky_inverse(stack), strict=True):
        condition = ratios.condition(a)
        assert ratios.error(factor, np.linalg.cholesky(a), condition) < THRESHOLD
        assert ratios.error(inverse, np.linalg.inv(a), condition) < THRESHOLD
        assert np.array_equal(factor, np.tril(factor)) and np.array_equal(inverse, inverse.T)


def test_float32_is_singular_at_its_own_precision(rng):
    stack = (definite(rng, 2) + np.eye(2)).astype(np.float32)
    for a, inverse in zip(stack, cholesky_inverse(stack), strict=True):
        assert ratios.error(inverse, np.linalg.inv(a.astype(float))) < THRESHOLD
    stack[70] = [[1, 1], [1, 1 + 1e-6]]
    with pytest.raises(ValueError, match="singular to rounding"):
        cholesky_inverse(stack)


def test_a_factor_reads_the_lower_triangle_alone(rng):
    stack = definite(rng, 3)
    assert np.array_equal(cholesky(np.tril(stack)), cholesky(stack))


FAULTS = {
    "NaN above": ([[1, np.nan], [0, 1]], [cholesky, cholesky_inverse], "NaN"),
    "infinite pivot": ([[np.inf, 0], [0, 1]], [cholesky, cholesky_inverse], "infinite"),
    "indefinite": ([[1, 2], [2, 1]], [cholesky, cholesky_inverse], "positive definite"),
    "zero pivot": ([[1, 1], [1, 1]], [cholesky, cholesky_inverse], "positive definite"),
    "singular": ([[1, 1], [1, 1 + 1e-15]], [cholesky_inverse], "singular to rounding"),
    "not symmetric": ([[1, 1e-6], [0, 1]], [cholesky_inverse], "not symmetric"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_matrix_is_refused(rng, fault):
    stack = definite(rng, 2)
    stack[70], calls, message = FAULTS[fault]
    for call in calls:
        with pytest.raises(ValueError, match=message):
            call(stack)
