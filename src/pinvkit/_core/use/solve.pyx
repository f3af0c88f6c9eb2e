"""Least squares and ridge regression from a decomposition, which is only read.

1. A first answer on the independent columns: x = W W' X'y, as W W' is their inv(X'X).
2. Refine it against the rows, unless a bound shows that it has its twelve digits.
3. Take the least norm: subtract from x its projection on the null space, in the user's units. If
   that cancels most of x, what is left has lost digits, so steps 2 and 3 run once more.
4. Check: if rounding could have moved the residual, find it again from the x returned.

A named method's own answer is x = W U' Q'y, unrefined. The core is Q'X, and U = Q'X W.
"""

from libc.float cimport DBL_EPSILON, FLT_EPSILON
from libc.math cimport ldexp, sqrt

from pinvkit._core.base.algebra cimport copy_by_rows, product, reciprocals, rows_scaled
from pinvkit._core.base.arena cimport doubles, empty, zero_pair, zeros
from pinvkit._core.base.blas cimport gemm
from pinvkit._core.base.matrix cimport (
    clear, copy, largest_entry, norm, scale_columns, weighted_norm,
)
from pinvkit._core.base.packing cimport choose_packing
from pinvkit._core.base.powers cimport exponent_of
from pinvkit._core.base.refine cimport Equations, refine
from pinvkit._core.base.source cimport Source, load_targets
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, by_columns, by_rows, cols_of, get, index, nothing, put
from pinvkit._core.plan cimport (
    BALANCED, EXACT_GRAM, EXPLICIT_INVERSE, FIT, SCALED_NORM, solves_by_gram, solves_by_inverse,
)
from pinvkit._core.rank.dependencies cimport embed
from pinvkit._core.rank.least_norm cimport FREE, shorten
from pinvkit._core.rank.reveal cimport coordinates, form_u
from pinvkit._core.reduce.cholesky_qr cimport second_pass
from pinvkit._core.reduce.reduction cimport DEFINITE, FOLDED, GRAM, ITSELF
from pinvkit._core.reduce.wide cimport Fold, folded_gradient, l_stands, unfold
from pinvkit._core.rows.moments cimport Moments, exact_gradient, moments_pass
from pinvkit._core.rows.products cimport multiply_pass
from pinvkit._core.rows.residuals cimport exact_gram_pass, gradient_pass, residual_pass
from pinvkit._core.rows.sizes cimport rescale
from pinvkit._core.simd.table cimport EXACT_BOTH, EXACT_GRADIENT, PLAIN, Pair, Precision
from pinvkit._core.use.inverse cimport gram_inverses, polished_inverse
from pinvkit._core.use.ridge cimport Ridge, apply_inverse, prepare_ridge

# Twelve digits are promised. Both limits leave room for what the least-norm step then adds.
cdef double FIRST_ANSWER = 4e-13  # a first answer stands if its error estimate is below this
cdef double REFINED = 2e-14  # and refinement stops when its bound falls below this
cdef double FAR_SHORTER = 4  # a least norm that shrinks x by more than this uses up that room
cdef double SUM_ROUNDINGS = 8  # the error of a block's sum, in epsilons of its terms' sizes
cdef double GRAM_ROUNDING = 256 * DBL_EPSILON**2  # of X'X in double-double, by blocks of 256 rows
cdef double CLOSE_FIT = 1e-3  # a smaller share of |y|^2 is not found by subtraction
cdef double RESIDUAL_DIGITS = 1e-11  # the relative error that a reported residual may have

cdef struct Problem:
    Decomposition* d
    Source rows  # with these targets
    Fold* fold  # or NULL: the rows are the folded ones, and stand for these
    Moments moments  # X'y is its `cross`, and |y|^2 its `squares`
    Ridge ridge  # inv(X'X + ridge) as a factor w w'. With no ridge, w = diag(factor) W
    Mat inverse  # inv(X), where that serves instead
    Pair gram  # X'X in double-double, or nothing
    unsigned int route
    Precision precision  # of the next gradient
    # What the squares of the residuals come from: nothing yet, a subtraction from |y|^2, or else
    # residuals that were rounded or exact.
    bint has_squares, by_subtraction, rounded


