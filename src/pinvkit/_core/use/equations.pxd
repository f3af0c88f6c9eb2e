from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat, index
from pinvkit._core.plan cimport Decomposition
from pinvkit._core.rank.tableau cimport Tableau

cdef int data_tableau(Arena* arena, Decomposition* d, Tableau* out) except -1 nogil
cdef int left_to_right(Arena* arena, Tableau* t) except -1 nogil
cdef double tidied(double value, double doubt) noexcept nogil
cdef int near_dependencies(Arena* arena, Mat columns, double within, double* gaps,
                           Mat coefficients) except -1 nogil
