# The residual E = Y - X V and the gradient H = X' W E in double-double arithmetic.
#
# A number is held as hi + lo. The rounding error of a product comes from a fused multiply-add,
# and that of a sum from Knuth's two-sum, as in the Dot2 algorithm of Ogita, Rump and Oishi.
# On dense rows the sums start from a large offset, which halves that work.

from libc.math cimport fabs

from pinvkit._core.base.double_double cimport Long, columns_of, part_of
from pinvkit._core.base.double_double cimport two_sum as long_sum
from pinvkit._core.base.view cimport Mat, Packed, at, cols_of, index
from pinvkit._core.simd.table cimport EXACT_BOTH, EXACT_GRADIENT, PLAIN, Pair, Precision
from pinvkit._core.simd.vec cimport (
    LANES, above, fused, lane_sum, lane_sums, load, mul_add, splat, store, vec,
)

cdef struct Sum:
    vec hi, lo


cdef inline Sum two_sum(vec a, vec b) noexcept nogil:
    """a + b without error. Three of the six additions go to the multipliers, which are idle."""
    cdef vec hi = a + b, minus = splat(-1)
    cdef vec b_taken = hi - a
    return Sum(hi, mul_add(minus, mul_add(minus, b_taken, hi), a) + mul_add(minus, b_taken, b))


cdef inline Sum times(vec x, Sum v) noexcept nogil:
    cdef vec hi = x * v.hi
    return Sum(hi, mul_add(x, v.lo, fused(x, v.hi, -hi)))


cdef inline Sum plus(Sum a, Sum b) noexcept nogil:
    cdef Sum s = two_sum(a.hi, b.hi)
    return Sum(s.hi, a.lo + (s.lo + b.lo))


cdef inline void fold(index n, double* hi, double* lo) noexcept nogil:
    """Move into hi all of lo that it can hold. n is a multiple of LANES."""
    cdef index i
    cdef Sum s
    for i from 0 <= i < n by LANES:
        s = two_sum(load(hi + i), load(lo + i))
        store(hi + i, s.hi)
        store(lo + i, s.lo)


cdef inline Sum add_product(Sum total, vec x, Sum v, bint has_lo) noexcept nogil:
    """total += x v, where total.hi is offset so far that no term moves it by half.

    The move of total.hi is then exact, and one more fused multiply-add finds what it lost.
    """
    cdef vec moved = fused(x, v.hi, total.hi)
    cdef vec lost = fused(x, v.hi, total.hi - moved)
    return Sum(moved, total.lo + (mul_add(x, v.lo, lost) if has_lo else lost))


cdef inline void subtract_products(Mat x, const double* lengths, Pair v, Pair e, int wide,
                                   bint has_lo) noexcept nogil:
    """E -= X V, for `wide` targets. Lanes run down the rows."""
    cdef Sum s[2][4]
    cdef Sum total, weight
    cdef double offset[2]
    cdef index i, j, k, u, place
    for k in range(wide):
        offset[k] = 4 * magnitude_dot(x.cols, lengths, v.hi.p + k * v.hi.cs)
    for i from 0 <= i < x.rows by 4 * LANES:
        for k in range(wide):
            for u in range(4):
                s[k][u] = Sum(splat(offset[k]), splat(0))
        for j in range(x.cols if offset[0] + offset[wide - 1] != 0 else 0):
            for k in range(wide):
                weight = Sum(splat(v.hi.p[k * v.hi.cs + j]),
                             splat(v.lo.p[k * v.lo.cs + j] if has_lo else 0))
                for u in range(4):
                    s[k][u] = add_product(s[k][u], load(x.p + j * x.cs + i + u * LANES), weight,
                                          has_lo)
        for k in range(wide):
            for u in range(4):
                place = k * e.hi.cs + i + u * LANES
                total = two_sum(load(e.hi.p + place), splat(offset[k]) - s[k][u].hi)
                total = two_sum(total.hi, total.lo - s[k][u].lo)
                store(e.hi.p + place, total.hi)
                store(e.lo.p + place, total.lo)


