# cython: boundscheck=False
"""The middle of the sandwich covariance (White 1980; Liang and Zeger 1986), in one pass.

Row i has the residual e_i = y_i - x_i'b and the score s_i = w_i e_i x_i. The meat is the sum of
s_i s_i' or, with clusters, of t_g t_g', where t_g adds up the scores of cluster g. Given a basis B,
B'x_i takes the place of x_i in the score.

A row is a dense part, its numbers less their centres, followed by sparse entries. So it costs the
square of its nonzeros, whatever the number of levels. Only the meat's lower triangle is summed.
"""

from numpy cimport import_array, ndarray

from pinvkit._core.base.arena cimport Arena, doubles, indices, take
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, scale_columns
from pinvkit._core.base.threads cimport Job, interrupted, parallel_for, threads_for
from pinvkit._core.base.view cimport (
    PAD, Mat, Packed, T, at, block, by_columns, by_rows, index, lower, nothing, prefetch, rows_of,
)

import numpy as np

import_array()

cdef enum:
    HEIGHT = 248  # rows in a block; not a power of two, so that its columns share no cache set
    AHEAD = 24  # rows

LANES = PAD  # the rows of a basis are padded to whole vectors
cdef index TABLE_ROOM = 12  # the tables of cluster totals may take so many numbers for each row
cdef double ENTRY_WORK = 32  # loading and scattering an entry, in multiply-adds

cdef struct Number:
    const double* values
    index step
    double centre

cdef struct Factor:
    const int* codes
    const int* places  # the sparse column of each code, or -1 for none

cdef struct Block:
    index rows
    index* source  # the number of each row in the data
    Mat dense
    index* begin  # the sparse entries of row i are those from begin[i] up to end[i]
    index* end
    int* column
    double* value
    double* weight
    double* residual  # times the weight

# One thread's share of the rows, with its scratch and its totals.
cdef struct Part:
    index first, last
    Block block
    double* mapped  # room for a block in the basis
    double* sums  # of w_i x_i
    Mat meat
    Mat totals  # a row for each cluster; or, with sorted rows, one row for the cluster at hand
    index cluster, touched_count
    index* touched  # the columns of that one row that are in use
    char* is_touched

cdef struct Problem:
    index rows, number_count, factor_count
    Number* numbers
    Factor* factors
    Packed sparse  # start is NULL if the sparse entries come from factors
    Number y
    const double* weights  # or NULL
    const double* solution
    Mat basis  # or nothing
    const int* clusters  # or NULL
    index* order  # of the rows by cluster, or NULL to take them as they come
    Part* parts


cdef inline void load_number(Number x, Block* b, bint in_order, double* out) noexcept nogil:
    cdef index i
    cdef const double* first = x.values + b.source[0] * x.step
    if in_order and x.step == 1:
        for i in range(b.rows):
            out[i] = first[i] - x.centre
    else:
        for i in range(b.rows):
            out[i] = x.values[b.source[i] * x.step] - x.centre


cdef void load_entries(Problem* p, Block* b) noexcept nogil:
    cdef index i, j, a = 0, row
    cdef int place
    for i in range(b.rows):
        row = b.source[i]
        if p.sparse.start:
            b.begin[i], b.end[i] = p.sparse.start[row], p.sparse.start[row + 1]
            continue
        b.begin[i] = a
        for j in range(p.factor_count):
            place = p.factors[j].places[p.factors[j].codes[row]]
            b.column[a] = place
            a += place >= 0
        b.end[i] = a


cdef void load_block(Problem* p, index first, Block* b) noexcept nogil:
    """The rows from `first` on, with their weighted residuals."""
    cdef index i, j, a
    cdef bint in_order = p.order == NULL
    cdef const double* sparse_solution = p.solution + p.number_count
    cdef double residual
    for i in range(b.rows):
        b.source[i] = first + i if in_order else p.order[first + i]
    if p.weights:
        load_number(Number(p.weights, 1, 0), b, in_order, b.weight)
    load_number(p.y, b, in_order, b.residual)
    for j in range(p.number_count):
        load_number(p.numbers[j], b, in_order, at(b.dense, 0, j))
        simd.axpy(b.rows, -p.solution[j], at(b.dense, 0, j), b.residual)
    load_entries(p, b)
    for i in range(b.rows):
        residual = b.residual[i]
        for a in range(b.begin[i], b.end[i]):
            residual -= b.value[a] * sparse_solution[b.column[a]]
        b.residual[i] = b.weight[i] * residual


