"""One user's own memories: storing, searching, listing and exporting them.

Paths in results count from the shared vault, so that they open as any other citation does.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import TypeVar

import numpy as np

from cogvec.agent.context import importance_of
from cogvec.agent.personal import PROFILE_TAG
from cogvec.agent.view import AgentView
from cogvec.memory.entry import NewEntry
from cogvec.memory.forget import Forgotten, forget
from cogvec.memory.personal import Statement, kind_of, repeats, replaces
from cogvec.memory.refs import Cited, StaleRefError, checked_ref
from cogvec.memory.remember import Remembered, remember
from cogvec.memory.supersede import end_entry, target_to_end
from cogvec.memory.tasks import Done, Task, open_tasks, tick, urgency
from cogvec.recall.cite import ref_in, status_of
from cogvec.recall.filters import OneOrMore
from cogvec.recall.hits import Hits
from cogvec.recall.search import Request, merged, recall
from cogvec.workspace.editing import Draft, edit
from cogvec.workspace.users import FORMAT, User
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.chunking import PASSAGE, Chunk
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import read_file
from cogvec_indexer.formats.markdown.inline import plain
from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.text import decode

_Placed = TypeVar("_Placed", bound=Cited | Task | Done | Remembered)


@dataclass(frozen=True)
class Memory:
    """One of a user's entries. Dates are `YYYY-MM-DD`."""

    text: str
    category: str
    importance: int
    date: str | None
    due: str | None
    status: str
    """`current`, `done`, `expired` or `superseded`."""
    ref: str


@dataclass(frozen=True)
class UserExport:
    """All that is kept of one user."""

    format: int
    user: str
    memories: list[Memory]
    personality: dict[str, dict[str, int]]
    notes: dict[str, str]
    """Their files, as written."""


def placed(user: User, result: _Placed) -> _Placed:
    """A result from a user's notes, with its path from the shared vault."""
    return replace(result, path=f"{user.path}/{result.path}")


def store_for(
    user: User,
    entry: NewEntry,
    domain: str | None = None,
    supersedes: str | None = None,
    category: str = "",
    may_end: Callable[[Cited], bool] | None = None,
) -> Remembered:
    """Store an entry with its category and importance. Only the user's own can be duplicates.

    Its paths count from the user's notes.
    """
    with user.writing() as vault:
        kept = remember(vault, _filed(entry, category), domain, supersedes, may_end=may_end)
        vault.save()
    return kept


def remember_for(
    user: User,
    entry: NewEntry,
    domain: str | None = None,
    supersedes: str | None = None,
    category: str = "",
) -> Remembered:
    """As `store_for`, with paths from the shared vault."""
    kept = store_for(user, entry, domain, supersedes, category)
    similar, ended = ([placed(user, e) for e in some] for some in (kept.similar, kept.superseded))
    return replace(placed(user, kept), similar=similar, superseded=ended)


def keep(
    user: User, statements: Iterable[tuple[Statement, list[str]]], key: str = ""
) -> list[Remembered]:
    """Store statements, each with the REFs that it is known to replace. Rules may find more.

    Noise, secrets and duplicates are left out, and so is all once the user's `key` has changed.
    """
    stored = []
    for statement, outdated in statements:
        kind = "task" if statement.category == "task" else None
        try:
            entry = NewEntry.parse(statement.text, kind, due=statement.due)
        except CogvecError:
            continue
        with user.lock:
            if key and key != getattr(user.record(), "key", ""):
                break
            earlier = [m for m in memories(user) if m.status == "current" and m.category != "task"]
            if not kind and any(repeats(entry.text, memory.text) for memory in earlier):
                continue
            if not (kept := remember_for(user, entry, category=statement.category)).stored:
                continue
            old = [m.ref for m in earlier if m.ref in outdated or replaces(entry.text, m.text)]
            ended = list(_end_all(user, [] if kind else old))
            stored.append(replace(kept, similar=[], superseded=ended))
    return stored


def recall_for(user: User, request: Request, shared: Hits) -> Hits:
    """The hits of the shared vault, merged with those among the user's own memories."""
    if not (vault := user.vault()):
        return shared
    own = recall(vault, request, attached=False, progress=None)
    own[:] = (hit.placed(lambda path: f"{user.path}/{path}") for hit in own)
    return merged([own, shared], request)


