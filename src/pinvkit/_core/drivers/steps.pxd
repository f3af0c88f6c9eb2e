from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.dependencies cimport Basis
from pinvkit._core.drivers.scaling cimport Scaling
from pinvkit._core.simd.table cimport Pair

# W W' stands in for the inverse of X'X + diag(penalty), on the rows as they are read.
cdef struct Preconditioner:
    Mat w
    const double* penalty  # or NULL
    bint lacks_penalty  # W W' inverts X'X alone, beside which the penalty is tiny
    double rate  # a step leaves at most this fraction of the error, measured by the fit

cdef struct Progress:
    int steps
    double unfinished  # the largest move, in this step, of a vector that is not yet good enough
    double before

cdef Progress starting() noexcept nogil
cdef bint goes_on(Progress* progress) noexcept nogil
cdef double refinement_rate(double condition) noexcept nogil
cdef int correction(Arena* arena, Preconditioner* p, Mat gradient, Mat* fit_step,
                    Mat* step) except -1 nogil
cdef void add_step(Pair x, Mat step) noexcept nogil
cdef void penalise(Pair gradient, const double* penalty, Pair x, Mat constant) noexcept nogil
cdef double magnification(Basis* basis, const double* unit) noexcept nogil
cdef int refine_dependencies(Arena* arena, Source* source, Scaling* scaling, Basis* basis,
                             double rate, double allowed, bint exact) except -1 nogil
