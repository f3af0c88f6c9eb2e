from pinvkit._core.base.view cimport Mat

cdef void gemm(double alpha, Mat a, Mat b, double beta, Mat c) noexcept nogil
