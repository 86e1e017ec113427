"""Parquet files and Excel workbooks, each through its own library."""

import contextlib
import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from importlib import import_module
from typing import Any

from objadapt.datasets import _limits
from objadapt.datasets.csv import read_csv
from objadapt.datasets.frames import as_table
from objadapt.datasets.options import ReadOptions
from objadapt.datasets.table import Table, number_text, warn
from objadapt.datasets.words import fold, listed, shown

_SHEET_ROWS = 1 << 20  # Excel's own limit
_ON_ONE_LINE = str.maketrans("\n\r\0", "   ")  # so that a row's line is its number in the sheet


def _library(name: str, source: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise ImportError(
            f"reading {source} needs {name.partition('.')[0]}; run `pip install 'objadapt[tables]'`"
        ) from None


@contextlib.contextmanager
def _unless_damaged(source: str, kind: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and the like, which are not read
            yield
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can fail anywhere in its library
        raise ValueError(f"{source} is not a whole {kind} ({error}); save it again") from None


def read_parquet(source: str, data: bytes) -> Table:
    """Read a Parquet file as the frame that it holds."""
    arrow, compute, parquet = (
        _library(f"pyarrow{part}", source) for part in ("", ".compute", ".parquet")
    )
    with _unless_damaged(source, "Parquet file"):
        file = parquet.ParquetFile(arrow.BufferReader(data))
        about = file.metadata
        size = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
    # A run of equal values takes no room at all, so cells count as in a CSV file.
    _limits.check_expansion(source, max(size, 4 * about.num_rows * about.num_columns), len(data))
    with _unless_damaged(source, "Parquet file"):
        # So does a repeated text, until it is written out.
        words = [field.name for field in file.schema_arrow if "string" in str(field.type)]
        frame = parquet.ParquetFile(arrow.BufferReader(data), read_dictionary=words).read()
        frame.validate(full=True)
        for part in (chunk for column in frame.columns for chunk in column.chunks):
            if isinstance(part, arrow.DictionaryArray) and "string" in str(part.dictionary.type):
                size += (
                    compute.sum(compute.binary_length(part.dictionary).take(part.indices)).as_py()
                    or 0
                )
    _limits.check_expansion(source, size, len(data))
    frame = frame.cast(file.schema_arrow)
    pandas_index = [name for name in frame.column_names if name.startswith("__index_level_")]
    return as_table(source, frame.drop_columns(pandas_index))


def read_workbook(source: str, data: bytes, options: ReadOptions) -> Table:
    """Read a sheet as the CSV file that it would be, so that the same rules find its table."""
    openpyxl = _library("openpyxl", source)
    kind = "Excel workbook (.xlsx) without a password"
    with _unless_damaged(source, kind), zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(part.file_size for part in archive.infolist())
    _limits.check_expansion(source, size, len(data))
    with _unless_damaged(source, kind):
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    with contextlib.closing(book):
        sheets = _candidates(source, book.worksheets, options.sheet)
        for i, sheet in enumerate(sheets):
            if rows := _rows(f"{source}, sheet {shown(sheet.title)}", sheet, len(data)):
                if others := [other.title for other in sheets[i + 1 :]]:
                    warn(
                        f"{source}: the sheet {shown(sheet.title)} is read, and not "
                        f"{listed(others)}; choose with sheet= (--sheet)"
                    )
                # A sheet's numbers are values, in no notation.
                plain = replace(options, delimiter=",", marks={})
                return read_csv(source, _as_csv(rows), plain, point=True)
    raise ValueError(f"{source} is empty in the sheet {listed(sheet.title for sheet in sheets)}")


def _candidates(source: str, sheets: list[Any], wanted: str | None) -> list[Any]:
    if wanted is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if found := [sheet for sheet in sheets if fold(sheet.title) == fold(wanted)]:
        return found[:1]
    titles = listed(sheet.title for sheet in sheets)
    raise ValueError(f"{source} has no sheet {shown(wanted)}; it has {titles}")


def _rows(source: str, sheet: Any, file_size: int) -> list[list[str]]:
    """Return the rows up to the last that is filled, each up to its last filled cell."""
    rows: list[list[str]] = []
    width = 0
    with contextlib.closing(_filled_rows(source, sheet)) as filled:
        for number, cells in filled:
            width = max(width, len(cells))
            _limits.check_expansion(source, 8 * width * number, file_size)
            rows += [[]] * (number - 1 - len(rows)) + [cells]
    return rows


def _filled_rows(source: str, sheet: Any) -> Generator[tuple[int, list[str]], None, None]:
    with _unless_damaged(source, "sheet"):
        sheet.reset_dimensions()  # many programs state them wrongly
        for number, row in enumerate(sheet.iter_rows(values_only=True), start=1):
            if number > _SHEET_ROWS:
                raise ValueError("it has more rows than a sheet can")
            if row and (filled := [j for j, cell in enumerate(row) if cell not in (None, "")]):
                yield number, list(map(_text, row[: filled[-1] + 1]))


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return number_text(cell)
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    return "" if cell is None else str(cell).translate(_ON_ONE_LINE)


def _as_csv(rows: list[list[str]]) -> bytes:
    width, text = max(map(len, rows)), io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(row + [""] * (width - len(row)) for row in rows)
    return text.getvalue().encode(errors="replace")
