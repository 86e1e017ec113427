"""Which of a column's spellings are categories, in what order, and which one a new cell means."""

import math
import re

from objadapt.datasets._numbers import read_number
from objadapt.datasets.options import stating
from objadapt.datasets.table import Table
from objadapt.datasets.words import are_yes_no, category_key, listed, truth

_CODE = re.compile(r"[A-Z]{2,5}")
_REGIONS = frozenset(("EMEA", "APAC", "LATAM"))  # beside which NA is North America


def categories_of(table: Table, j: int, *, blank: bool = False) -> list[str] | None:
    """Return a text column's categories, or None if it holds yes/no.

    With `blank`, no value is the category "", if any row has none.
    """
    stated = table.kinds.get(j) == "category"
    if table.declared and j in table.levels and j not in table.unusable:
        levels = table.levels[j]
        return None if len(levels) <= 2 and are_yes_no(levels) and not stated else list(levels)
    if j in table.faults and not stated:
        raise ValueError(table.faults[j])
    texts = table.distinct(j)[0]
    plain = [text for text in texts if not table.is_missing(text, among_numbers=True)]
    if not stated and are_yes_no(plain):
        both = len(set(map(truth, plain))) == 2
        # "None" beside "Yes" is an answer; beside "Yes" and "No" it is none.
        lone = not both and len(plain) < sum(not table.is_missing(text) for text in texts)
        if not lone and not (blank and len(plain) < len(texts)):
            return None
    found = all_categories(table, j)
    if blank and found:
        # Readers of frames turn these words into blanks, and the order should not depend on that.
        found.sort(key=lambda text: text not in ("None", "NA"))
        if any(code != code for code in positions(table, texts, found, exact=stated)):
            found.insert(0, "")
    return found


def all_categories(table: Table, j: int) -> list[str]:
    """Return a column's distinct values as text: numbers in their order, then words in theirs."""
    texts = sorted(filter(None, table.distinct(j)[0]))
    if table.kinds.get(j) == "category" or j not in table.levels:
        return sorted(texts, key=lambda text: _numbers_first(category_key(text)))
    words = [text for text in texts if not table.is_missing(text)]
    if "NA" in texts and table.missing is None:
        are_codes = words and all(map(_CODE.fullmatch, words)) and not are_yes_no(words)
        if _REGIONS.intersection(words) or (are_codes and not table.writes_na):
            table.warn(j, "has 'NA' as a category; if it is no value, give missing= (--missing NA)")
            words.append("NA")
        elif are_codes or (all(len(word) <= 3 for word in words) and not are_yes_no(words)):
            cure = stating(table.names[j], "category")
            table.warn(j, f"has 'NA', read as no value; if it is a category, give {cure}")
    spellings: dict[str, list[str]] = {}
    for word in words:
        spellings.setdefault(category_key(word), []).append(word)
    if merged := next((same for same in spellings.values() if len(same) > 1), None):
        cure = stating(table.names[j], "category")
        table.warn(j, f"counts {listed(merged)} as one category; to keep spellings, give {cure}")
    if slip := next((key for key in spellings if key[-1:] == "." and key[:-1] in spellings), None):
        pair = listed([spellings[slip[:-1]][0], spellings[slip][0]])
        table.warn(j, f"has {pair}, which count as two categories; correct one if that is a slip")
    return [spellings[key][0] for key in sorted(spellings, key=_numbers_first)]


def _numbers_first(key: str) -> tuple[float, str]:
    number = read_number(key, ".")
    return math.inf if number is None else number, key


def positions(table: Table, texts: list[str], categories: list[str], *, exact: bool) -> list[float]:
    """Return each text's position in `categories`: -1 if it is new, and NaN for no value."""
    places: dict[str, float] = {"": math.nan} | {text: i for i, text in enumerate(categories)}
    if exact:
        return [places.get(text, -1) for text in texts]
    respelt = {category_key(text): code for text, code in places.items()}
    answers: dict[int | None, float] = {}
    if are_yes_no(filter(None, categories)):  # beside ticks, a blank is the no
        answers = {0: places[""]} | {truth(text): places[text] for text in categories if text}

    def position(text: str) -> float:
        if (found := places.get(text, respelt.get(category_key(text)))) is not None:
            return found
        return places[""] if table.is_missing(text) else answers.get(truth(text), -1)

    return list(map(position, texts))
