"""Equal terms round the same way at every step, so a plain sum of many of them drifts."""

import numpy as np
import pytest
from support import exact, ratios

import pinvkit
from pinvkit.study import designs


@pytest.mark.parametrize("method", pinvkit.METHODS)
def test_a_constant_column(method):
    rows = 600_000
    p = pinvkit.pinv(np.full((rows, 1), 0.3), method=method)
    assert ratios.error(p, np.full((1, rows), 1 / (0.3 * rows))) <= ratios.THRESHOLD


@pytest.mark.parametrize("run", [32, 128, 4096])
def test_a_target_that_cancels_in_runs(run):
    x = np.column_stack([np.full(8192, 0.3), 0.3 * (np.arange(8192) < 4096)])
    y = np.where(np.arange(8192) // run % 2, 1.1, -1.099)
    assert exact.digits(pinvkit.lstsq(x, y).x, exact.solution(x, y)) >= 12


@pytest.mark.parametrize("method", ["auto", "cholesky"])
def test_levels_of_a_tenth_with_the_last_dropped(method):
    level = np.random.default_rng(0).integers(0, 30, 60_000)
    x = 0.1 * np.column_stack([np.ones(len(level)), level[:, None] == np.arange(29)])
    projector = pinvkit.pinv(x, method=method) @ x
    assert ratios.error(projector, np.eye(30), ratios.condition(x)) <= ratios.THRESHOLD


def test_rows_that_a_sample_misses_still_count():
    """The sample of rows that picks the route sees two columns that are nearly the same."""
    rng = np.random.default_rng(0)
    x = np.repeat(rng.random((6000, 1)), 2, axis=1) + [0, 1e-7] * rng.random((6000, 1))
    x[1::2, 1] = rng.random(3000)
    y = rng.random(6000)
    assert exact.digits(pinvkit.lstsq(x, y).x, exact.solution(x, y)) >= 12
    assert ratios.error(pinvkit.pinv(x), ratios.lapack_pinv(x, 2), ratios.condition(x)) <= 100


@pytest.mark.parametrize("method", ["jacobi", "golub_reinsch", "qr_svd"])
def test_many_rotations_of_a_nearly_orthogonal_matrix(method):
    x = designs.conditioned(400, 400, 1.0001).X
    truth = np.linalg.inv(x)
    truth += truth @ (np.eye(400) - x @ truth)  # LU alone is off by hundreds of epsilons here
    assert ratios.error(pinvkit.pinv(x, method=method), truth) <= ratios.THRESHOLD
