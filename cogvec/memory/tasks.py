"""The open tasks of a vault."""

import re
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow.compute as pc

from cogvec.core import Core
from cogvec.memory.wording import statement
from cogvec.recall.cite import ref_of, status_of
from cogvec.recall.filters import Filters, OneOrMore
from cogvec_indexer.chunk import Chunk
from cogvec_indexer.entries import read_day

PRIORITIES = ("critical", "high", "med", "low")

_OPEN_BOX = re.compile(r"[>\s]*(?:[-*+]|\d{1,9}[.)])\s+\[[ /]\]\s")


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


def open_tasks(core: Core, today: date | None = None, domain: OneOrMore = ()) -> list[Task]:
    """Soonest due first, then by priority. Archived, expired and struck-out ones are left out."""
    day = (today or date.today()).toordinal()
    core.indexer.refresh()
    with core.indexer.lock:
        catalog = core.indexer.catalog
        is_task = pc.equal(catalog.table["kind"], "task").to_numpy()
        rows = np.flatnonzero(is_task & Filters.parse(domain=domain).allowed(catalog))
        chunks = [catalog.chunk(row) for row in rows.tolist()]
    tasks = [
        _task(chunk, day)
        # The later passages of a long task have no box.
        for chunk in chunks
        if _OPEN_BOX.match(chunk.visible)
        and chunk.tier != "glacier"
        and status_of(chunk, day) in ("current", "upcoming")
    ]
    return sorted(tasks, key=_urgency)


def _task(chunk: Chunk, today: int) -> Task:
    fields = dict(field.split("=", 1) for field in chunk.fields)
    due, added = (read_day(fields.get(key, ""), lambda _: None) for key in ("due", "added"))
    return Task(
        statement(chunk.visible.partition("\n")[0]),
        chunk.path,
        chunk.start_line,
        ref_of(chunk.text),
        chunk.domain,
        fields["pri"],
        date.fromordinal(due.last).isoformat() if due else None,
        date.fromordinal(added.first).isoformat() if added else None,
        overdue=due is not None and due.last < today,
    )


def _urgency(task: Task) -> tuple[bool, str, int, str, int]:
    priority = PRIORITIES.index(task.priority if task.priority in PRIORITIES else "med")
    return task.due is None, task.due or "", priority, task.path, task.line
