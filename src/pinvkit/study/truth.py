"""The answers that the methods are held against, found by none of them.

The rank is that of rank_rule.py. X'X and X'y are summed in integers, and solved by pivoted
Cholesky in decimal arithmetic. Past a size limit, LAPACK's pivoted QR in float64 stands in; no
method in the comparison is that one.
"""

from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from math import ceil, log10, nan

import numpy as np
import scipy.linalg

from pinvkit._inputs import Array
from pinvkit._operands import EPSILON
from pinvkit.study.measures import column_lengths, size
from pinvkit.study.rank_rule import Ruling, apply_rule

MOST_COLUMNS = 400  # the decimal Cholesky takes n^3 / 6 steps of Python arithmetic
DIGITS = 57  # a squared condition of 1e32 leaves more than float64 holds
PLANE_BITS, BLOCK_ROWS = 20, 2**13  # 2 * 20 + 13 bits: a block's products sum exactly in float64
MOST_PLANES = 8  # an entry is read down to 2^-160 of the largest in its column
SPOILT = 1e-4  # the least norm is given up if rounding its weights moves the fit by this share


@dataclass(frozen=True)
class Truth:
    """The least-norm weights, the ridge's weights if asked for, and how they were found."""

    weights: Array
    ridge_weights: Array | None
    ruling: Ruling
    weights_cancel: bool  # so that `weights` is the least norm for the scaled columns instead
    source: str

    @property
    def rank(self) -> int:
        return self.ruling.rank

    @property
    def scaled_condition(self) -> float:
        return float(1 / self.ruling.spectrum[self.rank - 1]) if self.rank else nan

    @property
    def is_a_choice(self) -> bool:
        """Whether other weights are as right as these, so that only the fit can be judged."""
        is_cut = self.rank < len(self.ruling.spectrum)
        return self.weights_cancel or (is_cut and not self.ruling.has_gap)


def integer_gram(a: Array) -> Array:
    """a'a as Decimals. Columns are cut into planes of short integers, which BLAS sums exactly."""
    exponents = np.frexp(np.abs(a).max(0))[1]
    totals: dict[int, Array] = {}
    for first in range(0, len(a), BLOCK_ROWS):
        rest = np.ldexp(a[first : first + BLOCK_ROWS], -exponents)
        planes: list[Array] = []
        while rest.any() and len(planes) < MOST_PLANES:
            rest, plane = np.modf(rest * 2.0**PLANE_BITS)
            planes.append(plane)
        for depth in range(2 * len(planes) - 1):
            pairs = [(p, depth - i) for i, p in enumerate(planes) if 0 <= depth - i < len(planes)]
            products = np.sum([(p.T @ planes[j]).astype(np.int64) for p, j in pairs], axis=0)
            totals[depth] = products.astype(object) + totals.get(depth, 0)
    deepest = max(totals, default=0)
    gram = np.zeros((a.shape[1], a.shape[1]), object)
    for depth, total in totals.items():
        gram += total << PLANE_BITS * (deepest - depth)
    half = PLANE_BITS * (deepest + 2) // 2
    units = np.array([Decimal(2) ** (e - half) for e in exponents.tolist()])
    return gram * units * units[:, None]


def _pivoted_cholesky(gram: Array, scale: Array, rank: int) -> tuple[Array, Array]:
    """R, of so many rows, and an order with gram[order][:, order] = R'R but for what is cut."""
    n = len(gram)
    order, r = np.arange(n), np.zeros((rank, n), object)
    squares = np.array([Decimal(factor) ** 2 for factor in scale.tolist()])
    left = gram.diagonal().copy()
    for k in range(rank):
        best = k + int(np.argmax(left[k:] * squares[order[k:]]))
        if left[best] <= 0:
            return r[:k], order
        for array in (order, left, r.T):
            array[[k, best]] = array[[best, k]]
        used = np.flatnonzero(r[:k, k])
        r[k, k:] = (gram[order[k], order[k:]] - r[used, k] @ r[used, k:]) / left[k].sqrt()
        left[k:] -= r[k, k:] * r[k, k:]
    return r, order


def _back_substitute(r: Array, b: Array) -> Array:
    x = b.copy()
    for i in reversed(range(len(r))):
        x[i] = (x[i] - r[i, i + 1 :] @ x[i + 1 :]) / r[i, i]
    return x


def _solve_definite(gram: Array, shift: float, moments: Array) -> Array:
    n = len(gram)
    return _solve(gram + Decimal(shift) * np.eye(n, dtype=object), moments, np.ones(n), n)[0]


