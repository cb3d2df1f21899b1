"""Dates in the spellings that people use."""

import calendar
import re
from collections.abc import Iterator
from datetime import date
from typing import NamedTuple

MONTHS = (
    "january february march april may june july august september october november december"
).split()
_MONTH = "(?:" + "|".join([*MONTHS, "sept", *(name[:3] for name in MONTHS)]) + r")\b\.?"
_NTH = "(?:st|nd|rd|th)?"
_YEAR = r"[12]\d{3}"
_SPELLINGS = [
    re.compile(rf"(?<![^\W_]){spelling}(?!\d)", re.IGNORECASE | re.ASCII)
    for spelling in (
        rf"(?P<y>{_YEAR})(?P<sep>[-/._])(?P<m>\d\d?)(?P=sep)(?P<d>\d\d?)",
        r"(?P<y>(?:19|20)\d\d)(?P<m>[01]\d)(?P<d>[0-3]\d)",
        rf"(?P<y>{_YEAR})年(?P<m>\d\d?)月(?P<d>\d\d?)日?",
        rf"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>{_YEAR})",
        rf"(?P<a>\d\d?)[-/](?P<b>\d\d?)[-/](?P<y>{_YEAR})",
        rf"(?P<d>\d\d?){_NTH}[ -]?(?:of )?(?P<m>{_MONTH})(?:, ?|[ -])(?P<y>{_YEAR})",
        rf"(?P<m>{_MONTH}) (?P<d>\d\d?){_NTH}(?:, ?| )(?P<y>{_YEAR})",
        rf"(?P<m>{_MONTH}),? (?:of )?(?P<y>{_YEAR})",
        rf"(?P<y>{_YEAR})[-/](?P<m>\d\d?)(?![-/]\d)",
    )
]
_ANY_YEAR = re.compile(_YEAR, re.ASCII)
_TIME = re.compile(r"(?:[T ,]+\d\d?:\d\d.*)?", re.IGNORECASE)


class Period(NamedTuple):
    """A day, month or year, as the ordinals of its first and last day."""

    first: int
    last: int


class DateError(ValueError):
    """Text that looks like a date but names no single one."""


def parse_date(text: str) -> Period:
    """The period that the whole of `text` names; a time of day may follow."""
    text = text.strip()
    if _ANY_YEAR.fullmatch(text):
        return Period(date(int(text), 1, 1).toordinal(), date(int(text), 12, 31).toordinal())
    found = leading_date(text)
    if not found or not _TIME.fullmatch(text, found[1]):
        raise DateError(f"{text[:40]!r} is not a date; write YYYY-MM-DD")
    return found[0]


def leading_date(text: str) -> tuple[Period, int] | None:
    """The date that `text` opens with, and where it ends."""
    if _ANY_YEAR.search(text, 0, 30):
        for spelling in _SPELLINGS:
            if match := spelling.match(text):
                return _period(match), match.end()
    return None


def find_dates(text: str) -> Iterator[Period]:
    """Every clear date in running text, the most exact spellings first."""
    if not _ANY_YEAR.search(text):
        return
    for spelling in _SPELLINGS:
        for match in spelling.finditer(text):
            try:
                yield _period(match)
            except DateError:
                continue
        text = spelling.sub(" ", text)


def _period(match: re.Match[str]) -> Period:
    parts = match.groupdict()
    month, day = parts.get("m") or "", parts.get("d")
    if "a" in parts:
        a, b = int(parts["a"]), int(parts["b"])
        if a != b and max(a, b) <= 12:
            raise DateError(f"{match[0]!r} may be day-first or month-first; write YYYY-MM-DD")
        month, day = str(min(a, b)), str(max(a, b))
    year = int(parts["y"])
    number = int(month) if month.isdigit() else [m[:3] for m in MONTHS].index(month[:3].lower()) + 1
    try:
        first = date(year, number, int(day or 1)).toordinal()
    except ValueError:
        raise DateError(f"{match[0]!r} is not a day in the calendar") from None
    return Period(first, first if day else first + calendar.monthrange(year, number)[1] - 1)
