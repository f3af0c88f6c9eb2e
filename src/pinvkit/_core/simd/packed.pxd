# One-hot rows are mostly zeros. Packed, a row costs only as much as its non-zeros.

from pinvkit._core.base.view cimport Head, Mat, Packed, at, get, index, prefetch
from pinvkit._core.simd.residuals cimport Sum, two_sum
from pinvkit._core.simd.table cimport Pair
from pinvkit._core.simd.vec cimport (
    LANES, fused, load, lowest_bit, mul_add, nonzero_bits, prefetch_far, splat, store, vec,
)

cdef enum:
    AHEAD = 256  # doubles between the prefetch and the read


cdef inline unsigned long long nonzero_mask(const double* x, index n,
                                            const double* ahead) noexcept nogil:
    """Bit j is set where x[j] is not zero, for n up to 64. Meanwhile fetch n / 2 from `ahead`."""
    cdef unsigned long long bits = 0
    cdef index j, v, whole = n - n % 8
    for j in range(0, whole, 8):
        prefetch(x + j + AHEAD)
        prefetch_far(ahead + j // 2)
        for v from 0 <= v < 8 by LANES:
            bits |= <unsigned long long>nonzero_bits(load(x + j + v)) << (j + v)
    for j in range(whole, n):
        bits |= <unsigned long long>(x[j] != 0) << j
    return bits


cdef inline bint pack(Mat x, Head head, Packed out, index limit) noexcept nogil:
    """Pack x, stored by rows. Give up past `limit` non-zeros; `out` has room for one row more.

    So that memory is never idle, this fetches half of the next block, and packed_gram the rest.
    """
    cdef index i, first, j, count = 0
    cdef const double* ahead = x.p + x.rows * x.rs
    cdef unsigned long long bits
    cdef const double* row
    for i in range(x.rows):
        out.start[i] = count
        row = at(x, i, 0)
        for j in range(head.count):
            out.column[count + j], out.value[count + j] = head.columns[j], row[head.columns[j]]
        count += head.count
        for first in range(0, x.cols, 64):
            bits = nonzero_mask(row + first, min(x.cols - first, 64),
                                ahead + (i * x.rs + first >> 1)) & ~head.bits[first >> 6]
            while bits:
                j = first + lowest_bit(bits)
                out.column[count] = <int>j
                out.value[count] = row[j]
                count += 1
                bits &= bits - 1
        if count > limit:
            return False
    out.start[x.rows] = count
    return True


cdef inline void add_pairs(Packed x, index first, index end, double weight,
                           Mat gram) noexcept nogil:
    """Add these entries' products to the lower triangle, by two columns to halve the loads."""
    cdef index a, b, j
    cdef double term, second, value
    cdef double* column
    cdef double* next_column
    for a in range(first, end, 2):
        term, column = x.value[a] * weight, gram.p + x.column[a] * gram.cs
        column[x.column[a]] += term * x.value[a]
        if a + 1 < end:
            second, next_column = x.value[a + 1] * weight, gram.p + x.column[a + 1] * gram.cs
            for b in range(a + 1, end):
                j, value = x.column[b], x.value[b]
                column[j] += term * value
                next_column[j] += second * value


cdef inline void add_multiple(double x, const double* z, index width, double* hi, double* lo,
                              bint is_one) noexcept nogil:
    """hi + lo += x z, without error."""
    cdef index k
    cdef vec term
    cdef Sum total
    for k from 0 <= k < width by LANES:
        term = load(z + k) if is_one else splat(x) * load(z + k)
        total = two_sum(load(hi + k), term)
        if not is_one:
            total.lo = total.lo + fused(splat(x), load(z + k), -term)
        store(hi + k, total.hi)
        store(lo + k, load(lo + k) + total.lo)


cdef inline void add_rows(Packed x, index head, const double* weights, Mat z, index width,
                          Pair side, Mat gram, double* not_ones, Mat ahead) noexcept nogil:
    cdef index i, j, a, first, end
    cdef const double* row
    for i in range(x.rows):
        first, end, row = x.start[i] + head, x.start[i + 1], z.p + i * width
        for j in range(0, ahead.cols if i < ahead.rows else 0, 8):
            prefetch_far(ahead.p + i * ahead.rs + j)
        for a in range(first, end):
            j = x.column[a]
            if x.value[a] == 1:
                add_multiple(1, row, width, side.hi.p + j * width, side.lo.p + j * width, True)
            elif x.value[a] != 0:
                not_ones[j] = 1
                add_multiple(x.value[a], row, width, side.hi.p + j * width, side.lo.p + j * width,
                             False)
        if gram.cols:
            add_pairs(x, first, end, weights[i] if weights else 1, gram)


cdef inline void packed_gram(Packed x, index head, const double* weights, Mat z, Pair side,
                             Mat gram, double* not_ones, Mat ahead) noexcept nogil:
    """For X without the first `head` entries of each row, add X'Z to `side` and X'W X to `gram`.

    Z and `side` are stored by rows, in whole vectors. Mark the columns with an entry
    other than 0 and 1, and meanwhile fetch a row of `ahead` for each row.
    """
    if z.cols == LANES:
        add_rows(x, head, weights, z, LANES, side, gram, not_ones, ahead)
    elif z.cols == 2 * LANES:
        add_rows(x, head, weights, z, 2 * LANES, side, gram, not_ones, ahead)
    else:
        add_rows(x, head, weights, z, z.cols, side, gram, not_ones, ahead)


cdef inline void combine_rows(Packed x, index i, Mat m, index first, double* out,
                              int vectors) noexcept nogil:
    cdef vec total[8]
    cdef const double* row
    cdef index a, v
    for v in range(vectors):
        total[v] = splat(0)
    for a in range(x.start[i], x.start[i + 1]):
        row = m.p + x.column[a] * m.rs + first
        for v in range(vectors):
            total[v] = mul_add(splat(x.value[a]), load(row + v * LANES), total[v])
    for v in range(vectors):
        store(out + first + v * LANES, total[v])


cdef inline void combine_all(Packed x, Mat m, Mat out, int vectors) noexcept nogil:
    cdef index i, first, width = vectors * LANES
    for i in range(x.rows):
        first = 0
        while first < m.cols:  # the last stretch overlaps the one before it
            combine_rows(x, i, m, min(first, m.cols - width), at(out, i, 0), vectors)
            first += width


cdef inline void packed_multiply(Packed x, Mat m, Mat out) noexcept nogil:
    """out = X M, with M and out stored by rows: each row is a sum of a few rows of M."""
    cdef index i, j, a
    cdef double total
    if m.cols >= 8 * LANES and (-m.cols & (8 * LANES - 1)) < m.cols // 8:
        combine_all(x, m, out, 8)
    elif m.cols >= 5 * LANES:
        combine_all(x, m, out, 5)
    elif m.cols >= LANES:
        combine_all(x, m, out, 1)
    else:
        for i in range(x.rows):
            for j in range(m.cols):
                total = 0
                for a in range(x.start[i], x.start[i + 1]):
                    total += x.value[a] * get(m, x.column[a], j)
                at(out, i, j)[0] = total
