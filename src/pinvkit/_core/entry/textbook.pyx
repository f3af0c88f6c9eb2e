"""Kernels run on the whole matrix as given: no row blocks, sorting, scaling or preconditioning.

Every matrix is contiguous float64, and has rows and columns, with no more columns than rows.
"""

cimport numpy as cnp
from numpy cimport ndarray

from pinvkit._core.base.arena cimport doubles, empty, zeros
from pinvkit._core.base.matrix cimport copy, set_identity
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, index, rows_of
from pinvkit._core.entry.arrays cimport to_array, view_of
from pinvkit._core.factor cimport givens
from pinvkit._core.factor.householder cimport Qr, form_q, householder_qr
from pinvkit._core.factor.jacobi cimport orthogonalise_columns, padded_height

cnp.import_array()


cdef Job job_for(Mat a):
    return Job(2.0 * a.rows * a.cols * a.cols)


def householder_factors(ndarray x):
    """Return Q and R (Golub and Van Loan, Algorithm 5.2.1)."""
    cdef Mat given = view_of(x), a, q
    cdef Qr qr
    cdef Job job = job_for(given)
    with job:
        with nogil:
            empty(&job.arena, &a, given.rows, given.cols)
            empty(&job.arena, &q, given.rows, given.cols)
            copy(given, a)
            householder_qr(&job.arena, a, &qr)
            form_q(&job.arena, &qr, q)
        return to_array(q), to_array(qr.r)


def givens_factors(ndarray x):
    """Return Q and R, from one rotation for each entry below the diagonal."""
    cdef Mat given = view_of(x), a, r
    cdef Job job = job_for(given)
    with job:
        with nogil:
            empty(&job.arena, &a, given.rows, given.cols)
            empty(&job.arena, &r, given.cols, given.cols)
            copy(given, a)
            givens.factor(a, r, True, doubles(&job.arena, givens.work_size(a.rows, a.cols, True)))
        return to_array(a), to_array(r)


def jacobi_factors(ndarray x):
    """Return X V and V, where the rotations V make the columns orthogonal (Hestenes)."""
    cdef Mat given = view_of(x), both
    cdef index m = given.rows, n = given.cols, height = padded_height(m)
    cdef Job job = job_for(given)
    with job:
        with nogil:
            zeros(&job.arena, &both, height + padded_height(n), n)
            copy(given, rows_of(both, 0, m))
            set_identity(rows_of(both, height, n))
            orthogonalise_columns(both, m, doubles(&job.arena, n))
        return to_array(rows_of(both, 0, m)), to_array(rows_of(both, height, n))
