"""All that the drivers ask of the rows, besides QR. Each question takes one pass over them.

The answers are sums or maxima over blocks, so REMOTE rows can answer them chunk by chunk.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.blocks cimport ADD, MAXIMUM, NO_TOTALS, Block, new_pass, run_pass
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, copy, gather_columns, scale_columns
from pinvkit._core.base.packing cimport block_height
from pinvkit._core.base.source cimport REMOTE, load_targets
from pinvkit._core.base.view cimport (
    FULL, PAD, T, block, by_columns, by_rows, cols_of, corner, get, laid_out_like, nothing,
    round_up, rows_of,
)
from pinvkit._core.drivers.moments cimport add_squares, moments_size, read_moments, sum_moments

cdef struct Multiplication:
    const index* order
    Mat m, out
    float* narrow


cdef inline void raise_maxima(double* maxima, index count, index j, double entry,
                              double root) noexcept nogil:
    cdef double size = fabs(entry) if entry == entry else INFINITY
    maxima[j] = max(maxima[j], size if root > 0 or size == INFINITY else 0)
    maxima[count + j] = max(maxima[count + j], min(size, 1e308) * root)


cdef void visit_maxima(void* context, Source* source, Block* b) noexcept nogil:
    cdef index n = source.cols, count = n + source.targets.cols, i, j
    cdef double root
    for i in range(b.rows):
        root = sqrt(b.weights[i]) if b.weights else 1
        if b.is_packed:
            for j in range(b.packed.start[i], b.packed.start[i + 1]):
                raise_maxima(b.hi, count, b.packed.column[j], b.packed.value[j], root)
        else:
            for j in range(n):
                raise_maxima(b.hi, count, j, get(b.dense, i, j), root)
        for j in range(n, count):
            raise_maxima(b.hi, count, j, get(source.targets, b.first + i, j - n), root)


cdef void dense_residuals(Residuals* r, Block* b, Mat e, Pair h, double* scratch) noexcept nogil:
    cdef Mat weighted = e, x
    cdef double* weights = NULL
    if r.precision:  # the kernel takes whole vectors of rows, stored by columns
        x = Mat(scratch + 3 * e.cs, round_up(b.rows, 2 * PAD), b.dense.cols, 1, e.cs, FULL)
        copy(b.dense, rows_of(x, 0, b.rows))
        if x.rows > b.rows:
            clear(corner(x, b.rows, 0))
        if b.weights:
            weights = scratch + 2 * e.cs
            memset(weights, 0, e.cs * sizeof(double))
            memcpy(weights, b.weights, b.rows * sizeof(double))
        e.rows = x.rows
        simd.dense_residual(x, weights, r.v, e, h, scratch)
        return
    gemm(-1, b.dense, r.v_by_columns, 1, e)
    if b.weights:
        weighted = by_columns(scratch, b.rows, e.cols)
        scale_columns(T(e), b.weights, T(weighted))
    gemm(1, T(b.dense), weighted, 1, cols_of(h.lo, 0, e.cols))


cdef inline index padded_height(index rows) noexcept nogil:
    return round_up(rows, 2 * PAD) + PAD


cdef void visit_residuals(void* context, Source* source, Block* b) noexcept nogil:
    cdef Residuals* r = <Residuals*>context
    cdef index n = source.cols, width = r.v.hi.cols, height = padded_height(b.rows)
    cdef Pair h = Pair(by_rows(b.hi, n, width), by_rows(b.lo, n, width))
    cdef Mat padded = by_rows(b.scratch, b.rows, width)
    if not b.is_packed:
        padded = by_columns(b.scratch, height, r.count)
    cdef Mat e = block(padded, 0, 0, b.rows, r.count)
    clear(padded)
    if r.with_targets:
        load_targets(source, b.first, e)
    if b.is_packed:
        simd.packed_residual(b.packed, b.weights, r.v, padded, h, r.precision)
    else:
        dense_residuals(r, b, e, h, b.scratch + height * width)
    add_squares(e, b.weights, b.lo + n * width)
    if r.keep.p:
        copy(e, rows_of(r.keep, b.first, b.rows))


cdef double* ask_remote(Arena* arena, Source* source, Question question, Residuals* r,
                        index size) except NULL with gil:
    """Put a question to REMOTE rows; entry/chunks.pyx answers it."""
    cdef index scale_size = (source.cols + source.targets.cols) * sizeof(double)
    scale = (<char*>source.scale)[:scale_size] if source.scale else None
    details = None
    if r:
        v = (<char*>r.v.hi.p)[:2 * r.v.hi.rows * r.v.hi.cols * sizeof(double)]
        details = v, r.count, r.precision, r.with_targets
    cdef bytes reply = (<object>source.data).ask((question, scale, details))
    if len(reply) != size * sizeof(double):
        raise RuntimeError("the workers run a different version of pinvkit")
    return <double*>memcpy(doubles(arena, size), <char*>reply, len(reply))


cdef int answer(Arena* arena, Source* source, Question question, Residuals* r,
                Pass* task) except -1 nogil:
    """Leave the totals in task.hi and task.lo."""
    cdef index n = source.cols, k = source.targets.cols, rows = block_height(source)
    if question == MOMENTS and source.kind != REMOTE:
        return sum_moments(arena, source, task)
    if question == MOMENTS:
        task.size = moments_size(source)
    elif question == MAXIMA:
        task[0] = new_pass(visit_maxima, NULL, MAXIMUM, 2 * (n + k), 16)
    else:
        task[0] = new_pass(visit_residuals, r, ADD, (n + 1) * r.v.hi.cols,
                           8 + r.count * (16 if r.precision else 2))
        task.scratch = padded_height(rows) * (2 * r.v.hi.cols + 3)
        task.by_products = not r.precision
        task.dense_scratch = padded_height(rows) * n if r.precision else 0
        empty(arena, &r.v_by_columns, n, r.count)
        copy(cols_of(r.v.hi, 0, r.count), r.v_by_columns)
    if source.kind != REMOTE:
        return run_pass(arena, source, task)
    task.hi = ask_remote(arena, source, question, r, 2 * task.size)
    task.lo = task.hi + task.size
    return 0


cdef int moments_pass(Arena* arena, Source* source, Moments* out) except -1 nogil:
    cdef Pass task
    answer(arena, source, MOMENTS, NULL, &task)
    return read_moments(arena, source, &task, out)


cdef double* maxima_pass(Arena* arena, Source* source) except NULL nogil:
    """The largest magnitude in each column and target, then the same after the weights.

    It is infinite where there is a NaN. Rows of weight zero do not count otherwise.
    """
    cdef Pass task
    answer(arena, source, MAXIMA, NULL, &task)
    return task.hi


cdef int padded_pair(Arena* arena, Source* source, index count, Pair* v) except -1 nogil:
    """Zeros for `count` vectors, laid out for residuals_pass on any CPU that may run it."""
    cdef index n = source.cols
    cdef index width = round_up(count, PAD if source.kind == REMOTE else simd.lanes)
    cdef Mat both = by_rows(doubles(arena, 2 * n * width), 2 * n, width)
    clear(both)
    v[0] = Pair(rows_of(both, 0, n), rows_of(both, n, n))
    return 0


cdef int residuals_pass(Arena* arena, Source* source, Residuals* r) except -1 nogil:
    """E = Y - X V, or -X V without targets, and its gradient."""
    cdef index n = source.cols, width = r.v.hi.cols
    cdef Pass task
    answer(arena, source, RESIDUALS, r, &task)
    r.gradient = Pair(cols_of(by_rows(task.hi, n, width), 0, r.count),
                      cols_of(by_rows(task.lo, n, width), 0, r.count))
    r.squares = task.hi + n * width
    return 0


cdef void multiply_block(Multiplication* job, Block* b, Mat out) noexcept nogil:
    cdef Mat x = b.dense
    if b.is_packed:
        simd.packed_multiply(b.packed, job.m, out)
        return
    if job.order:
        x = laid_out_like(x, b.scratch, x.rows, x.cols)
        gather_columns(b.dense, job.order, x)
    elif x.p == out.p:
        x = by_rows(b.scratch, x.rows, x.cols)
        copy(b.dense, x)
    gemm(1, x, job.m, 0, out)


cdef void visit_product(void* context, Source* source, Block* b) noexcept nogil:
    cdef Multiplication* job = <Multiplication*>context
    cdef index width = job.m.cols, i
    if job.narrow == NULL:
        multiply_block(job, b, rows_of(job.out, b.first, b.rows))
        return
    multiply_block(job, b, by_rows(b.scratch, b.rows, width))
    for i in range(b.rows * width):
        job.narrow[b.first * width + i] = <float>b.scratch[i]


cdef int narrow_pass(Arena* arena, Source* source, Mat m, float* out) except -1 nogil:
    """As multiply_pass, with each block rounded to float32 while it is still in cache."""
    cdef Multiplication job = Multiplication(NULL, m, nothing(), out)
    cdef Pass task = new_pass(visit_product, &job, NO_TOTALS, 0, 8 + m.cols)
    task.scratch = block_height(source) * m.cols
    return run_pass(arena, source, &task)


cdef int multiply_pass(Arena* arena, Source* source, const index* order, Mat m,
                       Mat out) except -1 nogil:
    """out = X M, with M and out stored by rows. `out` may be the memory of X.

    Rows that are not packed may have an `order` for their columns, which lets M be a triangle.
    """
    cdef Multiplication job = Multiplication(order, m, out, NULL)
    cdef Pass task = new_pass(visit_product, &job, NO_TOTALS, 0, 8 + out.cols)
    if order or source.data == out.p:
        task.dense_scratch = block_height(source) * source.cols
    return run_pass(arena, source, &task)
