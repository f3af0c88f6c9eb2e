"""Run code in a new interpreter, for tests of imports, limits, signals and fork."""

import os
import subprocess
import sys
from textwrap import dedent

HANG_SECONDS = 300


def run_python(code, **environment):
    """What the code prints. It must exit normally."""
    run = subprocess.run(
        [sys.executable, "-c", dedent(code)],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=HANG_SECONDS,
    )
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()
