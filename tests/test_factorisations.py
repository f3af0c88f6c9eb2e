"""Cholesky, QR and the SVD, by the ratios of LAPACK's own tests."""

from itertools import product

import numpy as np
import pytest
import scipy.linalg
from support import ratios
from support.matrices import ONE_HOT, QR_METHODS, SVD_METHODS, design, integers_of_rank
from support.ratios import THRESHOLD

from pinvkit import NotPositiveDefiniteError, cholesky, cholesky_inverse, qr, svd

pytestmark = pytest.mark.kernel
SIZES = (0, 1, 2, 3, 5, 8, 13, 34)
EXPONENTS = (-1000, -520, 520, 1000)
GRAM_SCHMIDT_DRIFT = 1e-8  # what qr documents for its Q


def small_matrices(rng):
    for rows, cols in product(SIZES, repeat=2):
        yield rng.standard_normal((rows, cols))
        yield integers_of_rank(rng, rows, cols, min(rows, cols) // 2)


@ratios.one_thread()
def positive_definite(rng, n):
    half = rng.standard_normal((n + 2, n))
    return half.T @ half


@ratios.one_thread()
def check_qr(a, q, r, method):
    k = min(a.shape)
    assert (q.shape, r.shape) == ((len(a), k), (k, a.shape[1]))
    assert not np.tril(r, -1).any()
    assert ratios.reconstruction(a, q, r) < THRESHOLD
    loss = 1.0
    if method == "mgs" and k:  # it loses orthogonality in step with the scaled condition
        smallest = scipy.linalg.svdvals(ratios.unit_columns(a))[-1]
        loss = 1 / max(smallest, np.finfo(float).eps / GRAM_SCHMIDT_DRIFT)
    assert ratios.orthogonality(q) < THRESHOLD * max(1, loss)


def check_svd(a, method):
    u, s, vh = svd(a, method=method)
    assert ratios.reconstruction(a, u * s, vh) < THRESHOLD
    assert ratios.orthogonality(u) < THRESHOLD
    assert ratios.orthogonality(vh.T) < THRESHOLD
    assert (s >= 0).all() and (np.diff(s) <= 0).all()
    with ratios.one_thread():
        truth = np.linalg.svd(a.astype(float), compute_uv=False)
    assert ratios.error(s, truth) < THRESHOLD
    assert ratios.error(svd(a, method=method, compute_uv=False), truth) < THRESHOLD


@pytest.mark.parametrize("method", QR_METHODS)
class TestQr:
    def test_small_sizes(self, each_kernel, method, rng):
        for a in small_matrices(rng):
            check_qr(a, *qr(a, method=method), method)

    def test_pivoting(self, each_kernel, method, rng):
        for a in small_matrices(rng):
            q, r, order = qr(a, method=method, pivoting=True)
            assert sorted(order) == list(range(a.shape[1]))
            check_qr(a[:, order], q, r, method)
            rise = np.diff(np.abs(r.diagonal())).max(initial=0)
            assert rise <= THRESHOLD * ratios.norm(a) * ratios.epsilon(a)

    @pytest.mark.parametrize("name", ONE_HOT)
    def test_one_hot_designs(self, method, name):
        check_qr(design(name).X, *qr(design(name).X, method=method), method)

    @pytest.mark.parametrize("shape", [(3000, 9), (300, 140), (7, 20)])
    def test_r_alone_is_lapacks_up_to_signs(self, method, rng, shape):
        a = rng.standard_normal(shape)
        r = qr(a, method=method, mode="r")
        with ratios.one_thread():
            truth = np.linalg.qr(a, mode="r")
        signs = np.sign(r.diagonal() * truth.diagonal())[:, None]
        assert ratios.error(r, signs * truth, ratios.condition(a[:, : len(r)])) < THRESHOLD

    @pytest.mark.parametrize("exponent", EXPONENTS)
    @pytest.mark.parametrize("shape", [(19, 6), (6, 19)])
    @pytest.mark.parametrize("pivoting", [False, True])
    def test_near_overflow_and_underflow(self, method, rng, exponent, shape, pivoting):
        a = rng.standard_normal(shape) * np.geomspace(1, 100, shape[1])
        q, r, *order = qr(np.ldexp(a, exponent), method=method, pivoting=pivoting)
        if pivoting:
            assert order[0][0] == np.linalg.norm(a, axis=0).argmax()
        check_qr(a[:, order[0]] if pivoting else a, q, np.ldexp(r, -exponent), method)


@pytest.mark.parametrize("method", ["auto", *SVD_METHODS])
class TestSvd:
    def test_small_sizes(self, each_kernel, method, rng):
        for a in small_matrices(rng):
            check_svd(a, method)

    @pytest.mark.parametrize("name", ONE_HOT)
    def test_one_hot_designs(self, method, name):
        check_svd(design(name).X, method)

    def test_a_size_that_calls_blas(self, method, rng):
        check_svd(rng.standard_normal((170, 140)), method)

    def test_repeated_singular_values(self, method, rng):
        check_svd(np.linalg.qr(rng.standard_normal((20, 20)))[0], method)
        check_svd(np.eye(9, k=1), method)

    @pytest.mark.parametrize("exponent", EXPONENTS)
    @pytest.mark.parametrize("shape", [(19, 6), (6, 19), (7, 7)])
    def test_near_overflow_and_underflow(self, method, rng, exponent, shape):
        check_svd(np.ldexp(rng.standard_normal(shape), exponent), method)


@pytest.mark.parametrize("rows", [8, 32])
def test_jacobi_keeps_the_tiny_singular_values_of_a_graded_matrix(each_kernel, rng, rows):
    # The product of the singular values of B D is that of B times det D.
    b, grades = rng.standard_normal((rows, 8)), rng.permutation(2.0 ** (-15 * np.arange(8)))
    volume = scipy.linalg.svdvals(b).prod() * grades.prod()
    for a in (b * grades, (b * grades).T):
        s = svd(a, compute_uv=False, method="jacobi")
        assert ratios.error([s.prod()], [volume], ratios.condition(b)) < THRESHOLD


def test_cholesky_and_its_inverse(each_kernel, rng):
    for n in (*SIZES, 150):
        a = positive_definite(rng, n)
        factor, inverse = cholesky(a), cholesky_inverse(a)
        assert not np.triu(factor, 1).any()
        assert ratios.reconstruction(a, factor, factor.T) < THRESHOLD
        with ratios.one_thread():
            assert ratios.error(factor, np.linalg.cholesky(a), ratios.condition(a)) < THRESHOLD
            assert ratios.error(inverse, np.linalg.inv(a), ratios.condition(a)) < THRESHOLD
        np.testing.assert_array_equal(inverse, inverse.T)
        np.testing.assert_array_equal(cholesky(np.tril(a)), factor)


@pytest.mark.parametrize("exponent", EXPONENTS)
def test_cholesky_near_overflow_and_underflow(rng, exponent):
    a = positive_definite(rng, 11)
    factor = np.ldexp(cholesky(np.ldexp(a, exponent)), -exponent // 2)
    inverse = np.ldexp(cholesky_inverse(np.ldexp(a, exponent)), exponent)
    assert ratios.reconstruction(a, factor, factor.T) < THRESHOLD
    assert ratios.error(inverse, np.linalg.inv(a), ratios.condition(a)) < THRESHOLD


@pytest.mark.parametrize("function", [cholesky, cholesky_inverse])
@pytest.mark.parametrize("column", [0, 4, 39])
def test_cholesky_names_the_pivot_that_fails(each_kernel, rng, function, column):
    a = positive_definite(rng, 40)
    a[column, column] = -1
    with pytest.raises(NotPositiveDefiniteError, match=f"column {column} ") as caught:
        function(a)
    assert caught.value.column == column


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_stacks_keep_their_type(rng, dtype):
    stack = np.array([positive_definite(rng, 4) for _ in range(6)], dtype).reshape(2, 3, 4, 4)
    for factors in (lambda a: [cholesky(a), cholesky_inverse(a)], qr, svd):
        with ratios.one_thread():  # as each matrix of a stack has
            single = factors(stack[1, 2])
        for together, alone in zip(factors(stack), single, strict=True):
            assert together.dtype == dtype
            np.testing.assert_array_equal(together[1, 2], alone)
    check_svd(stack[0, 0], "jacobi")
