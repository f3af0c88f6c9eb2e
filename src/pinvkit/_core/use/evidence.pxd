from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.plan cimport Decomposition
from pinvkit._core.use.solve cimport Answer

cdef Decomposition* weigh_evidence(Arena* arena, Decomposition* d, Mat targets, double ridge,
                                   Answer* out) except NULL nogil
