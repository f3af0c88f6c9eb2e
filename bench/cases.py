"""What is timed: for each case an input, our call, the peers' calls and a measure of error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy.linalg as sl
import scipy.sparse
from numpy.linalg import norm
from scipy.linalg import lapack

import pinvkit
from pinvkit.study import designs

OURS = "pinvkit"
Call = Callable[..., Any]


@dataclass(frozen=True)
class Job:
    """Every call takes (a, y). `flops` is the least that a usual algorithm needs, from (m, n)."""

    ours: Call
    peers: dict[str, Call]
    error: Callable[[Any, Any, Any], float]
    flops: Callable[[int, int], float]
    writes: bool = False  # a result as large as the input


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[np.random.Generator], Any]
    job: Job
    packed: bool = False  # so few flops that memory is the limit

    @lru_cache(maxsize=1)  # noqa: B019
    def problem(self) -> tuple[Any, Any]:
        rng = np.random.default_rng(0)
        a = self.make(rng)
        return a, rng.standard_normal(a.shape[-2] if a.ndim > 2 else a.shape[0])

    def __hash__(self) -> int:
        return hash(self.name)


def relative(difference: Any, reference: Any) -> float:
    return float(norm(difference) / norm(reference))


def penrose_error(a: Any, y: Any, p: Any) -> float:
    """The larger of |A P A - A| / |A| and the asymmetry of the small projector."""
    a, p = a.astype(np.result_type(a, float)), p.astype(np.result_type(p, float))
    if a.shape[-2] < a.shape[-1]:
        a, p = a.swapaxes(-1, -2), p.swapaxes(-1, -2)
    projector = p @ a
    asymmetry = relative(projector - projector.conj().swapaxes(-1, -2), projector)
    return max(relative(a @ projector - a, a), asymmetry)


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


def pinv(method: str = "auto") -> Job:
    peers = {"numpy.pinv": lambda a, y: np.linalg.pinv(a), "scipy.pinv": lambda a, y: sl.pinv(a)}
    return Job(
        lambda a, y: pinvkit.pinv(a, method=method),
        peers,
        penrose_error,
        lambda m, n: 3 * m * n * n - (m < 1.5 * n) * n**3,
        writes=True,
    )


def by_formula(a: Any, y: Any) -> Any:
    gram = (a.T @ a).toarray() if scipy.sparse.issparse(a) else a.T @ a
    return np.linalg.solve(gram + 1e-8 * np.eye(len(gram)), a.T @ y)


def by_gelsy(a: Any, y: Any) -> Any:
    return sl.lstsq(a, y, max(a.shape) * np.finfo(float).eps, lapack_driver="gelsy")[0]


def gram_flops(m: int, n: int) -> float:
    return m * n * n + n**3 / 3


def qr_flops(m: int, n: int) -> float:
    return 2 * m * n * n - 2 * n**3 / 3


def qr(method: str) -> Job:
    peers = {
        "numpy.qr": lambda a, y: np.linalg.qr(a),
        "scipy.qr": lambda a, y: sl.qr(a, mode="economic"),
    }
    return Job(
        lambda a, y: pinvkit.qr(a, method=method),
        peers,
        lambda a, y, f: relative(f[0] @ f[1] - a, a),
        lambda m, n: 2 * qr_flops(m, n),
        writes=True,
    )


def by_gejsv(a: Any, y: Any) -> Any:
    s, u, v, work, *_ = lapack.dgejsv(a)
    return u, s * work[0] / work[1], v.T


SVD_PEERS = {
    "gejsv": by_gejsv,
    "gesvd": lambda a, y: sl.svd(a, False, lapack_driver="gesvd"),
    "gesdd": lambda a, y: np.linalg.svd(a, False),
}


def svd(method: str, peer: str) -> Job:
    return Job(
        lambda a, y: pinvkit.svd(a, method=method),
        {peer: SVD_PEERS[peer]},
        lambda a, y, f: relative((f[0] * f[1]) @ f[2] - a, a),
        lambda m, n: 4 * m * n * n + 4 * n**3,
        writes=True,
    )


def fit_by_pinvkit(table: Any, y: Any) -> Any:
    from pinvkit.regression import LinearRegression

    return LinearRegression().fit(table, y)


def fit_by_scikit_learn(table: Any, y: Any) -> Any:
    from sklearn import compose, linear_model, pipeline, preprocessing

    factors = preprocessing.OneHotEncoder(), list(table.select_dtypes("category"))
    encoder = compose.make_column_transformer(factors, remainder="passthrough")
    return pipeline.make_pipeline(encoder, linear_model.LinearRegression()).fit(table, y)


LSTSQ = Job(
    lambda a, y: pinvkit.lstsq(a, y).x,
    {"gelsd": lambda a, y: np.linalg.lstsq(a, y)[0], "gelsy": by_gelsy},
    weights_error(0),
    gram_flops,
)
NORMAL = Job(pinvkit.solve_normal, {"X.T @ X": by_formula}, weights_error(1e-8), gram_flops)
# NumPy's BLAS threads are still spinning after the product when the next call starts.
THEN_PRODUCT = Job(
    lambda a, y: pinvkit.pinv(a) @ y,
    {
        "numpy.pinv": lambda a, y: np.linalg.pinv(a) @ y,
        "scipy.pinv": lambda a, y: sl.pinv(a) @ y,
    },
    weights_error(0),
    pinv().flops,
    writes=True,
)
R_ONLY = Job(
    lambda a, y: pinvkit.qr(a, mode="r"),
    {
        "numpy.qr": lambda a, y: np.linalg.qr(a, "r"),
        "geqrt": lambda a, y: np.triu(lapack.dgeqrt(min(32, *a.shape), a)[0][: a.shape[1]]),
    },
    lambda a, y, r: relative(r.T @ r - a.T @ a, a.T @ a),
    qr_flops,
)
CHOLESKY = Job(
    lambda a, y: pinvkit.cholesky(a),
    {
        "numpy.cholesky": lambda a, y: np.linalg.cholesky(a),
        "scipy.cholesky": lambda a, y: sl.cholesky(a, lower=True),
    },
    lambda a, y, factor: relative(factor @ factor.T - a, a),
    lambda m, n: n**3 / 3,
)
INVERSE = Job(
    lambda a, y: pinvkit.cholesky_inverse(a),
    {
        "numpy.inv": lambda a, y: np.linalg.inv(a),
        "scipy.inv": lambda a, y: sl.inv(a, assume_a="pos"),
    },
    penrose_error,
    lambda m, n: n**3,
)
RANK = Job(
    lambda a, y: pinvkit.matrix_rank(a),
    {"numpy.matrix_rank": lambda a, y: np.linalg.matrix_rank(a)},
    lambda a, y, rank: abs(rank - np.linalg.matrix_rank(a, rtol=1e-12)),
    gram_flops,
)
# SciPy's null_space of the matrix itself forms an m x m factor, so it gets R.
NULL_SPACE = Job(
    lambda a, y: pinvkit.null_space(a),
    {"qr, null_space": lambda a, y: sl.null_space(np.linalg.qr(a, "r"), 1e-12)},
    lambda a, y, z: relative(a @ z, a),
    gram_flops,
)
DIAGNOSE = Job(
    lambda a, y: pinvkit.diagnose(a).rank,
    {"numpy.matrix_rank": RANK.peers["numpy.matrix_rank"]},
    RANK.error,
    gram_flops,
)
FIT = Job(
    fit_by_pinvkit,
    {"scikit-learn": fit_by_scikit_learn},
    lambda table, y, model: abs((model.predict(table) - y) @ table["u"]) / norm(y) ** 2,
    gram_flops,
)


def one_hot(rows: int, *levels: int, order: str = "C") -> Call:
    return lambda rng: np.asarray(designs.one_hot(rows, levels, numeric=4, skew=0.5).X, order=order)


def normal(*shape: int, dtype: type = float) -> Call:
    if dtype is complex:
        return lambda rng: rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    return lambda rng: rng.standard_normal(shape).astype(dtype)


def graded(rows: int, cols: int, condition: float, rank: int | None = None) -> Call:
    return lambda rng: designs.conditioned(rows, cols, condition, rank=rank).X


def definite(rng: np.random.Generator, n: int) -> Any:
    b = rng.standard_normal((3 * n, n))
    return b.T @ b


def table(rng: np.random.Generator, rows: int = 1_000_000) -> Any:
    import pandas as pd

    factors = {f"f{k}": pd.Categorical(rng.integers(k, size=rows)) for k in (15, 80, 400)}
    return pd.DataFrame({"u": rng.random(rows), "v": rng.random(rows), **factors})


def sparse(rng: np.random.Generator, rows: int = 1_000_000) -> Any:
    places = [(np.arange(rows), rng.integers(k, size=rows)) for k in (15, 80, 400)]
    factors = [scipy.sparse.csr_array((np.ones(rows), place)) for place in places]
    return scipy.sparse.hstack([np.c_[np.ones(rows), rng.random((rows, 3))], *factors], "csr")


def people(rng: np.random.Generator) -> Any:
    return designs.people().X


LARGE, LEVELS = one_hot(100_000, 5, 10, 30, 50), one_hot(20_000, 15, 80, 400)
TALL, ILL = normal(100_000, 100), graded(100_000, 100, 1e10)
SMALL, SQUARE = normal(200, 13), normal(1000, 1000)
NAMED = [method for method in pinvkit.METHODS if method != "auto"]

CASES = [
    Case("pinv one-hot 200x13", people, pinv()),
    Case("pinv one-hot 5000x50", one_hot(5000, 5, 10, 30), pinv(), packed=True),
    Case("pinv one-hot 100000x100", LARGE, pinv(), packed=True),
    Case("pinv one-hot 20000x500", LEVELS, pinv(), packed=True),
    Case(
        "pinv one-hot 100000x100 F", one_hot(100_000, 5, 10, 30, 50, order="F"), pinv(), packed=True
    ),
    *[Case(f"pinv {name} one-hot 200x13", people, pinv(name)) for name in NAMED],
    *[
        Case(f"pinv {name} one-hot 100000x100", LARGE, pinv(name), packed=name == "cholesky")
        for name in NAMED
    ],
    Case("pinv 4x4", normal(4, 4), pinv()),
    Case("pinv 100x100", normal(100, 100), pinv()),
    Case("pinv 1000x1000", SQUARE, pinv()),
    Case("pinv 1000x1000 rank 600", graded(1000, 1000, 1e3, 600), pinv()),
    Case("pinv 100000x100", TALL, pinv()),
    Case("pinv 100000x100 cond 1e10", ILL, pinv()),
    Case("pinv 20000x100 cond 1e6, @ y", graded(20_000, 100, 1e6), THEN_PRODUCT),
    Case("pinv 100x100000", normal(100, 100_000), pinv()),
    Case("pinv float32 100000x100", normal(100_000, 100, dtype=np.float32), pinv()),
    Case("pinv complex 20000x100", normal(20_000, 100, dtype=complex), pinv()),
    Case("pinv stack 20000x6x6", normal(20_000, 6, 6), pinv()),
    Case("pinv stack 1000x100x12", normal(1000, 100, 12), pinv()),
    Case("lstsq one-hot 200x13", people, LSTSQ),
    Case("lstsq one-hot 100000x100", LARGE, LSTSQ, packed=True),
    Case("lstsq 100000x100", TALL, LSTSQ),
    Case("lstsq 100000x100 cond 1e10", ILL, LSTSQ),
    Case("lstsq 1000x1000", SQUARE, LSTSQ),
    Case("solve_normal one-hot 200x13", people, NORMAL),
    Case("solve_normal one-hot 100000x100", LARGE, NORMAL, packed=True),
    Case("solve_normal one-hot 20000x500", LEVELS, NORMAL, packed=True),
    Case("solve_normal 100000x100", TALL, NORMAL),
    Case("solve_normal 1000000x12", normal(1_000_000, 12), NORMAL),
    Case("solve_normal CSR 1000000x499", sparse, NORMAL, packed=True),
    *[Case(f"qr {name} 200x13", SMALL, qr(name)) for name in ("householder", "mgs", "givens")],
    *[Case(f"qr {name} 100000x100", TALL, qr(name)) for name in ("householder", "mgs", "givens")],
    Case("qr householder 1000x1000", SQUARE, qr("householder")),
    Case("qr R only 100000x100", TALL, R_ONLY),
    Case("svd jacobi 200x13", SMALL, svd("jacobi", "gejsv")),
    Case("svd jacobi 100000x100", TALL, svd("jacobi", "gejsv")),
    Case("svd jacobi 500x500", normal(500, 500), svd("jacobi", "gejsv")),
    Case("svd jacobi 500x500, gesdd", normal(500, 500), svd("jacobi", "gesdd")),
    Case("svd golub_reinsch 200x13", SMALL, svd("golub_reinsch", "gesvd")),
    Case("svd golub_reinsch 500x500", normal(500, 500), svd("golub_reinsch", "gesvd")),
    Case("svd golub_reinsch 500x500, gesdd", normal(500, 500), svd("golub_reinsch", "gesdd")),
    Case("svd qr_svd 200x13", SMALL, svd("qr_svd", "gesdd")),
    Case("svd qr_svd 100000x100", TALL, svd("qr_svd", "gesdd")),
    *[Case(f"cholesky {n}x{n}", partial(definite, n=n), CHOLESKY) for n in (16, 1000)],
    *[Case(f"cholesky_inverse {n}x{n}", partial(definite, n=n), INVERSE) for n in (16, 100, 1000)],
    Case("matrix_rank one-hot 200x13", people, RANK),
    Case("matrix_rank one-hot 100000x100", LARGE, RANK, packed=True),
    Case("null_space one-hot 200x13", people, NULL_SPACE),
    Case("null_space one-hot 100000x100", LARGE, NULL_SPACE, packed=True),
    Case("diagnose one-hot 100000x100", LARGE, DIAGNOSE, packed=True),
    Case("fit table 1000000 rows, 495 levels", table, FIT, packed=True),
]
