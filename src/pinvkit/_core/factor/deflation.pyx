"""Deflation: take from a broken arrow the singular values that it already shows.

Where z_j is negligible, d_j is a singular value, and its vectors stay as they are. Where two d
are equal to rounding, a rotation makes one of their z zero. What remains has distinct poles and
no negligible weight but perhaps the head's, as the secular equation needs.
"""

from libc.math cimport fabs

from pinvkit._core.base.matrix cimport sort_descending
from pinvkit._core.base.view cimport at
from pinvkit._core.factor.givens cimport Rotation, make_rotation


cdef void rotate_columns(Mat a, Rotation g, index i, index j) noexcept nogil:
    cdef double* x = at(a, 0, i)
    cdef double* y = at(a, 0, j)
    cdef index k
    for k in range(a.rows):
        x[k], y[k] = g.c * x[k] + g.s * y[k], g.c * y[k] - g.s * x[k]


cdef Rotation move_weight(Arrow* m, index source, index target) noexcept nogil:
    """Rotate two columns of M, and so of V, to make z[source] zero. The cosine is not negative."""
    cdef Rotation g = make_rotation(m.z[target], m.z[source])
    if g.c < 0:
        g = Rotation(-g.c, -g.s, -g.length)
    rotate_columns(m.v, g, target, source)
    m.z[target] = g.length
    m.halves[target] |= m.halves[source]
    m.halves[source] = DEFLATED
    return g


cdef void deflate(Arrow* m, double tolerance, index* order) noexcept nogil:
    """No entry of M moves by more than the tolerance. `order` is scratch."""
    cdef index place, j, last
    if m.v.cols > m.n:  # the column past the square has only its z, and becomes the null vector
        move_weight(m, m.n, m.head)
    sort_descending(m.n, m.d, order)
    m.kept[0], m.count = m.head, 1
    for place in range(m.n - 1, -1, -1):
        j, last = order[place], m.kept[m.count - 1]
        if j == m.head:
            continue
        if fabs(m.z[j]) <= tolerance:
            m.halves[j] = DEFLATED
        elif m.d[j] <= tolerance:  # as good as the head's zero
            m.d[j] *= move_weight(m, j, m.head).c
        elif m.d[j] - m.d[last] <= tolerance:  # rotating the rows too keeps diag(d) as it is
            rotate_columns(m.u, move_weight(m, last, j), j, last)
            m.kept[m.count - 1] = j
        else:
            m.kept[m.count] = j
            m.count += 1
