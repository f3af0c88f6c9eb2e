# A vector of LANES doubles. Cython takes it for a double, so + - * / act on every lane.

from pinvkit._core.base.view cimport index

cdef extern from "vec.h" nogil:
    enum: LANES
    ctypedef double vec
    vec load "vec_load"(const double* p)
    void store "vec_store"(double* p, vec v)
    vec splat "vec_splat"(double x)
    vec held "vec_held"(vec v)  # v itself, kept in a register
    double lane "vec_lane"(vec v, index i)
    vec above "vec_above"(vec x, vec y, vec yes, vec no)  # yes where x > y, else no
    vec evens "vec_evens"(vec x, vec y)  # lanes 0, 2, ... of x followed by y
    vec odds "vec_odds"(vec x, vec y)
    vec ramp "vec_ramp"()  # 0, 1, 2, ...
    vec root "vec_sqrt"(vec x)
    vec fused "vec_fma"(vec a, vec b, vec c)  # a b + c, rounded once
    vec mul_add "vec_mul_add"(vec a, vec b, vec c)  # a b + c, the fastest way
    unsigned int nonzero_bits "vec_nonzero"(vec x)
    int lowest_bit "__builtin_ctzll"(unsigned long long bits)
    void prefetch_far "vec_prefetch_far"(const void* p)  # to the level-2 cache


cdef inline vec pair_sums(vec x, vec y) noexcept nogil:
    """The sums of neighbouring lanes of x, followed by those of y."""
    return evens(x, y) + odds(x, y)


cdef inline double lane_sum(vec v) noexcept nogil:
    for _ in range(1 + LANES // 4):
        v = pair_sums(v, v)
    return lane(v, 0)


cdef inline void lane_sums(vec* v, int count, double* out) noexcept nogil:
    """lane_sum of each of the vectors, which are overwritten. `out` is padded to whole vectors."""
    cdef int i
    for _ in range(1 + LANES // 4):
        for i in range((count + 1) // 2):
            v[i] = pair_sums(v[2 * i], v[min(2 * i + 1, count - 1)])
        count = (count + 1) // 2
    for i in range(count):
        store(out + i * LANES, v[i])
