"""English dates that count from today: "yesterday", "last week", "in March", "in 3 days"."""

import calendar
import re
from collections.abc import Callable
from datetime import date, timedelta
from typing import NamedTuple

from cogvec_indexer.patterns import regex

MONTHS = (
    "january february march april may june july august september october november december"
).split()
WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()

_NUMBERS = "one two three four five six seven eight nine ten eleven twelve thirteen fourteen"
_COUNTS = {word: n for n, word in enumerate(_NUMBERS.split(), 1)} | {
    "a": 1, "a couple of": 2, "a couple": 2, "couple of": 2, "a few": 3, "few": 3,
    "fifteen": 15, "twenty": 20, "thirty": 30, "sixty": 60, "ninety": 90,
}  # fmt: skip
_NEAR_DAYS = {
    "the day before yesterday": -2, "day before yesterday": -2, "yesterday": -1, "last night": -1,
    "today": 0, "tonight": 0, "this morning": 0, "this afternoon": 0, "this evening": 0,
    "tomorrow": 1, "the day after tomorrow": 2, "day after tomorrow": 2,
}  # fmt: skip
_DAYS_IN = {"day": 1, "week": 7, "fortnight": 14}
_MONTHS_IN = {"month": 1, "quarter": 3, "year": 12}
_SLACK = {"week": 3, "fortnight": 3, "month": 15, "quarter": 45, "year": 90}
_STEPS = {"last": -1, "previous": -1, "this past": -1, "this": 0, "next": 1}

_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(_COUNTS)})"
_UNIT = rf"(?P<unit>{'|'.join(_DAYS_IN | _MONTHS_IN)})s?"
_WHICH = rf"(?P<which>{'|'.join(_STEPS)})"
_WEEKDAY = rf"(?P<weekday>{'|'.join(WEEKDAYS)})"
# In lower case "may" is a month only where no verb can follow it.
_MAY = r"(?-i:May)|may(?=\s*(?:[.,;:?!]|$)| \d)"
_NAMES = [name for name in MONTHS if name != "may"]
_MONTH = rf"(?P<month>{'|'.join([*_NAMES, _MAY, 'sept', *(name[:3] for name in _NAMES)])})"
_DAY = r"(?P<day>[0-3]?\d)(?:st|nd|rd|th)?"
_NO_YEAR = r"(?!\.?,? (?:of )?(?:\d\d?(?:st|nd|rd|th)?,? )?[12]\d{3})"
_BY = "(?:(?:on|by|due|until|for|from) )?"


class Mention(NamedTuple):
    """A date within a text."""

    first: date
    last: date
    start: int
    end: int
    """Where its words stand, with the "on", "in" or "by" that leads them."""
    slack: int = 0
    """How many days off it may be meant: "two months ago" names no exact day."""


Days = tuple[date, date]
Parts = dict[str, str]


def find_relative_dates(
    text: str, today: date | None = None, *, ahead: bool = False
) -> list[Mention]:
    """Those in running text, in order. Code, and habits such as "every Friday", hold none.

    A bare weekday or month is the latest, or with `ahead` the coming one. Weeks start on Monday.
    """
    if not _CUE.search(text):  # the patterns are slow, and most texts hold no word of theirs
        return []
    found, today = [], today or date.today()
    text = _NO_DATE.sub(lambda match: "_" * len(match[0]), text)
    for form, read in _FORMS:
        for match in re.finditer(_ALONE.format(form), text):
            parts = {name: said.casefold() for name, said in match.groupdict().items() if said}
            try:
                first, last = read(parts, today, ahead)
            except (ValueError, OverflowError):  # no such day
                continue
            slack = _SLACK.get(parts["unit"], 0) if read is _distant else 0
            found.append(Mention(first, last, *match.span(), slack))
            text = text[: match.start()] + "_" * len(match[0]) + text[match.end() :]
    return sorted(found, key=lambda mention: mention.start)


def _near(parts: Parts, today: date, _: bool) -> Days:
    day = today + timedelta(_NEAR_DAYS[parts["near"]])
    return day, day


def _distant(parts: Parts, today: date, _: bool) -> Days:
    day = _moved(today, -_count(parts) if "ago" in parts else _count(parts), parts["unit"])
    return day, day


def _rolling(parts: Parts, today: date, _: bool) -> Days:
    if parts["way"] in ("next", "coming"):
        return today, _moved(today, _count(parts), parts["unit"])
    return _moved(today, -_count(parts), parts["unit"]), today


def _calendar(parts: Parts, today: date, ahead: bool) -> Days:
    unit, step = parts["unit"], _STEPS[parts.get("which", "this")]
    if unit in _MONTHS_IN:
        opening = today.month - (today.month - 1) % _MONTHS_IN[unit]
        first = _moved(date(today.year, opening, 1), step, unit)
        last = _moved(first, 1, unit) - timedelta(1)
    else:
        if "over" in parts and not ahead and today.weekday() < calendar.SATURDAY:
            step = -1
        last = today + timedelta(7 * step + calendar.SUNDAY - today.weekday())
        first = last - timedelta(1 if unit == "weekend" else 6)
    return (last if "end" in parts else first), last


