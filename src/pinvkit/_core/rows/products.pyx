"""The rows times a small matrix M, which is stored by rows."""

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.blocks cimport NO_TOTALS, Block, Pass, new_pass, run_pass
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport copy, gather_columns, sum_of_squares
from pinvkit._core.base.packing cimport block_height
from pinvkit._core.base.view cimport by_rows, laid_out_like, nothing, rows_of

cdef struct Multiplication:
    const index* order
    Mat m, out
    float* narrow
    double* squares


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


cdef void visit(void* context, Source* source, Block* b) noexcept nogil:
    cdef Multiplication* job = <Multiplication*>context
    cdef index width = job.m.cols, i
    cdef Mat out = rows_of(job.out, b.first, b.rows) if job.out.p else by_rows(b.scratch, b.rows,
                                                                               width)
    multiply_block(job, b, out)
    for i in range(b.rows * width if job.narrow else 0):
        job.narrow[b.first * width + i] = <float>b.scratch[i]
    for i in range(b.rows if job.squares else 0):
        job.squares[b.first + i] = sum_of_squares(rows_of(out, i, 1))
        job.squares[b.first + i] *= b.weights[i] if b.weights else 1


cdef int run(Arena* arena, Source* source, Multiplication job) except -1 nogil:
    cdef Pass task = new_pass(visit, &job, NO_TOTALS, 0, 8 + job.m.cols)
    if job.out.p == NULL:
        task.scratch = block_height(source) * job.m.cols
    elif job.order or source.data == job.out.p:
        task.dense_scratch = block_height(source) * source.cols
    return run_pass(arena, source, &task)


cdef int multiply_pass(Arena* arena, Source* source, const index* order, Mat m,
                       Mat out) except -1 nogil:
    """out = X M, stored by rows. `out` may be the memory of X.

    Rows that are not packed may have an `order` for their columns, which lets M be a triangle.
    """
    return run(arena, source, Multiplication(order=order, m=m, out=out, narrow=NULL, squares=NULL))


cdef int narrow_pass(Arena* arena, Source* source, Mat m, float* out) except -1 nogil:
    """X M, with each block rounded to float32 while it is still in cache."""
    return run(arena, source,
               Multiplication(order=NULL, m=m, out=nothing(), narrow=out, squares=NULL))


cdef int leverage_pass(Arena* arena, Source* source, Mat m, double* out) except -1 nogil:
    """The squared length of each row of sqrt(W) X M."""
    return run(arena, source,
               Multiplication(order=NULL, m=m, out=nothing(), narrow=NULL, squares=out))
