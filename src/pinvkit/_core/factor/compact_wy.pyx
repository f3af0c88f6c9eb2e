"""Products of reflectors in compact form: H1 H2 ... Hb = I - V T V', with T upper triangular.

Householder QR and modified Gram-Schmidt both block this way (Schreiber and Van Loan). The T of
each panel of columns stands side by side in one array, whose rows give the panel width.
"""

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, plus
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.view cimport (
    T, at, block, by_columns, by_rows, cols_of, corner, round_up, rows_of, upper,
)

cdef enum:
    RUN = 256

cdef struct Update:
    Mat v, t, c, products, steps
    index width


cdef index work_size(Mat t, index cols) noexcept nogil:
    """The doubles of `work` needed to update so many columns."""
    return 2 * t.rows * max(cols, t.rows)


cdef Mat panel_of(Mat t, index first) noexcept nogil:
    """The T of the panel that starts at column `first`."""
    cdef index width = min(t.rows, t.cols - first)
    return upper(block(t, 0, first, width, width))


cdef void reflect_strip(void* context, index piece, int seat) noexcept nogil:
    cdef Update* u = <Update*>context
    cdef index first = piece * u.width, width = min(u.width, u.c.cols - first)
    cdef Mat c = cols_of(u.c, first, width)
    cdef Mat products = cols_of(u.products, first, width), steps = cols_of(u.steps, first, width)
    gemm(1, T(u.v), c, 0, products)
    gemm(1, u.t, products, 0, steps)
    gemm(-1, u.v, steps, 1, c)


cdef Mat reflect(Mat v, Mat t, Mat c, double* work) noexcept nogil:
    """C -= V (T V' C), and return T V' C, which lies in `work`. Pass T' for the transpose."""
    cdef Update u
    u.v, u.t, u.c = v, t, c
    u.products = by_rows(work, v.cols, c.cols)
    u.steps = by_rows(work + v.cols * c.cols, v.cols, c.cols)
    cdef int threads = threads_for(2.0 * v.rows * v.cols * c.cols)
    if c.cols:
        u.width = round_up((c.cols + threads - 1) // threads, 4)
        parallel_for((c.cols + u.width - 1) // u.width, threads, reflect_strip, &u)
    return u.steps


cdef void step_columns(Mat a, index j, const double* factors, double* products) noexcept nogil:
    """simd.panel_step, in runs whose sums are added without error: equal terms round alike."""
    cdef double run[4]
    cdef Long total[4]
    cdef index top, k
    simd.panel_step(rows_of(a, 0, min(a.rows, RUN)), j, factors, products)
    for k in range(a.cols):
        total[k] = Long(products[k], 0)
    for top from RUN <= top < a.rows by RUN:
        simd.panel_step(rows_of(a, top, min(a.rows - top, RUN)), j, factors, &run[0])
        for k in range(a.cols):
            total[k] = plus(total[k], Long(run[k], 0))
            products[k] = total[k].hi


cdef void append_column(Mat t, index j, const double* products) noexcept nogil:
    """Fill column j of T above its diagonal entry tau: -tau T11 (V1' v), given V1' v."""
    cdef index i, k
    cdef double* column = at(t, 0, j)
    cdef double factor
    for k in range(j):
        factor, column[k] = -column[j] * products[k], 0
        for i in range(k + 1):
            column[i] += t.p[k * t.cs + i] * factor


cdef void join(Mat v1, Mat v2, Mat t, double* work) noexcept nogil:
    """Complete the T of [V1 V2] from its diagonal blocks: T12 = -T11 (V1' V2) T22."""
    cdef index h = v1.cols, k = v2.cols
    cdef Mat products = by_columns(work, h, k), half = by_columns(work + h * k, h, k)
    gemm(1, T(v1), v2, 0, products)
    gemm(1, upper(block(t, 0, 0, h, h)), products, 0, half)
    gemm(-1, half, upper(corner(t, h, h)), 0, block(t, 0, h, h, k))
