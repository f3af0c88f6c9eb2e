"""pinv, the solvers and the analysis of a matrix, looped over a stack where there is one.

No matrix is empty. `transposed` is the transpose of a wide sparse matrix, and otherwise None.
"""

cimport numpy as cnp
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ldexp
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena, release, zeros
from pinvkit._core.base.source cimport FLOAT32, SPARSE, Source
from pinvkit._core.base.threads cimport Job, stop_if_interrupted
from pinvkit._core.base.view cimport Mat, by_rows, get, index, nothing, put
from pinvkit._core.drivers.analysis cimport GRAM_GAIN, analyse
from pinvkit._core.drivers.dependencies cimport core_of
from pinvkit._core.drivers.least_norm cimport LeastNorm
from pinvkit._core.drivers.pseudo_inverse cimport pseudo_inverse
from pinvkit._core.drivers.rank cimport is_svd
from pinvkit._core.drivers.routes cimport Reduced, in_user_units, singular_values
from pinvkit._core.drivers.scaling cimport VOID, Rule, rounding_cut
from pinvkit._core.drivers.solve cimport Solution, solve_by_method, solve_exactly
from pinvkit._core.drivers.tiny cimport tiny_pseudo_inverses
from pinvkit._core.drivers.wide cimport wide_pseudo_inverse
from pinvkit._core.drivers.wide_solve cimport wide_rank, wide_solve
from pinvkit._core.entry.arrays cimport (
    add_targets, count_matrices, member, new_array, read_source, stack_step, to_array, transpose_of,
    work_of,
)
from pinvkit._core.factor.tsqr cimport AUTO, CHOLESKY, Method

from pinvkit._core.base.errors import NonFiniteError

cnp.import_array()

# W from the Gram matrix has ten digits up to this gain, and four up to GRAM_GAIN. That is plenty
# for standard errors, so only a problem small enough for QR to be cheap is held to ten.
cdef double FACTOR_GAIN = 1e3

cdef struct Stack:
    Source first, sparse_transposed
    index count, step
    double epsilon
    const double* cutoffs  # rtol and atol for each matrix, or NULL

cdef struct Problem:
    Source source, transposed
    Reduced reduced
    bint wide


cdef int read_stack(x, transposed, ndarray cutoffs, double epsilon, Stack* out) except -1:
    read_source(x, &out.first)
    if transposed is not None:
        read_source(transposed, &out.sparse_transposed)
    out.count, out.step, out.epsilon = count_matrices(x), stack_step(x), epsilon
    out.cutoffs = NULL if cutoffs is None else <double*>cutoffs.data
    return 0


cdef Rule rule_for(Stack* stack, index number) noexcept nogil:
    cdef Rule rule = Rule(stack.epsilon, -1, 0, False, True, False, 0, NULL)
    if stack.cutoffs:
        rule.rtol, rule.atol = stack.cutoffs[2 * number], stack.cutoffs[2 * number + 1]
        rule.as_given, rule.zero_noise = True, False
    return rule


cdef int start(Arena* arena, Stack* stack, index number, Problem* p) except -1 nogil:
    release(arena)
    p.source = member(&stack.first, number, stack.step)
    p.wide = p.source.rows < p.source.cols
    if p.wide:
        p.transposed = (
            stack.sparse_transposed if p.source.kind == SPARSE else transpose_of(&p.source)
        )
    p.reduced.source, p.reduced.rule = &p.source, rule_for(stack, number)
    p.reduced.half_wanted = p.source.imaginary != 0
    return stop_if_interrupted()


cdef ndarray new_ranks(index count):
    cdef cnp.npy_intp length = count
    return cnp.PyArray_ZEROS(1, &length, cnp.NPY_INTP, False)


