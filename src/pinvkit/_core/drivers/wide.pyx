"""Wide input: more columns than rows.

The transpose is tall, and pinv(A) = pinv(A')'. But the rank rule scales the columns of A, and that
way they stay as given. It does no harm if their units are alike, or if A has full rank with room to
spare. Otherwise the scaled A is pivoted as it stands, which takes longer.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ldexp, sqrt

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy, gather_columns, largest_entry, norm, scale_all
from pinvkit._core.base.source cimport source_of
from pinvkit._core.base.view cimport T, at, by_rows, cols_of, get, index, nothing
from pinvkit._core.drivers.dependencies cimport Basis, embed, null_length
from pinvkit._core.drivers.least_norm cimport shorten
from pinvkit._core.drivers.moments cimport Moments
from pinvkit._core.drivers.passes cimport (
    Residuals, maxima_pass, moments_pass, multiply_pass, padded_pair, residuals_pass,
)
from pinvkit._core.drivers.polish cimport align_rows, finish_inverse, newton_step
from pinvkit._core.drivers.pseudo_inverse cimport pseudo_inverse
from pinvkit._core.drivers.refine cimport Preconditioner, add_step, correction, penalise
from pinvkit._core.drivers.routes cimport by_orthogonal, in_user_units
from pinvkit._core.drivers.scaling cimport Rule, is_safe, rounding_cut
from pinvkit._core.drivers.solve cimport GRAM_GAIN, analyse, precondition
from pinvkit._core.factor.tsqr cimport AUTO, HOUSEHOLDER
from pinvkit._core.simd.table cimport EXACT_BOTH

from pinvkit._core.base import memory

cdef double LIKE_UNITS = 256
cdef double TRUSTED = 1e9  # the unscaled condition up to which a full rank is beyond doubt
cdef int MOST_STEPS = 30
cdef double EXACT = 2e-13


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


cdef inline double condition(Reduced* p) noexcept nogil:
    return p.inverse.gain * p.inverse.largest


cdef inline Reduced as_given(Source* source, Rule rule) noexcept nogil:
    cdef Reduced p
    p.source, p.rule, p.half_wanted = source, rule, False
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
    return multiply_pass(arena, &rows, step, p)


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
    return by_pivoting(arena, p, method, out)


cdef int analyse_transpose(Arena* arena, Reduced* p, Source* transposed,
                           Reduced* dual) except -1 nogil:
    """Analyse A', and return whether its rank is the one that the rule gives for A."""
    cdef Basis* basis = &dual.inverse.basis
    cdef double noise = 0
    cdef index j
    dual[0] = as_given(transposed, p.rule)
    dual.rule.column_weights = p.source.weights
    analyse(arena, dual, AUTO, GRAM_GAIN)
    p.inverse.basis.rank = basis.rank
    if not condition(dual) <= TRUSTED:
        return False
    if basis.nullity == 0:
        return True
    for j in range(basis.nullity):
        noise = max(noise, basis.noise[j] / null_length(basis, j))
    cdef double ratio = spread(arena, p.source)
    return ratio <= LIKE_UNITS or ratio * noise <= rounding_cut(p.source, &p.rule)


cdef void weigh_residuals(Source* source, Mat e, double* squares) noexcept nogil:
    cdef index i, k
    for k in range(e.cols):
        squares[k] = 0
        for i in range(e.rows):
            squares[k] += get(e, i, k) * get(e, i, k) * (source.weights[i] if source.weights else 1)


cdef int solve_dual(Arena* arena, Reduced* p, Source* transposed, Solution out) except -1 nogil:
    """x = A' v, where (A A' + ridge / weights) v = y. Return whether x came out exact."""
    cdef Mat y = p.source.targets, fit_step, step
    cdef Reduced dual
    cdef Preconditioner m
    cdef Residuals state
    cdef index k
    cdef double size, blur, worst, before = INFINITY
    cdef bint exact = False
    for k in range(y.cols):
        size = largest_entry(cols_of(y, k, 1))
        if size != 0 and not is_safe(size):
            return False
    for k in range(y.rows if p.source.weights else 0):
        if not is_safe(p.source.weights[k]):
            return False
    if not analyse_transpose(arena, p, transposed, &dual):
        return False
    if transposed.scale or dual.scaling.swamped:  # extreme magnitudes take the general route
        return False
    precondition(arena, &dual, &m)
    state.count, state.with_targets, state.keep = y.cols, False, out.x
    state.precision = EXACT_BOTH
    padded_pair(arena, transposed, y.cols, &state.v)
    correction(arena, &m, y, &fit_step, &step)
    cdef double size_of_a = ldexp(dual.inverse.largest, -dual.scaling.common)
    for _ in range(MOST_STEPS):
        add_step(state.v, step)
        residuals_pass(arena, transposed, &state)  # leaves -x in out.x, and -A x as the gradient
        penalise(state.gradient, m.penalty, state.v, y)
        correction(arena, &m, state.gradient.hi, &fit_step, &step)
        exact, worst = True, 0
        for k in range(y.cols):
            # The part of y that no x can fit stays in the gradient, and blurs the step.
            blur = DBL_EPSILON * norm(m.w) * norm(cols_of(state.gradient.hi, k, 1))
            size = norm(cols_of(fit_step, k, 1))
            exact &= size + blur <= EXACT * sqrt(state.squares[k])
            if size * size_of_a > EXACT * norm(cols_of(y, k, 1)):  # the fit can still improve
                worst = max(worst, size)
        if not 0 < worst < 0.5 * before:
            break
        before = worst
    scale_all(out.x, -1)
    if out.squares:
        weigh_residuals(p.source, state.gradient.hi, out.squares)
    return exact
