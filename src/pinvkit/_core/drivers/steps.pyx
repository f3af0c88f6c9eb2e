"""Iterative refinement: the steps that the solvers share, and the refinement of dependencies.

Each step reads the gradient X'(y - X x) from the rows themselves and moves x by W W' times it. With
x and the gradient in double-double, the error shrinks by a fixed rate until x is exact.

A dependent column is one more target, fitted by the independent ones. Its residual shows whether
the dependency is real, which the Gram matrix alone cannot.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt

from pinvkit._core.base.arena cimport doubles, empty, indices
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.double_double cimport Long, add_to_entry, entry, times
from pinvkit._core.base.matrix cimport copy, gather_columns, norm, scale_columns, sum_of_squares
from pinvkit._core.base.source cimport load_rows, source_of
from pinvkit._core.base.view cimport T, cols_of, get, index, nothing, put, rows_of
from pinvkit._core.drivers.dependencies cimport null_length
from pinvkit._core.drivers.passes cimport Residuals, padded_pair, residuals_pass
from pinvkit._core.simd.table cimport EXACT_BOTH, PLAIN

cdef enum:
    MOST_STEPS = 30
    FEW = 8  # so many dependencies go straight to double-double

cdef double PLAIN_MAGNIFICATION = 500  # up to this, rounding in K costs a solver under 1e-13

cdef struct Check:
    Source* source
    Basis* basis
    const double* factor
    const index* rows  # where the independent columns lie in the source
    double rate, allowed
    double* residual


cdef Progress starting() noexcept nogil:
    return Progress(0, 0, INFINITY)


cdef bint goes_on(Progress* progress) noexcept nogil:
    """Whether to take another step: not once all is done, or the moves have stopped halving."""
    if progress.steps:
        if progress.steps == MOST_STEPS or not 0 < progress.unfinished < 0.5 * progress.before:
            return False
        progress.before, progress.unfinished = progress.unfinished, 0
    progress.steps += 1
    return True


cdef double refinement_rate(double condition) noexcept nogil:
    """A bound on the share of the error that a step leaves, if W came from a matrix this bad."""
    return min(32 * DBL_EPSILON * condition, 0.5)


cdef int correction(Arena* arena, Preconditioner* p, Mat gradient, Mat* fit_step,
                    Mat* step) except -1 nogil:
    """step = W W' gradient. The length of fit_step is that of the change in the fit."""
    cdef Mat again
    empty(arena, fit_step, p.w.cols, gradient.cols)
    empty(arena, step, p.w.rows, gradient.cols)
    gemm(1, T(p.w), gradient, 0, fit_step[0])
    gemm(1, p.w, fit_step[0], 0, step[0])
    if p.lacks_penalty:  # two more terms of the Neumann series for inv(X'X + penalty)
        empty(arena, &again, p.w.cols, gradient.cols)
        for _ in range(2):
            scale_columns(T(step[0]), p.penalty, T(step[0]))
            copy(fit_step[0], again)
            gemm(-1, T(p.w), step[0], 1, again)
            gemm(1, p.w, again, 0, step[0])
    return 0


cdef void add_step(Pair x, Mat step) noexcept nogil:
    cdef index i, j
    for i in range(step.rows):
        for j in range(step.cols):
            add_to_entry(x, i, j, Long(get(step, i, j), 0))


cdef void penalise(Pair gradient, const double* penalty, Pair x, Mat constant) noexcept nogil:
    """gradient += constant - penalty x, where either may be missing."""
    cdef index i, j
    for i in range(gradient.hi.rows):
        for j in range(gradient.hi.cols):
            if constant.p:
                add_to_entry(gradient, i, j, Long(get(constant, i, j), 0))
            if penalty:
                add_to_entry(gradient, i, j, times(Long(-penalty[i], 0), entry(x, i, j)))


