"""Refuse a job that cannot fit before it starts: the system would let it run, then kill it."""

import os
import resource
from pathlib import Path

SMALL = 2**28  # bytes; a job below this is not worth the look
CONTAINER_LIMITS = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"]


def limit() -> int:
    """The least of physical memory, the process's address-space limit and the container's limit."""
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    settings = [path.read_text().strip() for path in map(Path, CONTAINER_LIMITS) if path.exists()]
    limits += [int(setting) for setting in settings if setting.isdigit()]
    return min(size for size in limits if size > 0)


def require(doubles: float, rows: int, cols: int) -> None:
    """Raise MemoryError if so many float64 numbers cannot be held."""
    if 8 * doubles > SMALL and 8 * doubles > limit():
        raise MemoryError(
            f"this job on a {rows:,} x {cols:,} matrix needs about {8 * doubles / 2**30:,.1f} GiB, "
            f"but only {limit() / 2**30:,.1f} GiB of memory can be had"
        )
