from pinvkit._core.base.arena cimport Arena
from pinvkit._core.rank.reveal cimport Rank

cdef int complete_decomposition(Arena* arena, Rank* rank, const double* unit) except -1 nogil
