"""Least squares and ridge regression, from a revealed rank."""

from libc.float cimport DBL_EPSILON
from libc.math cimport ldexp, sqrt

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy, norm, scale_columns, sum_of_squares, weighted_norm
from pinvkit._core.base.powers cimport exponent_of
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, cols_of, get, index, nothing, put
from pinvkit._core.drivers.analysis cimport GRAM_GAIN
from pinvkit._core.drivers.least_norm cimport project
from pinvkit._core.drivers.moments cimport exact_gradient
from pinvkit._core.drivers.passes cimport Residuals, padded_pair, residuals_pass
from pinvkit._core.drivers.polish cimport finish_inverse
from pinvkit._core.drivers.steps cimport (
    Preconditioner, Progress, add_step, correction, goes_on, penalise, starting,
)
from pinvkit._core.drivers.ridge cimport precondition
from pinvkit._core.drivers.routes cimport by_orthogonal
from pinvkit._core.simd.table cimport EXACT_BOTH, EXACT_GRADIENT, PLAIN, Precision

cdef double FIRST_ANSWER = 4e-13  # a first answer stands if its error bound is below this
cdef double REFINED = 2e-14  # and refinement stops when the bound falls below this
cdef double CLOSE_FIT = 1e-3  # a smaller share of |Y|^2 is not found by subtraction


cdef bint first_answer_stands(Reduced* p, Mat x, Mat fit_step, double reach, const double* unit,
                              const double* size, double* squares) noexcept nogil:
    """Whether x = W W' X'Y is already exact enough, and |Y|^2 - |X x|^2 a good sum of squares."""
    cdef index k
    cdef double total, error
    # Packed sums are folded less often, and refining them is cheap.
    if p.source.packs or p.moments.gram.p == NULL:
        return False
    for k in range(x.cols):
        total = p.moments.squares[k]
        error = 8 * weighted_norm(cols_of(x, k, 1), size) + 0.5 * sqrt(total)
        error += 8 * weighted_norm(cols_of(p.moments.swing, k, 1), p.scaling.factor) / sqrt(x.rows)
        error *= DBL_EPSILON * reach * p.inverse.gain
        if not error <= FIRST_ANSWER * weighted_norm(cols_of(x, k, 1), unit):
            return False
        if squares:
            squares[k] = total - sum_of_squares(cols_of(fit_step, k, 1))
            if p.rule.ridge or squares[k] < CLOSE_FIT * total:
                return False
    return True


cdef Precision first_precision(Mat x, double reach, const double* unit,
                               const double* size) noexcept nogil:
    """Whether X x can be formed in plain double: its rounding is magnified once, not squared."""
    cdef index k
    cdef double error
    for k in range(x.cols):
        error = 8 * DBL_EPSILON * weighted_norm(cols_of(x, k, 1), size) * reach
        if not 2 * error <= FIRST_ANSWER * weighted_norm(cols_of(x, k, 1), unit):
            return EXACT_BOTH
    return EXACT_GRADIENT


cdef void unscale(Reduced* p, Mat x, Solution out) noexcept nogil:
    cdef index n = x.rows, i, k
    cdef int shift
    for k in range(x.cols):
        shift = exponent_of(p.source.scale[n + k]) - 1 if p.source.scale else 0
        for i in range(n):
            put(out.x, i, k, ldexp(get(x, i, k), p.scaling.exponent[i] - shift))
        if out.squares:
            out.squares[k] = ldexp(out.squares[k], -2 * shift)


cdef int start_residuals(Arena* arena, Source* source, Residuals* r) except -1 nogil:
    r.count, r.precision, r.with_targets, r.keep = source.targets.cols, PLAIN, True, nothing()
    return padded_pair(arena, source, r.count, &r.v)


cdef int gradient_from_moments(Arena* arena, Reduced* p, Residuals* state,
                               bint with_squares) except -1 nogil:
    """Do without a pass over the rows, if the moments allow it."""
    cdef index k
    if p.moments.exact.hi.p == NULL or p.inverse.gain > GRAM_GAIN:
        return False
    empty(arena, &state.gradient.hi, p.source.cols, state.count)
    empty(arena, &state.gradient.lo, p.source.cols, state.count)
    state.squares = doubles(arena, state.count)
    exact_gradient(&p.moments, state.v, state.gradient, state.squares)
    for k in range(state.count if with_squares else 0):
        if state.squares[k] < CLOSE_FIT * p.moments.squares[k]:
            return False
    return True


