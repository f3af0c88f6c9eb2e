"""Gram-Schmidt QR. A, stored by columns, is overwritten by Q.

The modified form takes each q out of the later columns in turn. Those projections multiply to
I - Q T' Q', where T = inv(I + triu(Q'Q, 1)), so it blocks just as Householder QR does.

Q loses orthogonality in step with the condition number. But the method is Householder QR of A
under n rows of zeros, with v = [-e; q] (Bjorck and Paige), and those reflectors are orthogonal.
`expand` applies them, which is what makes a pseudo-inverse from this factorisation stable.
"""

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, copy, norm
from pinvkit._core.base.threads cimport interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    UPPER, T, at, block, by_columns, by_rows, cols_of, corner, index, put, rows_of, upper,
)
from pinvkit._core.factor.compact_wy cimport append_column, join, panel_of, reflect
from pinvkit._core.factor.triangular cimport split


cdef double normalise(Mat column) noexcept nogil:
    """Scale to unit length and return the length. A column of zeros stays one."""
    cdef double length = norm(column)
    if length < 1e-300:
        clear(column)
        return 0
    simd.scale(column.rows, 1 / length, column.p, column.p)
    return length


cdef void factor_columns(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    cdef index j, k
    for j in range(a.cols):
        put(r, j, j, normalise(cols_of(a, j, 1)))
        put(t, j, j, 1)
        gemm(1, T(a), cols_of(a, j, 1), 0, by_columns(work, a.cols, 1))
        append_column(t, j, work)
        for k in range(j + 1, a.cols):  # r[j, k] = q' a; a -= r[j, k] q
            put(r, j, k, work[k])
            simd.axpy(a.rows, -work[k], at(a, 0, j), at(a, 0, k))


cdef void eliminate(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    """Factor as many columns as T has, and take them out of the rest of A."""
    cdef index h = t.cols, rest = a.cols - h
    factor_panel(cols_of(a, 0, h), block(r, 0, 0, h, h), t, work)
    # R12 = T' Q1' A2; A2 -= Q1 R12
    copy(reflect(cols_of(a, 0, h), T(upper(t)), cols_of(a, h, rest), work), block(r, 0, h, h, rest))


cdef void factor_panel(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    cdef index h = split(a.cols)
    if a.cols <= tuning.unblocked:
        factor_columns(a, r, t, work)
        return
    eliminate(a, r, block(t, 0, 0, h, h), work)
    factor_panel(corner(a, 0, h), corner(r, h, h), corner(t, h, h), work)
    join(cols_of(a, 0, h), corner(a, 0, h), t, work)


cdef void factor(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    """Modified Gram-Schmidt on the first r.rows columns, which it takes out of any others."""
    cdef index j = 0
    clear(r)
    clear(t)
    while j < r.rows and not interrupted():
        eliminate(corner(a, 0, j), corner(r, j, j), panel_of(t, j), work)
        j += t.rows


cdef void factor_classical(Mat a, Mat r) noexcept nogil:
    """Classical Gram-Schmidt, which takes every coefficient from the original column."""
    cdef index j
    clear(r)
    for j in range(a.cols):
        if interrupted():
            return
        gemm(1, T(cols_of(a, 0, j)), cols_of(a, j, 1), 0, block(r, 0, j, j, 1))  # r = Q' a
        gemm(-1, cols_of(a, 0, j), block(r, 0, j, j, 1), 1, cols_of(a, j, 1))  # a -= Q r
        put(r, j, j, normalise(cols_of(a, j, 1)))


cdef void expand(Mat q, Mat t, Mat seed, Mat out, double* work) noexcept nogil:
    """out = Q seed, by the reflectors: from the last panel back, out += Q T (seed - Q' out)."""
    cdef index last = (q.cols - 1) // t.rows * t.rows, j = last, b
    cdef Mat products, steps
    while j >= 0 and not interrupted():
        b = panel_of(t, j).cols
        products, steps = by_rows(work, b, seed.cols), by_rows(work + b * seed.cols, b, seed.cols)
        copy(rows_of(seed, j, b), products)
        if j < last:
            gemm(-1, T(cols_of(q, j, b)), out, 1, products)
        gemm(1, panel_of(t, j), products, 0, steps)
        gemm(1, cols_of(q, j, b), upper(steps) if j == last and seed.shape == UPPER else steps,
             j < last, out)
        j -= t.rows
