"""pinv, the solvers and the rank: one decomposition for each matrix of a stack, used at once.

No matrix is empty. stacks.pyx describes the arguments.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.source cimport FLOAT32, Source
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, by_rows, index, nothing
from pinvkit._core.entry.arrays cimport add_targets, is_small_float64, member, new_array
from pinvkit._core.entry.stacks cimport Stack, for_each, read_stack, request_member, stack_work
from pinvkit._core.factor.tsqr cimport AUTO, Method
from pinvkit._core.plan cimport COUNT, FIT, INVERT, SOLVE, Decomposition, decompose
from pinvkit._core.rank.reveal cimport is_svd
from pinvkit._core.reduce.symmetric cimport is_graded, view_if_symmetric
from pinvkit._core.use.covariance cimport singular_values
from pinvkit._core.use.evidence cimport weigh_evidence
from pinvkit._core.use.solve cimport Answer, answer_in, solve
from pinvkit._core.use.symmetries cimport make_complex, structured_inverse, symmetrise
from pinvkit._core.use.tiny cimport tiny_pseudo_inverses

from pinvkit._core.base.errors import NonFiniteError

cnp.import_array()

cdef double ORDINARY = 1e9  # row weights within this factor of 1 need no rescaling

cdef struct Call:
    Stack stack
    index* ranks
    unsigned int route  # of the last matrix
    double* results
    # pinv:
    bint is_complex, narrowed
    float* narrow
    # The solvers:
    double ridge
    bint single
    double* squares
    double* spectra


cdef ndarray new_ranks(Call* call):
    cdef cnp.npy_intp length = call.stack.count
    cdef ndarray ranks = cnp.PyArray_ZEROS(1, &length, cnp.NPY_INTP, False)
    call.ranks, call.route = <index*>ranks.data, 0
    return ranks


cdef inline Job job_for(Call* call):
    return Job(call.stack.count * stack_work(&call.stack))


cdef inline Mat inverse_of(Call* call, index number) noexcept nogil:
    cdef index m = call.stack.first.rows, n = call.stack.first.cols
    return by_rows(call.results + number * m * n, max(m, n), min(m, n))


cdef int invert_one(Arena* arena, void* context, index number) except -1 nogil:
    cdef Call* call = <Call*>context
    cdef Decomposition* d
    if call.ranks[number] == 0:  # or else it was tiny, and is done
        d = request_member(arena, &call.stack, number, INVERT)
        decompose(arena, d, inverse_of(call, number))
        call.narrowed = structured_inverse(arena, d, call.is_complex, inverse_of(call, number),
                                           call.narrow)
        call.ranks[number], call.route = d.rank.rank, d.route
    return 0


cdef index invert_tiny(Arena* arena, Call* call) except -1 nogil:
    """Return how many matrices are left."""
    cdef Stack* stack = &call.stack
    cdef index left = 0, step = stack.step // 8, number
    cdef const double* a = <double*>stack.first.data
    cdef bint square = stack.first.rows == stack.first.cols and stack.first.rows > 1
    cdef Source rows
    cdef Mat given
    if stack.method != AUTO:
        return stack.count
    tiny_pseudo_inverses(arena, &stack.first, stack.count, step, &stack.rule, stack.cutoffs,
                         call.results, call.ranks)
    for number in range(stack.count):
        left += call.ranks[number] == 0
        if call.ranks[number] and call.is_complex:
            make_complex(inverse_of(call, number))
        if (call.ranks[number] and square
                and a[number * step + stack.first.rs] == a[number * step + stack.first.cs]):
            rows = member(&stack.first, number, stack.step)
            if view_if_symmetric(arena, &rows, 0, &given):
                symmetrise(inverse_of(call, number))
                if call.is_complex or is_graded(given):  # these need more care
                    call.ranks[number], left = 0, left + 1
    return left


cpdef tuple pinv(x, transposed, Method method, ndarray cutoffs, precision, bint is_complex):
    """Return P' for tall matrices or P for wide ones, stacked by rows; the ranks; and the route."""
    cdef Call call
    read_stack(x, transposed, method, cutoffs, precision, &call.stack)
    cdef index m = call.stack.first.rows, n = call.stack.first.cols, left
    cdef ndarray result = new_array(call.stack.count * max(m, n), min(m, n))
    cdef ndarray ranks = new_ranks(&call), narrow = None
    call.results, call.is_complex = <double*>result.data, is_complex
    call.narrow, call.narrowed = NULL, False
    if call.stack.first.kind == FLOAT32 and not is_complex and call.stack.count == 1:
        # Whichever result stays untouched takes no memory.
        narrow = new_array(max(m, n), min(m, n), cnp.NPY_FLOAT32)
        call.narrow = <float*>narrow.data
    cdef Job job = job_for(&call)
    with job:
        with nogil:
            left = invert_tiny(&job.arena, &call)
        if left:
            for_each(job, call.stack.count, stack_work(&call.stack), invert_one, &call)
    return narrow if call.narrowed else result, ranks, call.route


