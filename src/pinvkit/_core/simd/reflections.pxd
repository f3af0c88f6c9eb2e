# The pass over the columns in one step of bidiagonalisation, tridiagonalisation or pivoted QR.
# Their files in factor/ explain the steps.

from pinvkit._core.base.view cimport PAD, Mat, at, index
from pinvkit._core.simd.table cimport Reflections, SymmetricStep
from pinvkit._core.simd.vec cimport (
    LANES, above, lane_sum, load, mul_add, prefetch_far, ramp, splat, store, vec,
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


cdef inline void symmetric_group(SymmetricStep* s, index j, double* total) noexcept nogil:
    """Each entry below the diagonal block also stands for its mirror image."""
    cdef vec products[GROUP]
    cdef vec along_u[GROUP]
    cdef vec along_z[GROUP]
    cdef vec leads[GROUP]
    cdef vec u_part, z_part, v_part, x_part, running
    cdef const double* u = s.u
    cdef const double* z = s.z
    cdef const double* v = s.v
    cdef double* x = at(s.a, 0, j)
    cdef index rows = s.a.rows, step = s.a.cs, top = j - j % PAD, i, c
    for c in range(GROUP):
        along_u[c], along_z[c] = splat(-z[j + c]), splat(-u[j + c])
        products[c], leads[c] = splat(0), splat(v[j + c])
    for i from top <= i < rows by LANES:
        u_part, z_part, v_part, running = load(u + i), load(z + i), load(v + i), load(total + i)
        for c in range(GROUP):
            prefetch_far(x + (GROUP + c) * step + i)
            x_part = mul_add(along_z[c], z_part, load(x + c * step + i))
            x_part = mul_add(along_u[c], u_part, x_part)
            store(x + c * step + i, x_part)
            products[c] = mul_add(v_part, x_part, products[c])
            running = mul_add(leads[c], x_part, running)
        if i >= top + PAD:
            store(total + i, running)
    for c in range(GROUP):
        total[j + c] += lane_sum(products[c])


cdef inline void reflect_symmetric(SymmetricStep* s, index first, double* total) noexcept nogil:
    """For PAD columns of the lower triangle: A -= u z' + z u', and then total += A v."""
    cdef index j
    for j in range(PAD // GROUP):
        symmetric_group(s, first + j * GROUP, total)


cdef inline void reflect_and_measure(Mat a, index top, const double* v, double tau, double* row,
                                     double* squares) noexcept nogil:
    """x -= tau v (v'x) for each column. Move row `top` out, and sum the squares of what is left.

    The columns fill whole vectors, and `top` lies in the first.
    """
    cdef vec total, step, x_part
    cdef vec below = above(ramp(), splat(top), splat(1), splat(0))
    cdef double* x
    cdef double along
    cdef index i, j
    for j in range(a.cols):
        x = a.p + j * a.cs
        total = splat(0)
        for i from 0 <= i < a.rows by LANES:
            total = mul_add(load(v + i), load(x + i), total)
        along = -tau * lane_sum(total)
        row[j], step = x[top] + along, splat(along)
        x_part = below * mul_add(step, load(v), load(x))
        store(x, x_part)
        total = x_part * x_part
        for i from LANES <= i < a.rows by LANES:
            x_part = mul_add(step, load(v + i), load(x + i))
            store(x + i, x_part)
            total = mul_add(x_part, x_part, total)
        squares[j] = lane_sum(total)
