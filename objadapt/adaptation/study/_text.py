"""Tables as plain text."""

from collections.abc import Sequence
from typing import Any

from objadapt._utils.text import printable, rounded


def cell(value: Any, digits: int = 4) -> str:
    """Return a value as text, in which a user's name cannot steer a terminal."""
    if value is None:
        return "-"
    return rounded(value, digits) if isinstance(value, float) else printable(str(value))


def aligned(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Return the lines of a table."""
    cells = [[cell(value) for value in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
