"""Errors as dimensionless ratios, in the Frobenius norm, and the time of a call."""

from collections.abc import Callable
from math import inf
from time import perf_counter
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from pinvkit._inputs import Array

PROBES = 4


def size(a: Array) -> float:
    """The norm, with no overflow on the way; infinite if an entry is not finite."""
    return float(scipy.linalg.norm(a.ravel("K"))) if np.isfinite(a).all() else inf


def column_lengths(a: Any) -> Array:
    if scipy.sparse.issparse(a):
        return scipy.sparse.linalg.norm(a, axis=0)
    return np.array([size(column) for column in a.T])


def relative(difference: Array, reference: Array) -> float:
    """Against a reference of zero, the difference itself."""
    top = size(difference)
    return inf if top == inf else top / (size(reference) or 1.0)


def probes(rows: int) -> Array:
    """Fixed Gaussian vectors. The norm of A times them estimates that of A, to a common factor."""
    return np.random.default_rng(1955).standard_normal((rows, PROBES))


def loss_of_orthogonality(q: Array) -> float:
    return size(q.T @ q - np.eye(q.shape[1]))


def _adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)


def penrose_residuals(a: Array, p: Array) -> tuple[float, float, float, float]:
    """How far APA = A, PAP = P, (AP)' = AP and (PA)' = PA are from holding, in a stack too.

    The larger of AP and PA is never formed: its symmetry is tested on the probes.
    """
    if a.shape[-2] < a.shape[-1]:
        first, second, third, fourth = penrose_residuals(_adjoint(a), _adjoint(p))
        return first, second, fourth, third
    pa, z = p @ a, probes(a.shape[-2])
    image = a @ (p @ z)
    return (
        relative(a @ pa - a, a),
        relative(pa @ p - p, p),
        relative(image - _adjoint(p) @ (_adjoint(a) @ z), image),
        relative(pa - _adjoint(pa), pa),
    )


def penrose_error(a: Array, p: Array) -> float:
    """The worse of APA = A and the symmetry of the smaller projector, in double precision."""
    a, p = (m.astype(np.result_type(m, float), copy=False) for m in (a, p))
    first, _, third, fourth = penrose_residuals(a, p)
    return max(first, third if a.shape[-2] < a.shape[-1] else fourth)


def unfitted(a: Any, y: Array, w: Array) -> float:
    """The largest share of y that the residual still has along one column: 0 at the best fit."""
    along = (a.conj().T @ (y - a @ w)).reshape(a.shape[1], -1)
    lengths = column_lengths(a)
    return float((column_lengths(along.T) / np.where(lengths, lengths, 1)).max()) / (size(y) or 1)


def timed(call: Callable[[], Any], budget: float, least: int = 1) -> tuple[float, Any]:
    """The best time, and the result, of at least so many calls that fill `budget` seconds."""
    times: list[float] = []
    result = None
    while len(times) < least or sum(times) < budget:
        result = None  # so that the call can have its memory again
        start = perf_counter()
        result = call()
        times.append(perf_counter() - start)
    return min(times), result
