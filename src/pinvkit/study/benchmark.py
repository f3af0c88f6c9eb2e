"""Time every pseudo-inverse method and factorisation beside NumPy and SciPy, on this machine."""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from html import escape
from itertools import groupby
from textwrap import fill

import numpy as np
import scipy

from pinvkit._core.base import blas_threads, cpu
from pinvkit._inputs import Array, MatrixLike
from pinvkit._methods import METHODS, QR_METHODS
from pinvkit.study import designs, extras, jobs, measures, tables
from pinvkit.study.jobs import Call, Job
from pinvkit.study.matrices import design_matrix
from pinvkit.study.textbook import SVD_METHODS

COPIES = 12  # of X, at the peak
SHIFT = 1e-6  # on the diagonal of the scaled Gram matrix, which makes it positive definite
ON_THE_MATRIX = {
    "pinv": {method: jobs.pinv(method) for method in METHODS},
    "lstsq": {"auto": jobs.lstsq()},
    "qr": {method: jobs.qr(method) for method in QR_METHODS},
    "svd": {method: jobs.svd(method) for method in ("auto", *SVD_METHODS)},
}
ON_ITS_GRAM = {
    "cholesky": {"pinvkit": jobs.CHOLESKY},
    "cholesky_inverse": {"pinvkit": jobs.CHOLESKY_INVERSE},
}
KEY = (
    "speed: the time of the fastest NumPy or SciPy call for the task, over this one's. error: a "
    "relative residual, of APA = A and the smaller projector for an inverse, of X'(y - Xw) = 0 for "
    "lstsq, and of the product of the factors otherwise. The Cholesky pair works on the Gram "
    f"matrix of the scaled columns, plus {SHIFT:g} I."
)


@dataclass(frozen=True)
class Timing:
    """One call on one matrix. The numbers are None if it raised, and `refusal` has the message.

    Attributes
    ----------
    matrix, task, method : str
    is_peer : bool
        Whether it is NumPy's or SciPy's.
    seconds, error : float
    """

    matrix: str
    task: str
    method: str
    is_peer: bool
    seconds: float | None = None
    error: float | None = None
    refusal: str = ""


