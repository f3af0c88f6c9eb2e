"""One real matrix, decomposed and solved, for the layers that explain a fit."""

from dataclasses import dataclass
from functools import cached_property
from math import inf, nan
from typing import Any

import numpy as np

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry.kept import Kept
from pinvkit._equations import Dependencies
from pinvkit._factorisations import svd
from pinvkit._inputs import Array, MatrixLike, ShapeError, as_matrix
from pinvkit._methods import CODES
from pinvkit._operands import Compressed, precision_of, require_memory
from pinvkit._routes import words_for
from pinvkit._system import System


@dataclass(frozen=True)
class Covariance:
    """G = W W', the covariance of the weights when the errors have unit variance."""

    root: Array  # W, n x rank

    def times(self, c: Array) -> Array:
        return self.root @ (self.root.T @ c)

    def variances(self, rows: Any) -> Array:
        """The diagonal of C G C', for dense or sparse rows C."""
        image = rows @ self.root
        return np.einsum("ij,ij->i", image, image)

    def diagonal(self) -> Array:
        return np.einsum("ij,ij->i", self.root, self.root)


@dataclass(frozen=True)
class Core:
    """A rank x n matrix with the column lengths and angles of X."""

    unit_columns: Array  # or zero, for those that count as zero
    lengths: Array
    given: Array  # as X is, times 2^exponent
    inverse: Array  # the transposed pseudo-inverse of the core of X itself
    exponent: int

    def condition(self) -> float:
        """As two largest singular values, since a smallest one is lost among unlike units."""
        if not self.given.size:
            return nan
        if not np.isfinite(self.inverse).all():
            return inf
        largest, inverse_norm = (svd(a, compute_uv=False)[0] for a in (self.given, self.inverse))
        with np.errstate(all="ignore"):
            return float(largest * np.ldexp(inverse_norm, -self.exponent))

    def scaled_condition(self) -> float:
        s = svd(self.unit_columns, compute_uv=False).tolist() or [nan]
        return s[0] / s[-1] if s[-1] else inf


class Analysis:
    """X stands for the matrix with its rows times sqrt(weights). Each part is made on request."""

    def __init__(self, kept: Kept, shape: tuple[int, int], method: str, weight_unit: float) -> None:
        self.kept, self.shape, self._weight_unit = kept, shape, weight_unit
        self.solution, self.squares = kept.solution, kept.squares * weight_unit
        self.rank, self.route = kept.rank, words_for(kept.route, method)
        self.noise_columns = kept.zero_columns(True)

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance(self.kept.root() * self._weight_unit**-0.5)

    @cached_property
    def dependencies(self) -> Dependencies:
        return Dependencies(self.kept.tableau(), self.kept.has_gap)

    @cached_property
    def null_vectors(self) -> Any:
        return self.dependencies.null_vectors()


def analyse(
    x: MatrixLike,
    y: MatrixLike | None = None,
    *,
    weights: MatrixLike | None = None,
    ridge: float = 0.0,
    free_first: bool = False,
    method: str = "auto",
    epsilon: float | Array | None = None,
    lengths: Array | None = None,
    rows: int = 0,
) -> Analysis:
    """Analyse a real matrix that is not empty, and solve for y if there is one.

    `free_first` leaves the first column, an intercept, out of the ridge and of the least norm.
    `epsilon` is the precision of the data, or of each column, if not that of their type. Where x is
    what remains of a larger problem, that had so many `rows`, and columns of these weighted
    `lengths`. Compressed rows are taken on trust: they must be finite.
    """
    ready = isinstance(x, Compressed)  # then only its shape takes part in the checks
    matrix: Any = np.broadcast_to(0.0, x.shape) if ready else as_matrix(x, "X")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ShapeError(f"X must be one matrix with rows and columns, not of shape {matrix.shape}")
    m, n = matrix.shape
    system = System(matrix, np.empty((m, 0)) if y is None else y, weights, ("X", "y"), checked=True)
    if system.dtype.kind == "c":
        raise TypeError("complex input is not supported here")
    require_memory(system.x, 26 if m < n else 0)
    arguments, unit = system.for_core(x if ready else None)
    if isinstance(epsilon, np.ndarray):
        epsilon = np.ascontiguousarray(epsilon, float)
    try:
        kept = Kept(
            *arguments,
            CODES[method],
            None,
            precision_of(x, matrix) if epsilon is None else epsilon,
            describe=True,
            ridge=min(ridge / unit, 1e308),
            free_first=free_first,
            inherited=None if lengths is None else np.asarray(lengths, float) * unit**-0.5,
            rows=rows,
        )
    except NonFiniteError:
        raise system.explain_non_finite() from None
    return Analysis(kept, (m, n), method, unit)
