"""What the plots share."""

from typing import Any

from pinvkit.study import extras

# From Okabe and Ito's palette, which stays distinct under colour blindness.
COLOURS = {
    "right": "#bfe5d9",
    "inaccurate": "#f0e442",
    "blown up": "#e69f00",
    "broke down": "#d55e00",
    "refused": "#56b4e9",
}


def new_figure(width: float, height: float) -> Any:
    return extras.require("matplotlib.figure", "plots").Figure(
        (width, height), layout="constrained"
    )


def add_key(figure: Any, colours: dict[str, str]) -> None:
    patch = extras.require("matplotlib.patches", "plots").Patch
    key = [patch(color=colour, label=label) for label, colour in colours.items()]
    figure.legend(handles=key, loc="outside lower center", ncols=len(key), frameon=False)


def label_rows(axes: Any, labels: list[str], groups: list[str]) -> None:
    """Name the rows from the top down, with a line wherever the group changes."""
    axes.set_yticks(range(len(labels)), labels, fontsize=9, parse_math=False)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    for i in range(1, len(groups)):
        if groups[i] != groups[i - 1]:
            axes.axhline(i - 0.5, color="black", linewidth=0.8)
