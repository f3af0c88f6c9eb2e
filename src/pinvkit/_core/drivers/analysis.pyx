"""The solvers' route to the rank, to exact dependencies, and to W with W W' = pinv(X'X)."""

from libc.math cimport INFINITY

from pinvkit._core.base.matrix cimport norm
from pinvkit._core.base.source cimport Source
from pinvkit._core.base.view cimport Mat, cols_of, nothing
from pinvkit._core.drivers.dependencies cimport Basis, favour_long_columns
from pinvkit._core.drivers.gram_route cimport confirm_gram, factor_gram, preview, refuse_cholesky
from pinvkit._core.drivers.rank cimport Inverse, clears, cut_for
from pinvkit._core.drivers.steps cimport refine_dependencies, refinement_rate
from pinvkit._core.drivers.routes cimport by_orthogonal, can_be_exact, take_least_norm
from pinvkit._core.factor.tsqr cimport CHOLESKY


cdef int analyse(Arena* arena, Reduced* p, Method method, double most_gain) except -1 nogil:
    """Take the Gram route up to a gain of most_gain, and otherwise the orthogonal one."""
    cdef Source* source = p.source
    cdef Mat targets = source.targets
    cdef bint done = False
    cdef Inverse sample
    cdef Basis* basis = &p.inverse.basis
    cdef double rate
    p.moments.gram = p.moments.exact.hi = nothing()
    if source.rows >= source.cols and not (preview(arena, p, &sample) and sample.gain > most_gain):
        factor_gram(arena, p)
        if p.inverse.gain <= most_gain and clears(
            &p.inverse, cut_for(source, &p.rule, &p.scaling, p.inverse.largest)
        ):
            done = confirm_gram(arena, p, True)
        source.targets = cols_of(targets, 0, 0)  # the moments hold what is needed of them
    if not done:
        if method == CHOLESKY:
            refuse_cholesky()
        by_orthogonal(arena, p, method, nothing())
    source.targets = targets
    if not done and can_be_exact(p):
        if source.rows < source.cols:  # which spares most exchanges, as they are dear here
            favour_long_columns(arena, basis, p.scaling.unit)
        rate = max(p.rate, refinement_rate(norm(basis.w))) if basis.nullity else p.rate
        refine_dependencies(arena, source, &p.scaling, basis, rate, INFINITY, True)
    return take_least_norm(arena, p)
