from pinvkit._core.base.view cimport Mat, index

# Where a column of U or V has entries. These combine as bits.
cdef enum:
    DEFLATED = 0
    TOP = 1
    BOTTOM = 2
    BOTH = 3

# U M V', where M is diag(d) with z' as its row `head`, and d[head] = 0.
cdef struct Arrow:
    index n, head
    double* d
    double* z  # one for each column of V, which may have one more than n
    Mat u, v
    index* halves
    index* kept  # after deflation, the columns that remain, by ascending d
    index count  # of those

cdef void deflate(Arrow* m, double tolerance, index* order) noexcept nogil
