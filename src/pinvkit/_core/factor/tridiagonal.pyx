"""Householder tridiagonalisation (Golub and Van Loan, Algorithm 8.3.1). Step k is:

    1. make the reflector v that clears column k below the subdiagonal
    2. p = tau A v, and z = p - (tau p'v / 2) v
    3. A -= v z' + z v'

One pass over the lower triangle takes 3 from the step before, and then 2. That is half the work of
bidiagonalisation. The triangle is held in blocks of PAD columns, each with its whole square on the
diagonal, and the threads take the blocks in turn.

The eigenvectors of T need no solver of their own. For a shift that makes it definite,
T + shift I = B'B with a bidiagonal B, whose right singular vectors they are.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt
from libc.string cimport memcpy, memset

from pinvkit._core.base.arena cimport apart, doubles, empty, zeros
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport copy, largest_entry
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.view cimport PAD, at, block, by_columns, corner, round_up
from pinvkit._core.factor.householder cimport make_reflector
from pinvkit._core.factor.magnitudes cimport bring_into_range
from pinvkit._core.simd.table cimport SymmetricStep

cdef double STEP_WORK = 2  # multiply-adds in a step, for each entry of the whole square
cdef index RUN = 32  # blocks summed from zero, so that rounding grows with neither count alone

cdef struct Step:
    SymmetricStep step
    Mat sums  # for each piece, its share of A v, and a column to sum a run in
    index first, pieces  # the first block that is left, and the threads
    bint backward  # every other pass, so as to start with the columns that are still in cache


cdef void reflect_share(void* context, index piece, int seat) noexcept nogil:
    cdef Step* s = <Step*>context
    cdef index top = s.first * PAD, rows = s.sums.rows - top, done, i
    cdef index own = s.first + (piece + s.pieces - s.first % s.pieces) % s.pieces
    cdef index count = (s.sums.rows // PAD - own + s.pieces - 1) // s.pieces
    cdef double* total = at(s.sums, 0, 2 * piece)
    cdef double* run = total
    for done from 0 <= done < max(count, 1) by RUN:
        memset(run + top, 0, rows * sizeof(double))
        for i in range(done, min(done + RUN, count)):
            simd.reflect_symmetric(&s.step, PAD * (own + s.pieces * (count - 1 - i if s.backward
                                                                     else i)), run)
        if done:
            simd.axpy(rows, 1, run + top, total + top)
        run = total + s.sums.cs


cdef int take_steps(Arena* arena, Mat a, Tridiagonal* out) except -1 nogil:
    """u is the v of the step before. Both are zero down to their step's row, and in the padding."""
    cdef index n = out.n, k, piece, rest
    cdef Mat vectors
    cdef Step s
    cdef double* v
    cdef int threads = threads_for(STEP_WORK * n * n)
    apart(arena, &vectors, a.rows, 3 + 2 * threads, threads)
    cdef double* z = at(vectors, 0, 2)
    s.step, s.sums = SymmetricStep(a, at(vectors, 0, 1), z, NULL, 0), corner(vectors, 0, 3)
    for k in range(n):
        v, rest = at(vectors, 0, k % 2), n - k - 1
        memcpy(v + k, at(a, k, k), (n - k) * sizeof(double))
        simd.axpy(n - k, -z[k], s.step.u + k, v + k)  # step 3, for this column alone
        simd.axpy(n - k, -s.step.u[k], z + k, v + k)
        out.d[k], v[k], v[max(k - 1, 0)] = v[k], 0, 0
        if rest == 0:
            break
        out.e[k] = make_reflector(rest, v + k + 1, out.q.tau + k)
        s.step.v, s.first, s.backward = v, (k + 1) // PAD, k % 2
        s.pieces = threads_for(STEP_WORK * rest * rest)
        s.step.jump = s.pieces * (-PAD if s.backward else PAD)
        parallel_for(s.pieces, s.pieces, reflect_share, &s)
        stop_if_interrupted()
        z[k] = 0
        simd.scale(rest, out.q.tau[k], at(s.sums, k + 1, 0), z + k + 1)
        for piece in range(1, s.pieces):
            simd.axpy(rest, out.q.tau[k], at(s.sums, k + 1, 2 * piece), z + k + 1)
        simd.axpy(rest, -0.5 * out.q.tau[k] * simd.dot(rest, z + k + 1, v + k + 1), v + k + 1,
                  z + k + 1)
        memcpy(at(out.q.v, 0, k), v + 1, (n - 1) * sizeof(double))
        s.step.u = v
    return 0


cdef int tridiagonalise(Arena* arena, Mat a, Tridiagonal* out) except -1 nogil:
    """A is symmetric, and is only read."""
    cdef index n = a.rows
    cdef Mat work
    zeros(arena, &work, round_up(n, PAD), round_up(n, PAD))
    copy(a, block(work, 0, 0, n, n))
    out.n, out.d, out.scale = n, doubles(arena, 3 * n), bring_into_range(work)
    out.e, out.q.tau = out.d + n, out.d + 2 * n
    out.e[n - 1] = 0
    empty(arena, &out.q.v, n - 1, n - 1)
    take_steps(arena, work, out)
    cdef double scale = unit_scale(largest_entry(by_columns(out.d, 2 * n, 1)))
    simd.scale(2 * n, scale, out.d, out.d)
    out.scale *= scale
    return 0


cdef bint cholesky_with_shift(Tridiagonal* t, double shift, Bidiagonal* out) noexcept nogil:
    cdef double pivot, above = 0
    cdef index k
    for k in range(t.n):
        pivot = t.d[k] + shift - above * above
        if not pivot > 0:
            return False
        out.d[k] = sqrt(pivot)
        out.e[k] = above = t.e[k] / out.d[k]
    return True


cdef double shifted_root(Arena* arena, Tridiagonal* t, Bidiagonal* out) except -1 nogil:
    """Set B, and return the shift. It is nearly the least, as its rounding adds to that of T.

    No entry of T is above 1, so a shift of 4 always does.
    """
    cdef double shift = DBL_EPSILON
    out.n, out.d, out.scale = t.n, doubles(arena, 2 * t.n), 1
    out.e = out.d + t.n
    while not cholesky_with_shift(t, shift, out) and shift < 4:
        shift *= 2
    return shift


cdef double rayleigh_quotient(Tridiagonal* t, const double* x) noexcept nogil:
    """x'T x, in which a small eigenvalue keeps the digits that the shift would take from it."""
    cdef double total = 0, above = 0
    cdef index k
    for k in range(t.n - 1):
        total += x[k] * (above + t.d[k] * x[k] + t.e[k] * x[k + 1])
        above = t.e[k] * x[k]
    return total + x[t.n - 1] * (above + t.d[t.n - 1] * x[t.n - 1])
