"""The least-norm step: of all weights with the same fit, take the shortest in the user's units.

With X_F = X_B K, the fit depends only on u = x_B + K x_F. The shortest x for a given u has

    x_F = inv(I + K'K) K' u,    x_B = u - K x_F.

Taking x_B from the second equation keeps the fit, whatever the rounding in x_F. The step is well
conditioned when K is small, so the longer columns, in the user's units, are first moved into B.
"""

from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from pinvkit._core.base.arena cimport doubles, empty, indices
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.double_double cimport (
    Long, entry, negative, plus, reciprocal, set_entry, times,
)
from pinvkit._core.base.matrix cimport (
    add, copy, gather_columns, largest_entry, scale_all, scale_columns, scatter_columns,
    set_identity, sum_of_squares,
)
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, get, lower, rows_of, upper
from pinvkit._core.drivers.dependencies cimport denoise, embed
from pinvkit._core.drivers.rank cimport estimate_norm
from pinvkit._core.factor.cholesky cimport cholesky
from pinvkit._core.factor.triangular cimport solve_right
from pinvkit._core.simd.table cimport Pair

cdef double LARGEST_COEFFICIENT = 8
cdef double SHORT_K = 16  # a squared norm


cdef void exchange(Pair k, index p, index q, LeastNorm* least, const double* noise) noexcept nogil:
    """Gauss-Jordan: dependent column q takes the place of independent column p.

    Entries as large as the ratio of two units cancel here, so the arithmetic is double-double, and
    what is left of them is zeroed if it is below the column's noise.
    """
    cdef index r = k.hi.rows, i, j
    cdef Long inverse = reciprocal(entry(k, p, q)), ratio, new
    cdef double bar
    for j in range(k.hi.cols):
        if j == q or get(k.hi, p, j) == 0:
            continue
        ratio, bar = times(entry(k, p, j), inverse), noise[j] / least.unit[least.order[r + j]]
        for i in range(r):
            if get(k.hi, i, q) != 0:
                new = plus(entry(k, i, j), negative(times(entry(k, i, q), ratio)))
                if fabs(new.hi) <= min(bar * least.unit[least.order[i]],
                                       1e-6 * fabs(get(k.hi, i, j))):
                    new = Long(0, 0)
                set_entry(k, i, j, new)
        set_entry(k, p, j, ratio)
    for i in range(r):
        set_entry(k, i, q, negative(times(entry(k, i, q), inverse)))
    set_entry(k, p, q, inverse)
    least.order[p], least.order[r + q] = least.order[r + q], least.order[p]


cdef int bound_coefficients(Pair k, LeastNorm* least, const double* noise) except -1 nogil:
    """Exchange on the largest coefficient until none is large. Each step grows |det X_B|."""
    cdef index i, j, p = 0, q = 0
    cdef double largest
    for _ in range(8 * min(k.hi.rows, k.hi.cols) + 8):
        largest = 0
        for j in range(k.hi.cols):
            for i in range(k.hi.rows):
                if fabs(get(k.hi, i, j)) > largest:
                    largest, p, q = fabs(get(k.hi, i, j)), i, j
        if largest <= LARGEST_COEFFICIENT:
            break
        stop_if_interrupted()
        exchange(k, p, q, least, noise)
        least.exchanged = True
    return 0


