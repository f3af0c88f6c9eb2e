"""Which columns of the design matrix each column of a table becomes."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from pinvkit._core.base import memory
from pinvkit._core.entry.tables import sparse_rows
from pinvkit._inputs import Array
from pinvkit._operands import Compressed
from pinvkit.regression._columns import Codes, kind_of, read_codes, read_numbers

ENCODINGS = ("one_hot", "drop_first")


@dataclass(frozen=True)
class Term:
    """One column of the table. The first `dropped` levels of a factor get no column."""

    name: Any
    kind: str
    levels: tuple[Any, ...] = ()
    dropped: int = 0
    divisor: float = 1.0

    @property
    def names(self) -> list[str]:
        if self.kind != "factor":
            return [str(self.name)]
        return [f"{self.name}={level}" for level in self.levels[self.dropped :]]

    def read(self, column: nw.Series[Any]) -> Array | Codes:
        if self.kind == "factor":
            return read_codes(column)
        if (kind := kind_of(column)) != self.kind:
            raise TypeError(f"column {self.name!r} was a {self.kind} in training, but is a {kind}")
        numbers = read_numbers(column, self.kind)
        return numbers if self.divisor == 1 else numbers / self.divisor

    def field(self, data: Array | Codes, first: int) -> tuple[Array, Array]:
        """What `sparse_rows` takes, when this term's columns start at `first`."""
        if not isinstance(data, Codes):
            return data, np.array([first], np.intc)
        numbers = {level: k - self.dropped for k, level in enumerate(self.levels)}
        places = np.full(len(data.values), first, np.intc)
        for code in np.flatnonzero(data.used).tolist():
            if (number := numbers.get(data.values[code])) is None:
                raise ValueError(
                    f"column {self.name!r} has the level {data.values[code]!r}, in row "
                    f"{(data.codes == code).argmax()}, which was not seen in training"
                )
            places[code] = first + number if number >= 0 else -1
        return data.codes, places


@dataclass(frozen=True)
class Encoding:
    """How a table was turned into numbers, so that new rows can be treated alike.

    Examples
    --------
    >>> import pandas as pd
    >>> from pinvkit.regression import LinearRegression
    >>> table = pd.DataFrame({"age": [24, 39, 36], "sex": ["F", "M", "F"]})
    >>> encoding = LinearRegression().fit(table, [1, 2, 3]).encoding_
    >>> encoding.names, encoding.levels
    (['age', 'sex=M'], {'sex': ['F', 'M']})
    >>> encoding.transform(table[1:2]).toarray()
    array([[39.,  1.]])
    """

    terms: tuple[Term, ...]

    @property
    def names(self) -> list[str]:
        """The names of the encoded columns."""
        return [name for term in self.terms for name in term.names]

    @property
    def levels(self) -> dict[Any, list[Any]]:
        """The levels of each factor, in order, with those that have no column."""
        return {term.name: list(term.levels) for term in self.terms if term.kind == "factor"}

    def transform(self, table: Any) -> scipy.sparse.csr_array:
        """Encode the rows of a table, whose columns are found by name, as a sparse matrix."""
        frame = as_frame(table)
        columns = {column.name: column for column in frame.iter_columns()}
        _require_columns([term.name for term in self.terms], columns, "the encoding")
        data = [term.read(columns[term.name]) for term in self.terms]
        return as_sparse(build_rows(self, data, len(frame), False))


def as_frame(table: Any) -> nw.DataFrame[Any]:
    if not is_table(table):
        raise TypeError(f"a pandas or polars DataFrame is needed, not a {type(table).__name__}")
    return nw.from_native(table, eager_only=True)


def is_table(table: Any) -> bool:
    return nw.dependencies.is_into_dataframe(table)


def as_sparse(rows: Compressed) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((rows.values, rows.columns, rows.starts), rows.shape)


def check_encoding(encoding: str) -> None:
    if encoding not in ENCODINGS:
        raise ValueError(
            f"unknown encoding {encoding!r}; the valid ones are {', '.join(ENCODINGS)}"
        )


