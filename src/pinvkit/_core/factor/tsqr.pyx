"""QR of a tall matrix as a tree (TSQR), by any of the three QR kernels.

The rows are cut into leaves that fit in cache, and the threads factor them. The leaves' triangles,
stacked, are a shorter matrix with the same R, which is factored in the same way:

    A = diag(Q1, Q2, ...) [R1; R2; ...] = diag(Q1, Q2, ...) Q_above R

Each leaf's Q waits in the memory that the result will take.
"""

from pinvkit._core.base.arena cimport doubles, empty, take
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport clear, copy, gather_columns, scatter_columns
from pinvkit._core.base.source cimport source_of
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.view cimport (
    FULL, PAD, T, at, block, by_columns, by_rows, cols_of, corner, nothing, round_up, rows_of,
)
from pinvkit._core.factor cimport compact_wy, givens, gram_schmidt, householder
from pinvkit._core.factor.leaves cimport Leaf, cut_by_level, cut_evenly, load_leaf


cdef Method qr_method(Method method) noexcept nogil:
    """The kernel with which a method reduces the rows."""
    return method if method == MGS or method == GIVENS else HOUSEHOLDER


cdef inline Mat panel_for(Tree* tree, Leaf* leaf, int seat) noexcept nogil:
    cdef index targets = tree.source.targets.cols
    return block(tree.panels, 0, seat * (tree.forest.most_cols + targets), leaf.rows,
                 leaf.cols + targets)


cdef inline Mat t_for(Tree* tree, Leaf* leaf, int seat) noexcept nogil:
    cdef bint for_q = tree.store.p != NULL
    cdef index width = min(householder.panel_width(leaf.rows, leaf.cols, for_q), tree.t.rows)
    return block(tree.t, 0, leaf.top if for_q else seat * tree.forest.most_cols, width, leaf.cols)


