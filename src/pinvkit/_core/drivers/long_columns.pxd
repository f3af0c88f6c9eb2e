from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.drivers.routes cimport Reduced

cdef struct Folded:
    Source source  # [T, L]
    Reduced reduced
    index* long  # where the columns of T come from
    index count
    Mat w  # inv(L')

cdef int fold_columns(Arena* arena, Reduced* p, Source* transposed, Folded* out) except -1 nogil
cdef int unfold(Arena* arena, Folded* folded, Source* transposed, Mat x, Mat out) except -1 nogil
