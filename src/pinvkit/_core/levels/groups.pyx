"""The other factors' levels, grouped by the level of the widest factor: a counting sort.

With Z = [D F] and D the widest factor, this is the sparse matrix D'W F. The numeric columns stay
where they are. Groups are ordered by size, so that the processor foresees where each loop ends.
"""

from libc.string cimport memset
from numpy cimport ndarray

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted
from pinvkit._core.levels.views cimport QUAD, integers, parts_for, reals

import numpy as np

cdef enum:
    LARGE_GROUP = 64  # from this size on, one missed branch in a group does not matter
    SPARE = 32  # entries after a thread's array, which keep the next thread's off its cache lines
    BATCH = 128  # groups whose effects are held on the stack at a time

cdef struct Sort:
    Grouped out
    index rows, parts, levels
    int** codes
    int* offsets
    double* weights
    int* places  # for each part and group: its count of rows, and then where its next row goes

cdef struct Sweep:
    Grouped* rows
    const double* x
    Mat sums, effects
    double* out
    index parts


cdef void place_groups(Sort* s) noexcept nogil:
    cdef int first[LARGE_GROUP + 2]
    cdef int* sizes = s.out.start + 1  # borrowed until the order is known
    cdef index g, part, place = 0
    cdef int* count
    memset(first, 0, sizeof(first))
    for g in range(s.out.groups):
        sizes[g] = 0
        for part in range(s.parts):
            sizes[g] += s.places[part * s.levels + g]
        sizes[g] = min(sizes[g], <int>LARGE_GROUP)
        first[sizes[g] + 1] += 1
    for g in range(LARGE_GROUP):
        first[g + 1] += first[g]
    for g in range(s.out.groups):
        s.out.order[first[sizes[g]]] = g
        first[sizes[g]] += 1
    s.out.start[0] = 0
    for g in range(s.out.groups):
        for part in range(s.parts):
            count = s.places + part * s.levels + s.out.order[g]
            count[0], place = place, place + count[0]
        s.out.start[g + 1] = place