cdef int exact_or_plain_gradient(Arena* arena, void* context, Pair x, Pair* gradient,
                                 double* squares) except -1 nogil:
    cdef Problem* p = <Problem*>context
    cdef Pair gram = p.gram
    p.by_subtraction, p.rounded = gram.hi.p != NULL, p.precision != EXACT_BOTH
    if p.fold:
        return folded_gradient(arena, p.fold, &p.rows,
                               p.ridge.penalty[x.hi.rows - 1] if p.ridge.penalty else 0, x,
                               gradient, squares)
    if gram.hi.p:  # X'X is exact, so the rows need not be read again
        return exact_gradient(arena, gram, &p.moments, x, gradient, squares)
    gradient_pass(arena, &p.rows, x, p.precision, gradient, squares)
    if p.precision == EXACT_GRADIENT:
        p.precision = EXACT_BOTH
    return 0


cdef int ridge_inverse(Arena* arena, void* context, Mat gradient, Mat step) except -1 nogil:
    return apply_inverse(arena, &(<Problem*>context).ridge, gradient, step)


cdef int square_residual(Arena* arena, void* context, Pair x, Pair* gradient,
                         double* squares) except -1 nogil:
    cdef index k
    for k in range(x.hi.cols):
        squares[k] = 0
    empty(arena, &gradient.hi, x.hi.rows, x.hi.cols)
    return residual_pass(arena, &(<Problem*>context).rows, x, Pair(gradient.hi, nothing()))


cdef int square_inverse(Arena* arena, void* context, Mat residual, Mat step) except -1 nogil:
    gemm(1, (<Problem*>context).inverse, residual, 0, step)
    return 0


cdef int invert_square(Arena* arena, Problem* p) except -1 nogil:
    """inv(X) = w U', for the rows as they are read. With no Q at hand, U is X w."""
    cdef Decomposition* d = p.d
    cdef Mat u, w
    if d.reduction.form == DEFINITE:
        p.inverse = d.reduction.inverse
        return 0
    if d.reduction.form == ITSELF:
        form_u(arena, &d.rank, &u)
    else:
        copy_by_rows(arena, p.ridge.w, &w)
        u = by_rows(doubles(arena, w.rows * w.cols), w.rows, w.cols)
        multiply_pass(arena, &p.rows, NULL, w, u)
    return product(arena, p.ridge.w, T(u), &p.inverse)


cdef int read_targets(Arena* arena, Problem* p) except -1 nogil:
    """Find X'y and |y|^2, unless the pass that made the Gram matrix has done so."""
    cdef index count = p.rows.targets.cols, k
    cdef double* lengths = doubles(arena, count)
    if p.d.reduction.moments.cross.hi.cols and p.rows.targets.p == p.d.rows.targets.p:
        p.moments = p.d.reduction.moments
        return 0
    while True:
        moments_pass(arena, &p.rows, False, &p.moments)
        for k in range(count):
            lengths[k] = sqrt(p.moments.squares[k])
        if not rescale(arena, &p.rows, NULL, lengths):
            return 0


cdef int first_answer(Arena* arena, Problem* p, Mat x) except -1 nogil:
    """x = w w' X'y, which loses the square of the condition. Refinement wins that back.

    So a tall QR need not keep its Q. Where refinement may not converge, x = w U'y instead.
    """
    cdef Decomposition* d = p.d
    cdef double* root
    cdef index i
    cdef Mat y
    # Whether X w has orthonormal columns, and so is U. A large ridge puts a rotation, `turn`, in w.
    cdef bint is_u = not p.ridge.penalty or p.ridge.lacks_penalty
    if ((d.reduction.form == DEFINITE and is_u)
            or (d.reduction.form == ITSELF and (p.ridge.turn.p or (is_u and not d.rank.gap)))):
        empty(arena, &y, p.rows.rows, x.cols)
        load_targets(&p.rows, 0, y)
        if p.rows.weights:
            root = doubles(arena, y.rows)
            for i in range(y.rows):
                root[i] = sqrt(p.rows.weights[i])
            scale_columns(T(y), root, T(y))
        coordinates(arena, &d.rank, y, &y)
    elif p.ridge.turn.p:
        rows_scaled(arena, d.columns.factor, p.moments.cross.hi, &y)
        product(arena, T(d.rank.w), y, &y)
    else:  # the usual case
        return apply_inverse(arena, &p.ridge, p.moments.cross.hi, x)
    if p.ridge.turn.p:
        product(arena, T(p.ridge.turn), y, &y)
    gemm(1, p.ridge.w, y, 0, x)
    return 0


