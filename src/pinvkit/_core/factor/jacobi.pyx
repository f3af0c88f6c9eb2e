"""One-sided Jacobi SVD, preconditioned by pivoted QR (Drmac and Veselic).

Two QR factorisations, A[rows, order] = Q1 R1 and R1' = Q2 R2, leave X = R2' nearly diagonal. Pairs
of its columns are rotated until all are orthogonal: X J = W S. Then A[rows, order] is
(Q1 W) S (Q2 J)'. Each rotation is accurate relative to its own two columns, so the tiny singular
values of a graded matrix keep their digits.

Columns of like length are the slowest to part. The rotations sort the columns by length, and after
each sweep the neighbours meet once more, which spares about a quarter of the sweeps.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport copysign, fabs, ldexp, sqrt

from numpy.linalg import LinAlgError

from pinvkit._core.base.arena cimport doubles, empty, indices, zeros
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport (
    copy, gather_columns, largest_entry, norm, scale_all, scatter_columns, set_identity,
    sort_descending,
)
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport PAD, T, at, cols_of, get, index, round_up, rows_of, upper
from pinvkit._core.factor.householder cimport Qr, form_q, householder_qr, q_times
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.triangular cimport invert_upper, solve_right

cdef int MOST_SWEEPS = 60
cdef double RECOVERABLE = 8  # the root mean square singular value of inv(X with unit rows)
cdef double NEGLIGIBLE = 1e-280  # a squared length below this has lost digits to underflow

cdef enum:
    WAVE = 4  # columns that meet the others together; with as many of those, they stay in cache

cdef struct Rotation:
    double c, t  # its cosine and tangent

cdef struct Sweep:
    Mat columns  # X, with J below it
    index height  # of X, with its padding
    double* squares
    double tolerance
    index blocks, round
    bint rotated


cdef inline Rotation choose_rotation(Sweep* sweep, index p, index q, double xy) noexcept nogil:
    """The one that makes columns p and q, whose product is xy, orthogonal; or none, with t = 0."""
    cdef double xx = sweep.squares[p], yy = sweep.squares[q]
    if not fabs(xy) > sweep.tolerance * sqrt(xx) * sqrt(yy) or min(xx, yy) < NEGLIGIBLE:
        return Rotation(1, 0)
    # The tangent is the smaller root of g t^2 + 2 d t - g = 0, with d and g scaled into range.
    cdef double unit = 1 / (xx + yy), d = 0.5 * (xx - yy) * unit, g = xy * unit
    cdef double radius = copysign(sqrt(d * d + g * g), d)
    return Rotation(sqrt(0.5 + 0.5 * d / radius), g / (d + radius))


cdef double rotate(Sweep* sweep, index p, index q, Rotation r, double xy,
                   index after) noexcept nogil:
    """Return the product of column p with column `after`, which the same loop can find."""
    cdef double* x = at(sweep.columns, 0, p)
    cdef double* y = at(sweep.columns, 0, q)
    cdef double* next_y = at(sweep.columns, 0, after)
    cdef index height = sweep.height
    cdef double xx = sweep.squares[p], yy = sweep.squares[q], moved = r.t * xy
    if r.t == 0:
        return simd.dot(height, x, next_y) if after != q else 0
    if not sweep.rotated:  # a write each time would pass the cache line between threads
        sweep.rotated = True
    cdef double c = r.c, s = r.c * r.t
    if xx < yy:  # a quarter turn more puts the longer column first
        c, s, xx, yy, moved = -s, c, yy, xx, -moved
    cdef double product = simd.rotate_and_dot(height, c, s, x, y, next_y)
    if sweep.columns.rows > height:
        simd.rotate(sweep.columns.rows - height, c, s, x + height, y + height)
    sweep.squares[p] = xx + moved if xx + moved > 0.25 * xx else simd.dot(height, x, x)
    sweep.squares[q] = yy - moved if yy - moved > 0.25 * yy else simd.dot(height, y, y)
    return product


cdef void sweep_wave(Sweep* sweep, index top, index count, index start, index end) noexcept nogil:
    """Columns top + i meet each later column from `start` to `end`, each a step behind the last.

    The pairs of one step are disjoint, so their square roots and divisions overlap.
    """
    cdef double products[WAVE]
    cdef Rotation rotations[WAVE]
    cdef index step, i, p, q, first, last
    for step in range(start, end + count - 1):
        first, last = max(0, step - end + 1), min(count, step - start + 1, (step - top + 1) // 2)
        for i in range(first, last):
            p, q = top + i, step - i
            if q == max(start, p + 1):
                products[i] = simd.dot(sweep.height, at(sweep.columns, 0, p),
                                       at(sweep.columns, 0, q))
            rotations[i] = choose_rotation(sweep, p, q, products[i])
        for i in range(first, last):
            p, q = top + i, step - i
            products[i] = rotate(sweep, p, q, rotations[i], products[i], min(q + 1, end - 1))


cdef void orthogonalise_blocks(Sweep* sweep, index first, index second) noexcept nogil:
    cdef index n = sweep.columns.cols, blocks = sweep.blocks, top
    cdef index bottom = n * (first + 1) // blocks
    for top from n * first // blocks <= top < bottom by WAVE:
        sweep_wave(sweep, top, min(bottom - top, WAVE), max(n * second // blocks, top + 1),
                   n * (second + 1) // blocks)


cdef void play_match(void* context, index match, int seat) noexcept nogil:
    """Round k pairs the blocks i <= j with i + j = k (mod blocks). Each meets one other at most."""
    cdef Sweep* sweep = <Sweep*>context
    cdef index other = (sweep.round - match + sweep.blocks) % sweep.blocks
    if match <= other:
        orthogonalise_blocks(sweep, match, other)


cdef void meet_neighbours(void* context, index block, int seat) noexcept nogil:
    """Round 0 pairs each block with itself, and rounds 1 and 2 every other one with the next."""
    cdef Sweep* sweep = <Sweep*>context
    if sweep.round == 0:
        orthogonalise_blocks(sweep, block, block)
    elif block % 2 == sweep.round - 1 and block + 1 < sweep.blocks:
        orthogonalise_blocks(sweep, block, block + 1)


cdef int give_up() except -1 with gil:
    raise LinAlgError(f"Jacobi SVD did not converge in {MOST_SWEEPS} sweeps; use method='qr_svd'")


cdef index padded_height(index rows) noexcept nogil:
    return round_up(rows, max(PAD, 2 * simd.lanes))


cdef int orthogonalise_columns(Mat columns, index rows, double* squares) except -1 nogil:
    """Sweep until the columns of X are orthogonal, and leave their squared lengths in `squares`.

    X is the first `rows` rows, with zeros up to padded_height. Any rows below are rotated along.
    """
    cdef index n = columns.cols, j
    cdef int threads = threads_for(2.0 * columns.rows * n * tuning.panel / 4)
    cdef Sweep sweep
    sweep.columns, sweep.height, sweep.squares = columns, padded_height(rows), squares
    sweep.tolerance = DBL_EPSILON * sqrt(max(rows, 4))
    sweep.blocks = max(1, min(n, n // tuning.panel))
    for _ in range(MOST_SWEEPS):
        for j in range(n):
            squares[j] = simd.dot(sweep.height, at(columns, 0, j), at(columns, 0, j))
        sweep.rotated = False
        for j in range(sweep.blocks):
            sweep.round = j
            parallel_for(sweep.blocks, threads, play_match, &sweep)
        stop_if_interrupted()
        if not sweep.rotated:
            return 0
        for j in range(3 if sweep.blocks > 2 else 0):
            sweep.round = j
            parallel_for(sweep.blocks, threads, meet_neighbours, &sweep)
    return give_up()


cdef int complete(Arena* arena, Mat w, index known) except -1 nogil:
    """Replace the columns of W from `known` on, so that it is orthogonal."""
    cdef Qr qr
    cdef Mat a, q
    zeros(arena, &a, w.rows, w.cols)
    empty(arena, &q, w.rows, w.cols)
    copy(cols_of(w, 0, known), cols_of(a, 0, known))
    householder_qr(arena, a, &qr)
    form_q(arena, &qr, q)
    copy(cols_of(q, known, w.cols - known), cols_of(w, known, w.cols - known))
    return 0


cdef int can_recover(Arena* arena, Mat r) except -1 nogil:
    """Whether J can be found afterwards from X J = W S. Accumulating it doubles the work.

    Its error then grows with the condition of X with unit rows, which pivoting tends to keep small.
    """
    cdef index n = r.rows, j
    cdef Mat inverse
    cdef double squares = 0, length
    if n < tuning.panel or not fabs(get(r, n - 1, n - 1)) > 1e-100:
        return False
    empty(arena, &inverse, n, n)
    invert_upper(r, inverse)
    for j in range(n):
        length = norm(cols_of(r, j, 1)) * norm(rows_of(inverse, j, 1))
        squares += length * length
    return squares <= RECOVERABLE * RECOVERABLE * n


cdef int jacobi_svd(Arena* arena, Mat a, bint vectors, Svd* out) except -1 nogil:
    """The SVD of A, which has no more columns than rows and is only read."""
    cdef index m = a.rows, n = a.cols, j, nonzero = 0
    cdef Mat work, columns, sorted_columns
    cdef PivotedQr first
    cdef Qr second

    # Largest rows first: pivoted QR is then accurate row by row (Cox and Higham).
    cdef double* sizes = doubles(arena, m)
    cdef index* rows = indices(arena, m)
    for j in range(m):
        sizes[j] = largest_entry(rows_of(a, j, 1))
    sort_descending(m, sizes, rows)
    empty(arena, &work, m, n)
    gather_columns(T(a), rows, T(work))
    cdef double scale = unit_scale(sizes[rows[0]])
    scale_all(work, scale)
    pivoted_qr(arena, work, 0, 1, &first)
    empty(arena, &work, n, n)
    copy(T(first.qr.r), work)
    householder_qr(arena, work, &second)

    # Lifted towards overflow, squared lengths have twice the range before they underflow.
    cdef double lift = ldexp(1, 470)
    cdef index height = padded_height(n)
    cdef double* squares = doubles(arena, n)
    cdef bint accumulate = vectors and not can_recover(arena, second.r)
    zeros(arena, &columns, height * (2 if accumulate else 1), n)
    copy(T(second.r), rows_of(columns, 0, n))
    scale_all(columns, lift)
    if accumulate:
        set_identity(rows_of(columns, height, n))
    orthogonalise_columns(columns, n, squares)

    cdef index* ranking = indices(arena, n)
    sort_descending(n, squares, ranking)
    out.s = doubles(arena, n)
    for j in range(n):
        out.s[j] = sqrt(squares[ranking[j]]) / lift / scale
    if not vectors:
        return 0
    empty(arena, &sorted_columns, columns.rows, n)
    gather_columns(columns, ranking, sorted_columns)
    cdef Mat w = rows_of(sorted_columns, 0, n), rotations
    if accumulate:
        rotations = rows_of(sorted_columns, height, n)
    else:  # J' = (W S)' inv(R2)
        empty(arena, &rotations, n, n)
        copy(T(w), rotations)
        scale_all(rotations, 1 / lift)
        solve_right(rotations, upper(second.r))
        rotations = T(rotations)
    while nonzero < n and squares[ranking[nonzero]] >= NEGLIGIBLE:
        scale_all(cols_of(w, nonzero, 1), 1 / sqrt(squares[ranking[nonzero]]))
        nonzero += 1
    if nonzero < n:
        complete(arena, w, nonzero)
    empty(arena, &work, n, n)
    q_times(arena, &second, rotations, work)
    empty(arena, &out.v, n, n)
    scatter_columns(T(work), first.order, T(out.v))
    empty(arena, &work, m, n)
    q_times(arena, &first.qr, w, work)
    empty(arena, &out.u, m, n)
    scatter_columns(T(work), rows, T(out.u))
    return 0