cdef int solve_one(Arena* arena, void* context, index number) except -1 nogil:
    cdef Call* call = <Call*>context
    cdef Decomposition* d = request_member(arena, &call.stack, number,
                                           SOLVE if call.stack.method == AUTO else FIT)
    cdef index n = d.rows.cols, k = d.rows.targets.cols, count = min(d.rows.rows, n)
    cdef Answer answer = answer_in(call.results + number * n * k, n, k, NULL, call.single)
    if call.squares:
        answer.squares = call.squares + number * k
    d.needs_basis = call.ridge != 0
    decompose(arena, d, nothing())
    if call.spectra:
        singular_values(arena, d, count, call.spectra + number * count)
    solve(arena, d, d.rows.targets, call.ridge, &answer)
    d = weigh_evidence(arena, d, d.rows.targets, call.ridge, &answer)  # seldom has anything to do
    call.ranks[number], call.route = d.rank.rank, d.route | answer.route
    return 0


cpdef tuple lstsq(x, transposed, ndarray y, ndarray weights, Method method, ndarray cutoffs,
                  precision, double ridge, bint want_squares, bint single):
    """Return the answers stacked by rows, the residual sums of squares, the ranks, s and the route.

    Only AUTO takes a ridge. `single` says that the answers will be rounded to float32.
    """
    cdef Call call
    read_stack(x, transposed, method, cutoffs, precision, &call.stack)
    add_targets(&call.stack.first, y, weights)
    cdef index count = call.stack.count, n = call.stack.first.cols
    cdef index k = call.stack.first.targets.cols
    cdef ndarray result = new_array(count * n, k), ranks = new_ranks(&call)
    cdef ndarray sums = new_array(count, k) if want_squares else None, spectra = None
    if is_svd(method):
        spectra = new_array(count, min(call.stack.first.rows, n))
    call.results, call.ridge, call.single = <double*>result.data, ridge, single
    call.squares = <double*>sums.data if want_squares else NULL
    call.spectra = <double*>spectra.data if is_svd(method) else NULL
    cdef Job job = job_for(&call)
    with job:
        for_each(job, call.stack.count, stack_work(&call.stack), solve_one, &call)
    return result, sums, ranks, spectra, call.route


cdef int count_one(Arena* arena, void* context, index number) except -1 nogil:
    cdef Call* call = <Call*>context
    cdef Decomposition* d
    if call.ranks[number] == 0:  # or else it was tiny, and is done
        d = request_member(arena, &call.stack, number, COUNT)
        decompose(arena, d, nothing())
        call.ranks[number] = d.rank.rank
    return 0


def ranks(x, transposed, ndarray cutoffs, precision):
    cdef Call call
    read_stack(x, transposed, AUTO, cutoffs, precision, &call.stack)
    cdef ndarray found = new_ranks(&call)
    cdef Job job = job_for(&call)
    with job:
        with nogil:
            tiny_pseudo_inverses(&job.arena, &call.stack.first, call.stack.count,
                                 call.stack.step // 8, &call.stack.rule, call.stack.cutoffs, NULL,
                                 call.ranks)
        for_each(job, call.stack.count, stack_work(&call.stack), count_one, &call)
    return found


# The default method on small float64 arrays, which Python would take as long to check as to solve.
# For any other input, and for any that is at fault, these return None.

cdef inline bint is_plain_cutoff(rtol):
    return rtol is None or (type(rtol) is float and rtol >= 0)


cdef ndarray plain_cutoffs(rtol):
    if rtol is None:
        return None
    cdef ndarray cutoffs = new_array(1, 2)
    (<double*>cutoffs.data)[0], (<double*>cutoffs.data)[1] = rtol, 0
    return cutoffs


def pinv_plain(x, rtol):
    if not (is_small_float64(x) and is_plain_cutoff(rtol)) or (<ndarray>x).ndim != 2:
        return None
    try:
        p = pinv(x, None, AUTO, plain_cutoffs(rtol), DBL_EPSILON, False)[0]
    except NonFiniteError:
        return None
    return p if (<ndarray>x).shape[0] < (<ndarray>x).shape[1] else cnp.PyArray_Transpose(p, NULL)


def solve_plain(x, y, weights, rtol, double ridge, bint want_squares):
    if not (is_small_float64(x) and is_small_float64(y) and is_plain_cutoff(rtol)):
        return None
    cdef ndarray a = x, b = y
    if a.ndim != 2 or not 0 < b.ndim <= 2 or b.shape[0] != a.shape[0]:
        return None
    if weights is not None and not are_ordinary(weights, a.shape[0]):
        return None
    try:
        w, sums, rank, _, _ = lstsq(a, None, cnp.PyArray_GETCONTIGUOUS(b), weights, AUTO,
                                    plain_cutoffs(rtol), DBL_EPSILON, ridge, want_squares, False)
    except NonFiniteError:
        return None
    return (flat(w) if b.ndim == 1 else w, flat(sums) if want_squares else None,
            (<index*>(<ndarray>rank).data)[0], None)


cdef bint are_ordinary(weights, index rows):
    """Whether there is a weight for each row, and none is negative or extreme."""
    if not (is_small_float64(weights) and cnp.PyArray_IS_C_CONTIGUOUS(weights)):
        return False
    cdef ndarray given = weights
    cdef const double* w = <double*>given.data
    cdef index i
    if given.ndim != 1 or given.shape[0] != rows:
        return False
    for i in range(rows):
        if not (w[i] == 0 or 1 / ORDINARY < w[i] < ORDINARY):
            return False
    return True


cdef inline flat(ndarray a):
    return cnp.PyArray_Ravel(a, cnp.NPY_CORDER)