cdef inline void fetch(const double* row, index count) noexcept nogil:
    """Rows of a large table are seldom in the cache, so each is asked for before it is needed."""
    cdef index j
    for j from 0 <= j < count + PAD - 1 by PAD:
        prefetch(row + min(j, count - 1))


cdef void change_basis(Mat basis, double* room, Block* b) noexcept nogil:
    """Replace each x_i by B'x_i, which is dense. The block is then stored by rows."""
    cdef Mat z = by_rows(room, b.rows, basis.cols)
    cdef index head = b.dense.cols, i, a
    clear(z)
    if head:
        gemm(1, b.dense, rows_of(basis, 0, head), 1, z)
    for i in range(-AHEAD, b.rows):
        if i + AHEAD < b.rows:
            for a in range(b.begin[i + AHEAD], b.end[i + AHEAD]):
                fetch(at(basis, head + b.column[a], 0), z.cols)
        if i >= 0:
            for a in range(b.begin[i], b.end[i]):
                simd.axpy(z.cols, b.value[a], at(basis, head + b.column[a], 0), at(z, i, 0))
    b.dense, b.end = z, b.begin


cdef void add_to_sums(Block* b, double* sums) noexcept nogil:
    cdef index i, a
    if b.dense.cols:
        gemm(1, T(b.dense), by_columns(b.weight, b.rows, 1), 1, by_columns(sums, b.dense.cols, 1))
    for i in range(b.rows):
        for a in range(b.begin[i], b.end[i]):
            sums[b.dense.cols + b.column[a]] += b.weight[i] * b.value[a]


cdef void add_outer_products(Block* b, Mat meat) noexcept nogil:
    """meat += s_i s_i', for each row."""
    cdef index head = b.dense.cols, i, j, a, c
    cdef double* row
    cdef double score, twice_weighted
    if head:
        scale_columns(T(b.dense), b.residual, T(b.dense))
        gemm(1, T(b.dense), b.dense, 1, lower(block(meat, 0, 0, head, head)))
    for i in range(b.rows):
        for a in range(b.begin[i], b.end[i]):
            row, score = at(meat, head + b.column[a], 0), b.residual[i] * b.value[a]
            for j in range(head):
                row[j] += score * b.dense.p[j * HEIGHT + i]
            twice_weighted = score * b.residual[i]
            for c in range(b.begin[i], a + 1):
                row[head + b.column[c]] += twice_weighted * b.value[c]


cdef inline void add_score(Block* b, index i, double* total) noexcept nogil:
    cdef index j, a
    cdef double residual = b.residual[i]
    if b.dense.cs == 1:
        simd.axpy(b.dense.cols, residual, at(b.dense, i, 0), total)
    else:
        for j in range(b.dense.cols):
            total[j] += residual * b.dense.p[j * HEIGHT + i]
    for a in range(b.begin[i], b.end[i]):
        total[b.dense.cols + b.column[a]] += residual * b.value[a]


cdef void close_cluster(Part* part) noexcept nogil:
    """meat += t_g t_g', and t_g = 0."""
    cdef double* total = part.totals.p
    cdef index a, c, j, k
    for a in range(part.touched_count):
        for c in range(a + 1):
            j, k = part.touched[a], part.touched[c]
            at(part.meat, max(j, k), min(j, k))[0] += total[j] * total[k]
    for a in range(part.touched_count):
        total[part.touched[a]], part.is_touched[part.touched[a]] = 0, False
    part.touched_count = 0


