"""Dependencies with exact zeros where a column takes no part, and changes of basis that keep them.

Two copies of a timestamp depend on each other with 1e-16 of a flag thrown in. In the user's units
that trace is the largest coefficient, so the least norm would follow it, and an equation show it.
"""

from libc.math cimport fabs, hypot
from libc.string cimport memcpy

from pinvkit._core.base.arena cimport doubles, empty, indices, rewind, zero_pair, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport (
    Long, add_to_entry, columns_of, entry, negative, part_of, reciprocal, set_entry, times,
)
from pinvkit._core.base.matrix cimport column_norms, copy, gather_columns, norm
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, by_columns, cols_of, get, lower, put
from pinvkit._core.factor.compact_wy cimport work_size
from pinvkit._core.factor.householder cimport factor, panel_width
from pinvkit._core.factor.triangular cimport solve_right

cdef int ATTEMPTS = 3  # at pruning, each with a bar 8 times lower
cdef index FEW_TERMS = 32  # so many are fitted again; with more, that would cost r^3 an equation
cdef double CANCELLED = 1e-6  # only a difference this much smaller than its terms can be noise


cdef int refit(Arena* arena, Mat r, const index* kept, Mat gap, Mat change) except -1 nogil:
    """Find the change on the kept columns of R that best closes the gap, and shrink it by that."""
    cdef index count = change.rows
    cdef Mat a, triangle, t
    empty(arena, &a, r.rows, count + 1)
    empty(arena, &triangle, count, count + 1)
    empty(arena, &t, panel_width(r.rows, count, False), count)
    gather_columns(r, kept, cols_of(a, 0, count))
    copy(gap, cols_of(a, count, 1))
    factor(a, triangle, t, doubles(arena, work_size(t, count + 1)))
    copy(cols_of(a, count, 1), gap)
    copy(cols_of(triangle, count, 1), change)
    solve_right(by_columns(change.p, 1, count), lower(T(cols_of(triangle, 0, count))))
    return 0


cdef int drop_terms(Arena* arena, Mat r, const double* sensitivity, double bar, double allowed,
                    Pair k) except -1 nogil:
    """Zero the terms that noise as long as `bar` could make, if the fit then moves as allowed."""
    cdef index* kept = indices(arena, r.rows)
    cdef index count = 0, found = 0, i
    cdef Mat dropped, gap, change
    zeros(arena, &dropped, r.rows, 1)
    for i in range(r.rows):
        if fabs(get(k.hi, i, 0)) > bar * sensitivity[i]:
            kept[count] = i
            count += 1
        elif get(k.hi, i, 0) != 0:
            put(dropped, i, 0, get(k.hi, i, 0))
            found += 1
    if found == 0:
        return True
    empty(arena, &gap, r.rows, 1)
    zeros(arena, &change, count, 1)
    gemm(1, r, dropped, 0, gap)
    if norm(gap) > allowed and 0 < count <= FEW_TERMS:
        refit(arena, r, kept, gap, change)
    if not norm(gap) <= allowed:
        return False
    for i in range(r.rows):
        if get(dropped, i, 0) != 0:
            set_entry(k, i, 0, Long(0, 0))
    for i in range(count):
        add_to_entry(k, kept[i], 0, Long(get(change, i, 0), 0))
    return True


cdef int prune(Arena* arena, Mat r, const double* sensitivity, double allowed,
               Pair k) except -1 nogil:
    """Drop the terms that one equation can do without. Its fit R k moves by `allowed` at most.

    A move of length 1 changes term i by up to sensitivity[i], the length of row i of inv(R).
    """
    cdef Arena start = arena[0]
    cdef double bar = allowed
    for _ in range(ATTEMPTS):
        if drop_terms(arena, r, sensitivity, bar, allowed, k):
            break
        bar /= 8
    rewind(arena, &start)
    return stop_if_interrupted()


cdef int new_tableau(Arena* arena, Pair k, Tableau* out) except -1 nogil:
    """A copy of K, with room for the rest, and no noise."""
    cdef index r = k.hi.rows, d = k.hi.cols
    cdef Mat noise
    zero_pair(arena, &out.k, d, r)
    zeros(arena, &noise, d, 1)
    out.k, out.noise = Pair(T(out.k.hi), T(out.k.lo)), noise.p
    out.order, out.sensitivity = indices(arena, r + d), doubles(arena, r)
    copy(k.hi, out.k.hi)
    copy(k.lo, out.k.lo)
    return 0


cdef int start_tableau(Arena* arena, Basis* basis, bint pruned, Tableau* out) except -1 nogil:
    """Unless it is `pruned`, no entry is ever taken for noise."""
    cdef index d = basis.nullity, j
    new_tableau(arena, basis.k, out)
    memcpy(out.order, basis.order, (basis.rank + d) * sizeof(index))
    memcpy(out.noise, basis.noise, pruned * d * sizeof(double))
    column_norms(T(basis.w), out.sensitivity)
    for j in range(d if pruned else 0):
        prune(arena, basis.r, out.sensitivity, out.noise[j], columns_of(out.k, j, 1))
    return 0


cdef void exchange(Tableau* t, index p, index q) noexcept nogil:
    """A Gauss-Jordan step: dependent column q takes the place of independent column p.

    Entries as large as the ratio of two units cancel here, so the arithmetic is double-double, and
    what is left of them is zeroed if it is within their noise.
    """
    cdef Pair k = t.k
    cdef index r = k.hi.rows, i, j
    cdef Long inverse = reciprocal(entry(k, p, q)), multiple
    for j in range(k.hi.cols):
        set_entry(k, p, j, inverse if j == q else times(entry(k, p, j), inverse))
        if j != q:
            t.noise[j] = hypot(t.noise[j], get(k.hi, p, j) * t.noise[q])
    t.noise[q] *= fabs(inverse.hi)
    for i in range(r):
        if i == p or get(k.hi, i, q) == 0:
            continue
        multiple = negative(entry(k, i, q))
        t.sensitivity[i] = hypot(t.sensitivity[i], multiple.hi * inverse.hi * t.sensitivity[p])
        set_entry(k, i, q, Long(0, 0))
        simd.add_row_multiple(multiple.hi, multiple.lo, part_of(k, p, 1), part_of(k, i, 1),
                              t.sensitivity[i], t.noise, CANCELLED)
    t.sensitivity[p] *= fabs(inverse.hi)
    t.order[p], t.order[r + q] = t.order[r + q], t.order[p]
