"""A good neighbour: the GIL, threads, fork, thread limits and Ctrl-C."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.matrices import METHODS
from support.processes import run_python
from threadpoolctl import threadpool_info, threadpool_limits

import pinvkit
from pinvkit._core.base import cpu
from pinvkit.study import designs

CALLS = {
    **{f"pinv {m}": lambda x, m=m: pinvkit.pinv(x, method=m) for m in METHODS},
    "lstsq": lambda x: pinvkit.lstsq(x, np.cos(np.arange(len(x)))).x,
    "solve_normal": lambda x: pinvkit.solve_normal(x, np.cos(np.arange(len(x)))),
    "qr": lambda x: pinvkit.qr(x).Q,
    "svd": lambda x: pinvkit.svd(x).U,
}
ATTEMPTS = 200  # for an observer to be scheduled during a call
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")


@pytest.fixture(autouse=True)
def usual_blocks(use_kernel):
    use_kernel(cpu.level(), False)


@pytest.fixture(scope="module")
def x():
    """Large enough to start threads."""
    return designs.one_hot(6000, (5, 20), numeric=15).X


@pytest.fixture(scope="module")
def heavy():
    """Seconds of work, of which a test lets little be done."""
    return np.random.default_rng(0).random((6000, 2000))


@pytest.mark.parametrize("call", CALLS)
def test_the_gil_is_released(x, call):
    def seen_in_a_call():
        worker = threading.Thread(target=CALLS[call], args=(x,))
        worker.start()
        modules = set()
        while frame := sys._current_frames().get(worker.ident):
            modules.add(frame.f_globals["__name__"])
            time.sleep(1e-4)
        worker.join()
        return bool(modules & {"pinvkit._pinv", "pinvkit._lstsq", "pinvkit._factorisations"})

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # now a thread loses the GIL only by giving it up
    try:
        assert any(seen_in_a_call() for _ in range(ATTEMPTS))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("threads", [1, 3])
def test_concurrent_calls_give_the_same_bits_and_restore_the_limits(x, threads):
    with threadpool_limits(threads):
        before = threadpool_info()
        expected = {name: call(x) for name, call in CALLS.items()}
        names = [*CALLS] * 2
        with ThreadPoolExecutor(4) as pool:
            for name, found in zip(names, pool.map(lambda n: CALLS[n](x), names), strict=True):
                np.testing.assert_array_equal(found, expected[name], err_msg=name)
        assert threadpool_info() == before


def settings():
    return threadpool_info(), np.geterr(), dict(os.environ), signal.getsignal(signal.SIGINT)


def test_no_setting_is_left_changed_by_success_or_failure(x):
    bad = x.copy()
    bad[-1, -1] = np.nan
    with threadpool_limits(2):
        before = settings()
        for call in CALLS.values():
            call(x)
            with pytest.raises(ValueError, match="NaN"):
                call(bad)
        assert settings() == before


def test_a_child_forked_during_a_call_works():
    code = """
        import os, signal, threading
        import numpy as np
        from threadpoolctl import threadpool_info
        import pinvkit

        x = np.random.default_rng(0).random((8000, 40))
        expected, limits, done = pinvkit.pinv(x), threadpool_info(), threading.Event()

        def keep_busy():
            while not done.is_set():
                pinvkit.pinv(x, method="householder")

        worker = threading.Thread(target=keep_busy)
        worker.start()
        for _ in range(30):
            if not (child := os.fork()):
                signal.alarm(60)
                same = np.array_equal(pinvkit.pinv(x), expected)
                os._exit(0 if same and threadpool_info() == limits else 1)
            print(os.waitpid(child, 0)[1])
        done.set()
        worker.join()
    """
    assert run_python(code).split() == ["0"] * 30


COUNT_THREADS = """
    import os, threading, time
    import numpy as np
    from threadpoolctl import threadpool_limits
    import pinvkit

    def extra_threads():
        worker = threading.Thread(target=pinvkit.pinv, args=(x,), kwargs={"method": "givens"})
        before, most = set(os.listdir("/proc/self/task")), 1
        worker.start()
        while worker.is_alive():
            most = max(most, len(set(os.listdir("/proc/self/task")) - before))
            time.sleep(1e-3)
        return most - 1

    x = np.random.default_rng(0).random((30_000, 100))
"""


@on_linux
def test_threadpoolctl_sets_the_number_of_threads():
    code = """
    for limit in (1, 2, 3):
        with threadpool_limits(limit):
            print(1 + max(extra_threads() for _ in range(2)))
    """
    assert run_python(COUNT_THREADS + code).split() == ["1", "2", "3"]


@on_linux
def test_omp_num_threads_is_respected():
    assert run_python(COUNT_THREADS + "    print(extra_threads())", OMP_NUM_THREADS="1") == "0"


@pytest.mark.parametrize("call", CALLS)
def test_ctrl_c_is_heard_inside_a_call(heavy, x, call):
    # Signals that wait for a call to return reach the handler once. So the handler runs three
    # times at one instruction only if the core listens as it works.
    places = []

    def interrupt(number, frame):
        places.append((frame.f_code, frame.f_lasti))
        if places[-3:] == places[-1:] * 3:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    with threadpool_limits(2):
        before, expected = threadpool_info(), CALLS[call](x)
        handler = signal.signal(signal.SIGALRM, interrupt)
        signal.setitimer(signal.ITIMER_REAL, 0.02, 0.02)
        try:
            with pytest.raises(KeyboardInterrupt):
                CALLS[call](heavy)
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)
        assert threadpool_info() == before
        np.testing.assert_array_equal(CALLS[call](x), expected)
