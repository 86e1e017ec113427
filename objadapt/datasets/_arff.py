"""Weka's ARFF format. The header is read here, and the rows by the compiled parser."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from objadapt._core.text.parsing import ArffRows, ArffType
from objadapt.datasets import _limits
from objadapt.datasets._text import line_at
from objadapt.datasets.table import Table, distinct_names
from objadapt.datasets.words import are_yes_no, category_key, is_missing, listed, shown, truth

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ATTRIBUTE = re.compile(rf"@attribute\s++({_QUOTED}|[^\s{{]++)\s*+(.*)", re.IGNORECASE)
_SPACED_NAME = re.compile(r"([^{%]*\s)(\{.*|(?:numeric|real|integer|string)$)", re.IGNORECASE)
_NOMINAL = re.compile(rf"\{{((?:(?<=[{{,\s])(?:{_QUOTED})|[^}}])*+)\}}[\s,]*+(?:%.*)?")
_LISTED = re.compile(rf"\s*+({_QUOTED}(?=\s*+(?:,|$))|[^,]++)")
_SPACED = re.compile(rf"{_QUOTED}|\S+")
_DATA = re.compile(rb"\n[ \t]*+@data\b", re.IGNORECASE)
_SPARSE_ROW = re.compile(rb"\n[ \t]*+\{")
# MEKA counts labels with a whole number. Weka's classifiers have an option such as -C 1.0.
_MEKA = re.compile(r"[\s:]-C\s+(-?[0-9]{1,10})(?!\w|\.[0-9])")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "\\": "\\", "'": "'", '"': '"', "%": "%"}
_SLICE_BYTES = 1 << 22  # between two looks for Ctrl-C


def unquote(token: str) -> str:
    """Return a name or value as meant: without quotes and their escapes, and else literally."""
    if len(token) < 2 or token[0] not in "'\"" or token[-1] != token[0]:
        return token
    return unescape(token[1:-1])


def unescape(text: str) -> str:
    """Resolve Weka's backslash escapes."""
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[0]), text)


