"""Between NumPy's arrays and the core's views. The Python layer has checked types and shapes."""

cimport numpy as cnp
from libc.string cimport memset

from pinvkit._core.base.matrix cimport copy, largest_entry
from pinvkit._core.base.source cimport (
    FLOAT32, FLOAT64, INT16, INT32, INT64, INT8, REMOTE, SPARSE, UINT16, UINT32, UINT64, UINT8,
    Kind,
)
from pinvkit._core.base.view cimport Packed, by_columns, by_rows, nothing

cnp.import_array()

cdef index SMALL = 16384  # entries, up to which checking the arguments in Python would show


cdef bint is_small_float64(x) noexcept:
    return (cnp.PyArray_CheckExact(x) and cnp.PyArray_TYPE(x) == cnp.NPY_FLOAT64
            and cnp.PyArray_ISBEHAVED_RO(x) and 0 < cnp.PyArray_SIZE(x) < SMALL)


cdef Kind kind_of(ndarray a) noexcept:
    cdef index size = cnp.PyArray_ITEMSIZE(a)
    if cnp.PyArray_ISCOMPLEX(a):
        return FLOAT64 if size == 16 else FLOAT32
    if cnp.PyArray_ISFLOAT(a):
        return FLOAT64 if size == 8 else FLOAT32
    if cnp.PyArray_ISSIGNED(a):
        return INT8 if size == 1 else INT16 if size == 2 else INT32 if size == 4 else INT64
    return UINT8 if size == 1 else UINT16 if size == 2 else UINT32 if size == 4 else UINT64


cdef int read_source(object x, Source* out) except -1:
    """View a matrix, the first matrix of a stack, a Compressed tuple, or remote rows.

    A complex matrix is read in real form.
    """
    cdef ndarray a
    cdef index row_axis, size
    memset(out, 0, sizeof(Source))
    if isinstance(x, ndarray):
        a = x
        row_axis = a.ndim - 2
        out.kind, out.data = kind_of(a), a.data
        out.rows, out.cols = a.shape[row_axis], a.shape[row_axis + 1]
        out.imaginary = out.paired = cnp.PyArray_ISCOMPLEX(a)
        size = cnp.PyArray_ITEMSIZE(a) >> out.imaginary
        # The stride of an axis of length one is arbitrary.
        out.cs = a.strides[row_axis + 1] // size if out.cols > 1 else 1
        out.rs = a.strides[row_axis] // size if out.rows > 1 else out.cols
        out.rows, out.cols = out.rows << out.imaginary, out.cols << out.imaginary
    elif isinstance(x, tuple):
        out.kind, (out.rows, out.cols) = SPARSE, x.shape
        out.sparse = Packed(out.rows, <index*>(<ndarray?>x.starts).data,
                            <int*>(<ndarray?>x.columns).data, <double*>(<ndarray?>x.values).data)
    else:
        out.kind, out.data, (out.rows, out.cols) = REMOTE, <void*>x, x.shape
    out.targets, out.mass = nothing(), out.rows
    return 0


cdef int add_targets(Source* source, ndarray y, ndarray weights) except -1:
    """Both are float64 in C order. For a stack, these are the first matrix's."""
    cdef double* first
    if y is not None:
        source.targets = by_rows(<double*>y.data, source.rows,
                                 y.shape[y.ndim - 1] if y.ndim > 1 else 1)
    if weights is not None:
        source.weights = first = <double*>weights.data
        source.mass *= largest_entry(by_columns(first, cnp.PyArray_SIZE(weights), 1))
    return 0


cdef index count_matrices(object x) except -1:
    return (<ndarray>x).shape[0] if isinstance(x, ndarray) and (<ndarray>x).ndim == 3 else 1


cdef index stack_step(object x) except? -1:
    """The bytes from one matrix of a stack to the next."""
    return (<ndarray>x).strides[0] if count_matrices(x) > 1 else 0


cdef Source member(Source* first, index number, index step) noexcept nogil:
    cdef Source source = first[0]
    source.data = <char*>first.data + number * step
    source.targets.p += number * source.targets.rows * source.targets.cols
    if source.weights:
        source.weights += number * source.rows
    return source


cdef Source transpose_of(Source* source) noexcept nogil:
    """Of a dense source, without its targets and weights."""
    cdef Source out = source[0]
    out.rows, out.cols, out.rs, out.cs = source.cols, source.rows, source.cs, source.rs
    out.imaginary = -source.imaginary
    out.targets, out.weights, out.mass = nothing(), NULL, out.rows
    return out


cdef double work_of(Source* source) noexcept nogil:
    """The rough number of multiply-adds in reducing the rows."""
    cdef double side = min(source.rows, source.cols) + source.targets.cols + 16
    return side * source.rows * source.cols


cdef ndarray new_array(index rows, index cols, int number_type=cnp.NPY_FLOAT64):
    cdef cnp.npy_intp shape[2]
    shape[0], shape[1] = rows, cols
    return cnp.PyArray_EMPTY(2, shape, number_type, False)


cdef Mat view_of(ndarray a) noexcept:
    """Of a contiguous float64 matrix."""
    if cnp.PyArray_IS_C_CONTIGUOUS(a):
        return by_rows(<double*>a.data, a.shape[0], a.shape[1])
    return by_columns(<double*>a.data, a.shape[0], a.shape[1])


cdef ndarray to_array(Mat a):
    cdef ndarray out = new_array(a.rows, a.cols)
    copy(a, by_rows(<double*>out.data, a.rows, a.cols))
    return out
