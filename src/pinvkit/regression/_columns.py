"""Read one column of a pandas or polars frame, as numbers or as category codes."""

from dataclasses import dataclass
from datetime import date
from numbers import Number
from typing import Any, NoReturn

import narwhals as nw
import numpy as np

from pinvkit._core.entry.tables import codes_in_use
from pinvkit._inputs import Array

SECOND, EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")


@dataclass(frozen=True)
class Codes:
    """Row i holds ``values[codes[i]]``. Only the values marked `used` occur."""

    codes: Array
    values: list[Any]
    used: Array
    ordered: bool  # whether `values` are the column's own categories

    def levels(self) -> list[Any]:
        levels = [value for value, used in zip(self.values, self.used, strict=True) if used]
        if self.ordered:
            return levels
        try:
            return sorted(levels)
        except TypeError:  # numbers beside text
            return sorted(levels, key=str)


def kind_of(column: nw.Series[Any]) -> str:
    """One of "factor", "number", "datetime" and "duration"."""
    dtype = column.dtype
    if dtype.is_numeric():
        return "number"
    if dtype in (nw.Datetime, nw.Date):
        return "datetime"
    if dtype == nw.Duration:
        return "duration"
    if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean):
        return "factor"
    _refuse_missing(column)
    if dtype == nw.Object:
        types = set(map(type, column.to_list()))
        if all(issubclass(t, date) for t in types):
            return "datetime"
        numbers = all(issubclass(t, Number) and t is not bool for t in types)
        return "number" if numbers else "factor"
    raise TypeError(
        f"column {column.name!r} has type {column.to_native().dtype}; "
        "convert it to numbers or text, or name it in factors"
    )


def read_numbers(column: nw.Series[Any], kind: str) -> Array:
    """Finite, contiguous float64; times are in seconds."""
    if column.dtype not in (nw.Float64, nw.Float32):
        _refuse_missing(column)
    values = column.to_numpy()
    if kind == "datetime":
        values = (values.astype("M8[us]") if values.dtype == object else values) - EPOCH
    values = np.require(values if kind == "number" else values / SECOND, float, ["C", "A"])
    if not (finite := np.isfinite(values)).all():
        _refuse_row(column, int(finite.argmin()))
    return values


def read_codes(column: nw.Series[Any]) -> Codes:
    """narwhals has no access to category codes, so this asks the library itself."""
    native = column.to_native()
    if column.implementation.is_pandas_like():
        ordered = native.dtype.name == "category"
        codes, found = (
            (native.array.codes, native.cat.categories) if ordered else native.factorize()
        )
        values = found.tolist()
    else:
        _refuse_missing(column)
        ordered = column.dtype == nw.Enum
        if ordered and column.implementation.is_polars():
            codes, values = native.to_physical().to_numpy(), native.dtype.categories.to_list()
        else:
            distinct = column.unique()
            values = distinct.to_list()
            codes = column.replace_strict(values, range(len(values)), return_dtype=nw.Int32)
    codes = np.require(np.asarray(codes), np.intc, ["C", "A"])
    used = codes_in_use(codes, len(values))
    if used[-1]:
        _refuse_row(column, int(codes.argmin()))
    return Codes(codes, values, used[:-1], ordered)


def _refuse_missing(column: nw.Series[Any]) -> None:
    missing = column.is_null()
    if column.dtype.is_float():
        missing = missing | column.is_nan()
    if missing.any():
        _refuse_row(column, int(missing.to_numpy().argmax()))


def _refuse_row(column: nw.Series[Any], row: int) -> NoReturn:
    (value,) = column[row : row + 1].to_list()
    fault = "an infinite" if isinstance(value, float) and np.isinf(value) else "a missing"
    shown = "NaN" if isinstance(value, float) and np.isnan(value) else repr(value)
    raise ValueError(
        f"column {column.name!r} has {fault} value, {shown}, in row {row}; fill it or drop the row"
    )
