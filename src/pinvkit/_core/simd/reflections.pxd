# The pass over the columns in one step of bidiagonalisation, tridiagonalisation or pivoted QR.
# Their files in factor/ explain the steps.

from pinvkit._core.base.view cimport PAD, Mat, at, cols_of, index
from pinvkit._core.simd.table cimport Reflections, SymmetricStep
from pinvkit._core.simd.vec cimport (
    LANES, above, lane_sum, lane_sums, load, mul_add, prefetch_far, ramp, splat, store, vec,
)

cdef enum:
    GROUP = 4  # columns that share each load of u, z and the total
    FETCH_AHEAD = 256  # entries of each; enough to cover the wait for main memory

cdef struct Complex:
    vec re, im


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
    cdef index lead = 1 + FETCH_AHEAD // rows, far
    cdef double v, w
    for c in range(width):
        products[c] = splat(0)
    for i from 0 <= i < rows by LANES:
        for c in range(width):
            products[c] = mul_add(load(u + i), load(x + c * step + i), products[c])
    while groups:
        groups -= 1
        following = x + jump * step if groups else x
        far = lead * jump * step if groups > lead else 0  # the columns beyond are another thread's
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


cdef inline Complex load_complex(const double* p, index imaginary) noexcept nogil:
    return Complex(load(p), load(p + imaginary))


cdef inline void store_complex(double* p, index imaginary, Complex z) noexcept nogil:
    store(p, z.re)
    store(p + imaginary, z.im)


cdef inline Complex add_product(Complex total, Complex x, Complex y) noexcept nogil:
    return Complex(mul_add(-x.im, y.im, mul_add(x.re, y.re, total.re)),
                   mul_add(x.im, y.re, mul_add(x.re, y.im, total.im)))


cdef inline void reflect_complex(Reflections* r, index j, double* total, int width) noexcept nogil:
    """For a group of complex columns: x -= z conj(v) + w u, and total += x conj(x[top])."""
    cdef Complex products[2]
    cdef Complex along[2]
    cdef Complex leads[2]
    cdef Complex u_part, z_part, x_part, running
    cdef const double* u = r.u
    cdef const double* z = r.z
    cdef double* x = at(r.a, 0, j)
    cdef double* row = r.row + 2 * j
    cdef index rows = r.a.rows, step = r.a.cs, im = r.imaginary, i, c
    cdef double w_re, w_im
    for c in range(width):
        products[c] = along[c] = Complex(splat(0), splat(0))
        if r.v:
            along[c] = Complex(splat(-r.v[2 * (j + c)]), splat(r.v[2 * (j + c) + 1]))
    for i from 0 <= i < rows by LANES:
        z_part, u_part = load_complex(z + i, im), Complex(load(u + i), -load(u + i + im))
        for c in range(width):
            x_part = add_product(load_complex(x + c * step + i, im), z_part, along[c])
            store_complex(x + c * step + i, im, x_part)
            products[c] = add_product(products[c], u_part, x_part)
    for c in range(width):
        w_re, w_im = r.tau * lane_sum(products[c].re), r.tau * lane_sum(products[c].im)
        row[2 * c], row[2 * c + 1] = x[c * step + r.top] - w_re, w_im - x[c * step + r.top + im]
        along[c] = Complex(splat(-w_re), splat(-w_im))
        leads[c] = Complex(splat(row[2 * c]), splat(row[2 * c + 1]))
    for i from 0 <= i < rows by LANES:
        u_part, running = load_complex(u + i, im), load_complex(total + i, rows)
        for c in range(width):
            x_part = add_product(load_complex(x + c * step + i, im), u_part, along[c])
            store_complex(x + c * step + i, im, x_part)
            running = add_product(running, x_part, leads[c])
        store_complex(total + i, rows, running)


cdef inline void reflect_columns(Reflections* r, index first, index count, bint backward,
                                 double* total) noexcept nogil:
    """For each of these columns x: x -= v z + w u, and then total += x[top] x."""
    cdef index groups = count // GROUP, odd = count % GROUP, j
    if r.imaginary:
        if count % 2:
            reflect_complex(r, first, total, 1)
        for j in range(count % 2, count, 2):
            reflect_complex(r, first + (count + count % 2 - 2 - j if backward else j), total, 2)
        return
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
            prefetch_far(x + (s.jump + c) * step + i)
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


cdef inline void measure_group(Mat a, index top, const double* v, double tau, double* row,
                               double* squares, int width) noexcept nogil:
    cdef vec total[GROUP]
    cdef vec step[GROUP]
    cdef double sums[GROUP + LANES]
    cdef vec below = above(ramp(), splat(top), splat(1), splat(0)), x_part
    cdef index i, c
    for c in range(width):
        total[c] = splat(0)
    for i from 0 <= i < a.rows by LANES:
        for c in range(width):
            total[c] = mul_add(load(v + i), load(a.p + c * a.cs + i), total[c])
    lane_sums(total, width, sums)
    for c in range(width):
        row[c], step[c] = a.p[c * a.cs + top] - tau * sums[c], splat(-tau * sums[c])
        x_part = below * mul_add(step[c], load(v), load(a.p + c * a.cs))
        store(a.p + c * a.cs, x_part)
        total[c] = x_part * x_part
    for i from LANES <= i < a.rows by LANES:
        for c in range(width):
            x_part = mul_add(step[c], load(v + i), load(a.p + c * a.cs + i))
            store(a.p + c * a.cs + i, x_part)
            total[c] = mul_add(x_part, x_part, total[c])
    lane_sums(total, width, sums)
    for c in range(width):
        squares[c] = sums[c]


cdef inline void reflect_and_measure(Mat a, index top, const double* v, double tau, double* row,
                                     double* squares) noexcept nogil:
    """x -= tau v (v'x) for each column. Move row `top` out, and sum the squares of what is left.

    The columns fill whole vectors, and `top` lies in the first.
    """
    cdef index whole = a.cols - a.cols % GROUP, j
    for j from 0 <= j < whole by GROUP:
        measure_group(cols_of(a, j, GROUP), top, v, tau, row + j, squares + j, GROUP)
    for j in range(whole, a.cols):
        measure_group(cols_of(a, j, 1), top, v, tau, row + j, squares + j, 1)
