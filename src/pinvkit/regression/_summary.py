"""The printed account of a fitted model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pinvkit._diagnose import Dependency, diagnose, labels_for
from pinvkit._inputs import Array


@dataclass(frozen=True, repr=False)
class Summary:
    """What `LinearRegression.summary` returns. Print it.

    Attributes
    ----------
    rows, rank : int
        The rows of positive weight, and the rank of the design matrix.
    names : list of str
        Its columns, the intercept first.
    coefficients, errors : (columns, targets) ndarray
    loss, r2 : (targets,) ndarray
        The weighted mean of the squared residuals, and R^2, on the training data.
    """

    rows: int
    rank: int
    names: list[str]
    coefficients: Array
    errors: Array
    loss: Array
    r2: Array
    _core: Array | None  # X * _scale is Q @ _core, so it has X's dependencies; None at full rank
    _scale: Array

    @cached_property
    def dependencies(self) -> list[Dependency]:
        """An equation for each redundant column, as from `pinvkit.diagnose`."""
        if self._core is None:
            return []
        labels = labels_for(None, self.names, len(self.names))
        scale = dict(zip(labels, self._scale.tolist(), strict=True))
        core = self._core if self.rank else np.zeros((1, len(labels)))
        return [
            Dependency(d.column, {j: c * scale[j] / scale[d.column] for j, c in d.terms.items()})
            for d in diagnose(core, labels, near=0).dependencies
        ]

    def __repr__(self) -> str:
        lines = [f"{self.rows:,} rows, {len(self.names):,} columns, rank {self.rank:,}"]
        for k in range(len(self.loss)):
            target = f"target {k}: " if len(self.loss) > 1 else ""
            lines += [f"{target}mean squared loss {self.loss[k]:.6g}, R^2 {self.r2[k]:.4f}", ""]
            lines += [*self._table(k), ""]
        if self.dependencies:
            lines += ["Dependencies:", *_shortened([f"  {d}" for d in self.dependencies])]
        return "\n".join(lines).rstrip()

    def _table(self, k: int) -> list[str]:
        width = max(map(len, self.names))
        rows = [
            f"{name:<{width}} {value:>13.6g} {'-' if np.isnan(error) else f'{error:.4g}':>11}"
            for name, value, error in zip(
                self.names, self.coefficients[:, k], self.errors[:, k], strict=True
            )
        ]
        return [f"{'':<{width}} {'coefficient':>13} {'std. error':>11}", *_shortened(rows)]


def _shortened(lines: list[str], most: int = 30) -> list[str]:
    return lines if len(lines) <= most else [*lines[:most], f"... and {len(lines) - most:,} more"]
