"""A symmetric matrix with no negative eigenvalue is already a Gram matrix, A = X'X.

So Cholesky factors it with no squaring of its condition. Scaling the columns of X scales A on both
sides, and a covariance in unlike units keeps all its digits. Where the factorisation leaves any
doubt, the caller goes on as if A were not symmetric.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, ldexp, sqrt

from pinvkit._core.base.algebra cimport product, rows_scaled
from pinvkit._core.base.arena cimport doubles, empty, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.estimate cimport SHORTFALL, estimate_norm
from pinvkit._core.base.matrix cimport (
    add, column_norms, gather_columns, norm, scale_columns, scatter_columns,
)
from pinvkit._core.base.powers cimport is_safe
from pinvkit._core.base.source cimport load_rows
from pinvkit._core.base.symmetry cimport is_symmetric
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, block, by_rows, cols_of, get, index, put, upper
from pinvkit._core.factor.cholesky cimport cholesky, cholesky_inverse, mirror_upper
from pinvkit._core.factor.magnitudes cimport view_or_load
from pinvkit._core.rank.dependencies cimport Basis, null_length
from pinvkit._core.rank.reveal cimport from_basis
from pinvkit._core.rank.rule cimport (
    CLEAR, NOISE, UNIT_LENGTH, count_zeroed, measure_columns, threshold,
)
from pinvkit._core.reduce.gram cimport factor_gram, scale_both_sides
from pinvkit._core.reduce.reduction cimport DEFINITE

cdef double GRADED = 100
cdef double ASYMMETRY = 4 * DBL_EPSILON  # what forming D C D or X'W X leaves, beside the diagonal


cdef int view_if_symmetric(Arena* arena, Source* source, double tolerance,
                           Mat* out) except -1 nogil:
    """Return whether it is. Two rows are read first, which rules out most matrices."""
    cdef index n = source.cols
    if source.rows != n or n < 2:
        return False
    cdef Mat top = by_rows(doubles(arena, 2 * n), 2, n)
    load_rows(source, 0, top)
    if not fabs(get(top, 0, 1) - get(top, 1, 0)) <= tolerance * (fabs(get(top, 0, 0))
                                                                 + fabs(get(top, 1, 1))):
        return False
    view_or_load(arena, source, out)
    if out.rs != 1:
        out[0] = T(out[0])
    return is_symmetric(out[0], tolerance)


cdef bint is_graded(Mat a) noexcept nogil:
    """Whether its diagonal is so uneven that scaling the columns alone would cost digits."""
    cdef double least = get(a, 0, 0), most = least
    cdef index j
    for j in range(a.rows):
        least, most = min(least, get(a, j, j)), max(most, get(a, j, j))
    return 0 < GRADED * least < most


cdef int balance(Arena* arena, Source* source, Rule* rule, Columns* columns,
                 Balanced* out) except -1 nogil:
    """Return whether the source can be such a matrix, with no column that counts as zero."""
    cdef index n = source.cols, j
    cdef Rule plain = rule[0]
    cdef Mat scaled
    if not view_if_symmetric(arena, source, ASYMMETRY, &out.given):
        return False
    cdef double* lengths = doubles(arena, 2 * n)
    column_norms(out.given, lengths)
    for j in range(n):
        lengths[n + j] = sqrt(get(out.given, j, j))
        if lengths[j] != 0 and not (is_safe(lengths[j]) and is_safe(lengths[n + j]**2)):
            return False
    measure_columns(arena, source, rule, lengths, columns)
    plain.scaling = UNIT_LENGTH
    measure_columns(arena, source, &plain, lengths + n, &out.roots)
    for j in range(n):
        if out.roots.exponent[j] != out.roots.exponent[0]:  # then small entries need a closer look
            empty(arena, &scaled, n, n)
            scale_columns(out.given, out.roots.factor, scaled)
            scale_columns(T(scaled), out.roots.factor, T(scaled))
            return count_zeroed(columns) == 0 and is_symmetric(scaled, ASYMMETRY)
    return count_zeroed(columns) == 0


cdef int cutoff_between(Arena* arena, Balanced* a, Rule* rule, double dropped,
                        double kept) except -1 nogil:
    """Whether the user's cutoff lies between these eigenvalues. `kept` may be an estimate."""
    cdef double relative = rule.rtol * estimate_norm(arena, a.given)
    return dropped <= relative + rule.atol and SHORTFALL * (SHORTFALL * relative + rule.atol) < kept


