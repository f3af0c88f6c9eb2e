# The secular equation, f = 1 + sum_j z_j^2 / (d_j^2 - s^2) = 0. factor/secular.pyx explains it.

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from pinvkit._core.base.view cimport index
from pinvkit._core.simd.table cimport Secular
from pinvkit._core.simd.vec cimport (
    LANES, above, lane_sum, load, mul_add, nonzero_bits, root, splat, store, vec,
)

cdef enum:
    # Four or five are usual. At worst a step halves the offset, which is above epsilon^4.
    MOST_STEPS = 250

# The terms of f from the poles on the left (psi) and on the right (phi), and their slopes in s^2.
cdef struct Terms:
    vec psi, phi, psi_slope, phi_slope


cdef inline vec magnitude(vec x) noexcept nogil:
    return above(x, splat(0), x, -x)


cdef inline vec square_gap(vec x, vec y) noexcept nogil:
    """x^2 - y^2, to high relative accuracy."""
    return (x - y) * (x + y)


cdef inline void add_pole(Secular* eq, index j, vec origin, vec offset, Terms* t) noexcept nogil:
    cdef vec inverse = splat(1) / (square_gap(splat(eq.d[j]), origin) - offset)
    cdef vec term = splat(eq.z[j] * eq.z[j]) * inverse
    cdef vec left = above(term, splat(0), splat(0), term), right = term - left
    t.psi, t.psi_slope = t.psi + left, mul_add(left, inverse, t.psi_slope)
    t.phi, t.phi_slope = t.phi + right, mul_add(right, inverse, t.phi_slope)


cdef inline Terms evaluate(Secular* eq, index first, vec origin, vec offset) noexcept nogil:
    """Each side is summed from its far end, so that the small terms come first."""
    cdef Terms t = Terms(splat(0), splat(0), splat(0), splat(0))
    cdef index middle = min(first + LANES, eq.n), j
    for j in range(eq.n - 1, middle - 1, -1):
        add_pole(eq, j, origin, offset, &t)
    for j in range(middle):
        add_pole(eq, j, origin, offset, &t)
    return t


cdef inline vec model_root(Terms t, vec left, vec right, vec offset) noexcept nogil:
    """The root between the poles of c + p / (left - x) + q / (right - x), one of which is at 0.

    The two fractions match the slopes of psi and phi, and c matches f (Li's "middle way").
    """
    cdef vec to_left = left - offset, to_right = right - offset
    cdef vec p = to_left * to_left * t.psi_slope, q = to_right * to_right * t.phi_slope
    cdef vec c = splat(1) + (t.psi - to_left * t.psi_slope) + (t.phi - to_right * t.phi_slope)
    cdef vec a = c * (left + right) + p + q, b = p * right + q * left  # c x^2 - a x + b = 0
    cdef vec part = c * (right - left) - p + q
    cdef vec radical = root(part * part + splat(4) * p * q)
    return above(a, splat(0), b + b, a - radical) / above(a, splat(0), a + radical, c + c)


cdef inline bint find_roots(Secular* eq, index first) noexcept nogil:
    """Find LANES roots from this one on, each in a lane. Return whether all have converged."""
    cdef double poles[2][LANES]
    cdef double gaps[LANES]
    cdef index i, k
    for k in range(LANES):
        i = min(first + k, eq.n - 1)
        poles[0][k], poles[1][k] = eq.d[i], eq.d[min(i + 1, eq.n - 1)]
        gaps[k] = (poles[1][k] - poles[0][k]) * (poles[1][k] + poles[0][k])
        if i == eq.n - 1:  # the last offset is at most z'z, so it lies in the left half of this
            gaps[k] = 4 * eq.z_squared

    # The sign of f in the middle of the gap tells which pole is nearer. That is the origin.
    cdef vec zero = splat(0), half = splat(0.5), gap = load(gaps), offset = half * gap
    cdef Terms t = evaluate(eq, first, load(poles[0]), offset)
    cdef vec f = splat(1) + t.psi + t.phi
    cdef vec origin = above(zero, f, load(poles[1]), load(poles[0]))
    cdef vec left = above(zero, f, -gap, zero), right = left + gap
    cdef vec low = left, high = right, active = splat(1), guess, short_step, rounding
    offset = offset + left
    for _ in range(MOST_STEPS):
        low, high = above(zero, f, offset, low), above(zero, f, high, offset)
        # The model errs by (step / offset)^2 times the terms, so a step this short is the last.
        short_step = splat(0.5 * sqrt(DBL_EPSILON)) * magnitude(offset)
        guess = model_root(t, left, right, offset)
        guess = above(short_step, magnitude(guess - offset), guess,  # or bisect, if it strays:
                      above((guess - low) * (high - guess), zero, guess, half * (low + high)))
        rounding = splat(DBL_EPSILON) * (splat(1) + t.phi - t.psi)
        active = above(magnitude(f), rounding, active, zero)
        guess = above(active, zero, guess, offset)
        active = above(short_step, magnitude(guess - offset), zero, active)
        offset = guess
        if not nonzero_bits(active):
            store(eq.origin + first, origin)
            store(eq.offset + first, offset)
            return True
        t = evaluate(eq, first, origin, offset)
        f = splat(1) + t.psi + t.phi
    return False


cdef inline void fit_weights(Secular* eq, index first, double* out) noexcept nogil:
    """|z_j| for LANES poles, from z_j^2 = prod_i (s_i^2 - d_j^2) / prod_(i != j) (d_i^2 - d_j^2).

    Roots and poles interlace, so when they are taken in pairs the product stays in range.
    """
    cdef vec d = load(eq.d + first), product = splat(1), to_root, to_pole
    cdef index i
    for i in range(eq.n):
        to_root = square_gap(splat(eq.origin[i]), d) + splat(eq.offset[i])
        to_pole = square_gap(splat(eq.d[i]), d)
        product = product * (to_root / above(magnitude(to_pole), splat(0), to_pole, splat(1)))
    store(out + first, root(magnitude(product)))


cdef inline void arrow_vectors(Secular* eq, index i, index head, double* u,
                               double* v) noexcept nogil:
    """The unit singular vectors of root i: v_j ~ z_j / (d_j^2 - s^2), and u_j ~ d_j v_j.

    But u ~ -1 at `head`, the place of the pole 0. u may be NULL.
    """
    cdef vec origin = splat(eq.origin[i]), offset = splat(eq.offset[i]), d, entry
    cdef vec u_squares = splat(0), v_squares = splat(0)
    cdef index j
    for j from 0 <= j < eq.n by LANES:
        d = load(eq.d + j)
        entry = load(eq.z + j) / (square_gap(d, origin) - offset)
        store(v + j, entry)
        v_squares = mul_add(entry, entry, v_squares)
        u_squares = mul_add(d * entry, d * entry, u_squares)
    cdef double u_scale = 1 / sqrt(1 + lane_sum(u_squares)), v_scale = 1 / sqrt(lane_sum(v_squares))
    for j from 0 <= j < eq.n by LANES:
        entry = load(v + j)
        store(v + j, splat(v_scale) * entry)
        if u:
            store(u + j, splat(u_scale) * load(eq.d + j) * entry)
    if u:
        u[head] = -u_scale
