from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat
from pinvkit._core.drivers.dependencies cimport Basis
from pinvkit._core.drivers.scaling cimport Rule, Scaling
from pinvkit._core.factor.tsqr cimport Method

cdef struct Cut:
    double value  # singular values of the scaled matrix count only above this
    double noise  # what may be dropped without an SVD

# A generalised inverse W U' of a scaled core C: C W = U, whose columns are orthonormal.
cdef struct Inverse:
    Basis basis
    Mat w
    Mat u  # nothing, for the identity
    double largest  # the largest singular value of C
    double gain  # the 2-norm of W
    bint rotated  # whether it came from an SVD
    double dropped  # the Frobenius norm of what pivoting left outside the range of U

cdef double estimate_norm(Arena* arena, Mat a) except -1 nogil
cdef Cut cut_for(Source* source, Rule* rule, Scaling* scaling, double largest) noexcept nogil
cdef bint clears(Inverse* inverse, Cut cut) noexcept nogil
cdef bint is_svd(Method method) noexcept nogil
cdef int reveal(Arena* arena, Source* source, Rule* rule, Scaling* scaling, Mat core,
                Method method, Inverse* out) except -1 nogil
