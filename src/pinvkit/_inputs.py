"""Turn what users pass into arrays of numbers, or say what is wrong with it."""

from numbers import Number
from typing import Any, NoReturn

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pinvkit._sparse import well_formed

# An array, a list, a data frame or a SciPy sparse matrix; for the solvers, a Dask array too.
type MatrixLike = Any
type Array = NDArray[Any]

FLOAT64 = np.dtype(np.float64)
KEPT_TYPES = "fdFD"
READ_AS_IS = frozenset(map(np.dtype, KEPT_TYPES + "?" + np.typecodes["AllInteger"]))
SEARCH_ENTRIES = 2**20  # looked at in one go, when searching for a NaN


class ShapeError(np.linalg.LinAlgError):
    """A LinAlgError, as NumPy raises for bad shapes, and so also a ValueError, as SciPy does."""


def is_dask(a: MatrixLike) -> bool:
    return type(a).__module__.startswith("dask")


def _is_missing(entry: object) -> bool:
    if isinstance(entry, np.datetime64 | np.timedelta64):
        return bool(np.isnat(entry))
    return entry is None or entry is np.ma.masked or type(entry).__name__ in ("NAType", "NaTType")


def _from_objects(a: Array, name: str) -> Array:
    """Missing values become NaN, and are then reported with their position."""
    numbers = []
    for entry in a.flat:
        missing = _is_missing(entry)
        is_number = isinstance(entry, Number | np.bool_) and not isinstance(entry, np.timedelta64)
        if not (missing or is_number):
            kind = "text" if isinstance(entry, str | bytes) else type(entry).__name__
            raise _not_numbers(name, f"{kind} such as {entry!r}")
        numbers.append(np.nan if missing else entry)
    is_complex = any(isinstance(entry, complex | np.complexfloating) for entry in numbers)
    return np.array(numbers, dtype=complex if is_complex else float).reshape(a.shape)


class NotNumbersError(TypeError, ValueError):
    """NumPy raises either of these for input that is not numeric, depending on its type."""


def _not_numbers(name: str, found: str) -> NotNumbersError:
    advice = "pinvkit.regression.encode turns a table into numbers"
    return NotNumbersError(f"{name} holds {found}, where numbers are needed; {advice}")


def _from_frame(frame: Any, name: str) -> Array:
    """Column by column, as mixed types would otherwise become an array of Python objects."""
    types = set(frame.dtypes)
    if len(types) == 1 and isinstance(dtype := types.pop(), np.dtype) and dtype.kind in "biufc":
        return as_numbers(np.asarray(frame), name)
    named = frame.items() if hasattr(frame, "items") else zip(frame.columns, frame, strict=True)
    columns = [as_numbers(column, f"column {label!r} of {name}") for label, column in named]
    return np.array(columns).reshape(len(columns), len(frame)).T


def _first(flags: Array) -> tuple[int, ...]:
    return tuple(np.argwhere(flags)[0].tolist())


def _require_number_type(a: Any, name: str) -> None:
    if a.dtype.kind in "mM" and (missing := np.isnat(a)).any():
        raise _not_numbers(name, f"NaT at {_first(missing)} among {a.dtype} values")
    if a.dtype.kind not in "biufc":
        raise _not_numbers(name, "text" if a.dtype.kind in "UST" else f"{a.dtype} values")
    if a.dtype.kind in "fc" and a.dtype.char not in KEPT_TYPES:
        raise TypeError(f"{name} has type {a.dtype}; convert it to float32 or float64")


def as_numbers(a: MatrixLike, name: str) -> Any:
    """An aligned array in native byte order and of a type that the core reads, or a sparse one.

    A sparse one is well formed and of a floating type, so it is safe to convert.
    """
    if type(a) is np.ndarray and a.dtype in READ_AS_IS and a.flags.aligned:
        return a
    if scipy.sparse.issparse(a):
        a = well_formed(a, name)
        _require_number_type(a, name)
        return a
    if hasattr(a, "columns") and hasattr(a, "dtypes"):
        return _from_frame(a, name)
    if isinstance(a, list | tuple) and np.ma.MaskedArray in map(type, a):
        a = np.ma.array(a)  # np.asarray would drop the masks of the rows
    if np.ma.is_masked(a):
        place = _first(np.ma.getmaskarray(a))
        raise ValueError(f"{name} has masked entries, the first at {place}; fill or drop them")
    a = np.asarray(a)
    if a.dtype.kind == "O":
        a = _from_objects(a, name)
    _require_number_type(a, name)
    return np.require(a, a.dtype.newbyteorder("="), "A")


def as_matrix(a: MatrixLike, name: str) -> Any:
    """A matrix or a stack of them."""
    a = as_numbers(a, name)
    if a.ndim < 2:
        raise ShapeError(f"{name} must have at least two dimensions, but its shape is {a.shape}")
    return a if a.ndim == 2 or isinstance(a, np.ndarray) else a.toarray()


def as_dense(a: MatrixLike, name: str) -> Array:
    a = as_numbers(a, name)
    return a if isinstance(a, np.ndarray) else a.toarray()


def as_weights(weights: MatrixLike, shape: tuple[int, ...]) -> Array:
    """A float64 weight for each row of a matrix, or a stack, of this shape."""
    given = as_dense(weights, "weights")
    if given.shape not in (shape[:-1], shape[-2:-1]):
        raise ShapeError(f"weights of shape {given.shape} do not match rows of shape {shape}")
    if given.dtype.kind == "c":
        raise TypeError("weights must be real")
    require_finite(weights=given)
    if (given < 0).any():
        place = np.argwhere(given < 0)[0].tolist()
        raise ValueError(f"weights{place} is {given[tuple(place)]}; a weight cannot be negative")
    return given.astype(float, copy=False)


def result_type(a: Any) -> np.dtype[Any]:
    return a.dtype if a.dtype.char in KEPT_TYPES else FLOAT64


def wrap_like(a: MatrixLike, result: Array) -> Array:
    """NumPy answers an np.matrix with an np.matrix."""
    return result.view(np.matrix) if isinstance(a, np.matrix) else result


def first_non_finite(a: Any) -> tuple[list[int], Any] | None:
    """The position and the value of the first NaN or infinity, in row order."""
    if scipy.sparse.issparse(a):
        entries = a.tocsr().tocoo()
        bad = np.flatnonzero(~np.isfinite(entries.data))[:1]
        if bad.size:
            return [int(entries.row[bad[0]]), int(entries.col[bad[0]])], entries.data[bad[0]]
        return None
    step = max(1, SEARCH_ENTRIES * len(a) // max(a.size, 1))
    for first in range(0, len(a), step):
        if not (finite := np.isfinite(a[first : first + step])).all():
            place = np.argwhere(~finite)[0].tolist()
            place[0] += first
            return place, a[tuple(place)]
    return None


def refuse_entry(name: str, place: list[int], value: Any) -> NoReturn:
    kind = "NaN (or missing)" if np.isnan(value) else "infinite"
    raise ValueError(f"{name}{place} is {kind}; every entry must be finite") from None


def require_finite(**arrays: Any) -> None:
    for name, a in arrays.items():
        if found := first_non_finite(a):
            refuse_entry(name, *found)
