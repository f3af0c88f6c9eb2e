"""The rows of a comparison: each way to get the weights, as one call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.linalg

import pinvkit
from pinvkit._inputs import Array
from pinvkit._operands import EPSILON
from pinvkit._sgd import sgd
from pinvkit.study import textbook
from pinvkit.study.measures import column_lengths
from pinvkit.study.textbook import SVD_METHODS

FORMS = ("textbook", "guarded", "LAPACK")
Answer = tuple[Array, int | None]  # with the rank, if the method decides one


@dataclass(frozen=True)
class Contender:
    """`run` maps X to a pseudo-inverse, or, for a solver, X and y to the weights."""

    method: str
    form: str
    run: Callable[..., Answer]
    is_solver: bool = False
    basis: Callable[[Array], Array] | None = None  # the Q or U of a tall matrix, by this method


def _textbook(method: str, x: Array) -> Answer:
    return textbook.textbook_pinv(x, method), None


def _guarded(method: str, x: Array) -> Answer:
    return pinvkit.pinv(x, method=method, return_rank=True)


def _textbook_basis(method: str, x: Array) -> Array:
    factor = textbook.textbook_svd if method in SVD_METHODS else textbook.textbook_qr
    return factor(x, method)[0]


def _guarded_basis(method: str, x: Array) -> Array:
    factor: Callable[..., tuple[Array, ...]] = pinvkit.svd if method in SVD_METHODS else pinvkit.qr
    return factor(x, method=method)[0]


def _cholesky_basis(x: Array) -> Array:
    """The Q that the normal equations imply: X inv(L')."""
    return scipy.linalg.solve_triangular(pinvkit.cholesky(x.T @ x), x.T, lower=True).T


def _by_lapack(invert_tall: Callable[[Array], Array], x: Array) -> Answer:
    return (invert_tall(x) if x.shape[0] >= x.shape[1] else invert_tall(x.T).T), None


def _lapack_cholesky(x: Array) -> Array:
    factor, stopped = scipy.linalg.lapack.dpotrf(x.T @ x)
    if stopped:
        raise pinvkit.NotPositiveDefiniteError(stopped - 1)
    return scipy.linalg.cho_solve((factor, False), x.T, check_finite=False)


def _lapack_householder(x: Array) -> Array:
    q, r = np.linalg.qr(x)
    textbook.require_pivots(r)
    return scipy.linalg.solve_triangular(r, q.T, check_finite=False)


def _scaled_svd(x: Array) -> Answer:
    """The obvious cure for unlike units: SciPy's cut on unit columns, then the least norm."""
    lengths = column_lengths(x)[:, None]
    lengths[lengths == 0] = 1
    u, s, vh = scipy.linalg.svd(x / lengths.T, full_matrices=False)
    rank = int((s > max(x.shape) * EPSILON * s[0]).sum())
    inverse, vh = (vh[:rank].T / s[:rank] / lengths) @ u[:, :rank].T, vh[:rank]
    if rank == x.shape[1]:
        return inverse, rank
    longest_first = np.argsort(-lengths[:, 0])  # which keeps the QR accurate
    row_space = np.linalg.qr((vh.T * lengths)[longest_first])[0][np.argsort(longest_first)]
    return row_space @ (row_space.T @ inverse), rank


def _solver(lstsq: Callable[..., tuple], x: Array, y: Array) -> Answer:
    w, _, rank, _ = lstsq(x, y)
    return w, int(rank)


def _pseudo_inverses() -> list[Contender]:
    rows = []
    for method in textbook.TEXTBOOK_METHODS:
        is_gram = method == "cholesky"
        basis = _cholesky_basis if is_gram else partial(_textbook_basis, method)
        rows.append(Contender(method, "textbook", partial(_textbook, method), basis=basis))
        if method in pinvkit.METHODS:
            mended = None if is_gram else partial(_guarded_basis, method)
            rows.append(Contender(method, "guarded", partial(_guarded, method), basis=mended))
        if is_gram:
            rows.append(Contender(method, "LAPACK", partial(_by_lapack, _lapack_cholesky)))
        if method == "householder":
            run = partial(_by_lapack, _lapack_householder)
            rows.append(Contender(method, "LAPACK", run, basis=lambda x: np.linalg.qr(x)[0]))
    return [
        *rows,
        Contender("auto", "guarded", partial(_guarded, "auto")),
        Contender("numpy.pinv", "LAPACK", lambda x: (np.linalg.pinv(x), None)),
        Contender("scipy.pinv", "LAPACK", partial(scipy.linalg.pinv, return_rank=True)),
        Contender("scaled.svd", "LAPACK", _scaled_svd),
    ]


def contenders(ridge: float | None) -> list[Contender]:
    """All the rows. Those that need a real target join when there is a ridge."""
    solvers: list[tuple[str, str, Callable[..., Answer]]] = [
        ("lstsq", "guarded", partial(_solver, pinvkit.lstsq)),
        ("numpy.lstsq", "LAPACK", partial(_solver, np.linalg.lstsq)),
        ("scipy.lstsq", "LAPACK", partial(_solver, scipy.linalg.lstsq)),
    ]
    if ridge is not None:
        solvers += [
            (
                "normal",
                "textbook",
                lambda x, y: (textbook.textbook_solve_normal(x, y, ridge), None),
            ),
            ("normal", "guarded", lambda x, y: (pinvkit.solve_normal(x, y, ridge), None)),
            ("sgd", "guarded", lambda x, y: (sgd(x, y[:, 0], seed=0).weights[:, None], None)),
        ]
    return _pseudo_inverses() + [Contender(*solver, is_solver=True) for solver in solvers]
