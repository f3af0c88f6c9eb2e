from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport index

cdef object pack_dense(Source* source, index width)
