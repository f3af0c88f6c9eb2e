"""Read rows of any real type and layout, dense or sparse, into float64 blocks."""

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t, int64_t, int8_t, uint16_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memset

from pinvkit._core.base.matrix cimport clear, copy, scale_all, scale_columns
from pinvkit._core.base.view cimport FULL, T, cols_of, nothing, put, rows_of

ctypedef fused number:
    double
    float
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t

cdef enum:
    RUN = 64  # rows handled at a time, so that a change of layout stays in the level-1 cache


cdef Source source_of(Mat a) noexcept nogil:
    cdef Source source
    memset(&source, 0, sizeof(source))
    source.rows, source.cols, source.mass = a.rows, a.cols, a.rows
    source.data, source.rs, source.cs, source.kind = a.p, a.rs, a.cs, FLOAT64
    source.targets = nothing()
    return source


cdef void convert(const number* p, Source* source, index first, Mat out) noexcept nogil:
    cdef index rs = source.rs, cs = source.cs, top, i, j
    p += first * rs
    if out.rs != 1:
        out, rs, cs = T(out), cs, rs
    if rs == 1:  # apart, so that it vectorises
        for j in range(out.cols):
            for i in range(out.rows):
                out.p[j * out.cs + i] = p[j * cs + i]
        return
    for top from 0 <= top < out.rows by RUN:
        for j in range(out.cols):
            for i in range(top, min(top + RUN, out.rows)):
                out.p[j * out.cs + i] = p[j * cs + i * rs]


cdef inline bint is_plain(Source* source) noexcept nogil:
    """Whether the stored rows are a Mat as they stand."""
    return source.kind == FLOAT64 and not source.imaginary and (
        (source.rs == 1 and source.cs >= source.rows)
        or (source.cs == 1 and source.rs >= source.cols)
    )


cdef inline Mat plain_rows(Source* source, index first, index count) noexcept nogil:
    cdef Mat whole = Mat(<double*>source.data, source.rows, source.cols, source.rs, source.cs, FULL)
    return rows_of(whole, first, count)


cdef bint view_rows(Source* source, index first, index count, Mat* out) noexcept nogil:
    """Point `out` at the user's own memory, if the rows need no conversion."""
    if is_plain(source) and source.scale == NULL:
        out[0] = plain_rows(source, first, count)
        return True
    return False


cdef void load_complex(Source* source, index first, Mat out) noexcept nogil:
    """Rows of [[Re, -Im], [Im, Re]]. The strides are in real entries."""
    cdef index m = source.rows // 2, n = source.cols // 2, half, side
    cdef index above = max(0, min(m - first, out.rows))
    cdef Source part = source[0]
    cdef Mat rows, quarter
    part.rows, part.cols, part.imaginary, part.scale = m, n, 0, NULL
    for half in range(2):
        rows = rows_of(out, above, out.rows - above) if half else rows_of(out, 0, above)
        for side in range(2 if rows.rows else 0):
            part.data = <char*>source.data + (half != side) * (8 if source.kind == FLOAT64 else 4)
            quarter = cols_of(rows, side * n, n)
            load_rows(&part, max(first - m, 0) if half else first, quarter)
            if (side - half) == source.imaginary:
                scale_all(quarter, -1)


cdef void load_rows(Source* source, index first, Mat out) noexcept nogil:
    cdef index i, a
    if source.imaginary:
        load_complex(source, first, out)
    elif is_plain(source):
        copy(plain_rows(source, first, out.rows), out)
    elif source.kind == SPARSE:
        clear(out)
        for i in range(out.rows):
            for a in range(source.sparse.start[first + i], source.sparse.start[first + i + 1]):
                put(out, i, source.sparse.column[a], source.sparse.value[a])
    elif source.kind == FLOAT64:
        convert(<double*>source.data, source, first, out)
    elif source.kind == FLOAT32:
        convert(<float*>source.data, source, first, out)
    elif source.kind == INT8:
        convert(<int8_t*>source.data, source, first, out)
    elif source.kind == INT16:
        convert(<int16_t*>source.data, source, first, out)
    elif source.kind == INT32:
        convert(<int32_t*>source.data, source, first, out)
    elif source.kind == INT64:
        convert(<int64_t*>source.data, source, first, out)
    elif source.kind == UINT8:
        convert(<uint8_t*>source.data, source, first, out)
    elif source.kind == UINT16:
        convert(<uint16_t*>source.data, source, first, out)
    elif source.kind == UINT32:
        convert(<uint32_t*>source.data, source, first, out)
    else:
        convert(<uint64_t*>source.data, source, first, out)
    if source.scale:
        scale_columns(out, source.scale, out)


cdef void load_targets(Source* source, index first, Mat out) noexcept nogil:
    if out.cols:
        copy(rows_of(source.targets, first, out.rows), out)
        if source.target_scale:
            scale_columns(out, source.target_scale, out)


cdef void load_weighted(Source* source, index first, Mat out) noexcept nogil:
    """Load sqrt(W) X, followed by sqrt(W) Y if `out` has the columns for it."""
    cdef double root[RUN]
    cdef index top, i
    cdef Mat run
    load_rows(source, first, cols_of(out, 0, source.cols))
    load_targets(source, first, cols_of(out, source.cols, out.cols - source.cols))
    if source.weights:
        for top from 0 <= top < out.rows by RUN:
            run = T(rows_of(out, top, min(out.rows - top, RUN)))
            for i in range(run.cols):
                root[i] = sqrt(source.weights[first + top + i])
            scale_columns(run, &root[0], run)
