"""What kind of column each is, where nobody has said."""

import re

import numpy as np

from objadapt.datasets.expanders.dates import possible_orders, read_date
from objadapt.datasets.expanders.tags import are_tags
from objadapt.datasets.expanders.text import mean_words
from objadapt.datasets.options import DATE_ORDERS, stating
from objadapt.datasets.table import Table
from objadapt.datasets.words import is_id_name, is_missing, shown

_FEW_CATEGORIES = 20
_MAX_CATEGORIES = 1000
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/. ])(\d\d?|[^\W\d]{3,9})\3\d\d(\d\d)?"
    r"|[^\W\d]{3,9} \d\d?, \d{4})([T ]\d\d?:.*)?"
)
_DATE_NAME = re.compile(r"(?i:(?<![a-z])date(?![a-z])|^day$)|[a-z]Date")
_COUNTER = re.compile(
    r"(?i)#|(s|sl|sr|serial|row|line|record|obs)?[ ._]*(no|nr|num|number)\.?|rows?(names?)?|obs"
    r"|index|idx|serial"
)
_CLOCK = re.compile(r"(?i)t$|.*(time|date|day|week|month|quarter|year|hour|step|period|epoch|age)")
_FEWEST_COUNTED = 50  # rows; a shorter run of 1, 2, 3 is as likely to be a dose or a size


def why_unusable(table: Table, j: int) -> str | None:
    """Say why `load` leaves a column of text out, if it does."""
    if j in table.unusable or table.declared or j in table.faults or j not in table.levels:
        return table.unusable.get(j)
    levels = [level for level in table.levels[j] if not is_missing(level)]
    if levels and all(map(_DATE.fullmatch, levels)):
        return "dates"
    n_filled = np.count_nonzero(~np.isnan(table.column(j)))
    if len(levels) > min(max(_FEW_CATEGORIES, n_filled / 2), _MAX_CATEGORIES):
        return f"an id or free text, with {len(levels):,} different values"
    return "an id" if len(levels) == n_filled and is_id_name(table.names[j]) else None


def plain_kind(table: Table, j: int) -> str | None:
    """Return a column's stated kind, or else "tags" or None: what `load` and a target go by."""
    if j in table.kinds or j not in table.levels or j in table.faults:
        return table.kinds.get(j)
    declared = table.declared and j not in table.unusable
    return "tags" if not declared and are_tags(filled_texts(table, j)) else None


def feature_kind(table: Table, j: int) -> str | None:
    """Return the kind that makes the most of a column, or None for numbers and plain categories."""
    name = table.names[j]
    if j in table.kinds or j in table.faults or (table.declared and j not in table.unusable):
        return table.kinds.get(j)
    if j in table.unusable and not table.declared:
        return _left_out(table, j, table.unusable[j], "number")
    if j not in table.levels:
        return "date" if _DATE_NAME.search(name) and _are_compact_dates(table, j) else None
    texts = filled_texts(table, j, among_numbers=True)
    if texts and (kind := _date_kind(table, j, texts)):
        return kind
    if are_tags(texts):
        return "tags"
    words, n_filled = mean_words(texts), np.count_nonzero(~np.isnan(table.column(j)))
    many, varied = len(texts) > _FEW_CATEGORIES, 2 * len(texts) > n_filled
    if (many and varied and words >= 1.8) or ((many or varied) and words >= 4):
        return "text"
    if (many and len(texts) > 0.9 * n_filled) or (len(texts) == n_filled and is_id_name(name)):
        return _left_out(table, j, f"an id, with {len(texts):,} different values", "category")
    return None


def filled_texts(table: Table, j: int, *, among_numbers: bool = False) -> list[str]:
    """Return a column's distinct texts, without those for no value."""
    texts = table.distinct(j)[0]
    return [text for text in texts if not table.is_missing(text, among_numbers=among_numbers)]


def _left_out(table: Table, j: int, reason: str, kind: str) -> str:
    table.warn(j, f"is left out: it is {reason}; to use it, give {stating(table.names[j], kind)}")
    return "ignore"


def _are_compact_dates(table: Table, j: int) -> bool:
    """Tell whether a column's numbers are such as 20240301, or a spreadsheet's 45352."""
    texts = filled_texts(table, j)
    return bool(texts) and all(read_date(text, "ymd") is not None for text in texts)


def _date_kind(table: Table, j: int, texts: list[str]) -> str | None:
    sample = texts[:: len(texts) // 50 + 1]
    if np.mean([_is_date(text) and not text.isdigit() for text in sample]) < 0.8:
        return None
    try:
        return f"date:{date_order(table, j)}"
    except ValueError as doubt:
        if why_unusable(table, j) is None and not all(map(_is_date, texts)):
            return None  # a few categories that happen to look like dates
        table.warn(j, f"is left out: {doubt}")
        return "ignore"


def date_doubt(table: Table, j: int) -> str | None:
    """Say why a column of dates cannot be read, if that is so."""
    texts = filled_texts(table, j, among_numbers=True)
    try:
        if j in table.levels and texts and _is_date(texts[0]):
            date_order(table, j)
    except ValueError as doubt:
        return str(doubt)
    return None


def _is_date(text: str) -> bool:
    return any(read_date(text, order) is not None for order in DATE_ORDERS)


def date_order(table: Table, j: int) -> str:
    """Return the one order of day and month in which a column can be read, or raise."""
    texts, name = filled_texts(table, j, among_numbers=True), table.names[j]
    orders = possible_orders(texts)
    if len(orders) == 1:
        return orders[0]
    cure = f"give {stating(name, 'date:dmy')} or date:mdy"
    if orders:
        raise ValueError(f"in {shown(name)}, day and month cannot be told apart; {cure}")
    if (stray := next((text for text in texts if not _is_date(text)), None)) is None:
        raise ValueError(f"{shown(name)} has the day first in some rows, and in others the month")
    raise not_a_date(table, j, stray)


def not_a_date(table: Table, j: int, text: str, order: str = "") -> ValueError:
    """Return the error for a cell that is no date."""
    return ValueError(
        f"{table.place_of(j, text)}: {shown(text)} in the column {shown(table.names[j])} is not a "
        f"date{order and f' in the order {order}'}; correct it, or list it in missing= (--missing)"
    )


def is_counter(table: Table, j: int) -> bool:
    """Tell whether a column only numbers the rows, and so would leak their order."""
    if (
        j in table.levels
        or j in table.kinds
        or not table.named
        or table.declared
        or table.open_ended
    ):
        return False
    column, name = table.column(j), table.names[j]
    if _COUNTER.fullmatch(name):
        whole = not (column % 1).any() and np.ptp(column) < 2 * len(column)
        return bool(whole and len(np.unique(column)) == len(column))
    long = len(column) >= _FEWEST_COUNTED and not _CLOCK.match(name)
    return bool(long and column[0] in (0, 1) and (np.diff(column) == 1).all())
