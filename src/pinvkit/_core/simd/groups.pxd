# Sums by level. A level's entries in four vectors lie side by side, as one quad, so that looking
# the level up costs one cache line at any vector length.

from pinvkit._core.base.view cimport Mat, at, index, prefetch
from pinvkit._core.simd.residuals cimport Sum, plus, times, two_sum
from pinvkit._core.simd.table cimport Pair
from pinvkit._core.simd.vec cimport LANES, load, splat, store

cdef extern from * nogil:
    """
    typedef double quad __attribute__((vector_size(32), aligned(8)));
    #define quad_of(a, b, c, d) ((quad){a, b, c, d})
    """
    ctypedef double quad  # Cython takes it for a double, so + - * act on every lane
    quad quad_of(double a, double b, double c, double d)


cdef inline void add_by_level(Mat x, const int* codes, double* totals) noexcept nogil:
    """totals[codes[i]] += row i of x, which has four columns and is stored by columns."""
    cdef quad* total = <quad*>totals
    cdef index i
    for i in range(x.rows):
        total[codes[i]] += quad_of(x.p[i], x.p[x.cs + i], x.p[2 * x.cs + i], x.p[3 * x.cs + i])


cdef inline void coded_residual(const double** columns, Pair v, Mat effects, const double* y,
                                const double* weights, Mat out, Pair h) noexcept nogil:
    """r = y - N v - (the sum of the columns of `effects`), and h += N'W r, in double-double.

    `out` receives r, and the halves of W r. The rows fill whole vectors, and h has a column for
    each column of N, with a sum for each lane.
    """
    cdef index i, j
    cdef Sum r, total
    for i from 0 <= i < out.rows by LANES:
        r = Sum(load(y + i), splat(0))
        prefetch(y + out.rows + i)
        for j in range(effects.cols):
            total = two_sum(r.hi, -load(effects.p + j * effects.cs + i))
            r = Sum(total.hi, r.lo + total.lo)
        for j in range(v.hi.rows):
            r = plus(r, times(load(columns[j] + i), Sum(splat(-v.hi.p[j]), splat(-v.lo.p[j]))))
        r = two_sum(r.hi, r.lo)
        store(out.p + i, r.hi)
        if weights:
            r = times(load(weights + i), r)
        store(out.p + out.cs + i, r.hi)
        store(out.p + 2 * out.cs + i, r.lo)
    for j in range(v.hi.rows):
        total = Sum(splat(0), splat(0))
        for i from 0 <= i < out.rows by LANES:
            r = Sum(load(out.p + out.cs + i), load(out.p + 2 * out.cs + i))
            total = plus(total, times(load(columns[j] + i), r))
            prefetch(columns[j] + out.rows + i)  # the next block, while memory is idle
        total = plus(total, Sum(load(at(h.hi, 0, j)), load(at(h.lo, 0, j))))
        total = two_sum(total.hi, total.lo)
        store(at(h.hi, 0, j), total.hi)
        store(at(h.lo, 0, j), total.lo)


cdef inline void sweep_rows(index groups, const int* start, const int* levels, index width,
                            const double* weights, const double* inverse, const quad* x,
                            quad* effects, quad* out) noexcept nogil:
    cdef index g, i, f
    cdef quad effect, fitted
    for g in range(groups):
        effect = effects[g] if effects else quad_of(0, 0, 0, 0)
        if x:
            for i in range(start[g], start[g + 1]):
                fitted = x[levels[i * width]]
                for f in range(1, width):
                    fitted += x[levels[i * width + f]]
                effect -= fitted * weights[i] if weights else fitted
        effect *= inverse[g]
        if effects:
            effects[g] = effect
        if out:
            for i in range(start[g], start[g + 1]):
                fitted = effect
                if x:
                    for f in range(width):
                        fitted += x[levels[i * width + f]]
                if weights:
                    fitted *= weights[i]
                for f in range(width):
                    out[levels[i * width + f]] += fitted


cdef inline void sweep_groups(index groups, const int* start, const int* levels, index width,
                              const double* weights, const double* inverse, const double* x,
                              double* effects, double* out) noexcept nogil:
    """e <- inverse * (e - D'W F x), and then out += F'W (F x + D e), a group at a time.

    D has a column for each group of rows, and row i of F has ones at `width` levels. x, e and out
    hold quads; NULL stands for zeros, or for a result that is not wanted.
    """
    # The usual cases are spelt out, so that each is compiled with constants.
    if width == 1 and not weights:
        sweep_rows(groups, start, levels, 1, NULL, inverse, <quad*>x, <quad*>effects, <quad*>out)
    elif width == 2 and not weights:
        sweep_rows(groups, start, levels, 2, NULL, inverse, <quad*>x, <quad*>effects, <quad*>out)
    else:
        sweep_rows(groups, start, levels, width, weights, inverse, <quad*>x, <quad*>effects,
                   <quad*>out)
