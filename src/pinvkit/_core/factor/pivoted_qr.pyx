"""QR with column pivoting, A[:, order] = Q R: the longest remaining column goes next.

Choosing one pivot at a time would keep half of the work out of gemm. But pivoted Cholesky of the
Gram matrix makes the same choices, until rounding blurs them. So each round takes from it a batch
of pivots that spans over five orders of magnitude, and factors those by blocked Householder QR.
Once what is left fits in cache, the textbook's one pivot at a time is faster.
"""

from libc.math cimport sqrt

from pinvkit._core.base.arena cimport doubles, empty, indices, rewind, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport (
    column_norms, copy, norm, scale_all, sort_descending, swap_columns,
)
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    T, at, block, cols_of, corner, get, lower, put, round_up, rows_of,
)
from pinvkit._core.factor.cholesky cimport pivoted_cholesky
from pinvkit._core.factor.compact_wy cimport work_size
from pinvkit._core.factor.householder cimport factor, from_reflectors, make_reflector, panel_width

cdef double BATCH_RANGE = 3e-6  # its square is still well above the rounding of a Gram matrix
cdef index LONGEST_SUM = 512  # of the plain sums in a single step, as in simd.dot

cdef struct Round:
    Mat a, r, scaled, gram
    index* order
    index* ranking
    index* swaps
    double* lengths
    double* left


cdef void exchange(Round* w, index k, index i, index j) noexcept nogil:
    if i != j:
        swap_columns(corner(w.a, k, 0), i, j)
        swap_columns(rows_of(w.r, 0, k), i, j)
        w.order[i], w.order[j] = w.order[j], w.order[i]
        w.lengths[i], w.lengths[j] = w.lengths[j], w.lengths[i]


cdef double shortlist(Round* w, index k, index count) noexcept nogil:
    """Move the `count` longest columns to the front of those from k on; return the next length."""
    cdef index n = w.a.cols, j, front = k
    if count == n - k:
        return 0
    sort_descending(n - k, w.lengths + k, w.ranking)
    cdef double bar = w.lengths[k + w.ranking[count]]
    for j in range(k, n):
        if w.lengths[j] > bar:
            exchange(w, k, front, j)
            front += 1
    for j in range(front, n):
        if w.lengths[j] == bar and front < k + count:
            exchange(w, k, front, j)
            front += 1
    return bar


cdef index choose_batch(Round* w, index k, double floor, double slack) noexcept nogil:
    """Bring the next pivots to position k and on, and return their number."""
    cdef index m = w.a.rows - k, count = min(w.a.cols - k, w.gram.cols), j
    cdef double longest = 0
    for j in range(k, w.a.cols):
        w.lengths[j] = norm(block(w.a, k, j, m, 1))
        longest = max(longest, w.lengths[j])
    if not longest > floor:
        return 0
    # A very wide matrix offers only its longest columns, and none may fall far behind the others.
    cdef double bar = max(floor, BATCH_RANGE * longest, slack * shortlist(w, k, count))
    cdef double scale = unit_scale(longest)
    cdef Mat scaled = block(w.scaled, 0, 0, m, count), gram = block(w.gram, 0, 0, count, count)
    copy(block(w.a, k, k, m, count), scaled)
    scale_all(scaled, scale)
    gemm(1, T(scaled), scaled, 0, lower(gram))
    bar = scale * min(bar, (1 - 1e-9) * longest)
    cdef index batch = pivoted_cholesky(gram, bar * bar, min(m, count), w.swaps, w.left)
    for j in range(batch):
        exchange(w, k, k + j, k + w.swaps[j])
    return batch


cdef index given_batch(Round* w, Pivots first) noexcept nogil:
    cdef index* place = w.ranking  # of each column; so far they are in order
    cdef index j, p
    for j in range(first.count):
        p = place[first.order[j]]
        place[w.order[j]] = p
        exchange(w, 0, j, p)
    return first.count


