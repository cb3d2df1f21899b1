"""The timelines of threads, which hold copies of entries."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow.compute as pc

from cogvec.memory.refs import Cited, NotePieces, Target
from cogvec.recall.cite import ref_of
from cogvec.workspace.editing import Draft, edit
from cogvec.workspace.links import names_in
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.formats.markdown.inline import links_in, plain
from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.formats.markdown.spans import find_entries, walk_entries
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import shorten, words

WIKI_LINK = regex(r"\[\[[^\[\]\n]{1,600}\]\]")

Change = Callable[[Target, Draft], Cited]


def timeline_of(note: Note) -> range:
    """The lines under the Timeline heading of a thread. Other notes have `range(0)`."""
    found = (s for s in note.sections[1:] if "".join(words(s.trail[-1])) == "timeline")
    return next((range(section.body, section.end) for section in found), range(0))


def unlinked(text: str) -> str:
    """`text` on one line, without markup or wiki-links."""
    return shorten(plain(WIKI_LINK.sub(" ", text[:8_000])), 2_000)


def change_copies(vault: OpenVault, entry: Cited, change: Change) -> list[Cited]:
    """Change the line that `thread raise` made of an entry in each thread, unless reworded."""
    changed = []
    for path in notes_with_timeline(vault) if split_line(entry.text).day else []:
        if path != entry.path:
            with suppress(CogvecError):  # `forget` names what is left
                changed += edit(vault, path, partial(_change_copy, vault, entry, change))
    return changed


def notes_with_timeline(vault: OpenVault) -> list[str]:
    """The indexed notes that may be threads."""
    with vault.read() as index:
        catalog = index.catalog
        is_named = pc.match_substring_regex(catalog.table["heading"], r"(?i)time\PL*line")
        rows = np.flatnonzero(is_named.to_numpy() & catalog.live)
        return sorted({catalog.value("path", row) for row in rows.tolist()})


def _event(entry: str) -> tuple[int, str]:
    """Its day and its words, which a timeline's line has in common with its source."""
    parts = split_line(" ".join(entry.split()))
    return parts.day, unlinked(parts.text.replace("~~", ""))


def _change_copy(vault: OpenVault, entry: Cited, change: Change, draft: Draft) -> list[Cited]:
    timeline, event = timeline_of(note := draft.parsed()), _event(entry.text)
    for span in find_entries(note, is_whole=None):
        # A copy ends with the link to its source.
        is_copy = span.start in timeline and span.text.rstrip("~ ").endswith("]]")
        if is_copy and _event(span.text) == event and _is_source(vault, entry, draft, span.text):
            lines = list(range(span.start, span.end))
            copy = Target(ref_of(span.written), draft.path, lines, span.written, note.lines)
            return [change(copy, draft)]
    return []


def _is_source(vault: OpenVault, entry: Cited, thread: Draft, copy: str) -> bool:
    """Whether a copy links to the entry's note, or to one that the entry has since left."""
    with vault.read() as index:
        names = names_in(index.catalog)
    links = list(links_in(copy))
    linked = names.resolve(links[-1], thread.path) if links else None
    if linked in (None, entry.path):
        return True
    others = walk_entries(find_entries(NotePieces(vault, str(linked)).note, is_whole=None))
    return _event(entry.text) not in (_event(span.text) for span in others)
