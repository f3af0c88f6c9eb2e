"""The SVD of a real form [[Re A, -Im A], [Im A, Re A]], from that of the complex matrix A.

A has a real bidiagonal matrix of half the order. Each of its singular values then counts twice,
once with a vector x and once with i x.
"""

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.view cimport T, at, cols_of, get, put
from pinvkit._core.factor.bidiagonal cimport Bidiagonal, Reflectors
from pinvkit._core.factor.complex_bidiagonal cimport Phases, bidiagonalise_complex
from pinvkit._core.factor.divide_conquer cimport ALL_VECTORS, NO_VECTORS, divide_and_conquer
from pinvkit._core.factor.svd cimport Svd, Vectors, keep_side, leading_vectors, sort_svd


cdef int keep_turned(Arena* arena, Reflectors reflectors, index skipped,
                     const double complex* phases, Mat real, Vectors* out) except -1 nogil:
    """The vectors of B times the phases, with real and imaginary parts in turn."""
    cdef index i, j
    cdef Mat core
    empty(arena, &core, 2 * real.rows, real.cols)
    for j in range(real.cols):
        for i in range(real.rows):
            (<double complex*>at(core, 0, j))[i] = phases[i] * get(real, i, j)
    out.rows, out.has_outer = reflectors.v.rows + skipped, False
    return keep_side(arena, reflectors, skipped, core, out)


cdef int complex_svd(Arena* arena, Mat a, bint vectors, FactoredSvd* out) except -1 nogil:
    """Only the first half of the columns is read; or of the rows, if A is wide."""
    cdef bint wide = a.rows < a.cols
    cdef Bidiagonal b
    cdef Phases phases
    cdef Svd core
    cdef index j
    a = T(a) if wide else a
    bidiagonalise_complex(arena, cols_of(a, 0, a.cols // 2), &b, &phases)
    divide_and_conquer(arena, &b, ALL_VECTORS if vectors else NO_VECTORS, &core)
    sort_svd(arena, b.n, vectors, &core)
    out.count, out.s, out.signs = a.cols, doubles(arena, a.cols), NULL
    for j in range(a.cols):
        out.s[j] = core.s[j // 2] / b.scale
    if vectors:
        keep_turned(arena, b.q, 0, phases.left, core.u, &out.v if wide else &out.u)
        keep_turned(arena, b.p, 2, phases.right, core.v, &out.u if wide else &out.v)
    return 0


cdef int in_pairs(Arena* arena, Mat x, index count, Mat* out) except -1 nogil:
    """Each complex vector as [Re x; Im x], followed by i times it."""
    cdef index n = x.rows // 2, i, j
    empty(arena, out, x.rows, 2 * x.cols)
    for j in range(x.cols):
        for i in range(n):
            put(out[0], i, 2 * j, get(x, 2 * i, j))
            put(out[0], n + i, 2 * j, get(x, 2 * i + 1, j))
            put(out[0], i, 2 * j + 1, -get(x, 2 * i + 1, j))
            put(out[0], n + i, 2 * j + 1, get(x, 2 * i, j))
    out.cols = count
    return 0


cdef int paired_vectors(Arena* arena, FactoredSvd* svd, index count, Mat* u,
                        Mat* v) except -1 nogil:
    """As leading_vectors, for the real form."""
    leading_vectors(arena, svd, (count + 1) // 2, u, v)
    in_pairs(arena, u[0], count, u)
    return in_pairs(arena, v[0], count, v)
