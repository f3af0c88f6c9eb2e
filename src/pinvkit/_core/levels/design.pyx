"""The passes over the rows of X = [Z N], in the user's order.

Z holds the factors. It is never formed: row i has a one at level offsets[f] + codes[f][i] of each
factor f. N is a list of numeric columns. Each thread sums a fixed range of rows into a table of
its own, and the tables merge in order, so the bits do not depend on timing.
"""

from libc.math cimport sqrt
from libc.string cimport memcpy, memset
from numpy cimport ndarray

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, entry, plus, two_sum
from pinvkit._core.base.matrix cimport clear, norm
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    PAD, Mat, T, at, by_columns, cols_of, index, round_up, rows_of,
)
from pinvkit._core.levels.views cimport QUAD, as_columns, integers, lined, parts_for, reals
from pinvkit._core.simd.table cimport Pair

import numpy as np

cdef struct Pass:
    index rows, factors, levels, parts
    int** codes
    int* offsets
    double* weights  # or NULL
    double** columns  # NULL stands for a column of ones
    index width  # of those columns
    index height  # of a block of rows
    double* scratch
    index scratch_size, table_size  # for each part
    double* tables
    int* counts
    bint out_of_range
    Mat out
    # For a residual:
    double* y  # or NULL for zeros
    double* x
    double* x_low  # or NULL: the low halves of a double-double x
    double* out_low
    double* residual  # or NULL


cdef ndarray addresses(list arrays, bint codes):
    return np.array([<size_t>integers(a) if codes else <size_t>reals(a) for a in arrays], np.uintp)


cdef list prepare(Pass* p, design, list columns, index vectors, index table_size):
    """Set up a pass with scratch for so many vectors of rows. Return what must stay alive."""
    memset(p, 0, sizeof(Pass))
    p.rows, p.factors, p.levels = design.rows, len(design.codes), design.levels
    p.offsets, p.weights, p.width = integers(design.offsets), reals(design.weights), len(columns)
    p.parts = parts_for(p.rows, p.factors + p.width, p.levels)
    p.height = round_up(tuning.block_rows, PAD)
    p.scratch_size, p.table_size = vectors * (p.height + PAD), round_up(table_size, PAD)
    cdef ndarray codes = addresses(design.codes, True), numbers = addresses(columns, False)
    scratch, tables = lined(p.parts * p.scratch_size), lined(p.parts * p.table_size)
    p.codes, p.columns = <int**>codes.data, <double**>numbers.data
    p.scratch, p.tables = reals(scratch), reals(tables)
    return [codes, numbers, scratch, tables]


cdef inline index share(index count, index part, Pass* p) noexcept nogil:
    return count * part // p.parts


