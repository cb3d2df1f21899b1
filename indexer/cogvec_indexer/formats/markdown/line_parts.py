"""The parts of an entry's line: bullet, checkbox, date, tags, words, fields and marks."""

import re
from dataclasses import dataclass
from itertools import pairwise

from cogvec_indexer.dates import DateError, Period, leading_date
from cogvec_indexer.formats.markdown.inline import HIDDEN, hide_comments
from cogvec_indexer.patterns import regex

BULLET = regex(r"[>\s]*(?:(?:[-*+]|\d{1,9}[.)])\s+)?")
CHECKBOX = regex(r"\[([ xX/-])\]\s")
_STATUSES = {"x": "done", "X": "done", "DONE": "done"}
_STATUSES |= dict.fromkeys(("-", "CANCELED", "CANCELLED"), "cancelled")
# A checkbox, Logseq's keyword, or Roam's macro.
TASK_MARK = regex(
    rf"{CHECKBOX.pattern}|(TODO|DOING|NOW|LATER|WAIT(?:ING)?|IN-PROGRESS|DONE|CANCELL?ED) (?![-=:])"
    r"|\{\{(?:\[\[)?(TODO|DONE)(?:\]\])?\}\} ?"
)
TIME = regex(r"[*_\]]*(?:[T ]\d\d?:\d\d(?::\d\d)?)?")
TAGS = regex(r"\s*\[([^\[\]]{0,200})\](?!\()")
ABOUT = regex(r"[\s:]*about:\s?", re.IGNORECASE)
SEPARATOR = regex(r"\|(?![^\[\]]{0,300}\]\])")  # not the one in [[note|alias]]

_HEADING = regex(r" {0,3}#{1,6}\s+")
_EMPHASIS = regex(r"[*_\[~]*")
_COLON = regex(r"[*_]*\s*(?::(?:[*_]+(?=\s))?|[—–]|-+(?=\s))?\s*")
_FIELD_NAMES = (
    "due|pri|domain|added|done|importance|author|tags|superseded|from|until|src|kind|inject"
)
_FIRST_FIELD = regex(rf"\|\s?(?:{_FIELD_NAMES})\s?:", re.IGNORECASE)
_PARTS = ("bullet", "checkbox", "date", "tags", "colon", "words", "fields", "marks")
_BLANK = f" \t{HIDDEN}"


@dataclass(frozen=True)
class LineParts:
    """A line cut into parts, any of which may be empty. Joined in order, they are the line.

    To change one: `dataclasses.replace(parts, checkbox="[x] ").render()`.
    """

    bullet: str
    """`- `, with any indentation or `>`. For a heading, its `#` signs."""
    checkbox: str
    """`[ ] `, `TODO ` or `{{[[TODO]]}} `"""
    date: str
    """`2026-01-02`, with any emphasis and time of day."""
    tags: str
    """` [health, sleep]`"""
    colon: str
    """What stands between those and the words, such as `: ` or ` about:2025-12-30: `."""
    words: str
    fields: str
    """` | due:2026-02-01 | pri:high`"""
    marks: str
    """The comments and spaces that end the line."""
    period: Period | None = None
    """What `date` names."""

    @property
    def is_item(self) -> bool:
        """Whether the line opens a list item."""
        return bool(self.bullet.strip("#> \t"))

    @property
    def is_open_task(self) -> bool:
        """Whether it is a list item whose checkbox is neither ticked nor cancelled."""
        return self.is_item and task_status(self.checkbox) == "open"

    @property
    def day(self) -> int:
        """The single day that the line opens with, as an ordinal, or 0."""
        return self.period.first if self.period and self.period.first == self.period.last else 0

    @property
    def text(self) -> str:
        """The words without comments, nor the end of a `~~` that starts before the date."""
        words = hide_comments(self.words).replace(HIDDEN, "").strip()
        return words.removesuffix("~~") if "~~" in self.date else words

    def span(self, part: str) -> tuple[int, int]:
        """Where the part of this name starts and ends in the line."""
        start = sum(len(getattr(self, name)) for name in _PARTS[: _PARTS.index(part)])
        return start, start + len(getattr(self, part))

    def render(self) -> str:
        """The line."""
        return "".join(getattr(self, name) for name in _PARTS)


def split_line(line: str, masked: str | None = None) -> LineParts:
    """Cut a line into its parts. Pass `Note.masked[n]` where a comment may span several lines.

    Of several lines, all but the first count as words, fields or marks.
    """
    masked = hide_comments(line) if masked is None else masked
    bullet = _skip(_HEADING, masked, 0) or _skip(BULLET, masked, 0)
    end = max(len(masked.rstrip(_BLANK)), bullet)
    masked = masked[:end]
    checkbox = _skip(TASK_MARK if masked[:bullet].strip("#> \t") else CHECKBOX, masked, bullet)
    period, date = (None, checkbox) if checkbox > bullet else _date_at(masked, bullet)
    tags = colon = date
    if period:
        tags = colon = _skip(TAGS, masked, date)
        if about := ABOUT.match(masked, tags):
            subject, after = _date_at(masked, about.end())
            colon = after if subject else tags
        colon = _skip(_COLON, masked, colon)
    field = _FIRST_FIELD.search(masked, colon)
    words = max(len(masked[: field.start()].rstrip()), colon) if field else end
    edges = (0, bullet, checkbox, date, tags, colon, words, end, len(line))
    parts = {name: line[a:b] for name, (a, b) in zip(_PARTS, pairwise(edges), strict=True)}
    return LineParts(**parts, period=period)


def task_status(text: str) -> str | None:
    """`open`, `done` or `cancelled`, if a list item's text opens as a task's does."""
    mark = TASK_MARK.match(text)
    return _STATUSES.get(mark[1] or mark[2] or mark[3], "open") if mark else None


def split_facts(text: str) -> list[str]:
    """The stretches between `|` signs, as written: an entity's facts, or an entry's fields."""
    return SEPARATOR.split(text)


def _skip(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position


def _date_at(text: str, position: int) -> tuple[Period | None, int]:
    """The date at `position` and where it ends, else None and `position`."""
    start = _skip(_EMPHASIS, text, position)
    try:
        found = leading_date(text[start : start + 80])
    except DateError:
        found = None
    return (found[0], _skip(TIME, text, start + found[1])) if found else (None, position)
