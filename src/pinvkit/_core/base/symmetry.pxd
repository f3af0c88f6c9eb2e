from pinvkit._core.base.view cimport Mat

cdef bint is_symmetric(Mat a, double tolerance) noexcept nogil
