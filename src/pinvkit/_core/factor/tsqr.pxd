from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index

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
    index rows, cols, leaves
    index unit  # a leaf has a multiple of this many rows
    int threads
    Mat r  # the leaves' triangles, stacked
    Mat t  # their T factors, side by side
    Mat store
    Mat leaves_scratch
    double* work
    index work_size
    Tree* above
    Mat seeds, out

cdef Method qr_method(Method method) noexcept nogil
cdef int reduce(Arena* arena, Tree* tree, Source* source, Method method, Mat store,
                Mat* r) except -1 nogil
cdef int expand(Arena* arena, Tree* tree, Mat seed) except -1 nogil
