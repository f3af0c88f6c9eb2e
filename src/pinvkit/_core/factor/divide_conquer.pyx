"""The SVD of a bidiagonal matrix by divide and conquer (Gu and Eisenstat).

    1. Take out the middle row, whose entries are alpha and beta. That leaves a bidiagonal B1 above
       it, with one more column than rows, and a bidiagonal B2 below.
    2. Find B1 = U1 S1 V1' and B2 = U2 S2 V2' in the same way, down to blocks with no rows.
    3. Now B = diag(U1, 1, U2) M diag(V1, V2)'. M is a broken arrow: diag(S1, 0, S2), with a middle
       row z' of alpha times the last row of V1 and beta times the first row of V2.
    4. Deflate M (deflation.pyx), and find the SVD of what remains (secular.pyx).
    5. Multiply its vectors into those of step 3, skipping their blocks of zeros.

Step 3 reads only the first and last rows of V. For the singular values alone just those two are
kept, and the work falls from n^3 to n^2.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.string cimport memcpy

from numpy.linalg import LinAlgError

from pinvkit._core.base.arena cimport doubles, empty, take
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport gather_columns, scale_all, set_identity
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    PAD, Mat, at, block, by_columns, cols_of, get, index, put, round_up, rows_of,
)
from pinvkit._core.factor.deflation cimport BOTH, BOTTOM, DEFLATED, TOP, Arrow, deflate
from pinvkit._core.factor.secular cimport fit_to_roots, pad, solve_secular
from pinvkit._core.simd.table cimport Secular

cdef double DEFLATION = DBL_EPSILON  # the change to a block that we allow, relative to its size
cdef double NEGLIGIBLE = 1e-290  # a block this small, in a B of size 1, is left as it is
cdef double PAIR_WORK = 50  # the secular equation, in multiply-adds for each root and pole
cdef index NARROW_STRIP = 8  # of vectors that meet only two rows, and so should stay in cache

# A block of B. It has `extra`, 0 or 1, more columns than rows.
cdef struct Node:
    index first, rows, extra

# The columns of U or V that deflation kept, without their blocks of zeros.
cdef struct Halves:
    Mat top, bottom

# One merge, with scratch memory for it.
cdef struct Merge:
    Arrow arrow
    Secular sorted  # what deflation kept, by ascending d
    Secular grouped  # the same, by the halves of the columns: TOP, then BOTH, then BOTTOM
    index head  # the place of the pole 0 among the grouped
    index* columns  # those of the grouped poles
    double* roots
    double* weights
    Halves u, v
    Mat strips  # for each thread, a strip of the right vectors of M and one of the left
    index width, pieces

cdef struct Problem:
    Bidiagonal* b
    Svd* out
    bint vectors, failed
    int depth  # at which the blocks are shared out among the threads
    Merge* merges  # one for each thread


cdef int make_room(Arena* arena, index n, bint vectors, int threads, Merge* m) except -1 nogil:
    cdef index size = round_up(n + 1, PAD), height = n + 1 if vectors else 2
    cdef Mat lists
    empty(arena, &lists, size, 9)
    m.arrow.z, m.roots, m.weights = at(lists, 0, 0), at(lists, 0, 1), at(lists, 0, 2)
    m.sorted.d, m.sorted.z = at(lists, 0, 3), at(lists, 0, 4)
    m.grouped.d, m.grouped.z = at(lists, 0, 5), at(lists, 0, 6)
    m.sorted.origin = m.grouped.origin = at(lists, 0, 7)
    m.sorted.offset = m.grouped.offset = at(lists, 0, 8)
    m.columns = <index*>take(arena, 3 * size * sizeof(index))
    m.arrow.halves, m.arrow.kept = m.columns + size, m.columns + 2 * size
    m.u.top.p, m.v.top.p = doubles(arena, n * n * vectors), doubles(arena, height * n)
    m.width = min(n, tuning.root_strip if vectors else NARROW_STRIP)
    return empty(arena, &m.strips, n, 2 * m.width * threads)


cdef inline Node half_of(Node node, bint lower) noexcept nogil:
    cdef index k = node.rows // 2
    return Node(node.first + k + 1, node.rows - k - 1, node.extra) if lower else Node(
        node.first, k, 1
    )


cdef double form_arrow(Problem* p, Node node, Arrow* m) noexcept nogil:
    """Step 3, scaled to size 1. Return that scale, or 0 if the block is negligible."""
    cdef index first = node.first, n = node.rows, cols = n + node.extra, k = n // 2, j, row
    cdef double alpha = p.b.d[first + k], beta = p.b.e[first + k]
    cdef double size = max(fabs(alpha), fabs(beta))
    m.n, m.head, m.d = n, k, p.out.s + first
    m.u = block(p.out.u, first, first, n, n) if p.out.u.rows else cols_of(p.out.u, first, n)
    m.v = block(p.out.v, first * p.vectors, first, cols if p.vectors else 2, cols)
    m.d[k] = 0
    for j in range(n):
        size = max(size, m.d[j])
    cdef double scale = unit_scale(size)
    for j in range(cols):
        row = k + (j > k) if p.vectors else j <= k
        m.z[j] = scale * (alpha if j <= k else beta) * get(m.v, row, j)
        m.halves[j] = TOP if j <= k else BOTTOM
        if not p.vectors:  # the two rows now stand for the first and last of diag(V1, V2)
            put(m.v, row, j, 0)
    if size < NEGLIGIBLE:
        return 0
    simd.scale(n, scale, m.d, m.d)
    return scale


cdef index add_group(Merge* m, index halves) noexcept nogil:
    """Append the kept columns that have these halves, and return their number."""
    cdef index before = m.grouped.n, i
    for i in range(m.sorted.n):
        if m.arrow.halves[m.arrow.kept[i]] == halves:
            if i == 0:
                m.head = m.grouped.n
            m.columns[m.grouped.n] = m.arrow.kept[i]
            m.grouped.d[m.grouped.n], m.grouped.z[m.grouped.n] = m.sorted.d[i], m.weights[i]
            m.grouped.n += 1
    return m.grouped.n - before


cdef void gather_halves(Merge* m, Mat a, index split, index top_only, index both,
                        Halves* out) noexcept nogil:
    out.top = by_columns(out.top.p, split, top_only + both)
    out.bottom = by_columns(out.top.p + split * out.top.cols, a.rows - split,
                            m.grouped.n - top_only)
    gather_columns(rows_of(a, 0, split), m.columns, out.top)
    gather_columns(rows_of(a, split, a.rows - split), m.columns + top_only, out.bottom)


cdef void move_deflated_back(Arrow* m) noexcept nogil:
    """Free the first columns for the new vectors. The kept ones have been gathered."""
    cdef index j, free = m.count
    for j in range(m.count):
        if m.halves[j] == DEFLATED:
            while m.halves[free] == DEFLATED:
                free += 1
            m.d[free] = m.d[j]
            memcpy(at(m.u, 0, free), at(m.u, 0, j), m.u.rows * sizeof(double))
            memcpy(at(m.v, 0, free), at(m.v, 0, j), m.v.rows * sizeof(double))
            free += 1


cdef void multiply_halves(Halves* a, Mat vectors, Mat out) noexcept nogil:
    gemm(1, a.top, rows_of(vectors, 0, a.top.cols), 0, rows_of(out, 0, a.top.rows))
    gemm(1, a.bottom, rows_of(vectors, vectors.rows - a.bottom.cols, a.bottom.cols), 0,
         rows_of(out, a.top.rows, a.bottom.rows))


cdef void multiply_strip(void* context, index piece, int seat) noexcept nogil:
    """Make a strip of the vectors of M, and use it while it is in cache."""
    cdef Merge* m = <Merge*>context
    cdef index n = m.grouped.n, first = n * piece // m.pieces, i
    cdef index count = n * (piece + 1) // m.pieces - first
    cdef Mat v = block(m.strips, 0, 2 * seat * m.width, n, count)
    cdef Mat u = block(m.strips, 0, (2 * seat + 1) * m.width, n, count)
    for i in range(count):
        simd.arrow_vectors(&m.grouped, first + i, m.head, at(u, 0, i) if m.arrow.u.rows else NULL,
                           at(v, 0, i))
    multiply_halves(&m.v, v, cols_of(m.arrow.v, first, count))
    if m.arrow.u.rows:
        multiply_halves(&m.u, u, cols_of(m.arrow.u, first, count))


cdef void update_vectors(Merge* m, bint vectors) noexcept nogil:
    """Step 5. The new vectors take the first columns."""
    cdef Arrow* arrow = &m.arrow
    cdef index n = arrow.count, split = arrow.head + 1 if vectors else 1
    fit_to_roots(&m.sorted, m.weights)
    m.grouped.n = 0
    cdef index top_only = add_group(m, TOP), both = add_group(m, BOTH)
    add_group(m, BOTTOM)
    pad(&m.grouped)
    gather_halves(m, arrow.v, split, top_only, both, &m.v)
    if arrow.u.rows:
        gather_halves(m, arrow.u, split, top_only, both, &m.u)
    move_deflated_back(arrow)
    cdef int threads = min(threads_for((PAIR_WORK / 4 + arrow.v.rows) * n * n),
                           m.strips.cols // (2 * m.width))
    m.pieces = min(round_up((n + m.width - 1) // m.width, threads), n)
    parallel_for(m.pieces, threads, multiply_strip, m)


cdef void merge(Problem* p, Node node, Merge* m) noexcept nogil:
    """Steps 3 to 5. The singular values of the block come out in no particular order."""
    cdef Arrow* arrow = &m.arrow
    cdef double scale = form_arrow(p, node, arrow)
    cdef index i
    if scale == 0:
        return
    deflate(arrow, DEFLATION, m.columns)
    if arrow.count == 1:  # M is diagonal
        arrow.d[arrow.head] = fabs(arrow.z[arrow.head])
        if arrow.z[arrow.head] < 0:
            scale_all(cols_of(arrow.v, arrow.head, 1), -1)
    else:
        m.sorted.n = arrow.count
        for i in range(arrow.count):
            m.sorted.d[i], m.sorted.z[i] = arrow.d[arrow.kept[i]], arrow.z[arrow.kept[i]]
        if not solve_secular(&m.sorted, m.roots):
            p.failed = True
        if p.vectors or node.rows < p.b.n:
            update_vectors(m, p.vectors)
        else:
            move_deflated_back(arrow)
        memcpy(arrow.d, m.roots, arrow.count * sizeof(double))
    simd.scale(arrow.n, 1 / scale, arrow.d, arrow.d)


cdef void conquer(Problem* p, Node node, int levels, Merge* m) noexcept nogil:
    """Solve a block, given the solutions of those that lie so many levels below it (-1: none)."""
    if node.rows == 0 or levels == 0:
        return
    conquer(p, half_of(node, False), levels - 1, m)
    conquer(p, half_of(node, True), levels - 1, m)
    if not p.failed and (node.rows < tuning.root_strip or not interrupted()):
        merge(p, node, m)


cdef void conquer_share(void* context, index piece, int seat) noexcept nogil:
    """The bits of the piece's number lead to its block."""
    cdef Problem* p = <Problem*>context
    cdef Node node = Node(0, p.b.n, 0)
    cdef int level
    for level in range(p.depth):
        node = half_of(node, piece >> level & 1)
    conquer(p, node, -1, p.merges + seat)


