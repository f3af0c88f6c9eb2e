# One-hot rows are mostly zeros. Packed, a row costs only as much as its non-zeros.

from pinvkit._core.base.view cimport Mat, Packed, at, get, index, prefetch
from pinvkit._core.simd.vec cimport (
    LANES, load, lowest_bit, mul_add, nonzero_bits, prefetch_far, splat, store, vec,
)

cdef enum:
    AHEAD = 256  # doubles between the prefetch and the read


cdef inline unsigned long long nonzero_mask(const double* x, index n) noexcept nogil:
    """Bit j is set where x[j] is not zero, for n up to 64."""
    cdef unsigned long long bits = 0
    cdef index j, v, whole = n - n % 8
    for j in range(0, whole, 8):
        prefetch(x + j + AHEAD)
        for v from 0 <= v < 8 by LANES:
            bits |= <unsigned long long>nonzero_bits(load(x + j + v)) << (j + v)
    for j in range(whole, n):
        bits |= <unsigned long long>(x[j] != 0) << j
    return bits


cdef inline bint pack(Mat x, Packed out, index limit) noexcept nogil:
    """Pack x, stored by rows. Give up past `limit` non-zeros; `out` has room for one row more."""
    cdef index i, first, j, count = 0
    cdef unsigned long long bits
    cdef const double* row
    for i in range(x.rows):
        out.start[i] = count
        row = at(x, i, 0)
        for first in range(0, x.cols, 64):
            bits = nonzero_mask(row + first, min(x.cols - first, 64))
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


cdef inline void packed_gram(Packed x, const double* weights, Mat y, Mat gram, Mat cross,
                             double* not_ones, Mat ahead) noexcept nogil:
    """Add X' W X to the lower triangle of `gram`, and X' W Y to `cross`, both by columns.

    Mark the columns with an entry other than 1, and meanwhile fetch the dense rows `ahead`.
    """
    cdef index i, j, a, b, end
    cdef double weight, term, second, value
    cdef double* column
    cdef double* next_column
    for i in range(x.rows):
        end = x.start[i + 1]
        weight = weights[i] if weights else 1
        for j in range(0, ahead.cols if i < ahead.rows else 0, 8):
            prefetch_far(ahead.p + i * ahead.rs + j)
        a = x.start[i]
        while a < end:  # two columns of the Gram matrix at a time, to halve the loads
            term, column = x.value[a] * weight, at(gram, 0, x.column[a])
            column[x.column[a]] += term * x.value[a]
            if x.value[a] != 1:
                not_ones[x.column[a]] = 1
            if a + 1 < end:
                if x.value[a + 1] != 1:
                    not_ones[x.column[a + 1]] = 1
                second, next_column = x.value[a + 1] * weight, at(gram, 0, x.column[a + 1])
                for b in range(a + 1, end):
                    j, value = x.column[b], x.value[b]
                    column[j] += term * value
                    next_column[j] += second * value
            a += 2
        for b in range(y.cols):
            term, column = get(y, i, b) * weight, at(cross, 0, b)
            for a in range(x.start[i], end):
                column[x.column[a]] += term * x.value[a]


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
