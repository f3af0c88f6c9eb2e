"""Cholesky, QR and the SVD, as functions of their own."""

from collections.abc import Callable
from math import prod
from typing import Any, Literal, NamedTuple, TypedDict, Unpack, overload

import numpy as np

from pinvkit._core.base import memory
from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import factorisations as core
from pinvkit._inputs import (
    FLOAT64,
    Array,
    MatrixLike,
    ShapeError,
    as_matrix,
    result_type,
    wrap_like,
)
from pinvkit._methods import QR_METHODS, SVD_METHODS, code_of
from pinvkit._operands import explain_non_finite, from_triangle, require_memory, rows_of

QR_MODES = ("reduced", "complete", "r", "economic", "full")
LAPACK_DRIVERS = ("gesdd", "gesvd")
SVD_CHOICES = ("auto", *SVD_METHODS)


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


class _SvdOptions(TypedDict, total=False):
    method: str
    overwrite_a: bool
    check_finite: bool
    lapack_driver: str


def _for_each(a: MatrixLike, factor: Callable[..., list[Array]], *options: Any) -> list[Array]:
    """Factor a matrix or each of a stack, and give the factors the type of the input."""
    plain = type(a) is np.ndarray and a.dtype is FLOAT64 and a.ndim > 1 and a.flags.aligned
    x = a if plain else as_matrix(a, "a")
    if not plain and x.dtype.kind == "c":
        raise TypeError("the factorisations take real input; pinv and lstsq also take complex")
    try:
        factors = factor(x, *options)
    except NonFiniteError:
        raise explain_non_finite(a=x) from None
    if x.ndim > 3:
        factors = [f.reshape(x.shape[:-2] + f.shape[1:]) for f in factors]
    if plain:
        return factors
    factors = [f.astype(result_type(x), copy=False) if f.dtype.kind == "f" else f for f in factors]
    return [wrap_like(a, f) if f.ndim == 2 else f for f in factors]


def _transposed(x: Any) -> Any:
    return x.T if x.ndim == 2 else x.swapaxes(-1, -2)


def _stack_of(x: Any) -> tuple[int, ...]:
    """The shape of the stack as the core sees it: one axis, or none for a single matrix."""
    return (prod(x.shape[:-2]),) if x.ndim > 2 else ()


def _identities(x: Any, rows: int, cols: int) -> Array:
    """A factor of empty input, which the core does not take."""
    require_memory(x, extra=rows * cols)
    return np.broadcast_to(np.eye(rows, cols), (*_stack_of(x), rows, cols)).copy()


def _cholesky(x: Any, invert: bool, upper: bool) -> list[Array]:
    shape = x.shape
    if (n := shape[-1]) != shape[-2]:
        raise ShapeError(f"a Cholesky factorisation needs a square matrix, not shape {shape}")
    if not (entries := prod(shape)):
        return [_identities(x, n, n)]
    memory.require(entries + (1 + invert) * n * n, n, n)
    result = core.cholesky(rows_of(_transposed(x) if upper else x), invert, True)
    return [result if invert or upper else _transposed(result)]


