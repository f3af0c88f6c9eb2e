"""Choosing the CPU level, and leaving the floating-point mode alone."""

import pytest
from support.processes import run_python

from pinvkit._core.base import cpu

SHOW_LEVEL = "from pinvkit._core.base import cpu; print(cpu.level())"


def test_the_fastest_level_is_the_default():
    assert run_python(SHOW_LEVEL, PINVKIT_CPU="") == cpu.levels()[-1]


def test_the_environment_forces_a_level():
    assert run_python(SHOW_LEVEL, PINVKIT_CPU="baseline") == "baseline"


def test_an_unknown_level_gets_the_valid_ones():
    before = cpu.level()
    with pytest.raises(ValueError, match=r"baseline.*'mmx'"):
        cpu.use_level("mmx")
    assert cpu.level() == before


def test_subnormals_survive_the_import_and_a_call():
    # Bits are compared, as a processor that flushes subnormals also compares them as zero.
    code = """
        import struct, sys
        import pinvkit
        from pinvkit._core.base import cpu
        for level in cpu.levels():
            cpu.use_level(level)
            pinvkit.pinv([[1, 2], [3, 4]], method="jacobi")
            print(struct.pack(">d", sys.float_info.min / 4 * 2).hex())
    """
    assert run_python(code).split() == ["0008000000000000"] * len(cpu.levels())
