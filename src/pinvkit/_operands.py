"""Put checked arrays in the forms that the core reads, and complex ones in real form.

A complex matrix A acts on [Re x; Im x] as the real matrix [[Re A, -Im A], [Im A, Re A]], which has
the same singular values, each twice, and whose pseudo-inverse is the real form of A's.
"""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from pinvkit._core.base import memory
from pinvkit._inputs import Array, require_finite

EPSILON = {"f": 2.0**-23, "F": 2.0**-23}
MOST_SPARSE_COLUMNS = 2**31 - 1
SQUARE_COPIES = 8  # of the smaller Gram matrix, at the peak of a job


class Compressed(NamedTuple):
    """Compressed sparse rows, each with its columns ascending and none twice."""

    shape: tuple[int, int]
    starts: Array
    columns: Array
    values: Array


def epsilon_of(a: Any) -> float:
    return EPSILON.get(a.dtype.char, 2.0**-52)


def require_memory(a: Any, copies: float = 0, extra: float = 0) -> None:
    """Refuse a job if so many dense copies of `a`, and `extra` numbers, cannot fit."""
    entries = prod(a.shape)
    if entries + extra > 2**20:
        rows, cols = a.shape[-2:]
        doubles = copies * entries + extra + SQUARE_COPIES * min(rows, cols) ** 2
        if a.dtype.kind == "c":
            doubles *= 4
        memory.require(doubles, rows, cols)


def real_form(a: Any) -> Any:
    if scipy.sparse.issparse(a):
        return scipy.sparse.block_array([[a.real, -a.imag], [a.imag, a.real]])
    return np.block([[a.real, -a.imag], [a.imag, a.real]])


def compress(a: Any) -> Compressed:
    if a.shape[1] > MOST_SPARSE_COLUMNS:
        raise ValueError(f"a sparse matrix may have at most {MOST_SPARSE_COLUMNS:,} columns")
    # A new matrix on the same arrays, so that checking it leaves the user's object alone. Floats
    # come first, so that duplicate entries of a small integer type cannot overflow when summed.
    rows = scipy.sparse.csr_array(a if a.dtype == float else a.astype(float))
    rows.check_format()
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return Compressed(
        rows.shape,
        np.require(rows.indptr, np.intp, ["C", "A"]),
        np.require(rows.indices, np.intc, ["C", "A"]),
        np.require(rows.data, float, ["C", "A"]),
    )


def rows_of(a: Any) -> Array | Compressed:
    """A real matrix or stack as the core reads it."""
    if not isinstance(a, np.ndarray):
        return compress(a)
    return a if a.ndim == 2 else a.reshape(-1, *a.shape[-2:])


def operands(a: Any) -> tuple[Array | Compressed, Compressed | None]:
    """The rows of a matrix or stack of any type, and its columns too if it is sparse and wide."""
    if a.ndim == 2 and isinstance(a, np.ndarray):
        return a, None
    if a.dtype.kind == "c":
        a = real_form(a)
    if a.ndim > 2:  # in float64, which the path for tiny matrices needs
        return rows_of(a.astype(float, copy=False)), None
    return compress(a), compress(a.T) if a.shape[0] < a.shape[1] else None


def explain_non_finite(**arrays: Any) -> ValueError:
    """Raise the error that names the entry at fault, once the core has found that there is one."""
    require_finite(**arrays)
    return ValueError("duplicate entries of the sparse matrix add up to infinity")


def cutoffs_for(shape: tuple[int, ...], rtol: Any, atol: Any, name: str) -> Array:
    """A row of rtol and atol for each matrix in a stack of this shape."""
    cutoffs = np.empty((*shape[:-2], 2))
    for column, (label, value) in enumerate([(name, rtol), ("atol", atol)]):
        try:
            cutoffs[..., column] = value
        except ValueError:
            message = f"{label} of shape {np.shape(value)} does not match matrices of shape {shape}"
            raise ValueError(message) from None
        if not (cutoffs[..., column] >= 0).all():
            raise ValueError(f"{label} must be zero or more, not {value}")
    return cutoffs


def ranks_of(a: Any, ranks: Array) -> Any:
    """The core's ranks in the shape of the stack, or an int for one matrix."""
    if a.dtype.kind == "c":
        ranks = (ranks + 1) // 2
    return ranks.item() if a.ndim == 2 else ranks.reshape(a.shape[:-2])
