"""Cholesky QR of rows that a first inverse W has made nearly orthonormal.

Q1 = X W is then well conditioned, so its own Gram matrix safely gives Q1 = Q R2. W may come from
the Gram matrix of X (CholeskyQR2). It may also come from pivoted QR of a sample of the rows, which
works at any condition, and leaves only matrix products to touch the rest.
"""

from pinvkit._core.base.algebra cimport (
    copy_by_rows, identity, product, product_by_rows, rows_scaled,
)
from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.estimate cimport estimate_norm
from pinvkit._core.base.matrix cimport column_norms, norm, scale_columns, scatter_columns
from pinvkit._core.base.packing cimport choose_packing
from pinvkit._core.base.powers cimport is_safe, unit_scale
from pinvkit._core.base.source cimport REMOTE, SPARSE, load_rows, source_of
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, cols_of, nothing, rows_of, upper
from pinvkit._core.factor.cholesky cimport cholesky
from pinvkit._core.factor.pivoted_qr cimport PivotedQr, pivoted_qr
from pinvkit._core.factor.triangular cimport invert_upper
from pinvkit._core.rank.dependencies cimport core_of, embed
from pinvkit._core.rank.rule cimport measure_columns
from pinvkit._core.reduce.reduction cimport CHOLESKY_QR
from pinvkit._core.rows.moments cimport Moments, moments_pass
from pinvkit._core.rows.products cimport multiply_pass
from pinvkit._core.rows.residuals cimport gradient_pass
from pinvkit._core.simd.table cimport EXACT_BOTH, PLAIN, Pair

cdef double PLAIN_NORM = 1e6  # of W, up to which X W has nine digits in plain double
cdef index SAMPLE_STEP = 16  # a sample of one row in so many costs little beside a pass
cdef double LEAST_PIVOT = 1e-13  # of the scaled sample; below it, the rank needs all the rows
cdef double MOST_CONDITION = 7  # of Q1, which a fair sample puts near 3; its square is lost


cdef inline Source about_to_change(Mat q1) noexcept nogil:
    cdef Source source = source_of(q1)
    source.sampled = True  # so that it is not packed
    return source


cdef int factor_again(Arena* arena, Mat gram, Mat* r2, Mat* w2) except -1 nogil:
    """Return whether Q1 has full rank."""
    cdef bint done = cholesky(gram) == gram.rows
    stop_if_interrupted()
    if done:
        empty(arena, w2, gram.rows, gram.rows)
        invert_upper(T(gram), w2[0])
        r2[0], w2[0] = upper(T(gram)), upper(w2[0])
    return done


cdef int stored_pass(Arena* arena, Source* source, const index* order, Mat w, Mat store, Mat* r2,
                     Mat* w2) except -1 nogil:
    cdef Mat copied
    cdef Source q1 = about_to_change(cols_of(store, 0, w.cols))
    cdef Moments moments
    copy_by_rows(arena, w, &copied)
    copied.shape, q1.weights = w.shape, source.weights
    multiply_pass(arena, source, order, copied, cols_of(store, 0, w.cols))
    moments_pass(arena, &q1, True, &moments)
    return factor_again(arena, moments.gram.hi, r2, w2)


cdef int second_pass(Arena* arena, Source* source, const double* factor, Mat w, index first,
                     Mat store, Mat* r2, Mat* w2) except -1 nogil:
    """Find R2 and its inverse for a scaled W, and return whether there is one.

    Given a store, Q1 is left there. Otherwise its Gram matrix is W' (X' (X W)), in which the
    columns before `first` are taken to be orthonormal already.
    """
    cdef Source rows = source[0]
    cdef bint plain = norm(w) <= PLAIN_NORM
    cdef Pair gradient
    cdef Mat gram
    rows_scaled(arena, factor, w, &w)
    if store.p:
        return stored_pass(arena, source, NULL, w, store, r2, w2)
    rows.targets = nothing()
    gradient_pass(arena, &rows, Pair(cols_of(w, first, w.cols - first), nothing()),
                  PLAIN if plain else EXACT_BOTH, &gradient, NULL)
    identity(arena, w.cols, &gram)
    gemm(-1, T(gradient.hi), w, 0, rows_of(gram, first, w.cols - first))
    return factor_again(arena, gram, r2, w2)


cdef int times_q(Arena* arena, Mat store, Mat w2, Mat seed, Mat out) except -1 nogil:
    """out = Q1 W2 seed, in the memory of Q1."""
    cdef Source q1 = about_to_change(cols_of(store, 0, w2.rows))
    product_by_rows(arena, w2, seed, &seed)
    return multiply_pass(arena, &q1, NULL, seed, out)


cdef int from_gram(Arena* arena, Source* source, Columns* columns, Basis* basis,
                   Reduction* out) except -1 nogil:
    """Make the core R2 R [I, K], which is as accurate as QR's. Return whether that succeeds."""
    cdef Mat r2, core, cross
    embed(arena, basis, basis.w, &out.first)
    if not second_pass(arena, source, columns.factor, out.first, 0, out.store, &r2, &out.second):
        return False
    core_of(arena, basis, &core)
    product(arena, r2, core, &out.core)
    rows_scaled(arena, columns.factor, out.moments.cross.hi, &cross)
    product(arena, T(out.first), cross, &cross)
    product(arena, T(out.second), cross, &out.targets)
    out.form = CHOLESKY_QR
    return True


cdef int take_sample(Arena* arena, Source* source, Source* out) except -1 nogil:
    """A few evenly spaced rows, if factoring them is cheap beside a pass over dense rows."""
    cdef index rows = 3 * source.cols + 256, step = source.rows // rows
    if step < SAMPLE_STEP or source.kind == SPARSE or source.kind == REMOTE:
        return False
    choose_packing(arena, source)
    if source.packs or source.paired or source.weights:
        return False
    out[0] = source[0]
    out.rows, out.mass, out.rs, out.targets = rows, rows, source.rs * step, nothing()
    return True


cdef int from_sample(Arena* arena, Source* source, Rule* rule, Columns* columns,
                     Reduction* out) except -1 nogil:
    """Return False unless the sample proves to be a fair one. There must be a store."""
    cdef index n = source.cols, j
    cdef Source sample
    cdef PivotedQr p
    cdef Mat a, r2, w
    if not take_sample(arena, source, &sample):
        return False
    cdef double* scale = doubles(arena, 2 * n)
    empty(arena, &a, sample.rows, n)
    load_rows(&sample, 0, a)
    column_norms(a, scale)
    for j in range(n):
        if not is_safe(scale[j]):
            return False
        scale[j] = unit_scale(scale[j])
    scale_columns(a, scale, a)
    pivoted_qr(arena, a, LEAST_PIVOT, 1, &p)
    if p.steps < n:
        return False
    for j in range(n):
        scale[n + j] = 1 / scale[p.order[j]]
    scale_columns(p.qr.r, scale + n, p.qr.r)
    empty(arena, &w, n, n)
    invert_upper(p.qr.r, w)
    if not stored_pass(arena, source, p.order, upper(w), out.store, &r2, &out.second):
        return False
    if not estimate_norm(arena, r2) * estimate_norm(arena, out.second) <= MOST_CONDITION:
        return False
    gemm(1, r2, upper(p.qr.r), 0, w)
    empty(arena, &out.core, n, n)
    scatter_columns(w, p.order, out.core)
    column_norms(out.core, scale)
    measure_columns(arena, source, rule, scale, columns)
    scale_columns(out.core, columns.factor, out.core)
    out.form = CHOLESKY_QR
    return True
