"""The design matrix, kept as the numbers and codes that it is made of."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import scipy.sparse

from pinvkit._analysis import analyse
from pinvkit._core.entry.tables import sparse_rows
from pinvkit._inputs import Array, require_finite
from pinvkit._levels import Coded, Solved, eliminate
from pinvkit._operands import Compressed, epsilon_of
from pinvkit.regression._columns import Column

SAMPLE_ROWS = 512  # enough to tell the size and the centre of a column


@dataclass(frozen=True)
class Numbers:
    """One column of the design. Its values have not been checked to be finite."""

    values: Array  # contiguous float64
    column: int
    epsilon: float
    source: Column


@dataclass(frozen=True)
class Factor:
    """Row i has a 1 in the column ``places[codes[i]]``, or in none if that is -1.

    Each of the `columns` is the place of at most one code, and some codes may not occur. In new
    rows, the codes marked `unseen` have no place, and hold `average` across the columns instead.
    """

    codes: Array  # contiguous int32
    places: Array  # int32
    columns: range
    unseen: Array | None = None
    average: Array | None = None


@dataclass(frozen=True)
class Design:
    """Column 0 holds ones if `ones`. The rest are a table's numbers and factors, or an `array`."""

    rows: int
    width: int
    ones: bool
    numbers: list[Numbers] = field(default_factory=list)
    factors: list[Factor] = field(default_factory=list)
    array: Any = None  # dense, or compressed rows

    def analyse(self, y: Array, weights: Array | None, ridge: float, method: str) -> Solved:
        """The one place where the design is handed to a solver."""
        options: dict[str, Any] = {"y": y, "weights": weights, "ridge": ridge}
        options |= {"free_first": self.ones, "epsilon": self.epsilons()}
        x = self._operand() if self.array is not None else None
        try:
            if method == "auto" and (
                found := eliminate(self._coded() if x is None else x, **options)
            ):
                return found
            return analyse(self._operand() if x is None else x, method=method, **options)
        except ValueError:
            self.require_finite()  # the solver met it first, but only we know the column's name
            raise

    def require_finite(self) -> None:
        if self.array is not None:
            try:
                require_finite(X=self.array)
            except ValueError as error:
                advice = 'In a DataFrame, missing="indicate" takes missing values'
                raise ValueError(f"{error}. {advice}") from None
        for number in self.numbers:
            if not (finite := np.isfinite(number.values)).all():
                number.source.refuse(int(finite.argmin()))

    def epsilons(self) -> Array:
        """The precision of each column."""
        epsilons = np.full(self.width, np.finfo(float).eps)
        if self.array is not None:
            epsilons[self.ones :] = epsilon_of(self.array)
        for number in self.numbers:
            epsilons[number.column] = number.epsilon
        return epsilons

    def numeric_columns(self) -> Array:
        """Those that are neither the intercept nor known to be levels."""
        if self.array is not None:
            return np.arange(self.ones, self.width)
        return np.array([number.column for number in self.numbers], np.intp)

    def matrix(self) -> Any:
        """Dense, or sparse if there are factors. The averages for unseen levels are left out."""
        x = self._operand()
        if isinstance(x, Compressed):
            return scipy.sparse.csr_array((x.values, x.columns, x.starts), x.shape)
        return x

    def averages(self) -> tuple[Array, Array]:
        """U and A, such that U A' is what `matrix` leaves out."""
        factors = [factor for factor in self.factors if factor.unseen is not None]
        u, a = np.zeros((self.rows, len(factors))), np.zeros((self.width, len(factors)))
        for k, factor in enumerate(factors):
            u[:, k] = np.take(np.asarray(factor.unseen), factor.codes)
            a[factor.columns.start : factor.columns.stop, k] = factor.average
        return u, a

    def times(self, w: Array, absolute: bool = False) -> Array:
        """X w, or |X| w, for w of shape (width, k)."""
        size: Any = abs if absolute else lambda x: x
        with np.errstate(invalid="ignore"):  # infinity times zero, which is refused below
            if self.array is not None:
                product = size(self.array) @ w[self.ones :]
            else:
                product = np.zeros((self.rows, w.shape[1]))
            for number in self.numbers:
                product += size(number.values)[:, None] * w[number.column]
        if not np.isfinite(product).all():
            self.require_finite()
        for factor in self.factors:
            effects = np.zeros((len(factor.places), w.shape[1]))
            effects[factor.places >= 0] = w[factor.places[factor.places >= 0]]
            if factor.unseen is not None and factor.average is not None:
                own = w[factor.columns.start : factor.columns.stop]
                effects[factor.unseen] = factor.average @ own
            product += effects.take(factor.codes, 0)
        return product + w[0] if self.ones else product

    def sample(self, is_kept: Array | None) -> tuple[Self, Array]:
        """Some of the marked rows, or of all, and their numbers."""
        kept = None if is_kept is None else np.flatnonzero(is_kept)
        count = self.rows if kept is None else len(kept)
        # A seeded draw, as even steps could fall in time with a period of the data.
        rows = np.random.default_rng(0).choice(count, min(count, SAMPLE_ROWS), replace=False)
        rows = rows if kept is None else kept[rows]
        numbers = [replace(number, values=number.values[rows]) for number in self.numbers]
        factors = [replace(factor, codes=factor.codes[rows]) for factor in self.factors]
        array = None if self.array is None else self.array[rows].astype(float)
        return replace(self, rows=len(rows), numbers=numbers, factors=factors, array=array), rows

    def _coded(self) -> Coded:
        numbers = [(number.column, number.values) for number in self.numbers]
        factors = [(factor.codes, factor.places) for factor in self.factors if factor.columns]
        return Coded((self.rows, self.width), 0 if self.ones else None, numbers, factors)

    def _operand(self) -> Any:
        if self.array is not None:
            return _with_ones(self.array) if self.ones else self.array
        if not self.factors:
            ones = [np.broadcast_to(1.0, self.rows)] * self.ones
            columns = [*ones, *(number.values for number in self.numbers)]
            return np.array(columns).reshape(self.width, self.rows).T
        fields = {n.column: (n.values, np.array([n.column], np.intc)) for n in self.numbers}
        fields |= {f.columns.start: (f.codes, f.places) for f in self.factors if f.columns}
        in_order = [fields[column] for column in sorted(fields)]
        starts, columns_of_entries, values, finite = sparse_rows(in_order, self.rows, self.ones)
        if not finite:
            self.require_finite()
        return Compressed((self.rows, self.width), starts, columns_of_entries, values)


def array_design(x: Any, ones: bool) -> Design:
    return Design(x.shape[0], x.shape[1] + ones, ones, array=x)


def _with_ones(x: Any) -> Any:
    ones = np.ones((x.shape[0], 1), x.dtype)
    if scipy.sparse.issparse(x):
        return scipy.sparse.hstack([scipy.sparse.csr_array(ones), x], "csr")
    return np.hstack([ones, x])
