"""Null vectors that come from levels seen once, which three skewed factors have by the thousand.

A level that occurs in one row can always be set so that the row sums to zero. That row then binds
no other level, and is peeled off, which may leave more levels with one row. What remains is the
core. A null vector is free at each level that has neither a row of the core nor a peeled row of its
own, and is any null vector of the core elsewhere. The peeled rows, taken back in reverse, give
the rest of it.
"""

from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport index
from pinvkit._core.levels.groups cimport Star, empty_star, new_star
from pinvkit._core.levels.views cimport integers, reals

import numpy as np
import scipy.sparse

from pinvkit._core.base import memory


def distinct_rows(design):
    """The levels of each row that counts, with no row twice."""
    rows = np.column_stack(design.codes) + design.offsets[:len(design.codes)]
    if design.weights is not None:
        rows = rows[design.weights > 0]
    rows = rows[np.lexsort(rows.T)]
    return rows[np.r_[True, np.diff(rows, axis=0).any(1)]]


def peel(rows, live):
    """The numbers of the peeled rows, in order, and the level that peeled each."""
    cdef index width = rows.shape[1], count = rows.shape[0], found = 0, waiting = 0, i, f
    levels, peeled = np.zeros((3, len(live)), np.intc), np.empty((2, len(live)), np.intc)
    eligible = live.astype(np.intc)
    cdef int* level_of = integers(rows)
    cdef int* is_live = integers(eligible)
    cdef int* degree = integers(levels[0])
    cdef int* mixed = integers(levels[1])  # the XOR of a level's rows: its last row, in the end
    cdef int* stack = integers(levels[2])
    cdef int* peeled_rows = integers(peeled[0])
    cdef int* peeled_levels = integers(peeled[1])
    cdef index n = len(live)
    cdef int level
    with nogil:
        for i in range(count):
            for f in range(width):
                degree[level_of[i * width + f]] += 1
                mixed[level_of[i * width + f]] ^= i
        for level in range(n):
            if degree[level] == 1 and is_live[level]:
                stack[waiting], waiting = level, waiting + 1
        while waiting:
            waiting -= 1
            level = stack[waiting]
            if degree[level] == 0:
                continue
            i = mixed[level]
            peeled_rows[found], peeled_levels[found], found = i, level, found + 1
            for f in range(width):
                level = level_of[i * width + f]
                degree[level] -= 1
                mixed[level] ^= i
                if degree[level] == 1 and is_live[level]:
                    stack[waiting], waiting = level, waiting + 1
    return peeled[0, :found], peeled[1, :found]


cdef struct Lists:
    index* first  # the entries of a level, in all the vectors, run from first to last
    index* last
    int* vector
    double* value
    index used, room


cdef index substitute(Lists* lists, const int* rows, index width, const int* levels, index step,
                      index count, Star* sums, char* listed) except -1 nogil:
    """Set each level to minus the rest of its row, while there is room. Return the steps left."""
    cdef index f, a
    cdef int other, vector
    while step and lists.used + count <= lists.room:
        step -= 1
        stop_if_interrupted()
        for f in range(width):
            other = rows[step * width + f]
            for a in range(lists.first[other], lists.last[other]):
                vector = lists.vector[a]
                sums.levels[sums.count] = vector
                sums.count += not listed[vector]
                listed[vector] = True
                sums.weight[vector] -= lists.value[a]
        lists.first[levels[step]] = lists.used
        for a in range(sums.count):
            vector = sums.levels[a]
            lists.vector[lists.used], lists.value[lists.used] = vector, sums.weight[vector]
            lists.used += sums.weight[vector] != 0
            listed[vector] = False
        lists.last[levels[step]] = lists.used
        empty_star(sums)
    return step


def extend(vectors, rows, levels):
    """Complete sparse columns that are zero at the `levels`, so that the `rows` sum to zero."""
    given = scipy.sparse.csr_array(vectors)
    cdef index n = given.shape[0], count = given.shape[1], step = len(levels)
    cdef index width = rows.shape[1]
    first, last = given.indptr[:n].astype(np.intp), given.indptr[1:].astype(np.intp)
    numbers, values, marks = given.indices.astype(np.intc), given.data, np.zeros(count, np.uint8)
    cdef Lists lists = Lists(<index*><size_t>first.ctypes.data, <index*><size_t>last.ctypes.data,
                             NULL, NULL, len(values), 0)
    cdef Star sums
    _alive = new_star(&sums, count)
    cdef char* listed = <char*><size_t>marks.ctypes.data
    cdef int* row_levels = integers(rows)
    cdef int* own_levels = integers(levels)
    while step:
        lists.room = 2 * len(values) + count
        memory.require(4 * lists.room, len(rows), n)
        numbers = np.append(numbers, np.empty(lists.room - len(values), np.intc))
        values = np.append(values, np.empty(lists.room - len(values)))
        lists.vector, lists.value = integers(numbers), reals(values)
        with nogil:
            step = substitute(&lists, row_levels, width, own_levels, step, count, &sums, listed)
    starts = np.r_[0, np.cumsum(last - first)]
    entries = np.arange(starts[n]) + np.repeat(first - starts[:n], last - first)
    return scipy.sparse.csr_array((values[entries], numbers[entries], starts), (n, count)).tocsc()
