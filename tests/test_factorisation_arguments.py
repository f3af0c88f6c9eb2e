"""The arguments that svd, qr and cholesky share with NumPy and SciPy, and their stacks."""

from itertools import product

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
from support import ratios
from support.matrices import LAYOUTS, QR_METHODS, SVD_METHODS, integers_of_rank
from support.ratios import THRESHOLD
from threadpoolctl import threadpool_limits

from pinvkit import NotPositiveDefiniteError, cholesky, cholesky_inverse, qr, svd

pytestmark = pytest.mark.kernel
SHAPES = [*product((0, 1, 2, 5, 13), repeat=2), (40, 7), (7, 40)]
FACTORS = {
    "svd": svd,
    "full svd": lambda a: svd(a[..., :2, :], True),
    "values": lambda a: [svd(a, compute_uv=False)],
    "jacobi": lambda a: svd(a, method="jacobi"),
    "qr": qr,
    "complete qr": lambda a: qr(a[..., :2], "complete"),
    "pivoted qr": lambda a: qr(a, "r", pivoting=True),
    "wide mgs": lambda a: qr(a[..., :2, :], method="mgs"),
    "cholesky": lambda a: [cholesky(a), cholesky(a, upper=True), cholesky_inverse(a)],
}


def definite(rng, *shape):
    half = rng.integers(-3, 4, shape)
    return half @ half.swapaxes(-1, -2) + np.eye(shape[-1])


def matrices(rng):
    for rows, cols in SHAPES:
        yield rng.standard_normal((rows, cols))
        yield integers_of_rank(rng, rows, cols, min(rows, cols) // 2)


@pytest.mark.parametrize("method", ["auto", *SVD_METHODS])
def test_full_matrices(each_kernel, rng, method):
    for a in matrices(rng):
        u, s, vh = svd(a, True, method=method)
        assert (u.shape, vh.shape) == ((len(a),) * 2, (a.shape[1],) * 2)
        assert ratios.reconstruction(a, u[:, : len(s)] * s, vh[: len(s)]) < THRESHOLD
        assert max(ratios.orthogonality(u), ratios.orthogonality(vh)) < THRESHOLD


@pytest.mark.parametrize("method", QR_METHODS)
@pytest.mark.parametrize("pivoting", [False, True])
def test_complete_qr(each_kernel, rng, method, pivoting):
    for a in matrices(rng):
        q, r, *order = qr(a, "complete", method=method, pivoting=pivoting)
        assert (q.shape, r.shape) == ((len(a),) * 2, a.shape)
        assert not np.tril(r, -1).any()
        assert ratios.reconstruction(a[:, order[0]] if pivoting else a, q, r) < THRESHOLD
        assert ratios.orthogonality(q) < THRESHOLD


def test_scipys_words(rng):
    a, gram = rng.standard_normal((6, 3)), definite(rng, 5, 5)
    ignored = {"overwrite_a": True, "check_finite": False}
    pairs = [
        (qr(a, mode="economic", lwork=-1, **ignored), qr(a)),
        (qr(a, mode="full"), qr(a, "complete")),
        (svd(a, lapack_driver="gesvd", **ignored), svd(a)),
        (cholesky(gram, lower=True, **ignored), cholesky(gram)),
        (cholesky(gram, False), cholesky(gram, upper=True)),
        (cholesky_inverse(gram, **ignored), cholesky_inverse(gram)),
    ]
    for found, expected in pairs:
        for left, right in zip(found, expected, strict=True):
            np.testing.assert_array_equal(left, right)
    with pytest.raises(ValueError, match=r"'gejsv'.*gesdd"):
        svd(a, lapack_driver="gejsv")
    with pytest.raises(ValueError, match="lower and upper"):
        cholesky(gram, lower=True, upper=True)


def test_upper_reads_the_upper_triangle(each_kernel, rng):
    a = definite(rng, 40, 40)
    truth = scipy.linalg.cholesky(a)
    assert ratios.error(cholesky(np.triu(a), upper=True), truth, ratios.condition(a)) < THRESHOLD


def test_hermitian_reads_the_lower_triangle(rng):
    a = rng.standard_normal((9, 9))
    u, s, vh = svd(a, hermitian=True)
    assert ratios.reconstruction(np.tril(a) + np.tril(a, -1).T, u * s, vh) < THRESHOLD
    with pytest.raises(ValueError, match=r"hermitian.*\(9, 4\)"):
        svd(a[:, :4], hermitian=True)


@pytest.mark.parametrize("name", FACTORS)
def test_a_stack_is_its_matrices_one_by_one(each_kernel, rng, name):
    stack = definite(rng, 3, 11, 5, 5)
    together = FACTORS[name](stack)
    for place in np.ndindex(3, 11):
        with threadpool_limits(1):
            alone = FACTORS[name](stack[place])
        for factors, factor in zip(together, alone, strict=True):
            np.testing.assert_array_equal(factors[place], factor)
    for nothing, factors in zip(FACTORS[name](stack[:, :0]), together, strict=True):
        assert nothing.shape == (3, 0, *factors.shape[2:])


@pytest.mark.parametrize("name", FACTORS)
def test_layouts_and_types(rng, name):
    a = definite(rng, 9, 9)
    forms = [*LAYOUTS.values(), scipy.sparse.csr_array, lambda a: a.astype(np.int16)]
    for form in forms:
        for found, expected in zip(FACTORS[name](form(a)), FACTORS[name](a), strict=True):
            assert ratios.error(found, expected, ratios.condition(a)) < THRESHOLD


@pytest.mark.parametrize("name", FACTORS)
def test_a_nan_in_a_stack_is_placed(each_kernel, rng, name):
    stack = definite(rng, 40, 4, 4)
    stack[31, 0, 1] = np.nan
    with pytest.raises(ValueError, match=r"a\[31, 0, 1\] is NaN"):
        FACTORS[name](stack)


def test_the_first_failure_in_a_stack_is_raised(each_kernel, rng):
    stack = definite(rng, 40, 4, 4)
    stack[17, 2, 2] = stack[30, 0, 0] = -1
    with pytest.raises(NotPositiveDefiniteError, match="column 2 "):
        cholesky(stack)
