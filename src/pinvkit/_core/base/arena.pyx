"""Scratch memory for one call: taken piece by piece, checked here, and given up all at once.

One block of the size that recent calls needed is kept for the next. Given back to malloc, it would
often go back to the system, and faulting it in again can take longer than the call itself.
"""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from libc.string cimport memset

from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport FULL, PAD, round_up

cdef extern from * nogil:
    """
    #include <sys/mman.h>
    #ifdef MADV_HUGEPAGE
    #define ask_for_huge_pages(p, size) madvise((void *)((size_t)(p) & -4096), size, MADV_HUGEPAGE)
    #else
    #define ask_for_huge_pages(p, size)
    #endif
    #define trade(place, value) __atomic_exchange_n(place, value, __ATOMIC_ACQ_REL)
    """
    index* trade(index** place, index* value)
    void ask_for_huge_pages(void* p, size_t size)

cdef enum:
    LINE = 64  # bytes in a cache line
    GAP = 512  # doubles in a page
    LARGE = 1 << 22  # a chunk this large holds one piece, in huge pages as in NumPy
    MOST_KEPT = 1 << 26

cdef index* kept = NULL  # the block, which starts with its size; NULL while a call has it


cdef int refuse(index size) except -1 with gil:
    raise MemoryError(f"pinvkit could not allocate {size / 2.0**20:,.0f} MiB of working memory")


cdef inline char* first_line(void* memory) noexcept nogil:
    return <char*>((<size_t>memory + LINE) & ~(<size_t>LINE - 1))


cdef char* add_chunk(Arena* arena, index size) except NULL nogil:
    cdef void** chunk = <void**>PyMem_RawMalloc(size + LINE)
    if chunk == NULL:
        refuse(size)
    if size >= LARGE:
        ask_for_huge_pages(chunk, size)
    chunk[0] = arena.chunks
    arena.chunks = chunk
    return first_line(chunk)


cdef void* take(Arena* arena, index size) except NULL nogil:
    """Uninitialised bytes that start on a cache line."""
    cdef index chunk
    if tuning.chunk_bytes == 0:
        return add_chunk(arena, size)
    size = round_up(max(size, 1), LINE)
    if arena.taken == 0:
        if arena.block == NULL:
            arena.block = trade(&kept, NULL)
        if arena.block:
            arena.free, arena.room = first_line(arena.block), arena.block[0]
    arena.taken += size
    if size > arena.room:
        if size >= LARGE:
            return add_chunk(arena, size)
        chunk = 4 * size if 4 * size >= LARGE else size + tuning.chunk_bytes
        arena.free = add_chunk(arena, chunk)
        arena.room = chunk
    arena.free += size
    arena.room -= size
    return arena.free - size


cdef double* doubles(Arena* arena, index count) except NULL nogil:
    return <double*>take(arena, count * sizeof(double))


cdef index* indices(Arena* arena, index count) except NULL nogil:
    """0, 1, ..., count - 1."""
    cdef index* order = <index*>take(arena, count * sizeof(index))
    cdef index i
    for i in range(count):
        order[i] = i
    return order


cdef int empty(Arena* arena, Mat* a, index rows, index cols) except -1 nogil:
    """A matrix stored by columns, each with room for a whole number of vectors."""
    cdef index step = round_up(max(rows, 1), PAD)
    if step % 64 == 0:  # such columns would all fall into the same few cache sets
        step += PAD
    a[0] = Mat(doubles(arena, step * cols), rows, cols, 1, step, FULL)
    return 0


cdef int zeros(Arena* arena, Mat* a, index rows, index cols) except -1 nogil:
    """As empty, with zeros in the matrix and in its padding."""
    empty(arena, a, rows, cols)
    memset(a.p, 0, a.cs * cols * sizeof(double))
    return 0


cdef int apart(Arena* arena, Mat* a, index rows, index cols, int threads) except -1 nogil:
    """As zeros, for columns that different threads run through again and again.

    The processor fetches on past the end of each, and would take the next from its owner.
    """
    zeros(arena, a, rows + (GAP if threads > 1 else 0), cols)
    a.rows = rows
    return 0


cdef int zero_pair(Arena* arena, Pair* a, index rows, index cols) except -1 nogil:
    zeros(arena, &a.hi, rows, cols)
    return zeros(arena, &a.lo, rows, cols)


cdef void free_chunks(Arena* arena, void* until) noexcept nogil:
    cdef void* chunk
    while arena.chunks != until:
        chunk = arena.chunks
        arena.chunks = (<void**>chunk)[0]
        PyMem_RawFree(chunk)


cdef void rewind(Arena* arena, Arena* earlier) noexcept nogil:
    """Give back all that was taken since `earlier` was copied from this arena."""
    free_chunks(arena, earlier.chunks)
    arena.free, arena.room, arena.most = earlier.free, earlier.room, max(arena.most, arena.taken)
    arena.taken = earlier.taken


cdef void release(Arena* arena) noexcept nogil:
    free_chunks(arena, NULL)
    cdef index wanted = min(max(arena.most, arena.taken), MOST_KEPT)
    if wanted > (arena.block[0] if arena.block else 0):
        PyMem_RawFree(arena.block)
        arena.block = <index*>PyMem_RawMalloc(wanted + LINE)  # if this fails, none is kept
        if arena.block:
            arena.block[0] = wanted
            if wanted >= LARGE:
                ask_for_huge_pages(arena.block, wanted)
    if arena.block:
        PyMem_RawFree(trade(&kept, arena.block))
    arena.block, arena.room, arena.taken, arena.most = NULL, 0, 0, 0
