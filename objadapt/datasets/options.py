"""What a caller knows of a table, and so is not guessed."""

import codecs
import numbers
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from objadapt._utils.validation import check_choice
from objadapt.datasets.words import shown

KINDS = ("number", "category", "text", "tags", "date", "ignore")
DATE_ORDERS = ("dmy", "mdy", "ymd")
_DELIMITER = re.compile(r'[^\w"\n\r\0.\ud800-\udfff]')


@dataclass(frozen=True)
class ReadOptions:
    """None means that it is to be detected. `load` describes the public ones."""

    delimiter: str | None = None
    decimal: str | None = None
    header: bool | None = None
    columns: Mapping[str, str] | None = None
    missing: Any = None
    encoding: str | None = None
    sheet: str | None = None
    verbatim: Collection[str] = ()
    """The names of columns that keep their spelling, even if they hold numbers."""
    expected: Collection[str] = ()
    """Names that show a row to be the header."""
    marks: Mapping[str, str] = field(default_factory=dict)
    """The decimal mark that each column had in training."""
    every_row: bool = False
    """Whether blank rows and totals are rows like any other."""

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (".", ",", None))
        delimiter = "," if self.delimiter is None else self.delimiter
        if not (isinstance(delimiter, str) and _DELIMITER.fullmatch(delimiter)):
            raise ValueError(f"delimiter must be one character, such as ';'; got {delimiter!r}")
        if not isinstance(self.header, bool | None):
            raise TypeError(f"header must be True, False or None; got {self.header!r}")
        if not isinstance(self.sheet, str | None):
            raise TypeError(f"sheet must be a sheet's name; got {self.sheet!r}")
        if self.encoding is not None:
            try:
                codecs.lookup(self.encoding)
            except (LookupError, TypeError):
                raise ValueError(
                    f"encoding must be a name such as 'cp1251'; got {self.encoding!r}"
                ) from None
        if not isinstance(self.columns, Mapping | None):
            raise TypeError(f"columns must be a dict from names to kinds; got {self.columns!r}")
        for name, kind in self.kinds.items():
            if kind not in (*KINDS, *(f"date:{order}" for order in DATE_ORDERS)):
                raise ValueError(
                    f"the kind of the column {shown(name)} must be {', '.join(KINDS)}, "
                    f"date:dmy, date:mdy or date:ymd; got {kind!r}"
                )
        object.__setattr__(self, "missing", _words(self.missing))

    @property
    def kinds(self) -> dict[str, str]:
        """The stated kind of each column."""
        return {str(name): kind for name, kind in (self.columns or {}).items()}

    @property
    def spelt(self) -> list[str]:
        """The columns whose text is not to be read as numbers."""
        return [*self.verbatim, *(name for name, kind in self.kinds.items() if kind != "number")]


def stating(name: str, kind: str) -> str:
    """Spell the option that gives a column its kind, for a message."""
    return f"columns={{{shown(name)}: {kind!r}}} (--column {shown(f'{name}={kind}')})"


def _words(missing: Any) -> list[str] | None:
    if missing is None:
        return None
    words = [missing] if isinstance(missing, str) or not isinstance(missing, Iterable) else missing
    words = list(words)
    if isinstance(missing, Mapping) or not all(isinstance(w, str | numbers.Real) for w in words):
        raise TypeError(f"missing must be a list of words or numbers; got {missing!r}")
    return list(map(str, words))
