"""All that the default route learns about one real matrix, for the layers that explain it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._inputs import Array, MatrixLike, ShapeError, as_matrix
from pinvkit._operands import Compressed, epsilon_of, require_memory
from pinvkit._system import System


@dataclass(frozen=True)
class Analysis:
    """X stands for the matrix with its rows times sqrt(weights). Every array is float64."""

    solution: Array  # (n, k), as from solve_normal
    squares: Array  # (k,), the sums of squared residuals
    null_vectors: Array  # (n, n - rank), a well-conditioned basis of the null space
    inverse_root: Array  # (n, rank): W W' is pinv(X'X); with a ridge it is not defined
    core: Array  # (rank, n): X * scale is Q @ core, for some orthonormal Q
    scale: Array  # (n,), powers of two that bring the columns near unit length; 0 for a zero one
    noise_columns: list[int]  # not zero, but treated as zero

    @property
    def rank(self) -> int:
        return len(self.null_vectors) - self.null_vectors.shape[1]


def analyse(
    x: MatrixLike,
    y: MatrixLike | None = None,
    *,
    weights: MatrixLike | None = None,
    ridge: float = 0.0,
    free_first: bool = False,
    zero_noise: bool = True,
    factors: bool = True,
    epsilon: float | None = None,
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
    options = (epsilon or epsilon_of(matrix), ridge / unit, free_first, zero_noise, factors)
    try:
        w, squares, null, root, core, exponents, noise = solvers.describe(
            x if ready else rows, targets, row_weights, *options
        )
    except NonFiniteError:
        raise system.explain_non_finite() from None
    scale = np.ldexp(unit**-0.5, np.minimum(exponents, 1000))
    return Analysis(w, squares * unit, null, root * unit**-0.5, core, scale, noise)
