"""Put a question to rows that are held elsewhere. entry/chunks.pyx answers it, chunk by chunk."""

from libc.string cimport memcpy

from pinvkit._core.base.algebra cimport copy_by_rows
from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.view cimport by_rows


cdef bytes as_bytes(const double* p, index count):
    return (<char*>p)[:count * sizeof(double)] if p else None


cdef bytes matrix_bytes(Arena* arena, Mat a):
    copy_by_rows(arena, a, &a)
    return as_bytes(a.p, a.rows * a.cols)


cdef int ask(Arena* arena, Source* source, Question question, Pair* v, int precision, index rows,
             index cols, Pair* out) except -1 with gil:
    """The answer is a rows x cols matrix in double-double. Only RESIDUALS has a `v`."""
    cdef index k = source.targets.cols, size = rows * cols
    scales = as_bytes(source.scale, source.cols), as_bytes(source.target_scale, k)
    weights = (matrix_bytes(arena, v.hi), matrix_bytes(arena, v.lo)) if v else None
    cdef bytes reply = (<object>source.data).ask((question, k > 0, scales, weights, precision))
    if len(reply) != 2 * size * sizeof(double):
        raise RuntimeError("the workers run a different version of pinvkit")
    cdef double* totals = <double*>memcpy(doubles(arena, 2 * size), <char*>reply, len(reply))
    out[0] = Pair(by_rows(totals, rows, cols), by_rows(totals + size, rows, cols))
    return 0
