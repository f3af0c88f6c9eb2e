"""Triangular solves and inverses, by recursion on halves. What they write is stored by columns."""

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    UPPER, at, block, cols_of, corner, get, lower, put, round_up, rows_of, upper,
)

cdef index FEWEST_STRIPS = 5  # with fewer, one thread would wait for the longest

cdef struct Inversion:
    Mat r, w
    index height

cdef struct Solve:
    Mat b, t
    index height


cdef index split(index n) noexcept nogil:
    """About half of n, in whole tiles where n allows it."""
    return (n + 4) // 8 * 4 if n >= 8 else n // 2


cdef index strip_width(index n) noexcept nogil:
    """The width of a thread's strip of a triangle. A small one needs narrow strips to balance."""
    return tuning.triangle_strip if n >= FEWEST_STRIPS * tuning.triangle_strip else (
        tuning.triangle_strip // 2
    )


cdef void substitute(Mat b, Mat t) noexcept nogil:
    cdef index n = t.rows, step, j, k
    for step in range(n):
        j = step if t.shape == UPPER else n - 1 - step
        for k in range(0 if t.shape == UPPER else j + 1, j if t.shape == UPPER else n):
            simd.axpy(b.rows, -get(t, k, j), at(b, 0, k), at(b, 0, j))
        simd.scale(b.rows, 1 / get(t, j, j), at(b, 0, j), at(b, 0, j))


cdef void solve_halves(Mat b, Mat t) noexcept nogil:
    cdef index n = t.rows, h = split(n)
    if n <= tuning.unblocked:
        substitute(b, t)
        return
    cdef Mat b1 = cols_of(b, 0, h), b2 = cols_of(b, h, n - h)
    cdef Mat t11 = block(t, 0, 0, h, h), t22 = corner(t, h, h)
    if t.shape == UPPER:
        solve_halves(b1, upper(t11))
        gemm(-1, b1, block(t, 0, h, h, n - h), 1, b2)  # B2 -= X1 T12
        solve_halves(b2, upper(t22))
    else:
        solve_halves(b2, lower(t22))
        gemm(-1, b2, block(t, h, 0, n - h, h), 1, b1)  # B1 -= X2 T21
        solve_halves(b1, lower(t11))


cdef void solve_rows(void* context, index piece, int seat) noexcept nogil:
    cdef Solve* job = <Solve*>context
    cdef index first = piece * job.height
    solve_halves(rows_of(job.b, first, min(job.height, job.b.rows - first)), job.t)


cdef void solve_right(Mat b, Mat t) noexcept nogil:
    """B <- B inv(T), for T marked upper() or lower(). The rows of B are independent."""
    if b.rows == 0 or b.cols == 0:
        return
    cdef int threads = threads_for(0.5 * b.rows * t.rows * t.rows)
    cdef Solve job = Solve(b, t, round_up((b.rows + threads - 1) // threads, 8))
    if t.rows <= tuning.triangle_strip:  # take few enough rows for the cache to keep them
        job.height = min(job.height, 2 * tuning.triangle_strip)
    parallel_for((b.rows + job.height - 1) // job.height, threads, solve_rows, &job)


cdef void invert_columns(Mat r, Mat w) noexcept nogil:
    cdef index i, j, k
    cdef double factor
    for j in range(r.cols):
        put(w, j, j, 1 / get(r, j, j))
        for k in range(j):
            factor = get(r, k, j) * get(w, j, j)
            for i in range(k + 1):
                w.p[j * w.cs + i] -= w.p[k * w.cs + i] * factor


cdef void invert_top(Mat r, Mat w, index h) noexcept nogil:
    """The first h rows of W, which do not depend on the others."""
    cdef Mat w11 = block(w, 0, 0, h, h), w12 = block(w, 0, h, h, r.cols - h)
    invert_halves(block(r, 0, 0, h, h), w11)
    gemm(-1, upper(w11), block(r, 0, h, h, r.cols - h), 0, w12)  # W12 = -W11 R12 inv(R22)
    solve_right(w12, upper(corner(r, h, h)))


cdef void invert_halves(Mat r, Mat w) noexcept nogil:
    cdef index h = split(r.rows)
    if r.rows <= 4 * tuning.unblocked:
        invert_columns(r, w)
    else:
        invert_top(r, w, h)
        invert_halves(corner(r, h, h), corner(w, h, h))


cdef void invert_strip(void* context, index piece, int seat) noexcept nogil:
    cdef Inversion* job = <Inversion*>context
    cdef index first = piece * job.height, h = min(job.height, job.r.rows - first)
    clear(block(job.w, first, first, job.w.rows - first, h))
    invert_top(corner(job.r, first, first), corner(job.w, first, first), h)


cdef void invert_upper(Mat r, Mat w) noexcept nogil:
    """W = inv(R). It solves W R = I, the residual that pinv(A) A inherits.

    The threads take strips of its rows, the longest first, and never wait for each other.
    """
    cdef index n = r.rows
    cdef Inversion job = Inversion(r, w, strip_width(n))
    if n <= 2 * job.height:
        clear(w)
        invert_halves(r, w)
    else:
        parallel_for((n + job.height - 1) // job.height, threads_for(<double>n * n * n / 6),
                     invert_strip, &job)
