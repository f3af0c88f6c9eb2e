"""Questions about the sizes of the entries.

Powers of two commute with every factorisation, so the rows are first reduced as they stand. Only if
the column lengths then look wrong are the entries searched, for NaN and for magnitudes whose
squares leave the range of a double.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from pinvkit._core.base.algebra cimport reciprocals
from pinvkit._core.base.arena cimport doubles
from pinvkit._core.base.blocks cimport ADD, MAXIMUM, NO_TOTALS, Block, Pass, new_pass, run_pass
from pinvkit._core.base.matrix cimport column_norms, norm
from pinvkit._core.base.packing cimport forget_packed_rows
from pinvkit._core.base.powers cimport is_safe, unit_scale
from pinvkit._core.base.source cimport REMOTE
from pinvkit._core.base.view cimport T, by_columns, by_rows, get, index
from pinvkit._core.factor.magnitudes cimport refuse_non_finite
from pinvkit._core.rows.remote cimport MAXIMA, PROFILE, ask
from pinvkit._core.simd.table cimport Pair

cdef double ENTRY_WORK = 16  # looking at an entry, in multiply-adds
cdef double LARGEST_COUNT = 2.0**24  # float32 holds every whole number up to this
cdef double ROUNDER = 1.5 * 2.0**52  # adding it rounds a small number to a whole one


cdef inline void raise_maximum(double* maximum, double entry, double root) noexcept nogil:
    maximum[0] = max(maximum[0], fabs(entry) * root if entry - entry == 0 else INFINITY)


cdef void visit_maxima(void* context, Source* source, Block* b) noexcept nogil:
    cdef index n = source.cols, i, j
    cdef double root
    for i in range(b.rows):
        root = 2.0**-32 * sqrt(b.weights[i] if b.weights else 1)  # so that it cannot overflow
        if b.is_packed:
            for j in range(b.packed.start[i], b.packed.start[i + 1]):
                raise_maximum(b.hi + b.packed.column[j], b.packed.value[j], root)
        else:
            for j in range(n):
                raise_maximum(b.hi + j, get(b.dense, i, j), root)
        for j in range(source.targets.cols):
            raise_maximum(b.hi + n + j, get(source.targets, b.first + i, j), root)


cdef int maxima_pass(Arena* arena, Source* source, Mat* out) except -1 nogil:
    """The largest weighted entry of each column and target, over 2^32; infinity for a NaN."""
    cdef index count = source.cols + source.targets.cols
    cdef Pass task = new_pass(visit_maxima, NULL, MAXIMUM, count, ENTRY_WORK)
    cdef Pair answer
    if source.kind == REMOTE:
        ask(arena, source, MAXIMA, NULL, 0, 1, count, &answer)
        out[0] = answer.hi
        return 0
    run_pass(arena, source, &task)
    out[0] = by_rows(task.hi, 1, count)
    return 0


cdef bint are_safe(index n, const double* lengths) noexcept nogil:
    cdef index j
    for j in range(n):
        if not is_safe(lengths[j]):
            return False
    return True


cdef int choose_scale(Arena* arena, index n, double* maxima, double** scale) except -1 nogil:
    """Return whether one is needed."""
    cdef bint needed = False
    cdef index j
    for j in range(n):
        if maxima[j] == INFINITY:
            refuse_non_finite()
        maxima[j] = 1 if is_safe(2.0**32 * maxima[j]) else unit_scale(2.0**31 * maxima[j])
        needed |= maxima[j] != 1
    if needed:
        scale[0] = maxima
    return needed


cdef int rescale(Arena* arena, Source* source, const double* lengths,
                 const double* target_lengths) except -1 nogil:
    """Look at these lengths, either of which may be NULL. Return 1 if the rows must be read again.

    That happens once at most for the columns, and once for the targets.
    """
    cdef index n = source.cols, k = source.targets.cols
    cdef bint columns = lengths and not source.scale and not are_safe(n, lengths)
    cdef bint targets = target_lengths and not source.target_scale
    cdef Mat maxima
    targets = targets and not are_safe(k, target_lengths)
    if not (columns or targets):
        return False
    maxima_pass(arena, source, &maxima)
    columns = columns and choose_scale(arena, n, maxima.p, &source.scale)
    targets = targets and choose_scale(arena, k, maxima.p + n, &source.target_scale)
    if columns:
        forget_packed_rows(source)
    return columns or targets


cdef inline void note_entry(double* totals, index n, double size) noexcept nogil:
    totals[SQUARES * n] += size * size
    totals[FRACTIONS * n] += size + ROUNDER - ROUNDER != size or size > LARGEST_COUNT
    totals[ABOVE_DOUBLE * n] += size >= sqrt(DBL_EPSILON)
    totals[ABOVE_SINGLE * n] += size >= sqrt(FLT_EPSILON)


cdef void visit_profile(void* context, Source* source, Block* b) noexcept nogil:
    cdef const double* unscale = <double*>context
    cdef double own[PROFILE_ROWS]
    cdef index n = source.cols, i, j, a
    for i in range(b.rows if b.is_packed else 0):
        for a in range(b.packed.start[i], b.packed.start[i + 1]):
            j = b.packed.column[a]
            if b.weights == NULL or b.weights[i] != 0:
                note_entry(b.lo + j, n, fabs(b.packed.value[a]) * (unscale[j] if unscale else 1))
    for j in range(0 if b.is_packed else n):
        for a in range(PROFILE_ROWS):
            own[a] = b.lo[a * n + j] + b.hi[a * n + j]
        for i in range(b.rows):
            if b.weights == NULL and own[ABOVE_SINGLE] != 0 and own[FRACTIONS] != 0:
                break  # no other entry can tell us more
            if b.weights == NULL or b.weights[i] != 0:
                note_entry(own, 1, fabs(get(b.dense, i, j)) * (unscale[j] if unscale else 1))
        for a in range(PROFILE_ROWS):
            b.hi[a * n + j], b.lo[a * n + j] = own[a], 0


cdef int profile_pass(Arena* arena, Source* source, Mat* out) except -1 nogil:
    """What the rank rule asks about each column. Rows of weight zero do not count."""
    cdef index n = source.cols
    cdef Pass task = new_pass(visit_profile, NULL, ADD, PROFILE_ROWS * n, ENTRY_WORK)
    cdef Pair answer
    if source.kind == REMOTE:
        ask(arena, source, PROFILE, NULL, 0, PROFILE_ROWS, n, &answer)
        out[0] = answer.hi
        return 0
    if source.scale:
        task.context = reciprocals(arena, n, source.scale)
    task.by_products = False
    run_pass(arena, source, &task)
    out[0] = by_rows(task.hi, PROFILE_ROWS, n)
    return 0


cdef void visit_lengths(void* context, Source* source, Block* b) noexcept nogil:
    cdef double* lengths = <double*>context + b.first
    cdef const index* start = b.packed.start
    cdef index i
    if b.is_packed:
        for i in range(b.rows):
            lengths[i] = norm(by_columns(b.packed.value + start[i], start[i + 1] - start[i], 1))
    else:
        column_norms(T(b.dense), lengths)


cdef double* row_lengths(Arena* arena, Source* source) except NULL nogil:
    cdef double* lengths = doubles(arena, source.rows)
    cdef Pass task = new_pass(visit_lengths, lengths, NO_TOTALS, 0, ENTRY_WORK)
    task.by_products = False
    run_pass(arena, source, &task)
    return lengths
