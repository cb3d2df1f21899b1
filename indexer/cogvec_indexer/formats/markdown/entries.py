"""Cog's entries (observations, tasks, facts, events, entities) and their validity marks."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

from cogvec_indexer.dates import DateError, Period, leading_date, parse_date
from cogvec_indexer.formats.markdown.line_parts import (
    ABOUT,
    BULLET,
    CHECKBOX,
    SEPARATOR,
    TAGS,
    TIME,
    task_status,
)
from cogvec_indexer.formats.markdown.tasks import priority_of, task_fields
from cogvec_indexer.patterns import regex

ALWAYS_EXPIRED = 1  # the first day of the calendar

_AFTER_DATE = regex(rf"{TIME.pattern}(?:{TAGS.pattern})?")
_FIELD = regex(r"([^\W\d][\w .-]{0,40}):(?!//)(.*)", re.DOTALL)
_COMMENT_MARK = regex(r"<!--\s*((?:until|from)\s?:[^>]{0,100})-->", re.IGNORECASE)
_MARK_PART = regex(r"(until|from|grace)\s?:(.*?)(?=\s\w+\s?:|$)", re.IGNORECASE)
_BRACKET_MARK = regex(r"[(,]\s?(since|until|done):? ([^(),]{4,20}(?:, \d{4})?)(?=[),])", re.I)
_STRUCK = regex(r"~~[^~]+~~")
_STRUCK_WORDS = regex(r"(?<!~)~~[^~]{1,500}~~(?!~)")
_ASIDE = regex(r"\([^()]*\)")

Report = Callable[[str], None]


@dataclass(eq=False)
class Entry:
    """Lines that are filtered and cited on their own. Days are ordinals; 0 means none."""

    kind: str = "text"
    period: Period | None = None
    tags: list[str] = field(default_factory=list)
    fields: dict[str, str] = field(default_factory=dict)
    valid_from: int = 0
    valid_until: int = 0  # the first day on which it no longer holds
    superseded: bool = False

    @property
    def is_timed(self) -> bool:
        """Whether it holds for only some of the time."""
        return bool(self.valid_from or self.valid_until)


def read_item(written: str, visible: str, report: Report) -> Entry | None:
    """The entry that a list item is, if any. `visible` is `written` without its comments."""
    text = _unbulleted(visible)
    entry = _task(text, report) or _observation(text, report) or _record(text, report) or Entry()
    if entry.kind != "fact" and "until" in text.lower():
        until = read_day(_fields(text.partition("|")[2]).get("until", ""), report)
        entry.valid_until = until.last + 1 if until else 0
    _read_marks(entry, written, text, report)
    return entry if entry.kind != "text" or entry.is_timed else None


def read_line(written: str, visible: str, report: Report) -> Entry | None:
    """A line of prose is an entry only when it carries a validity mark."""
    entry = Entry()
    _read_marks(entry, written, _unbulleted(visible), report)
    return entry if entry.is_timed else None


def read_entity(heading: str, body: list[str], report: Report) -> Entry:
    """A `### Name (relationship)` section."""
    name, _, relationship = heading.partition("(")
    fields = {key: value for line in body for key, value in _fields(_unbulleted(line)).items()}
    fields |= {"name": name.strip(), "relationship": relationship.rstrip(") ")}
    return Entry("entity", read_day(fields.get("last", ""), report), fields=fields)


def looks_like_entity(body: list[str]) -> bool:
    """Whether a section ends its facts with Cog's `status: … | last: …` line."""
    return any("|" in line and {"status", "last"} <= _fields(line).keys() for line in body[:4])


def mark_superseded(entries: list[Entry]) -> None:
    """A fact that ended was superseded if its key has a later value."""
    facts = [entry for entry in entries if entry.kind == "fact"]
    latest: dict[str, int] = {}
    for fact in facts:
        latest[fact.fields["key"]] = max(latest.get(fact.fields["key"], 0), fact.valid_from)
    for fact in facts:
        fact.superseded |= bool(fact.valid_until) and latest[fact.fields["key"]] > fact.valid_from


def without_ended(line: str, day: int, valid_until: int = 0) -> str:
    """A line without what is struck out, nor those of its several facts that ended before `day`.

    `valid_until` is that of the entry which the line belongs to.
    """
    facts = SEPARATOR.split(line) if "until" in line.lower() else []
    if len(facts) > 1:
        ends = ((read_line(fact, fact, lambda _: None) or Entry()).valid_until for fact in facts)
        pairs = zip(facts, ends, strict=True)
        line = "|".join(_as_it_stood(fact, day, end) for fact, end in pairs if not 0 < end <= day)
    return _STRUCK_WORDS.sub("", _as_it_stood(line, day, valid_until))


