"""Sweeps of rotations on neighbouring columns, noted down and applied many sweeps at a time.

A few rows then take them all while they stay in cache. Each rotation is a fast one (Gentleman):
its cosine goes into a scale for each column, which leaves (x, y) <- (x + a y, y - b x).
"""

from pinvkit._core.base.arena cimport doubles, empty, zeros
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport scale_columns
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport cols_of, round_up, rows_of

cdef double LEAST_SCALE = 1e-80  # one more sweep cannot then underflow

cdef struct Overlap:
    Log* u
    Log* v
    Task meanwhile
    void* context


cdef int start_log(Arena* arena, index rows, index cols, Log* out) except -1 nogil:
    """The vectors start as zeros. With no rows, nothing is noted."""
    cdef index j
    zeros(arena, &out.vectors, round_up(rows, 4 * simd.lanes), cols)
    empty(arena, &out.noted.steps, 2 * cols, LOGGED)
    empty(arena, &out.applied.steps, 2 * cols, LOGGED)
    out.scale, out.noted.sweeps, out.behind, out.shrunk = doubles(arena, cols), 0, False, False
    for j in range(cols):
        out.scale[j] = 1
    return 0


cdef void end_sweep(Log* log, index first, index last) noexcept nogil:
    cdef index j
    log.noted.first[log.noted.sweeps], log.noted.last[log.noted.sweeps] = first, last
    log.noted.sweeps, log.behind = log.noted.sweeps + 1, True
    for j in range(first, last + 1):
        log.shrunk |= fabs(log.scale[j]) < LEAST_SCALE


cdef void rotate_strip(void* context, index strip, int seat) noexcept nogil:
    """In waves: each sweep stays one column behind the sweep before it."""
    cdef Log* log = <Log*>context
    cdef Batch* batch = &log.applied
    cdef Mat a = rows_of(log.vectors, strip * 4 * simd.lanes, 4 * simd.lanes)
    cdef index wave = 0, first, last, k
    while wave < a.cols + batch.sweeps:
        for k in range(batch.sweeps):
            first, last = max(wave - k, batch.first[k]), min(wave + tuning.strip - k, batch.last[k])
            if first < last:
                simd.rotate_neighbours(cols_of(a, first, last - first + 1),
                                       at(batch.steps, 2 * first, k))
        wave += tuning.strip


cdef inline index strips_of(Log* log) noexcept nogil:
    return log.vectors.rows // (4 * simd.lanes)


cdef double hand_over(Log* log) noexcept nogil:
    """Make what was noted the batch to apply, and return the work in it."""
    log.noted, log.applied = log.applied, log.noted
    log.noted.sweeps = 0
    return 2.0 * log.vectors.rows * log.vectors.cols * log.applied.sweeps


cdef void settle(Log* log) noexcept nogil:
    """Bring the vectors up to date, at their true scale."""
    cdef index j
    if log.behind:
        parallel_for(strips_of(log), threads_for(hand_over(log)), rotate_strip, log)
        scale_columns(log.vectors, log.scale, log.vectors)
        for j in range(log.vectors.cols):
            log.scale[j] = 1
    log.behind = log.shrunk = False


cdef void take_part(void* context, index piece, int seat) noexcept nogil:
    cdef Overlap* both = <Overlap*>context
    if piece == 0:
        both.meanwhile(both.context, 0, seat)
    elif piece <= strips_of(both.u):
        rotate_strip(both.u, piece - 1, seat)
    else:
        rotate_strip(both.v, piece - 1 - strips_of(both.u), seat)


cdef void catch_up(Log* u, Log* v, Task meanwhile, void* context) noexcept nogil:
    """Apply what two logs have noted, while `meanwhile` notes more on one of the threads."""
    cdef Overlap both = Overlap(u, v, meanwhile, context)
    if u.shrunk or v.shrunk:
        settle(u)
        settle(v)
    parallel_for(1 + strips_of(u) + strips_of(v), threads_for(hand_over(u) + hand_over(v)),
                 take_part, &both)
