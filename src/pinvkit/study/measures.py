"""Errors as dimensionless ratios, in the Frobenius norm."""

from math import inf

import numpy as np
import scipy.linalg

from pinvkit._inputs import Array

PROBES = 4


def size(a: Array) -> float:
    """The norm, with no overflow on the way; infinite if an entry is not finite."""
    return float(scipy.linalg.norm(a.ravel("K"))) if np.isfinite(a).all() else inf


def relative(difference: Array, reference: Array) -> float:
    """Against a reference of zero, the difference itself."""
    top = size(difference)
    return inf if top == inf else top / (size(reference) or 1.0)


def probes(rows: int) -> Array:
    """Fixed Gaussian vectors. The norm of A times them estimates that of A, to a common factor."""
    return np.random.default_rng(1955).standard_normal((rows, PROBES))


def loss_of_orthogonality(q: Array) -> float:
    return size(q.T @ q - np.eye(q.shape[1]))


def penrose_residuals(a: Array, p: Array) -> tuple[float, float, float, float]:
    """How far APA = A, PAP = P, (AP)' = AP and (PA)' = PA are from holding.

    The larger of AP and PA is never formed: its symmetry is tested on the probes.
    """
    if a.shape[0] < a.shape[1]:
        first, second, third, fourth = penrose_residuals(a.T, p.T)
        return first, second, fourth, third
    pa, z = p @ a, probes(len(a))
    image = a @ (p @ z)
    return (
        relative(a @ pa - a, a),
        relative(pa @ p - p, p),
        relative(image - p.T @ (a.T @ z), image),
        relative(pa - pa.T, pa),
    )
