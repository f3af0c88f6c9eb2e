from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.householder cimport Qr
from pinvkit._core.factor.pivoted_qr cimport Pivots
from pinvkit._core.factor.tsqr cimport Method
from pinvkit._core.rank.dependencies cimport Basis
from pinvkit._core.rank.rule cimport Columns, Rule

cdef enum Way:
    BY_INVERSE
    BY_PIVOTS
    BY_SVD
    BY_COMPLEX_SVD  # of the matrix whose real form the core is

# What the rungs that failed have learnt about the core.
cdef struct Outlook:
    Way way  # the first that is worth trying
    Pivots pivots  # for columns of like lengths

cdef enum Wanted:
    COUNT_ONLY
    INVERSE  # the basis too, unless an SVD has given the shortest inverse directly
    INVERSE_AND_BASIS

# A generalised inverse W U' of a scaled core C: C W = U, whose columns are orthonormal.
cdef struct Rank:
    index rank
    Basis basis  # its order is NULL if there is none
    Mat w
    Qr q  # U = Q u. Where q.v or u is nothing, it stands for the first columns of I
    Mat u
    Mat kept, dropped  # [R11, R12] and R22, in the basis's order, if pivoted QR found the rank
    double* s  # the singular values of C as the rule scales it, if an SVD found them; or NULL
    double largest  # the norm of C
    double inverse_norm  # and of W
    bint gap  # whether all that is kept lies clear of the cut, and all that is dropped is noise

cdef void start_rank(double largest, Rank* out) noexcept nogil
cdef int from_basis(Arena* arena, Rank* out) except -1 nogil
cdef int is_clear(Arena* arena, Rule* rule, Columns* columns, Basis* basis,
                  double largest) except -1 nogil
cdef bint drops_only_noise(Basis* basis, double cut, const double* inverse_weight) noexcept nogil
cdef Pivots sure_pivots(Basis* basis, double longest) noexcept nogil
cdef int by_inverse(Arena* arena, Mat r, Rule* rule, Columns* columns, Rank* out) except -1 nogil
cdef int reveal(Arena* arena, Mat core, Rule* rule, Columns* columns, Method method, Wanted wanted,
                Outlook outlook, Rank* out) except -1 nogil
cdef index count_signal(Arena* arena, Rule* rule, Columns* columns, Rank* rank) except -1 nogil
cdef bint is_svd(Method method) noexcept nogil
cdef int form_u(Arena* arena, Rank* rank, Mat* out) except -1 nogil
cdef int form_tilted_u(Arena* arena, Rank* rank, Mat w, Mat* out) except -1 nogil
cdef int coordinates(Arena* arena, Rank* rank, Mat c, Mat* out) except -1 nogil
