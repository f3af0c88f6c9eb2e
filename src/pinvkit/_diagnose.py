"""Name the columns that make a matrix singular, or nearly so."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pinvkit._analysis import Core, analyse
from pinvkit._core.entry import echelon
from pinvkit._equations import Dependency, _shown, terms_of
from pinvkit._inputs import MatrixLike, as_matrix
from pinvkit._level_equations import listed
from pinvkit._levels import Eliminated, eliminate_matrix
from pinvkit._operands import precision_of


@dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """What `diagnose` returns. Print it to read the equations.

    Attributes
    ----------
    shape : tuple of int
    rank : int
    condition, scaled_condition : float
        The largest singular value over the smallest one kept, as given and with columns of unit
        length. Both are NaN at rank 0.
    dependencies : list of Dependency
        One for each redundant column, from left to right.
    near_dependencies : list of Dependency
        Columns that count towards the rank, but lie close to those on their left.
    zero_columns, noise_columns : list
        All the columns treated as zero, and those of them that hold rounding noise.
    independent : list of int
        The positions of the columns that are not redundant.

    The equations and the conditions are worked out when they are first read.
    """

    shape: tuple[int, int]
    rank: int
    zero_columns: list[Hashable]
    noise_columns: list[Hashable]
    _dependencies: Any
    _labels: list[Hashable]
    _core: Core
    _near: float

    @cached_property
    def dependencies(self) -> list[Dependency]:
        return self._dependencies.equations(self._labels)

    @cached_property
    def independent(self) -> list[int]:
        redundant = set(self.redundant)
        return [j for j, label in enumerate(self._labels) if label not in redundant]

    @property
    def redundant(self) -> list[Hashable]:
        """The columns to drop, so that the rest have full rank."""
        return [dependency.column for dependency in self.dependencies]

    @cached_property
    def condition(self) -> float:
        return self._core.condition()

    @cached_property
    def scaled_condition(self) -> float:
        return self._core.scaled_condition()

    @cached_property
    def near_dependencies(self) -> list[Dependency]:
        if not (self._near and self.rank):
            return []
        kept, labels = np.array(self.independent), self._labels
        gaps, fits = echelon.near(self._core.unit_columns[:, kept], self._near)
        close, lengths = np.flatnonzero(gaps < self._near), self._core.lengths[kept]
        with np.errstate(all="ignore"):
            fits = fits[:, close] / lengths[:, None] * lengths[close]
        return [
            Dependency(labels[kept[j]], terms, float(gaps[j]))
            for j, terms in zip(close, terms_of(labels, kept, fits), strict=True)
        ]

    def __repr__(self) -> str:
        lines = [f"{self.shape[0]} x {self.shape[1]}, rank {self.rank}"]
        if self.rank:
            lines[0] += f", condition {self.condition:.3g} (scaled {self.scaled_condition:.3g})"
        if self.dependencies:
            lines.append("Redundant columns:")
        for dependency in self.dependencies:
            noise = "  (only rounding noise)" if dependency.column in self.noise_columns else ""
            lines.append(f"  {dependency}{noise}")
        if self.near_dependencies:
            lines += ["Nearly redundant columns:", *(f"  {d}" for d in self.near_dependencies)]
        return "\n".join(lines if lines[1:] else [*lines, "No column is redundant."])


class LevelDiagnosis(Diagnosis):
    """Beside a wide factor. An equation can be as long as the factor, so it is printed in brief."""

    def __init__(self, found: Eliminated, labels: list[Hashable]) -> None:
        null = found.null_vectors
        zero = np.sort(null.indices[null.indptr[:-1][np.diff(null.indptr) == 1]])
        vars(self).update(
            shape=found.shape,
            rank=found.rank,
            condition=found.condition,
            scaled_condition=found.scaled_condition,
            near_dependencies=[],
            zero_columns=[labels[j] for j in zero],
            noise_columns=[labels[j] for j in found.noise_columns],
            _dependencies=found.dependencies,
            _labels=labels,
        )

    def __repr__(self) -> str:
        head = (
            f"{self.shape[0]} x {self.shape[1]}, rank {self.rank}, "
            f"condition about {self.condition:.2g} (scaled {self.scaled_condition:.2g})"
        )
        if self.rank == self.shape[1]:
            return f"{head}\nNo column is redundant."
        lines = self._dependencies.lines(self._labels)
        if self.noise_columns:
            lines.append(f"only rounding noise is in {listed([*map(_shown, self.noise_columns)])}")
        return "\n  ".join([f"{head}\nDependencies:", *lines])


def labels_for(X: MatrixLike, names: Iterable[Hashable] | None, count: int) -> list[Hashable]:
    """A distinct label for each column."""
    if isinstance(names, str):
        raise TypeError("names must be a list with a name for each column, not one string")
    labels = list(getattr(X, "columns", range(count)) if names is None else names)
    if len(labels) != count:
        raise ValueError(f"X has {count} columns, but there are {len(labels)} names")
    uses = Counter(labels)
    return [name if uses[name] == 1 else f"{name}[{j}]" for j, name in enumerate(labels)]


def diagnose(
    X: MatrixLike, names: Iterable[Hashable] | None = None, *, near: float = 1e-3
) -> Diagnosis:
    """Find the rank and the condition of X, and write each dependency as an equation.

    Columns are taken from left to right, so the later one is the redundant one, as in R.

    Parameters
    ----------
    X : (m, n) array_like, data frame or sparse matrix
        Real, and not empty.
    names : sequence, optional
        By default a data frame's columns, and otherwise the indices. A name that occurs more than
        once gains its position, as in ``"age[3]"``.
    near : float
        Report a column that lies within this fraction of its length of those to its left.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import pinvkit
    >>> X = [[1, 1, 0, 0], [1, 0, 1, 0], [1, 0, 0, 1], [1, 0, 0, 1]]
    >>> found = pinvkit.diagnose(X, ["intercept", "short", "medium", "tall"])
    >>> found.rank, found.redundant
    (3, ['tall'])
    >>> print(found.dependencies[0])
    tall = intercept - short - medium
    """
    if not 0 <= near < 1:
        raise ValueError(f"near must be at least 0 and below 1, but it is {near}")
    x = as_matrix(X, "X")
    if eliminated := eliminate_matrix(x, precision_of(X, x), name="X"):
        return LevelDiagnosis(eliminated, labels_for(X, names, x.shape[1]))
    found = analyse(x, epsilon=precision_of(X, x))
    shape = found.shape
    labels = labels_for(X, names, shape[1])
    return Diagnosis(
        shape=shape,
        rank=found.rank,
        zero_columns=[labels[j] for j in found.kept.zero_columns(False)],
        noise_columns=[labels[j] for j in found.noise_columns],
        _dependencies=found.dependencies,
        _labels=labels,
        _core=Core(*found.kept.cores()),
        _near=near,
    )
