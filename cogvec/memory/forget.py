"""Removing an entry from its note, and every copy that cogvec made of it."""

from dataclasses import dataclass, field, replace
from functools import partial

from cogvec.conversations.archive import Archive
from cogvec.core import Core
from cogvec.editing import Draft, edit, writing
from cogvec.memory.copies import cut_from_timelines, quotes_of
from cogvec.memory.refs import Cited, StaleRefError, checked_ref, notes_with, targets_in
from cogvec.memory.traces import erase_quotes, phrases_of, purge_index


@dataclass(frozen=True)
class Forgotten:
    """What was removed: one entry, or several with the very same text, then copies in threads."""

    ref: str
    removed: list[Cited]
    remaining: list[Cited] = field(default_factory=list)
    """The vault's passages that still hold its words."""


def forget(core: Core, ref: str) -> Forgotten:
    """Remove the entry with this REF from the vault, else from its past conversations."""
    ref, archive = checked_ref(ref), Archive.of(core.home, core.root)
    if removed := _remove(core, ref):
        return Forgotten(ref, removed, quotes_of(core, _phrases(removed)))
    if archive.notes.is_dir() and (said := _remove(core.open_core(archive.notes), ref)):
        return Forgotten(ref, [replace(c, path=(archive.notes / c.path).as_posix()) for c in said])
    raise StaleRefError(ref)


def _phrases(entries: list[Cited]) -> list[str]:
    return [phrase for entry in entries for phrase in phrases_of(entry.text)]


def _remove(core: Core, ref: str) -> list[Cited]:
    with writing(core):
        paths = notes_with(core, ref)
        # Quotes go first: while the entry is there, a run that was cut short can be repeated.
        found = [cited for path in paths for cited in _cut(core, ref, Draft(core, path))]
        erase_quotes(core, _phrases(found))
        copies = cut_from_timelines(core, found)
        removed = [cited for path in paths for cited in edit(core, path, partial(_cut, core, ref))]
        # Also for a stale REF, since its entry may have been deleted by hand.
        purge_index(core)
    return removed + copies


def _cut(core: Core, ref: str, draft: Draft) -> list[Cited]:
    targets = sorted(targets_in(core, draft, ref), key=lambda target: target.lines)
    for target in reversed(targets):
        for number in reversed(target.lines):
            if target.is_part:
                draft.reword(number, draft.lines[number].replace(target.text, ""))
            else:
                draft.splice(number, number + 1)
    return [Cited(ref, draft.path, target.lines[0] + 1, target.text) for target in targets]