def pinv(x, transposed, Method method, ndarray cutoffs, double epsilon):
    """Return the ranks, and P' for tall matrices or P for wide ones, stacked by rows."""
    cdef Stack stack
    cdef Problem p
    read_stack(x, transposed, cutoffs, epsilon, &stack)
    cdef index long = max(stack.first.rows, stack.first.cols), number
    cdef index short = min(stack.first.rows, stack.first.cols)
    cdef ndarray result = new_array(stack.count * long, short), rank_array = new_ranks(stack.count)
    cdef index* ranks = <index*>rank_array.data
    cdef double* entries = <double*>result.data
    cdef Mat out
    cdef Rule rule = rule_for(&stack, 0)
    cdef ndarray narrow = None  # whichever result stays untouched takes no memory
    if stack.first.kind == FLOAT32 and not stack.first.imaginary and stack.count == 1:
        narrow = new_array(long, short, cnp.NPY_FLOAT32)
    p.reduced.narrow, p.reduced.narrowed = NULL if narrow is None else <float*>narrow.data, False
    cdef Job job = Job(stack.count * work_of(&stack.first))
    with job, nogil:
        if method == AUTO and stack.cutoffs == NULL:
            tiny_pseudo_inverses(&job.arena, &stack.first, stack.count, stack.step // 8, &rule,
                                 entries, ranks)
        for number in range(stack.count):
            if ranks[number]:
                continue
            start(&job.arena, &stack, number, &p)
            out = by_rows(entries + number * long * short, long, short)
            if p.wide:
                wide_pseudo_inverse(&job.arena, &p.reduced, &p.transposed, method, out)
            else:
                pseudo_inverse(&job.arena, &p.reduced, method, out)
            ranks[number] = p.reduced.inverse.basis.rank
    return narrow if p.reduced.narrowed else result, rank_array


cdef int solve_one(Arena* arena, Problem* p, Method method, Solution out,
                   double* values) except -1 nogil:
    if p.reduced.rule.as_given or (method != AUTO and method != CHOLESKY):
        solve_by_method(arena, &p.reduced, method, out)
        return singular_values(arena, &p.reduced, method, values) if values else 0
    if p.wide:
        return wide_solve(arena, &p.reduced, &p.transposed, out)
    analyse(arena, &p.reduced, method, INFINITY if method == CHOLESKY else GRAM_GAIN)
    return solve_exactly(arena, &p.reduced, out)


cpdef tuple solve(x, transposed, ndarray y, ndarray weights, Method method, ndarray cutoffs,
                  double epsilon, double ridge, bint want_squares):
    """Return the weights stacked by rows, the residual sums of squares, the ranks, and s or None.

    Wide input takes only AUTO with the default rule, and CHOLESKY only the default rule.
    """
    cdef Stack stack
    cdef Problem p
    read_stack(x, transposed, cutoffs, epsilon, &stack)
    add_targets(&stack.first, y, weights)
    cdef index n = stack.first.cols, k = stack.first.targets.cols, number
    cdef ndarray result = new_array(stack.count * n, k), rank_array = new_ranks(stack.count)
    cdef ndarray sums = new_array(stack.count, k) if want_squares else None
    cdef ndarray spectra = new_array(stack.count, n) if is_svd(method) else None
    cdef Solution out = Solution(by_rows(<double*>result.data, n, k), NULL)
    cdef double* values = <double*>spectra.data if is_svd(method) else NULL
    cdef index* ranks = <index*>rank_array.data
    if want_squares:
        out.squares = <double*>sums.data
    cdef Job job = Job(stack.count * work_of(&stack.first))
    with job, nogil:
        for number in range(stack.count):
            start(&job.arena, &stack, number, &p)
            p.reduced.rule.ridge = ridge
            solve_one(&job.arena, &p, method, out, values + number * n if values else NULL)
            ranks[number] = p.reduced.inverse.basis.rank
            out.x.p += n * k
            out.squares += k if want_squares else 0
    return result, sums, rank_array, spectra


def solve_plain(x, y, weights, double ridge, bint want_squares):
    """lstsq's result for small float64 arrays, which Python would take as long to check.

    For any other input, and for any that is at fault, return None.
    """
    if not (is_small_float64(x) and is_small_float64(y)):
        return None
    cdef ndarray a = x, b = y
    if a.ndim != 2 or not 0 < b.ndim <= 2 or b.shape[0] != a.shape[0]:
        return None
    if weights is not None and not are_ordinary(weights, a.shape[0]):
        return None
    try:
        w, sums, rank, _ = solve(a, None, cnp.PyArray_GETCONTIGUOUS(b), weights, AUTO, None,
                                 DBL_EPSILON, ridge, want_squares)
    except NonFiniteError:
        return None
    return (flat(w) if b.ndim == 1 else w, flat(sums) if want_squares else None,
            (<index*>(<ndarray>rank).data)[0], None)


