"""From the Python layer's arguments to a request for each matrix of a stack.

`transposed` is the transpose of a wide sparse matrix, and otherwise None. `precision` is the
epsilon of the data, or an array with one for each column.
"""

from libc.string cimport memset

from pinvkit._core.base.arena cimport release, rewind, take
from pinvkit._core.base.source cimport SPARSE
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.entry.arrays cimport (
    count_matrices, member, read_source, stack_step, transpose_of, work_of,
)
from pinvkit._core.plan cimport request
from pinvkit._core.rank.rule cimport AS_GIVEN, default_rule

cdef index PIECES = 8  # of a stack for each thread, so that they finish together
cdef double OVERHEAD = 2e4  # the time of one decomposition of a tiny matrix, in multiply-adds

cdef struct Loop:
    Work work
    void* context
    index count, pieces
    void* errors  # a list


cdef int read_stack(x, transposed, Method method, ndarray cutoffs, precision,
                    Stack* out) except -1:
    read_source(x, &out.first)
    if transposed is not None:
        read_source(transposed, &out.sparse_transposed)
    out.count, out.step, out.method = count_matrices(x), stack_step(x), method
    out.cutoffs = NULL if cutoffs is None else <double*>cutoffs.data
    cdef bint each = isinstance(precision, ndarray)
    out.rule = default_rule(out.first.rows, out.first.cols, precision.max() if each else precision)
    if each:
        out.rule.epsilons = <double*>(<ndarray>precision).data
    return 0


cdef Decomposition* request_member(Arena* arena, Stack* stack, index number,
                                   Purpose purpose) except NULL nogil:
    cdef Source* rows = <Source*>take(arena, 2 * sizeof(Source))
    rows[0] = member(&stack.first, number, stack.step)
    rows[1] = stack.sparse_transposed if rows.kind == SPARSE else transpose_of(rows)
    cdef Decomposition* d = request(arena, rows, stack.rule, stack.method, purpose)
    d.transposed = rows + 1
    if stack.cutoffs:
        d.rule.rtol, d.rule.atol = stack.cutoffs[2 * number], stack.cutoffs[2 * number + 1]
        d.rule.has_cutoff, d.rule.scaling = True, AS_GIVEN
    return d


cdef int run_range(Arena* arena, Work work, void* context, index first, index end) except -1 nogil:
    take(arena, 1)  # so that the first chunk outlives each matrix
    cdef Arena start = arena[0]
    cdef index number
    for number in range(first, end):
        work(arena, context, number)
        rewind(arena, &start)
        stop_if_interrupted()
    return 0


cdef void run_piece(void* context, index piece, int seat) noexcept with gil:
    cdef Loop* loop = <Loop*>context
    cdef Arena arena
    memset(&arena, 0, sizeof(arena))
    try:
        with nogil:
            run_range(&arena, loop.work, loop.context, loop.count * piece // loop.pieces,
                      loop.count * (piece + 1) // loop.pieces)
    except BaseException as error:
        (<list>loop.errors).append((piece, error))
    release(&arena)


cdef int for_each(Job job, index count, double cost, Work work, void* context) except -1:
    """The threads share the matrices, each of this cost. Of a few, each has all the threads.

    An error waits for the end of the loop, so that the first in the stack is the one raised.
    """
    cdef int threads = threads_for(count * cost)
    if threads == 1 or count < 2 * threads:
        with nogil:
            return run_range(&job.arena, work, context, 0, count)
    cdef list errors = []
    cdef Loop loop = Loop(work, context, count, min(count, PIECES * threads), <void*>errors)
    with nogil:
        parallel_for(loop.pieces, threads, run_piece, &loop)
    if errors:
        raise min(errors)[1]
    return 0


cdef double stack_work(Stack* stack) noexcept nogil:
    """Of one matrix, with the plan's own overhead."""
    return work_of(&stack.first) + OVERHEAD
