"""The Gram matrix X'X and the products X'Y, summed over the blocks of rows.

On packed rows, all products with the head or a target are summed apart, in double-double. What is
left of a one-hot design is counts, so its moments are exact, and a solver can refine its answer
against them without reading the rows again.
"""

from libc.math cimport fabs

from pinvkit._core.base.arena cimport zero_pair
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.blocks cimport ADD, Block, Pass, new_pass, run_pass
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport (
    Long, add_to_entry, columns_of, entry, negative, part_of, plus, set_entry, times,
)
from pinvkit._core.base.matrix cimport clear, column_norms, copy, scale_columns
from pinvkit._core.base.packing cimport (
    block_height, choose_packing, most_entries, packed_bytes, split_head, take_head,
)
from pinvkit._core.base.source cimport REMOTE, SPARSE, load_targets, source_of
from pinvkit._core.base.view cimport (
    FULL, PAD, Packed, T, at, block, by_columns, by_rows, cols_of, get, in_head, index,
    laid_out_like, lower, round_up, rows_of,
)
from pinvkit._core.rows.remote cimport CROSS, MOMENTS, ask
from pinvkit._core.rows.residuals cimport add_squares, residual_pass

cdef index LONG_ROW = 24  # from here on, outer products gain more than turning a block costs
cdef index SHORT_RUN = 64  # rows whose products with a target are summed at once, as they cancel

# The totals are the columns of gram, cross, block_sums and not_ones; then the squares; and then,
# for packed rows, the side: X'W [head, Y], with the rows of the head itself once more at its foot.
cdef struct Layout:
    index n, step, gram, targets, head, side, side_rows


cdef Layout layout_of(Source* source, bint with_gram) noexcept nogil:
    cdef index n = source.cols, k = source.targets.cols, head = source.head.count * with_gram
    cdef index step = round_up(n, PAD) + (PAD if round_up(n, PAD) % 64 == 0 else 0)
    return Layout(n=n, step=step, gram=n * with_gram, targets=k, head=head,
                  side=round_up(head + k, simd.lanes) if source.packs else 0,
                  side_rows=n + source.head.count)


cdef inline Mat table_in(double* totals, Layout* layout) noexcept nogil:
    return Mat(totals, layout.n, layout.gram + 2 * layout.targets + 1, 1, layout.step, FULL)


cdef inline index size_of(Layout* layout) noexcept nogil:
    """Without the side."""
    return round_up(layout.step * table_in(NULL, layout).cols + layout.targets, PAD)


cdef inline Moments moments_in(double* hi, double* lo, Layout* layout) noexcept nogil:
    """The parts that are not pairs are those of `hi`."""
    cdef index n = layout.gram, k = layout.targets
    cdef Mat high = table_in(hi, layout), low = table_in(lo, layout)
    return Moments(gram=Pair(cols_of(high, 0, n), cols_of(low, 0, n)),
                   cross=Pair(cols_of(high, n, k), cols_of(low, n, k)),
                   block_sums=cols_of(high, n + k, k), not_ones=at(high, 0, n + 2 * k),
                   squares=at(high, 0, high.cols))


cdef inline Pair side_in(double* hi, double* lo, Layout* layout) noexcept nogil:
    cdef index size = size_of(layout)
    return Pair(by_rows(hi + size, layout.side_rows, layout.side),
                by_rows(lo + size, layout.side_rows, layout.side))


cdef inline bint by_halves(Source* source) noexcept nogil:
    """Whether the lower half of the rows is the upper half times i, and adds no new products."""
    return source.paired and not (source.packs or source.weights or source.scale)


cdef void add_lower_half(Pair gram) noexcept nogil:
    """From [[A, B'], [B, C]] to [[A + C, B' - B], [B - B', A + C]], in the lower triangle."""
    cdef index n = gram.hi.rows // 2, i, j
    cdef Long total
    for j in range(n):
        for i in range(j, n):
            total = plus(entry(gram, i, j), entry(gram, n + i, n + j))
            set_entry(gram, i, j, total)
            set_entry(gram, n + i, n + j, total)
            total = plus(entry(gram, n + i, j), negative(entry(gram, n + j, i)))
            set_entry(gram, n + i, j, total)
            set_entry(gram, n + j, i, negative(total))


