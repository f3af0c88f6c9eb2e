"""The residual E = Y - X V and the gradient X'W E, from the rows themselves.

A source with no targets has Y = 0. V is in double-double; PLAIN precision ignores its low part.
"""

from libc.math cimport INFINITY
from libc.string cimport memcpy

from pinvkit._core.base.algebra cimport identity
from pinvkit._core.base.arena cimport doubles, empty, zero_pair
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.blocks cimport ADD, Block, Pass, new_pass, run_pass
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, columns_of, entry, set_entry, times
from pinvkit._core.base.matrix cimport (
    clear, column_norms, copy, scale_all, scale_columns, sum_of_squares,
)
from pinvkit._core.base.packing cimport block_height, choose_packing, is_all_packed
from pinvkit._core.base.source cimport REMOTE, load_targets, source_of
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.view cimport (
    PAD, T, at, by_columns, by_rows, cols_of, corner, get, index, nothing, round_up, rows_of,
)
from pinvkit._core.rows.remote cimport RESIDUALS, ask
from pinvkit._core.simd.table cimport EXACT_BOTH, PLAIN

cdef enum:
    GROUP = 16  # targets whose exact residuals stay in cache together

cdef struct Residuals:
    Pair by_columns, by_rows  # V, for dense rows and for packed ones
    index count, width  # of the targets; and with the padding that packed rows need
    Precision precision  # dense rows take anything but PLAIN as EXACT_BOTH
    bint want_gradient
    bint has_lo  # whether V has a low part that is not zero
    Pair keep  # where to put E, or nothing
    int threads  # that have room for a group each

# One dense block, padded for the vector loops.
cdef struct Exact:
    Residuals* residuals
    Source* source
    Block* block
    Mat x
    const double* lengths
    Pair h
    double* squares
    double* seats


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


cdef inline index padded_height(index rows) noexcept nogil:
    """Whole tiles, and one vector more so that the columns fall in different cache sets."""
    return round_up(rows, 4 * PAD) + PAD


cdef inline Mat padded(double* memory, index rows, index cols) noexcept nogil:
    return rows_of(by_columns(memory, padded_height(rows), cols), 0, round_up(rows, 4 * simd.lanes))


cdef void start_residual(Source* source, Block* b, index first, Mat e) noexcept nogil:
    """Set E to some of the targets, followed by zeros."""
    cdef Source some = source[0]
    clear(e)
    if source.targets.cols:
        some.targets = cols_of(source.targets, first, min(e.cols, source.targets.cols - first))
        some.target_scale = source.target_scale + first if source.target_scale else NULL
        load_targets(&some, b.first, cols_of(rows_of(e, 0, b.rows), 0, some.targets.cols))


cdef void finish_residual(Residuals* r, Block* b, index first, Mat e,
                          double* squares) noexcept nogil:
    add_squares(e, b.weights, squares + first)
    if r.keep.hi.p:
        copy(e, cols_of(rows_of(r.keep.hi, b.first, b.rows), first, e.cols))


cdef void exact_group(void* context, index group, int seat) noexcept nogil:
    cdef Exact* job = <Exact*>context
    cdef Residuals* r = job.residuals
    cdef Block* b = job.block
    cdef index first = group * GROUP, count = min(r.count - first, GROUP), i, k
    cdef index size = padded_height(b.rows) * min(r.count, GROUP)
    cdef double* memory = job.seats + 2 * size * seat
    cdef double lengths[GROUP]
    cdef Pair e = Pair(padded(memory, b.rows, count), padded(memory + size, b.rows, count))
    start_residual(job.source, b, first, e.hi)
    simd.dense_residual(job.x, job.lengths, columns_of(r.by_columns, first, count), e, r.has_lo)
    finish_residual(r, b, first, rows_of(e.hi, 0, b.rows), job.squares)
    if r.keep.lo.p:
        copy(rows_of(e.lo, 0, b.rows), cols_of(rows_of(r.keep.lo, b.first, b.rows), first, count))
    if r.want_gradient:
        for k in range(count if b.weights else 0):
            for i in range(b.rows):
                set_entry(e, i, k, times(Long(b.weights[i], 0), entry(e, i, k)))
        column_norms(e.hi, &lengths[0])
        simd.dense_gradient(job.x, job.lengths, e, &lengths[0], columns_of(job.h, first, count),
                            sum_of_squares(e.lo) != 0)


cdef void exact_rows(Residuals* r, Source* source, Block* b, Pair h,
                     double* squares) noexcept nogil:
    """If the threads do not share the blocks of rows, they share the groups of targets."""
    cdef index n = source.cols, groups = (r.count + GROUP - 1) // GROUP, i
    cdef Mat x = padded(b.scratch, b.rows, n)
    cdef double* seats = b.scratch + padded_height(b.rows) * n
    cdef double* lengths = seats + 2 * padded_height(b.rows) * min(r.count, GROUP) * r.threads
    cdef Exact job = Exact(r, source, b, x, lengths, h, squares, seats)
    copy(b.dense, rows_of(x, 0, b.rows))
    clear(corner(x, b.rows, 0))
    for i in range(b.rows if b.weights else 0):
        if b.weights[i] == 0:  # its size must not blunt the sums
            clear(rows_of(x, i, 1))
    column_norms(x, lengths)
    parallel_for(groups, min(r.threads, threads_for(INFINITY)), exact_group, &job)


