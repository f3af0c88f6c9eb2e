from pinvkit._core.base.view cimport Mat

# A = U diag(s) V', with s descending. U and V are set only where vectors were asked for.
cdef struct Svd:
    Mat u, v
    double* s
