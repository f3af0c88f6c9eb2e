"""Reduce the rows to the triangle of a QR factorisation, or take them as their own core."""

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.matrix cimport column_norms, scale_columns
from pinvkit._core.base.source cimport REMOTE, load_weighted
from pinvkit._core.base.view cimport Mat, cols_of, index, upper
from pinvkit._core.factor.tsqr cimport reduce
from pinvkit._core.rank.rule cimport measure_columns
from pinvkit._core.reduce.reduction cimport ITSELF
from pinvkit._core.rows.remote cimport TRIANGLE, ask
from pinvkit._core.rows.sizes cimport rescale
from pinvkit._core.simd.table cimport Pair


cdef int reduce_rows(Arena* arena, Source* source, Rule* rule, Form form, Method method,
                     bint with_targets, Columns* columns, Reduction* out) except -1 nogil:
    """The form is TREE or ITSELF. Targets can be carried along only if there is no store."""
    cdef Mat targets = source.targets, r
    cdef index n = source.cols, k = targets.cols * with_targets
    cdef double* lengths = doubles(arena, n + k)
    cdef Pair answer
    source.targets.cols = k
    while True:
        if source.kind == REMOTE:
            ask(arena, source, TRIANGLE, NULL, 0, n, n, &answer)
            r = answer.hi
        elif form == ITSELF:
            empty(arena, &r, source.rows, n + k)
            load_weighted(source, 0, r)
        else:
            reduce(arena, &out.tree, source, method, out.store, &r)
        column_norms(r, lengths)
        if not rescale(arena, source, lengths, lengths + n):
            break
    source.targets = targets
    measure_columns(arena, source, rule, lengths, columns)
    out.form, out.core, out.targets = form, cols_of(r, 0, n), cols_of(r, n, k)
    scale_columns(out.core, columns.factor, out.core)
    if form != ITSELF:
        out.core = upper(out.core)
    return 0
