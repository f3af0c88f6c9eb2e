"""Fold a matrix with more columns than rows into a small one with the same solutions.

The shortest weights lie in the row space. So with S' V = Q orthonormal, they are Q z, where z are
the shortest weights on L = S Q. S' is tall, and any reduction of its rows gives V.

That loses the scaling of the columns. So the few that are far longer than the rest, such as
timestamps, stay as they are: A = [T, S] becomes [T, L], to which the rank rule applies as usual.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, sqrt

from pinvkit._core.base.algebra cimport copy_by_rows, duplicate, product_by_rows
from pinvkit._core.base.arena cimport doubles, empty, indices, zero_pair
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.double_double cimport Long, add_to_entry, entry, part_of, set_entry, times
from pinvkit._core.base.matrix cimport add, copy, scale_all, scatter_columns, sort_descending
from pinvkit._core.base.packing cimport choose_packing, unread
from pinvkit._core.base.powers cimport is_safe
from pinvkit._core.base.source cimport load_rows, load_targets
from pinvkit._core.base.view cimport T, by_rows, cols_of, nothing, rows_of
from pinvkit._core.rows.moments cimport Moments, moments_pass
from pinvkit._core.rows.products cimport multiply_pass
from pinvkit._core.rows.residuals cimport add_squares, exact_product, gradient_pass, residual_pass
from pinvkit._core.rows.sizes cimport row_lengths
from pinvkit._core.simd.table cimport EXACT_BOTH

cdef double LONG = 256  # times the median column
cdef index SAMPLE = 101  # columns from which the median is taken


cdef double median_of(Arena* arena, index n, const double* lengths) except -1 nogil:
    """Of a sample of those that are not zero."""
    cdef double* sample = doubles(arena, SAMPLE)
    cdef index* order = indices(arena, SAMPLE)
    cdef index count = 0, j = 0
    while j < n:
        if lengths[j] != 0:
            sample[count] = lengths[j]
            count += 1
        j += 1 + n // SAMPLE if lengths[j] != 0 else 1
    sort_descending(count, sample, order)
    return sample[order[count // 2]] if count else 0


cdef int find_long_columns(Arena* arena, Source* transposed, bint as_given, bint cautious,
                           Fold* out) except -1 nogil:
    """Set all but V. Return False if they are too many to gain by folding, or out of range."""
    cdef index m = transposed.cols, n = transposed.rows, j
    cdef double longest = 0, shortest = INFINITY, floor
    out.bulk, out.count, out.spread, out.has_tiny = unread(transposed), 0, 1, False
    choose_packing(arena, &out.bulk)
    if as_given:
        return True
    cdef double* lengths = row_lengths(arena, &out.bulk)
    for j in range(n):
        if not lengths[j] < INFINITY:
            return False
        longest, shortest = max(longest, lengths[j]), min(shortest, lengths[j] or INFINITY)
    floor = min(longest, 1) if cautious else 0  # the rule does not blow short columns up
    out.has_tiny = shortest < sqrt(DBL_EPSILON) * longest
    shortest = max(shortest, floor)
    cdef double bar = longest
    if longest > LONG * shortest:
        bar = LONG * max(median_of(arena, n, lengths), floor)
    if longest > bar:
        if not (is_safe(longest) and is_safe(bar)):
            return False
        out.long, out.bulk.weights, longest = indices(arena, n), lengths, 0
        for j in range(n):
            out.long[out.count] = j
            out.count += lengths[j] > bar
            longest = max(longest, lengths[j] if lengths[j] <= bar else 0)
            lengths[j] = lengths[j] <= bar
    out.spread = longest / shortest
    return out.count == 0 or 2 * (out.count + m) <= n


cdef int gram_times(Arena* arena, Fold* fold, Pair v, Pair* out) except -1 nogil:
    """S S' V, exactly."""
    if fold.gram.hi.p:
        exact_product(arena, fold.gram.hi, v, out)
        gemm(1, fold.gram.lo, v.hi, 1, out.lo)
        return 0
    gradient_pass(arena, &fold.bulk, v, EXACT_BOTH, out, NULL)
    scale_all(out.hi, -1)
    scale_all(out.lo, -1)
    return 0


