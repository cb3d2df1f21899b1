"""Finding the memory entries that are exact or near duplicates of a new one."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import cache, partial, reduce
from pathlib import Path, PurePosixPath

import numpy as np

from cogvec.memory.domains import COG_NOTES
from cogvec.memory.entry import NewEntry, gist
from cogvec.memory.refs import Cited, NotePieces, Piece
from cogvec.memory.timelines import timeline_of
from cogvec.recall.calibration import probes_of
from cogvec.recall.cite import ref_in, status_of
from cogvec.recall.updates import may_update
from cogvec.workspace.editing import escaped, is_inside
from cogvec.workspace.embedding.privacy import may_embed
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.chunking import CARD, PASSAGE, Chunk
from cogvec_indexer.formats.markdown.inline import plain
from cogvec_indexer.formats.markdown.line_parts import split_facts, split_line
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.terms import content_ids

_CANDIDATES = 12
_MAX_SIMILAR = 3
_MAX_STATEMENTS = 60
# How far from unrelated text (0) towards the same text (1) a near duplicate lies.
_NEAR = 0.63

_MEMORY_NOTES = (*COG_NOTES, "self-observations.md")
_COMPANION_NOTES = ("entities.md", "patterns.md")  # memory only beside one of the above
_MEMORY_FOLDERS = frozenset(["memory", "memories", "glacier"])
_DOCUMENT_FOLDERS = frozenset(
    """doc docs documentation adr adrs rfcs specs manual runbooks wiki templates schemas
    .claude .github""".split()
)
_DOCUMENTS = frozenset(
    "readme changelog contributing license security claude agents gemini skill".split()
)
_PROJECT_FILES = """pyproject.toml setup.py package.json Cargo.toml go.mod pom.xml build.gradle
    Gemfile composer.json CMakeLists.txt Makefile src""".split()


def same_entry(
    vault: OpenVault, entry: NewEntry, today: date, is_searched: Callable[[str], bool]
) -> Cited | None:
    """A current memory entry with the same words, in a note whose path `is_searched`."""
    wanted, read = gist(escaped(entry.text)), cache(partial(NotePieces, vault))
    with vault.read() as index:
        for chunk, written in _entries_with(index.catalog, entry.text):
            if not (is_searched(chunk.path) and _has_same_state(chunk, entry, today)):
                continue
            is_same = gist(split_line(written).text) == wanted
            # The items of a plain list, and the lines of a paragraph, share a passage.
            may_hold = chunk.kind == "text" and wanted in gist(written)
            if not ((is_same or may_hold) and _is_memory(vault, chunk)):
                continue
            ref = ref_in(index.catalog, chunk)
            is_code = chunk.kind == "text" and chunk.start_line - 1 in read(chunk.path).note.code
            if is_same and not is_code:
                return Cited(ref, chunk.path, chunk.start_line, written)
            for words, statement in _statements(chunk, ref, read):
                if gist(words) == wanted:
                    return _cited(statement, read)
    return None


def similar_entries(vault: OpenVault, text: str, vector: Floats, today: date) -> list[Cited]:
    """The current memory entries that a text repeats or may update, the nearest first."""
    with vault.read() as index:
        catalog = index.catalog
        current = catalog.at(PASSAGE) & catalog.unexpired(today.toordinal())
        rows = catalog.vectors.search(vector, _CANDIDATES, current)
        chunks = map(catalog.chunk, rows[may_embed(vault.embedder, catalog, rows)])
        found = [(chunk, ref_in(catalog, chunk)) for chunk in chunks if _is_memory(vault, chunk)]
    read = cache(partial(NotePieces, vault))
    statements = [each for chunk, ref in found for each in _statements(chunk, ref, read)]
    del statements[_MAX_STATEMENTS:]
    if not statements:
        return []
    # Stored vectors also hold the title, date and tags, so the bare words are embedded afresh.
    cosines = vault.embedder.embed_recurring([words for words, _ in statements]) @ vector
    floor, order = probes_of(vault.embedder).baseline, np.argsort(-cosines, kind="stable")
    outdated = [
        n
        for place, n in enumerate(order[:_MAX_SIMILAR])
        if may_update(vault.embedder, statements[n][0], text, place)
    ]
    near = (
        statements[n][1]
        for n in order
        if cosines[n] >= floor + _NEAR * (1 - floor) or n in outdated
    )
    return list(dict.fromkeys(_cited(entry, read) for entry in near))[:_MAX_SIMILAR]


def same_elsewhere(vault: OpenVault, ended: Cited, new: Cited, today: date) -> list[Cited]:
    """The current memory entries that have the words of one that was just superseded."""
    words = split_line(ended.text.partition("\n")[0]).text
    with vault.read() as index:
        catalog = index.catalog
        found = [
            (chunk, ref_in(catalog, chunk))
            for chunk, written in _entries_with(catalog, words)
            if gist(words) in gist(written)
            and status_of(chunk, today.toordinal()) == "current"
            and (chunk.path, chunk.start_line) != (new.path, new.line)
            and _is_memory(vault, chunk)
        ]
    read = cache(partial(NotePieces, vault))
    statements = (each for chunk, ref in found for each in _statements(chunk, ref, read))
    return [_cited(entry, read) for said, entry in statements if gist(said) == gist(words)]


def _cited(entry: Cited | Piece, read: Callable[[str], NotePieces]) -> Cited:
    return read(entry.place.path).cite(entry) if isinstance(entry, Piece) else entry


def _is_memory(vault: OpenVault, chunk: Chunk) -> bool:
    """Whether a passage is something remembered, and not a part of a document or a checklist."""
    if not (format_of(chunk.path).editable and is_inside(vault.root, chunk.path)):
        return False
    path = PurePosixPath(chunk.path.casefold())
    folders = {vault.root.name.casefold(), *path.parent.parts}
    beside = ((vault.root / chunk.path).with_name(name) for name in _MEMORY_NOTES)
    is_companion = path.name in _COMPANION_NOTES and any(map(Path.exists, beside))
    has_memory_name = path.name in _MEMORY_NOTES or is_companion
    has_date_field = any(field.startswith(("added=", "due=")) for field in chunk.fields)
    if not _DOCUMENT_FOLDERS.isdisjoint(path.parent.parts):
        # A name is not enough here, but `remember` may itself write to a domain called `docs`.
        is_logged = chunk.kind == "observation" or has_date_field
        return has_memory_name and (is_logged or bool(folders & _MEMORY_FOLDERS))
    if has_memory_name or path.stem in _DOCUMENTS:
        return has_memory_name
    if chunk.kind == "task":
        return has_date_field
    if chunk.kind in ("observation", "fact") or folders & _MEMORY_FOLDERS:
        return True
    is_project = any((vault.root / name).exists() for name in _PROJECT_FILES)
    return not (is_project or folders & _DOCUMENT_FOLDERS)


def _statements(
    chunk: Chunk, ref: str, read: Callable[[str], NotePieces]
) -> Iterator[tuple[str, Cited | Piece]]:
    """The words of each smallest thing in a passage that can be ended alone, and that thing."""
    whole = Cited(ref, chunk.path, chunk.start_line, chunk.text)
    lines = range(chunk.start_line - 1, chunk.end_line)
    if "timeline" in chunk.heading.casefold() and lines[0] in timeline_of(read(chunk.path).note):
        return  # a thread's copy ends with its source
    if len(lines) == 1 and chunk.kind not in ("text", "entity"):
        yield plain(split_line(chunk.visible).text), whole
        return
    pieces = read(chunk.path)
    note, inside = pieces.note, [piece for piece in pieces.inner if piece.lines[0] in lines]
    if chunk.text != "\n".join(note.lines[lines.start : lines.stop]):
        return  # a part of a long line cannot be ended
    for piece, following in zip(inside, [*inside[1:], None], strict=False):
        start = piece.lines[0]
        # What is nested under it in another passage may be withheld.
        stop = min(piece.lines.stop, following.lines[0] if following else lines.stop)
        words = split_line(note.prose(start, stop)).text
        holds_several = chunk.kind == "entity" and len(split_facts(words)) > 1
        if plain(words) and not holds_several:
            is_whole = piece.text == chunk.text
            yield plain(words), whole if is_whole else piece


def _has_same_state(chunk: Chunk, entry: NewEntry, today: date) -> bool:
    """Whether kind and deadlines agree. A finished task may come round again, so never does."""
    if entry.until:
        if chunk.valid_until != entry.until.toordinal() + 1:
            return False
    elif status_of(chunk, today.toordinal()) != "current":
        return False
    if entry.kind != "task":
        return chunk.kind != "task"
    is_open = "status=open" in chunk.fields and chunk.kind == "task" and chunk.tier != "glacier"
    return is_open and (not entry.due or f"due={entry.due}" in chunk.fields)


def _entries_with(catalog: Catalog, text: str) -> Iterator[tuple[Chunk, str]]:
    """The first passage and whole text of each entry, in the notes that have these words."""
    # Punctuation and a cut through a long line both change a few terms, so plain words decide.
    words = " ".join(word for word in plain(text).casefold().split() if word.isalpha())
    holders = [catalog.note_of[catalog.holders(term)[0]] for term in content_ids(words)[:8]]
    holders = holders or [np.flatnonzero(catalog.at(CARD))]
    for card in reduce(np.intersect1d, map(np.unique, holders)):
        chunks = catalog.chunks(catalog.notes[catalog.value("path", card)])
        lines: dict[int, list[Chunk]] = {}
        for chunk in (chunk for chunk in chunks if chunk.level == PASSAGE):
            lines.setdefault(chunk.start_line, []).append(chunk)
        yield from ((parts[0], "".join(part.text for part in parts)) for parts in lines.values())
