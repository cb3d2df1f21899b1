"""All that housekeeping changes, in order: moves, then links, then indexes. Needs no model."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from datetime import date
from functools import partial
from typing import TypeVar

from cogvec.core import Core, clear_errors
from cogvec.editing import EditedMeanwhileError, sweep, writing
from cogvec.memory.upkeep.glacier import archives_of
from cogvec.memory.upkeep.indexes import rebuild, tables
from cogvec.memory.upkeep.journal import Journal
from cogvec.memory.upkeep.moving import Move, finish_move, move_due
from cogvec.memory.upkeep.notes import Notes
from cogvec.memory.upkeep.relink import Relink, Relinker
from cogvec.memory.upkeep.rules import Rule, rules_for
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.scan import Problem

T = TypeVar("T")

_ATTEMPTS = 5


@dataclass(frozen=True)
class Changes:
    """What was done to the vault, or would be."""

    applied: bool
    moves: list[Move]
    links: list[Relink]
    indexes: list[str]
    skipped: list[Problem]
    """The notes that needed a change and could not get it."""
    diff: str


@clear_errors()
def tidy(core: Core, apply: bool = False, today: date | None = None) -> Changes:
    """Archive, mend links and rebuild indexes. Without `apply`, nothing is written."""
    with writing(core) if apply else nullcontext():
        return _Run(Notes(core, writes=apply), today or date.today()).changes()


class _Run:
    def __init__(self, notes: Notes, today: date) -> None:
        self.notes, self.today = notes, today
        self.skipped: dict[str, str] = {}

    def changes(self) -> Changes:
        notes = self.notes
        moves = self.moves()
        links = self.links()
        indexes = [
            table.path
            for table in tables(notes)
            if self.attempt(table.path, partial(rebuild, notes, table, self.today))
        ]
        if notes.writes:
            for folder in {(notes.core.root / path).parent for path in notes.own()}:
                with suppress(OSError):
                    sweep(folder)
        skipped = [Problem(path, cause) for path, cause in self.skipped.items()]
        return Changes(notes.writes, moves, links, indexes, skipped, notes.diff())

    def moves(self) -> list[Move]:
        ruled = {path: rules for path in self.notes.own() if (rules := rules_for(self.notes, path))}
        moves: list[Move] = []
        # Open moves go first: they count on what their archives held when they began.
        for path in ruled:
            moves += self.attempt(path, partial(finish_move, self.notes, path, self.today)) or []
        for path, rules in ruled.items():
            for rule in rules:
                if path not in self.skipped:
                    moves += self.attempt(path, partial(self.move, path, rule)) or []
        return moves

    def move(self, path: str, rule: Rule) -> list[Move]:
        """An edit made meanwhile stops a move as a kill does, and is mended the same way."""
        resumed = finish_move(self.notes, path, self.today) if self.notes.writes else []
        return resumed + move_due(self.notes, path, rule, self.today)

    def links(self) -> list[Relink]:
        # An open move knows its entries by their text, which must stay as it is.
        if any(Journal(self.notes.core, path).is_open for path in self.skipped):
            return []
        if not any(archives_of(self.notes, path) for path in self.notes.own()):
            return []
        relinker = Relinker(self.notes)
        mended = (self.attempt(p, partial(relinker.mend, p)) for p in self.notes.written())
        return [link for links in mended for link in links or []]

    def attempt(self, path: str, action: Callable[[], T]) -> T | None:
        """One note's trouble does not stop the others."""
        for _ in range(_ATTEMPTS):
            try:
                with clear_errors():
                    result = action()
            except CogvecError as error:
                cause = str(error)
                if not isinstance(error, EditedMeanwhileError):
                    break
            else:
                return result
        self.skipped[path] = cause
        return None
