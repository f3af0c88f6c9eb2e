"""The SVDs that bidiagonalise, on the matrices that strain deflation and the secular equation."""

import numpy as np
import pytest
from support import ratios
from support.ratios import THRESHOLD
from threadpoolctl import threadpool_limits

from pinvkit import svd

pytestmark = pytest.mark.kernel
EPSILON = np.finfo(float).eps


def bidiagonal(d, e):
    return np.diag(np.asarray(d, float)) + np.diag(np.asarray(e, float), 1)


def rotated(rng, values):
    with ratios.one_thread():
        u, v = (np.linalg.qr(rng.standard_normal((len(values),) * 2))[0] for _ in range(2))
        return (u * values) @ v


def scattered(rng, n, least):
    return rng.standard_normal(n) * 10 ** rng.uniform(least, 0, n)


def glued(n, glue):
    """Copies of one block, barely joined, so that each singular value is in a tight cluster."""
    return bidiagonal(abs(np.arange(n) % 7 - 3) + 1, np.where(np.arange(1, n) % 7, 1, glue))


KINDS = {
    "random": lambda rng, n: rng.standard_normal((n, n)),
    "zero": lambda rng, n: np.zeros((n, n)),
    "ones": lambda rng, n: np.ones((n, n)),
    "all equal": lambda rng, n: rotated(rng, np.ones(n)),
    "a few epsilon apart": lambda rng, n: rotated(rng, 1 + 4 * EPSILON * np.arange(n)),
    "two clusters": lambda rng, n: rotated(rng, np.arange(n) % 2 + 1e-9 * rng.random(n)),
    "no gap": lambda rng, n: rotated(rng, np.geomspace(1, 1e-20, n)),
    "low rank": lambda rng, n: rotated(rng, np.arange(n) % 3 == 0),
    "graded columns": lambda rng, n: rng.standard_normal((n, n)) * np.geomspace(1, 1e-300, n),
    "graded rows": lambda rng, n: (rng.standard_normal((n, n)) * np.geomspace(1e-30, 1, n)).T,
    "weakly coupled": lambda rng, n: bidiagonal(np.ones(n), 1e-7 * scattered(rng, n - 1, -10)),
    "scattered": lambda rng, n: bidiagonal(scattered(rng, n, -20), scattered(rng, n - 1, -20)),
    "subnormal": lambda rng, n: bidiagonal(scattered(rng, n, -320), [1, *[1e-310] * n][: n - 1]),
    "zeros within": lambda rng, n: bidiagonal(rng.integers(0, 3, n), rng.integers(0, 2, n - 1)),
    "glued": lambda rng, n: glued(n, 1e-8),
    "glued at rounding": lambda rng, n: glued(n, 8 * EPSILON),
    "huge": lambda rng, n: 1e300 * rng.standard_normal((n, n)),
    "tiny": lambda rng, n: 1e-300 * rng.standard_normal((n, n)),
}


def check(a, method="auto"):
    u, s, vh = svd(a, method=method)
    assert ratios.reconstruction(a, u * s, vh) < THRESHOLD
    assert max(ratios.orthogonality(u), ratios.orthogonality(vh.T)) < THRESHOLD
    assert (s >= 0).all() and (np.diff(s) <= 0).all()
    with ratios.one_thread():
        truth = np.linalg.svd(a, compute_uv=False)
    for values in (s, svd(a, compute_uv=False, method=method)):
        assert ratios.error(values, truth) < THRESHOLD


@pytest.mark.parametrize("kind", KINDS)
def test_hard_spectra(each_kernel, rng, kind):
    for n in (2, 3, 4, 7, 8, 9, 17, 43):
        check(KINDS[kind](rng, n))


@pytest.mark.parametrize("kind", ["random", "two clusters", "no gap", "glued"])
def test_a_size_with_several_strips(rng, kind):
    check(KINDS[kind](rng, 330))


@pytest.mark.parametrize("threads", [1, 3, 5])
def test_any_number_of_threads_repeats_its_bits(each_kernel, rng, threads):
    a = rng.standard_normal((37, 29))
    with threadpool_limits(threads):
        check(a)
        for first, second in zip(svd(a), svd(a), strict=True):
            np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("method", ["auto", "golub_reinsch"])
@pytest.mark.parametrize("shape", [(1100, 1), (1100, 19), (19, 1100)])
def test_tall_and_wide(each_kernel, rng, method, shape):
    a = rng.standard_normal(shape)
    check(a, method)
    check(np.asfortranarray(np.sign(a).clip(0)), method)


def test_a_diagonal_matrix_keeps_its_entries_exactly(each_kernel):
    entries = np.array([3, 0, -1e-50, 7, 1e-200, 0, -3, 2.5])
    np.testing.assert_array_equal(svd(np.diag(entries)).S, np.sort(abs(entries))[::-1])


def test_a_zero_row_gives_an_exact_zero(each_kernel):
    assert svd([[1, 2], [0, 0]]).S[1] == 0
