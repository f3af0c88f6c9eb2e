"""What the estimator derives from the analysis of its design matrix."""

from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._analysis import Analysis
from pinvkit._inputs import Array
from pinvkit._lstsq import lstsq

NOISE = 1000  # epsilons of error in a null vector, before the condition number magnifies it
SURELY_INVOLVED = 1e-3  # a larger share of a scaled null vector is never taken for noise


def with_ones(x: Any) -> Any:
    ones = np.ones((x.shape[0], 1), x.dtype)
    if scipy.sparse.issparse(x):
        return scipy.sparse.hstack([scipy.sparse.csr_array(ones), x], "csr")
    return np.hstack([ones, x])


def solve_by_method(
    x: Any,
    y: Array,
    weights: Array | None,
    ridge: float,
    intercept: bool,
    method: str,
    analysis: Analysis,
    epsilon: float,
) -> Array:
    """The default's coefficients, from `lstsq` with a named method."""
    # Columns of like length, ridge included, so that lstsq takes none of them for noise.
    roots = np.full(x.shape[1], np.sqrt(ridge))
    roots[: int(intercept)] = 0
    shares, exponents = np.frexp(analysis.scale / np.hypot(1, analysis.scale * roots))
    scale = np.ldexp(np.ceil(shares), exponents)
    x = x @ scipy.sparse.diags_array(scale)
    if epsilon > np.finfo(float).eps and not ridge:  # lstsq reads the precision from the type
        x = x.astype(np.float32)
    if ridge:  # as rows of its own
        penalty = scipy.sparse.diags_array(roots * scale)
        sparse = scipy.sparse.issparse(x)
        x = scipy.sparse.vstack([x, penalty]) if sparse else np.vstack([x, penalty.toarray()])
        y = np.pad(y, ((0, len(roots)), (0, 0)))
        weights = None if weights is None else np.pad(weights, (0, len(roots)), constant_values=1)
    w = scale[:, None] * lstsq(x, y, method=method, weights=weights).x
    # Move along the null space to the least norm in the user's units, the intercept aside.
    null, counted = analysis.null_vectors.toarray(), slice(int(intercept), None)
    return w - null @ lstsq(null[counted], w[counted]).x


def unit_errors(analysis: Analysis, epsilon: float) -> Array:
    """The standard errors for a residual variance of 1; NaN where a null vector has a share."""
    scale = np.where(analysis.scale > 0, analysis.scale, 1)
    reach = np.sqrt(np.square(analysis.inverse_root / scale[:, None]).sum(1))
    null = np.abs(analysis.null_vectors.toarray() / scale[:, None])
    shares = (null / null.max(0)).max(1, initial=0)
    noise = np.minimum(NOISE * epsilon * np.maximum(reach, 1), SURELY_INVOLVED)
    return np.where(shares > noise, np.nan, reach * scale)


def total_squares(y: Array, weights: Array | None) -> Array:
    """About the mean, for each target."""
    deviations = y - np.average(y, 0, weights)
    np.square(deviations, out=deviations)
    return sum_rows(deviations, weights)


def sum_rows(a: Array, weights: Array | None) -> Array:
    return a.sum(0) if weights is None else np.einsum("i,ik->k", weights, a)
