"""The limits that the memory check reads, and calls made close to one."""

import sys

import pytest
from support.processes import run_python

from pinvkit._core.base import memory

GIB = 2**30
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the limits are Linux's")


@pytest.mark.parametrize(
    ("line", "root", "file"),
    [
        ("0::/jobs/mine", "", "memory.max"),
        ("4:memory:/jobs/mine", "memory", "memory.limit_in_bytes"),
    ],
)
@pytest.mark.parametrize("tightest", ["", "jobs", "jobs/mine"])
def test_the_tightest_group_counts(tmp_path, monkeypatch, line, root, file, tightest):
    (tmp_path / root / "jobs/mine").mkdir(parents=True)
    for group, setting in (
        {"": 2 * GIB, "jobs": "max", "jobs/mine": 2 * GIB} | {tightest: GIB}
    ).items():
        (tmp_path / root / group / file).write_text(f"{setting}\n")
    (tmp_path / "cgroup").write_text(f"5:cpu:/elsewhere\n{line}\n")
    monkeypatch.setattr(memory, "PROCESS", tmp_path)
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    assert memory.available() == GIB
    with pytest.raises(MemoryError, match=r"7 x 9 matrix needs about 1\.5 GiB, but only 1\.0 GiB"):
        memory.require(1.5 * GIB / 8, 7, 9)


LEAVE = """
    import resource
    import numpy as np, pinvkit
    from pinvkit._core.base import memory

    def leave(mebibytes):
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        hard = resource.getrlimit(resource.RLIMIT_AS)[1]
        resource.setrlimit(resource.RLIMIT_AS, (used + mebibytes * 2**20, hard))
"""


def test_address_space_in_use_counts():
    code = """
    taken = np.empty(2**30, np.uint8)
    leave(512)
    print(memory.available() // 2**20)
    """
    assert 400 < int(run_python(LEAVE + code, OMP_NUM_THREADS="1")) < 512


def test_no_call_hangs_near_the_limit():
    code = """
    x = np.random.default_rng(0).random((600, 400))
    pinvkit.pinv(x[:, :100])
    for room in (2, 8, 16, 24, 32, 48, 64, 100, 400):
        leave(room)
        try:
            print(round(np.einsum("ij,ji", pinvkit.pinv(x), x), 6))
        except MemoryError:
            print("refused")
    """
    outcomes = run_python(LEAVE + code).split()
    assert set(outcomes) <= {"refused", "400.0"} and outcomes[-4:] == ["400.0"] * 4
