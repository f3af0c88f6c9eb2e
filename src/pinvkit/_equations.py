"""Linear dependencies among columns, as equations that can be printed."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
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


def terms_of(labels: Sequence[Hashable], columns: Array, values: Array) -> dict[Hashable, float]:
    used = np.flatnonzero(values)
    return dict(
        zip([labels[j] for j in columns[used].tolist()], values[used].tolist(), strict=True)
    )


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
        return [
            Dependency(labels[j], terms_of(labels, independent, values))
            for j, values in zip(dependent.tolist(), k.T, strict=True)
        ]

    def lines(self, labels: Sequence[Hashable], factors: Any = None) -> list[str]:
        return list(map(str, self.equations(labels)))

    def null_vectors(self) -> scipy.sparse.csc_array:
        """[-K; I], with exact zeros where a column takes no part."""
        order, k = echelon.coefficients(self.tableau, False, False)
        (rows, columns), own = k.nonzero(), np.arange(k.shape[1])
        places = np.r_[order[rows], order[len(k) :]], np.r_[columns, own]
        values = np.r_[-k[rows, columns], np.ones(len(own))]
        return scipy.sparse.csc_array((values, places), (len(order), len(own)))
