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

# One step of bidiagonalisation: the pending A -= z v', and then A -= tau u (u'A).
cdef struct Reflections:
    Mat a  # with rows to fill whole vectors
    index top  # the row that the step finishes
    const double* u
    const double* z
    const double* v  # or NULL for zeros
    double tau, uz  # uz = u'z
    double* row  # receives the row that is finished
    # Or 0: how far on in A, u and z the imaginary parts are. In v and the row, whose conjugate it
    # then receives, each follows its real part.
    index imaginary

# One step of tridiagonalisation: the pending A -= u z' + z u', and then the product A v.
cdef struct SymmetricStep:
    Mat a
    const double* u
    const double* z
    const double* v
    index jump  # in columns, to the block that the same thread takes next

# A secular equation with n poles d and weights z. Its roots are sqrt(origin^2 + offset).
cdef struct Secular:
    index n
    double* d
    double* z
    double z_squared
    double* origin
    double* offset

cdef struct Loops:
    int lanes
    # vectors.pxd
    double (*dot)(index, const double*, const double*) noexcept nogil
    double (*weighted_squares)(index, const double*, const double*) noexcept nogil
    bint (*zeros_and_ones)(index, const double*) noexcept nogil
    void (*axpy)(index, double, const double*, double*) noexcept nogil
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
    # groups.pxd
    void (*add_by_level)(Mat, const int*, double*) noexcept nogil
    void (*coded_residual)(const double**, Pair, Mat, const double*, const double*, Mat,
                           Pair) noexcept nogil
    void (*sweep_groups)(index, const int*, const int*, index, const double*, const double*,
                         const double*, double*, double*) noexcept nogil
    # residuals.pxd
    void (*fold)(index, double*, double*) noexcept nogil
    void (*dense_residual)(Mat, const double*, Pair, Pair, bint) noexcept nogil
    void (*dense_gradient)(Mat, const double*, Pair, const double*, Pair, bint) noexcept nogil
    void (*add_row_multiple)(double, double, Pair, Pair, double, const double*,
                             double) noexcept nogil
    void (*packed_residual)(Packed, const double*, Pair, Mat, Pair, Precision) noexcept nogil
    # pivots.pxd
    index (*finish_column)(index, double, double*, double*) noexcept nogil
    # reflections.pxd
    void (*reflect_columns)(Reflections*, index, index, bint, double*) noexcept nogil
    void (*reflect_symmetric)(SymmetricStep*, index, double*) noexcept nogil
    void (*reflect_and_measure)(Mat, index, const double*, double, double*, double*) noexcept nogil
    # secular.pxd
    bint (*find_roots)(Secular*, index) noexcept nogil
    void (*fit_weights)(Secular*, index, double*) noexcept nogil
    void (*arrow_vectors)(Secular*, index, index, double*, double*) noexcept nogil
    # rotations.pxd
    void (*rotate)(index, double, double, double*, double*) noexcept nogil
    double (*rotate_and_dot)(index, double, double, double*, double*, const double*) noexcept nogil
    void (*rotate_neighbours)(Mat, const double*) noexcept nogil
    void (*make_chains)(index, double*, double*) noexcept nogil
    void (*apply_chains)(Mat, const double*, bint) noexcept nogil
    # tiny.pxd
    void (*tiny_pinv)(index, index, double*, double*, double*) noexcept nogil
    void (*tiny_cholesky)(index, double*, bint, double, double*) noexcept nogil
    void (*tiny_svd)(index, index, double*, double, double*) noexcept nogil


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
