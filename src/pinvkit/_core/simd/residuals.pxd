# The residual E = Y - X V and the gradient H = X' W E in double-double arithmetic.
#
# A number is held as hi + lo. The rounding error of a product comes from a fused multiply-add,
# and that of a sum from Knuth's two-sum, as in the Dot2 algorithm of Ogita, Rump and Oishi.

from pinvkit._core.base.view cimport Mat, Packed, at, get, index
from pinvkit._core.simd.table cimport EXACT_BOTH, EXACT_GRADIENT, PLAIN, Pair, Precision
from pinvkit._core.simd.vec cimport LANES, fused, lane, load, mul_add, splat, store, vec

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


cdef inline void dense_residual(Mat x, const double* weights, Pair v, Mat e, Pair h,
                                double* work) noexcept nogil:
    """Overwrite Y in `e` by the residual, and add to the gradient. Lanes run down the rows.

    x and e are stored by columns, and padded with zeros to an even number of vectors, as are the
    weights. `work` holds two such columns.
    """
    cdef index k, i, j, u
    cdef Sum s[2]
    cdef Sum total
    cdef double* low = work + x.rows
    for k in range(e.cols):
        for i from 0 <= i < x.rows by 2 * LANES:
            for u in range(2):
                s[u] = Sum(load(at(e, i + u * LANES, k)), splat(0))
            for j in range(x.cols):
                total = Sum(splat(-get(v.hi, j, k)), splat(-get(v.lo, j, k)))
                for u in range(2):
                    s[u] = plus(s[u], times(load(x.p + j * x.cs + i + u * LANES), total))
            for u in range(2):
                total = two_sum(s[u].hi, s[u].lo)
                store(at(e, i + u * LANES, k), total.hi)
                if weights:
                    total = times(load(weights + i + u * LANES), total)
                store(work + i + u * LANES, total.hi)
                store(low + i + u * LANES, total.lo)
        for j in range(x.cols):
            total = Sum(splat(0), splat(0))
            for i from 0 <= i < x.rows by LANES:
                total = plus(
                    total, times(load(x.p + j * x.cs + i), Sum(load(work + i), load(low + i)))
                )
            s[0] = Sum(splat(get(h.hi, j, k)), splat(get(h.lo, j, k)))
            for u in range(LANES):
                s[0] = plus(s[0], Sum(splat(lane(total.hi, u)), splat(lane(total.lo, u))))
            at(h.hi, j, k)[0] = lane(s[0].hi, 0)
            at(h.lo, j, k)[0] = lane(s[0].lo, 0)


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
    """As dense_residual, in the precision asked for. Lanes run across the targets.

    v, e and h are stored by rows, and padded with zeros to whole vectors.
    """
    if precision == EXACT_BOTH:
        packed_rows(x, weights, v, e, h, EXACT_BOTH)
    elif precision == EXACT_GRADIENT:
        packed_rows(x, weights, v, e, h, EXACT_GRADIENT)
    else:
        packed_rows(x, weights, v, e, h, PLAIN)
