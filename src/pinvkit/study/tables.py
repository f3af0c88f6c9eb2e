"""Rows of text as a table, for a terminal or a notebook."""

from html import escape

Rows = list[list[str]]
WIDTH = 100  # of the text around a table


def duration(seconds: float) -> str:
    for unit, size in [("us", 1e-6), ("ms", 1e-3)]:
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def as_text(rows: Rows, left: int) -> str:
    """The first `left` columns are flush left. The last cell of a short row runs on."""
    full = [row for row in rows if len(row) == len(rows[0])]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    for j in range(left - 1):
        widths[j] = max(len(row[j]) for row in rows)
    lines = []
    for row in rows:
        cells = [(c.ljust if j < left else c.rjust)(widths[j]) for j, c in enumerate(row)]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines)


def as_html(rows: Rows, left: int) -> str:
    lines = []
    for i, row in enumerate(rows):
        tag, cells = "td" if i else "th", ""
        for j, cell in enumerate(row):
            span = len(rows[0]) - j if j == len(row) - 1 else 1
            side = "left" if j < left else "right"
            cells += f'<{tag} colspan="{span}" style="text-align:{side}">{escape(cell)}</{tag}>'
        lines.append(f"<tr>{cells}</tr>")
    return "\n".join(["<table>", *lines, "</table>"])
