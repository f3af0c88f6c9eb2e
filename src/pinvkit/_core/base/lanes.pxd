# A vector's worth of tiny matrices, with one in each lane.

from cython cimport floating

from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.view cimport Mat, index

cdef enum:
    BATCH = 64  # matrices in one piece of a parallel loop


cdef inline void load_lanes(const floating* p, Mat shape, index step, index count, index height,
                            double* out) noexcept nogil:
    """The matrices lie `step` apart, and go into columns of this height. Spare lanes repeat one."""
    cdef index lanes = simd.lanes, lane, i, j
    cdef const floating* matrix
    for lane in range(lanes):
        matrix = p + min(lane, count - 1) * step
        for j in range(shape.cols):
            for i in range(shape.rows):
                out[(j * height + i) * lanes + lane] = matrix[i * shape.rs + j * shape.cs]
