"""The plan: every choice of route from the rows to a decomposition, and the thresholds behind it.

    reduce the rows  ->  reveal the rank  ->  prepare the least norm

The reductions form a ladder, from the cheapest. Each is taken only if it proves accurate enough,
and each rung that stands is recorded in the route. A named method reduces the rows in its own way
only. docs/architecture.md defines the terms, and plan.pxd the fields.

    one-hot:    eliminate the widest factor, in levels/, before this ladder is reached
    symmetric:  Cholesky of the matrix itself
    wide:       fold it, by a decomposition of its transpose
    tall:       the Gram matrix; Cholesky QR from a sample; the tall QR
    any shape:  the matrix as its own core
"""

from libc.float cimport DBL_EPSILON
from libc.limits cimport INT_MIN
from libc.math cimport INFINITY, sqrt

from pinvkit._core.base.algebra cimport duplicate, product, reciprocals, rows_scaled
from pinvkit._core.base.arena cimport doubles, empty, indices, rewind, take
from pinvkit._core.base.estimate cimport SHORTFALL, estimate_norm
from pinvkit._core.base.matrix cimport gather_columns, largest_entry, norm, scale_columns
from pinvkit._core.base.packing cimport choose_packing, forget_packed_rows, unread
from pinvkit._core.base.powers cimport exponent_of, power_of_two
from pinvkit._core.base.source cimport REMOTE, SPARSE, source_of
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.tuning cimport tuning
from pinvkit._core.base.view cimport by_columns, by_rows, index, nothing
from pinvkit._core.factor.pivoted_qr cimport Pivots
from pinvkit._core.factor.tsqr cimport AUTO, CHOLESKY, GOLUB_REINSCH, HOUSEHOLDER, JACOBI
from pinvkit._core.rank.complete cimport complete_decomposition
from pinvkit._core.rank.dependencies cimport (
    Basis, core_of, null_length, refine_dependencies, refinement_rate,
)
from pinvkit._core.rank.least_norm cimport (
    SMALL_K, are_alike, favour_long_columns, is_spoilt, magnification, prepare_least_norm, shorten,
)
from pinvkit._core.rank.reveal cimport (
    BY_COMPLEX_SVD, BY_INVERSE, BY_PIVOTS, BY_SVD, COUNT_ONLY, INVERSE, INVERSE_AND_BASIS, Wanted,
    by_inverse, coordinates, count_signal, drops_only_noise, from_basis, is_clear, reveal,
    start_rank, sure_pivots,
)
from pinvkit._core.rank.rule cimport (
    AS_GIVEN, CAUTIOUS, NOISE, UNIT_LENGTH, Cut, as_given, count_zeroed, cut_at, look_closer,
    rounding_cut, share_ratio, user_units,
)
from pinvkit._core.reduce.cholesky_qr cimport from_gram, from_sample, second_pass, take_sample
from pinvkit._core.reduce.gram cimport factor_gram, gram_matrix, measure_dependencies
from pinvkit._core.reduce.orthogonal cimport reduce_rows
from pinvkit._core.reduce.reduction cimport DEFINITE, FOLDED, GRAM, ITSELF, SEMIDEFINITE, TREE
from pinvkit._core.reduce.symmetric cimport (
    Balanced, balance, effect_of_complement, factor_semidefinite, invert_definite, is_graded,
    restore_complement,
)
from pinvkit._core.reduce.wide cimport (
    BY_Q, BY_V, BY_V_EXACTLY, Folding, find_long_columns, fold_columns,
)
from pinvkit._core.rows.residuals cimport exact_gram_pass

from pinvkit._core.base import memory
from pinvkit._core.base.errors import IllConditionedError

# Bounds on |inv(R)| for columns of unit length, which is within a few times of the condition.
# From the Gram matrix, a refinement step leaves 32 epsilon times its square: 2e-3 at this bound.
cdef double GRAM_SOLVES = 5e5
cdef double GRAM_INVERTS = 1e5  # up to this, a second pass makes its pseudo-inverse as good as QR's
# One pass errs by about |inv(R)| / |R|, in units of condition x epsilon. 100 are promised.
cdef double ONE_PASS = 12
cdef double ONE_PASS_ROUNDED = 50  # the same, where rounded dependencies add |inv(R)|^2 epsilon / 2
cdef double SCHUR_ROUNDINGS = 75  # the same, for pivoted Cholesky of a singular symmetric matrix
cdef double SURE_GRAM = 1e6  # up to this, pivoted QR would choose the Gram matrix's pivots too
cdef double SURE_SYMMETRIC = 1e4  # and this leaves a symmetric matrix's far above the cut
cdef double REFINABLE = 1e11  # past this, far beyond the promised digits, K is left as it is
cdef double FOLD_EXACT = 300  # up to this, S'V is orthonormal to 13 digits after a second pass
cdef double FOLD_ONE_PASS = 6  # and up to this, without one
cdef double FOLD_PLAIN = 10  # plain double errs by its square, so up to this a fit has 13 digits
cdef double FOLD_BY_GRAM = 1e8  # and up to this, S S' in double-double can stand for S

