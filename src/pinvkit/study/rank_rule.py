"""pinvkit's default rank rule, stated plainly on LAPACK's SVD and with none of pinvkit's kernels.

The study holds every method, pinvkit's too, against the rank that this gives.
"""

from dataclasses import dataclass
from math import sqrt

import numpy as np
import scipy.linalg
import scipy.special

from pinvkit._inputs import Array
from pinvkit._operands import EPSILON
from pinvkit.study.measures import column_lengths

# Singular values, over the largest.
CLEAR = 1e-11  # no rounding that a column inherits comes this high, so a gap must reach it
SIGNAL = 1e-6  # plainly real, whatever lies below
# What the target must show, for a solver to keep a direction that looks like noise.
CHANCE = 1e-9  # the level of the F test
MATERIAL = 1e-6  # the share of |y| that the direction explains


@dataclass(frozen=True)
class Ruling:
    """The rank of X, which is the number of singular values of ``X * scale`` above the cut."""

    scale: Array  # 0 for a column that counts as zero
    spectrum: Array  # over the largest
    cut: float
    has_gap: bool
    is_scaled: bool = True  # or else the matrix is cut as given
    by_target: bool = False  # only the target shows that some of the rank is not noise

    @property
    def rank(self) -> int:
        return int((self.spectrum > self.cut).sum())


def _cut(rows: int, cols: int) -> float:
    """SciPy's cut, but no higher than 1e-12 unless the SVD's own rounding calls for more."""
    short, long = sorted((rows, cols))
    return max(min(EPSILON * max(long, 8), 1e-12), EPSILON * min(short, 4 * sqrt(short)))


def _judge(x: Array, divisors: Array, live: Array) -> Ruling:
    scale = live / np.maximum(divisors, np.finfo(float).tiny)
    s = scipy.linalg.svdvals(x * scale)
    s, cut = s / (s[0] or 1), _cut(len(x), int(live.sum()))
    return Ruling(scale, s, cut, has_gap=not ((cut < s) & (s <= CLEAR)).any())


def _without_target(x: Array, lengths: Array) -> Ruling:
    longest = lengths.max()
    is_noise = lengths <= 4 * max(*x.shape, 8) * EPSILON * longest
    live = ~(is_noise & (np.abs(x).max(0) < sqrt(EPSILON)))
    # A short column is not blown up, unless it holds whole numbers, which carry no rounding.
    floor = np.where((x == np.rint(x)).all(0), 0, min(longest, sqrt(len(x))))
    scaled = _judge(x, np.maximum(lengths, floor), live)
    if scaled.has_gap:
        return scaled
    given = _judge(x, np.full_like(lengths, longest), live)
    if given.rank < (scaled.spectrum > SIGNAL).sum():
        return scaled
    return Ruling(given.scale, given.spectrum, given.cut, has_gap=False, is_scaled=False)


def _unexplained(x: Array, y: Array, ruling: Ruling) -> float:
    """The share of |y|^2 that lies outside the kept directions."""
    u = scipy.linalg.svd(x * ruling.scale, full_matrices=False)[0][:, : ruling.rank]
    y = y / scipy.linalg.norm(y)
    return float(np.square(y - u @ (u.T @ y)).sum())


def apply_rule(x: Array, y: Array | None = None) -> Ruling:
    """Judge a finite float64 matrix as `pinv` must, or, given one target, as a solver must."""
    lengths = column_lengths(x)
    cautious = _without_target(x, lengths)
    if y is None or not y.any() or cautious.rank == min(x.shape):
        return cautious
    bold = _judge(x, lengths, lengths > 0)
    extra, spare = bold.rank - cautious.rank, len(x) - bold.rank
    if extra <= 0 or spare <= 0:
        return cautious
    left = _unexplained(x, y, bold)
    gain = _unexplained(x, y, cautious) - left
    by_chance = scipy.special.fdtri(extra, spare, 1 - CHANCE) * extra * left / spare
    if gain <= max(by_chance, MATERIAL**2):
        return cautious
    return Ruling(bold.scale, bold.spectrum, bold.cut, bold.has_gap, by_target=True)
