from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, Packed, index

cdef struct Block:
    index first, rows
    bint is_packed
    Mat dense
    Packed packed
    Mat ahead  # memory that the next block will need, only to be prefetched; or nothing
    const double* weights  # or NULL
    double* scratch  # as much as the pass asked for
    double* hi  # this thread's share of the pass's totals, in double-double
    double* lo

ctypedef void (*Visit)(void* context, Source* source, Block* block) noexcept nogil

# Folds the totals that can have rounded, and returns True; or returns False to have all folded.
ctypedef bint (*Fold)(Source* source, Block* block) noexcept nogil

cdef enum Merge:
    NO_TOTALS
    ADD
    MAXIMUM

cdef struct Pass:
    Visit visit
    void* context
    Merge merge
    index size  # of the totals
    double work  # multiply-adds for each stored entry
    bint by_products  # a dense visit is mostly gemm, which can use the threads itself
    bint along_rows  # a dense block must be stored by rows
    Fold fold  # or NULL
    index scratch, dense_scratch  # doubles for any block, and more for a dense one
    double* hi  # the totals, afterwards
    double* lo


cdef inline Pass new_pass(Visit visit, void* context, Merge merge, index size,
                          double work) noexcept nogil:
    return Pass(visit, context, merge, size, work, True, False, NULL, 0, 0, NULL, NULL)


cdef int run_pass(Arena* arena, Source* source, Pass* task) except -1 nogil
cdef void add_totals(index size, double* hi, double* lo, const double* more_hi,
                     const double* more_lo) noexcept nogil
