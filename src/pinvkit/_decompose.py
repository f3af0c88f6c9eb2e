"""One decomposition, kept to answer many questions."""

from functools import cached_property
from typing import Any

import numpy as np

from pinvkit._analysis import Core
from pinvkit._core.base import memory
from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import factorisations
from pinvkit._core.entry.kept import Kept
from pinvkit._inputs import (
    Array,
    MatrixLike,
    ShapeError,
    as_matrix,
    as_weights,
    result_type,
    wrap_like,
)
from pinvkit._levels import Eliminated, eliminate_matrix
from pinvkit._methods import code_of
from pinvkit._operands import cutoffs_like_scipy, precision_of, require_memory
from pinvkit._pinv import inverse_from_core
from pinvkit._routes import words_for
from pinvkit._system import System, require_ridge


class Decomposition:
    """What `decompose` returns. It never changes, so threads can share it.

    With weights, every answer is that of the matrix with its rows times ``sqrt(weights)``, and
    ``pinv() @ b`` is ``solve(b)``.

    Attributes
    ----------
    shape : tuple of int
    rank : int
    condition : float
        The largest singular value over the smallest one kept; NaN at rank 0.
    route : tuple of str
        The steps that made it.
    """

    def __init__(
        self, x: Any, method: str, cutoffs: Array | None, precision: Any, weights: Array | None
    ) -> None:
        self._state = x, method, cutoffs, precision, weights
        self._x, self._is_complex = x, x.dtype.kind == "c"
        system = System(x, np.empty((x.shape[0], 0)), weights, ("a", "b"), checked=True)
        (rows, transposed, _, weights), self._weight_unit = system.for_core()
        if cutoffs is not None:
            cutoffs = cutoffs / [1, self._weight_unit**0.5]
        self._arguments = rows, transposed, None, weights, code_of(method), cutoffs, precision
        try:
            self._kept = Kept(*self._arguments, describe=False, lasting=True)
        except NonFiniteError:
            raise system.explain_non_finite() from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _decomposition, self._state

    def __repr__(self) -> str:
        (m, n), steps = self.shape, " -> ".join(self.route)
        return f"<Decomposition of a {m:,} x {n:,} matrix, rank {self.rank:,}: {steps}>"

    @property
    def shape(self) -> tuple[int, int]:
        return self._x.shape

    @property
    def rank(self) -> int:
        return (self._kept.rank + 1) // 2 if self._is_complex else self._kept.rank

    @property
    def route(self) -> tuple[str, ...]:
        return words_for(self._kept.route, self._state[1])

    @property
    def condition(self) -> float:
        return self._condition

    @cached_property
    def _condition(self) -> float:
        return Core(*self._kept.cores()).condition()

    @cached_property
    def _by_columns(self) -> Kept:
        """A wide matrix is kept folded, in which form its own columns do not show."""
        if not self._kept.is_folded:
            return self._kept
        known = self._kept.rank if self._state[2] is None else -1
        return Kept(*self._arguments, describe=True, lasting=True, rank=known)

    def solve(self, b: MatrixLike, ridge: float = 0.0) -> Array:
        """The shortest x that minimises ``|a @ x - b|^2 + ridge * |x|^2``, as `solve_normal` does.

        `b` has shape (m,) or (m, k). Under every method, x is refined against the rows.
        """
        require_ridge(ridge)
        system = System(self._x, b, None, ("a", "b"), checked=True)
        if system.y.ndim > 2:
            raise ShapeError(
                f"b must have one or two dimensions, but its shape is {system.y.shape}"
            )
        y = np.ascontiguousarray(system.real_targets()[0], float)
        try:
            x = self._solve(y, ridge, system.is_single)
        except NonFiniteError:
            raise system.explain_non_finite() from None
        return wrap_like(b, system.weights_from_core(x))

    def _solve(self, y: Array, ridge: float, is_single: bool) -> Array:
        return self._kept.solve(y, min(ridge / self._weight_unit, 1e308), is_single)

    def pinv(self) -> Array:
        """The pseudo-inverse, n x m."""
        require_memory(self._x, copies=1.5)
        return inverse_from_core(self._x, self._kept.pinv(self._is_complex))

    def null_space(self) -> Array:
        """An orthonormal basis of the null space, n x (n - rank)."""
        require_memory(self._x, extra=self.shape[1] * (self.shape[1] - self.rank))
        basis = self._by_columns.null_space(self._is_complex)
        return basis.astype(result_type(self._x), copy=False)

    def leverage(self) -> Array:
        """The diagonal of ``a @ pinv(a)``: the weight of each target in its own fitted value."""
        real = np.finfo(result_type(self._x)).dtype
        return self._kept.leverage()[: self.shape[0]].astype(real, copy=False)

    def covariance(self) -> Array:
        """The pseudo-inverse of ``a.conj().T @ a``: the covariance of x at unit variance."""
        n = self.shape[1]
        require_memory(self._x, extra=2 * n * n)
        root = self._by_columns.root() * self._weight_unit**-0.5
        g = factorisations.matmul(root, root.T) if root.size else np.zeros((len(root),) * 2)
        if self._is_complex:
            g = (g[:n, :n] + g[n:, n:]) / 2 + 0.5j * (g[n:, :n] - g[:n, n:])
        return g.astype(result_type(self._x), copy=False)


