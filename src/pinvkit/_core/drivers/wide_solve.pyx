"""The solvers and the rank for wide input: by the transpose, by folding, or by pivoting.

wide.pyx says when the transpose can stand for the matrix.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport ldexp, sqrt

from pinvkit._core.base.arena cimport empty
from pinvkit._core.base.matrix cimport largest_entry, norm, scale_all
from pinvkit._core.base.view cimport Mat, cols_of, get, index
from pinvkit._core.drivers.analysis cimport GRAM_GAIN, analyse
from pinvkit._core.drivers.dependencies cimport Basis, null_length
from pinvkit._core.drivers.long_columns cimport Folded, fold_columns, unfold
from pinvkit._core.drivers.passes cimport Residuals, padded_pair, residuals_pass
from pinvkit._core.drivers.steps cimport (
    Preconditioner, Progress, add_step, correction, goes_on, penalise, starting,
)
from pinvkit._core.drivers.ridge cimport precondition
from pinvkit._core.drivers.scaling cimport is_safe, rounding_cut
from pinvkit._core.drivers.solve cimport solve_exactly
from pinvkit._core.drivers.wide cimport (
    LIKE_UNITS, TRUSTED, allow_dense, as_given, condition, spread,
)
from pinvkit._core.factor.tsqr cimport AUTO
from pinvkit._core.simd.table cimport EXACT_BOTH, PLAIN

cdef double EXACT = 2e-13
cdef double PLAIN_CONDITION = 50  # in the Frobenius norm; up to this, doubles give EXACT


cdef int analyse_by_pivoting(Arena* arena, Reduced* p) except -1 nogil:
    allow_dense(p.source)
    return analyse(arena, p, AUTO, GRAM_GAIN)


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
    cdef double size, blur
    cdef Progress progress = starting()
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
    if not dual.inverse.basis.nullity and sqrt(y.rows) * dual.inverse.gain <= PLAIN_CONDITION:
        state.precision = PLAIN
    padded_pair(arena, transposed, y.cols, &state.v)
    correction(arena, &m, y, &fit_step, &step)
    cdef double size_of_a = ldexp(dual.inverse.largest, -dual.scaling.common)
    while goes_on(&progress):
        add_step(state.v, step)
        residuals_pass(arena, transposed, &state)  # leaves -x in out.x, and -A x as the gradient
        penalise(state.gradient, m.penalty, state.v, y)
        correction(arena, &m, state.gradient.hi, &fit_step, &step)
        exact = True
        for k in range(y.cols):
            # The part of y that no x can fit stays in the gradient, and blurs the step.
            blur = DBL_EPSILON * norm(m.w) * norm(cols_of(state.gradient.hi, k, 1))
            size = norm(cols_of(fit_step, k, 1))
            exact &= size + blur <= EXACT * sqrt(state.squares[k])
            if size * size_of_a > EXACT * norm(cols_of(y, k, 1)):  # the fit can still improve
                progress.unfinished = max(progress.unfinished, size)
    scale_all(out.x, -1)
    if out.squares:
        weigh_residuals(p.source, state.gradient.hi, out.squares)
    return exact


cdef int wide_solve(Arena* arena, Reduced* p, Source* transposed, Solution out) except -1 nogil:
    cdef Folded folded
    cdef Solution small = out
    if solve_dual(arena, p, transposed, out):
        return 0
    if not fold_columns(arena, p, transposed, &folded):
        analyse_by_pivoting(arena, p)
        return solve_exactly(arena, p, out)
    empty(arena, &small.x, folded.source.cols, out.x.cols)
    analyse_by_pivoting(arena, &folded.reduced)
    solve_exactly(arena, &folded.reduced, small)
    p.inverse.basis.rank = folded.reduced.inverse.basis.rank
    return unfold(arena, &folded, transposed, small.x, out.x)


cdef int wide_rank(Arena* arena, Reduced* p, Source* transposed) except -1 nogil:
    """Set the rank in p, and nothing else."""
    cdef Reduced dual
    cdef Folded folded
    if analyse_transpose(arena, p, transposed, &dual):
        return 0
    if not fold_columns(arena, p, transposed, &folded):
        return analyse_by_pivoting(arena, p)
    analyse_by_pivoting(arena, &folded.reduced)
    p.inverse.basis.rank = folded.reduced.inverse.basis.rank
    return 0
