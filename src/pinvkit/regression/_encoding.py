"""Which columns of the design matrix each column of a table becomes."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import Any

import narwhals as nw
import numpy as np
import scipy.sparse

from pinvkit._core.base import memory
from pinvkit._inputs import Array
from pinvkit.regression._codes import UNSEEN, Codes, read_codes
from pinvkit.regression._columns import Column, as_frame, columns_of
from pinvkit.regression._design import Design
from pinvkit.regression._terms import Term
from pinvkit.regression._text import require_factor


def require_choice(option: str, value: Any, valid: Sequence[str]) -> None:
    if value not in valid:
        raise ValueError(f"unknown {option} {value!r}; the valid ones are {', '.join(valid)}")


@dataclass(frozen=True)
class Options:
    """The parameters of `encode` and of the estimator that shape an encoding."""

    encoding: str
    factors: Iterable[Hashable] | None
    scale: Mapping[Any, float] | None
    missing: str
    unseen: str = "error"

    def __post_init__(self) -> None:
        require_choice("encoding", self.encoding, ("one_hot", "drop_first"))
        require_choice("missing", self.missing, ("error", "indicate"))
        require_choice("unseen", self.unseen, ("error", "average"))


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
    missing: str = "error"
    unseen: str = "error"

    @property
    def names(self) -> list[str]:
        """The names of the encoded columns."""
        return [name for term in self.terms for name in term.names]

    @property
    def levels(self) -> dict[Any, list[Any]]:
        """The levels of each factor, in order, with those that have no column.

        None stands for the level of missing values.
        """
        factors = (term for term in self.terms if term.kind == "factor")
        return {term.name: [*term.levels, *[None] * term.indicator] for term in factors}

    def transform(self, table: Any) -> scipy.sparse.csr_array:
        """Encode the rows of a table, whose columns are found by name, as a sparse matrix."""
        return _as_sparse(read(self, as_frame(table), ones=False))


def placed(terms: Iterable[Term], ones: bool) -> Iterator[tuple[Term, range]]:
    """Each term with its columns of the design."""
    first = int(ones)
    for term in terms:
        yield term, range(first, first + term.width)
        first += term.width


def _empty_design(terms: Iterable[Term], rows: int, ones: bool) -> Design:
    return Design(rows, ones + sum(term.width for term in terms), ones)


def _as_sparse(design: Design) -> scipy.sparse.csr_array:
    design.require_finite()
    rows, (u, a) = scipy.sparse.csr_array(design.matrix()), design.averages()
    return rows + scipy.sparse.csr_array(u) @ scipy.sparse.csr_array(a.T) if u.size else rows


def _require_columns(names: Iterable[Any], columns: Mapping[Any, Any], user: str) -> None:
    for name in names:
        if name not in columns:
            raise ValueError(f"{user} names the column {name!r}, which is not in the table")


def read(encoding: Encoding, frame: nw.DataFrame[Any], ones: bool) -> Design:
    """The design of new rows."""
    columns, rules = columns_of(frame), (encoding.missing, encoding.unseen)
    _require_columns([term.name for term in encoding.terms], columns, "the encoding")
    design = _empty_design(encoding.terms, len(frame), ones)
    for term, own in placed(encoding.terms, ones):
        if term.kind == "factor":
            design.factors.append(term.read_factor(columns[term.name], own.start, *rules))
        else:
            design.numbers.extend(term.read_numbers(columns[term.name], own.start, *rules))
    return design


def learn(
    frame: nw.DataFrame[Any],
    options: Options,
    intercept: bool | None = None,
    kept: Array | None = None,
) -> tuple[Encoding, Design]:
    """The encoding of a table, and its design.

    `intercept` is that of the fit, if there is to be one. `kept` marks the rows of positive weight,
    if there are others.
    """
    columns, factors = columns_of(frame), options.factors
    named = [] if factors is None else [factors] if isinstance(factors, str) else list(factors)
    divisors = {} if options.scale is None else dict(options.scale)
    _require_columns(named, columns, "factors")
    _require_columns(divisors, columns, "scale")
    terms, data = [], list[Any]()
    for name, column in columns.items():
        kind = "factor" if name in named else column.kind()
        if kind != "factor":
            data.append(column.numbers(kind))
            terms.append(_learn_number(Term(name, kind), data[-1], options, kept))
        elif name in divisors:
            raise ValueError(f"scale names the column {name!r}, which is a factor")
        else:
            term, codes, numbers = _learn_factor(column, options, name in named, kept)
            terms.append(term)
            data.append((codes, numbers))
    if intercept is False:
        _let_a_factor_carry_the_mean(terms, data)
    design = _empty_design(terms, len(frame), bool(intercept))
    for (term, own), found in zip(placed(terms, design.ones), data, strict=True):
        if term.kind == "factor":
            design.factors.append(term.factor(found[0], found[1], own.start))
        else:
            design.numbers.extend(term.numbers(columns[term.name], found, own.start))
    return Encoding(tuple(terms), options.missing, options.unseen), design


def _learn_number(term: Term, values: Array, options: Options, kept: Array | None) -> Term:
    divisor = 1.0 if options.scale is None else dict(options.scale).get(term.name, 1.0)
    if not 0 < abs(divisor) < inf:
        raise ValueError(f"scale[{term.name!r}] must be finite and not zero, not {divisor}")
    if options.missing == "error" or not len(values):
        return replace(term, divisor=divisor)
    if np.isnan(values).any():
        return replace(term, divisor=divisor, indicator=True)
    with np.errstate(invalid="ignore"):  # infinities are refused later, by name
        mean = (values if kept is None else values[kept]).mean()
    return replace(term, divisor=divisor, mean=float(mean))


def _learn_factor(
    column: Column, options: Options, is_named: bool, kept: Array | None
) -> tuple[Term, Codes, Array]:
    """The term, the codes, and the number of each code's level."""
    codes = read_codes(column.series)
    if codes.has_missing and options.missing == "error":
        column.refuse(int(codes.codes.argmax()))
    levels, level_codes = codes.levels()
    if not is_named:
        require_factor(column, codes, levels, level_codes)
    if codes.has_missing:
        level_codes = np.append(level_codes, len(codes.values))
    numbers = np.full(len(codes.used), UNSEEN, np.intc)
    numbers[level_codes] = np.arange(len(level_codes), dtype=np.intc)
    dropped = min(options.encoding == "drop_first" or len(level_codes) == 2, len(level_codes))
    term = Term(column.name, "factor", levels, int(dropped), indicator=codes.has_missing)
    if kept is not None:
        term = replace(term, weightless=np.flatnonzero(~codes.used_in(kept)[level_codes]))
    return term, codes, numbers


