"""The Gram matrix X'X and the products X'Y, summed over the blocks of rows.

On packed rows, all products with the head or a target are summed apart, in double-double. What is
left of a one-hot design is counts, so its moments are exact, and a solver can refine its answer
against them without reading the rows again.
"""

from libc.math cimport fabs

from pinvkit._core.base.arena cimport empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.blocks cimport ADD, Block, new_pass, run_pass
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport (
    Long, add_to_entry, entry, negative, plus, set_entry, times,
)
from pinvkit._core.base.matrix cimport clear, copy, scale_columns
from pinvkit._core.base.packing cimport block_height, choose_packing
from pinvkit._core.base.source cimport load_targets
from pinvkit._core.base.view cimport (
    FULL, PAD, T, at, by_columns, by_rows, cols_of, get, in_head, laid_out_like, lower, nothing,
    round_up, rows_of,
)

cdef index ROWS_A_COLUMN = 100  # with fewer, a pass over the rows costs less than one over X'X


cdef inline index gram_step(index n) noexcept nogil:
    return round_up(n, PAD) + (PAD if round_up(n, PAD) % 64 == 0 else 0)


cdef inline Mat table_in(double* totals, Source* source) noexcept nogil:
    """The totals start with the columns of gram, cross, swing and not_ones; then the squares."""
    cdef index n = source.cols
    return Mat(totals, n, n + 2 * source.targets.cols + 1, 1, gram_step(n), FULL)


cdef index moments_size(Source* source) noexcept nogil:
    cdef Mat table = table_in(NULL, source)
    return round_up(table.cs * table.cols + source.targets.cols, PAD)


cdef inline Moments moments_in(double* totals, Source* source) noexcept nogil:
    cdef index n = source.cols, k = source.targets.cols
    cdef Mat table = table_in(totals, source)
    return Moments(cols_of(table, 0, n), cols_of(table, n, k), cols_of(table, n + k, k),
                   at(table, 0, n + 2 * k), at(table, 0, table.cols), Pair(nothing(), nothing()))


cdef inline index side_width(Source* source) noexcept nogil:
    return round_up(source.head.count + source.targets.cols, simd.lanes) if source.packs else 0


cdef inline Pair side_in(double* hi, double* lo, Source* source) noexcept nogil:
    """X' W [head, Y] of the packed rows, which follows the other totals."""
    cdef index size = moments_size(source), n = source.cols, width = side_width(source)
    return Pair(by_rows(hi + size, n, width), by_rows(lo + size, n, width))


cdef void add_squares(Mat e, const double* weights, double* totals) noexcept nogil:
    cdef index i, k
    cdef double total
    for k in range(e.cols):
        if e.rs == 1 and weights == NULL:
            total = simd.dot(e.rows, at(e, 0, k), at(e, 0, k))
        else:
            total = 0
            for i in range(e.rows):
                total += get(e, i, k) * (weights[i] if weights else 1) * get(e, i, k)
        totals[k] += total


cdef void add_dense(Block* b, Mat y, Moments totals, double* scratch) noexcept nogil:
    cdef index n = b.dense.cols, i, j
    cdef Mat cross = by_columns(scratch, n, y.cols), weighted = b.dense
    for i in range(n):
        totals.not_ones[i] = 1
    if b.weights:
        weighted = laid_out_like(b.dense, scratch + n * y.cols, b.rows, n)
        scale_columns(T(b.dense), b.weights, T(weighted))
    gemm(1, T(weighted), b.dense, 1, lower(totals.gram))
    for i in range(0, b.rows, 64):  # in short runs, as these sums can cancel
        j = min(b.rows - i, 64)
        gemm(1, T(rows_of(weighted, i, j)), rows_of(y, i, j), i > 0, cross)
    for j in range(y.cols):
        for i in range(n):
            at(totals.cross, i, j)[0] += get(cross, i, j)
            at(totals.swing, i, j)[0] += fabs(get(cross, i, j))


