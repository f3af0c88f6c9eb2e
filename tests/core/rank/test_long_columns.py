"""Wide input with a few timestamps, which is folded into a small matrix."""

import numpy as np
import pytest
import scipy.sparse
from support import exact, ratios
from support.ratios import FITTED_THRESHOLD

from pinvkit import lstsq, matrix_rank, pinv, solve_normal

pytestmark = pytest.mark.kernel


def with_timestamps(rng, rows, cols, size):
    """Two are copies, and a third differs from them only by a duration."""
    x = 1.0 * (rng.random((rows, cols)) < 0.2)
    start = np.rint(size * (1.7 + 1e-3 * rng.random(rows)))
    x[:, 3], x[:, 9], x[:, -1] = start, start, np.rint(start + size * 1e-6 * rng.random(rows))
    return x


@pytest.mark.parametrize("size", [1e12, 1e18])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_exact_answers(each_kernel, rng, size, form):
    x, y = with_timestamps(rng, 12, 90, size), rng.standard_normal(12)
    truth = exact.solution(x, y)
    assert matrix_rank(form(x)) == 12
    assert exact.digits(lstsq(form(x), y).x, truth) >= 12
    assert exact.digits(solve_normal(form(x), y, 0.5), exact.solution(x, y, 0.5)) >= 12
    weights = 4.0 ** rng.integers(3, size=12)
    weighted = exact.solution(x * np.sqrt(weights)[:, None], y * np.sqrt(weights), 0.5)
    assert exact.digits(solve_normal(form(x), y, 0.5, weights=weights), weighted) >= 12
    w = pinv(form(x)) @ y
    assert ratios.error(w, truth, 1e6) < FITTED_THRESHOLD  # the timestamps' own condition
    assert ratios.error(x @ w, y, 1e6) < FITTED_THRESHOLD


@pytest.mark.parametrize("repeated", [slice(None), slice(10, -1)])
def test_repeated_and_empty_rows(each_kernel, rng, repeated):
    x, y = with_timestamps(rng, 12, 90, 1e18), rng.standard_normal(12)
    x[:, [0, 1, 2, 4, 5, 6, 7, 8]] = 0
    x[4, repeated], x[7, repeated], x[9, repeated] = x[2, repeated], x[2, repeated], 0
    assert matrix_rank(x) == (9 if repeated == slice(None) else 11)
    assert exact.digits(lstsq(x, y).x, exact.solution(x, y)) >= 12
    assert ratios.error(pinv(x) @ y, exact.solution(x, y), 1e6) < FITTED_THRESHOLD