cdef Precision precision_needed(Problem* p, Mat x, const double* size,
                                Equations* equations) noexcept nogil:
    """Estimate the errors to first order, with roundings that are independent.

    Return PLAIN if the first answer needs no refinement, EXACT_GRADIENT if only X'r must be found
    in double-double, and EXACT_BOTH if the residual r must be too.

    In scaled units, rounding moves X x by a few epsilons of |x|, and x by |W| times that. It moves
    X'y - X'X x by as much, plus the errors in X'y: half an epsilon of each term, and those of
    each block's sum. That moves x by |W| twice. The error of the fit may take half the allowance.
    """
    cdef Precision needed = PLAIN
    cdef double fit_error, gradient_error, allowed
    cdef index k
    for k in range(x.cols):
        fit_error = SUM_ROUNDINGS * weighted_norm(cols_of(x, k, 1), size)
        gradient_error = fit_error + 0.5 * sqrt(p.moments.squares[k]) + SUM_ROUNDINGS * (
            weighted_norm(cols_of(p.moments.block_sums, k, 1), p.d.columns.factor) / sqrt(x.rows)
        )
        allowed = FIRST_ANSWER * weighted_norm(cols_of(x, k, 1), equations.unit) / (
            DBL_EPSILON * equations.inverse_norm
        )
        if not 2 * fit_error <= allowed:
            return EXACT_BOTH
        # Packed rows are summed in longer runs, which err more, and refining them is cheap.
        if (p.rows.packs or p.ridge.left_out > DBL_EPSILON
                or not gradient_error * p.d.rank.inverse_norm <= allowed):
            needed = EXACT_GRADIENT
    return needed


cdef int refine_by_gram(Arena* arena, Problem* p, Equations* equations, Pair x, const double* size,
                        double* squares) except -1 nogil:
    """Refine against X'X and X'Y in double-double. Return whether their rounding cannot show."""
    cdef double error = GRAM_ROUNDING * p.d.rank.inverse_norm * equations.inverse_norm
    cdef bint stands = True
    cdef index k
    cdef Mat zero
    if GRAM_ROUNDING * p.d.rank.inverse_norm**2 > FIRST_ANSWER:
        return False
    zeros(arena, &zero, x.hi.rows, x.hi.cols)
    gradient_pass(arena, &p.rows, Pair(zero, nothing()), EXACT_BOTH, &p.moments.cross, NULL)
    exact_gram_pass(arena, &p.rows, &p.gram)
    refine(arena, equations, x, squares)
    p.gram.hi, p.route = nothing(), p.route | 1 << EXACT_GRAM
    for k in range(x.hi.cols):
        stands &= error * weighted_norm(cols_of(x.hi, k, 1), size) <= FIRST_ANSWER * weighted_norm(
            cols_of(x.hi, k, 1), equations.unit
        )
    return stands


