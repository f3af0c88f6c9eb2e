"""From a first solution to the exact least-norm one, through the shared refinement loop."""

from libc.float cimport DBL_EPSILON
from numpy cimport ndarray

from pinvkit._core.base.arena cimport Arena
from pinvkit._core.base.matrix cimport copy
from pinvkit._core.base.refine cimport Equations, refine
from pinvkit._core.base.threads cimport Job
from pinvkit._core.base.view cimport Mat
from pinvkit._core.levels.views cimport as_columns, inner, reals
from pinvkit._core.rank.least_norm cimport is_spoilt
from pinvkit._core.simd.table cimport Pair

import numpy as np

from pinvkit._core.levels.complement import Unconverged

cdef double TOLERANCE = 1e-13  # a digit more than is promised
# The share of the error that a step is taken to leave, until two steps show it. A first step that
# is short enough to pass shows that the same inverse gave ten digits at once. An iteration that
# gains four digits in the residual may gain fewer in the error.
cdef double DIRECT_RATE = 2.0**-10, ITERATIVE_RATE = 2.0**-7


cdef class Problem:
    cdef object design, numbers, inverse, null, targets
    cdef ndarray x, low, gradient, gradient_low, step
    cdef Equations equations
    cdef bint dense  # whether the null vectors with numeric columns count


cdef int exact_gradient(Arena* arena, void* context, Pair x, Pair* gradient,
                        double* squares) except -1 with gil:
    cdef Problem p = <Problem>context
    p.gradient, p.gradient_low, found = p.design.gradient(p.numbers, p.x, p.targets, p.low)
    gradient[0] = Pair(as_columns(p.gradient), as_columns(p.gradient_low))
    for k, value in enumerate(found):
        squares[k] = value
    return 0


cdef int projected_inverse(Arena* arena, void* context, Mat gradient, Mat step) except -1 with gil:
    """Pi M Pi' g, which keeps x among the least-norm solutions."""
    cdef Problem p = <Problem>context
    consistent = p.null.project_gradient(p.gradient, False) if p.dense else p.gradient
    last, p.step = p.step, shortest(p.null, p.inverse.correct(consistent, p.x), p.dense, p.dense)
    copy(as_columns(p.step), step)
    if last is not None:
        new, old = np.abs(p.step).max(1), np.abs(last).max(1)
        shares = np.divide(new, old, out=np.ones(len(new)), where=new < old)
        p.equations.rate = max(p.equations.rate, shares.max())
    return 0


cdef ndarray shortest(null, ndarray x, bint dense, bint twice):
    """A second projection removes what rounding left in the first."""
    return null.project(null.project(x, dense) if twice else x, dense)


def fit(Job job, design, list numbers, inverse, null, list targets, ndarray start, lengths,
        penalty, rounding):
    """The weights, as a vector for each target, and the sums of squared residuals.

    `lengths` are those of the targets. `rounding` is how far the fit moves, for each unit of a
    numeric column's weight, when the weight and the column are rounded.
    """
    cdef Problem p = Problem()
    p.design, p.numbers, p.inverse, p.null, p.targets = design, numbers, inverse, null, targets
    p.dense = len(null.dense) > 0
    p.x = shortest(null, start.copy() if p.dense else start, True, True)
    p.low = np.zeros_like(start)
    if p.dense:  # the least norm may call for large weights that cancel; the fit comes first
        before, after = [(np.abs(x[:, design.levels:]) * rounding).sum(1) for x in (start, p.x)]
        if any([is_spoilt(a / y, b / y) for a, b, y in zip(after, before, lengths) if y]):
            p.x, p.dense = shortest(null, start, False, True), False

    squares = np.zeros(len(targets))
    rate = DIRECT_RATE if inverse.complement.is_factored else ITERATIVE_RATE
    p.equations = Equations(
        context=<void*>p, gradient=exact_gradient, inverse=projected_inverse,
        penalty=reals(penalty), unit=NULL, tolerance=TOLERANCE, rate=rate, inverse_norm=0,
        is_square=False,
    )
    cdef Pair x_halves = Pair(as_columns(p.x), as_columns(p.low))
    cdef double* found = reals(squares)
    cdef bint exact
    with nogil:
        exact = refine(&job.arena, &p.equations, x_halves, found)
    # Weights that are only rounding noise, or past the promised condition, cannot all settle.
    # They stand if the fit has: its error is about sqrt(g' step).
    if not exact:
        errors = np.sqrt(np.abs(inner(p.gradient, p.step).diagonal()))
        if not (errors <= DBL_EPSILON * lengths).all():
            raise Unconverged("refining the weights of the levels did not reach 12 digits")
    if inverse.demeaned:  # rounding the weights may have moved the residual
        squares = design.gradient(numbers, p.x, targets)[2]
    return p.x, squares
