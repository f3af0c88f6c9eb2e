"""Cholesky, QR and the SVD, as functions of their own."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, overload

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
    require_finite,
    result_type,
    wrap_like,
)
from pinvkit._methods import CODES, QR_METHODS, SVD_METHODS, code_of
from pinvkit._operands import explain_non_finite, require_memory, rows_of

GRADED = 1e4  # a ratio of row sizes, or of singular values, from which grading costs digits
ORTHOGONAL = 1e-8  # a Gram-Schmidt Q that is further from orthogonal is mended


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def _for_each(a: MatrixLike, factor: Callable[..., list[Array]], *options: Any) -> list[Array]:
    """Factor a matrix or each of a stack, and give the factors the type of the input."""
    plain = type(a) is np.ndarray and a.dtype is FLOAT64 and a.ndim > 1 and a.flags.aligned
    x = a if plain else as_matrix(a, "a")
    if not plain and x.dtype.kind == "c":
        raise TypeError("the factorisations take real input; pinv and lstsq also take complex")
    try:
        factors = factor(x, *options) if x.ndim == 2 else _for_stack(x, factor, options)
    except NonFiniteError:
        raise explain_non_finite(a=x) from None
    if plain:
        return factors
    factors = [f.astype(result_type(x), copy=False) if f.dtype.kind == "f" else f for f in factors]
    return [wrap_like(a, f) if f.ndim == 2 else f for f in factors]


def _for_stack(x: Array, factor: Callable[..., list[Array]], options: Any) -> list[Array]:
    stack = x.shape[:-2]
    require_memory(x, copies=4)
    results = [factor(x[i], *options) for i in np.ndindex(stack)]
    example = results[0] if results else factor(np.eye(*x.shape[-2:]), *options)
    return [
        np.array([result[i] for result in results], f.dtype).reshape(stack + f.shape)
        for i, f in enumerate(example)
    ]


def _cholesky(x: Any, invert: bool) -> list[Array]:
    m, n = x.shape
    if m != n:
        raise ShapeError(f"a Cholesky factorisation needs a square matrix, not shape {x.shape}")
    memory.require(2 * n * n, n, n)
    return [core.cholesky(rows_of(x), invert) if n else np.zeros((0, 0))]


def cholesky(a: MatrixLike) -> Array:
    """Factor a positive definite matrix as ``L @ L.T``, from its lower triangle as NumPy does.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    L : (..., n, n) ndarray
        Lower triangular.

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
    return _for_each(a, _cholesky, False)[0]


def cholesky_inverse(a: MatrixLike) -> Array:
    """Invert a symmetric positive definite matrix, by way of its Cholesky factor.

    Parameters
    ----------
    a : (..., n, n) array_like

    Returns
    -------
    inverse : (..., n, n) ndarray
        Exactly symmetric.

    Raises
    ------
    LinAlgError
        If `a` is not symmetric, or not positive definite.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.cholesky_inverse([[1, 2], [2, 5]])
    array([[ 5., -2.],
           [-2.,  1.]])
    """
    return _for_each(a, _cholesky, True)[0]


def _tall_qr(x: Any, code: int, want_q: bool, wide: bool) -> tuple[Any, Array]:
    q, r = core.qr(rows_of(x), code, want_q)
    if want_q and code == CODES["mgs"] and (wide or _has_drifted(q, r)):
        q, mend = core.qr(q, CODES["householder"], True)
        r = core.matmul(mend, r)
    return q, r


def _has_drifted(q: Array, r: Array) -> bool:
    """Whether Gram-Schmidt lost orthogonality, as it does in step with the scaled condition."""
    with np.errstate(all="ignore"):
        inverse = core.invert_upper(r / np.abs(r).max(0))
        return not np.abs(inverse).max() * np.finfo(float).eps <= ORTHOGONAL


def _qr(x: Any, code: int, want_q: bool, pivoting: bool) -> list[Array]:
    m, n = x.shape
    require_memory(x, copies=3 if m < n or pivoting else 1.25 * want_q)
    if m < n or pivoting:
        require_finite(a=x)
        x = x if isinstance(x, np.ndarray) else x.toarray()
    order = []
    if pivoting:  # the choice of pivots depends only on R
        core_of_x = core.qr(x, code, False)[1] if m > n > 0 else x
        order = [np.array(core.pivot_order(core_of_x) if m and n else range(n), np.intp)]
        x = x[:, order[0]]
    if m == 0 or n == 0:
        q, r = np.zeros((m, 0)), np.zeros((0, n))
    elif m >= n:
        q, r = _tall_qr(x, code, want_q, False)
    else:
        q, r = _tall_qr(x[:, :m], code, True, True)
        r = np.hstack([r, core.matmul(q.T, np.ascontiguousarray(x[:, m:], float))])
    return [q, r, *order] if want_q else [r, *order]


