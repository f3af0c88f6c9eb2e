# Factorisations of tiny matrices, one matrix in each lane.
#
# They have no guards: a matrix that one cannot handle shows in the figures that it reports, and
# goes to the general plan.

from pinvkit._core.base.view cimport index
from pinvkit._core.simd.vec cimport LANES, above, lane_sum, mul_add, root, splat, store, vec

cdef extern from *:
    const double ORTHOGONAL "1e-28"  # a sum of squared cosines that only rounding can leave
    const double TRACE "1e-30"  # a share of a squared length that is too small to move a rotation

cdef enum:
    MOST_SWEEPS = 16


cdef inline vec lanes_dot(index n, const vec* x, const vec* y) noexcept nogil:
    cdef vec part[4]
    cdef index i, v
    for v in range(4):
        part[v] = splat(0)
    for i in range(0, n - 3, 4):
        for v in range(4):
            part[v] = mul_add(x[i + v], y[i + v], part[v])
    for i in range(n - n % 4, n):
        part[0] = mul_add(x[i], y[i], part[0])
    return (part[0] + part[1]) + (part[2] + part[3])


cdef inline void lanes_reflect(index n, const vec* v, vec tau, vec* x) noexcept nogil:
    cdef vec step = -tau * lanes_dot(n, v, x)
    cdef index i
    for i in range(n):
        x[i] = mul_add(step, v[i], x[i])


cdef inline void tiny_pinv(index m, index n, double* matrices, double* results,
                           double* figures) noexcept nogil:
    """Turn m x n `matrices` into their transposed pseudo-inverses, by Householder QR.

    Both are stored by columns, with a vector for each entry; `matrices` has room for 2 n more.
    `figures` gets n vectors of squared column lengths of A, then n of squared row lengths of P.
    """
    cdef vec* a = <vec*>matrices
    cdef vec* p = <vec*>results
    cdef vec* diagonal = a + m * n
    cdef vec* tau = diagonal + n
    cdef vec* v
    cdef vec* w
    cdef vec length, total
    cdef index i, j, k
    for j in range(n):
        store(figures + j * LANES, lanes_dot(m, a + j * m, a + j * m))
    for j in range(n):
        v = a + j * m + j
        length = root(lanes_dot(m - j, v, v))
        diagonal[j] = above(v[0], splat(0), -length, length)
        v[0] = v[0] - diagonal[j]
        diagonal[j] = splat(1) / diagonal[j]
        tau[j] = -diagonal[j] / v[0]
        for k in range(j + 1, n):
            lanes_reflect(m - j, v, tau[j], a + k * m + j)
    for i in range(n):  # row i of inv(R), from w R = e_i, then Q times it
        w = p + i * m
        for k in range(m):
            w[k] = splat(0)
        w[i] = diagonal[i]
        for k in range(i + 1, n):
            total = lanes_dot(k - i, w + i, a + k * m + i)
            w[k] = -total * diagonal[k]
        store(figures + (n + i) * LANES, lanes_dot(n, w, w))
    for j in range(n - 1, -1, -1):
        for i in range(n):
            lanes_reflect(m - j, a + j * m + j, tau[j], p + i * m + j)


cdef inline vec lanes_rotate(index m, index n, vec* x, vec* y, vec floor) noexcept nogil:
    """Make the first m entries of two columns orthogonal. Return their squared cosine before."""
    cdef vec alpha = lanes_dot(m, x, x), beta = lanes_dot(m, y, y), gamma = lanes_dot(m, x, y)
    cdef vec half = splat(0.5) * (beta - alpha)
    cdef vec radius = root(half * half + gamma * gamma) + splat(TRACE) * floor  # never zero
    cdef vec t = gamma / (half + above(half, splat(0), radius, -radius))
    cdef vec c = splat(1) / root(splat(1) + t * t)
    cdef vec s = c * t, old
    cdef index i
    for i in range(m + n):
        old = x[i]
        x[i], y[i] = mul_add(c, old, -s * y[i]), mul_add(s, old, c * y[i])
    return gamma * gamma / ((alpha + floor) * (beta + floor))


cdef inline void tiny_svd(index m, index n, double* matrices, double faint,
                          double* figures) noexcept nogil:
    """One-sided Jacobi, which turns [A; I] into [U S; V]. It is stored as in tiny_pinv.

    `figures` gets n vectors of squared singular values, and one that is 1 where the sweeps have
    converged. Columns shorter than `faint` times |A| need not become orthogonal to each other.
    """
    cdef vec* a = <vec*>matrices
    cdef vec floor = splat(0), cosines, converged = splat(0)
    cdef index height = m + n, j, k
    for j in range(n):
        floor = mul_add(splat(faint * faint), lanes_dot(m, a + j * height, a + j * height), floor)
    for _ in range(MOST_SWEEPS):
        cosines = splat(0)
        for k in range(1, 2 * n - 2):  # pairs with one sum are disjoint, so their steps overlap
            for j in range(max(0, k - n + 1), (k + 1) // 2):
                cosines = cosines + lanes_rotate(m, n, a + j * height, a + (k - j) * height, floor)
        converged = above(cosines, splat(ORTHOGONAL), splat(0), splat(1))  # before this sweep
        if lane_sum(converged) == LANES:
            break
    for j in range(n):
        store(figures + j * LANES, lanes_dot(m, a + j * height, a + j * height))
    store(figures + n * LANES, converged)


cdef inline void lanes_invert(index n, vec* a, vec* w) noexcept nogil:
    """Overwrite L by inv(L L') = W'W, where W = inv(L)."""
    cdef index i, j, k
    for j in range(n):
        for i in range(j, n):
            w[j * n + i] = splat(i == j)
        for k in range(j, n):
            w[j * n + k] = w[j * n + k] / a[k * n + k]
            for i in range(k + 1, n):
                w[j * n + i] = w[j * n + i] - a[k * n + i] * w[j * n + k]
    for j in range(n):
        for i in range(j, n):
            a[j * n + i] = a[i * n + j] = lanes_dot(n - i, w + j * n + i, w + i * n + i)


cdef inline void tiny_cholesky(index n, double* matrices, bint invert, double limit,
                               double* doubts) noexcept nogil:
    """Overwrite A by L, or by its inverse. After it there is room for n (n + 1) more entries.

    A doubt is NaN for a pivot that is not positive, or an entry that is not finite. For an inverse
    it reaches 1 with a scaled condition near `limit`, or an asymmetry of one part in that.
    """
    cdef vec* a = <vec*>matrices
    cdef vec* w = a + n * n
    cdef vec* diagonal = w + n * n
    cdef vec doubt = splat(0), factor
    cdef index i, j, k
    for j in range(n):
        diagonal[j] = a[j * n + j]
        for i in range(j):
            factor = (a[j * n + i] - a[i * n + j]) / (a[i * n + i] + a[j * n + j])
            doubt = mul_add(splat(limit * limit * invert), factor * factor, doubt)
            a[j * n + i] = splat(0)
    for j in range(n):
        a[j * n + j] = root(a[j * n + j])
        factor = splat(1) / a[j * n + j]
        doubt = mul_add(splat(0), factor * a[j * n + j], doubt)
        for i in range(j + 1, n):
            a[j * n + i] = a[j * n + i] * factor
        for k in range(j + 1, n):
            for i in range(k, n):
                a[k * n + i] = a[k * n + i] - a[j * n + i] * a[j * n + k]
    if invert:
        lanes_invert(n, a, w)
        for j in range(n):
            doubt = mul_add(splat(1 / limit), diagonal[j] * a[j * n + j], doubt)
    store(doubts, doubt)
