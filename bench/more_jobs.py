"""The jobs that only bench/ times, beside those of `pinvkit bench` in pinvkit.study.jobs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.linalg as sl
import scipy.sparse
from numpy.linalg import norm
from scipy.linalg import lapack

import pinvkit
from pinvkit.study import jobs
from pinvkit.study.jobs import Call, Job, gram_flops, qr_flops
from pinvkit.study.measures import relative, unfitted


def weights_error(ridge: float) -> Callable[[Any, Any, Any], float]:
    """The distance from the SVD's least-norm or ridge weights, with the noise cut at 1e-12."""

    def error(a: Any, y: Any, w: Any) -> float:
        if scipy.sparse.issparse(a):
            values, v = np.linalg.eigh((a.T @ a).toarray())
            keep = values > 1e-12 * values[-1]
            truth = v[:, keep] @ (v[:, keep].T @ (a.T @ y) / (values[keep] + ridge))
        else:
            u, s, vh = np.linalg.svd(a, full_matrices=False)
            keep = s > 1e-12 * s[0]
            truth = vh[keep].T @ ((y @ u)[keep] * s[keep] / (s[keep] ** 2 + ridge))
        return relative(w - truth, truth)

    return error


def with_peers(job: Job, **peers: Call) -> Job:
    return replace(job, peers=job.peers | {k.replace("_", "."): v for k, v in peers.items()})


def symmetric_pinv(rcond: float | None = None, hermitian: bool = False) -> Job:
    """The peers are told of the symmetry, whether or not we are."""
    job = with_peers(
        jobs.pinv(rcond=rcond),
        numpy_hermitian=lambda a, y: np.linalg.pinv(a, rcond, hermitian=True),
        scipy_pinvh=lambda a, y: sl.pinvh(a, rtol=rcond),
    )
    return replace(job, ours=lambda a, y: pinvkit.pinv(a, rcond, hermitian))


def by_formula(a: Any, y: Any) -> Any:
    """The normal equations, on the shorter side."""
    adjoint, wide = a.conj().T if a.dtype.kind == "c" else a.T, a.shape[0] < a.shape[1]
    gram = a @ adjoint if wide else adjoint @ a
    gram = gram.toarray() if scipy.sparse.issparse(gram) else gram
    gram = gram + 1e-8 * np.eye(len(gram))
    return adjoint @ np.linalg.solve(gram, y) if wide else np.linalg.solve(gram, adjoint @ y)


def row_weights(y: Any) -> Any:
    return np.linspace(0.5, 2, len(y))


def weighted_by_numpy(a: Any, y: Any) -> Any:
    root = np.sqrt(row_weights(y))
    return np.linalg.lstsq(a * root[:, None], y * root)[0]


def weighted_unfitted(a: Any, y: Any, w: Any) -> float:
    root = np.sqrt(row_weights(y))
    return unfitted(a * root[:, None], y * root, w)


def null_space_by_scipy(a: Any, y: Any) -> Any:
    """SciPy's null_space of a tall matrix forms an m x m factor, so it gets R."""
    return sl.null_space(np.linalg.qr(a, "r") if len(a) > a.shape[1] else a, 1e-12)


