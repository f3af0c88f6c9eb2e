"""How many threads a call may use, and a hold that keeps OpenBLAS to one thread in the meantime.

pinvkit's own threads call BLAS, so a threaded BLAS would oversubscribe the cores. OpenBLAS has one
limit for the whole process: concurrent calls count their holds, and the last restores the limit.
A hold is taken and ended under the GIL with no Python code, so no signal handler, thread or fork
can come between its steps.

A job holds only the OpenBLAS that it calls. NumPy's wheels bring a second one. threadpoolctl sets
both alike, so the second is a witness of what other threads have asked for during a hold.
"""

from libc.limits cimport INT_MAX

import os

from pinvkit._core.base import blas_libraries

cdef extern from *:
    """
    static _Thread_local int solo_depth;
    """
    int solo_depth  # of OneThread, in this thread

ctypedef int (*Getter)() noexcept nogil
ctypedef void (*Setter)(int) noexcept nogil

cdef enum:
    MOST_LIBRARIES = 8

cdef struct Library:
    Getter get
    Setter set
    bint is_called
    int holds
    int saved, witnessed  # its limit and the witness's, when the first hold began
    bint raced  # another thread changed the limit during a hold, and may later put back our 1

cdef Library libraries[MOST_LIBRARIES]
cdef int count = 0
cdef list other_libraries = None  # threadpoolctl's controllers of those that are not held
cdef long forks = 0


cdef int find_libraries() except -1:
    global count, other_libraries
    held, others = blas_libraries.find()
    rest = list(others.lib_controllers)
    if other_libraries is None:  # unless another thread came first
        for getter, setter, is_called in held[:MOST_LIBRARIES]:
            libraries[count].get = <Getter><size_t>getter
            libraries[count].set = <Setter><size_t>setter
            libraries[count].is_called = is_called
            count += 1
        other_libraries = rest
    return 0


cdef int witness() noexcept:
    """The limit of an OpenBLAS that no job holds, or 0 if there is none."""
    cdef int i
    for i in range(count):
        if not libraries[i].is_called:
            return libraries[i].saved if libraries[i].holds else libraries[i].get()
    return 0


cdef int limit_of(Library* library) noexcept:
    """The limit that the user has set, as opposed to the 1 of a hold."""
    cdef int now = library.get()
    if now != 1 or not (library.holds or library.raced):
        return now
    cdef int seen = witness() if library.is_called else 0
    if library.holds and seen == library.witnessed:
        return library.saved
    return seen or 1


cpdef int allowed() except -1:
    """The tightest limit among the BLAS libraries, which follow threadpoolctl and the shell."""
    cdef int i, least = INT_MAX
    if other_libraries is None:
        find_libraries()
    if solo_depth:
        return 1
    for i in range(count):
        least = min(least, limit_of(&libraries[i]))
    for controller in other_libraries:
        least = min(least, <int>(controller.num_threads or INT_MAX))
    return blas_libraries.threads_of_the_process() if least == INT_MAX else max(least, 1)


cdef long hold(bint every) noexcept:
    """Hold the OpenBLAS that we call, or every one. Call allowed() first, which finds them."""
    cdef int i
    cdef Library* library
    for i in range(count):
        library = &libraries[i]
        if every or library.is_called:
            if not library.holds:
                library.saved = limit_of(library)
                library.witnessed = witness() if library.is_called else 0
                if library.get() != 1:
                    library.set(1)
                elif library.saved != 1:  # the 1 that a race left behind, which let_go now mends
                    library.raced = False
            library.holds += 1
    return forks


cdef void restore(Library* library) noexcept:
    cdef int limit = limit_of(library), now = library.get()
    library.raced |= now != 1 or limit != library.saved
    library.holds = 0
    if limit != now:
        library.set(limit)


cdef void let_go(bint every, long ticket) noexcept:
    """End the hold that gave this ticket, unless a fork has ended it."""
    cdef int i
    for i in range(count if ticket == forks else 0):
        if every or libraries[i].is_called:
            if libraries[i].holds == 1:
                restore(&libraries[i])
            else:
                libraries[i].holds -= 1


def _after_fork():
    """The threads that held the limits do not exist in a forked child."""
    global forks
    cdef int i
    forks += 1
    for i in range(count):
        if libraries[i].holds:
            restore(&libraries[i])


os.register_at_fork(after_in_child=_after_fork)


cdef class OneThread:
    """A context in which this thread's jobs, and every OpenBLAS, run on one thread."""

    cdef long ticket

    def __enter__(self):
        global solo_depth
        allowed()
        self.ticket = hold(True)
        solo_depth += 1

    def __exit__(self, kind, value, traceback):
        global solo_depth
        solo_depth -= 1
        let_go(True, self.ticket)
