"""The pseudo-inverse."""

from math import prod
from typing import Any, Literal, overload

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._inputs import (
    Array,
    MatrixLike,
    ShapeError,
    as_matrix,
    require_finite,
    result_type,
    wrap_like,
)
from pinvkit._methods import CODES, code_of
from pinvkit._operands import (
    cutoffs_for,
    epsilon_of,
    explain_non_finite,
    operands,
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

    By default only rounding noise is dropped, and the unit of a column does not change the rank.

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
    code = code_of(method)
    x = as_matrix(a, "a")
    if hermitian:
        x = _from_lower_triangle(x)
    cutoffs = None
    if not (rcond is None and rtol is None and atol is None):
        cutoffs = _cutoffs(x, rcond, rtol, atol)
    p, ranks = invert(x, code, cutoffs)
    if x is not a:
        p = wrap_like(a, p)
    return (p, ranks_of(x, ranks)) if return_rank else p


def _cutoffs(x: Any, rcond: Any, rtol: Any, atol: Any) -> Array:
    if rcond is not None and rtol is not None:
        raise ValueError("rtol and rcond are two names for one cutoff; give only one of them")
    name, relative = ("rtol", rtol) if rcond is None else ("rcond", rcond)
    if relative is None:
        relative = max(x.shape[-2:]) * epsilon_of(x)
    return cutoffs_for(x.shape, relative, 0 if atol is None else atol, name)


def _from_lower_triangle(x: Any) -> Any:
    if x.shape[-2] != x.shape[-1]:
        raise ShapeError(f"hermitian=True needs a square matrix, but the shape is {x.shape}")
    require_finite(a=x)
    require_memory(x, copies=2)
    x = (x.toarray() if scipy.sparse.issparse(x) else x).astype(result_type(x), copy=False)
    below = np.tril(x, -1)
    return below + below.conj().swapaxes(-1, -2) + x.real * np.eye(x.shape[-1], dtype=bool)


def invert(x: Any, code: int, cutoffs: Array | None) -> tuple[Array, Array]:
    """The pseudo-inverse of a checked matrix or stack, and the core's ranks."""
    *stack, m, n = x.shape
    dtype = result_type(x)
    if 0 in x.shape:
        return np.zeros((*stack, n, m), dtype), np.zeros(prod(stack), np.intp)
    require_memory(x, copies=4 if code == CODES["golub_reinsch"] else 1.25)
    try:
        p, ranks = solvers.pinv(*operands(x), code, cutoffs, epsilon_of(x))
    except NonFiniteError:
        raise explain_non_finite(a=x) from None
    if stack:
        p = p.reshape(*stack, -1, p.shape[1])
    if dtype.kind == "c":
        p = _complex_form(p, dtype, m >= n)
    return (p.swapaxes(-1, -2) if m >= n else p).astype(dtype, copy=False), ranks


def _complex_form(real: Array, dtype: np.dtype[Any], tall: bool) -> Array:
    """Read the first block column of P' for tall input, or of P for wide input.

    The other block column holds the same numbers, but with rounding errors that would spoil p @ a.
    """
    rows, cols = real.shape[-2] // 2, real.shape[-1] // 2
    p = np.empty((*real.shape[:-2], rows, cols), dtype)
    p.real = real[..., :rows, :cols]
    np.multiply(real[..., rows:, :cols], -1 if tall else 1, out=p.imag)
    return p
