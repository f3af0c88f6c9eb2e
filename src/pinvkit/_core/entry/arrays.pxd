from numpy cimport ndarray

from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index

cdef bint is_small_float64(x) noexcept
cdef int read_source(object x, Source* out) except -1
cdef int add_targets(Source* source, ndarray y, ndarray weights) except -1
cdef index count_matrices(object x) except -1
cdef Source member(Source* first, index number, index step) noexcept nogil
cdef index stack_step(object x) except? -1
cdef Source transpose_of(Source* source) noexcept nogil
cdef double work_of(Source* source) noexcept nogil
cdef ndarray new_array(index rows, index cols, int number_type=*)
cdef Mat view_of(ndarray a) noexcept
cdef ndarray to_array(Mat a)
