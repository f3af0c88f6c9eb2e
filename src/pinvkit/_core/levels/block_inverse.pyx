"""An approximate inverse of X'W X + ridge for X = [Z N], by eliminating the factors Z.

Regress the numeric columns on the factors: N = Z C + E. Then for a gradient g = [g_Z; g_N],

    w_N = pinv(E'W E) (g_N - C' g_Z),    w_Z = inv(Z'W Z) g_Z - C w_N.

E has few columns, so the dense code decides its rank and inverts it. Where forming
E'W E = N'W N - C' Z'W N cancels few digits, that code is given the Cholesky factor, and E is never
formed. Otherwise it is given E itself. Under a ridge, each matrix has its penalty rows below it.
"""

from libc.float cimport DBL_EPSILON
from numpy cimport ndarray

from pinvkit._core.levels.views cimport combine, inner

import numpy as np

from pinvkit._core.base.errors import NonFiniteError
from pinvkit._core.levels.complement import CLOSE, LOOSE, TIGHT, Unconverged, scaled_cholesky

# A pivot of E'W E, relative to its column's squared length, at which 11 of its digits are left.
# Under a ridge it serves refinement alone, and no standard error, so 6 digits will do.
cdef double LEAST_PIVOT = 2.0**-13, LEAST_RIDGE_PIVOT = 2.0**-30
cdef double MOST_LEFT = 1e-4  # of the factors, in a column of E; its square is the error in E'W E
cdef double LIGHT = 2.0**-40  # of the largest weight: such a row has few digits in a sum with it
# Between these lengths, no square or product of two columns overflows or loses digits to underflow.
SHORTEST, LONGEST = 2.0**-400, 2.0**400


def measure(design, columns, squares):
    """The length of each column, given sums of squares that may be out of range."""
    lengths = np.sqrt(squares)
    for j in np.flatnonzero(~((lengths > SHORTEST) & (lengths < LONGEST))):
        if columns[j] is not None and not np.isfinite(columns[j]).all():
            raise NonFiniteError
        lengths[j] = design.length(columns[j])
    return lengths


