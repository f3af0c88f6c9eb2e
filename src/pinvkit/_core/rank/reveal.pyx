"""Count the singular values of a small core that lie above the cut, and invert what is kept.

Three ways are tried in order of cost:

1. A triangle whose inverse is small has full rank.
2. QR with column pivoting stops where the pivots reach the cut. Under the default rule that is
   enough even with no gap, since any rank near the cut will do.
3. The SVD decides for the methods that name it, for a cutoff among the singular values, and where
   the pivots do not follow them, as in Kahan's matrix.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport cos, fabs, sqrt

from pinvkit._core.base.algebra cimport (
    duplicate, identity, in_order, product, reciprocals, rows_scaled,
)
from pinvkit._core.base.arena cimport doubles, empty, indices, rewind, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.estimate cimport SHORTFALL, estimate_norm
from pinvkit._core.base.matrix cimport (
    column_norms, copy, gather_columns, norm, scale_columns, scatter_columns, weighted_norm,
)
from pinvkit._core.base.view cimport (
    UPPER, T, block, cols_of, corner, get, nothing, put, rows_of,
)
from pinvkit._core.factor.compact_wy cimport work_size
from pinvkit._core.factor.complex_svd cimport complex_svd, paired_vectors
from pinvkit._core.factor.householder cimport (
    Qr, apply_q, apply_q_transposed, factor, form_q, panel_width,
)
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr, pivoted_qr_after
from pinvkit._core.factor.svd cimport FactoredSvd, Svd, bidiagonal_svd, leading_vectors, small_svd
from pinvkit._core.factor.tsqr cimport GOLUB_REINSCH, JACOBI, QR_SVD
from pinvkit._core.rank.dependencies cimport (
    embed, express_rest, invert_basis, refinement_rate, shrink_basis,
)
from pinvkit._core.rank.rule cimport (
    CAUTIOUS, CLEAR, NOISE, SIGNAL, Cut, cut_at, rounding_cut, share_ratio,
)

cdef double SLACK = 0.5  # a pivot is at least this share of the longest column
cdef double UNLIKE = 8  # a ratio of lengths that would cost an SVD a digit, or change the pivots
cdef index PROBES = 8
cdef double UNDOUBTED = 1e3  # an inverse this small is as good from the right as from the left


cdef bint is_svd(Method method) noexcept nogil:
    return method == JACOBI or method == GOLUB_REINSCH or method == QR_SVD


cdef void start_rank(double largest, Rank* out) noexcept nogil:
    out.q.v = out.u = out.w = out.kept = nothing()
    out.s, out.basis.order, out.largest, out.gap = NULL, NULL, largest, True


cdef int from_basis(Arena* arena, Rank* out) except -1 nogil:
    """The basic solution: W is inv(R) on the independent columns, and zero on the others."""
    cdef index j
    out.rank, out.inverse_norm, out.w = out.basis.rank, out.basis.inverse_norm, out.basis.w
    for j in range(out.rank + out.basis.nullity):
        if j == out.rank or out.basis.order[j] != j:
            return embed(arena, &out.basis, out.basis.w, &out.w)
    return 0


cdef int is_clear(Arena* arena, Rule* rule, Columns* columns, Basis* basis,
                  double largest) except -1 nogil:
    """Whether the least singular value that is kept, 1 / |W / weight|, lies clear of the cut."""
    cdef double* inverse = doubles(arena, basis.rank)
    cdef double most = 0
    cdef Cut cut
    cdef index i
    cut_at(arena, rule, columns, CLEAR, largest, &cut)
    for i in range(basis.rank):
        inverse[i] = 1 / cut.weight[basis.order[i]]
        most = max(most, inverse[i])
    return (SHORTFALL * basis.inverse_norm * most * cut.value < 1
            or weighted_norm(basis.w, inverse) * cut.value < 1)


cdef bint drops_only_noise(Basis* basis, double cut, const double* inverse_weight) noexcept nogil:
    """Whether |X z| <= cut |z / weight| for each null vector. NULL stands for weights of 1."""
    cdef index r = basis.rank, i, j
    cdef double squares, weight
    for j in range(basis.nullity):
        squares = inverse_weight[basis.order[r + j]] ** 2 if inverse_weight else 1
        for i in range(r if basis.residual[j] > cut * sqrt(squares) else 0):
            weight = inverse_weight[basis.order[i]] if inverse_weight else 1
            squares += (get(basis.k.hi, i, j) * weight) ** 2
        if not basis.residual[j] <= cut * sqrt(squares):
            return False
    return True


cdef Pivots sure_pivots(Basis* basis, double longest) noexcept nogil:
    """The independent columns up to the first whose column of W is longer than this."""
    cdef index j = 0
    while j < basis.rank and norm(block(basis.w, 0, j, j + 1, 1)) < longest:
        j += 1
    return Pivots(basis.order, j)


cdef int inverts_both_ways(Arena* arena, Basis* basis, double largest) except -1 nogil:
    """W R = I holds to rounding. Without pivoting R W = I may not, and the fit needs it too."""
    cdef index i, j
    cdef Mat v, image
    if basis.inverse_norm < UNDOUBTED:
        return True
    empty(arena, &v, basis.rank, PROBES)
    for j in range(PROBES):
        for i in range(basis.rank):
            put(v, i, j, cos((i + 1) * (i + j + 1)))
    product(arena, basis.w, v, &image)
    gemm(1, basis.r, image, -1, v)
    return norm(v) <= 100 * DBL_EPSILON * basis.inverse_norm * largest


cdef int by_inverse(Arena* arena, Mat r, Rule* rule, Columns* columns, Rank* out) except -1 nogil:
    """Way 1. Return whether it settles the rank."""
    cdef index n = r.cols, j
    if r.shape != UPPER or r.rows < n or 0 <= rule.rank < n:
        return False
    for j in range(n):
        if not fabs(get(r, j, j)) * columns.share[j] > rounding_cut(rule):
            return False
    start_rank(estimate_norm(arena, r), out)
    invert_basis(arena, r, indices(arena, n), &out.basis)
    express_rest(arena, cols_of(r, n, 0), NULL, &out.basis)
    from_basis(arena, out)
    return (is_clear(arena, rule, columns, &out.basis, SHORTFALL * out.largest)
            and inverts_both_ways(arena, &out.basis, out.largest))


cdef int unweigh(Arena* arena, Mat r, const index* order, Cut cut) except -1 nogil:
    """Take the rule's weights out of a pivoted triangle."""
    scale_columns(r, in_order(arena, r.cols, cut.inverse, order), r)
    return 0