cdef void add_dense(Block* b, index gram_rows, Mat y, Moments totals,
                    double* scratch) noexcept nogil:
    cdef index n = b.dense.cols, run = SHORT_RUN, i, j
    cdef Mat cross = by_columns(scratch, n, y.cols), weighted = b.dense
    for i in range(n):
        if b.dense.rs != 1 or not simd.zeros_and_ones(b.rows, at(b.dense, 0, i)):
            totals.not_ones[i] = 1
    if b.weights:
        weighted = laid_out_like(b.dense, scratch + n * y.cols, b.rows, n)
        scale_columns(T(b.dense), b.weights, T(weighted))
    if totals.gram.hi.cols and gram_rows > 0:
        gemm(1, T(rows_of(weighted, 0, gram_rows)), rows_of(b.dense, 0, gram_rows), 1,
             lower(totals.gram.hi))
    for i from 0 <= i < b.rows by run:
        j = min(b.rows - i, run)
        gemm(1, T(rows_of(weighted, i, j)), rows_of(y, i, j), i > 0, cross)
    for j in range(y.cols):
        for i in range(n):
            at(totals.cross.hi, i, j)[0] += get(cross, i, j)
            at(totals.block_sums, i, j)[0] += fabs(get(cross, i, j))


cdef inline Mat dense_part(double* memory, index rows, Source* source,
                           Layout* layout) noexcept nogil:
    """Room for [head, Y] by columns, in whole vectors both ways, and for one column more."""
    return Mat(memory, round_up(rows, PAD), source.head.count - layout.head + layout.side + 1, 1,
               round_up(rows, PAD) + PAD, FULL)


cdef index packed_room(Source* source, Layout* layout) noexcept nogil:
    cdef Mat part = dense_part(NULL, block_height(source), source, layout)
    cdef index room = (part.cs + 1) * part.cols + part.rows * layout.side
    if source.kind == SPARSE and source.head.count:
        room += packed_bytes(part.rows, most_entries(source)) // sizeof(double)
    return room


cdef void add_packed(Source* source, Block* b, Layout* layout, Moments totals) noexcept nogil:
    """The head is dense, so its own products with Z = W [head, Y] are those of a dense matrix."""
    cdef index h = source.head.count, first = h - layout.head, width = layout.head + layout.targets
    cdef Mat part = dense_part(b.scratch, b.rows, source, layout), head = cols_of(part, 0, h)
    cdef Mat z = by_rows(at(part, 0, part.cols), part.rows, layout.side)
    cdef Mat y = block(part, 0, h, b.rows, layout.targets)
    cdef double* lengths = z.p + z.rows * z.cols
    cdef Pair side = side_in(b.hi, b.lo, layout)
    cdef Pair foot = columns_of(part_of(side, layout.n, h), 0, width)
    cdef Packed rest = b.packed
    cdef index skipped = h, j
    clear(by_columns(part.p, part.cs, part.cols))
    if source.kind == SPARSE and h:
        rest, skipped = split_head(b.packed, source.head, part, lengths + part.cols), 0
        clear(cols_of(part, h, 1))
    else:
        take_head(b.packed, source.head, head)
    load_targets(source, b.first, y)
    add_squares(y, b.weights, totals.squares)
    copy(cols_of(part, first, z.cols), z)
    for j in range(h):
        if not simd.zeros_and_ones(head.rows, at(head, 0, j)):
            totals.not_ones[source.head.columns[j]] = 1
    if b.weights:
        z.rows = head.rows = b.rows
        scale_columns(T(z), b.weights, T(z))
        gemm(1, T(head), cols_of(z, 0, width), 1, foot.lo)
    else:
        column_norms(cols_of(part, 0, first + width), lengths)
        part = cols_of(part, first, width)
        simd.dense_gradient(head, lengths, Pair(part, part), lengths + first, foot, False)
    simd.packed_gram(rest, skipped, b.weights, z, side, totals.gram.hi, totals.not_ones, b.ahead)


cdef void visit(void* context, Source* source, Block* b) noexcept nogil:
    cdef Layout* layout = <Layout*>context
    cdef Moments totals = moments_in(b.lo, b.lo, layout)
    cdef Mat y = by_columns(b.scratch, b.rows, layout.targets)
    if b.is_packed:
        add_packed(source, b, layout, totals)
        return
    load_targets(source, b.first, y)
    add_squares(y, b.weights, totals.squares)
    add_dense(b, min(b.rows, (source.rows >> by_halves(source)) - b.first), y, totals,
              y.p + y.rows * y.cols)


