"""Errors as dimensionless ratios, after LAPACK's tests. A right answer is below THRESHOLD.

Epsilon is that of the value under test. The arithmetic here is in double precision.
"""

from contextlib import contextmanager

import numpy as np
from threadpoolctl import ThreadpoolController

THRESHOLD = 100
FITTED_THRESHOLD = 1e4  # for fitted values, in units of the scaled condition
_BLAS = ThreadpoolController()


@contextmanager
def one_thread():
    """On a busy machine, LAPACK's threads spend seconds waiting for each other."""
    with _BLAS.limit(limits=1):
        yield


def epsilon(a):
    dtype = np.asarray(a).dtype
    return float(np.finfo(dtype if dtype.kind in "fc" else float).eps)


def _double(a):
    a = np.asarray(a)
    return a.astype(np.promote_types(a.dtype, float), copy=False)


@one_thread()
def norm(a):
    """The 2-norm, safe near overflow and underflow."""
    a = _double(a)
    unit = np.abs(a).max(initial=0)
    if not 0 < unit < np.inf:
        return float(unit)
    return float(unit * np.linalg.norm(a / unit, 2))


@one_thread()
def condition(a, rank=None):
    """The largest singular value over the smallest one kept."""
    s = np.linalg.svd(_double(a), compute_uv=False)[:rank]
    return float(s[0] / s[-1]) if s.size else 1.0


def unit_columns(a):
    """The matrix with each column that is not zero scaled to unit length."""
    a = _double(a)
    return a / np.array([np.hypot.reduce(np.abs(column)) or 1.0 for column in a.T])


def scaled_condition(a, rank=None):
    return condition(unit_columns(a), rank)


@one_thread()
def lapack_pinv(a, rank):
    """LAPACK's SVD, cut at the rank that is known to be right."""
    u, s, vh = np.linalg.svd(_double(a), full_matrices=False)
    return (vh[:rank].conj().T / s[:rank]) @ u[:, :rank].conj().T


@one_thread()
def lapack_fitted(a, y, rank):
    """The projection of y on the columns, which their units cannot change."""
    u = np.linalg.svd(unit_columns(a), full_matrices=False)[0][:, :rank]
    return u @ (u.conj().T @ y)


def error(value, truth, condition=1.0):
    """|value - truth| / (|truth| condition epsilon)"""
    assert np.shape(value) == np.shape(truth)
    return norm(_double(value) - truth) / (norm(truth) or 1.0) / (condition * epsilon(value))


@one_thread()
def penrose(a, p, condition):
    """The four conditions that define the pseudo-inverse, each over condition x epsilon."""
    unit = condition * epsilon(p)
    a, p = _double(a), _double(p)
    # With [A, P'] = QR, the long product A P = Q (R1 R2') Q' is measured on its short core.
    if a.shape[0] < a.shape[1]:
        a, p = p, a
    size = norm(a) or 1.0
    r1, r2 = np.split(np.linalg.qr(np.hstack([a / size, p.conj().T * size]), mode="r"), 2, axis=1)
    long, short = r1 @ r2.conj().T, p @ a
    ratios = [
        norm(a @ short - a) / size,
        norm(short @ p - p) / (norm(p) or 1.0),
        norm(long - long.conj().T),
        norm(short - short.conj().T),
    ]
    return np.array(ratios) / unit


@one_thread()
def reconstruction(a, *factors):
    """|A - product of the factors| / (|A| max(m, n) epsilon)"""
    product = _double(factors[0])
    for factor in factors[1:]:
        product = product @ factor
    assert product.shape == a.shape
    return norm(product - a) / (norm(a) or 1.0) / (max(1, *a.shape) * epsilon(factors[0]))


@one_thread()
def orthogonality(q):
    """|Q'Q - I| / (m epsilon)"""
    gram = _double(q).conj().T @ _double(q)
    return norm(gram - np.eye(len(gram))) / (max(1, len(q)) * epsilon(q))
