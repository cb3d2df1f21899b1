"""The open tasks of a vault, and ticking one."""

from dataclasses import dataclass
from datetime import date
from functools import cache, partial

import numpy as np
import pyarrow.compute as pc

from cogvec.memory.domains import manifest_error
from cogvec.memory.refs import (
    MayChange,
    StaleRefError,
    Target,
    checked_ref,
    entries_by_line,
    find_target,
)
from cogvec.recall.cite import ref_in, ref_of, status_of
from cogvec.recall.filters import Filters, OneOrMore
from cogvec.workspace.editing import Draft, edit, write_lock
from cogvec.workspace.repository import is_documentation
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import Chunk
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.formats.markdown.entries import read_day
from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.formats.markdown.tasks import task_title, ticked

PRIORITIES = ("critical", "high", "med", "low")


@dataclass(frozen=True)
class Task:
    """A checkbox that is not ticked. Dates are `YYYY-MM-DD`."""

    text: str
    """Its first line, without the box and the fields."""
    path: str
    line: int
    ref: str
    domain: str
    priority: str
    due: str | None
    added: str | None
    overdue: bool


@dataclass(frozen=True)
class Done:
    """A task that is ticked, as it now stands. Ticking gives it a new REF."""

    ref: str
    path: str
    line: int
    text: str
    changed: bool
    """False if it was done already."""
    notices: list[str]


def tick(vault: OpenVault, ref: str, may_change: MayChange | None = None) -> Done:
    """Mark the task with this REF as done, in its own dialect. Only its first line changes."""
    ref = checked_ref(ref)
    with write_lock(vault):
        target = find_target(vault, ref)
        if not target or (may_change and not may_change(vault, target)):
            raise StaleRefError(ref)
        done = edit(vault, target.path, partial(_tick, target))
    vault.refresh()
    return done


def _tick(target: Target, draft: Draft) -> Done:
    target, note = target.found_in(draft), draft.parsed()
    first = target.lines[0]
    place, entry = f"{target.path}:{first + 1}", entries_by_line(note).get(first)
    if target.kind != "task" or not entry:
        raise CogvecError(f"{place} is not a task. `tasks` lists the open ones, with their REFs.")
    if entry.fields["status"] == "cancelled":
        raise CogvecError(f"The task at {place} was cancelled. Edit the note to take it up again.")
    notices = []
    if is_open := entry.fields["status"] == "open":
        draft.reword(first, ticked(note.lines[first], note.masked[first], date.today()))
        if "repeat" in entry.fields:
            notices.append("This task repeats, and cogvec does not add its next occurrence.")
    lines = draft.lines
    text = "\n".join(lines[number] for number in target.lines).rstrip()
    return Done(ref_of(text), target.path, first + 1, text, is_open, notices)


def open_tasks(vault: OpenVault, today: date | None = None, domain: OneOrMore = ()) -> list[Task]:
    """The open tasks by due date, then priority, without archived, expired or documented ones."""
    day = (today or date.today()).toordinal()
    vault.refresh()
    if domain and (error := manifest_error(vault)):
        raise CogvecError(error)
    is_manual = cache(partial(is_documentation, vault.root))
    with vault.read() as index:
        catalog = index.catalog
        is_task = pc.equal(catalog.table["kind"], "task").to_numpy()
        rows = np.flatnonzero(is_task & Filters.parse(domain=domain).allowed(catalog))
        tasks = [
            _task(chunk, ref_in(catalog, chunk), day)
            for chunk in map(catalog.chunk, rows.tolist())
            if split_line(chunk.visible).is_open_task  # a long task's later passages have no box
            and not _is_archived(catalog, chunk)
            and (_is_dated(chunk) or not is_manual(chunk.path))
            and status_of(chunk, day) in ("current", "upcoming")
        ]
    return sorted(tasks, key=urgency)


def _is_archived(catalog: Catalog, chunk: Chunk) -> bool:
    """Whether it lies in the glacier, or in the archive of a Kanban board."""
    if chunk.tier == "glacier":
        return True
    if chunk.heading != "Archive":
        return False
    header = catalog.value("fields", catalog.notes[chunk.path].start)
    return any(field.startswith("kanban-plugin=") for field in header)


def _is_dated(chunk: Chunk) -> bool:
    return any(field.startswith(("added=", "due=")) for field in chunk.fields)


def _task(chunk: Chunk, ref: str, today: int) -> Task:
    fields = dict(field.split("=", 1) for field in chunk.fields)
    due, added = (read_day(fields.get(key, ""), lambda _: None) for key in ("due", "added"))
    return Task(
        task_title(chunk.visible.partition("\n")[0]),
        chunk.path,
        chunk.start_line,
        ref,
        chunk.domain,
        fields.get("pri", "med"),
        date.fromordinal(due.last).isoformat() if due else None,
        date.fromordinal(added.first).isoformat() if added else None,
        overdue=due is not None and due.last < today,
    )


def urgency(task: Task) -> tuple[bool, str, int, str, int]:
    """A key that sorts by due date, then by priority."""
    priority = PRIORITIES.index(task.priority if task.priority in PRIORITIES else "med")
    return task.due is None, task.due or "", priority, task.path, task.line
