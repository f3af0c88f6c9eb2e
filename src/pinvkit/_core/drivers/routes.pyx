"""The two routes from the rows to a generalised inverse: by the Gram matrix, or orthogonally.

The Gram matrix is the cheaper, above all for packed rows, but it squares the condition number. It
cannot tell a singular value of 1e-8 from zero, so what it drops is checked against the rows.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, ldexp, rint, sqrt

from pinvkit._core.base.arena cimport doubles, empty, indices
from pinvkit._core.base.blocks cimport choose_packing
from pinvkit._core.base.matrix cimport column_norms, scale_columns, sum_of_squares
from pinvkit._core.base.powers cimport power_of_two
from pinvkit._core.base.source cimport REMOTE, SPARSE, load_weighted
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, at, block, by_rows, cols_of, get, index, nothing, put, upper
from pinvkit._core.drivers.dependencies cimport (
    Basis, embed, express_rest, favour_long_columns, invert_basis,
)
from pinvkit._core.drivers.least_norm cimport prepare_least_norm, shorten
from pinvkit._core.drivers.passes cimport TRIANGLE, ask_remote, moments_pass
from pinvkit._core.drivers.rank cimport cut_for, estimate_norm, reveal, small_svd
from pinvkit._core.drivers.refine cimport magnification, refine_dependencies
from pinvkit._core.drivers.scaling cimport choose_scaling, rescale
from pinvkit._core.factor.cholesky cimport pivoted_cholesky
from pinvkit._core.factor.svd cimport Svd
from pinvkit._core.factor.tsqr cimport AUTO, GOLUB_REINSCH, reduce

from pinvkit._core.base.errors import IllConditionedError

# Pivots of the scaled Gram matrix, and columns of inv(R), beyond which only rounding is left.
cdef double LEAST_PIVOT = 1e-14
cdef double LONGEST_INVERSE = 6e6
cdef double UNRESOLVED = 1e9  # rounding in K, magnified this much, would show in a fit
cdef double BACKWARD_ERROR = 16 * DBL_EPSILON  # of a reduction, with room to spare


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
    p.rate = min(2 * BACKWARD_ERROR * inverse.gain * inverse.gain, 0.5)
    return 0


cdef int preview(Arena* arena, Reduced* p, Inverse* out) except -1 nogil:
    """Factor the Gram matrix of a few evenly spaced rows, if that is cheap beside a dense pass.

    It only steers the choice of route, so that an ill-conditioned matrix goes straight to QR.
    """
    cdef Source sample = p.source[0]
    cdef index rows = 3 * sample.cols + 256, step = sample.rows // rows
    cdef Reduced trial
    if step < 16 or sample.kind == SPARSE or sample.kind == REMOTE:
        return False
    choose_packing(arena, p.source)
    if p.source.packs or sample.imaginary or sample.weights:
        return False
    sample.rows, sample.mass, sample.rs = rows, rows, sample.rs * step
    sample.targets, sample.sampled = nothing(), True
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


cdef bint is_near_square(Source* source) noexcept nogil:
    return 2 * source.rows < 3 * source.cols


cdef bint shows_dependency(Mat r, const double* lengths) noexcept nogil:
    cdef index j
    for j in range(r.rows):
        if fabs(get(r, j, j)) <= 1e-13 * lengths[j]:
            return True
    return False


cdef int reduce_rows(Arena* arena, Reduced* p, Method method, Mat store) except -1 nogil:
    """Set the core, not yet scaled, and choose the scaling.

    The core is R, except for wide input and Golub-Reinsch, where it is the matrix itself. So it is
    for "auto" on a singular, nearly square matrix, where pivoting R would only add a second Q.
    """
    cdef Source* source = p.source
    cdef index n = source.cols, width = n + source.targets.cols
    cdef bint whole = method == GOLUB_REINSCH or source.rows < n
    cdef double* lengths = doubles(arena, width)
    cdef Mat r
    while True:
        if source.kind == REMOTE:
            r = by_rows(ask_remote(arena, source, TRIANGLE, NULL, n * n), n, n)
        elif whole:
            empty(arena, &r, source.rows, width)
            load_weighted(source, 0, r)
        else:
            reduce(arena, &p.tree, source, method, store, &r)
        column_norms(r, lengths)
        if rescale(arena, source, &p.rule, lengths):  # true once at most
            continue
        if whole or not (method == AUTO and store.p and is_near_square(source)):
            break
        whole = shows_dependency(r, lengths)
        if not whole:
            break
    p.core = cols_of(r, 0, n) if whole else upper(cols_of(r, 0, n))
    p.targets = cols_of(r, n, width - n)
    return choose_scaling(arena, source, &p.rule, lengths, &p.scaling)


cdef int by_orthogonal(Arena* arena, Reduced* p, Method method, Mat store) except -1 nogil:
    """Reduce the rows by the method's kernel, and reveal the rank."""
    reduce_rows(arena, p, method, store)
    scale_columns(p.core, p.scaling.factor, p.core)
    reveal(arena, p.source, &p.rule, &p.scaling, p.core, method, &p.inverse)
    p.rate = min(2 * BACKWARD_ERROR * p.inverse.gain, 0.5)
    return stop_if_interrupted()


cdef bint can_be_exact(Reduced* p) noexcept nogil:
    """Past this gain, well beyond what is promised, refining the dependencies is wasted work."""
    return p.inverse.gain < 1e11


cdef int take_least_norm(Arena* arena, Reduced* p) except -1 nogil:
    """Turn the generalised inverse into the Moore-Penrose one."""
    cdef Basis* given = &p.inverse.basis
    cdef Basis basis = given[0]
    if basis.nullity and not (basis.exact or p.rule.as_given):
        favour_long_columns(arena, &basis, p.scaling.unit)
        if can_be_exact(p) and magnification(&basis, p.scaling.unit) > UNRESOLVED:
            refine_dependencies(arena, p.source, &p.scaling, given, p.rate, INFINITY, True)
            basis = given[0]
    prepare_least_norm(arena, &basis, p.scaling.unit, &p.least)
    return shorten(arena, &p.least, p.inverse.w)


cdef int in_user_units(Arena* arena, Reduced* p, Mat w, Mat* out) except -1 nogil:
    """A copy of scaled weights, in the user's units."""
    cdef double* factor = doubles(arena, w.rows)
    cdef index j
    for j in range(w.rows):
        factor[j] = power_of_two(p.scaling.exponent[j])
    empty(arena, out, w.rows, w.cols)
    scale_columns(T(w), factor, T(out[0]))
    out.shape = w.shape
    return 0


cdef int singular_values(Arena* arena, Reduced* p, Method method, double* out) except -1 nogil:
    """The singular values of the matrix as given, after by_orthogonal."""
    cdef index n = p.core.cols, j
    cdef double* factor = doubles(arena, n)
    cdef Svd svd
    for j in range(n):  # back to a common scale; the exponent of a zero column lies below it
        factor[j] = power_of_two(min(p.scaling.common - p.scaling.exponent[j], 0))
    scale_columns(p.core, factor, p.core)
    small_svd(arena, p.core, method, False, &svd)
    for j in range(n):
        out[j] = ldexp(svd.s[j], -p.scaling.common)
    return 0