cdef Mat next_block(Pass* p, index part, index first) noexcept nogil:
    """A part's scratch, for the rows from `first` on: zeros below them, and the columns of ones."""
    cdef index rows = min(p.height, share(p.rows, part + 1, p) - first), i, j
    cdef Mat x = by_columns(p.scratch + part * p.scratch_size, p.height + PAD,
                            p.scratch_size // (p.height + PAD))
    if rows < p.height or first == share(p.rows, part, p):
        clear(x)
        for j in range(p.width):
            for i in range(0 if p.columns[j] else rows):
                x.p[j * x.cs + i] = 1
    return rows_of(x, 0, rows)


cdef void count_part(void* context, index part, int seat) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef index f, i, first = share(p.rows, part, p), last = share(p.rows, part + 1, p)
    cdef unsigned int size
    cdef int* codes
    cdef int* counts
    cdef double* totals
    memset(p.tables + part * p.table_size, 0, p.table_size * sizeof(double))
    for f in range(p.factors):
        codes, size = p.codes[f], p.offsets[f + 1] - p.offsets[f]
        counts = p.counts + part * p.levels + p.offsets[f]
        totals = p.tables + part * p.table_size + p.offsets[f]
        for i in range(first, last):
            if <unsigned int>codes[i] >= size:
                p.out_of_range = True
            elif not p.weights:
                counts[codes[i]] += 1
            elif p.weights[i] > 0:
                counts[codes[i]] += 1
                totals[codes[i]] += p.weights[i]


cdef void sum_part(void* context, index part, int seat) noexcept nogil:
    """The table has a quad for each level in each panel of four columns, and then N'W N."""
    cdef Pass* p = <Pass*>context
    cdef index padded = round_up(p.width, QUAD), first = share(p.rows, part, p), f, i, j
    cdef double* table = p.tables + part * p.table_size
    cdef Mat x, weighted, gram = by_columns(table + padded * p.levels, p.width, p.width)
    memset(table, 0, p.table_size * sizeof(double))
    while first < share(p.rows, part + 1, p) and not interrupted():
        x = next_block(p, part, first)
        for j in range(p.width):
            if p.columns[j]:
                memcpy(at(x, 0, j), p.columns[j] + first, x.rows * sizeof(double))
        weighted = cols_of(x, padded if p.weights else 0, padded)
        for j in range(p.width if p.weights else 0):
            for i in range(x.rows):
                weighted.p[j * x.cs + i] = p.weights[first + i] * x.p[j * x.cs + i]
        gemm(1, T(cols_of(x, 0, p.width)), cols_of(weighted, 0, p.width), 1, gram)
        for j from 0 <= j < padded by QUAD:
            for f in range(p.factors):
                simd.add_by_level(cols_of(weighted, j, QUAD), p.codes[f] + first,
                                  table + j * p.levels + QUAD * p.offsets[f])
        first += x.rows


cdef void merge_sums(void* context, index piece, int seat) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef index first = share(p.levels, piece, p), last = share(p.levels, piece + 1, p)
    cdef index part, level, j, lane
    cdef double* total
    for j from 0 <= j < p.width by QUAD:
        total = p.tables + j * p.levels
        for part in range(1, p.parts):
            simd.axpy(QUAD * (last - first), 1, total + part * p.table_size + QUAD * first,
                      total + QUAD * first)
        for level in range(first, last):
            for lane in range(min(p.width - j, <index>QUAD)):
                p.out.p[(j + lane) * p.out.cs + level] = total[QUAD * level + lane]


cdef void scatter(index rows, const double* hi, const double* lo, const int* codes,
                  Long* totals) noexcept nogil:
    cdef index i
    cdef Long total
    cdef Long* own
    for i in range(rows):
        own = totals + codes[i]
        total = two_sum(own.hi, hi[i])
        own.lo += total.lo + lo[i]
        own.hi = total.hi


cdef inline const double* in_place(const double* column, index first, Mat x, index j,
                                   index padded) noexcept nogil:
    """The rows of a column from `first` on: copied to column j of x only if they need padding."""
    if column and x.rows < padded:
        return <double*>memcpy(at(x, 0, j), column + first, x.rows * sizeof(double))
    return column + first if column else at(x, 0, j)


cdef void residual_part(void* context, index part, int seat) noexcept nogil:
    """The table has a double-double for each entry of the gradient, and one for the squares."""
    cdef Pass* p = <Pass*>context
    cdef index lookups = p.factors * (2 if p.x_low else 1), k = p.width, n = p.levels + k
    cdef index first = share(p.rows, part, p), f, i, j, padded
    cdef Long* totals = <Long*>(p.tables + part * p.table_size)
    cdef double* small = <double*>(totals + n + 1)
    cdef Pair h = Pair(by_columns(small, PAD, k), by_columns(small + PAD * k, PAD, k))
    cdef const double** columns = <const double**>(small + 2 * PAD * k)
    cdef double* low = p.x_low + p.levels if p.x_low else small + (2 * PAD + 1) * k  # or zeros
    cdef Pair v = Pair(by_columns(p.x + p.levels, k, 1), by_columns(low, k, 1))
    cdef Mat x, effects, out
    cdef const double* effect
    cdef const int* codes
    memset(totals, 0, p.table_size * sizeof(double))
    while first < share(p.rows, part + 1, p) and not interrupted():
        x = next_block(p, part, first)
        padded = round_up(x.rows, PAD)
        effects, out = cols_of(x, k + 2, lookups), cols_of(x, k + 2 + lookups, 3)
        out.rows = padded
        for j in range(lookups):
            f = j % p.factors
            effect, codes = (p.x if j == f else p.x_low) + p.offsets[f], p.codes[f] + first
            for i in range(x.rows):
                effects.p[j * x.cs + i] = effect[codes[i]]
        for j in range(k):
            columns[j] = in_place(p.columns[j], first, x, j, padded)
        simd.coded_residual(columns, v, effects, in_place(p.y, first, x, k, padded),
                            in_place(p.weights, first, x, k + 1, padded) if p.weights else NULL,
                            out, h)
        for f in range(p.factors):
            scatter(x.rows, at(out, 0, 1), at(out, 0, 2), p.codes[f] + first, totals + p.offsets[f])
        totals[n] = plus(totals[n], Long(simd.dot(x.rows, out.p, at(out, 0, 1)), 0))
        if p.residual:
            memcpy(p.residual + first, out.p, x.rows * sizeof(double))
        first += x.rows
    for j in range(k):
        for i in range(PAD):
            totals[p.levels + j] = plus(totals[p.levels + j], entry(h, i, j))


cdef void merge_gradient(void* context, index piece, int seat) noexcept nogil:
    cdef Pass* p = <Pass*>context
    cdef index n = p.levels + p.width, j, part
    cdef Long total
    for j in range(share(n + 1, piece, p), share(n + 1, piece + 1, p)):
        total = (<Long*>p.tables)[j]
        for part in range(1, p.parts):
            total = plus(total, (<Long*>(p.tables + part * p.table_size))[j])
        total = two_sum(total.hi, total.lo)
        p.out.p[j], p.out_low[j] = total.hi, total.lo


class Design:
    """The factors, widest first, and the weights of the rows.

    `counts` has the rows at each level in each part, and `totals` the weight at each level. A row
    of zero weight is not counted. A level with rows is `used`: it is `live` if it has a column, and
    `dropped` if not. Only a live level has a coefficient other than zero.
    """

    def __init__(self, list codes, list sizes, has_column, weights):
        self.codes, self.weights, self.rows = codes, weights, len(codes[0])
        self.offsets, self.levels = np.cumsum([0, *sizes], dtype=np.intc), sum(sizes)
        cdef Pass p
        alive = prepare(&p, self, [], 0, 0 if weights is None else self.levels)
        self.counts = np.zeros((p.parts, p.levels), np.intc)
        p.counts = integers(self.counts)
        with nogil:
            parallel_for(p.parts, p.parts, count_part, &p)
            stop_if_interrupted()
        if p.out_of_range:
            raise ValueError("a factor has a code that is not one of its levels")
        tables = self.counts if weights is None else alive.pop().reshape(p.parts, -1)[:, :p.levels]
        self.totals = tables.sum(0, float)
        self.mass = self.totals[self.offsets[p.factors - 1]:].sum()
        self.used = self.totals > 0
        self.live, self.dropped = self.used & has_column, self.used & ~has_column

    def sums(self, list columns):
        """Z'W N as a vector for each column, and N'W N, in plain arithmetic."""
        cdef Pass p
        cdef index width = len(columns), padded = round_up(width, QUAD)
        alive = prepare(&p, self, columns, 2 * padded, padded * self.levels + width * width)
        sums = np.empty((width, p.levels))
        p.out = as_columns(sums)
        if width:
            with nogil:
                parallel_for(p.parts, p.parts, sum_part, &p)
                parallel_for(p.parts, p.parts, merge_sums, &p)
                stop_if_interrupted()
        grams = alive.pop().reshape(p.parts, p.table_size)[:, padded * p.levels:][:, :width * width]
        return sums, grams.sum(0).reshape(width, width)

    def gradient(self, list columns, ndarray x, targets=None, low=None, residuals=None):
        """X'W r as its high and low halves, and r'W r, for r = y - X (x + low), in double-double.

        `targets` has a y for each vector in x, or is None for zeros. `residuals` receives each r.
        """
        cdef Pass p
        cdef index width = len(columns), n = self.levels + width, k
        out = np.empty((2, len(x), n + 1))
        _alive = prepare(&p, self, columns, width + 2 * len(self.codes) + 5,
                         2 * (n + 1) + (2 * PAD + 2) * width)
        for k in range(len(x)):
            p.x, p.out = reals(x[k]), as_columns(out[0, k:k + 1])
            p.x_low = reals(low[k]) if low is not None and low[k].any() else NULL
            p.out_low = reals(out[1, k])
            p.residual = NULL if residuals is None else reals(residuals[k])
            p.y = NULL if targets is None else reals(targets[k])
            with nogil:
                parallel_for(p.parts, p.parts, residual_part, &p)
                parallel_for(p.parts, p.parts, merge_gradient, &p)
                stop_if_interrupted()
        return out[0, :, :n], out[1, :, :n], out[0, :, n].copy()

    def length(self, ndarray column):
        """The weighted norm of a numeric column, safe from overflow and underflow."""
        if column is None:
            return sqrt(self.mass)
        if self.weights is not None:
            column = column * np.sqrt(self.weights)
        return norm(by_columns(reals(column), len(column), 1))
