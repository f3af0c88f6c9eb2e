"""One-hot designs with very many levels: find the factors, and eliminate the widest.

The core numbers the levels factor by factor and puts the numeric columns last. This module maps
that order to the user's columns, and hands the demeaned numeric columns to the dense code.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._analysis import Analysis, analyse
from pinvkit._core.base import memory
from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import levels
from pinvkit._core.plan import SEARCHED_SIDE, WIDE_FACTOR
from pinvkit._factorisations import qr
from pinvkit._inputs import Array
from pinvkit._level_equations import Dependencies
from pinvkit._operands import (
    EPSILON,
    SQUARE_COPIES,
    Compressed,
    compress,
    explain_non_finite,
    power_below,
)

SAMPLE_ROWS = 256  # looked at first, to give up early on a matrix that is not one-hot
MOST_FACTORS = 64  # their pairs are compared, so the cost grows as the square of their number
MOST_GROWTH = 4  # of the stored entries, when numeric columns are made dense and factors coded
SPARE_CODES = 4  # past one unused code for so many levels, larger tables cost more than recoding
DENSE_ONE_IN = 16  # packing no more of its entries keeps within a quarter of a dense matrix
QR_COPIES = 3  # of the null vectors: themselves, their reflectors, and Q
TABLE_COPIES = 4  # of a number for each level and numeric column, at the peak of a fit
MOST_EARLY_TARGETS = 32  # more would add a Gram matrix that costs more than the pass it saves


@dataclass(frozen=True)
class Coded:
    """A design as numeric columns and factors. Each of its columns belongs to exactly one."""

    shape: tuple[int, int]
    intercept: int | None  # the column of ones
    numbers: list[tuple[int, Array]]  # a column, and its contiguous float64 values
    # Contiguous int32 codes, and the column in which each code has its 1, or -1 for none.
    factors: list[tuple[Array, Array]]


def _fits(doubles: int) -> bool:
    return 8 * doubles <= memory.SMALL or 8 * doubles <= memory.available()


def _survey(x: Compressed, is_numeric: Array, step: int) -> list[Array] | None:
    """The columns of each factor, by every step-th row; None if codes would take too much room."""
    room = MOST_GROWTH * (len(x.values) / x.shape[0] + 1)
    while is_numeric.sum() <= room:
        if (owners := levels.survey(x, is_numeric, step)) is None:
            continue
        if owners.max() + is_numeric.sum() > room:
            break
        indicators = np.flatnonzero(owners >= 0)
        runs = np.split(indicators, np.flatnonzero(np.diff(owners[indicators])) + 1)
        factors = [k for k, run in enumerate(runs) if len(run) > 1]
        if step > 1 or not factors:  # a sample leaves out too many levels to tell flags from them
            return [runs[k] for k in factors]
        flags = [k for k, run in enumerate(runs) if len(run) == 1]
        is_numeric[[runs[k][0] for k in flags]] = True
        if not any(factors[0] < k < factors[-1] for k in flags):  # else one may have split a factor
            widest = max(factors, key=lambda k: len(runs[k]))
            runs[widest] = np.r_[runs[widest], np.flatnonzero(owners < -1)]  # levels with no rows
            return [runs[k] for k in factors]
    return None


def find_levels(x: Compressed | Array) -> Coded | None:
    """The factors of a real matrix, if it is mostly one-hot columns. Values may be non-finite."""
    m, n = x.shape
    step = max(1, m // SAMPLE_ROWS)
    if isinstance(x, np.ndarray):
        for sample in (x[:1], x[::step]):
            width = 2 * int(np.count_nonzero(sample, axis=1).max()) + 1  # room for fuller rows
            if DENSE_ONE_IN * width > n:
                return None
        if not _fits(MOST_GROWTH * m * width) or (packed := levels.packed(x, width)) is None:
            return None
        x = Compressed((m, n), *packed)
    is_numeric = np.zeros(n, np.intc)
    if step > 1 and _survey(x, is_numeric, step) is None:
        return None
    members, numeric = _survey(x, is_numeric, 1), np.flatnonzero(is_numeric)
    if not members or len(members) > MOST_FACTORS:
        return None
    memory.require(m * (len(numeric) + len(members)), m, n)
    values, codes = levels.read_codes(x, numeric, members)
    numbers = dict(zip(numeric.tolist(), values, strict=True))
    intercept = next((j for j in numbers if numbers[j][0] == 1 and (numbers[j] == 1).all()), None)
    factors = [(c, np.r_[columns, -1]) for c, columns in zip(codes, members, strict=True)]
    return Coded(
        (m, n), intercept, [item for item in numbers.items() if item[0] != intercept], factors
    )


@dataclass(frozen=True)
class _DenseCode:
    """The rank rule and the inverse, for what is left of some numeric columns."""

    epsilons: Array
    rows: int

    def __call__(self, columns: Array, x: Array, y: Any, weights: Any, lengths: Array) -> Analysis:
        epsilon = self.epsilons[columns]
        return analyse(x, y, weights=weights, epsilon=epsilon, lengths=lengths, rows=self.rows)


@dataclass(frozen=True)
class Covariance:
    """G, the covariance of the weights when the errors have unit variance."""

    core: Any
    places: Array  # the core's entry for each column
    unit: float  # of the weights

    @contextmanager
    def _job(self) -> Iterator[None]:
        groups = self.core.inverse.complement.groups
        with levels.job_for(groups.rows, groups.width + 1), np.errstate(all="ignore"):
            yield

    def times(self, c: Array) -> Array:
        vectors = np.zeros((c.shape[1], self.core.null.sparse.shape[0]))
        vectors[:, self.places] = c.T
        with self._job():
            return self.core.times(vectors).take(self.places, 1).T / self.unit

    def variances(self, rows: Any) -> Array:
        """The diagonal of C G C', for dense or sparse rows C; NaN where it is too costly."""
        c = scipy.sparse.csr_array(rows, dtype=float)
        shape = c.shape[0], self.core.null.sparse.shape[0]
        c = scipy.sparse.csr_array((c.data, self.places[c.indices], c.indptr), shape, copy=True)
        c.sum_duplicates()
        with self._job():
            return self.core.variances(c) / self.unit

    def diagonal(self) -> Array:
        return self.variances(scipy.sparse.eye_array(len(self.places)))


