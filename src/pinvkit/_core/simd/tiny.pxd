# The pseudo-inverse of tiny matrices of full column rank, one matrix in each lane.
#
# This is unblocked Householder QR, P = inv(R) Q', with no guard: a matrix that it cannot handle
# shows in the figures that it reports, and goes to the general plan.

from pinvkit._core.base.view cimport index
from pinvkit._core.simd.vec cimport LANES, above, mul_add, root, splat, store, vec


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
    """Turn m x n `matrices` into their transposed pseudo-inverses.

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
