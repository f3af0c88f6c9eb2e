from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.simd.table cimport Pair

# Set `gradient`, which it allocates, to X'D(Y - X x), and `squares` to each weighted sum of squared
# residuals. What it takes from the arena lasts for one step.
ctypedef int (*Gradient)(Arena* arena, void* context, Pair x, Pair* gradient,
                         double* squares) except -1 nogil
# Set `step` to an approximation of inv(X'DX + diag(penalty)) times the gradient.
ctypedef int (*Inverse)(Arena* arena, void* context, Mat gradient, Mat step) except -1 nogil

# The normal equations (X'DX + diag(penalty)) x = X'DY, with a column of x for each target.
# D is the diagonal matrix of the row weights, or I.
cdef struct Equations:
    void* context
    Gradient gradient
    Inverse inverse
    const double* penalty  # or NULL
    const double* unit  # the error is measured in diag(unit) x; or NULL, in x
    double tolerance  # on that error, relative to the answer
    double rate  # a bound on the share of the error that one step leaves
    double inverse_norm  # the error for an error of 1 in the fit; or 0, to go by the steps' lengths
    bint is_square  # whether the equations are X x = Y itself

cdef int refine(Arena* arena, Equations* equations, Pair x, double* squares) except -1 nogil
