"""Refuse a job that cannot fit before it starts: the system would let it run, then kill it."""

import os
import resource
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pinvkit._core.base import blas_threads

SMALL = 2**28  # bytes; a job below this is not worth the look
THREAD_BYTES = 40 * 2**20  # of address space: a stack, and the buffer of SciPy's OpenBLAS
PROCESS, GROUPS = Path("/proc/self"), Path("/sys/fs/cgroup")


def _read(path: Path) -> str:
    """Nothing, on a system that lacks the file or hides it."""
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""


def _group_limits() -> Iterator[int]:
    """The limits of this process's control group and of those around it, in cgroup v1 and v2."""
    for line in _read(PROCESS / "cgroup").splitlines():
        _, controllers, name = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root = GROUPS / controllers
        file = "memory.limit_in_bytes" if controllers else "memory.max"
        group = PurePosixPath(name.lstrip("/"))
        for folder in (group, *group.parents):
            if (setting := _read(root / folder / file).strip()).isdecimal():
                yield int(setting)


def available() -> int:
    """The bytes that this process can still take, under the tightest of its limits."""
    page = os.sysconf("SC_PAGE_SIZE")
    pages = _read(PROCESS / "statm").split() or ["0"] * 6
    mapped, resident, of_files, _, _, data = (page * int(count) for count in pages[:6])
    # The pages of files can be dropped, so only the rest count against physical memory.
    room = [min([page * os.sysconf("SC_PHYS_PAGES"), *_group_limits()]) - (resident - of_files)]
    for kind, used in [(resource.RLIMIT_AS, mapped), (resource.RLIMIT_DATA, data)]:
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            room.append(limit - used - blas_threads.allowed() * THREAD_BYTES)
    return max(0, min(room))


def require(doubles: float, rows: int, cols: int) -> None:
    """Raise MemoryError if so many more float64 numbers cannot be held."""
    if 8 * doubles > SMALL and 8 * doubles > (room := available()):
        raise MemoryError(
            f"this job on a {rows:,} x {cols:,} matrix needs about {8 * doubles / 2**30:,.1f} GiB, "
            f"but only {room / 2**30:,.1f} GiB of memory can be had"
        )
