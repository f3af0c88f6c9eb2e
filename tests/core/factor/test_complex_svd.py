"""A cutoff among the singular values of a complex matrix, which is bidiagonalised as it is."""

import numpy as np
import pytest
from support import ratios
from support.matrices import with_values
from support.ratios import THRESHOLD

import pinvkit

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("each_kernel")]


def check(rng, a, cutoff):
    s = np.linalg.svd(a / abs(a).max(), compute_uv=False)
    rank = (s > cutoff * s[0]).sum()
    truth, condition = ratios.lapack_pinv(a, rank), s[0] / s[rank - 1]
    p, found = pinvkit.pinv(a, cutoff, return_rank=True)
    assert found == rank == pinvkit.matrix_rank(a, rtol=cutoff)
    assert ratios.error(p, truth, condition) < THRESHOLD
    y = rng.standard_normal((len(a), 2)) + 1j
    assert ratios.error(pinvkit.lstsq(a, y, cutoff).x, truth @ y, condition) < THRESHOLD
    z = pinvkit.null_space(a, cutoff)
    assert ratios.error(z @ z.conj().T, np.eye(len(p)) - truth @ a, condition) < THRESHOLD


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
@pytest.mark.parametrize("shape", [(2, 2), (3, 2), (9, 9), (33, 31), (70, 8), (8, 70), (20, 23)])
def test_each_shape(rng, shape, scale):
    values = np.geomspace(1, 1e-3, min(shape))
    check(rng, scale * with_values(rng, *shape, values, complex), 0.02)


STRUCTURED = {
    "real": lambda a: a.real + 0j,
    "imaginary": lambda a: 1j * a.real,
    "hermitian": lambda a: a + a.conj().T,
    "diagonal": lambda a: np.diag(a.diagonal()),
    "zero diagonal": lambda a: np.triu(a, 1),
    "zero rows and columns": lambda a: a * np.outer(*[np.arange(len(a)) % 3 > 0] * 2),
    "graded": lambda a: a * np.logspace(0, -8, len(a)),
}


@pytest.mark.parametrize("kind", STRUCTURED)
def test_entries_with_no_phase(rng, kind):
    a = rng.standard_normal((14, 14)) + 1j * rng.standard_normal((14, 14))
    check(rng, STRUCTURED[kind](a), 0.2)


def test_weights(rng):
    a, y = with_values(rng, 30, 12, np.geomspace(1, 1e-6, 12), complex), rng.standard_normal(30)
    root = rng.uniform(0.5, 2, 30)
    truth = np.linalg.lstsq(a * root[:, None], y * root, 1e-3)[0]
    assert ratios.error(pinvkit.lstsq(a, y, 1e-3, weights=root**2).x, truth, 1e3) < THRESHOLD
