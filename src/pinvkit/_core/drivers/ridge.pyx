"""Bring the ridge into W, so that W W' stands in for inv(X'X + ridge I) on the row space."""

from libc.math cimport sqrt

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.matrix cimport copy, norm, scale_columns, set_identity, weighted_norm
from pinvkit._core.base.view cimport Mat, T, index, rows_of, upper
from pinvkit._core.drivers.dependencies cimport Basis, embed
from pinvkit._core.drivers.least_norm cimport shorten
from pinvkit._core.drivers.steps cimport refinement_rate
from pinvkit._core.factor.householder cimport Qr, householder_qr
from pinvkit._core.factor.triangular cimport solve_right

cdef double TINY_PENALTY = 1e-5  # its cube is below rounding


cdef int add_ridge(Arena* arena, Reduced* p, const double* root) except -1 nogil:
    """Replace W. With L the least-norm map from the basis and [R; root L] = Q T, it is L inv(T)."""
    cdef Basis* basis = &p.inverse.basis
    cdef index r = basis.rank, n = p.source.cols
    cdef Mat identity, stacked
    cdef Qr qr
    empty(arena, &identity, r, r)
    set_identity(identity)
    embed(arena, basis, identity, &p.inverse.w)
    shorten(arena, &p.least, p.inverse.w)
    empty(arena, &stacked, r + n, r)
    copy(basis.r, rows_of(stacked, 0, r))
    scale_columns(T(p.inverse.w), root, T(rows_of(stacked, r, n)))
    householder_qr(arena, stacked, &qr)
    solve_right(p.inverse.w, upper(qr.r))
    p.rate = max(p.rate, refinement_rate(norm(qr.r) * norm(p.inverse.w)))
    return 0


cdef int precondition(Arena* arena, Reduced* p, Preconditioner* out) except -1 nogil:
    cdef index n = p.source.cols, j
    cdef double* root = doubles(arena, n)
    out.penalty, out.lacks_penalty = p.scaling.penalty, False
    if out.penalty:
        for j in range(n):
            root[j] = sqrt(out.penalty[j]) * p.scaling.factor[j]
        out.lacks_penalty = weighted_norm(p.inverse.w, root) <= sqrt(TINY_PENALTY)
        if not out.lacks_penalty:
            add_ridge(arena, p, root)
    out.rate = p.rate
    if p.inverse.basis.nullity:  # least-norm weights may cancel, and their rounding errors do not
        out.rate = max(out.rate, refinement_rate(norm(p.inverse.w)))
    empty(arena, &out.w, n, p.inverse.w.cols)
    scale_columns(T(p.inverse.w), p.scaling.factor, T(out.w))
    return 0