cdef void sort_part(void* context, index part, int seat) noexcept nogil:
    cdef Sort s = (<Sort*>context)[0]
    cdef int* places = s.places + part * s.levels
    cdef int* widest = s.codes[0]
    cdef index i, f, place
    for i in range(s.rows * part // s.parts, s.rows * (part + 1) // s.parts):
        if s.weights and not s.weights[i] > 0:
            continue
        place = places[widest[i]]
        places[widest[i]] += 1
        for f in range(s.out.width):
            s.out.levels[place * s.out.width + f] = (
                s.codes[f + 1][i] + s.offsets[f + 1] - s.out.groups
            )
        if s.weights:
            s.out.weights[place] = s.weights[i]


class Groups:
    """All that the Schur complement needs of a Design. With one factor, it holds no rows."""

    def __init__(self, design):
        self.offsets, self.totals, self.live = design.offsets, design.totals, design.live
        self.rows, self.width = design.rows, len(design.codes) - 1
        self.count = int(design.offsets[1])
        self.others = design.levels - self.count
        self.order = self.start = self.levels = self.weights = None
        if not self.width:
            return
        self.order, self.start = np.empty(self.count, np.intc), np.empty(self.count + 1, np.intc)
        weighted = design.weights is not None
        counted = int(design.counts[:, :self.count].sum()) if weighted else self.rows
        self.levels = np.empty((counted, self.width), np.intc)
        self.weights = np.empty(counted) if weighted else None
        cdef ndarray codes = np.array([<size_t>integers(c) for c in design.codes], np.uintp)
        places = design.counts.copy()
        cdef Sort s
        view_groups(self, None, &s.out)
        s.rows, s.parts, s.levels = self.rows, len(places), design.levels
        s.codes, s.offsets = <int**>codes.data, integers(self.offsets)
        s.weights, s.places = reals(design.weights), integers(places)
        with nogil:
            place_groups(&s)
            parallel_for(s.parts, s.parts, sort_part, &s)
            stop_if_interrupted()


cdef int view_groups(object groups, object inverse, Grouped* out) except -1:
    out[0] = Grouped(groups.count, groups.width, groups.others, integers(groups.order),
                     integers(groups.start), integers(groups.levels), reals(groups.weights),
                     reals(inverse))
    return 0


cdef index first_group(Grouped* rows, index part, index parts) noexcept nogil:
    """Where a part starts, if the parts are to have like numbers of rows and groups."""
    cdef index goal = (rows.start[rows.groups] + rows.groups) * part // parts
    cdef index low = 0, high = rows.groups, middle
    while low < high:
        middle = (low + high) // 2
        if rows.start[middle] + middle < goal:
            low = middle + 1
        else:
            high = middle
    return low


cdef int sweep_parts(Grouped* rows) noexcept nogil:
    return parts_for(rows.start[rows.groups], rows.width, rows.others)


cdef void sweep_part(void* context, index part, int seat) noexcept nogil:
    cdef Sweep s = (<Sweep*>context)[0]
    cdef Grouped* rows = s.rows
    cdef index first = first_group(rows, part, s.parts), last = first_group(rows, part + 1, s.parts)
    cdef index count, g, lane
    cdef double batch[QUAD * BATCH]
    cdef double* effects = batch if s.sums.p or s.effects.p else NULL
    cdef double* out = s.out + part * QUAD * rows.others if s.out else NULL
    if out:
        memset(out, 0, QUAD * rows.others * sizeof(double))
    while first < last:
        count = min(last - first, <index>BATCH)
        if effects:
            memset(batch, 0, sizeof(batch))
        for lane in range(s.sums.cols):
            for g in range(count):
                batch[QUAD * g + lane] = s.sums.p[lane * s.sums.cs + rows.order[first + g]]
        simd.sweep_groups(count, rows.start + first, rows.levels, rows.width, rows.weights,
                          rows.inverse + first, s.x, effects, out)
        for lane in range(s.effects.cols):
            for g in range(count):
                s.effects.p[lane * s.effects.cs + rows.order[first + g]] = batch[QUAD * g + lane]
        first += count


cdef void sweep(Grouped* rows, const double* x, Mat sums, Mat effects, double* out) noexcept nogil:
    """effects = inv(D'W D) (sums - D'W F x), and out = F'W (F x + D effects).

    Any may be absent. x and out hold a quad for each level, and out has room for sweep_parts.
    """
    cdef Sweep s = Sweep(rows, x, sums, effects, out, sweep_parts(rows))
    cdef index part, size = QUAD * rows.others
    parallel_for(s.parts, s.parts, sweep_part, &s)
    for part in range(1, s.parts if out else 0):
        simd.axpy(size, 1, out + part * size, out)


cdef list new_star(Star* star, index levels):
    """Return the arrays that must stay alive."""
    arrays = [np.empty(levels + 1 + SPARE, np.intc), np.zeros(levels + SPARE)]
    star[0] = Star(0, integers(arrays[0]), reals(arrays[1]))
    return arrays


cdef void add_to_star(Star* star, int level, double weight) noexcept nogil:
    star.levels[star.count] = level
    star.count += (star.weight[level] == 0) & (weight > 0)  # `and` would be a branch to mispredict
    star.weight[level] += weight


cdef void empty_star(Star* star) noexcept nogil:
    cdef index i
    for i in range(star.count):
        star.weight[star.levels[i]] = 0
    star.count = 0


cdef double gather_star(Grouped* rows, index g, index first, index last, Star* star) noexcept nogil:
    """The star of group g among the factors from `first` up to `last`. Return its weight."""
    cdef index i, f
    cdef double weight, total = 0
    empty_star(star)
    cdef Star own = star[0]  # local copies can stay in registers
    cdef Grouped r = rows[0]
    for f in range(first, last):
        total = 0
        for i in range(r.start[g], r.start[g + 1]):
            weight = r.weights[i] if r.weights else 1
            total += weight
            add_to_star(&own, r.levels[i * r.width + f], weight)
    star.count = own.count
    return total
