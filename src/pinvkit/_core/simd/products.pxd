# Matrix products that are too small or too thin for BLAS, which first copies both operands.
#
# A tile of C stays in registers while the terms are summed. With A stored by columns the tile is
# a sum of outer products; with A by rows and B by columns, it is a table of inner products.

from pinvkit._core.base.view cimport FULL, LOWER, UPPER, at, get, index, prefetch
from pinvkit._core.simd.table cimport Product, Tile, nonzero_terms
from pinvkit._core.simd.vec cimport (
    LANES, above, held, lane_sums, load, mul_add, prefetch_far, ramp, splat, store, vec,
)

cdef enum:
    HIGH = 3  # a tile of 3 x 4 sums and its operands fill the 16 registers of AVX2
    WIDE = 8  # AVX-512 has 32, so there the tile is twice as wide

cdef enum Form:
    OUTER
    INNER
    SCALAR


cdef inline void update(double* c, double term, double beta) noexcept nogil:
    c[0] = term if beta == 0 else term + beta * c[0]


cdef inline void outer_tile(Product* p, Tile t, Tile k, double beta, int high,
                            int wide) noexcept nogil:
    """The last vector ends at the bottom of the tile, and so may overlap the one before it."""
    cdef vec total[HIGH][WIDE]
    cdef vec column[HIGH]
    cdef index offset[HIGH]
    cdef const double* a = at(p.a, t.top, k.left)
    cdef const double* b = at(p.b, k.left, t.left)
    cdef double* c = at(p.c, t.top, t.left)
    cdef index a_step = p.a.cs, b_step = p.b.rs, b_side = p.b.cs, c_side = p.c.cs
    cdef index terms = k.right - k.left, v, j
    for v in range(high):
        offset[v] = v * LANES if v < high - 1 else t.bottom - t.top - LANES
        for j in range(wide):
            total[v][j] = splat(0)
            prefetch(c + j * c_side + offset[v])
    while terms:
        for v in range(high):
            column[v] = held(load(a + offset[v]))
        prefetch(a + 2 * HIGH * LANES - 1)  # for the next tile down
        for j in range(wide):
            for v in range(high):
                total[v][j] = mul_add(column[v], splat(b[j * b_side]), total[v][j])
        a, b, terms = a + a_step, b + b_step, terms - 1
    cdef vec alpha = splat(p.alpha)
    for j in range(wide):
        for v in range(high):
            column[v] = alpha * total[v][j]
            if beta != 0:
                column[v] = mul_add(splat(beta), load(c + j * c_side + offset[v]), column[v])
        for v in range(high):
            store(c + j * c_side + offset[v], column[v])


cdef inline void inner_tile(Product* p, Tile t, Tile k, double beta, int high,
                            int wide) noexcept nogil:
    cdef vec total[HIGH][WIDE]
    cdef vec row[HIGH]
    cdef vec column, fresh
    cdef const double* a = at(p.a, t.top, 0)
    cdef const double* b = at(p.b, 0, t.left)
    cdef vec flat[HIGH * WIDE]
    cdef double sums[HIGH * WIDE]
    cdef index a_side = p.a.rs, b_side = p.b.cs, rest = (k.right - k.left) & (LANES - 1)
    cdef index i, j, term = max(k.right - LANES, 0)
    for i in range(high):
        for j in range(wide):
            total[i][j] = splat(0)
    if rest:  # one whole vector covers the odd terms, with its other lanes zeroed
        fresh = above(splat(k.right - term), ramp(), ramp() - splat(k.right - rest - term - 1),
                      splat(0))
        for i in range(high):
            row[i] = above(fresh, splat(0), load(a + i * a_side + term), splat(0))
        for j in range(wide):
            for i in range(high):
                total[i][j] = row[i] * load(b + j * b_side + term)
    for term from k.left <= term < k.right - rest by LANES:
        for i in range(high):
            row[i] = held(load(a + i * a_side + term))
        for j in range(wide):
            column = held(load(b + j * b_side + term))
            for i in range(high):
                total[i][j] = mul_add(row[i], column, total[i][j])
    cdef double* c = at(p.c, t.top, t.left)
    for j in range(wide):
        for i in range(high):
            flat[j * high + i] = total[i][j]
    lane_sums(flat, high * wide, sums)
    for j in range(wide):
        for i in range(high):
            update(c + i * p.c.rs + j * p.c.cs, p.alpha * sums[j * high + i], beta)


