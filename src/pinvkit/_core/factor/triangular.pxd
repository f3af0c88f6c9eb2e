from pinvkit._core.base.view cimport Mat, index

cdef index split(index n) noexcept nogil
cdef index strip_width(index n) noexcept nogil
cdef void solve_right(Mat b, Mat t) noexcept nogil
cdef void invert_upper(Mat r, Mat w) noexcept nogil