def _require_columns(names: Iterable[Any], columns: Mapping[Any, Any], user: str) -> None:
    for name in names:
        if name not in columns:
            raise ValueError(f"{user} names the column {name!r}, which is not in the table")


def learn(
    frame: nw.DataFrame[Any],
    encoding: str,
    factors: Iterable[Hashable] | None,
    scale: Mapping[Any, float] | None,
) -> tuple[Encoding, list[Array | Codes]]:
    """The encoding of a table, and its columns as they were read on the way."""
    check_encoding(encoding)
    named = [] if factors is None else [factors] if isinstance(factors, str) else list(factors)
    divisors = {} if scale is None else dict(scale)
    columns = {column.name: column for column in frame.iter_columns()}
    _require_columns(named, columns, "factors")
    _require_columns(divisors, columns, "scale")
    terms, data = [], list[Array | Codes]()
    for name, column in columns.items():
        kind, divisor = "factor" if name in named else kind_of(column), divisors.get(name, 1.0)
        if kind == "factor":
            if name in divisors:
                raise ValueError(f"scale names the column {name!r}, which is a factor")
            data.append(codes := read_codes(column))
            levels = tuple(codes.levels())
            terms.append(
                Term(name, kind, levels, int(encoding == "drop_first" or len(levels) == 2))
            )
        else:
            if not 0 < abs(divisor) < inf:
                raise ValueError(f"scale[{name!r}] must be finite and not zero, not {divisor}")
            terms.append(Term(name, kind, divisor=divisor))
            numbers = read_numbers(column, kind)
            data.append(numbers if divisor == 1 else numbers / divisor)
    return Encoding(tuple(terms)), data


def build_rows(encoding: Encoding, data: list[Array | Codes], rows: int, ones: bool) -> Compressed:
    """The design matrix, behind a column of ones if `ones`."""
    fields, width = [], 0
    for term, column in zip(encoding.terms, data, strict=True):
        fields.append(term.field(column, width))
        width += len(term.names)
    return Compressed((rows, width + ones), *sparse_rows(fields, rows, ones))


def encode(
    table: Any,
    encoding: str = "one_hot",
    *,
    factors: Iterable[Hashable] | None = None,
    scale: Mapping[Any, float] | None = None,
) -> Any:
    """Turn a raw table into a table of float64 columns. No intercept is added.

    Text, categorical and bool columns are factors, and become 0/1 columns named ``column=level``.
    The levels are those that occur: in the order of a pandas categorical's or a polars Enum's own
    categories, and otherwise sorted. Dates and datetimes become seconds since 1970-01-01 UTC, and
    durations seconds. A missing or infinite value is an error.

    Parameters
    ----------
    table : pandas or polars DataFrame
    encoding : {"one_hot", "drop_first"}
        Whether the first level of a factor has a column. Under both, a factor with two levels
        becomes one column, for the second.
    factors : list of column names, optional
        More columns to treat as factors, such as numeric codes.
    scale : dict, optional
        A constant to divide each of these columns by.

    Returns
    -------
    DataFrame
        Dense, and of the same library as `table`. A pandas index is kept.

    Examples
    --------
    >>> import pandas as pd
    >>> from pinvkit.regression import encode
    >>> table = pd.DataFrame({"sex": list("FMF"), "age": [24, 39, 36], "state": ["AR", "IL", "CO"]})
    >>> encode(table, scale={"age": 100})
       sex=M   age  state=AR  state=CO  state=IL
    0    0.0  0.24       1.0       0.0       0.0
    1    1.0  0.39       0.0       0.0       1.0
    2    0.0  0.36       0.0       1.0       0.0
    """
    frame = as_frame(table)
    learnt, data = learn(frame, encoding, factors, scale)
    names = learnt.names
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} encoded columns would have the name {name!r}")
    memory.require(2 * len(frame) * len(names), len(frame), len(names))
    matrix = as_sparse(build_rows(learnt, data, len(frame), False)).toarray("F")
    result = nw.from_numpy(matrix, names, backend=frame.implementation).to_native()
    if (index := nw.maybe_get_index(frame)) is not None:
        result.index = index
    return result
