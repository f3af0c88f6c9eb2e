"""The pseudo-inverse."""

from math import prod
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._inputs import (
    Array,
    MatrixLike,
    as_matrix,
    result_type,
    wrap_like,
)
from pinvkit._methods import CODES, code_of
from pinvkit._operands import (
    cutoffs_like_scipy,
    explain_non_finite,
    from_triangle,
    operands,
    precision_of,
    ranks_of,
    require_memory,
)


@overload
def pinv(
    a: MatrixLike,
    rcond: ArrayLike | None = ...,
    hermitian: bool = ...,
    *,
    method: str = ...,
    rtol: ArrayLike | None = ...,
    atol: ArrayLike | None = ...,
    return_rank: Literal[False] = ...,
    check_finite: bool = ...,
) -> Array: ...
@overload
def pinv(
    a: MatrixLike,
    rcond: ArrayLike | None = ...,
    hermitian: bool = ...,
    *,
    method: str = ...,
    rtol: ArrayLike | None = ...,
    atol: ArrayLike | None = ...,
    return_rank: Literal[True],
    check_finite: bool = ...,
) -> tuple[Array, Any]: ...
def pinv(
    a: MatrixLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    method: str = "auto",
    rtol: ArrayLike | None = None,
    atol: ArrayLike | None = None,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Array | tuple[Array, Any]:
    """Compute the Moore-Penrose pseudo-inverse of a matrix of any shape and rank.

    By default only rounding noise is dropped. A symmetric matrix has an exactly symmetric inverse.

    Parameters
    ----------
    a : (..., m, n) array_like, data frame or sparse matrix
        A matrix, or a stack of them. It is never changed.
    rcond : float or array_like, optional
        NumPy's name for `rtol`.
    hermitian : bool
        Take `a` to be Hermitian, and read only its lower triangle.
    method : str
        "auto", "cholesky", "mgs", "householder", "givens", "jacobi", "golub_reinsch" or "qr_svd".
    rtol, atol : float or array_like, optional
        Drop the singular values of `a` as given up to ``atol + rtol * largest``, as SciPy does.
        With `atol` alone, `rtol` is ``max(m, n) * eps``. An array gives one for each matrix.
    return_rank : bool
        Also return the rank: an int, or an array for a stack.
    check_finite : bool
        Has no effect. The check is free, so non-finite input is always refused.

    Returns
    -------
    p : (..., n, m) ndarray
        Of the type of `a`, or float64 for bool and integers.

    Raises
    ------
    IllConditionedError
        From ``method="cholesky"`` alone, above a scaled condition number of 1e6.

    Examples
    --------
    An intercept beside both levels of a factor is singular:

    >>> import pinvkit
    >>> p, rank = pinvkit.pinv([[1, 1, 0], [1, 0, 1], [1, 0, 1]], return_rank=True)
    >>> rank
    2
    >>> (p @ [3, 6, 6]).round(12) + 0
    array([3., 0., 3.])
    """
    plain = method == "auto" and rtol is None and atol is None and not (hermitian or return_rank)
    if plain and (p := solvers.pinv_plain(a, rcond)) is not None:
        return p
    code = code_of(method)
    if rcond is not None and rtol is not None:
        raise ValueError("rtol and rcond are two names for one cutoff; give only one of them")
    x = from_triangle(as_matrix(a, "a")) if hermitian else as_matrix(a, "a")
    if rcond is None:
        cutoffs = cutoffs_like_scipy(x, rtol, atol)
    else:
        cutoffs = cutoffs_like_scipy(x, rcond, atol, "rcond")
    p, rank = _invert(a, x, code, cutoffs)
    return (p, rank) if return_rank else p


def pinvh(
    a: MatrixLike,
    atol: ArrayLike | None = None,
    rtol: ArrayLike | None = None,
    lower: bool = True,
    return_rank: bool = False,
    check_finite: bool = True,
) -> Any:
    """Compute the pseudo-inverse of a Hermitian matrix, from one triangle as SciPy does.

    Parameters
    ----------
    a : (..., n, n) array_like, data frame or sparse matrix
    atol, rtol, return_rank, check_finite
        As for `pinv`.
    lower : bool
        Read the lower triangle, or else the upper one.

    Returns
    -------
    p : (..., n, n) ndarray
        Exactly Hermitian.

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.pinvh([[1, 99], [1, 1]]).round(12)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    x = from_triangle(as_matrix(a, "a"), lower)
    p, rank = _invert(a, x, CODES["auto"], cutoffs_like_scipy(x, rtol, atol))
    return (p, rank) if return_rank else p


def _invert(given: MatrixLike, x: Any, code: int, cutoffs: Array | None) -> tuple[Array, Any]:
    *stack, m, n = x.shape
    if 0 in x.shape:
        p, ranks = np.zeros((*stack, n, m), result_type(x)), np.zeros(prod(stack), np.intp)
        return wrap_like(given, p), ranks_of(x, ranks)
    require_memory(x, copies=4 if code == CODES["golub_reinsch"] else 1.5)
    try:
        p, ranks, _ = solvers.pinv(
            *operands(x), code, cutoffs, precision_of(given, x), x.dtype.kind == "c"
        )
    except NonFiniteError:
        raise explain_non_finite(a=x) from None
    return wrap_like(given, inverse_from_core(x, p)), ranks_of(x, ranks)


def inverse_from_core(x: Any, p: Array) -> Array:
    """The pseudo-inverse of x, in its type and shape."""
    *stack, m, n = x.shape
    dtype = result_type(x)
    if stack:
        p = p.reshape(*stack, -1, p.shape[1])
    if dtype.kind == "c":
        p = _complex_form(p, dtype, m >= n)
    return (p.swapaxes(-1, -2) if m >= n else p).astype(dtype, copy=False)


def _complex_form(real: Array, dtype: np.dtype[Any], tall: bool) -> Array:
    """Read the first block column of P' for tall input, or of P for wide input."""
    rows, cols = real.shape[-2] // 2, real.shape[-1] // 2
    p = np.empty((*real.shape[:-2], rows, cols), dtype)
    p.real = real[..., :rows, :cols]
    np.multiply(real[..., rows:, :cols], -1 if tall else 1, out=p.imag)
    return p