# Ahead of the ladder, the Python layer looks for a wide factor, for levels/ to eliminate.
WIDE_FACTOR = 256  # levels; with fewer, the Gram matrix is cheap to form and to factor
SEARCHED_SIDE = 1024  # a matrix with a shorter side is solved in about the time of the search

cdef index ROWS_A_COLUMN = 100  # with fewer, a pass over packed rows costs less than one over X'X
cdef index FEW_ROWS = 512  # with fewer, the cut is so near rounding that a solver needs Q itself
cdef index FEW_COLUMNS = 12  # with so few, a wasted Gram matrix costs less than a wasted QR
cdef index FEW_DEPENDENCIES = 16  # so many are exchanged and refined with no second thought
# Shares of the singular values that a Gram matrix can see.
cdef double PIVOTING_PAYS = 0.25  # up to this, pivoted QR leaves an SVD little to do
cdef double MAY_BE_FULL = 0.65  # below this, a steady decay would pass the cut
cdef index COLUMNS_A_TARGET = 4  # with more, forming inv(X) costs more than it saves
cdef double QUICK_RATE = 1e-2  # of refinement; nearer to 1, only the normal equations guard the fit
cdef double NEAR_CUT = 4  # the Gram matrix may drop nothing within this ratio of the cut
cdef double ALIKE = 4  # scalings within this ratio of each other count as the same
cdef double BLUR = 32  # and within this, they could add only what is as faint as the cut itself
cdef double LIKE_COLUMNS = 1024  # a wide matrix whose lengths are within this is cut as given
cdef double WIDE_COPIES = 24  # of a wide matrix that is taken as it stands, at the peak
cdef int EVERY_COLUMN = 2000  # an exponent beyond that of any double
cdef double STIFF = 1e12  # a ratio of weights that can hide a term of a dependency
# Rounding in K, magnified this much, would cost a solver its twelfth digit, or show in a fit.
cdef double SOLVER_MAGNIFICATION = 500
cdef double FIT_MAGNIFICATION = 1e9
cdef double K_ACCURACY = 1e-14  # K is refined until its magnified error is below this,
cdef double K_LIMIT = 1e-30  # or double-double can do no better
cdef double EXACT = 1e-3 * DBL_EPSILON  # rounded data cannot hold a dependency this closely


cdef Decomposition* request(Arena* arena, Source* rows, Rule rule, Method method,
                            Purpose purpose) except NULL nogil:
    cdef Decomposition* d = <Decomposition*>take(arena, sizeof(Decomposition))
    d.rows, d.transposed, d.rule, d.method, d.purpose = rows, NULL, rule, method, purpose
    d.needs_basis = purpose >= SOLVE
    return d


cdef inline Source* kept(Arena* arena, Source source) except NULL nogil:
    cdef Source* place = <Source*>take(arena, sizeof(Source))
    place[0] = source
    return place


cdef inline void record(Decomposition* d, Step step, bint taken) noexcept nogil:
    d.route |= <unsigned int>(taken != 0) << step


cdef int refuse_cholesky() except -1 with gil:
    raise IllConditionedError(
        "method='cholesky' squares the condition number, which is above 1e6 here: some columns "
        "are nearly dependent, but not exactly. Use method='householder' or method='auto'."
    )


cdef int decompose(Arena* arena, Decomposition* d, Mat store) except -1 nogil:
    """To INVERT, give a store: contiguous, stored by rows, with the longer side as its rows."""
    return 0 if try_to_decompose(arena, d, store) else refuse_cholesky()


cdef int try_to_decompose(Arena* arena, Decomposition* d, Mat store) except -1 nogil:
    """The ladder. Return False only if the method is Cholesky, and it cannot be accurate."""
    d.route, d.inner, d.small, d.unweighted = 0, NULL, NULL, NULL
    d.is_cautious = d.is_shortest = d.one_pass = False
    d.outlook = Outlook(BY_INVERSE, Pivots(NULL, 0))
    d.reduction.store = store
    d.reduction.exact_gram.hi = d.reduction.moments.cross.hi = nothing()
    if by_symmetry(arena, d):
        return True
    if d.rows.rows < d.rows.cols:
        if d.transposed and by_folding(arena, d):
            return True
        if not as_it_stands(arena, d):
            return False
    elif d.method == CHOLESKY:
        if not by_gram(arena, d):
            return False
    elif d.method != AUTO or not by_gram(arena, d):
        by_qr(arena, d)
    if d.purpose >= INVERT:
        choose_norm(arena, d)
    stop_if_interrupted()
    return True


# The rungs

