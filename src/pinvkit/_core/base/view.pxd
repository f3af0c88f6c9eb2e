# The matrix view that every algorithm is written on. It is passed by value and owns nothing.

cdef extern from "assert.h" nogil:
    void require "assert"(bint condition)  # active in builds with -Db_ndebug=false

cdef extern from * nogil:
    void prefetch "__builtin_prefetch"(const void* p)

ctypedef Py_ssize_t index

cdef enum Shape:
    FULL
    UPPER
    LOWER

cdef struct Mat:
    double* p
    index rows, cols
    index rs, cs  # steps to the next row and column; one of them is 1
    index shape   # a Shape, which lets gemm skip work; the zeros are stored all the same

# Rows that are mostly zeros, in compressed sparse row form. The columns ascend, after any head.
cdef struct Packed:
    index rows
    index* start
    int* column
    double* value

# The columns that are seldom zero, such as an intercept. Packing starts every row with all of them.
cdef struct Head:
    index count
    int* columns
    int* place  # of each column among them, or `count` if it is not
    unsigned long long* bits  # one for each column of the matrix

cdef enum:
    PAD = 8  # the lanes of the widest vector


cdef inline index round_up(index n, index multiple) noexcept nogil:
    return (n + multiple - 1) // multiple * multiple


cdef inline bint in_head(Head* head, index j) noexcept nogil:
    return head.count and head.place[j] < head.count


cdef inline Mat by_columns(double* p, index rows, index cols) noexcept nogil:
    return Mat(p, rows, cols, 1, rows, FULL)


cdef inline Mat by_rows(double* p, index rows, index cols) noexcept nogil:
    return Mat(p, rows, cols, cols, 1, FULL)


cdef inline Mat laid_out_like(Mat a, double* p, index rows, index cols) noexcept nogil:
    return by_columns(p, rows, cols) if a.rs == 1 else by_rows(p, rows, cols)


cdef inline Mat nothing() noexcept nogil:
    return Mat(NULL, 0, 0, 1, 1, FULL)


cdef inline double* at(Mat a, index i, index j) noexcept nogil:
    require(i >= 0 and j >= 0 and i <= a.rows and j <= a.cols)
    return a.p + i * a.rs + j * a.cs


cdef inline double get(Mat a, index i, index j) noexcept nogil:
    require(i < a.rows and j < a.cols)
    return at(a, i, j)[0]


cdef inline void put(Mat a, index i, index j, double value) noexcept nogil:
    require(i < a.rows and j < a.cols)
    at(a, i, j)[0] = value


cdef inline Mat block(Mat a, index i, index j, index rows, index cols) noexcept nogil:
    require(rows >= 0 and cols >= 0 and i + rows <= a.rows and j + cols <= a.cols)
    return Mat(at(a, i, j), rows, cols, a.rs, a.cs, FULL)


cdef inline Mat rows_of(Mat a, index first, index count) noexcept nogil:
    return block(a, first, 0, count, a.cols)


cdef inline Mat cols_of(Mat a, index first, index count) noexcept nogil:
    return block(a, 0, first, a.rows, count)


cdef inline Mat corner(Mat a, index i, index j) noexcept nogil:
    """All from row i and column j on."""
    return block(a, i, j, a.rows - i, a.cols - j)


cdef inline Mat T(Mat a) noexcept nogil:
    cdef Shape shape = FULL if a.shape == FULL else LOWER if a.shape == UPPER else UPPER
    return Mat(a.p, a.cols, a.rows, a.cs, a.rs, shape)


cdef inline Mat upper(Mat a) noexcept nogil:
    return Mat(a.p, a.rows, a.cols, a.rs, a.cs, UPPER)


cdef inline Mat lower(Mat a) noexcept nogil:
    return Mat(a.p, a.rows, a.cols, a.rs, a.cs, LOWER)
