"""Wide input with a few columns, such as timestamps, far longer than the rest: A = [T, S].

If S has independent rows, then S = L Q' with L square, and the shortest weights on S are Q z. So
the small matrix [T, L] has the same solutions, and S is never pivoted or made dense. Rounding in L
changes only the norm that is minimised, so T may be as ill conditioned as it likes. That still
holds if S has repeated or empty rows, as L then repeats them exactly.
"""

from libc.math cimport fabs

from pinvkit._core.base.arena cimport doubles, empty, indices, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport largest_entry, scale_columns, scatter_columns
from pinvkit._core.base.source cimport load_rows, source_of
from pinvkit._core.base.view cimport T, by_rows, cols_of, get, nothing, put, rows_of
from pinvkit._core.drivers.analysis cimport analyse
from pinvkit._core.drivers.dependencies cimport Basis, core_of
from pinvkit._core.drivers.passes cimport (
    Residuals, maxima_pass, multiply_pass, padded_pair, residuals_pass,
)
from pinvkit._core.drivers.scaling cimport Rule, is_safe, median_size
from pinvkit._core.factor.tsqr cimport AUTO
from pinvkit._core.simd.table cimport PLAIN

cdef double LONG = 256  # times the median column
# L keeps thirteen digits up to these gains of the scaled S', from its Gram matrix and from QR.
cdef double GAIN_BY_GRAM = 6
cdef double GAIN_BY_QR = 100


cdef int repeats_rows(Arena* arena, Reduced* rest) except -1 nogil:
    """Whether each dependent row of S is empty or a copy of another. K is set to say so."""
    cdef Basis* basis = &rest.inverse.basis
    cdef const double* factor = rest.scaling.factor
    cdef index i, j, own, other, copies
    cdef bint is_copy
    cdef Residuals state
    if basis.nullity == 0:
        return True
    state.count, state.precision, state.with_targets = basis.nullity, PLAIN, False
    state.keep = nothing()
    padded_pair(arena, rest.source, basis.nullity, &state.v)
    for j in range(basis.nullity):
        own, copies = basis.order[basis.rank + j], 0
        put(state.v.hi, own, j, -factor[own])
        for i in range(basis.rank):
            other = basis.order[i]
            is_copy = copies == 0 and fabs(get(basis.k, i, j) - 1) < 1e-9
            copies += is_copy
            put(basis.k, i, j, is_copy)
            put(state.v.hi, other, j, is_copy * factor[other])
    residuals_pass(arena, rest.source, &state)
    return largest_entry(by_rows(state.squares, 1, basis.nullity)) == 0


cdef int fold_columns(Arena* arena, Reduced* p, Source* transposed, Folded* out) except -1 nogil:
    """Return whether A is of this kind, and wide enough to gain by it."""
    cdef index m = p.source.rows, n = p.source.cols, j
    cdef Source bulk = transposed[0]
    cdef Reduced rest
    cdef Mat small, core
    if n < 2 * m or transposed.scale:
        return False
    cdef double* in_bulk = maxima_pass(arena, p.source)
    cdef double median = median_size(arena, n, in_bulk)
    out.long, out.count = indices(arena, n), 0
    for j in range(n):
        in_bulk[j] = in_bulk[j] <= LONG * median
        if not in_bulk[j]:
            out.long[out.count] = j
            out.count += 1
    if out.count == 0 or 2 * (out.count + m) > n or not is_safe(median):
        return False
    bulk.weights, bulk.surveyed = in_bulk, True
    rest.source, rest.rule = &bulk, Rule(p.rule.epsilon, -1, 0, False, False, False, 0, NULL)
    analyse(arena, &rest, AUTO, GAIN_BY_GRAM)
    if not (rest.inverse.gain <= GAIN_BY_QR and repeats_rows(arena, &rest)):
        return False

    cdef double* lengths = doubles(arena, m)
    for j in range(m):
        lengths[j] = 1 / rest.scaling.factor[j]
        if not is_safe(lengths[j]):
            return False
    zeros(arena, &small, m, out.count + m)
    for j in range(out.count):
        load_rows(transposed, out.long[j], T(cols_of(small, j, 1)))
    core_of(arena, &rest.inverse.basis, &core)
    scale_columns(core, lengths, T(cols_of(small, out.count, core.rows)))
    empty(arena, &out.w, m, core.rows)
    scale_columns(T(rest.inverse.w), rest.scaling.factor, T(out.w))
    out.source = source_of(small)
    out.source.targets, out.source.weights = p.source.targets, p.source.weights
    out.source.mass = p.source.mass
    out.reduced.source, out.reduced.rule = &out.source, p.rule
    out.reduced.rule.zero_noise = False
    return True


cdef int unfold(Arena* arena, Folded* folded, Source* transposed, Mat x, Mat out) except -1 nogil:
    """From weights on [T, L] to those on A, stored by rows. Q z is S' inv(L') z."""
    cdef index m = folded.w.rows
    cdef Mat v = by_rows(doubles(arena, m * x.cols), m, x.cols)
    gemm(1, folded.w, rows_of(x, folded.count, folded.w.cols), 0, v)
    multiply_pass(arena, transposed, NULL, v, out)
    scatter_columns(T(rows_of(x, 0, folded.count)), folded.long, T(out))
    return 0
