"""Adding an entry to a vault, and ending the one that it replaces."""

import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import partial
from importlib import import_module

from cogvec.core import Core
from cogvec.editing import Draft, edit
from cogvec.memory.domains import domains_named, holder_of, known_domains, route
from cogvec.memory.duplicates import same_entry, similar_entries
from cogvec.memory.entry import NewEntry, add_entry
from cogvec.memory.refs import Cited, StaleRefError, Target, checked_ref, notes_with, targets_in
from cogvec.recall.cite import ref_of
from cogvec_indexer.chunk import PASSAGE
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.indexer import Progress
from cogvec_models import ModelError

_UNTIL = re.compile(r" ?<!--\s?until\s?:[^>]{0,100}-->", re.IGNORECASE)
_FACT_END = re.compile(r"\|\s?until\s?:[^|<]*", re.IGNORECASE)
_WORDS = re.compile(r"^([>\s]*+(?:(?:[-*+]|\d{1,9}[.)])\s+)?+)((?:\s*+(?!<!--)\S)++)")
_OPEN_BOX = re.compile(r"\[[ /]\]")


@dataclass(frozen=True)
class Remembered:
    """The new entry, or the one that already said the same."""

    stored: bool
    """False for an exact duplicate."""
    ref: str
    path: str
    line: int
    text: str
    """The entry as it is written."""
    similar: list[Cited] = field(default_factory=list)
    """Earlier entries that this may be an update of."""
    superseded: list[Cited] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)


def remember(
    core: Core,
    entry: NewEntry,
    domain: str | None = None,
    supersedes: str | None = None,
    progress: Progress | None = None,
) -> Remembered:
    """Store an entry unless the vault has it. It can be recalled when this returns."""
    today, old = date.today(), None if supersedes is None else checked_ref(supersedes)
    # Left to the index, this slow import runs under its lock, where parallel calls would queue.
    import_module("lancedb")
    notices = core.catch_up(progress)
    try:
        vector = core.indexer.model.embed_passages([entry.text])[0]
        similar = similar_entries(core, entry.text, vector, today)
    except ModelError as error:
        vector, similar = None, []
        notices.append(f"Similar entries were not looked for. {error}")
    # All that needs the index comes before the lock, so that parallel writers hardly wait.
    old_notes = _notes_to_end(core, old) if old else []
    choices = domains_named(core, domain)
    if old_notes and (holder := holder_of(old_notes[0], choices)):
        choices = [holder]  # an update belongs beside what it replaces
    if kept := same_entry(core, entry, today):
        stored = False
    else:
        chosen = route(core, choices, f"{entry.text} {' '.join(entry.tags)}", vector)
        path, number, line, stored = add_entry(core, entry, chosen, today, known_domains(core))
        kept = Cited(ref_of(line), path, number, line)
    # The new entry goes first: if this is cut short, the same command finishes the job.
    ended = [
        cited
        for note in old_notes
        if old and old != kept.ref
        for cited in edit(core, note, partial(_end, core, old, today))
    ]
    notices += core.catch_up(progress)
    if kept.path not in core.indexer.listing.digests:
        notices.append(f"{kept.path} is left out of the index, so recall will not find this.")
    if entry.until and entry.until < today:
        notices.append(f"{entry.until} is past, so this entry has already expired.")
    similar, notices = similar if stored and not old else [], list(dict.fromkeys(notices))
    ref = _first_ref(core, kept)
    return Remembered(stored, ref, kept.path, kept.line, kept.text, similar, ended, notices)


def _first_ref(core: Core, entry: Cited) -> str:
    """A very long entry has several passages, and goes by the REF of its first."""
    with core.indexer.lock:
        chunks = core.indexer.catalog.chunks(core.indexer.catalog.notes.get(entry.path, range(0)))
    here = (c.text for c in chunks if (c.level, c.start_line) == (PASSAGE, entry.line))
    return next((ref_of(text) for text in here if entry.text.startswith(text)), entry.ref)


def _notes_to_end(core: Core, ref: str) -> list[str]:
    """Tries the change without saving it, so that a refusal comes before anything is written."""
    if not (paths := notes_with(core, ref)):
        raise StaleRefError(ref)
    for path in paths:
        _end(core, ref, date.today(), Draft(core, path))
    return paths


def _end(core: Core, ref: str, today: date, draft: Draft) -> list[Cited]:
    if not (targets := targets_in(core, draft, ref)):
        raise StaleRefError(ref)
    for target in targets:
        for number in _lines_to_mark(draft, target):
            draft.reword(number, _ended(draft.lines[number], target.kind, today))
    return [Cited(ref, draft.path, target.lines[0] + 1, target.text) for target in targets]


def _lines_to_mark(draft: Draft, target: Target) -> list[int]:
    lines = draft.lines
    prose = [n for n in target.lines if lines[n].strip() and not lines[n].startswith("#")]
    if target.is_part or not prose or re.search("```|~~~", target.text):
        raise CogvecError(
            f"{draft.path}:{target.lines[0] + 1} is no entry that can be marked as ended. Edit it."
        )
    return prose if target.kind in ("text", "entity") else prose[:1]


def _ended(line: str, kind: str, today: date) -> str:
    """Still in its format and in its place, for `--as-of`, but visibly over."""
    line = _UNTIL.sub("", line).rstrip()
    if kind == "fact":  # its own field names the first day on which it no longer holds
        written, opening, comment = _FACT_END.sub("", line).partition("<!--")
        return f"{written.rstrip()} | until:{today} {opening}{comment}".rstrip()
    if kind == "task":
        line = _OPEN_BOX.sub("[-]", line, count=1)
    elif kind in ("observation", "text") and not re.search(r"~~|^\s*\|", line):
        # Only a line that is struck out whole, date and all, reads as superseded.
        line = _WORDS.sub(r"\1~~\2~~", line, count=1)
    return f"{line} <!-- until:{today - timedelta(1)} -->"