@dataclass(frozen=True, repr=False)
class Benchmark:
    """What `bench` returns. It prints as a table. Iterate over it for each `Timing`."""

    timings: list[Timing]
    machine: str

    def __iter__(self) -> Iterator[Timing]:
        return iter(self.timings)

    def speed(self, timing: Timing) -> float | None:
        """The time of the fastest peer on the same matrix and task, over this one's."""
        rivals = [t for t in self if (t.matrix, t.task) == (timing.matrix, timing.task)]
        best = min((t.seconds for t in rivals if t.is_peer and t.seconds), default=None)
        return best / timing.seconds if best and timing.seconds else None

    def by_matrix(self) -> dict[str, list[Timing]]:
        return {name: list(group) for name, group in groupby(self, lambda t: t.matrix)}

    def records(self) -> list[dict[str, object]]:
        """A flat dict for each timing, with its speed."""
        return [asdict(timing) | {"speed": self.speed(timing)} for timing in self]

    def _cells(self, timing: Timing) -> list[str]:
        if timing.seconds is None:
            return ["refused", "-", "-"]
        speed = self.speed(timing)
        shown = "-" if speed is None else f"{speed:.{1 if speed >= 1 else 2}f}x"
        return [tables.duration(timing.seconds), shown, f"{timing.error:.0e}"]

    def _table(self) -> tables.Rows:
        groups = self.by_matrix()
        kinds, shapes = zip(*(name.split(" ", 1) for name in groups), strict=True)
        rows = [
            ["", "", *(cell for kind in kinds for cell in (kind, "", ""))],
            ["task", "method", *(cell for shape in shapes for cell in (shape, "speed", "error"))],
        ]
        for line in zip(*groups.values(), strict=True):
            rows.append([line[0].task, line[0].method, *(c for t in line for c in self._cells(t))])
        return rows

    def _notes(self) -> list[str]:
        return [f"{t.task} {t.method}, {t.matrix}: {t.refusal}" for t in self if t.refusal] + [KEY]

    def __repr__(self) -> str:
        notes = [fill(note, tables.WIDTH) for note in self._notes()]
        return "\n\n".join([self.machine, tables.as_text(self._table(), left=2), *notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"\n<p>{escape(note)}</p>" for note in self._notes())
        return f"<p>{escape(self.machine)}</p>\n{tables.as_html(self._table(), left=2)}{notes}"


def _usual_matrices() -> dict[str, Array]:
    rng = np.random.default_rng(0)
    return {
        "one-hot": designs.one_hot(20_000, (5, 10, 30, 50), numeric=4).X,
        "square": rng.standard_normal((400, 400)),
        "small": designs.people().X,
    }


def _definite(x: Array) -> Array:
    x = x if len(x) >= x.shape[1] else x.T
    lengths = measures.column_lengths(x)
    x = x / np.where(lengths, lengths, 1)
    return x.T @ x + SHIFT * np.eye(x.shape[1])


def _runs(kind: str, x: Array) -> Iterator[tuple[Timing, Job, Call, Array]]:
    matrix = f"{kind} {x.shape[0]}x{x.shape[1]}"
    for tasks, a in [(ON_THE_MATRIX, x), (ON_ITS_GRAM, _definite(x))]:
        for task, ours in tasks.items():
            for method, job in ours.items():
                yield Timing(matrix, task, method, False), job, job.ours, a
            peers = {name: call for job in ours.values() for name, call in job.peers.items()}
            for name, call in peers.items():
                yield Timing(matrix, task, name, True), job, call, a


def _time(blank: Timing, job: Job, call: Call, a: Array, budget: float) -> Timing:
    y = measures.probes(len(a))[:, 0].copy()
    try:
        seconds, result = measures.timed(partial(call, a, y), budget)
    except (ValueError, ArithmeticError) as error:  # a LinAlgError is a ValueError
        return replace(blank, refusal=str(error))
    if blank.is_peer:
        time.sleep(jobs.IDLE_SECONDS)
    with blas_threads.OneThread():  # which leaves no thread spinning
        return replace(blank, seconds=seconds, error=job.error(a, y, result))


def bench(
    X: MatrixLike | None = None, *, budget: float = 0.1, progress: bool | None = None
) -> Benchmark:
    """Time each method of `pinv`, `lstsq` and each factorisation, beside NumPy and SciPy.

    All run on as many threads as BLAS may use, and each is reported with its error.

    Parameters
    ----------
    X : (m, n) array_like, data frame or sparse matrix, optional
        Taken as in `compare`. By default there are three: tall and one-hot, square, and small.
    budget : float
        Each call is repeated until it has taken so many seconds, and its best time is kept.
    progress : bool, optional
        Show a progress bar. By default there is one if tqdm is installed.

    Returns
    -------
    Benchmark
        It prints as a table. ``pandas.DataFrame(result.records())`` holds every number.

    Examples
    --------
    >>> from pinvkit import study
    >>> result = study.bench(study.designs.people().X, budget=0.001, progress=False)
    >>> [t.method for t in result if t.task == "qr" and t.error < 1e-14]
    ['householder', 'mgs', 'givens', 'numpy.qr', 'scipy.qr']
    """
    if not 0 <= budget < np.inf:
        raise ValueError(f"budget must be finite and not negative, but it is {budget}")
    matrices = _usual_matrices() if X is None else {"yours": design_matrix(X, COPIES)[0]}
    with blas_threads.OneThread():
        runs = [run for kind, x in matrices.items() for run in _runs(kind, x)]
    with np.errstate(all="ignore"):
        timings = [_time(*run, budget) for run in extras.with_progress(runs, "bench", progress)]
    threads = blas_threads.allowed()
    machine = f"{threads} thread{'s' * (threads > 1)}, {cpu.level()}"
    return Benchmark(timings, f"{machine}; NumPy {np.__version__}, SciPy {scipy.__version__}")
