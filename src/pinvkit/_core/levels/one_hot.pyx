"""Find the factors among the columns of a matrix, and read its rows as codes.

A column of zeros and ones is an indicator. From left to right, indicators join one factor until one
shares a row with an earlier member, and starts the next. Other columns may stand in between.
"""

from libc.string cimport memcpy
from numpy cimport ndarray

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.source cimport load_rows, view_rows
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport Head, Mat, Packed, by_rows, index
from pinvkit._core.levels.views cimport LOOKUP_WORK, integers, parts_for, reals

import numpy as np

cdef enum:
    UNSEEN = -2  # in place of the indicator before a column: it has no entry that is one
    FIRST = -1  # it is the first indicator in all its rows
    PACKED_ROWS = 32  # with thousands of columns, so many dense rows stay in the level-2 cache

cdef struct Survey:
    Packed x
    index cols, parts, step
    int* numeric  # whether each column is known not to be an indicator
    int* found  # for each part and column: whether an entry is neither 0 nor 1
    int* before  # for each part and column: the last indicator before it in any of its rows

cdef struct Reading:
    Packed x
    int* owner  # a column's factor; or, for numeric column j, -1 - j
    int* code
    int* absent  # each factor's code for a row with none of its columns
    index factors, numerics, height
    int* codes
    double* numbers

cdef struct Packing:
    Source* source
    index room  # the entries that each block of rows may have
    Head head  # an empty one
    Packed out
    double* scratch
    index seat_size
    bint overflowed


cdef Packed view_packed(x) except *:
    return Packed(x.shape[0], <index*>(<ndarray?>x.starts).data, integers(x.columns),
                  reals(x.values))


cdef void survey_part(void* context, index part, int seat) noexcept nogil:
    cdef Survey s = (<Survey*>context)[0]
    cdef int* found = s.found + part * s.cols
    cdef int* before = s.before + part * s.cols
    cdef index i, a
    cdef int j, last
    for i from s.x.rows * part // s.parts <= i < s.x.rows * (part + 1) // s.parts by s.step:
        last = FIRST
        for a in range(s.x.start[i], s.x.start[i + 1]):
            j = s.x.column[a]
            if s.numeric[j]:
                continue
            if s.x.value[a] == 1:
                before[j], last = max(before[j], last), j
            elif s.x.value[a] != 0:
                found[j] = True


