"""Read a Matrix Market file strictly.

SciPy's reader takes "1,5" as 1, and can crash on a damaged file. Here the header is parsed, and the
numbers are read by one call of ``np.loadtxt``, which refuses whatever is not wholly a number.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, TextIO

import numpy as np
import scipy.sparse

from pinvkit._inputs import Array

INDICES = {"array": 0, "coordinate": 2}  # on a line, for each format
VALUES = {"real": 1, "double": 1, "integer": 1, "unsigned-integer": 1, "complex": 2, "pattern": 0}
MIRRORS = {"symmetric": np.positive, "skew-symmetric": np.negative, "hermitian": np.conjugate}


class _Lines:
    """The lines after the banner that are neither blank nor comments, and the last one read."""

    def __init__(self, file: TextIO) -> None:
        self.numbered, self.number, self.text = enumerate(file, 2), 1, ""

    def __iter__(self) -> Iterator[str]:
        for self.number, line in self.numbered:  # noqa: B020
            self.text = line.strip()
            if self.text and not self.text.startswith("%"):
                yield self.text

    def fault(self, wanted: str) -> ValueError:
        return ValueError(f"line {self.number} is {self.text[:60]!r}, but it must hold {wanted}")


def _banner(line: str) -> list[str]:
    words = line.lower().split()
    if len(words) != 5 or words[:2] != ["%%matrixmarket", "matrix"]:
        raise ValueError("line 1 must be like '%%MatrixMarket matrix coordinate real general'")
    for word, valid in zip(words[2:], [INDICES, VALUES, ["general", *MIRRORS]], strict=True):
        if word not in valid:
            raise ValueError(f"line 1 has {word!r}, where one of {', '.join(valid)} is needed")
    if words[2:4] == ["array", "pattern"]:
        raise ValueError("line 1 names an array, which cannot be a pattern")
    return words[2:]


def _sizes(lines: _Lines, layout: str) -> list[int]:
    names = ["rows", "columns", "entries"][: 2 if layout == "array" else 3]
    words = next(iter(lines), "").split()
    if len(words) != len(names) or not all(word.isdecimal() for word in words):
        raise lines.fault(f"the numbers of {', '.join(names[:-1])} and {names[-1]}")
    return [int(word) for word in words]


def _entries(lines: _Lines, width: int, count: int) -> Array:
    try:  # a first line of our own fixes the width, and spares NumPy's warning about no data
        table = np.loadtxt(chain(["0 " * width], lines), comments=None, ndmin=2)[1:]
    except ValueError:
        wanted = "one number" if width == 1 else f"{width} numbers between spaces"
        raise lines.fault(f"{wanted}, written like 2, -1.5 or 1.5e+03") from None
    if len(table) != count:
        raise ValueError(f"the header calls for {count:,} entries, but there are {len(table):,}")
    return table


def _require_all(good: Array, numbers: Array, wanted: str) -> None:
    for k in np.flatnonzero(~good)[:1]:
        raise ValueError(f"entry {k + 1} has {numbers[k]:.16g}, where {wanted} is needed")


def _values(table: Array, field: str) -> Array:
    if field == "pattern":
        return np.ones(len(table))
    if field == "complex":
        return np.ascontiguousarray(table[:, -2:]).view(complex)[:, 0]
    if field.endswith("integer"):
        _require_all(table[:, -1] == np.floor(table[:, -1]), table[:, -1], "an integer")
    return table[:, -1]


def _places(index: Array, size: int, name: str) -> Array:
    good = (index >= 1) & (index <= size) & (index == np.floor(index))
    _require_all(good, index, f"a {name} from 1 to {size}")
    return index.astype(np.int64) - 1


def _mirrored(i: Array, j: Array, values: Array, symmetry: str) -> tuple[Array, Array, Array]:
    if (i < j).any() and (i > j).any():
        raise ValueError(f"a {symmetry} file holds one triangle, but this has entries in both")
    off = i != j
    if symmetry == "skew-symmetric":
        _require_all(off | (values == 0), values, "0 on the diagonal of a skew-symmetric matrix")
    return np.r_[i, j[off]], np.r_[j, i[off]], np.r_[values, MIRRORS[symmetry](values[off])]


def read(file: TextIO) -> Any:
    """A dense array for the array format, and a sparse one for the coordinate format."""
    layout, field, symmetry = _banner(file.readline())
    lines = _Lines(file)
    rows, cols, *stated = _sizes(lines, layout)
    if symmetry != "general" and rows != cols:
        raise ValueError(f"a {symmetry} matrix must be square, not {rows} x {cols}")
    skew = int(symmetry == "skew-symmetric")  # such an array leaves its diagonal out
    stored = rows * cols if symmetry == "general" else rows * (rows + 1) // 2 - skew * rows
    table = _entries(lines, INDICES[layout] + VALUES[field], stated[0] if stated else stored)
    values = _values(table, field)
    if layout == "coordinate":
        i, j = _places(table[:, 0], rows, "row"), _places(table[:, 1], cols, "column")
    elif symmetry == "general":
        return values.reshape(cols, rows).T
    else:
        j, i = np.triu_indices(rows, skew)  # the lower triangle, column by column
    if symmetry != "general":
        i, j, values = _mirrored(i, j, values, symmetry)
    matrix = scipy.sparse.coo_array((values, (i, j)), shape=(rows, cols))
    return matrix if layout == "coordinate" else matrix.toarray()
