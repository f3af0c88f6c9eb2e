"""Blocks of dense rows that are mostly zeros are packed, and kept for the later passes."""

from libc.limits cimport INT_MAX
from libc.string cimport memset

from pinvkit._core.base.arena cimport doubles, empty, take
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.source cimport FLOAT64, REMOTE, SPARSE, load_rows
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport by_rows, nothing, round_up

cdef enum:
    SPARSE_ONE_IN = 4  # packed rows win while at most one entry in this many is non-zero
    FEWEST_COLUMNS = 20  # and with fewer columns than this they never do
    SHORT = 2048  # so many rows of those fit in cache
    SQUARISH = 4  # with at most so many rows a column, a copy costs only a few Gram matrices
    CACHED = 1 << 20  # and a copy of so many entries stays in cache
    SAMPLE_ROWS = 16
    ENTRY_BYTES = 12
    MOST_STORED = 1 << 29  # bytes; a memory map may be far larger than memory


cdef index block_height(Source* source) noexcept nogil:
    return max(1, min(tuning.block_rows, source.rows))


cdef index count_blocks(Source* source) noexcept nogil:
    return (source.rows + block_height(source) - 1) // block_height(source)


cdef index most_entries(Source* source) noexcept nogil:
    """In any block of a sparse source."""
    cdef index height = block_height(source), most = 0, number
    cdef const index* start = source.sparse.start
    for number in range(count_blocks(source)):
        most = max(most, start[min((number + 1) * height, source.rows)] - start[number * height])
    return most


cdef index packed_bytes(index rows, index count) noexcept nogil:
    return round_up((rows + 1) * sizeof(index) + count * ENTRY_BYTES, 64)


cdef inline index slot_bytes(Source* source) noexcept nogil:
    return packed_bytes(block_height(source), source.slot + source.cols)


cdef inline Packed packed_in(void* memory, index rows, index count) noexcept nogil:
    cdef index* start = <index*>memory
    cdef double* value = <double*>(start + rows + 1)
    return Packed(rows, start, <int*>(value + count), value)


