"""Dates as people write them in notes, and days and times as they type them in options."""

import calendar
import re
import time
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import NamedTuple

from cogvec_indexer.errors import CogvecError
from cogvec_indexer.patterns import regex
from cogvec_indexer.relative_dates import MONTHS, WEEKDAYS, find_relative_dates

_MONTH = "(?:" + "|".join([*MONTHS, "sept", *(name[:3] for name in MONTHS)]) + r")\b\.?"
_NTH = "(?:st|nd|rd|th)?"
_YEAR = r"[12]\d{3}"
# A timestamp with a zone. In `10:00-11:00` the second part is no offset.
_ZONED = (
    r"(?:(?=(?P<clock>(?:T\d\d:\d\d(?::\d\d)?| \d\d?:\d\d(?::\d\d|(?! ?-)))(?:\.\d+)?) ?"
    r"(?P<zone>(?:UTC|GMT)?[+-](?:0\d|1[0-4])(?::?[0-5]\d)?(?!:)|Z|UTC|GMT)(?![\w+-])))?"
)
_SPELLINGS = [
    regex(rf"(?<![^\W_]){spelling}(?!\d)", re.IGNORECASE | re.ASCII)
    for spelling in (
        rf"(?P<y>{_YEAR})(?P<sep>[-/._])(?P<m>\d\d?)(?P=sep)(?P<d>\d\d?){_ZONED}",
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
_ANY_YEAR = regex(_YEAR, re.ASCII)
_TIME = regex(r"(?:[T ,]+\d\d?:\d\d.*)?", re.IGNORECASE)

_WEEKDAY_OF = {name[:3]: name for name in WEEKDAYS}
_UNITS = "s|sec|second|m|min|minute|h|hr|hour|d|day|w|week"
_SPAN = regex(
    rf"(?P<ahead>in |\+)?(?P<count>\d{{1,9}}(?:\.\d{{1,9}})?) ?(?!ms)(?P<unit>{_UNITS})s?"
    r"(?P<ago> ago)?"
)
_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
_MAX_SPAN_SECONDS = 1_000 * 365 * 86_400  # keeps the result within the calendar
_DAY_AND_TIME = regex(r"(?:(?P<day>.+?),? )?(?P<time>\d\d?:\d\d(?::\d\d)?)")


class Period(NamedTuple):
    """A day, month or year, as the ordinals of its first and last day."""

    first: int
    last: int


class DateError(CogvecError, ValueError):
    """Text that names no single date."""


def parse_day(when: date | str, *, ahead: bool = False) -> Period:
    """The period that an option names: a date, month or year, a relative date, or a span.

    A weekday, a month's name or a span such as `3d` counts back from today, or forward if `ahead`.
    """
    text = " ".join(str(when).casefold().split())
    if isinstance(when, date):
        day = (when.astimezone() if isinstance(when, datetime) else when).toordinal()
    elif span := _SPAN.fullmatch(text):
        if span["unit"] == "m":  # minutes in `parse_time`, but here it may well mean months
            raise DateError(f"Give {when!r} in hours, days or weeks, as in 12h, 7d or 2w.")
        day = (datetime.now() + _duration(span, ahead)).toordinal()
    elif period := _relative(text, ahead):
        return period
    else:
        try:
            return parse_date(str(when))
        except DateError as error:
            near = "`tomorrow`, `next week`" if ahead else "`yesterday`, `last week`"
            raise DateError(f"{error}. A weekday, {near}, `3d` or `2w` will do too.") from None
    return Period(day, day)


def _relative(text: str, ahead: bool) -> Period | None:
    """In an option, `fri`, `march` and `3 months` need no other word to be dates."""
    words = re.sub(r"[a-z]+", lambda word: _WEEKDAY_OF.get(word[0], word[0]), text)
    words = re.sub(r"(?<=[a-z])[-_](?=[a-z])", " ", words)
    for phrase in (words, f"in {words}" if ahead else f"{words} ago", f"in {words}"):
        for found in find_relative_dates(phrase, ahead=ahead):
            if (found.start, found.end) == (0, len(phrase)):
                return Period(found.first.toordinal(), found.last.toordinal())
    return None


def parse_time(when: str) -> float:
    """The past moment that an option names, in seconds since 1970. Local unless a zone is given.

    It takes a span such as `30m`, or a day as `parse_day` does, with or without a time.
    """
    text = when.strip()
    if span := _SPAN.fullmatch(text.casefold()):
        return time.time() + _duration(span, ahead=False).total_seconds()
    try:
        if clock := _DAY_AND_TIME.fullmatch(text):
            day = datetime.fromordinal(parse_day(clock["day"] or "today").first)
            hour, minute, *second = map(int, clock["time"].split(":"))
            return day.replace(hour=hour, minute=minute, second=sum(second)).timestamp()
        if ":" in text:
            return datetime.fromisoformat(text).timestamp()
        return datetime.fromordinal(parse_day(text).first).timestamp()
    except DateError:
        raise
    except (ValueError, OverflowError, OSError):
        raise DateError(f"{text[:40]!r} is not a time; write YYYY-MM-DD HH:MM.") from None


def _duration(span: re.Match[str], ahead: bool) -> timedelta:
    """Negative for a span into the past. `in`, `+` and `ago` override `ahead`."""
    seconds = min(float(span["count"]) * _SECONDS[span["unit"][0]], _MAX_SPAN_SECONDS)
    is_ahead = not span["ago"] and (ahead or span["ahead"])
    return timedelta(seconds=seconds if is_ahead else -seconds)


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
        first = _local_day(date(year, number, int(day or 1)), parts.get("clock"), parts.get("zone"))
    except (ValueError, OverflowError, OSError):
        raise DateError(f"{match[0]!r} is not a day in the calendar") from None
    return Period(first, first if day else first + calendar.monthrange(year, number)[1] - 1)


def _local_day(day: date, clock: str | None, zone: str | None) -> int:
    """The day on which a timestamp falls here. Midnight UTC is how programs write a bare date."""
    if not clock or not zone:
        return day.toordinal()
    hour, _, rest = clock[1:].partition(":")
    moment = datetime.fromisoformat(f"{day}T{hour:0>2}:{rest}{zone.upper().lstrip('UTCGM') or 'Z'}")
    is_bare = not moment.utcoffset() and moment.time() == datetime.min.time()
    return (day if is_bare else moment.astimezone()).toordinal()
