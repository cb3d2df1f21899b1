"""What needs attention today."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date
from pathlib import PurePosixPath
from typing import TypeVar

import numpy as np

from cogvec.housekeeping.archive.repair import notes_withholding_leaks
from cogvec.housekeeping.notes import Notes, undated
from cogvec.housekeeping.threads import MIN_ENTRIES, Topic, candidates, events_of, topic_of
from cogvec.memory.tasks import Task, open_tasks
from cogvec.workspace.links import names_in
from cogvec.workspace.secrets import redact
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import PASSAGE, Chunk
from cogvec_indexer.formats.markdown.inline import without_struck
from cogvec_indexer.progress import Progress
from cogvec_indexer.text import shorten

Item = TypeVar("Item", Task, "Dated")

_STALLED_DAYS = 14
_RECENT_DAYS = 30


@dataclass(frozen=True)
class Dated:
    """An appointment, an event, or an entry that links to another domain."""

    date: str
    text: str
    path: str
    line: int
    domain: str
    target: str | None = None
    """The note in another domain that it links to."""


@dataclass(frozen=True)
class Briefing:
    """What needs attention on a day. A task is in one list at most."""

    date: str
    overdue: list[Task]
    due: list[Task]
    upcoming: list[Dated]
    stalled: list[Task]
    """Open for over two weeks, with no due date."""
    recurring: list[Topic]
    """Topics whose third entry, or whose third after a lull, came in the last 30 days."""
    shared: list[Topic]
    """Topics with entries in several domains, the last within 30 days."""
    linked: list[Dated]
    """Entries of the last 30 days that link to another domain."""
    withheld: int
    """How many tasks and entries are left out because they are kept from agents."""


def brief(
    vault: OpenVault,
    days: int = 7,
    today: date | None = None,
    progress: Progress | None = None,
    for_agent: bool = False,
) -> Briefing:
    """The briefing for `today` and `days` ahead. `for_agent` leaves out withheld text."""
    today = today or date.today()
    day = today.toordinal()
    vault.refresh("complete", progress)
    notes = notes_withholding_leaks(vault, is_refreshed=True)
    left_out: set[tuple[str, int]] = set()

    def shown(items: Iterable[Item]) -> list[Item]:
        listed = list(items)
        if for_agent:
            left_out.update((i.path, i.line) for i in listed if notes.is_withheld(i.path, i.line))
        kept = (item for item in listed if (item.path, item.line) not in left_out)
        return [replace(item, path=vault.cited(item.path)) for item in kept]

    tasks = [
        replace(task, text=without_struck(redact(task.text))) for task in open_tasks(vault, today)
    ]
    with vault.read() as index:
        upcoming = list(_upcoming(index.catalog, day, day + days))
        linked = list(_linked(index.catalog, day))
        dated = index.catalog.numbers["first_day"]
        has_news = bool(((dated >= day - _RECENT_DAYS) & (dated <= day)).any())
    recurring, shared = _topics(notes, day, for_agent) if has_news else ([], [])
    return Briefing(
        _iso(day),
        shown(task for task in tasks if task.overdue),
        shown(task for task in tasks if task.due and _iso(day) <= task.due <= _iso(day + days)),
        shown(upcoming),
        shown(t for t in tasks if not t.due and t.added and t.added < _iso(day - _STALLED_DAYS)),
        recurring,
        shared,
        shown(linked),
        len(left_out),
    )


def _iso(day: int) -> str:
    return date.fromordinal(day).isoformat()


def _between(catalog: Catalog, first: int, last: int) -> Iterator[Chunk]:
    """The passages outside the glacier whose days overlap these, in order of time."""
    days = catalog.numbers
    overlaps = (days["last_day"] >= first) & (days["first_day"] <= last)
    rows = np.flatnonzero(catalog.at(PASSAGE) & overlaps & catalog.unexpired(first))
    chunks = [catalog.chunk(row) for row in rows.tolist()]
    chunks.sort(key=lambda chunk: (chunk.first_day, chunk.path, chunk.start_line))
    return (chunk for chunk in chunks if chunk.tier != "glacier")


def _dated(chunk: Chunk, target: str | None = None) -> Dated:
    text = shorten(without_struck(undated(redact(chunk.visible))), 200)
    return Dated(_iso(chunk.first_day), text, chunk.path, chunk.start_line, chunk.domain, target)


def _upcoming(catalog: Catalog, today: int, last: int) -> Iterator[Dated]:
    for chunk in _between(catalog, today, last):
        in_calendar = PurePosixPath(chunk.path).name.casefold() == "calendar.md"
        is_ahead = in_calendar or chunk.first_day > today
        if chunk.kind == "event" or (chunk.kind == "observation" and is_ahead):
            yield _dated(chunk)


def _linked(catalog: Catalog, today: int) -> Iterator[Dated]:
    names = names_in(catalog)
    for chunk in _between(catalog, today - _RECENT_DAYS, today):
        targets = (names.resolve(link, chunk.path) for link in chunk.links)
        for target in dict.fromkeys(filter(None, targets)):
            other = catalog.value("domain", catalog.notes[target].start)
            if chunk.domain and other and other != chunk.domain:
                yield _dated(chunk, target)


def _topics(notes: Notes, today: int, for_agent: bool) -> tuple[list[Topic], list[Topic]]:
    recurring, shared = [], []
    for candidate in candidates(notes, for_agent, may_reuse=True):
        events = [m for m in events_of(notes, candidate) if str(m.date) <= _iso(today)]
        ages = [today - date.fromisoformat(str(member.date)).toordinal() for member in events]
        recent = sum(age <= _RECENT_DAYS for age in ages)
        if not recent:
            continue
        topic = topic_of(notes, candidate, events)
        just_before = sum(_RECENT_DAYS < age <= 2 * _RECENT_DAYS for age in ages)
        is_new = len(events) - recent < MIN_ENTRIES <= len(events)
        if topic.first < topic.last and (is_new or (recent >= MIN_ENTRIES and not just_before)):
            recurring.append(topic)
        if len(topic.domains) > 1:
            shared.append(topic)
    return recurring, shared
