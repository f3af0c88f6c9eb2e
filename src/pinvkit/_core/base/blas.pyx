"""The one matrix product, and the only place that calls BLAS.

It cuts the product into strips for the threads, and gives each to dgemm or, where copying the
operands would cost dgemm too much, to the vector loops. Sizes narrow to 32 bits only here.
"""

from libc.limits cimport INT_MAX
from scipy.linalg.cython_blas cimport blas_int, dgemm

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport add, copy
from pinvkit._core.base.threads cimport may_call_blas, parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    FULL, LOWER, UPPER, T, block, by_columns, cols_of, index, require, round_up, rows_of,
)
from pinvkit._core.simd.table cimport Product, Tile, nonzero_terms

cdef enum:
    LONG_SUM = 16384
    SIDE = 64

cdef struct Plan:
    Product product
    bint by_blas, by_rows
    index width


cdef void blas_tile(Product* p, Tile t) noexcept nogil:
    if p.c.shape == UPPER:
        t.bottom = min(t.bottom, t.right)
    elif p.c.shape == LOWER:
        t.top = max(t.top, t.left)
    if t.bottom <= t.top:
        return
    cdef Tile terms = nonzero_terms(p, t, 0, p.a.cols)
    cdef blas_int m = t.bottom - t.top, n = t.right - t.left, k = terms.right - terms.left
    cdef Mat a = block(p.a, t.top, terms.left, m, k), b = block(p.b, terms.left, t.left, k, n)
    cdef Mat c = block(p.c, t.top, t.left, m, n)
    cdef blas_int lda = max(a.rs, a.cs), ldb = max(b.rs, b.cs), ldc = c.cs
    dgemm(b"N" if a.rs == 1 else b"T", b"N" if b.rs == 1 else b"T", &m, &n, &k,
          &p.alpha, a.p, &lda, b.p, &ldb, &p.beta, c.p, &ldc)


cdef void across_layouts(Product* p, Tile t) noexcept nogil:
    """Outer products for a C that is stored by rows, by way of a small copy stored by columns."""
    cdef double room[SIDE * SIDE]
    cdef index top, left, rows
    cdef Product piece = p[0]
    cdef Mat c
    for top from t.top <= top < t.bottom by SIDE:
        rows = min(t.bottom - top, SIDE)
        for left from t.left <= left < t.right by SIDE:
            c = block(p.c, top, left, rows, min(t.right - left, SIDE))
            piece.a, piece.b = rows_of(p.a, top, rows), cols_of(p.b, left, c.cols)
            piece.c = by_columns(&room[0], rows, c.cols)
            if p.beta != 0:
                copy(c, piece.c)
            loops_tile(&piece, Tile(0, rows, 0, c.cols))
            copy(piece.c, c)


cdef inline void loops_tile(Product* p, Tile t) noexcept nogil:
    cdef bint outer = p.a.rs == 1 and t.bottom - t.top >= simd.lanes
    if outer and p.c.rs == 1:
        simd.outer_products(p, t)
    elif outer:
        across_layouts(p, t)
    elif p.a.cs == 1 and p.b.rs == 1 and p.a.cols >= simd.lanes:
        simd.inner_products(p, t)
    else:
        simd.scalar_products(p, t)


cdef void run_strip(void* context, index piece, int seat) noexcept nogil:
    cdef Plan* plan = <Plan*>context
    cdef Tile t = Tile(0, plan.product.c.rows, 0, plan.product.c.cols)
    if plan.by_rows:
        t.top, t.bottom = piece * plan.width, min((piece + 1) * plan.width, t.bottom)
    else:
        t.left, t.right = piece * plan.width, min((piece + 1) * plan.width, t.right)
    if plan.by_blas:
        blas_tile(&plan.product, t)
    else:
        loops_tile(&plan.product, t)


