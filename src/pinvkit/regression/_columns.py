"""Read one column of a pandas or polars frame as numbers, and say what is wrong with it."""

from datetime import date
from numbers import Number
from typing import Any, NamedTuple, NoReturn

import narwhals as nw
import numpy as np

from pinvkit._inputs import Array

SECOND, EPOCH = np.timedelta64(1, "s"), np.datetime64(0, "s")


class Column(NamedTuple):
    name: Any
    series: nw.Series[Any]

    def kind(self) -> str:
        """One of "factor", "number", "datetime" and "duration"."""
        dtype = self.series.dtype
        if dtype.is_numeric():
            return "number"
        if dtype in (nw.Datetime, nw.Date):
            return "datetime"
        if dtype == nw.Duration:
            return "duration"
        if dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean) or self.is_blank():
            return "factor"
        if dtype == nw.Object:
            types = set(map(type, self.series.drop_nulls().to_list()))
            if all(issubclass(t, date) for t in types):
                return "datetime"
            numbers = all(issubclass(t, Number) and t is not bool for t in types)
            return "number" if numbers else "factor"
        raise TypeError(
            f"column {self.name!r} has type {self.series.to_native().dtype}; "
            "convert it to numbers or text, or name it in factors"
        )

    def is_blank(self) -> bool:
        """Whether every value is missing, so that the column's type means nothing."""
        return self.series.null_count() == len(self.series)

    def epsilon(self) -> float:
        """The precision in which the numbers were stored."""
        return float(np.finfo(np.float32 if self.series.dtype == nw.Float32 else float).eps)

    def numbers(self, kind: str) -> Array:
        """Contiguous float64, with NaN where a value is missing. Times are in seconds."""
        values = self.series.to_numpy()
        if values.dtype == object:
            present = ~self.series.is_null().to_numpy()
            numbers = np.full(len(values), np.nan)
            stored = values[present].astype("M8[us]" if kind == "datetime" else float)
            numbers[present] = _as_floats(stored, kind)
            return numbers
        return _as_floats(values, kind)

    def refuse(self, row: int) -> NoReturn:
        """Raise the error for a missing or an infinite value."""
        (value,) = self.series[row : row + 1].to_list()
        if isinstance(value, Number) and value in (np.inf, -np.inf):
            fault, remedy = f"an infinite value, {value}", "replace it or drop the row"
        else:
            fault = f"a missing value, {'NaN' if isinstance(value, float) else repr(value)}"
            remedy = 'fill it, drop the row or fit with missing="indicate"'
        raise ValueError(f"column {self.name!r} has {fault}, in row {row}; {remedy}") from None


def _as_floats(values: Array, kind: str) -> Array:
    if kind != "number":
        values = (values - EPOCH if kind == "datetime" else values) / SECOND
    return np.require(values, float, ["C", "A"])


def is_table(table: Any) -> bool:
    return nw.dependencies.is_into_dataframe(table)


def as_frame(table: Any) -> nw.DataFrame[Any]:
    if not is_table(table):
        raise TypeError(f"a pandas or polars DataFrame is needed, not a {type(table).__name__}")
    return nw.from_native(table, eager_only=True)


def plain(series: nw.Series[Any]) -> nw.Series[Any]:
    """Dense, and under a name that polars cannot take for a pattern, as it does "^a$" and "*"."""
    native = series.to_native()
    if series.implementation.is_polars():
        return nw.from_native(native.alias("values"), series_only=True)
    if series.implementation.is_pandas() and hasattr(native.dtype, "fill_value"):
        return nw.from_native(native.sparse.to_dense(), series_only=True)
    return series


def columns_of(frame: nw.DataFrame[Any]) -> dict[Any, Column]:
    return {series.name: Column(series.name, plain(series)) for series in frame.iter_columns()}
