"""The dependencies that two factors show between them, found by counting alone.

Rows link the levels of two factors into connected groups, here called islands. On an island's rows
the columns of either factor add up to one, so their difference is a null vector of the design. A
factor that is nested in another is the case where each island has one level of the outer factor.
"""

from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport index
from pinvkit._core.levels.views cimport integers, reals

import numpy as np
import scipy.sparse

cdef index POLL_ROWS = 1 << 16  # between two looks for Ctrl-C


cdef inline int root_of(int* parent, int level) noexcept nogil:
    while parent[level] != level:
        parent[level] = parent[parent[level]]
        level = parent[level]
    return level


cdef tuple label_islands(design, index f, index g):
    """For the levels of factors f and g, name the island by one of its levels of g (union-find).

    A level with no rows is labelled -1.
    """
    offsets = design.offsets
    used_f = design.used[offsets[f]:offsets[f + 1]]
    used_g = design.used[offsets[g]:offsets[g + 1]]
    of_f, of_g = np.full(len(used_f), -1, np.intc), np.arange(len(used_g), dtype=np.intc)
    cdef int* met = integers(of_f)  # a level of g that shares a row with this level of f
    cdef int* parent = integers(of_g)
    cdef int* codes_f = integers(design.codes[f])
    cdef int* codes_g = integers(design.codes[g])
    cdef double* weights = reals(design.weights)
    cdef index rows = design.rows, islands = np.count_nonzero(used_g), i
    cdef index size_f = len(of_f), size_g = len(of_g)
    cdef int a, b
    with nogil:
        for i in range(rows):
            if i & (POLL_ROWS - 1) == 0:
                stop_if_interrupted()
            a, b = met[codes_f[i]], codes_g[i]
            if a == b or (weights and not weights[i] > 0):
                continue
            met[codes_f[i]] = b
            if a >= 0:
                a, b = root_of(parent, a), root_of(parent, b)
                parent[max(a, b)] = min(a, b)
                islands -= a != b
                if islands == 1:
                    break
        for i in range(size_g):
            parent[i] = root_of(parent, i)
        for i in range(size_f if islands > 1 else 0):
            met[i] = parent[met[i]] if met[i] >= 0 else -1
    if islands == 1:
        of_f.fill(used_g.argmax())
        of_f[~used_f] = -1
    of_g[~used_g] = -1
    return of_f, of_g


cdef island_vectors(of_f, of_g, chosen, index first_f, index first_g, index n):
    """A sparse column for each chosen island: -1 at its levels of f, and +1 at those of g."""
    numbers = np.full(len(of_g) + 1, -1, np.intc)
    numbers[chosen + 1] = np.arange(len(chosen))
    starts = np.zeros(len(chosen) + 2, np.intc)
    cdef int* number = integers(numbers) + 1  # so that a label of -1 has none
    cdef int* start = integers(starts)
    cdef int* label
    cdef index i, first, j
    cdef double sign
    for labels in (of_f, of_g):
        label = integers(labels)
        for i in range(len(labels)):
            if number[label[i]] >= 0:
                start[number[label[i]] + 2] += 1
    np.cumsum(starts, out=starts)
    levels, values = np.empty(start[len(chosen) + 1], np.intc), np.empty(start[len(chosen) + 1])
    cdef int* level = integers(levels)
    cdef double* value = reals(values)
    for labels, first, sign in ((of_f, first_f, -1), (of_g, first_g, 1)):
        label = integers(labels)
        for i in range(len(labels)):
            if (j := number[label[i]]) >= 0:
                level[start[j + 1]], value[start[j + 1]] = first + i, sign
                start[j + 1] += 1
    return scipy.sparse.csc_array((values, levels, starts[:len(chosen) + 1]), (n, len(chosen)))


def find_islands(design, index n):
    """Independent null vectors of length n, a pivot for each, and the islands of each pair.

    Each level of a factor picks the smallest island that it forms with any wider factor, and
    is the pivot of that island. It lies in no smaller one, so the vectors form a triangle. An
    island with a level that has no column is no null vector.
    """
    blocks, pivots, pairs = [], [], {}
    offsets = design.offsets.tolist()
    dropped = design.dropped
    for g in range(1, len(design.codes)):
        size = offsets[g + 1] - offsets[g]
        least, partner, labels = np.full(size, size + 1), np.full(size, -1), {}
        for f in reversed(range(g)):  # on a tie the narrower partner wins: its vector is shorter
            of_f, of_g = labels[f] = label_islands(design, f, g)
            sizes = np.bincount(of_g + 1, minlength=size + 1)
            pairs[f, g] = np.count_nonzero(sizes[1:]), np.count_nonzero(of_g >= 0)
            sizes[0] = size + 1
            sizes[of_f[dropped[offsets[f]:offsets[f + 1]]] + 1] = size + 1
            sizes[of_g[dropped[offsets[g]:offsets[g + 1]]] + 1] = size + 1
            smaller = sizes[of_g + 1] < least
            least[smaller], partner[smaller] = sizes[of_g + 1][smaller], f
        for f, (of_f, of_g) in labels.items():
            levels = np.flatnonzero(partner == f)
            if len(levels):
                pivot = np.full(size, -1)
                pivot[of_g[levels]] = levels
                chosen = np.flatnonzero(pivot >= 0)
                blocks.append(island_vectors(of_f, of_g, chosen, offsets[f], offsets[g], n))
                pivots += (offsets[g] + pivot[chosen]).tolist()
    return blocks, pivots, pairs
