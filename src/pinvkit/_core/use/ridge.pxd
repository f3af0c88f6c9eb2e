from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.plan cimport Decomposition
from pinvkit._core.rank.least_norm cimport LeastNorm

# W W' stands in for inv(X'X + diag(penalty)) on the row space, for the rows as they are read.
cdef struct Ridge:
    Mat w
    LeastNorm least  # whose row space that is
    double rate  # a step of refinement with it leaves at most this share of the error
    double* penalty  # or NULL
    bint lacks_penalty  # W W' inverts X'X alone, beside which the penalty is tiny
    double left_out  # the relative error that this leaves in apply_inverse
    Mat turn  # or nothing: X W is U times this, if it is not U itself
    int* excess  # or NULL: a weight was found under a ridge 2^excess times too small

cdef int prepare_ridge(Arena* arena, Decomposition* d, double ridge, Ridge* out) except -1 nogil
cdef int apply_inverse(Arena* arena, Ridge* ridge, Mat gradient, Mat step) except -1 nogil
