"""How the tall QR cuts the rows into leaves.

The order of the rows is free. One-hot rows are therefore sorted by their rarest column, as in
sparse QR (George and Heath). A leaf then holds only a few levels of the largest factor, and leaves
the columns of all the others out of its factorisation.
"""

from libc.math cimport sqrt
from libc.string cimport memset

from pinvkit._core.base.arena cimport indices, take
from pinvkit._core.base.blocks cimport ADD, Block, Pass, new_pass, run_pass
from pinvkit._core.base.matrix cimport clear, sort_descending
from pinvkit._core.base.packing cimport choose_packing, is_all_packed, packed_row
from pinvkit._core.base.source cimport SPARSE, load_weighted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport Packed, get, prefetch, put, round_up

# The rows whose rarest column is the same form a group. Groups are numbered from the commonest.
cdef struct Groups:
    index* end  # where each ends in the sorted rows
    char* uses  # for each, which columns it has entries in


cdef inline index height_for(index cols) noexcept nogil:
    cdef index aspect = max(min(tuning.leaf_aspect, tuning.leaf_size // (cols * cols)),
                            tuning.leaf_aspect // 3)
    return max(tuning.leaf_rows, aspect * cols)


cdef void add_leaf(Forest* forest, index first, index end, index cols,
                   index* columns) noexcept nogil:
    forest.leaves[forest.count] = Leaf(first, end - first, cols, columns, forest.stacked_rows)
    forest.count += 1
    forest.stacked_rows += cols
    forest.most_rows = max(forest.most_rows, end - first)
    forest.most_cols = max(forest.most_cols, cols)


cdef int cut_evenly(Arena* arena, Source* source, index unit, int threads,
                    Forest* out) except -1 nogil:
    """Leaves of consecutive rows, each with a multiple of `unit` of them."""
    cdef index m = source.rows, n = source.cols, count = max(1, m // height_for(n)), i
    if m >= 4 * n * threads:  # worth a leaf for each thread, and the same number for each
        count = min(round_up(count, threads), m // (2 * n))
    out[0] = Forest(<Leaf*>take(arena, count * sizeof(Leaf)), 0, NULL, 0, 0, 0)
    for i in range(count):
        add_leaf(out, m // unit * i // count * unit, m // unit * (i + 1) // count * unit, n, NULL)
    return 0


cdef void count_entries(void* context, Source* source, Block* b) noexcept nogil:
    cdef index a
    if b.is_packed:
        for a in range(b.packed.start[0], b.packed.start[b.rows]):
            b.lo[b.packed.column[a]] += 1


cdef int sort_rows(Arena* arena, Source* source, const double* entries, index* order,
                   Groups* out) except -1 nogil:
    """A counting sort, given the number of entries in each column."""
    cdef index n = source.cols, i, a, group, total = 0
    cdef index* ranking = indices(arena, n)
    cdef index* rarity = indices(arena, n)
    cdef int* groups = <int*>take(arena, source.rows * sizeof(int))
    cdef Packed row
    sort_descending(n, entries, ranking)
    out.end, out.uses = indices(arena, n), <char*>memset(take(arena, n * n), 0, n * n)
    for i in range(n):
        rarity[ranking[i]], out.end[i] = i, 0
    for i in range(source.rows):
        row, group = packed_row(source, i), 0
        for a in range(row.start[0], row.start[1]):
            group = max(group, rarity[row.column[a]])
        for a in range(row.start[0], row.start[1]):
            out.uses[group * n + row.column[a]] = True
        groups[i] = group
        out.end[group] += 1
    for i in range(n):
        out.end[i], total = total, total + out.end[i]
    for i in range(source.rows):
        order[out.end[groups[i]]] = i
        out.end[groups[i]] += 1
    return 0


cdef int cut_by_level(Arena* arena, Source* source, Forest* out) except -1 nogil:
    """Leaves of sorted rows. Return whether they save enough work to be used."""
    cdef index m = source.rows, n = source.cols, first = 0, end, group = 0, cols, j
    cdef double work = 0
    cdef Groups groups
    if n < tuning.sorted_cols or m < max(2 * tuning.leaf_rows, 4 * n):
        return False
    choose_packing(arena, source)
    if not source.packs:
        return False
    cdef Pass entries = new_pass(count_entries, NULL, ADD, n, 8)
    run_pass(arena, source, &entries)
    if not is_all_packed(source):
        return False
    out[0] = Forest(<Leaf*>take(arena, (m // tuning.leaf_rows + 1) * sizeof(Leaf)), 0,
                    <index*>take(arena, m * sizeof(index)), 0, 0, 0)
    sort_rows(arena, source, entries.hi, out.order, &groups)
    cdef char* used = <char*>take(arena, n)
    cdef index* columns
    for j in range(n):  # the first leaf takes the empty columns, so that the stack has n rows
        used[j] = entries.hi[j] == 0
    while first < m:
        used[0], end = True, first  # a leaf of zeros needs a column too
        while True:  # take groups until the leaf is tall enough for their columns
            cols = 0
            for j in range(n):
                used[j] |= groups.uses[group * n + j]
                cols += used[j]
            end = max(end, first + height_for(cols))  # more columns can ask for fewer rows
            end = end if end + max(n, height_for(cols) // 2) <= m else m
            if end <= groups.end[group]:
                break
            group += 1
        columns, cols = indices(arena, cols), 0
        for j in range(n):
            if used[j]:
                columns[cols], used[j] = j, False
                cols += 1
        add_leaf(out, first, end, cols, columns)
        work += <double>(end - first) * cols * cols
        first = end
    return out.count > 1 and work < 0.6 * m * n * n


cdef inline void fetch_row(Source* source, index later, index sooner) noexcept nogil:
    """Sorted rows lie far apart. Fetch where one starts, and the entries of one before it."""
    cdef Packed row = packed_row(source, sooner)
    prefetch(packed_row(source, later).start)
    prefetch(row.column + row.start[0])
    prefetch(row.column + row.start[1])
    prefetch(row.value + row.start[0])
    prefetch(row.value + row.start[1])


cdef void load_leaf(Source* source, Forest* forest, Leaf* leaf, index* place,
                    Mat out) noexcept nogil:
    """The leaf's columns of sqrt(W) X, then sqrt(W) Y. `place` is scratch, one for each column."""
    cdef index i, j, a
    cdef const double* scale = source.scale
    cdef bint unscaled = scale != NULL and source.kind == SPARSE
    cdef double root
    cdef Packed row
    if forest.order == NULL:
        load_weighted(source, leaf.first, out)
        return
    cdef const index* order = forest.order + leaf.first
    for j in range(leaf.cols):
        place[leaf.columns[j]] = j
    clear(out)
    for i in range(leaf.rows):
        fetch_row(source, order[min(i + 16, leaf.rows - 1)], order[min(i + 8, leaf.rows - 1)])
        row = packed_row(source, order[i])
        root = sqrt(source.weights[order[i]]) if source.weights else 1
        for a in range(row.start[0], row.start[1]):
            j = row.column[a]
            put(out, i, place[j], row.value[a] * (scale[j] if unscaled else 1) * root)
        for j in range(source.targets.cols):
            put(out, i, leaf.cols + j, get(source.targets, order[i], j)
                * (source.target_scale[j] if source.target_scale else 1) * root)
