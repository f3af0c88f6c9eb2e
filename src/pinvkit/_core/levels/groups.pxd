from pinvkit._core.base.view cimport Mat, index

# The rows of group g are start[g] to start[g + 1]. Row i has the levels[i * width + f].
cdef struct Grouped:
    index groups, width
    index others  # the levels outside the widest factor, which are numbered from 0 here
    int* order  # the widest factor's level in each group
    int* start
    int* levels
    double* weights  # or NULL
    double* inverse  # of each group's pivot; 0 for a level that is not live

# The distinct levels in one group, and the weight of the rows at each.
cdef struct Star:
    index count
    int* levels
    double* weight  # indexed by level, and zero at all others

cdef int view_groups(object groups, object inverse, Grouped* out) except -1
cdef index first_group(Grouped* rows, index part, index parts) noexcept nogil
cdef int sweep_parts(Grouped* rows) noexcept nogil
cdef void sweep(Grouped* rows, const double* x, Mat sums, Mat effects, double* out) noexcept nogil
cdef list new_star(Star* star, index levels)
cdef void add_to_star(Star* star, int level, double weight) noexcept nogil
cdef void empty_star(Star* star) noexcept nogil
cdef double gather_star(Grouped* rows, index g, index first, index last, Star* star) noexcept nogil
