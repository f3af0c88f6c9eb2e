from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport index

cdef enum:
    VOID = -100000  # the exponent of a zero column: its weight is zero

# What the caller asks of the rank and of the norm that is minimised.
cdef struct Rule:
    double epsilon  # of the input's type
    double rtol, atol  # an explicit cutoff; rtol is negative for the default rule
    bint as_given  # scale all columns alike
    bint zero_noise  # treat a column of rounding noise as zero
    bint free_first  # leave the first weight out of the ridge and the norm
    double ridge
    const double* column_weights  # or NULL; with as_given, columns count by their roots

# The drivers work on X diag(factor), X being the rows as they are read.
cdef struct Scaling:
    double* factor
    int* exponent  # the user's weight is the scaled one times 2^exponent
    int* natural  # the same but for a swamping ridge: what brings the column near unit length
    double* unit  # 2^exponent up to a common factor, as the norm sees it
    double* penalty  # the ridge on each weight of X, or NULL
    int common  # with as_given, the exponent of every column
    bint swamped  # the ridge dwarfs some column, and `penalty` holds a smaller one

cdef bint is_safe(double length) noexcept nogil
cdef double rounding_cut(Source* source, Rule* rule) noexcept nogil
cdef double median_size(Arena* arena, index n, const double* maxima) except -1 nogil
cdef int rescale(Arena* arena, Source* source, Rule* rule, const double* lengths) except -1 nogil
cdef int choose_scaling(Arena* arena, Source* source, Rule* rule, const double* lengths,
                        Scaling* out) except -1 nogil
