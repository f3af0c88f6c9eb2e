"""The factorisations on their own, of one matrix or of each in a stack.

A stack has three dimensions here, and so have its factors. No matrix is empty.
"""

cimport numpy as cnp
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena, doubles, empty, indices
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.source cimport Source, load_rows
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat, T, by_rows, index, nothing
from pinvkit._core.entry.arrays cimport (
    count_matrices, is_small_float64, member, new_array, read_source, stack_step, to_array, view_of,
    work_of,
)
from pinvkit._core.entry.stacks cimport for_each
from pinvkit._core.factor cimport compact_wy, gram_schmidt, householder, triangular
from pinvkit._core.factor.definite cimport checked_cholesky, checked_inverse
from pinvkit._core.factor.explicit cimport (
    choose_pivots, explicit_qr, explicit_svd, starts_with_qr,
)
from pinvkit._core.factor.magnitudes cimport view_or_load
from pinvkit._core.factor.svd cimport Svd
from pinvkit._core.factor.tiny_definite cimport tiny_choleskys
from pinvkit._core.factor.tsqr cimport HOUSEHOLDER, JACOBI, Method
from pinvkit._core.reduce.symmetric cimport view_if_symmetric

from pinvkit._core.base.errors import NonFiniteError

cnp.import_array()

cdef double CALL_WORK = 10_000  # the fixed cost of factoring a matrix, in multiply-adds
cdef double SVD_WORK = 4  # singular vectors, or Jacobi sweeps, cost about this many QRs

cdef enum Task:
    FACTOR
    INVERT
    INVERT_UNLESS_SINGULAR
    QR
    SVD


cdef class Stack:
    """One task for each matrix of a stack, which may be a stack of one."""

    cdef Source first
    cdef index count, step
    cdef bint stacked
    cdef Task task
    cdef Method method
    cdef Mat factors[2]  # those of the first matrix, by rows; or nothing
    cdef double* values  # for the SVD
    cdef index* order  # for QR with pivoting
    cdef bint* done  # for tiny matrices, whether each was finished in a lane; or NULL

    def __cinit__(self, x, Task task):
        read_source(x, &self.first)
        self.stacked = isinstance(x, ndarray) and (<ndarray>x).ndim == 3
        self.count, self.step, self.task = count_matrices(x), stack_step(x), task
        self.factors[0] = self.factors[1] = nothing()

    cdef ndarray new_lists(self, int number_type):
        """For each matrix, an entry for each column."""
        cdef cnp.npy_intp shape[2]
        shape[0], shape[1] = self.count, self.first.cols
        return cnp.PyArray_EMPTY(1 + self.stacked, &shape[1 - self.stacked], number_type, False)

    cdef ndarray new_factors(self, int which, index rows, index cols):
        cdef cnp.npy_intp shape[3]
        shape[0], shape[1], shape[2] = self.count, rows, cols
        cdef ndarray made = cnp.PyArray_EMPTY(2 + self.stacked, &shape[1 - self.stacked],
                                              cnp.NPY_FLOAT64, False)
        self.factors[which] = by_rows(<double*>made.data, rows, cols)
        return made

    cdef int factor_one(self, Arena* arena, index number) except -1 nogil:
        if self.done and self.done[number]:
            return 0
        cdef Source source = member(&self.first, number, self.step)
        cdef Mat left = self.factors[0], right = self.factors[1]
        cdef index place = number * source.cols
        cdef Svd svd
        left.p += number * left.rows * left.cols
        right.p += number * right.rows * right.cols
        if self.task == FACTOR:
            return checked_cholesky(arena, &source, T(left))
        if self.task == QR:
            return explicit_qr(arena, &source, self.method, left, right,
                               self.order + place if self.order else NULL)
        if self.task == SVD:
            svd = Svd(left, T(right), self.values + place)
            return explicit_svd(arena, &source, self.method, &svd)
        return checked_inverse(arena, &source, self.task == INVERT_UNLESS_SINGULAR, T(left))

    cdef int run(self, double cost) except -1:
        cdef Job job = Job.__new__(Job, self.count * cost)
        with job:
            if self.task not in (QR, SVD):
                with nogil:
                    tiny_choleskys(&job.arena, &self.first, self.count, self.step,
                                   self.task != FACTOR, self.factors[0].p, &self.done)
            for_each(job, self.count, cost, factor_member, <void*>self)
        return 0


cdef int factor_member(Arena* arena, void* context, index number) except -1 nogil:
    return (<Stack>context).factor_one(arena, number)


cdef double qr_work(Source* source, index q_cols) noexcept:
    cdef double extra_cols = max(q_cols - source.cols, 0)
    return CALL_WORK + work_of(source) + extra_cols * source.rows * source.cols


