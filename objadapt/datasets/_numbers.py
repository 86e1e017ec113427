"""Numbers as spreadsheets and people write them: 1.234,5 or $1,234.50 or (12) or 7%."""

import re
from collections.abc import Iterable, Sequence

OTHER_MARK = {".": ",", ",": "."}

_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₽₩]|USD|EUR|GBP|CHF)"
_DRESSED = re.compile(
    rf"(\(?)([-+]?) ?{_CURRENCY}? ?([-+(]?)"
    r"([0-9.,](?:[0-9., ']*[0-9.,])?)(?:[eE]([-+]?[0-9]{1,4}))?"
    rf" ?(%|{_CURRENCY}|)([-)]?)"
)
_LOOKALIKES = str.maketrans("\u2212\u2013\xa0\u202f\u2009\u2019", "--   '") | {
    0xFEE0 + code: code
    for code in range(0x21, 0x7F)  # the full-width forms of ASCII
}
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_SMALL = re.compile(r"-?[0-9]{1,3}")
_SIGNS = {"": "", "+": "", "-": "-", "()": "-"}


def _digits(mark: str) -> re.Pattern[str]:
    gap = f"[{OTHER_MARK[mark]} ']"
    groups = rf"[1-9][0-9]{{0,2}}(?:{gap}[0-9]{{2,3}})*{gap}[0-9]{{3}}"  # India groups by two
    return re.compile(rf"({groups}|[0-9]*)(?:[{mark}]([0-9]*))?")


def _beyond_doubt(mark: str) -> re.Pattern[str]:
    # A mark after one to three digits and before exactly three may stand between thousands.
    doubtful = rf"[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}(?![0-9eE])"
    whole = rf"(?:[0-9]{{1,3}}(?:[{OTHER_MARK[mark]} '][0-9]{{3}})+|[0-9]*)"
    fraction = rf"[{mark}][0-9]+(?:[eE][-+]?[0-9]+)?"
    return re.compile(rf"(?m)^[-+($€£]*(?!{doubtful}){whole}{fraction}[ %€)]*$")


_PLAIN = {mark: re.compile(rf"-?[0-9]+(?:[{mark}][0-9]+)?") for mark in OTHER_MARK}
_DIGITS = {mark: _digits(mark) for mark in OTHER_MARK}
_SURE = {mark: _beyond_doubt(mark) for mark in OTHER_MARK}


def is_plain(text: str, mark: str) -> bool:
    """Tell whether `text` is digits with at most a minus sign and a decimal `mark`."""
    return len(text) < 300 and _PLAIN[mark].fullmatch(text) is not None


def read_number(text: str, mark: str) -> float | None:
    """Return the number that `text` is with `mark` as the decimal mark, or None."""
    if is_plain(text, mark):
        return float(text.replace(",", "."))
    dressed = len(text) < 400 and _DRESSED.fullmatch(text.translate(_LOOKALIKES))
    if not dressed:
        return None
    bracket, sign, inner_sign, body, exponent, unit, closing = dressed.groups()
    digits = _DIGITS[mark].fullmatch(body)
    sign = _SIGNS.get(bracket + sign + inner_sign + closing)
    if sign is None or not digits or not (digits[1] or digits[2]):
        return None
    whole = re.sub("[^0-9]", "", digits[1])
    return float(f"{sign}{whole}.{digits[2] or ''}e{int(exponent or 0) - 2 * (unit == '%')}")


def may_be_grouped(cells: Sequence[str]) -> bool:
    """Tell whether a column looks like whole numbers with points between the thousands."""
    return any(map(_GROUPED.fullmatch, cells)) and any(map(_SMALL.fullmatch, cells))


def sure_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most of `cells` leave no doubt about, if any do."""
    lines = "\n".join(cells)
    points, commas = (len(_SURE[mark].findall(lines)) if mark in lines else 0 for mark in ".,")
    return None if points == commas == 0 else "." if points >= commas else ","
