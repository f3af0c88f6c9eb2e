from numpy cimport ndarray

from pinvkit._core.base.view cimport Mat, index

cdef enum:
    QUAD = 4  # vectors that go through the rows together; see simd/groups.pxd
    LOOKUP_WORK = 32  # reaching a level's entry in a large table, in multiply-adds

cdef double* reals(ndarray a) except? NULL
cdef int* integers(ndarray a) except? NULL
cdef Mat as_columns(ndarray a) except *
cdef ndarray lined(index count)
cdef ndarray combine(ndarray coefficients, ndarray vectors, ndarray start=*)
cdef ndarray inner(ndarray a, ndarray b)
cdef int parts_for(index rows, index width, index table) noexcept nogil