cdef index first_noisy_pivot(Arena* arena, Basis* basis, Cut cut) except -1 nogil:
    """Column j of W is z / |X z|, for the z that pivot j leaves. Find the first below the cut."""
    cdef double* inverse = doubles(arena, basis.rank)
    cdef index j
    for j in range(basis.rank):
        inverse[j] = cut.inverse[basis.order[j]]
        if not weighted_norm(block(basis.w, 0, j, j + 1, 1), inverse) * cut.value < 1:
            return j
    return basis.rank


cdef int by_pivots(Arena* arena, PivotedQr* p, Rule* rule, Columns* columns, Cut cut,
                   double largest, Rank* out) except -1 nogil:
    """Way 2, given the factorisation. Return whether it settles the rank."""
    cdef index n = p.qr.r.cols, r = p.steps if rule.rank < 0 else min(p.steps, rule.rank), j
    cdef double blur = max(n, 8)  # a pivot that follows a singular value is within this of it
    cdef Basis* basis = &out.basis
    cdef Basis trimmed
    cdef Mat triangle
    duplicate(arena, rows_of(p.qr.r, 0, p.steps), &triangle)
    unweigh(arena, triangle, p.order, cut)
    invert_basis(arena, block(triangle, 0, 0, r, r), p.order, basis)
    out.gap = is_clear(arena, rule, columns, basis, largest)
    if rule.has_cutoff and not (
        out.gap and norm(p.rest) <= min(cut.value, rounding_cut(rule) * largest)
    ):
        return False
    j = r if out.gap or rule.rank >= 0 else first_noisy_pivot(arena, basis, cut)
    if j < r:
        if fabs(get(p.qr.r, j, j)) > blur * cut.value:
            return False
        trimmed = basis[0]
        shrink_basis(arena, j, &trimmed)
        out.gap = is_clear(arena, rule, columns, &trimmed, largest)
        if out.gap:
            basis[0], r = trimmed, j
    cdef double* residual = doubles(arena, n - r)
    cdef index more = p.steps - r
    out.kept = rows_of(triangle, 0, r)
    zeros(arena, &out.dropped, more + p.rest.rows, n - r)
    copy(block(p.qr.r, r, r, more, n - r), rows_of(out.dropped, 0, more))
    copy(p.rest, corner(out.dropped, more, more))
    unweigh(arena, out.dropped, p.order + r, cut)
    column_norms(out.dropped, residual)
    express_rest(arena, corner(out.kept, 0, r), residual, basis)
    from_basis(arena, out)
    return True


