from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Head, Mat, Packed, index

cdef index block_height(Source* source) noexcept nogil
cdef int choose_packing(Arena* arena, Source* source) except -1 nogil
cdef void forget_packed_rows(Source* source) noexcept nogil
cdef Source unread(Source* source) noexcept nogil
cdef index count_blocks(Source* source) noexcept nogil
cdef index most_entries(Source* source) noexcept nogil
cdef index packed_bytes(index rows, index count) noexcept nogil
cdef bint pack_block(Source* source, index number, Mat dense, void* scratch,
                     Packed* out) noexcept nogil
cdef bint is_all_packed(Source* source) noexcept nogil
cdef Packed packed_row(Source* source, index i) noexcept nogil
cdef void take_head(Packed x, Head head, Mat out) noexcept nogil
cdef Packed split_head(Packed x, Head head, Mat out, void* scratch) noexcept nogil
cdef index packing_scratch(Source* source) noexcept nogil