cdef int exact_answer(Arena* arena, Problem* p, double ridge, Mat* scaled,
                      double* squares) except -1 nogil:
    """Steps 1 to 3."""
    cdef Decomposition* d = p.d
    cdef index n = d.columns.count, count = p.rows.targets.cols, j, k
    cdef double* size = reciprocals(arena, n, d.columns.factor)  # x as read, times this, is scaled
    cdef double* unit = doubles(arena, n)  # and times this, it is in the user's units
    cdef Pair x
    cdef Mat y
    for j in range(n):
        unit[j] = d.unit[j] * size[j] * (FREE if j == 0 and d.rule.free_first else 1)
    read_targets(arena, p)
    prepare_ridge(arena, d, ridge, &p.ridge)
    zero_pair(arena, &x, n, count)
    cdef bint is_square = not ridge and not p.fold and solves_by_inverse(d, count)
    if is_square:  # step 1
        p.route |= 1 << EXPLICIT_INVERSE
        invert_square(arena, p)
        empty(arena, &y, n, count)
        load_targets(&p.rows, 0, y)
        square_inverse(arena, p, y, x.hi)
    else:
        first_answer(arena, p, x.hi)

    cdef Equations equations = Equations(
        context=p, gradient=exact_or_plain_gradient, inverse=ridge_inverse,
        penalty=p.ridge.penalty, unit=unit, tolerance=REFINED, rate=p.ridge.rate,
        inverse_norm=weighted_norm(p.ridge.w, unit), is_square=is_square,
    )
    p.precision, p.has_squares, p.gram = EXACT_BOTH, True, d.reduction.exact_gram
    # Two uncommon kinds of problem change the equations or the tolerance.
    if is_square:
        equations.gradient, equations.inverse = square_residual, square_inverse
        equations.inverse_norm, p.has_squares = 0, False
    elif not d.rank.gap and d.rank.rank < n:  # a truncated problem has no exact answer to reach
        equations.unit, equations.tolerance, equations.inverse_norm = size, DBL_EPSILON, 1
        p.precision, p.has_squares = PLAIN, False
    # Step 2. As a rule, either the first answer stands, or it is refined in double-double.
    if p.has_squares and not p.fold:
        p.precision = precision_needed(p, x.hi, size, &equations)
    if p.has_squares and p.precision == PLAIN:  # |y - X x|^2 = |y|^2 - x'X'y
        p.by_subtraction, p.rounded, p.has_squares = True, False, not ridge
        for k in range(count):
            gemm(-1, T(cols_of(x.hi, k, 1)), cols_of(p.moments.cross.hi, k, 1), 0,
                 by_columns(squares + k, 1, 1))
            squares[k] += p.moments.squares[k]
    elif d.rank.rank and (p.precision != PLAIN or ridge or d.reduction.form != ITSELF):
        if not (p.has_squares and not p.fold and solves_by_gram(d, count)
                and refine_by_gram(arena, p, &equations, x, size, squares)):
            refine(arena, &equations, x, squares)
    else:
        p.has_squares = False
    scaled[0] = x.hi
    if take_least_norm(arena, p, x.hi, size) and d.rank.gap:  # step 3
        scale_columns(T(x.hi), d.columns.factor, T(x.hi))
        clear(x.lo)
        p.precision, p.has_squares = EXACT_BOTH, True
        refine(arena, &equations, x, squares)
        take_least_norm(arena, p, x.hi, size)
    return 0


cdef int take_least_norm(Arena* arena, Problem* p, Mat x, const double* size) except -1 nogil:
    """Scale x, and shorten it: x_F = inv(I + K'K) K'u and x_B = u - K x_F, for u = x_B + K x_F.

    Return whether that has cancelled most of x.
    """
    cdef Decomposition* d = p.d
    cdef double* before = doubles(arena, x.cols)
    cdef index k
    scale_columns(T(x), size, T(x))
    if d.is_shortest and not (p.ridge.penalty and d.route & 1 << SCALED_NORM):
        return False
    for k in range(x.cols):
        before[k] = weighted_norm(cols_of(x, k, 1), d.unit)
    shorten(arena, &p.ridge.least, x)
    for k in range(x.cols if p.ridge.least.altered else 0):
        if not FAR_SHORTER * weighted_norm(cols_of(x, k, 1), d.unit) >= before[k]:
            return True
    return False


cdef int method_answer(Arena* arena, Decomposition* d, Mat* scaled) except -1 nogil:
    """What the method's pseudo-inverse would give, for the targets that d was made with."""
    cdef Mat w, u, r2, w2, y = d.reduction.targets
    cdef Answer inner
    if d.inner:  # the named method solves on the independent columns
        inner = answer_in(doubles(arena, d.rank.rank * y.cols), d.rank.rank, y.cols, NULL, False)
        solve(arena, d.inner, y, 0, &inner)
        embed(arena, &d.rank.basis, inner.x, scaled)
        return shorten(arena, &d.least, scaled[0])
    if d.reduction.form == GRAM:
        gram_inverses(arena, d, &u, &w)
        rows_scaled(arena, d.columns.factor, d.reduction.moments.cross.hi, &y)
        product(arena, T(u), y, &y)
        if not d.one_pass and second_pass(arena, d.rows, d.columns.factor, u, 0, nothing(), &r2,
                                          &w2):
            product(arena, T(w2), y, &y)
            product(arena, w2, y, &y)
    else:
        polished_inverse(arena, d, &w, &u)
        if u.p:
            product(arena, T(u), y, &y)
    return product(arena, w, y, scaled)


