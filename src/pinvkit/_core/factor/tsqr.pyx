"""QR of a tall matrix as a tree (TSQR), by any of the three QR kernels.

The rows are cut into leaves that fit in cache, and the threads factor them. The leaves' triangles,
stacked, are a shorter matrix with the same R, which is factored in the same way:

    A = diag(Q1, Q2, ...) [R1; R2; ...] = diag(Q1, Q2, ...) Q_above R

Each leaf's Q waits in the memory that the result will take.
"""

from pinvkit._core.base.arena cimport doubles, empty, take
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.source cimport load_weighted, source_of
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport (
    FULL, PAD, block, by_columns, by_rows, cols_of, nothing, round_up, rows_of,
)
from pinvkit._core.factor cimport compact_wy, givens, gram_schmidt, householder


cdef Method qr_method(Method method) noexcept nogil:
    """The kernel with which a method reduces the rows."""
    return method if method == MGS or method == GIVENS else HOUSEHOLDER


cdef inline index first_row(Tree* tree, index leaf) noexcept nogil:
    return tree.rows // tree.unit * leaf // tree.leaves * tree.unit


cdef inline Mat leaf_scratch(Tree* tree, index leaf, int seat) noexcept nogil:
    cdef index rows = first_row(tree, leaf + 1) - first_row(tree, leaf)
    return block(tree.leaves_scratch, 0, seat * tree.r.cols, rows, tree.r.cols)


cdef inline Mat stored(Tree* tree, index leaf, index rows) noexcept nogil:
    """The leaf's rows of the result, taken as room for a matrix stored by columns."""
    return by_columns(tree.store.p + first_row(tree, leaf) * tree.cols, rows, tree.cols)


cdef void factor_leaf(void* context, index leaf, int seat) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    cdef index n = tree.cols
    cdef bint for_q = tree.store.p != NULL
    cdef Mat a = leaf_scratch(tree, leaf, seat), r = rows_of(tree.r, leaf * n, n)
    cdef Mat t = cols_of(tree.t, (leaf if for_q else seat) * n, n)
    cdef double* work = tree.work + seat * tree.work_size
    load_weighted(tree.source, first_row(tree, leaf), a)
    if tree.method == MGS:
        gram_schmidt.factor(a, r, t, work)
    elif tree.method == GIVENS:
        givens.factor(a, r, for_q, work)
    else:
        householder.factor(a, r, t, work)
    if for_q and tree.leaves > 1:
        copy(a, stored(tree, leaf, a.rows))


cdef void expand_leaf(void* context, index leaf, int seat) noexcept nogil:
    cdef Tree* tree = <Tree*>context
    cdef index n = tree.cols
    cdef Mat v = leaf_scratch(tree, leaf, seat), t = cols_of(tree.t, leaf * n, n)
    cdef Mat seed = rows_of(tree.seeds, leaf * n, n)
    cdef Mat out = rows_of(tree.out, first_row(tree, leaf), v.rows)
    cdef double* work = tree.work + seat * tree.work_size
    seed.shape = tree.seeds.shape
    if tree.leaves > 1:
        copy(stored(tree, leaf, v.rows), v)
    if tree.method == MGS:
        gram_schmidt.expand(v, t, seed, out, work)
    elif tree.method == GIVENS:
        gemm(1, v, seed, 0, out)
    else:
        householder.expand(v, t, seed, out, work)


cdef index count_leaves(Tree* tree) noexcept nogil:
    cdef index m = tree.rows, n = tree.cols
    cdef index aspect = max(min(tuning.leaf_aspect, tuning.leaf_size // (n * n)),
                            tuning.leaf_aspect // 3)
    cdef index leaves = max(1, m // max(tuning.leaf_rows, aspect * n))
    if m >= 4 * n * tree.threads:  # worth a leaf for each thread, and the same number for each
        leaves = min(round_up(leaves, tree.threads), m // (2 * n))
    return leaves


cdef int grow(Arena* arena, Tree* tree, Source* source, Method method, Mat store, index unit,
              Mat* r) except -1 nogil:
    cdef index m = source.rows, n = source.cols, width = n + source.targets.cols
    cdef bint for_q = store.p != NULL
    tree.method, tree.source, tree.store, tree.above = method, source, store, NULL
    tree.rows, tree.cols, tree.unit = m, n, unit
    tree.threads = threads_for(<double>m * n * (n + 16))
    tree.leaves = count_leaves(tree)
    tree.threads = min(tree.threads, tree.leaves)
    cdef index height = (m // unit + tree.leaves - 1) // tree.leaves * unit
    cdef index panel = 1 if method == GIVENS else householder.panel_width(height, n, for_q)
    tree.r = by_rows(doubles(arena, tree.leaves * n * width), tree.leaves * n, width)
    empty(arena, &tree.t, panel, n * (tree.leaves if for_q else tree.threads))
    empty(arena, &tree.leaves_scratch, height, width * tree.threads)
    tree.work_size = round_up(
        givens.work_size(height, n, for_q) if method == GIVENS
        else compact_wy.work_size(tree.t, width), PAD
    )
    tree.work = doubles(arena, tree.threads * tree.work_size)
    parallel_for(tree.leaves, tree.threads, factor_leaf, tree)
    stop_if_interrupted()
    if tree.leaves == 1:
        r[0] = tree.r
        return 0
    cdef Source stacked = source_of(cols_of(tree.r, 0, n))
    stacked.targets = cols_of(tree.r, n, width - n)
    tree.above = <Tree*>take(arena, sizeof(Tree))
    return grow(arena, tree.above, &stacked, method, tree.r if for_q else nothing(), n, r)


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
        tree.seeds.shape = FULL if tree.method == GIVENS else seed.shape
    parallel_for(tree.leaves, tree.threads, expand_leaf, tree)
    return stop_if_interrupted()
