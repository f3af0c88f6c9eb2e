"""The SVD of a symmetric matrix, and the cutoffs that rest on it."""

import numpy as np
import pytest
import scipy.linalg
from support import ratios
from support.ratios import THRESHOLD

import pinvkit

pytestmark = pytest.mark.kernel


def rotated(rng, values):
    with ratios.one_thread():
        q = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0]
        return (q * values) @ q.T


def signs(n):
    return (-1.0) ** np.arange(n)


KINDS = {
    "random": lambda rng, n: rng.standard_normal((n, n)),
    "zero": lambda rng, n: np.zeros((n, n)),
    "ones": lambda rng, n: np.ones((n, n)),
    "diagonal": lambda rng, n: np.diag(rng.integers(-2, 3, n) * 1.0),
    "negative": lambda rng, n: rotated(rng, -np.geomspace(1, 1e-20, n)),
    "opposite pairs": lambda rng, n: rotated(rng, signs(n)),
    "indefinite with no gap": lambda rng, n: rotated(rng, signs(n) * np.geomspace(1, 1e-20, n)),
    "Wilkinson": lambda rng, n: np.diag(abs(np.arange(n) - n // 2)) / 2 + np.eye(n, k=1),
    "Hilbert": lambda rng, n: scipy.linalg.hilbert(n),
    "huge": lambda rng, n: 1e300 * rng.random((n, n)) / n,
    "tiny": lambda rng, n: 1e-300 * rng.standard_normal((n, n)),
}


@pytest.mark.usefixtures("each_kernel")
@pytest.mark.parametrize("kind", KINDS)
def test_against_lapack(rng, kind):
    for n in (3, 7, 8, 9, 17, 42):
        half = KINDS[kind](rng, n)
        a = half + half.T
        u, s, vh = pinvkit.svd(a)
        assert np.array_equal(abs(u), abs(vh.T))  # which only this route gives
        for values in (s, pinvkit.svd(a, compute_uv=False)):
            assert ratios.error(values, scipy.linalg.svdvals(a)) < THRESHOLD
        assert ratios.reconstruction(a, u * s, vh) < 10
        assert ratios.orthogonality(u) < 10


@pytest.mark.parametrize("least", [0.5, -1])
def test_a_shift_does_not_lift_zeros_over_numpys_cut(rng, least):
    half = rotated(rng, np.r_[np.linspace(1, least, 10), np.zeros(50)])
    assert pinvkit.pinv(half + half.T, 1e-15, return_rank=True)[1] == 10
    assert pinvkit.matrix_rank(half + half.T, rtol=1e-15) == 10


def test_equal_terms_on_all_threads():
    a = np.ones((700, 700))
    assert ratios.error(pinvkit.pinv(a, 1e-9), a / a.size) < THRESHOLD


def test_a_cutoff_among_the_eigenvalues(rng):
    grid = np.arange(150)
    a, y = np.exp(-(((grid[:, None] - grid) / 4) ** 2)), rng.standard_normal(150)
    truth, _, rank, _ = np.linalg.lstsq(a, y, 1e-3)
    kept = pinvkit.decompose(a, rtol=1e-3)
    assert kept.route[0] == "divide-and-conquer SVD" and kept.rank == rank
    for x in (pinvkit.lstsq(a, y, 1e-3).x, pinvkit.pinv(a, 1e-3) @ y, kept.solve(y)):
        assert ratios.error(x, truth, 1e3) < THRESHOLD
