"""The hold on BLAS always ends, whatever signals, forks and other threads do meanwhile."""

import os
import sys

import pytest
from support.processes import run_python
from threadpoolctl import threadpool_info

import pinvkit  # noqa: F401  (loads both libraries)
from pinvkit._core.base import blas_libraries

HELD = blas_libraries.find()[0]
HEAD = """
    import os, signal, threading, time
    import numpy as np
    from threadpoolctl import ThreadpoolController, threadpool_limits
    import pinvkit
    from pinvkit import study

    controller = ThreadpoolController().select(user_api="blas")
    limits = lambda: sorted(library.num_threads for library in controller.lib_controllers)
    x = np.random.default_rng(0).random((3000, 40))
    threadpool_limits(2)
    before = limits()
"""


def test_the_openblas_that_scipy_calls_is_found():
    shared = [i for i in threadpool_info() if i.get("threading_layer") == "pthreads"]
    assert sum(library.is_called for library in HELD) == bool(shared)


@pytest.mark.parametrize("call", ["pinvkit.pinv(x)", "study.compare(x[:50, :5], methods='auto')"])
def test_ctrl_c_at_any_moment(call):
    code = f"""
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    {call}
    for k in range(200):
        try:
            signal.setitimer(signal.ITIMER_REAL, 1e-4 + 3e-5 * k)
            for _ in range(20):
                {call}
            signal.setitimer(signal.ITIMER_REAL, 0)
        except KeyboardInterrupt:
            assert limits() == before
            print("heard")
    """
    assert run_python(HEAD + code).count("heard") > 100


@pytest.mark.skipif(len(HELD) < 2, reason="needs NumPy and SciPy each with its own OpenBLAS")
@pytest.mark.parametrize("limit", [1, 3])
def test_a_limit_set_during_a_call_is_kept_and_then_undone(limit):
    code = f"""
    def set_during_a_hold(number, frame):  # the core runs handlers while it works
        if not limiter and limits() == [1, 2]:
            limiter.append(threadpool_limits({limit}))

    limiter, large = [], np.random.default_rng(0).random((3000, 600))
    signal.signal(signal.SIGALRM, set_during_a_hold)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    while not limiter:
        pinvkit.qr(large, method="givens")
        large = np.vstack([large, large])
    signal.setitimer(signal.ITIMER_REAL, 0)
    print(limits())
    limiter[0].restore_original_limits()  # to what it saw, with the 1 of the hold
    pinvkit.pinv(x)
    print(limits())
    """
    assert run_python(HEAD + code).splitlines() == [f"[{limit}, {limit}]", "[2, 2]"]


def test_a_child_forked_during_a_comparison_can_compare():
    code = """
    def keep_comparing():
        while not done.is_set():
            study.compare(x[:200, :10])

    study.compare(x[:20, :3])
    done, worker = threading.Event(), threading.Thread(target=keep_comparing)
    worker.start()
    for _ in range(5):
        time.sleep(0.02)
        if not (child := os.fork()):
            signal.alarm(60)
            outcome = study.compare(x[:20, :3])["auto", "guarded"].outcome
            os._exit(0 if outcome == "right" and limits() == before else 1)
        print(os.waitpid(child, 0)[1])
    done.set()
    worker.join()
    """
    assert run_python(HEAD + code).split() == ["0"] * 5


@pytest.mark.skipif(sys.platform != "linux", reason="sets the CPU affinity")
@pytest.mark.parametrize(("setting", "most"), [("1", 1), ("1,4", 1), ("", 2**20), ("0", 2**20)])
def test_an_unrecognised_blas(setting, most):
    code = """
        import os, threadpoolctl
        threadpoolctl.ThreadpoolController._load_libraries = lambda self: None
        from pinvkit._core.base import blas_threads

        print(blas_threads.allowed())
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(blas_threads.allowed())
    """
    expected = min(most, len(os.sched_getaffinity(0)))
    assert run_python(code, OMP_NUM_THREADS=setting).split() == [str(expected), "1"]
