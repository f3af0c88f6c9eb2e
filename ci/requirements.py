"""Print requirements from pyproject.toml: "build", or an extra's name."""

import sys
import tomllib
from pathlib import Path


def requirements(group: str) -> list[str]:
    settings = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())
    project = settings["project"]
    if group == "build":
        return settings["build-system"]["requires"]
    lines = list(project["dependencies"])
    for line in project["optional-dependencies"][group]:
        if line.startswith("pinvkit["):
            for extra in line.removeprefix("pinvkit[").removesuffix("]").split(","):
                lines += requirements(extra)
        else:
            lines.append(line)
    return list(dict.fromkeys(lines))


if __name__ == "__main__":
    print(*requirements(sys.argv[1]), sep="\n")
