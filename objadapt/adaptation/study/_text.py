"""Tables as plain text."""

from collections.abc import Sequence
from typing import Any


def cell(value: Any, spec: str = ".4g") -> str:
    """Return a value as text, in which a user's name cannot steer a terminal."""
    if value is None or isinstance(value, float):
        return "-" if value is None else format(value, spec)
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def aligned(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Return the lines of a table."""
    cells = [[cell(value) for value in row] for row in [header, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
