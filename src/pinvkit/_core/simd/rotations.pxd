# Plane rotations, (x, y) <- (c x + s y, c y - s x), in the orders that the algorithms need.

from pinvkit._core.base.view cimport Mat, at, index
from pinvkit._core.simd.vec cimport LANES, above, lane_sum, load, mul_add, root, splat, store, vec

cdef struct Plane:
    vec x, y


cdef inline Plane turn(vec c, vec s, vec x, vec y) noexcept nogil:
    return Plane(mul_add(c, x, s * y), mul_add(-s, x, c * y))


cdef inline void rotate(index n, double c, double s, double* x, double* y) noexcept nogil:
    """Rotate two columns whose length is a multiple of LANES."""
    cdef index i
    cdef Plane turned
    for i from 0 <= i < n by LANES:
        turned = turn(splat(c), splat(s), load(x + i), load(y + i))
        store(x + i, turned.x)
        store(y + i, turned.y)


cdef inline double rotate_and_dot(index n, double c, double s, double* x, double* y,
                                  const double* z) noexcept nogil:
    """As rotate, and return the new x times z. n is a multiple of 2 LANES."""
    cdef index i, v
    cdef Plane turned
    cdef vec total[2]
    total[0] = total[1] = splat(0)
    for i from 0 <= i < n by 2 * LANES:
        for v in range(2):
            turned = turn(splat(c), splat(s), load(x + i + v * LANES), load(y + i + v * LANES))
            total[v] = mul_add(turned.x, load(z + i + v * LANES), total[v])
            store(x + i + v * LANES, turned.x)
            store(y + i + v * LANES, turned.y)
    return lane_sum(total[0] + total[1])


cdef inline void rotate_neighbours(Mat a, const double* steps) noexcept nogil:
    """Fast rotations of columns (0, 1), then (1, 2) and so on, in a strip of 4 LANES rows.

    The column that two rotations share stays in registers.
    """
    cdef vec shared[4]
    cdef vec y, forth, back
    cdef double* x = a.p
    cdef index j, v
    for v in range(4):
        shared[v] = load(x + v * LANES)
    for j in range(a.cols - 1):
        forth, back = splat(steps[2 * j]), splat(steps[2 * j + 1])
        for v in range(4):
            y = load(x + a.cs + v * LANES)
            store(x + v * LANES, mul_add(forth, y, shared[v]))
            shared[v] = mul_add(-back, shared[v], y)
        x += a.cs
    for v in range(4):
        store(x + v * LANES, shared[v])


cdef inline void make_chains(index n, double* x, double* cs) noexcept nogil:
    """Find the rotations that gather each lane of the column x into its first vector.

    Each step rotates one more vector into the first. The running length is the root of a running
    sum, so no step waits for the division before it. `cs` gets a vector of c and one of s a step.
    """
    cdef vec length = load(x), entry, longer, inverse
    cdef vec squares = length * length, floor = splat(1e-290)
    cdef index i
    for i from LANES <= i < n by LANES:
        entry = load(x + i)
        squares = mul_add(entry, entry, squares)
        longer = root(squares)
        inverse = splat(1) / above(squares, floor, longer, splat(1))
        store(cs + 2 * i, above(squares, floor, length * inverse, splat(1)))
        store(cs + 2 * i + LANES, above(squares, floor, entry * inverse, splat(0)))
        length = above(squares, floor, longer, length)
    store(x, length)


cdef inline void chain_columns(Mat a, index first, const double* cs, bint undo,
                               int count) noexcept nogil:
    cdef vec head[4]
    cdef vec c, s
    cdef Plane turned
    cdef double* x = at(a, 0, first)
    cdef index step, i, j
    for j in range(count):
        head[j] = load(x + j * a.cs)
    for step from LANES <= step < a.rows by LANES:
        i = a.rows - step if undo else step
        c, s = load(cs + 2 * i), load(cs + 2 * i + LANES)
        for j in range(count):
            turned = turn(c, -s if undo else s, head[j], load(x + j * a.cs + i))
            head[j] = turned.x
            store(x + j * a.cs + i, turned.y)
    for j in range(count):
        store(x + j * a.cs, head[j])


cdef inline void chain_all(Mat a, const double* cs, bint undo) noexcept nogil:
    cdef index j, whole = a.cols - a.cols % 4
    for j in range(0, whole, 4):
        chain_columns(a, j, cs, undo, 4)
    if a.cols % 4 >= 2:
        chain_columns(a, whole, cs, undo, 2)
    if a.cols % 2:
        chain_columns(a, a.cols - 1, cs, undo, 1)


cdef inline void apply_chains(Mat a, const double* cs, bint undo) noexcept nogil:
    """Apply the rotations of make_chains, or their inverse, to the columns of a."""
    if undo:
        chain_all(a, cs, True)
    else:
        chain_all(a, cs, False)