def kept(make: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`make`, which is run only on the first of the calls with one matrix."""
    last: list[Any] = [None, None]

    def get(a: Any) -> Any:
        if last[0] is not a:
            last[:] = a, make(a)
        return last[1]

    return get


def fit_by_pinvkit(table: Any, y: Any) -> Any:
    from pinvkit.regression import LinearRegression

    return LinearRegression().fit(table, y)


def fit_by_scikit_learn(table: Any, y: Any) -> Any:
    from sklearn import compose, linear_model, pipeline, preprocessing

    factors = preprocessing.OneHotEncoder(), list(table.select_dtypes("category"))
    encoder = compose.make_column_transformer(factors, remainder="passthrough")
    return pipeline.make_pipeline(encoder, linear_model.LinearRegression()).fit(table, y)


def rank_by_pivoting(a: Any, y: Any) -> int:
    """With the coefficients of the dependent columns, as `diagnose` has."""
    r = sl.qr(a, mode="r", pivoting=True)[0]
    count = np.count_nonzero(abs(r.diagonal()) > max(a.shape) * jobs.EPSILON * abs(r[0, 0]))
    sl.solve_triangular(r[:count, :count], r[:count, count:])
    return count


def rank(rtol: float | None = None) -> Job:
    """The error is the share by which the rank differs from NumPy's."""
    return Job(
        lambda a, y: pinvkit.matrix_rank(a, rtol=rtol),
        {"numpy.matrix_rank": lambda a, y: np.linalg.matrix_rank(a, rtol=rtol)},
        lambda a, y, found: np.abs(found / np.linalg.matrix_rank(a, rtol=rtol) - 1).max(),
        gram_flops,
    )


LSTSQ = replace(jobs.lstsq(), error=weights_error(0))
NORMAL = Job(pinvkit.solve_normal, {"X.T @ X": by_formula}, weights_error(1e-8), gram_flops)
WEIGHTED = Job(
    lambda a, y: pinvkit.lstsq(a, y, weights=row_weights(y)).x,
    {"numpy.lstsq": weighted_by_numpy},
    weighted_unfitted,
    gram_flops,
)
# NumPy's BLAS threads are still spinning after the product when the next call starts.
THEN_PRODUCT = replace(
    jobs.pinv(),
    ours=lambda a, y: pinvkit.pinv(a) @ y,
    peers={name: lambda a, y, f=f: f(a, y) @ y for name, f in jobs.pinv().peers.items()},
    error=weights_error(0),
)
OUR_KEPT, THEIR_KEPT = kept(lambda a: pinvkit.decompose(a)), kept(lambda a: sl.pinv(a))
SOLVE_AGAIN = Job(
    lambda a, y: OUR_KEPT(a).solve(y),
    {"kept pinv @ y": lambda a, y: THEIR_KEPT(a) @ y},
    weights_error(0),
    lambda m, n: 2 * m * n,
)
PINVH = replace(symmetric_pinv(), ours=lambda a, y: pinvkit.pinvh(a))
R_ONLY = Job(
    lambda a, y: pinvkit.qr(a, mode="r"),
    {
        "numpy.qr": lambda a, y: np.linalg.qr(a, "r"),
        "geqrt": lambda a, y: np.triu(lapack.dgeqrt(min(32, *a.shape), a)[0][: a.shape[1]]),
    },
    lambda a, y, r: relative(r.T @ r - a.T @ a, a.T @ a),
    qr_flops,
)
PIVOTED = replace(
    jobs.qr(),
    ours=lambda a, y: pinvkit.qr(a, pivoting=True),
    peers={"scipy.qr pivoted": lambda a, y: sl.qr(a, mode="economic", pivoting=True)},
    error=lambda a, y, factors: relative(factors[0] @ factors[1] - a[:, factors[2]], a),
)
VALUES = Job(
    lambda a, y: pinvkit.svd(a, compute_uv=False),
    {"numpy.svd": lambda a, y: np.linalg.svd(a, compute_uv=False)},
    lambda a, y, s: relative(s - np.linalg.svd(a, compute_uv=False), s),
    lambda m, n: min(4 * m * n * n - 4 * n**3 / 3, 2 * m * n * n + 2 * n**3),
)
# SciPy's inv has a path of its own for such matrices.
INVERSE = with_peers(jobs.CHOLESKY_INVERSE, scipy_inv=lambda a, y: sl.inv(a, assume_a="pos"))
NULL_SPACE = Job(
    lambda a, y: pinvkit.null_space(a),
    {"scipy.null_space": null_space_by_scipy},
    lambda a, y, z: relative(a @ z, a),
    gram_flops,
)
# NumPy has no such function. The nearest is pivoted QR, which finds the dependent columns too.
DIAGNOSE = replace(
    rank(),
    ours=lambda a, y: pinvkit.diagnose(a).rank,
    peers={"scipy.qr pivoted": rank_by_pivoting},
)
FIT = Job(
    fit_by_pinvkit,
    {"scikit-learn": fit_by_scikit_learn},
    lambda table, y, model: abs((model.predict(table) - y) @ table["u"]) / norm(y) ** 2,
    gram_flops,
)