class Eliminated:
    """A decomposition of a coded design, with the members of an Analysis. It keeps the arrays.

    `free_first` leaves column 0, the intercept, out of the norm and the ridge. `epsilon` is the
    precision of the data, or of each column. Targets `y`, of shape (m, k), give `solution` and
    `squares` under the `ridge`. They share the first pass over the rows, and count as evidence for
    the rank. Input that is not finite raises NonFiniteError.
    """

    def __init__(
        self,
        coded: Coded,
        weights: Array | None = None,
        free_first: bool = False,
        epsilon: Any = EPSILON,
        y: Array | None = None,
        ridge: float = 0.0,
    ) -> None:
        self.shape = m, n = coded.shape
        factors = sorted(
            (_compact(*factor) for factor in coded.factors), key=lambda factor: -len(factor[1])
        )
        numbers: list[Any] = [] if coded.intercept is None else [(coded.intercept, None)]
        numbers += coded.numbers
        numeric = np.array([column for column, _ in numbers], np.intp)
        self._columns = np.concatenate([*(places for _, places in factors), numeric])
        places = np.empty(n + 1, np.intp)  # the last takes the codes that have no column
        places[self._columns] = np.arange(len(self._columns))
        self._places = places[:n]
        self._unit = 1.0
        if weights is not None:  # a power of two brings them near 1, and changes no answer
            self._unit = power_below(weights.max())
            with np.errstate(under="ignore"):
                weights = np.divide(weights, self._unit, dtype=float)
        targets = [] if y is None else _vectors(y)
        early = len(targets) <= MOST_EARLY_TARGETS
        memory.require(TABLE_COPIES * (len(numbers) + len(targets)) * len(self._columns), m, n)
        given = np.broadcast_to(epsilon, n)
        epsilons = np.array([_precision(values, given[j]) for j, values in numbers])
        self._core = core = levels.Elimination(
            [codes for codes, _ in factors],
            [len(places) for _, places in factors],
            self._columns[: len(self._columns) - len(numbers)] >= 0,
            [values for _, values in numbers],
            weights,
            free_first,
            epsilons,
            _DenseCode(epsilons, m if weights is None else int(np.count_nonzero(weights))),
            targets if early else [],
        )
        self.rank: int = core.rank
        self.noise_columns: list[int] = numeric[core.noise].tolist()
        self.covariance = Covariance(core.covariance, self._places, self._unit)
        self.dependencies = Dependencies(core, self._columns, n)
        self.solution, self.squares = self._solve(targets, ridge, early)

    @property
    def route(self) -> tuple[str, ...]:
        inverse = self._core.inverse
        steps = ["group sums"]
        if (preconditioner := inverse.complement.preconditioner) is not None:
            steps += ["approximate Cholesky"] * bool(preconditioner.factored)
            steps += ["conjugate gradients"]
        elif inverse.complement.groups.width:
            steps += ["Cholesky of the Schur complement"]
        return (*steps, "demeaned columns" if inverse.demeaned else "demeaned Gram matrix")

    @property
    def null_vectors(self) -> Any:
        return self.dependencies.null_vectors

    @cached_property
    def condition(self) -> float:
        return self._core.condition(False)

    @cached_property
    def scaled_condition(self) -> float:
        return self._core.condition(True)

    def solve(self, y: Array, ridge: float = 0.0) -> tuple[Array, Array]:
        """The (n, k) weights for (m, k) targets, and the k sums of squared residuals."""
        return self._solve(_vectors(y), ridge, False)

    def _solve(self, targets: list[Array], ridge: float, early: bool) -> tuple[Array, Array]:
        if not targets:
            return np.empty((self.shape[1], 0)), np.empty(0)
        with np.errstate(over="ignore", under="ignore"):
            w, squares = self._core.solve(targets, min(ridge / self._unit, 1e308), early)
            return w.take(self._places, 1).T, squares * self._unit

    def null_space(self) -> Array:
        """An orthonormal basis, which is dense."""
        memory.require(QR_COPIES * self.shape[1] * (self.shape[1] - self.rank), *self.shape)
        return qr(self.null_vectors.toarray()).Q

    def leverage(self) -> Array:
        with np.errstate(all="ignore"):
            return self._core.leverage()


