"""The last clause of the rank rule: a target can show that what was dropped is real.

Joules or tesla beside flags look just like rounding noise, and so do two timestamps that differ by
ten seconds. So where the rule was cautious, the fit is made again under a bolder one, with every
column at unit length, and stands if it is better beyond chance.
"""

from pinvkit._core.base.arena cimport doubles, take
from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.source cimport REMOTE, Source
from pinvkit._core.base.view cimport cols_of, index, nothing
from pinvkit._core.plan cimport EVIDENCE, bold_rule, request, try_to_decompose
from pinvkit._core.rows.moments cimport Moments, moments_pass
from pinvkit._core.use.solve cimport answer_in, solve

cdef double MATERIAL = 1e-6  # the share of |y| that the extra columns must explain
cdef double CHANCE = 1e-9  # the level of the F test


cdef int beats_chance(double before, double after, index more, index spare) except -1 with gil:
    from scipy.special import fdtrc  # a slow import, which few calls need

    return after == 0 or fdtrc(more, spare, (before - after) * spare / (more * after)) < CHANCE


cdef index count_rows(Decomposition* d) noexcept nogil:
    """Those that have a weight."""
    cdef index count = d.rule.rows, i
    for i in range(d.rows.rows if d.rows.weights and d.rows.kind != REMOTE else 0):
        count -= d.rows.weights[i] == 0
    return count


cdef Decomposition* weigh_evidence(Arena* arena, Decomposition* d, Mat targets, double ridge,
                                   Answer* out) except NULL nogil:
    """Amend the answer that d gave. Return the decomposition of the highest rank now in use."""
    if not d.is_cautious:
        return d
    cdef index n = out.x.rows, count = targets.cols, k
    cdef double* before = out.squares  # the squared residuals, with no ridge
    cdef double* least_gain = doubles(arena, count)
    cdef bint* needs = <bint*>take(arena, count * sizeof(bint))
    cdef bint worth_a_try = False, any_needs = False
    cdef Answer bold = answer_in(doubles(arena, n * count), n, count, doubles(arena, count),
                                 out.single)
    cdef Source* rows = <Source*>take(arena, sizeof(Source))
    cdef Moments moments
    cdef Answer cautious
    if ridge or before == NULL:
        before = doubles(arena, count)
        cautious = answer_in(bold.x.p, n, count, before, out.single)
        solve(arena, d, targets, 0, &cautious)
    rows[0] = d.rows[0]
    rows.targets, rows.target_scale = targets, NULL
    moments_pass(arena, rows, False, &moments)
    for k in range(count):
        least_gain[k], needs[k] = MATERIAL**2 * moments.squares[k], False
        worth_a_try |= before[k] > least_gain[k]

    cdef Decomposition* other = request(arena, rows, bold_rule(d), d.method, d.purpose)
    other.transposed = d.transposed
    if worth_a_try and try_to_decompose(arena, other, nothing()) and (
        d.rank.rank < other.rank.rank < count_rows(d)
    ):
        solve(arena, other, targets, 0, &bold)
        for k in range(count):
            needs[k] = before[k] - bold.squares[k] > least_gain[k] and beats_chance(
                before[k], bold.squares[k], other.rank.rank - d.rank.rank,
                count_rows(d) - other.rank.rank
            )
            any_needs |= needs[k]
    if not any_needs:
        return d
    if ridge:
        solve(arena, other, targets, ridge, &bold)
    for k in range(count):
        if needs[k]:
            copy(cols_of(bold.x, k, 1), cols_of(out.x, k, 1))
            if out.squares:
                out.squares[k] = bold.squares[k]
    other.route |= 1 << EVIDENCE
    return other
