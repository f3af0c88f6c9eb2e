"""Check a SciPy sparse matrix before anything converts it.

SciPy's conversions trust the index arrays, and read or write outside them if they are wrong. Its
own check covers three formats, and changes the matrix. Valid input costs one pass over the indices.
"""

from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray


def well_formed(a: Any, name: str) -> Any:
    """The same matrix in a form that is safe to convert, with integers and bools as float64."""
    try:
        a = _CHECKS[a.format](a)
    except (ValueError, TypeError, OverflowError) as error:
        raise ValueError(f"{name} is a malformed {a.format.upper()} matrix: {error}") from None
    if a.dtype.kind in "biu":  # duplicates would otherwise be summed in that type, and wrap around
        a = a.copy()
        a.data = a.data.astype(float)
    return a


def _require_integers(index: NDArray[Any], label: str, length: int) -> None:
    if not isinstance(index, np.ndarray) or index.dtype.kind not in "iu":
        raise ValueError(f"{label} is not an array of integers")
    if index.shape != (length,):
        raise ValueError(f"{label} has shape {index.shape}, where {(length,)} is needed")


def _require_below(index: NDArray[Any], label: str, size: int) -> None:
    # Seen as unsigned, a negative index is a large one, so one pass tests both ends.
    unsigned = index.view(index.dtype.str.replace("i", "u"))
    bound = min(size, 1 << 8 * index.itemsize - (index.dtype.kind == "i"))
    if index.size and unsigned.item(unsigned.argmax()) >= bound:
        k = int(np.argmax(unsigned >= bound))
        raise ValueError(f"{label}[{k}] is {index[k]}, outside an axis of length {size}")


def _require_dimensions(data: NDArray[Any], ndim: int) -> None:
    if not isinstance(data, np.ndarray) or data.ndim != ndim:
        raise ValueError(f"data is not a {ndim}-dimensional array")


def _compressed(a: Any) -> Any:
    _require_dimensions(a.data, 3 if a.format == "bsr" else 1)
    lines, length = (1, *a.shape)[-2:]
    if a.format == "csc":
        lines, length = length, lines
    elif a.format == "bsr":
        height, width = a.data.shape[1:]
        if not height or not width or lines % height or length % width:
            raise ValueError(f"blocks of shape {(height, width)} do not tile the shape {a.shape}")
        lines, length = lines // height, length // width
    starts = a.indptr
    _require_integers(starts, "indptr", lines + 1)
    _require_integers(a.indices, "indices", len(a.data))
    if starts[0] != 0 or starts[-1] > len(a.data):
        ends = f"from {starts[0]} to {starts[-1]}"
        raise ValueError(f"indptr runs {ends}, but the entries from 0 to {len(a.data)}")
    if np.count_nonzero(falls := starts[1:] < starts[:-1]):
        k = int(np.argmax(falls))
        raise ValueError(f"indptr[{k}] is {starts[k]}, above the {starts[k + 1]} that follows it")
    _require_below(a.indices[: starts[-1]], "indices", length)
    return a


def _coordinates(a: Any) -> Any:
    _require_dimensions(a.data, 1)
    if len(a.coords) != a.ndim:
        raise ValueError(f"it has {len(a.coords)} arrays of coordinates for {a.ndim} axes")
    for axis, (index, size) in enumerate(zip(a.coords, a.shape, strict=True)):
        label = ("row", "col")[axis] if a.ndim == 2 else f"coords[{axis}]"
        _require_integers(index, label, len(a.data))
        _require_below(index, label, size)
    return a


def _diagonals(a: Any) -> Any:
    _require_dimensions(a.data, 2)
    _require_integers(a.offsets, "offsets", len(a.data))
    # A diagonal outside the matrix is allowed, and empty. The constructor refuses a repeated one.
    inside = (-a.shape[0] < a.offsets) & (a.offsets < a.shape[1])
    return scipy.sparse.dia_array((a.data[inside], a.offsets[inside]), shape=a.shape)


def _lists(a: Any) -> Any:
    if not len(a.rows) == len(a.data) == a.shape[0]:
        raise ValueError(f"rows and data must each hold {a.shape[0]} lists")
    for i, (columns, values) in enumerate(zip(a.rows, a.data, strict=True)):
        if len(columns) != len(values):
            raise ValueError(f"row {i} has {len(columns)} columns but {len(values)} values")
    return _compressed(a.tocsr())


_CHECKS = {
    "csr": _compressed,
    "csc": _compressed,
    "bsr": _compressed,
    "coo": _coordinates,
    "dia": _diagonals,
    "lil": _lists,
    "dok": lambda a: _coordinates(a.tocoo()),
}
