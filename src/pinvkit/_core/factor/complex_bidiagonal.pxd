from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.view cimport Mat
from pinvkit._core.factor.bidiagonal cimport Bidiagonal

# The diagonals L and R, of modulus 1, that make the bidiagonal matrix real: A = Q L B R* P*.
cdef struct Phases:
    double complex* left
    double complex* right

cdef int bidiagonalise_complex(Arena* arena, Mat a, Bidiagonal* out, Phases* phases) except -1 nogil
