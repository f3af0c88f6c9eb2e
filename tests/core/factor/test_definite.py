"""The Cholesky pair at the sizes that run by panels, and the matrices that have no inverse."""

import numpy as np
import pytest
import scipy.linalg
from support import ratios
from support.ratios import THRESHOLD

from pinvkit import NotPositiveDefiniteError, cholesky, cholesky_inverse

pytestmark = pytest.mark.kernel
TYPES = [np.float32, np.float64]


@ratios.one_thread()
def with_eigenvalues(rng, values):
    q = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0]
    a = (q * values) @ q.T
    return (a + a.T) / 2


@pytest.mark.parametrize("n", [129, 192, 700])
def test_panels(rng, n):
    a = with_eigenvalues(rng, np.linspace(1, 10, n))
    factor, inverse = cholesky(a), cholesky_inverse(a)
    assert not np.triu(factor, 1).any()
    with ratios.one_thread():
        assert ratios.error(factor, np.linalg.cholesky(a), 10) < THRESHOLD
        assert ratios.error(inverse, np.linalg.inv(a), 10) < THRESHOLD
    np.testing.assert_array_equal(inverse, inverse.T)
    for column in (64, n - 1):
        broken = a.copy()
        broken[column, column] = 0
        with pytest.raises(NotPositiveDefiniteError, match=f"column {column} "):
            cholesky(broken)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [2, 3, 10, 60])
def test_a_singular_gram_matrix_is_refused(rng, dtype, n):
    for _ in range(60):
        mixed = rng.standard_normal((3 * n, n - 1)) @ rng.standard_normal((n - 1, n))
        x = (mixed * 10 ** rng.uniform(-4, 4, n)).astype(dtype)
        with pytest.raises(NotPositiveDefiniteError, match="use pinv"):
            cholesky_inverse(x.T @ x)


def test_the_refusal_names_a_dependent_column():
    a = np.eye(4)
    a[1, 3] = a[3, 1] = 1 - np.finfo(float).eps
    with pytest.raises(NotPositiveDefiniteError, match=r"singular to rounding: column [13] "):
        cholesky_inverse(a)


@pytest.mark.parametrize(("dtype", "condition"), [(np.float32, 1e5), (np.float64, 1e12)])
@pytest.mark.parametrize("n", [4, 200])
def test_what_is_soundly_invertible_is_inverted(rng, dtype, condition, n):
    # Half of the eigenvalues are small, and the units alone take the condition past 1 / epsilon.
    a = with_eigenvalues(rng, np.where(np.arange(n) % 2, 1, 1 / condition)).astype(dtype)
    units = np.outer(*[2.0 ** rng.integers(-20, 20, n)] * 2).astype(dtype)
    with ratios.one_thread():
        truth = scipy.linalg.inv(a.astype(float))
    assert ratios.error(cholesky_inverse(a * units) * units, truth, condition) < THRESHOLD


def test_an_inverse_that_overflows_is_refused():
    with pytest.raises(np.linalg.LinAlgError, match="overflows"):
        cholesky_inverse(np.diag([1, 1e-310]))
