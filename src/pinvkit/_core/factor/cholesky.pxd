from pinvkit._core.base.view cimport Mat, index

cdef index cholesky(Mat a) noexcept nogil
cdef void cholesky_inverse(Mat factor, Mat work, Mat out) noexcept nogil
cdef index pivoted_cholesky(Mat a, double floor, index most, index* swaps,
                            double* left) noexcept nogil
cdef void mirror_upper(Mat a) noexcept nogil
