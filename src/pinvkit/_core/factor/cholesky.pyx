"""Cholesky factorisation, A = L L', plain and pivoted, and the inverse that it gives.

A is stored by columns. Only its lower triangle is read, and L overwrites it.
"""

from libc.math cimport sqrt

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport copy, keep_upper, swap_columns
from pinvkit._core.base.threads cimport interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport T, at, block, cols_of, corner, get, lower, put, round_up, upper
from pinvkit._core.factor.triangular cimport invert_upper, solve_right, split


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


cdef index factor_halves(Mat a) noexcept nogil:
    cdef index n = a.rows, h = split(n)
    if n <= 4 * tuning.unblocked:
        return factor_columns(a)
    cdef Mat a11 = block(a, 0, 0, h, h), a21 = block(a, h, 0, n - h, h), a22 = corner(a, h, h)
    cdef index done = factor_halves(a11)
    if done < h:
        return done
    solve_right(a21, upper(T(a11)))  # L21 = A21 inv(L11')
    gemm(-1, a21, T(a21), 1, lower(a22))  # A22 -= L21 L21'
    return h + factor_halves(a22)


cdef index cholesky(Mat a) noexcept nogil:
    """Return the number of columns factored: fewer than all if a pivot is not positive."""
    cdef index done = factor_halves(a)
    keep_upper(T(a))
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


cdef void cholesky_inverse(Mat factor, Mat work, Mat out) noexcept nogil:
    """inv(L L') = W W', where W = inv(L') is left in `work`. `out` may be `factor`."""
    invert_upper(T(factor), work)
    gemm(1, upper(work), T(upper(work)), 0, upper(out))
    mirror_upper(out)


cdef void swap_symmetric(Mat a, index j, index p) noexcept nogil:
    """Exchange rows and columns j < p within the lower triangle."""
    cdef index k
    swap_columns(T(cols_of(a, 0, j)), j, p)
    swap_columns(corner(a, p + 1, 0), j, p)
    for k in range(j + 1, p):
        at(a, k, j)[0], at(a, p, k)[0] = get(a, p, k), get(a, k, j)


cdef void swap_finished_rows(Mat a, index width, const index* swaps) noexcept nogil:
    """Give each panel of L the exchanges that came after it, a column at a time."""
    cdef index j, k
    cdef double* column
    for k in range(a.cols):
        column = at(a, 0, k)
        for j in range(round_up(k + 1, width), a.cols):
            column[j], column[swaps[j]] = column[swaps[j]], column[j]


cdef index pivoted_cholesky(Mat a, double floor, index most, index* swaps,
                            double* left) noexcept nogil:
    """Factor with the largest pivot first, until none exceeds `floor` or `most` are done.

    Return their number. Step j exchanged j with swaps[j]; `left` holds the diagonal that remains.
    """
    cdef index n = a.rows, first = 0, i, j, p
    cdef index width = tuning.panel * min(1 + n // (16 * tuning.panel), 4)
    cdef Mat panel
    cdef double* column
    for i in range(n):
        left[i] = get(a, i, i)
    for j in range(most):
        p = j
        for i in range(j + 1, n):
            if left[i] > left[p]:
                p = i
        if not left[p] > floor:
            most = j
            break
        if j - first == width:
            panel = block(a, j, first, n - j, j - first)
            gemm(-1, panel, T(panel), 1, lower(corner(a, j, j)))  # A22 -= L21 L21'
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
        simd.scale(n - j - 1, 1 / column[j], column + j + 1, column + j + 1)
        for i in range(j + 1, n):
            left[i] -= column[i] * column[i]
    swap_finished_rows(cols_of(a, 0, most), width, swaps)
    keep_upper(T(cols_of(a, 0, most)))
    return most
