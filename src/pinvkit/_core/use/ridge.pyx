"""Bring a ridge into the inverse of a decomposition, which is only read.

The answer lies in the row space: x = L u, where the least-norm step L spreads weights u on the
independent columns. With [X L; sqrt(ridge) L] = Q T, the new W is L inv(T).
"""

from libc.float cimport DBL_EPSILON
from libc.limits cimport INT_MAX, INT_MIN
from libc.math cimport ldexp, sqrt

from pinvkit._core.base.algebra cimport duplicate, product, rows_scaled
from pinvkit._core.base.arena cimport doubles, empty, take, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport (
    column_norms, gather_columns, norm, scale_columns, weighted_norm,
)
from pinvkit._core.base.powers cimport exponent_of
from pinvkit._core.base.view cimport T, index, nothing, put, rows_of, upper
from pinvkit._core.factor.householder cimport form_q, householder_qr
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.triangular cimport invert_upper
from pinvkit._core.plan cimport SCALED_NORM, reduced_core
from pinvkit._core.rank.dependencies cimport Basis, refinement_rate
from pinvkit._core.rank.least_norm cimport is_spoilt, prepare_least_norm, shorten
from pinvkit._core.use.inverse cimport shortest_inverse

cdef double SMALL_PENALTY = 1e-2  # beside X'X; three terms of a series leave only its cube
cdef double MARGIN = 8  # on what the rank rule dropped, which no weight may be able to exploit
cdef double LEAST_ROOT = 2 * DBL_EPSILON  # with less, T is too near to singular to be inverted
cdef double CANCELLING = 1e6  # past this length of the shortest W, W W' X'y keeps few digits
# Where the root of the ridge is 2^30 times a column's length, its weight is X'r / ridge to all
# digits. It is then found under a smaller ridge and scaled down, so that nothing overflows.
cdef int DWARFS_ALL = 30
cdef int DWARFS_ONE = 200  # a column whose ridge is cut alone must not matter beside the others


cdef int choose_penalty(Arena* arena, Decomposition* d, double ridge, double* root,
                        Ridge* out) except -1 nogil:
    """Set `root` to the square root of the ridge on each scaled weight."""
    cdef index n = d.columns.count, first = d.rule.free_first, j
    cdef const int* exponent = d.columns.exponent
    cdef int size = exponent_of(sqrt(ridge)), least = INT_MAX // 2, most = INT_MIN // 2, cut
    for j in range(first, n):
        if d.columns.share[j]:
            least, most = min(least, exponent[j] + size), max(most, exponent[j] + size)
    out.penalty = doubles(arena, n)
    if most > DWARFS_ALL:
        out.excess = <int*>take(arena, n * sizeof(int))
    for j in range(n):
        cut = max(0, least - DWARFS_ALL, exponent[j] + size - DWARFS_ONE) if j >= first else 0
        root[j] = out.penalty[j] = 0
        if j >= first and d.columns.share[j]:
            root[j] = ldexp(sqrt(ridge), exponent[j] - cut)
            out.penalty[j] = ldexp(ridge, 2 * (exponent[j] - cut
                                               - exponent_of(d.columns.factor[j]) + 1))
        if out.excess:
            out.excess[j] = 2 * cut
    return 0


cdef int add_ridge(Arena* arena, Decomposition* d, const double* root, Ridge* out) except -1 nogil:
    """Where T may be too ill conditioned for refinement, the first answer has to stand alone.

    Pivoting then grades the rows of T, which makes a product with inv(T) as good as substitution.
    """
    cdef index r = d.rank.rank, n = d.columns.count, j
    cdef bint stands_alone = not d.rank.gap or d.route & 1 << SCALED_NORM or (
        not d.is_shortest and norm(out.w) > CANCELLING
    )
    cdef double* lengths = doubles(arena, r)
    cdef Mat spread, stacked, core, inverse, unpivoted
    cdef PivotedQr p
    zeros(arena, &spread, n, r)
    for j in range(r):
        put(spread, out.least.order[j], j, 1)
    shorten(arena, &out.least, spread)
    empty(arena, &stacked, r + n, r)
    reduced_core(arena, d, &core)
    gather_columns(core, out.least.order, rows_of(stacked, 0, r))
    scale_columns(T(spread), root, T(rows_of(stacked, r, n)))
    if stands_alone:
        pivoted_qr(arena, stacked, 0, 1, &p)
        duplicate(arena, spread, &unpivoted)
        gather_columns(unpivoted, p.order, spread)
        empty(arena, &out.turn, r + n, r)
        form_q(arena, &p.qr, out.turn)
        out.turn = rows_of(out.turn, 0, r)
    else:
        householder_qr(arena, stacked, &p.qr)
    column_norms(p.qr.r, lengths)
    empty(arena, &inverse, r, r)
    invert_upper(p.qr.r, inverse)
    product(arena, spread, upper(inverse), &out.w)
    out.rate = max(d.rank.basis.rate, refinement_rate(weighted_norm(inverse, lengths)))
    return 0


