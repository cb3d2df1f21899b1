"""Topics that keep coming up, taken from the clusters that schemas are made of."""

from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

from cogvec.memory.upkeep.linking import timeline_of
from cogvec.memory.upkeep.shelf import Shelf
from cogvec.memory.upkeep.units import opening_day
from cogvec.schemas.discovery import Candidate
from cogvec.schemas.members import Member
from cogvec_indexer.layout import domain_of

MIN_ENTRIES = 3
_THREAD_DAYS = 14


@dataclass(frozen=True)
class Topic:
    """A cluster's dated entries. Dates are `YYYY-MM-DD`."""

    name: str
    terms: list[str]
    first: str
    last: str
    domains: list[str]
    entries: list[str]
    """`path:line` of each, oldest first."""
    command: str
    """What to run to act on it."""


def is_event(member: Member) -> bool:
    """Whether it tells what happened on a day. Tasks, entities and facts have dates too."""
    return bool(member.date) and (member.scope != "entry" or bool(opening_day(member.text)))


def events_of(shelf: Shelf, candidate: Candidate) -> list[Member]:
    """Oldest first. A timeline only repeats other entries."""
    events = [m for m in candidate.members if is_event(m) and not is_in_timeline(shelf, m)]
    return sorted(events, key=lambda member: (member.date, member.path, member.start_line))


def is_in_timeline(shelf: Shelf, member: Member) -> bool:
    """Whether it is a line of a thread's timeline."""
    return member.start_line - 1 in timeline_of(shelf.note(member.path))


def topic_of(shelf: Shelf, candidate: Candidate, events: list[Member], command: str = "") -> Topic:
    """`events` is not empty. Unless another is given, the command raises a thread."""
    return Topic(
        candidate.name,
        candidate.terms,
        str(events[0].date),
        str(events[-1].date),
        sorted({domain_of(member.path, shelf.domains) for member in events} - {""}),
        [f"{member.path}:{member.start_line}" for member in events],
        command or f"cogvec thread raise {candidate.name}",
    )


def suggest(shelf: Shelf, candidates: list[Candidate]) -> tuple[list[Topic], list[Topic]]:
    """The topics that are due for a thread, and those due for a pattern, by Cog's rules."""
    threads, patterns = [], []
    stems = {PurePosixPath(path).stem.casefold() for path in shelf.paths}
    for candidate in candidates:
        if len(events := events_of(shelf, candidate)) < MIN_ENTRIES:
            continue
        topic = topic_of(shelf, candidate, events)
        span = date.fromisoformat(topic.last) - date.fromisoformat(topic.first)
        has_thread = any(is_in_timeline(shelf, member) for member in candidate.members)
        if span.days >= _THREAD_DAYS and not has_thread and candidate.name not in stems:
            threads.append(topic)
        names = {PurePosixPath(member.path).name.casefold() for member in candidate.members}
        observed = sum(member.scope == "entry" for member in events)
        if observed >= MIN_ENTRIES and span.days and "patterns.md" not in names:
            patterns.append(topic_of(shelf, candidate, events, candidate.command))
    return threads, patterns
