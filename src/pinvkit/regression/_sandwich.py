"""Robust (HC1) and clustered (CR1) covariances: G M G, with the meat M of entry/scores.pyx.

The product cancels by the square of the condition, which a timestamp alone makes large. Two exact
rewrites keep its digits.

1. Beside an intercept the numbers are centred, and so the intercept is taken at their centre. The
   first row of G then holds all that cancels, so it is not used. It follows from the others,
   because the fit to a target of ones is known: the intercept alone.
2. If the centred columns are still nearly dependent, each row is multiplied by G before it is
   squared. The same is done for extreme weights, and beside a wide factor, where only some columns
   of G can be afforded.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._core.entry.scores import LANES, sum_scores
from pinvkit._inputs import Array
from pinvkit._operands import compress
from pinvkit.regression._arguments import Clusters, Targets
from pinvkit.regression._design import Design
from pinvkit.regression._layout import NARROW, Layout

MOST_COLUMNS = 1024  # up to this width every column gets an error: the meat takes 8 MiB
# Above it, a narrow factor gets errors if the columns of G stay within either of these.
BASIS_ENTRIES, BASIS_ENTRIES_A_ROW = 2**24, 4
MOST_INFLATION = 1e4  # of a variance; G M G loses about as many digits as this has
MOST_MASS = 1e50  # M holds the squares of the weights, and must stay in range
CHUNK_ENTRIES = 2**20  # of the dense products for new rows


@dataclass(frozen=True)
class Centring:
    """The change of variables that takes the intercept, column 0, at the point `centre`."""

    columns: Array  # those that get an error, ascending
    centre: Array  # for each of them; all zero without an intercept
    width: int
    ones: bool

    def bread(self, covariance: Any) -> Array:
        """The columns of G for the centred weights, but for the intercept's row."""
        c = np.zeros((self.width, len(self.columns)))
        c[self.columns, np.arange(len(self.columns))] = 1
        c[self.columns, 0] += self.centre
        return covariance.times(c)


@dataclass(frozen=True)
class Sandwich:
    """For one target. It offers what the classical covariance does, with NaN where it has none."""

    centring: Centring
    meat: Array  # with its small-sample factor
    sums: Array  # of the weighted rows, in the meat's variables
    covariance: Any  # None if the rows have been multiplied by it already

    @cached_property
    def _centred(self) -> Array:
        """The covariance of the centred weights."""
        ones = self.centring.ones
        if self.covariance is None:
            bread = np.eye(len(self.meat), len(self.centring.columns), -ones)
        else:
            bread = self.centring.bread(self.covariance)
        if ones:
            bread[0] = -(self.sums[1:] @ bread[1:]) / self.sums[0]
            bread[0, 0] += 1 / self.sums[0]
        return bread.T @ self.meat @ bread

    def times(self, c: Array) -> Array:
        columns, centre = self.centring.columns, self.centring.centre
        image = self._centred @ (c[columns] - np.outer(centre, c[0]))
        image[0] -= centre @ image
        product = np.full(c.shape, np.nan)
        product[columns] = image
        product[:, np.delete(c, columns, 0).any(0)] = np.nan
        return product

    def variances(self, rows: Any) -> Array:
        rows, columns = scipy.sparse.csr_array(rows), self.centring.columns
        known = rows[:, columns]
        centred = known - known[:, [0]] @ scipy.sparse.csr_array(self.centring.centre[None])
        variances, step = np.empty(rows.shape[0]), CHUNK_ENTRIES // len(columns) + 1
        for first in range(0, len(variances), step):
            chunk = centred[first : first + step]
            variances[first : first + step] = chunk.multiply(chunk @ self._centred).sum(1)
        return np.where(np.diff(known.indptr) == np.diff(rows.indptr), variances, np.nan)

    def diagonal(self) -> Array:
        diagonal = np.full(self.centring.width, np.nan)
        diagonal[self.centring.columns] = self._centred.diagonal()
        if self.centring.ones:
            diagonal[:1] = self.variances(scipy.sparse.eye_array(1, self.centring.width))
        return diagonal


