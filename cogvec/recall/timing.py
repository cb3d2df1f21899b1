"""The days that a query asks about."""

import re
from dataclasses import dataclass, field
from datetime import date
from itertools import islice

import numpy as np

from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Mask
from cogvec_indexer.chunking import PASSAGE
from cogvec_indexer.dates import Period, find_dates
from cogvec_indexer.patterns import regex
from cogvec_indexer.relative_dates import MONTHS, WEEKDAYS, Mention, find_relative_dates
from cogvec_indexer.terms import content_ids

_MAX_DATES = 10
_YEARS_BACK = 5
_MAX_SLACK = 15  # days; "four years ago" dates an event, and seldom the note that tells of it
_PAST_TENSE = regex(r"\b(?:did|was|were|had|wrote|said|made|went|got|\w{2,}[^e\W]ed)\b", re.I)
_WEEKDAY = regex(rf"(?<!last )(?<!next )\b(?:{'|'.join(WEEKDAYS)})$", re.IGNORECASE)
_MONTH = regex(rf"\b(?:{'|'.join(name[:3] for name in MONTHS)})", re.IGNORECASE)
_SINCE = regex(r"\bsince \Z", re.IGNORECASE)
_ASKS_FOR_ALL = regex(r"^\W*$|\b(?:what|anything|summar|recap|notes|journal|diary)", re.I)
_OF_ANY_DAY = frozenset(
    content_ids(
        "work worked happen happened go going went get got write wrote note notes journal diary "
        "log entry entries summary summarise summarize recap show tell give list remind anything "
        "everything up busy accomplish achieve finish plan planned since please " + " ".join(MONTHS)
    )
)


@dataclass(frozen=True)
class Timing:
    """A query's dates, and its text without those that are no words to search for."""

    text: str
    written: list[Period] = field(default_factory=list)
    relative: list[Period] = field(default_factory=list)
    """Only those of which the vault has a passage."""
    is_all: bool = False
    """It asks for whatever is of those days: "what did I do yesterday?"."""

    @classmethod
    def read(cls, catalog: Catalog, text: str) -> "Timing":
        """As of today."""
        written, is_past = list(islice(find_dates(text), _MAX_DATES)), _PAST_TENSE.search(text)
        mentions = find_relative_dates(text)[:_MAX_DATES]
        if not (written or mentions):
            return cls(text)
        rest = _without(text, mentions)
        words = content_ids(re.sub(r"\d\w*", " ", rest).casefold())
        is_all = bool(_ASKS_FOR_ALL.search(rest)) and _OF_ANY_DAY.issuperset(words)
        relative, spent = [], []
        for mention in mentions:
            said = text[mention.start : mention.end]
            # "Do we deploy on Friday?" and "how does it work today?" ask about no day's notes.
            is_loose = _WEEKDAY.search(said) or mention.first >= date.today()
            if mention.slack > _MAX_SLACK and not is_all:
                continue
            if (is_past or is_all or not is_loose) and (period := _held(catalog, text, mention)):
                relative.append(period)
                # In a note "yesterday" is another day, but "March" may be the same month.
                spent += [] if _MONTH.search(said) and not is_all else [mention]
        rest = _without(text, spent)
        return cls(rest if re.search(r"\w", rest) else text, written, relative, is_all)

    @property
    def periods(self) -> list[Period]:
        """All of them."""
        return self.written + self.relative

    def covers(self, catalog: Catalog, rows: Rows | slice = slice(None)) -> Mask:
        """Which rows are of one of the periods."""
        return _within(catalog, self.periods, rows)


def _held(catalog: Catalog, text: str, mention: Mention) -> Period | None:
    """The days meant, if the vault has any. A bare month is the last of which it has some."""
    said = text[mention.start : mention.end].casefold()
    first, last = mention.first.toordinal(), mention.last.toordinal()
    if said.startswith("since ") or _SINCE.search(text, 0, mention.start):
        last = date.today().toordinal()
    periods = [Period(first - mention.slack, last + mention.slack)]
    if _MONTH.search(said) and not re.search("last|this|next|since|month", said):
        for year in range(mention.first.year - 1, mention.first.year - _YEARS_BACK, -1):
            again = find_relative_dates(said, date(year, 12, 31))
            periods += [Period(each.first.toordinal(), each.last.toordinal()) for each in again]
    return next((p for p in periods if (_within(catalog, [p]) & catalog.at(PASSAGE)).any()), None)


def _within(catalog: Catalog, periods: list[Period], rows: Rows | slice = slice(None)) -> Mask:
    first, last = catalog.numbers["first_day"][rows], catalog.numbers["last_day"][rows]
    within = np.zeros(len(first), bool)
    for period in periods:
        within |= (first <= period.last) & (last >= period.first)
    return within


def _without(text: str, mentions: list[Mention]) -> str:
    for mention in reversed(mentions):
        text = text[: mention.start].rstrip() + text[mention.end :].removeprefix("'s")
    return text.strip()
