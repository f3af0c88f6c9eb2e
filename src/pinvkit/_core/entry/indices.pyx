"""Read the column indices of sparse rows once: to narrow them, and to see whether they ascend."""

from libc.stdint cimport int32_t, int64_t
from numpy cimport import_array, ndarray

from pinvkit._core.base.threads cimport Job, parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport index

import numpy as np

import_array()

cdef index ROWS = 16384  # in a thread's piece

ctypedef fused Integer:
    int32_t
    int64_t

cdef struct Scan:
    index rows
    const index* start
    const void* given
    int* narrow  # or NULL, if they have 32 bits already
    bint ascend


cdef inline bint scan_rows(const Integer* given, Scan scan, index first) noexcept nogil:
    cdef index i, a
    cdef Integer last
    cdef bint ascend = True
    for i in range(first, min(first + ROWS, scan.rows)):
        last = -1
        for a in range(scan.start[i], scan.start[i + 1]):
            ascend &= given[a] > last
            last = given[a]
            if Integer is int64_t:
                scan.narrow[a] = <int>last
    return ascend


cdef void scan_piece(void* context, index piece, int seat) noexcept nogil:
    cdef Scan* scan = <Scan*>context
    if not (scan_rows(<const int64_t*>scan.given, scan[0], piece * ROWS) if scan.narrow
            else scan_rows(<const int32_t*>scan.given, scan[0], piece * ROWS)):
        scan.ascend = False


def ascending_columns(ndarray starts, ndarray columns):
    """The columns of well-formed rows as int32, or None if some row's do not strictly ascend."""
    cdef bint is_narrow = columns.dtype == np.intc
    columns = np.require(columns, np.intc if is_narrow else np.int64, ["C", "A"])
    cdef ndarray narrow = columns if is_narrow else np.empty(len(columns), np.intc)
    cdef Scan scan
    scan.rows, scan.start, scan.given = len(starts) - 1, <index*>starts.data, columns.data
    scan.narrow, scan.ascend = NULL if is_narrow else <int*>narrow.data, True
    cdef double work = tuning.move_work * len(columns)
    with Job(work), nogil:
        parallel_for((scan.rows + ROWS - 1) // ROWS, threads_for(work), scan_piece, &scan)
    return narrow if scan.ascend else None
