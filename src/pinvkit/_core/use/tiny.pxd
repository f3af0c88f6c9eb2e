from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport index
from pinvkit._core.rank.rule cimport Rule

cdef int tiny_pseudo_inverses(Arena* arena, Source* first, index count, index step, Rule* rule,
                              const double* cutoffs, double* out, index* ranks) except -1 nogil
