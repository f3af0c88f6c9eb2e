"""Choose independent columns from left to right, and write the others in terms of them.

`core` is rank x n, with full row rank and columns of unit length. `noise` is the size of the change
to it that rounding could have made.
"""

from collections.abc import Iterator

import numpy as np

from pinvkit._core.entry import factorisations as kernels
from pinvkit._factorisations import qr, svd
from pinvkit._inputs import Array

MARGIN = 4  # a pivot must clear the noise by this factor, so that what is kept has full rank
REFINEMENTS = 3  # each product with inv(R) shrinks the residual by condition x epsilon
OWN_NOISE = 64 * 2.0**-52  # of the arithmetic here, which outweighs the cut of a tiny matrix
TIDY_DIGITS = (9, 6, 4, 2)  # the shortest of these that fits within the noise is used


def _times(a: Array, b: Array) -> Array:
    return kernels.matmul(np.ascontiguousarray(a), np.ascontiguousarray(b))


def _lengths(a: Array, axis: int) -> Array:
    return np.sqrt((a * a).sum(axis))


def _pivot_rows(basis: Array, doubt: Array) -> Array:
    """The rows on which an orthonormal basis has the steps of its echelon form, from the top."""
    highest_bar = 0.5 / np.sqrt(len(basis))  # a unit vector has a larger entry, so no step is lost
    rest, pivots, top = np.array(basis, order="C"), [], 0
    for _ in range(basis.shape[1]):
        lengths = np.sqrt(np.einsum("ij,ij->i", rest, rest))
        row = int(np.argmax(lengths > np.minimum(MARGIN * doubt, highest_bar)))
        step, rest = rest[row] / lengths[row], rest[row + 1 :]
        shares = np.einsum("ij,j->i", rest, step)
        rest -= shares[:, None] * step
        # A small pivot magnifies its own noise, and passes it on to the rows below.
        doubt = np.minimum(np.hypot(doubt[row + 1 :], shares / lengths[row] * doubt[row]), 1)
        pivots.append(top + row)
        top += row + 1
    return np.array(pivots, np.intp)


def _independent_columns(core: Array, noise: float) -> Array:
    """The columns that are not combinations of those to their left.

    They are the steps of the row space from the left, and all but the steps of the null space from
    the right. The smaller of the two spaces is used.
    """
    rank, n = core.shape
    if rank == n:
        return np.arange(n)
    wide = 2 * rank < n
    q, r = qr(core.T if wide else np.hstack([core.T, np.zeros((n, n - rank))]))
    inverse = kernels.invert_upper(np.ascontiguousarray(r[:rank, :rank]))
    reach = _lengths(_times(q[:, :rank], inverse.T), 1)  # how far unit noise moves a null vector
    if wide:
        return _pivot_rows(q, np.full(n, noise * reach.max()))
    is_kept = np.ones(n, bool)
    is_kept[n - 1 - _pivot_rows(q[::-1, rank:], noise * reach[::-1])] = False
    return np.flatnonzero(is_kept)


def _rounded(values: Array, digits: int) -> Array:
    """To so many significant digits."""
    places = digits - 1 - np.floor(np.log10(np.abs(values) + (values == 0)))
    up, down = 10.0 ** np.clip(places, 0, 300), 10.0 ** np.clip(-places, 0, 300)
    return np.round(values * up / down) / up * down


