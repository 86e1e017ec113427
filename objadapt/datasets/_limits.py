"""Limits far above real use, so that a hostile file is refused before it fills memory."""

MAX_COLUMNS = 5_000_000
MAX_LINE_BYTES = 64 << 20
MAX_XML_BYTES = 64 << 20
MAX_DENSE_CELLS = 1 << 30

# A compressed file may expand to the first size, and at up to the ratio as far as the second.
FREE_EXPANDED_BYTES = 256 << 20
MAX_EXPANSION_RATIO = 100
MAX_EXPANDED_BYTES = 1 << 30


def check_columns(source: str, count: int) -> None:
    """Raise if a file has too many columns."""
    if count > MAX_COLUMNS:
        raise ValueError(
            f"{source} has {count:,} columns, and the limit is {MAX_COLUMNS:,}; "
            "check the file, or remove columns"
        )


def expansion_limit(packed_size: int, *, slow: bool = False) -> int:
    """Return how many bytes a compressed file of this size may hold. bzip2 is `slow` to unpack."""
    return max(
        FREE_EXPANDED_BYTES // (4 if slow else 1),
        min(MAX_EXPANSION_RATIO * packed_size, MAX_EXPANDED_BYTES),
    )


def check_expansion(source: str, size: int, packed_size: int, *, slow: bool = False) -> None:
    """Raise if a compressed file holds too much."""
    if size > (limit := expansion_limit(packed_size, slow=slow)):
        raise ValueError(
            f"{source} expands past the limit of {limit >> 20} MiB; "
            "if you trust it, unpack it first, or save it as CSV"
        )


def check_cells(source: str, n_rows: int, n_columns: int) -> None:
    """Raise if a small file would fill a huge array."""
    if n_rows * n_columns > MAX_DENSE_CELLS:
        raise ValueError(
            f"{source} would fill a dense array of {n_rows:,} by {n_columns:,} cells, and the "
            f"limit is {MAX_DENSE_CELLS:,} cells; use fewer rows, targets or categories"
        )
