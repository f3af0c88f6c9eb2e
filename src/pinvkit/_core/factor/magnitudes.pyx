"""Guards for a matrix that is factored as given: against NaN, infinity, overflow and underflow.

Each looks at single entries only when a sum of squares, which is far cheaper, gives it cause.
"""

from libc.math cimport INFINITY

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.matrix cimport (
    clear, column_norms, largest_entry, scale_all, scale_columns, sum_of_squares,
)
from pinvkit._core.base.packing cimport forget_packed_rows
from pinvkit._core.base.powers cimport is_safe, unit_scale
from pinvkit._core.base.source cimport load_rows, view_rows
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport by_columns, cols_of, index
from pinvkit._core.factor.tsqr cimport reduce

from pinvkit._core.base.errors import NonFiniteError


cdef int refuse_non_finite() except -1 nogil:
    with gil:
        raise NonFiniteError


cdef bint is_finite(Mat a) noexcept nogil:
    return sum_of_squares(a) < INFINITY or largest_entry(a) < INFINITY


cdef double bring_into_range(Mat a) except -1 nogil:
    """Scale A by a power of two if it is very large or very small, and return that scale."""
    if is_safe(sum_of_squares(a)):
        return 1
    cdef double largest = largest_entry(a)
    if largest == INFINITY:
        refuse_non_finite()
    scale_all(a, unit_scale(largest))
    return unit_scale(largest)


cdef int view_or_load(Arena* arena, Source* source, Mat* out) except -1 nogil:
    """All the rows, only to be read: in the user's own memory if they need no conversion."""
    if not view_rows(source, 0, source.rows, out):
        empty(arena, out, source.rows, source.cols)
        load_rows(source, 0, out[0])
    return stop_if_interrupted()


cdef int find_largest_entries(Arena* arena, Source* source, double* largest) except -1 nogil:
    cdef index first, j
    cdef Mat rows
    empty(arena, &rows, min(source.rows, tuning.block_rows), source.cols)
    clear(by_columns(largest, source.cols, 1))
    for first from 0 <= first < source.rows by tuning.block_rows:
        rows.rows = min(rows.rows, source.rows - first)
        load_rows(source, first, rows)
        for j in range(source.cols):
            largest[j] = max(largest[j], largest_entry(cols_of(rows, j, 1)))
        stop_if_interrupted()
    return 0


cdef int reduce_as_given(Arena* arena, Tree* tree, Source* source, Method method, Mat store,
                         Mat* r) except -1 nogil:
    """As tsqr's reduce. Columns near overflow or underflow are scaled meanwhile."""
    cdef index n = source.cols, j
    cdef double* sizes = doubles(arena, 2 * n)
    cdef double* scale = sizes + n
    cdef bint safe = True
    reduce(arena, tree, source, method, store, r)
    column_norms(r[0], sizes)
    for j in range(n):
        safe &= is_safe(sizes[j])
    if safe:
        return 0
    find_largest_entries(arena, source, sizes)
    safe = True
    for j in range(n):
        if sizes[j] == INFINITY:
            refuse_non_finite()
        safe &= sizes[j] == 0 or is_safe(sizes[j])
        scale[j] = unit_scale(sizes[j])
        sizes[j] = 1 / scale[j]
    if not safe:  # columns of zeros alone call for no second pass
        source.scale = scale
        forget_packed_rows(source)
        reduce(arena, tree, source, method, store, r)
        scale_columns(r[0], sizes, r[0])
    return 0