Solved = Analysis | Eliminated


def may_have_levels(x: Any) -> bool:
    """Whether a checked matrix, or compressed rows, are worth a search for factors."""
    if min(x.shape) < SEARCHED_SIDE or len(x.shape) != 2:
        return False
    is_array = isinstance(x, np.ndarray) or scipy.sparse.issparse(x)
    return isinstance(x, Compressed) or (is_array and x.dtype.kind != "c")


def eliminate(x: Any, weights: Array | None = None, **options: Any) -> Eliminated | None:
    """A decomposition of a Coded design or a checked matrix; or None, to take the general route.

    The options are those of Eliminated.
    """
    coded = x if isinstance(x, Coded) else None
    if coded is None and may_have_levels(x):
        coded = find_levels(compress(x) if scipy.sparse.issparse(x) else x)
    if coded is None or not 0 < len(coded.factors) <= MOST_FACTORS:
        return None
    widest = max(np.count_nonzero(places >= 0) for _, places in coded.factors)
    if widest < WIDE_FACTOR or not (weights is None or weights.any()):
        return None
    try:
        return Eliminated(coded, weights, **options)
    except np.linalg.LinAlgError:
        if not _fits(SQUARE_COPIES * min(coded.shape) ** 2):
            raise
    return None


def eliminate_matrix(
    x: Any, precision: Any, weights: Array | None = None, name: str = "a"
) -> Eliminated | None:
    """As `eliminate`, with no targets. An entry that is not finite is named."""
    try:
        return eliminate(x, weights, epsilon=precision)
    except NonFiniteError:
        raise explain_non_finite(**{name: x}) from None


def _precision(values: Array | None, epsilon: float) -> float:
    """Whole numbers carry no rounding, in float32 too. Demeaning would hide that they are whole."""
    if epsilon > EPSILON and values is not None:
        for sample in (values[:SAMPLE_ROWS], values):
            if (sample != np.rint(sample)).any():
                return epsilon
    return EPSILON


def _compact(codes: Array, places: Array) -> tuple[Array, Array]:
    """Merge the codes that have no column, if they would fill much of the core's tables."""
    has_column = places >= 0
    count = np.count_nonzero(has_column)
    if len(places) <= count + count // SPARE_CODES + 2:  # one code dropped, and one for gaps
        return codes, places
    numbers = np.where(has_column, np.cumsum(has_column) - 1, count).astype(np.intc)
    return numbers.take(codes), np.append(places[has_column], np.intc(-1))


def _vectors(y: Array) -> list[Array]:
    return list(np.require(y.T, float, ["C", "A"]))
