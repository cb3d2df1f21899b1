"""From a REF to the lines that it stands for, and whether a change to them spares the others."""

import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice, pairwise

import numpy as np

from cogvec.recall.cite import (
    REF,
    Place,
    distinct_ref,
    folded,
    may_open_place,
    place_refs,
    ref_of,
)
from cogvec.recall.hits import citation
from cogvec.workspace.editing import Draft
from cogvec.workspace.secrets import redact
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.chunking import PASSAGE, TRAIL, Chunk, chunk_note
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import read_file
from cogvec_indexer.formats.markdown.entries import Entry
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.formats.markdown.parse import parse_note
from cogvec_indexer.formats.markdown.privacy import WITHHELD
from cogvec_indexer.formats.markdown.spans import EntrySpan, find_entries, walk_entries
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.patterns import regex
from cogvec_indexer.reading import locator_of
from cogvec_indexer.text import SURROGATE, decode, shorten

_UNINDENTED = regex(r"\n(?=\S)")
_SENTENCE_END = regex(r"[.!?。！？][\"'”’)*_~]*$")
_LABEL = regex(r"\W*\w[\w -]{0,30}:\W*\s|\s*\|")  # `City: Oslo`, or a table's row
_TABLE_RULE = regex(r"(?=.*\|)[ |:]*-[ |:-]*")  # the line below a table's header
_WRAP_COLUMN = 60  # a shorter line was not broken by an editor
_MAX_PLACES = 20


class ReadOnlyRefError(CogvecError):
    """A REF of text in a format that is never written to."""

    def __init__(self, ref: str, chunk: Chunk) -> None:
        self.path, self.lines = chunk.path, (chunk.start_line, chunk.end_line)
        heading = "" if WITHHELD in chunk.fields else redact(chunk.heading)
        place = citation(chunk.path, *self.lines, locator_of(replace(chunk, heading=heading)))
        super().__init__(
            f"The text of {ref} remains in {place}, since cogvec edits only Markdown. Change that "
            "file yourself, or list it in .cogvecignore, or under `withhold` in .cogvec.toml."
        )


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


class AmbiguousRefError(CogvecError):
    """A REF stands for several entries. The message quotes them as written, withheld or not."""

    def __init__(self, cause: str, choices: Iterable[Cited]) -> None:
        self.cause = f"{cause}. Name one by its REF:"
        """The message without the choices. It quotes no note."""
        self.choices = list(choices)
        super().__init__(self.listing(lambda choice: choice.text))

    def listing(self, text_of: Callable[[Cited], str]) -> str:
        """The message, with each choice quoted as `text_of` gives it."""
        rows = (f"  {c.ref}  {shorten(text_of(c), 80)}  ({c.path}:{c.line})" for c in self.choices)
        return "\n".join([self.cause, *rows])


@dataclass(frozen=True)
class Piece:
    """What a REF can name: a passage, or an item, paragraph or statement inside one."""

    place: Place
    text: str
    is_passage: bool = False

    @property
    def lines(self) -> range:
        """Its lines, from 0."""
        return range(self.place.line - 1, self.place.line + self.text.count("\n"))


@dataclass(frozen=True)
class Target:
    """The lines that a write may change."""

    ref: str
    path: str
    lines: list[int]
    """From 0, in order."""
    text: str
    source: list[str]
    """All lines of the note, when it was read."""
    kind: str = "text"
    is_part: bool = False
    """`text` is only a part of one long line of prose."""
    is_withheld: bool = False

    @property
    def cited(self) -> Cited:
        """The entry as results show it."""
        return Cited(self.ref, self.path, self.lines[0] + 1, self.text)

    def found_in(self, draft: Draft) -> "Target":
        """The same entry in a later version of its note, where it may have moved up or down."""
        lines = [SURROGATE.sub("\ufffd", line) for line in draft.lines]
        written = self.source[self.lines[0] : self.lines[-1] + 1]
        old, new = _starts_of(written, self.source), _starts_of(written, lines)
        if len(old) != len(new):
            raise StaleRefError(self.ref)
        shift = new[old.index(self.lines[0])] - self.lines[0]
        return replace(self, lines=[n + shift for n in self.lines], source=lines)


MayChange = Callable[[OpenVault, Target], bool]
"""Whether the caller may change an entry. One that it may not is answered for as missing."""


_parsed = lru_cache(maxsize=8)(parse_note)  # one write looks at the same few notes several times


