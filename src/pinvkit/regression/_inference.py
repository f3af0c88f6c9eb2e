"""Standard errors, tests and intervals, from the covariance of the weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from scipy.special import stdtr, stdtrit

from pinvkit._inputs import Array
from pinvkit._levels import Solved
from pinvkit.regression._arguments import Clusters, Targets
from pinvkit.regression._design import Design
from pinvkit.regression._identification import Identification, identify
from pinvkit.regression._layout import Layout
from pinvkit.regression._sandwich import sandwiches


class Estimate(NamedTuple):
    """What `LinearRegression.contrast` returns. With several targets, each field is an array.

    Attributes
    ----------
    coefficient, stderr : float
    t, p : float
        The t statistic for a true value of zero, and its two-sided p-value.
    low, high : float
        The confidence interval.
    """

    coefficient: Any
    stderr: Any
    t: Any
    p: Any
    low: Any
    high: Any


def quantile(freedom: int, level: float) -> float:
    """Half the width of an interval, in standard errors."""
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, as 0.95 does, but it is {level}")
    return -float(stdtrit(freedom, (1 - level) / 2)) if freedom > 0 else np.nan


def estimate(coefficient: Array, stderr: Array, freedom: int, level: float = 0.95) -> Estimate:
    with np.errstate(all="ignore"):  # a perfect fit has errors of zero
        t, half = coefficient / stderr, quantile(freedom, level) * stderr
    p = 2 * stdtr(freedom, -abs(t))
    return Estimate(coefficient, stderr, t, p, coefficient - half, coefficient + half)


@dataclass(frozen=True)
class Inference:
    """The covariance of target k is `scales[k]` times `covariances[k]`, or times the only one."""

    description: str
    freedom: int  # of the t distribution
    noise: Array  # the residual variance of each target, at unit weight
    scales: Array
    covariances: Sequence[Any]  # empty if there are no standard errors
    identification: Identification | None  # None if all is identified
    is_penalised: bool

    @property
    def leaves_terms_open(self) -> bool:
        """Whether some errors are missing for want of identification."""
        return bool(self.covariances and self.identification)

    def errors(self, layout: Layout) -> Array:
        """(columns, targets)"""
        errors = np.sqrt(self._variances(layout.width, lambda covariance: covariance.diagonal()))
        if self.identification and self.covariances:
            errors[~self.identification.of_coefficients()] = np.nan
        for term, columns in layout.centred_factors():
            if np.count_nonzero(term.average()) == 1:  # its one level is the average, by definition
                errors[columns.start : columns.stop] = np.nan
        return errors

    def identifies(self, c: Array) -> bool:
        return self.identification is None or self.identification.of_combination(c)

    def combination_errors(self, c: Array) -> Array:
        """(targets,)"""

        def variance(covariance: Any) -> Array:
            found = covariance.variances(scipy.sparse.csr_array(c[None]))
            if np.isnan(found).any():  # too dear for many rows, perhaps, but not for one
                return c[c != 0] @ covariance.times(c[:, None])[c != 0]
            return found

        return np.sqrt(self._variances(1, variance)[0])

    def unidentified_rows(self, design: Design) -> Array:
        """Their numbers. Under a ridge there are none, as the penalty settles every weight."""
        if self.identification is None or self.is_penalised:
            return np.zeros(0, np.intp)
        return np.flatnonzero(~self.identification.of_rows(design))

    def prediction_errors(self, design: Design) -> Array:
        """(rows, targets), for new observations of unit weight."""
        x, (u, a) = design.matrix(), design.averages()
        new = np.flatnonzero(u.any(1))

        def variances(covariance: Any) -> Array:  # of the rows of X + U A'
            found = np.array(covariance.variances(x))
            if new.size:
                image = covariance.times(a)
                found[new] += (u[new] * (2 * (x[new] @ image) + u[new] @ (a.T @ image))).sum(1)
            return found

        return np.sqrt(self._variances(design.rows, variances) + self.noise)

    def _variances(self, count: int, compute: Any) -> Array:
        if not self.covariances:
            return np.full((count, len(self.scales)), np.nan)
        found = np.column_stack([compute(covariance) for covariance in self.covariances])
        return np.maximum(found, 0) * self.scales


def infer(
    design: Design,
    layout: Layout,
    targets: Targets,
    analysis: Solved,
    solution: Array,
    squares: Array,
    *,
    robust: bool,
    clusters: Clusters | None,
    is_penalised: bool,
) -> Inference:
    freedom = targets.rows - analysis.rank
    noise = scales = squares / max(freedom, 1)
    covariances: Sequence[Any] = []
    if is_penalised or freedom <= 0:
        description = no_errors(is_penalised)
    elif robust or clusters:
        fit = (solution, analysis.covariance, freedom)
        covariances = sandwiches(design, layout, targets, clusters, *fit) or []
        description, scales = "robust standard errors (HC1)", np.ones_like(noise)
        if clusters:
            description = f"standard errors from {clusters.in_use:,} clusters (CR1)"
            freedom = clusters.in_use - 1
        description = with_freedom(description, freedom)
    else:
        covariances = [analysis.covariance]
        description = with_freedom("classical standard errors", freedom)
    identification = identify(analysis, design, layout, targets.kept())
    return Inference(description, freedom, noise, scales, covariances, identification, is_penalised)


def no_errors(is_penalised: bool) -> str:
    return f"no standard errors {'under a ridge' if is_penalised else 'with no degrees of freedom'}"


def with_freedom(description: str, freedom: int) -> str:
    return f"{description}, {freedom:,} degree{'s' * (freedom != 1)} of freedom"
