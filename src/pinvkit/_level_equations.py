"""Put the dependencies of a design with many levels into words, or into equations on request."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from heapq import heapify, heappop, heappush
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._equations import Dependency, _shown
from pinvkit._inputs import Array

CANCELLED = 1e-10  # a difference this small, relative to what was subtracted, is rounding
MOST_NAMED = 5  # columns or factors in one line
MOST_LINES = 12

Vector = dict[int, float]


def _subtract(vector: Vector, factor: float, other: Vector) -> None:
    for j, value in other.items():
        vector[j] = vector.get(j, 0.0) - factor * value
        if abs(vector[j]) <= CANCELLED * abs(factor * value):
            del vector[j]


def _echelon(null: Any) -> dict[int, Vector]:
    """A basis in which each vector ends in a 1, at a column where all the others are zero."""
    basis: dict[int, Vector] = {}
    for k in np.argsort(np.diff(null.indptr), kind="stable"):  # short ones first, to limit fill
        own = slice(null.indptr[k], null.indptr[k + 1])
        vector = dict(zip(null.indices[own].tolist(), null.data[own].tolist(), strict=True))
        heapify(waiting := [-j for j in vector])
        while waiting:
            if (last := -heappop(waiting)) not in vector:
                continue
            if last not in basis:
                basis[last] = {j: value / vector[last] for j, value in vector.items()}
                break
            for j in basis[last].keys() - vector.keys():
                heappush(waiting, -j)
            _subtract(vector, vector[last], basis[last])
    for last in sorted(basis):
        for j in [j for j in basis[last] if j != last and j in basis]:
            _subtract(basis[last], basis[last][j], basis[j])
    return basis


def listed(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMED:
        names = [*names[: MOST_NAMED - 1], f"{len(names) - MOST_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _factor_name(columns: Array, label: Callable[[int], str], factors: Mapping[Any, Any]) -> str:
    """Its given name; or what stands before "=" in its labels; or its first and last columns."""
    if not len(columns := columns[columns >= 0]):
        return "a factor with no column"
    first, last = int(columns.min()), int(columns.max())
    for name, own in factors.items():
        if first in own:
            return str(name)
    prefix, equals, _ = label(first).partition("=")
    if equals and label(last).startswith(prefix + equals):
        return prefix
    return f"{label(first)}..{label(last)}"


class Dependencies:
    """What an elimination found. It holds no rows. `columns` has the column of each core entry."""

    def __init__(self, core: Any, columns: Array, count: int) -> None:
        self._null, self._columns, self._count = core.null, columns, count
        self._offsets, self._live = core.design.offsets.tolist(), core.design.live
        self._islands, self._covering, self._probed = core.islands, core.covering, core.probed

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "null_vectors"}

    def _empty(self) -> Array:
        """The columns of the levels that have no rows."""
        columns = self._columns[: len(self._live)]
        return columns[~self._live & (columns >= 0)]

    @cached_property
    def null_vectors(self) -> Any:
        found, empty = self._null.sparse, self._empty()
        if len(self._null.dense):
            found = scipy.sparse.hstack([found, scipy.sparse.csc_array(self._null.dense.T)], "csc")
        values = np.append(found.data, np.ones(len(empty)))
        rows = np.append(self._columns.take(found.indices), empty)
        starts = np.append(found.indptr, found.nnz + 1 + np.arange(len(empty)))
        return scipy.sparse.csc_array((values, rows, starts), (self._count, len(starts) - 1))

    def equations(self, labels: Sequence[Hashable]) -> list[Dependency]:
        """Each redundant column, in terms of the independent ones to its left."""
        return [
            Dependency(labels[last], {labels[j]: -vector[j] for j in sorted(vector) if j != last})
            for last, vector in sorted(_echelon(self.null_vectors).items())
        ]

    def lines(self, labels: Sequence[Hashable], factors: Any = None) -> list[str]:
        """A line for each kind of dependency. `factors` maps a factor's name to its columns."""

        def label(column: int) -> str:
            return _shown(labels[column])

        spans = [slice(*ends) for ends in pairwise(self._offsets)]
        names = [_factor_name(self._columns[span], label, factors or {}) for span in spans]
        numeric = self._columns[len(self._live) :]

        def varying(vectors: Array) -> list[str]:
            """The factors that take part by more than a constant."""
            parts = [vectors[:, span][:, self._live[span]] for span in spans]
            return [
                name
                for f, (name, part) in enumerate(zip(names, parts, strict=True))
                if not np.allclose(part, part[:, :1] * (f in self._covering), CANCELLED, 0)
            ]

        lines, covering = [], [names[f] for f in self._covering]
        if covering and len(self._live) in self._null.pivots:
            each = " each" * (len(covering) > 1)
            lines.append(f"the levels of {listed(covering)}{each} add up to {label(numeric[0])}")
        elif len(covering) > 1:
            lines.append(f"the levels of {listed(covering)} have the same sum")
        for (f, g), (islands, levels) in self._islands.items():
            if islands == levels > 1:
                lines.append(f"each level of {names[f]} lies within one level of {names[g]}")
            elif islands > 1:
                pair = f"{names[f]} and {names[g]}"
                lines.append(f"{pair} fall into {islands:,} groups that share no row")
        if self._probed:
            among = listed(names)
            if self._probed <= MOST_NAMED:
                among = listed(varying(self._null.sparse[:, -self._probed :].toarray().T) or names)
            count = f"{self._probed:,} more dependenc{'y' if self._probed == 1 else 'ies'}"
            lines.append(f"{among} have {count} that no pair of factors shows")
        for vector in self._null.dense:
            *others, last = map(label, np.sort(numeric[vector[len(self._live) :] != 0]))
            if involved := varying(vector[None]):
                others.append(f"the levels of {listed(involved)}")
            elif vector[: len(self._live)].any():
                others.append("a constant")
            lines.append(
                f"{last} is a combination of {listed(others)}" if others else f"{last} = 0"
            )
        if len(empty := self._empty()):
            shown = [*map(label, empty[:MOST_NAMED]), *[""] * (len(empty) - MOST_NAMED)]
            lines.append(f"no row counts in {listed(shown)}")
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 1 :] = [f"and {len(lines) - MOST_LINES + 1:,} more such lines"]
        return lines