def survey(x, ndarray numeric, index step):
    """Look at every step-th row. Mark new columns as `numeric`, and return the rest's factors.

    That is a factor's number for each column: -1 if it is numeric, and -2 if it is all zero. Return
    None if a column was marked, as the indicators were then misjudged.
    """
    cdef Survey s = Survey(view_packed(x), x.shape[1], 1, step, integers(numeric), NULL, NULL)
    s.parts = parts_for(s.x.start[s.x.rows] // step, 1, s.cols)
    found = np.zeros((s.parts, s.cols), np.intc)
    before = np.full((s.parts, s.cols), UNSEEN, np.intc)
    s.found, s.before = integers(found), integers(before)
    with nogil:
        parallel_for(s.parts, s.parts, survey_part, &s)
        stop_if_interrupted()
    if found.any():
        numeric |= found.max(0)
        return None
    before, owners = before.max(0), np.empty(s.cols, np.intc)
    cdef int* previous = integers(before)
    cdef int* owner = integers(owners)
    cdef index j, first = 0, factor = 0
    for j in range(s.cols):
        if previous[j] >= first:
            first, factor = j, factor + 1
        owner[j] = -1 if s.numeric[j] else UNSEEN if previous[j] == UNSEEN else factor
    return owners


cdef void read_block(void* context, index piece, int seat) noexcept nogil:
    cdef Reading r = (<Reading*>context)[0]
    cdef index first = piece * r.height, last = min(first + r.height, r.x.rows), i, a, f
    cdef int j
    for f in range(r.factors):
        for i in range(first, last):
            r.codes[f * r.x.rows + i] = r.absent[f]
    for i in range(first, last):
        for a in range(r.x.start[i], r.x.start[i + 1]):
            j = r.x.column[a]
            if r.x.value[a] == 0:
                continue
            if r.owner[j] < 0:
                r.numbers[(-1 - r.owner[j]) * r.x.rows + i] = r.x.value[a]
            else:
                r.codes[r.owner[j] * r.x.rows + i] = r.code[j]


def read_codes(x, numeric, list factors):
    """The `numeric` columns, and the codes of each factor, given as an array of its columns.

    A row with none of a factor's columns gets the code after the last.
    """
    owners, codes_of = np.empty((2, x.shape[1]), np.intc)
    owners[numeric] = -1 - np.arange(len(numeric))
    for f, columns in enumerate(factors):
        owners[columns], codes_of[columns] = f, np.arange(len(columns))
    absent = np.array([len(columns) for columns in factors], np.intc)
    codes = np.empty((len(factors), x.shape[0]), np.intc)
    numbers = np.zeros((len(numeric), x.shape[0]))
    cdef Reading r = Reading(view_packed(x), integers(owners), integers(codes_of), integers(absent),
                             len(factors), len(numeric), 16 * tuning.block_rows, integers(codes),
                             reals(numbers))
    with nogil:
        parallel_for((r.x.rows + r.height - 1) // r.height,
                     threads_for(<double>LOOKUP_WORK * r.x.start[r.x.rows]), read_block, &r)
        stop_if_interrupted()
    return numbers, codes


cdef void pack_block(void* context, index piece, int seat) noexcept nogil:
    cdef Packing* p = <Packing*>context
    cdef index n = p.source.cols, first = piece * PACKED_ROWS, place = piece * p.room, i
    cdef index rows = min(p.source.rows - first, <index>PACKED_ROWS)
    cdef index start[PACKED_ROWS + 1]
    cdef double* values = p.scratch + seat * p.seat_size + PACKED_ROWS * n
    cdef Packed packed = Packed(rows, &start[0], <int*>(values + p.room + n), values)
    cdef Mat dense
    if p.overflowed:
        return
    if not (view_rows(p.source, first, rows, &dense) and dense.cs == 1):
        dense = by_rows(p.scratch + seat * p.seat_size, rows, n)
        load_rows(p.source, first, dense)
    if not simd.pack(dense, p.head, packed, p.room):
        p.overflowed = True
        return
    for i in range(rows):
        p.out.start[first + i] = place + start[i]
    memcpy(p.out.column + place, packed.column, start[rows] * sizeof(int))
    memcpy(p.out.value + place, packed.value, start[rows] * sizeof(double))


cdef object pack_dense(Source* source, index width):
    """Starts, columns and values, padded with zeros; or None if rows have over `width` entries."""
    cdef index blocks = (source.rows + PACKED_ROWS - 1) // PACKED_ROWS, room = PACKED_ROWS * width
    cdef index seat_size = (PACKED_ROWS + 2) * source.cols + 2 * room
    cdef int threads = threads_for(<double>source.rows * source.cols)
    cdef ndarray starts = np.full(source.rows + 1, blocks * room, np.intp)
    columns, values = np.zeros(blocks * room, np.intc), np.zeros(blocks * room)
    scratch = np.empty(threads * seat_size)
    cdef Packed out = Packed(source.rows, <index*>starts.data, integers(columns), reals(values))
    cdef ndarray bits = np.zeros(source.cols // 64 + 1, np.uint64)
    cdef Head head = Head(0, NULL, NULL, <unsigned long long*>bits.data)
    cdef Packing p = Packing(source, room, head, out, reals(scratch), seat_size, False)
    with nogil:
        parallel_for(blocks, threads, pack_block, &p)
        stop_if_interrupted()
    return None if p.overflowed else (starts, columns, values)
