# The residual E = Y - X V and the gradient H = X' W E in double-double arithmetic.
#
# A number is held as hi + lo. The rounding error of a product comes from a fused multiply-add,
# and that of a sum from Knuth's two-sum, as in the Dot2 algorithm of Ogita, Rump and Oishi.
# On dense rows the sums start from a large offset, which halves that work.

from libc.math cimport fabs

from pinvkit._core.base.double_double cimport Long
from pinvkit._core.base.double_double cimport two_sum as long_sum
from pinvkit._core.base.view cimport Mat, Packed, at, cols_of, index
from pinvkit._core.simd.table cimport EXACT_BOTH, EXACT_GRADIENT, PLAIN, Pair, Precision
from pinvkit._core.simd.vec cimport LANES, above, fused, lane_sum, load, mul_add, splat, store, vec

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


cdef inline Sum add_product(Sum total, vec x, vec hi, vec lo) noexcept nogil:
    """total += x (hi + lo), where total.hi is offset so far that no term moves it by half.

    The move of total.hi is then exact, and one more fused multiply-add finds what it lost.
    """
    cdef vec moved = fused(x, hi, total.hi)
    return Sum(moved, total.lo + mul_add(x, lo, fused(x, hi, total.hi - moved)))


cdef inline void subtract_products(Mat x, const double* lengths, const double* hi,
                                   const double* lo, double* e_hi, double* e_lo) noexcept nogil:
    """e -= X v, for one target. Lanes run down the rows."""
    cdef Sum s[4]
    cdef Sum total
    cdef double offset = 0
    cdef index i, j, u
    for j in range(x.cols):
        offset += 4 * lengths[j] * fabs(hi[j])
    for i from 0 <= i < x.rows by 4 * LANES:
        for u in range(4):
            s[u] = Sum(splat(offset), splat(0))
        for j in range(x.cols):
            for u in range(4):
                s[u] = add_product(s[u], load(x.p + j * x.cs + i + u * LANES), splat(hi[j]),
                                   splat(lo[j]))
        for u in range(4):
            total = two_sum(load(e_hi + i + u * LANES), splat(offset) - s[u].hi)
            total = two_sum(total.hi, total.lo - s[u].lo)
            store(e_hi + i + u * LANES, total.hi)
            store(e_lo + i + u * LANES, total.lo)


cdef inline void dense_residual(Mat x, const double* lengths, Pair v, Pair e) noexcept nogil:
    """E = Y - X V, where e.hi holds Y. `lengths` are those of the columns of X.

    All are stored by columns, and X and E are padded with zeros to a multiple of four vectors.
    """
    cdef index k
    for k in range(e.hi.cols):
        subtract_products(x, lengths, at(v.hi, 0, k), at(v.lo, 0, k), at(e.hi, 0, k),
                          at(e.lo, 0, k))


cdef inline void add_inner_products(Mat x, const double* lengths, const double* hi,
                                    const double* lo, double length, double* h_hi, double* h_lo,
                                    index step, int count) noexcept nogil:
    """h += X' e, for `count` columns of X and an e of this length."""
    cdef Sum s[4]
    cdef Long total
    cdef index i, u
    for u in range(count):
        s[u] = Sum(splat(4 * lengths[u] * length), splat(0))
    for i from 0 <= i < x.rows by LANES:
        for u in range(count):
            s[u] = add_product(s[u], load(x.p + u * x.cs + i), load(hi + i), load(lo + i))
    for u in range(count):  # the lanes are multiples of one last place, so their sum is exact
        total = long_sum(h_hi[u * step], lane_sum(s[u].hi - splat(4 * lengths[u] * length)))
        h_hi[u * step] = total.hi
        h_lo[u * step] += total.lo + lane_sum(s[u].lo)


cdef inline void dense_gradient(Mat x, const double* lengths, Pair e, const double* e_lengths,
                                Pair h) noexcept nogil:
    """H += X' E, with X and E as in dense_residual."""
    cdef index whole = x.cols - x.cols % 4, j, k
    for j in range(0, whole, 4):
        for k in range(e.hi.cols):
            add_inner_products(cols_of(x, j, 4), lengths + j, at(e.hi, 0, k), at(e.lo, 0, k),
                               e_lengths[k], at(h.hi, j, k), at(h.lo, j, k), h.hi.rs, 4)
    for j in range(whole, x.cols):
        for k in range(e.hi.cols):
            add_inner_products(cols_of(x, j, 1), lengths + j, at(e.hi, 0, k), at(e.lo, 0, k),
                               e_lengths[k], at(h.hi, j, k), at(h.lo, j, k), h.hi.rs, 1)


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
