"""An orthonormal basis of the null space.

With X_F = X_B K, the null space is spanned by [-K; I] and the row space by [I; K']. Both are well
conditioned, as K is small. Only the smaller is factored, and the other is its complement.
"""

from libc.math cimport cos, sin

from pinvkit._core.base.algebra cimport identity, product
from pinvkit._core.base.arena cimport empty, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport copy, scale_all, scatter_columns, set_identity
from pinvkit._core.base.view cimport T, at, cols_of, get, index, put, rows_of, upper
from pinvkit._core.factor.householder cimport (
    Qr, apply_q_transposed, form_q, householder_qr, orthogonal_complement,
)
from pinvkit._core.factor.triangular cimport invert_upper
from pinvkit._core.rank.least_norm cimport LeastNorm, prepare_least_norm

cdef double PHASE = 1  # any angle that no matrix is likely to have in an eigenvalue


cdef int spanning_set(Arena* arena, Decomposition* d, bint of_null_space, Mat* out) except -1 nogil:
    cdef LeastNorm least
    cdef Mat ordered
    if d.unweighted:
        d = d.unweighted
    least = d.least
    if least.unit != d.unit:
        prepare_least_norm(arena, &d.least.given, d.unit, d.rank.gap, False, &least)
    cdef index r = least.given.rank, nullity = least.given.nullity
    empty(arena, &ordered, nullity if of_null_space else r, r + nullity)
    if of_null_space:
        copy(T(least.k), cols_of(ordered, 0, r))
        scale_all(cols_of(ordered, 0, r), -1)
        set_identity(cols_of(ordered, r, nullity))
    else:
        set_identity(cols_of(ordered, 0, r))
        copy(least.k, cols_of(ordered, r, nullity))
    empty(arena, out, ordered.cols, ordered.rows)
    scatter_columns(ordered, least.order, T(out[0]))
    return 0


cdef int orthonormalise(Arena* arena, Mat a, Mat out) except -1 nogil:
    """A is overwritten."""
    cdef Qr qr
    householder_qr(arena, a, &qr)
    return form_q(arena, &qr, out)


cdef int null_space(Arena* arena, Decomposition* d, Mat out) except -1 nogil:
    cdef Mat vectors
    spanning_set(arena, d, out.cols <= d.rank.rank, &vectors)
    if out.cols <= d.rank.rank:
        return orthonormalise(arena, vectors, out)
    return orthogonal_complement(arena, vectors, out)


# Below, a complex vector is a real one with its real and imaginary parts in turn.

cdef int real_form(Arena* arena, Mat v, Mat* out) except -1 nogil:
    """Each vector followed by i times it, which acts on real vectors as V does on complex ones."""
    cdef index i, j
    empty(arena, out, v.rows, 2 * v.cols)
    for j in range(v.cols):
        copy(cols_of(v, j, 1), cols_of(out[0], 2 * j, 1))
        for i in range(0, v.rows, 2):
            put(out[0], i, 2 * j + 1, -get(v, i + 1, j))
            put(out[0], i + 1, 2 * j + 1, get(v, i, j))
    return 0


cdef int complex_basis(Arena* arena, Mat vectors, Mat out) except -1 nogil:
    """A real basis spans each complex direction twice, so mix it into half as many vectors.

    Gram-Schmidt on their real form is then complex Gram-Schmidt. A second round takes out the
    rounding that the mixing magnifies.
    """
    cdef index n = vectors.rows // 2, i, j
    cdef unsigned long long state = 1
    cdef Mat q, mix, pairs, both
    empty(arena, &q, vectors.rows, vectors.cols)
    empty(arena, &mix, vectors.cols, out.cols)
    empty(arena, &both, vectors.rows, 2 * out.cols)
    empty(arena, &pairs, vectors.rows, vectors.cols)
    for j in range(vectors.cols):
        for i in range(2 * n):
            put(pairs, i, j, get(vectors, i // 2 + i % 2 * n, j))
        for i in range(out.cols):
            state = state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's generator
            put(mix, j, i, (state >> 11) * 2.0**-53 - 0.5)
    orthonormalise(arena, pairs, q)
    for _ in range(2):
        gemm(1, q, mix, 0, out)
        real_form(arena, out, &pairs)
        orthonormalise(arena, pairs, both)
        for j in range(out.cols):
            copy(cols_of(both, 2 * j, 1), cols_of(out, j, 1))
        gemm(1, T(q), out, 0, mix)
    return 0


cdef int complex_complement(Arena* arena, Mat v, Mat out) except -1 nogil:
    """The last columns of H = I - Y inv(I - s V1*) Y*, where Y = V - s [I; 0] and |s| = 1.

    H is a block reflector: it is unitary, and takes s [I; 0] to V.
    """
    cdef index r = 2 * v.cols, i, j
    cdef Mat phase, y, m, steps, inverse
    cdef Qr qr
    zeros(arena, &phase, r, v.cols)
    for j in range(v.cols):
        put(phase, 2 * j, j, cos(PHASE))
        put(phase, 2 * j + 1, j, sin(PHASE))
    real_form(arena, phase, &phase)
    real_form(arena, v, &y)
    identity(arena, r, &m)
    gemm(-1, T(rows_of(y, 0, r)), phase, 1, m)
    empty(arena, &steps, r, out.cols)
    for j in range(out.cols):
        copy(T(rows_of(y, r + 2 * j, 1)), cols_of(steps, j, 1))
    for j in range(r):
        for i in range(r):
            at(y, i, j)[0] -= get(phase, i, j)
    householder_qr(arena, m, &qr)
    apply_q_transposed(arena, &qr, steps)
    empty(arena, &inverse, r, r)
    invert_upper(qr.r, inverse)
    product(arena, upper(inverse), steps, &steps)
    gemm(-1, y, steps, 0, out)
    for j in range(out.cols):
        at(out, r + 2 * j, j)[0] += 1
    return 0


cdef int complex_null_space(Arena* arena, Decomposition* d, Mat out) except -1 nogil:
    """From the decomposition of the real form. `out` is stored by columns."""
    cdef index rank = out.rows // 2 - out.cols
    cdef Mat vectors, v
    spanning_set(arena, d, out.cols <= rank, &vectors)
    if out.cols <= rank:
        return complex_basis(arena, vectors, out)
    empty(arena, &v, out.rows, rank)
    complex_basis(arena, vectors, v)
    return complex_complement(arena, v, out)
