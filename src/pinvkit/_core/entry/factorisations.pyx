"""The factorisations on their own. No matrix is empty, and none is wide unless it says so."""

cimport numpy as cnp
from libc.math cimport INFINITY
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena, doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport (
    clear, column_norms, copy, largest_entry, scale_columns, set_identity, sum_of_squares,
)
from pinvkit._core.base.packing cimport forget_packed_rows
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.source cimport FLOAT32, Source, load_rows
from pinvkit._core.base.symmetry cimport is_symmetric
from pinvkit._core.base.threads cimport Job, stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport Mat, T, by_columns, cols_of, index, nothing, upper
from pinvkit._core.entry.arrays cimport new_array, read_source, to_array, view_of, work_of
from pinvkit._core.factor cimport cholesky as cholesky_kernel
from pinvkit._core.factor cimport compact_wy, gram_schmidt, householder, triangular
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.svd cimport Svd, small_svd
from pinvkit._core.factor.tsqr cimport Method, Tree, expand, reduce

from numpy.linalg import LinAlgError

from pinvkit._core.base.errors import NonFiniteError, NotPositiveDefiniteError

cnp.import_array()

cdef double SAFE_LENGTH = 1e60  # products of columns within this of 1 cannot leave the range


cdef int load(Arena* arena, Source* source, Mat* out) except -1 nogil:
    empty(arena, out, source.rows, source.cols)
    load_rows(source, 0, out[0])
    return 0


cdef int refuse_non_finite() except -1 with gil:
    raise NonFiniteError


cdef bint is_in_range(Mat r, double* lengths) noexcept nogil:
    cdef index j
    column_norms(r, lengths)
    for j in range(r.cols):
        if not 1 / SAFE_LENGTH <= lengths[j] <= SAFE_LENGTH:
            return False
    return True


cdef int scale_source(Arena* arena, Source* source) except -1 nogil:
    """Have each column read at the power of two that brings its largest entry near 1."""
    cdef double* scale = doubles(arena, source.cols)
    cdef index first, j
    cdef Mat rows
    empty(arena, &rows, min(source.rows, tuning.block_rows), source.cols)
    clear(by_columns(scale, source.cols, 1))
    for first from 0 <= first < source.rows by tuning.block_rows:
        rows.rows = min(rows.rows, source.rows - first)
        load_rows(source, first, rows)
        for j in range(source.cols):
            scale[j] = max(scale[j], largest_entry(cols_of(rows, j, 1)))
        stop_if_interrupted()
    for j in range(source.cols):
        if scale[j] == INFINITY:
            refuse_non_finite()
        scale[j] = unit_scale(scale[j])
    source.scale = scale
    forget_packed_rows(source)
    return 0


cdef int reduce_as_given(Arena* arena, Tree* tree, Source* source, Method method, Mat store,
                         Mat* r) except -1 nogil:
    """Reduce the rows to R. Columns near overflow or underflow are scaled meanwhile."""
    cdef double* factors = doubles(arena, source.cols)
    cdef index j
    reduce(arena, tree, source, method, store, r)
    if not is_in_range(r[0], factors):
        scale_source(arena, source)
        reduce(arena, tree, source, method, store, r)
        for j in range(source.cols):
            factors[j] = 1 / source.scale[j]
        scale_columns(r[0], factors, r[0])
    return 0


def qr(x, Method method, bint want_q):
    """Return Q, or None, and R."""
    cdef Source source
    cdef Tree tree
    cdef Mat core
    read_source(x, &source)
    cdef ndarray r = new_array(source.cols, source.cols)
    cdef Mat square = view_of(r)
    cdef ndarray q = new_array(source.rows, source.cols) if want_q else None
    cdef Mat store = view_of(q) if want_q else nothing()
    cdef Job job = Job(work_of(&source))
    with job, nogil:
        reduce_as_given(&job.arena, &tree, &source, method, store, &core)
        if want_q:  # Q times the identity, which borrows the memory of R
            set_identity(square)
            expand(&job.arena, &tree, upper(square))
        copy(core, square)
    return q, r


def pivot_order(x):
    """The order in which QR with column pivoting takes the columns of x, which may be wide."""
    cdef Source source
    cdef PivotedQr result
    cdef Mat a
    read_source(x, &source)
    cdef Job job = Job(work_of(&source))
    with job:
        with nogil:
            load(&job.arena, &source, &a)
            pivoted_qr(&job.arena, a, 0, 1, &result)
        return [result.order[j] for j in range(source.cols)]


def svd(x, Method method, bint vectors, bint qr_first):
    """Return U, s as a column, and V'. Without vectors, U and V' are None."""
    cdef Source source
    cdef Tree tree
    cdef Mat core
    cdef Svd result
    read_source(x, &source)
    cdef ndarray u = new_array(source.rows, source.cols) if vectors else None
    cdef Mat store = view_of(u) if vectors else nothing()
    cdef Job job = Job(4 * work_of(&source))
    with job:
        with nogil:
            if qr_first:
                reduce_as_given(&job.arena, &tree, &source, method, store, &core)
            else:
                load(&job.arena, &source, &core)
                if largest_entry(core) == INFINITY:
                    refuse_non_finite()
            small_svd(&job.arena, core, method, vectors, &result)
            if vectors and qr_first:
                expand(&job.arena, &tree, result.u)
            elif vectors:
                copy(result.u, store)
            stop_if_interrupted()
        s = to_array(by_columns(result.s, source.cols, 1))
        return u, s, to_array(T(result.v)) if vectors else None


def cholesky(x, bint invert):
    """Return L from the lower triangle of x, or the inverse of x."""
    cdef Source source
    cdef Mat work
    cdef index done
    cdef bint finite, symmetric
    read_source(x, &source)
    cdef ndarray result = new_array(source.rows, source.rows)
    cdef Mat a = T(view_of(result))
    cdef Job job = Job(work_of(&source) / 2)
    with job, nogil:
        load_rows(&source, 0, T(a) if invert else a)  # either triangle will do for the inverse
        symmetric = invert and is_symmetric(a, 1e-3 if source.kind == FLOAT32 else 1e-8)
        finite = symmetric or sum_of_squares(a) < INFINITY or largest_entry(a) < INFINITY
        symmetric |= not invert
        done = cholesky_kernel.cholesky(a) if finite and symmetric else 0
        if invert and done == a.rows:
            empty(&job.arena, &work, a.rows, a.rows)
            cholesky_kernel.cholesky_inverse(a, work, a)
    if not finite:
        raise NonFiniteError
    if not symmetric:
        raise LinAlgError("the matrix is not symmetric, so it has no Cholesky inverse; use pinv")
    if done < a.rows:
        raise NotPositiveDefiniteError(done)
    return result if invert else result.T


def gram_schmidt_as_printed(x, bint classical):
    """Return Q and R from one sweep of Gram-Schmidt, with Q just as the sweep leaves it."""
    cdef Source source
    cdef Mat a, r, t
    read_source(x, &source)
    cdef index n = source.cols
    cdef Job job = Job(work_of(&source))
    with job:
        with nogil:
            load(&job.arena, &source, &a)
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
