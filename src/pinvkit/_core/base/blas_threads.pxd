cpdef int allowed() except -1
cdef long hold(bint every) noexcept
cdef void let_go(bint every, long ticket) noexcept