cdef int give_up() except -1 with gil:
    raise LinAlgError("a secular equation of the SVD did not converge; use method='qr_svd'")


cdef int divide_and_conquer(Arena* arena, Bidiagonal* b, Sides sides, Svd* out) except -1 nogil:
    """The SVD of B, with the singular values in no particular order."""
    cdef bint vectors = sides != NO_VECTORS
    cdef index n = b.n, j
    cdef int threads = threads_for((PAIR_WORK + n * vectors) * n * n), seat
    cdef Problem p = Problem(b, out, vectors, False, 0, NULL)
    cdef Merge whole
    out.s = doubles(arena, n)
    empty(arena, &out.u, n if sides == ALL_VECTORS else 0, n)
    empty(arena, &out.v, n if vectors else 2, n)
    if vectors:  # a block with no rows has V = [1]
        set_identity(out.u)
        set_identity(out.v)
    else:
        for j in range(n):
            put(out.v, 0, j, 1)
            put(out.v, 1, j, 1)
    while 1 << p.depth < threads and 4 << p.depth <= n:
        p.depth += 1
    if p.depth:
        p.merges = <Merge*>take(arena, threads * sizeof(Merge))
        for seat in range(threads):
            make_room(arena, n >> p.depth, vectors, 1, p.merges + seat)
        parallel_for(1 << p.depth, threads, conquer_share, &p)
        stop_if_interrupted()
    make_room(arena, n, vectors, threads, &whole)
    conquer(&p, Node(0, n, 0), p.depth if p.depth else -1, &whole)
    stop_if_interrupted()
    return give_up() if p.failed else 0