cdef inline double magnitude_dot(index n, const double* x, const double* y) noexcept nogil:
    """The sum of x |y|."""
    cdef vec part = splat(0), entry
    cdef index i, whole = n - n % LANES
    for i from 0 <= i < whole by LANES:
        entry = load(y + i)
        part = mul_add(load(x + i), above(entry, splat(0), entry, -entry), part)
    cdef double total = lane_sum(part)
    for i in range(whole, n):
        total += x[i] * fabs(y[i])
    return total


cdef inline void residual_tiles(Mat x, const double* lengths, Pair v, Pair e,
                                bint has_lo) noexcept nogil:
    """With the 32 registers of AVX-512, two targets share each load of X."""
    cdef index paired = e.hi.cols - e.hi.cols % 2 if LANES == 8 else 0, k
    for k in range(0, paired, 2):
        subtract_products(x, lengths, columns_of(v, k, 2), columns_of(e, k, 2), 2, has_lo)
    for k in range(paired, e.hi.cols):
        subtract_products(x, lengths, columns_of(v, k, 1), columns_of(e, k, 1), 1, has_lo)


cdef inline void dense_residual(Mat x, const double* lengths, Pair v, Pair e,
                                bint has_lo) noexcept nogil:
    """E = Y - X V, where e.hi holds Y. `lengths` are those of the columns of X.

    All are stored by columns, and X and E are padded with zeros to a multiple of four vectors.
    Unless it `has_lo`, V is in plain double, which spares a third of the work.
    """
    if has_lo:
        residual_tiles(x, lengths, v, e, True)
    else:
        residual_tiles(x, lengths, v, e, False)


cdef inline void add_inner_products(Mat x, const double* lengths, Pair e, const double* e_lengths,
                                    Pair h, int count, int wide, bint has_lo) noexcept nogil:
    """H += X' E, for `count` columns of X and `wide` of E."""
    cdef Sum s[2][4]
    cdef vec parts[16]
    cdef double sums[16 + LANES]
    cdef Sum entry
    cdef Long total
    cdef index i, k, u, place
    for k in range(wide):
        for u in range(count):
            s[k][u] = Sum(splat(4 * lengths[u] * e_lengths[k]), splat(0))
    for i from 0 <= i < x.rows by LANES:
        for k in range(wide):
            entry = Sum(load(e.hi.p + k * e.hi.cs + i), load(e.lo.p + k * e.hi.cs + i))
            for u in range(count):
                s[k][u] = add_product(s[k][u], load(x.p + u * x.cs + i), entry, has_lo)
    for k in range(wide):
        for u in range(count):  # the high lanes are multiples of one last place, so sum exactly
            parts[2 * (k * count + u)] = s[k][u].hi - splat(4 * lengths[u] * e_lengths[k])
            parts[2 * (k * count + u) + 1] = s[k][u].lo
    lane_sums(parts, 2 * wide * count, sums)
    for k in range(wide):
        for u in range(count):
            place = u * h.hi.rs + k
            total = long_sum(h.hi.p[place], sums[2 * (k * count + u)])
            h.hi.p[place] = total.hi
            h.lo.p[place] += total.lo + sums[2 * (k * count + u) + 1]


cdef inline void gradient_rows(Mat x, const double* lengths, Pair e, const double* e_lengths,
                               Pair h, int count, bint has_lo) noexcept nogil:
    cdef index paired = e.hi.cols - e.hi.cols % 2 if LANES == 8 else 0, k
    for k in range(0, paired, 2):
        add_inner_products(x, lengths, columns_of(e, k, 2), e_lengths + k, columns_of(h, k, 2),
                           count, 2, has_lo)
    for k in range(paired, e.hi.cols):
        add_inner_products(x, lengths, columns_of(e, k, 1), e_lengths + k, columns_of(h, k, 1),
                           count, 1, has_lo)


