from pinvkit._core.simd.table cimport Loops

cdef Loops simd