cdef int by_symmetry(Arena* arena, Decomposition* d) except -1 nogil:
    cdef Balanced a
    cdef double condition
    cdef Basis* basis = &d.rank.basis
    cdef index n = d.rows.cols
    if (d.transposed == NULL or d.rows.kind == REMOTE or d.rows.weights
            or d.rule.rank >= 0 or d.rule.scaling == UNIT_LENGTH or d.rule.inherited
            or not balance(arena, d.rows, &d.rule, &d.columns, &a)):
        return False
    if d.method != AUTO:
        if is_graded(a.given) and invert_definite(arena, &a, &d.rule, &d.reduction, &condition):
            balance_rows(arena, d, a.roots.factor)
        return False
    if invert_definite(arena, &a, &d.rule, &d.reduction, &condition):
        start_rank(1, &d.rank)
        d.rank.rank = basis.rank = n
        basis.nullity, basis.order, basis.rate = 0, indices(arena, n), refinement_rate(condition)
        basis.k.hi = basis.k.lo = by_columns(NULL, n, 0)
        if d.purpose >= SOLVE:  # X inv(X) is orthonormal, so the inverse serves as W
            empty(arena, &d.reduction.core, n, n)
            scale_columns(a.given, d.columns.factor, d.reduction.core)
            rows_scaled(arena, reciprocals(arena, n, d.columns.factor), d.reduction.inverse,
                        &d.rank.w)
            basis.r, basis.w = d.reduction.core, d.rank.w
            d.rank.inverse_norm = basis.inverse_norm = estimate_norm(arena, d.rank.w)
        record(d, SYMMETRIC, True)
        choose_norm(arena, d)
        return True
    if d.rule.has_cutoff:
        d.outlook.way = BY_SVD  # which is fastest while the matrix is still symmetric
    if d.rule.epsilon > DBL_EPSILON or (d.rule.has_cutoff and (d.purpose > INVERT
                                                               or is_graded(a.given))):
        return False
    if not factor_semidefinite(arena, &a, &d.rule, &d.rank):
        if basis.inverse_norm**2 > REFINABLE and not d.rule.has_cutoff:
            d.outlook = Outlook(BY_PIVOTS,
                                sure_pivots(basis, 0 if is_graded(a.given) else SURE_SYMMETRIC))
        return False
    d.rule.rank = d.rank.rank  # every purpose gets this rank, by whatever rung
    if d.purpose > INVERT:
        return False
    d.columns, d.reduction.form = a.roots, SEMIDEFINITE
    d.route = 1 << SYMMETRIC | 1 << PIVOTED_CHOLESKY
    if d.purpose != INVERT:
        return True
    choose_norm(arena, d)
    shorten(arena, &d.least, d.rank.w)
    d.is_shortest = True
    if not effect_of_complement(arena, &a, &d.rank) <= SCHUR_ROUNDINGS:
        if is_graded(a.given):  # in the user's units, first order may not be enough
            d.route, d.is_shortest = 0, False
            return False
        restore_complement(arena, &a, &d.rank)
    return True


cdef int balance_rows(Arena* arena, Decomposition* d, const double* factor) except -1 nogil:
    """For a named method, scale a definite matrix's rows by weights, which keep its inverse."""
    cdef index n = d.rows.rows, j
    cdef double* weights = doubles(arena, n)
    for j in range(n):
        weights[j] = factor[j] ** 2
    if d.purpose in (INVERT, FIT):
        d.rows.weights = weights
        record(d, BALANCED, True)
    d.rule = known_rank(d, n)
    return 0


cdef inline bint is_near_square(Source* rows) noexcept nogil:
    return 2 * rows.rows < 3 * rows.cols


cdef int gram_is_promising(Arena* arena, Decomposition* d) except -1 nogil:
    """Look at a sample of dense rows, so that an ill-conditioned matrix goes straight to QR."""
    cdef Source sample
    cdef Rule rule = d.rule
    if d.outlook.way != BY_INVERSE:
        return False
    choose_packing(arena, d.rows)
    if (d.purpose == INVERT and not d.rows.packs and d.rows.cols > FEW_COLUMNS
            and is_near_square(d.rows) and d.rule.rtol < 1 / (SHORTFALL * GRAM_SOLVES)):
        return False  # one pass would seldom do
    if not take_sample(arena, d.rows, &sample):
        return True
    rule.scaling = UNIT_LENGTH
    gram_matrix(arena, &sample, &rule, False, &d.columns, &d.reduction)
    factor_gram(arena, d.reduction.moments.gram.hi, &d.rank)
    return gram_will_do(d, SHORTFALL)


cdef bint gram_will_do(Decomposition* d, double slack) noexcept nogil:
    """For a dense pseudo-inverse of full rank, QR is faster than two passes."""
    cdef Basis* basis = &d.rank.basis
    if d.purpose != INVERT:
        return basis.inverse_norm <= GRAM_SOLVES
    if d.rows.packs or basis.nullity:
        return basis.inverse_norm <= GRAM_INVERTS
    return basis.inverse_norm <= slack * ONE_PASS * d.rank.largest


cdef inline bint hands_on(Decomposition* d) noexcept nogil:
    """Whether pivoted QR will start from the Gram matrix's pivots, which no target then changes."""
    cdef Source* rows = d.rows
    return (is_near_square(rows) and rows.rows * rows.cols > tuning.pivoted_size
            and not rows.packs and rows.kind != REMOTE and d.rule.epsilon <= DBL_EPSILON)


