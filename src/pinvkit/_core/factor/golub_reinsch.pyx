"""The Golub-Reinsch SVD: Householder bidiagonalisation, A = U B V', then QR sweeps on B.

B has the diagonal d and the superdiagonal e. The sweeps only note their rotations in a log for U
and one for V, which rotation_log.pyx applies.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, hypot

from numpy.linalg import LinAlgError

from pinvkit._core.base.arena cimport doubles, empty, indices, zeros
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport (
    clear, copy, gather_columns, largest_entry, scale_all, sort_descending,
)
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.view cimport (
    at, block, by_columns, cols_of, get, index, put, round_up, rows_of,
)
from pinvkit._core.factor.givens cimport Rotation, make_rotation
from pinvkit._core.factor.householder cimport Qr, form_q, from_reflectors, make_reflector
from pinvkit._core.factor.rotation_log cimport (
    Log, catch_up, end_sweep, is_full, record, settle, start_log,
)

cdef enum:
    SWEEPS_A_VALUE = 40  # the cap; two or three are usual

cdef struct Step:
    Mat a, right
    Mat sums  # z, and each piece's share of the next z
    index k, pieces
    double tau

cdef struct Bidiagonal:
    index n
    double* d
    double* e
    double negligible
    Log u, v
    index last  # the values after this one have converged
    index budget  # of sweeps
    index zero_row  # where clear_row is needed, or -1


cdef void reflect_columns(void* context, index piece, int seat) noexcept nogil:
    """For a share of the columns: x -= v z + w u, the pending reflection and this step's.

    The top entry that results belongs to the next v, and x times it is added to the next z.
    """
    cdef Step* s = <Step*>context
    cdef index k = s.k, count = s.a.cols - k - 1, top = k - k % simd.lanes, j
    cdef index rows = round_up(s.a.rows, simd.lanes) - top
    cdef double* u = at(s.a, top, k)
    cdef double* z = at(s.sums, top, 0)
    cdef double* next_z = at(s.sums, top, 1 + piece)
    cdef double* x
    cdef double uz = simd.dot(rows, u, z), v, w, lead
    clear(by_columns(next_z, rows, 1))
    for j in range(k + 1 + count * piece // s.pieces, k + 1 + count * (piece + 1) // s.pieces):
        x, v = at(s.a, top, j), get(s.right, j - 1, k - 1) if k else 0
        w = s.tau * (simd.dot(rows, u, x) - v * uz)
        lead = x[k - top] - v * z[k - top] - w
        put(s.right, j - 1, k, lead)
        simd.update_and_add(rows, -w, u, -v, z, x, lead if j > k + 1 else 0, next_z)
        x[k - top] = 0


cdef void bidiagonalise(Mat a, Bidiagonal* b, Mat right, Mat tau, Mat sums) noexcept nogil:
    """Overwrite A by the left reflectors, and fill `right`; tau has a column for each side.

    A step reads each column once. The reflection from the right, A -= z v', is left pending until
    the next step comes to that column, and z = tau A v is summed while v is still unscaled. All
    columns are zero above the step's row and in their padding, so the loops take whole vectors.
    """
    cdef index m = a.rows, n = a.cols, k, j
    cdef Step step = Step(a, right, sums, 0, 1, 0)
    cdef double* z = at(sums, 0, 0)
    cdef double lead
    for k in range(n):
        if k:
            simd.axpy(m - k, -get(right, k - 1, k - 1), z + k, at(a, k, k))
        b.d[k] = make_reflector(m - k, at(a, k, k), at(tau, k, 0))
        if k + 1 == n or interrupted():
            return
        step.k, step.tau = k, get(tau, k, 0)
        step.pieces = min(threads_for(16.0 * (m - k) * (n - k)), sums.cols - 1)
        parallel_for(step.pieces, step.pieces, reflect_columns, &step)
        lead = get(right, k, k)
        b.e[k] = make_reflector(n - k - 1, at(right, k, k), at(tau, k, 1))
        simd.scale(m - k, get(tau, k, 1), at(a, k, k + 1), z + k)
        for j in range(step.pieces if get(tau, k, 1) != 0 else 0):
            simd.axpy(m - k - 1, get(tau, k, 1) / (lead - b.e[k]), at(sums, k + 1, 1 + j),
                      z + k + 1)


cdef double shift(double f, double g, double h) noexcept nogil:
    """The smaller singular value of [[f, g], [0, h]], the last corner of B."""
    f, h = fabs(f), fabs(h)
    return 2 * f * h / (hypot(f + h, g) + hypot(f - h, g))


cdef void sweep(Bidiagonal* b, index first, index last) noexcept nogil:
    """One implicit QR step on B'B: start a bulge, and chase it down (the Golub-Kahan step)."""
    cdef double* d = b.d
    cdef double* e = b.e
    cdef double sigma = shift(d[last - 1], e[last - 1], d[last])
    cdef double y = (fabs(d[first]) - sigma) * (copysign(1, d[first]) + sigma / d[first])
    cdef double bulge = e[first]
    cdef Rotation g
    cdef index k
    for k in range(first, last):
        g = make_rotation(y, bulge)  # on columns k and k + 1
        record(&b.v, k, g.c, g.s)
        if k > first:
            e[k - 1] = g.length
        y, e[k] = g.c * d[k] + g.s * e[k], g.c * e[k] - g.s * d[k]
        bulge, d[k + 1] = g.s * d[k + 1], g.c * d[k + 1]
        g = make_rotation(y, bulge)  # on rows k and k + 1
        record(&b.u, k, g.c, g.s)
        d[k] = g.length
        y, d[k + 1] = g.c * e[k] + g.s * d[k + 1], g.c * d[k + 1] - g.s * e[k]
        if k + 1 < last:
            bulge, e[k + 1] = g.s * e[k + 1], g.c * e[k + 1]
    e[last - 1] = y
    end_sweep(&b.u, first, last)
    end_sweep(&b.v, first, last)


