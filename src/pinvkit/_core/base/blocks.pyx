"""One pass over the rows of a source, block by block, on all threads.

Each part of the rows has its own totals, merged in order, so the bits do not depend on timing.
"""

from libc.stdlib cimport llabs

from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, plus
from pinvkit._core.base.matrix cimport clear
from pinvkit._core.base.packing cimport (
    block_height, choose_packing, count_blocks, is_all_packed, most_entries, pack_block,
    packing_scratch,
)
from pinvkit._core.base.source cimport SPARSE, load_rows, view_rows
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.view cimport PAD, by_columns, by_rows, cols_of, nothing, round_up

cdef struct Run:
    Source* source
    Pass* task
    index height, blocks, parts, period
    index size, dense_size, packed_size, seat_size
    double* totals
    double* seats


cdef void fetch_sparse(Source* source, Block* block, double* scratch) noexcept nogil:
    cdef Packed rows = source.sparse
    cdef index a, first = rows.start[block.first]
    block.packed = Packed(block.rows, rows.start + block.first, rows.column, rows.value)
    if source.scale:
        for a in range(first, rows.start[block.first + block.rows]):
            scratch[a - first] = rows.value[a] * source.scale[rows.column[a]]
        block.packed.value = scratch - first


cdef inline bint view_block(Source* source, Pass* task, index first, index rows,
                            Mat* out) noexcept nogil:
    """Whether the user's memory serves as it is. Packing reads along rows, if they fill vectors."""
    return view_rows(source, first, rows, out) and (
        out.cs == 1 if source.packs or task.along_rows else out.rs == 1 or source.cols >= simd.lanes
    )


cdef void fetch(Run* run, index number, double* scratch, Block* block) noexcept nogil:
    cdef Source* source = run.source
    cdef index n = source.cols
    block.first = number * run.height
    block.rows = min(run.height, source.rows - block.first)
    block.weights = source.weights + block.first if source.weights else NULL
    block.is_packed, block.ahead = source.packs, nothing()
    if source.packs and source.kind == SPARSE:
        fetch_sparse(source, block, scratch)
        return
    if source.packs and source.cache[number].start:
        block.packed = source.cache[number]
        return
    cdef bint in_place = view_block(source, run.task, block.first, block.rows, &block.dense)
    if not in_place:
        block.dense = cols_of(by_rows(scratch, block.rows, round_up(n, PAD)), 0, n)
        if not (source.packs or run.task.along_rows) and (llabs(source.rs) < llabs(source.cs)
                                                          or n < simd.lanes):
            block.dense = by_columns(scratch, block.rows, n)
        load_rows(source, block.first, block.dense)
    if source.packs:
        scratch += run.dense_size
        block.is_packed = pack_block(source, number, block.dense, scratch, &block.packed)
        if in_place:  # the second half of the next block
            block.ahead = by_rows(block.dense.p + 3 * block.rows * block.dense.rs // 2, block.rows,
                                  (n + 1) // 2)


cdef void run_part(void* context, index part, int seat) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef double* scratch = run.seats + seat * run.seat_size
    cdef index number, first = run.blocks * part // run.parts
    cdef Block block
    block.scratch = scratch + run.dense_size + run.packed_size
    block.hi = run.totals + 2 * part * run.size
    block.lo = block.hi + run.size
    clear(by_columns(block.hi, run.size, 2))
    for number in range(first, run.blocks * (part + 1) // run.parts):
        if number > first and run.task.merge == ADD and (number - first) % run.period == 0:
            if not (run.task.fold and run.task.fold(run.source, &block)):
                simd.fold(run.size, block.hi, block.lo)
        if interrupted():
            return
        fetch(run, number, scratch, &block)
        run.task.visit(run.task.context, run.source, &block)


cdef void add_totals(index size, double* hi, double* lo, const double* more_hi,
                     const double* more_lo) noexcept nogil:
    """Add one double-double array to another."""
    cdef index i
    cdef Long total
    for i in range(size):
        total = plus(Long(hi[i], lo[i]), Long(more_hi[i], more_lo[i]))
        hi[i], lo[i] = total.hi, total.lo


cdef index dense_room(Source* source, Pass* task, index height) noexcept nogil:
    """The doubles that fetch needs for one block, before it is packed."""
    cdef Mat view
    if source.kind == SPARSE and source.packs:
        return most_entries(source) if source.scale else 0
    if is_all_packed(source) or view_block(source, task, 0, 0, &view):
        return 0
    return height * round_up(source.cols, PAD)


cdef int run_pass(Arena* arena, Source* source, Pass* task) except -1 nogil:
    """Visit every block. A visit adds to block.lo, or to both halves; or it raises block.hi."""
    choose_packing(arena, source)
    cdef index n = source.cols, part, i
    cdef double entries = <double>source.rows * n
    if source.kind == SPARSE and source.packs:
        entries = 4 * source.sparse.start[source.rows]
    cdef int threads = threads_for(entries * task.work)
    cdef Run run
    run.source, run.task = source, task
    run.height, run.blocks = block_height(source), count_blocks(source)
    run.size = round_up(task.size, PAD)
    # Rounding errors grow with the terms summed between folds, and folding costs a read of the
    # totals, so large totals are folded less often.
    run.period = 1 + run.size // (16 * max(n, 1) * (2 if source.packs else 4))
    cdef bint few_rows = run.blocks < 2 * threads or 4 * run.size > entries
    if few_rows and task.by_products and not source.packs:
        run.parts = threads = 1
    elif threads == 1 or 400 * run.size > entries:
        run.parts = threads = min(threads, run.blocks)
    else:
        run.parts = min(run.blocks, 4 * threads)
    run.dense_size = round_up(dense_room(source, task, run.height), PAD)
    run.packed_size = packing_scratch(source)
    run.seat_size = run.dense_size + run.packed_size + round_up(task.scratch, PAD)
    if not is_all_packed(source):
        run.seat_size += round_up(task.dense_scratch, PAD)
    run.seats = doubles(arena, threads * run.seat_size)
    run.totals = doubles(arena, 2 * run.parts * run.size)
    parallel_for(run.parts, threads, run_part, &run)
    stop_if_interrupted()

    task.hi, task.lo = run.totals, run.totals + run.size
    cdef double* more
    for part in range(1, run.parts):
        more = run.totals + 2 * part * run.size
        if task.merge == ADD:
            add_totals(run.size, task.hi, task.lo, more, more + run.size)
        else:
            for i in range(run.size):
                task.hi[i] = max(task.hi[i], more[i])
    if task.merge == ADD and run.parts == 1:
        simd.fold(run.size, task.hi, task.lo)
    return 0
