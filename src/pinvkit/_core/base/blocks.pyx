"""One pass over the rows of a source, block by block, on all threads.

A block that is mostly zeros is packed, and kept for later passes while there is room. Each part of
the rows has its own totals, which are merged in order, so the bits do not depend on timing.
"""

from libc.limits cimport INT_MAX
from libc.stdlib cimport llabs
from libc.string cimport memset

from pinvkit._core.base.arena cimport doubles, empty, take
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, plus
from pinvkit._core.base.source cimport FLOAT64, SPARSE, load_rows, view_rows
from pinvkit._core.base.threads cimport interrupted, parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport PAD, by_columns, by_rows, nothing, round_up

cdef enum:
    SPARSE_ONE_IN = 4  # packed rows win while at most one entry in this many is non-zero
    FEWEST_COLUMNS = 20  # and with fewer columns than this they never do
    SHORT = 2048  # so many rows of those fit in cache
    SAMPLE_ROWS = 16
    ENTRY_BYTES = 12
    MOST_STORED = 1 << 29  # bytes; a memory map may be far larger than memory

cdef struct Run:
    Source* source
    Pass* task
    index height, blocks, parts, period
    index size, dense_size, packed_size, seat_size
    double* totals
    double* seats


cdef index block_height(Source* source) noexcept nogil:
    return max(1, min(tuning.block_rows, source.rows))


cdef inline index count_blocks(Source* source) noexcept nogil:
    return (source.rows + block_height(source) - 1) // block_height(source)


cdef inline index packed_bytes(index rows, index count) noexcept nogil:
    return round_up((rows + 1) * sizeof(index) + count * ENTRY_BYTES, 64)


cdef inline index slot_bytes(Source* source) noexcept nogil:
    return packed_bytes(block_height(source), source.slot + source.cols)


cdef inline Packed packed_in(void* memory, index rows, index count) noexcept nogil:
    cdef index* start = <index*>memory
    cdef double* value = <double*>(start + rows + 1)
    return Packed(rows, start, <int*>(value + count), value)


