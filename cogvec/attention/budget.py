"""Filling a turn's budget. What does not fit drops a level."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain

from cogvec.agent.quotes import HEADER, Quote, length
from cogvec.attention.activation import Activation, Activator
from cogvec.attention.excerpts import Excerpt, NoteExcerpts, expired_excerpt
from cogvec.attention.outcomes import Kind, Outcome, Outcomes
from cogvec.attention.state import HOT, WARM, Session
from cogvec.recall.updates import Update

_MAX_PASSAGES = 3  # of one note
_RUNNER_UP = 0.75  # of the best passage's score, which a further one needs
_SHORT_NOTE = 2_000  # characters; a keyword sends such a note whole
_POINTER_ROOM = 160  # kept free for each note further down, so that the first leaves them some
_ALWAYS_LOADED = ("hot-memory.md", "cog-meta/patterns.md", "patterns.md")
_KINDS: dict[str, Kind] = {"pool": "pool", "server": "server"}  # of advice, by how its key opens


@dataclass(frozen=True)
class Wanted:
    """A note to send something of."""

    activator: Activator
    activation: Activation

    @property
    def name(self) -> str:
        """The note's absolute path."""
        return self.activator.name(self.activation.path)


class ReplyBuilder:
    """Collects the quotes of one reply, within its budget."""

    def __init__(self, state: Session, cwd: str, budget: int, query: str = "") -> None:
        self.quotes: list[Quote] = []
        self.keys: list[str] = []
        self.outcomes = Outcomes()
        self.outdated: set[str] = set()
        """The keys of lines that the agent has, and their notes no longer do."""
        self.opening_characters = 0
        self.is_opening_cut = False
        self._cwd, self._sent, self._query = cwd, set(state.sent), query
        self._room = budget - length(HEADER)

    def add_advice(self, quotes: Iterable[Quote]) -> None:
        """What does not fit is offered again on a later turn."""
        for quote in quotes:
            if quote.key not in self._sent:
                kind = _KINDS.get(quote.key.partition(":")[0], "rule")
                outcome = Outcome(quote.name, "sent", why=quote.why, sent="text", kind=kind)
                self._add(Excerpt(outcome, [quote], [quote.key]), self._room)

    def add_notes(self, wanted: list[Wanted]) -> None:
        """The text of a hot note, and a pointer to a warm one. `wanted` has the best first."""
        for place, each in enumerate(wanted, 1):
            reserved = min(_POINTER_ROOM * (len(wanted) - place), self._room // 2)
            if note := self._excerpts(each.activator, each.activation.path, each.activation.why):
                rows = _best_rows(each.activation)
                updates = {row: each.activator.updates(row) for row in rows}
                for row, later in updates.items():
                    if leading := [update for update in later if update.leads]:
                        self._add_updates(each.activator, leading)
                        note.updated_by[row] = leading[0].row
                room = self._room - reserved
                if each.activation.score < HOT or not self._add_text(
                    note,
                    each.activation,
                    rows,
                    room,
                    any(map(each.activator.is_asked_by_day, rows)),
                ):
                    cause = "warm" if each.activation.score < HOT else "no_passage"
                    pointer = note.pointer(rows[0] if rows else None, self._query, cause)
                    self._add(pointer, self._room)
                self._add_updates(each.activator, chain(*updates.values()))

    def add_expired(self, activator: Activator, is_noise: Callable[[str], bool]) -> None:
        """That the only match has ended, after whatever updates it."""
        for row in activator.expired:
            excerpt = expired_excerpt(activator, row, self._cwd)
            if is_noise(excerpt.outcome.name):
                self.outcomes.hold(Outcome(excerpt.outcome.name, "noise"))
                continue
            self._add_updates(activator, activator.updates(row))
            if self._sent.isdisjoint(excerpt.keys):
                self._add(excerpt, self._room)
            else:
                self.outcomes.hold(Outcome(excerpt.outcome.name, "already_sent"))

    def widen(self, characters: int) -> None:
        """Raise the budget."""
        self._room += characters

    def add_opening(self, activator: Activator) -> None:
        """The root hot memory, the core patterns and the pinned notes, as far as they fit."""
        before = self._room
        paths = always_loaded(activator)
        for place, path in enumerate(paths, 1):
            reserved = min(
                2_500 * (len(paths) - place) + 400 * len(activator.pinned), self._room // 2
            )
            if note := self._excerpts(activator, path, "always loaded"):
                rows = note.rows[:200]
                while rows and not self._add(note.text(rows, True), self._room - reserved):
                    rows = rows[: len(rows) - 1 - len(rows) // 32]
                    self.is_opening_cut = True
        self.is_opening_cut |= not self.add_pinned(activator)
        self.opening_characters += before - self._room

    def add_pinned(self, activator: Activator) -> bool:
        """The outlines of the pinned notes. Returns whether all fit."""
        notes = [self._excerpts(activator, path, "pinned") for path in activator.pinned]
        return all([self._add(note.outline(), self._room) for note in notes if note])  # noqa: C419

    def _add_updates(self, activator: Activator, updates: Iterable[Update]) -> None:
        for update in updates:
            path = activator.catalog.value("path", update.row)
            note = self._excerpts(activator, path, "updates a match")
            if note and not self._add(note.text([update.row], query=update.text), self._room):
                self._add(note.pointer(update.row, update.text), self._room)

    def _add_text(
        self, note: NoteExcerpts, activation: Activation, rows: list[int], room: int, is_all: bool
    ) -> bool:
        """False if nothing of it fits. True too if the agent has it all."""
        if activation.is_keyword and note.is_within(_SHORT_NOTE):
            # The keyword asks for the note, unless the prompt is about some entries of a log.
            entries = note.matching(note.rows, self._query) if note.is_log() else []
            if self._add(note.text(entries) if entries else note.whole(), room):
                return True
        if is_all and self._add(note.text(rows), room):
            return True
        rows = rows[:1] + note.matching(rows[1:], self._query)
        if len(note.rows) == 1 and rows and self._add(note.whole(self._query), room):
            return True
        while rows and not self._add(
            note.text(rows, query=self._query), room if len(rows) > 1 else self._room
        ):
            rows.pop()
        return bool(rows)

    def _excerpts(self, activator: Activator, path: str, why: str) -> NoteExcerpts | None:
        note = NoteExcerpts(activator, path, self._cwd, self._sent, why)
        if not note.rows:
            self.outcomes.hold(Outcome(activator.name(path), "changed", why=why))
            return None
        self.outdated |= note.outdated()
        return note

    def _add(self, excerpt: Excerpt, room: int) -> bool:
        if excerpt.cost > max(room, 0):
            self.outcomes.refuse(excerpt.outcome)
            return False
        excerpt.outcome.characters = excerpt.cost
        (self.outcomes.send if excerpt.quotes else self.outcomes.hold)(excerpt.outcome)
        self._room -= excerpt.cost
        self.quotes += excerpt.quotes
        self.keys += [key for key in dict.fromkeys(excerpt.keys) if key not in self._sent]
        self._sent.update(excerpt.keys)
        return True


def _best_rows(activation: Activation) -> list[int]:
    """The passages that are nearly as strong as a note's best, strongest first."""
    floor = max(WARM, _RUNNER_UP * max(activation.passages.values(), default=0))
    rows = [row for row, score in activation.passages.items() if score >= floor]
    return sorted(rows, key=lambda row: -activation.passages[row])[:_MAX_PASSAGES]


def always_loaded(activator: Activator) -> list[str]:
    """The notes whose text opens a session. A vault that shares only some domains has none."""
    names = {path.casefold(): path for path in activator.catalog.notes if path.count("/") < 2}
    paths = [names[name] for name in _ALWAYS_LOADED if activator.has(names.get(name))]
    return [] if activator.scoped.domains else paths