cdef int basis_from_svd(Arena* arena, Mat v, const double* s, index count, Cut cut,
                        Basis* basis) except -1 nogil:
    """Choose the columns by pivoting on V', whose rows are orthonormal, and factor S V'."""
    cdef index r = v.cols, n = v.rows, j
    cdef double* residual = doubles(arena, n - r)
    cdef Mat a, triangle, t
    cdef PivotedQr p
    duplicate(arena, T(v), &a)
    pivoted_qr(arena, a, 0, SLACK, &p)
    gather_columns(T(v), p.order, a)
    scale_columns(T(a), s, T(a))
    empty(arena, &triangle, r, n)
    empty(arena, &t, panel_width(r, r, False), r)
    factor(a, triangle, t, doubles(arena, work_size(t, n)))
    unweigh(arena, triangle, p.order, cut)
    for j in range(r, n):
        residual[j - r] = (s[r] if r < count else 0) * cut.inverse[p.order[j]]
    invert_basis(arena, block(triangle, 0, 0, r, r), p.order, basis)
    return express_rest(arena, cols_of(triangle, r, n - r), residual, basis)


cdef int by_svd(Arena* arena, Mat a, Rule* rule, Columns* columns, Cut cut, Method method, Way way,
                Wanted wanted, Rank* out) except -1 nogil:
    """Way 3, on the core as the rule weighs it."""
    cdef index count = min(a.rows, a.cols), r = 0
    cdef bint counting = wanted == COUNT_ONLY and rule.has_cutoff
    cdef bint factored = not (counting or is_svd(method))  # then unneeded vectors stay unformed
    cdef FactoredSvd parts
    cdef Svd svd
    if way == BY_COMPLEX_SVD:
        complex_svd(arena, a, not counting, &parts)
        svd.s = parts.s
    elif factored:
        bidiagonal_svd(arena, a, &parts)
        svd.s = parts.s
    else:
        small_svd(arena, a, method, not counting, &svd)
    if rule.has_cutoff:
        cut_at(arena, rule, columns, NOISE, svd.s[0], &cut)
    while r < count and r != rule.rank and svd.s[r] > (cut.value if rule.rank < 0 else 0):
        r += 1
    out.rank, out.s, out.basis.order = r, svd.s, NULL
    out.gap = r == count or svd.s[r] <= rounding_cut(rule) * svd.s[0]
    if counting:
        return 0
    if way == BY_COMPLEX_SVD:
        paired_vectors(arena, &parts, r, &svd.u, &svd.v)
    elif factored:
        leading_vectors(arena, &parts, r, &svd.u, &svd.v)
    out.u, svd.v = cols_of(svd.u, 0, r), cols_of(svd.v, 0, r)
    rows_scaled(arena, cut.weight, svd.v, &out.w)
    scale_columns(out.w, reciprocals(arena, r, svd.s), out.w)  # W = V inv(S)
    out.inverse_norm = estimate_norm(arena, out.w)
    out.basis.rate = refinement_rate(out.inverse_norm)
    if wanted == INVERSE_AND_BASIS or not rule.has_cutoff:
        basis_from_svd(arena, svd.v, svd.s, count, cut, &out.basis)
    if not rule.has_cutoff:
        out.gap = r == 0 or is_clear(arena, rule, columns, &out.basis, out.largest)
    return 0


cdef int by_even_svd(Arena* arena, Mat core, Rule* rule, Columns* columns, Method method,
                     Wanted wanted, Rank* out) except -1 nogil:
    """An SVD is most accurate on columns of one length. Return whether that settles the rank."""
    cdef Cut cut = Cut(rounding_cut(rule) * out.largest, doubles(arena, core.cols), NULL)
    cdef index j
    cdef Mat a
    for j in range(core.cols):
        cut.weight[j] = columns.share[j] != 0
    cut.inverse = cut.weight
    empty(arena, &a, core.rows, core.cols)
    scale_columns(core, cut.weight, a)
    by_svd(arena, a, rule, columns, cut, method, BY_SVD, wanted, out)
    return out.gap


cdef int tilt(Arena* arena, Mat top, Mat r22, const index* rest, Mat w, Mat* out) except -1 nogil:
    """Q'C W = [top; R22 W_F], in which the columns that pivoting left have their share."""
    cdef Mat w_f
    empty(arena, &w_f, r22.cols, w.cols)
    gather_columns(T(w), rest, T(w_f))
    empty(arena, out, top.rows + r22.rows, w.cols)
    copy(top, rows_of(out[0], 0, top.rows))
    gemm(1, r22, w_f, 0, corner(out[0], top.rows, 0))
    return 0


