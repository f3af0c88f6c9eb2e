"""All that the default route learns about one real matrix, for the layers that explain it."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._inputs import Array, MatrixLike, ShapeError, as_matrix
from pinvkit._operands import Compressed, epsilon_of, require_memory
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
class Dependencies:
    """X * scale is Q @ core, so the core has the dependencies of X. It is None at full rank."""

    core: Array | None
    scale: Array

    def equations(self, labels: Sequence[Hashable]) -> list[Any]:
        from pinvkit._diagnose import Dependency, diagnose

        if self.core is None:
            return []
        scale = dict(zip(labels, self.scale.tolist(), strict=True))
        core = self.core if len(self.core) else np.zeros((1, len(labels)))
        return [
            Dependency(d.column, {j: c * scale[j] / scale[d.column] for j, c in d.terms.items()})
            for d in diagnose(core, labels, near=0).dependencies
        ]

    def lines(self, labels: Sequence[Hashable], factors: Any = None) -> list[str]:
        return [str(equation) for equation in self.equations(labels)]


@dataclass(frozen=True)
class Analysis:
    """X stands for the matrix with its rows times sqrt(weights). Every array is float64."""

    solution: Array  # (n, k), as from solve_normal
    squares: Array  # (k,), the sums of squared residuals
    null_vectors: Any  # sparse, (n, n - rank), a well-conditioned basis of the null space
    inverse_root: Array  # (n, rank): W W' is pinv(X'X); with a ridge it is not defined
    core: Array  # (rank, n): X * scale is Q @ core, for some orthonormal Q
    scale: Array  # (n,), powers of two that bring the columns near unit length; 0 for a zero one
    noise_columns: list[int]  # not zero, but treated as zero
    covariance: Covariance
    dependencies: Dependencies
    route: tuple[str, ...] = ()

    @property
    def rank(self) -> int:
        return self.null_vectors.shape[0] - self.null_vectors.shape[1]


def analyse(
    x: MatrixLike,
    y: MatrixLike | None = None,
    *,
    weights: MatrixLike | None = None,
    ridge: float = 0.0,
    free_first: bool = False,
    zero_noise: bool = True,
    factors: bool = True,
    epsilon: Any = None,
    method: str = "auto",
) -> Analysis:
    """Analyse a real matrix that is not empty, and solve for y if there is one.

    `free_first` leaves the first column, an intercept, out of the ridge and of the least norm.
    Without `factors`, `inverse_root` and `core` are empty. `epsilon` is the precision of the data,
    if not that of their type. Compressed rows are taken on trust: they must be finite.
    """
    ready = isinstance(x, Compressed)  # then only its shape takes part in the checks
    matrix: Any = np.broadcast_to(0.0, x.shape) if ready else as_matrix(x, "X")
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise ShapeError(f"X must be one matrix with rows and columns, not of shape {matrix.shape}")
    m, n = matrix.shape
    system = System(matrix, np.empty((m, 0)) if y is None else y, weights, ("X", "y"))
    if system.dtype.kind == "c":
        raise TypeError("complex input is not supported here")
    require_memory(matrix, 10 if m < n else 0, 2 * n * (n - min(m, n)))
    (rows, _, targets, row_weights), unit = system.for_core()
    epsilon = epsilon_of(matrix) if epsilon is None else float(np.max(epsilon))
    options = (epsilon, ridge / unit, free_first, zero_noise, factors)
    try:
        w, squares, null, root, core, exponents, noise = solvers.describe(
            x if ready else rows, targets, row_weights, *options
        )
    except NonFiniteError:
        raise system.explain_non_finite() from None
    scale = np.ldexp(unit**-0.5, np.minimum(exponents, 1000))
    if not factors:
        nothing = Covariance(root), Dependencies(None, scale)
        return Analysis(
            w, squares, scipy.sparse.csc_array(null), root, core, scale, noise, *nothing
        )
    shares = np.abs(null / np.where(scale > 0, scale, 1)[:, None])
    null = scipy.sparse.csc_array(np.where(shares > 1e4 * epsilon * shares.max(0), null, 0))
    root = root * unit**-0.5
    kept = core.astype(np.float32 if epsilon > 1e-10 else float) if null.shape[1] else None
    parts = Covariance(root), Dependencies(kept, scale)
    return Analysis(w, squares * unit, null, root, core, scale, noise, *parts)
