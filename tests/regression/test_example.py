"""The example on simple regression."""

import re
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[2] / "docs/examples/simple_regression.py"


def test_every_way_gives_the_same_line(tmp_path):
    (tmp_path / "line.csv").write_text("id,$\\x$,y\na,0,1\nb,1,2\nc,2,6\n")
    command = [sys.executable, SCRIPT, "line.csv"]
    output = subprocess.check_output(command, cwd=tmp_path, text=True)
    assert re.findall(r"m = (\S+) +b = (\S+)", output) == [("2.5000000000", "0.5000000000")] * 4
    assert (tmp_path / "simple_regression.png").read_bytes().startswith(b"\x89PNG")
