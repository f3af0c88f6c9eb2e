from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.householder cimport Qr

cdef struct PivotedQr:
    Qr qr  # R has min(rows, cols) rows, of which those past `steps` are zero
    index* order
    index steps
    Mat rest  # what was left unfactored, from row and column `steps` on

# The first columns to take, where a factorisation that came before has chosen them already.
cdef struct Pivots:
    const index* order
    index count

cdef int pivoted_qr_after(Arena* arena, Mat a, Pivots first, double floor, double slack,
                          PivotedQr* out) except -1 nogil
cdef int pivoted_qr(Arena* arena, Mat a, double floor, double slack,
                    PivotedQr* out) except -1 nogil
