"""A file's raw columns, which is what every reader returns."""

import difflib
import functools
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from objadapt._utils.validation import FloatArray, IndexArray
from objadapt.datasets.words import fold, is_missing, listed, shown

UNNAMED = "Unnamed: "  # and the position, as pandas calls a column without a name


@dataclass
class Table:
    """Columns of numbers or of text, before any is chosen as a feature or a target."""

    source: str
    names: list[str]
    values: Any
    """A float array or a CSR array. A text column holds positions in its `levels`."""
    levels: dict[int, Sequence[str]] = field(default_factory=dict)
    declared: bool = False
    """Whether the file declares its categories, which then count as they stand and in order."""
    named: bool = True
    open_ended: bool = False
    """Whether a column that the file does not mention is zero, as in LIBSVM."""
    unusable: dict[int, str] = field(default_factory=dict)
    """Columns that make no features, each with the reason."""
    faults: dict[int, str] = field(default_factory=dict)
    """Columns that cannot be read as numbers, each with the error to raise if it is used."""
    marks: dict[int, str] = field(default_factory=dict)
    """Columns whose decimal mark is beyond doubt, or was needed to read them."""
    kinds: dict[int, str] = field(default_factory=dict)
    """Columns whose kind the caller has stated, or a frame's types have."""
    missing: Sequence[str] | None = None
    """The stated words for no value, which are blank by now and replace the built-in ones."""
    writes_na: bool = False
    """Whether NA stands for no value among its numbers, and so probably among its words too."""
    targets: int | None = None
    """The targets that the file states: the first n columns, or the last -n."""
    sample_weight: FloatArray | None = None
    lines: IndexArray | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def place(self, row: int) -> str:
        """Name a row for a message."""
        where = f"row {row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.source}, {where}"

    def place_of(self, j: int, text: str) -> str:
        """Name the first row that has `text` in column `j`."""
        texts, codes = self.distinct(j)
        return self.place(int(np.argmax(codes == texts.index(text))))

    def is_missing(self, text: str, *, among_numbers: bool = False) -> bool:
        """Tell whether a cell's text stands for no value."""
        return is_missing(text, among_numbers=among_numbers) if self.missing is None else not text

    def take(self, rows: IndexArray) -> Self:
        """Return a table of some of the rows."""
        return replace(
            self,
            values=self.values[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            lines=None if self.lines is None else self.lines[rows],
        )

    def column(self, j: int) -> FloatArray:
        """Return one column as a dense vector."""
        if isinstance(self.values, np.ndarray):
            return self.values[:, j]
        vector = np.zeros(len(self))
        span = slice(*self._by_column.indptr[j : j + 2])
        vector[self._by_column.indices[span]] = self._by_column.data[span]
        return vector

    def codes(self, j: int) -> IndexArray:
        """Return a text column's positions in its levels. A blank is one past the last."""
        return np.nan_to_num(self.column(j), nan=len(self.levels[j])).astype(np.intp)

    def distinct(self, j: int) -> tuple[list[str], IndexArray]:
        """Return the texts that a column holds, with "" for a blank, and each row's among them."""
        if j not in self.levels:
            numbers, codes = np.unique(self.column(j), return_inverse=True)
            return [number_text(x) if x == x else "" for x in numbers.tolist()], codes
        levels, codes, places = [*self.levels[j], ""], self.codes(j), dict[str, int]()
        present, moved = np.flatnonzero(np.bincount(codes)), np.zeros(len(levels), np.intp)
        moved[present] = [places.setdefault(levels[i], len(places)) for i in present.tolist()]
        return list(places), moved[codes]

    def set_texts(self, j: int, levels: list[str], codes: Any) -> None:
        """Fill column `j` with positions in `levels`, where "" is a blank."""
        self.levels[j] = levels
        self.values[:, j] = np.where([*map(bool, levels)], np.arange(len(levels)), np.nan)[codes]

    def warn(self, j: int, remark: str) -> None:
        """Warn about a column."""
        warn(f"{self.source}: the column {shown(self.names[j])} {remark}")

    def texts(self, j: int) -> list[str]:
        """Return one column as text, with "" where it is blank."""
        spell = (lambda code: self.levels[j][int(code)]) if j in self.levels else number_text
        return [spell(value) if value == value else "" for value in self.column(j).tolist()]

    def find(self, name: str) -> int | None:
        """Return the column called `name`, in any letter case if none is called just that."""
        found = self._exact.get(name)
        return self._folded.get(fold(name)) if found is None else found

    def index(self, name: str, argument: str) -> int:
        """Return the column that `argument` names, or raise."""
        found = self.find(name)
        if found is not None:
            return found
        close = difflib.get_close_matches(name[:100], self.names[:10_000], 1)
        hint = f"did you mean {shown(close[0])}?" if close else f"it has {listed(self.names)}"
        raise ValueError(f"{argument}: {self.source} has no column {shown(name)}; {hint}")

    @functools.cached_property
    def _by_column(self) -> Any:
        return self.values.tocsc()

    @functools.cached_property
    def _exact(self) -> dict[str, int]:
        return dict(zip(self.names, range(len(self.names)), strict=True))

    @functools.cached_property
    def _folded(self) -> dict[str, int | None]:
        folded: dict[str, int | None] = {}
        for j, key in enumerate(map(fold, self.names)):
            folded[key] = None if key in folded else j
        return folded


def number_text(value: float) -> str:
    """Return the shortest text of a number, without ".0"."""
    return repr(value).removesuffix(".0")


def distinct_names(source: str, names: list[str]) -> list[str]:
    """Return `names` with repeats numbered as pandas does it: a, a.1, a.2."""
    taken = set(names)
    if len(taken) == len(names):
        return names
    uses: Counter[str] = Counter()
    result = []
    for name in names:
        new = name
        while uses[name] and new in taken:
            new = f"{name}.{uses[name]}"
            uses[name] += new in taken
        uses[name] += 1
        taken.add(new)
        result.append(new)
    renamed = [new for new, name in zip(result, names, strict=True) if new != name]
    warn(f"{source} repeats column names; the repeats are read as {listed(renamed)}")
    return result


def warn(message: str) -> None:
    """Warn at the first caller outside objadapt."""
    package, frame, level = str(Path(__file__).parents[1]), sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
