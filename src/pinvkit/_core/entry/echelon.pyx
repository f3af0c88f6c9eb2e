"""Dependencies in the user's units, from the arrays that a kept decomposition gives out."""

cimport numpy as cnp
from libc.math cimport ldexp
from libc.string cimport memcpy
from numpy cimport ndarray

from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, by_columns, by_rows, get, index, put
from pinvkit._core.rank.tableau cimport Tableau, new_tableau
from pinvkit._core.simd.table cimport Pair
from pinvkit._core.use.equations cimport left_to_right, near_dependencies, tidied

import numpy as np

cnp.import_array()

cdef double EXCHANGE_WORK = 8  # a product in double-double, in multiply-adds


def coefficients(tableau, bint from_left, bint tidy):
    """Return the order, independent columns first, and K with X_F = X_B K."""
    cdef ndarray order, hi, lo, sensitivity, noise, exponents
    order, hi, lo, sensitivity, noise, exponents = [np.array(part, order="C") for part in tableau]
    cdef index r = hi.shape[0], d = hi.shape[1], i, j
    cdef const int* exponent = <int*>exponents.data
    cdef int shift
    cdef double value
    cdef Tableau t
    cdef Pair k = Pair(by_rows(<double*>hi.data, r, d), by_rows(<double*>lo.data, r, d))
    cdef Job job = Job(EXCHANGE_WORK * r * d * min(r, d))
    with job, nogil:
        new_tableau(&job.arena, k, &t)
        t.order, t.sensitivity = <index*>order.data, <double*>sensitivity.data
        memcpy(t.noise, noise.data, d * sizeof(double))
        if from_left and d:
            left_to_right(&job.arena, &t)
        for i in range(r):
            for j in range(d):
                shift = exponent[t.order[i]] - exponent[t.order[r + j]]
                value = ldexp(get(t.k.hi, i, j), shift)
                if tidy and value != 0:
                    value = tidied(value, ldexp(t.sensitivity[i] * t.noise[j], shift))
                put(k.hi, i, j, value)
    return order, hi


def near(columns, double within):
    """Return each column's distance from those before it, and for the near ones their fits."""
    cdef ndarray given = np.array(columns, order="F")
    cdef index r = given.shape[1]
    cdef ndarray gaps = np.empty(r), fits = np.empty((r, r), order="F")
    cdef Mat a = by_columns(<double*>given.data, r, r)
    cdef Job job = Job(<double>r * r * r)
    with job, nogil:
        near_dependencies(&job.arena, a, within, <double*>gaps.data,
                          by_columns(<double*>fits.data, r, r))
    return gaps, fits
