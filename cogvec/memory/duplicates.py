"""What a vault already says: the very same words, or nearly the same thing."""

from collections.abc import Iterator
from datetime import date
from functools import reduce

import numpy as np

from cogvec.core import Core
from cogvec.memory.entry import NewEntry
from cogvec.memory.refs import Cited
from cogvec.memory.wording import gist, inert, statement
from cogvec.recall.cite import ref_of, status_of
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD, PASSAGE, Chunk
from cogvec_indexer.markup import hide_comments, plain
from cogvec_indexer.terms import content_ids
from cogvec_indexer.vectors import Floats

_CANDIDATES = 6
_MAX_SIMILAR = 3
_MAX_LINES = 8
# How far from unrelated text (0) towards the same text (1) a near duplicate lies.
_NEAR = 0.65
_UNRELATED = ("Granite is an igneous rock.", "The oboe has a double reed.", "Owls hunt at dusk.")


def same_entry(core: Core, entry: NewEntry, today: date) -> Cited | None:
    """An entry that still holds and has these words, in any case or spacing."""
    wanted = gist(inert(entry.text))
    with core.indexer.lock:
        for chunk, written in _entries_with(core.indexer.catalog, entry.text):
            visible = hide_comments(written).replace("\0", "")
            # Items of a plain list share a passage.
            parts = [visible, *visible.split("\n")] if chunk.kind == "text" else [visible]
            if _is_like(chunk, entry, today) and wanted in map(gist, map(statement, parts)):
                return Cited(ref_of(chunk.text), chunk.path, chunk.start_line, written)
    return None


def similar_entries(core: Core, text: str, vector: Floats, today: date) -> list[Cited]:
    """The entries that still hold and say nearly what `text` does, the nearest first."""
    indexer = core.indexer
    with indexer.lock:
        catalog, until = indexer.catalog, indexer.catalog.numbers["valid_until"]
        holds = catalog.at(PASSAGE) & ((until == 0) | (until > today.toordinal()))
        chunks = [catalog.chunk(row) for row in catalog.vectors.search(vector, _CANDIDATES, holds)]
    # Stored vectors also hold the title, date and tags, so the bare words are embedded afresh.
    pairs = [
        (Cited(ref_of(chunk.text), chunk.path, chunk.start_line, chunk.text), words)
        for chunk in chunks
        for line in chunk.visible.split("\n")[:_MAX_LINES]
        if (words := plain(statement(line))) and not line.startswith("#")
    ]
    vectors = indexer.model.embed_passages([*(words for _, words in pairs), *_UNRELATED])
    cosines = vectors @ vector
    floor = float(np.median(cosines[len(pairs) :]))
    order = np.argsort(-cosines[: len(pairs)])
    near = (pairs[n][0] for n in order if cosines[n] >= floor + _NEAR * (1 - floor))
    return list(dict.fromkeys(near))[:_MAX_SIMILAR]


def _is_like(chunk: Chunk, entry: NewEntry, today: date) -> bool:
    """A finished task may come round again, and a new deadline is news."""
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
