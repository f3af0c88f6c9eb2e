"""The least-norm step: of all weights with the same fit, take the shortest in the user's units.

With X_F = X_B K, the fit depends only on u = x_B + K x_F. The shortest x for a given u has

    x_F = inv(I + K'K) K' u,    x_B = u - K x_F.

Taking x_B from the second equation keeps the fit, whatever the rounding in x_F. The step is well
conditioned when K is small, so the longer columns, in the user's units, are first moved into B.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memcpy

from pinvkit._core.base.arena cimport empty, indices
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport add, copy, set_identity
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, at, get, put, rows_of
from pinvkit._core.drivers.dependencies cimport denoise
from pinvkit._core.factor.householder cimport Qr, form_q, householder_qr

cdef double LARGEST_COEFFICIENT = 8


cdef void exchange(Mat k, index p, index q) noexcept nogil:
    """Gauss-Jordan: dependent column q takes the place of independent column p."""
    cdef double pivot = get(k, p, q), ratio, old, new
    cdef index i, j
    for j in range(k.cols):
        if j != q and get(k, p, j) != 0:
            ratio = get(k, p, j) / pivot
            for i in range(k.rows):
                old = get(k, i, j)
                new = old - get(k, i, q) * ratio
                put(k, i, j, new if fabs(new) > 16 * DBL_EPSILON * fabs(old) else 0)
            put(k, p, j, ratio)
    for i in range(k.rows):
        at(k, i, q)[0] /= -pivot
    put(k, p, q, 1 / pivot)


cdef int bound_coefficients(LeastNorm* least) except -1 nogil:
    """Exchange on the largest coefficient until none is large. Each step grows |det X_B|."""
    cdef Mat k = least.k
    cdef index i, j, p = 0, q = 0
    cdef double largest
    for _ in range(8 * min(k.rows, k.cols) + 8):
        largest = 0
        for j in range(k.cols):
            for i in range(k.rows):
                if fabs(get(k, i, j)) > largest:
                    largest, p, q = fabs(get(k, i, j)), i, j
        if largest <= LARGEST_COEFFICIENT:
            break
        stop_if_interrupted()
        exchange(k, p, q)
        least.order[p], least.order[k.rows + q] = least.order[k.rows + q], least.order[p]
    return 0


cdef int prepare_least_norm(Arena* arena, Basis* basis, const double* unit,
                            LeastNorm* out) except -1 nogil:
    cdef index r = basis.rank, d = basis.nullity, small = min(r, d), i, j
    denoise(arena, basis, unit)
    out.unit, out.order = unit, indices(arena, r + d)
    memcpy(out.order, basis.order, (r + d) * sizeof(index))
    empty(arena, &out.k, r, d)
    for j in range(d):
        for i in range(r):
            put(out.k, i, j, get(basis.k, i, j) * (unit[out.order[i]] / unit[out.order[r + j]]))
    if small == 0:
        return 0
    bound_coefficients(out)

    # [I; K] = [Q1; Q2] R gives Q1 Q2' = inv(I + K'K) K', and [I; K'] gives its transpose.
    cdef Mat stacked, q
    cdef Qr qr
    empty(arena, &stacked, r + d, small)
    empty(arena, &q, r + d, small)
    empty(arena, &out.share, d, r)
    set_identity(rows_of(stacked, 0, small))
    copy(out.k if d <= r else T(out.k), rows_of(stacked, small, r + d - small))
    householder_qr(arena, stacked, &qr)
    form_q(arena, &qr, q)
    gemm(1, rows_of(q, 0, small), T(rows_of(q, small, r + d - small)), 0,
         out.share if d <= r else T(out.share))
    return 0


cdef int correct(Arena* arena, LeastNorm* least, Mat x_b, Mat x_f) except -1 nogil:
    """One step of refinement on K' x_B = x_F, which long dependencies need for twelve digits."""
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


cdef int shorten(Arena* arena, LeastNorm* least, Mat x, bint refined=False) except -1 nogil:
    """Replace each column of scaled weights by the shortest with the same fit."""
    cdef index r = least.k.rows, n = r + least.k.cols, i, j
    cdef const index* order = least.order
    cdef Mat user
    if r == 0 or r == n:
        return 0
    empty(arena, &user, n, x.cols)
    for j in range(x.cols):
        for i in range(n):
            put(user, i, j, get(x, order[i], j) * least.unit[order[i]])
    cdef Mat x_b = rows_of(user, 0, r), x_f = rows_of(user, r, n - r)
    gemm(1, least.k, x_f, 1, x_b)  # u = x_B + K x_F
    gemm(1, least.share, x_b, 0, x_f)
    gemm(-1, least.k, x_f, 1, x_b)
    if refined:
        correct(arena, least, x_b, x_f)
    for j in range(x.cols):
        for i in range(n):
            put(x, order[i], j, get(user, i, j) / least.unit[order[i]])
    return 0
