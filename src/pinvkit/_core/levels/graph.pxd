from pinvkit._core.base.view cimport Mat, index

# L diag(1 / inverse) L'. Column order[k] of the unit triangle L holds -share at some neighbours.
cdef struct Factored:
    index levels, steps
    int* order
    int* start
    int* neighbour
    double* share
    double* inverse
    Mat border  # B, by columns: B B' is added to the inverse

cdef enum:
    MOST_BORDER = 32  # levels; each four cost two steps of the iteration that they shorten

cdef int view_factored(object graph, Factored* out) except -1
cdef void precondition(Factored* m, const double* r, double* z) noexcept nogil
