"""Put checked arrays in the forms that the core reads, and complex ones in real form.

A complex matrix A acts on [Re x; Im x] as the real matrix [[Re A, -Im A], [Im A, Re A]], which has
the same singular values, each twice, and whose pseudo-inverse is the real form of A's.
"""

from math import frexp, ldexp, prod
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from pinvkit._core.base import memory
from pinvkit._core.entry import factorisations
from pinvkit._core.entry.indices import ascending_columns
from pinvkit._inputs import Array, ShapeError, require_finite

EPSILON, SINGLE_EPSILON = 2.0**-52, 2.0**-23
MOST_SPARSE_COLUMNS = 2**31 - 1
TINY = 2048  # entries; compressing such a sparse matrix takes longer than solving it dense
SQUARE_COPIES = 20  # of the smaller Gram matrix, at the peak of a job
SLACK = 2**21  # numbers; scratch comes in chunks, which are not filled to their ends


class Compressed(NamedTuple):
    """Compressed sparse rows, each with its columns ascending and none twice."""

    shape: tuple[int, int]
    starts: Array
    columns: Array
    values: Array


def epsilon_of(a: Any) -> float:
    return SINGLE_EPSILON if a.dtype.char in "fF" else EPSILON


def power_below(size: float) -> float:
    """The largest power of two that is not above it. Dividing by that rounds nothing."""
    return ldexp(0.5, frexp(size)[1])


def precision_of(given: Any, a: Any) -> float | Array:
    """The epsilon of a checked array; or of each column, if it was given as a mixed frame."""
    if given is a or a.dtype.char in "fF" or not hasattr(given, "dtypes") or a.ndim != 2:
        return epsilon_of(a)
    names = [str(dtype).lower() for dtype in given.dtypes]
    single = np.array(["float32" in name or "complex64" in name for name in names])
    if not single.any():
        return epsilon_of(a)
    return np.tile(np.where(single, SINGLE_EPSILON, epsilon_of(a)), 1 + (a.dtype.kind == "c"))


def require_memory(a: Any, copies: float = 0, extra: float = 0) -> None:
    """Refuse a job if so many dense copies of `a`, and `extra` numbers, cannot fit."""
    entries = prod(a.shape)
    if entries + extra > 2**20:
        rows, cols = a.shape[-2:]
        doubles = copies * entries + extra + SQUARE_COPIES * min(rows, cols) ** 2 + SLACK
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
    rows = a if a.dtype == float else a.astype(float)
    if getattr(rows, "format", None) != "csr":
        rows = scipy.sparse.csr_array(rows)
    starts = np.require(rows.indptr, np.intp, ["C", "A"])
    columns = ascending_columns(starts, rows.indices[: starts[-1]])
    if columns is None:
        rows = rows.copy()
        rows.sum_duplicates()
        return compress(rows)
    values = np.require(rows.data[: starts[-1]], float, ["C", "A"])
    return Compressed(rows.shape, starts, columns, values)


def as_sparse(rows: Compressed) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((rows.values, rows.columns, rows.starts), rows.shape)


def rows_of(a: Any) -> Array | Compressed:
    """A real matrix or stack as the core reads it."""
    if not isinstance(a, np.ndarray):
        return compress(a)
    return a if a.ndim == 2 else a.reshape(-1, *a.shape[-2:])


def operands(a: Any) -> tuple[Array | Compressed, Compressed | None]:
    """The rows of a matrix or stack of any type, and its columns too if it is sparse and wide."""
    if isinstance(a, Compressed):
        return a, compress(as_sparse(a).T) if a.shape[0] < a.shape[1] else None
    if a.ndim == 2 and isinstance(a, np.ndarray):
        return a, None
    if a.ndim == 2 and prod(a.shape) <= TINY:
        return a.toarray(), None
    if a.dtype.kind == "c":
        a = real_form(a)
    if a.ndim > 2:  # in float64, which the path for tiny matrices needs
        return rows_of(a.astype(float, copy=False)), None
    return compress(a), compress(a.T) if a.shape[0] < a.shape[1] else None


def explain_non_finite(**arrays: Any) -> ValueError:
    """Raise the error that names the entry at fault, once the core has found that there is one."""
    require_finite(**arrays)
    return ValueError("duplicate entries of the sparse matrix add up to infinity")


def cutoffs_for(
    shape: tuple[int, ...], rtol: Any, atol: Any, name: str, atol_name: str = "atol"
) -> Array:
    """A row of rtol and atol for each matrix in a stack of this shape."""
    if len(shape) == 2 and {type(rtol), type(atol)} <= {int, float} and rtol >= 0 and atol >= 0:
        return np.array([rtol, atol], float)
    cutoffs = np.empty((*shape[:-2], 2))
    for column, (label, value) in enumerate([(name, rtol), (atol_name, atol)]):
        try:
            cutoffs[..., column] = value
        except ValueError:
            message = f"{label} of shape {np.shape(value)} does not match matrices of shape {shape}"
            raise ValueError(message) from None
        if not (cutoffs[..., column] >= 0).all():
            raise ValueError(f"{label} must be zero or more, not {value}")
    return cutoffs


def cutoffs_like_scipy(x: Any, rtol: Any, atol: Any, name: str = "rtol") -> Array | None:
    """None for the default rule. With `atol` alone, `rtol` is max(m, n) epsilon."""
    if rtol is None and atol is None:
        return None
    if rtol is None:
        rtol = max(x.shape[-2:]) * epsilon_of(x)
    return cutoffs_for(x.shape, rtol, 0 if atol is None else atol, name)


def from_triangle(x: Any, lower: bool = True) -> Array:
    """The dense Hermitian matrix, or stack, that has this triangle."""
    if x.shape[-2] != x.shape[-1]:
        raise ShapeError(f"hermitian=True needs a square matrix, but the shape is {x.shape}")
    require_memory(x, copies=2)
    if isinstance(x, np.ndarray) and x.ndim == 2 and factorisations.is_hermitian(x):
        return x
    require_finite(a=x)
    x = x if isinstance(x, np.ndarray) else x.toarray()
    kept, mirror = np.tri(x.shape[-1], dtype=bool), x.swapaxes(-1, -2)
    whole = np.where(kept if lower else kept.T, x, mirror.conj() if x.dtype.kind == "c" else mirror)
    if x.dtype.kind == "c":
        np.einsum("...ii->...i", whole.imag)[...] = 0
    return whole


def ranks_of(a: Any, ranks: Array) -> Any:
    """The core's ranks in the shape of the stack, or an int for one matrix."""
    found = ranks.item() if a.ndim == 2 else ranks.reshape(a.shape[:-2])
    return (found + 1) // 2 if a.dtype.kind == "c" else found
