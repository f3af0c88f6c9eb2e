"""The Golub-Reinsch SVD: Householder bidiagonalisation, A = U B V', then QR sweeps on B.

B has the diagonal d and the superdiagonal e. The sweeps' rotations are logged, and applied to U
and V many sweeps at a time, so that a strip of rows takes them all while it stays in cache.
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

cdef enum:
    LOGGED = 32  # sweeps between updates of U and V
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
    Mat u, v  # padded to whole strips; empty without vectors
    Mat left, right  # the log: c, s, c, s, ... in a column for each sweep
    index sweeps
    index first[LOGGED]
    index last[LOGGED]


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


cdef void rotate_strip(void* context, index strip, int seat) noexcept nogil:
    cdef Bidiagonal* b = <Bidiagonal*>context
    cdef index height = 4 * simd.lanes, top = strip * height, k
    cdef Mat vectors = b.u, log = b.left
    if top >= b.u.rows:
        vectors, log, top = b.v, b.right, top - b.u.rows
    for k in range(b.sweeps):
        simd.rotate_neighbours(block(vectors, top, b.first[k], height, b.last[k] - b.first[k] + 1),
                               at(log, 2 * b.first[k], k))


cdef void flush(Bidiagonal* b) noexcept nogil:
    cdef index rows = b.u.rows + b.v.rows
    parallel_for(rows // (4 * simd.lanes), threads_for(2.0 * rows * b.n * b.sweeps),
                 rotate_strip, b)
    b.sweeps = 0


cdef double shift(double f, double g, double h) noexcept nogil:
    """The smaller singular value of [[f, g], [0, h]], the last corner of B."""
    f, h = fabs(f), fabs(h)
    return 2 * f * h / (hypot(f + h, g) + hypot(f - h, g))


cdef void sweep(Bidiagonal* b, index first, index last) noexcept nogil:
    """One implicit QR step on B'B: start a bulge, and chase it down (the Golub-Kahan step)."""
    cdef double* d = b.d
    cdef double* e = b.e
    cdef double* left = at(b.left, 0, b.sweeps)
    cdef double* right = at(b.right, 0, b.sweeps)
    cdef double sigma = shift(d[last - 1], e[last - 1], d[last])
    cdef double y = (fabs(d[first]) - sigma) * (copysign(1, d[first]) + sigma / d[first])
    cdef double bulge = e[first]
    cdef Rotation g
    cdef index k
    for k in range(first, last):
        g = make_rotation(y, bulge)  # on columns k and k + 1
        right[2 * k], right[2 * k + 1] = g.c, g.s
        if k > first:
            e[k - 1] = g.length
        y, e[k] = g.c * d[k] + g.s * e[k], g.c * e[k] - g.s * d[k]
        bulge, d[k + 1] = g.s * d[k + 1], g.c * d[k + 1]
        g = make_rotation(y, bulge)  # on rows k and k + 1
        left[2 * k], left[2 * k + 1] = g.c, g.s
        d[k] = g.length
        y, d[k + 1] = g.c * e[k] + g.s * d[k + 1], g.c * d[k + 1] - g.s * e[k]
        if k + 1 < last:
            bulge, e[k + 1] = g.s * e[k + 1], g.c * e[k + 1]
    e[last - 1] = y
    b.first[b.sweeps], b.last[b.sweeps] = first, last
    b.sweeps += 1
    if b.sweeps == LOGGED:
        flush(b)


cdef void clear_row(Bidiagonal* b, index i, index last) noexcept nogil:
    """Where d[i] is negligible, rotate e[i] into the rows below, so that B splits."""
    cdef double bulge = b.e[i]
    cdef Rotation g
    cdef index k
    flush(b)
    b.e[i] = 0
    for k in range(i + 1, last + 1):
        g = make_rotation(b.d[k], bulge)
        b.d[k] = g.length
        if b.u.rows:
            simd.rotate(b.u.rows, g.c, g.s, at(b.u, 0, k), at(b.u, 0, i))
        if k < last:
            bulge, b.e[k] = -g.s * b.e[k], g.c * b.e[k]


cdef inline bint couples(Bidiagonal* b, index i, double negligible) noexcept nogil:
    """Between equal singular values, rounding in the shift keeps e[i] at a few epsilon."""
    return fabs(b.e[i]) > negligible + 4 * DBL_EPSILON * min(fabs(b.d[i]), fabs(b.d[i + 1]))


cdef int give_up() except -1 with gil:
    raise LinAlgError("the Golub-Reinsch sweeps did not converge; use method='jacobi'")


cdef int diagonalise(Bidiagonal* b) except -1 nogil:
    cdef index last = b.n - 1, first, budget = SWEEPS_A_VALUE * b.n
    cdef double negligible = 0.5 * DBL_EPSILON * max(
        largest_entry(by_columns(b.d, b.n, 1)), largest_entry(by_columns(b.e, last, 1))
    )
    while last > 0:
        first = last
        while first > 0 and couples(b, first - 1, negligible):
            first -= 1
            if fabs(b.d[first]) <= negligible:
                clear_row(b, first, last)
                first += 1
                break
        if first == last:
            last -= 1
            continue
        budget -= 1
        if budget < 0:
            give_up()
        stop_if_interrupted()
        sweep(b, first, last)
    flush(b)
    return 0


cdef int golub_reinsch_svd(Arena* arena, Mat a, bint vectors, Svd* out) except -1 nogil:
    """The SVD of A, which has no more columns than rows and is only read."""
    cdef index m = a.rows, n = a.cols, strip = 4 * simd.lanes, j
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
    b.n, b.d, b.e, b.sweeps = n, doubles(arena, n), doubles(arena, n), 0
    bidiagonalise(left, &b, right, tau, sums)
    stop_if_interrupted()

    zeros(arena, &b.u, round_up(m, strip) if vectors else 0, n)
    zeros(arena, &b.v, round_up(n, strip) if vectors else 0, n)
    if vectors:
        from_reflectors(arena, left, at(tau, 0, 0), &qr)
        form_q(arena, &qr, rows_of(b.u, 0, m))
        from_reflectors(arena, right, at(tau, 0, 1), &qr)
        form_q(arena, &qr, block(b.v, 1, 1, n - 1, n - 1))
        put(b.v, 0, 0, 1)
    empty(arena, &b.left, 2 * n, LOGGED)
    empty(arena, &b.right, 2 * n, LOGGED)
    diagonalise(&b)

    for j in range(n):
        if b.d[j] < 0:
            scale_all(cols_of(b.v, j, 1), -1)
        b.d[j] = fabs(b.d[j])
    cdef index* ranking = indices(arena, n)
    sort_descending(n, b.d, ranking)
    out.s = doubles(arena, n)
    for j in range(n):
        out.s[j] = b.d[ranking[j]] / scale
    if vectors:
        out.u = left
        gather_columns(rows_of(b.u, 0, m), ranking, out.u)
        empty(arena, &out.v, n, n)
        gather_columns(rows_of(b.v, 0, n), ranking, out.v)
    return 0
