"""What pivoting leaves out must not show, whether it is noise or lies below a cutoff."""

import numpy as np
import pytest
from scipy.linalg import block_diag
from support import ratios
from support.matrices import with_values
from support.ratios import THRESHOLD

import pinvkit

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("each_kernel")]


def check(a, p, rank):
    condition = ratios.condition(a, rank)
    truth = ratios.lapack_pinv(a, rank)
    assert ratios.error(p, truth, condition) < THRESHOLD
    assert ratios.error(p @ a, truth @ a, condition) < THRESHOLD
    assert ratios.error(a @ p, a @ truth, condition) < THRESHOLD


@pytest.mark.parametrize("method", ["auto", "mgs"])
@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("condition", [1, 1e7])
@pytest.mark.parametrize("shape", [(130, 120), (120, 130)])
def test_a_large_null_space(rng, shape, condition, dtype, method):
    a = with_values(rng, *shape, np.geomspace(1, 1 / condition, 60), dtype)
    a[:, 5] = 0
    p, rank = pinvkit.pinv(a, method=method, return_rank=True)
    assert rank == 60
    check(a, p, rank)


@pytest.mark.parametrize("cutoff", [0.03, 3e-5])
@pytest.mark.parametrize("shape", [(70, 64), (700, 64), (64, 300)])
def test_a_cutoff_in_a_fast_decay(rng, shape, cutoff):
    values = np.geomspace(1, 1e-40, 64)
    a, y = with_values(rng, *shape, values), rng.standard_normal(shape[0])
    p, rank = pinvkit.pinv(a, cutoff, return_rank=True)
    assert rank == (values > cutoff).sum() == pinvkit.matrix_rank(a, rtol=cutoff)
    check(a, p, rank)
    truth = ratios.lapack_pinv(a, rank) @ y
    assert ratios.error(pinvkit.lstsq(a, y, cutoff).x, truth, 1 / cutoff) < THRESHOLD


@pytest.mark.parametrize("scale", [1, 1e-30, 1e30])
@pytest.mark.parametrize(("cutoff", "rank"), [(1e-11, 20), (2e-3, 19), (0.5, 18)])
def test_a_cutoff_on_a_singular_covariance(rng, scale, cutoff, rank):
    root = with_values(rng, 20, 50, np.sqrt([*np.ones(18), 0.1, 1e-3]))
    a = scale * (root.T @ root)
    for options in ({"rtol": cutoff}, {"atol": scale * cutoff}):
        p, found = pinvkit.pinv(a, return_rank=True, **options)
        assert found == rank == pinvkit.decompose(a, **options).rank
        check(a, p, rank)


@pytest.mark.parametrize("ridge", [0, 1e-20, 1e-8])
def test_a_wide_matrix_with_no_gap_fits_as_numpy_does(rng, ridge):
    a = with_values(rng, 30, 200, np.geomspace(1, 1e-18, 30))
    y = a @ rng.standard_normal(200)
    stacked = np.r_[a, np.sqrt(ridge) * np.eye(200)], np.r_[y, np.zeros(200)]
    ours, theirs = pinvkit.solve_normal(a, y, ridge), np.linalg.lstsq(*stacked)[0]
    misses = [ratios.norm(stacked[0] @ x - stacked[1]) for x in (ours, theirs)]
    assert misses[0] <= (1 + 1e-6) * misses[1] + 200 * ratios.epsilon(a) * ratios.norm(theirs)
    assert ratios.norm(ours) < 1.2 * ratios.norm(theirs)


def kernel(n, width):
    grid = np.linspace(0, 1, n)
    return np.exp(-(((grid[:, None] - grid) / width) ** 2))


NO_GAP = {
    "steady decay": lambda rng: with_values(rng, 170, 160, np.geomspace(1, 1e-18, 160)),
    "complex": lambda rng: with_values(rng, 80, 80, np.geomspace(1, 1e-18, 80), complex),
    "kernel": lambda rng: kernel(160, 0.08),
    "kernel beside a negative block": lambda rng: block_diag(kernel(120, 0.1), -np.eye(40)),
}


@pytest.mark.parametrize("kind", NO_GAP)
def test_pivots_that_are_handed_on_give_every_function_one_rank(rng, kind):
    a = NO_GAP[kind](rng)
    y = a @ rng.standard_normal((a.shape[1], 3))
    (p, rank), found = pinvkit.pinv(a, return_rank=True), pinvkit.lstsq(a, y)
    assert rank == found.rank == pinvkit.matrix_rank(a) == pinvkit.decompose(a).rank
    s = np.linalg.svd(a, compute_uv=False)
    assert s[rank] < 1e-12 * s[0] and s[rank - 1] > 1e-15 * s[0]
    assert ratios.error(a @ found.x, y, len(a)) < THRESHOLD
    assert ratios.penrose(a, p, s[0] / s[rank - 1])[:2].max() < THRESHOLD