class Inverse:
    """`active` numbers the numeric columns that take part; `effects` is C', a vector for each.

    `analyse(x, y, weights, lengths)` is the dense code, for columns that had these lengths.
    `starts` has a first solution for each of the `targets`, which share the pass over the rows.
    """

    def __init__(self, design, complement, list numbers, active, penalty, list targets, analyse):
        self.complement, self.active, self.levels = complement, active, design.levels
        columns, count = [numbers[j] for j in active] + targets, len(active)
        sums, gram = design.sums(columns)
        lengths = measure(design, columns, gram.diagonal())
        if not np.isfinite(sums).all():
            raise Unconverged("the sums of a column over the levels of a factor overflow")
        sizes = lengths / np.sqrt(design.mass)
        effects = complement.solve(sums, np.empty_like(sums), TIGHT, sizes)
        self.lengths, self.target_lengths = lengths[:count], lengths[count:]
        judged = np.hypot(self.lengths, np.sqrt(penalty))

        self.analysis, self.demeaned, self.effects = None, False, effects[:count]
        if count:
            core = self.cholesky_factor(gram[:count, :count], sums, effects, penalty, judged)
            if core is not None:  # each of its rows weighs as much as its share of the data's
                weight = design.mass / count
                weights = np.full(count, weight)
                self.analysis = analyse(core / np.sqrt(weight), None, weights, judged)
            self.demeaned = core is None or self.analysis.rank < count
        if self.demeaned:
            e, weights = self.demean(design, columns, effects, penalty)
            self.analysis = analyse(e[:count].T, e[count:].T if targets else None, weights, judged)
        self.covariance = self.analysis.covariance if count else None

        self.starts = np.zeros((len(targets), self.levels + len(numbers)))
        self.starts[:, :self.levels] = effects[count:]
        self.finish(gram[count:, :count], sums[count:], self.starts)

    def cholesky_factor(self, gram, sums, effects, penalty, lengths):
        """R with R'R = E'W E; or None if too many digits cancel."""
        count = len(gram)
        if not ((lengths > SHORTEST) & (lengths < LONGEST)).all():
            return None
        left = gram + np.diag(penalty) - inner(effects[:count], sums[:count])
        floor = LEAST_RIDGE_PIVOT if self.complement.ridge else LEAST_PIVOT
        factor, order = scaled_cholesky(left, 1 / lengths, floor)
        if len(factor) < count:
            return None
        return factor[:, np.argsort(order)] * lengths

    def demean(self, design, columns, effects, penalty):
        """The columns of E, and the weights of its rows. As in Gram-Schmidt, C is found twice."""
        ridge, rows, count = self.complement.ridge, design.rows, len(penalty)
        extra = self.levels + count if ridge else 0
        e = np.zeros((len(columns), rows + extra))
        columns = [np.ones(rows) if column is None else column for column in columns]
        gradient = design.gradient([], effects, columns)[0] - ridge * effects
        low = self.complement.correct(gradient, effects, CLOSE)
        gradient, _, squares = design.gradient([], effects, columns, low, e[:, :rows])
        effects += low
        if not ridge and len(design.codes) > 1:
            self.require_demeaned(design, gradient[:count], np.sqrt(squares[:count]))
        if ridge:
            e[:, rows:rows + self.levels] = -np.sqrt(ridge) * effects
            e[:count, rows + self.levels:] = np.diag(np.sqrt(penalty))
        return e, None if design.weights is None else np.r_[design.weights, np.ones(extra)]

    def require_demeaned(self, design, gradient, lengths):
        """What a solve leaves of an absorbed column would count towards the rank.

        A further step shows how much that is, except on rows too light to show in the sums.
        """
        step = self.complement.correct(gradient, self.effects, LOOSE)
        left = np.sqrt(np.abs(inner(gradient, step).diagonal()))
        rounding = DBL_EPSILON * self.lengths
        in_doubt = left > np.maximum(rounding, MOST_LEFT * lengths)
        if design.weights is not None:
            light = design.weights.sum(where=design.weights < LIGHT * design.weights.max())
            hidden = np.sqrt(light / design.mass) * self.lengths
            in_doubt |= (rounding < lengths) & (lengths < hidden)
        if (in_doubt & (self.lengths < LONGEST)).any():
            raise Unconverged("the factors could not be taken out of the numeric columns")

    def finish(self, on_numbers, on_levels, ndarray w):
        """Complete w, which holds inv(Z'W Z) g_Z, from the two parts of g."""
        if len(w) and len(self.active):
            left = on_numbers - inner(on_levels, self.effects)
            slopes = self.covariance.times(left.T).T
            w[:, self.levels + self.active] = slopes
            combine(slopes, self.effects, w[:, :self.levels])
        return w

    def apply(self, ndarray g, sizes=None):
        """The inverse times each vector of g; `sizes` are as in Complement.solve."""
        w = self.complement.solve(g, np.zeros((len(g), g.shape[1])), TIGHT, sizes)
        return self.finish(g[:, self.levels + self.active], g[:, :self.levels], w)

    def correct(self, ndarray g, ndarray x):
        """The same, as far as a step from x needs it."""
        w = self.complement.correct(g, x, CLOSE if self.demeaned else LOOSE)
        return self.finish(g[:, self.levels + self.active], g[:, :self.levels], w)

    def rough_norm(self):
        """The norm of the inverse, leaving out what weak links between levels add to it."""
        variances = self.covariance.diagonal() if self.covariance else 0
        numbers = variances * (1 + np.square(self.effects).sum(1))
        return self.complement.diagonal.max() + numbers.sum()

    def forms(self, c):
        """diag(C M C') for this inverse M and sparse rows C, if the complement is factored."""
        on_levels = c[:, :self.levels]
        forms = self.complement.forms(on_levels)
        if self.covariance:
            left = c[:, self.levels + self.active].toarray() - on_levels @ self.effects.T
            forms += self.covariance.variances(left)
        return forms
