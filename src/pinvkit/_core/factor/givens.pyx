"""Givens QR: each entry below the diagonal is rotated into a row above it.

The order suits vector instructions. For column j, each lane gathers its share of the rows into
one of the top rows, and then those few rows are rotated into row j one by one:

    row j      <-+-+-+-+-+      head: single rotations
    ...          | | | | |
    4 rows     <-- -- -- --+    chains: a vector of rotations at each step
    4 rows       ----------+
    4 rows       ----------+

A is stored by columns, with room to pad each to a whole number of vectors.
"""

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, copy, keep_upper
from pinvkit._core.base.threads cimport interrupted, parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    FULL, PAD, at, block, by_columns, cols_of, corner, get, put, round_up, rows_of,
)

cdef enum:
    GROUP = 4  # columns that take all the rotations of a panel while they stay in cache

cdef struct Sweep:
    Mat a  # with its padding
    Mat rotations  # a column for each column of A: the chains, then the head
    index first, last  # the columns whose rotations are applied
    index target  # the first column that they are applied to


cdef inline index panel() noexcept nogil:
    return 2 * tuning.panel // 3


cdef inline index rotations_size(index rows) noexcept nogil:
    return 2 * round_up(rows, PAD) + 5 * PAD


cdef index work_size(index rows, index cols, bint for_q) noexcept nogil:
    return rotations_size(rows) * (cols if for_q else panel())


cdef inline double* rotations_of(Sweep* sweep, index j) noexcept nogil:
    return at(sweep.rotations, 0, j % sweep.rotations.cols)


cdef inline index head_end(Sweep* sweep, index j) noexcept nogil:
    return min(round_up(j, simd.lanes) + simd.lanes, sweep.a.rows)


cdef void zero_column(Sweep* sweep, index j) noexcept nogil:
    cdef Mat a = sweep.a
    cdef index top = round_up(j, simd.lanes), i
    cdef double* head = rotations_of(sweep, j) + 2 * a.rows
    cdef Rotation g
    if top < a.rows:
        simd.make_chains(a.rows - top, at(a, top, j), rotations_of(sweep, j))
    for i in range(j + 1, head_end(sweep, j)):
        g = make_rotation(get(a, j, j), get(a, i, j))
        head[2 * (i - j)], head[2 * (i - j) + 1] = g.c, g.s
        put(a, j, j, g.length)


cdef void rotate_rows(Sweep* sweep, index j, Mat a, bint undo) noexcept nogil:
    """Apply the rotations of column j, or their inverse, to the columns a."""
    cdef index top = round_up(j, simd.lanes), end = head_end(sweep, j), step, i, k
    cdef const double* head = rotations_of(sweep, j) + 2 * a.rows
    cdef double c, s, x, y
    if top < a.rows and not undo:
        simd.apply_chains(corner(a, top, 0), rotations_of(sweep, j), False)
    for step in range(1, end - j):
        i = end - step if undo else j + step
        c, s = head[2 * (i - j)], head[2 * (i - j) + 1] * (-1 if undo else 1)
        for k in range(a.cols):
            x, y = get(a, j, k), get(a, i, k)
            put(a, j, k, c * x + s * y)
            put(a, i, k, c * y - s * x)
    if top < a.rows and undo:
        simd.apply_chains(corner(a, top, 0), rotations_of(sweep, j), True)


cdef void update_group(void* context, index group, int seat) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef index j, first = sweep.target + GROUP * group
    for j in range(sweep.first, sweep.last):
        rotate_rows(sweep, j, cols_of(sweep.a, first, min(sweep.a.cols - first, GROUP)), False)


cdef void form_group(void* context, index group, int seat) noexcept nogil:
    """Some columns of Q: the same columns of I, with the rotations undone from last to first."""
    cdef Sweep* sweep = <Sweep*>context
    cdef index j, end = sweep.last - GROUP * group, first = max(end - GROUP, 0)
    cdef Mat q = cols_of(sweep.a, first, end - first)
    clear(q)
    for j in range(end - 1, -1, -1):
        if j >= first:
            put(q, j, j - first, 1)
        rotate_rows(sweep, j, corner(q, 0, max(j - first, 0)), True)


cdef void factor(Mat a, Mat r, bint for_q, double* work) noexcept nogil:
    """Factor the first r.rows columns, and overwrite them by Q if asked. Others receive Q'."""
    cdef index n = r.rows, m = a.rows, j, rest
    cdef Sweep sweep
    sweep.a = a = Mat(a.p, round_up(m, simd.lanes), a.cols, 1, a.cs, FULL)
    sweep.rotations = by_columns(work, rotations_size(m), n if for_q else panel())
    clear(corner(a, m, 0))
    sweep.last = 0
    while sweep.last < n and not interrupted():
        sweep.first, sweep.last = sweep.last, min(sweep.last + panel(), n)
        for j in range(sweep.first, sweep.last):
            zero_column(&sweep, j)
            rotate_rows(&sweep, j, block(a, 0, j + 1, a.rows, sweep.last - j - 1), False)
        sweep.target, rest = sweep.last, a.cols - sweep.last
        parallel_for((rest + GROUP - 1) // GROUP, threads_for(4.0 * m * rest * panel()),
                     update_group, &sweep)
    copy(rows_of(a, 0, n), r)
    keep_upper(r)
    if for_q:
        parallel_for((sweep.last + GROUP - 1) // GROUP, threads_for(2.0 * m * n * n),
                     form_group, &sweep)