def forget_for(user: User, ref: str) -> Forgotten:
    """Remove one of a user's entries. A REF of the shared vault counts as missing."""
    with changing(user, ref) as vault:
        gone = forget(vault, ref, (), ())
    removed = [placed(user, entry) for entry in gone.removed]
    remaining = [placed(user, entry) for entry in gone.remaining]
    return replace(gone, removed=removed, remaining=remaining)


def undo(user: User, kept: Remembered) -> None:
    """Remove what `keep` stored, and bring back the entries that it ended."""
    with changing(user, kept.ref) as vault:
        forget(vault, kept.ref, (), ())
        for old in kept.superseded:
            edit(vault, old.path.removeprefix(f"{user.path}/"), partial(_restore, old.text))
        vault.refresh("briefly")


def tick_for(user: User, ref: str) -> Done:
    """Tick one of a user's tasks."""
    with changing(user, ref) as vault:
        return placed(user, tick(vault, ref))


def tasks_for(user: User, domain: OneOrMore = ()) -> list[Task]:
    """The open tasks of a user and of the shared vault."""
    own = open_tasks(vault, domain=domain) if (vault := user.vault()) else []
    shared = open_tasks(user.shared, domain=domain)
    return sorted([*(placed(user, task) for task in own), *shared], key=urgency)


def memories(user: User, for_model: bool = False) -> list[Memory]:
    """A user's entries, as their notes order them. `for_model` keeps to what an agent may see."""
    if not (vault := user.vault()):
        return []
    with vault.read("text") as index:
        catalog, view = index.catalog, AgentView(vault)
        rows = np.flatnonzero(view.allowed if for_model else catalog.at(PASSAGE)).tolist()
        chunks = list(map(catalog.chunk, rows))
        texts = map(view.text, rows) if for_model else (chunk.visible for chunk in chunks)
        pairs = zip(chunks, texts, strict=True)
        return [_memory(chunk, text, ref_in(catalog, chunk)) for chunk, text in pairs if text]


def export(user: User) -> UserExport:
    """Everything, with what has expired or is withheld from agents."""
    with user.lock:
        record, files = user.record(), sorted(user.folder.rglob("*.md"))
        notes = {f.relative_to(user.folder).as_posix(): decode(read_file(f)) for f in files}
        personality = record.personality if record else {}
        return UserExport(FORMAT, user.id, memories(user), personality, notes)


@contextmanager
def changing(user: User, ref: str) -> Iterator[OpenVault]:
    """A user's notes, in which to change the entry `ref`. It is missing if they have none."""
    with user.lock:
        if not (vault := user.vault()):
            raise StaleRefError(checked_ref(ref))
        yield vault


def _filed(entry: NewEntry, category: str) -> NewEntry:
    """An entry with a category and an importance, and the tag `profile` if it belongs there."""
    if entry.kind == "task":
        return replace(entry, category="task")
    kind = kind_of(entry.text)
    category = category or kind.category
    tags = entry.tags or (category,)
    tags += (PROFILE_TAG,) if kind.is_standing and PROFILE_TAG not in tags else ()
    importance = entry.importance or kind.importance
    return replace(entry, category=category, tags=tags, importance=importance)


def _end_all(user: User, refs: list[str]) -> Iterator[Cited]:
    for ref in refs:
        with changing(user, ref) as vault:
            ended = end_entry(vault, target_to_end(vault, ref, None), date.today())
            vault.refresh("briefly")
        yield from (placed(user, cited) for cited in ended)


def _restore(written: str, draft: Draft) -> None:
    struck = f"~~{written.removeprefix(split_line(written).bullet)}~~"
    for number in [n for n, line in enumerate(draft.lines) if struck in line][-1:]:
        draft.reword(number, written)


def _memory(chunk: Chunk, text: str, ref: str) -> Memory:
    fields = dict(field.split("=", 1) for field in chunk.fields)
    is_task = chunk.kind == "task"
    day = date.fromordinal(chunk.first_day).isoformat() if chunk.first_day else None
    status = status_of(chunk, date.today().toordinal())
    return Memory(
        plain(split_line(text).text).strip("~"),
        fields.get("category", "task" if is_task else "fact"),
        importance_of(chunk),
        fields.get("added", day),
        fields.get("due"),
        "done" if fields.get("status") == "done" else status,
        ref,
    )
