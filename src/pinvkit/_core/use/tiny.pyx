"""Tiny matrices, a vector's worth at a time. Those clearly of full rank are settled here."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.source cimport FLOAT64
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.rank.rule cimport CLEAR, threshold

cdef enum:
    MOST_ENTRIES = 4096  # of a matrix in a stack; a vector's worth then fits the level-2 cache
    MOST_ALONE = 160  # a single matrix leaves the other lanes idle
    BATCH = 64  # matrices in one piece of the parallel loop

cdef double UNPIVOTED = 1e4  # past this scaled condition, inv(R) may need pivoting to fit well
cdef double WIDE_CONDITION = 1e3  # past this, the transpose may hide columns of unlike units

cdef struct Stack:
    const double* data
    index count, step, rows, cols, rs, cs  # of the tall matrices: A, or A' if A is wide
    bint wide
    double clear  # the least scaled singular value that is clear of the cut
    double* out
    index* ranks
    double* scratch
    index seat_size


cdef bint is_clear(Stack* s, const double* figures) noexcept nogil:
    """Whether the rank rule would keep every column, and QR without pivoting is accurate."""
    cdef double columns = 0, inverse = 0, scaled = 0, least = 1e300, length, row
    cdef index j
    for j in range(s.cols):  # all in squares
        length, row = figures[j * simd.lanes], figures[(s.cols + j) * simd.lanes]
        columns, inverse, scaled = columns + length, inverse + row, scaled + length * row
        least = min(least, length)
    if not (least > 1e-120 and columns < 1e120):
        return False
    # Any scaling that the rule may choose leaves a least singular value above 1 / (|A| |P|).
    return (columns * inverse * s.clear**2 < 1
            and (columns * inverse <= WIDE_CONDITION**2 if s.wide else scaled <= UNPIVOTED**2))


cdef void run_batch(void* context, index piece, int seat) noexcept nogil:
    cdef Stack* s = <Stack*>context
    cdef index m = s.rows, n = s.cols, lanes = simd.lanes, first = piece * BATCH, lane, i, j
    cdef index end = min(first + BATCH, s.count)
    cdef double* a = s.scratch + seat * s.seat_size
    cdef double* p = a + (m + 2) * n * lanes
    cdef double* figures = p + m * n * lanes
    cdef const double* matrix
    cdef double* result
    while first < end:
        for lane in range(lanes):
            matrix = s.data + min(first + lane, end - 1) * s.step
            for j in range(n):
                for i in range(m):
                    a[(j * m + i) * lanes + lane] = matrix[i * s.rs + j * s.cs]
        simd.tiny_pinv(m, n, a, p, figures)
        for lane in range(min(lanes, end - first)):
            if is_clear(s, figures + lane):
                s.ranks[first + lane] = n
                result = s.out + (first + lane) * m * n
                for j in range(n):
                    for i in range(m):
                        result[i * n + j] = p[(j * m + i) * lanes + lane]
        first += lanes


cdef int tiny_pseudo_inverses(Arena* arena, Source* first, index count, index step, Rule* rule,
                              double* out, index* ranks) except -1 nogil:
    """Set the result and the rank of each matrix that is settled, and leave the others alone."""
    cdef index entries = first.rows * first.cols
    cdef index most = MOST_ENTRIES if count > 2 else MOST_ALONE
    if first.kind != FLOAT64 or first.imaginary or entries > most:
        return 0
    cdef Stack s
    s.data, s.count, s.step, s.out, s.ranks = <double*>first.data, count, step, out, ranks
    s.rows, s.cols, s.rs, s.cs = first.rows, first.cols, first.rs, first.cs
    s.wide = s.rows < s.cols
    s.clear = threshold(rule, CLEAR, rule.epsilon > DBL_EPSILON, sqrt(s.cols))
    if s.wide:
        s.rows, s.cols, s.rs, s.cs = s.cols, s.rows, s.cs, s.rs
    cdef int threads = threads_for(4.0 * count * entries * s.cols)
    s.seat_size = (2 * entries + 4 * s.cols) * simd.lanes
    s.scratch = doubles(arena, threads * s.seat_size)
    parallel_for((count + BATCH - 1) // BATCH, threads, run_batch, &s)
    return stop_if_interrupted()
