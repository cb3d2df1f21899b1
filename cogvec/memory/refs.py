"""From a REF to the lines that it stands for."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cogvec.core import Core
from cogvec.editing import Draft
from cogvec.memory.wording import SURROGATE
from cogvec.recall.cite import REF, ref_of
from cogvec_indexer.chunk import PASSAGE, chunk_note
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.parse import parse_note
from cogvec_indexer.text import shorten

_ITEM = re.compile(r"(?:[-*+]|\d{1,9}[.)])\s")


class StaleRefError(CogvecError):
    """No passage has this REF now."""

    def __init__(self, ref: str) -> None:
        super().__init__(
            f"No entry has the REF {ref}: it has changed or is gone. Recall it again for its REF."
        )


@dataclass(frozen=True)
class Cited:
    """An entry, and where it is."""

    ref: str
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Target:
    """What a REF stands for in a draft."""

    lines: list[int]
    """From 0, in order."""
    text: str
    kind: str = "text"
    is_part: bool = False
    """`text` is only a part of one long line of prose."""


def checked_ref(ref: str) -> str:
    """A REF in its usual spelling."""
    if not REF.fullmatch(usual := str(ref).strip().casefold()):
        raise CogvecError(
            f"{str(ref)[:40]!r} is no REF. A REF is the 10 characters that `recall` and "
            "`remember` print after `ref`."
        )
    return usual


def passages_of(core: Core) -> Iterator[tuple[str, int, str]]:
    """The path, first line and text of every passage, as the notes now stand."""
    core.indexer.refresh()
    with core.indexer.lock:
        catalog, columns = core.indexer.catalog, ["path", "start_line", "text"]
        rows = catalog.table.select(columns).take(np.flatnonzero(catalog.at(PASSAGE)))
    return zip(*(rows[name].to_pylist() for name in columns), strict=True)


def notes_with(core: Core, ref: str) -> list[str]:
    """The notes that hold a passage, or an item of a list, with this REF."""
    paths: dict[str, None] = {}
    for path, _, text in passages_of(core):
        if ref in map(ref_of, [text, *(item for _, item in _items(text))]):
            paths[path] = None
    return list(paths)


def targets_in(core: Core, draft: Draft, ref: str) -> list[Target]:
    """Each place in a draft that has this REF. A part of an entry stands for all of it."""
    text = SURROGATE.sub("\ufffd", draft.text)  # as the indexer would read it
    note, found = parse_note(draft.path, text), {}
    blocks = [block for section in note.sections for block in section.blocks if block.entry]
    for chunk in chunk_note(draft.path, text, core.indexer.model):
        if chunk.level != PASSAGE:
            continue
        start = chunk.start_line - 1
        entry = next((b.entry for b in blocks if b.start <= start < b.end), None)
        items = [] if entry else _items(chunk.text)
        for first, item in items:
            if ref_of(item) == ref:
                span = range(start + first, start + first + item.count("\n") + 1)
                found[span[0]] = Target(list(span), item)
        if ref_of(chunk.text) != ref:
            continue
        if items:
            choices = "".join(f"\n  {ref_of(item)}  {shorten(item, 80)}" for _, item in items)
            raise CogvecError(f"{ref} is a list in {draft.path}. Name an item by its REF:{choices}")
        if entry:
            lines = [n for b in blocks if b.entry is entry for n in range(b.start, b.end)]
            found[lines[0]] = Target(lines, "\n".join(note.lines[n] for n in lines), entry.kind)
        else:
            is_part = start + 1 == chunk.end_line and chunk.text != note.lines[start]
            found[start] = Target(list(range(start, chunk.end_line)), chunk.text, is_part=is_part)
    return list(found.values())


def _items(passage: str) -> list[tuple[int, str]]:
    """The parts of a passage that packs several list items, each with its first line's offset."""
    lines = passage.split("\n")
    starts = [n for n, line in enumerate(lines) if _ITEM.match(line)]
    if len(starts) < 2:
        return []
    # A paragraph before or after the list is a part of its own.
    starts += [n for n, line in enumerate(lines) if line[:1].strip() and not lines[n - 1].strip()]
    edges = sorted({0, *starts, len(lines)})
    return [(start, "\n".join(lines[start:stop]).rstrip()) for start, stop in pairwise(edges)]