cdef int choose_head(Arena* arena, const char* seen, index n, index samples,
                     Head* out) except -1 nogil:
    cdef index j, size = round_up(n, 64) // 8
    out.columns = <int*>take(arena, n * sizeof(int))
    out.bits = <unsigned long long*>memset(take(arena, size), 0, size)
    for j in range(n):
        if 2 * seen[j] > samples:
            out.columns[out.count] = <int>j
            out.bits[j // 64] |= 1ULL << j % 64
            out.count += 1
    out.place = <int*>take(arena, n * sizeof(int))
    for j in range(n):
        out.place[j] = <int>out.count
    for j in range(out.count):
        out.place[out.columns[j]] = <int>j
    return 0


cdef inline index sampled_row(Source* source, index i, index samples) noexcept nogil:
    return (2 * i + 1) * source.rows // (2 * samples)


cdef int choose_sparse(Arena* arena, Source* source, index samples) except -1 nogil:
    cdef Packed rows = source.sparse
    cdef index n = source.cols, i, a
    source.packs = rows.start[source.rows] * SPARSE_ONE_IN <= source.rows * n
    if not source.packs or n > source.rows:  # wide rows never meet a Gram matrix
        return 0
    cdef char* seen = <char*>memset(take(arena, n), 0, n)
    for i in range(samples):
        i = sampled_row(source, i, samples)
        for a in range(rows.start[i], rows.start[i + 1]):
            seen[rows.column[a]] += 1
    return choose_head(arena, seen, n, samples, &source.head)


cdef int choose_packing(Arena* arena, Source* source) except -1 nogil:
    """Decide from a few rows whether packing is worth trying, and make room for the result."""
    cdef index i, j, count = 0, n = source.cols, samples = min(source.rows, SAMPLE_ROWS)
    cdef index height = block_height(source), room
    cdef Mat turned
    if source.sampled or source.kind == REMOTE:
        return 0
    source.sampled = True
    if source.kind == SPARSE:
        return choose_sparse(arena, source, samples)
    # Short rows suit no vector loop, in any pass, and nor do the halves of complex numbers.
    if not source.scale and ((n < FEWEST_COLUMNS and source.rs != 1 and source.rows <= SHORT)
                             or (source.imaginary and n <= source.rows
                                 and source.rows <= max(SQUARISH * n, CACHED // n))):
        empty(arena, &turned, source.rows, n)
        load_rows(source, 0, turned)
        source.data, source.kind, source.rs, source.cs = turned.p, FLOAT64, 1, turned.cs
        source.imaginary = 0
    if n < FEWEST_COLUMNS or n > INT_MAX or samples == 0:
        return 0
    cdef double* row = doubles(arena, n)
    cdef char* seen = <char*>memset(take(arena, n), 0, n)
    for i in range(samples):
        load_rows(source, sampled_row(source, i, samples), by_rows(row, 1, n))
        for j in range(n):
            seen[j] += row[j] != 0
            count += row[j] != 0
    source.packs = count * SPARSE_ONE_IN <= samples * n
    if source.packs:
        choose_head(arena, seen, n, samples, &source.head)
        # Each block has a slot: a fifth of its size at most, so that a solver stays in a quarter.
        room = min(max(source.rows * n * 8 // 5, 1 << 20), MOST_STORED) // count_blocks(source)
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


cdef Source unread(Source* source) noexcept nogil:
    """The same rows, without their targets or anything that passes over them have learnt."""
    cdef Source out = source[0]
    out.scale = out.target_scale = NULL
    out.sampled = out.packs = False
    out.head.count, out.cache, out.store, out.slot, out.targets = 0, NULL, NULL, 0, nothing()
    return out


cdef bint pack_block(Source* source, index number, Mat dense, void* scratch,
                     Packed* out) noexcept nogil:
    """Pack into the block's slot, where it stays for later passes, or failing that into scratch."""
    cdef index n = source.cols, limit = dense.rows * n // SPARSE_ONE_IN
    cdef index slot = min(source.slot, limit)
    if slot > 0 and source.cache[number].rows == 0:
        source.cache[number].rows = dense.rows  # tried
        out[0] = packed_in(source.store + number * slot_bytes(source), dense.rows, slot + n)
        if simd.pack(dense, source.head, out[0], slot):
            source.cache[number] = out[0]
            return True
    out[0] = packed_in(scratch, dense.rows, limit + n)
    return simd.pack(dense, source.head, out[0], limit)


cdef bint is_all_packed(Source* source) noexcept nogil:
    """Whether no block will be read in dense form."""
    cdef index number
    for number in range(count_blocks(source) if source.cache else 0):
        if source.cache[number].start == NULL:
            return False
    return source.packs


cdef Packed packed_row(Source* source, index i) noexcept nogil:
    """One row, once is_all_packed. A sparse source's values do not yet have its scale."""
    cdef index height = block_height(source)
    cdef Packed rows = source.sparse if source.kind == SPARSE else source.cache[i // height]
    rows.rows = 1
    rows.start += i if source.kind == SPARSE else i % height
    return rows


cdef void take_head(Packed x, Head head, Mat out) noexcept nogil:
    """Copy the head of rows that were packed here."""
    cdef index i, j
    cdef const double* row
    for i in range(x.rows):
        row = x.value + x.start[i]
        for j in range(head.count):
            out.p[j * out.cs + i] = row[j]


cdef Packed split_head(Packed x, Head head, Mat out, void* scratch) noexcept nogil:
    """Move the head of sparse rows to `out`, which is zero and has a spare column; return the rest.

    Each entry is written to both places, which costs less than a branch.
    """
    cdef Packed rest = packed_in(scratch, x.rows, x.start[x.rows] - x.start[0])
    cdef index count = 0, i, a, place
    for i in range(x.rows):
        rest.start[i] = count
        for a in range(x.start[i], x.start[i + 1]):
            place = head.place[x.column[a]]
            rest.column[count] = x.column[a]
            rest.value[count] = out.p[place * out.cs + i] = x.value[a]
            count += place == head.count
    rest.start[x.rows] = count
    return rest


cdef index packing_scratch(Source* source) noexcept nogil:
    """The doubles that pack_block needs."""
    cdef index height = block_height(source), n = source.cols
    if source.cache == NULL or is_all_packed(source):
        return 0
    return packed_bytes(height, height * n // SPARSE_ONE_IN + n) // sizeof(double)
