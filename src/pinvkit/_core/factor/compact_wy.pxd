from pinvkit._core.base.view cimport Mat, index

cdef index work_size(Mat t, index cols) noexcept nogil
cdef Mat panel_of(Mat t, index first) noexcept nogil
cdef Mat reflect(Mat v, Mat t, Mat c, double* work) noexcept nogil
cdef void step_columns(Mat a, index j, const double* factors, double* products) noexcept nogil
cdef void append_column(Mat t, index j, const double* products) noexcept nogil
cdef void join(Mat v1, Mat v2, Mat t, double* work) noexcept nogil
