"""How many threads a call may use, and a hold that keeps BLAS to one thread in the meantime.

pinvkit's own threads call BLAS, so a threaded BLAS would oversubscribe the cores. OpenBLAS has one
limit for the whole process: concurrent calls count their holds, and the last restores the limit.
"""

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from threadpoolctl import LibController, ThreadpoolController


class Library(NamedTuple):
    get_threads: Callable[[], int]
    set_threads: Callable[[int], object] | None


_lock = threading.RLock()
_holds = 0
_limits: list[int] = []


def _library(controller: LibController) -> Library:
    if controller.internal_api != "openblas" or controller.threading_layer != "pthreads":
        return Library(controller.get_num_threads, None)
    # threadpoolctl's own setter answers only to the first thread that uses it, so go to OpenBLAS.
    name = next(name for name in controller.check_symbols if hasattr(controller.dynlib, name))
    return Library(controller.dynlib[name], controller.dynlib[name.replace("_get_", "_set_")])


@cache
def _libraries() -> list[Library]:
    return [_library(c) for c in ThreadpoolController().select(user_api="blas").lib_controllers]


def allowed() -> int:
    """The tightest limit among the BLAS libraries, which follow threadpoolctl and the shell."""
    with _lock:
        limits = _limits if _holds else [library.get_threads() for library in _libraries()]
    requested = os.environ.get("OMP_NUM_THREADS", "")
    return min(limits) if limits else int(requested) if requested.isdigit() else os.cpu_count() or 1


def hold() -> int:
    """Keep BLAS to one thread until the matching release, and return the threads to use."""
    global _holds, _limits
    with _lock:
        if not _holds:
            _limits = [library.get_threads() for library in _libraries()]
            for library in _libraries():
                if library.set_threads:
                    library.set_threads(1)
        _holds += 1
        return allowed()


def release() -> None:
    global _holds
    with _lock:
        _holds -= 1
        if not _holds:
            for library, limit in zip(_libraries(), _limits, strict=True):
                if library.set_threads and limit > 1 and library.get_threads() == 1:
                    library.set_threads(limit)


def _release_in_child() -> None:
    """The threads that held the limit do not exist in a forked child."""
    global _lock, _holds
    _lock = threading.RLock()
    if _holds:
        _holds = 1
        release()


# A fork waits for the lock, so that a child never sees a hold half taken.
os.register_at_fork(
    before=lambda: _lock.acquire(),
    after_in_parent=lambda: _lock.release(),
    after_in_child=_release_in_child,
)
