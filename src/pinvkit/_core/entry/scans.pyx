# cython: boundscheck=False
"""All that a fit needs to know of a column of codes, or of its targets, in one pass over each."""

from libc.math cimport NAN
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from numpy cimport import_array, ndarray

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.threads cimport Job, parallel_for, threads_for
from pinvkit._core.base.view cimport index

import numpy as np

import_array()

cdef enum:
    CODE_ROWS = 65536  # in a thread's piece
    LINE = 64  # bytes
    TARGET_ROWS = 2048  # few enough to be read a second time from the level-1 cache

cdef double ENTRY_WORK = 8  # reading an entry from memory, in multiply-adds

# Signed integers are read as these too: a difference that wraps round is out of range.
ctypedef fused Unsigned:
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef struct Coding:
    const void* integers
    index rows, bytes
    uint64_t low, count
    int* codes  # NULL if the integers serve as they are
    uint8_t* used  # a table for each thread, as two that wrote to one would pass it back and forth

cdef struct Targets:
    const double* y
    const double* weights  # or NULL
    const double* origin  # one row of y. Measured from it, a constant target is exactly zero
    const double* ones  # for the rows of a piece
    index rows, count
    double* results  # for each piece: rows of positive weight, total weight, means, squares


cdef inline void code_rows(const Unsigned* integers, Coding c, index first) noexcept nogil:
    cdef index i
    cdef uint64_t code
    for i in range(first, min(first + CODE_ROWS, c.rows)):
        code = min(<uint64_t><Unsigned>(integers[i] - c.low), c.count)
        if c.codes:
            c.codes[i] = <int>code
        c.used[code] = True


cdef void code_piece(void* context, index piece, int seat) noexcept nogil:
    cdef Coding c = (<Coding*>context)[0]
    c.used += seat * (c.count + 1 + LINE)
    if c.bytes == 1:
        code_rows(<const uint8_t*>c.integers, c, piece * CODE_ROWS)
    elif c.bytes == 2:
        code_rows(<const uint16_t*>c.integers, c, piece * CODE_ROWS)
    elif c.bytes == 4:
        code_rows(<const uint32_t*>c.integers, c, piece * CODE_ROWS)
    else:
        code_rows(<const uint64_t*>c.integers, c, piece * CODE_ROWS)


def scan_codes(ndarray integers, low, index count):
    """Return `integers - low` as int32 codes, and whether each code from 0 to `count` occurs.

    Any integer that is not among the `count` from `low` on gets the code `count`.
    """
    integers = np.require(integers, integers.dtype.newbyteorder("="), ["C", "A"])
    cdef index rows = len(integers)
    cdef bint in_place = integers.itemsize == 4 and low == 0
    cdef ndarray codes = integers.view(np.intc) if in_place else np.empty(rows, np.intc)
    cdef ndarray tables
    cdef Coding c
    c.integers, c.rows, c.bytes = integers.data, rows, integers.itemsize
    c.low, c.count = low & 0xFFFFFFFFFFFFFFFF, count
    c.codes = NULL if in_place else <int*>codes.data
    cdef double work = ENTRY_WORK * rows
    cdef int threads
    with Job(work):
        threads = threads_for(work)
        tables = np.zeros((threads, count + 1 + LINE), bool)
        c.used = <uint8_t*>tables.data
        with nogil:
            parallel_for((rows + CODE_ROWS - 1) // CODE_ROWS, threads, code_piece, &c)
    used = tables[:, :count + 1].any(0)
    if in_place and used[count]:
        codes = np.minimum(codes.view(np.uintc), count).view(np.intc)
    return codes, used


cdef void target_piece(void* context, index piece, int seat) noexcept nogil:
    cdef Targets t = (<Targets*>context)[0]
    cdef index first = piece * TARGET_ROWS, rows = min(TARGET_ROWS, t.rows - first), i, k
    cdef index positive = rows, negative = 0
    cdef double[TARGET_ROWS] weighted, deviation
    cdef double* result = t.results + piece * (2 + 2 * t.count)
    cdef const double* y = t.y + first * t.count
    cdef const double* w = t.weights + first if t.weights else t.ones
    cdef double mass = rows, mean, origin
    if t.weights:
        mass = simd.dot(rows, w, t.ones)
        for i in range(rows):
            positive -= w[i] == 0
            negative += w[i] < 0
    result[0], result[1] = positive, NAN if negative else mass
    for k in range(t.count):
        origin = t.origin[k]
        if t.count == 1:  # spelt out, so that the compiler makes vectors of it
            for i in range(rows):
                deviation[i] = y[i] - origin
        else:
            for i in range(rows):
                deviation[i] = y[i * t.count + k] - origin
        mean = simd.dot(rows, w, deviation) / (mass if mass else 1)
        simd.axpy(rows, -mean, t.ones, deviation)
        for i in range(rows if t.weights else 0):
            weighted[i] = w[i] * deviation[i]
        result[2 + k] = mean
        result[2 + t.count + k] = simd.dot(rows, &weighted[0] if t.weights else &deviation[0],
                                           deviation)


def scan_targets(const double[:, ::1] y, const double[::1] weights):
    """Return the rows of positive weight, their total weight, and the squares about each mean.

    The total is not finite if a weight is negative or not finite, nor are the squares if y is not.
    """
    cdef index rows = y.shape[0], count = y.shape[1], first = 0
    cdef index pieces = (rows + TARGET_ROWS - 1) // TARGET_ROWS
    while weights is not None and first + 1 < rows and weights[first] == 0:
        first += 1
    cdef ndarray results = np.empty((pieces, 2 + 2 * count))
    cdef ndarray ones = np.ones(TARGET_ROWS)
    cdef Targets t
    t.y, t.origin, t.rows, t.count = &y[0, 0], &y[first, 0], rows, count
    t.weights, t.ones, t.results = NULL, <double*>ones.data, <double*>results.data
    if weights is not None:
        t.weights = &weights[0]
    cdef double work = ENTRY_WORK * rows * count
    with Job(work), nogil:
        parallel_for(pieces, threads_for(work), target_piece, &t)
    # The squares within the pieces, and those between them (Chan, Golub and LeVeque).
    masses, means, squares = results[:, 1:2], results[:, 2:2 + count], results[:, 2 + count:]
    with np.errstate(all="ignore"):
        mass = masses.sum()
        between = masses * (means - (masses * means).sum(0) / mass) ** 2
        return int(results[:, 0].sum()), float(mass), (squares + between).sum(0)
