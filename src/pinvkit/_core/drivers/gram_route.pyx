"""The route from the rows to a generalised inverse by way of the Gram matrix.

It is the cheapest, above all for packed rows, but it squares the condition number. It cannot tell a
singular value of 1e-8 from zero, so what it drops is checked against the rows.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, rint, sqrt

from pinvkit._core.base.arena cimport doubles, indices
from pinvkit._core.base.matrix cimport sum_of_squares
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport Mat, T, at, block, get, index, nothing, put, upper
from pinvkit._core.drivers.dependencies cimport Basis, embed, express_rest, invert_basis
from pinvkit._core.drivers.passes cimport moments_pass
from pinvkit._core.drivers.rank cimport cut_for, estimate_norm
from pinvkit._core.drivers.steps cimport refine_dependencies, refinement_rate
from pinvkit._core.drivers.sampled_qr cimport take_sample
from pinvkit._core.drivers.scaling cimport choose_scaling, rescale
from pinvkit._core.factor.cholesky cimport pivoted_cholesky

from pinvkit._core.base.errors import IllConditionedError

# Pivots of the scaled Gram matrix, and columns of inv(R), beyond which only rounding is left.
cdef double LEAST_PIVOT = 1e-14
cdef double LONGEST_INVERSE = 6e6


cdef int scaled_gram(Arena* arena, Reduced* p) except -1 nogil:
    cdef index n = p.source.cols, k = p.source.targets.cols, i, j
    cdef double* lengths = doubles(arena, n + k)
    cdef double* column
    while True:
        moments_pass(arena, p.source, &p.moments)
        for j in range(n + k):
            lengths[j] = sqrt(get(p.moments.gram, j, j) if j < n else p.moments.squares[j - n])
        if not rescale(arena, p.source, &p.rule, lengths):  # true once at most
            break
    choose_scaling(arena, p.source, &p.rule, lengths, &p.scaling)
    cdef const double* factor = p.scaling.factor
    for j in range(n):
        column = at(p.moments.gram, 0, j)
        for i in range(j, n):
            column[i] *= factor[i] * factor[j]
    return 0


cdef int factor_gram(Arena* arena, Reduced* p) except -1 nogil:
    """Factor the Gram matrix by pivoted Cholesky. The result stands only after confirm_gram."""
    cdef index n = p.source.cols, j
    cdef index* order = indices(arena, n)
    cdef index* swaps = indices(arena, n)
    scaled_gram(arena, p)
    cdef index rank = pivoted_cholesky(p.moments.gram, LEAST_PIVOT, n, swaps, doubles(arena, n))
    stop_if_interrupted()
    for j in range(rank):
        order[j], order[swaps[j]] = order[swaps[j]], order[j]
    cdef Mat r = T(p.moments.gram)
    p.left_over = sqrt(LEAST_PIVOT)
    cdef Inverse* inverse = &p.inverse
    invert_basis(arena, block(r, 0, 0, rank, rank), order, &inverse.basis)
    for j in range(rank):
        if not sum_of_squares(block(inverse.basis.w, 0, j, j + 1, 1)) < LONGEST_INVERSE**2:
            inverse.basis.rank = rank = j
            p.left_over = get(r, j, j)
            inverse.basis.r = upper(block(r, 0, 0, j, j))
            inverse.basis.w = upper(block(inverse.basis.w, 0, 0, j, j))
            break
    express_rest(arena, block(r, 0, rank, rank, n - rank), 0, &inverse.basis)
    inverse.largest = estimate_norm(arena, upper(block(r, 0, 0, rank, n)))
    inverse.gain, inverse.u = estimate_norm(arena, inverse.basis.w), nothing()
    p.rate = refinement_rate(inverse.gain * inverse.gain)
    return 0


cdef int preview(Arena* arena, Reduced* p, Inverse* out) except -1 nogil:
    """Factor the Gram matrix of a few evenly spaced rows, if that is cheap beside a dense pass.

    It only steers the choice of route, so that an ill-conditioned matrix goes straight to QR.
    """
    cdef Source sample
    cdef Reduced trial
    if not take_sample(arena, p.source, &sample):
        return False
    trial.source, trial.rule = &sample, p.rule
    factor_gram(arena, &trial)
    out[0] = trial.inverse
    return True


cdef bint prove_by_counting(Reduced* p) noexcept nogil:
    """Round K, if every dependency has whole coefficients on columns of zeros and ones.

    X z then holds whole numbers. So if the Gram matrix puts |X z| below 1, with all its rounding
    allowed for, X z is exactly zero and the rows need not be read to confirm it.
    """
    cdef Basis* basis = &p.inverse.basis
    cdef const double* factor = p.scaling.factor  # 1 / factor bounds a column's length
    cdef const index* order = basis.order
    cdef index r = basis.rank, i, j, own
    cdef double whole, moved, size, blur = (p.source.cols + 64) * DBL_EPSILON
    if p.source.weights or p.source.scale or p.rule.column_weights:
        return False
    for j in range(basis.nullity):
        own = order[r + j]
        if p.moments.not_ones[own]:
            return False
        moved, size = p.left_over, 1
        for i in range(r):
            whole = rint(get(basis.k, i, j) * factor[order[i]] / factor[own])
            if whole != 0 and p.moments.not_ones[order[i]]:
                return False
            moved += fabs(get(basis.k, i, j) - whole * factor[own] / factor[order[i]])
            size += fabs(get(basis.k, i, j))
        if not moved + size * sqrt(blur) < 0.5 * factor[own]:
            return False
    for j in range(basis.nullity):
        own, basis.noise[j] = order[r + j], 0
        for i in range(r):
            whole = rint(get(basis.k, i, j) * factor[order[i]] / factor[own])
            put(basis.k, i, j, whole * factor[own] / factor[order[i]])
    basis.exact = True
    return True


cdef int confirm_gram(Arena* arena, Reduced* p, bint exact) except -1 nogil:
    """Return whether the rows bear out every dependency that the Gram matrix showed."""
    cdef double allowed = cut_for(p.source, &p.rule, &p.scaling, p.inverse.largest).noise
    if not prove_by_counting(p) and not refine_dependencies(
        arena, p.source, &p.scaling, &p.inverse.basis, p.rate, allowed, exact
    ):
        return False
    embed(arena, &p.inverse.basis, p.inverse.basis.w, &p.inverse.w)
    return True


cdef int refuse_cholesky() except -1 with gil:
    raise IllConditionedError(
        "method='cholesky' squares the condition number, which is above 1e6 here: some columns "
        "are nearly dependent, but not exactly. Use method='householder' or method='auto'."
    )
