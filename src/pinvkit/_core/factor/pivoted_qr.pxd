from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.householder cimport Qr

cdef struct PivotedQr:
    Qr qr  # R has min(rows, cols) rows, of which those past `steps` are zero
    index* order
    index steps
    Mat rest  # what was left unfactored, from row and column `steps` on

cdef int pivoted_qr(Arena* arena, Mat a, double floor, double slack,
                    PivotedQr* out) except -1 nogil
