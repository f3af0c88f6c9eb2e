"""The algorithms as a book prints them: no pivoting, scaling, rank cut or refinement.

They run on the kernels that `pinvkit.pinv` uses, so what fails here is the algorithm. The kernels
group the book's steps into blocks and vectors, which changes only the order of the rounding errors.
"""

from math import inf

import numpy as np

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.entry import factorisations as kernels
from pinvkit._core.entry import textbook as plain
from pinvkit._factorisations import QRResult, SVDResult, svd
from pinvkit._inputs import Array, MatrixLike, ShapeError
from pinvkit._operands import require_memory
from pinvkit.study.matrices import real_matrix, real_targets

QR_METHODS = ("cgs", "mgs", "householder", "givens")
SVD_METHODS = ("jacobi", "golub_reinsch", "qr_svd")
TEXTBOOK_METHODS = ("cholesky", *QR_METHODS, *SVD_METHODS)


class BreakdownError(np.linalg.LinAlgError):
    """A textbook form cannot go on. ``column`` is where it stopped, or None if it has none."""

    def __init__(self, message: str, column: int | None = None) -> None:
        super().__init__(message)
        self.column = column


def _require_method(method: str, valid: tuple[str, ...]) -> None:
    if method not in valid:
        raise ValueError(f"unknown method {method!r}; the valid ones are {', '.join(valid)}")


def require_pivots(r: Array) -> None:
    for column in np.flatnonzero(np.diag(r) == 0).tolist():
        raise BreakdownError(f"division by zero: R[{column}, {column}] is exactly 0", column)


def _inverse_of_gram(x: Array, ridge: float) -> Array:
    gram = kernels.matmul(x.T, x)
    gram[np.diag_indices_from(gram)] += ridge
    try:
        return kernels.cholesky(np.tril(gram) + np.tril(gram, -1).T, True)
    except NonFiniteError:
        raise BreakdownError("X'X overflows") from None


def textbook_qr(a: MatrixLike, method: str) -> QRResult:
    """Factor a tall matrix as ``Q @ R``, and leave Q just as the algorithm gives it.

    Parameters
    ----------
    a : (m, n) array_like, with m >= n
    method : {"cgs", "mgs", "householder", "givens"}
        "cgs" and "mgs" are classical and modified Gram-Schmidt.

    Returns
    -------
    Q : (m, n) ndarray
    R : (n, n) ndarray

    Raises
    ------
    BreakdownError
        If Gram-Schmidt has to normalise a column of zeros.

    Examples
    --------
    On Läuchli's matrix, two columns of the classical Q meet at 60 degrees:

    >>> from pinvkit.study import textbook_qr
    >>> q, r = textbook_qr([[1, 1, 1], [1e-9, 0, 0], [0, 1e-9, 0], [0, 0, 1e-9]], "cgs")
    >>> print(round(q[:, 1] @ q[:, 2], 6))
    0.5
    """
    _require_method(method, QR_METHODS)
    x = real_matrix(a, "a")
    if x.shape[0] < x.shape[1]:
        raise ShapeError(f"textbook_qr needs no fewer rows than columns, not shape {x.shape}")
    if method == "householder":
        return QRResult(*plain.householder_factors(x))
    if method == "givens":
        return QRResult(*plain.givens_factors(x))
    q, r = kernels.gram_schmidt_as_printed(x, method == "cgs")
    require_pivots(r)
    return QRResult(q, r)


def textbook_svd(x: Array, method: str) -> SVDResult:
    """The thin SVD of a checked, tall matrix. A singular value of exactly zero is a breakdown."""
    if method == "jacobi":
        columns, v = plain.jacobi_factors(x)
        s = np.sqrt(np.einsum("ij,ij->j", columns, columns))
        if not np.isfinite(s).all():
            raise BreakdownError("the squared length of a column overflows")
        order = np.argsort(-s)
        u, s, vh = (columns / np.where(s, s, 1))[:, order], s[order], v.T[order]
    elif method == "qr_svd":
        q, r = plain.householder_factors(x)
        u, s, vh = svd(r, method="golub_reinsch")
        u = kernels.matmul(q, u)
    else:
        u, s, vh = svd(x, method=method)
    if s[-1] == 0:
        raise BreakdownError("division by zero: a singular value is exactly 0")
    return SVDResult(np.ascontiguousarray(u), s, vh)


def textbook_pinv(a: MatrixLike, method: str) -> Array:
    """Compute ``inv(A'A) A'``, ``inv(R) Q'`` or ``V inv(S) U'``, with no guard of any kind.

    The result is the pseudo-inverse only if `a` has full rank. Wide input goes by its transpose.

    Parameters
    ----------
    a : (m, n) array_like
    method : str
        "cholesky", "cgs", "mgs", "householder", "givens", "jacobi", "golub_reinsch" or "qr_svd".

    Returns
    -------
    p : (n, m) ndarray of float64

    Raises
    ------
    NotPositiveDefiniteError, BreakdownError
        Both are a ``LinAlgError`` with the ``column`` at which the algorithm stopped.

    Examples
    --------
    >>> from pinvkit.study import designs, textbook_pinv
    >>> print(abs(textbook_pinv(designs.people(encoding="drop_first").X, "mgs")).max() < 1)
    True
    >>> print(abs(textbook_pinv(designs.people().X, "mgs")).max() > 1e10)
    True
    """
    _require_method(method, TEXTBOOK_METHODS)
    x = real_matrix(a, "a")
    if x.shape[0] < x.shape[1]:
        return textbook_pinv(x.T, method).T
    if method == "cholesky":
        return kernels.matmul(_inverse_of_gram(x, 0.0), x.T)
    if method in QR_METHODS:
        q, r = textbook_qr(x, method)
        require_pivots(r)
        return kernels.matmul(kernels.invert_upper(r), q.T)
    u, s, vh = textbook_svd(x, method)
    with np.errstate(over="ignore"):
        return kernels.matmul(np.ascontiguousarray(vh.T / s), u.T)


def textbook_solve_normal(X: MatrixLike, y: MatrixLike, ridge: float = 1e-8) -> Array:
    """Compute ``inv(X'X + ridge I) X'y`` by Cholesky inversion, in float64 as written.

    Parameters
    ----------
    X : (m, n) array_like
    y : (m,) or (m, k) array_like
    ridge : float

    Returns
    -------
    w : (n,) or (n, k) ndarray

    Raises
    ------
    NotPositiveDefiniteError
        If the rounding in ``X'X`` outweighs the ridge.

    Examples
    --------
    >>> from pinvkit.study import textbook_solve_normal
    >>> textbook_solve_normal([[1, 1, 0], [1, 0, 1], [1, 0, 1]], [3, 8, 10]).round(4)
    array([ 4., -1.,  5.])
    """
    require_ridge(ridge)
    x = real_matrix(X, "X")
    require_memory(x, extra=4 * x.shape[1] ** 2)
    moments = kernels.matmul(x.T, real_targets(y, x))
    w = kernels.matmul(_inverse_of_gram(x, ridge), moments)
    return w[:, 0] if np.ndim(y) == 1 else w


def require_ridge(ridge: float) -> None:
    if not 0 <= ridge < inf:
        raise ValueError(f"ridge must be finite and not negative, but it is {ridge}")