cdef int form_q(Arena* arena, Fold* fold, Mat* core) except -1 nogil:
    """Q = S'V, and L' = Q'S'."""
    cdef Source rows = fold.bulk
    cdef Moments moments
    cdef Mat v
    copy_by_rows(arena, fold.v, &v)
    fold.q = by_rows(doubles(arena, rows.rows * v.cols), rows.rows, v.cols)
    multiply_pass(arena, &rows, NULL, v, fold.q)
    rows.targets = fold.q
    moments_pass(arena, &rows, False, &moments)
    core[0] = T(moments.cross.hi)
    return 0


cdef int fold_columns(Arena* arena, Fold* fold, Mat core) except -1 nogil:
    """Make [T, L], given V and the core L' of S'.

    They agree only to the square of the condition. Given nothing for the core, L is found from V.
    """
    cdef index m = fold.v.rows, j
    cdef Pair exact
    empty(arena, &fold.small, m, fold.count + fold.v.cols)
    for j in range(fold.count):
        load_rows(&fold.bulk, fold.long[j], T(cols_of(fold.small, j, 1)))
    if fold.form == BY_Q:
        form_q(arena, fold, &core)
    elif core.p == NULL:
        gram_times(arena, fold, Pair(fold.v, nothing()), &exact)
        add(exact.lo, exact.hi)
        core = T(exact.hi)
    copy(T(core), cols_of(fold.small, fold.count, fold.v.cols))
    return 0


cdef bint l_stands(Fold* fold) noexcept nogil:
    """Whether refinement need not go back to S. A residual of zero magnifies no rounding in L."""
    return fold.form == BY_Q or (fold.form == BY_V and fold.is_consistent)


cdef int unfold(Arena* arena, Fold* fold, Mat z, Mat out) except -1 nogil:
    """From weights on [T, L] to those on A, stored by rows. Q z is S' (V z)."""
    cdef Mat on_l = rows_of(z, fold.count, fold.v.cols)
    cdef Pair v
    if fold.form == BY_Q:
        gemm(1, fold.q, on_l, 0, out)
    elif fold.form == BY_V:
        product_by_rows(arena, fold.v, on_l, &v.hi)
        multiply_pass(arena, &fold.bulk, NULL, v.hi, out)
    else:
        duplicate(arena, on_l, &on_l)
        scale_all(on_l, -1)
        exact_product(arena, fold.v, Pair(on_l, nothing()), &v)
        residual_pass(arena, &fold.bulk, v, Pair(out, nothing()))
    if fold.count:
        scatter_columns(T(rows_of(z, 0, fold.count)), fold.long, T(out))
    return 0


cdef void add_multiple(double factor, Pair x, Pair total) noexcept nogil:
    cdef index i, k
    for k in range(x.hi.cols if factor else 0):
        for i in range(x.hi.rows):
            add_to_entry(total, i, k, times(Long(factor, 0), entry(x, i, k)))


cdef int folded_gradient(Arena* arena, Fold* fold, Source* small, double ridge, Pair z, Pair* out,
                         double* squares) except -1 nogil:
    """[T, L]' W (Y - [T, L] z) with L unrounded, as S S' V.

    The caller takes ridge z from it. The true term is ridge Q'Q z, so the difference is added here.
    """
    cdef index t = fold.count, r = fold.v.cols, count = z.hi.cols, i, k
    cdef Mat long = cols_of(fold.small, 0, t)
    cdef Pair v, e, term
    zero_pair(arena, &e, small.rows, count)
    zero_pair(arena, out, t + r, count)
    load_targets(small, 0, e.hi)
    exact_product(arena, long, part_of(z, 0, t), &term)
    add_multiple(-1, term, e)
    exact_product(arena, fold.v, part_of(z, t, r), &v)
    gram_times(arena, fold, v, &term)
    add_multiple(-1, term, e)
    for k in range(count):
        squares[k] = 0
    add_squares(e.hi, small.weights, squares)
    for k in range(count if small.weights else 0):
        for i in range(small.rows):
            set_entry(e, i, k, times(Long(small.weights[i], 0), entry(e, i, k)))
    if fold.is_consistent and not ridge:  # the residual tends to zero, and so does this rounding
        gemm(1, T(fold.small), e.hi, 0, out.hi)
        return 0
    exact_product(arena, T(long), e, &term)
    add_multiple(1, term, part_of(out[0], 0, t))
    add_multiple(-ridge, v, e)
    gram_times(arena, fold, e, &term)
    exact_product(arena, T(fold.v), term, &term)
    add_multiple(1, term, part_of(out[0], t, r))
    add_multiple(ridge, part_of(z, t, r), part_of(out[0], t, r))
    return 0
