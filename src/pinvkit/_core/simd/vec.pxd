# A vector of LANES doubles. Cython takes it for a double, so + - * / act on every lane.

from pinvkit._core.base.view cimport index

cdef extern from "vec.h" nogil:
    enum: LANES
    ctypedef double vec
    vec load "vec_load"(const double* p)
    void store "vec_store"(double* p, vec v)
    vec splat "vec_splat"(double x)
    double lane "vec_lane"(vec v, index i)
    vec above "vec_above"(vec x, vec y, vec yes, vec no)  # yes where x > y, else no
    vec evens "vec_evens"(vec x, vec y)  # lanes 0, 2, ... of x followed by y
    vec odds "vec_odds"(vec x, vec y)
    vec root "vec_sqrt"(vec x)
    vec fused "vec_fma"(vec a, vec b, vec c)  # a b + c, rounded once
    vec mul_add "vec_mul_add"(vec a, vec b, vec c)  # a b + c, the fastest way
    unsigned int nonzero_bits "vec_nonzero"(vec x)
    int lowest_bit "__builtin_ctzll"(unsigned long long bits)
    void prefetch_far "vec_prefetch_far"(const void* p)  # to the level-2 cache


cdef inline double lane_sum(vec v) noexcept nogil:
    cdef double total = lane(v, 0) + lane(v, 1)
    cdef int i
    for i in range(2, LANES, 2):
        total += lane(v, i) + lane(v, i + 1)
    return total
