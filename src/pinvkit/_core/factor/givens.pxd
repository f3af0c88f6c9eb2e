from libc.math cimport hypot, sqrt

from pinvkit._core.base.view cimport Mat, index

cdef struct Rotation:
    double c, s, length


cdef inline Rotation make_rotation(double x, double y) noexcept nogil:
    """The rotation that takes (x, y) to (length, 0)."""
    if y == 0:
        return Rotation(1, 0, x)
    cdef double squares = x * x + y * y
    cdef double length = sqrt(squares) if 1e-280 < squares < 1e280 else hypot(x, y)
    if length < 1e-300:  # too few digits remain to make c^2 + s^2 = 1
        return Rotation(1, 0, x)
    return Rotation(x / length, y / length, length)


cdef index work_size(index rows, index cols, bint for_q) noexcept nogil
cdef void factor(Mat a, Mat r, bint for_q, double* work) noexcept nogil