cdef Outlook outlook_after_gram(Decomposition* d, bint settled) noexcept nogil:
    """If this rung fails, it has still counted the singular values above about 1e-7."""
    cdef double share = <double>d.rank.basis.rank / d.rows.cols
    cdef Outlook outlook = Outlook(BY_INVERSE if share > MAY_BE_FULL else BY_PIVOTS,
                                   Pivots(NULL, 0))
    if d.rule.has_cutoff and not settled and share > PIVOTING_PAYS:
        outlook.way = BY_SVD
    if hands_on(d):
        outlook.pivots = sure_pivots(&d.rank.basis, SURE_GRAM)
    return outlook


cdef int by_gram(Arena* arena, Decomposition* d) except -1 nogil:
    """Form X'X, and split the columns into independent B and dependent F by pivoted Cholesky.

    That stands if B is well conditioned, all that is kept is clear of the cut (`settled`), and
    X_F - X_B K is below it. It is `only_noise` if it is rounding at any scaling of the columns.
    method="cholesky" has no other rung, so where B is not settled it makes a second pass instead.
    """
    cdef bint named = d.method == CHOLESKY
    cdef Basis* basis = &d.rank.basis
    cdef Rule* rule = &d.rule
    cdef Cut cut
    if not (named or gram_is_promising(arena, d)):
        return False
    gram_matrix(arena, d.rows, rule, d.purpose >= SOLVE
                and d.rows.rows >= ROWS_A_COLUMN * d.rows.cols, &d.columns, &d.reduction)
    factor_gram(arena, d.reduction.moments.gram.hi, &d.rank)
    cdef double largest = d.rank.largest, margin = 1 if named else NEAR_CUT
    cdef bint settled = is_clear(arena, rule, &d.columns, basis, largest)
    if not named:
        d.outlook = outlook_after_gram(d, settled)
    if not (named or (gram_will_do(d, 1) and rule.rank in (-1, basis.rank))):
        return False
    if not settled and look_closer(arena, d.rows, rule, &d.columns):  # whole numbers have no noise
        settled = is_clear(arena, rule, &d.columns, basis, largest)
    if not (settled or named):
        return False
    # Find K. Among columns of zeros and ones, it is rounded to whole numbers and proved exact.
    measure_dependencies(arena, d.rows, &d.columns, &d.reduction, basis)
    cdef bint only_noise = drops_only_noise(basis, rounding_cut(rule) * largest / margin, NULL)
    if rule.has_cutoff:
        cut_at(arena, rule, &d.columns, NOISE, 0.5, &cut)
        settled &= drops_only_noise(basis, cut.value / margin, cut.inverse)
        if not (only_noise or (named and drops_only_noise(basis, cut.value, cut.inverse))):
            return False
    elif not only_noise:
        look_closer(arena, d.rows, rule, &d.columns)
        cut_at(arena, rule, &d.columns, NOISE, largest, &cut)
        if not drops_only_noise(basis, cut.value / margin, cut.inverse):
            return False
        settled &= named or share_ratio(&d.columns, NULL) <= ALIKE  # or B may hold a noisy column
    if not (settled or named):
        return False
    d.route |= 1 << GRAM_MATRIX | 1 << PIVOTED_CHOLESKY
    record(d, COUNTING, basis.exact)
    if settled or basis.rank == 0:
        d.one_pass = only_noise and basis.inverse_norm <= ONE_PASS * largest
        d.one_pass &= basis.exact or not (rule.has_cutoff and basis.nullity)  # to match an SVD
        note_caution(d, only_noise)
        from_basis(arena, &d.rank)
        return True
    record(d, SECOND_PASS, True)
    if not from_gram(arena, d.rows, &d.columns, basis, &d.reduction):
        return False
    apply_rule(arena, d, CHOLESKY)
    return True


cdef int by_triangle(Arena* arena, Decomposition* d) except -1 nogil:
    """QR with no pivoting, which stands if inv(R) shows that the rank is full."""
    cdef Arena start = arena[0]
    cdef Source before = d.rows[0]
    if d.outlook.way != BY_INVERSE or d.rule.rank not in (-1, d.rows.cols):
        return False
    reduce_rows(arena, d.rows, &d.rule, TREE, AUTO, False, &d.columns, &d.reduction)
    if by_inverse(arena, d.reduction.core, &d.rule, &d.columns, &d.rank):
        d.route |= 1 << TALL_QR | 1 << TRIANGLE
        return True
    d.rows[0] = before  # without any scale, whose memory is about to go
    forget_packed_rows(d.rows)
    rewind(arena, &start)
    return False


