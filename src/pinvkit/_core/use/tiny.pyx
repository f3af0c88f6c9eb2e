"""Tiny matrices, a vector's worth at a time.

QR settles those that are clearly of full rank. An SVD then settles those whose singular values are
each either large or plainly below the cut. The others are left to the plan.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, rint, sqrt
from libc.string cimport memset

from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.lanes cimport BATCH, load_lanes
from pinvkit._core.base.matrix cimport largest_entry
from pinvkit._core.base.source cimport FLOAT64
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.view cimport FULL, Mat, T, cols_of, get
from pinvkit._core.rank.rule cimport CLEAR, NOISE, rounding_cut, threshold

cdef enum:
    MOST_ENTRIES = 4096  # of a matrix in a stack; a vector's worth then fits the level-2 cache
    MOST_ALONE = 160  # a single matrix leaves the other lanes idle

cdef double UNPIVOTED = 1e4  # past this scaled condition, inv(R) may need pivoting to fit well
cdef double WIDE_CONDITION = 1e3  # past this, the transpose may hide columns of unlike units
cdef double FAINT = 1e-3  # the SVD keeps no singular value below this share of the largest
cdef double LIKE = 256  # a ratio of column lengths that cannot hide a real direction below the cut
cdef index SVD_WORK = 200  # the m n^2 at which a vector of SVDs costs as much as one plan

cdef struct Stack:
    const double* data
    index count, step, rows, cols, rs, cs  # of the tall matrices: A, or A' if A is wide
    bint wide
    const double* cutoffs  # rtol and atol for each matrix, or NULL
    double noise, data_noise  # the default cut; and that of a column which is not whole numbers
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


cdef inline Mat matrix_at(Stack* s, const double* p) noexcept nogil:
    return Mat(<double*>p, s.rows, s.cols, s.rs, s.cs, FULL)


cdef index by_qr(Stack* s, index first, index count, double* a) noexcept nogil:
    """Return how many are left."""
    cdef index m = s.rows, n = s.cols, lanes = simd.lanes, left = count, lane, i, j
    cdef double* p = a + (m + 2) * n * lanes
    cdef double* figures = p + m * n * lanes
    cdef double* result
    load_lanes(s.data + first * s.step, matrix_at(s, NULL), s.step, count, m, a)
    simd.tiny_pinv(m, n, a, p, figures)
    for lane in range(count):
        if is_clear(s, figures + lane):
            s.ranks[first + lane], left = n, left - 1
            result = s.out + (first + lane) * m * n
            for j in range(n if s.out else 0):
                for i in range(m):
                    result[i * n + j] = p[(j * m + i) * lanes + lane]
    return left


cdef bint has_like_columns(Stack* s, const double* matrix) noexcept nogil:
    """Whether the user's columns, unless zero, are alike enough for the rule to cut A as given."""
    cdef Mat a = matrix_at(s, matrix)
    cdef double least = INFINITY, most = 0, squares
    cdef index i, j
    a = T(a) if s.wide else a
    for j in range(a.cols):
        squares = 0
        for i in range(a.rows):
            squares += get(a, i, j) ** 2
        if squares != 0 or largest_entry(cols_of(a, j, 1)) != 0:
            least, most = min(least, squares), max(most, squares)
    return most <= LIKE**2 * least


cdef bint is_noise(Stack* s, const double* matrix, const double* v, double squares,
                   double largest) noexcept nogil:
    """Whether |A v| is well below the rule's cut, however it scales the columns. All in squares."""
    cdef index i, j
    cdef double allowed = s.noise**2 * largest if s.wide else 0, part, entry
    cdef bint rounded
    for j in range(s.cols):
        part, rounded = 0, False
        for i in range(s.rows):
            entry = matrix[i * s.rs + j * s.cs]
            part += (entry * v[j * simd.lanes]) ** 2
            rounded = rounded or (s.data_noise > s.noise and entry != rint(entry))
        allowed += part * (s.data_noise if rounded else 0 if s.wide else s.noise) ** 2
    return 4 * squares <= allowed


