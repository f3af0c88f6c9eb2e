from pinvkit._core.base.view cimport Mat, index

cdef void clear(Mat a) noexcept nogil
cdef void set_identity(Mat a) noexcept nogil
cdef void keep_upper(Mat a) noexcept nogil
cdef void copy(Mat a, Mat out) noexcept nogil
cdef void gather_columns(Mat a, const index* order, Mat out) noexcept nogil
cdef void scatter_columns(Mat a, const index* order, Mat out) noexcept nogil
cdef void swap_columns(Mat a, index i, index j) noexcept nogil
cdef void scale_columns(Mat a, const double* factor, Mat out) noexcept nogil
cdef void scale_all(Mat a, double factor) noexcept nogil
cdef double largest_entry(Mat a) noexcept nogil
cdef double sum_of_squares(Mat a) noexcept nogil
cdef double norm(Mat a) noexcept nogil
cdef double weighted_norm(Mat a, const double* weight) noexcept nogil
cdef void column_norms(Mat a, double* out) noexcept nogil
cdef void sort_descending(index n, const double* key, index* order) noexcept nogil
cdef void add(Mat a, Mat out) noexcept nogil