cdef int add_guarded_ridge(Arena* arena, Decomposition* d, double* root,
                           Ridge* out) except -1 nogil:
    """For a matrix whose shortest weights would spoil the fit, though the ridge asks for them.

    The ridge may be enough to prevent that. If not, each weight also pays for the noise that it
    brings: its own rounding, and on a dependent column the error of the dependency.
    """
    cdef Basis* basis = &d.rank.basis
    cdef double* noise = doubles(arena, d.columns.count)  # in the fit, for a weight of 1
    cdef index j
    for j in range(d.columns.count):
        noise[j] = DBL_EPSILON
    for j in range(basis.nullity):
        noise[basis.order[basis.rank + j]] += MARGIN * basis.residual[j] + basis.noise[j]
    if d.rank.gap:
        prepare_least_norm(arena, basis, d.unit, True, d.rule.free_first, &out.least)
        add_ridge(arena, d, root, out)
        if not is_spoilt(weighted_norm(out.w, noise), 0):
            return 0
    for j in range(d.columns.count):
        noise[j] = max(noise[j], LEAST_ROOT)
        root[j] = max(root[j], noise[j])
        out.penalty[j] = max(out.penalty[j], (noise[j] / d.columns.factor[j])**2)
    prepare_least_norm(arena, basis, root, False, False, &out.least)
    return add_ridge(arena, d, root, out)


cdef int prepare_ridge(Arena* arena, Decomposition* d, double ridge, Ridge* out) except -1 nogil:
    """With no ridge, W stays on the independent columns, where its weights cannot cancel."""
    cdef double* root
    cdef double share
    out.left_out = 0
    out.w, out.rate, out.turn = d.rank.w, d.rank.basis.rate, nothing()
    out.least, out.penalty, out.lacks_penalty, out.excess = d.least, NULL, False, NULL
    if ridge and d.rank.rank:
        root = doubles(arena, d.columns.count)
        choose_penalty(arena, d, ridge, root, out)
        if d.route & 1 << SCALED_NORM:
            add_guarded_ridge(arena, d, root, out)
        else:
            shortest_inverse(arena, d, d.rank.w, &out.w)
            share = weighted_norm(out.w, root) ** 2
            out.lacks_penalty = share <= (SMALL_PENALTY if d.rank.gap else DBL_EPSILON)
            if out.lacks_penalty:
                out.left_out = share**3
                out.rate += out.left_out
            else:
                add_ridge(arena, d, root, out)
        if not d.is_shortest:  # least-norm weights may cancel, and their rounding errors do not
            out.rate = max(out.rate, refinement_rate(weighted_norm(out.w, d.columns.length)))
    return rows_scaled(arena, d.columns.factor, out.w, &out.w)


cdef int apply_inverse(Arena* arena, Ridge* ridge, Mat gradient, Mat step) except -1 nogil:
    """step = W W' gradient, and two more terms of the Neumann series if W lacks the penalty."""
    cdef Mat half, again
    product(arena, T(ridge.w), gradient, &half)
    gemm(1, ridge.w, half, 0, step)
    for _ in range(2 * ridge.lacks_penalty):
        scale_columns(T(step), ridge.penalty, T(step))
        duplicate(arena, half, &again)
        gemm(-1, T(ridge.w), step, 1, again)
        gemm(1, ridge.w, again, 0, step)
    return 0
