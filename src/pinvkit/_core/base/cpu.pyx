"""Choose the vector loops for the CPU that we run on."""

import os
from importlib import import_module

from cpython.pycapsule cimport PyCapsule_GetPointer

cdef extern from *:
    """
    #ifdef __x86_64__
    #define HAS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define HAS_AVX512 (HAS_AVX2 && __builtin_cpu_supports("avx512f"))
    #else
    #define HAS_AVX2 0
    #define HAS_AVX512 0
    #endif
    """
    bint HAS_AVX2, HAS_AVX512

cdef str chosen


def levels():
    """The levels that this CPU can run, slowest first."""
    return ["baseline", "avx2", "avx512"][: 1 + HAS_AVX2 + HAS_AVX512]


def level():
    """The level in use."""
    return chosen


def use_level(name):
    """Switch to another level. No call may be running."""
    global simd, chosen
    if name not in levels():
        raise ValueError(f"PINVKIT_CPU must be one of {levels()} on this CPU, not {name!r}")
    module = import_module(f"pinvkit._core.simd.{name}")
    simd = (<Loops*>PyCapsule_GetPointer(module.loops, NULL))[0]
    chosen = name


use_level(os.environ.get("PINVKIT_CPU") or max(levels(), key=levels().index))