def _solve(gram: Array, moments: Array, scale: Array, rank: int) -> tuple[Array, Array, Array]:
    """The shortest w with gram @ w = moments, R with its columns back in place, and those cut."""
    r, order = _pivoted_cholesky(gram, scale, rank)
    rank = len(r)
    r11 = r[:, :rank]
    z = _back_substitute(r11.T[::-1, ::-1], moments[order[:rank]][::-1])[::-1]  # R11' z = X_B' y
    w = _back_substitute(r11, z)
    if rank < len(gram):  # with X_F = X_B K: w_F = inv(I + K'K) K' u, and w_B = u - K w_F
        k = _back_substitute(r11, r[:, rank:])
        free = _solve_definite(k.T @ k, 1, k.T @ w)
        w = np.vstack([w - k @ free, free])
    return w[np.argsort(order)], r[:, np.argsort(order)], order[rank:]


def _by_decimals(
    x: Array, y: Array, ridge: float | None, scale: Array, rank: int
) -> tuple[Array, Array | None, str]:
    n, sizes = x.shape[1], np.abs(x).max(0)
    logs = [log10(size) for size in sizes if size] + ([log10(ridge) / 2] if ridge else [])
    digits = DIGITS + 2 * ceil(max(logs, default=0) - min(logs, default=0))
    with localcontext(Context(prec=digits)):
        both = integer_gram(np.hstack([x, y]))
        gram, moments = both[:n, :n], both[:n, n:]
        w, r, free = _solve(gram, moments, scale, rank)
        damped = None
        if ridge:  # on the matrix in which dependencies that hold up to rounding are exact
            gram[np.ix_(free, free)] = Decimal(0) + r[:, free].T @ r[:, free]
            moments[free] = r[:, free].T @ (r @ w)
            damped = _solve_definite(gram, ridge, moments).astype(float)
    source = f"X'X summed in integers and solved in {digits}-digit decimal arithmetic"
    return w.astype(float), damped, source


def _by_lapack(
    x: Array, y: Array, ridge: float | None, scale: Array, rank: int
) -> tuple[Array, Array | None, str]:
    """A complete orthogonal decomposition, X = Q T' Z', so that w = Z v with v free."""
    source = (
        f"LAPACK's pivoted QR of the scaled columns in float64, as there are over {MOST_COLUMNS} "
        "columns; it has errors of its own, of the scaled condition number times 1e-16 or more"
    )
    if rank == 0:
        return np.zeros((x.shape[1], y.shape[1])), None, source
    q, r, order = scipy.linalg.qr(x * scale, mode="economic", pivoting=True)
    longest_first = np.argsort(-column_lengths(x))  # keeps the second QR accurate in unlike units
    graded = (r[:rank, np.argsort(order)] / np.where(scale, scale, 1)).T[longest_first]
    z, t, rows = scipy.linalg.qr(graded, mode="economic", pivoting=True)
    z, c = z[np.argsort(longest_first)], (q[:, :rank].T @ y)[rows]
    damped = None
    if ridge:
        q, r = scipy.linalg.qr(np.vstack([t.T, ridge**0.5 * np.eye(rank)]), mode="economic")
        damped = z @ scipy.linalg.solve_triangular(r, q[:rank].T @ c)
    return z @ scipy.linalg.solve_triangular(t, c, trans="T"), damped, source


def find_truth(x: Array, y: Array, ridge: float | None = None) -> Truth:
    """Solve for each column of y. A single one is a real target, and has its say on the rank."""
    ruling = apply_rule(x, y if y.shape[1] == 1 else None)
    x = x * (ruling.scale > 0)
    solver = _by_decimals if x.shape[1] <= MOST_COLUMNS else _by_lapack
    w, damped, source = solver(x, y, ridge, ruling.scale, ruling.rank)
    rounding, cancels = EPSILON * size(np.abs(x) @ np.abs(w)), False
    if ruling.rank < x.shape[1] and rounding > SPOILT * size(y):
        units = np.ldexp(1.0, np.frexp(ruling.scale)[1] - 1)  # powers of two, which round nothing
        scaled = units[:, None] * solver(x * units, y, None, ruling.scale / units, ruling.rank)[0]
        cancels = rounding > 10 * EPSILON * size(np.abs(x) @ np.abs(scaled))
        w = scaled if cancels else w
    return Truth(w, w if ridge == 0 else damped, ruling, cancels, source)
