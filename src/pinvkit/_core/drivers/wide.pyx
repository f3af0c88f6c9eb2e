"""Wide input: more columns than rows.

The transpose is tall, and pinv(A) = pinv(A')'. But the rank rule scales the columns of A, and that
way they stay as given. It does no harm if their units are alike, or if A has full rank with room to
spare. Otherwise long_columns.pyx folds A if it can, or the scaled A is pivoted as it stands.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy, gather_columns, scale_all
from pinvkit._core.base.source cimport source_of
from pinvkit._core.base.view cimport T, at, by_rows, index, nothing
from pinvkit._core.drivers.dependencies cimport Basis, embed
from pinvkit._core.drivers.least_norm cimport shorten
from pinvkit._core.drivers.long_columns cimport Folded, fold_columns, unfold
from pinvkit._core.drivers.moments cimport Moments
from pinvkit._core.drivers.passes cimport maxima_pass, moments_pass, multiply_pass
from pinvkit._core.drivers.polish cimport align_rows, finish_inverse, newton_step
from pinvkit._core.drivers.pseudo_inverse cimport pseudo_inverse
from pinvkit._core.drivers.routes cimport by_orthogonal, in_user_units
from pinvkit._core.factor.tsqr cimport AUTO, HOUSEHOLDER

from pinvkit._core.base import memory


cdef int allow_dense(Source* source) except -1 with gil:
    """Pivoting a wide matrix takes about ten dense copies of it."""
    memory.require(10.0 * source.rows * source.cols, source.rows, source.cols)
    return 0


cdef double spread(Arena* arena, Source* source) except -1 nogil:
    """The ratio of the largest column to the smallest that is not zero."""
    cdef double* maxima = maxima_pass(arena, source)
    cdef double least = INFINITY, most = 0
    cdef index j
    for j in range(source.cols):
        if maxima[j] > 0:
            least, most = min(least, maxima[j]), max(most, maxima[j])
    return most / least


cdef double condition(Reduced* p) noexcept nogil:
    return p.inverse.gain * p.inverse.largest


cdef Reduced as_given(Source* source, Rule rule) noexcept nogil:
    cdef Reduced p
    p.source, p.rule, p.half_wanted, p.narrow = source, rule, False, NULL
    p.rule.as_given, p.rule.zero_noise = True, False
    return p


cdef int invert_basis_by(Arena* arena, Reduced* p, Method method, Mat* out) except -1 nogil:
    """The method inverts the independent columns, and the least-norm step spreads the weights."""
    cdef Basis* basis = &p.inverse.basis
    cdef index m = p.source.rows, r = basis.rank
    cdef Mat columns, inverse = by_rows(doubles(arena, m * r), m, r)
    empty(arena, &columns, m, r)
    gather_columns(p.core, basis.order, columns)
    cdef Source source = source_of(columns)
    cdef Reduced tall = as_given(&source, p.rule)
    tall.rule.rtol, tall.rule.atol, tall.rule.epsilon = 0, 0, DBL_EPSILON
    pseudo_inverse(arena, &tall, method, inverse)
    embed(arena, basis, T(inverse), out)
    shorten(arena, &p.least, out[0])
    if align_rows(arena, p, out[0]):
        newton_step(arena, p.core, nothing(), out[0], False)
    return 0


cdef int by_pivoting(Arena* arena, Reduced* p, Method method, Mat out) except -1 nogil:
    cdef Mat scaled, user
    allow_dense(p.source)
    by_orthogonal(arena, p, AUTO, nothing())
    cdef bint turned = finish_inverse(arena, p)
    if method != AUTO and method != HOUSEHOLDER:
        invert_basis_by(arena, p, method, &scaled)
        if not turned:
            in_user_units(arena, p, scaled, &user)
            copy(user, out)
            return 0
        gemm(1, scaled, p.inverse.u, 0, p.inverse.w)  # keep the range that was polished
    in_user_units(arena, p, p.inverse.w, &user)
    gemm(1, user, T(p.inverse.u), 0, out)
    return 0


cdef int restore_fit(Arena* arena, Source* transposed, Mat p) except -1 nogil:
    """A Newton step, P (2 I - A P), after which A P = I as closely as if A had been scaled."""
    cdef Source rows = source_of(p)
    cdef Moments moments
    cdef Mat step = by_rows(doubles(arena, p.cols * p.cols), p.cols, p.cols)
    cdef index j
    transposed.targets, rows.sampled = p, True
    moments_pass(arena, transposed, &moments)
    copy(moments.cross, step)
    scale_all(step, -1)
    for j in range(p.cols):
        at(step, j, j)[0] += 2
    return multiply_pass(arena, &rows, NULL, step, p)


cdef int wide_pseudo_inverse(Arena* arena, Reduced* p, Source* transposed, Method method,
                             Mat out) except -1 nogil:
    """Write P to `out`, which is contiguous and stored by rows."""
    cdef Reduced dual = as_given(transposed, p.rule)
    pseudo_inverse(arena, &dual, method, out)
    p.inverse.basis.rank = dual.inverse.basis.rank
    cdef bint full = dual.inverse.basis.rank == p.source.rows
    if p.rule.as_given or (full and condition(&dual) <= 1e3):
        return 0
    if spread(arena, p.source) <= LIKE_UNITS:
        return 0
    if full and condition(&dual) <= TRUSTED and transposed.scale == NULL:
        return restore_fit(arena, transposed, out)
    cdef Folded folded
    cdef Mat small
    if not (method == AUTO and fold_columns(arena, p, transposed, &folded)):
        return by_pivoting(arena, p, method, out)
    empty(arena, &small, folded.source.cols, out.cols)
    by_pivoting(arena, &folded.reduced, AUTO, small)
    p.inverse.basis.rank = folded.reduced.inverse.basis.rank
    return unfold(arena, &folded, transposed, small, out)