cdef void visit(void* context, Source* source, Block* b) noexcept nogil:
    cdef Moments totals = moments_in(b.lo, source)
    cdef Mat y = by_columns(b.scratch, b.rows, source.targets.cols)
    cdef Mat z = by_rows(b.scratch + y.rows * y.cols, b.rows, side_width(source))
    load_targets(source, b.first, y)
    add_squares(y, b.weights, totals.squares)
    if b.is_packed:
        clear(z)
        copy(y, cols_of(z, source.head.count, y.cols))
        simd.packed_gram(b.packed, source.head.count, b.weights, z, side_in(b.hi, b.lo, source),
                         totals.gram, totals.not_ones, b.ahead)
    else:
        add_dense(b, y, totals, z.p)


cdef bint fold(Source* source, Block* b) noexcept nogil:
    """Counts do not round, so skip the entries between two columns of zeros and ones."""
    cdef index n = source.cols, others = 0, i, j
    cdef Moments high = moments_in(b.hi, source), low = moments_in(b.lo, source)
    cdef Pair gram = Pair(high.gram, low.gram)
    for j in range(n):
        others += high.not_ones[j] + low.not_ones[j] != 0
    if source.weights or 8 * others > n:
        return False
    for j in range(n):
        if high.not_ones[j] + low.not_ones[j] != 0:
            for i in range(n):
                add_to_entry(gram, max(i, j), min(i, j), Long(0, 0))
    simd.fold(moments_size(source) - n * high.gram.cs + n * side_width(source), high.cross.p,
              low.cross.p)
    return True


cdef void merge_side(Source* source, Pass* task) noexcept nogil:
    cdef index n = source.cols, count = source.head.count, i, j, column
    cdef Pair table = Pair(table_in(task.hi, source), table_in(task.lo, source))
    cdef Pair side = side_in(task.hi, task.lo, source)
    for j in range(count + source.targets.cols):
        column = source.head.columns[j] if j < count else n + j - count
        for i in range(n):
            if i >= column or j >= count:
                add_to_entry(table, i, column, entry(side, i, j))
            elif not in_head(&source.head, i):  # the pair of two head columns is there twice
                add_to_entry(table, column, i, entry(side, i, j))


cdef int sum_moments(Arena* arena, Source* source, Pass* task) except -1 nogil:
    choose_packing(arena, source)
    cdef index n = source.cols, k = source.targets.cols, rows = block_height(source)
    task[0] = new_pass(visit, NULL, ADD, moments_size(source) + n * side_width(source),
                       8 + n / 2 + k)
    task.fold, task.scratch = fold, rows * (k + side_width(source))
    task.dense_scratch = n * (k + (rows if source.weights else 0))
    run_pass(arena, source, task)
    if source.packs:
        merge_side(source, task)
    task.size = moments_size(source)
    return 0


cdef int read_moments(Arena* arena, Source* source, Pass* task, Moments* out) except -1 nogil:
    cdef index n = source.cols, width = n + source.targets.cols, j
    out[0] = moments_in(task.hi, source)
    if not source.packs or source.weights or width == n or source.rows < ROWS_A_COLUMN * n:
        return 0
    for j in range(n):
        if out.not_ones[j] and not in_head(&source.head, j):
            return 0
    empty(arena, &out.exact.hi, n, width)  # a copy, as the Gram matrix is factored in place
    copy(cols_of(table_in(task.hi, source), 0, width), out.exact.hi)
    out.exact.lo = cols_of(table_in(task.lo, source), 0, width)
    return 0


cdef void exact_gradient(Moments* moments, Pair v, Pair gradient, double* squares) noexcept nogil:
    """X'Y - X'X V, and the squared lengths of Y - X V, which cancel where the fit is close."""
    cdef index n = moments.gram.rows, i, j, k
    cdef Long term
    for k in range(gradient.hi.cols):
        for i in range(n):
            set_entry(gradient, i, k, entry(moments.exact, i, n + k))
        for j in range(n):
            for i in range(j, n):
                term = negative(entry(moments.exact, i, j))
                if term.hi != 0:
                    add_to_entry(gradient, i, k, times(term, entry(v, j, k)))
                if term.hi != 0 and i != j:
                    add_to_entry(gradient, j, k, times(term, entry(v, i, k)))
        term = Long(-moments.squares[k], 0)
        for i in range(n):
            term = plus(term, times(entry(v, i, k),
                                    plus(entry(moments.exact, i, n + k), entry(gradient, i, k))))
        squares[k] = -term.hi
