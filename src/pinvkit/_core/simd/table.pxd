# The loops that each CPU level provides. They are described where they are written.

from pinvkit._core.base.view cimport LOWER, UPPER, Head, Mat, Packed, index

# C = alpha A B + beta C
cdef struct Product:
    double alpha, beta
    Mat a, b, c

# Half-open ranges of rows and columns.
cdef struct Tile:
    index top, bottom, left, right

# A matrix in double-double: the unevaluated sum of two matrices with one layout.
cdef struct Pair:
    Mat hi, lo

# Which of the residual and the gradient need double-double.
cdef enum Precision:
    PLAIN
    EXACT_GRADIENT
    EXACT_BOTH

cdef struct Loops:
    int lanes
    # vectors.pxd
    double (*dot)(index, const double*, const double*) noexcept nogil
    void (*axpy)(index, double, const double*, double*) noexcept nogil
    void (*update_and_add)(index, double, const double*, double, const double*, double*, double,
                           double*) noexcept nogil
    void (*scale)(index, double, const double*, double*) noexcept nogil
    void (*transpose)(Mat, Mat) noexcept nogil
    # panels.pxd
    void (*panel_step)(Mat, index, const double*, double*) noexcept nogil
    # products.pxd
    void (*outer_products)(Product*, Tile) noexcept nogil
    void (*inner_products)(Product*, Tile) noexcept nogil
    void (*scalar_products)(Product*, Tile) noexcept nogil
    # packed.pxd
    bint (*pack)(Mat, Head, Packed, index) noexcept nogil
    void (*packed_gram)(Packed, index, const double*, Mat, Pair, Mat, double*, Mat) noexcept nogil
    void (*packed_multiply)(Packed, Mat, Mat) noexcept nogil
    # residuals.pxd
    void (*fold)(index, double*, double*) noexcept nogil
    void (*dense_residual)(Mat, const double*, Pair, Mat, Pair, double*) noexcept nogil
    void (*packed_residual)(Packed, const double*, Pair, Mat, Pair, Precision) noexcept nogil
    # rotations.pxd
    void (*rotate)(index, double, double, double*, double*) noexcept nogil
    double (*rotate_and_dot)(index, double, double, double*, double*, const double*) noexcept nogil
    void (*rotate_neighbours)(Mat, const double*) noexcept nogil
    void (*make_chains)(index, double*, double*) noexcept nogil
    void (*apply_chains)(Mat, const double*, bint) noexcept nogil
    # tiny.pxd
    void (*tiny_pinv)(index, index, double*, double*, double*) noexcept nogil


cdef inline Tile nonzero_terms(Product* p, Tile c, index first, index last) noexcept nogil:
    """Narrow the terms k of sum_k a[i, k] b[k, j] to those that triangles leave in tile c.

    They are returned as the range from .left to .right.
    """
    if p.a.shape == UPPER:
        first = max(first, c.top)
    elif p.a.shape == LOWER:
        last = min(last, c.bottom)
    if p.b.shape == UPPER:
        last = min(last, c.right)
    elif p.b.shape == LOWER:
        first = max(first, c.left)
    return Tile(0, 0, min(first, last), last)