cdef index one_at_a_time(Arena* arena, Round* w, index k, double floor,
                         double* tau) except -1 nogil:
    """Factor from column k on (Businger and Golub), and return the number of steps in all.

    It works on a copy whose columns fill whole vectors, and are zero above the row in hand.
    """
    cdef Mat rest = corner(w.a, k, k), r = corner(w.r, k, k), a
    cdef double* lengths = w.lengths + k
    cdef double* row = doubles(arena, rest.cols)
    cdef index steps = 0, top, longest, j
    zeros(arena, &a, round_up(rest.rows, simd.lanes), rest.cols)
    copy(rest, rows_of(a, 0, rest.rows))
    column_norms(a, lengths)
    while steps < r.rows:
        longest, top = steps, steps - steps % simd.lanes
        for j in range(steps, a.cols):
            if lengths[j] > lengths[longest]:
                longest = j
        if not lengths[longest] > floor:
            break
        if longest != steps:
            swap_columns(corner(a, top, 0), steps, longest)
            swap_columns(rows_of(w.r, 0, k + steps), k + steps, k + longest)
            w.order[k + steps], w.order[k + longest] = w.order[k + longest], w.order[k + steps]
        row[steps] = make_reflector(rest.rows - steps, at(a, steps, steps), tau + k + steps)
        put(r, steps, steps, row[steps])
        simd.reflect_and_measure(corner(a, top, steps + 1), steps - top, at(a, top, steps),
                                 tau[k + steps], row + steps + 1, lengths + steps + 1)
        for j in range(steps + 1, a.cols):
            put(r, steps, j, row[j])
            lengths[j] = sqrt(lengths[j]) if 1e-280 < lengths[j] < 1e280 else norm(cols_of(a, j, 1))
        steps += 1
    copy(rows_of(a, 0, rest.rows), rest)
    return k + steps


cdef index in_batches(Arena* arena, Round* w, Pivots first, double floor, double slack,
                      double* tau) except -1 nogil:
    """Return the number of steps."""
    cdef index m = w.a.rows, n = w.a.cols, most = min(m, n), offered = min(n, 4 * m)
    cdef index k = 0, batch, j
    cdef Arena start = arena[0]
    cdef Mat t
    w.ranking, w.swaps, w.left = indices(arena, n), indices(arena, offered), doubles(arena, offered)
    empty(arena, &w.scaled, m, offered)
    empty(arena, &w.gram, offered, offered)
    empty(arena, &t, panel_width(m, most, False), most)
    cdef double* work = doubles(arena, work_size(t, n))
    while k < most:
        if fits_in_cache(corner(w.a, k, k)):
            k = one_at_a_time(arena, w, k, floor, tau)
            break
        batch = given_batch(w, first) if k < first.count else choose_batch(w, k, floor, slack)
        stop_if_interrupted()
        if batch == 0:
            break
        factor(corner(w.a, k, k), block(w.r, k, k, batch, n - k), cols_of(t, 0, batch), work)
        for j in range(batch):
            tau[k + j] = get(t, j % t.rows, j)
        k += batch
    rewind(arena, &start)
    return k


cdef inline bint fits_in_cache(Mat a) noexcept nogil:
    return a.rows * a.cols <= tuning.pivoted_size and a.rows <= LONGEST_SUM


cdef int pivoted_qr(Arena* arena, Mat a, double floor, double slack,
                    PivotedQr* out) except -1 nogil:
    """Factor A, stored by columns, in place, until no column longer than `floor` remains.

    A pivot is at least `slack` times the longest column; below 1, wide input takes fewer rounds.
    """
    return pivoted_qr_after(arena, a, Pivots(NULL, 0), floor, slack, out)


cdef int pivoted_qr_after(Arena* arena, Mat a, Pivots first, double floor, double slack,
                          PivotedQr* out) except -1 nogil:
    """The `first` pivots, which must lie far above the floor, stand for a round of batches."""
    cdef index m = a.rows, n = a.cols, most = min(m, n), k, j
    cdef double* tau = doubles(arena, most)
    cdef Round w
    zeros(arena, &out.qr.r, most, n)
    out.order = indices(arena, n)
    w.a, w.r, w.order, w.lengths = a, out.qr.r, out.order, doubles(arena, n)
    k = one_at_a_time(arena, &w, 0, floor, tau) if fits_in_cache(a) else in_batches(
        arena, &w, first, floor, slack, tau
    )
    out.steps, out.rest = k, corner(a, k, k)
    for j in range(k, most):  # such a reflector is the identity, whatever its column holds
        tau[j] = 0
    return from_reflectors(arena, cols_of(a, 0, most), tau, &out.qr)
