"""Time every case with pytest-benchmark, the peers in the same run: `pytest bench -k lstsq`."""

import time

import pytest
from cases import CASES, OURS

CONTENDERS = [
    pytest.param(case, name, call, id=f"{case.name}-{name}")
    for case in CASES
    for name, call in {OURS: case.job.ours, **case.job.peers}.items()
]


@pytest.mark.benchmark(max_time=0.2, min_rounds=3, warmup=False)
@pytest.mark.parametrize(("case", "name", "call"), CONTENDERS)
def test_speed(benchmark, case, name, call):
    a, y = case.problem()
    time.sleep(0.2)  # OpenBLAS's idle threads spin for a while, and would slow the next contender
    result = benchmark(call, a, y)
    error = case.job.error(a, y, result)
    benchmark.group, benchmark.extra_info = case.name, {"contender": name, "error": float(error)}
    benchmark.stats.group, benchmark.stats.extra_info = benchmark.group, benchmark.extra_info
    benchmark.stats.name = f"{name} (error {error:.0e})"
    assert name != OURS or error < case.tolerance