cdef inline void touch(Part* part, index j) noexcept nogil:
    if not part.is_touched[j]:
        part.is_touched[j], part.touched[part.touched_count] = True, j
        part.touched_count += 1


cdef void add_sorted_rows(Block* b, const int* clusters, Part* part) noexcept nogil:
    cdef index i, j, a
    for i in range(b.rows):
        if clusters[b.source[i]] != part.cluster:
            close_cluster(part)
            part.cluster = clusters[b.source[i]]
            for j in range(b.dense.cols):
                touch(part, j)
        for a in range(b.begin[i], b.end[i]):
            touch(part, b.dense.cols + b.column[a])
        add_score(b, i, part.totals.p)


cdef void add_unsorted_rows(Block* b, const int* clusters, Mat totals) noexcept nogil:
    cdef index i, a
    cdef double* total
    for i in range(-AHEAD, b.rows):
        if i + AHEAD < b.rows:
            total = at(totals, clusters[i + AHEAD], 0)
            fetch(total, max(b.dense.cols, 1))
            for a in range(b.begin[i + AHEAD], b.end[i + AHEAD]):
                prefetch(total + b.dense.cols + b.column[a])
        if i >= 0:
            add_score(b, i, at(totals, clusters[i], 0))


cdef void run_part(void* context, index number, int seat) noexcept nogil:
    cdef Problem* p = <Problem*>context
    cdef Part part = p.parts[number]
    cdef Block b
    cdef index first
    for first from part.first <= first < part.last by HEIGHT:
        if interrupted():
            return
        b = part.block
        b.rows = b.dense.rows = min(HEIGHT, part.last - first)
        load_block(p, first, &b)
        if p.basis.p:
            change_basis(p.basis, part.mapped, &b)
        add_to_sums(&b, part.sums)
        if p.clusters == NULL:
            add_outer_products(&b, part.meat)
        elif p.order:
            add_sorted_rows(&b, p.clusters, &part)
        else:
            add_unsorted_rows(&b, p.clusters + first, part.totals)
    close_cluster(&part)


cdef int sort_by_cluster(Arena* arena, Problem* p, index count) except -1 nogil:
    """A counting sort."""
    cdef index* start = indices(arena, count + 1)
    cdef index i, g
    p.order = indices(arena, p.rows)
    for g in range(count + 1):
        start[g] = 0
    for i in range(p.rows):
        start[p.clusters[i] + 1] += 1
    for g in range(count):
        start[g + 1] += start[g]
    for i in range(p.rows):
        p.order[start[p.clusters[i]]] = i
        start[p.clusters[i]] += 1
    return 0


cdef index boundary(Problem* p, index number, index parts) noexcept nogil:
    """The first row of a part. Sorted rows are cut between two clusters."""
    cdef index i = p.rows * number // parts
    while p.order and 0 < i < p.rows and p.clusters[p.order[i]] == p.clusters[p.order[i - 1]]:
        i += 1
    return i


cdef double* ones(Arena* arena, index count) except NULL nogil:
    cdef double* values = doubles(arena, count)
    cdef index i
    for i in range(count):
        values[i] = 1
    return values


cdef int give_scratch(Arena* arena, Problem* p, index width, Part* part) except -1 nogil:
    cdef Block* b = &part.block
    cdef index entries = HEIGHT * p.factor_count + 1, j
    b.dense = by_columns(doubles(arena, HEIGHT * p.number_count + 1), HEIGHT, p.number_count)
    b.source = indices(arena, HEIGHT)
    b.begin, b.end = indices(arena, HEIGHT), indices(arena, HEIGHT)
    b.weight, b.residual = ones(arena, HEIGHT), doubles(arena, HEIGHT)
    if p.sparse.start:
        b.column, b.value = p.sparse.column, p.sparse.value
    else:
        b.column, b.value = <int*>take(arena, entries * sizeof(int)), ones(arena, entries)
    part.mapped = doubles(arena, HEIGHT * p.basis.cols + 1)
    part.cluster, part.touched_count = -1, 0
    part.touched, part.is_touched = indices(arena, width), <char*>take(arena, width)
    for j in range(width):
        part.is_touched[j] = False
    return 0


