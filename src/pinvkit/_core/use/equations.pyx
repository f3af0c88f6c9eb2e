"""Dependencies as a person would write them: each column in terms of those to its left."""

from libc.float cimport DBL_EPSILON
from libc.math cimport ceil, fabs, hypot, log10, pow, rint

from pinvkit._core.base.arena cimport doubles, empty, indices, zeros
from pinvkit._core.base.double_double cimport Long, set_entry
from pinvkit._core.base.matrix cimport clear, copy, scale_all
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport block, get, upper
from pinvkit._core.factor.householder cimport Qr, householder_qr
from pinvkit._core.factor.triangular cimport invert_upper
from pinvkit._core.rank.dependencies cimport Basis, null_length
from pinvkit._core.rank.tableau cimport exchange, prune, start_tableau
from pinvkit._core.simd.table cimport Pair

cdef double ROUNDINGS = 8  # that may have gone into an entry of the data
cdef double SURELY_REAL = 1e-9  # the bound on a term's noise grows too fast to be trusted past this
cdef double NO_ACCIDENT = 1e-3  # the odds at which a value so near a short decimal is that decimal


cdef int data_tableau(Arena* arena, Decomposition* d, Tableau* out) except -1 nogil:
    """K without the terms that the rounding of the data could make.

    A residual far below that rounding shows that there is none, if there are rows to spare.
    """
    cdef Basis basis = d.least.given
    cdef double rounding
    cdef index j
    basis.noise = doubles(arena, basis.nullity)
    for j in range(basis.nullity):
        rounding = d.rule.epsilon * null_length(&basis, j)
        if basis.residual[j] <= NO_ACCIDENT * rounding and d.rows.rows > basis.rank:
            rounding = 0
        basis.noise[j] = max(d.least.given.noise[j], ROUNDINGS * rounding)
    return start_tableau(arena, &basis, d.rank.gap, out)


cdef int left_to_right(Arena* arena, Tableau* t) except -1 nogil:
    """Make the last column of each dependency the dependent one: the reduced echelon form."""
    cdef index r = t.k.hi.rows, d = t.k.hi.cols, column, p, q, j
    cdef index* place = indices(arena, r + d)
    cdef double size, best
    for j in range(r + d):
        place[t.order[j]] = j
    for column in range(r + d - 1, -1, -1):
        p, q, best = place[column], -1, 0
        for j in range(d if p < r else 0):
            size = fabs(get(t.k.hi, p, j)) if t.order[r + j] < column else 0
            if 0 < size <= min(t.sensitivity[p] * t.noise[j], SURELY_REAL):
                set_entry(t.k, p, j, Long(0, 0))
            elif size > best:
                q, best = j, size
        if q >= 0:
            exchange(t, p, q)
            place[t.order[p]] = p
            stop_if_interrupted()
    return 0


cdef double tidied(double value, double doubt) noexcept nogil:
    """The short decimal that is within `doubt` of the value, if one is that near by no accident."""
    doubt = max(doubt, DBL_EPSILON * fabs(value))
    cdef double places = -ceil(log10(doubt / NO_ACCIDENT))
    cdef double power = pow(10, fabs(places))  # exact, up to 1e22
    cdef double short = rint(value * power) / power if places > 0 else rint(value / power) * power
    return short if short != 0 and fabs(short - value) <= doubt else value


cdef int near_dependencies(Arena* arena, Mat columns, double within, double* gaps,
                           Mat coefficients) except -1 nogil:
    """Fit each of these independent unit columns that lies `within` reach of those before it.

    With columns = Q R, the distance is |R[j, j]|, and the fit is column j of -inv(R) R[j, j].
    The columns are overwritten.
    """
    cdef index r = columns.cols, i, j
    cdef double* sensitivity = doubles(arena, r)  # in the corner of inv(R) before column j
    cdef Mat w, low, fit
    cdef Qr qr
    householder_qr(arena, columns, &qr)
    empty(arena, &w, r, r)
    zeros(arena, &low, r, 1)
    invert_upper(qr.r, w)
    clear(coefficients)
    for j in range(r):
        gaps[j], sensitivity[j] = fabs(get(qr.r, j, j)), 0
        if gaps[j] < within:
            fit = block(coefficients, 0, j, j, 1)
            copy(block(w, 0, j, j, 1), fit)
            scale_all(fit, -get(qr.r, j, j))
            clear(low)
            prune(arena, upper(block(qr.r, 0, 0, j, j)), sensitivity, gaps[j],
                  Pair(fit, block(low, 0, 0, j, 1)))
        for i in range(j + 1):
            sensitivity[i] = hypot(sensitivity[i], get(w, i, j))
    return 0
