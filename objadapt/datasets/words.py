"""What a cell's text means: nothing, yes or no, or one of a column's categories."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# These mean "no value" in any column; the second set only where a number or a yes/no belongs.
_MISSING = {"", "?", "na", "n/a", "#n/a", "#nv", "nan", "null", "<na>", "\\n"}
_MISSING_NUMBER = {"none", "nil", "missing", "n.a.", "-nan", ".", "..", "-", "--", "–", "—"}

_NO_YES = (
    ("0", "1"),
    ("-1", "1"),
    ("no", "yes"),
    ("false", "true"),
    ("n", "y"),
    ("f", "t"),
    ("off", "on"),
    ("neg", "pos"),
    ("negative", "positive"),
    # What spreadsheets and people write in other languages.
    ("falsch", "wahr"),
    ("nein", "ja"),
    ("nee", "ja"),
    ("onwaar", "waar"),
    ("faux", "vrai"),
    ("non", "oui"),
    ("falso", "verdadero"),
    ("falso", "verdadeiro"),
    ("falso", "vero"),
    ("no", "sí"),
    ("no", "si"),
    ("não", "sim"),
)
_TRUTH = {word: value for pair in _NO_YES for value, word in enumerate(pair)}
_PLAIN_NUMBER = re.compile(r"([+-]?)0*([0-9]+?)(?:\.([0-9]*?)0*)?")
_WRAPPED = re.compile(r"""="(.*)"|'([^']*)'|'([-+=@0-9].*)""")  # how cells are forced to be text


def unwrap(cell: str) -> str:
    """Return a cell's text without the padding and quotes around it."""
    cell = cell.strip().strip("\u200b")
    wrapped = _WRAPPED.fullmatch(cell) if cell[:1] in "='" else None
    return wrapped[wrapped.lastindex or 0] if wrapped else cell


def fold(text: str) -> str:
    """Return `text` without the differences of letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def category_key(text: str) -> str:
    """Return what two spellings of one category share: `fold`, and 1.0 is 1."""
    if len(text) < 64 and (number := _PLAIN_NUMBER.fullmatch(text.strip())):
        sign, whole, fraction = number.groups()
        return sign.strip("+") + whole + (f".{fraction}" if fraction else "")
    return fold(text)


def is_missing(text: str, *, among_numbers: bool = False) -> bool:
    """Tell whether `text` stands for no value."""
    word = text.strip().casefold()
    return word in _MISSING or (among_numbers and word in _MISSING_NUMBER)


def is_id_name(name: str) -> bool:
    """Tell whether a column's name is id, or ends like "user id" or "userId"."""
    return re.search(r"(?i:(^|[ _.-])id)$|[a-z]I[dD]$", name) is not None


def truth(text: str) -> int | None:
    """Return 1 for a word that means yes, 0 for one that means no, and else None."""
    return _TRUTH.get(category_key(text))


def are_yes_no(texts: Iterable[str]) -> bool:
    """Tell whether a column's distinct texts are all ways to say yes or no."""
    words = {category_key(text) for text in texts}
    if not words or not words <= _TRUTH.keys() or {"-1", "0"} <= words:
        return False
    # A word such as "f" or "on" is a category unless its opposite or a plain yes/no is there too.
    plain = {"0", "1", "no", "yes", "false", "true"}
    paired = {word for pair in _NO_YES if words.issuperset(pair) for word in pair}
    return words <= plain | paired | ({"n", "y"} if words & plain else set())


def as_numbers(categories: list[str]) -> NDArray[Any]:
    """Return categories as integers if they all are, and else as text."""
    whole = all(re.fullmatch(r"0|[-+]?[1-9][0-9]{0,17}", text) for text in categories)
    return np.array(list(map(int, categories)) if whole else categories)


def shown(text: str) -> str:
    """Return `text` quoted for a message, cut short if it is long."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(texts: Iterable[str], most: int = 8) -> str:
    """Return the first few of `texts` for a message."""
    items = list(texts)
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(shown, items[:most])) + rest


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,024 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