cdef Number number_of(ndarray values, double centre):
    return Number(<double*>values.data, values.strides[0] // <index>sizeof(double), centre)


cdef void* data_of(ndarray a):
    return NULL if a is None else a.data


cdef Mat matrix_of(ndarray a):
    return nothing() if a is None else by_rows(<double*>a.data, a.shape[0], a.shape[1])


cdef int describe_rows(Arena* arena, Problem* p, numbers, centres, factors, sparse) except -1:
    cdef index j
    p.number_count, p.factor_count, p.sparse.start = len(numbers), len(factors), NULL
    p.numbers = <Number*>take(arena, (p.number_count + 1) * sizeof(Number))
    p.factors = <Factor*>take(arena, (p.factor_count + 1) * sizeof(Factor))
    for j in range(p.number_count):
        p.numbers[j] = number_of(numbers[j], centres[j])
    for j in range(p.factor_count):
        p.factors[j] = Factor(<int*>data_of(factors[j][0]), <int*>data_of(factors[j][1]))
    if sparse is not None:
        p.sparse = Packed(p.rows, <index*>data_of(sparse.starts), <int*>data_of(sparse.columns),
                          <double*>data_of(sparse.values))
    return 0


def sum_scores(list numbers, centres, list factors, sparse, ndarray y, ndarray weights,
               ndarray solution, ndarray basis, ndarray clusters, index cluster_count):
    """Return the meat, and the sum of w_i x_i, both in the basis if there is one.

    The columns of x are the `numbers`, then the sparse ones. Those come from Compressed rows or
    from `factors`: int32 codes with the int32 column of each code, ascending from factor to factor.
    `clusters` are int32 codes below `cluster_count`. All else is float64, and only the numbers and
    y may be strided.
    """
    cdef index width = len(solution) if basis is None else basis.shape[1], parts, table, k
    cdef Problem p
    p.rows, p.y, p.basis, p.order = len(y), number_of(y, 0), matrix_of(basis), NULL
    p.weights, p.solution = <double*>data_of(weights), <double*>data_of(solution)
    p.clusters = <int*>data_of(clusters)
    cdef double entries = len(numbers) + len(factors) + p.basis.cols
    if sparse is not None:
        entries += len(sparse.values) / <double>p.rows
    cdef double work = p.rows * entries * (ENTRY_WORK + entries)
    cdef Job job = Job(work)
    cdef Mat merged, meat
    with job:
        describe_rows(&job.arena, &p, numbers, centres, factors, sparse)
        parts, table = threads_for(work), cluster_count * width
        if table > TABLE_ROOM * p.rows:
            with nogil:
                sort_by_cluster(&job.arena, &p, cluster_count)
        elif table:
            parts = min(parts, TABLE_ROOM * p.rows // table)
        # The sums, the meat and the totals. Spare rows keep two parts off one cache line.
        height = 1 if p.order else cluster_count
        results = [np.zeros((1 + width + height + 8, width)) for _ in range(parts)]
        p.parts = <Part*>take(&job.arena, parts * sizeof(Part))
        for k in range(parts):
            p.parts[k].first, p.parts[k].last = boundary(&p, k, parts), boundary(&p, k + 1, parts)
            p.parts[k].sums = <double*>data_of(results[k])
            p.parts[k].meat = matrix_of(results[k][1:1 + width])
            p.parts[k].totals = matrix_of(results[k][1 + width:1 + width + height])
            give_scratch(&job.arena, &p, width, &p.parts[k])
        with nogil:
            parallel_for(parts, parts, run_part, &p)
        for other in results[1:]:
            results[0] += other
        if table and not p.order:
            merged, meat = p.parts[0].totals, p.parts[0].meat
            with nogil:
                gemm(1, T(merged), merged, 1, lower(meat))
    half = results[0][1:1 + width]
    return np.tril(half) + np.tril(half, -1).T, results[0][0].copy()
