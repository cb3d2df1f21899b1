"""What a cluster or a schema is made of: entries, sections and whole notes, and their vectors."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from cogvec.recall.cite import ref_of
from cogvec.workspace.embedding.privacy import may_embed
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.chunking import PASSAGE, TRAIL
from cogvec_indexer.formats.markdown.inline import plain
from cogvec_indexer.patterns import regex

_HALF = 25  # how many vectors it takes before their own mean counts for half of the centre
_HALF_OF_A_KIND = 10
FOLDER = "schemas/"
SHORT_NOTE_CHARS = 3_000

_COLUMNS = "path start_line end_line heading text uncommented kind first_day tags links".split()
_SYNTAX = regex(r"\[\[[^\[\]\n]{1,300}\]\]|\| ?\w{1,20}:[^|\n]{0,40}|https?://\S+")

Passage = dict[str, Any]


@dataclass(frozen=True)
class Member:
    """An entry, section or note in a cluster or a schema. Lines count from 1, inclusive."""

    path: str
    start_line: int
    end_line: int
    ref: str
    text: str
    """Its text, without comments."""
    date: str | None
    scope: str
    """`entry`, `section` or `note`."""
    heading: str

    @property
    def link(self) -> str:
        """The target of a wiki-link to it."""
        section = self.heading.rpartition(TRAIL)[2] if self.scope == "section" else ""
        return self.path.removesuffix(".md") + (f"#{section}" if section else "")

    @property
    def gist(self) -> str:
        """Enough of its words to tell what it is about."""
        heading = "" if self.scope == "entry" else self.heading
        return f"{heading}\n{self.text[:SHORT_NOTE_CHARS]}"

    def overlaps(self, other: "Member") -> bool:
        """Whether the two share a line."""
        is_beside = self.end_line < other.start_line or other.end_line < self.start_line
        return self.path == other.path and not is_beside


@dataclass(frozen=True)
class Unit:
    """A possible member, with what clustering needs to know of it."""

    member: Member
    rows: tuple[int, ...]
    kind: str
    tags: frozenset[str]
    links: frozenset[str]


def bare(text: str) -> str:
    """The words of a text, without markup, links or fields."""
    return plain(_SYNTAX.sub(" ", text))


def unit_of(passages: Sequence[Passage], scope: str) -> Unit:
    """The unit that some passages of one note make up."""
    first = passages[0]
    visible = (p["text"] if p["uncommented"] is None else p["uncommented"] for p in passages)
    member = Member(
        first["path"],
        first["start_line"],
        passages[-1]["end_line"],
        ref_of("\n".join(p["text"] for p in passages)),
        "\n\n".join(visible),
        datetime.date.fromordinal(first["first_day"]).isoformat() if first["first_day"] else None,
        scope,
        first["heading"],
    )
    tags, links = (frozenset(v for p in passages for v in p[name]) for name in ("tags", "links"))
    return Unit(member, tuple(p["row"] for p in passages), first["kind"], tags, links)


def read_passages(catalog: Catalog, rows: Rows) -> list[Passage]:
    """The passages in some ascending rows. A row never changes, so this needs no lock."""
    if not len(rows):
        return []
    span = catalog.table.select(_COLUMNS).slice(rows[0], rows[-1] - rows[0] + 1)
    passages: list[Passage] = span.take(rows - rows[0]).to_pylist()
    sections = catalog.section_of[rows].tolist()
    for passage, row, section in zip(passages, rows.tolist(), sections, strict=True):
        passage.update(row=row, section=section)
    return passages


def outside_schemas(catalog: Catalog) -> Mask:
    """The passages of ordinary notes."""
    mask = catalog.at(PASSAGE).copy()
    for path, rows in catalog.notes.items():
        if path.startswith(FOLDER):
            mask[rows.start : rows.stop] = False
    return mask


def load_units(vault: OpenVault) -> tuple[Catalog, list[Unit], Floats]:
    """The units that have not expired, with a vector each, in an order that content decides."""
    with vault.read() as index:
        catalog = index.catalog
        today = datetime.date.today().toordinal()
        usable = catalog.derive(outside_schemas) & catalog.unexpired(today)
        rows = np.flatnonzero(usable & catalog.vectors.ready)
        rows = rows[may_embed(vault.embedder, catalog, rows)]
        vectors = catalog.vectors.get(rows)
    units = list(units_in(_without_duplicates(read_passages(catalog, rows))))
    units.sort(key=lambda unit: (unit.member.ref, unit.member.path, unit.member.start_line))
    sums = np.empty((len(units), vectors.shape[1]), np.float32)
    for number, unit in enumerate(units):
        sums[number] = vectors[rows.searchsorted(unit.rows)].sum(axis=0)
    return catalog, units, normalised(sums)


def _without_duplicates(passages: list[Passage]) -> list[Passage]:
    """Leave out a thread's empty parts, and its timeline, which repeats the entries it links."""
    titles = [passage["heading"].rpartition(TRAIL)[2].casefold() for passage in passages]
    threads = {p["path"] for p, t in zip(passages, titles, strict=True) if t == "current state"}

    def is_duplicate(passage: Passage, title: str) -> bool:
        is_empty = passage["text"].strip("# ").casefold() == title
        return is_empty or (title == "timeline" and bool(passage["links"]))

    pairs = zip(passages, titles, strict=True)
    return [p for p, title in pairs if not (p["path"] in threads and is_duplicate(p, title))]


def units_in(passages: list[Passage]) -> Iterator[Unit]:
    """A unit for each entry, and for other text one for a short note, else for each section."""
    for _, note in groupby(passages, lambda passage: passage["path"]):
        yield from _units(list(note))


def _units(passages: list[Passage]) -> Iterator[Unit]:
    prose = [passage for passage in passages if passage["kind"] == "text"]
    yield from (unit_of([passage], "entry") for passage in passages if passage["kind"] != "text")
    is_log = len({passage["first_day"] for passage in prose}) > 1
    is_short = sum(len(passage["text"]) for passage in prose) <= SHORT_NOTE_CHARS
    if len(prose) == len(passages) and is_short and not is_log:
        yield unit_of(prose, "note")
    else:
        for _, section in groupby(prose, lambda passage: passage["section"]):
            yield unit_of(list(section), "section")


def normalised(vectors: Floats) -> Floats:
    """The vectors scaled to length 1. A zero vector stays zero."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)
    return scaled


def centred(vectors: Floats, kinds: Sequence[str], generic: Floats) -> Floats:
    """The vectors less their mean, and less the mean of their kind (such as a task's syntax).

    That puts every model on one scale. A few notes on one topic would lose just that topic,
    so their mean is shrunk towards the `generic` one.
    """
    prior = _HALF**2 / max(len(vectors), 1)
    vectors = vectors - (vectors.sum(axis=0) + prior * generic) / (len(vectors) + prior)
    for kind in set(kinds) - {"text", "observation"}:
        alike = np.array(kinds) == kind
        vectors[alike] -= vectors[alike].sum(axis=0) / (alike.sum() + _HALF_OF_A_KIND)
    return normalised(vectors)
