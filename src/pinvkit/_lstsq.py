"""Least squares and ridge regression."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import solvers
from pinvkit._inputs import Array, MatrixLike, is_dask, wrap_like
from pinvkit._levels import eliminate, may_have_levels
from pinvkit._methods import CODES, SVD_METHODS, code_of
from pinvkit._operands import cutoffs_for, epsilon_of, precision_of, ranks_of, require_memory
from pinvkit._system import System, require_ridge
lazy from pinvkit._dask import dask_system


class LstsqResult(NamedTuple):
    """What `lstsq` returns."""

    x: Array
    residuals: Array
    rank: Any
    s: Array | None


def lstsq(
    a: MatrixLike,
    b: MatrixLike,
    rcond: ArrayLike | None = None,
    *,
    method: str = "auto",
    weights: MatrixLike | None = None,
    cond: ArrayLike | None = None,
    check_finite: bool = True,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    lapack_driver: str | None = None,
) -> LstsqResult:
    """Find the shortest x that minimises ``|a @ x - b|``.

    By default x is exact to 12 digits for the stored data, up to a scaled condition number of 1e9.

    Parameters
    ----------
    a : (..., m, n) array_like, data frame, sparse matrix, memory map or Dask array
    b : (m,), (..., m) or (..., m, k) array_like
        One target or several. Beside a stack, a `b` of shape ``a.shape[:-1]`` is one for each.
    rcond : float or array_like, optional
        Drop the singular values of `a` as given up to ``rcond * largest``, as NumPy does; a
        negative value stands for epsilon. By default only rounding noise is dropped.
    method : str
        As for `pinv`. A named method is as accurate as its ``pinv(a) @ b``.
    weights : (m,) or (..., m) array_like, optional
        Minimise ``sum(weights * (a @ x - b) ** 2)``. A zero weight drops its row.
    cond : float or array_like, optional
        SciPy's name for `rcond`.
    check_finite, overwrite_a, overwrite_b, lapack_driver
        As in SciPy's signature. They have no effect.

    Returns
    -------
    x : (..., n) or (..., n, k) ndarray
    residuals : (..., 1) or (..., k) ndarray
        The weighted sum of squared residuals for each target, at any rank.
    rank : int, or ndarray for a stack
    s : (..., min(m, n)) ndarray or None
        Under an SVD method, the singular values of `a`, its rows times ``sqrt(weights)``.

    Examples
    --------
    >>> import pinvkit
    >>> x, residuals, rank, _ = pinvkit.lstsq([[1, 1, 0], [1, 0, 1], [1, 0, 1]], [3, 8, 10])
    >>> x.round(12), residuals.round(12), rank
    (array([ 4., -1.,  5.]), array([2.]), 2)
    """
    if cond is not None and rcond is not None:
        raise ValueError("cond and rcond are two names for one cutoff; give only one of them")
    name, cutoff = ("rcond", rcond) if cond is None else ("cond", cond)
    if method == "auto" and (found := solvers.solve_plain(a, b, weights, cutoff, 0.0, True)):
        return LstsqResult._make(found)
    code = code_of(method)
    if (method != "auto" or cutoff is not None) and is_dask(a):
        raise ValueError("a Dask array takes only the default method and rcond")
    system = _system(a, b, weights, ("a", "b"))
    x, cutoffs = system.x, None
    if cutoff is not None:
        if not (isinstance(cutoff, float) and cutoff >= 0):
            cutoff = np.where(np.asarray(cutoff) < 0, epsilon_of(x), cutoff)
        cutoffs = cutoffs_for(x.shape, cutoff, 0, name)
    if method == "golub_reinsch":
        require_memory(x, copies=4)
    w, squares, ranks, s = _solve(a, system, code, cutoffs, 0.0, True)
    real = w.real.dtype
    if method in SVD_METHODS:
        s = np.zeros((*x.shape[:-2], min(x.shape[-2:]))) if s is None else s
        s = s.astype(real, copy=False)
    return LstsqResult(wrap_like(b, w), squares.astype(real, copy=False), ranks_of(x, ranks), s)


def solve_normal(
    X: MatrixLike, y: MatrixLike, ridge: float = 1e-8, *, weights: MatrixLike | None = None
) -> Array:
    """Find the w that minimises ``|X @ w - y|^2 + ridge * |w|^2``.

    This is ``inv(X.T @ X + ridge * I) @ X.T @ y`` as exact arithmetic would give it, to 12 digits
    up to a scaled condition number of 1e9. It never breaks down on finite input.

    Parameters
    ----------
    X : (..., m, n) array_like, data frame, sparse matrix, memory map or Dask array
        No intercept column is added.
    y : (m,), (..., m) or (..., m, k) array_like
    ridge : float
        Absolute, and on every weight. Zero gives the least-norm solution.
    weights : (m,) or (..., m) array_like, optional
        A weight on each squared residual. A zero weight drops its row.

    Returns
    -------
    w : (..., n) or (..., n, k) ndarray

    Examples
    --------
    >>> import pinvkit
    >>> pinvkit.solve_normal([[1, 1, 0], [1, 0, 1], [1, 0, 1]], [3, 8, 10]).round(6)
    array([ 4., -1.,  5.])
    """
    require_ridge(ridge)
    if found := solvers.solve_plain(X, y, weights, None, ridge, want_squares=False):
        return found[0]
    system = _system(X, y, weights, ("X", "y"))
    return wrap_like(y, _solve(X, system, CODES["auto"], None, ridge, False)[0])


def _system(x: MatrixLike, y: MatrixLike, weights: MatrixLike, names: tuple[str, str]) -> System:
    if type(x) is not np.ndarray and is_dask(x):
        return dask_system(x, y, weights, names)
    return System(x, y, weights, names)


def _solve(
    given: MatrixLike,
    system: System,
    code: int,
    cutoffs: Array | None,
    ridge: float,
    want_squares: bool,
) -> tuple[Array, Any, Array, Any]:
    x = system.x
    if not system.is_filled:
        return system.solve_empty()
    if code == CODES["auto"] and cutoffs is None and may_have_levels(x):
        y, weights = system.real_targets()
        try:
            found = eliminate(x, weights, epsilon=precision_of(given, x), y=y, ridge=ridge)
        except NonFiniteError:
            raise system.explain_non_finite() from None
        if found:
            w, squares = system.weights_from_core(found.solution), found.squares
            return w, system.squares_from_core(squares), np.array([found.rank]), None
    arguments, unit = system.for_core()  # the row weights have been divided by this unit
    options = precision_of(given, x), min(ridge / unit, 1e308), want_squares, system.is_single
    try:
        w, squares, ranks, s, _ = solvers.lstsq(*arguments, code, cutoffs, *options)
    except NonFiniteError:
        raise system.explain_non_finite() from None
    if want_squares:
        squares = system.squares_from_core(squares if unit == 1 else squares * unit)
    if s is not None:
        s = s.reshape(*x.shape[:-2], -1)[..., :: 2 if x.dtype.kind == "c" else 1] * np.sqrt(unit)
    return system.weights_from_core(w), squares, ranks, s