cdef index invert_lane(Stack* s, index number, const double* a,
                       const double* squares) noexcept nogil:
    """P' = (U S) inv(S^2) V'. Return the rank, or 0 if it is in any doubt."""
    cdef index m = s.rows, n = s.cols, lanes = simd.lanes, rank = 0, i, j, k
    cdef const double* matrix = s.data + number * s.step
    cdef double* result = s.out + number * m * n
    cdef const double* column
    cdef double largest = 0, cut, weight
    for k in range(n):
        if not squares[k * lanes] < 1e60:
            return 0
        largest = max(largest, squares[k * lanes])
    if not (largest > 1e-60 and squares[n * lanes] and (s.cutoffs or has_like_columns(s, matrix))):
        return 0
    cut = FAINT**2 * largest
    if s.cutoffs:
        cut = (s.cutoffs[2 * number] * sqrt(largest) + s.cutoffs[2 * number + 1]) ** 2
    if s.out:
        memset(result, 0, m * n * sizeof(double))
    for k in range(n):
        column = a + k * (m + n) * lanes
        if squares[k * lanes] <= cut:
            if s.cutoffs or is_noise(s, matrix, column + m * lanes, squares[k * lanes], largest):
                continue
            return 0
        if squares[k * lanes] < FAINT**2 * largest:
            return 0
        rank += 1
        for j in range(n if s.out else 0):
            weight = column[(m + j) * lanes] / squares[k * lanes]
            for i in range(m):
                result[i * n + j] += column[i * lanes] * weight
    return rank


cdef void by_svd(Stack* s, index first, index count, double* a) noexcept nogil:
    cdef index m = s.rows, n = s.cols, lanes = simd.lanes, lane, j
    cdef double* figures = a + (m + n) * n * lanes
    memset(a, 0, (m + n) * n * lanes * sizeof(double))
    load_lanes(s.data + first * s.step, matrix_at(s, NULL), s.step, count, m + n, a)
    for j in range(n):
        for lane in range(lanes):
            a[(j * (m + n) + m + j) * lanes + lane] = 1
    simd.tiny_svd(m, n, a, FAINT, figures)
    for lane in range(count):
        if s.ranks[first + lane] == 0:
            s.ranks[first + lane] = invert_lane(s, first + lane, a + lane, figures + lane)


cdef void run_batch(void* context, index piece, int seat) noexcept nogil:
    cdef Stack* s = <Stack*>context
    cdef index end = min((piece + 1) * BATCH, s.count), first, count, left
    cdef double* scratch = s.scratch + seat * s.seat_size
    for first from piece * BATCH <= first < end by simd.lanes:
        count = min(simd.lanes, end - first)
        left = count if s.cutoffs else by_qr(s, first, count, scratch)
        if left * SVD_WORK > s.rows * s.cols * s.cols:
            by_svd(s, first, count, scratch)


cdef int tiny_pseudo_inverses(Arena* arena, Source* first, index count, index step, Rule* rule,
                              const double* cutoffs, double* out, index* ranks) except -1 nogil:
    """Set the rank of each matrix that is settled, and its result unless `out` is NULL."""
    cdef index entries = first.rows * first.cols
    cdef index most = MOST_ENTRIES if count > 2 else MOST_ALONE
    if first.kind != FLOAT64 or first.imaginary or rule.epsilons or entries > most:
        return 0
    cdef Stack s
    s.data, s.count, s.step, s.out, s.ranks = <double*>first.data, count, step, out, ranks
    s.rows, s.cols, s.rs, s.cs = first.rows, first.cols, first.rs, first.cs
    s.wide, s.cutoffs, s.noise = s.rows < s.cols, cutoffs, rounding_cut(rule)
    s.clear = threshold(rule, CLEAR, rule.epsilon > DBL_EPSILON, sqrt(s.cols))
    if s.wide:
        s.rows, s.cols, s.rs, s.cs = s.cols, s.rows, s.cs, s.rs
    cdef Rule tall = rule[0]
    tall.cols = s.cols
    s.data_noise = threshold(&tall, NOISE, rule.epsilon > DBL_EPSILON, 1)
    cdef int threads = threads_for(4.0 * count * entries * s.cols)
    s.seat_size = (2 * entries + 4 * s.cols) * simd.lanes
    s.scratch = doubles(arena, threads * s.seat_size)
    parallel_for((count + BATCH - 1) // BATCH, threads, run_batch, &s)
    return stop_if_interrupted()
