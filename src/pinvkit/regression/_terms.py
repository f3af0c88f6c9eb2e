"""One column of a table: what training found in it, and the columns of the design it becomes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pinvkit._inputs import Array
from pinvkit.regression._codes import UNSEEN, Codes, Levels, as_levels, read_codes
from pinvkit.regression._columns import Column
from pinvkit.regression._design import Factor, Numbers

MISSING = "<missing>"


@dataclass(frozen=True)
class Term:
    name: Any
    kind: str
    levels: Sequence[Any] = ()
    dropped: int = 0  # the first so many levels get no column
    divisor: float = 1.0
    indicator: bool = False  # whether missing values have a last level, or a second column
    mean: float = field(default=np.nan, compare=False)  # of a number that may be missing later
    # The numbers of the levels whose rows all had weight zero.
    weightless: Array | None = field(default=None, compare=False)

    @property
    def level_count(self) -> int:
        return len(self.levels) + self.indicator

    @property
    def width(self) -> int:
        return self.level_count - self.dropped if self.kind == "factor" else 1 + self.indicator

    @property
    def is_unchanged(self) -> bool:
        """Whether the table's column is the design's."""
        return self.kind == "number" and self.divisor == 1 and not self.indicator

    @property
    def names(self) -> list[str]:
        return self.all_names()[self.dropped :]

    def all_names(self) -> list[str]:
        """With the levels that have no column."""
        prefix = f"{self.name}="
        levels = map(prefix.__add__, map(format, self.levels))
        names = list(levels) if self.kind == "factor" else [str(self.name)]
        return [*names, prefix + MISSING] if self.indicator else names

    def average(self) -> Array:
        """The average level, as a share for each column. A weightless level does not count."""
        shares = np.ones(self.level_count)
        if self.weightless is not None:
            shares[self.weightless] = 0
        return shares[self.dropped :] / shares.sum()

    def factor(self, codes: Codes, numbers: Array, first: int) -> Factor:
        """From the number of each code's level, when this term's columns start at `first`."""
        places = np.where(numbers >= self.dropped, numbers + (first - self.dropped), -1)
        unseen = codes.used & (numbers == UNSEEN)
        new = (unseen, self.average()) if unseen.any() else (None, None)
        return Factor(codes.codes, places.astype(np.intc), range(first, first + self.width), *new)

    def numbers(self, column: Column, values: Array, first: int) -> list[Numbers]:
        """From the values as they were read, when this term's columns start at `first`."""
        values = values if self.divisor == 1 else values / self.divisor
        if not self.indicator:
            return [Numbers(values, first, column.epsilon(), column)]
        missing = np.isnan(values)
        return [
            Numbers(np.where(missing, 0.0, values), first, column.epsilon(), column),
            Numbers(missing.astype(float), first + 1, float(np.finfo(float).eps), column),
        ]

    def read_factor(self, column: Column, first: int, missing: str, unseen: str) -> Factor:
        """Match the values of new rows to the levels."""
        codes = read_codes(column.series)
        if codes.has_missing and missing == "error":
            column.refuse(int(codes.codes.argmax()))
        used = np.flatnonzero(codes.used[:-1])
        numbers = np.full(len(codes.used), UNSEEN)
        numbers[used] = as_levels(self.levels).find(codes.values[used])
        numbers[-1] = len(self.levels) if self.indicator else UNSEEN
        factor = self.factor(codes, numbers, first)
        if factor.unseen is not None and unseen == "error":
            row = int(factor.unseen[codes.codes].argmax())
            value = [*Levels(codes.values), None][codes.codes[row]]
            raise self._unseen("a missing value" if value is None else f"the level {value!r}", row)
        return factor

    def read_numbers(self, column: Column, first: int, missing: str, unseen: str) -> list[Numbers]:
        """Those of new rows."""
        if (kind := column.kind()) == self.kind:
            values = column.numbers(kind)
        elif column.is_blank():
            values = np.full(len(column.series), np.nan)
        else:
            raise TypeError(f"column {self.name!r} was a {self.kind} in training, but is a {kind}")
        if missing == "indicate" and not self.indicator and (gaps := np.isnan(values)).any():
            if unseen == "error":
                raise self._unseen("a missing value", int(gaps.argmax()))
            values = np.where(gaps, self.mean, values)
        return self.numbers(column, values, first)

    def _unseen(self, what: str, row: int) -> ValueError:
        return ValueError(
            f"column {self.name!r} has {what}, in row {row}, which was not seen in training; "
            'fit with unseen="average" to predict it as the average'
        )
