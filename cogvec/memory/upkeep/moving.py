"""Moving entries from a note to its archives: first they arrive, and only then they leave."""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from datetime import date
from pathlib import PurePosixPath

from cogvec.editing import Draft
from cogvec.memory.upkeep.glacier import add_entries, destinations
from cogvec.memory.upkeep.journal import Journal, Step
from cogvec.memory.upkeep.rules import ENTITIES, Rule, due_entries, rules_for
from cogvec.memory.upkeep.shelf import Shelf, parsed
from cogvec.memory.upkeep.units import BULLET, ITEM, Unit
from cogvec_indexer.errors import CogvecError


@dataclass(frozen=True)
class Move:
    """Some entries that go from a note to one archive."""

    source: str
    archive: str
    entries: int


def finish_move(shelf: Shelf, source: str, today: date) -> list[Move]:
    """Complete the move that an earlier run left open, if there is one."""
    journal, moves = Journal(shelf.core, source), []
    if journal.file.is_symlink() or journal.marker.is_symlink():
        raise CogvecError(f"{journal.file.name} or {journal.marker.name} is a link. Delete it.")
    if journal.is_open and (steps := journal.steps()):
        name = PurePosixPath(steps[0].archive).name.casefold()
        for rule in rules_for(shelf, source):
            if name.startswith(rule.name):
                draft = shelf.draft(source)
                found = _still_there(rule.entries(parsed(draft)), steps)
                moves = _carry_out(shelf, draft, rule, found, today, resumed=True)
    if shelf.writes:
        journal.close()
    return moves


def move_due(shelf: Shelf, source: str, rule: Rule, today: date) -> list[Move]:
    """Archive what one rule says is due."""
    if not due_entries(shelf, source, shelf.note(source), rule, today):
        return []  # so a note that cannot be edited is a fault only when it has to be
    draft = shelf.draft(source)
    due = due_entries(shelf, source, parsed(draft), rule, today)
    archives = destinations(shelf, source, rule, due, today)
    held = {path: _copies(shelf.draft(path), rule) for path in set(archives)}
    planned = []
    for unit, path in zip(due, archives, strict=True):
        held[path][unit.digest] += 1
        planned.append((unit, Step(unit.digest, path, held[path][unit.digest])))
    return _carry_out(shelf, draft, rule, planned, today, resumed=False)


def _copies(archive: Draft, rule: Rule) -> Counter[str]:
    return Counter(unit.digest for unit in rule.entries(parsed(archive)))


def _still_there(entries: list[Unit], steps: list[Step]) -> list[tuple[Unit, Step]]:
    """An entry that a person has changed or removed since is no longer ours to move."""
    waiting: dict[str, deque[Step]] = defaultdict(deque)
    for step in steps:
        waiting[step.digest].append(step)
    return [(unit, waiting[unit.digest].popleft()) for unit in entries if waiting[unit.digest]]


def _carry_out(
    shelf: Shelf,
    source: Draft,
    rule: Rule,
    planned: list[tuple[Unit, Step]],
    today: date,
    resumed: bool,
) -> list[Move]:
    """Every draft is ready and checked before the first is written."""
    counts = Counter(step.archive for _, step in planned)
    archives = []
    for path in counts:
        archive = shelf.draft(path, like=source)
        held = _copies(archive, rule)
        missing = [
            u for u, step in planned if step.archive == path and held[u.digest] < step.copies
        ]
        if missing:
            add_entries(shelf, archive, source.path, rule, missing, today)
            archives.append(archive)
    if not planned:
        return []
    for unit, step in reversed(planned):
        _remove(source, rule, unit, step.archive)
    source.checked()
    journal = Journal(shelf.core, source.path)
    if shelf.writes and not resumed:
        journal.open([step for _, step in planned])
    for archive in archives:
        shelf.put(archive)
    shelf.put(source, via=journal.marker)
    if shelf.writes:
        journal.close()
    return [Move(source.path, path, count) for path, count in counts.items()]


def _remove(source: Draft, rule: Rule, unit: Unit, archive: str) -> None:
    lines, stop = unit.note.lines, unit.end
    if rule is ENTITIES:  # the heading stays as a stub, so links to it still hold
        source.splice(unit.start + 1, stop, [f"status: archived | see [[{archive[:-3]}]]"])
        return
    following = [*lines[stop : stop + 2], "", ""]
    is_spaced = not lines[unit.start - 1].strip() and not following[0].strip()
    if is_spaced and (unit.depth < ITEM or BULLET.match(following[1])):
        stop += 1  # or blank lines would pile up
    source.splice(unit.start, stop)
