"""A summary as text and as HTML."""

from html import escape
from textwrap import wrap
from typing import NamedTuple

import numpy as np

from pinvkit._inputs import Array
from pinvkit.regression._inference import estimate
from pinvkit.regression._layout import Layout

WIDTH = 120
MOST_LINES = 30  # of dependencies
MOST_UNNAMED = 200  # columns of an array, which may hide a wide factor
HEADER = ("coefficient", "std. error", "t", "p", "95% low", "95% high")
FORMATS = (".6g", ".4g", ".4g", ".3g", ".6g", ".6g")
NOISE = "Treated as zero, as they hold only rounding noise:"


class Row(NamedTuple):
    """A term with a cell for each of HEADER, or a remark on many columns."""

    name: str
    cells: tuple[str, ...] = ()
    remark: str = ""


class Page(NamedTuple):
    heading: list[str]
    tables: list[tuple[str, list[Row]]]  # for each target, with its title
    dependencies: list[str]
    noise_columns: list[str]


def table_rows(
    layout: Layout, names: list[str], coefficients: Array, errors: Array, freedom: int
) -> list[Row]:
    """The numeric columns and the narrow factors whole, and then a line for each wide factor."""
    shown = layout.narrow_columns()[: None if layout.terms else MOST_UNNAMED]
    values = np.array(estimate(coefficients[shown], errors[shown], freedom)).T
    rows = [
        Row(names[j], tuple(map(_cell, numbers, FORMATS, strict=True)))
        for j, numbers in zip(shown, values, strict=True)
    ]
    for term, columns in layout.wide_factors():
        own = coefficients[columns.start : columns.stop]
        remark = (
            f"{term.level_count:,} levels, coefficients from {own.min():.4g} to {own.max():.4g}"
        )
        rows.append(Row(str(term.name), remark=remark))
    if not layout.terms and len(shown) < layout.width:
        rows.append(Row("...", remark=f"{layout.width - len(shown):,} more, in records()"))
    return rows


def _cell(value: float, form: str) -> str:
    return "-" if np.isnan(value) else format(value, form)


def _fitted(text: str, width: int) -> str:
    """On one line, and cut in the middle, since names and equations differ at both ends."""
    if len(text) > width:
        tail = (width - 3) // 2
        text = f"{text[: width - 3 - tail]}...{text[len(text) - tail :]}"
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _notes(page: Page) -> list[tuple[str, list[str]]]:
    lines = [_fitted(line, WIDTH - 2) for line in page.dependencies[:MOST_LINES]]
    if len(page.dependencies) > MOST_LINES:
        lines.append(f"... and {len(page.dependencies) - MOST_LINES:,} more")
    noise = wrap(", ".join(page.noise_columns), WIDTH - 2)
    return [note for note in [("Dependencies:", lines), (NOISE, noise)] if note[1]]


def _text_table(rows: list[Row]) -> list[str]:
    rows = [Row("", HEADER), *rows]
    widths = [max(len(row.cells[k]) for row in rows if row.cells) for k in range(len(HEADER))]
    bodies = [
        row.remark or "  ".join(map(str.rjust, row.cells, widths, strict=True)) for row in rows
    ]
    room = min(max(len(row.name) for row in rows), WIDTH - 2 - max(map(len, bodies)))
    names = [_fitted(row.name, room).ljust(room) for row in rows]
    return [f"{name}  {body}" for name, body in zip(names, bodies, strict=True)]


def as_text(page: Page) -> str:
    lines = list(page.heading)
    for title, rows in page.tables:
        lines += [title, "", *_text_table(rows), ""]
    for title, entries in _notes(page):
        lines += [title, *(f"  {entry}" for entry in entries)]
    return "\n".join(lines).rstrip()


def _html_row(row: Row) -> str:
    cells = "".join(f"<td>{cell}</td>" for cell in row.cells)
    remark = f'<td colspan="{len(HEADER)}" style="text-align: left">{row.remark}</td>'
    return f'<tr><th style="text-align: left">{escape(row.name)}</th>{cells or remark}</tr>'


def as_html(page: Page) -> str:
    # The classes stop a notebook from reading the text between two dollar signs as a formula.
    parts = ['<div class="tex2jax_ignore mathjax_ignore">', f"<p>{'<br/>'.join(page.heading)}</p>"]
    header = "".join(f"<th>{name}</th>" for name in ("", *HEADER))
    for title, rows in page.tables:
        parts += [f"<p>{title}</p>", f"<table><thead><tr>{header}</tr></thead><tbody>"]
        parts += [*map(_html_row, rows), "</tbody></table>"]
    for title, entries in _notes(page):
        parts += [f"<p>{title}</p>", "<pre>" + "\n".join(map(escape, entries)) + "</pre>"]
    return "\n".join([*parts, "</div>"])
