"""Column scaling, which keeps a column's unit from deciding the rank, and the rounding cut.

Powers of two commute with every factorisation, so the rows are first reduced as they stand and the
small result is scaled. Only if its column lengths look wrong are the rows surveyed: for NaN, for
magnitudes whose squares leave the range of a double, and for columns that are rounding noise.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, ldexp, sqrt

from pinvkit._core.base.arena cimport doubles, indices, take
from pinvkit._core.base.packing cimport forget_packed_rows
from pinvkit._core.base.matrix cimport sort_descending
from pinvkit._core.base.powers cimport exponent_of, power_of_two, unit_scale
from pinvkit._core.drivers.passes cimport maxima_pass

from pinvkit._core.base.errors import NonFiniteError

cdef enum:
    WIDEST = 450  # units further than 2^WIDEST from the middle one are taken to be that far
    SWAMPED = 30  # a root of the ridge 2^SWAMPED times a column's length decouples the column
    FREE = 30  # a unit so many powers of two below the rest leaves the norm; a ridge shrinks those


cdef bint is_safe(double length) noexcept nogil:
    """Whether products of a few such numbers and their rounding errors stay in range."""
    return 1e-60 < length < 1e60


cdef double rounding_cut(Source* source, Rule* rule) noexcept nogil:
    """The default rule: singular values up to this fraction of the largest are rounding noise.

    The first term is the noise of our float64 arithmetic, which stops growing with the rows as sums
    are folded. The second is the noise in the data, which does not grow with the rows at all.
    """
    cdef double small = min(source.rows, source.cols), large = max(source.rows, source.cols)
    return max(min(max(large, 8) * DBL_EPSILON, 1e-12), min(small, 4 * sqrt(small)) * rule.epsilon)


cdef double median_size(Arena* arena, index n, const double* maxima) except -1 nogil:
    """Of the columns that are not zero."""
    cdef index nonzero = 0, j
    cdef index* order = indices(arena, n)
    sort_descending(n, maxima, order)
    for j in range(n):
        nonzero += maxima[j] > 0
    return maxima[order[max(nonzero - 1, 0) // 2]]


cdef double noise_bar(Arena* arena, Source* source, Rule* rule,
                      const double* maxima) except -1 nogil:
    """A column is noise if it lies below the cut of the median column, and is small in itself.

    The second test keeps a fraction beside timestamps, however many of those there are.
    """
    cdef double cut = 8 * rule.epsilon if rule.epsilon > DBL_EPSILON else rounding_cut(source, rule)
    return min(cut * median_size(arena, source.cols, maxima), sqrt(rule.epsilon))


cdef int refuse_non_finite() except -1 with gil:
    raise NonFiniteError


cdef int rescale(Arena* arena, Source* source, Rule* rule, const double* lengths) except -1 nogil:
    """Look at the lengths of the columns and targets. Return 1 if the rows must be read again."""
    cdef index n = source.cols, count = n + source.targets.cols, j
    cdef double small = sqrt(rule.epsilon * source.mass) if rule.zero_noise else 0
    cdef bint doubt = False, changed = False
    for j in range(count):
        doubt |= not is_safe(lengths[j]) or (j < n and lengths[j] < small)
    if source.surveyed or not doubt:
        return 0
    source.surveyed = True
    cdef double* maxima = maxima_pass(arena, source)
    for j in range(count):
        if maxima[j] == INFINITY:
            refuse_non_finite()
    cdef double bar = noise_bar(arena, source, rule, maxima) if rule.zero_noise else 0
    cdef double* scale = doubles(arena, count)
    for j in range(count):
        scale[j] = 1
        if j < n and 0 < maxima[j] < bar:
            scale[j] = 0
        elif not is_safe(maxima[count + j]):
            scale[j] = unit_scale(maxima[count + j])
        changed |= scale[j] != 1
    if changed:
        source.scale = scale
        forget_packed_rows(source)
    return changed


cdef inline int read_exponent(Source* source, index j) noexcept nogil:
    return exponent_of(source.scale[j]) - 1 if source.scale else 0


cdef int choose_scaling(Arena* arena, Source* source, Rule* rule, const double* lengths,
                        Scaling* out) except -1 nogil:
    cdef index n = source.cols, j
    cdef int least = -VOID, most = VOID, e
    cdef int cap = SWAMPED - exponent_of(rule.ridge) // 2 if rule.ridge else -VOID
    cdef double root
    out.factor, out.unit = doubles(arena, n), doubles(arena, n)
    out.exponent = <int*>take(arena, 2 * n * sizeof(int))
    out.natural = out.exponent + n
    out.penalty = doubles(arena, n) if rule.ridge else NULL
    for j in range(n):
        out.factor[j] = sqrt(rule.column_weights[j]) if rule.column_weights else 1
        out.exponent[j] = VOID
        if lengths[j] * out.factor[j] > 0:
            e = out.exponent[j] = read_exponent(source, j) - exponent_of(lengths[j] * out.factor[j])
            least, most = min(least, e), max(most, e)
    if most == VOID:
        least = most = 0
    out.common = least
    if rule.as_given:
        most = least
    out.swamped = most > cap
    cdef int middle = (min(least, cap) + min(most, cap)) // 2

    for j in range(n):
        root = out.factor[j]
        e = most if rule.as_given or out.exponent[j] == VOID else out.exponent[j]
        out.factor[j] *= power_of_two(e - read_exponent(source, j)) if lengths[j] else 1
        out.natural[j] = VOID if out.exponent[j] == VOID else e
        # Past the cap a weight is X'r / ridge. It is found with a smaller ridge, and scaled down.
        if out.exponent[j] != VOID:
            out.exponent[j] = e - 2 * max(e - cap, 0)
        e = min(e, cap)
        out.unit[j] = power_of_two(max(-WIDEST, min(e - middle, WIDEST)))
        if rule.ridge:
            out.penalty[j] = ldexp(rule.ridge, 2 * (e - exponent_of(out.factor[j] / root) + 1))
            out.penalty[j] /= root * root
    if rule.free_first:
        e = max(-WIDEST, min(least, cap) - middle) - FREE * (3 if rule.ridge else 1)
        out.unit[0], out.exponent[0] = power_of_two(e), out.natural[0]
        if rule.ridge:
            out.penalty[0] = 0
    return 0
