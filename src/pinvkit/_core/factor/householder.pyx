"""Householder QR: A = H1 H2 ... Hn [R; 0], with H = I - tau v v'.

A, stored by columns, is overwritten by V: column j holds v, which is 0 above row j and 1 on it.
R goes to a matrix of its own, so V is a plain operand for gemm. A panel is factored by recursion
on its halves (Elmroth and Gustavson), and then applied to the columns on its right, during which
one thread already factors the next.
"""

from libc.math cimport copysign, fabs, hypot, sqrt

from pinvkit._core.base.arena cimport doubles, empty, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport add, clear, copy, norm, set_identity
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    UPPER, T, at, block, by_columns, by_rows, cols_of, corner, get, lower, put, round_up, rows_of,
    upper,
)
from pinvkit._core.factor.compact_wy cimport (
    append_column, join, panel_of, reflect, step_columns, work_size,
)
from pinvkit._core.factor.triangular cimport split

cdef struct Step:
    Mat a, r, t, next_t  # from the panel on
    index width
    double* work

cdef struct Tail:
    Mat v, steps, out  # out = -V steps, stored by columns
    index pieces

cdef struct Blocking:
    Qr* qr
    const double* tau
    Mat products  # a square for each thread


cdef index panel_width(index rows, index cols, bint for_q) noexcept nogil:
    """One panel for all makes T dearer, but lets Q times a small matrix be a single product."""
    if rows <= tuning.short_reflector:
        return 1
    if for_q and cols <= 8 * tuning.panel and rows >= 3 * cols:
        return max(cols, 1)
    return max(1, min(cols, tuning.panel * min(1 + cols // (10 * tuning.panel), 3 + (cols > 1500))))


cdef double make_reflector(index n, double* x, double* tau) noexcept nogil:
    """Overwrite x by v, so that H x = beta e1, and return beta."""
    cdef double head = x[0], squares = simd.dot(n - 1, x + 1, x + 1), tail, beta
    if 1e-280 < squares < 1e280 and fabs(head) < 1e140:
        beta = -copysign(sqrt(head * head + squares), head)
    else:
        tail = norm(by_columns(x + 1, n - 1, 1))
        if tail < 1e-300:  # nothing to reflect; noise from dependent columns also ends here
            set_identity(by_columns(x, n, 1))
            tau[0] = 0
            return head
        beta = -copysign(hypot(head, tail), head)
    simd.scale(n - 1, 1 / (head - beta), x + 1, x + 1)
    x[0], tau[0] = 1, (beta - head) / beta
    return beta


cdef inline void move(Mat a, Mat out) noexcept nogil:
    copy(a, out)
    clear(a)


cdef void factor_columns(Mat a, Mat r, Mat t) noexcept nogil:
    """Up to four columns. `products` holds those of column j with each column, below row j."""
    cdef double products[4]
    cdef double factors[4]
    cdef double head, beta
    cdef index j, k
    factors[:] = [0, 0, 0, 0]
    step_columns(corner(a, min(a.rows, 1), 0), -1, factors, products)
    for j in range(a.cols):
        head = get(a, j, j)
        if 1e-100 < products[j] < 1e100 and fabs(head) < 1e50:
            beta = -copysign(sqrt(head * head + products[j]), head)
            put(t, j, j, (beta - head) / beta)
            factors[j] = 1 / (head - beta)  # which turns the column into v
        else:  # the products may have left the range of a double, so start again from v
            beta, factors[j] = make_reflector(a.rows - j, at(a, j, j), at(t, j, j)), 1
            gemm(1, T(corner(a, j + 1, 0)), block(a, j + 1, j, a.rows - j - 1, 1), 0,
                 by_columns(products, a.cols, 1))
        for k in range(a.cols):  # A' v serves both sides: T on the left, and the update of A
            products[k] = get(a, j, k) + factors[j] * products[k]
        append_column(t, j, products)
        put(r, j, j, beta)
        put(a, j, j, 1)
        for k in range(j + 1, a.cols):  # A2 -= tau v (A2' v)'
            factors[k] = -get(t, j, j) * products[k]
            put(r, j, k, get(a, j, k) + factors[k])
            put(a, j, k, 0)
        if j + 1 < a.rows:
            step_columns(rows_of(a, j + 1, 1), j, factors, products)
            step_columns(corner(a, j + 2, 0), j, factors, products)


cdef void update(Mat a, Mat r, Mat t, index first, index count, double* work) noexcept nogil:
    """Apply the panel at the left of A to these columns, whose top rows are then those of R."""
    cdef index h = t.cols
    if count:
        reflect(lower(cols_of(a, 0, h)), T(upper(t)), cols_of(a, first, count), work)  # Q1' A2
        move(block(a, 0, first, h, count), block(r, 0, first, h, count))


cdef void factor_panel(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    cdef index h = split(a.cols)
    if a.cols <= tuning.unblocked:
        factor_columns(a, r, t)
        return
    factor_panel(cols_of(a, 0, h), r, block(t, 0, 0, h, h), work)
    update(a, r, block(t, 0, 0, h, h), h, a.cols - h, work)
    factor_panel(corner(a, h, h), corner(r, h, h), corner(t, h, h), work)
    join(block(a, h, 0, a.rows - h, h), corner(a, h, h), t, work)


cdef void take_strip(void* context, index piece, int seat) noexcept nogil:
    """The first strip is the next panel, which is factored while the others are updated."""
    cdef Step* s = <Step*>context
    cdef index h = s.t.cols, first = h + (s.next_t.cols + (piece - 1) * s.width if piece else 0)
    cdef index count = min(s.width, s.a.cols - first) if piece else s.next_t.cols
    cdef double* work = s.work + 2 * h * (first - h)
    update(s.a, s.r, s.t, first, count, work)
    if piece == 0 and count:
        factor_panel(block(s.a, h, h, s.a.rows - h, count), corner(s.r, h, h), s.next_t, work)


cdef inline void reflect_column(Mat v, index j, double tau, Mat c, index k) noexcept nogil:
    """x -= tau v (v'x), for column j of V and column k of C."""
    cdef double step = 0
    cdef index i
    for i in range(j, v.rows):
        step += get(v, i, j) * get(c, i, k)
    step *= tau
    for i in range(j, v.rows):
        at(c, i, k)[0] -= step * get(v, i, j)


cdef void factor_unblocked(Mat a, Mat r, Mat t) noexcept nogil:
    """One reflector at a time, as in the textbook. T is the row of the tau."""
    cdef index j, k
    for j in range(r.rows):
        put(r, j, j, make_reflector(a.rows - j, at(a, j, j), at(t, 0, j)))
        for k in range(j + 1, a.cols):
            reflect_column(a, j, get(t, 0, j), a, k)
            put(r, j, k, get(a, j, k))
            put(a, j, k, 0)


cdef void factor(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    """Factor the first r.rows columns of A. Any others, such as targets, receive Q' from them."""
    cdef index j = 0, rest
    cdef int threads
    cdef Step s
    clear(r)
    if t.rows == 1 and a.rows <= tuning.short_reflector:
        factor_unblocked(a, r, t)
        return
    clear(t)
    s.next_t, s.work = panel_of(t, 0), work
    factor_panel(cols_of(a, 0, s.next_t.cols), r, s.next_t, work)
    while j < r.rows and not interrupted():
        s.a, s.r, s.t = corner(a, j, j), corner(r, j, j), s.next_t
        j += s.t.cols
        s.next_t = panel_of(t, j)
        rest = a.cols - j - s.next_t.cols
        threads = threads_for(2.0 * s.a.rows * s.t.cols * rest)
        s.width = max(rest, 1) if threads == 1 else tuning.update_strip
        parallel_for(1 + (rest + s.width - 1) // s.width, threads, take_strip, &s)


cdef inline Mat reflectors_of(Mat v, Mat t, index first) noexcept nogil:
    """The V of the panel that starts at column `first`."""
    return lower(block(v, first, first, v.rows - first, min(t.rows, v.cols - first)))


cdef void apply_earlier_panels(Mat v, Mat t, index j, bint triangular, Mat c,
                               double* work) noexcept nogil:
    """Apply the panels before column j, from last to first, skipping what a triangle leaves out."""
    while j > 0 and not interrupted():
        j -= t.rows
        reflect(reflectors_of(v, t, j), panel_of(t, j), corner(c, j, j if triangular else 0), work)


cdef void expand_unblocked(Mat v, Mat t, Mat seed, Mat out) noexcept nogil:
    """One reflector at a time. Each tau is on the diagonal of its panel's T."""
    cdef index i, j, k
    cdef double tau
    for k in range(out.cols):
        for i in range(out.rows):
            put(out, i, k, get(seed, i, k) if i < seed.rows else 0)
    for j in range(v.cols - 1, -1, -1):
        tau = get(t, j % t.rows, j)
        for k in range(j if seed.shape == UPPER else 0, out.cols):
            reflect_column(v, j, tau, out, k)


cdef void expand(Mat v, Mat t, Mat seed, Mat out, double* work) noexcept nogil:
    """out = Q [seed; 0], by applying the panels from last to first."""
    cdef index n = v.cols, j = (n - 1) // t.rows * t.rows
    if n == 0:
        clear(out)
        return
    if max(out.rows, out.cols) <= tuning.short_reflector:
        expand_unblocked(v, t, seed, out)
        return
    # The last panel meets only the zeros below the seed, so V' C needs just the top of V.
    cdef index skip = j if seed.shape == UPPER else 0, b = n - j, c = seed.cols - skip
    cdef Mat top = corner(seed, j, skip)
    cdef Mat products = by_rows(work, b, c), steps = by_rows(work + b * c, b, c)
    gemm(1, upper(T(block(v, j, j, b, b))), top, 0, products)
    gemm(1, panel_of(t, j), products, 0, steps)
    gemm(-1, corner(v, j, j), upper(steps) if seed.shape == UPPER else steps, 0,
         corner(out, j, skip))
    add(top, block(out, j, skip, b, c))
    clear(block(out, j, 0, out.rows - j, skip))
    copy(rows_of(seed, 0, j), rows_of(out, 0, j))
    apply_earlier_panels(v, t, j, seed.shape == UPPER, out, work)


cdef int householder_qr(Arena* arena, Mat a, Qr* qr) except -1 nogil:
    """Factor A, which has no more columns than rows, in place."""
    qr.v = a
    empty(arena, &qr.r, a.cols, a.cols)
    empty(arena, &qr.t, panel_width(a.rows, a.cols, True), a.cols)
    factor(a, qr.r, qr.t, doubles(arena, work_size(qr.t, a.cols)))
    return 0


cdef void block_panel(void* context, index piece, int seat) noexcept nogil:
    cdef Blocking* job = <Blocking*>context
    cdef index first = piece * job.qr.t.rows, j
    cdef Mat t = panel_of(job.qr.t, first)
    cdef Mat v = block(job.qr.v, first, first, job.qr.v.rows - first, t.cols)
    cdef Mat products = block(job.products, 0, seat * job.products.rows, t.cols, t.cols)
    gemm(1, T(v), v, 0, upper(products))
    for j in range(t.cols):
        put(t, j, j, job.tau[first + j])
        append_column(t, j, at(products, 0, j))


cdef int from_reflectors(Arena* arena, Mat v, const double* tau, Qr* qr) except -1 nogil:
    """Block reflectors that were made one at a time. qr.r is left alone, and `tau` must last."""
    if v.rows <= tuning.short_reflector:  # panels of one column, whose T is tau
        qr.v, qr.t = v, by_columns(<double*>tau, 1, v.cols)
        return 0
    cdef index width = panel_width(v.rows, v.cols, True)
    cdef int threads = threads_for(<double>v.rows * v.cols * width)
    cdef Blocking job
    job.qr, job.tau, qr.v = qr, tau, v
    zeros(arena, &qr.t, width, v.cols)
    empty(arena, &job.products, width, width * threads)
    parallel_for((v.cols + width - 1) // width, threads, block_panel, &job)
    return 0


cdef int q_times(Arena* arena, Qr* qr, Mat seed, Mat out) except -1 nogil:
    """out = Q [seed; 0], with one reflector for each row of the seed."""
    expand(cols_of(qr.v, 0, seed.rows), cols_of(qr.t, 0, seed.rows), seed, out,
           doubles(arena, work_size(qr.t, seed.cols)))
    return 0


cdef int form_q(Arena* arena, Qr* qr, Mat out) except -1 nogil:
    """The first out.cols columns of Q."""
    cdef Mat identity
    empty(arena, &identity, out.cols, out.cols)
    set_identity(identity)
    return q_times(arena, qr, upper(T(identity)), out)


cdef int apply_q(Arena* arena, Qr* qr, Mat c) except -1 nogil:
    """C <- Q C"""
    apply_earlier_panels(qr.v, qr.t, round_up(qr.v.cols, qr.t.rows), False, c,
                         doubles(arena, work_size(qr.t, c.cols)))
    return stop_if_interrupted()


cdef int apply_q_transposed(Arena* arena, Qr* qr, Mat c) except -1 nogil:
    """C <- Q' C"""
    cdef double* work = doubles(arena, work_size(qr.t, c.cols))
    cdef index j
    for j from 0 <= j < qr.v.cols by qr.t.rows:
        reflect(reflectors_of(qr.v, qr.t, j), T(panel_of(qr.t, j)), corner(c, j, 0), work)
    return stop_if_interrupted()


cdef void write_tail(void* context, index piece, int seat) noexcept nogil:
    """Strip by strip along memory, so that a fresh page is filled while it is still in cache."""
    cdef Tail* job = <Tail*>context
    cdef index first = job.out.cols * piece // job.pieces, count
    cdef index end = job.out.cols * (piece + 1) // job.pieces
    while first < end:
        count = min(end - first, tuning.triangle_strip)
        gemm(-1, job.v, cols_of(job.steps, first, count), 0, cols_of(job.out, first, count))
        first += count


cdef int form_q_tail(Arena* arena, Qr* qr, Mat out) except -1 nogil:
    """The last out.cols columns of the square Q. They must lie beyond the reflectors' columns.

    For the last panel they are I - V T V' there, so with one panel `out` is written once.
    """
    cdef index m = qr.v.rows, n = qr.v.cols, first = m - out.cols, i
    cdef index j = max(n - 1, 0) // qr.t.rows * qr.t.rows
    cdef double* work = doubles(arena, work_size(qr.t, out.cols))
    cdef Mat steps = by_rows(work, n - j, out.cols)
    gemm(1, panel_of(qr.t, j), T(corner(qr.v, first, j)), 0, steps)
    cdef Tail job = Tail(corner(qr.v, j, j), steps, corner(out, j, 0), 1)
    if out.rs != 1:
        job.v, job.steps, job.out = T(job.steps), T(job.v), T(job.out)
    job.pieces = threads_for((tuning.move_work + n - j) * m * out.cols)
    parallel_for(job.pieces, job.pieces, write_tail, &job)
    for i in range(out.cols):
        at(out, first + i, i)[0] += 1
    clear(rows_of(out, 0, j))
    apply_earlier_panels(qr.v, qr.t, j, False, out, work)
    return stop_if_interrupted()


cdef int orthogonal_complement(Arena* arena, Mat a, Mat out) except -1 nogil:
    """Fill `out` with orthonormal columns that are orthogonal to those of A, which is only read."""
    cdef Qr qr
    if out.cols == 0:
        return 0
    if a.cols == 0:
        set_identity(out)
        return 0
    empty(arena, &qr.v, a.rows, a.cols)
    copy(a, qr.v)
    householder_qr(arena, qr.v, &qr)
    return form_q_tail(arena, &qr, out)
