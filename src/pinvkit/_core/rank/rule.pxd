from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport index

cdef enum Scaling:
    CAUTIOUS  # the default rule
    UNIT_LENGTH  # every column counts, however short
    AS_GIVEN

# What the caller asks of the rank, and of the norm that is minimised.
cdef struct Rule:
    Scaling scaling
    index rows, cols  # of the user's matrix, which these rows may only stand for
    double epsilon  # of the data, or of its coarsest column
    const double* epsilons  # of each column, or NULL
    const double* inherited  # or NULL: the length of what each column was left over from
    double strictness  # a factor on the cut for float64, which is 1 unless a target asks for less
    bint has_cutoff
    double rtol, atol
    index rank  # if it is known already, or -1
    bint free_first  # leave the first weight out of the norm and the ridge

# The core works on "scaled" columns: X diag(factor), for the rows X as they are read.
cdef struct Columns:
    index count
    double* factor  # a power of two that brings each near unit length
    double* length  # after that; 0 for a column of zeros
    int* exponent  # the user's weight is the scaled one times 2^exponent
    int longest  # the exponent of the longest column
    double* share  # the rule judges the scaled column times this; 0 if it counts as zero
    bint* rounded  # whether it was rounded to float32
    bint profiled  # until then, no column is taken to hold whole numbers

cdef enum Level:
    NOISE  # singular values up to this are dropped
    CLEAR  # above this, they cannot be rounding that the data inherited
    SIGNAL  # and above this, they are plainly real

# A direction z counts if |X z| > value |z / weight|, for scaled X.
cdef struct Cut:
    double value
    double* weight
    double* inverse  # 1 / weight, or 0 for a column that counts as zero

cdef Rule default_rule(index rows, index cols, double epsilon) noexcept nogil
cdef double rounding_cut(Rule* rule) noexcept nogil
cdef double threshold(Rule* rule, Level level, bint rounded, double largest) noexcept nogil
cdef int measure_columns(Arena* arena, Source* source, Rule* rule, const double* lengths,
                         Columns* out) except -1 nogil
cdef int look_closer(Arena* arena, Source* source, Rule* rule, Columns* columns) except -1 nogil
cdef int as_given(Arena* arena, Columns* columns, Columns* out) except -1 nogil
cdef double share_ratio(Columns* columns, Columns* other) noexcept nogil
cdef int cut_at(Arena* arena, Rule* rule, Columns* columns, Level level, double largest,
                Cut* out) except -1 nogil
cdef index count_zeroed(Columns* columns) noexcept nogil
cdef double* user_units(Arena* arena, Columns* columns, int least) except NULL nogil