class LevelDecomposition(Decomposition):
    """Beside a wide factor. Only the answers that are dense in any case take the general route."""

    def __init__(self, found: Eliminated, *state: Any) -> None:
        self._found, self._state, self._x = found, state, state[0]

    @property
    def rank(self) -> int:
        return self._found.rank

    @property
    def route(self) -> tuple[str, ...]:
        return self._found.route

    @property
    def condition(self) -> float:
        return self._found.condition

    @cached_property
    def _general(self) -> Decomposition:
        return Decomposition(*self._state)

    def _solve(self, y: Array, ridge: float, is_single: bool) -> Array:
        return self._found.solve(y, ridge)[0]

    def pinv(self) -> Array:
        return self._general.pinv()

    def null_space(self) -> Array:
        return self._found.null_space().astype(result_type(self._x), copy=False)

    def leverage(self) -> Array:
        return self._found.leverage().astype(result_type(self._x), copy=False)

    def covariance(self) -> Array:
        return self._general.covariance()


def _decomposition(
    x: Any, method: str, cutoffs: Array | None, precision: Any, weights: Array | None
) -> Decomposition:
    if method == "auto" and cutoffs is None and (found := eliminate_matrix(x, precision, weights)):
        return LevelDecomposition(found, x, method, cutoffs, precision, weights)
    return Decomposition(x, method, cutoffs, precision, weights)


def decompose(
    a: MatrixLike,
    *,
    method: str = "auto",
    rtol: float | None = None,
    atol: float | None = None,
    weights: MatrixLike | None = None,
    copy: bool = True,
) -> Decomposition:
    """Factor a matrix once, to solve with it many times and to ask about it.

    Parameters
    ----------
    a : (m, n) array_like, data frame or sparse matrix
        Real or complex, and not empty.
    method, rtol, atol
        As for `pinv`.
    weights : (m,) array_like, optional
        A weight on each squared residual. A zero weight drops its row.
    copy : bool
        Solves read the rows again, so they are copied. If false, `a` and `weights` must not change
        while the decomposition is in use.

    Returns
    -------
    Decomposition

    Examples
    --------
    >>> import pinvkit
    >>> kept = pinvkit.decompose([[1, 1, 0], [1, 0, 1], [1, 0, 1]])
    >>> kept.rank, kept.solve([3, 8, 10]).round(12), kept.leverage().round(12)
    (2, array([ 4., -1.,  5.]), array([1. , 0.5, 0.5]))
    """
    code_of(method)
    x = as_matrix(a, "a")
    if x.ndim != 2 or 0 in x.shape:
        raise ShapeError(f"decompose takes one matrix with rows and columns, not shape {x.shape}")
    precision = precision_of(a, x)
    if weights is not None:
        weights = as_weights(weights, x.shape)
    if copy:
        memory.require(x.size, *x.shape)
        x = np.array(x, order="K") if isinstance(x, np.ndarray) else x.copy()
        weights = None if weights is None else weights.copy()
    return _decomposition(x, method, cutoffs_like_scipy(x, rtol, atol), precision, weights)
