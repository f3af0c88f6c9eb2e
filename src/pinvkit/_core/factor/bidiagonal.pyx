"""Householder bidiagonalisation (Golub and Van Loan, Algorithm 5.4.2). Step k of the book is:

    1. make the reflector u that clears column k below the diagonal
    2. w = tau A'u
    3. A -= u w'
    4. make the reflector v that clears row k beyond the superdiagonal
    5. z = tau A v
    6. A -= z v'

As written it passes over A four times, and memory sets its speed. Here a step makes one pass, in
which each column takes 6 from the step before, then 2 and 3, and then adds its share to 5. That can
come before 4 because v is row k, apart from its first entry and a factor (Howell, Demmel and
Fulton). The threads share out the columns, and simd/reflections.pxd has the loop.

The long columns of a tall matrix would not stay in cache from 2 to 3. So it is held transposed,
where the same steps begin at 4.
"""

from libc.math cimport fabs
from libc.string cimport memset

from pinvkit._core.base.arena cimport apart, doubles, empty
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, copy, largest_entry
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport T, at, block, by_columns, corner, round_up, rows_of
from pinvkit._core.factor.householder cimport make_reflector
from pinvkit._core.factor.magnitudes cimport bring_into_range

NEGLIGIBLE = 1e-150  # beside a matrix in range; the products of a shorter row underflow
STEP_WORK = 4  # multiply-adds for each entry in a step
cdef index RUN = 256  # columns summed from zero, so that rounding grows with neither count alone


cdef double load_in_range(Arena* arena, Mat a, Mat* out) except -1 nogil:
    """Copy A, with zeros below it to fill whole vectors. Return the scale that it was given."""
    empty(arena, out, round_up(a.rows, simd.lanes), a.cols)
    clear(corner(out[0], a.rows, 0))
    copy(a, rows_of(out[0], 0, a.rows))
    return bring_into_range(out[0])


cdef inline index length_of(Step* s) noexcept nogil:
    """The numbers in a column."""
    return s.reflections.a.rows * (2 if s.reflections.imaginary else 1)


cdef void reflect_share(void* context, index piece, int seat) noexcept nogil:
    cdef Step* s = <Step*>context
    cdef index rows = length_of(s), cols = s.reflections.a.cols
    cdef index first = cols * piece // s.pieces, end = cols * (piece + 1) // s.pieces, done, count
    cdef double* total = at(s.sums, 0, 2 * piece)
    cdef double* run = total
    for done from 0 <= done < end - first by RUN:
        count = min(end - first - done, RUN)
        memset(run, 0, rows * sizeof(double))
        simd.reflect_columns(&s.reflections, end - done - count if s.backward else first + done,
                             count, s.backward, run)
        if done:
            simd.axpy(rows, 1, run, total)
        run = total + s.sums.cs


cdef int reflect_all(Step* s, index k) except -1 nogil:
    """The pass of step k. It leaves A times the row in the first column of the sums."""
    cdef index cols = s.reflections.a.cols, piece
    s.pieces, s.backward = min(threads_for(STEP_WORK * length_of(s) * cols), cols), k % 2
    parallel_for(s.pieces, s.pieces, reflect_share, s)
    for piece in range(1, s.pieces):
        simd.axpy(length_of(s), 1, at(s.sums, 0, 2 * piece), s.sums.p)
    return stop_if_interrupted()


cdef double reflect_row(Step* s, double* z, double* tau) noexcept nogil:
    """Steps 4 and 5. For the row y, which becomes beta e1, tau A v is A e1 - A y / beta."""
    cdef Reflections* r = &s.reflections
    cdef double beta = make_reflector(r.a.cols, r.row, tau)
    if fabs(beta) < NEGLIGIBLE:
        tau[0] = 0
    simd.scale(r.a.rows, tau[0] != 0, r.a.p, z)
    if tau[0] != 0:
        simd.axpy(r.a.rows, -1 / beta, s.sums.p, z)
    memset(z, 0, (r.top + 1) * sizeof(double))
    return beta


cdef int take_steps(Arena* arena, Mat a, index rows, bint row_first, Reflectors left,
                    double* from_left, Reflectors right, double* from_right) except -1 nogil:
    """Overwrite A by the u, and fill `right` with the v. Each reflection leaves one entry of B.

    u and z are zero above row k and in the padding, so that the pass can take whole vectors.
    """
    cdef int threads = threads_for(STEP_WORK * a.rows * a.cols)
    cdef index k, j, top
    cdef Mat vectors
    cdef Step s
    cdef Reflections* r = &s.reflections
    apart(arena, &vectors, a.rows, 1 + 2 * threads, threads)
    s.sums = corner(vectors, 0, 1)
    cdef double* z = vectors.p
    r.u, r.tau, r.v, r.imaginary = z, 0, NULL, 0  # no reflection has been made yet
    for k in range(min(rows, a.cols)):
        j, top = k - row_first, k - k % simd.lanes
        if j >= 0:
            if k:  # step 6, for this column alone
                simd.axpy(a.rows - top, -1, z + top, at(a, top, j))
            memset(at(a, 0, j), 0, k * sizeof(double))
            from_left[j] = make_reflector(rows - k, at(a, k, j), left.tau + j)
            r.u, r.tau = at(a, top, j), left.tau[j]
        if j + 1 == a.cols:
            break
        r.a, r.top, r.z, r.row = corner(a, top, j + 1), k - top, z + top, at(right.v, k, k)
        r.uz = simd.dot(r.a.rows, r.u, r.z)
        reflect_all(&s, k)
        memset(at(right.v, 0, k), 0, k * sizeof(double))
        from_right[k] = reflect_row(&s, z + top, right.tau + k)
        r.v = r.row + 1
    return 0


cdef void normalise(Bidiagonal* b) noexcept nogil:
    """Bring B near size 1, unless A was scaled already. e follows d in memory."""
    if b.scale == 1:
        b.scale = unit_scale(largest_entry(by_columns(b.d, 2 * b.n, 1)))
        simd.scale(2 * b.n, b.scale, b.d, b.d)


cdef int bidiagonalise(Arena* arena, Mat a, Bidiagonal* out) except -1 nogil:
    """A has at least one column and no more columns than rows, and is only read."""
    cdef index m = a.rows, n = a.cols
    cdef Mat work
    out.n, out.d = n, doubles(arena, 4 * n)
    out.e, out.q.tau, out.p.tau = out.d + n, out.d + 2 * n, out.d + 3 * n
    out.e[n - 1] = 0
    if m >= max(tuning.long_column, 2 * n):
        out.scale = load_in_range(arena, T(a), &work)
        out.p.v = block(work, 1, 0, n - 1, n - 1)
        empty(arena, &out.q.v, m, n)
        take_steps(arena, work, n, True, out.p, out.e, out.q, out.d)
    else:
        out.scale = load_in_range(arena, a, &work)
        out.q.v = rows_of(work, 0, m)
        empty(arena, &out.p.v, n - 1, n - 1)
        take_steps(arena, work, m, False, out.q, out.d, out.p, out.e)
    normalise(out)
    return 0
