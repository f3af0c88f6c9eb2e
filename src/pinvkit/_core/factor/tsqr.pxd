from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.factor.leaves cimport Forest

cpdef enum Method:
    AUTO
    CHOLESKY
    MGS
    HOUSEHOLDER
    GIVENS
    JACOBI
    GOLUB_REINSCH
    QR_SVD

cdef struct Tree:
    Method method
    Source* source
    Forest forest
    int threads
    Mat r  # the leaves' triangles, stacked
    Mat t  # their T factors, side by side
    Mat store
    Mat panels  # a leaf's worth for each thread
    double* work
    index work_size, kernel_size  # for each thread; the kernels use the first part
    Tree* above
    Mat seeds, out

cdef Method qr_method(Method method) noexcept nogil
cdef int reduce(Arena* arena, Tree* tree, Source* source, Method method, Mat store,
                Mat* r) except -1 nogil
cdef int expand(Arena* arena, Tree* tree, Mat seed) except -1 nogil
