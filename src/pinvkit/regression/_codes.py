"""Read a column of labels as integer codes, with no Python object for each row or level.

narwhals has no access to category codes, so this asks pandas and polars themselves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import Any

import narwhals as nw
import numpy as np
lazy import polars as pl

from pinvkit._core.entry.scans import scan_codes
from pinvkit._inputs import Array

UNSEEN = -1  # in place of a level's number
SPARE_CODES = 1024  # integers serve as codes if their range exceeds the rows by no more than this


class Levels(Sequence[Any]):
    """Values that stay in a NumPy array, a pandas Index or a polars Series until one is read."""

    def __init__(self, stored: Any) -> None:
        self.stored = stored

    @cached_property
    def values(self) -> list[Any]:
        stored = self.stored
        return stored.tolist() if isinstance(stored, np.ndarray) else stored.to_list()

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return dict(zip(self.values, range(len(self)), strict=True))

    @cached_property
    def _order(self) -> Array:
        return self.stored.argsort()

    def find(self, values: Any) -> Array:
        """The place of each value, or UNSEEN. They may be stored in any of the three ways."""
        own = self.stored
        are_arrays = isinstance(own, np.ndarray) and isinstance(values, np.ndarray)
        if are_arrays and len(own) and own.dtype == values.dtype != object:
            nearest = self._order.take(
                np.searchsorted(own, values, sorter=self._order), mode="clip"
            )
            return np.where(own[nearest] == values, nearest, UNSEEN)
        places = map(self._numbers.get, Levels(values), repeat(UNSEEN))
        return np.fromiter(places, np.intp, len(values))

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, place: Any) -> Any:
        return self.values[place]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self.values == list(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"<{len(self):,} levels>"

    def __getstate__(self) -> dict[str, Array]:
        """A plain array, which opens without the table's library."""
        is_plain = isinstance(self.stored, np.ndarray)
        return {"stored": self.stored if is_plain else _objects(self.values)}


@dataclass(frozen=True)
class Codes:
    """Row i holds ``values[codes[i]]``. The code ``len(values)`` stands for a missing value."""

    codes: Array
    values: Any  # of a type that Levels takes
    used: Array  # whether each code occurs, that of a missing value too
    in_order: bool = True  # whether the values are in the order that their levels will have

    @property
    def has_missing(self) -> bool:
        return bool(self.used[-1])

    def used_in(self, rows: Array) -> Array:
        """Whether each code occurs in the marked rows."""
        return scan_codes(self.codes[rows], 0, len(self.values))[1]

    def levels(self) -> tuple[Levels, Array]:
        """The values that occur, in order, and the code of each."""
        codes = np.flatnonzero(self.used[:-1])
        values = self.values if len(codes) == len(self.values) else self.values[codes]
        if not self.in_order:
            order = _sorting(values)
            values, codes = values[order], codes[order]
        return Levels(values), codes


def as_levels(levels: Sequence[Any]) -> Levels:
    return levels if isinstance(levels, Levels) else Levels(_objects(levels))


def _objects(values: Sequence[Any]) -> Array:
    return np.fromiter(values, object, len(values))


def _sorting(values: Any) -> Array:
    if hasattr(values, "arg_sort"):
        return values.arg_sort().to_numpy()
    try:
        return values.argsort()
    except TypeError:  # numbers beside text
        return _objects(list(map(str, values))).argsort()


def _from_codes(codes: Array, values: Any, in_order: bool = True) -> Codes:
    codes, used = scan_codes(codes, 0, len(values))
    return Codes(codes, values, used, in_order)


def _from_integers(integers: Array) -> Codes | None:
    """With no hashing and no sorting; or None, if they are not integers of a modest range."""
    if integers.dtype == bool:
        return _from_codes(integers.astype(np.uint8), np.array([False, True]))
    if integers.dtype.kind not in "iu" or not len(integers):
        return None
    low = int(integers.min())
    count = int(integers.max()) - low + 1
    if count > len(integers) + SPARE_CODES:
        return None
    codes, used = scan_codes(integers, low, count)
    return Codes(codes, np.arange(count).astype(integers.dtype) + integers.dtype.type(low), used)


def array_codes(labels: Array) -> Codes:
    """Of a one-dimensional array in which nothing is missing."""
    if labels.dtype == object:
        numbers = {label: code for code, label in enumerate(dict.fromkeys(labels))}
        codes = np.fromiter(map(numbers.__getitem__, labels), np.intc, len(labels))
        return _from_codes(codes, _objects(list(numbers)), in_order=False)
    return _from_integers(labels) or _from_codes(*np.unique(labels, return_inverse=True)[::-1])


def _from_pandas(series: Any) -> Codes:
    is_categorical = series.dtype.name == "category"
    codes, index = (
        (series.array.codes, series.cat.categories) if is_categorical else series.factorize()
    )
    holds_numbers = isinstance(index.dtype, np.dtype) and index.dtype.kind in "biuf"
    return _from_codes(codes, index.to_numpy() if holds_numbers else index, is_categorical)


def _from_polars(series: Any) -> Codes:
    if series.dtype == pl.Categorical:
        distinct = series.drop_nulls().unique()
        numbers = distinct.to_physical().to_numpy()
        places = np.zeros(int(numbers.max(initial=0)) + 1, np.intp)
        places[numbers] = np.arange(len(numbers))
        # The numbers belong to all the columns that share the categories, so most may be unused.
        values = distinct.cast(pl.String)[places] if len(distinct) else _objects([])
        return _from_codes(_physical(series, len(values)), values, in_order=False)
    if series.dtype in (pl.String, pl.Null):
        series = series.cast(pl.String)
        series = series.cast(pl.Enum(series.drop_nulls().unique().sort()))
    if series.dtype == pl.Enum:
        values = series.dtype.categories
        return _from_codes(_physical(series, len(values)), values)
    if series.dtype.is_float():
        series = series.fill_nan(None)
    values = series.drop_nulls().unique().sort()
    return _from_codes(_physical(series.rank("dense") - 1, len(values)), values)


def _physical(series: Any, missing: int) -> Array:
    codes = series.to_physical()
    return (codes.cast(int).fill_null(missing) if codes.null_count() else codes).to_numpy()


def read_codes(series: nw.Series[Any]) -> Codes:
    if series.dtype.is_integer() or series.dtype == nw.Boolean:
        if found := _from_integers(series.to_numpy()):
            return found
    if series.implementation.is_pandas_like():
        return _from_pandas(series.to_native())
    if series.implementation.is_polars() and series.dtype != nw.Object:
        return _from_polars(series.to_native())
    values = _objects(series.to_list())
    present = np.not_equal(values, np.array(None)) & (values == values)
    found = array_codes(values[present])
    codes = np.full(len(values), -1, np.intc)
    codes[present] = found.codes
    return _from_codes(codes, found.values, in_order=False)
