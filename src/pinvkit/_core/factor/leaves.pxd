from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, index

cdef struct Leaf:
    index first, rows
    index cols
    index* columns  # those that are not zero in these rows, ascending; or NULL for all
    index top  # where its triangle starts in the stack

cdef struct Forest:
    Leaf* leaves
    index count
    index* order  # the rows of the source as the leaves take them; or NULL for as they stand
    index most_rows, most_cols, stacked_rows

cdef int cut_evenly(Arena* arena, Source* source, index unit, int threads,
                    Forest* out) except -1 nogil
cdef int cut_by_level(Arena* arena, Source* source, Forest* out) except -1 nogil
cdef void load_leaf(Source* source, Forest* forest, Leaf* leaf, index* place,
                    Mat out) noexcept nogil
