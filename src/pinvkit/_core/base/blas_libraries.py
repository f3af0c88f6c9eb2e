"""Find the BLAS libraries of this process, and the C functions that set OpenBLAS's threads."""

import ctypes
import os
from functools import cache
from itertools import product
from typing import NamedTuple

from scipy.linalg import cython_blas
from threadpoolctl import ThreadpoolController

# What builds of OpenBLAS put around its names: SciPy's wheels, and those with 64-bit integers.
AFFIXES = list(product(["", "scipy_"], ["", "64_", "_64"]))


class OpenBlas(NamedTuple):
    """An OpenBLAS with one thread limit for the whole process."""

    getter: int  # the address of openblas_get_num_threads
    setter: int
    is_called: bool  # by pinvkit, through SciPy


def _address(path: str, name: str) -> int:
    """Of a function in this loaded library or in one that it links to; 0 if there is none."""
    library = ctypes.CDLL(path)
    for prefix, suffix in AFFIXES:
        if function := getattr(library, prefix + name + suffix, None):
            return ctypes.cast(function, ctypes.c_void_p).value or 0
    return 0


@cache
def find() -> tuple[list[OpenBlas], ThreadpoolController]:
    """The libraries that can be held to one thread, and a controller of the other ones."""
    controller = ThreadpoolController().select(user_api="blas")
    called = _address(cython_blas.__file__, "openblas_set_num_threads")
    held, others = [], []
    for library in controller.info():
        path = library["filepath"]
        getter, setter = (_address(path, f"openblas_{verb}_num_threads") for verb in ("get", "set"))
        if not (getter and setter and library.get("threading_layer") == "pthreads"):
            others.append(path)
        elif (found := OpenBlas(getter, setter, setter == called)) not in held:
            held.append(found)
    return held, controller.select(filepath=others)


def threads_of_the_process() -> int:
    """The limit where no BLAS states one: OMP_NUM_THREADS, within the CPUs that may be used."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(int(outermost) or cpus, cpus) if outermost.isdecimal() else cpus
