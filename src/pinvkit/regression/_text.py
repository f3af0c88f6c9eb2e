"""Refuse text that cannot be meant as a factor: it would become hundreds of columns in silence."""

import re
from typing import Any

import narwhals as nw
import numpy as np

from pinvkit._inputs import Array
from pinvkit.regression._codes import Codes, Levels
from pinvkit.regression._columns import Column

FEW_NUMBERS = 20  # so many numerals may well be grades or sizes, as in "1", "2", "3+"
MOST_STRAYS = 5  # kinds of marker, such as "?" and "n/a", among numerals
FEW_LABELS = 50  # a small table may have a level for every row
NEARLY_ALL = 0.9  # of the rows
PADDED = re.compile(r"0\d")  # a numeral that starts so is a code, such as a postcode


def require_factor(column: Column, codes: Codes, levels: Levels, level_codes: Array) -> None:
    """`level_codes` has the code of each of the `levels`."""
    if len(levels) <= FEW_NUMBERS or column.series.dtype not in (nw.String, nw.Object):
        return
    advice = "or name it in factors if it is one"
    if strays := _strays(levels):
        row, stray = min(((codes.codes == level_codes[k]).argmax(), k) for k in strays)
        raise ValueError(
            f"column {column.name!r} holds numbers as text, and {levels[stray]!r} in row {row}; "
            f"convert it to numbers, {advice}"
        )
    rows = len(codes.codes) - (column.series.null_count() if codes.has_missing else 0)
    if len(levels) > max(FEW_LABELS, NEARLY_ALL * rows):
        raise ValueError(
            f"column {column.name!r} has {len(levels):,} different texts in {rows:,} rows, such as "
            f"{levels[0]!r}, so it is hardly a factor; convert it to dates or numbers, drop it, "
            f"{advice}"
        )


def _strays(levels: Levels) -> list[int]:
    """The few levels that are not numerals, if all the others are quantities."""
    if np.count_nonzero(_not_numerals(levels.stored[:FEW_NUMBERS])) > MOST_STRAYS:
        return []
    strays = np.flatnonzero(_not_numerals(levels.stored))
    if not 0 < len(strays) <= min(MOST_STRAYS, len(levels) - FEW_NUMBERS - 1):
        return []
    return [] if any(map(PADDED.match, map(str, levels))) else strays.tolist()


def _not_numerals(texts: Any) -> Array:
    """Of a polars Series, a pandas Index or an array of objects."""
    if nw.dependencies.is_polars_series(texts):
        return ~np.isfinite(texts.str.strip_chars().cast(float, strict=False).to_numpy())
    if pandas := nw.dependencies.get_pandas():
        return ~np.isfinite(pandas.to_numeric(np.asarray(texts, object), errors="coerce"))
    return np.array([not re.fullmatch(r"\s*[-+]?[\d.]+(e[-+]?\d+)?\s*", str(t)) for t in texts])
