"""Cholesky factors or inverses of tiny matrices, a vector's worth at a time.

A matrix about which there is any doubt is left to definite.pyx, which can say what is wrong.
"""

from pinvkit._core.base.arena cimport doubles, take
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.lanes cimport BATCH, load_lanes
from pinvkit._core.base.source cimport FLOAT32, FLOAT64
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport FULL, PAD, Mat, T

cdef index MOST_ORDER = 10  # beyond it, a matrix alone would be slower in a lane
# A scaled condition this large is in doubt, and so is an asymmetry of one part in so many.
cdef double DOUBLE_DOUBT = 1e10
cdef double SINGLE_DOUBT = 1e4

cdef struct Stack:
    Mat first
    index count, step  # in bytes
    bint single, invert
    double* out
    bint* done
    double* scratch  # for each thread, what simd.tiny_cholesky needs


cdef void run_batch(void* context, index piece, int seat) noexcept nogil:
    cdef Stack* s = <Stack*>context
    cdef index n = s.first.rows, lanes = simd.lanes, end = min((piece + 1) * BATCH, s.count)
    cdef index first, lane, i
    cdef double* a = s.scratch + seat * (2 * n + 1) * n * lanes
    cdef double doubt[PAD]
    cdef char* p
    for first from piece * BATCH <= first < end by lanes:
        p = <char*>s.first.p + first * s.step
        if s.single:
            load_lanes(<const float*>p, s.first, s.step // 4, end - first, n, a)
        else:
            load_lanes(<const double*>p, s.first, s.step // 8, end - first, n, a)
        simd.tiny_cholesky(n, a, s.invert, SINGLE_DOUBT if s.single else DOUBLE_DOUBT, doubt)
        for lane in range(min(lanes, end - first)):
            s.done[first + lane] = doubt[lane] < 1
            for i in range(n * n):
                s.out[(first + lane) * n * n + i] = a[i * lanes + lane]


cdef int tiny_choleskys(Arena* arena, Source* first, index count, index step, bint invert,
                        double* out, bint** done) except -1 nogil:
    """If they are tiny, write each result by columns, and make a list of which ones stand."""
    cdef index n = first.rows
    if first.kind not in (FLOAT64, FLOAT32) or n > MOST_ORDER:
        return 0
    done[0] = <bint*>take(arena, count * sizeof(bint))
    cdef int threads = threads_for((tuning.move_work + n) * count * n * n)
    cdef Stack s = Stack(Mat(<double*>first.data, n, n, first.rs, first.cs, FULL), count, step,
                         first.kind == FLOAT32, invert, out, done[0],
                         doubles(arena, threads * (2 * n + 1) * n * simd.lanes))
    if invert and first.rs != 1 and not s.single:  # the triangle that checked_inverse reads
        s.first = T(s.first)
    parallel_for((count + BATCH - 1) // BATCH, threads, run_batch, &s)
    return stop_if_interrupted()