def qr(
    a: MatrixLike, *, method: str = "householder", mode: str = "reduced", pivoting: bool = False
) -> Any:
    """Factor a matrix as ``Q @ R``, with Q orthonormal and R upper triangular.

    Parameters
    ----------
    a : (..., m, n) array_like
    method : {"householder", "mgs", "givens"}
        Gram-Schmidt loses orthogonality as the condition number grows. Where the loss could
        pass 1e-8, as on dependent columns, and for wide input, a Householder QR of its Q mends it.
    mode : {"reduced", "r"}
        With "r", Q is neither formed nor returned.
    pivoting : bool
        Take the longest remaining column first, so that ``a[:, P] == Q @ R``.

    Returns
    -------
    Q : (..., m, k) ndarray, where k is min(m, n)
    R : (..., k, n) ndarray
    P : (..., n) ndarray of int
        Only with `pivoting`.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.qr([[3, 1], [4, 2]], method="mgs", mode="r").round(12)
    array([[5. , 2.2],
           [0. , 0.4]])
    """
    code = code_of(method, QR_METHODS)
    if mode not in ("reduced", "r"):
        raise ValueError(f"unknown mode {mode!r}; the valid ones are reduced, r")
    factors = _for_each(a, _qr, code, mode != "r", pivoting)
    return tuple(factors) if pivoting else factors[0] if mode == "r" else QRResult(*factors)


def _rows_are_graded(x: Any, s: Array) -> bool:
    if s[-1] * GRADED > s[0] or not isinstance(x, np.ndarray) or x.dtype.kind != "f":
        return False
    sizes = np.maximum(x.max(1), -x.min(1))
    return bool(sizes.max() / GRADED > sizes.min(where=sizes > 0, initial=np.inf))


def _svd(x: Any, method: str, vectors: bool) -> list[Array]:
    m, n = x.shape
    if m < n:
        return [factor.T for factor in reversed(_svd(x.T, method, vectors))]
    if n == 0:
        return [np.zeros((m, 0)), np.zeros(0), np.zeros((0, 0))] if vectors else [np.zeros(0)]
    qr_first = method == "qr_svd" or (method == "jacobi" and m >= 2 * n)
    require_memory(x, copies=1.25 * vectors if qr_first else 5)
    u, s, vh = core.svd(rows_of(x), CODES[method], vectors, qr_first)
    if method == "jacobi" and qr_first and _rows_are_graded(x, s):
        u, s, vh = core.svd(x, CODES[method], vectors, False)  # so that Jacobi's own QR sorts them
    return [u, s[:, 0], vh] if vectors else [s[:, 0]]


@overload
def svd(a: MatrixLike, *, method: str = ..., compute_uv: Literal[True] = ...) -> SVDResult: ...
@overload
def svd(a: MatrixLike, *, method: str = ..., compute_uv: Literal[False]) -> Array: ...
def svd(a: MatrixLike, *, method: str = "jacobi", compute_uv: bool = True) -> SVDResult | Array:
    """Compute the thin singular value decomposition, ``a == (U * S) @ Vh``.

    Parameters
    ----------
    a : (..., m, n) array_like
    method : {"jacobi", "golub_reinsch", "qr_svd"}
        "jacobi" finds the tiny singular values of a graded matrix to high relative accuracy.
        "qr_svd" is the fastest on tall input, and "golub_reinsch" on square input.
    compute_uv : bool
        If false, return S alone.

    Returns
    -------
    U : (..., m, k) ndarray, where k is min(m, n)
    S : (..., k) ndarray
        In descending order.
    Vh : (..., k, n) ndarray
        The columns of U and the rows of Vh are orthonormal at any rank.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.svd([[3, 0], [4, 1e-30]], compute_uv=False)
    array([5.e+00, 6.e-31])
    """
    code_of(method, ("auto", *SVD_METHODS))
    factors = _for_each(a, _svd, method, compute_uv)
    return SVDResult(*factors) if compute_uv else factors[0]
