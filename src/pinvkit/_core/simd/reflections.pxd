# The pass over the columns in one step of bidiagonalisation. factor/bidiagonal.pyx explains it.

from pinvkit._core.base.view cimport at, index
from pinvkit._core.simd.table cimport Reflections
from pinvkit._core.simd.vec cimport (
    LANES, lane_sum, load, mul_add, prefetch_far, splat, store, vec,
)

cdef enum:
    GROUP = 4  # columns that share each load of u, z and the total
    FETCH_AHEAD = 256  # entries of each; enough to cover the wait for main memory


cdef inline void reflect_groups(Reflections* r, index j, index groups, index jump, double* total,
                                int width) noexcept nogil:
    """Groups of `width` columns, which start at j, j + jump, and so on.

    While one group is updated in cache, the next streams in for its products with u.
    """
    cdef vec products[GROUP]
    cdef vec along_u[GROUP]
    cdef vec along_z[GROUP]
    cdef vec leads[GROUP]
    cdef vec u_part, z_part, x_part, running
    cdef const double* u = r.u
    cdef const double* z = r.z
    cdef double* x = at(r.a, 0, j)
    cdef double* following
    cdef index rows = r.a.rows, step = r.a.cs, i, c
    cdef index far = (1 + FETCH_AHEAD // rows) * jump * step
    cdef double v, w
    for c in range(width):
        products[c] = splat(0)
    for i from 0 <= i < rows by LANES:
        for c in range(width):
            products[c] = mul_add(load(u + i), load(x + c * step + i), products[c])
    while groups:
        groups -= 1
        following = x + jump * step if groups else x
        for c in range(width):
            v = r.v[j + c] if r.v else 0
            w = r.tau * (lane_sum(products[c]) - v * r.uz)
            r.row[j + c] = x[c * step + r.top] - v * z[r.top] - w
            along_u[c], along_z[c], leads[c] = splat(-w), splat(-v), splat(r.row[j + c])
            products[c] = splat(0)
        for i from 0 <= i < rows by LANES:
            u_part, z_part, running = load(u + i), load(z + i), load(total + i)
            for c in range(width):
                prefetch_far(following + far + c * step + i)
                products[c] = mul_add(u_part, load(following + c * step + i), products[c])
            for c in range(width):
                x_part = mul_add(along_z[c], z_part, load(x + c * step + i))
                x_part = mul_add(along_u[c], u_part, x_part)
                store(x + c * step + i, x_part)
                running = mul_add(leads[c], x_part, running)
            store(total + i, running)
        x, j = following, j + jump


cdef inline void reflect_columns(Reflections* r, index first, index count, bint backward,
                                 double* total) noexcept nogil:
    """For each of these columns x: x -= v z + w u, and then total += x[top] x."""
    cdef index groups = count // GROUP, odd = count % GROUP
    if odd:
        reflect_groups(r, first, odd, 1, total, 1)
    if groups:
        reflect_groups(r, first + count - GROUP if backward else first + odd, groups,
                       -GROUP if backward else GROUP, total, GROUP)
