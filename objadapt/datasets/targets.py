"""Which columns are the targets, and which are left out."""

import numbers
import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeAlias
from xml.parsers import expat

from objadapt.datasets import _limits
from objadapt.datasets._arff import unescape
from objadapt.datasets._text import as_text, unpacked_name
from objadapt.datasets.table import UNNAMED, Table
from objadapt.datasets.words import listed

Columns: TypeAlias = str | int | Iterable[str | int]
TargetChoice: TypeAlias = Columns | os.PathLike[str] | None


def find_columns(table: Table, wanted: Any, argument: str) -> list[int]:
    """Return the columns for a name or a position, or a list of those."""
    items = [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted
    width, columns = len(table.names), []
    for item in items:
        if isinstance(item, str):
            columns.append(table.index(str(item), argument))
        elif not _is_integer(item) or isinstance(wanted, bytes):
            raise TypeError(f"{argument} must hold column names or positions; got {wanted!r}")
        elif -width <= item < width:
            columns.append(int(item) % width)
        else:
            raise ValueError(f"{argument}: {table.source} has {width} columns, and none at {item}")
    return list(dict.fromkeys(columns))


def find_targets(table: Table, targets: TargetChoice, ignored: Collection[int]) -> list[int]:
    """Return the target columns, for any form of `load`'s `targets`."""
    if targets is None:
        if (xml := _xml_beside(Path(table.source).expanduser())) is not None:
            return [j for j in _xml_targets(table, xml) if j not in ignored]
        if table.targets is None:
            raise ValueError(
                f"{table.source} does not say which columns are the targets; give targets as "
                "column names, n for the first n columns, -n for the last n, or an XML file. "
                f"Its columns are {listed(table.names)}"
            )
        return [j for j in _count_off(table, table.targets, ()) if j not in ignored]
    if isinstance(targets, os.PathLike) or (
        isinstance(targets, str) and targets.lower().endswith(".xml") and targets not in table.names
    ):
        return [j for j in _xml_targets(table, Path(targets).expanduser()) if j not in ignored]
    if _is_integer(targets):
        return _count_off(table, int(targets), ignored)  # type: ignore[arg-type]
    columns = find_columns(table, targets, "targets")
    if both := [table.names[j] for j in columns if j in ignored]:
        raise ValueError(f"{listed(both)} cannot be a target and be left out too; choose one")
    return columns


def _is_integer(value: object) -> bool:
    return isinstance(value, numbers.Integral) and not isinstance(value, bool)


def _count_off(table: Table, count: int, ignored: Collection[int]) -> list[int]:
    named = (j for j, name in enumerate(table.names) if not name.startswith(UNNAMED))
    columns = [j for j in named if j not in ignored]
    if abs(count) > len(columns):
        raise ValueError(
            f"targets: {table.source} has {len(columns):,} columns, too few for {abs(count):,} "
            "targets; give the targets' names or their right number"
        )
    return columns[:count] if count >= 0 else columns[count:]


def _xml_beside(path: Path) -> Path | None:
    stem = unpacked_name(path.name).stem
    # Mulan's NAME-train.arff and NAME-test.arff share NAME.xml.
    stems = (stem, re.sub(r"(?i)[-_](train|test)$", "", stem))
    candidates = (path.parent / f"{name}.{end}" for name in stems for end in ("xml", "XML"))
    return next(filter(os.path.isfile, candidates), None)


def _xml_targets(table: Table, path: Path) -> list[int]:
    with open(path, "rb") as file:
        data = file.read(min(os.fstat(file.fileno()).st_size or 1 << 20, _limits.MAX_XML_BYTES) + 1)
    columns = set()
    for name in read_label_names(str(path), data):
        found = table.find(name)
        columns.add(table.index(unescape(name), str(path)) if found is None else found)
    return sorted(columns)


def read_label_names(source: str, data: bytes) -> list[str]:
    """Return the names in a Mulan label file, nested ones included."""
    if len(data) > _limits.MAX_XML_BYTES:
        raise ValueError(f"{source} is over the limit of {_limits.MAX_XML_BYTES >> 20} MiB for XML")
    names = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2].lower() == "label" and "name" in attributes:
            names.append(attributes["name"])

    def refuse(*declaration: object) -> None:
        raise ValueError(f"{source} declares XML entities, and the limit is none; remove its DTD")

    parser = expat.ParserCreate("utf-8")
    parser.StartElementHandler = start
    parser.EntityDeclHandler = refuse
    parser.AttlistDeclHandler = refuse  # a default value is repeated like an entity
    try:
        parser.Parse(as_text(source, data).lstrip(), True)
    except expat.ExpatError as error:
        raise ValueError(f"{source} is not well-formed XML ({error}); is it cut off?") from None
    if not names:
        raise ValueError(f'{source} names no targets; list each as <label name="..."/>')
    return names
