"""Adding an entry to a vault, and ending the one that it replaces."""

from dataclasses import dataclass, field
from datetime import date

from cogvec.core import Core
from cogvec.memory.domains import domains_named, holder_of, known_domains
from cogvec.memory.duplicates import same_entry, similar_entries
from cogvec.memory.ending import end_entry, notes_to_end
from cogvec.memory.entry import NewEntry
from cogvec.memory.filing import add_entry
from cogvec.memory.refs import Cited, checked_ref
from cogvec.memory.routing import route
from cogvec.recall.cite import ref_of
from cogvec_indexer.chunk import PASSAGE
from cogvec_indexer.indexer import Progress
from cogvec_models import ModelError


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
    notices = core.catch_up(progress)
    try:
        vector = core.indexer.model.embed_passages([entry.text])[0]
        similar = similar_entries(core, entry.text, vector, today)
    except ModelError as error:
        vector, similar = None, []
        notices.append(f"Similar entries were not looked for. {error}")
    # All that needs the index comes before the lock, so that parallel writers hardly wait.
    old_notes = notes_to_end(core, old) if old else []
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
        for cited in end_entry(core, old, note, today)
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
