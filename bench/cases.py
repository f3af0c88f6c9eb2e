"""What the report times: for each case an input, and the job that is run on it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import scipy.sparse
from more_jobs import (
    DIAGNOSE,
    FIT,
    INVERSE,
    LSTSQ,
    NORMAL,
    NULL_SPACE,
    R_ONLY,
    SOLVE_AGAIN,
    THEN_PRODUCT,
    VALUES,
    rank,
    symmetric_pinv,
)

import pinvkit
from pinvkit.study import designs
from pinvkit.study.jobs import CHOLESKY, Job, lstsq, pinv, qr, svd

OURS = "pinvkit"
Call = Callable[..., Any]


@dataclass(frozen=True)
class Case:
    name: str
    make: Callable[[np.random.Generator], Any]
    job: Job
    packed: bool = False  # so few flops that memory is the limit
    targets: int = 1
    truncated: bool = False  # by a cut with no gap, so the target is put in the range

    @property
    def tolerance(self) -> float:
        """On our error. What is kept just above a cut magnifies the rounding of the check."""
        return 0.1 if self.truncated else 1e-4

    @lru_cache(maxsize=1)  # noqa: B019
    def problem(self) -> tuple[Any, Any]:
        rng = np.random.default_rng(0)
        a = self.make(rng)
        if self.truncated:
            return a, a @ rng.standard_normal(a.shape[1])
        rows = a.shape[-2]
        return a, rng.standard_normal(rows if self.targets == 1 else (rows, self.targets))

    def __hash__(self) -> int:
        return hash(self.name)


def one_hot(rows: int, *levels: int, order: str = "C") -> Call:
    return lambda rng: np.asarray(designs.one_hot(rows, levels, numeric=4, skew=0.5).X, order=order)


def normal(*shape: int, dtype: type = float) -> Call:
    if dtype is complex:
        return lambda rng: rng.standard_normal(shape) + 1j * rng.standard_normal(shape)
    return lambda rng: rng.standard_normal(shape).astype(dtype)


def graded(rows: int, cols: int, condition: float, rank: int | None = None) -> Call:
    return lambda rng: designs.conditioned(rows, cols, condition, rank=rank).X


def definite(rng: np.random.Generator, n: int, rank: int | None = None) -> Any:
    """A covariance, which is singular if it is given a rank."""
    b = rng.standard_normal((rank or 3 * n, n))
    return b.T @ b


def blur(n: int, width: float) -> Call:
    """A Gaussian kernel on [0, 1]: symmetric, with no gap in its spectrum."""
    return lambda rng: np.exp(-np.square(np.subtract.outer(*[np.arange(n) / (n * width)] * 2)))


def singular_stack(rng: np.random.Generator) -> Any:
    free = rng.standard_normal((5000, 8, 3))
    return np.concatenate([free, free[..., :2].sum(-1, keepdims=True)], axis=-1)


def stamped(rng: np.random.Generator, rows: int = 300) -> Any:
    """Far more features than rows, and seconds since 1970 among them."""
    x = designs.one_hot(rows, (rows // 2, rows - 10), numeric=4000).X
    return np.column_stack([x, rng.integers(1_700_000_000, 1_730_000_000, rows)])


def table(
    rng: np.random.Generator, rows: int = 1_000_000, levels: tuple[int, ...] = (15, 80, 400)
) -> Any:
    import pandas as pd

    factors = {f"f{k}": pd.Categorical(rng.integers(k, size=rows)) for k in levels}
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
GAPLESS = graded(1000, 1000, 1e18)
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
    # The Gram matrix and the tall QRs skip the zeros. Only bidiagonalisation does dense arithmetic.
    *[
        Case(f"pinv {name} one-hot 100000x100", LARGE, pinv(name), packed=name != "golub_reinsch")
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
    Case("svd jacobi 200x13", SMALL, svd("jacobi")),
    Case("svd jacobi 100000x100", TALL, svd("jacobi")),
    Case("svd jacobi 500x500", normal(500, 500), svd("jacobi")),
    Case("svd jacobi 500x500, gesdd", normal(500, 500), svd("jacobi", "numpy.svd")),
    Case("svd golub_reinsch 200x13", SMALL, svd("golub_reinsch")),
    Case("svd golub_reinsch 500x500", normal(500, 500), svd("golub_reinsch")),
    Case("svd golub_reinsch 500x500, gesdd", normal(500, 500), svd("golub_reinsch", "numpy.svd")),
    Case("svd qr_svd 200x13", SMALL, svd("qr_svd")),
    Case("svd qr_svd 100000x100", TALL, svd("qr_svd")),
    *[Case(f"cholesky {n}x{n}", partial(definite, n=n), CHOLESKY) for n in (16, 1000)],
    *[Case(f"cholesky_inverse {n}x{n}", partial(definite, n=n), INVERSE) for n in (16, 100, 1000)],
    Case("matrix_rank one-hot 200x13", people, rank()),
    Case("matrix_rank one-hot 100000x100", LARGE, rank(), packed=True),
    Case("null_space one-hot 200x13", people, NULL_SPACE),
    Case("null_space one-hot 100000x100", LARGE, NULL_SPACE, packed=True),
    Case("diagnose one-hot 100000x100", LARGE, DIAGNOSE, packed=True),
    Case("fit table 1000000 rows, 495 levels", table, FIT, packed=True),
    Case("pinv no gap 1000x1000", GAPLESS, pinv(), truncated=True),
    Case("pinv no gap 60x40", graded(60, 40, 1e18), pinv(), truncated=True),
    Case("pinv no gap 1000x1000 rcond 1e-6", GAPLESS, pinv(rcond=1e-6), truncated=True),
    Case("pinv blur 800x800", blur(800, 0.03), symmetric_pinv(), truncated=True),
    Case("pinv covariance 1000x1000", partial(definite, n=1000), symmetric_pinv()),
    Case(
        "pinv covariance 1000x1000 rank 600",
        partial(definite, n=1000, rank=600),
        symmetric_pinv(hermitian=True),
    ),
    Case("pinv singular stack 5000x8x4", singular_stack, pinv()),
    Case("pinv 300x4442 with a timestamp", stamped, pinv()),
    Case("lstsq no gap 1000x1000", GAPLESS, lstsq(), truncated=True),
    Case("lstsq blur 800x800 rcond 1e-3", blur(800, 0.005), lstsq(1e-3), truncated=True),
    Case("lstsq 2000x100 cond 1e8, 2000 targets", graded(2000, 100, 1e8), lstsq(), targets=2000),
    Case("lstsq 20000x100, 500 targets", normal(20_000, 100), lstsq(), targets=500),
    Case("lstsq complex 600x600", normal(600, 600, dtype=complex), lstsq()),
    Case("matrix_rank no gap 1000x1000", GAPLESS, rank(), truncated=True),
    *[Case(f"svd {n}x{n}", normal(n, n), svd()) for n in (1000, 2000)],
    Case("svd values 1000x1000", SQUARE, VALUES),
    Case("null_space 10x3000", normal(10, 3000), NULL_SPACE),
    Case("diagnose 1000x500 cond 1e6", graded(1000, 500, 1e6), DIAGNOSE),
    Case("solve again one-hot 100000x100", LARGE, SOLVE_AGAIN, packed=True),
    Case("solve again 100000x100", TALL, SOLVE_AGAIN),
]
