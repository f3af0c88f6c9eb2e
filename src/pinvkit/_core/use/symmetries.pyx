"""A pseudo-inverse with the symmetries of its matrix, which rounding and truncation break."""

from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport at, index
from pinvkit._core.plan cimport BALANCED
from pinvkit._core.reduce.reduction cimport DEFINITE, FOLDED, SEMIDEFINITE
from pinvkit._core.reduce.symmetric cimport view_if_symmetric
from pinvkit._core.use.inverse cimport pseudo_inverse

cdef double ONE_HALF = 50  # a condition whose square is within the promised 100 times itself
cdef index STRIP = 8  # rows whose mirror images share cache lines


cdef inline void average(double* x, double* y, double sign) noexcept nogil:
    x[0] = 0.5 * x[0] + 0.5 * sign * y[0]
    y[0] = sign * x[0]


cdef void symmetrise_strip(void* context, index strip, int seat) noexcept nogil:
    cdef Mat p = (<Mat*>context)[0]
    cdef index end = min((strip + 1) * STRIP, p.rows), i, j
    for j in range(end):
        for i in range(max(strip * STRIP, j + 1), end):
            average(at(p, i, j), at(p, j, i), 1)


cdef void symmetrise(Mat p) noexcept nogil:
    parallel_for((p.rows + STRIP - 1) // STRIP, threads_for(tuning.move_work * p.rows * p.rows),
                 symmetrise_strip, &p)


cdef void make_complex(Mat p) noexcept nogil:
    """The nearest matrix of the form [[B, -C], [C, B]]."""
    cdef index m = p.rows // 2, n = p.cols // 2, i, j
    for i in range(m):
        for j in range(n):
            average(at(p, i, j), at(p, m + i, n + j), 1)
            average(at(p, m + i, j), at(p, i, n + j), -1)


cdef bint halves_agree(Decomposition* d) noexcept nogil:
    """Whether one half of the inverse of a real form can stand for the mean of both.

    Their errors cancel in the long projector only together: with one half, it errs by the square of
    the condition. And with no gap, the cut may fall inside a pair of singular values.
    """
    if d.rows.rows < d.rows.cols and (d.reduction.form != FOLDED or d.small):
        return False
    return d.rank.gap and d.rank.inverse_norm * d.rank.largest <= ONE_HALF


cdef int structured_inverse(Arena* arena, Decomposition* d, bint is_complex, Mat out,
                            float* narrow) except -1 nogil:
    """As pseudo_inverse. Of the real form of a complex matrix, only the first half need be set."""
    cdef Mat given
    cdef bint symmetric = is_complex  # a product W W' is symmetric already, but not Hermitian
    if d.reduction.form not in (DEFINITE, SEMIDEFINITE):
        symmetric = d.route & 1 << BALANCED or (not d.rows.weights
                                                and view_if_symmetric(arena, d.rows, 0, &given))
    if not (symmetric or (is_complex and not halves_agree(d))):
        return pseudo_inverse(arena, d, out, out.cols // 2 if is_complex else out.cols,
                              NULL if is_complex else narrow)
    pseudo_inverse(arena, d, out, out.cols, NULL)
    if is_complex:
        make_complex(out)
    if symmetric:
        symmetrise(out)
    return False
