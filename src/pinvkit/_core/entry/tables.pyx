# cython: boundscheck=False
"""From the columns of a table, numbers and category codes, straight to compressed sparse rows."""

cimport numpy as cnp
from libc.math cimport isfinite
from numpy cimport ndarray

from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.threads cimport Job, interrupted, parallel_for, threads_for
from pinvkit._core.base.view cimport index

import numpy as np

cnp.import_array()

cdef index PIECE_ROWS = 16384  # between two looks for Ctrl-C
cdef double ENTRY_WORK = 32  # writing an entry to fresh memory, in multiply-adds

cdef struct Field:
    const double* numbers  # NULL for a factor
    const int* codes
    const int* places  # the column of each code, or -1 for none; for numbers, their one column

cdef struct Table:
    Field* fields
    index width, rows, ones
    index* start
    int* column
    double* value
    bint* not_finite


cdef void count_entries(Table* t) noexcept nogil:
    """Row starts, where some codes have no column."""
    cdef index i, j, total = 0
    for i in range(t.rows):
        if i % PIECE_ROWS == 0 and interrupted():
            return
        total += t.ones
        for j in range(t.width):
            total += t.fields[j].numbers != NULL or t.fields[j].places[t.fields[j].codes[i]] >= 0
        t.start[i + 1] = total


cdef void fill_piece(void* context, index piece, int seat) noexcept nogil:
    cdef Table t = (<Table*>context)[0]
    cdef index first = piece * PIECE_ROWS, a = t.start[first], i, j
    cdef Field* field
    for i in range(first, min(first + PIECE_ROWS, t.rows)):
        if t.ones:
            t.column[a], t.value[a] = 0, 1
            a += 1
        for j in range(t.width):
            field = &t.fields[j]
            if field.numbers:
                t.column[a], t.value[a] = field.places[0], field.numbers[i]
                if not isfinite(field.numbers[i]):
                    t.not_finite[0] = True
                a += 1
            elif field.places[field.codes[i]] >= 0:
                t.column[a], t.value[a] = field.places[field.codes[i]], 1
                a += 1


def sparse_rows(list fields, index rows, bint ones):
    """Return the starts, columns and values, and whether all are finite.

    A field is a pair of contiguous arrays: float64 numbers and their one int32 column, or int32
    codes, all in range, and the column of each code. Columns ascend from field to field, and
    start at 1 if column 0 holds `ones`.
    """
    cdef index width = len(fields), most = width + ones, j
    cdef ndarray starts = np.arange(0, rows * most + 1, most) if most else np.zeros(rows + 1, int)
    cdef ndarray columns = np.empty(rows * most, np.intc), values = np.empty(rows * most)
    cdef ndarray data, places
    cdef bint ragged = False, not_finite = False
    cdef Table t = Table(NULL, width, rows, ones, <index*>starts.data, <int*>columns.data,
                         <double*>values.data, &not_finite)
    cdef double work = ENTRY_WORK * rows * most
    cdef Job job = Job(work)
    with job:
        t.fields = <Field*>doubles(&job.arena, width * sizeof(Field) // sizeof(double) + 1)
        for j in range(width):
            data, places = fields[j]
            t.fields[j].numbers = <double*>data.data if cnp.PyArray_ISFLOAT(data) else NULL
            t.fields[j].codes, t.fields[j].places = <int*>data.data, <int*>places.data
            ragged |= bool((places < 0).any())
        with nogil:
            if ragged:
                count_entries(&t)
            parallel_for((rows + PIECE_ROWS - 1) // PIECE_ROWS, threads_for(work), fill_piece, &t)
    return starts, columns[:t.start[rows]], values[:t.start[rows]], not not_finite
