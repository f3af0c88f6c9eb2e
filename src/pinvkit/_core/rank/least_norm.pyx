"""The least-norm step: of all weights with the same fit, take the shortest.

With X_F = X_B K, the fit depends only on u = x_B + K x_F. The shortest x for a given u has

    x_F = inv(I + K'K) K' u,    x_B = u - K x_F.

Taking x_B from the second equation keeps the fit, whatever the rounding in x_F. The step is well
conditioned when K is small, so the longer columns, in the user's units, are first moved into B.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy

from pinvkit._core.base.algebra cimport duplicate, identity, in_order, product_by_rows, reciprocals
from pinvkit._core.base.arena cimport doubles, empty, rewind
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport (
    add, gather_columns, largest_entry, norm, scale_all, scale_columns, scatter_columns,
    sum_of_squares,
)
from pinvkit._core.base.powers cimport exponent_of, power_of_two
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, block, cols_of, get, lower, upper
from pinvkit._core.factor.cholesky cimport cholesky
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.triangular cimport solve_right
from pinvkit._core.rank.dependencies cimport (
    core_of, embed, express_rest, invert_basis, null_length,
)
from pinvkit._core.rank.tableau cimport Tableau, exchange, start_tableau

cdef double LARGEST_COEFFICIENT = 8  # that K may keep
cdef double LIKE_UNITS = 16  # units within this ratio cannot magnify noise enough to matter
cdef double SHORT_K = 16  # the squared norm up to which the step needs no correction
cdef int ABOVE_NOISE = 16  # powers of two
cdef double SPOILT = 1e-4  # a fit that rounding the weights moves by this share is spoilt,
cdef double SPOILING = 10  # if other weights would move it so many times less
SMALL_K = 12  # the norm up to which rounding in K cannot show in a pseudo-inverse
FREE = 2.0**-100  # the unit of a free intercept, which leaves it out of a norm


cdef bint is_spoilt(double moved, double moved_anyway) noexcept nogil:
    """Given the shares of the fit that rounding moves, in the shortest weights and in others."""
    return not moved <= max(SPOILT, SPOILING * moved_anyway)


cdef bint are_alike(index n, const double* unit) noexcept nogil:
    cdef double least = INFINITY, most = 0
    cdef index j
    for j in range(n):
        least, most = min(least, unit[j]), max(most, unit[j])
    return most <= LIKE_UNITS * least


cdef double magnification(Basis* basis, const double* unit) noexcept nogil:
    """How much an error in the fit of a dependency can move the least-norm weights."""
    cdef double squares = 0, most = 0
    cdef index i
    for i in range(basis.rank):
        squares += unit[basis.order[i]] ** 2 * sum_of_squares(block(basis.w, i, i, 1,
                                                                    basis.rank - i))
    for i in range(basis.nullity):
        most = max(most, null_length(basis, i) / unit[basis.order[basis.rank + i]])
    return sqrt(squares) * most


cdef double largest_coefficient(Mat k, const index* order, const double* unit, index* p,
                                index* q) noexcept nogil:
    """Of K in the units of the norm, and where it is."""
    cdef double largest = 0, size
    cdef index i, j
    for i in range(k.rows):
        for j in range(k.cols):
            size = fabs(get(k, i, j)) * unit[order[i]]
            if size > largest * unit[order[k.rows + j]]:
                largest, p[0], q[0] = size / unit[order[k.rows + j]], i, j
    return largest


cdef int favour_long_columns(Arena* arena, Basis* basis, const double* unit) except -1 nogil:
    """Choose B again by pivoted QR, which does most of the exchanges at the speed of products."""
    cdef index r = basis.rank, n = r + basis.nullity, i, j
    cdef int least = exponent_of(unit[0]), most = least
    cdef double noise = 0
    if largest_coefficient(basis.k.hi, basis.order, unit, &i, &j) <= LIKE_UNITS**2:
        return 0
    for j in range(basis.nullity):
        noise = max(noise, basis.noise[j] / null_length(basis, j))
    for j in range(n):
        least, most = min(least, exponent_of(unit[j])), max(most, exponent_of(unit[j]))
    # Pivot with the columns at their true lengths, squeezed so that noise cannot win a pivot.
    cdef int room = max(0, min(-exponent_of(noise * norm(basis.w)) - ABOVE_NOISE, most - least))
    cdef double* length = doubles(arena, n)
    cdef double* restore = doubles(arena, n)
    cdef Mat core
    cdef PivotedQr p
    for j in range(n):
        length[j] = power_of_two(room * (least - exponent_of(unit[j])) // max(most - least, 1))
    core_of(arena, basis, &core)
    scale_columns(core, length, core)
    pivoted_qr(arena, core, 0, 0.5, &p)
    for j in range(n):
        restore[j] = 1 / length[p.order[j]]
    scale_columns(p.qr.r, restore, p.qr.r)
    invert_basis(arena, block(p.qr.r, 0, 0, r, r), p.order, basis)
    for j in range(n):
        restore[j] = noise
    return express_rest(arena, cols_of(p.qr.r, r, n - r), restore, basis)


cdef int choose_columns(Arena* arena, Basis* basis, const double* unit, bint gap,
                        LeastNorm* out) except -1 nogil:
    """Exchange on the largest coefficient until none is large. Each step grows |det X_B|."""
    cdef index r = basis.rank, d = basis.nullity, p = 0, q = 0, j
    cdef Tableau t
    out.altered = gap and not are_alike(r + d, unit)
    out.moves_fit = out.altered and not basis.exact
    start_tableau(arena, basis, out.altered, &t)
    for _ in range(8 * min(r, d) + 8):
        if largest_coefficient(t.k.hi, t.order, unit, &p, &q) <= LARGEST_COEFFICIENT:
            break
        stop_if_interrupted()
        exchange(&t, p, q)
        out.altered = out.moves_fit = True
    cdef double* ordered = doubles(arena, r + d)
    for j in range(r + d):
        ordered[j] = unit[t.order[j]] if j < r else 1 / unit[t.order[j]]
    out.order, out.unit, out.k = t.order, unit, t.k.hi
    scale_columns(out.k, ordered + r, out.k)
    scale_columns(T(out.k), ordered, T(out.k))
    return 0


cdef int prepare_least_norm(Arena* arena, Basis* basis, const double* unit, bint gap,
                            bint free_first, LeastNorm* out) except -1 nogil:
    """Only with a `gap` are the dependencies taken to be exact, and their noise pruned."""
    cdef index r = basis.rank, d = basis.nullity, i
    cdef double* freed
    cdef Mat tall, gram
    out.given, out.to_given, out.order, out.unit = basis[0], NULL, basis.order, unit
    out.k, out.altered, out.moves_fit, out.fit_first = basis.k.hi, False, False, False
    if r == 0 or d == 0:
        return 0
    if free_first:
        freed = <double*>memcpy(doubles(arena, r + d), unit, (r + d) * sizeof(double))
        for i in range(r + d):
            freed[0] = min(freed[0], FREE * unit[i])
        unit = freed
    choose_columns(arena, basis, unit, gap, out)
    out.is_long = gap and sum_of_squares(out.k) > SHORT_K
    # share is inv(I + K'K) K', and also K' inv(I + K K'): factor the smaller of the two.
    duplicate(arena, out.k if d <= r else T(out.k), &tall)
    identity(arena, tall.cols, &gram)
    gemm(1, T(tall), tall, 1, lower(gram))
    cholesky(gram)
    solve_right(tall, upper(T(gram)))
    solve_right(tall, lower(gram))
    out.share = T(tall) if d <= r else tall
    return 0


cdef int correct(Arena* arena, LeastNorm* least, Mat x_b, Mat x_f) except -1 nogil:
    """One step of refinement on K' x_B = x_F, whose rounding grows with the square of K."""
    cdef Mat step, image
    duplicate(arena, T(x_f), &step)
    step = T(step)  # stored by rows like x, so that a thin K still gives long vectors
    gemm(1, T(least.k), x_b, -1, step)
    product_by_rows(arena, least.k, step, &image)
    gemm(-1, least.share, image, 1, step)  # inv(I + K'K) = I - share K
    add(step, x_f)
    gemm(-1, least.k, step, 1, x_b)
    return 0


