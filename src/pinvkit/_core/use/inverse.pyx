"""The pseudo-inverse, P = W U' Q', where W is the shortest inverse of the core.

Two kinds of rounding error grow with the size of the matrix, however low its condition: that of the
thousands of rotations in SVD sweeps, and that of the thousands of coefficients in K, which tilts
both the row space and the range. A first-order step takes each out, where it could show.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport sqrt

from pinvkit._core.base.algebra cimport (
    duplicate, identity, product, product_by_rows, reciprocals, rows_scaled,
)
from pinvkit._core.base.arena cimport doubles, rewind
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.estimate cimport estimate_norm
from pinvkit._core.base.matrix cimport add, clear, copy, norm, scale_columns
from pinvkit._core.base.powers cimport power_of_two
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, cols_of, lower, nothing
from pinvkit._core.factor.cholesky cimport mirror_upper
from pinvkit._core.factor.tsqr cimport expand
from pinvkit._core.rank.dependencies cimport embed
from pinvkit._core.rank.least_norm cimport SMALL_K, shorten
from pinvkit._core.rank.reveal cimport Rank, form_tilted_u, form_u, is_svd
from pinvkit._core.reduce.cholesky_qr cimport second_pass, times_q
from pinvkit._core.reduce.reduction cimport (
    CHOLESKY_QR, DEFINITE, FOLDED, GRAM, ITSELF, SEMIDEFINITE, Form,
)
from pinvkit._core.reduce.wide cimport unfold
from pinvkit._core.rows.products cimport multiply_pass, narrow_pass
from pinvkit._core.rows.residuals cimport gradient_pass
from pinvkit._core.simd.table cimport PLAIN, Pair

from numpy.linalg import LinAlgError

# On random singular matrices the row space tilts by up to 2 |K| epsilon, in the Frobenius norm, and
# the range by up to a third of what pivoting drops, times |W|.
cdef double TILTED_RANGE = 100 * DBL_EPSILON
cdef index FEW_ROTATIONS = 16  # the rank up to which an SVD does not drift


cdef int shortest_inverse(Arena* arena, Decomposition* d, Mat w, Mat* out) except -1 nogil:
    """W after the least-norm step. It is W itself if there is no need for one."""
    out[0] = w
    if not d.is_shortest:
        duplicate(arena, w, out)
        shorten(arena, &d.least, out[0])
    return 0


cdef int in_user_units(Arena* arena, Decomposition* d, Mat w, Mat* out) except -1 nogil:
    cdef double* factor = doubles(arena, w.rows)
    cdef index j
    for j in range(w.rows):
        factor[j] = power_of_two(d.columns.exponent[j]) if d.columns.share[j] else 0
    return rows_scaled(arena, factor, w, out)


cdef int align_rows(Arena* arena, Decomposition* d, Mat w) except -1 nogil:
    """W = X'X W (W'W) in the user's units, which lies in the row space of X itself.

    It errs by the square of the condition, so return False, and leave W alone, where that is more.
    """
    cdef const double* unit = d.least.unit
    cdef index n = w.rows, j
    cdef double tilt = norm(d.least.k), longest = 0
    cdef Source rows = d.rows[0]
    cdef Mat user, read, inner
    cdef Pair gradient
    if tilt < SMALL_K or d.least.given.exact or d.unweighted:
        return False
    cdef double* to_user = doubles(arena, n)
    for j in range(n):
        to_user[j] = d.columns.factor[j] / unit[j] if d.columns.share[j] else 0
        longest = max(longest, d.columns.length[j] / unit[j])
    rows_scaled(arena, unit, w, &user)
    cdef double inverse_norm = estimate_norm(arena, user)
    if not (longest * inverse_norm) ** 2 < 2 * tilt:  # the longest column bounds |X| from below
        return False
    rows_scaled(arena, d.columns.factor, w, &read)
    rows.targets = nothing()
    gradient_pass(arena, &rows, Pair(read, nothing()), PLAIN, &gradient, NULL)  # -X'X W
    scale_columns(T(gradient.hi), to_user, T(gradient.hi))
    if not (inverse_norm * estimate_norm(arena, gradient.hi)) ** 2 < 2 * tilt:
        return False
    product(arena, T(user), user, &inner)
    gemm(-1, gradient.hi, inner, 0, user)
    scale_columns(T(user), reciprocals(arena, n, unit), T(w))
    return True


cdef int newton_step(Arena* arena, Mat core, Mat u, Mat w) except -1 nogil:
    """W += W (I - U'C W)"""
    cdef Arena start = arena[0]
    cdef Mat image, gap, step
    product(arena, T(u), core, &image)
    identity(arena, w.cols, &gap)
    gemm(-1, image, w, 1, gap)
    product(arena, w, gap, &step)
    add(step, w)
    rewind(arena, &start)
    return 0


cdef int polished_inverse(Arena* arena, Decomposition* d, Mat* w, Mat* u) except -1 nogil:
    """The pseudo-inverse of the core is W U', where a U that is nothing stands for I."""
    cdef Rank* rank = &d.rank
    cdef Mat given = rank.w
    cdef bint converges = rank.rank * rank.inverse_norm * rank.largest * DBL_EPSILON < 0.1
    if rank.s:
        form_u(arena, rank, u)
        if converges and is_svd(d.method) and rank.rank > FEW_ROTATIONS:
            duplicate(arena, given, &given)
            newton_step(arena, d.reduction.core, u[0], given)
    shortest_inverse(arena, d, given, w)
    converges &= rank.gap
    # Weights that have grown would cancel in C W.
    if (converges and rank.kept.p and norm(rank.dropped) > TILTED_RANGE * rank.largest
            and norm(w[0]) <= norm(given)):
        form_tilted_u(arena, rank, w[0], u)
    elif not rank.s:
        form_u(arena, rank, u)
    if converges and not d.is_shortest and align_rows(arena, d, w[0]):
        newton_step(arena, d.reduction.core, u[0], w[0])
    return 0


cdef int give_up() except -1 with gil:
    raise LinAlgError("the second Cholesky pass broke down; use method='householder'")


cdef int gram_inverses(Arena* arena, Decomposition* d, Mat* left, Mat* w) except -1 nogil:
    """The shortest W, and the one for which X W is nearest to the range of all of X.

    That is the shortest too, unless its weights cancel.
    """
    left[0] = d.rank.w
    shortest_inverse(arena, d, d.rank.w, w)
    if not (d.one_pass or d.is_shortest) and (
        align_rows(arena, d, w[0])
        or estimate_norm(arena, w[0]) < d.rank.inverse_norm * (2 if d.is_cautious else 0.5)
    ):
        left[0] = w[0]
    return 0


cdef int from_gram_matrix(Arena* arena, Decomposition* d, Mat store, Mat out,
                          float* narrow) except -1 nogil:
    """P' = X (W W') in one pass, or (X W) (W2 W2' W') in two. Return whether `narrow` holds it."""
    cdef Mat left, w, seed, r2, w2
    gram_inverses(arena, d, &left, &w)
    in_user_units(arena, d, w, &w)
    w.rows = out.cols
    if d.one_pass:
        rows_scaled(arena, d.columns.factor, left, &left)
        product_by_rows(arena, left, T(w), &seed)
        if narrow:
            narrow_pass(arena, d.rows, seed, narrow)
            return True
        multiply_pass(arena, d.rows, NULL, seed, out)
        return False
    if not second_pass(arena, d.rows, d.columns.factor, left, 0, store, &r2, &w2):
        give_up()
    product(arena, T(w2), T(w), &seed)
    times_q(arena, store, w2, seed, out)
    return False


cdef int from_core(Arena* arena, Decomposition* d, Mat out) except -1 nogil:
    """P' = Q (U W') for a tall matrix; P for a wide one."""
    cdef Mat w, u, seed
    if d.inner:  # the named method inverts the independent columns
        u = d.inner.reduction.store
        pseudo_inverse(arena, d.inner, u, u.cols, NULL)
        embed(arena, &d.rank.basis, T(u), &w)
        shorten(arena, &d.least, w)
        in_user_units(arena, d, w, &w)
        copy(w, out)
        return 0
    polished_inverse(arena, d, &w, &u)
    in_user_units(arena, d, w, &w)
    if d.rows.rows < d.rows.cols:
        gemm(1, w, cols_of(T(u), 0, out.cols), 0, out)
        return 0
    w.rows = out.cols
    if d.reduction.form == ITSELF:
        gemm(1, u, T(w), 0, out)
        return 0
    seed = T(w)
    if u.p:
        product_by_rows(arena, u, T(w), &seed)
    if d.reduction.form == CHOLESKY_QR:
        return times_q(arena, d.reduction.store, d.reduction.second, seed, out)
    return expand(arena, &d.reduction.tree, seed)


cdef int weigh(Arena* arena, Decomposition* d, Mat p_transposed) except -1 nogil:
    """Make P give the weighted fit of Y itself. An orthogonal Q has half of the weights in it."""
    cdef bint from_rows = d.reduction.form in (GRAM, CHOLESKY_QR)
    cdef double* factor = doubles(arena, d.rows.rows)
    cdef index i
    for i in range(d.rows.rows):
        factor[i] = d.rows.weights[i] if from_rows else sqrt(d.rows.weights[i])
    scale_columns(T(p_transposed), factor, T(p_transposed))
    return 0


cdef int pseudo_inverse(Arena* arena, Decomposition* d, Mat out, index width,
                        float* narrow) except -1 nogil:
    """Write P' for a tall matrix, or P for a wide one, to the store that d was made with, if any.

    Only its first `width` columns are needed. Return 1 if they went to `narrow` in float32 instead.
    """
    cdef Form form = d.reduction.form
    cdef bint narrowed = False, wide = d.rows.rows < d.rows.cols
    cdef Mat w
    if d.rank.rank == 0:
        clear(out)
    elif form == DEFINITE:
        if d.reduction.inverse.p != out.p:
            copy(T(d.reduction.inverse), out)
    elif form == SEMIDEFINITE:  # A = X'X, so its pseudo-inverse is W W'
        shortest_inverse(arena, d, d.rank.w, &w)
        in_user_units(arena, d, w, &w)
        gemm(1, w, T(w), 0, lower(out))
        mirror_upper(T(out))
    elif form == FOLDED and d.small == NULL:
        return pseudo_inverse(arena, d.inner, out, width, narrow)
    elif form == FOLDED:
        w = d.small.reduction.store
        pseudo_inverse(arena, d.small, w, w.cols, NULL)
        unfold(arena, &d.fold, w if d.small.rows.rows < d.small.rows.cols else T(w), out)
    else:
        if form == GRAM:
            narrowed = from_gram_matrix(arena, d, out, cols_of(out, 0, width),
                                        NULL if d.rows.weights else narrow)
        else:
            from_core(arena, d, out if d.inner else cols_of(out, 0, width))
        if d.rows.weights:
            weigh(arena, d, T(out) if wide else out)
    stop_if_interrupted()
    return narrowed
