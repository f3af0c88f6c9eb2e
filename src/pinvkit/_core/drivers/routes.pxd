from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.least_norm cimport LeastNorm
from pinvkit._core.drivers.moments cimport Moments
from pinvkit._core.drivers.rank cimport Inverse
from pinvkit._core.drivers.scaling cimport Rule, Scaling
from pinvkit._core.factor.tsqr cimport Method, Tree

cdef enum Factored:
    AS_IT_STANDS  # Q = I
    BY_TREE
    BY_SAMPLE

# A problem on its way through the pipeline: reduce the rows, reveal the rank, shorten.
cdef struct Reduced:
    Source* source
    Rule rule
    bint half_wanted  # of the columns of P', as the real form of a complex matrix repeats them
    float* narrow  # or NULL: room for P' in float32, which a route may fill in place of float64
    bint narrowed  # whether one has
    Scaling scaling
    Moments moments  # the Gram route
    double left_over  # the longest that a dropped column can be, going by the Gram matrix
    Mat core, targets  # the orthogonal route: the scaled matrix is Q core, and targets is Q'Y
    Factored factored
    Tree tree  # Q, BY_TREE
    Mat w2  # BY_SAMPLE, Q is the store times this
    Inverse inverse
    double rate  # at which refinement shrinks an error
    LeastNorm least

cdef bint is_near_square(Source* source) noexcept nogil
cdef int reduce_rows(Arena* arena, Reduced* p, Method method, Mat store) except -1 nogil
cdef int by_orthogonal(Arena* arena, Reduced* p, Method method, Mat store) except -1 nogil
cdef bint can_be_exact(Reduced* p) noexcept nogil
cdef int take_least_norm(Arena* arena, Reduced* p) except -1 nogil
cdef int in_user_units(Arena* arena, Reduced* p, Mat w, Mat* out) except -1 nogil
cdef int singular_values(Arena* arena, Reduced* p, Method method, double* out) except -1 nogil