class _Lookup(dict[bytes, float]):
    """The value of each token that the compiled parser does not read itself."""

    def __missing__(self, token: bytes) -> float:
        text = token.decode().rstrip(" ")
        value = self[token] = math.nan if text in ("?", "") else self.value(unquote(text))
        return value

    def value(self, text: str) -> float:
        if is_missing(text):
            return math.nan
        try:
            number = float(text.replace("_", "?").replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            raise ValueError(f"{shown(text)} is not a number; write ? for no value") from None
        if math.isinf(number):
            raise ValueError(f"{shown(text)} is infinite; replace it, or write ? for no value")
        return number


class _Nominal(_Lookup):
    def __init__(self, levels: list[str]) -> None:
        self.codes = {level: code for code, level in enumerate(levels)}
        self.respelt: dict[str, int | None] = {}
        for code, key in enumerate(map(category_key, levels)):
            self.respelt[key] = None if key in self.respelt else code

    def value(self, text: str) -> float:
        code = self.codes.get(text, self.respelt.get(category_key(text)))
        if code is not None:
            return code
        if text in ("?", ""):  # in quotes, and not declared
            return math.nan
        raise ValueError(
            f"{shown(text)} is not among its attribute's values ({listed(self.codes)}); "
            "declare it, or write ? for no value"
        )


class _Strings(_Lookup):
    def __init__(self) -> None:
        self.levels = [""]  # what a sparse row leaves out

    def value(self, text: str) -> float:
        self.levels.append(text)
        return len(self.levels) - 1


class _Type(NamedTuple):
    kind: int
    lookup: Mapping[bytes, float]
    levels: list[str] | None = None
    unusable: str | None = None


def read_arff(source: str, text: bytes) -> Table:
    """Read dense, sparse or mixed rows. Any sparse row makes the table sparse."""
    data = _DATA.search(text)
    names, types, targets = _read_header(source, text[: data.start() if data else None])
    if not data:
        raise ValueError(
            f"{source}, line {line_at(text, len(text) - 1)}: the file ends before @data; "
            "is it cut off?"
        )
    start = data.end()
    sparse = text.find(b"{", start) >= 0 and _SPARSE_ROW.search(text, start) is not None
    kinds, lookups = bytes([kind.kind for kind in types]), [kind.lookup for kind in types]
    rows = ArffRows(text, start, line_at(text, start), kinds, lookups, sparse)
    try:
        while rows.read(_SLICE_BYTES):
            pass
    except ValueError as error:
        raise ValueError(f"{source}, line {rows.line}: {error}") from None
    values, columns, row_starts, weights = rows.result()
    if not len(weights):
        raise ValueError(f"{source}, line {line_at(text, start)}: no rows follow @data")
    shape = (len(weights), len(names))
    return Table(
        source,
        distinct_names(source, names),
        _csr(values, columns, row_starts, shape) if sparse else values.reshape(shape),
        levels={j: kind.levels for j, kind in enumerate(types) if kind.levels},
        declared=True,
        unusable={j: kind.unusable for j, kind in enumerate(types) if kind.unusable},
        targets=targets,
        sample_weight=weights.copy() if (weights != 1).any() else None,
    )


def _csr(
    values: np.ndarray, columns: np.ndarray, row_starts: np.ndarray, shape: tuple[int, int]
) -> Any:
    from scipy.sparse import csr_array

    if len(values) < 2**31:  # or SciPy widens the columns to match
        row_starts = row_starts.astype(np.int32)
    return csr_array((values, columns, row_starts), shape=shape)


def _read_header(source: str, header: bytes) -> tuple[list[str], list[_Type], int | None]:
    if len(header) > 10 * _limits.MAX_COLUMNS:  # enough bytes for too many
        _limits.check_columns(source, header.lower().count(b"@attribute"))
    names, types, targets = [], [], None
    known: dict[str, _Type] = {}
    for number, line in enumerate(header.decode().split("\n"), 1):
        line = line.strip()
        try:
            if attribute := _ATTRIBUTE.match(line):
                name, spec = attribute.groups()
                kind = known.get(spec)
                if kind is None:
                    name, kind = _declare(name, spec, known)
                names.append(unquote(name))
                types.append(kind)
            elif line[:9].lower() == "@relation":
                meka = _MEKA.search(line)
                targets = int(meka[1]) or None if meka else None
            elif line.strip(",") and line[0] != "%":
                raise ValueError(f"expected @attribute NAME TYPE or @data, and found {shown(line)}")
        except ValueError as error:
            raise ValueError(f"{source}, line {number}: {error}") from None
    if not names:
        raise ValueError(f"{source}, line {number}: the header has no @attribute; is it cut off?")
    return names, types, targets


def _declare(name: str, spec: str, known: dict[str, _Type]) -> tuple[str, _Type]:
    word = re.split(r"[\s%,\[(]", spec, maxsplit=1)[0].lower()
    if word in ("string", "date"):
        strings = _Strings()
        return name, _Type(ArffType.PHRASE, strings, strings.levels, f"a {word} attribute")
    if word in ("numeric", "real", "integer"):
        known[spec] = _Type(ArffType.NUMBER, _Lookup())
    elif word.startswith("{"):
        known[spec] = _nominal(name, spec)
    elif word == "relational":
        raise ValueError("relational attributes are not supported; flatten them in Weka")
    elif spaced := _SPACED_NAME.fullmatch(spec):
        return _declare(f"{name} {spaced[1].strip()}", spaced[2], known)
    else:
        raise ValueError(
            f"the attribute {shown(name)} has the type {shown(spec)}; "
            "use numeric, string, date, or values in {braces}"
        )
    return name, known[spec]


def _nominal(name: str, spec: str) -> _Type:
    braces = _NOMINAL.fullmatch(spec)
    if not braces:
        raise ValueError(f"the values of {shown(name)} must be one list in {{braces}}, on one line")
    tokens = (_LISTED if "," in braces[1] else _SPACED).findall(braces[1])
    levels = list(dict.fromkeys(unquote(token.strip()) for token in tokens))
    if not levels:
        raise ValueError(f"the attribute {shown(name)} declares no values; list them in the braces")
    if levels == ["0", "1"]:
        return _Type(ArffType.BIT, _Nominal(levels))
    kind = ArffType.PHRASE if any(" " in level for level in levels) else ArffType.WORD
    if are_yes_no(levels) and list(map(truth, levels)) == [0, 1]:  # each code is its meaning
        return _Type(kind, _Nominal(levels))
    return _Type(kind, _Nominal(levels), levels)
