"""The dependent columns, written in terms of the independent ones."""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from pinvkit._core.base.algebra cimport in_order, product
from pinvkit._core.base.arena cimport doubles, empty, indices, rewind, zero_pair
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, columns_of, entry, set_entry, times
from pinvkit._core.base.estimate cimport estimate_norm
from pinvkit._core.base.matrix cimport (
    clear, copy, gather_columns, scale_columns, scatter_columns, sum_of_squares,
)
from pinvkit._core.base.packing cimport choose_packing
from pinvkit._core.base.refine cimport Equations, refine
from pinvkit._core.base.source cimport REMOTE, source_of
from pinvkit._core.base.view cimport (
    T, block, cols_of, lower, nothing, put, round_up, rows_of, upper,
)
from pinvkit._core.factor.magnitudes cimport view_or_load
from pinvkit._core.factor.triangular cimport invert_upper, solve_right
from pinvkit._core.rows.residuals cimport gradient_pass
from pinvkit._core.simd.table cimport EXACT_BOTH, PLAIN, Precision

cdef double ROUNDINGS = 32  # in a factorisation, as a backward error in a column of unit length
cdef double DOUBLE_DOUBLE = 1e-28  # the same for a residual in double-double

cdef index SPLIT_ASPECT = 4  # rows a column, and columns a dependency, that repay a copy

# The least-squares problems X_B K = X_F.
cdef struct Fit:
    Source rows
    Basis* basis
    Columns* columns
    const index* places  # of B among the columns of `rows`
    Precision precision


cdef double refinement_rate(double condition) noexcept nogil:
    """A step errs by the backward error of its factorisation, times this condition number."""
    return min(ROUNDINGS * DBL_EPSILON * condition, 0.5)


cdef int shrink_basis(Arena* arena, index rank, Basis* basis) except -1 nogil:
    """Keep the first independent columns: the inverse of a corner of R is that corner of W."""
    basis.rank = rank
    basis.r = upper(block(basis.r, 0, 0, rank, rank))
    basis.w = upper(block(basis.w, 0, 0, rank, rank))
    basis.inverse_norm = estimate_norm(arena, basis.w)
    basis.rate = refinement_rate(basis.inverse_norm)
    return 0


cdef int invert_basis(Arena* arena, Mat r, index* order, Basis* out) except -1 nogil:
    """Start a basis from the triangle of its columns."""
    out.nullity, out.order, out.r, out.exact = 0, order, r, False
    empty(arena, &out.w, r.rows, r.rows)
    invert_upper(r, out.w)
    return shrink_basis(arena, r.rows, out)


cdef double null_length(Basis* basis, index j) noexcept nogil:
    return sqrt(1 + sum_of_squares(cols_of(basis.k.hi, j, 1)))


cdef int express_rest(Arena* arena, Mat r12, double* residual, Basis* basis) except -1 nogil:
    """Solve R K = R12. `residual` is the part of each column of X_F outside the range of X_B."""
    cdef index d = r12.cols, j
    cdef Pair transposed
    zero_pair(arena, &transposed, round_up(d, simd.lanes), r12.rows)  # in whole vectors
    copy(T(r12), rows_of(transposed.hi, 0, d))
    solve_right(transposed.hi, lower(T(basis.r)))
    basis.k = Pair(T(rows_of(transposed.hi, 0, d)), T(rows_of(transposed.lo, 0, d)))
    basis.nullity, basis.residual, basis.noise = d, residual, doubles(arena, d)
    for j in range(d):
        basis.noise[j] = residual[j] + ROUNDINGS * DBL_EPSILON * null_length(basis, j)
    return 0


cdef int embed(Arena* arena, Basis* basis, Mat top, Mat* out) except -1 nogil:
    """Vectors that are `top` on the independent columns and zero on the others."""
    empty(arena, out, basis.rank + basis.nullity, top.cols)
    if basis.nullity:
        clear(out[0])
    scatter_columns(T(top), basis.order, T(out[0]))
    return 0


cdef int core_of(Arena* arena, Basis* basis, Mat* out) except -1 nogil:
    """R [I, K] with its columns back in place: the scaled matrix is Q times this."""
    cdef Mat r12
    empty(arena, out, basis.rank, basis.rank + basis.nullity)
    product(arena, basis.r, basis.k.hi, &r12)
    scatter_columns(basis.r, basis.order, out[0])
    scatter_columns(r12, basis.order + basis.rank, out[0])
    return 0


