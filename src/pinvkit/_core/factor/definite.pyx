"""The Cholesky factor and the inverse of the user's matrix, with the checks that they need.

The result is stored by columns. Positive pivots do not show that a matrix can be inverted: on a
singular one, rounding leaves the last pivot positive about half of the time. What counts is the
least eigenvalue of A scaled to a unit diagonal, on which the accuracy of Cholesky depends (Demmel).
It is one over the norm of the scaled inverse, H = D inv(A) D with D^2 = diag(A).
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, sqrt

from numpy.linalg import LinAlgError

from pinvkit._core.base.arena cimport doubles, empty, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy, norm, scale_all, scale_columns
from pinvkit._core.base.source cimport FLOAT32
from pinvkit._core.base.symmetry cimport is_symmetric
from pinvkit._core.base.threads cimport parallel_for, stop_if_interrupted, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport T, block, cols_of, get, index, put
from pinvkit._core.factor.cholesky cimport cholesky, cholesky_inverse
from pinvkit._core.factor.magnitudes cimport is_finite, refuse_non_finite, view_or_load

from pinvkit._core.base.errors import NotPositiveDefiniteError

# The asymmetry that passes for rounding, relative to the diagonal: about half of the digits.
cdef double DOUBLE_ASYMMETRY = 1e-8
cdef double SINGLE_ASYMMETRY = 1e-3
# Epsilons by which the sums that made A may move a scaled eigenvalue. BLAS adds a few hundred terms
# in a row, and equal terms, as from a constant column, all round the same way.
cdef double ROUNDINGS = 64
cdef int POWER_STEPS = 4  # from the best column of H; a singular matrix shows in the first
cdef index STRIP = 32  # columns copied at a time: few, so as to take little above the diagonal

cdef struct Loading:
    Mat given, out
    bint finite


class NoInverseError(NotPositiveDefiniteError):
    """``cholesky_inverse`` met a pivot that is not positive."""

    def __str__(self) -> str:
        return f"{super().__str__()}; for a singular or indefinite matrix, use pinv"


class SingularError(NotPositiveDefiniteError):
    """``cholesky_inverse`` met a matrix whose pivots are positive only by rounding."""

    def __str__(self) -> str:
        return (f"the matrix is singular to rounding: column {self.column} is a combination of "
                "the others, so it has no inverse; use pinv")


cdef void load_strip(void* context, index piece, int seat) noexcept nogil:
    cdef Loading* job = <Loading*>context
    cdef Mat a = job.given
    cdef index first = piece * STRIP, rows = a.rows - first, count = min(STRIP, rows)
    copy(block(a, first, first, rows, count), block(job.out, first, first, rows, count))
    if not is_finite(cols_of(a if a.rs == 1 else T(a), first, count)):
        job.finite = False


cdef int load_lower(Mat given, Mat out) except -1 nogil:
    """Copy the lower triangle, and check every entry."""
    cdef Loading job = Loading(given, out, True)
    cdef int threads = threads_for(tuning.move_work * out.rows * out.rows)
    parallel_for((out.rows + STRIP - 1) // STRIP, threads, load_strip, &job)
    return stop_if_interrupted() if job.finite else refuse_non_finite()


cdef int checked_cholesky(Arena* arena, Source* source, Mat out) except -1 nogil:
    """L, from the lower triangle."""
    cdef Mat given
    view_or_load(arena, source, &given)
    load_lower(given, out)
    cdef index done = cholesky(out)
    stop_if_interrupted()
    if done < out.rows:
        with gil:
            raise NotPositiveDefiniteError(done)
    return 0


cdef double scaled_norm(Arena* arena, Mat a, Mat inverse, index start) except -1 nogil:
    """The 2-norm of H from below, by the power method."""
    cdef index n = a.rows, j
    cdef double* d = doubles(arena, n)
    cdef double size = 0
    cdef Mat x, y
    zeros(arena, &x, n, 1)
    empty(arena, &y, n, 1)
    for j in range(n):
        d[j] = sqrt(get(a, j, j))
    put(x, start, 0, 1)
    for _ in range(POWER_STEPS):
        scale_columns(T(x), d, T(y))
        gemm(1, inverse, y, 0, x)
        scale_columns(T(x), d, T(x))
        size = norm(x)
        scale_all(x, 1 / size)
    return size


cdef int refuse_if_singular(Arena* arena, Mat a, Mat inverse, double epsilon) except -1 nogil:
    """Refuse an eigenvalue within the rounding of the data and of the factorisation."""
    cdef index n = a.rows, worst = 0, j
    cdef double noise = ROUNDINGS * epsilon + n * DBL_EPSILON, trace = 0, most = 0, entry
    for j in range(n):
        entry = get(a, j, j) * get(inverse, j, j)
        trace += entry
        if entry > most:
            worst, most = j, entry
    if trace * noise < 1:  # the trace is at least the norm
        return 0
    if not trace < INFINITY:
        with gil:
            raise LinAlgError("the inverse overflows: the matrix is tiny or singular; use pinv")
    if not scaled_norm(arena, a, inverse, worst) * noise < 1:
        with gil:
            raise SingularError(worst)
    return 0


cdef int checked_inverse(Arena* arena, Source* source, bint refuse_singular,
                         Mat out) except -1 nogil:
    cdef bint single = source.kind == FLOAT32
    cdef Mat given, work
    view_or_load(arena, source, &given)
    if given.rs != 1:  # either triangle will do, so take the one that lies by columns
        given = T(given)
    load_lower(given, out)
    if not is_symmetric(given, SINGLE_ASYMMETRY if single else DOUBLE_ASYMMETRY):
        with gil:
            raise LinAlgError("the matrix is not symmetric, so it has no Cholesky inverse; "
                              "use pinv")
    cdef index done = cholesky(out)
    stop_if_interrupted()
    if done < out.rows:
        with gil:
            raise NoInverseError(done)
    empty(arena, &work, out.rows, out.rows)
    cholesky_inverse(out, work, out)
    stop_if_interrupted()
    if refuse_singular:
        refuse_if_singular(arena, given, out, FLT_EPSILON if single else DBL_EPSILON)
    return 0
