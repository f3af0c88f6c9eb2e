from pinvkit._core.base.view cimport Mat

cdef void factor(Mat a, Mat r, Mat t, double* work) noexcept nogil
cdef void factor_classical(Mat a, Mat r) noexcept nogil
cdef void expand(Mat q, Mat t, Mat seed, Mat out, double* work) noexcept nogil
