"""The kinds of call that the sweep times: each public function on each kind of matrix it takes."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import cases
import more_jobs
import numpy as np
import scipy.sparse

import pinvkit
from pinvkit.study import jobs
from pinvkit.study.jobs import Job

# A label, the matrix from a generator, and for each call its job and its number of targets.
Calls = dict[str, tuple[Job, int]]
Kind = tuple[str, Callable[[np.random.Generator], Any], Calls]

SHAPES = {
    "small": {"tall": (60, 8), "square": (16, 16), "wide": (8, 60)},
    "medium": {"tall": (2000, 50), "square": (130, 130), "wide": (50, 1000)},
    "large": {"tall": (12_000, 100), "square": (500, 500), "wide": (100, 2000)},
}
STACKED = {"tall": (8, 4), "square": (6, 6), "wide": (4, 8)}
COUNTS = {"small": 10, "medium": 300, "large": 5000}  # of the matrices in a stack
CUT = 1e-6


def single(**named: Job) -> Calls:
    return {name.replace("_cut", " cutoff"): (job, 1) for name, job in named.items()}


def only(job: Job, prefix: str) -> Job:
    return replace(job, peers={k: call for k, call in job.peers.items() if k.startswith(prefix)})


def densified(job: Job) -> Job:
    """The peers must make sparse input dense, and that is part of their time."""
    peers = {name: lambda a, y, f=f: f(a.toarray(), y) for name, f in job.peers.items()}
    return replace(job, peers=peers)


# SciPy's pinv makes the same LAPACK call as NumPy's, so one of them is enough.
SOLVERS = single(pinv=only(jobs.pinv(), "numpy"), lstsq=jobs.lstsq(), matrix_rank=more_jobs.rank())
ANY_TYPE = SOLVERS | single(null_space=more_jobs.NULL_SPACE)
CUTOFFS = single(
    pinv_cut=only(jobs.pinv(rcond=CUT), "numpy"),
    lstsq_cut=jobs.lstsq(CUT),
    matrix_rank_cut=more_jobs.rank(CUT),
)
NORMAL = single(solve_normal=more_jobs.NORMAL)
TARGETS = {f"lstsq {count} targets": (jobs.lstsq(), count) for count in (8, 300)}
FACTORS = single(qr=jobs.qr(), svd=jobs.svd()) | {"svd values": (more_jobs.VALUES, 1)}
DIAGNOSE = single(diagnose=more_jobs.DIAGNOSE)
FULL_RANK_ONLY = {
    "lstsq weights": (more_jobs.WEIGHTED, 1),
    "qr R": (more_jobs.R_ONLY, 1),
    "qr pivoted": (more_jobs.PIVOTED, 1),
    "decompose": (replace(jobs.lstsq(), ours=lambda a, y: pinvkit.decompose(a).solve(y)), 1),
}
SYMMETRIC = single(
    pinv=only(more_jobs.symmetric_pinv(), "numpy"),
    pinv_cut=only(more_jobs.symmetric_pinv(CUT), "numpy"),
    pinvh=only(more_jobs.PINVH, "scipy.pinvh"),
    lstsq=jobs.lstsq(),
) | {"pinv hermitian": (only(more_jobs.symmetric_pinv(hermitian=True), "numpy.hermitian"), 1)}
DEFINITE = single(cholesky=jobs.CHOLESKY, cholesky_inverse=more_jobs.INVERSE)
SPARSE = NORMAL | {name: (densified(job), 1) for name, (job, _) in SOLVERS.items()}
FIT = single(fit=more_jobs.FIT)
STACKED_SOLVERS = {name: SOLVERS[name] for name in ("pinv", "matrix_rank")}
STACKS = STACKED_SOLVERS | single(qr=only(jobs.qr(), "numpy"), svd=jobs.svd())
STACKS |= {"pinv cutoff": CUTOFFS["pinv cutoff"], "svd values": FACTORS["svd values"]}
ON_STACKS = {name: (only(job, "numpy"), 1) for name, (job, _) in DEFINITE.items()}


def low_rank(rng: np.random.Generator, shape: tuple[int, ...], dtype: type = float) -> Any:
    *stack, m, n = shape
    rank = min(m, n) // 2
    left, right = (cases.normal(*stack, *s, dtype=dtype)(rng) for s in [(m, rank), (rank, n)])
    return left @ right


def complex_graded(rng: np.random.Generator, m: int, n: int) -> Any:
    count = min(m, n)
    u, v = (np.linalg.qr(cases.normal(k, count, dtype=complex)(rng)).Q for k in (m, n))
    return u * np.geomspace(1, 1e-18, count) @ v.T


def hermitian(rng: np.random.Generator, n: int, rank: int, dtype: type, signs: list[int]) -> Any:
    b = cases.normal(n, rank, dtype=dtype)(rng)
    half = (b * np.resize(signs, rank).astype(dtype)) @ b.conj().T
    return half + half.conj().T


def mostly_zero(rng: np.random.Generator, m: int, n: int, density: float = 0.05) -> Any:
    return rng.random((m, n)) * (rng.random((m, n)) < density) + np.eye(m, n)


def definite_stack(rng: np.random.Generator, shape: tuple[int, ...]) -> Any:
    b = rng.standard_normal(shape)
    return b @ b.swapaxes(-1, -2) + np.eye(shape[-1])


def general(m: int, n: int) -> Iterator[Kind]:
    full = cases.normal(m, n)
    everything = ANY_TYPE | CUTOFFS | FACTORS | DIAGNOSE
    yield "full", full, everything | NORMAL | TARGETS | FULL_RANK_ONLY
    yield "ill-conditioned", cases.graded(m, n, 1e8), SOLVERS | TARGETS | DIAGNOSE
    yield "low-rank", partial(low_rank, shape=(m, n)), everything | NORMAL
    yield "gapless", cases.graded(m, n, 1e18), everything
    yield "column-major", lambda rng: np.asfortranarray(full(rng)), SOLVERS
    yield "float32", cases.normal(m, n, dtype=np.float32), SOLVERS | FACTORS
    yield "integer", lambda rng: rng.integers(0, 9, (m, n)), SOLVERS
    yield "complex", cases.normal(m, n, dtype=complex), ANY_TYPE
    yield "complex64", lambda rng: cases.normal(m, n, dtype=complex)(rng).astype("F"), SOLVERS
    yield "complex low-rank", partial(low_rank, shape=(m, n), dtype=complex), SOLVERS
    yield "complex gapless", partial(complex_graded, m=m, n=n), SOLVERS | CUTOFFS
    yield "float32 gapless", lambda rng: cases.graded(m, n, 1e12)(rng).astype("f"), SOLVERS
    yield "mostly-zero", partial(mostly_zero, m=m, n=n), SOLVERS | NORMAL
    yield "sparse", lambda rng: scipy.sparse.csr_array(mostly_zero(rng, m, n)), SPARSE


def symmetric(n: int) -> Iterator[Kind]:
    yield "symmetric definite", partial(cases.definite, n=n), SYMMETRIC | DEFINITE
    yield "symmetric low-rank", partial(cases.definite, n=n, rank=n // 2), SYMMETRIC
    yield "symmetric indefinite", lambda rng: (b := rng.standard_normal((n, n))) + b.T, SYMMETRIC
    yield "symmetric gapless", cases.blur(n, 5 / n), SYMMETRIC
    for name, rank, dtype, signs in [
        ("symmetric indefinite low-rank", n // 2, float, [1, -1]),
        ("symmetric float32 low-rank", n // 2, np.float32, [1]),
        ("hermitian indefinite", n, complex, [1, -1]),
        ("hermitian low-rank", n // 2, complex, [1]),
    ]:
        yield name, partial(hermitian, n=n, rank=rank, dtype=dtype, signs=signs), SYMMETRIC


def by_kind() -> Iterator[Kind]:
    for size, shapes in SHAPES.items():
        for aspect, (m, n) in shapes.items():
            for name, make, calls in [*general(m, n), *(symmetric(n) if m == n else [])]:
                yield f"{size} {aspect} {m}x{n} {name}", make, calls
            shape = (COUNTS[size], *STACKED[aspect])
            label = f"{size} {aspect} {'x'.join(map(str, shape))} stack"
            yield f"{label} full", cases.normal(*shape), STACKS
            yield f"{label} low-rank", partial(low_rank, shape=shape), STACKS
            yield f"{label} complex", cases.normal(*shape, dtype=complex), STACKED_SOLVERS
            yield (
                f"{label} float32 low-rank",
                partial(low_rank, shape=shape, dtype=np.float32),
                STACKED_SOLVERS,
            )
        for n in (2, 3, 6):
            shape = COUNTS[size], n, n
            label = f"{size} square {'x'.join(map(str, shape))} stack"
            yield f"{label} definite", partial(definite_stack, shape=shape), STACKS | ON_STACKS
    for size, rows in [("small", 200), ("medium", 5000), ("large", 100_000)]:
        yield f"{size} tall {rows} table", partial(cases.table, rows=rows, levels=(3, 8, 20)), FIT


ROWS = [2, 7, 30, 128, 1000, 4096, 30_000, 262_144, 10_000_000]
COLUMNS = [1, 2, 3, 6, 16, 21, 64, 150, 512]
SIDES = [5, 20, 48, 128, 300, 1024, 3000]
ASPECTS = [0.2, 0.5, 0.9, 1, 1.4, 1.6, 2, 5]
DENSITIES = [0.01, 0.05, 0.15, 0.24, 0.26, 0.5]


def by_shape(most: float) -> Iterator[Kind]:
    """A few calls on a fine grid of shapes and densities, to find a badly placed switch-over."""
    calls = {name: SOLVERS[name] for name in ("pinv", "lstsq")}
    calls |= {"lstsq 8 targets": (jobs.lstsq(), 8), "lstsq weights": (more_jobs.WEIGHTED, 1)}
    shapes = {*product(ROWS, COLUMNS), *((round(n * r), n) for n, r in product(SIDES, ASPECTS))}
    for m, n in sorted(shapes):
        if m * n <= most and m * n * min(m, n) <= 1500 * most:
            yield f"{m}x{n}", cases.normal(m, n), calls
            if min(m, n) > 1 and m * n <= most / 4:
                yield f"{m}x{n} column-major", lambda rng, s=(n, m): rng.normal(size=s).T, calls
    for (m, n), density in product([(2000, 40), (30_000, 200)], DENSITIES):
        yield f"{m}x{n} {density:.0%}", partial(mostly_zero, m=m, n=n, density=density), calls


def named_methods(calls: Calls) -> Calls:
    """In place of the default calls, `pinv` by each named method, wherever that has a row."""
    if "pinv" not in calls:
        return {}
    pinv = calls["pinv"][0]
    return {f"pinv {m}": (replace(pinv, ours=jobs.pinv(m).ours), 1) for m in pinvkit.METHODS[1:]}