cdef inline void dense_gradient(Mat x, const double* lengths, Pair e, const double* e_lengths,
                                Pair h, bint has_lo) noexcept nogil:
    """H += X' E, with X and E as in dense_residual, and H stored by rows."""
    cdef index whole = x.cols - x.cols % 4, j
    for j in range(0, whole, 4):
        if has_lo:
            gradient_rows(cols_of(x, j, 4), lengths + j, e, e_lengths, part_of(h, j, 4), 4, True)
        else:
            gradient_rows(cols_of(x, j, 4), lengths + j, e, e_lengths, part_of(h, j, 4), 4, False)
    for j in range(whole, x.cols):
        gradient_rows(cols_of(x, j, 1), lengths + j, e, e_lengths, part_of(h, j, 1), 1, has_lo)


cdef inline void add_row_multiple(double hi, double lo, Pair x, Pair y, double sensitivity,
                                  const double* noise, double cancelled) noexcept nogil:
    """y += (hi + lo) x, for rows that are padded to whole vectors.

    An entry is zeroed if it falls below both sensitivity noise[j], and `cancelled` of what it was.
    """
    cdef Sum old, term, new
    cdef vec bar, size
    cdef index j
    for j from 0 <= j < x.hi.cols by LANES:
        old = Sum(load(y.hi.p + j), load(y.lo.p + j))
        term = times(splat(hi), Sum(load(x.hi.p + j), load(x.lo.p + j)))
        new = plus(old, Sum(term.hi, mul_add(splat(lo), load(x.hi.p + j), term.lo)))
        new = two_sum(new.hi, new.lo)
        bar = splat(cancelled) * above(old.hi, splat(0), old.hi, -old.hi)
        bar = above(bar, splat(sensitivity) * load(noise + j), splat(sensitivity) * load(noise + j),
                    bar)
        size = above(new.hi, splat(0), new.hi, -new.hi)
        store(y.hi.p + j, above(size, bar, new.hi, splat(0)))
        store(y.lo.p + j, above(size, bar, new.lo, splat(0)))


cdef inline void packed_rows(Packed x, const double* weights, Pair v, Mat e, Pair h,
                             Precision precision) noexcept nogil:
    cdef index i, k, a, place
    cdef Sum s, total
    for i in range(x.rows):
        for k from 0 <= k < e.cols by LANES:
            s = Sum(splat(0), splat(0))
            for a in range(x.start[i], x.start[i + 1]):
                place = x.column[a] * e.cols + k
                if precision == EXACT_BOTH:
                    total = Sum(load(v.hi.p + place), load(v.lo.p + place))
                    s = plus(s, times(splat(x.value[a]), total))
                else:
                    s.hi = mul_add(splat(x.value[a]), load(v.hi.p + place), s.hi)
            total = two_sum(load(at(e, i, k)), -s.hi)
            s = two_sum(total.hi, total.lo - s.lo) if precision == EXACT_BOTH else total
            store(at(e, i, k), s.hi)
            if weights:
                s = times(splat(weights[i]), s)
            for a in range(x.start[i], x.start[i + 1]):
                place = x.column[a] * e.cols + k
                total = Sum(load(h.hi.p + place), load(h.lo.p + place))
                if precision != PLAIN:
                    total = plus(total, times(splat(x.value[a]), s))
                    store(h.hi.p + place, total.hi)
                else:
                    total.lo = mul_add(splat(x.value[a]), s.hi, total.lo)
                store(h.lo.p + place, total.lo)


cdef inline void packed_residual(Packed x, const double* weights, Pair v, Mat e, Pair h,
                                 Precision precision) noexcept nogil:
    """Overwrite Y in `e` by the residual, and add to the gradient. Lanes run across the targets.

    v, e and h are stored by rows, and padded with zeros to whole vectors.
    """
    if precision == EXACT_BOTH:
        packed_rows(x, weights, v, e, h, EXACT_BOTH)
    elif precision == EXACT_GRADIENT:
        packed_rows(x, weights, v, e, h, EXACT_GRADIENT)
    else:
        packed_rows(x, weights, v, e, h, PLAIN)
