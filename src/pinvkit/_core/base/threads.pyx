"""A job: its scratch memory, its threads, and its ear for Ctrl-C.

Threads start at a job's first parallel loop and end with the job. None outlives a call, so nothing
spins between calls and a forked child inherits no pool.
"""

from cpython.exc cimport PyErr_CheckSignals
from posix.mman cimport MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_READ, PROT_WRITE, mmap, munmap
from posix.resource cimport RLIM_INFINITY, RLIMIT_AS, RLIMIT_DATA, getrlimit, rlimit
from posix.time cimport clock_gettime, timespec
from posix.unistd cimport usleep

from pinvkit._core.base.arena cimport release
from pinvkit._core.base.blas_threads cimport allowed, hold, let_go
from pinvkit._core.base.tuning cimport tuning

cdef extern from "pthread.h" nogil:
    int pthread_create(pthread_t*, void*, void* (*)(void*) noexcept nogil, void*)

cdef extern from "sched.h" nogil:
    int sched_yield()

cdef extern from * nogil:
    """
    #include <time.h>
    #ifndef CLOCK_MONOTONIC_COARSE
    #define CLOCK_MONOTONIC_COARSE CLOCK_MONOTONIC
    #endif
    static _Thread_local void *this_team;
    static _Thread_local int this_seat;
    #define shared_read(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
    #define shared_write(p, value) __atomic_store_n(p, value, __ATOMIC_RELEASE)
    """
    int QUICK_CLOCK "CLOCK_MONOTONIC_COARSE"
    void* this_team
    int this_seat
    index shared_read(void* p)
    void shared_write(void* p, index value)
    index shared_add "__sync_add_and_fetch"(void* p, index value)
    bint shared_swap "__sync_bool_compare_and_swap"(index* p, index old, index new)

cdef extern from * nogil:
    """
    #ifdef __linux__
    static void send_elsewhere(pthread_t thread) {
        cpu_set_t all, others;
        if (sched_getaffinity(0, sizeof all, &all)) return;
        others = all;
        CPU_CLR(sched_getcpu(), &others);
        if (!pthread_setaffinity_np(thread, sizeof all, &others))
            pthread_setaffinity_np(thread, sizeof all, &all);
    }
    #define is_running(thread) (pthread_tryjoin_np(thread, NULL) == EBUSY)
    #else
    #define send_elsewhere(thread)
    #define is_running(thread) (pthread_join(thread, NULL), 0)
    #endif
    """
    # Linux often queues a new thread behind the one that made it, though another CPU is idle.
    void send_elsewhere(pthread_t thread)
    bint is_running(pthread_t thread)  # if not, it has been joined

cdef double POLL_SECONDS = 0.05
cdef int EAGER_WAITS = 20000  # about 10 ms of yielding, before a waiting thread starts to nap
cdef size_t THREAD_ROOM = 160 << 20  # a stack, and the largest buffer of any OpenBLAS: 128 MiB


cdef class Job:
    """The context of one call. `work` is its rough number of multiply-adds."""

    def __cinit__(self, double work):
        self.large = work >= tuning.job_work

    def __enter__(self):
        if self.large:
            self.team.size = max(1, min(allowed(), MOST_THREADS))
            self.team.capped = is_capped(RLIMIT_AS) or is_capped(RLIMIT_DATA)
            self.team.job = <void*>self
            self.team.next_poll = now() + POLL_SECONDS
            self.outer = <Team*>this_team
            join_team(&self.team, 0)
            self.ticket = hold(False)
        return self

    def __exit__(self, kind, value, traceback):
        if self.large:
            with nogil:
                disband(&self.team)
            join_team(self.outer, 0)
            let_go(False, self.ticket)
        release(&self.arena)
        if self.error is not None:
            raise self.error from None


cdef void join_team(Team* team, int seat) noexcept nogil:
    global this_team, this_seat
    this_team, this_seat = team, seat


cdef double now() noexcept nogil:
    cdef timespec time
    clock_gettime(QUICK_CLOCK, &time)
    return time.tv_sec + 1e-9 * time.tv_nsec


