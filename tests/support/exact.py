"""Least squares in rational arithmetic: the exact answer for the floats as they are stored."""

import numpy as np
from flint import fmpq, fmpq_mat


def _rational(a):
    rows, cols = a.shape
    return fmpq_mat(rows, cols, [fmpq(*entry.as_integer_ratio()) for entry in a.ravel().tolist()])


def _rounded(a):
    # Dividing Python's integers rounds correctly, however long they are.
    entries = [int(entry.p) / int(entry.q) for entry in a.entries()]
    return np.array(entries).reshape(a.nrows(), a.ncols())


def _row_space(gram):
    """Rows that form a basis of the range of a Gram matrix."""
    echelon, rank = gram.rref()
    return fmpq_mat(rank, gram.ncols(), echelon.entries()[: rank * gram.ncols()])


def rank(x):
    """The rank of the stored numbers, with no allowance for rounding."""
    return _rational(np.asarray(x, float)).rank()


def solution(x, y, ridge=0.0, weights=None):
    """The shortest w that minimises sum(weights * (x @ w - y) ** 2) + ridge * w @ w.

    `y` is one target or a column for each. The answer is rounded once, to float64.
    """
    x, y = np.asarray(x, float), np.asarray(y, float)
    rows, cols = x.shape
    a, b = _rational(x), _rational(y.reshape(rows, -1))
    left = a.transpose()
    if weights is not None:
        factors = _rational(np.asarray(weights, float).reshape(1, rows)).entries()
        entries = [e * w for row in left.tolist() for e, w in zip(row, factors, strict=True)]
        left = fmpq_mat(cols, rows, entries)
    gram = left * a
    for j in range(cols):
        gram[j, j] += fmpq(*float(ridge).as_integer_ratio())
    # The shortest solution lies in the row space, w = B'z, and B G B' is invertible.
    basis = _row_space(gram)
    z = (basis * gram * basis.transpose()).solve(basis * (left * b))
    return _rounded(basis.transpose() * z).reshape(cols, *y.shape[1:])


def residual(x, w, y):
    """|x @ w - y|, with no rounding in the sums."""
    rows = _rational(np.column_stack([x, y]))
    return float(np.linalg.norm(_rounded(rows * _rational(np.append(w, [-1.0])[:, None]))))


def digits(value, truth):
    """Correct decimal digits in the 2-norm, from 0 to 17."""
    value, truth = np.asarray(value, float), np.asarray(truth, float)
    if value.shape != truth.shape:
        raise ValueError(f"shape {value.shape} is not the expected {truth.shape}")
    if not np.isfinite(value).all():
        return 0.0
    unit = np.abs(truth).max(initial=0) or 1.0
    error = np.linalg.norm((value - truth) / unit) / (np.linalg.norm(truth / unit) or 1.0)
    return float(-np.log10(np.clip(error, 1e-17, 1)))
