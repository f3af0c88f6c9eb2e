"""Linear dependencies among columns, as equations that can be printed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._core.entry import echelon
from pinvkit._inputs import Array


def _shown(name: Hashable) -> str:
    return f"x{name}" if isinstance(name, int | np.integer) else str(name)


@dataclass(frozen=True)
class Dependency:
    """A column, written in terms of columns to its left.

    Attributes
    ----------
    column : name or int
    terms : dict
        The coefficient of each column that takes part. A zero column has none.
    gap : float
        The column's distance from the span of those to its left, over its length. It is zero for
        a dependency that holds up to rounding.
    """

    column: Hashable
    terms: dict[Hashable, float]
    gap: float = 0.0

    def __str__(self) -> str:
        right = ""
        for name, value in self.terms.items():
            size = f"{abs(value):.6g}"
            signs = (" + ", " - ") if right else ("", "-")
            right += signs[value < 0] + ("" if size == "1" else f"{size} * ") + _shown(name)
        if self.gap:
            return f"{_shown(self.column)} ~ {right or 0}  (to {self.gap:.0e} of its length)"
        return f"{_shown(self.column)} = {right or 0}"


def terms_of(labels: Sequence[Hashable], columns: Array, k: Array) -> list[dict[Hashable, float]]:
    """For each column of k, its entries that are not zero, by the labels of these columns."""
    names = [labels[j] for j in columns.tolist()]
    return [dict(compress(zip(names, row, strict=True), row)) for row in k.T.tolist()]


@dataclass(frozen=True)
class Dependencies:
    """All the dependencies of a matrix. With no gap at the cut, they stay as pivoting chose."""

    tableau: tuple[Array, ...]
    has_gap: bool

    def echelon(self) -> tuple[Array, Array, Array]:
        """The independent columns B and the others F, both ascending, and K with X_F = X_B K."""
        order, k = echelon.coefficients(self.tableau, self.has_gap, self.has_gap)
        independent, dependent = np.split(order, [len(k)])
        return (
            np.sort(independent),
            np.sort(dependent),
            k[independent.argsort()][:, dependent.argsort()],
        )

    def equations(self, labels: Sequence[Hashable]) -> list[Dependency]:
        independent, dependent, k = self.echelon()
        terms = zip(dependent.tolist(), terms_of(labels, independent, k), strict=True)
        return [Dependency(labels[j], own) for j, own in terms]

    def lines(self, labels: Sequence[Hashable], factors: Any = None) -> list[str]:
        return list(map(str, self.equations(labels)))

    def null_vectors(self) -> scipy.sparse.csc_array:
        """[-K; I], with exact zeros where a column takes no part."""
        order, k = echelon.coefficients(self.tableau, False, False)
        (rows, columns), own = k.nonzero(), np.arange(k.shape[1])
        places = np.r_[order[rows], order[len(k) :]], np.r_[columns, own]
        values = np.r_[-k[rows, columns], np.ones(len(own))]
        return scipy.sparse.csc_array((values, places), (len(order), len(own)))
