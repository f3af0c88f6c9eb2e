# cython: boundscheck=False
"""One epoch of stochastic gradient descent on |Z v - y|^2. pinvkit._sgd prepares the rows."""

from pinvkit._core.base.threads cimport Job, interrupted
from pinvkit._core.base.view cimport index

cdef index POLL_ROWS = 256  # between two looks for Ctrl-C, each of which reads the clock


def epoch(rows, const double[::1] y, const double[::1] step, const index[::1] order,
          double first_rate, double last_rate, double[::1] v):
    """Update v by the Compressed rows, in `order`. The rate falls evenly, first to last."""
    cdef const index[::1] start = rows.starts
    cdef const int[::1] column = rows.columns
    cdef const double[::1] z = rows.values
    cdef index visits = order.shape[0], t, i, a
    cdef double slope = (last_rate - first_rate) / max(visits, 1), residual, move
    cdef Job job = Job(2.0 * visits * z.shape[0] / y.shape[0])
    with job, nogil:
        for t in range(visits):
            if t % POLL_ROWS == 0 and interrupted():
                break
            # v <- v + rate step_i (y_i - z_i'v) z_i
            i = order[t]
            residual = y[i]
            for a in range(start[i], start[i + 1]):
                residual -= z[a] * v[column[a]]
            move = (first_rate + slope * t) * step[i] * residual
            for a in range(start[i], start[i + 1]):
                v[column[a]] += move * z[a]
