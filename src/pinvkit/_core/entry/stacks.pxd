from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport index
from pinvkit._core.factor.tsqr cimport Method
from pinvkit._core.plan cimport Decomposition, Purpose
from pinvkit._core.rank.rule cimport Rule

# One matrix or many of a shape, and what is asked of each.
cdef struct Stack:
    Source first, sparse_transposed
    index count, step
    Rule rule
    const double* cutoffs  # rtol and atol for each matrix, or NULL
    Method method

ctypedef int (*Work)(Arena* arena, void* context, index number) except -1 nogil

cdef int read_stack(x, transposed, Method method, ndarray cutoffs, precision, Stack* out) except -1
cdef Decomposition* request_member(Arena* arena, Stack* stack, index number,
                                   Purpose purpose) except NULL nogil
cdef int for_each(Job job, index count, double cost, Work work, void* context) except -1
cdef double stack_work(Stack* stack) noexcept nogil
