"""What each column of a fitted design stands for."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import isfinite
from numbers import Real

import numpy as np

from pinvkit._inputs import Array
from pinvkit.regression._encoding import placed
from pinvkit.regression._terms import Term

NARROW = 30  # a factor with more levels is wide


@dataclass(frozen=True)
class Layout:
    """Column 0 is the intercept if `ones`. An array has no `terms`."""

    terms: tuple[Term, ...]
    width: int
    ones: bool

    def names(self) -> list[str]:
        names = ["intercept"] * self.ones
        if not self.terms:
            names += map("x{}".format, range(self.width - self.ones))
        for term in self.terms:
            names += term.names
        return names

    def factors(self) -> list[tuple[Term, range]]:
        return [pair for pair in placed(self.terms, self.ones) if pair[0].kind == "factor"]

    def wide_factors(self) -> list[tuple[Term, range]]:
        return [pair for pair in self.factors() if pair[0].level_count > NARROW]

    def narrow_columns(self) -> Array:
        """All but those of the wide factors."""
        is_narrow = np.ones(self.width, bool)
        for _, columns in self.wide_factors():
            is_narrow[columns.start : columns.stop] = False
        return np.flatnonzero(is_narrow)

    def centred_factors(self) -> list[tuple[Term, range]]:
        """Those whose columns add up to the intercept, and so whose shortest weights sum to 0."""
        return [pair for pair in self.factors() if self.ones and not pair[0].dropped]

    def centre(self, w: Array) -> Array:
        """Move the average level of each such factor into the intercept. X w stays as it is."""
        w = w.copy()
        for term, columns in self.centred_factors():
            own, shares = w[columns.start : columns.stop], term.average()
            average = shares @ own
            own -= np.outer(shares > 0, average)
            w[0] += average
        return w

    def combination(self, weights: Mapping[str, float], names: Array) -> Array:
        """A weight for each of the `names`. A level with no column may be named, and adds 0."""
        if not isinstance(weights, Mapping) or not weights:
            raise TypeError('a contrast is a dict of terms and weights, such as {"a": 1, "b": -1}')
        c = np.zeros(self.width)
        for name, weight in weights.items():
            if not (isinstance(weight, Real) and isfinite(weight)):
                raise ValueError(f"the weight of {name!r} must be a finite number, not {weight!r}")
            found = np.flatnonzero(names == str(name))
            if len(found) > 1:
                raise ValueError(f"{len(found)} terms have the name {name!r}; rename a column")
            if not (len(found) or any(name in t.all_names()[: t.dropped] for t in self.terms)):
                examples = ", ".join(map(repr, names[:4]))
                raise ValueError(f"the model has no term {name!r}; its terms start with {examples}")
            c[found] += float(weight)
        return c
