"""Name the columns that make a matrix singular, or nearly so.

One pass over the rows gives a small core with the same column lengths and angles as X. All the rest
works on that core, with its columns at unit length.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from math import inf, nan

import numpy as np

from pinvkit._analysis import analyse
from pinvkit._core.entry.solvers import default_cut
from pinvkit._echelon import Equations
from pinvkit._factorisations import svd
from pinvkit._inputs import Array, MatrixLike, as_matrix
from pinvkit._operands import epsilon_of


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


@dataclass(frozen=True, repr=False)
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
    """

    shape: tuple[int, int]
    rank: int
    condition: float
    scaled_condition: float
    dependencies: list[Dependency]
    near_dependencies: list[Dependency]
    zero_columns: list[Hashable]
    noise_columns: list[Hashable]
    independent: list[int]

    @property
    def redundant(self) -> list[Hashable]:
        """The columns to drop, so that the rest have full rank."""
        return [dependency.column for dependency in self.dependencies]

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


def labels_for(X: MatrixLike, names: Iterable[Hashable] | None, count: int) -> list[Hashable]:
    """A distinct label for each column."""
    if isinstance(names, str):
        raise TypeError("names must be a list with a name for each column, not one string")
    labels = list(getattr(X, "columns", range(count)) if names is None else names)
    if len(labels) != count:
        raise ValueError(f"X has {count} columns, but there are {len(labels)} names")
    uses = Counter(labels)
    return [name if uses[name] == 1 else f"{name}[{j}]" for j, name in enumerate(labels)]


def _singular_values(a: Array) -> Array:
    return svd(a, method="golub_reinsch", compute_uv=False)


def _largest_singular_value(a: Array) -> float:
    return float(_singular_values(a)[0]) if np.isfinite(a).all() else inf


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
    labels = labels_for(X, names, x.shape[-1])
    found = analyse(x)
    core_lengths = np.sqrt((found.core**2).sum(0))
    is_live = (found.scale > 0) & (core_lengths > 0)
    live, zero = np.flatnonzero(is_live), np.flatnonzero(~is_live).tolist()
    exact = {j: Dependency(labels[j], {}) for j in zero}
    close, independent, condition, scaled_condition = [], [], nan, nan

    if found.rank:
        core = np.ascontiguousarray(found.core[:, live] / core_lengths[live])
        lengths = core_lengths[live] / found.scale[live]
        s = _singular_values(core)
        scaled_condition = float(s[0] / s[-1])
        # As two largest values, since a smallest one is lost among unlike units.
        condition = _largest_singular_value(core * lengths)
        condition *= _largest_singular_value(found.inverse_root)
        noise = float(s[0]) * default_cut(x.shape, epsilon_of(x))
        equations = Equations(core, lengths, noise)
        independent = live[equations.kept].tolist()

        def dependency(j: int, coefficients: Array, gap: float) -> Dependency:
            used = np.flatnonzero(coefficients).tolist()
            terms = {labels[independent[i]]: float(coefficients[i]) for i in used}
            return Dependency(labels[live[j]], terms, gap)

        exact |= {int(live[j]): dependency(j, c, gap) for j, c, gap in equations.exact()}
        close = [dependency(*equation) for equation in equations.near(near)]

    return Diagnosis(
        x.shape,
        found.rank,
        condition,
        scaled_condition,
        [exact[j] for j in sorted(exact)],
        close,
        [labels[j] for j in zero],
        [labels[j] for j in found.noise_columns],
        independent,
    )
