from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.tsqr cimport Method
from pinvkit._core.rank.least_norm cimport LeastNorm
from pinvkit._core.rank.reveal cimport Outlook, Rank
from pinvkit._core.rank.rule cimport Columns, Rule
from pinvkit._core.reduce.reduction cimport Reduction
from pinvkit._core.reduce.wide cimport Fold

cdef enum Purpose:
    COUNT  # the rank alone
    SPAN  # and W, with X W orthonormal
    INVERT  # the pseudo-inverse, into a store
    FIT  # the method's own answer for the targets
    SOLVE  # exact answers, for any targets and ridge
    DESCRIBE  # and the dependencies, column by column

# The steps of a route, in the order in which they are told. _routes.py has their words.
cpdef enum Step:
    TRANSPOSE
    LONG_COLUMNS
    SYMMETRIC
    BALANCED
    GRAM_MATRIX
    SAMPLE
    TALL_QR
    PIVOTED_CHOLESKY
    SECOND_PASS
    TRIANGLE
    PIVOTED_QR
    COMPLEX
    SVD
    INDEPENDENT_COLUMNS
    ZERO_COLUMNS
    NO_GAP
    UNSCALED
    EXPLICIT_Q
    COUNTING
    EXACT_DEPENDENCIES
    UNWEIGHTED
    COMPLETE
    LEAST_NORM
    SCALED_NORM
    EXPLICIT_INVERSE
    EXACT_GRAM
    EVIDENCE

# Once decompose returns, this is only read.
cdef struct Decomposition:
    # What was asked for:
    Source* rows
    Source* transposed  # of wide rows, or NULL to take them as they stand
    Rule rule
    Method method
    Purpose purpose
    bint needs_basis  # whether a ridge or a null space may be asked for
    # What was found:
    unsigned int route  # a bit for each Step
    Columns columns
    Reduction reduction
    Rank rank
    LeastNorm least
    double* unit  # user's weights are the scaled ones times this, up to a common factor
    bint is_shortest  # whether W needs no least-norm step
    bint one_pass  # whether the Gram matrix's W is accurate enough for a pseudo-inverse
    bint is_cautious  # whether something was dropped that a target might show to be real
    Outlook outlook
    Fold fold
    Decomposition* inner  # of the transpose; or of the independent columns, by a named method
    Decomposition* small  # of the folded matrix
    Decomposition* unweighted  # whose dependencies stand in for these, or NULL

cdef Decomposition* request(Arena* arena, Source* rows, Rule rule, Method method,
                            Purpose purpose) except NULL nogil
cdef int try_to_decompose(Arena* arena, Decomposition* d, Mat store) except -1 nogil
cdef int decompose(Arena* arena, Decomposition* d, Mat store) except -1 nogil
cdef Rule bold_rule(Decomposition* d) noexcept nogil
cdef int reduced_core(Arena* arena, Decomposition* d, Mat* out) except -1 nogil
cdef bint solves_by_inverse(Decomposition* d, index targets) noexcept nogil
cdef bint solves_by_gram(Decomposition* d, index targets) noexcept nogil