cdef inline bint suits_blas(Mat a) noexcept nogil:
    cdef index side = tuning.blas_side
    return (min(a.rows, a.cols) >= side and max(a.rows, a.cols) >= 5 * side
            and max(a.rs, a.cs, a.rows, a.cols) <= INT_MAX)


cdef inline bint is_triangle(Mat a) noexcept nogil:
    """Whether its zeros are worth cutting a product up for, as those of a long panel are not."""
    return a.shape != FULL and max(a.rows, a.cols) < 3 * min(a.rows, a.cols)


cdef inline bint vectorises(Mat a, Mat c) noexcept nogil:
    return a.rs == 1 and c.rows >= simd.lanes


cdef void long_sums(double alpha, Mat a, Mat b, double beta, Mat c) noexcept nogil:
    """Sum each run of terms from zero, so that rounding errors grow with neither count alone."""
    cdef double run[SIDE * SIDE]
    cdef index top, left, first, terms
    cdef Mat tile, part
    for left from 0 <= left < c.cols by SIDE:
        for top from 0 <= top < c.rows by SIDE:
            tile = block(c, top, left, min(c.rows - top, SIDE), min(c.cols - left, SIDE))
            part = by_columns(&run[0], tile.rows, tile.cols)
            gemm(0, block(a, top, 0, tile.rows, 0), block(b, 0, left, 0, tile.cols), beta, tile)
            for first from 0 <= first < a.cols by LONG_SUM:
                terms = min(a.cols - first, LONG_SUM)
                gemm(alpha, block(a, top, first, tile.rows, terms),
                     block(b, first, left, terms, tile.cols), 0, part)
                add(part, tile)


cdef void gemm(double alpha, Mat a, Mat b, double beta, Mat c) noexcept nogil:
    """C = alpha A B + beta C, skipping the zeros of an operand marked upper() or lower().

    Where C is marked, only that triangle is defined afterwards.
    """
    require(a.rows == c.rows and a.cols == b.rows and b.cols == c.cols)
    cdef double work = <double>c.rows * c.cols * a.cols
    if c.rows == 0 or c.cols == 0:
        return
    if a.cols > 2 * LONG_SUM:
        long_sums(alpha, a, b, beta, c)
        return
    cdef Plan plan
    plan.by_blas = suits_blas(c) and suits_blas(a) and suits_blas(b) and may_call_blas()
    if c.shape != FULL and c.rows < 16 * tuning.blas_side:  # strips would waste too much of it
        plan.by_blas = False
    cdef bint flip = c.rs != 1
    if not plan.by_blas and vectorises(a, c) != vectorises(T(b), T(c)):
        flip = not vectorises(a, c)
    plan.product.alpha, plan.product.beta = alpha, beta
    if flip:  # C' = B' A'
        plan.product.a, plan.product.b, plan.product.c = T(b), T(a), T(c)
    else:
        plan.product.a, plan.product.b, plan.product.c = a, b, c
    if work < 2 * tuning.task_work and not plan.by_blas:
        loops_tile(&plan.product, Tile(0, plan.product.c.rows, 0, plan.product.c.cols))
        return

    a, b, c = plan.product.a, plan.product.b, plan.product.c
    cdef int threads = threads_for(work)
    cdef bint triangular = is_triangle(a) or is_triangle(b) or c.shape != FULL
    if triangular:
        plan.by_rows = not is_triangle(b) and c.shape == FULL
    else:
        plan.by_rows = c.rows > c.cols
    cdef index side = c.rows if plan.by_rows else c.cols
    # Enough strips for each thread to have one, and for Ctrl-C to be heard between them.
    cdef index strips = threads * (1 + <index>(work / threads / 2e9))
    plan.width = round_up((side + strips - 1) // strips, 12 if plan.by_rows else 4)
    if triangular and (plan.by_blas or threads > 1):
        plan.width = min(tuning.strip, round_up(plan.width // 4 + 1, 12))
    parallel_for((side + plan.width - 1) // plan.width, threads, run_strip, &plan)
