"""The dependent columns, written in terms of the independent ones."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt

from pinvkit._core.base.arena cimport doubles, empty, indices, release, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.double_double cimport Long, add_to_entry, set_entry
from pinvkit._core.base.matrix cimport (
    clear, copy, gather_columns, norm, scale_columns, scatter_columns, sum_of_squares,
)
from pinvkit._core.base.powers cimport exponent_of, power_of_two
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport (
    T, at, block, by_columns, cols_of, get, lower, put, round_up, rows_of, upper,
)
from pinvkit._core.factor.compact_wy cimport work_size
from pinvkit._core.factor.householder cimport factor, panel_width
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.triangular cimport invert_upper, solve_right
from pinvkit._core.simd.table cimport Pair

cdef double LIKE_UNITS = 16  # units within this ratio cannot magnify noise enough to matter


cdef int invert_basis(Arena* arena, Mat r, index* order, Basis* out) except -1 nogil:
    """Start a basis from the triangle of its columns."""
    out.rank, out.nullity, out.order, out.r = r.rows, 0, order, upper(r)
    out.exact = False
    empty(arena, &out.w, r.rows, r.rows)
    invert_upper(r, out.w)
    out.w = upper(out.w)
    return 0


cdef double null_length(Basis* basis, index j) noexcept nogil:
    """The length of the null vector [K; -I] e_j."""
    return sqrt(1 + sum_of_squares(cols_of(basis.k, j, 1)))


cdef int express_rest(Arena* arena, Mat r12, double residual, Basis* basis) except -1 nogil:
    """Solve R K = R12. `residual` bounds the part of X_F that lies outside the range of X_B."""
    cdef Mat transposed
    cdef index j
    zeros(arena, &transposed, round_up(r12.cols, simd.lanes), r12.rows)  # in whole vectors
    copy(T(r12), rows_of(transposed, 0, r12.cols))
    solve_right(transposed, lower(T(basis.r)))
    transposed = rows_of(transposed, 0, r12.cols)
    basis.k, basis.nullity, basis.noise = T(transposed), r12.cols, doubles(arena, r12.cols)
    zeros(arena, &basis.k_low, r12.rows, r12.cols)
    for j in range(basis.nullity):
        basis.noise[j] = residual + 32 * DBL_EPSILON * null_length(basis, j)
    return 0


cdef int split_triangle(Arena* arena, Mat r, index rank, index* order, double residual,
                        Basis* basis) except -1 nogil:
    """The basis that a pivoted R = [R11 R12] gives."""
    invert_basis(arena, block(r, 0, 0, rank, rank), order, basis)
    return express_rest(arena, block(r, 0, rank, rank, r.cols - rank), residual, basis)


cdef int favour_long_columns(Arena* arena, Basis* basis, const double* unit) except -1 nogil:
    """Choose B again if a dependent column is far longer, in the user's units, than one it needs.

    Two copies of a timestamp can each be written in flags. Only with one of them in B does their
    own dependency come out free of the flags' rounding errors.
    """
    cdef index r = basis.rank, n = r + basis.nullity, i, j
    cdef int least = exponent_of(unit[0]), most = least
    cdef double largest = 0, noise = 0
    for j in range(basis.nullity):
        noise = max(noise, basis.noise[j] / null_length(basis, j))
        for i in range(r):
            largest = max(largest, fabs(get(basis.k, i, j)) * unit[basis.order[i]]
                          / unit[basis.order[r + j]])
    if largest <= LIKE_UNITS**3:
        return 0
    # Pivot with the columns at their true lengths, squeezed so that noise cannot win a pivot.
    for j in range(n):
        least, most = min(least, exponent_of(unit[j])), max(most, exponent_of(unit[j]))
    cdef int room = max(0, min(-exponent_of(noise * norm(basis.w)) - 16, most - least))
    cdef double* length = doubles(arena, n)
    cdef double* restore = doubles(arena, n)
    cdef Mat core
    cdef PivotedQr p
    for j in range(n):
        length[j] = power_of_two(room * (least - exponent_of(unit[j])) // max(most - least, 1))
    core_of(arena, basis, &core)
    scale_columns(core, length, core)
    pivoted_qr(arena, core, 0, 0.5, &p)
    for j in range(n):
        restore[j] = 1 / length[p.order[j]]
    scale_columns(p.qr.r, restore, p.qr.r)
    return split_triangle(arena, p.qr.r, r, p.order, noise, basis)


cdef int absorb(Arena* arena, Basis* basis, const index* kept, index count, Mat gap,
                Mat change) except -1 nogil:
    """Find the change on the kept columns that best closes the gap, and shrink the gap by it."""
    cdef Mat a, r, t
    empty(arena, &a, basis.rank, count + 1)
    empty(arena, &r, count, count + 1)
    empty(arena, &t, panel_width(basis.rank, count, False), count)
    gather_columns(basis.r, kept, cols_of(a, 0, count))
    copy(gap, cols_of(a, count, 1))
    factor(a, r, t, doubles(arena, work_size(t, count + 1)))
    copy(cols_of(a, count, 1), gap)
    copy(cols_of(r, count, 1), change)
    solve_right(by_columns(change.p, 1, count), lower(T(cols_of(r, 0, count))))
    return 0


cdef int denoise(Arena* arena, Basis* basis, const double* unit) except -1 nogil:
    """Zero the coefficients that are noise, in dependencies among columns of unlike units.

    Two copies of a timestamp depend on each other with 1e-16 of a flag thrown in. In the user's
    units that trace is the largest coefficient, and the least-norm step would follow it.
    """
    cdef index r = basis.rank, i, j, count
    cdef double largest = 0
    cdef double* reach = NULL
    cdef index* kept = NULL
    cdef Mat vectors, dropped, gap, change
    cdef Pair k = Pair(basis.k, basis.k_low)
    cdef Arena scratch = Arena(NULL, NULL, 0, 0, 0, NULL)
    for i in range(r):
        largest = max(largest, unit[basis.order[i]])
    for j in range(basis.nullity):
        if largest <= LIKE_UNITS * unit[basis.order[r + j]]:
            continue
        if reach == NULL:  # noise of length 1 moves coefficient i by up to reach[i]
            reach, kept = doubles(arena, r), indices(arena, r)
            empty(arena, &vectors, r, 3)
            dropped, gap = cols_of(vectors, 0, 1), cols_of(vectors, 1, 1)
            for i in range(r):
                reach[i] = norm(rows_of(basis.w, i, 1))
        count = 0
        clear(dropped)
        for i in range(r):
            if fabs(get(basis.k, i, j)) <= basis.noise[j] * reach[i]:
                put(dropped, i, 0, get(basis.k, i, j))
            else:
                kept[count] = i
                count += 1
        if sum_of_squares(dropped) == 0:
            continue
        stop_if_interrupted()
        gemm(1, basis.r, dropped, 0, gap)
        change = by_columns(at(vectors, 0, 2), count, 1)
        clear(change)
        if count and norm(gap) > basis.noise[j]:
            try:
                absorb(&scratch, basis, kept, count, gap, change)
            finally:
                release(&scratch)
        if norm(gap) <= basis.noise[j]:
            for i in range(r):
                if get(dropped, i, 0) != 0:
                    set_entry(k, i, j, Long(0, 0))
            for i in range(count):
                add_to_entry(k, kept[i], j, Long(get(change, i, 0), 0))
    return 0


cdef int embed(Arena* arena, Basis* basis, Mat top, Mat* out) except -1 nogil:
    """Vectors that are `top` on the independent columns and zero on the others."""
    empty(arena, out, basis.rank + basis.nullity, top.cols)
    if basis.nullity:
        clear(out[0])
    scatter_columns(T(top), basis.order, T(out[0]))
    return 0


cdef int core_of(Arena* arena, Basis* basis, Mat* out) except -1 nogil:
    """R [I, K] with its columns back in place: the scaled matrix is Q times this."""
    cdef Mat r12
    empty(arena, out, basis.rank, basis.rank + basis.nullity)
    empty(arena, &r12, basis.rank, basis.nullity)
    gemm(1, basis.r, basis.k, 0, r12)
    scatter_columns(basis.r, basis.order, out[0])
    scatter_columns(r12, basis.order + basis.rank, out[0])
    return 0
