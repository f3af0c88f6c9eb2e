"""Cholesky factorisation, A = L L', plain and pivoted, and the inverse that it gives.

A is stored by columns. Only its lower triangle is read, and L overwrites it. A large matrix is
factored a panel of columns at a time (Golub and Van Loan, section 4.2):

    1. A11 = L11 L11', by recursion on halves
    2. L21 = A21 inv(L11')
    3. A22 -= L21 L21', and A22 is factored in the same way

The threads share step 3 by strips. The one with the first strip goes on to steps 1 and 2 of the
next panel, so that the others need not wait for them.
"""

from libc.math cimport sqrt

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, copy, keep_upper, swap_columns
from pinvkit._core.base.threads cimport interrupted, parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport T, at, block, cols_of, corner, get, lower, put, rows_of, upper
from pinvkit._core.factor.triangular cimport invert_upper, solve_right, split, strip_width

cdef struct Update:
    Mat l21, a22
    index width
    bint look_ahead
    index done  # the columns of the next panel that were factored

cdef struct Finish:
    Mat factor
    index width  # of the panels
    const index* swaps  # or NULL

cdef struct Inverse:
    Mat w, out
    index width


cdef index factor_columns(Mat a) noexcept nogil:
    cdef index n = a.rows, i, j, k
    cdef double factor
    for j in range(n):
        if not get(a, j, j) > 0:
            return j
        put(a, j, j, sqrt(get(a, j, j)))
        factor = 1 / get(a, j, j)
        for i in range(j + 1, n):
            a.p[j * a.cs + i] *= factor
        for k in range(j + 1, n):
            factor = get(a, k, j)
            for i in range(k, n):
                a.p[k * a.cs + i] -= a.p[j * a.cs + i] * factor
    return n


cdef index factor_panel(Mat a, index h) noexcept nogil:
    """Steps 1 and 2, on the first h columns. Return how many have a positive pivot."""
    cdef Mat a11 = block(a, 0, 0, h, h)
    cdef index done = factor_halves(a11)
    if done == h:
        solve_right(block(a, h, 0, a.rows - h, h), upper(T(a11)))  # L21 = A21 inv(L11')
    return done


cdef index factor_halves(Mat a) noexcept nogil:
    cdef index n = a.rows, h = split(n)
    if n <= 4 * tuning.unblocked:
        return factor_columns(a)
    cdef Mat a21 = block(a, h, 0, n - h, h), a22 = corner(a, h, h)
    cdef index done = factor_panel(a, h)
    if done < h:
        return done
    gemm(-1, a21, T(a21), 1, lower(a22))  # A22 -= L21 L21'
    return h + factor_halves(a22)


cdef void update_strip(void* context, index piece, int seat) noexcept nogil:
    cdef Update* u = <Update*>context
    cdef index first = piece * u.width, count = min(u.width, u.a22.cols - first)
    cdef Mat top = rows_of(u.l21, first, count), strip = cols_of(u.a22, first, count)
    gemm(-1, top, T(top), 1, lower(rows_of(strip, first, count)))
    gemm(-1, corner(u.l21, first + count, 0), T(top), 1, corner(strip, first + count, 0))
    if piece == 0 and u.look_ahead:
        u.done = factor_panel(u.a22, count)