cdef void hear_signals(Team* team) noexcept with gil:
    try:
        PyErr_CheckSignals()
    except BaseException as error:
        (<Job>team.job).error = error
        shared_write(&team.stopped, True)


cdef bint interrupted() noexcept nogil:
    """Whether a signal handler has raised. Kernels then return early, and the job raises."""
    cdef Team* team = <Team*>this_team
    if team == NULL:
        return False
    if this_seat == 0 and not team.stopped and now() > team.next_poll:
        hear_signals(team)
        team.next_poll = now() + POLL_SECONDS
    return shared_read(&team.stopped)


cdef int abandon() except -1 with gil:
    raise KeyboardInterrupt


cdef int stop_if_interrupted() except -1 nogil:
    """Drivers call this before they act on a kernel's result."""
    return abandon() if interrupted() else 0


cdef bint is_capped(int resource) noexcept nogil:
    cdef rlimit limit
    return getrlimit(resource, &limit) == 0 and limit.rlim_cur != RLIM_INFINITY


cdef bint has_room(Team* team) noexcept nogil:
    """Whether a limit on the address space leaves each thread its stack and its BLAS buffer."""
    if not team.capped:
        return True
    cdef size_t size = team.size * THREAD_ROOM
    cdef void* probe = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0)
    return probe != MAP_FAILED and munmap(probe, size) == 0


cdef bint may_call_blas() noexcept nogil:
    """Whether BLAS may be called. It also needs room: OpenBLAS waits for ever for a buffer."""
    return this_team != NULL and has_room(<Team*>this_team)


cdef int threads_for(double work) noexcept nogil:
    """The threads that so many multiply-adds can keep busy: one, inside a parallel loop."""
    if work < 2 * tuning.task_work:
        return 1
    cdef Team* team = <Team*>this_team
    if team == NULL or this_seat or team.busy:
        return 1
    return <int>min(team.size, work / tuning.task_work)


cdef int pause(int waits) noexcept nogil:
    """Wait once more, and return the new count."""
    if waits < EAGER_WAITS:
        sched_yield()
    else:
        usleep(50)
    return min(waits + 1, EAGER_WAITS)


cdef void disband(Team* team) noexcept nogil:
    """Waking from a sleep in pthread_join would take longer than the threads need to end."""
    cdef int waits = 0, i
    shared_write(&team.closing, True)
    for i in range(team.started):
        while is_running(team.threads[i]):
            waits = pause(waits)


cdef bint run_one(Team* team, int seat) noexcept nogil:
    """Run a piece if one is waiting."""
    cdef index ticket = shared_read(&team.taken)
    if ticket >= shared_read(&team.issued):
        return False
    if seat < shared_read(&team.allowed) and shared_swap(&team.taken, ticket, ticket + 1):
        if not interrupted():
            team.task(team.context, ticket - team.first, seat)
        shared_add(&team.done, 1)
    return True


cdef void* serve(void* argument) noexcept nogil:
    cdef Team* team = <Team*>argument
    cdef int waits = 0
    join_team(team, <int>shared_add(&team.seated, 1))
    while not shared_read(&team.closing):
        waits = 0 if run_one(team, this_seat) else pause(waits)
    return NULL


cdef void parallel_for(index pieces, int threads, Task task, void* context) noexcept nogil:
    """Run every piece, on the seats below `threads`, which comes from threads_for."""
    cdef index piece
    cdef int waits = 0
    if threads == 1 or pieces == 1:
        for piece in range(pieces):
            if not interrupted():
                task(context, piece, 0)
        return
    cdef Team* team = <Team*>this_team
    team.task, team.context, team.first, team.busy = task, context, team.issued, True
    shared_write(&team.allowed, threads)
    shared_write(&team.issued, team.first + pieces)
    while team.started + 1 < min(threads, pieces) and has_room(team):
        if pthread_create(&team.threads[team.started], NULL, serve, team):
            break  # the threads that we have take the pieces
        send_elsewhere(team.threads[team.started])
        team.started += 1
    while shared_read(&team.done) < team.issued:
        if not run_one(team, 0):
            interrupted()
            waits = pause(waits)
    team.busy = False
