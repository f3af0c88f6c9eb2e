"""The rank and the null space, under the same rule as `pinv`."""

from math import prod
from typing import Any

import numpy as np

from pinvkit._analysis import analyse
from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._factorisations import qr
from pinvkit._inputs import Array, MatrixLike, ShapeError, as_matrix, as_numbers, require_finite
from pinvkit._inputs import result_type as type_of
from pinvkit._operands import (
    epsilon_of,
    explain_non_finite,
    operands,
    ranks_of,
    real_form,
    require_memory,
)


def matrix_rank(a: MatrixLike) -> Any:
    """Count the independent columns. Only rounding noise is ignored, whatever their units.

    Parameters
    ----------
    a : (..., m, n) or (m,) array_like, data frame or sparse matrix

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
    x = as_numbers(a, "a")
    x = as_matrix(x.reshape(-1, 1) if x.ndim < 2 else x, "a")
    if 0 in x.shape:
        return ranks_of(x, np.zeros(prod(x.shape[:-2]), np.intp))
    require_memory(x)
    try:
        return ranks_of(x, solvers.ranks(*operands(x), epsilon_of(x)))
    except NonFiniteError:
        raise explain_non_finite(a=x) from None


def null_space(a: MatrixLike) -> Array:
    """Find an orthonormal basis of the vectors z with ``a @ z == 0``.

    Parameters
    ----------
    a : (m, n) array_like, data frame or sparse matrix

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
    dtype = type_of(x)
    if 0 in x.shape:
        return np.eye(x.shape[1], dtype=dtype)
    if dtype.kind != "c":
        return qr(analyse(x, factors=False).null_vectors.toarray()).Q.astype(dtype, copy=False)
    require_finite(a=x)
    real, imaginary = np.split(null_space(real_form(x)).astype(float), 2)
    return _halve(real + 1j * imaginary).astype(dtype, copy=False)


def _halve(vectors: Array) -> Array:
    """The real form's basis spans each complex direction twice. Keep one of each, by pivoting."""
    basis = np.empty((len(vectors), vectors.shape[1] // 2), complex)
    for column in basis.T:
        lengths = np.linalg.norm(vectors, axis=0)
        column[:] = vectors[:, lengths.argmax()] / lengths.max()
        vectors = vectors - np.outer(column, column.conj() @ vectors)
    return basis