def _let_a_factor_carry_the_mean(terms: list[Term], data: list[Any]) -> None:
    """With no intercept, keep all levels of the first factor, unless a constant is there already.

    Otherwise the rows that have the first level of every factor would be tied to zero.
    """
    factors = [k for k, term in enumerate(terms) if term.kind == "factor"]
    if not factors or not all(terms[k].dropped for k in factors):
        return
    numbers = (values for term, values in zip(terms, data, strict=True) if term.kind != "factor")
    if not any(0 != values[0] == values[-1] and (values == values[0]).all() for values in numbers):
        terms[factors[0]] = replace(terms[factors[0]], dropped=0)


def encode(
    table: Any,
    encoding: str = "one_hot",
    *,
    factors: Iterable[Hashable] | None = None,
    scale: Mapping[Any, float] | None = None,
    missing: str = "error",
) -> Any:
    """Turn a raw table into a table of float64 columns. No intercept is added.

    Text, categorical and bool columns are factors, and become 0/1 columns named ``column=level``.
    The levels are those that occur: in the order of a pandas categorical's or a polars Enum's own
    categories, and otherwise sorted. Dates and datetimes become seconds since 1970-01-01 UTC, and
    durations seconds. An infinite value is an error. So is text that looks like numbers with a
    stray entry, or that differs in nearly every row, unless its column is named in `factors`.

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
    missing : {"error", "indicate"}
        "indicate" gives the missing values of a column a 0/1 column ``column=<missing>``. For a
        factor this is its last level. A missing number becomes zero.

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
    learnt, design = learn(frame, Options(encoding, factors, scale, missing))
    names = learnt.names
    for name, count in Counter(names).items():
        if count > 1:
            raise ValueError(f"{count} encoded columns would have the name {name!r}")
    memory.require(2 * len(frame) * len(names), len(frame), len(names))
    matrix = _as_sparse(design).toarray("F")
    result = nw.from_numpy(matrix, names, backend=frame.implementation).to_native()
    if (index := nw.maybe_get_index(frame)) is not None:
        result.index = index
    return result
