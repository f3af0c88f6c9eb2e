"""Fit a line by the closed form and by the solvers, and draw its squared residuals as squares.

    python docs/examples/simple_regression.py [FILE.csv] [--output simple_regression.png]

The file has a header row, and its last two columns are x and y. Without one, data are generated.
"""

import argparse
import csv

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

import pinvkit


def read(path):
    with open(path, newline="", encoding="utf-8-sig") as file:
        header, *rows = (row[-2:] for row in csv.reader(file) if row)
    x, y = np.array(rows, float).T
    return x, y, header


def generate():
    x = np.linspace(10, 22, 30)
    return x, 5 * x - 30 + np.random.default_rng(0).normal(0, 6, x.size), ["x", "y"]


def closed_form(x, y):
    m = (np.mean(x * y) - x.mean() * y.mean()) / (np.mean(x**2) - x.mean() ** 2)
    return m, y.mean() - m * x.mean()


def plot(x, y, m, b, labels):
    figure = Figure(figsize=(7, 5), layout="constrained")
    axes = figure.subplots()
    residuals = y - (m * x + b)
    aspect = np.ptp(x) / (np.ptp(y) or 1)  # this much x is as long on the page as one unit of y
    axes.set_aspect(aspect, adjustable="datalim")
    for corner, residual in zip(zip(x, y, strict=True), residuals, strict=True):
        width = -np.sign(m or 1) * residual * aspect  # on the side away from the line
        axes.add_patch(Rectangle(corner, width, -residual, color="C1", alpha=0.3))
    axes.plot(np.sort(x), m * np.sort(x) + b)
    axes.plot(x, y, "k.")
    line = f"{m:.3g} x {'-' if b < 0 else '+'} {abs(b):.3g}"
    axes.set_title(f"y = {line}, mean squared residual {np.mean(residuals**2):.3g}")
    axes.set_xlabel(labels[0], parse_math=False)
    axes.set_ylabel(labels[1], parse_math=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", nargs="?", help="a CSV file whose last two columns are x and y")
    parser.add_argument("--output", default="simple_regression.png")
    options = parser.parse_args()
    x, y, labels = read(options.file) if options.file else generate()

    design = np.column_stack([x, np.ones_like(x)])
    lines = {
        "closed form": closed_form(x, y),
        "pinv": pinvkit.pinv(design) @ y,
        "lstsq": pinvkit.lstsq(design, y).x,
        "solve_normal": pinvkit.solve_normal(design, y, ridge=0),
    }
    for name, (m, b) in lines.items():
        print(f"{name:<13} m = {m:.10f}  b = {b:.10f}")
    plot(x, y, *lines["lstsq"], labels).savefig(options.output, dpi=120)
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
