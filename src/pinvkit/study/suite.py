"""The standard sweeps, written to a folder as figures and data."""

import csv
from collections.abc import Iterator
from pathlib import Path

from pinvkit.study import designs, extras, plots
from pinvkit.study.sweeps import AXES, sweep

DOTS_PER_INCH = 90
PLOTS = {"condition": plots.plot_condition, "ridge": plots.plot_errors}


def write_study(folder: Path, seeds: int, figures: bool, progress: bool | None) -> Iterator[Path]:
    """Yield each file as it is written."""
    if figures:
        extras.require("matplotlib", "plots")
    folder.mkdir(parents=True, exist_ok=True)
    rates = []
    for over in AXES:
        result = sweep(over, seeds=seeds, progress=progress)
        rates.append(str(result))
        records = result.records()
        with (path := folder / f"{over}.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(records[0]))
            writer.writeheader()
            writer.writerows(records)
        yield path
        if figures:
            figure = PLOTS.get(over, plots.plot_failures)(result)
            figure.savefig(path := folder / f"{over}.png", dpi=DOTS_PER_INCH)
            yield path
    if figures:
        figure = plots.plot_spectrum(designs.people().X, "200 people, one-hot, with scaled columns")
        figure.savefig(path := folder / "spectrum.png", dpi=DOTS_PER_INCH)
        yield path
    (path := folder / "failure_rates.txt").write_text("\n\n".join(rates) + "\n", encoding="utf-8")
    yield path