def sandwiches(
    design: Design,
    layout: Layout,
    targets: Targets,
    clusters: Clusters | None,
    solution: Array,
    covariance: Any,
    freedom: int,
) -> list[Sandwich] | None:
    """One for each target; or None, if no column can be afforded."""
    sample, rows = design.sample(targets.kept())
    columns = _affordable_columns(sample, layout, design.rows)
    if not len(columns):
        return None
    shares = None if targets.weights is None else targets.weights[rows]
    centre, mean_squares = _centre_and_spread(sample, shares)
    centring = Centring(columns, centre[columns], design.width, design.ones)
    order, numbers, factors, sparse = _in_kernel_order(design)

    basis, back = None, np.argsort(order, kind="stable")
    is_plain = len(columns) == design.width and 1 / MOST_MASS < targets.mass < MOST_MASS
    if not is_plain or _is_inflated(design, targets.mass * mean_squares, covariance):
        count = design.ones + len(columns)
        basis = np.zeros((design.width, count + -count % LANES))
        basis[back, design.ones : count] = centring.bread(covariance)
        if design.ones:  # the constant stays a variable of its own, in front
            basis[0] = np.eye(1, basis.shape[1]) / targets.mass
        back = np.arange(count)

    codes, bound, factor = None, 0, targets.rows / freedom
    if clusters is not None:
        codes, bound, in_use = clusters
        factor = in_use / (in_use - 1) * (targets.rows - 1) / freedom
    parts = (numbers, centre[order], factors, sparse)
    found = []
    for y, w in zip(targets.y.T, solution.T, strict=True):
        centred_w = w[order]
        centred_w[0] += centring.centre @ w[columns]
        meat, sums = sum_scores(*parts, y, targets.weights, centred_w, basis, codes, bound)
        bread = covariance if basis is None else None
        found.append(Sandwich(centring, factor * meat[np.ix_(back, back)], sums[back], bread))
    return found


def _affordable_columns(sample: Design, layout: Layout, rows: int) -> Array:
    if sample.width <= MOST_COLUMNS:
        return np.arange(sample.width)
    room = max(BASIS_ENTRIES, BASIS_ENTRIES_A_ROW * rows) // sample.width
    if scipy.sparse.issparse(sample.array):
        # It names no factors. Take the columns that are as full as the levels of a narrow one.
        counts = np.bincount(sample.matrix().indices, minlength=sample.width)
        fullest = np.argsort(-counts, kind="stable")[:room]
        return np.sort(fullest[NARROW * counts[fullest] >= sample.rows])
    columns = [*range(sample.ones), *sample.numeric_columns()]
    for term, own in sorted(layout.factors(), key=lambda pair: len(pair[1])):
        if term.level_count <= NARROW and len(columns) + len(own) <= room:
            columns += own
    return np.sort(np.array(columns, np.intp))


def _centre_and_spread(sample: Design, weights: Array | None) -> tuple[Array, Array]:
    """For each numeric column, a point near its mean, and its mean square about that point."""
    centre, mean_squares = np.zeros((2, sample.width))
    shares = np.ones(sample.rows) if weights is None else weights
    shares, columns = shares / shares.sum(), sample.numeric_columns()
    if scipy.sparse.issparse(sample.array):  # centring would fill it
        mean_squares[columns] = shares @ sample.array.power(2)
    elif len(columns):
        x = np.array(_dense_columns(sample))
        if sample.ones:
            centre[columns] = x @ shares
        mean_squares[columns] = (x - centre[columns, None]) ** 2 @ shares
    return centre, mean_squares


def _is_inflated(design: Design, squares: Array, covariance: Any) -> bool:
    """Whether a numeric column's variance inflation factor is too large for G M G."""
    columns = design.numeric_columns()
    units = scipy.sparse.eye_array(design.width, format="csr")[columns]
    return bool(
        len(columns) and (covariance.variances(units) * squares[columns]).max() > MOST_INFLATION
    )


def _dense_columns(design: Design) -> list[Array]:
    if design.array is None:
        return [number.values for number in design.numbers]
    return list(np.require(design.array, float, "A").T)


def _in_kernel_order(design: Design) -> tuple[Array, list[Array], list[tuple[Array, Array]], Any]:
    """The design's columns, dense ones first; then its parts as `sum_scores` takes them."""
    ones = [np.broadcast_to(1.0, design.rows)] * design.ones
    if scipy.sparse.issparse(design.array):
        return np.arange(design.width), ones, [], compress(design.array)
    order, factors, first = [np.arange(design.ones), design.numeric_columns()], [], 0
    for factor in design.factors:
        shift = np.intc(first - factor.columns.start)
        factors.append((factor.codes, np.where(factor.places < 0, -1, factor.places + shift)))
        order.append(np.arange(factor.columns.start, factor.columns.stop))
        first += len(factor.columns)
    return np.concatenate(order), ones + _dense_columns(design), factors, None