cdef int fit_gradient(Arena* arena, void* context, Pair k, Pair* out,
                      double* squares) except -1 nogil:
    """X_B' (X_F - X_B K). Where X_F is among the rows, and not their targets, its weight is -1."""
    cdef Fit* fit = <Fit*>context
    cdef index r = fit.basis.rank, i, j, own
    cdef const index* order = fit.basis.order
    cdef const double* factor = fit.columns.factor
    cdef Pair v, gradient
    zero_pair(arena, &v, fit.rows.cols, k.hi.cols)
    zero_pair(arena, out, r, k.hi.cols)
    for j in range(k.hi.cols):
        own = order[r + j]
        if fit.places == order and fit.columns.share[own]:
            put(v.hi, own, j, -factor[own])
        for i in range(r):
            set_entry(v, fit.places[i], j, times(Long(factor[order[i]], 0), entry(k, i, j)))
    gradient_pass(arena, &fit.rows, v, fit.precision, &gradient, squares)
    for j in range(k.hi.cols):
        for i in range(r):
            put(out.hi, i, j, factor[order[i]] * entry(gradient, fit.places[i], j).hi)
    return 0


cdef int fit_step(Arena* arena, void* context, Mat gradient, Mat step) except -1 nogil:
    cdef Mat w = (<Fit*>context).basis.w, half
    product(arena, T(w), gradient, &half)
    gemm(1, w, half, 0, step)
    return 0


cdef inline bint splitting_pays(Source* source, index count) noexcept nogil:
    return (source.rows <= SPLIT_ASPECT * source.cols <= SPLIT_ASPECT**2 * count
            and not source.packs and source.kind != REMOTE)


cdef int split_columns(Arena* arena, Source* source, index count, Fit* fit) except -1 nogil:
    """Make X_B the rows and X_F the targets, which spares the products with their zeros."""
    cdef Basis* basis = fit.basis
    cdef index r = basis.rank, j
    cdef double* factor = in_order(arena, source.cols, fit.columns.factor, basis.order)
    cdef Mat whole, ordered
    empty(arena, &ordered, source.rows, r + count)
    view_or_load(arena, source, &whole)
    gather_columns(whole, basis.order, ordered)
    for j in range(r, r + count):
        factor[j] *= fit.columns.share[basis.order[j]] != 0
    fit.rows, fit.places = source_of(cols_of(ordered, 0, r)), indices(arena, r)
    fit.rows.targets, fit.rows.weights = cols_of(ordered, r, count), source.weights
    fit.rows.sampled = True
    scale_columns(fit.rows.targets, factor + r, fit.rows.targets)
    return 0


cdef int refine_dependencies(Arena* arena, Source* source, Columns* columns, Basis* basis,
                             index count, double tolerance) except -1 nogil:
    """Refine the first columns of K against the rows, until |X dK| <= tolerance |K|.

    A dependent column is one more target, fitted by the independent ones. Its residual shows
    whether the dependency is real, which a Gram matrix alone cannot.
    """
    choose_packing(arena, source)
    cdef Arena start = arena[0]
    cdef Fit fit = Fit(rows=source[0], basis=basis, columns=columns, places=basis.order,
                       precision=EXACT_BOTH if tolerance < DBL_EPSILON else PLAIN)
    cdef index j
    fit.rows.targets = nothing()
    if source.rows < source.cols or splitting_pays(source, count):
        split_columns(arena, source, count, &fit)
    # The residual comes from a difference of squares, which has only half the digits of the step.
    cdef Equations equations = Equations(
        context=&fit, gradient=fit_gradient, inverse=fit_step, penalty=NULL, unit=NULL,
        tolerance=tolerance, rate=sqrt(basis.rate), inverse_norm=1, is_square=False,
    )
    refine(arena, &equations, columns_of(basis.k, 0, count), basis.residual)
    cdef double floor = DOUBLE_DOUBLE + 4 * tolerance
    if fit.precision == PLAIN:
        floor = ROUNDINGS * DBL_EPSILON
    for j in range(count):
        basis.residual[j] = sqrt(basis.residual[j])
        basis.noise[j] = 2 * basis.residual[j] + floor * null_length(basis, j)
    rewind(arena, &start)
    return 0