cdef int choose_packing(Arena* arena, Source* source) except -1 nogil:
    """Decide from a few rows whether packing is worth trying, and make room for the result."""
    cdef index i, j, count = 0, n = source.cols, samples = min(source.rows, SAMPLE_ROWS)
    cdef index height = block_height(source), room
    cdef Mat turned
    if source.sampled:
        return 0
    source.sampled = True
    if source.kind == SPARSE:
        source.packs = source.sparse.start[source.rows] * SPARSE_ONE_IN <= source.rows * n
        return 0
    if n < FEWEST_COLUMNS and source.rs != 1 and source.rows <= SHORT and not source.scale:
        empty(arena, &turned, source.rows, n)  # short rows suit no vector loop, in any pass
        load_rows(source, 0, turned)
        source.data, source.kind, source.rs, source.cs = turned.p, FLOAT64, 1, turned.cs
        source.imaginary = 0
    if n < FEWEST_COLUMNS or n > INT_MAX or samples == 0:
        return 0
    cdef double* row = doubles(arena, n)
    for i in range(samples):
        load_rows(source, (2 * i + 1) * source.rows // (2 * samples), by_rows(row, 1, n))
        for j in range(n):
            count += row[j] != 0
    source.packs = count * SPARSE_ONE_IN <= samples * n
    if source.packs:
        # Each block has a slot: 7/32 of its size at most, so that a solver stays in a quarter.
        room = min(max(source.rows * n * 7 // 4, 1 << 20), MOST_STORED) // count_blocks(source)
        source.slot = min(height * (count + count // 4 + samples) // samples,
                          height * n // SPARSE_ONE_IN, (room - 8 * height) // ENTRY_BYTES - n)
        if 4 * source.slot * samples < 3 * height * count:  # few blocks would fit
            source.slot = 0
        if source.slot > 0:
            source.store = <char*>take(arena, count_blocks(source) * slot_bytes(source))
        source.cache = <Packed*>take(arena, count_blocks(source) * sizeof(Packed))
        forget_packed_rows(source)
    return 0


cdef void forget_packed_rows(Source* source) noexcept nogil:
    if source.cache:
        memset(source.cache, 0, count_blocks(source) * sizeof(Packed))


cdef bint pack_block(Source* source, index number, void* scratch, Block* block) noexcept nogil:
    """Pack into the block's slot, where it stays for later passes, or failing that into scratch."""
    cdef index n = source.cols, limit = block.rows * n // SPARSE_ONE_IN
    cdef index slot = min(source.slot, limit)
    if slot > 0 and source.cache[number].rows == 0:
        source.cache[number].rows = block.rows  # tried
        block.packed = packed_in(source.store + number * slot_bytes(source), block.rows, slot + n)
        if simd.pack(block.dense, block.packed, slot):
            source.cache[number] = block.packed
            return True
    block.packed = packed_in(scratch, block.rows, limit + n)
    return simd.pack(block.dense, block.packed, limit)


cdef void fetch_sparse(Source* source, Block* block, double* scratch) noexcept nogil:
    cdef Packed rows = source.sparse
    cdef index a, first = rows.start[block.first]
    block.packed = Packed(block.rows, rows.start + block.first, rows.column, rows.value)
    if source.scale:
        for a in range(first, rows.start[block.first + block.rows]):
            scratch[a - first] = rows.value[a] * source.scale[rows.column[a]]
        block.packed.value = scratch - first


cdef inline bint view_block(Source* source, index first, index rows, Mat* out) noexcept nogil:
    """Whether the user's memory serves as it is. Packing reads along rows, if they fill vectors."""
    return view_rows(source, first, rows, out) and (
        out.cs == 1 if source.packs else out.rs == 1 or source.cols >= simd.lanes
    )


cdef void fetch(Run* run, index number, double* scratch, Block* block) noexcept nogil:
    cdef Source* source = run.source
    cdef index n = source.cols, after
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
    if not view_block(source, block.first, block.rows, &block.dense):
        if (llabs(source.rs) < llabs(source.cs) or n < simd.lanes) and not source.packs:
            block.dense = by_columns(scratch, block.rows, n)
        else:
            block.dense = by_rows(scratch, block.rows, n)
        load_rows(source, block.first, block.dense)
    if source.packs:
        block.is_packed = pack_block(source, number, scratch + run.dense_size, block)
        after = block.first + block.rows
        if not view_block(source, after, min(run.height, source.rows - after), &block.ahead):
            block.ahead = nothing()


cdef void run_part(void* context, index part, int seat) noexcept nogil:
    cdef Run* run = <Run*>context
    cdef double* scratch = run.seats + seat * run.seat_size
    cdef index number, first = run.blocks * part // run.parts
    cdef Block block
    block.scratch = scratch + run.dense_size + run.packed_size
    block.hi = run.totals + 2 * part * run.size
    block.lo = block.hi + run.size
    memset(block.hi, 0, 2 * run.size * sizeof(double))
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


cdef bint is_all_packed(Source* source) noexcept nogil:
    """Whether no block will be read in dense form."""
    cdef index number
    for number in range(count_blocks(source) if source.cache else 0):
        if source.cache[number].start == NULL:
            return False
    return source.packs


cdef index dense_room(Source* source, index height) noexcept nogil:
    """The doubles that fetch needs for one block, before it is packed."""
    cdef index number, end, most = 0
    cdef const index* start = source.sparse.start
    cdef Mat view
    if source.kind == SPARSE and source.packs:
        for number in range(count_blocks(source) if source.scale else 0):
            end = min((number + 1) * height, source.rows)
            most = max(most, start[end] - start[number * height])
        return most
    if is_all_packed(source) or view_block(source, 0, 0, &view):
        return 0
    return height * source.cols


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
    if run.blocks < 2 * threads or (not source.packs and 4 * run.size > entries):
        run.parts = threads = 1  # the products inside a block can still use the threads
    elif threads == 1 or 400 * run.size > entries:
        run.parts = threads
    else:
        run.parts = min(run.blocks, 4 * threads)
    run.dense_size = round_up(dense_room(source, run.height), PAD)
    run.packed_size = 0
    if source.cache and not is_all_packed(source):
        run.packed_size = packed_bytes(run.height, run.height * n // SPARSE_ONE_IN + n) // 8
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
