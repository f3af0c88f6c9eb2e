"""Views of the NumPy arrays in which this folder keeps its results, so that they pickle.

A set of k vectors of length n is an array of shape (k, n) with contiguous rows.
"""

cimport numpy as cnp

from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.threads cimport stop_if_interrupted, threads_for
from pinvkit._core.base.view cimport FULL, PAD, T

import numpy as np

cnp.import_array()


cdef void* first_entry(ndarray a, int kind) except? NULL:
    if a is None:
        return NULL
    if cnp.PyArray_TYPE(a) != kind or not cnp.PyArray_ISCARRAY_RO(a):
        raise TypeError("the core needs a contiguous array of float64 numbers or int32 codes")
    return a.data


cdef double* reals(ndarray a) except? NULL:
    return <double*>first_entry(a, cnp.NPY_FLOAT64)


cdef int* integers(ndarray a) except? NULL:
    return <int*>first_entry(a, cnp.NPY_INT)


cdef Mat as_columns(ndarray a) except *:
    """The n x k matrix whose columns are the vectors."""
    cdef index k = a.shape[0], n = a.shape[1]
    if k:
        reals(a[0])
    return Mat(<double*>a.data, n, k, 1, a.strides[0] // 8 if k > 1 and n else max(n, 1), FULL)


cdef ndarray lined(index count):
    """Uninitialised numbers that start on a cache line."""
    cdef ndarray room = np.empty(count + PAD)
    cdef index first = (-<size_t>room.data // sizeof(double)) % PAD
    return room[first:first + count]


cdef ndarray combine(ndarray coefficients, ndarray vectors, ndarray start=None):
    """coefficients @ vectors; or, given `start`, subtract that from it in place."""
    if start is None:
        return combine(-coefficients, vectors, np.zeros((len(coefficients), vectors.shape[1])))
    coefficients = np.ascontiguousarray(coefficients)
    cdef Mat c = as_columns(coefficients), v = as_columns(vectors), out = as_columns(start)
    if c.rows:
        with nogil:
            gemm(-1, v, c, 1, out)
            stop_if_interrupted()
    return start


cdef ndarray inner(ndarray a, ndarray b):
    """a @ b.T"""
    cdef ndarray result = np.zeros((len(a), len(b)))
    cdef Mat left = as_columns(b), right = as_columns(a), out = as_columns(result)
    if left.rows:
        with nogil:
            gemm(1, T(left), right, 0, out)
            stop_if_interrupted()
    return result


cdef int parts_for(index rows, index width, index table) noexcept nogil:
    """The threads for a pass in which each fills a table: no more than keeps the tables in all
    about as large as the rows.
    """
    return max(1, min(threads_for(<double>LOOKUP_WORK * rows * width), rows * width // (table + 1)))