def cholesky(
    a: MatrixLike,
    lower: bool | None = None,
    *,
    upper: bool = False,
    overwrite_a: bool = False,
    check_finite: bool = True,
) -> Array:
    """Factor a positive definite matrix as ``L @ L.T``, from its lower triangle as NumPy does.

    Parameters
    ----------
    a : (..., n, n) array_like
    lower : bool, optional
        SciPy's way to say ``not upper``.
    upper : bool
        Read the upper triangle instead, and return ``L.T``.
    overwrite_a, check_finite : bool
        Accepted for SciPy's sake. The input is never changed, and always checked.

    Returns
    -------
    L : (..., n, n) ndarray
        Lower triangular, unless `upper`.

    Raises
    ------
    NotPositiveDefiniteError
        A ``LinAlgError`` that names the column of the first pivot that is not positive.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    if lower and upper:
        raise ValueError("lower and upper cannot both be true")
    return _for_each(a, _cholesky, False, upper if lower is None else not lower)[0]


def cholesky_inverse(
    a: MatrixLike, *, overwrite_a: bool = False, check_finite: bool = True
) -> Array:
    """Invert a symmetric positive definite matrix, by way of its Cholesky factor.

    Parameters
    ----------
    a : (..., n, n) array_like
    overwrite_a, check_finite : bool
        Accepted for SciPy's sake. The input is never changed, and always checked.

    Returns
    -------
    inverse : (..., n, n) ndarray
        Exactly symmetric.

    Raises
    ------
    LinAlgError
        If `a` is not symmetric, not positive definite, or singular to rounding. It is singular
        if, scaled to a unit diagonal, it has an eigenvalue below 64 epsilons of its own type plus
        n of float64.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.cholesky_inverse([[1, 2], [2, 5]])
    array([[ 5., -2.],
           [-2.,  1.]])
    """
    if (inverse := core.inverse_plain(a)) is not None:
        return inverse
    return _for_each(a, _cholesky, True, False)[0]


def _qr(x: Any, code: int, want_q: bool, complete: bool, pivoting: bool) -> list[Array]:
    m, n = x.shape[-2:]
    if 0 in x.shape:
        k = m if complete else min(m, n)
        q = [_identities(x, m, k)] if want_q else []
        order = [np.tile(np.arange(n), (*_stack_of(x), 1))] if pivoting else []
        return [*q, _identities(x, k, n), *order]
    square_q = prod(x.shape[:-1]) * m if complete else 0
    require_memory(x, 5.25 if m < n or pivoting or complete else 1.25 * want_q, square_q)
    return core.qr(rows_of(x), code, want_q, complete, pivoting)


def qr(
    a: MatrixLike,
    mode: str = "reduced",
    *,
    method: str = "householder",
    pivoting: bool = False,
    overwrite_a: bool = False,
    lwork: int | None = None,
    check_finite: bool = True,
) -> Any:
    """Factor a matrix as ``Q @ R``, with Q orthonormal and R upper triangular.

    Parameters
    ----------
    a : (..., m, n) array_like
    mode : {"reduced", "complete", "r"}
        With "complete", Q is square. With "r", Q is neither formed nor returned. SciPy's
        "economic" and "full" mean "reduced" and "complete".
    method : {"householder", "mgs", "givens"}
        Gram-Schmidt loses orthogonality as the condition number grows. Where the loss could
        pass 1e-8, as on dependent columns, and for wide input, a Householder QR of its Q mends it.
    pivoting : bool
        Take the longest remaining column first, so that ``a[:, P] == Q @ R``.
    overwrite_a, lwork, check_finite
        Accepted for SciPy's sake. The input is never changed, and always checked.

    Returns
    -------
    Q : (..., m, k) ndarray, where k is min(m, n), or m if complete
    R : (..., k, n) ndarray
    P : (..., n) ndarray of int
        Only with `pivoting`.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.qr([[3, 1], [4, 2]], "r", method="mgs").round(12)
    array([[5. , 2.2],
           [0. , 0.4]])
    """
    code = code_of(method, QR_METHODS)
    if mode not in QR_MODES:
        raise ValueError(f"unknown mode {mode!r}; the valid ones are {', '.join(QR_MODES)}")
    factors = _for_each(a, _qr, code, mode != "r", mode in ("complete", "full"), pivoting)
    return tuple(factors) if pivoting else factors[0] if mode == "r" else QRResult(*factors)


def _svd(x: Any, code: int, vectors: bool, full: bool, hermitian: bool) -> list[Array]:
    if hermitian:
        x = from_triangle(x)
    m, n = x.shape[-2:]
    if m < n:
        factors = _svd(_transposed(x), code, vectors, full, False)
        if not vectors:
            return factors
        return [_transposed(factors[2]), factors[1], _transposed(factors[0])]
    if 0 in x.shape:
        s = np.zeros((*_stack_of(x), n))
        return [_identities(x, m, m if full else n), s, _identities(x, n, n)] if vectors else [s]
    square_u = prod(x.shape[:-1]) * m if full and vectors and m > n else 0
    is_lean = not square_u and (x.ndim > 2 or core.svd_starts_with_qr(code, m, n))
    require_memory(x, (1.25 + (x.ndim > 2)) * vectors if is_lean else 5, square_u)
    return core.svd(rows_of(x), code, vectors, full)


@overload
def svd(
    a: MatrixLike,
    full_matrices: bool = ...,
    compute_uv: Literal[True] = ...,
    hermitian: bool = ...,
    **options: Unpack[_SvdOptions],
) -> SVDResult: ...
@overload
def svd(
    a: MatrixLike,
    full_matrices: bool = ...,
    *,
    compute_uv: Literal[False],
    hermitian: bool = ...,
    **options: Unpack[_SvdOptions],
) -> Array: ...
@overload
def svd(
    a: MatrixLike,
    full_matrices: bool = ...,
    compute_uv: bool = ...,
    hermitian: bool = ...,
    **options: Unpack[_SvdOptions],
) -> SVDResult | Array: ...
def svd(
    a: MatrixLike,
    full_matrices: bool = False,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    method: str = "auto",
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str = "gesdd",
) -> SVDResult | Array:
    """Compute the singular value decomposition, ``a == (U * S) @ Vh``.

    Parameters
    ----------
    a : (..., m, n) array_like
    full_matrices : bool
        Make U and Vh square. Unlike NumPy's and SciPy's, they are thin by default.
    compute_uv : bool
        If false, return S alone.
    hermitian : bool
        Take `a` as symmetric, and read only its lower triangle.
    method : {"auto", "jacobi", "golub_reinsch", "qr_svd"}
        "auto" is divide and conquer, after a QR if the matrix is tall. Its errors are small
        beside the largest singular value. Only "jacobi" also finds the tiny singular values of
        a graded matrix to high relative accuracy.
    overwrite_a, check_finite, lapack_driver
        Accepted for SciPy's sake. The input is never changed and always checked, and `method`
        alone chooses the algorithm.

    Returns
    -------
    U : (..., m, k) ndarray, where k is min(m, n), or m if full
    S : (..., min(m, n)) ndarray
        In descending order.
    Vh : (..., k, n) ndarray, where k is min(m, n), or n if full
        The columns of U and the rows of Vh are orthonormal at any rank.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.svd([[3, 0], [4, 1e-30]], compute_uv=False, method="jacobi")
    array([5.e+00, 6.e-31])
    """
    code = code_of(method, SVD_CHOICES)
    if lapack_driver not in LAPACK_DRIVERS:
        valid = ", ".join(LAPACK_DRIVERS)
        raise ValueError(f"unknown lapack_driver {lapack_driver!r}; the valid ones are {valid}")
    factors = _for_each(a, _svd, code, compute_uv, full_matrices, hermitian)
    return SVDResult(*factors) if compute_uv else factors[0]
