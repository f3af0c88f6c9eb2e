"""Options and fixtures that choose the CPU level, the block sizes and the costly tests."""

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from pinvkit._core.base import cpu, tuning

settings.register_profile(
    "quick",
    max_examples=100,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "long", settings.get_profile("quick"), max_examples=20_000, derandomize=False
)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--cpu-level", choices=cpu.levels(), help="run every test on this CPU level")
    parser.addoption("--tiny-blocks", action="store_true", help="shrink the blocks in every test")
    parser.addoption("--tables", type=int, default=200, help="random tables of each kind to solve")
    parser.addoption("--large", action="store_true", help="also run the tests that need gigabytes")


def _use(level, tiny):
    cpu.use_level(level)
    tuning.use_tiny_blocks(tiny)


def pytest_configure(config):
    _use(config.option.cpu_level or cpu.level(), config.option.tiny_blocks)


def pytest_report_header(config):
    blocks = "tiny" if config.option.tiny_blocks else "usual"
    return f"pinvkit: {cpu.__file__}, {cpu.level()}, {blocks} blocks"


def pytest_runtest_setup(item):
    if item.get_closest_marker("large") and not item.config.option.large:
        pytest.skip("needs --large")


def pytest_generate_tests(metafunc):
    if "each_kernel" in metafunc.fixturenames:
        option = metafunc.config.option
        choices = [(level, True) for level in cpu.levels() if option.cpu_level in (None, level)]
        if not option.tiny_blocks:
            choices.append((cpu.level(), False))
        names = [f"{level}-{'tiny' if tiny else 'usual'}" for level, tiny in choices]
        metafunc.parametrize("each_kernel", choices, ids=names, indirect=True)


@pytest.fixture
def use_kernel(pytestconfig):
    """A function of (level, tiny) that switches the core for the rest of the test."""
    level = cpu.level()
    yield _use
    _use(level, pytestconfig.option.tiny_blocks)


@pytest.fixture
def each_kernel(request, use_kernel):
    """Repeat the test at tiny blocks on each CPU level, and once at the usual blocks."""
    use_kernel(*request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)
