"""Days as people type them: a date, a near day, or for a deadline also a weekday or a span."""

import re
from datetime import date

from cogvec_indexer.dates import DateError, Period, parse_date
from cogvec_indexer.errors import CogvecError

_NEAR = {"yesterday": -1, "today": 0, "tomorrow": 1}
_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_AHEAD = re.compile(r"(?:in |\+)?(\d{1,3}) ?(?:(d)(?:ays?)?|w(?:eeks?)?)")


def period_of(text: str) -> Period:
    """A date, a month, a year, or a word such as `yesterday`. Raises `DateError`."""
    if (days := _NEAR.get(text.strip().casefold())) is None:
        return parse_date(text)
    return Period(day := date.today().toordinal() + days, day)


def deadline_of(given: date | str | None) -> date | None:
    """A month or a year means its last day, and a weekday the next such day, today included."""
    if given is None or isinstance(given, date):
        return given and date.fromordinal(given.toordinal())
    text, today = str(given).strip().casefold(), date.today()
    for number, name in enumerate(_WEEKDAYS):
        if text in (name, name[:3]):
            return date.fromordinal(today.toordinal() + (number - today.weekday()) % 7)
    if span := _AHEAD.fullmatch(text):
        return date.fromordinal(today.toordinal() + int(span[1]) * (1 if span[2] else 7))
    try:
        return date.fromordinal(period_of(str(given)).last)
    except DateError as error:
        raise CogvecError(f"{error}. A weekday, `tomorrow`, `3d` or `2w` will do too.") from None