cdef int invert_definite(Arena* arena, Balanced* a, Rule* rule, Reduction* out,
                         double* condition) except -1 nogil:
    """Return whether every eigenvalue lies clear of the cut. If so, set out.inverse."""
    cdef index n = a.given.rows
    cdef Mat inverse = T(out.store), w
    if inverse.p == NULL:
        empty(arena, &inverse, n, n)
    scale_both_sides(a.given, a.roots.factor, inverse)
    cdef bint factored = cholesky(inverse) == n
    stop_if_interrupted()
    if not factored:
        return False
    cdef double largest = estimate_norm(arena, T(upper(T(inverse))))**2
    empty(arena, &w, n, n)
    cholesky_inverse(inverse, w, inverse)
    cdef double inverse_norm = SHORTFALL * estimate_norm(arena, upper(w))**2
    if not inverse_norm * threshold(rule, CLEAR, rule.epsilon > DBL_EPSILON, largest) < 1:
        return False
    scale_columns(inverse, a.roots.factor, inverse)
    scale_columns(T(inverse), a.roots.factor, T(inverse))
    if rule.has_cutoff and not cutoff_between(arena, a, rule, 0, 1 / estimate_norm(arena, inverse)):
        return False
    out.form, out.inverse, condition[0] = DEFINITE, inverse, largest * inverse_norm
    return True


cdef int factor_semidefinite(Arena* arena, Balanced* a, Rule* rule, Rank* out) except -1 nogil:
    """Return whether pivoted Cholesky leaves only noise in the Schur complement."""
    cdef index n = a.given.rows, i, j
    cdef const double* factor = a.roots.factor
    cdef Basis* basis = &out.basis
    cdef Mat gram, complement, w
    empty(arena, &gram, n, n)
    scale_both_sides(a.given, factor, gram)
    factor_gram(arena, gram, out)
    cdef index r = basis.rank, d = basis.nullity
    cdef const index* rest = basis.order + r
    cdef double largest = out.largest**2
    if d == 0 or not SHORTFALL * basis.inverse_norm**2 * threshold(rule, CLEAR, False, largest) < 1:
        return False
    empty(arena, &complement, d, d)
    for j in range(d):
        for i in range(d):
            put(complement, i, j, get(a.given, rest[i], rest[j]) * factor[rest[i]]
                * factor[rest[j]])
    a.r12 = T(block(gram, r, 0, d, r))
    gemm(-1, T(a.r12), a.r12, 1, complement)
    cdef double* lengths = doubles(arena, d)
    column_norms(complement, lengths)
    for j in range(d):  # column j of the complement is A z
        if not lengths[j] <= null_length(basis, j) * threshold(rule, NOISE, False, largest):
            return False
        basis.residual[j] = 0
        basis.noise[j] = null_length(basis, j) * basis.rate / max(basis.inverse_norm, 1)
    a.complement, a.lengths = complement, lengths
    from_basis(arena, out)
    if not rule.has_cutoff:
        return True
    rows_scaled(arena, factor, out.w, &w)
    return cutoff_between(arena, a, rule, ldexp(norm(complement), -2 * a.roots.longest),
                          estimate_norm(arena, w) ** -2)


cdef double effect_of_complement(Arena* arena, Balanced* a, Rank* rank) except -1 nogil:
    """How far leaving out E moves the projector, |W W' E|, in units of condition x epsilon.

    W is the shortest. The longest column of E, stretched to the norm of E, stands for all of them.
    """
    cdef const double* lengths = a.lengths
    cdef index longest = 0, j
    cdef Mat probe
    for j in range(a.complement.cols):
        longest = j if lengths[j] > lengths[longest] else longest
    zeros(arena, &probe, rank.w.rows, 1)
    scatter_columns(T(cols_of(a.complement, longest, 1)), rank.basis.order + rank.rank, T(probe))
    product(arena, T(rank.w), probe, &probe)
    product(arena, rank.w, probe, &probe)
    return norm(probe) * estimate_norm(arena, a.complement) / (lengths[longest] or 1) / (
        DBL_EPSILON * (estimate_norm(arena, rank.w) * rank.largest) ** 2
    )


cdef int restore_complement(Arena* arena, Balanced* a, Rank* rank) except -1 nogil:
    """E is the rounding of A times |K|^2. Take it into the shortest W, to first order (Wedin):

        W += (I - W R) E W (W'W) - W (W'E W) / 2,  in the user's units.
    """
    cdef const index* rest = rank.basis.order + rank.rank
    cdef index d = rank.basis.nullity, j
    cdef double* back = doubles(arena, d)
    cdef Mat w = rank.w, w_f, image, inner, user, tilt
    empty(arena, &w_f, d, w.cols)
    gather_columns(T(w), rest, T(w_f))
    product(arena, a.complement, w_f, &image)  # the rows of E W that are not zero
    rows_scaled(arena, a.roots.factor, w, &user)
    empty(arena, &inner, w.cols, w.cols)
    gemm(1, T(user), user, 0, upper(inner))
    mirror_upper(inner)
    product(arena, image, inner, &tilt)
    for j in range(d):
        back[j] = a.roots.factor[rest[j]] ** -2
    scale_columns(T(tilt), back, T(tilt))
    gemm(0.5, T(w_f), image, 0, upper(inner))
    mirror_upper(inner)
    gemm(1, a.r12, tilt, 1, inner)
    gemm(-1, w, inner, 0, user)
    add(tilt, w_f)
    scatter_columns(T(w_f), rest, T(w))
    add(user, w)
    return 0