cdef int polish(Arena* arena, Check* check, index count, double goal) except -1 nogil:
    """Refine the first `count` columns of K, until their error in the fit is below `goal`.

    Return whether every residual is within what is allowed.
    """
    cdef Basis* basis = check.basis
    cdef index r = basis.rank, i, j
    cdef const index* order = basis.order
    cdef const double* factor = check.factor
    cdef Residuals state
    cdef Mat gradient, fit_step, step
    cdef Preconditioner p = Preconditioner(basis.w, NULL, False, check.rate)
    cdef double length, moved
    cdef bint real = True
    cdef Progress progress = starting()
    state.count, state.keep = count, nothing()
    state.precision = EXACT_BOTH if goal < DBL_EPSILON else PLAIN
    state.with_targets = check.rows != order
    padded_pair(arena, check.source, count, &state.v)
    empty(arena, &gradient, r, count)
    for j in range(count):
        for i in range(r):
            put(state.v.hi, check.rows[i], j, get(basis.k, i, j) * factor[order[i]])
        if not state.with_targets:
            put(state.v.hi, order[r + j], j, -factor[order[r + j]])
    while goes_on(&progress):
        residuals_pass(arena, check.source, &state)
        for j in range(count):
            for i in range(r):
                put(gradient, i, j, get(state.gradient.hi, check.rows[i], j) * factor[order[i]])
        correction(arena, &p, gradient, &fit_step, &step)
        real = True
        for j in range(count):
            for i in range(r):
                add_to_entry(state.v, check.rows[i], j, Long(get(step, i, j) * factor[order[i]], 0))
                put(basis.k_low, i, j, get(state.v.lo, check.rows[i], j) / factor[order[i]])
                put(basis.k, i, j, get(state.v.hi, check.rows[i], j) / factor[order[i]])
            length, moved = null_length(basis, j), norm(cols_of(fit_step, j, 1))
            check.residual[j] = sqrt(max(state.squares[j] - moved * moved, 0))
            basis.noise[j] = 2 * check.residual[j] + 16 * check.rate * moved
            basis.noise[j] += length * (1e-28 if state.precision else 32 * DBL_EPSILON)
            if not check.residual[j] <= check.allowed * length:
                if moved < check.residual[j]:
                    return False
                real = False
            if not real or check.rate * moved > goal * length:
                progress.unfinished = max(progress.unfinished, moved / length)
    return real


cdef double magnification(Basis* basis, const double* unit) noexcept nogil:
    """How much an error in the fit of a dependency can move the least-norm weights."""
    cdef double squares = 0, most = 0, size
    cdef index i
    for i in range(basis.rank):
        size = unit[basis.order[i]]
        squares += size * size * sum_of_squares(rows_of(basis.w, i, 1))
    for i in range(basis.nullity):
        most = max(most, null_length(basis, i) / unit[basis.order[basis.rank + i]])
    return sqrt(squares) * most


cdef int as_targets(Arena* arena, Source* source, Basis* basis, const double* factor,
                    Source* out) except -1 nogil:
    """Make X_B the rows and the scaled X_F the targets, so that no n x nullity matrix is needed."""
    cdef Mat whole, ordered
    empty(arena, &whole, source.rows, source.cols)
    empty(arena, &ordered, source.rows, source.cols)
    load_rows(source, 0, whole)
    gather_columns(whole, basis.order, cols_of(ordered, 0, basis.rank))
    scale_columns(whole, factor, whole)
    out[0] = source_of(cols_of(ordered, 0, basis.rank))
    out.targets, out.weights = cols_of(ordered, basis.rank, basis.nullity), source.weights
    gather_columns(whole, basis.order + basis.rank, out.targets)
    return 0


cdef int refine_dependencies(Arena* arena, Source* source, Scaling* scaling, Basis* basis,
                             double rate, double allowed, bint exact) except -1 nogil:
    """Refine K against the rows; return whether each null vector z has |X z| <= allowed |z|.

    With `exact`, go on in double-double where the solvers' twelve digits need it.
    """
    cdef index d = basis.nullity
    cdef Source split
    if d == 0:
        return True
    cdef Check check = Check(source, basis, scaling.factor, basis.order, rate, allowed,
                             doubles(arena, d))
    if source.rows < source.cols:
        as_targets(arena, source, basis, scaling.factor, &split)
        check.source, check.rows = &split, indices(arena, basis.rank)
    cdef double factor = magnification(basis, scaling.unit) if exact else 0
    if not factor > PLAIN_MAGNIFICATION:
        return polish(arena, &check, d, DBL_EPSILON)
    cdef double goal = max(1e-14 / factor, 1e-30)
    if d > FEW and source.rows >= source.cols:
        # Extra precision cannot help dependencies that are rounded, so try it on one first.
        if not polish(arena, &check, d, DBL_EPSILON):
            return False
        polish(arena, &check, 1, goal)
        if check.residual[0] > 1e-3 * DBL_EPSILON:
            return True
    basis.exact = True
    return polish(arena, &check, d, goal)
