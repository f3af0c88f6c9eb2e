"""The account of a fitted model. Names, errors and equations are made when they are first read."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from textwrap import shorten
from typing import Any

import numpy as np

from pinvkit._diagnose import Dependency, labels_for
from pinvkit._inputs import Array
from pinvkit.regression import _legacy
from pinvkit.regression._inference import Estimate, estimate
from pinvkit.regression._layout import Layout
from pinvkit.regression._printing import Page, as_html, as_text, table_rows

MOST_EQUATION_COLUMNS = 2000  # above this, a refusal quotes the printed dependencies instead
QUOTED = 200  # characters of a dependency, in an error


@dataclass(frozen=True, repr=False, eq=False)
class Summary:
    """What `LinearRegression.summary` returns. Print it, or show it in a notebook.

    Attributes
    ----------
    rows, rank : int
        The rows of positive weight, and the rank of the design matrix.
    names : list of str
        Its columns, the intercept first.
    coefficients, errors : (columns, targets) ndarray
    loss, r2 : (targets,) ndarray
        The weighted mean of the squared residuals, and R^2, on the training data.
    degrees_of_freedom : int
        Of the t distribution behind the p-values and the intervals.
    noise_columns : list of str
        The columns that hold only rounding noise, and were treated as zero.
    """

    rows: int
    rank: int
    coefficients: Array
    loss: Array
    r2: Array
    _layout: Layout
    _inference: Any  # an Inference, or what is left of one in a model from release 0.1.0
    _dependencies: Any
    _noise_columns: list[int]

    @cached_property
    def names(self) -> list[str]:
        return self._layout.names()

    @cached_property
    def errors(self) -> Array:
        return self._inference.errors(self._layout)

    @property
    def degrees_of_freedom(self) -> int:
        return self._inference.freedom

    @property
    def noise_columns(self) -> list[str]:
        return [self.names[j] for j in self._noise_columns]

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """An equation for each redundant column, as from `pinvkit.diagnose`."""
        return self._dependencies.equations(self._labels) if self._is_deficient else []

    def records(self, level: float = 0.95) -> list[dict[str, Any]]:
        """A dict for every term, ready for ``pandas.DataFrame`` or ``polars.DataFrame``.

        The keys are term, coefficient, stderr, t, p, low and high, where low and high bound the
        confidence interval of this `level`. With several targets, target comes first.
        """
        count, targets = self.coefficients.shape
        found = estimate(self.coefficients, self.errors, self.degrees_of_freedom, level)
        columns = {"target": np.repeat(np.arange(targets), count).tolist()} if targets > 1 else {}
        columns["term"] = self.names * targets
        columns |= {key: values.T.ravel().tolist() for key, values in found._asdict().items()}
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _contrast(self, weights: Mapping[str, float], level: float) -> Estimate:
        c = self._layout.combination(weights, self._name_array)
        if not self._inference.identifies(c):
            raise ValueError(f"the data do not identify this contrast, as {self._obstacle(c)}")
        errors = self._inference.combination_errors(c)
        return estimate(c @ self.coefficients, errors, self.degrees_of_freedom, level)

    def _obstacle(self, c: Array) -> str:
        """The dependency that leaves this combination open."""
        terms = [self._labels[j] for j in np.flatnonzero(c)]
        involved = shorten(", ".join(map(str, terms)), QUOTED, placeholder=" ...")
        if len(c) > MOST_EQUATION_COLUMNS:
            quoted = "; ".join(self._dependency_lines())
        else:
            found = max(self.dependencies, key=lambda d: self._breach(d, c))
            own = {label: found.terms[label] for label in terms if label in found.terms}
            quoted = str(replace(found, terms=own | found.terms))  # ours first, as it may be cut
        return f"a dependency involves {involved}: {shorten(quoted, QUOTED, placeholder=' ...')}"

    def _breach(self, dependency: Dependency, c: Array) -> tuple[bool, int]:
        """Whether c fails to cancel a dependency; and, to choose among such, its shortness."""
        null = np.zeros((len(c), 1))
        null[[self._places[label] for label in dependency.terms], 0] = [*dependency.terms.values()]
        null[self._places[dependency.column]] = -1
        centred = self._layout.centre(null)[:, 0]
        size = abs(c) @ np.maximum(abs(centred), abs(null[:, 0]))
        tolerance = self._inference.identification.tolerance
        return bool(abs(c @ centred) > tolerance * size), -len(dependency.terms)

    @property
    def _is_deficient(self) -> bool:
        return self.rank < self._layout.width

    @cached_property
    def _name_array(self) -> Array:
        return np.array(self.names, object)

    @cached_property
    def _labels(self) -> list[Hashable]:
        return labels_for(None, self.names, len(self.names))

    @cached_property
    def _places(self) -> dict[Hashable, int]:
        return {label: j for j, label in enumerate(self._labels)}

    def _dependency_lines(self) -> list[str]:
        factors = {term.name: columns for term, columns in self._layout.factors()}
        return self._dependencies.lines(self._labels, factors) if self._is_deficient else []

    def _page(self) -> Page:
        tables, several = [], len(self.loss) > 1
        for k in range(len(self.loss)):
            title = f"target {k}: " * several
            title += f"mean squared loss {self.loss[k]:.6g}, R^2 {self.r2[k]:z.4f}"
            column = (self.coefficients[:, k], self.errors[:, k], self.degrees_of_freedom)
            tables.append((title, table_rows(self._layout, self.names, *column)))
        size = f"{self.rows:,} rows, {self._layout.width:,} columns, rank {self.rank:,}"
        heading = [size, self._inference.description]
        if self._inference.leaves_terms_open:
            heading.append("a dash marks a term that the data do not identify")
        return Page(heading, tables, self._dependency_lines(), self.noise_columns)

    def __repr__(self) -> str:
        return as_text(self._page())

    def _repr_html_(self) -> str:
        return as_html(self._page())

    def __getstate__(self) -> dict[str, Any]:
        """Without what was made on request."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_legacy.summary_state(state))
