"""Reduce the rows to their Gram matrix, and factor it by pivoted Cholesky: X'X = R'R.

It is the cheapest reduction, above all for packed rows, but it squares the condition number. It
cannot tell a singular value of 1e-8 from zero, so what it drops is checked against the rows.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, rint, sqrt

from pinvkit._core.base.algebra cimport duplicate
from pinvkit._core.base.arena cimport doubles, indices
from pinvkit._core.base.estimate cimport estimate_norm
from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, at, block, get, index, nothing, put, upper
from pinvkit._core.factor.cholesky cimport pivoted_cholesky
from pinvkit._core.rank.dependencies cimport (
    express_rest, invert_basis, refine_dependencies, refinement_rate, shrink_basis,
)
from pinvkit._core.rank.reveal cimport start_rank, sure_pivots
from pinvkit._core.rank.rule cimport measure_columns
from pinvkit._core.reduce.reduction cimport GRAM
from pinvkit._core.rows.moments cimport gram_is_exact, moments_pass
from pinvkit._core.rows.sizes cimport rescale

# Rounding moves the scaled Gram matrix by tens of epsilons. So only rounding is left in a pivot
# below the first of these, or in a column of inv(R) longer than the second.
cdef double LEAST_PIVOT = 1e-14
cdef double LONGEST_INVERSE = 6e6


cdef int whole_of(Arena* arena, Mat triangle, Mat* out) except -1 nogil:
    """The symmetric matrix with this lower triangle."""
    cdef index n = triangle.rows, j
    duplicate(arena, T(triangle), out)
    for j in range(n):
        copy(block(triangle, j, j, n - j, 1), block(out[0], j, j, n - j, 1))
    return 0


cdef void scale_both_sides(Mat a, const double* factor, Mat out) noexcept nogil:
    """Of the lower triangle. Both are stored by columns, and may be the same."""
    cdef index i, j
    cdef const double* column
    cdef double* result
    for j in range(a.cols):
        column, result = at(a, 0, j), at(out, 0, j)
        for i in range(j, a.rows):
            result[i] = column[i] * (factor[i] * factor[j])


cdef int gram_matrix(Arena* arena, Source* source, Rule* rule, bint keep_exact, Columns* columns,
                     Reduction* out) except -1 nogil:
    """Leave the scaled Gram matrix in out.moments, without the columns that count as zero."""
    cdef index n = source.cols, k = source.targets.cols, j
    cdef double* lengths = doubles(arena, n + k)
    while True:
        moments_pass(arena, source, True, &out.moments)
        for j in range(n + k):
            lengths[j] = sqrt(get(out.moments.gram.hi, j, j) if j < n
                              else out.moments.squares[j - n])
        if not rescale(arena, source, lengths, lengths + n):
            break
    measure_columns(arena, source, rule, lengths, columns)
    out.form, out.exact_gram.hi = GRAM, nothing()
    if keep_exact and gram_is_exact(source, &out.moments):
        whole_of(arena, out.moments.gram.hi, &out.exact_gram.hi)
        whole_of(arena, out.moments.gram.lo, &out.exact_gram.lo)
    for j in range(n):
        lengths[j] = columns.factor[j] if columns.share[j] else 0
    scale_both_sides(out.moments.gram.hi, lengths, out.moments.gram.hi)
    return 0


cdef int factor_gram(Arena* arena, Mat gram, Rank* out) except -1 nogil:
    """Overwrite it by R', and find the basis. Each residual is only a bound, so far."""
    cdef index n = gram.rows, j
    cdef index* order = indices(arena, n)
    cdef index* swaps = indices(arena, n)
    cdef double* left = doubles(arena, n)
    cdef index rank = pivoted_cholesky(gram, LEAST_PIVOT, n, swaps, left)
    cdef Mat r = T(gram)
    cdef double longest = sqrt(LEAST_PIVOT)
    stop_if_interrupted()
    for j in range(rank):
        order[j], order[swaps[j]] = order[swaps[j]], order[j]
    start_rank(estimate_norm(arena, upper(block(r, 0, 0, rank, n))), out)
    invert_basis(arena, block(r, 0, 0, rank, rank), order, &out.basis)
    if 2 * out.basis.inverse_norm > LONGEST_INVERSE:
        j = sure_pivots(&out.basis, LONGEST_INVERSE).count
        if j < rank:
            longest, rank = get(r, j, j), j
            shrink_basis(arena, rank, &out.basis)
    for j in range(n):
        left[j] = longest
    out.basis.rate = refinement_rate(out.basis.inverse_norm**2)
    return express_rest(arena, block(r, 0, rank, rank, n - rank), left, &out.basis)


cdef bint prove_by_counting(Source* source, Columns* columns, const double* not_ones,
                            Basis* basis) noexcept nogil:
    """Round K, if every dependency has whole coefficients on columns of zeros and ones.

    X z then holds whole numbers. So if |X z| is below 1, it is exactly zero. It is at most the
    residual, plus what the rounding of K moves, plus the root of the Gram matrix's error in
    z'X'X z, which Cholesky bounds by about n epsilon times the square of the 1-norm of z.
    """
    cdef const double* factor = columns.factor  # 1 / factor bounds a column's length
    cdef const index* order = basis.order
    cdef Mat k = basis.k.hi
    cdef index r = basis.rank, i, j, own
    cdef double whole, moved, size, gram_error = (source.cols + 64) * DBL_EPSILON
    if source.weights or source.scale:
        return False
    for j in range(basis.nullity):
        own = order[r + j]
        if not_ones[own] and columns.share[own]:
            return False
        moved, size = basis.residual[j], 1
        for i in range(r if columns.share[own] else 0):
            whole = rint(get(k, i, j) * factor[order[i]] / factor[own])
            if whole != 0 and not_ones[order[i]]:
                return False
            moved += fabs(get(k, i, j) - whole * factor[own] / factor[order[i]])
            size += fabs(get(k, i, j))
        if not moved + size * sqrt(gram_error) < 0.5 * factor[own]:
            return False
    for j in range(basis.nullity):
        own, basis.noise[j], basis.residual[j] = order[r + j], 0, 0
        for i in range(r):
            whole = rint(get(k, i, j) * factor[order[i]] / factor[own])
            put(k, i, j, whole * factor[own] / factor[order[i]])
    basis.exact = True
    return True


cdef int measure_dependencies(Arena* arena, Source* source, Columns* columns, Reduction* reduction,
                              Basis* basis) except -1 nogil:
    """Replace the bounds on the residuals by the truth."""
    if basis.nullity and not prove_by_counting(source, columns, reduction.moments.not_ones, basis):
        refine_dependencies(arena, source, columns, basis, basis.nullity, DBL_EPSILON)
    return 0