class NotePieces:
    """The pieces of one note as it is now, their REFs, and the lines that each stands for."""

    def __init__(self, vault: OpenVault, path: str) -> None:
        self._vault, self.path = vault, path
        try:
            self._text = decode(read_file(vault.root / path))
        except FileNotFoundError:
            self._text = ""
        self.note = copy.copy(_parsed(path, self._text))
        self.note.withheld |= vault.withholds(path)
        self._entries = entries_by_line(self.note)
        self._spans = find_entries(self.note, is_whole=None)

    @cached_property
    def passages(self) -> list[Piece]:
        """The note's passages, cut as the index cuts them."""
        chunks = chunk_note(self.path, self._text, self._vault.embedder)
        return [
            Piece(Place(self.path, chunk.heading, chunk.start_line), chunk.text, is_passage=True)
            for chunk in chunks
            if chunk.level == PASSAGE
        ]

    @cached_property
    def inner(self) -> list[Piece]:
        """Every item, paragraph and statement, each before those that are inside it."""
        return [
            self._piece(span, start, end)
            for span in walk_entries(self._spans)
            for start, end in dict.fromkeys([(span.start, span.end), *_statements(span)])
        ]

    def named(self, ref: str) -> list[Piece]:
        """The pieces that have this REF, one for each place."""
        found: dict[Place, Piece] = {}
        for piece in (*self.passages, *self.inner):
            if ref == ref_of(piece.text) or ref in place_refs(piece.text, piece.place):
                found.setdefault(piece.place, piece)
        return list(found.values())

    def cite(self, piece: Piece) -> Cited:
        """A piece under a REF that names no other place."""
        words = folded(piece.text)
        others = (p.place for p in self.inner if folded(p.text) == words)
        ref = distinct_ref(piece.text, piece.place, others)
        return Cited(ref, self.path, piece.place.line, piece.text)

    def target(self, piece: Piece, ref: str) -> Target:
        """What a write changes: the whole entry, for a part of one. Raises for several entries."""
        start, end = piece.lines.start, piece.lines.stop
        entry = self._entries.get(start)
        if entry and piece.is_passage:
            own = [number for number, owner in self._entries.items() if owner is entry]
            start, end = min(own), max(own) + 1
        elif end == start + 1 and piece.text != self.note.lines[start]:
            return Target(ref, self.path, [start], piece.text, self.note.lines, is_part=True)
        else:
            self._refuse_several(piece, ref)
        is_entity = bool(entry and entry.kind == "entity" and piece.is_passage)
        lines = list(range(start, end)) if is_entity else self._own_lines(start, end)
        is_inside = start > 0 and self._entries.get(start - 1) is entry
        kind = entry.kind if entry and not is_inside else "text"
        if kind == "entity" and not is_entity:
            kind = "text"
        text = "\n".join(self.note.lines[number] for number in lines)
        is_withheld = self.note.withheld or not self.note.withheld_lines.isdisjoint(lines)
        return Target(ref, self.path, lines, text, self.note.lines, kind, is_withheld=is_withheld)

    def _own_lines(self, start: int, end: int) -> list[int]:
        """These lines and what is nested under them, except entries with a REF of their own."""
        items = (s for s in walk_entries(self._spans) if s.shape != "paragraph")
        end = max([end, *(span.end for span in items if span.start == start)])
        lines, entry = [], self._entries.get(start)
        owner = entry
        for number in range(start, end):
            owner = self._entries.get(number, owner)
            if owner is entry:
                lines.append(number)
        return lines

    def _refuse_several(self, piece: Piece, ref: str) -> None:
        lines, spans = piece.lines, list(_outermost_in(self._spans, piece.lines))
        parts = [
            self._piece(span, start, end)
            for span in spans
            for start, end in _statements(span)
            if start < lines.stop and end > lines.start and not _is_table_head(span, start)
        ]
        if not parts or (len(parts) == 1 and parts[0].lines.start <= lines.start):
            return
        if any(span.shape == "item" for span in spans):
            what = "a list"
        else:
            what = "several paragraphs" if len(spans) > 1 else "several lines"
        raise AmbiguousRefError(f"{ref} is {what} in {self.path}", map(self.cite, parts))

    def _piece(self, span: EntrySpan, start: int, end: int) -> Piece:
        place = Place(self.path, TRAIL.join(span.above), start + 1)
        return Piece(place, "\n".join(self.note.lines[start:end]))


def checked_ref(ref: str) -> str:
    """A REF in its usual spelling."""
    if not REF.fullmatch(usual := str(ref).strip().casefold()):
        raise CogvecError(
            f"{str(ref)[:40]!r} is not a REF. A REF is the 10 characters that `recall` and "
            "`remember` print after `ref`."
        )
    return usual


def find_target(vault: OpenVault, ref: str) -> Target | None:
    """What a REF stands for, if anything. Raises, with a REF for each, if it fits several."""
    paths = dict.fromkeys(path for path, text in _passages(vault) if _may_hold(text, ref))
    found: dict[tuple[str, int], tuple[NotePieces, Piece, Target]] = {}
    for pieces in (NotePieces(vault, path) for path in paths if format_of(path).editable):
        for piece in pieces.named(ref):
            target = pieces.target(piece, ref)
            found.setdefault((target.path, target.lines[0]), (pieces, piece, target))
    if len(found) > 1:
        choices = (pieces.cite(piece) for pieces, piece, _ in found.values())
        raise AmbiguousRefError(f"{ref} fits {len(found)} places", islice(choices, _MAX_PLACES))
    if not found:
        _refuse_read_only(vault, [path for path in paths if not format_of(path).editable], ref)
    return next((target for _, _, target in found.values()), None)


