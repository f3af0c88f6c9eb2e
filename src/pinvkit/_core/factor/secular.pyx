"""The SVD of a broken arrow: the matrix diag(d) with z' as its first row, where d_0 = 0.

Its singular values s are the roots of the secular equation, 1 + sum_j z_j^2 / (d_j^2 - s^2) = 0.
One lies above each of the poles d, which ascend and are at most 1. A root is held as
s^2 = origin^2 + offset, where the origin is the nearer pole, so that no d_j^2 - s^2 cancels.

Vectors made from z and the rounded roots would not be orthogonal. So z is replaced by the weights
for which those roots are exact, which differ from it only by rounding (Gu and Eisenstat).
simd/secular.pxd has the loops.
"""

from libc.math cimport copysign, fabs, sqrt

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.view cimport round_up

cdef double FAR_POLE = 4  # beyond every root, as z'z is at most 2
cdef double LEAST_WEIGHT = 1e-40  # far below rounding, and yet no power that we take underflows
cdef double PAIR_WORK = 10  # a division for a root and a pole takes as long as so many products
cdef double USUAL_STEPS = 5

cdef struct Shared:
    Secular* eq
    double* weights
    bint failed


cdef void pad(Secular* eq) noexcept nogil:
    """Fill the last vector with poles of no weight."""
    cdef index j
    for j in range(eq.n, round_up(eq.n, simd.lanes)):
        eq.d[j], eq.z[j] = FAR_POLE, 0


cdef inline index count_vectors(Secular* eq) noexcept nogil:
    return (eq.n + simd.lanes - 1) // simd.lanes


cdef void find_some_roots(void* context, index piece, int seat) noexcept nogil:
    cdef Shared* shared = <Shared*>context
    if not simd.find_roots(shared.eq, piece * simd.lanes):
        shared.failed = True


cdef void fit_some_weights(void* context, index piece, int seat) noexcept nogil:
    cdef Shared* shared = <Shared*>context
    simd.fit_weights(shared.eq, piece * simd.lanes, shared.weights)


cdef bint solve_secular(Secular* eq, double* roots) noexcept nogil:
    """Find the singular values, ascending. Return whether all have converged."""
    cdef Shared shared = Shared(eq, NULL, False)
    cdef double given = eq.z[0]
    cdef index i
    eq.z[0] = copysign(max(fabs(given), LEAST_WEIGHT), given)
    eq.z_squared = simd.dot(eq.n, eq.z, eq.z)
    parallel_for(count_vectors(eq), threads_for(USUAL_STEPS * PAIR_WORK * eq.n * eq.n),
                 find_some_roots, &shared)
    for i in range(eq.n):
        roots[i] = sqrt(eq.origin[i] * eq.origin[i] + eq.offset[i])
    roots[0] *= fabs(given / eq.z[0])  # while z_0 is tiny, the least root is in proportion to it
    return not shared.failed


cdef void fit_to_roots(Secular* eq, double* weights) noexcept nogil:
    """Find the z of which the computed roots are the exact ones (Loewner's formula)."""
    cdef Shared shared = Shared(eq, weights, False)
    cdef index j
    pad(eq)
    parallel_for(count_vectors(eq), threads_for(PAIR_WORK * eq.n * eq.n), fit_some_weights, &shared)
    for j in range(eq.n):
        weights[j] = copysign(weights[j], eq.z[j])