cdef int by_qr(Arena* arena, Decomposition* d) except -1 nogil:
    """X = Q R, and R is the core. A matrix that is nearly square, or short, is its own core.

    Two shortcuts come first. They stand only with a gap: near the cut the last bits decide the
    rank, so there all purposes must take the same steps. Only a pseudo-inverse keeps a tall Q.
    """
    cdef bint is_short = is_near_square(d.rows) or d.rows.rows < FEW_ROWS
    cdef bint itself = d.method == GOLUB_REINSCH or (
        d.method == AUTO and d.rows.kind != REMOTE and is_short
    )
    cdef unsigned int route = d.route
    if d.method == AUTO and d.purpose == INVERT and from_sample(arena, d.rows, &d.rule, &d.columns,
                                                                &d.reduction):
        apply_rule(arena, d, AUTO)
        if d.rank.gap:
            d.route |= 1 << SAMPLE | 1 << SECOND_PASS
            return 0
        d.route = route
    if d.method == AUTO and itself:
        if not inverse_pays(d.rows, d.rows.targets.cols) and by_triangle(arena, d):
            return 0
        if d.outlook.pivots.order == NULL and d.outlook.way == BY_INVERSE and hands_on(d):
            gram_matrix(arena, d.rows, &d.rule, False, &d.columns, &d.reduction)  # it was skipped
            factor_gram(arena, d.reduction.moments.gram.hi, &d.rank)
            d.outlook = outlook_after_gram(d, True)
        if d.outlook.way == BY_SVD and d.rows.paired:
            d.outlook.way = BY_COMPLEX_SVD
            record(d, COMPLEX, True)
    reduce_rows(arena, d.rows, &d.rule, ITSELF if itself else TREE, d.method, d.purpose == FIT,
                &d.columns, &d.reduction)
    record(d, TALL_QR, not itself)
    return apply_rule(arena, d, d.method)


cdef int allow_dense(Source* rows, double copies) except -1 with gil:
    memory.require(copies * rows.rows * rows.cols, rows.rows, rows.cols)
    return 0


cdef int as_it_stands(Arena* arena, Decomposition* d) except -1 nogil:
    """A wide matrix. A method that needs a tall one runs on the columns that pivoting chooses."""
    cdef bint direct = d.method in (AUTO, HOUSEHOLDER, JACOBI, GOLUB_REINSCH)
    cdef index m = d.rows.rows
    cdef Mat chosen, store = nothing()
    allow_dense(d.rows, WIDE_COPIES)
    reduce_rows(arena, d.rows, &d.rule, ITSELF, AUTO, d.purpose == FIT, &d.columns, &d.reduction)
    apply_rule(arena, d, d.method if direct else AUTO)
    if direct or d.rank.s or d.rank.rank == 0 or d.purpose not in (INVERT, FIT):
        return True
    empty(arena, &chosen, m, d.rank.rank)
    gather_columns(d.reduction.core, d.rank.basis.order, chosen)
    d.inner = request(arena, kept(arena, source_of(chosen)), known_rank(d, chosen.cols), d.method,
                      d.purpose)
    d.inner.rows.targets = d.reduction.targets
    if d.purpose == INVERT:
        store = by_rows(doubles(arena, m * chosen.cols), m, chosen.cols)
    record(d, INDEPENDENT_COLUMNS, True)
    return try_to_decompose(arena, d.inner, store)


cdef Rule known_rank(Decomposition* d, index rank) noexcept nogil:
    """The rule for a matrix that the plan has made, of float64 columns that all count."""
    cdef Rule rule = d.rule
    rule.scaling, rule.rank, rule.has_cutoff, rule.free_first = UNIT_LENGTH, rank, False, False
    rule.epsilon, rule.epsilons, rule.inherited = DBL_EPSILON, NULL, NULL
    return rule


cdef int by_folding(Arena* arena, Decomposition* d) except -1 nogil:
    cdef Fold* fold = &d.fold
    cdef Rule rule = d.rule
    if rule.rank >= 0 or rule.inherited:
        return False
    if rule.has_cutoff and (d.rows.weights or d.purpose == DESCRIBE):
        return False
    if not find_long_columns(arena, d.transposed, rule.has_cutoff, rule.scaling == CAUTIOUS, fold):
        return False
    # With no long columns and no weights, pinv(A) is the transpose of pinv(A').
    cdef bint direct = fold.count == 0 and d.rows.weights == NULL
    cdef Purpose purpose = SPAN if not direct or d.purpose in (FIT, SOLVE) else (
        INVERT if d.purpose == INVERT else COUNT
    )
    rule.scaling, rule.epsilons, rule.free_first = AS_GIVEN, NULL, False
    rule.rows, rule.cols = rule.cols, rule.rows
    cdef Decomposition* inner = request(arena, &fold.bulk, rule, d.method, purpose)
    if not try_to_decompose(arena, inner, d.reduction.store if purpose == INVERT else nothing()):
        return False
    cdef index r = inner.rank.rank
    cdef double condition = inner.rank.inverse_norm * inner.rank.largest
    if fold.spread > LIKE_COLUMNS:  # the rank as given is the rule's only if it is beyond doubt
        if not (inner.rank.gap and drops_only_noise(&inner.rank.basis,
                                                    rounding_cut(&rule) / fold.spread, NULL)):
            return False
    elif fold.count and not inner.rank.gap:
        return False
    d.rank = inner.rank
    cdef bint accurate = (
        fold.spread <= LIKE_COLUMNS or d.purpose == SOLVE or condition <= FOLD_EXACT
    )
    if purpose == SPAN:
        if fold.bulk.scale or r == 0:
            d.rule.rank = r if direct and not rule.has_cutoff else -1
            return False
        accurate &= decompose_small(arena, d, inner, direct)
    if d.purpose == DESCRIBE or not (accurate or d.purpose == COUNT):
        d.rule.rank, d.small = d.rank.rank, NULL
        return False
    d.inner, d.reduction.form = inner, FOLDED
    d.route = 1 << TRANSPOSE | inner.route | (d.small.route if d.small and not direct else 0)
    record(d, LONG_COLUMNS, fold.count > 0)
    record(d, EXPLICIT_Q, d.small != NULL and fold.form == BY_Q)
    d.is_cautious = d.rule.scaling == CAUTIOUS and fold.has_tiny and d.rank.rank < d.rows.rows
    return True


