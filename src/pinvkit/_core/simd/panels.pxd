# One step on a panel of up to four columns, in a single pass: take column j out of the later ones,
# and meanwhile find the products that the next step needs.

from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.simd.vec cimport LANES, lane_sum, load, mul_add, splat, store, vec


cdef inline void step_rows(Mat a, const double* factors, double* products, int cols,
                           int j) noexcept nogil:
    cdef vec x[4]
    cdef vec total[4]
    cdef vec factor[4]
    cdef double y[4]
    cdef index whole = a.rows - a.rows % LANES, i, k
    for k in range(cols):
        total[k], factor[k] = splat(0), splat(factors[k])
    for i from 0 <= i < whole by LANES:
        for k in range(cols):
            x[k] = load(a.p + k * a.cs + i)
            if 0 <= j <= k:
                x[k] = factor[k] * x[k] if k == j else mul_add(factor[k], x[j], x[k])
                store(a.p + k * a.cs + i, x[k])
        for k in range(cols if j + 1 < cols else 0):
            total[k] = mul_add(x[j + 1], x[k], total[k])
    for k in range(cols):
        products[k] = lane_sum(total[k])
    for i in range(whole, a.rows):
        for k in range(cols):
            y[k] = a.p[k * a.cs + i]
            if 0 <= j <= k:
                a.p[k * a.cs + i] = y[k] = factors[k] * y[j] + (0 if k == j else y[k])
        for k in range(cols if j + 1 < cols else 0):
            products[k] += y[j + 1] * y[k]


cdef inline void step_at(Mat a, const double* factors, double* products, int cols,
                         index j) noexcept nogil:
    if j < 0:
        step_rows(a, factors, products, cols, -1)
    elif j == 0 or cols == 1:
        step_rows(a, factors, products, cols, 0)
    elif j == 1 or cols == 2:
        step_rows(a, factors, products, cols, 1)
    elif j == 2 or cols == 3:
        step_rows(a, factors, products, cols, 2)
    else:
        step_rows(a, factors, products, cols, 3)


cdef inline void panel_step(Mat a, index j, const double* factors, double* products) noexcept nogil:
    """Scale column j by its factor, and add it to each later column k times factor k.

    Then set `products` to those of column j + 1 with every column. j may be -1.
    """
    if a.cols == 4:
        step_at(a, factors, products, 4, j)
    elif a.cols == 3:
        step_at(a, factors, products, 3, j)
    elif a.cols == 2:
        step_at(a, factors, products, 2, j)
    else:
        step_at(a, factors, products, 1, j)
