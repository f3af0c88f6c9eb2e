"""Least squares by stochastic gradient descent.

Two exact rewrites of the problem let one learning rate serve raw data. The descent runs on Z = X P,
whose columns are centred and of unit length, and returns w = P v. And a row that is c times as long
as the average, squared, is visited ceil(c) times an epoch with that share of its step, so that an
outlier or a rare level neither throws the iteration nor forces a tiny rate on the other rows.
"""

from dataclasses import dataclass
from math import inf
from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse

from pinvkit._core.entry import descent
from pinvkit._inputs import Array, MatrixLike, ShapeError, require_finite
from pinvkit._operands import compress
from pinvkit._system import System

VISITS = 500_000  # the default epochs make about so many steps, within these bounds:
FEWEST_EPOCHS, MOST_EPOCHS = 30, 2000
DIVERGED = 100  # times the loss at zero weights


class DivergenceError(ValueError):
    """The learning rate is too large: the loss grows."""


@dataclass(frozen=True)
class Descent:
    """The `weights`, and in `losses` the objective over the total row weight after each epoch."""

    weights: Array
    losses: Array


def sgd(
    X: MatrixLike,
    y: MatrixLike,
    seed: Any = 0,
    *,
    learning_rate: float = 0.5,
    epochs: int | None = None,
    weights: MatrixLike | None = None,
    ridge: float = 0.0,
    free_first: bool = False,
) -> Descent:
    """Approach a w that minimises ``|X @ w - y|^2 + ridge * |w|^2``, one shuffled row at a time.

    On collinear data the fit converges, but w is in general not the least-norm solution.

    Parameters
    ----------
    X : (m, n) array_like or sparse matrix
        No intercept column is added.
    y : (m,) array_like
    seed : int, Generator or None
    learning_rate : float
        The most of a row's residual that one step removes, so any rate below 2 is stable. It falls
        to zero over the run, as the square of the share of the run that is left.
    epochs : int, optional
        By default, enough for 500,000 steps, but from 30 to 2,000.
    weights : (m,) array_like, optional
        A weight on each squared residual.
    ridge : float
    free_first : bool
        Leave the first column, an intercept, out of the ridge.

    Examples
    --------
    >>> sgd([[1, 0], [1, 1], [1, 2]], [1, 3, 5]).weights.round(6)
    array([1., 2.])
    """
    if not 0 < learning_rate < inf:
        raise ValueError(f"learning_rate must be finite and positive, but it is {learning_rate}")
    if not (epochs is None or (isinstance(epochs, Integral) and epochs > 0)):
        raise ValueError(f"epochs must be a positive integer, but it is {epochs!r}")
    if not 0 <= ridge < inf:
        raise ValueError(f"ridge must be finite and not negative, but it is {ridge}")
    x, y, weights = _checked(X, y, weights)
    epochs = epochs or min(max(VISITS // len(y), FEWEST_EPOCHS), MOST_EPOCHS)
    mass, n = weights.sum(), x.shape[1]
    p, start = _centring(x, y, weights / mass)

    # Row weights and the ridge both become plain rows.
    roots = np.sqrt(weights / mass)
    x, y = scipy.sparse.diags_array(roots) @ x, roots * y
    if ridge:
        penalty = np.sqrt(ridge / mass) * scipy.sparse.eye_array(n, format="csr")[int(free_first) :]
        x, y = scipy.sparse.vstack([x, penalty], "csr"), np.pad(y, (0, penalty.shape[0]))
    z = x @ p
    scale = scipy.sparse.diags_array(_reciprocal(np.sqrt(z.power(2).sum(0))))
    v, losses = _descend(z @ scale, y - x @ start, y @ y, seed, learning_rate, epochs)
    return Descent(start + p @ (scale @ v), losses)


def _checked(x: MatrixLike, y: MatrixLike, weights: MatrixLike | None) -> tuple[Any, Array, Array]:
    """Sparse float64 rows, targets and weights, without the rows of weight zero."""
    system = System(x, y, weights, ("X", "y"))
    if system.x.ndim != 2 or not system.is_filled or not system.one_target:
        shapes = f"{system.x.shape} and {system.given_y.shape}"
        raise ShapeError(f"X must have rows and columns, and y one dimension; they are {shapes}")
    if system.dtype.kind == "c":
        raise TypeError("complex input is not supported here")
    require_finite(X=system.x, y=system.given_y)
    weights = np.ones(len(system.y)) if weights is None else system.weights
    kept = np.flatnonzero(weights)
    if not kept.size:
        raise ValueError("every weight is zero")
    rows = scipy.sparse.csr_array(system.x, dtype=float)[kept]
    rows.sum_duplicates()
    return rows, system.given_y[kept].astype(float), weights[kept]


def _reciprocal(a: Array) -> Array:
    return np.divide(1, a, out=np.zeros_like(a), where=a >= np.finfo(float).tiny)


def _centring(x: Any, y: Array, shares: Array) -> tuple[Any, Array]:
    """P, which bounds and centres the columns of X, and the first weights, which fit the mean.

    Centring subtracts a multiple of a constant column, so X must have one. Columns that are mostly
    zero are left sparse: their means are small already.
    """
    m, n = x.shape
    low, high = x.min(0).toarray().ravel(), x.max(0).toarray().ravel()
    bound = _reciprocal(np.maximum(-low, high))
    p, start = scipy.sparse.diags_array(bound, format="csr"), np.zeros(n)
    constants = np.flatnonzero((low == high) & (bound > 0))
    if constants.size:
        one = constants[0]
        full = np.flatnonzero((low < high) & (2 * np.bincount(x.indices, minlength=n) > m))
        shifts = (shares @ x * bound)[full] / high[one]
        p = p - scipy.sparse.csr_array((shifts, (np.full_like(full, one), full)), (n, n))
        start[one] = shares @ y / high[one]
    return p, start


def _descend(
    z: Any, y: Array, loss_at_zero: float, seed: Any, learning_rate: float, epochs: int
) -> tuple[Array, Array]:
    squares = z.power(2).sum(1)
    average = squares.mean() or 1.0
    visits = np.ceil(squares / average).astype(np.intp)
    order, step = np.repeat(np.arange(len(y)), visits), _reciprocal(visits * average)
    rates = learning_rate * np.linspace(1, 0, epochs + 1) ** 2
    rows, rng = compress(z), np.random.default_rng(seed)
    v, losses = np.zeros(z.shape[1]), np.empty(epochs)
    for k in range(epochs):
        rng.shuffle(order)
        descent.epoch(rows, y, step, order, rates[k], rates[k + 1], v)
        with np.errstate(over="ignore", invalid="ignore"):
            losses[k] = np.square(y - z @ v).sum()
        if not losses[k] <= DIVERGED * max(loss_at_zero, float(y @ y)):
            raise DivergenceError(
                f"gradient descent diverged in epoch {k + 1} with learning_rate={learning_rate}; "
                "any rate below 2 is stable"
            )
    return v, losses
