"""Dates as people write them, and their trend and calendar parts."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import ClassVar, Self

import numpy as np

from objadapt._utils.state import storable
from objadapt._utils.validation import FloatArray

_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_MONTHS = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
]
_MONTH = {name[:end]: i + 1 for i, name in enumerate(_MONTHS) for end in (3, 4, None)}
_ISO = re.compile(r"[12][0-9]{3}(-[01][0-9]-[0-3][0-9]([T ][0-9]{2}:.*)?|[01][0-9][0-3][0-9])")
_CLOCK = re.compile(
    r"(?:t|,? (?:at )?)([0-9]{1,2})(?::([0-9]{2})(?::([0-9]{2})(?:[.,][0-9]+)?)?|(?= ?[ap]m))"
    r" ?(?:([ap])\.?m\.?)? ?(?:z|[a-z]{3,4})? ?(?:[-+][0-9]{2}:?(?:[0-9]{2})?)?$"
)
_WEEKDAY = re.compile(rf"^(?:{'|'.join(day[:3] for day in _WEEKDAYS)})[a-z]*\.?,? ")
_PART = r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_GAP = r"(?:[-/.,年月] ?| of | )"
_PARTS = re.compile(rf"{_PART}{_GAP}{_PART}(?:{_GAP}{_PART})?[日月.]?")
_SERIAL, _SERIAL_EPOCH = re.compile(r"[2-6][0-9]{4}(\.[0-9]+)?"), 25569  # a spreadsheet's days
_EPOCH = datetime(1970, 1, 1)
_CENTURY_TURNS = 69  # a year of two digits from here is 19xx, as in POSIX
_YEAR = 365.25


def read_date(text: str, order: str) -> float | None:
    """Return the days since 1970 on the writer's own clock, or None if `text` is no date.

    `order` counts only where numbers alone leave it open.
    """
    if _SERIAL.fullmatch(text):
        return round((float(text) - _SERIAL_EPOCH) * 86400) / 86400
    try:
        moment = datetime.fromisoformat(text) if _ISO.fullmatch(text) else _spelt(text, order)
    except ValueError:
        moment = _spelt(text, order)
    if moment is None:
        return None
    return (moment.replace(tzinfo=None) - _EPOCH).total_seconds() // 1 / 86400


def _spelt(text: str, order: str) -> datetime | None:
    if len(text) > 80:
        return None
    text, time = _WEEKDAY.sub("", " ".join(text.lower().split())), [0, 0, 0]
    if clock := _CLOCK.search(text):
        text, time = text[: clock.start()], [int(part or 0) for part in clock.groups()[:3]]
        if clock[4]:
            time[0] = time[0] % 12 + 12 * (clock[4] == "p")
    if not (found := _PARTS.fullmatch(text)):
        return None
    parts = [part for part in found.groups() if part]
    if len(parts) == 2:  # a month; 2024.5 and 3.2024 are numbers
        if 4 not in (len(part) for part in parts if part.isdigit()) or "." in text or "," in text:
            return None
        order, parts = "ymd" if parts[0].isdigit() and len(parts[0]) == 4 else "myd", [*parts, "1"]
    elif parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) == 4:
        order = "ymd"
    elif parts[1].isalpha() and order != "ymd":
        order = "dmy"
    year, month, day = (parts[order.index(letter)] for letter in "ymd")
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= _CENTURY_TURNS else 2000
        start = datetime(int(year) + century, _MONTH.get(month) or int(month), int(day))
        moment = start.replace(hour=time[0], minute=time[1], second=time[2])
    except ValueError:
        return None
    return moment if len(year) in (2, 4) and moment.year > 1000 else None


def possible_orders(texts: Sequence[str]) -> list[str]:
    """Return an order for each distinct way to read all `texts` as dates."""
    open_ended = [text for text in texts if not _ISO.fullmatch(text)]
    readings: dict[tuple[float, ...], str] = {}
    for order in ("dmy", "mdy", "ymd"):
        days = []
        for text in open_ended:
            if (day := read_date(text, order)) is None:
                break
            days.append(day)
        else:
            readings.setdefault(tuple(days), order)
    spans = {order: max(days, default=0) - min(days, default=0) for days, order in readings.items()}
    if len(spans) > 1 and "ymd" in spans:  # days that are taken for years spread over decades
        shortest = spans.pop("ymd")
        if 3 * shortest < min(spans.values()):
            return ["ymd"]
    if "dmy" in spans and not any("/" in text or "-" in text for text in open_ended):
        return ["dmy"]  # nobody who writes 1.2.2024 puts the month first
    return list(spans)


@storable("DateParts")
@dataclass(eq=False, repr=False)
class Dates:
    """The trend in years, the day and the weekday; months and hours if the training rows vary."""

    kind: ClassVar[str] = "date"
    order: str
    has_months: bool
    has_hours: bool

    @classmethod
    def learn(cls, texts: Sequence[str], order: str) -> Self:
        """Choose the parts. Within one year, months would only blur the trend."""
        days = np.array([read_date(text, order) for text in texts], float)
        days = days[~np.isnan(days)]
        return cls(order, bool(len(days) and np.ptp(days) > _YEAR), bool((days % 1).any()))

    @property
    def labels(self) -> list[str]:
        """A name for each part."""
        hours = ["hour", "hour sine", "hour cosine"] * self.has_hours
        return ["trend", "day", *_WEEKDAYS, *_MONTHS * self.has_months, *hours]

    def transform(self, texts: Sequence[str]) -> FloatArray:
        """Return the parts of each cell. They are NaN for one that is no date."""
        days = np.array([read_date(text, self.order) for text in texts], float)
        whole = np.nan_to_num(days // 1).astype(np.int64)
        month = whole.astype("M8[D]").astype("M8[M]")
        day = whole - month.astype("M8[D]").astype(np.int64) + 1
        parts = [1970 + days / _YEAR, day, np.eye(7)[(whole + 3) % 7]]  # 1970 began on a Thursday
        if self.has_months:
            parts.append(np.eye(12)[month.astype(np.int64) % 12])
        if self.has_hours:
            parts += [days % 1 * 24, np.sin(days % 1 * 2 * np.pi), np.cos(days % 1 * 2 * np.pi)]
        matrix = np.column_stack(parts)
        matrix[np.isnan(days)] = np.nan
        return matrix
