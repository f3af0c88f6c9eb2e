"""The rank and the null space, under the same rule as `pinv`."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._core.entry.kept import Kept
from pinvkit._inputs import Array, MatrixLike, ShapeError, as_matrix, as_numbers, result_type
from pinvkit._levels import eliminate_matrix
from pinvkit._methods import CODES
from pinvkit._operands import (
    cutoffs_for,
    cutoffs_like_scipy,
    explain_non_finite,
    from_triangle,
    operands,
    precision_of,
    ranks_of,
    require_memory,
)


def matrix_rank(
    a: MatrixLike,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Any:
    """Count the independent columns. Only rounding noise is ignored, whatever their units.

    Parameters
    ----------
    a : (..., m, n) or (m,) array_like, data frame or sparse matrix
    tol, rtol : float or array_like, optional
        Count the singular values of `a` as given above `tol`, or above ``rtol * largest``.
    hermitian : bool
        Take `a` to be Hermitian, and read only its lower triangle.

    Returns
    -------
    rank : int, or ndarray for a stack

    Examples
    --------
    A flag still counts beside a timestamp in nanoseconds:

    >>> import pinvkit
    >>> pinvkit.matrix_rank([[1.7e18, 0], [1.8e18, 1]])
    2
    """
    if tol is not None and rtol is not None:
        raise ValueError("tol and rtol cannot both be given")
    x = as_numbers(a, "a")
    x = as_matrix(x.reshape(-1, 1) if x.ndim < 2 else x, "a")
    x = from_triangle(x) if hermitian else x
    cutoffs = (
        cutoffs_like_scipy(x, rtol, None)
        if tol is None
        else cutoffs_for(x.shape, 0, tol, "rtol", "tol")
    )
    if 0 in x.shape:
        return ranks_of(x, np.zeros(prod(x.shape[:-2]), np.intp))
    if cutoffs is None and (found := eliminate_matrix(x, precision_of(a, x))):
        return found.rank
    require_memory(x)
    try:
        return ranks_of(x, solvers.ranks(*operands(x), cutoffs, precision_of(a, x)))
    except NonFiniteError:
        raise explain_non_finite(a=x) from None


def null_space(
    a: MatrixLike,
    rcond: float | None = None,
    *,
    overwrite_a: bool = False,
    check_finite: bool = True,
    lapack_driver: str | None = None,
) -> Array:
    """Find an orthonormal basis of the vectors z with ``a @ z == 0``.

    Parameters
    ----------
    a : (m, n) array_like, data frame or sparse matrix
    rcond : float, optional
        Take the singular values of `a` as given up to ``rcond * largest`` for zero.
    overwrite_a, check_finite, lapack_driver
        As in SciPy's signature. They have no effect.

    Returns
    -------
    z : (n, n - rank) ndarray

    Examples
    --------
    >>> import pinvkit
    >>> z = pinvkit.null_space([[1, 1, 0], [1, 0, 1], [1, 0, 1]])
    >>> (z / z[0]).round(12).T
    array([[ 1., -1., -1.]])
    """
    x = as_matrix(a, "a")
    if x.ndim != 2:
        raise ShapeError(f"null_space takes one matrix, not a stack of shape {x.shape}")
    (m, n), cutoffs = x.shape, cutoffs_like_scipy(x, rcond, None, "rcond")
    if 0 in x.shape:
        return np.eye(n, dtype=result_type(x))
    if cutoffs is None and (found := eliminate_matrix(x, precision_of(a, x))):
        return found.null_space().astype(result_type(x), copy=False)
    require_memory(x, 16 if m < n else 0, n * max(n - m, 0))
    try:
        kept = Kept(
            *operands(x), None, None, CODES["auto"], cutoffs, precision_of(a, x), describe=True
        )
    except NonFiniteError:
        raise explain_non_finite(a=x) from None
    return kept.null_space(x.dtype.kind == "c").astype(result_type(x), copy=False)