cdef inline void scalar_tile(Product* p, Tile t, Tile k, double beta) noexcept nogil:
    cdef index i, j, term
    cdef double total
    for j in range(t.left, t.right):
        for i in range(t.top, t.bottom):
            total = 0
            for term in range(k.left, k.right):
                total += get(p.a, i, term) * get(p.b, term, j)
            update(at(p.c, i, j), p.alpha * total, beta)


cdef inline void tile_of_size(Product* p, Form form, Tile t, Tile k, double beta, int high,
                              int wide) noexcept nogil:
    if form == OUTER:
        outer_tile(p, t, k, beta, high, wide)
    elif form == INNER:
        inner_tile(p, t, k, beta, high, wide)
    else:
        scalar_tile(p, t, k, beta)


cdef inline void strip(Product* p, Form form, Tile part, index first, index last,
                       int wide) noexcept nogil:
    """Sum the terms first to last into a strip of C that is `wide` columns wide."""
    cdef index unit = LANES if form == OUTER else 1, rest
    cdef double beta = p.beta if first == 0 else 1
    cdef Tile t = part, k
    if p.c.shape == LOWER:
        t.top = max(t.top, min(t.left, part.bottom - unit))
    while t.top < part.bottom:
        rest = part.bottom - t.top  # never leave less than one vector for the last tile
        t.bottom = t.top + (rest if rest <= 3 * unit else unit * (2 if rest <= 4 * unit else 3))
        k = nonzero_terms(p, t, first, last)
        if p.c.shape == UPPER and t.top >= t.right:
            return
        if (p.c.shape == LOWER and t.bottom <= t.left) or (k.left == k.right and beta == 1):
            pass
        elif t.bottom - t.top > 2 * unit:
            tile_of_size(p, form, t, k, beta, 3, wide)
        elif t.bottom - t.top > unit:
            tile_of_size(p, form, t, k, beta, 2, wide)
        else:
            tile_of_size(p, form, t, k, beta, 1, wide)
        t.top = t.bottom


cdef inline void multiply_in_form(Product* p, Form form, Tile part) noexcept nogil:
    # The rows and terms of A that stay in cache while B passes. In a Gram matrix B is as badly
    # strided as A, so there one tile's rows stay in the level-1 cache.
    cdef bint gram = form == OUTER and p.c.shape != FULL
    cdef index rows = HIGH * LANES if gram else 192
    cdef index terms = 64 if gram else 512 if form == INNER else 128, first = 0, last
    # The cache lines that each strip fetches ahead. Short rows have few strips to share them.
    cdef index lines = (6 if p.a.cs <= 2 * rows else 2) * LANES * gram
    cdef Tile t
    cdef const double* ahead
    while True:
        last = min(first + terms, p.a.cols)
        ahead = at(p.a, 0, last)
        t.top = part.top
        while t.top < part.bottom:
            t.bottom = part.bottom if part.bottom - t.top < rows + LANES else t.top + rows
            t.left = part.left
            while t.left < (min(part.right, t.bottom) if p.c.shape == LOWER else part.right):
                for _ in range(lines):  # the next terms come from memory in the meantime
                    prefetch_far(ahead)
                    ahead += 8
                if LANES == 8 and form != SCALAR and part.right - t.left >= 8:
                    t.right = t.left + 8
                    strip(p, form, t, first, last, 8)
                elif part.right - t.left >= 4:
                    t.right = t.left + 4
                    strip(p, form, t, first, last, 4)
                elif part.right - t.left >= 2:
                    t.right = t.left + 2
                    strip(p, form, t, first, last, 2)
                else:
                    t.right = t.left + 1
                    strip(p, form, t, first, last, 1)
                t.left = t.right
            t.top = t.bottom
        if last == p.a.cols:
            return
        first = last


# Each form is a function of its own, which leaves the compiler enough registers for the tile.

cdef inline void outer_products(Product* p, Tile part) noexcept nogil:
    """One part of C = alpha A B + beta C, with A and C by columns and at least LANES rows."""
    multiply_in_form(p, OUTER, part)


cdef inline void inner_products(Product* p, Tile part) noexcept nogil:
    """The same with A by rows, B by columns and at least LANES terms."""
    multiply_in_form(p, INNER, part)


cdef inline void scalar_products(Product* p, Tile part) noexcept nogil:
    multiply_in_form(p, SCALAR, part)
