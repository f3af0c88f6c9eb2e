"""The Golub-Reinsch SVD of a bidiagonal matrix (Golub and Van Loan, Algorithms 8.6.1 and 8.6.2).

    1. Find the last block of B in which no entry of the superdiagonal is negligible.
    2. If its diagonal has a zero, rotate that row away, which splits the block.
    3. Otherwise sweep it by one implicit QR step, and return to 1.

B has the diagonal d and the superdiagonal e. The sweeps only note their rotations in a log for U
and one for V, which rotation_log.pyx applies.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, hypot

from numpy.linalg import LinAlgError

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport largest_entry, scale_all
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport Mat, at, by_columns, cols_of, index, put, rows_of
from pinvkit._core.factor.givens cimport Rotation, make_rotation
from pinvkit._core.factor.rotation_log cimport (
    Log, catch_up, end_sweep, is_full, record, settle, start_log,
)

cdef enum:
    SWEEPS_A_VALUE = 40  # the cap; two or three are usual

cdef struct Sweeps:
    index n
    double* d
    double* e
    double negligible
    Log u, v
    index last  # the values after this one have converged
    index budget  # of sweeps
    index zero_row  # where clear_row is needed, or -1


cdef double shift(double f, double g, double h) noexcept nogil:
    """The smaller singular value of [[f, g], [0, h]], the last corner of B."""
    f, h = fabs(f), fabs(h)
    return 2 * f * h / (hypot(f + h, g) + hypot(f - h, g))


cdef void sweep(Sweeps* b, index first, index last) noexcept nogil:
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


cdef void clear_row(Sweeps* b, index i, index last) noexcept nogil:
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


cdef inline bint couples(Sweeps* b, index i) noexcept nogil:
    """Between equal singular values, rounding in the shift keeps e[i] at a few epsilon."""
    return fabs(b.e[i]) > b.negligible + 4 * DBL_EPSILON * min(fabs(b.d[i]), fabs(b.d[i + 1]))


cdef int give_up() except -1 with gil:
    raise LinAlgError("the Golub-Reinsch sweeps did not converge; use method='jacobi'")


cdef void sweep_on(void* context, index piece, int seat) noexcept nogil:
    """Sweep the last block that is still coupled, until a log is full or a row needs clearing."""
    cdef Sweeps* b = <Sweeps*>context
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


cdef int diagonalise(Sweeps* b) except -1 nogil:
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


cdef int golub_reinsch(Arena* arena, Bidiagonal* given, bint vectors, Svd* out) except -1 nogil:
    """The SVD of B, which is overwritten, with the singular values in no particular order."""
    cdef index n = given.n, rows = n if vectors else 0, j
    cdef Sweeps b
    b.n, b.d, b.e = n, given.d, given.e
    start_log(arena, rows, n, &b.u)
    start_log(arena, rows, n, &b.v)
    out.s, out.u, out.v = b.d, rows_of(b.u.vectors, 0, rows), rows_of(b.v.vectors, 0, rows)
    for j in range(rows):
        put(out.u, j, j, 1)
        put(out.v, j, j, 1)
    diagonalise(&b)
    for j in range(n):
        if b.d[j] < 0:
            scale_all(cols_of(out.v, j, 1), -1)
        b.d[j] = fabs(b.d[j])
    return 0
