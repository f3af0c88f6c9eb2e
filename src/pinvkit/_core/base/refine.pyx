"""Iterative refinement: the one loop behind every exact answer.

    repeat:  g = X'(y - X x) - penalty x,   from the rows themselves, or from their exact X'X
             x = x + inv(X'X + penalty) g,  with whatever inverse a factorisation gives

With x and g in double-double, each step leaves a fixed share of the error, until x is exact. The
error in the fit, |X (x - x*)|, is about sqrt(g' step). A step stands only if it makes that smaller,
so refinement never leaves an answer worse than it found it. Only the last step is taken unmeasured,
when a bound shows that it reaches the tolerance.

A square system of full rank needs no normal equations: g = y - X x, and the step is inv(X) g.
"""

from libc.math cimport INFINITY, fabs, sqrt
from libc.string cimport memset

from pinvkit._core.base.arena cimport doubles, empty, rewind, take
from pinvkit._core.base.double_double cimport Long, add_to_entry, columns_of, entry, times
from pinvkit._core.base.matrix cimport copy, norm, weighted_norm
from pinvkit._core.base.threads cimport stop_if_interrupted
from pinvkit._core.base.view cimport cols_of, get, index

cdef int MOST_STEPS = 40  # steps that halve the error gain twelve digits in so many

cdef struct Target:
    double error  # in the fit, before the last step
    bint done, exact


cdef inline double length(Equations* equations, Mat x) noexcept nogil:
    return weighted_norm(x, equations.unit) if equations.unit else norm(x)


cdef double inner_product(Mat a, Mat b, const double* weight) noexcept nogil:
    cdef double total = 0
    cdef index i
    for i in range(a.rows):
        total += get(a, i, 0) * (weight[i] if weight else 1) * get(b, i, 0)
    return total


cdef void move(Pair x, Mat step, double sign) noexcept nogil:
    cdef index i
    for i in range(step.rows):
        add_to_entry(x, i, 0, Long(sign * get(step, i, 0), 0))


cdef void advance(Equations* equations, Target* target, Pair x, Mat gradient, Mat step, Mat last,
                  double found, double* squares) noexcept nogil:
    """Take the step for one target, or take back the last one. `found` is |y - X x|^2 at x."""
    cdef const double* penalty = equations.penalty
    cdef double error = length(equations, step) if equations.is_square else sqrt(
        fabs(inner_product(gradient, step, NULL))
    )
    if not error < target.error:
        if target.error < INFINITY:
            move(x, last, -1)
        else:
            squares[0] = found
        target.done = True
        return
    cdef double moved = error * equations.inverse_norm
    if equations.inverse_norm == 0:
        moved = length(equations, step)
    target.exact = equations.rate * moved <= equations.tolerance * length(equations, x.hi)
    target.done = target.exact or error > 0.5 * target.error
    squares[0] = found
    if target.exact:  # |r - X step|^2, where X'r = g + penalty x
        found -= error * error
        if penalty:
            found -= 2 * inner_product(step, x.hi, penalty) + inner_product(step, step, penalty)
        squares[0] = max(found, 0)
    if target.exact or not target.done:
        move(x, step, 1)
        copy(step, last)
    target.error = error


cdef int refine(Arena* arena, Equations* equations, Pair x, double* squares) except -1 nogil:
    """Improve x, and set the sums of squared residuals. Return whether all met the tolerance.

    A target stops short of it once its error has ceased to halve.
    """
    cdef index n = x.hi.rows, count = x.hi.cols, left = count, exact = 0, i, k
    cdef Target* targets = <Target*>memset(take(arena, count * sizeof(Target)), 0,
                                           count * sizeof(Target))
    cdef double* found = doubles(arena, count)
    cdef Pair gradient
    cdef Mat step, last
    empty(arena, &step, n, count)
    empty(arena, &last, n, count)
    cdef Arena start = arena[0]
    for k in range(count):
        targets[k].error = INFINITY
    for _ in range(MOST_STEPS):
        equations.gradient(arena, equations.context, x, &gradient, found)
        for k in range(count if equations.penalty else 0):
            for i in range(n):
                add_to_entry(gradient, i, k, times(Long(-equations.penalty[i], 0), entry(x, i, k)))
        equations.inverse(arena, equations.context, gradient.hi, step)
        stop_if_interrupted()
        for k in range(count):
            if not targets[k].done:
                advance(equations, targets + k, columns_of(x, k, 1), cols_of(gradient.hi, k, 1),
                        cols_of(step, k, 1), cols_of(last, k, 1), found[k], squares + k)
                left -= targets[k].done
                exact += targets[k].exact
        rewind(arena, &start)
        if left == 0:
            break
    return exact == count