def _refuse_read_only(vault: OpenVault, paths: list[str], ref: str) -> None:
    with vault.read() as index:
        catalog = index.catalog
        chunks = [c for path in paths for c in catalog.chunks(catalog.notes.get(path, range(0)))]
    for chunk in (chunk for chunk in chunks if chunk.level == PASSAGE):
        place = Place(chunk.path, chunk.heading, chunk.start_line)
        if ref == ref_of(chunk.text) or ref in place_refs(chunk.text, place):
            raise ReadOnlyRefError(ref, chunk)


def _passages(vault: OpenVault) -> Iterator[tuple[str, str]]:
    """The path and text of every passage, as the notes now stand."""
    with vault.read("text") as index:
        catalog = index.catalog
        table = catalog.table.select(["path", "text"]).take(np.flatnonzero(catalog.at(PASSAGE)))
    return zip(table["path"].to_pylist(), table["text"].to_pylist(), strict=True)


def _may_hold(passage: str, ref: str) -> bool:
    """A quick test that spares parsing every note."""
    if any(may_open_place(line, ref) for line in passage.split("\n")):
        return True
    return "\n" in passage and ref in map(ref_of, [passage, *_UNINDENTED.split(passage)])


def _statements(span: EntrySpan) -> Iterator[tuple[int, int]]:
    """A paragraph's lines or rows, with a wrapped sentence as one. Any other entry is whole."""
    if span.shape != "paragraph":
        return pairwise([span.start, span.end])
    lines = [line.strip("> \t") for line in span.text.split("\n")]
    is_table = any(map(_TABLE_RULE.fullmatch, lines))
    has_sentences = any(len(line) >= _WRAP_COLUMN or _SENTENCE_END.search(line) for line in lines)
    starts = [span.start]
    for number, (above, line) in enumerate(pairwise(lines), span.start + 1):
        is_new = len(above) < _WRAP_COLUMN and line[:1].isupper()
        is_new = is_new or bool(_SENTENCE_END.search(above) or _LABEL.match(line))
        if is_new or is_table or not has_sentences:
            starts.append(number)
    return pairwise([*starts, span.end])


def _is_table_head(span: EntrySpan, number: int) -> bool:
    """Whether a line is a table's header, or the rule below it."""
    lines = span.note.masked[number : min(number + 2, span.end)]
    return span.shape == "paragraph" and any(_TABLE_RULE.fullmatch(s.strip("> \t")) for s in lines)


def _outermost_in(spans: list[EntrySpan], lines: range) -> Iterator[EntrySpan]:
    """The entries that start in these lines, and a paragraph that runs into them."""
    for span in spans:
        runs_in = span.start < lines.start < span.end
        if span.start in lines or (runs_in and span.shape == "paragraph"):
            yield span
        elif runs_in:
            yield from _outermost_in(span.children, lines)


def _starts_of(wanted: list[str], lines: list[str]) -> list[int]:
    starts = (number for number, line in enumerate(lines) if line == wanted[0])
    return [number for number in starts if lines[number : number + len(wanted)] == wanted]


def entries_by_line(note: Note) -> dict[int, Entry | None]:
    """The entry, if any, that each visible line belongs to."""
    return {n: block.entry for block in note.blocks() for n in range(block.start, block.end)}


def changed_reading(before: Note, after: Note, kept: Mapping[int, int]) -> list[int]:
    """The lines of `before` that read differently in `after`. `kept` gives their new numbers.

    A line can be drawn into or out of a comment, a code block, a heading or what is withheld.
    """
    old, new = _readings(before), _readings(after)
    return [n for n, moved in kept.items() if before.lines[n].strip() and old[n] != new[moved]]


def _readings(note: Note) -> list[tuple[object, ...]]:
    entries = entries_by_line(note)
    headings = {n for section in note.sections for n in range(section.start, section.body)}
    return [
        (
            note.masked[n],
            note.standing[n],
            n in note.code,
            n in headings,
            note.withheld or n in note.withheld_lines,
            _meaning(entries.get(n) or Entry()),
        )
        for n in range(len(note.lines))
    ]


def _meaning(entry: Entry) -> tuple[object, ...]:
    # An entity is known by its last line, which can be changed on its own.
    is_prose = entry.kind in ("text", "entity")
    return None if is_prose else (entry.kind, entry.period), entry.valid_from, entry.valid_until