cdef bint squares_stand(Problem* p, Mat scaled, const double* squares, bint single) noexcept nogil:
    """Rounding x moves the fit within the range, which changes |r|^2 only to second order.

    Rounded residuals, and dependencies that are not exact, change it to first order.
    """
    cdef double epsilon = FLT_EPSILON if single else DBL_EPSILON, size, moved
    cdef double dropped = DBL_EPSILON if p.rounded else 0
    cdef index k
    if not p.d.is_shortest:
        dropped += largest_entry(by_columns(p.d.least.given.residual, p.d.least.given.nullity, 1))
    for k in range(scaled.cols):
        size = norm(cols_of(scaled, k, 1))
        moved = (epsilon * size)**2 + dropped * size * sqrt(squares[k])
        if not moved <= max(RESIDUAL_DIGITS, epsilon) * squares[k] or (
            p.by_subtraction and squares[k] < CLOSE_FIT * p.moments.squares[k]
        ):
            return False
    return True


cdef inline int exponent_in(const double* scale, index j) noexcept nogil:
    return exponent_of(scale[j]) - 1 if scale else 0


cdef void unscale(Problem* p, Mat scaled, Mat out) noexcept nogil:
    """Into the user's units. Only extreme magnitudes need an exponent for each entry."""
    cdef index i, k
    if not (p.rows.scale or p.rows.target_scale or p.ridge.excess):
        scale_columns(T(scaled), p.d.columns.factor, T(scaled))
        copy(scaled, out)
        return
    for k in range(out.cols):
        for i in range(out.rows):
            put(out, i, k, ldexp(get(scaled, i, k), p.d.columns.exponent[i]
                                 - exponent_in(p.rows.target_scale, k)
                                 - (p.ridge.excess[i] if p.ridge.excess else 0)))


cdef int check(Arena* arena, Source* rows, Answer* out) except -1 nogil:
    """Step 4."""
    cdef index i, k
    cdef double weight
    cdef Mat read
    empty(arena, &read, out.x.rows, out.x.cols)
    copy(out.x, read)
    for k in range(read.cols if out.single or rows.scale or rows.target_scale else 0):
        for i in range(read.rows):
            weight = <float>get(out.x, i, k) if out.single else get(out.x, i, k)
            put(read, i, k, ldexp(weight, exponent_in(rows.target_scale, k)
                                  - exponent_in(rows.scale, i)))
    return gradient_pass(arena, rows, Pair(read, nothing()), EXACT_BOTH, NULL, out.squares)


cdef int solve(Arena* arena, Decomposition* d, Mat targets, double ridge,
               Answer* out) except -1 nogil:
    cdef bint folded = d.reduction.form == FOLDED
    cdef index count = targets.cols, k
    cdef double* squares = out.squares if out.squares else doubles(arena, count)
    cdef Problem p
    cdef Mat scaled, x = out.x
    p.d, p.fold = d.small if folded else d, &d.fold if folded and not l_stands(&d.fold) else NULL
    p.rows, p.has_squares, p.ridge.excess, p.route = p.d.rows[0], False, NULL, 0
    if targets.p != p.rows.targets.p:
        p.rows.targets, p.rows.target_scale = targets, NULL
    choose_packing(arena, &p.rows)
    if d.purpose == FIT:
        method_answer(arena, p.d, &scaled)
    else:
        exact_answer(arena, &p, ridge, &scaled, squares)

    out.route = p.route
    if folded:
        empty(arena, &x, scaled.rows, count)
    cdef bint stand = out.squares != NULL and not folded and p.has_squares and squares_stand(
        &p, scaled, squares, out.single
    )
    unscale(&p, scaled, x)
    if folded:
        unfold(arena, &d.fold, x, out.x)
    if out.squares == NULL:
        return stop_if_interrupted()
    cdef Source rows = p.rows
    if folded:
        rows = d.rows[0]
        rows.targets, rows.target_scale = targets, p.rows.target_scale
    if d.route & 1 << BALANCED:
        rows.weights = NULL
    if not stand:
        check(arena, &rows, out)
    for k in range(count):
        squares[k] = ldexp(squares[k], -2 * exponent_in(rows.target_scale, k))
    return stop_if_interrupted()