cdef void visit(void* context, Source* source, Block* b) noexcept nogil:
    cdef Residuals* r = <Residuals*>context
    cdef index n = source.cols if r.want_gradient or source.packs else 0
    cdef Pair h = Pair(by_rows(b.hi, n, r.width), by_rows(b.lo, n, r.width))
    cdef double* squares = b.lo + n * r.width
    cdef Mat e
    if b.is_packed:
        e = by_rows(b.scratch, b.rows, r.width)
        start_residual(source, b, 0, e)
        simd.packed_residual(b.packed, b.weights, r.by_rows, e, h, r.precision)
        finish_residual(r, b, 0, cols_of(e, 0, r.count), squares)
    elif r.precision != PLAIN:
        exact_rows(r, source, b, h, squares)
    else:
        e = by_columns(b.scratch, b.rows, r.count)
        start_residual(source, b, 0, e)
        gemm(-1, b.dense, r.by_columns.hi, 1, e)
        finish_residual(r, b, 0, e, squares)
        if b.weights:
            scale_columns(T(e), b.weights, T(e))
        if r.want_gradient:
            gemm(1, T(b.dense), e, 1, cols_of(h.lo, 0, r.count))


cdef int arranged(Arena* arena, Mat v, index width, Mat* out) except -1 nogil:
    """V stored by rows of this width, or by columns for a width of 0. It may be nothing."""
    if width:
        out[0] = by_rows(doubles(arena, v.rows * width), v.rows, width)
        clear(out[0])
    elif v.rs == 1 and v.p:
        out[0] = v
        return 0
    else:
        empty(arena, out, v.rows, v.cols)
    if v.p:
        copy(v, cols_of(out[0], 0, v.cols))
    elif not width:
        clear(out[0])
    return 0


cdef int run(Arena* arena, Source* source, Pair v, Residuals* r, Pair* totals) except -1 nogil:
    """Leave the gradient in the first rows of `totals`, and the squares in the last."""
    choose_packing(arena, source)
    cdef index n = source.cols, rows = block_height(source), k = v.hi.cols
    v.lo.rows, v.lo.cols = n, k
    r.count, r.width = k, round_up(k, simd.lanes) if source.packs else k
    if source.packs:
        arranged(arena, v.hi, r.width, &r.by_rows.hi)
        arranged(arena, v.lo, r.width, &r.by_rows.lo)
    if not is_all_packed(source):
        arranged(arena, v.hi, 0, &r.by_columns.hi)
        r.by_columns.lo = r.by_columns.hi
        r.has_lo = r.precision != PLAIN and v.lo.p != NULL and sum_of_squares(v.lo) != 0
        if r.has_lo:
            arranged(arena, v.lo, 0, &r.by_columns.lo)
    cdef index height = 1 + (n if r.want_gradient or source.packs else 0)
    cdef Pass task = new_pass(visit, r, ADD, height * r.width,
                              8 + k * (2 if r.precision == PLAIN else 8))
    r.threads = min(threads_for(task.work * rows * n), max(k // GROUP, 1))
    task.by_products = r.precision == PLAIN or r.threads > 1
    if source.packs or r.precision == PLAIN:
        task.scratch = rows * r.width
    if r.precision != PLAIN:
        task.dense_scratch = (padded_height(rows) + 1) * (n + 2 * min(k, GROUP) * r.threads)
    run_pass(arena, source, &task)
    totals[0] = columns_of(Pair(by_rows(task.hi, height, r.width),
                                by_rows(task.lo, height, r.width)), 0, k)
    return 0


cdef int gradient_pass(Arena* arena, Source* source, Pair v, Precision precision, Pair* gradient,
                       double* squares) except -1 nogil:
    """X'W E, and the diagonal of E'W E. Either may be NULL, and v.lo may be nothing."""
    cdef index n = source.cols, k = v.hi.cols
    cdef Residuals r
    cdef Pair totals
    r.precision, r.want_gradient, r.keep = precision, gradient != NULL, Pair(nothing(), nothing())
    if source.kind == REMOTE:
        v.lo.rows, v.lo.cols = n, k
        arranged(arena, v.lo, 0, &v.lo)
        ask(arena, source, RESIDUALS, &v, precision, n + 1, k, &totals)
    else:
        run(arena, source, v, &r, &totals)
    if gradient:
        gradient[0] = Pair(rows_of(totals.hi, 0, n), rows_of(totals.lo, 0, n))
    if squares:
        memcpy(squares, at(totals.hi, totals.hi.rows - 1, 0), k * sizeof(double))
    return 0


cdef int residual_pass(Arena* arena, Source* source, Pair v, Pair e) except -1 nogil:
    """Set E, exactly. e.lo may be nothing, and must be for rows that may be packed."""
    cdef Residuals r
    cdef Pair totals
    r.precision, r.want_gradient, r.keep = EXACT_BOTH, False, e
    return run(arena, source, v, &r, &totals)


cdef int exact_gram_pass(Arena* arena, Source* source, Pair* out) except -1 nogil:
    """The whole of X'W X in double-double, as the gradient at V = -I."""
    choose_packing(arena, source)
    cdef Source rows = source[0]
    cdef Mat v
    rows.targets = nothing()
    identity(arena, rows.cols, &v)
    scale_all(v, -1)
    return gradient_pass(arena, &rows, Pair(v, nothing()), EXACT_BOTH, out, NULL)


cdef int exact_product(Arena* arena, Mat a, Pair b, Pair* out) except -1 nogil:
    """A B in double-double."""
    cdef Source rows = source_of(a)
    rows.sampled = True  # so that it is not packed
    zero_pair(arena, out, a.rows, b.hi.cols)
    if a.rows and a.cols:
        residual_pass(arena, &rows, b, out[0])
        scale_all(out.hi, -1)
        scale_all(out.lo, -1)
    return 0
