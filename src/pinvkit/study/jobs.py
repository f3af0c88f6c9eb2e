"""What a benchmark times: our call, NumPy's and SciPy's calls, and one measure of their errors."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

import pinvkit
from pinvkit._inputs import Array
from pinvkit._operands import EPSILON
from pinvkit.study.measures import penrose_error, relative, unfitted

Call = Callable[[Any, Any], Any]
IDLE_SECONDS = 0.12  # OpenBLAS's threads spin for this long after a call, and would slow the next


@dataclass(frozen=True)
class Job:
    """Every call takes (a, y). `flops` is the least that a usual algorithm needs, from (m, n)."""

    ours: Call
    peers: dict[str, Call]
    error: Callable[[Any, Any, Any], float]  # of a, y and the result
    flops: Callable[[int, int], float]
    writes: bool = False  # a result as large as the input


def gram_flops(m: int, n: int) -> float:
    return m * n * n + n**3 / 3


def qr_flops(m: int, n: int) -> float:
    return 2 * m * n * n - 2 * n**3 / 3


def pinv(method: str = "auto", rcond: float | None = None) -> Job:
    return Job(
        lambda a, y: pinvkit.pinv(a, rcond, method=method),
        {
            "numpy.pinv": lambda a, y: np.linalg.pinv(a, rcond),
            "scipy.pinv": lambda a, y: scipy.linalg.pinv(a, rtol=rcond),
        },
        lambda a, y, p: penrose_error(a, p),
        lambda m, n: 3 * m * n * n - (m < 1.5 * n) * n**3,
        writes=True,
    )


def _by_gelsy(a: Array, y: Array) -> Array:
    return scipy.linalg.lstsq(a, y, max(a.shape) * EPSILON, lapack_driver="gelsy")[0]


def lstsq(rcond: float | None = None) -> Job:
    """A given cutoff is on the singular values, which gelsy does not find."""
    peers: dict[str, Call] = {"numpy.lstsq": lambda a, y: np.linalg.lstsq(a, y, rcond)[0]}
    if rcond is None:
        peers["scipy gelsy"] = _by_gelsy
    return Job(lambda a, y: pinvkit.lstsq(a, y, rcond).x, peers, unfitted, gram_flops)


def qr(method: str = "householder") -> Job:
    return Job(
        lambda a, y: pinvkit.qr(a, method=method),
        {
            "numpy.qr": lambda a, y: np.linalg.qr(a),
            "scipy.qr": lambda a, y: scipy.linalg.qr(a, mode="economic"),
        },
        lambda a, y, factors: relative(factors[0] @ factors[1] - a, a),
        lambda m, n: 2 * qr_flops(m, n),
        writes=True,
    )


def _by_gejsv(a: Array, y: Array) -> tuple[Array, ...]:
    if a.shape[0] < a.shape[1]:
        return tuple(factor.T for factor in reversed(_by_gejsv(a.T, y)))
    s, u, v, work, *_ = lapack.dgejsv(a)
    return u, s * work[0] / work[1], v.T


SVD_PEERS: dict[str, Call] = {
    "numpy.svd": lambda a, y: np.linalg.svd(a, False),
    "scipy gesvd": lambda a, y: scipy.linalg.svd(a, False, lapack_driver="gesvd"),
    "scipy gejsv": _by_gejsv,
}
# LAPACK's form of the same algorithm. The others meet NumPy's divide and conquer.
SVD_RIVALS = {"jacobi": "scipy gejsv", "golub_reinsch": "scipy gesvd"}


def svd(method: str = "auto", peer: str | None = None) -> Job:
    peer = peer or SVD_RIVALS.get(method, "numpy.svd")
    return Job(
        lambda a, y: pinvkit.svd(a, method=method),
        {peer: SVD_PEERS[peer]},
        lambda a, y, factors: relative((factors[0] * factors[1]) @ factors[2] - a, a),
        lambda m, n: 4 * m * n * n + 4 * n**3,
        writes=True,
    )


CHOLESKY = Job(
    lambda a, y: pinvkit.cholesky(a),
    {
        "numpy.cholesky": lambda a, y: np.linalg.cholesky(a),
        "scipy.cholesky": lambda a, y: scipy.linalg.cholesky(a, lower=True),
    },
    lambda a, y, factor: relative(factor @ factor.T - a, a),
    lambda m, n: n**3 / 3,
)


def _by_potri(a: Array, y: Array) -> Array:
    triangle = lapack.dpotri(scipy.linalg.cholesky(a), overwrite_c=True)[0]
    return triangle + np.triu(triangle, 1).T


CHOLESKY_INVERSE = Job(
    lambda a, y: pinvkit.cholesky_inverse(a),
    {"numpy.inv": lambda a, y: np.linalg.inv(a), "scipy potri": _by_potri},
    pinv().error,
    lambda m, n: n**3,
)
