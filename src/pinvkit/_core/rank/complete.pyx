"""The complete orthogonal decomposition (Golub and Van Loan, section 5.4).

Pivoted QR leaves the rows M = [R11, R12]. A second QR, M' = Z T, gives their shortest inverse as
Z inv(T'). It needs no K, whose rounding grows with its size. But it mixes the columns, so they must
be in like units.
"""

from pinvkit._core.base.algebra cimport in_order, reciprocals, rows_scaled
from pinvkit._core.base.arena cimport empty
from pinvkit._core.base.matrix cimport scale_columns, scatter_columns
from pinvkit._core.base.view cimport Mat, T, index
from pinvkit._core.factor.householder cimport Qr, householder_qr, q_times
from pinvkit._core.factor.triangular cimport invert_upper


cdef int complete_decomposition(Arena* arena, Rank* rank, const double* unit) except -1 nogil:
    """Make W the shortest inverse, in the norm of diag(unit) x."""
    cdef index n = rank.kept.cols, r = rank.rank
    cdef double* to_user = reciprocals(arena, n, in_order(arena, n, unit, rank.basis.order))
    cdef Mat tall, inverse, w
    cdef Qr qr
    rows_scaled(arena, to_user, T(rank.kept), &tall)
    householder_qr(arena, tall, &qr)
    empty(arena, &inverse, r, r)
    invert_upper(qr.r, inverse)
    empty(arena, &w, n, r)
    q_times(arena, &qr, T(inverse), w)
    scale_columns(T(w), to_user, T(w))
    scatter_columns(T(w), rank.basis.order, T(rank.w))
    return 0
