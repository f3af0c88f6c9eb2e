"""Run where no extra is installed: each optional feature must name the extra that it needs."""

import subprocess
import sys
import tempfile

FEATURES = {
    "regression": ["-c", "from pinvkit.regression import LinearRegression"],
    "study": ["-m", "pinvkit", "study", "--out", "results"],
}

for extra, arguments in FEATURES.items():
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(
            [sys.executable, *arguments], capture_output=True, text=True, cwd=folder
        )
    if f"pinvkit[{extra}]" not in run.stdout + run.stderr:
        sys.exit(f"{arguments} does not say to install pinvkit[{extra}]:\n{run.stderr}")
    print(f"without its extra, {extra} says what to install")