def qr(x, Method method, bint want_q, bint complete=False, bint pivoting=False):
    """Return a list of Q if it is wanted, R, and the order of the columns if they are pivoted."""
    cdef Stack stack = Stack.__new__(Stack, x, QR)
    cdef index m = stack.first.rows, n = stack.first.cols, k = m if complete else min(m, n)
    cdef list factors = [stack.new_factors(0, m, k)] if want_q else []
    factors.append(stack.new_factors(1, k, n))
    if pivoting:
        factors.append(stack.new_lists(cnp.NPY_INTP))
        stack.order = <index*>(<ndarray>factors[len(factors) - 1]).data
    stack.method = method
    stack.run(qr_work(&stack.first, k))
    return factors


def svd_starts_with_qr(Method method, index rows, index cols):
    return starts_with_qr(method, rows, cols)


def svd(x, Method method, bint vectors, bint full):
    """Return a list of U, s and V', or of s alone. x has no more columns than rows."""
    cdef Stack stack = Stack.__new__(Stack, x, SVD)
    cdef index m = stack.first.rows, n = stack.first.cols, k = m if full and vectors else n
    cdef ndarray s = stack.new_lists(cnp.NPY_FLOAT64)
    factors = [stack.new_factors(0, m, k), s, stack.new_factors(1, n, n)] if vectors else [s]
    stack.method, stack.values = method, <double*>s.data
    cdef double work = qr_work(&stack.first, k)
    stack.run(SVD_WORK * work if vectors or method == JACOBI else work)
    return factors


cpdef cholesky(x, bint invert, bint refuse_singular=False):
    """Return L' from the lower triangle of x, or the inverse of x."""
    cdef Task task = FACTOR if not invert else INVERT_UNLESS_SINGULAR if refuse_singular else INVERT
    cdef Stack stack = Stack.__new__(Stack, x, task)
    result = stack.new_factors(0, stack.first.rows, stack.first.rows)
    stack.run(qr_work(&stack.first, 0) / 2)
    return result


def inverse_plain(x):
    """Of a small float64 array, as in solvers.pyx. For any other input, return None."""
    if not is_small_float64(x) or (<ndarray>x).ndim != 2:
        return None
    try:
        return cholesky(x, True, True) if (<ndarray>x).shape[0] == (<ndarray>x).shape[1] else None
    except NonFiniteError:
        return None


def is_hermitian(x):
    """Whether the matrix is finite, and exactly its own conjugate transpose."""
    cdef Source source
    cdef Mat a
    read_source(x, &source)
    cdef Job job = Job(8.0 * source.rows * source.cols)
    with job, nogil:
        found = view_if_symmetric(&job.arena, &source, 0, &a)
    return found != 0


def pivot_order(x):
    """The order in which QR with column pivoting takes the columns of x."""
    cdef Source source
    cdef Mat a
    read_source(x, &source)
    cdef Job job = Job(work_of(&source))
    with job:
        with nogil:
            order = indices(&job.arena, source.cols)
            view_or_load(&job.arena, &source, &a)
            choose_pivots(&job.arena, a, HOUSEHOLDER, order)
        return [order[j] for j in range(source.cols)]


def gram_schmidt_as_printed(x, bint classical):
    """Return Q and R from one sweep of Gram-Schmidt, with Q just as the sweep leaves it."""
    cdef Source source
    cdef Mat a, r, t
    read_source(x, &source)
    cdef index n = source.cols
    cdef Job job = Job(work_of(&source))
    with job:
        with nogil:
            empty(&job.arena, &a, source.rows, n)
            load_rows(&source, 0, a)
            empty(&job.arena, &r, n, n)
            empty(&job.arena, &t, householder.panel_width(a.rows, n, False), n)
            if classical:
                gram_schmidt.factor_classical(a, r)
            else:
                gram_schmidt.factor(a, r, t, doubles(&job.arena, compact_wy.work_size(t, n)))
        return to_array(a), to_array(r)


def invert_upper(ndarray r):
    """The inverse of a contiguous upper triangle, with no look at its diagonal."""
    cdef ndarray result = new_array(r.shape[0], r.shape[0])
    cdef Mat given = view_of(r), out = T(view_of(result))
    with Job(<double>given.rows * given.rows * given.rows), nogil:
        triangular.invert_upper(given, out)
    return result.T


def matmul(ndarray a, ndarray b):
    """a @ b for contiguous float64 matrices, without waking the threads of NumPy's BLAS."""
    cdef ndarray result = new_array(a.shape[0], b.shape[1])
    cdef Mat left = view_of(a), right = view_of(b), out = view_of(result)
    with Job(<double>left.rows * left.cols * right.cols), nogil:
        gemm(1, left, right, 0, out)
    return result