cdef Folding choose_folding(Decomposition* d, Decomposition* inner, double condition,
                            bint direct) noexcept nogil:
    if condition <= (FOLD_EXACT if d.purpose == INVERT else FOLD_PLAIN):
        return BY_V
    if not direct or inner.rank.gap or d.fold.bulk.packs or d.rows.kind == SPARSE:
        return BY_V_EXACTLY
    return BY_Q  # with no gap there are no 12 digits to reach


cdef int decompose_small(Arena* arena, Decomposition* d, Decomposition* inner,
                         bint direct) except -1 nogil:
    """Fold, and decompose [T, L]. Return whether its answers will be as accurate as promised."""
    cdef Fold* fold = &d.fold
    cdef double condition = inner.rank.inverse_norm * inner.rank.largest
    cdef Mat v = inner.rank.w, core = nothing(), r2, w2, store = nothing()
    fold.form, fold.gram.hi = choose_folding(d, inner, condition, direct), nothing()
    if fold.form == BY_Q:
        allow_dense(d.rows, 1)
    cdef bint core_serves = fold.form == BY_V or (
        fold.form == BY_V_EXACTLY and d.purpose != FIT and condition <= FOLD_EXACT
    )
    if core_serves:
        reduced_core(arena, inner, &core)
        duplicate(arena, core, &core)
        scale_columns(core, reciprocals(arena, core.cols, inner.columns.factor), core)
    cdef bint one_pass = condition <= FOLD_ONE_PASS or (d.purpose == INVERT and inner.one_pass)
    if inner.reduction.form == GRAM and not one_pass and v.cols:
        if second_pass(arena, &fold.bulk, inner.columns.factor, v, 0, nothing(), &r2, &w2):
            product(arena, v, w2, &v)
            if core_serves:
                product(arena, r2, core, &core)
    rows_scaled(arena, inner.columns.factor, v, &fold.v)
    fold.is_consistent = direct and v.cols == v.rows
    if (fold.is_consistent and fold.form == BY_V_EXACTLY and condition <= FOLD_BY_GRAM
            and d.purpose == SOLVE and (not core_serves or 2 * d.rows.targets.cols >= v.rows)):
        exact_gram_pass(arena, &fold.bulk, &fold.gram)
    fold_columns(arena, fold, core)

    cdef Source* rows = kept(arena, source_of(fold.small))
    rows.targets, rows.weights, rows.mass = d.rows.targets, d.rows.weights, d.rows.mass
    d.small = request(arena, rows, known_rank(d, v.cols if direct else -1), d.method,
                      COUNT if d.purpose == DESCRIBE else d.purpose)
    if fold.count:
        d.small.rule.scaling, d.small.rule.epsilon = d.rule.scaling, d.rule.epsilon
    if d.purpose == INVERT:
        store = by_rows(doubles(arena, rows.rows * rows.cols), max(rows.rows, rows.cols),
                        min(rows.rows, rows.cols))
    decompose(arena, d.small, store)
    d.rank = d.small.rank
    # Where the fit leaves a choice, the norm makes it. That of z is the user's only if Q'Q = I.
    return not rows.scale and (d.purpose != SOLVE or d.rank.rank == rows.cols or core_serves)


# The rank

cdef void note_caution(Decomposition* d, bint only_noise) noexcept nogil:
    """`only_noise` is whether the dependencies hold among columns of unit length too."""
    record(d, ZERO_COLUMNS, not d.rule.has_cutoff and count_zeroed(&d.columns))
    d.is_cautious = d.rule.scaling == CAUTIOUS and (
        count_zeroed(&d.columns) or (not only_noise and share_ratio(&d.columns, NULL) > BLUR)
    )