def read_day(text: str, report: Report) -> Period | None:
    """A date field, which may be empty. A bad one is reported and left out."""
    try:
        return parse_date(text) if text.strip() else None
    except DateError as error:
        # Words such as "soon" are a fair value; only a date gone wrong deserves a warning.
        if any(character.isdigit() for character in text):
            report(str(error))
        return None


def _as_it_stood(text: str, day: int, valid_until: int) -> str:
    """What has ended since `day` was not yet struck out then."""
    has_ended_since = day < valid_until <= date.today().toordinal()
    return text.replace("~~", "") if has_ended_since and _is_struck(_unbulleted(text)) else text


def _is_struck(text: str) -> bool:
    """Whether all its words are struck out, but for those in brackets."""
    rest = _STRUCK.sub("", text)
    return rest != text and not re.search(r"\w", _ASIDE.sub("", CHECKBOX.sub("", rest)))


def _unbulleted(text: str) -> str:
    return BULLET.sub("", text[:4_000], count=1).strip()


def _fields(text: str) -> dict[str, str]:
    matches = (_FIELD.fullmatch(part.strip()) for part in SEPARATOR.split(text))
    return {match[1].strip().casefold(): match[2].strip() for match in matches if match}


def _task(text: str, report: Report) -> Entry | None:
    if not (status := task_status(text)):
        return None
    fields = task_fields(text) | _fields("|".join(SEPARATOR.split(text)[1:]))
    for word, day in _BRACKET_MARK.findall(text):
        if word.lower() == "done":
            fields["done"] = day
    fields |= {"status": status, "pri": priority_of(fields.get("pri", ""))}
    days = [read_day(fields.get(key, ""), report) for key in ("done", "added", "due")]
    return Entry("task", next(filter(None, days), None), fields=fields)


def _observation(text: str, report: Report) -> Entry | None:
    text = text.lstrip("*_[~")
    try:
        found = leading_date(text)
        if not found or not (rest := _AFTER_DATE.match(text, found[1])):
            return None
        if about := ABOUT.match(text, rest.end()):
            found = leading_date(text[about.end() :]) or found
    except DateError as error:
        report(str(error))
        return Entry("observation")
    tags = [tag.strip("# ").casefold() for tag in re.split("[,;]", rest[1] or "") if tag.strip()]
    return Entry("observation", found[0], tags, _fields(text.partition("|")[2]))


def _record(text: str, report: Report) -> Entry | None:
    """A fact (`key: value | from:… | until:…`) or an event (`slug | DATE..DATE | note`)."""
    head, *rest = SEPARATOR.split(text)
    if not rest:
        return None
    fields = _fields("|".join(rest))
    if ":" in head and fields.keys() & {"from", "until"}:
        since, until = (read_day(fields.get(key, ""), report) for key in ("from", "until"))
        key, _, value = head.partition(":")
        key = key.strip("~* ").casefold()
        fields = {key: value.strip(), **fields, "key": key}
        start, end = since.first if since else 0, until.first if until else 0
        return Entry("fact", since, fields=fields, valid_from=start, valid_until=end)
    try:
        days = [parse_date(day) for day in rest[0].split("..") if day.strip()]
    except DateError:
        return None
    return Entry("event", Period(days[0].first, days[-1].last), fields=fields) if days else None


def _read_marks(entry: Entry, written: str, text: str, report: Report) -> None:
    marks: dict[str, str] = {}
    struck = _is_struck(text)
    # On a line of several facts, a bracketed mark speaks for its own fact alone.
    if struck or not (_STRUCK.search(text) or SEPARATOR.search(text)):
        bracketed = _BRACKET_MARK.findall(text)
        if len(bracketed) == len(dict(bracketed)):
            marks = {word.lower().replace("since", "from"): day for word, day in bracketed}
    for comment in _COMMENT_MARK.findall(written):
        marks |= {word.lower(): value.strip() for word, value in _MARK_PART.findall(comment)}
    if since := read_day(marks.get("from", ""), report):
        entry.valid_from = since.first
    if until := read_day(marks.get("until", ""), report):
        grace = re.match(r"[0-9]{1,5}", marks.get("grace", ""))
        entry.valid_until = until.last + 1 + (int(grace[0]) if grace else 0)
    if struck:
        entry.superseded = True
        entry.valid_until = entry.valid_until or ALWAYS_EXPIRED
