"""Copies, permutations and norms of matrix views, in either memory order."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memcpy, memset

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.powers cimport unit_scale
from pinvkit._core.base.threads cimport parallel_for, threads_for
from pinvkit._core.base.view cimport T, at, cols_of, get, prefetch, put, require, rows_of

cdef enum Verb:
    CLEAR
    COPY
    SCALE
    GATHER
    SCATTER

cdef struct Move:
    Verb verb
    Mat a, out
    const double* factor
    const index* order
    index pieces


cdef inline Mat along_memory(Mat a) noexcept nogil:
    """a or its transpose, whichever has long contiguous columns."""
    return T(a) if a.rs != 1 or (a.cs == 1 and a.cols > a.rows) else a


cdef void move_strip(void* context, index piece, int seat) noexcept nogil:
    cdef Move* job = <Move*>context
    cdef Mat a = job.a, out = job.out
    cdef index side = out.rows if out.rs != 1 else a.cols if job.verb == SCATTER else out.cols
    cdef index first = side * piece // job.pieces, count = side * (piece + 1) // job.pieces - first
    if out.rs != 1:
        a, out, first = rows_of(a, first, count), rows_of(out, first, count), 0
    else:
        a = a if job.verb == GATHER else cols_of(a, first, count)
        out = out if job.verb == SCATTER else cols_of(out, first, count)
    if job.verb == CLEAR:
        clear(out)
    elif job.verb == COPY:
        copy(a, out)
    elif job.verb == SCALE:
        scale_columns(a, job.factor + first, out)
    elif job.verb == GATHER:
        gather_columns(a, job.order + first, out)
    else:
        scatter_columns(a, job.order + first, out)


cdef inline bint by_threads(Verb verb, Mat a, Mat out, const double* factor,
                            const index* order) noexcept nogil:
    """Move a large matrix on all threads, which then share its page faults too."""
    cdef index entries = out.rows * min(a.cols, out.cols)
    if entries < 1 << 16:
        return False
    cdef Move job = Move(verb, a, out, factor, order, threads_for(8.0 * entries))
    if job.pieces > 1:
        parallel_for(job.pieces, job.pieces, move_strip, &job)
    return job.pieces > 1


cdef void clear(Mat a) noexcept nogil:
    cdef index j
    a = along_memory(a)
    if a.rows == 0 or by_threads(CLEAR, a, a, NULL, NULL):
        return
    if a.cs == a.rows:
        memset(a.p, 0, a.rows * a.cols * sizeof(double))
        return
    for j in range(a.cols):
        memset(at(a, 0, j), 0, a.rows * sizeof(double))


cdef void set_identity(Mat a) noexcept nogil:
    cdef index j
    clear(a)
    for j in range(min(a.rows, a.cols)):
        put(a, j, j, 1)


cdef void keep_upper(Mat a) noexcept nogil:
    """Zero all below the diagonal."""
    cdef index j
    if a.rs == 1:
        for j in range(min(a.rows, a.cols)):
            memset(at(a, j + 1, j), 0, (a.rows - j - 1) * sizeof(double))
    else:
        for j in range(a.rows):
            memset(at(a, j, 0), 0, min(j, a.cols) * sizeof(double))


cdef void copy(Mat a, Mat out) noexcept nogil:
    cdef index i, j
    require(a.rows == out.rows and a.cols == out.cols)
    if out.rs != 1 or (out.cs == 1 and out.cols > out.rows):
        a, out = T(a), T(out)
    if out.rows == 0 or by_threads(COPY, a, out, NULL, NULL):
        return
    if a.rs == 1 and a.rows > 8:
        for j in range(a.cols):
            memcpy(at(out, 0, j), at(a, 0, j), a.rows * sizeof(double))
    elif a.cs == 1 and min(a.rows, a.cols) >= simd.lanes:
        simd.transpose(a, out)
    else:
        if a.cols > a.rows:
            a, out = T(a), T(out)
        for j in range(a.cols):
            for i in range(a.rows):
                put(out, i, j, get(a, i, j))


cdef inline void fetch_column(Mat a, index j) noexcept nogil:
    """The processor cannot foresee a permutation, so fetch the start of a column ahead of time."""
    cdef index i
    for i in range(0, min(a.rows, 128), 8):
        prefetch(at(a, i, j))


cdef void gather_columns(Mat a, const index* order, Mat out) noexcept nogil:
    """out[:, j] = a[:, order[j]]"""
    cdef index i, j
    if by_threads(GATHER, a, out, NULL, order):
        return
    if out.rs == 1 and a.rs == 1:
        for j in range(out.cols):
            fetch_column(a, order[min(j + 4, out.cols - 1)])
            memcpy(at(out, 0, j), at(a, 0, order[j]), out.rows * sizeof(double))
    elif out.rs == 1:
        for j in range(out.cols):
            for i in range(out.rows):
                put(out, i, j, get(a, i, order[j]))
    else:
        for i in range(out.rows):
            for j in range(out.cols):
                put(out, i, j, get(a, i, order[j]))


cdef void scatter_columns(Mat a, const index* order, Mat out) noexcept nogil:
    """out[:, order[j]] = a[:, j]"""
    cdef index i, j
    if by_threads(SCATTER, a, out, NULL, order):
        return
    if out.rs == 1 and a.rs == 1:
        for j in range(a.cols):
            fetch_column(out, order[min(j + 4, a.cols - 1)])
            memcpy(at(out, 0, order[j]), at(a, 0, j), a.rows * sizeof(double))
    elif out.rs == 1:
        for j in range(a.cols):
            for i in range(a.rows):
                put(out, i, order[j], get(a, i, j))
    else:
        for i in range(a.rows):
            for j in range(a.cols):
                put(out, i, order[j], get(a, i, j))


cdef void swap_columns(Mat a, index i, index j) noexcept nogil:
    cdef double* x = at(a, 0, i)
    cdef double* y = at(a, 0, j)
    cdef index k
    for k in range(a.rows):
        x[k * a.rs], y[k * a.rs] = y[k * a.rs], x[k * a.rs]


cdef void scale_columns(Mat a, const double* factor, Mat out) noexcept nogil:
    """out = a diag(factor). out may be a."""
    cdef index i, j
    if by_threads(SCALE, a, out, factor, NULL):
        return
    if a.rs == 1 and out.rs == 1 and a.rows > 1:
        for j in range(a.cols):
            simd.scale(a.rows, factor[j], at(a, 0, j), at(out, 0, j))
    elif a.cs == 1 and out.cs == 1:
        for i in range(a.rows):
            for j in range(a.cols):
                out.p[i * out.rs + j] = a.p[i * a.rs + j] * factor[j]
    else:
        if out.p != a.p:
            copy(a, out)
        for j in range(a.cols):
            for i in range(a.rows):
                at(out, i, j)[0] *= factor[j]


cdef void scale_all(Mat a, double factor) noexcept nogil:
    cdef index j
    a = along_memory(a)
    for j in range(a.cols):
        simd.scale(a.rows, factor, at(a, 0, j), at(a, 0, j))


cdef double largest_entry(Mat a) noexcept nogil:
    """The largest magnitude; infinity if there is a NaN."""
    cdef double largest = 0, size
    cdef index i, j
    if a.rows == 1 or (a.rs != 1 and a.cols > 1):
        a = T(a)
    for j in range(a.cols):
        for i in range(a.rows):
            size = fabs(get(a, i, j))
            if not size <= largest:
                largest = size if size == size else INFINITY
    return largest


cdef double sum_of_squares(Mat a) noexcept nogil:
    cdef double total = 0
    cdef index j
    a = along_memory(a)
    if a.rows == 1:
        for j in range(a.cols):
            total += get(a, 0, j) * get(a, 0, j)
    else:
        for j in range(a.cols):
            total += simd.dot(a.rows, at(a, 0, j), at(a, 0, j))
    return total


cdef double norm(Mat a) noexcept nogil:
    """The Frobenius norm, safe from overflow and underflow."""
    cdef double total = sum_of_squares(a), scale
    cdef index i, j
    if 1e-280 < total < 1e280:
        return sqrt(total)
    scale, total = unit_scale(largest_entry(a)), 0
    for j in range(a.cols):
        for i in range(a.rows):
            total += (scale * get(a, i, j)) * (scale * get(a, i, j))
    return sqrt(total) / scale


cdef double weighted_norm(Mat a, const double* weight) noexcept nogil:
    """The Frobenius norm of diag(weight) a."""
    cdef double total = 0
    cdef index i, j
    for j in range(a.cols if a.rs == 1 else 0):
        total += simd.weighted_squares(a.rows, weight, at(a, 0, j))
    for i in range(a.rows if a.rs != 1 else 0):
        for j in range(a.cols):
            total += (weight[i] * get(a, i, j)) * (weight[i] * get(a, i, j))
    return sqrt(total)


cdef void column_norms(Mat a, double* out) noexcept nogil:
    """As norm for each column, reading along memory."""
    cdef index i, j
    memset(out, 0, a.cols * sizeof(double))
    for i in range(a.rows if a.rs != 1 else 0):
        for j in range(a.cols):
            out[j] += a.p[i * a.rs + j] * a.p[i * a.rs + j]
    for j in range(a.cols):
        out[j] = sqrt(out[j]) if 1e-280 < out[j] < 1e280 else norm(cols_of(a, j, 1))


cdef inline bint before(const double* key, index i, index j) noexcept nogil:
    return key[i] > key[j] or (key[i] == key[j] and i < j)


cdef void sort_descending(index n, const double* key, index* order) noexcept nogil:
    """Set `order` so that key[order[0]] is the largest; ties keep their order. A Shell sort."""
    cdef index gap = 1, i, j, item
    for i in range(n):
        order[i] = i
    while gap < n // 3:
        gap = 3 * gap + 1
    while gap:
        for i in range(gap, n):
            item, j = order[i], i
            while j >= gap and before(key, item, order[j - gap]):
                order[j] = order[j - gap]
                j -= gap
            order[j] = item
        gap //= 3


cdef void add(Mat a, Mat out) noexcept nogil:
    """out += a"""
    cdef index i, j
    if out.rs != 1:
        a, out = T(a), T(out)
    for j in range(a.cols):
        for i in range(a.rows):
            out.p[j * out.cs + i] += get(a, i, j)