def _weekday(parts: Parts, today: date, ahead: bool) -> Days:
    distance = WEEKDAYS.index(parts["weekday"]) - today.weekday()
    step = _STEPS[parts.get("which", "this")]
    if "week" in parts:
        distance += 7 * step
    else:
        distance = _nearest(distance, 7, step, ahead)
    return (today + timedelta(distance),) * 2


def _month(parts: Parts, today: date, ahead: bool) -> Days:
    number = [name[:3] for name in MONTHS].index(parts["month"][:3]) + 1
    step = _STEPS[parts.get("which", "this")]
    if "day" in parts:
        distance = (number - today.month) * 31 + int(parts["day"]) - today.day
        years = int(distance < 0) if ahead else -int(distance > 0)
        return (date(today.year + years, number, int(parts["day"])),) * 2
    if "year" in parts:
        first = date(today.year + step, number, 1)
    else:
        first = _moved(today.replace(day=1), _nearest(number - today.month, 12, step, ahead))
    return first, _moved(first, 1) - timedelta(1)


def _nearest(distance: int, cycle: int, step: int, ahead: bool) -> int:
    """The way to a weekday or month. "Last" and "next" never mean the present one."""
    if step > 0 or (ahead and not step):
        return distance % cycle or cycle * step
    return -(-distance % cycle) or cycle * step


def _count(parts: Parts) -> int:
    count = parts.get("count", "1")
    return _COUNTS.get(count) or int(count)


def _moved(day: date, count: int, unit: str = "month") -> date:
    if unit in _DAYS_IN:
        return day + timedelta(count * _DAYS_IN[unit])
    year, month = divmod(day.year * 12 + day.month - 1 + count * _MONTHS_IN[unit], 12)
    return date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))


_IN = "(?:in|during|throughout|by|until|for|from|since|early|mid|late|(?:end|start) of)"
_OF_OTHER = "(?! (?:of|before|after)\\b)"  # "the last week of March" does not count from today
_FORMS: list[tuple[str, Callable[[Parts, date, bool], Days]]] = [
    (rf"{_BY}{_COUNT} {_UNIT} (?:(?P<ago>ago|back)|from (?:now|today))", _distant),
    (rf"(?:due )?(?:in|within) {_COUNT} {_UNIT}(?:'? time)?", _distant),
    (rf"{_BY}(?P<near>{'|'.join(_NEAR_DAYS)})", _near),
    (rf"{_BY}{_WEEKDAY},? (?:of )?{_WHICH} (?P<week>week)", _weekday),
    (rf"{_BY}{_WHICH} (?P<week>week),? (?:on )?{_WEEKDAY}", _weekday),
    (rf"(?:in )?{_MONTH} (?:of )?{_WHICH} (?P<year>year)", _month),
    (
        r"(?:(?:in|over|during|for|from) )?(?:the |this (?=past|coming))?(?P<way>past|coming"
        rf"|(?<=the )(?:last|next)(?! day)|(?:last|next)(?= (?:\d|{'|'.join(_COUNTS)})))"
        rf" (?:{_COUNT} )?{_UNIT}{_OF_OTHER}",
        _rolling,
    ),
    (
        rf"{_BY}(?:(?:at )?(?:the )?(?P<end>end) of (?:the )?|(?P<over>over|at|on) the (?=weekend)"
        rf"|(?=(?:{'|'.join(_STEPS)}) ))(?:{_WHICH} )?"
        rf"(?P<unit>weekend|week|month|quarter|year){_OF_OTHER}",
        _calendar,
    ),
    (rf"{_BY}(?:the )?{_DAY} (?:of )?{_MONTH}{_NO_YEAR}", _month),
    (rf"{_BY}{_MONTH}{_NO_YEAR}\.? (?:the )?{_DAY}", _month),
    (rf"(?:{_WHICH}|(?:back )?{_IN}(?: early| mid| late)?)[ -]{_MONTH}{_NO_YEAR}", _month),
    (rf"{_BY}(?:{_WHICH} )?{_WEEKDAY}", _weekday),
]
# Not within a path, an identifier or a call, such as `date.today()` or `--last-week`.
_ALONE = r"(?ia)(?<![\w./\\$@#:=-])(?:{})(?![\w(/=-]|\.\w)"
_NO_DATE = regex(
    r"```.*?(?:```|$)|`[^`\n]*`"
    rf"|\b(?:every|each|any|an?|black|cyber|good) (?:other |last )?(?:{'|'.join(WEEKDAYS)})\b",
    re.IGNORECASE | re.DOTALL,
)
_CUE = regex(
    r"day\b|days\b|night\b|\b(?:morning|afternoon|evening|tomorrow|week|month|quarter|year|"
    rf"fortnight|{_MONTH}\b)",
    re.IGNORECASE,
)