class Equations:
    """With the `kept` columns as Q R, a column Q t has the coefficients inv(R) t.

    Where the singular values have no gap at the cut, the first independent columns may fall short
    of full rank together. Pivoting then chooses them, and an equation may use any of them.
    """

    def __init__(self, core: Array, lengths: Array, noise: float) -> None:
        self.core, self.lengths, self.noise = core, lengths, noise
        self._keep(_independent_columns(core, noise + OWN_NOISE))
        self.from_left = len(core) == core.shape[1] or self._has_full_rank()
        if not self.from_left:
            self._keep(np.sort(kernels.pivot_order(core)[: len(core)]))

    def _has_full_rank(self) -> bool:
        is_plain = self.noise * _lengths(self.reach[:, -1], 0) < 1  # by the Frobenius norm
        return bool(is_plain or svd(self.r, compute_uv=False)[-1] > self.noise)

    def _keep(self, kept: Array) -> None:
        self.kept = kept
        self.q, self.r = qr(self.core[:, kept])
        self.inverse = kernels.invert_upper(np.ascontiguousarray(self.r))
        # Removing term i from a fit on the first k + 1 columns costs |c[i]| / reach[i, k].
        self.reach = np.sqrt(np.cumsum(self.inverse**2, axis=1))

    def exact(self) -> Iterator[tuple[int, Array, float]]:
        """Each redundant column, its coefficients in the user's units, and any gap that is left."""
        columns = np.delete(np.arange(self.core.shape[1]), self.kept)
        if not columns.size:
            return
        limits = columns if self.from_left else np.full_like(columns, self.core.shape[1])
        t = _times(self.q.T, self.core[:, columns])
        c = self._fit(limits, t)
        allowed = (self.noise + OWN_NOISE) * np.sqrt(1 + (c * c).sum(0))
        units = self._units(columns)
        c = self._prune(limits, c, allowed)
        gaps = _lengths(_times(self.r, c) - t, 0)
        gaps[gaps < self.noise**0.5] = 0  # more is left only where huge coefficients cancel
        tidy = c * units
        for digits in TIDY_DIGITS:
            short = _rounded(c * units, digits)
            fits = _lengths(_times(self.r, short / units) - t, 0) <= allowed / MARGIN
            tidy[:, fits] = short[:, fits]
        yield from zip(columns.tolist(), tidy.T, gaps.tolist(), strict=True)

    def near(self, within: float) -> Iterator[tuple[int, Array, float]]:
        """The same for each kept column that lies close to those before it, with the distance."""
        gaps = np.abs(np.diag(self.r))
        close = np.flatnonzero(gaps < within)
        if close.size:
            columns = self.kept[close]
            c = self._prune(columns, self._fit(columns, self.r[:, close]), gaps[close])
            c *= self._units(columns)
            yield from zip(columns.tolist(), c.T, gaps[close].tolist(), strict=True)

    def _units(self, columns: Array) -> Array:
        return self.lengths[columns] / self.lengths[self.kept, None]

    def _fit(self, limits: Array, t: Array) -> Array:
        """Each column of t on the kept columns before its limit."""
        t = t * (self.kept[:, None] < limits)
        c = _times(self.inverse, t)
        for _ in range(REFINEMENTS):
            c += _times(self.inverse, t - _times(self.r, c))
        return c

    def _prune(self, limits: Array, c: Array, allowed: Array) -> Array:
        """Drop the terms that an equation can do without, to within what is allowed."""
        counts = np.searchsorted(self.kept, limits)
        dropped = c * (np.abs(c) <= allowed * self.reach[:, np.maximum(counts - 1, 0)])
        pruned = c - dropped
        for j in np.flatnonzero(_lengths(_times(self.r, dropped), 0) > allowed):
            k = counts[j]
            pruned[:k, j] = _eliminate(c[:k, j], self.inverse[:k, :k], allowed[j])
        return pruned


def _eliminate(c: Array, root: Array, allowed: float) -> Array:
    """Drop terms one at a time from the right, and let the others make up for each.

    Of two near copies either can go, but not both. `root` is W, where W W' = inv(X'X).
    """
    c, root = c.copy(), root.copy()
    for i in reversed(range(len(c))):
        reach = _lengths(root[i], 0)
        if abs(c[i]) <= allowed * reach and reach:
            step = root[i] / reach
            shares = np.einsum("ij,j->i", root, step)
            c -= c[i] / reach * shares
            root -= shares[:, None] * step
            c[i] = root[i] = 0
    return c
