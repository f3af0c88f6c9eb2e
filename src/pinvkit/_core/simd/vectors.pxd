# Level-1 loops on contiguous vectors, which are often too short to pay for a call into BLAS.

from pinvkit._core.base.view cimport Mat, index, prefetch
from pinvkit._core.simd.vec cimport (
    LANES, above, evens, lane_sum, load, mul_add, nonzero_bits, odds, ramp, splat, store, vec,
)


cdef enum:
    RUN = 512  # terms summed plainly; the sums of such runs are added with compensation


cdef inline double short_dot(index n, const double* x, const double* y) noexcept nogil:
    cdef vec part[4]
    cdef double total = 0
    cdef index i = n % LANES, v
    if n < LANES:
        for v in range(n):
            total += x[v] * y[v]
        return total
    for v in range(3):
        part[v] = splat(0)
    part[3] = above(splat(i), ramp(), load(x) * load(y), splat(0))  # the terms that are left over
    while i + 4 * LANES <= n:
        for v in range(4):
            part[v] = mul_add(load(x + i + v * LANES), load(y + i + v * LANES), part[v])
        i += 4 * LANES
    while i + LANES <= n:
        part[0] = mul_add(load(x + i), load(y + i), part[0])
        i += LANES
    return lane_sum((part[0] + part[1]) + (part[2] + part[3]))


cdef inline double dot(index n, const double* x, const double* y) noexcept nogil:
    """Sums of equal terms, as in a column of ones, round the same way at every step."""
    if n <= RUN:
        return short_dot(n, x, y)
    cdef double total = 0, lost = 0, term, before
    cdef index i
    for i from 0 <= i < n by RUN:
        term, before = short_dot(min(n - i, RUN), x + i, y + i) + lost, total
        total += term
        lost = term - (total - before) if total - total == 0 else 0
    return total


cdef inline double weighted_squares(index n, const double* weight, const double* x) noexcept nogil:
    cdef vec part = splat(0), term
    cdef index i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        term = load(weight + i) * load(x + i)
        part = mul_add(term, term, part)
    cdef double total = lane_sum(part) if whole else 0
    for i in range(n % LANES):
        total += (weight[whole + i] * x[whole + i]) * (weight[whole + i] * x[whole + i])
    return total


cdef inline bint zeros_and_ones(index n, const double* x) noexcept nogil:
    cdef index i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        if nonzero_bits(load(x + i) * (load(x + i) - splat(1))):
            return False
    for i in range(whole, n):
        if x[i] != 0 and x[i] != 1:
            return False
    return True


cdef inline void axpy(index n, double alpha, const double* x, double* y) noexcept nogil:
    """y += alpha x"""
    cdef index i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        store(y + i, mul_add(splat(alpha), load(x + i), load(y + i)))
    for i in range(n % LANES):
        y[whole + i] += alpha * x[whole + i]


cdef inline void scale(index n, double alpha, const double* x, double* y) noexcept nogil:
    """y = alpha x"""
    cdef index i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        store(y + i, splat(alpha) * load(x + i))
    for i in range(n % LANES):
        y[whole + i] = alpha * x[whole + i]


cdef inline void transpose(Mat a, Mat out) noexcept nogil:
    """Copy a, stored by rows, to out, stored by columns. Each side is at least LANES.

    Squares of LANES vectors are transposed by rounds of unzipping; those at the edges overlap.
    """
    cdef vec x[LANES]
    cdef vec y[LANES]
    cdef index top, left, i, j, u, v
    for top in range(0, a.rows, 16):
        for left from 0 <= left < a.cols by LANES:
            j = min(left, a.cols - LANES)
            for u from 0 <= u < min(a.rows - top, 16) by LANES:
                i = min(top + u, a.rows - LANES)
                for v in range(LANES):
                    prefetch(a.p + (i + v + 16) * a.rs + j)
                    x[v] = load(a.p + (i + v) * a.rs + j)
                for _ in range(1 + LANES // 4):
                    for v in range(LANES // 2):
                        y[v] = evens(x[2 * v], x[2 * v + 1])
                        y[LANES // 2 + v] = odds(x[2 * v], x[2 * v + 1])
                    for v in range(LANES):
                        x[v] = y[v]
                for v in range(LANES):
                    store(out.p + (j + v) * out.cs + i, x[v])