cdef int prepare_least_norm(Arena* arena, Basis* basis, const double* unit, double condition,
                            LeastNorm* out) except -1 nogil:
    cdef index r = basis.rank, d = basis.nullity, small = min(r, d), i, j
    cdef Pair k
    cdef double ratio
    out.unit, out.order = unit, indices(arena, r + d)
    out.given, out.exchanged = basis[0], False
    memcpy(out.order, basis.order, (r + d) * sizeof(index))
    empty(arena, &out.k, r, d)
    if small == 0:
        return 0
    denoise(arena, basis, unit)
    k.hi, k.lo = out.k, basis.k_low
    for j in range(d):
        for i in range(r):
            ratio = unit[out.order[i]] / unit[out.order[r + j]]
            set_entry(k, i, j, Long(ratio * get(basis.k, i, j), ratio * get(basis.k_low, i, j)))
    bound_coefficients(k, out, basis.noise)
    cdef double squares = sum_of_squares(out.k)
    if squares > SHORT_K:
        squares = estimate_norm(arena, out.k) ** 2
    # The step errs by about |K|^2 epsilon, and the true condition is at least condition / |K|.
    out.long_dependencies = squares > max(SHORT_K, 10 * condition / sqrt(squares))

    # share is inv(I + K'K) K', and also K' inv(I + K K'): factor the smaller of the two.
    cdef Mat tall = out.k if d <= r else T(out.k), gram
    empty(arena, &gram, small, small)
    set_identity(gram)
    gemm(1, T(tall), tall, 1, lower(gram))
    cholesky(gram)
    empty(arena, &out.share, tall.rows, small)
    copy(tall, out.share)
    solve_right(out.share, upper(T(gram)))
    solve_right(out.share, lower(gram))
    if d <= r:
        out.share = T(out.share)
    return 0


cdef int correct(Arena* arena, LeastNorm* least, Mat x_b, Mat x_f) except -1 nogil:
    """One step of refinement on K' x_B = x_F, whose rounding grows with the norm of K."""
    cdef Mat step, image
    empty(arena, &step, x_f.rows, x_f.cols)
    empty(arena, &image, x_b.rows, x_b.cols)
    copy(x_f, step)
    gemm(1, T(least.k), x_b, -1, step)
    gemm(1, least.k, step, 0, image)
    gemm(-1, least.share, image, 1, step)  # inv(I + K'K) = I - share K
    add(step, x_f)
    gemm(-1, least.k, step, 1, x_b)
    return 0


cdef int project(Arena* arena, LeastNorm* least, Mat x, bint refined) except -1 nogil:
    """Take the null space out of scaled weights."""
    cdef index r = least.k.rows, n = r + least.k.cols, i
    cdef const index* order = least.order
    cdef Mat user
    if r == 0 or r == n:
        return 0
    empty(arena, &user, n, x.cols)
    cdef double* unit = doubles(arena, 2 * n)
    for i in range(n):
        unit[i], unit[n + i] = least.unit[order[i]], 1 / least.unit[order[i]]
    gather_columns(T(x), order, T(user))
    scale_columns(T(user), unit, T(user))
    cdef Mat x_b = rows_of(user, 0, r), x_f = rows_of(user, r, n - r)
    if largest_entry(x_f):
        gemm(1, least.k, x_f, 1, x_b)  # u = x_B + K x_F
    gemm(1, least.share, x_b, 0, x_f)
    gemm(-1, least.k, x_f, 1, x_b)
    if refined or least.long_dependencies:
        correct(arena, least, x_b, x_f)
    scale_columns(T(user), unit + n, T(user))
    scatter_columns(T(user), order, T(x))
    return 0


cdef int shorten(Arena* arena, LeastNorm* least, Mat x) except -1 nogil:
    """Replace each column of scaled weights by the shortest with the same fit."""
    cdef Basis* basis = &least.given
    cdef Mat change, ordered, lost
    if not least.exchanged:
        return project(arena, least, x, False)
    # Weight that moves onto long columns cancels there. The fit that is lost shows in the given
    # basis, which is well conditioned when scaled, and is put back.
    empty(arena, &change, x.rows, x.cols)
    empty(arena, &ordered, x.rows, x.cols)
    copy(x, change)
    project(arena, least, x, False)
    scale_all(change, -1)
    add(x, change)
    gather_columns(T(change), basis.order, T(ordered))
    gemm(-1, basis.k, rows_of(ordered, basis.rank, basis.nullity), -1,
         rows_of(ordered, 0, basis.rank))
    embed(arena, basis, rows_of(ordered, 0, basis.rank), &lost)
    project(arena, least, lost, False)
    add(lost, x)
    return 0
