"""The steps of bidiagonal.pyx for a complex matrix, with half the work of its real form.

A reflector I - tau v v* with a real tau is two real ones, of v and of i v. They are kept so, with
real and imaginary parts in turn, which lets householder.pyx apply them. The matrix itself is held
as [Re A; Im A], which suits the vector loop.
"""

from libc.math cimport fabs, hypot

from pinvkit._core.base.arena cimport apart, doubles, take, zeros
from pinvkit._core.base.cpu cimport simd
from pinvkit._core.base.matrix cimport clear, copy
from pinvkit._core.base.threads cimport threads_for
from pinvkit._core.base.view cimport at, block, corner, get, index, put, round_up, rows_of
from pinvkit._core.factor.bidiagonal cimport (
    NEGLIGIBLE, STEP_WORK, Reflectors, Step, normalise, reflect_all,
)
from pinvkit._core.factor.householder cimport make_reflector
from pinvkit._core.factor.magnitudes cimport bring_into_range
from pinvkit._core.simd.table cimport Reflections


cdef inline double complex phase_of(double complex z) noexcept nogil:
    cdef double size = hypot(z.real, z.imag)
    return z.real / size + 1j * (z.imag / size) if size > NEGLIGIBLE else 1


cdef inline double complex split_entry(Mat a, index i, index j) noexcept nogil:
    return get(a, i, j) + 1j * get(a, a.rows // 2 + i, j)


cdef inline void put_split(Mat a, index i, index j, double complex value) noexcept nogil:
    put(a, i, j, value.real)
    put(a, a.rows // 2 + i, j, value.imag)


cdef inline double complex* vector_of(Reflectors reflectors, index k) noexcept nogil:
    """From its entry k on."""
    return <double complex*>at(reflectors.v, 2 * k, 2 * k)


cdef double make_pair(Reflectors reflectors, index k, double complex* phase) noexcept nogil:
    """Overwrite x by v and i v, so that H x = beta phase e1, and return beta."""
    cdef index count = reflectors.v.rows // 2 - k, i
    cdef double complex* x = vector_of(reflectors, k)
    cdef double complex* partner = <double complex*>at(reflectors.v, 2 * k, 2 * k + 1)
    phase[0] = phase_of(x[0])
    for i in range(count):  # with a real first entry, the real reflector is the complex one
        x[i] = x[i] * phase[0].conjugate()
    x[0] = x[0].real
    cdef double beta = make_reflector(2 * count, <double*>x, reflectors.tau + 2 * k)
    if fabs(beta) < NEGLIGIBLE:
        reflectors.tau[2 * k] = 0
    reflectors.tau[2 * k + 1] = reflectors.tau[2 * k]
    for i in range(count):
        partner[i] = 1j * x[i]
    return beta


cdef int take_steps(Arena* arena, Mat a, Bidiagonal* out, Phases* phases) except -1 nogil:
    cdef index m = out.q.v.rows // 2, n = a.cols, half = a.rows // 2, k, i, top
    cdef int threads = threads_for(2 * STEP_WORK * a.rows * n)
    cdef double complex phase
    cdef double complex* x
    cdef Mat vectors
    cdef Step s
    cdef Reflections* r = &s.reflections
    apart(arena, &vectors, a.rows, 2 + 2 * threads, threads)  # u, z, and the sums
    s.sums, r.v, r.imaginary, phases.right[0] = corner(vectors, 0, 2), NULL, half, 1
    for k in range(n):
        x, top = vector_of(out.q, k), k - k % simd.lanes
        for i in range(k, m):  # step 6, for this column alone
            x[i - k] = split_entry(a, i, k) - split_entry(vectors, i, 1)
        out.d[k] = make_pair(out.q, k, &phase)
        phases.left[k] = phase_of(phase * phases.right[k])
        if k + 1 == n:
            break
        put_split(vectors, max(k - 1, 0), 0, 0)
        for i in range(k, m):
            put_split(vectors, i, 0, x[i - k])
        r.a, r.top, r.tau = block(a, top, k + 1, half - top, n - k - 1), k - top, out.q.tau[2 * k]
        r.u, r.z, r.row = at(vectors, top, 0), at(vectors, top, 1), <double*>vector_of(out.p, k)
        reflect_all(&s, k)
        out.e[k] = make_pair(out.p, k, &phase)
        phases.right[k + 1] = phase_of(phase * phases.left[k])
        clear(block(vectors, 0, 1, a.rows, 1))
        for i in range(k + 1, m if out.p.tau[2 * k] else 0):  # z = A e1 - A y / (beta phase)
            put_split(vectors, i, 1, split_entry(a, i, k + 1) - phase.conjugate() * (1 / out.e[k])
                      * (get(s.sums, i - top, 0) + 1j * get(s.sums, r.a.rows + i - top, 0)))
        r.v = r.row + 2
    return 0


cdef int bidiagonalise_complex(Arena* arena, Mat a, Bidiagonal* out,
                               Phases* phases) except -1 nogil:
    """`a` is [Re A; Im A], and is only read. A is not empty, and has no more columns than rows."""
    cdef index m = a.rows // 2, n = a.cols, half = round_up(m, simd.lanes)
    cdef Mat work
    zeros(arena, &work, 2 * half, n)
    copy(rows_of(a, 0, m), rows_of(work, 0, m))
    copy(rows_of(a, m, m), rows_of(work, half, m))
    out.n, out.d, out.scale = n, doubles(arena, 6 * n), bring_into_range(work)
    out.e, out.q.tau, out.p.tau = out.d + n, out.d + 2 * n, out.d + 4 * n
    out.e[n - 1] = 0
    zeros(arena, &out.q.v, 2 * m, 2 * n)
    zeros(arena, &out.p.v, 2 * n - 2, 2 * n - 2)
    phases.left = <double complex*>take(arena, 2 * n * sizeof(double complex))
    phases.right = phases.left + n
    take_steps(arena, work, out, phases)
    normalise(out)
    return 0