cdef int reveal(Arena* arena, Mat core, Rule* rule, Columns* columns, Method method, Wanted wanted,
                Outlook outlook, Rank* out) except -1 nogil:
    """Apply the rule to a scaled core, which is only read. Mark a triangle with upper()."""
    cdef Arena start = arena[0]
    cdef PivotedQr p
    cdef Mat a
    cdef Cut cut
    cdef bint straight_to_svd = outlook.way >= BY_SVD or is_svd(method)
    if not straight_to_svd and by_inverse(arena, core, rule, columns, out):
        return 0
    rewind(arena, &start)
    start_rank(estimate_norm(arena, core), out)
    if is_svd(method) and rule.scaling == CAUTIOUS and share_ratio(columns, NULL) > UNLIKE:
        if by_even_svd(arena, core, rule, columns, method, wanted, out):
            return 0
    empty(arena, &a, core.rows, core.cols)
    scale_columns(core, columns.share, a)
    cdef double largest = estimate_norm(arena, a)
    cut_at(arena, rule, columns, NOISE, largest, &cut)
    if rule.epsilon > DBL_EPSILON:
        scale_columns(core, cut.weight, a)
    if straight_to_svd:
        return by_svd(arena, a, rule, columns, cut, method, outlook.way, wanted, out)
    cdef double floor = cut.value if rule.rank < 0 else 0
    if rule.has_cutoff:  # the rows of R below this change A'A by less than rounding does at the cut
        floor = min(floor / SHORTFALL, max(sqrt(a.cols) * DBL_EPSILON * largest,
                                           sqrt(DBL_EPSILON * largest * floor / a.cols)))
    if share_ratio(columns, NULL) > UNLIKE:
        outlook.pivots.count = 0
    pivoted_qr_after(arena, a, outlook.pivots, floor, SLACK, &p)
    cdef index steps = max(p.steps, 1)
    out.q = Qr(cols_of(p.qr.v, 0, steps), cols_of(p.qr.t, 0, steps), nothing())
    if by_pivots(arena, &p, rule, columns, cut, SHORTFALL * largest if rule.has_cutoff else largest,
                 out):
        return 0
    zeros(arena, &a, steps, core.cols)
    scatter_columns(rows_of(p.qr.r, 0, steps), p.order, a)
    by_svd(arena, a, rule, columns, cut, method, BY_SVD, wanted, out)
    out.gap &= not rule.has_cutoff or norm(p.rest) <= rounding_cut(rule) * largest
    if out.u.p:
        unweigh(arena, p.rest, p.order + p.steps, cut)
        tilt(arena, rows_of(out.u, 0, p.steps), p.rest, p.order + p.steps, out.w, &out.u)
    return 0


cdef index count_signal(Arena* arena, Rule* rule, Columns* columns, Rank* rank) except -1 nogil:
    """The pivots that are plainly real."""
    cdef index count = 0, j
    cdef Cut cut
    cut_at(arena, rule, columns, SIGNAL, rank.largest, &cut)
    for j in range(rank.rank):
        count += fabs(get(rank.basis.r, j, j)) * cut.weight[rank.basis.order[j]] > cut.value
    return count


cdef int form_u(Arena* arena, Rank* rank, Mat* out) except -1 nogil:
    """U in new memory, or nothing for the identity."""
    out[0] = nothing()
    if rank.q.v.p == NULL:
        return duplicate(arena, rank.u, out) if rank.u.p else 0
    empty(arena, out, rank.q.v.rows, rank.rank)
    if rank.u.p == NULL:
        return form_q(arena, &rank.q, out[0])
    copy(rank.u, out[0])
    return apply_q(arena, &rank.q, out[0])


cdef int form_tilted_u(Arena* arena, Rank* rank, Mat w, Mat* out) except -1 nogil:
    """U for the shortest W, which spans the range of all of C, and not only that of B."""
    identity(arena, rank.rank, out)
    tilt(arena, out[0], rank.dropped, rank.basis.order + rank.rank, w, out)
    return apply_q(arena, &rank.q, out[0])


cdef int coordinates(Arena* arena, Rank* rank, Mat c, Mat* out) except -1 nogil:
    """U'C. It may be C itself."""
    if rank.q.v.p:
        duplicate(arena, c, &c)
        apply_q_transposed(arena, &rank.q, c)
    if rank.u.p:
        return product(arena, T(rank.u), c, out)
    out[0] = rows_of(c, 0, rank.rank)
    return 0
