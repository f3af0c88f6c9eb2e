from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index

cdef struct Qr:
    Mat v, t, r

cdef index panel_width(index rows, index cols, bint for_q) noexcept nogil
cdef double make_reflector(index n, double* x, double* tau) noexcept nogil
cdef void factor(Mat a, Mat r, Mat t, double* work) noexcept nogil
cdef void expand(Mat v, Mat t, Mat seed, Mat out, double* work) noexcept nogil
cdef int householder_qr(Arena* arena, Mat a, Qr* qr) except -1 nogil
cdef int from_reflectors(Arena* arena, Mat v, const double* tau, Qr* qr) except -1 nogil
cdef int q_times(Arena* arena, Qr* qr, Mat seed, Mat out) except -1 nogil
cdef int form_q(Arena* arena, Qr* qr, Mat out) except -1 nogil
cdef int apply_q(Arena* arena, Qr* qr, Mat c) except -1 nogil
cdef int apply_q_transposed(Arena* arena, Qr* qr, Mat c) except -1 nogil
cdef int form_q_tail(Arena* arena, Qr* qr, Mat out) except -1 nogil
cdef int orthogonal_complement(Arena* arena, Mat a, Mat out) except -1 nogil
