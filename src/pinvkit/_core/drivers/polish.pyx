"""The last two digits of a large pseudo-inverse W U'.

Two kinds of rounding error grow with the size of the matrix, however low its condition: that of the
thousands of rotations in an SVD, and that of the thousands of coefficients in K, which tilts both
the row space and the range. Each step here is taken only where its error could show.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport add, copy, norm, scale_columns, set_identity
from pinvkit._core.base.view cimport T, cols_of, index, nothing
from pinvkit._core.drivers.passes cimport Residuals, padded_pair, residuals_pass
from pinvkit._core.drivers.rank cimport estimate_norm
from pinvkit._core.drivers.routes cimport take_least_norm
from pinvkit._core.simd.table cimport PLAIN

# On random singular matrices the row space tilts by up to 2 |K| epsilon, in the Frobenius norm, and
# the range by up to a third of what pivoting drops, times the gain.
cdef double SMALL_K = 12
cdef double TILTED_RANGE = 100 * DBL_EPSILON
cdef index FEW_ROTATIONS = 16  # the rank up to which an SVD does not drift


cdef int align_rows(Arena* arena, Reduced* p, Mat w) except -1 nogil:
    """W = X'X W (W'W) in the user's units, which lies in the row space of X itself.

    It errs by the square of the condition, so return False, and leave W alone, where that is more.
    """
    cdef index n = w.rows, j
    cdef double tilt = norm(p.least.k), shortest = INFINITY
    cdef Mat user, inner
    cdef Residuals state
    if tilt < SMALL_K or p.inverse.basis.exact:
        return False
    cdef double* to_user = doubles(arena, n)
    cdef double* to_scaled = doubles(arena, n)
    for j in range(n):
        to_user[j], to_scaled[j] = p.scaling.factor[j] / p.scaling.unit[j], 1 / p.scaling.unit[j]
        shortest = min(shortest, p.scaling.unit[j])
    empty(arena, &user, n, w.cols)
    scale_columns(T(w), p.scaling.unit, T(user))
    cdef double gain = estimate_norm(arena, user)
    if not (0.5 * gain / shortest) ** 2 < 2 * tilt:  # the longest column bounds |X| from below
        return False
    state.count, state.precision, state.with_targets, state.keep = w.cols, PLAIN, False, nothing()
    padded_pair(arena, p.source, w.cols, &state.v)
    scale_columns(T(w), p.scaling.factor, T(cols_of(state.v.hi, 0, w.cols)))
    residuals_pass(arena, p.source, &state)
    cdef Mat rows = state.gradient.hi  # -X'X W
    scale_columns(T(rows), to_user, T(rows))
    if not (gain * estimate_norm(arena, rows)) ** 2 < 2 * tilt:
        return False
    empty(arena, &inner, w.cols, w.cols)
    gemm(1, T(user), user, 0, inner)
    gemm(-1, rows, inner, 0, user)
    scale_columns(T(user), to_scaled, T(w))
    return True


cdef int newton_step(Arena* arena, Mat core, Mat u, Mat w, bint turn) except -1 nogil:
    """W += W (I - U'C W), where U may be nothing. `turn` also turns U into the range of C W."""
    cdef Mat image, gap, step
    empty(arena, &image, core.rows, w.cols)
    empty(arena, &gap, w.cols, w.cols)
    empty(arena, &step, w.rows, w.cols)
    set_identity(gap)
    if u.p:
        gemm(1, core, w, 0, image)
        gemm(-1, T(u), image, 1, gap)
    else:
        gemm(-1, core, w, 1, gap)
    if turn:
        gemm(1, u, gap, 1, image)  # U + (I - U U') C W
        copy(image, u)
    gemm(1, w, gap, 0, step)
    add(step, w)
    return 0


cdef int finish_inverse(Arena* arena, Reduced* p) except -1 nogil:
    """Take the least norm after an orthogonal route, and polish. Return whether U was turned."""
    cdef Mat w = p.inverse.w, u = p.inverse.u
    cdef double condition = p.inverse.gain * p.inverse.largest
    cdef bint converges = u.p != NULL and w.cols * condition * DBL_EPSILON < 0.1
    if converges and p.inverse.rotated and w.cols > FEW_ROTATIONS:
        newton_step(arena, p.core, u, w, False)
    cdef double before = norm(w) if p.inverse.basis.nullity else 0
    take_least_norm(arena, p)
    if not (converges and p.inverse.basis.nullity):
        return False
    # Weights that have grown would cancel in C W.
    cdef bint tilted = p.inverse.dropped > TILTED_RANGE * p.inverse.largest and norm(w) <= before
    if align_rows(arena, p, w) or tilted:
        newton_step(arena, p.core, u, w, tilted)
    return tilted
