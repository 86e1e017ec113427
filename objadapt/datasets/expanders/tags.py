"""A list of tags in one cell: a|b, a;b, "a, b" or ['a', 'b']."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt.datasets.words import fold

_SEPARATORS = "|;,"
_LISTED = re.compile(r"""'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)"|([^,\s][^,]*)""")
_ESCAPE = re.compile(r"""\\(['"\\])""")
_JUDGED = 5000  # distinct cells
_LONGEST = 5  # words in a tag
_LISTS = 0.15  # the share of the distinct cells that must list several
_RECURRING = 0.7  # the share of the listed tags that must come in other cells too


def as_cell(tags: Iterable[str]) -> str:
    """Return the text of a frame's list."""
    return "[" + ", ".join("'" + re.sub(r"(['\\])", r"\\\1", tag) + "'" for tag in tags) + "]"


def _is_list(text: str) -> bool:
    return text[:1] + text[-1:] in ("[]", "{}")


def split(text: str, separator: str) -> list[str]:
    """Return a cell's tags."""
    if _is_list(text):
        parts = [_ESCAPE.sub(r"\1", a or b) or c for a, b, c in _LISTED.findall(text[1:-1])]
    else:
        parts = text.split(separator)
    return list(filter(None, map(str.strip, parts)))


def separator_of(texts: Sequence[str]) -> str:
    """Return the rarest separator that the cells use, since a tag may itself hold a comma."""
    plain = [text for text in texts if not _is_list(text)]
    return next((each for each in _SEPARATORS if any(each in text for text in plain)), "|")


def are_tags(texts: Sequence[str]) -> bool:
    """Tell distinct lists of tags from sentences, and from categories such as "Austin, TX"."""
    texts = texts[:: len(texts) // _JUDGED + 1]
    if texts and all(
        _is_list(text) and ("'" in text or '"' in text or len(text) == 2) for text in texts
    ):
        return True
    separator = separator_of(texts)
    lists = [list(map(fold, split(text, separator))) for text in texts]
    if all(map(_is_list, texts)):  # of one length, they are intervals or points
        return len(set(map(len, lists))) > 1
    cells = Counter(tag for tags in {frozenset(tags) for tags in lists} for tag in tags)
    listed = [tag for tags in lists if len(tags) > 1 for tag in tags]
    if not listed or np.mean([tag.count(" ") >= _LONGEST for tag in listed]) > 0.02:
        return False
    recurring = np.mean([cells[tag] > 1 for tag in listed])
    if separator == "|":
        return bool(recurring >= 0.5 or len(texts) > _JUDGED / 2)  # a sample hides what recurs
    places = {(tag, i) for tags in lists for i, tag in enumerate(tags)}
    unordered = len(places) > len(cells) or len(set(map(len, lists))) > 2
    is_usual = np.mean([len(tags) > 1 for tags in lists]) >= _LISTS
    return bool(recurring >= _RECURRING and unordered and is_usual)


@storable("TagList")
@dataclass(eq=False, repr=False)
class Tags:
    """A 0/1 column for each tag. Letter case and spacing do not tell two apart."""

    kind: ClassVar[str] = "tags"
    separator: str
    labels: list[str]

    @classmethod
    def learn(cls, texts: Sequence[str], counts: Sequence[int], most: int | None) -> Self:
        """Keep the `most` frequent tags of cells that each come `counts` times."""
        separator, spelling, uses = separator_of(texts), dict[str, str](), Counter[str]()
        for text, count in sorted(zip(texts, counts, strict=True)):
            for tag in split(text, separator):
                uses[spelling.setdefault(fold(tag), tag)] += count
        return cls(separator, sorted((tag for tag, _ in uses.most_common(most)), key=fold))

    def lists(self, texts: Sequence[str]) -> list[list[str]]:
        """Return each cell's tags. Another separator counts in a cell that is no known tag."""
        known = set(map(fold, self.labels))
        lists = []
        for text in texts:
            tries = (split(text, each) for each in (self.separator, *_SEPARATORS))
            fitting = (tags for tags in tries if not tags or known.intersection(map(fold, tags)))
            lists.append(next(fitting, split(text, self.separator)))
        return lists

    def transform(self, texts: Sequence[str]) -> Any:
        """Return a sparse row for each cell."""
        from scipy.sparse import csr_array

        place = {fold(tag): j for j, tag in enumerate(self.labels)}
        rows = [
            sorted(place[key] for key in place.keys() & map(fold, tags))
            for tags in self.lists(texts)
        ]
        ends = np.cumsum([0, *map(len, rows)], dtype=np.int32)
        columns = np.array([j for row in rows for j in row], np.int32)
        return csr_array((np.ones(len(columns)), columns, ends), (len(texts), len(self.labels)))