cdef inline bint is_small_float64(x):
    return (cnp.PyArray_CheckExact(x) and cnp.PyArray_TYPE(x) == cnp.NPY_FLOAT64
            and cnp.PyArray_ISBEHAVED_RO(x) and 0 < cnp.PyArray_SIZE(x) < 16384)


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
        if not (w[i] == 0 or 1e-9 < w[i] < 1e9):
            return False
    return True


cdef inline flat(ndarray a):
    return cnp.PyArray_Ravel(a, cnp.NPY_CORDER)


def default_cut(shape, double epsilon):
    """The fraction of the largest scaled singular value that the default rule takes for noise."""
    cdef Source source
    cdef Rule rule
    (source.rows, source.cols), rule.epsilon = shape, epsilon
    return rounding_cut(&source, &rule)


def ranks(x, transposed, double epsilon):
    """The rank of each matrix under the default rule."""
    cdef Stack stack
    cdef Problem p
    cdef index number
    read_stack(x, transposed, None, epsilon, &stack)
    cdef ndarray rank_array = new_ranks(stack.count)
    cdef index* found = <index*>rank_array.data
    cdef Job job = Job(stack.count * work_of(&stack.first))
    with job, nogil:
        for number in range(stack.count):
            start(&job.arena, &stack, number, &p)
            if p.wide:
                wide_rank(&job.arena, &p.reduced, &p.transposed)
            else:
                analyse(&job.arena, &p.reduced, AUTO, GRAM_GAIN)
            found[number] = p.reduced.inverse.basis.rank
    return rank_array


cdef int null_vectors(Arena* arena, Reduced* p, Mat* out) except -1 nogil:
    """[-K; I] in the user's units, which the norm does not use for every column."""
    cdef LeastNorm* least = &p.least
    cdef const int* natural = p.scaling.natural
    cdef index r = least.k.rows, i, j, own, other
    zeros(arena, out, r + least.k.cols, least.k.cols)
    for j in range(least.k.cols):
        own = least.order[r + j]
        put(out[0], own, j, 1)
        for i in range(r if natural[own] != VOID else 0):
            other = least.order[i]
            put(out[0], other, j, ldexp(-get(least.k, i, j) * (least.unit[own] / least.unit[other]),
                                        natural[other] - natural[own]))
    return 0


def describe(x, ndarray y, ndarray weights, double epsilon, double ridge, bint free_first,
             bint zero_noise, bint want_factors):
    """Analyse one matrix, and solve for y if there is one. See pinvkit._analysis for the fields."""
    cdef Stack stack
    cdef Problem p
    cdef Mat null, inverse, core
    read_stack(x, None, None, epsilon, &stack)
    add_targets(&stack.first, y, weights)
    cdef index n = stack.first.cols, k = stack.first.targets.cols, j
    cdef ndarray result = new_array(n, k), sums = new_array(1, k)
    cdef Solution out = Solution(by_rows(<double*>result.data, n, k), <double*>sums.data)
    cdef Reduced* reduced = &p.reduced
    cdef double gain = FACTOR_GAIN if want_factors and work_of(&stack.first) < 1e8 else GRAM_GAIN
    cdef Job job = Job(work_of(&stack.first))
    with job:
        with nogil:
            start(&job.arena, &stack, 0, &p)
            reduced.rule.ridge, reduced.rule.free_first = ridge, free_first
            reduced.rule.zero_noise = zero_noise
            analyse(&job.arena, reduced, AUTO, gain)
            if k:
                solve_exactly(&job.arena, reduced, out)
            null_vectors(&job.arena, reduced, &null)
            inverse = core = nothing()
            if want_factors:
                in_user_units(&job.arena, reduced, reduced.inverse.w, &inverse)
                core_of(&job.arena, &reduced.inverse.basis, &core)
        exponents = [reduced.scaling.natural[j] for j in range(n)]
        noise = [j for j in range(n) if p.source.scale != NULL and p.source.scale[j] == 0]
        return result, sums[0], to_array(null), to_array(inverse), to_array(core), exponents, noise