cdef bint fold(Source* source, Block* b) noexcept nogil:
    """Counts do not round, so skip the entries between two columns of zeros and ones."""
    cdef index n = source.cols, others = 0, i, j
    cdef Layout layout = layout_of(source, True)
    cdef Moments high = moments_in(b.hi, b.lo, &layout), low = moments_in(b.lo, b.lo, &layout)
    for j in range(n):
        others += high.not_ones[j] + low.not_ones[j] != 0
    if source.weights or 8 * others > n:
        return False
    for j in range(n):
        if high.not_ones[j] + low.not_ones[j] != 0:
            for i in range(n):
                add_to_entry(high.gram, max(i, j), min(i, j), Long(0, 0))
    simd.fold(size_of(&layout) + layout.side_rows * layout.side - n * layout.step, high.cross.hi.p,
              high.cross.lo.p)
    return True


cdef void merge_side(Source* source, Layout* layout, Pass* task) noexcept nogil:
    cdef index i, j, column
    cdef Pair table = Pair(table_in(task.hi, layout), table_in(task.lo, layout))
    cdef Pair side = side_in(task.hi, task.lo, layout)
    for j in range(layout.head + layout.targets):
        for i in range(source.head.count):
            set_entry(side, source.head.columns[i], j, entry(side, layout.n + i, j))
        column = source.head.columns[j] if j < layout.head else layout.gram + j - layout.head
        for i in range(layout.n):
            if i >= column or j >= layout.head:
                add_to_entry(table, i, column, entry(side, i, j))
            elif not in_head(&source.head, i):  # the pair of two head columns is there twice
                add_to_entry(table, column, i, entry(side, i, j))


cdef int sum_moments(Arena* arena, Source* source, bint with_gram, Pair* totals) except -1 nogil:
    """All the totals, as one row."""
    choose_packing(arena, source)
    cdef Layout layout = layout_of(source, with_gram)
    cdef index n = layout.n, k = layout.targets, rows = block_height(source)
    cdef Pass task = new_pass(visit, &layout, ADD,
                              size_of(&layout) + layout.side_rows * layout.side,
                              8 + layout.gram / 2 + k)
    if with_gram:
        task.fold, task.along_rows = fold, n >= LONG_ROW
    task.scratch = packed_room(source, &layout) if source.packs else rows * k
    task.dense_scratch = n * (k + (rows if source.weights else 0))
    run_pass(arena, source, &task)
    if source.packs:
        merge_side(source, &layout, &task)
    if with_gram and by_halves(source):
        add_lower_half(moments_in(task.hi, task.lo, &layout).gram)
    totals[0] = Pair(by_rows(task.hi, 1, size_of(&layout)), by_rows(task.lo, 1, size_of(&layout)))
    return 0


cdef int moments_pass(Arena* arena, Source* source, bint with_gram, Moments* out) except -1 nogil:
    cdef Layout layout = layout_of(source, with_gram)
    cdef Pair totals
    if source.kind == REMOTE:
        ask(arena, source, MOMENTS if with_gram else CROSS, NULL, 0, 1, size_of(&layout), &totals)
    else:
        sum_moments(arena, source, with_gram, &totals)
    out[0] = moments_in(totals.hi.p, totals.lo.p, &layout)
    return 0


cdef bint gram_is_exact(Source* source, Moments* moments) noexcept nogil:
    """Whether all but the head was counted."""
    cdef index j
    for j in range(source.cols if source.packs else 0):
        if moments.not_ones[j] and not in_head(&source.head, j):
            return False
    return source.packs and not source.weights and source.head.count < source.cols


cdef int exact_gradient(Arena* arena, Pair gram, Moments* moments, Pair v, Pair* gradient,
                        double* squares) except -1 nogil:
    """X'Y - X'X V, given the whole of X'X; and |Y - X V|^2, which cancels in a close fit."""
    cdef index n = gram.hi.rows, i, k
    cdef Source rows = source_of(gram.hi)
    cdef Long term
    rows.targets, rows.sampled = moments.cross.hi, True
    zero_pair(arena, gradient, n, v.hi.cols)
    residual_pass(arena, &rows, v, gradient[0])
    gemm(-1, gram.lo, v.hi, 1, gradient.lo)
    for k in range(v.hi.cols):
        term = Long(-moments.squares[k], 0)
        for i in range(n):
            add_to_entry(gradient[0], i, k, Long(get(moments.cross.lo, i, k), 0))
            term = plus(term, times(entry(v, i, k),
                                    plus(entry(moments.cross, i, k), entry(gradient[0], i, k))))
        squares[k] = -term.hi
    return 0