cdef int apply_rule(Arena* arena, Decomposition* d, Method method) except -1 nogil:
    """The rank rule on the core R. W is inv(R) if that is small, or else from pivoted QR or an SVD.

    With no gap, the core is cut as given, unless that would lose plain signal.
    """
    cdef Wanted wanted = COUNT_ONLY if d.purpose == COUNT else (
        INVERSE_AND_BASIS if d.needs_basis else INVERSE
    )
    cdef Rule* rule = &d.rule
    cdef Mat core = d.reduction.core
    cdef Columns given
    cdef Rank other
    reveal(arena, core, rule, &d.columns, method, wanted, d.outlook, &d.rank)
    if not rule.has_cutoff:
        if not is_settled(d) and look_closer(arena, d.rows, rule, &d.columns):
            reveal(arena, core, rule, &d.columns, method, wanted, d.outlook, &d.rank)
        if not d.rank.gap and rule.scaling == CAUTIOUS:
            as_given(arena, &d.columns, &given)
            if share_ratio(&d.columns, &given) <= ALIKE:
                record(d, UNSCALED, True)
            elif rule.rank < 0:
                reveal(arena, core, rule, &given, method, wanted, d.outlook, &other)
                if other.rank >= count_signal(arena, rule, &d.columns, &d.rank):
                    d.rank, d.rank.gap, d.columns = other, False, given
                    record(d, UNSCALED, True)
        note_caution(d, d.rank.rank == core.cols or is_settled(d))
        d.is_cautious |= rule.scaling == CAUTIOUS and only_just_dropped(d)
        record(d, NO_GAP, not d.rank.gap)
    record(d, SVD if d.rank.s else PIVOTED_QR if d.rank.q.v.p else TRIANGLE, True)
    return stop_if_interrupted()


cdef inline bint is_settled(Decomposition* d) noexcept nogil:
    """Whether any scaling of the columns that the rule might choose would give this rank."""
    return d.rank.gap and drops_only_noise(&d.rank.basis, rounding_cut(&d.rule) * d.rank.largest,
                                           NULL)


cdef bint only_just_dropped(Decomposition* d) noexcept nogil:
    """Whether a dependency is so near the cut that an unscaled SVD might keep it."""
    return d.rank.basis.order != NULL and is_settled(d) and not drops_only_noise(
        &d.rank.basis, rounding_cut(&d.rule) * d.rank.largest / NEAR_CUT, NULL
    )


cdef Rule bold_rule(Decomposition* d) noexcept nogil:
    """The rule that keeps all that a target could show to be real."""
    cdef Rule rule = d.rule
    rule.scaling, rule.rank = UNIT_LENGTH, -1
    if only_just_dropped(d):
        rule.strictness /= NEAR_CUT
    return rule


cdef int reduced_core(Arena* arena, Decomposition* d, Mat* out) except -1 nogil:
    """The rank x n matrix U'C, which W inverts. It is only to be read."""
    if d.reduction.form == GRAM:
        return core_of(arena, &d.rank.basis, out)
    return coordinates(arena, &d.rank, d.reduction.core, out)


# The least norm

cdef int make_exact(Arena* arena, Decomposition* d, Basis* basis) except -1 nogil:
    """Refine the dependencies in double-double, where the user's units magnify their rounding."""
    cdef double factor = magnification(basis, d.unit)
    cdef double tolerance = min(max(K_ACCURACY / factor, K_LIMIT), EXACT / 10)
    cdef index j
    # With no rows to spare, any column is an exact combination of B, which tells a reader nothing.
    cdef bint for_digits = d.purpose == SOLVE or (d.purpose == DESCRIBE and (
        basis.rank < d.rows.rows or d.rows.targets.cols > 0 or d.rows.weights != NULL
    ))
    if basis.inverse_norm > REFINABLE or not factor > (
        SOLVER_MAGNIFICATION if for_digits else FIT_MAGNIFICATION
    ):
        return 0
    if basis.nullity > FEW_DEPENDENCIES:  # it cannot help those that are rounded, so try one first
        refine_dependencies(arena, d.rows, &d.columns, basis, 1, tolerance)
        if basis.residual[0] > EXACT * null_length(basis, 0):
            return 0
    refine_dependencies(arena, d.rows, &d.columns, basis, basis.nullity, tolerance)
    basis.exact = True
    for j in range(basis.nullity):
        basis.exact &= basis.residual[j] <= EXACT * null_length(basis, j)
    record(d, EXACT_DEPENDENCIES, True)
    return 0


cdef int spoils_the_fit(Arena* arena, Decomposition* d) except -1 nogil:
    """Whether the shortest weights cancel so far that their rounding shows in the fit."""
    cdef Basis* basis = &d.least.given
    cdef double noise = d.rule.epsilon / 4, least = INFINITY, most = 0
    cdef index j
    cdef Mat w
    for j in range(d.columns.count):
        most = max(most, d.least.unit[j])
        if j or not d.rule.free_first:
            least = min(least, d.least.unit[j])
    for j in range(basis.nullity):
        noise = max(noise, basis.residual[j] / null_length(basis, j))
    if not is_spoilt(noise * d.rank.inverse_norm * d.columns.count * most / least, 0):
        return False
    duplicate(arena, d.rank.w, &w)
    shorten(arena, &d.least, w)
    return is_spoilt(noise * norm(w), noise * norm(d.rank.w))