cdef index update_rest(Mat a, index h, bint look_ahead) noexcept nogil:
    """Step 3, after a panel of h columns. Return how many more were factored by looking ahead."""
    cdef index n = a.rows - h
    cdef Update u = Update(block(a, h, 0, n, h), corner(a, h, h), strip_width(n), look_ahead, 0)
    parallel_for((n + u.width - 1) // u.width, threads_for(0.5 * n * n * h), update_strip, &u)
    return u.done


cdef void finish_panel(void* context, index piece, int seat) noexcept nogil:
    """Zero a panel above the diagonal, and give it the exchanges of rows that came after it."""
    cdef Finish* job = <Finish*>context
    cdef index first = piece * job.width, end = min(first + job.width, job.factor.cols), j, k
    cdef Mat panel = cols_of(job.factor, first, end - first)
    cdef double* column
    clear(rows_of(panel, 0, first))
    keep_upper(T(corner(panel, first, 0)))
    for k in range(panel.cols if job.swaps else 0):
        column = at(panel, 0, k)
        for j in range(end, job.factor.cols):
            column[j], column[job.swaps[j]] = column[job.swaps[j]], column[j]


cdef void finish(Mat factor, index width, const index* swaps) noexcept nogil:
    cdef Finish job = Finish(factor, width, swaps)
    cdef int threads = threads_for(0.5 * tuning.move_work * factor.cols * factor.cols)
    parallel_for((factor.cols + width - 1) // width, threads, finish_panel, &job)


cdef index factor_by_panels(Mat a) noexcept nogil:
    cdef index n = a.rows, first = 0, h = strip_width(n), done = factor_panel(a, h)
    while done == h and first + h < n:  # Ctrl-C skips the look-ahead, and so ends this too
        done = update_rest(corner(a, first, first), h, True)
        first += h
        h = min(strip_width(n - first), n - first)
    return first + done


cdef index cholesky(Mat a) noexcept nogil:
    """Return the number of columns factored: fewer than all if a pivot is not positive."""
    cdef index width = strip_width(a.rows)
    cdef index done = factor_halves(a) if a.rows <= 2 * width else factor_by_panels(a)
    finish(a, width, NULL)
    return done


cdef void mirror_upper(Mat a) noexcept nogil:
    cdef index n = a.rows, h = split(n), i, j
    if n > 4 * tuning.unblocked:
        mirror_upper(block(a, 0, 0, h, h))
        copy(T(block(a, 0, h, h, n - h)), block(a, h, 0, n - h, h))
        mirror_upper(corner(a, h, h))
    else:
        for j in range(n):
            for i in range(j):
                put(a, j, i, get(a, i, j))


cdef void multiply_strip(void* context, index piece, int seat) noexcept nogil:
    """Some columns of W W' down to the diagonal, and their mirror image."""
    cdef Inverse* job = <Inverse*>context
    cdef index n = job.w.rows, first = piece * job.width, count = min(job.width, n - first)
    cdef index end = first + count
    cdef Mat w22 = upper(block(job.w, first, first, count, count))
    cdef Mat w23 = block(job.w, first, end, count, n - end)
    cdef Mat above = block(job.out, 0, first, first, count)
    cdef Mat square = upper(block(job.out, first, first, count, count))
    gemm(1, w22, T(w22), 0, square)
    if first:
        gemm(1, block(job.w, 0, first, first, count), T(w22), 0, above)
    if end < n:
        gemm(1, w23, T(w23), 1, square)
        gemm(1, block(job.w, 0, end, first, n - end), T(w23), 1, above)
    mirror_upper(square)
    copy(T(above), block(job.out, first, 0, count, first))


cdef void cholesky_inverse(Mat factor, Mat work, Mat out) noexcept nogil:
    """inv(L L') = W W', where W = inv(L') is left in `work`. `out` may be `factor`."""
    cdef index n = out.rows, width = strip_width(n)
    cdef Inverse job = Inverse(work, out, max(n, 1) if n <= 2 * width else width)
    invert_upper(T(factor), work)
    parallel_for((n + job.width - 1) // job.width, threads_for(<double>n * n * n / 6),
                 multiply_strip, &job)


cdef void swap_symmetric(Mat a, index j, index p) noexcept nogil:
    """Exchange rows and columns j < p within the lower triangle."""
    cdef index k
    swap_columns(T(cols_of(a, 0, j)), j, p)
    swap_columns(corner(a, p + 1, 0), j, p)
    for k in range(j + 1, p):
        at(a, k, j)[0], at(a, p, k)[0] = get(a, p, k), get(a, k, j)


cdef index pivoted_cholesky(Mat a, double floor, index most, index* swaps,
                            double* left) noexcept nogil:
    """Factor with the largest pivot first, until none exceeds `floor` or `most` are done.

    Return their number. Step j exchanged j with swaps[j]; `left` holds the diagonal that remains.
    """
    cdef index n = a.rows, first = 0, p = 0, j
    cdef index width = tuning.panel * min(1 + n // (16 * tuning.panel), 4)
    cdef double* column
    for j in range(n):
        left[j] = get(a, j, j)
        if left[j] > left[p]:
            p = j
    for j in range(most):
        if not left[p] > floor:
            most = j
            break
        if j - first == width:
            update_rest(corner(a, first, first), width, False)
            first = j
            if interrupted():
                return 0
        swaps[j] = p
        if p != j:
            swap_symmetric(corner(a, first, first), j - first, p - first)
            left[j], left[p] = left[p], left[j]
        # Column j still lacks the updates from the earlier columns of its own panel.
        gemm(-1, block(a, j + 1, first, n - j - 1, j - first), T(block(a, j, first, 1, j - first)),
             1, block(a, j + 1, j, n - j - 1, 1))
        column = at(a, 0, j)
        column[j] = sqrt(left[j])
        p = j + 1 + simd.finish_column(n - j - 1, 1 / column[j], column + j + 1, left + j + 1)
    finish(cols_of(a, 0, most), width, swaps)
    return most