cdef int project(Arena* arena, LeastNorm* least, Mat x) except -1 nogil:
    """The two equations above, on weights that are scaled as the given basis is."""
    cdef index r = least.k.rows, n = r + least.k.cols
    cdef Arena start = arena[0]
    cdef Mat user
    if r == 0 or r == n:
        return 0
    cdef double* unit = in_order(arena, n, least.unit, least.order)
    empty(arena, &user, x.cols, n)
    gather_columns(T(x), least.order, user)
    scale_columns(user, unit, user)
    cdef Mat x_b = T(cols_of(user, 0, r)), x_f = T(cols_of(user, r, n - r))
    if largest_entry(x_f):
        gemm(1, least.k, x_f, 1, x_b)  # u = x_B + K x_F
    gemm(1, least.share, x_b, 0, x_f)
    gemm(-1, least.k, x_f, 1, x_b)
    if least.is_long:
        correct(arena, least, x_b, x_f)
    scale_columns(user, reciprocals(arena, n, unit), user)
    scatter_columns(user, least.order, T(x))
    rewind(arena, &start)
    return 0


cdef int restore_fit(Arena* arena, LeastNorm* least, Mat before, Mat x) except -1 nogil:
    """Weight that moves onto long columns cancels there, and a pruned K is not quite the true one.

    The fit that is lost shows in the given basis, which is well conditioned, and is put back.
    """
    cdef Basis* basis = &least.given
    cdef Mat change, lost
    scale_all(before, -1)
    add(x, before)
    empty(arena, &change, x.cols, x.rows)
    gather_columns(T(before), basis.order, change)
    lost = T(cols_of(change, 0, basis.rank))
    gemm(-1, basis.k.hi, T(cols_of(change, basis.rank, basis.nullity)), -1, lost)
    embed(arena, basis, lost, &lost)
    project(arena, least, lost)
    add(lost, x)
    return 0


cdef int shorten(Arena* arena, LeastNorm* least, Mat x) except -1 nogil:
    """Replace each column of scaled weights by the shortest with the same fit."""
    cdef Arena start = arena[0]
    cdef Mat before
    if least.to_given:
        scale_columns(T(x), least.to_given, T(x))
    if least.moves_fit and least.fit_first:
        duplicate(arena, x, &before)
    project(arena, least, x)
    if least.moves_fit and least.fit_first:
        restore_fit(arena, least, before, x)
    if least.to_given:
        scale_columns(T(x), reciprocals(arena, x.rows, least.to_given), T(x))
    rewind(arena, &start)
    return 0