cdef int borrow_dependencies(Arena* arena, Decomposition* d) except -1 nogil:
    """Weights do not change the dependencies, so stiff ones are left out to find them."""
    cdef index m = d.rows.rows, j
    cdef const double* weights = d.rows.weights
    cdef double least = INFINITY
    if weights == NULL or d.rows.kind == REMOTE or d.rule.has_cutoff or d.rule.inherited:
        return False
    for j in range(m):
        least = min(least, weights[j] or INFINITY)
    if largest_entry(by_columns(<double*>weights, m, 1)) <= STIFF * least:
        return False
    cdef double* counted = doubles(arena, m + d.rows.cols)
    cdef Decomposition* other = request(arena, kept(arena, unread(d.rows)), d.rule, AUTO, DESCRIBE)
    for j in range(m):
        counted[j] = weights[j] != 0
    other.rows.weights, other.rows.mass = counted, m
    decompose(arena, other, nothing())
    if other.rank.rank != d.rank.rank:
        return False
    for j in range(d.rows.cols):
        counted[m + j] = power_of_two(d.columns.exponent[j] - other.columns.exponent[j])
    d.least, d.unweighted = other.least, other
    d.least.to_given = counted + m
    d.route |= 1 << UNWEIGHTED | other.route & (1 << LEAST_NORM | 1 << SCALED_NORM)
    return True


cdef bint completing_pays(Decomposition* d) noexcept nogil:
    """For a pseudo-inverse, a second QR costs less than mending the rounding of a large K."""
    cdef Basis* basis = &d.rank.basis
    return (d.purpose == INVERT and d.rank.kept.p != NULL and d.rank.gap and d.inner == NULL
            and 2 * basis.nullity >= basis.rank and norm(basis.k.hi) >= SMALL_K
            and are_alike(d.columns.count, d.unit))


cdef int choose_norm(Arena* arena, Decomposition* d) except -1 nogil:
    """Prepare the projection that takes an answer to the least norm, in the user's units.

    If that would spoil the fit, the long columns are scaled down for it, and failing that the short
    ones up. A `free` first column is an intercept, which the norm leaves out.
    """
    cdef Basis basis = d.rank.basis
    cdef bint gap = d.rank.gap, free = d.rule.free_first
    cdef index n = d.columns.count, j
    cdef Mat w
    cdef double* unit = user_units(arena, &d.columns, INT_MIN)
    d.unit = unit
    d.is_shortest = d.rank.rank in (0, n) or (
        d.rank.s != NULL and (d.rule.has_cutoff or not gap) and not free
    )
    if basis.order == NULL or (basis.nullity and gap and borrow_dependencies(arena, d)):
        return 0
    if completing_pays(d):
        d.is_shortest = True
        record(d, COMPLETE, True)
        return complete_decomposition(arena, &d.rank, unit)
    if not (gap or d.rule.scaling == AS_GIVEN or d.route & 1 << UNSCALED):
        unit = doubles(arena, n)
        for j in range(n):
            unit[j] = 1 / (d.columns.share[j] or 1)
        record(d, SCALED_NORM, basis.nullity > 0)
    elif gap and basis.nullity and basis.rank and not basis.exact:  # counting has not proved K
        if min(basis.rank, basis.nullity) > FEW_DEPENDENCIES:
            favour_long_columns(arena, &basis, unit)
        if d.reduction.form != SEMIDEFINITE:
            make_exact(arena, d, &basis)
    prepare_least_norm(arena, &basis, unit, gap, free, &d.least)
    if d.rank.rank in (0, n):
        return 0
    for j in range(2):
        if d.rule.has_cutoff or not gap or not spoils_the_fit(arena, d):
            break
        unit = user_units(arena, &d.columns, EVERY_COLUMN if j else -exponent_of(sqrt(d.rows.mass)))
        prepare_least_norm(arena, &d.rank.basis, unit, gap, free, &d.least)
        record(d, SCALED_NORM, True)
    d.least.fit_first = d.purpose <= FIT or (d.rows.kind == REMOTE and d.rows.weights != NULL)
    record(d, LEAST_NORM, not d.route & 1 << SCALED_NORM)
    if d.one_pass and not basis.exact and d.purpose > FIT:
        d.one_pass = False  # not worth a closer look, as a pseudo-inverse may never be asked for
    elif d.one_pass and not basis.exact:
        duplicate(arena, d.rank.w, &w)
        shorten(arena, &d.least, w)
        d.one_pass = basis.inverse_norm**2 <= ONE_PASS_ROUNDED * estimate_norm(arena, w) * (
            d.rank.largest)
    return 0


# Many targets

cdef bint inverse_pays(Source* rows, index targets) noexcept nogil:
    return (rows.rows == rows.cols <= COLUMNS_A_TARGET * targets and not rows.weights
            and rows.kind != REMOTE)


cdef bint solves_by_inverse(Decomposition* d, index targets) noexcept nogil:
    """With inv(X) at hand, a step takes one exact product and one plain, and not two of each."""
    cdef Source* rows = d.rows
    if d.reduction.form == DEFINITE:
        return True
    return (inverse_pays(rows, targets) and d.reduction.form in (GRAM, ITSELF)
            and d.rank.rank == rows.cols and d.rank.basis.rate <= QUICK_RATE)


cdef bint solves_by_gram(Decomposition* d, index targets) noexcept nogil:
    """An exact X'X costs as much as a step for n targets, and spares each target its steps."""
    cdef Source* rows = d.rows
    return (targets >= 2 * rows.cols and rows.rows >= 4 * rows.cols and not rows.packs
            and rows.kind != REMOTE)
