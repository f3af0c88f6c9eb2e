"""How much memory a call takes, what it gives back, and the jobs that it refuses."""

import gc
import re
import sys
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse
from support import exact, ratios
from support.matrices import METHODS
from support.processes import run_python
from threadpoolctl import threadpool_limits

import pinvkit
from pinvkit import lstsq, pinv, solve_normal
from pinvkit._analysis import analyse
from pinvkit._core.base import memory
from pinvkit.study import designs

THREADS = 2
SQUARES = 16  # n x n arrays allowed to each thread


@contextmanager
def tracing():
    """The core allocates through Python's raw allocator, so tracemalloc sees it."""
    tracemalloc.start()
    try:
        yield
    finally:
        tracemalloc.stop()


def peak_bytes(function, *arguments):
    _holder = analyse(np.eye(2))  # of the block kept from earlier calls, which would hide the need
    with threadpool_limits(THREADS), tracing():
        function(*arguments)
        return tracemalloc.get_traced_memory()[1]


def test_tracemalloc_sees_the_core(rng):
    # This method works on a whole copy, and returns almost nothing.
    x = rng.random((40_000, 20))
    assert peak_bytes(lambda: pinvkit.svd(x, method="golub_reinsch", compute_uv=False)) >= x.nbytes


@pytest.mark.parametrize("rows", [100_000, pytest.param(1_000_000, marks=pytest.mark.large)])
@pytest.mark.parametrize("kind", ["one-hot", "dense", "ill-conditioned"])
@pytest.mark.parametrize("order", "CF")
def test_a_tall_job_adds_a_quarter_at_most(rng, rows, kind, order):
    x = designs.one_hot(rows, (7, 15, 25)).X if kind == "one-hot" else rng.random((rows, 50))
    if kind == "ill-conditioned":
        x[:, 1] = x[:, 0] + 1e-8 * x[:, 1]
    x, y = np.asarray(x, order=order), rng.random(rows)
    allowed = x.nbytes / 4 + THREADS * SQUARES * 8 * x.shape[1] ** 2
    assert peak_bytes(lstsq, x, y) <= allowed
    assert peak_bytes(solve_normal, x, y) <= allowed
    assert peak_bytes(pinv, x) <= x.nbytes + allowed


@pytest.mark.parametrize("shape", [(50_000, 200), (200, 50_000)])
@pytest.mark.parametrize("solver", [lstsq, solve_normal])
def test_sparse_input_is_never_dense_whole(rng, shape, solver):
    x = scipy.sparse.random_array(shape, density=0.01, format="csr", random_state=rng)
    assert peak_bytes(solver, x, rng.random(shape[0])) < 8 * np.prod(shape) / 2


@pytest.mark.parametrize("second_row", [0, 1])
def test_wide_sparse_input_with_a_timestamp_stays_sparse(rng, second_row):
    x = scipy.sparse.random_array((200, 100_000), density=1e-3, format="csr", random_state=rng)
    x = x[[0, second_row, *range(2, 200)]]
    x = scipy.sparse.hstack([x, 1.7e18 + 1e16 * rng.random((200, 1))], format="csr")
    y = rng.standard_normal(200)
    assert peak_bytes(lstsq, x, y) < 8 * np.prod(x.shape) / 4
    assert ratios.error(x @ lstsq(x, y).x, y, 1e3) < ratios.FITTED_THRESHOLD


@pytest.mark.parametrize("name", ["lstsq", "solve_normal", "pinv", "matrix_rank", "null_space"])
def test_half_a_million_columns_are_refused_with_the_size(name):
    x = scipy.sparse.diags_array([2.5, 0.5], offsets=[0, -1], shape=(1_000_000, 500_000)).tocsr()
    arguments = (x, np.ones(x.shape[0])) if name in ("lstsq", "solve_normal") else (x,)
    with pytest.raises(MemoryError, match="500,000") as caught:
        getattr(pinvkit, name)(*arguments)
    needed = re.search(r"needs about ([\d,.]+) GiB", str(caught.value))[1]
    assert float(needed.replace(",", "")) >= 8 * 500_000**2 / 2**30


@pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce RLIMIT_AS")
def test_a_memory_cap_is_respected():
    code = """
        import resource
        import numpy as np, scipy.sparse, pinvkit

        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        for cols in (500_000, 12_000):
            try:
                x = scipy.sparse.diags_array([2.5, 0.5], offsets=[0, -1], shape=(2 * cols, cols))
                pinvkit.lstsq(x, np.ones(2 * cols))
            except MemoryError as error:
                print(error)
        print(pinvkit.lstsq([[2], [2]], [4, 8]).x.round(12))
    """
    *refusals, answer = run_python(code, OMP_NUM_THREADS="1").splitlines()
    assert len(refusals) == 2
    assert all(re.search(r"needs about .* GiB, but only 1\.\d GiB", line) for line in refusals)
    assert answer == "[3.]"


def test_a_hundred_thousand_calls_do_not_grow(rng):
    x, y, near = rng.random((6, 3)), rng.random(6), designs.conditioned(6, 3, 1e11).X
    bad = np.where(x == x.max(), np.nan, x)
    good = [lambda m=m: pinv(x, method=m) for m in METHODS]
    good += [lambda: lstsq(x, y), lambda: solve_normal(x.T, y[:3]), lambda: lstsq(near, y)]
    good += [lambda: pinvkit.qr(x), lambda: pinvkit.svd(x), lambda: pinvkit.matrix_rank(x)]
    good += [lambda: pinv(x.T), lambda: pinvkit.cholesky(np.eye(2))]
    failing = [lambda: pinv(bad), lambda: lstsq(bad, y), lambda: pinv(near, method="cholesky")]
    failing += [lambda: pinvkit.cholesky(-np.eye(2))]

    def memory_after(calls):
        rounds, failures = calls // len(good + failing), 0
        for call in (good + failing) * rounds:
            try:
                call()
            except ValueError:
                failures += 1
        assert failures == rounds * len(failing)
        gc.collect()
        return tracemalloc.get_traced_memory()[0], sys.getrefcount(x), sys.getrefcount(bad)

    with tracing():
        (before, *references), (after, *now) = memory_after(2000), memory_after(100_000)
    # Each kind of call is made 5,000 times, so a leak of the smallest object would be 80,000 bytes.
    assert after - before < 40_000
    assert now == references


@pytest.mark.large
def test_more_than_two_to_the_31_elements(rng):
    block, repeats = rng.integers(0, 256, (1024, 16), np.uint8), 2**17 + 64
    block[:, -1] = 0
    targets = rng.standard_normal(1024)
    x, y = np.tile(block, (repeats, 1)), np.tile(targets, repeats)
    x[-1024:, -1] = 1  # seen only beyond element 2 ** 31
    y[-1024:] += 5
    assert x.size - block.size > 2**31
    # Equal rows are one row with a weight.
    weights = np.repeat([repeats - 1, 1], 1024)
    truth = exact.solution(x[-2048:], y[-2048:], weights=weights)
    result = lstsq(x, y)
    assert result.rank == 16
    assert exact.digits(result.x, truth) >= 12


@pytest.mark.parametrize("shape", [(1030, 1030), (150, 8000)])
@pytest.mark.parametrize("name", ["pinv", "solve_normal", "diagnose", "pivoted qr"])
def test_the_check_counts_all_that_the_hungriest_jobs_take(rng, monkeypatch, shape, name):
    m, n = shape
    x = (rng.standard_normal((m, m)) * np.logspace(0, -20, m)) @ rng.standard_normal((m, n))
    x *= np.logspace(0, 7, n) if m < n else 1
    call = {
        "solve_normal": lambda: solve_normal(x, x[:, 0], 1.0),
        "pivoted qr": lambda: pinvkit.qr(x, pivoting=True),
    }.get(name, lambda: getattr(pinvkit, name)(x))
    counted = []
    monkeypatch.setattr(memory, "require", lambda doubles, *_: counted.append(8 * doubles))
    assert peak_bytes(call) <= max(counted)