cdef int refine(Arena* arena, Reduced* p, Preconditioner* m, Residuals* state, double reach,
                const double* unit, double* squares) except -1 nogil:
    cdef Mat fit_step, step
    cdef index k
    cdef double moved
    cdef Progress progress = starting()
    while goes_on(&progress):
        if not gradient_from_moments(arena, p, state, squares != NULL):
            residuals_pass(arena, p.source, state)
        state.precision = EXACT_BOTH
        penalise(state.gradient, m.penalty, state.v, nothing())
        correction(arena, m, state.gradient.hi, &fit_step, &step)
        add_step(state.v, step)
        for k in range(state.count):
            moved = norm(cols_of(fit_step, k, 1))
            if squares:
                squares[k] = max(state.squares[k] - moved * moved, 0)
            if m.rate * moved * reach > REFINED * weighted_norm(cols_of(state.v.hi, k, 1), unit):
                progress.unfinished = max(progress.unfinished, moved)
    return 0


cdef int shorten_as_read(Arena* arena, Reduced* p, Mat x, const double* size) except -1 nogil:
    scale_columns(T(x), size, T(x))
    project(arena, &p.least, x, True)
    scale_columns(T(x), p.scaling.factor, T(x))
    return 0


cdef int solve_exactly(Arena* arena, Reduced* p, Solution out) except -1 nogil:
    """Solve an analysed problem, and refine the answer until it is exact for the stored data."""
    cdef index n = p.source.cols, j
    cdef Preconditioner m
    cdef Residuals state
    cdef Mat fit_step, step
    cdef double* size = doubles(arena, n)  # these two turn weights of the rows as they are read
    cdef double* unit = doubles(arena, n)  # into scaled weights, and into the user's
    for j in range(n):
        size[j] = 1 / p.scaling.factor[j]
        unit[j] = p.scaling.unit[j] * size[j]
    precondition(arena, p, &m)
    # An error in the fit moves x this much more.
    cdef double reach = weighted_norm(m.w, unit)
    start_residuals(arena, p.source, &state)
    cdef Mat x = cols_of(state.v.hi, 0, state.count)
    cdef Mat cross = p.moments.cross
    if p.moments.gram.p == NULL:  # X'Y = core' (Q'Y), unscaled
        empty(arena, &cross, n, state.count)
        gemm(1, T(p.core), p.targets, 0, cross)
        scale_columns(T(cross), size, T(cross))
    correction(arena, &m, cross, &fit_step, &step)
    if m.penalty and not m.lacks_penalty:  # rounding in one weight can dwarf the shrunken ones
        shorten_as_read(arena, p, step, size)
    copy(step, x)
    if not first_answer_stands(p, step, fit_step, reach, unit, size, out.squares):
        state.precision = first_precision(step, reach, unit, size)
        refine(arena, p, &m, &state, reach, unit, out.squares)
    scale_columns(T(x), size, T(x))
    project(arena, &p.least, x, True)  # the steps leave rounding errors in the null space
    unscale(p, x, out)
    return stop_if_interrupted()


cdef int solve_by_method(Arena* arena, Reduced* p, Method method, Solution out) except -1 nogil:
    """x = W U' Q'Y, with no refinement: what the method's pseudo-inverse would give."""
    cdef Mat fitted, x
    cdef Residuals state
    cdef index k
    by_orthogonal(arena, p, method, nothing())
    finish_inverse(arena, p)
    fitted = p.targets
    if p.inverse.u.p:
        empty(arena, &fitted, p.inverse.u.cols, p.targets.cols)
        gemm(1, T(p.inverse.u), p.targets, 0, fitted)
    empty(arena, &x, p.source.cols, fitted.cols)
    gemm(1, p.inverse.w, fitted, 0, x)
    start_residuals(arena, p.source, &state)
    scale_columns(T(x), p.scaling.factor, T(cols_of(state.v.hi, 0, x.cols)))
    residuals_pass(arena, p.source, &state)
    for k in range(x.cols):
        out.squares[k] = state.squares[k]
    unscale(p, x, out)
    return 0