cdef void clear_row(Bidiagonal* b, index i, index last) noexcept nogil:
    """Where d[i] is negligible, rotate e[i] into the rows below, so that B splits."""
    cdef double bulge = b.e[i]
    cdef Mat u = b.u.vectors
    cdef Rotation g
    cdef index k
    settle(&b.u)
    b.e[i] = 0
    for k in range(i + 1, last + 1):
        g = make_rotation(b.d[k], bulge)
        b.d[k] = g.length
        simd.rotate(u.rows, g.c, g.s, at(u, 0, k), at(u, 0, i))
        if k < last:
            bulge, b.e[k] = -g.s * b.e[k], g.c * b.e[k]


cdef inline bint couples(Bidiagonal* b, index i) noexcept nogil:
    """Between equal singular values, rounding in the shift keeps e[i] at a few epsilon."""
    return fabs(b.e[i]) > b.negligible + 4 * DBL_EPSILON * min(fabs(b.d[i]), fabs(b.d[i + 1]))


cdef int give_up() except -1 with gil:
    raise LinAlgError("the Golub-Reinsch sweeps did not converge; use method='jacobi'")


cdef void sweep_on(void* context, index piece, int seat) noexcept nogil:
    """Sweep the last block that is still coupled, until a log is full or a row needs clearing."""
    cdef Bidiagonal* b = <Bidiagonal*>context
    cdef index first
    while b.last > 0 and not (is_full(&b.u) or is_full(&b.v)):
        first = b.last
        while first > 0 and couples(b, first - 1):
            first -= 1
            if fabs(b.d[first]) <= b.negligible:
                b.zero_row = first
                return
        if first == b.last:
            b.last -= 1
        else:
            sweep(b, first, b.last)
            b.budget -= 1


cdef int diagonalise(Bidiagonal* b) except -1 nogil:
    b.last, b.budget = b.n - 1, SWEEPS_A_VALUE * b.n
    b.negligible = 0.5 * DBL_EPSILON * max(
        largest_entry(by_columns(b.d, b.n, 1)), largest_entry(by_columns(b.e, b.last, 1))
    )
    while b.last > 0:
        if b.budget < 0:
            give_up()
        b.zero_row = -1
        catch_up(&b.u, &b.v, sweep_on, b)
        stop_if_interrupted()
        if b.zero_row >= 0:
            clear_row(b, b.zero_row, b.last)
    settle(&b.u)
    settle(&b.v)
    return 0


cdef int golub_reinsch_svd(Arena* arena, Mat a, bint vectors, Svd* out) except -1 nogil:
    """The SVD of A, which has no more columns than rows and is only read."""
    cdef index m = a.rows, n = a.cols, j
    cdef Mat left, right, tau, sums
    cdef Bidiagonal b
    cdef Qr qr
    zeros(arena, &left, m, n)
    copy(a, left)
    cdef double scale = unit_scale(largest_entry(left))
    scale_all(left, scale)
    zeros(arena, &right, n - 1, n - 1)
    empty(arena, &tau, n, 2)
    zeros(arena, &sums, m, 1 + min(threads_for(16.0 * m * n), n))
    b.n, b.d, b.e = n, doubles(arena, n), doubles(arena, n)
    bidiagonalise(left, &b, right, tau, sums)
    stop_if_interrupted()

    start_log(arena, m if vectors else 0, n, &b.u)
    start_log(arena, n if vectors else 0, n, &b.v)
    cdef Mat u = b.u.vectors, v = b.v.vectors
    if vectors:
        from_reflectors(arena, left, at(tau, 0, 0), &qr)
        form_q(arena, &qr, rows_of(u, 0, m))
        from_reflectors(arena, right, at(tau, 0, 1), &qr)
        form_q(arena, &qr, block(v, 1, 1, n - 1, n - 1))
        put(v, 0, 0, 1)
    diagonalise(&b)

    for j in range(n):
        if b.d[j] < 0:
            scale_all(cols_of(v, j, 1), -1)
        b.d[j] = fabs(b.d[j])
    cdef index* ranking = indices(arena, n)
    sort_descending(n, b.d, ranking)
    out.s = doubles(arena, n)
    for j in range(n):
        out.s[j] = b.d[ranking[j]] / scale
    if vectors:
        out.u = left
        gather_columns(rows_of(u, 0, m), ranking, out.u)
        empty(arena, &out.v, n, n)
        gather_columns(rows_of(v, 0, n), ranking, out.v)
    return 0