cdef void shelve(Tree* tree, Leaf* leaf, Mat v, double* scratch, bint back) noexcept nogil:
    """Copy V into the leaf's own rows of the result, or `back`, taken as one run of memory."""
    cdef index n = tree.store.cols
    cdef Mat run = by_columns(scratch if leaf.columns else at(tree.store, leaf.first, 0),
                              v.rows, v.cols)
    cdef Mat pieces = by_columns(scratch, n, (v.rows * v.cols + n - 1) // n)
    if back:
        if leaf.columns:
            gather_columns(T(tree.store), tree.forest.order + leaf.first, pieces)
        copy(run, v)
    else:
        copy(v, run)
        if leaf.columns:
            scatter_columns(pieces, tree.forest.order + leaf.first, T(tree.store))


cdef void reflect_leaf(Mat a, Mat r, Mat t, double* work) noexcept nogil:
    """Householder QR in the same panels, and so to the same bits, whether or not Q is kept.

    Where Q wants one T for all the columns, the panels' T factors are joined afterwards.
    """
    cdef index width = min(householder.panel_width(a.rows, t.cols, False), t.rows), j, count
    householder.factor(a, r, rows_of(t, 0, width), work)
    if width == t.rows:
        return
    clear(corner(t, width, 0))
    for j from width <= j < t.cols by width:
        count = min(width, t.cols - j)
        copy(block(t, 0, j, count, count), block(t, j, j, count, count))
        compact_wy.join(block(a, j, 0, a.rows - j, j), block(a, j, j, a.rows - j, count),
                        block(t, 0, 0, j + count, j + count), work)


cdef void factor_leaf(void* context, index number, int seat) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    cdef Leaf* leaf = tree.forest.leaves + number
    cdef index n = tree.source.cols, k = leaf.cols
    cdef double* work = tree.work + seat * tree.work_size
    cdef Mat a = panel_for(tree, leaf, seat), stacked = rows_of(tree.r, leaf.top, k)
    cdef Mat r = by_rows(work + tree.kernel_size, k, a.cols) if leaf.columns else stacked
    load_leaf(tree.source, &tree.forest, leaf, <index*>r.p, a)  # R is free until it is made
    if tree.method == MGS:
        gram_schmidt.factor(a, r, t_for(tree, leaf, seat), work)
    elif tree.method == GIVENS:
        givens.factor(a, r, tree.store.p != NULL, work)
    else:
        reflect_leaf(a, r, t_for(tree, leaf, seat), work)
    if leaf.columns:
        clear(stacked)
        scatter_columns(cols_of(r, 0, k), leaf.columns, stacked)
        copy(corner(r, 0, k), corner(stacked, 0, n))
    if tree.store.p and tree.forest.count > 1:
        shelve(tree, leaf, a, work + tree.kernel_size, False)


cdef void expand_leaf(void* context, index number, int seat) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    cdef Leaf* leaf = tree.forest.leaves + number
    cdef double* work = tree.work + seat * tree.work_size
    cdef Mat v = panel_for(tree, leaf, seat), seed = rows_of(tree.seeds, leaf.top, leaf.cols)
    cdef Mat out = rows_of(tree.out, leaf.first, leaf.rows)
    seed.shape = tree.seeds.shape
    if tree.forest.count > 1:
        shelve(tree, leaf, v, work + tree.kernel_size, True)
    if leaf.columns:
        out = by_rows(work + tree.kernel_size, out.rows, out.cols)
    if tree.method == MGS:
        gram_schmidt.expand(v, t_for(tree, leaf, seat), seed, out, work)
    elif tree.method == GIVENS:
        gemm(1, v, seed, 0, out)
    else:
        householder.expand(v, t_for(tree, leaf, seat), seed, out, work)
    if leaf.columns:
        scatter_columns(T(out), tree.forest.order + leaf.first, T(tree.out))


cdef int make_room(Arena* arena, Tree* tree) except -1 nogil:
    cdef Forest* forest = &tree.forest
    cdef index height = forest.most_rows, k = forest.most_cols, targets = tree.source.targets.cols
    cdef index width = tree.source.cols + targets
    cdef bint for_q = tree.store.p != NULL
    tree.r = by_rows(doubles(arena, forest.stacked_rows * width), forest.stacked_rows, width)
    empty(arena, &tree.t, 1 if tree.method == GIVENS else householder.panel_width(height, k, for_q),
          forest.stacked_rows if for_q else k * tree.threads)
    empty(arena, &tree.panels, height, (k + targets) * tree.threads)
    tree.kernel_size = round_up(
        givens.work_size(height, k, for_q) if tree.method == GIVENS
        else compact_wy.work_size(tree.t, width), PAD
    )
    tree.work_size = tree.kernel_size
    if forest.order:  # a leaf's R, and later its rows of the result, wait here to be scattered
        tree.work_size += round_up((height if for_q else k) * width, PAD)
    tree.work = doubles(arena, tree.threads * tree.work_size)
    return 0


cdef int grow(Arena* arena, Tree* tree, Source* source, Method method, Mat store, index unit,
              Mat* r) except -1 nogil:
    cdef index n = source.cols
    tree.method, tree.source, tree.store, tree.above = method, source, store, NULL
    tree.threads = threads_for(<double>source.rows * n * (n + 16))
    if not cut_by_level(arena, source, &tree.forest):
        cut_evenly(arena, source, unit, tree.threads, &tree.forest)
    tree.threads = min(tree.threads, tree.forest.count)
    make_room(arena, tree)
    parallel_for(tree.forest.count, tree.threads, factor_leaf, tree)
    stop_if_interrupted()
    if tree.forest.count == 1:
        r[0] = tree.r
        return 0
    cdef Source* stacked = <Source*>take(arena, sizeof(Source))
    stacked[0] = source_of(cols_of(tree.r, 0, n))
    stacked.targets, stacked.sampled = corner(tree.r, 0, n), True
    tree.above = <Tree*>take(arena, sizeof(Tree))
    return grow(arena, tree.above, stacked, method, tree.r if store.p else nothing(),
                1 if tree.forest.order else n, r)


cdef int reduce(Arena* arena, Tree* tree, Source* source, Method method, Mat store,
                Mat* r) except -1 nogil:
    """Set r to [R, Q'Y], for a source with at least one column and no more columns than rows.

    To keep Q, give a `store`: contiguous, stored by rows and as large as the source, which then
    has no targets.
    """
    return grow(arena, tree, source, qr_method(method), store, 1, r)


cdef int expand(Arena* arena, Tree* tree, Mat seed) except -1 nogil:
    """Overwrite the first columns of the store by Q times the seed, which has at most n of them."""
    tree.out, tree.seeds = cols_of(tree.store, 0, seed.cols), seed
    if tree.above:
        expand(arena, tree.above, seed)
        tree.seeds = tree.above.out
        # Reflections keep the zeros of stacked triangles, so a triangular seed gives triangles.
        tree.seeds.shape = FULL if tree.method == GIVENS or tree.forest.order else seed.shape
    parallel_for(tree.forest.count, tree.threads, expand_leaf, tree)
    return stop_if_interrupted()
