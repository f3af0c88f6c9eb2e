"""The orthogonal route from the rows to a generalised inverse; and what follows any route."""

from libc.math cimport INFINITY, fabs, ldexp

from pinvkit._core.base.arena cimport doubles, empty
from pinvkit._core.base.matrix cimport column_norms, scale_columns
from pinvkit._core.base.powers cimport power_of_two
from pinvkit._core.base.source cimport REMOTE, load_weighted
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport T, by_rows, cols_of, get, index, upper
from pinvkit._core.drivers.dependencies cimport Basis, favour_long_columns
from pinvkit._core.drivers.least_norm cimport prepare_least_norm, shorten
from pinvkit._core.drivers.passes cimport TRIANGLE, ask_remote
from pinvkit._core.drivers.rank cimport reveal
from pinvkit._core.drivers.steps cimport magnification, refine_dependencies, refinement_rate
from pinvkit._core.drivers.sampled_qr cimport sampled_qr
from pinvkit._core.drivers.scaling cimport choose_scaling, rescale
from pinvkit._core.factor.svd cimport Svd, small_svd
from pinvkit._core.factor.tsqr cimport AUTO, GOLUB_REINSCH, reduce

cdef double UNRESOLVED = 1e9  # rounding in K, magnified this much, would show in a fit


cdef bint is_near_square(Source* source) noexcept nogil:
    return 2 * source.rows < 3 * source.cols


cdef bint shows_dependency(Mat r, const double* lengths) noexcept nogil:
    cdef index j
    for j in range(r.rows):
        if fabs(get(r, j, j)) <= 1e-13 * lengths[j]:
            return True
    return False


cdef int reduce_rows(Arena* arena, Reduced* p, Method method, Mat store) except -1 nogil:
    """Set the core, not yet scaled, and choose the scaling.

    The core is R, except for wide input and Golub-Reinsch, where it is the matrix itself. So it is
    for "auto" on a singular, nearly square matrix, where pivoting R would only add a second Q.
    On tall dense rows, "auto" first tries sampled_qr, whose core is square.
    """
    cdef Source* source = p.source
    cdef index n = source.cols, width = n + source.targets.cols
    cdef bint for_auto_q = method == AUTO and store.p != NULL
    cdef double* lengths = doubles(arena, width)
    cdef Mat r
    p.factored = AS_IT_STANDS if method == GOLUB_REINSCH or source.rows < n else BY_TREE
    while True:
        if source.kind == REMOTE:
            r = by_rows(ask_remote(arena, source, TRIANGLE, NULL, n * n), n, n)
        elif p.factored == AS_IT_STANDS:
            empty(arena, &r, source.rows, width)
            load_weighted(source, 0, r)
        elif for_auto_q and sampled_qr(arena, source, store, &p.w2, &r):
            p.factored = BY_SAMPLE
        else:
            p.factored = BY_TREE
            reduce(arena, &p.tree, source, method, store, &r)
        column_norms(r, lengths)
        if rescale(arena, source, &p.rule, lengths):  # true once at most
            continue
        if not (p.factored == BY_TREE and for_auto_q and is_near_square(source)
                and shows_dependency(r, lengths)):
            break
        p.factored = AS_IT_STANDS
    p.core = upper(cols_of(r, 0, n)) if p.factored == BY_TREE else cols_of(r, 0, n)
    p.targets = cols_of(r, n, width - n)
    return choose_scaling(arena, source, &p.rule, lengths, &p.scaling)


cdef int by_orthogonal(Arena* arena, Reduced* p, Method method, Mat store) except -1 nogil:
    """Reduce the rows by the method's kernel, and reveal the rank."""
    reduce_rows(arena, p, method, store)
    scale_columns(p.core, p.scaling.factor, p.core)
    reveal(arena, p.source, &p.rule, &p.scaling, p.core, method, &p.inverse)
    p.rate = refinement_rate(p.inverse.gain)
    return stop_if_interrupted()


cdef bint can_be_exact(Reduced* p) noexcept nogil:
    """Past this gain, well beyond what is promised, refining the dependencies is wasted work."""
    return p.inverse.gain < 1e11


cdef int take_least_norm(Arena* arena, Reduced* p) except -1 nogil:
    """Turn the generalised inverse into the Moore-Penrose one."""
    cdef Basis* given = &p.inverse.basis
    cdef Basis basis = given[0]
    if basis.nullity and not (basis.exact or p.rule.as_given):
        favour_long_columns(arena, &basis, p.scaling.unit)
        if can_be_exact(p) and magnification(&basis, p.scaling.unit) > UNRESOLVED:
            refine_dependencies(arena, p.source, &p.scaling, given, p.rate, INFINITY, True)
            basis = given[0]
    prepare_least_norm(arena, &basis, p.scaling.unit, p.inverse.gain * p.inverse.largest, &p.least)
    return shorten(arena, &p.least, p.inverse.w)


cdef int in_user_units(Arena* arena, Reduced* p, Mat w, Mat* out) except -1 nogil:
    """A copy of scaled weights, in the user's units."""
    cdef double* factor = doubles(arena, w.rows)
    cdef index j
    for j in range(w.rows):
        factor[j] = power_of_two(p.scaling.exponent[j])
    empty(arena, out, w.rows, w.cols)
    scale_columns(T(w), factor, T(out[0]))
    out.shape = w.shape
    return 0


cdef int singular_values(Arena* arena, Reduced* p, Method method, double* out) except -1 nogil:
    """The singular values of the matrix as given, after by_orthogonal."""
    cdef index n = p.core.cols, j
    cdef double* factor = doubles(arena, n)
    cdef Svd svd
    for j in range(n):  # back to a common scale; the exponent of a zero column lies below it
        factor[j] = power_of_two(min(p.scaling.common - p.scaling.exponent[j], 0))
    scale_columns(p.core, factor, p.core)
    small_svd(arena, p.core, method, False, &svd)
    for j in range(n):
        out[j] = ldexp(svd.s[j], -p.scaling.common)
    return 0
