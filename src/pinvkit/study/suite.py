"""The standard sweeps, or a benchmark, written to a folder as figures and data."""

import csv
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from pinvkit.study import bars, designs, extras, plots
from pinvkit.study.benchmark import Benchmark
from pinvkit.study.sweeps import AXES, sweep

DOTS_PER_INCH = 90
PLOTS = {"condition": plots.plot_condition, "ridge": plots.plot_errors}
SPECTRA: dict[str, tuple[Callable[[], designs.Design], str]] = {
    "spectrum": (designs.people, "200 people, one-hot"),
    "spectrum_no_gap": (designs.heat, "The backward heat equation"),
}


def prepare(folder: Path, figures: bool) -> None:
    """Fail before the work, if its results could not be written."""
    if figures:
        extras.require("matplotlib", "plots")
    folder.mkdir(parents=True, exist_ok=True)


def _write_csv(records: list[dict[str, object]], path: Path) -> Path:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(records[0]))
        writer.writeheader()
        writer.writerows(records)
    return path


def _write_png(figure: Any, path: Path) -> Path:
    figure.savefig(path, dpi=DOTS_PER_INCH)
    return path


def write_benchmark(result: Benchmark, folder: Path, figures: bool) -> Iterator[Path]:
    yield _write_csv(result.records(), folder / "bench.csv")
    if figures:
        yield _write_png(bars.plot_benchmark(result), folder / "bench.png")


def write_study(folder: Path, seeds: int, figures: bool, progress: bool | None) -> Iterator[Path]:
    """Yield each file as it is written."""
    prepare(folder, figures)
    rates = []
    for over in AXES:
        result = sweep(over, seeds=seeds, progress=progress)
        rates.append(str(result))
        yield _write_csv(result.records(), folder / f"{over}.csv")
        if figures:
            plot = PLOTS.get(over, plots.plot_failures)
            yield _write_png(plot(result), folder / f"{over}.png")
    for name, (make, title) in SPECTRA.items() if figures else ():
        yield _write_png(plots.plot_spectrum(make().X, title), folder / f"{name}.png")
    (path := folder / "failure_rates.txt").write_text("\n\n".join(rates) + "\n", encoding="utf-8")
    yield path
