"""The rank rule: how each column is scaled, and where the singular values are cut.

1. A column that an unscaled cut would drop, and that is tiny in itself, counts as zero.
2. Long columns are scaled down. Short ones are not blown up, as their rounding may be inherited
   from larger numbers, unless they hold whole numbers, which carry none.
3. Singular values of that matrix up to the cut are rounding noise.

Columns are judged before weights. Finding whole numbers takes a pass over the rows, so at first
none is assumed, and look_closer is called only if the rank is then in doubt.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, ldexp, sqrt

from pinvkit._core.base.algebra cimport reciprocals
from pinvkit._core.base.arena cimport doubles, take
from pinvkit._core.base.powers cimport exponent_of, power_of_two
from pinvkit._core.base.view cimport Mat, get, nothing
from pinvkit._core.rows.sizes cimport ABOVE_DOUBLE, ABOVE_SINGLE, FRACTIONS, SQUARES, profile_pass

cdef double CLEAR_DOUBLE = 1e-11  # of the largest singular value: 45,000 roundings
cdef double SIGNAL_DOUBLE = 1e-6
cdef double CLEAR_SINGLE = 16  # times the cut; float32 has too few digits for two levels above it
cdef int FAINTEST = -500  # a column 2^500 times shorter than the longest is below any cutoff
cdef int WIDEST = 400  # units further than 2^WIDEST from the middle one are taken to be that far


cdef Rule default_rule(index rows, index cols, double epsilon) noexcept nogil:
    return Rule(scaling=CAUTIOUS, rows=rows, cols=cols, epsilon=epsilon, epsilons=NULL,
                inherited=NULL, strictness=1, has_cutoff=False, rtol=0, atol=0, rank=-1,
                free_first=False)


cdef double rounding_cut(Rule* rule) noexcept nogil:
    """The share of the largest singular value that float64 rounding can reach.

    The first term is that of our arithmetic, which stops growing with the rows because long sums
    are kept in double-double. The second is that of the data, which does not grow with them at all.
    """
    cdef double small = min(rule.rows, rule.cols), large = max(rule.rows, rule.cols)
    return rule.strictness * max(min(max(large, 8) * DBL_EPSILON, 1e-12),
                                 min(small, 4 * sqrt(small)) * DBL_EPSILON)


cdef double threshold(Rule* rule, Level level, bint rounded, double largest) noexcept nogil:
    """Of the default rule, for columns of unit length at most, with this largest singular value.

    Four roundings to float32 in every entry make a matrix of norm 4 sqrt(n) epsilon at most.
    """
    if rounded:
        return 4 * sqrt(rule.cols) * FLT_EPSILON * (1 if level == NOISE else CLEAR_SINGLE)
    if level == NOISE:
        return rounding_cut(rule) * largest
    return (CLEAR_DOUBLE if level == CLEAR else SIGNAL_DOUBLE) * largest


cdef inline double given_share(Columns* columns, index j) noexcept nogil:
    cdef int shorter = columns.longest - columns.exponent[j]
    return power_of_two(shorter) if columns.length[j] != 0 and shorter > FAINTEST else 0


cdef int judge(Arena* arena, Source* source, Rule* rule, Mat profile, Columns* c) except -1 nogil:
    """Steps 1 and 2. Return whether some column may be zero, which only a profile can tell."""
    cdef double* size = doubles(arena, 2 * c.count)  # the root mean square entry, in user's units
    cdef double* own = size + c.count  # the share of an inherited length that is left
    cdef double largest = 0, epsilon, squares, root = sqrt(source.mass)
    cdef bint doubt = False, whole, dropped, tiny
    cdef index j
    c.share, c.profiled = doubles(arena, c.count), profile.p != NULL
    c.rounded = <bint*>take(arena, c.count * sizeof(bint))
    for j in range(c.count):
        size[j], own[j] = ldexp(c.length[j] / root, -c.exponent[j]) if c.length[j] else 0, 1
        squares = get(profile, SQUARES, j) if c.profiled and source.weights else 0
        if rule.inherited and rule.inherited[j] / root > size[j]:
            size[j], own[j] = rule.inherited[j] / root, size[j] * root / rule.inherited[j]
        elif 1e-280 < squares < 1e280:
            size[j] = sqrt(squares / source.rows)
        largest = max(largest, size[j], 1 if rule.inherited else 0)
    for j in range(c.count):
        epsilon = rule.epsilons[j] if rule.epsilons else rule.epsilon
        whole = c.profiled and not rule.inherited and get(profile, FRACTIONS, j) == 0
        c.rounded[j] = epsilon > DBL_EPSILON and not whole
        if rule.scaling == AS_GIVEN or c.length[j] == 0:
            c.share[j] = given_share(c, j)
            continue
        c.share[j] = own[j] / c.length[j] if own[j] > threshold(rule, NOISE, c.rounded[j], 1) else 0
        if rule.scaling == UNIT_LENGTH or whole:
            continue
        c.share[j] *= min(1, size[j] / min(largest, 1)) if size[j] else 0
        dropped = size[j] <= 4 * max(rule.rows, rule.cols, 8) * epsilon * largest
        tiny = size[j] < sqrt(epsilon)
        if c.profiled and not rule.inherited:
            tiny = get(profile, ABOVE_SINGLE if c.rounded[j] else ABOVE_DOUBLE, j) == 0
        doubt |= tiny and (dropped or source.weights != NULL)
        if tiny and dropped:
            c.share[j] = 0
    return doubt


cdef int look_closer(Arena* arena, Source* source, Rule* rule, Columns* columns) except -1 nogil:
    """Judge the columns again from their entries. Return whether that changes anything."""
    cdef Columns before = columns[0]
    cdef bint changed = False
    cdef Mat profile
    cdef index j
    if columns.profiled or rule.has_cutoff or (
        rule.scaling != CAUTIOUS and rule.epsilon <= DBL_EPSILON
    ):
        return False
    profile_pass(arena, source, &profile)
    judge(arena, source, rule, profile, columns)
    for j in range(columns.count):
        changed |= columns.share[j] != before.share[j] or columns.rounded[j] != before.rounded[j]
    return changed


cdef int measure_columns(Arena* arena, Source* source, Rule* rule, const double* lengths,
                         Columns* out) except -1 nogil:
    """Scale and judge columns of these weighted lengths."""
    cdef index n = source.cols, j
    cdef bint any_length = False
    out.count, out.factor, out.length = n, doubles(arena, n), doubles(arena, n)
    out.exponent, out.longest = <int*>take(arena, n * sizeof(int)), 0
    for j in range(n):
        out.exponent[j] = -exponent_of(lengths[j]) if lengths[j] else 0
        out.factor[j] = power_of_two(out.exponent[j])
        out.length[j] = lengths[j] * out.factor[j]
        if source.scale:
            out.exponent[j] += exponent_of(source.scale[j]) - 1
        if lengths[j] and (out.exponent[j] < out.longest or not any_length):
            out.longest, any_length = out.exponent[j], True
    if judge(arena, source, rule, nothing(), out):
        look_closer(arena, source, rule, out)
    return 0


cdef int as_given(Arena* arena, Columns* columns, Columns* out) except -1 nogil:
    """The same columns, all scaled alike and all of one precision. Those that are zero stay so."""
    cdef bint rounded = False
    cdef index j
    out[0] = columns[0]
    out.share = doubles(arena, out.count)
    out.rounded = <bint*>take(arena, out.count * sizeof(bint))
    for j in range(out.count):
        rounded |= columns.rounded[j]
    for j in range(out.count):
        out.share[j], out.rounded[j] = given_share(columns, j) if columns.share[j] else 0, rounded
    return 0


cdef double share_ratio(Columns* columns, Columns* other) noexcept nogil:
    """How far two scalings are from proportional. A NULL `other` stands for unit lengths."""
    cdef double least = INFINITY, most = 0, ratio
    cdef index j
    for j in range(columns.count):
        if other != NULL and columns.share[j] != 0 and columns.rounded[j] != other.rounded[j]:
            return INFINITY
        if (columns.share[j] if other else columns.length[j]) != 0:
            ratio = (other.share[j] if other else 1 / columns.length[j]) / columns.share[j]
            least, most = min(least, ratio), max(most, ratio)
    return 1 if most == 0 else most / least if least < INFINITY else INFINITY


cdef int cut_at(Arena* arena, Rule* rule, Columns* columns, Level level, double largest,
                Cut* out) except -1 nogil:
    """Step 3, where the columns times their shares have this largest singular value.

    A column of float32 has a higher cut than the others, which comes to a smaller weight.
    """
    cdef double smaller = 1
    cdef index j
    if rule.has_cutoff:
        out.value = rule.rtol * largest + ldexp(rule.atol, columns.longest)
    else:
        largest = max(largest, 1 if rule.inherited else 0.5)
        out.value = threshold(rule, level, False, largest)
        smaller = out.value / threshold(rule, level, True, largest)
    out.weight = doubles(arena, columns.count)
    for j in range(columns.count):
        out.weight[j] = columns.share[j] * (smaller if columns.rounded[j] else 1)
    out.inverse = reciprocals(arena, columns.count, out.weight)
    return 0


cdef index count_zeroed(Columns* columns) noexcept nogil:
    """The columns that are not zero, but count as zero."""
    cdef index count = 0, j
    for j in range(columns.count):
        count += columns.length[j] != 0 and columns.share[j] == 0
    return count


cdef double* user_units(Arena* arena, Columns* columns, int least) except NULL nogil:
    """2^exponent up to a common factor, with no exponent taken to be below `least`."""
    cdef double* unit = doubles(arena, columns.count)
    cdef int low = max(columns.longest, least), high = low, e
    cdef index j
    for j in range(columns.count):
        high = max(high, columns.exponent[j] if columns.share[j] else low)
    for j in range(columns.count):
        e = max(columns.exponent[j], low) if columns.share[j] else high
        unit[j] = power_of_two(max(-WIDEST, min(e - (low + high) // 2, WIDEST)))
    return unit
