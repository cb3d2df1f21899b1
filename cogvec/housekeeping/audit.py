"""What is wrong with a vault's notes, as far as their text shows. Changes nothing."""

import difflib
import math
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from functools import cache
from pathlib import PurePosixPath

import faiss
import numpy as np

from cogvec.housekeeping.archive.rules import archives_of
from cogvec.housekeeping.notes import (
    Mention,
    Notes,
    anchor_key,
    anchors,
    link_name,
    mentions,
    opening_day,
)
from cogvec.memory.formats import SUMMARY_CHARS
from cogvec.memory.supersede import SUPERSEDED
from cogvec.memory.timelines import timeline_of, unlinked
from cogvec.schemas.members import FOLDER as SCHEMAS
from cogvec.workspace.embedding.privacy import private_lines
from cogvec.workspace.links import must_be_note
from cogvec.workspace.secrets import redact
from cogvec_indexer.formats.markdown.entries import Entry, read_line
from cogvec_indexer.formats.markdown.inline import links_in, plain
from cogvec_indexer.formats.markdown.line_parts import split_facts, split_line
from cogvec_indexer.formats.markdown.note import Block, Note
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.layout import tier_of
from cogvec_indexer.terms import content_ids
from cogvec_indexer.text import fold, shorten

_MAX_PATTERN_BYTES = 5_632
_MAX_ENTITY_LINES = 3
_MAX_GUESSES = 200  # each one reads every name in the vault
_ATTACHMENT = re.compile(r"\.(?!md$|markdown$)[a-z][a-z0-9]{1,5}$", re.IGNORECASE)

# Duplicates.
MAX_EMBEDDED = 2_000
_SAME_FACT = 0.75  # cosine
_NEIGHBOURS = 8
_MIN_TERMS = 3
_MAX_CHARS = 400
_TEMPLATE_NOTES = 4  # a line that is in this many notes comes from their template
_HOLDERS = 20  # how many of the statements that hold a term are tried

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])|(?<=[。！？])")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")  # to the model, any two are much alike


@dataclass(frozen=True)
class Finding:
    """Something for a person to fix."""

    kind: str
    """`conflict`, `missing-l0`, `long-l0`, `oversize`, `broken-link`, `expired` or `duplicate`."""
    path: str
    line: int
    message: str
    target: str | None = None
    """Where a broken link probably should lead, or the `path:line` of a duplicate."""


def audit(notes: Notes, today: date) -> list[Finding]:
    """Every finding but duplicates, note by note."""
    links = _Links(notes)
    findings = [
        Finding("conflict", path, conflict.start + 1, "unresolved merge conflict")
        for path in notes.own()
        for conflict in notes.note(path).conflicts
    ]
    for path in notes.written():
        note = notes.note(path)
        if note.conflicts:
            continue
        if tier_of(path) != "glacier":
            findings += [*_summary(path, note), *_size(notes, path, note)]
            findings += _expired(path, note, today.toordinal())
        findings += filter(None, (links.check(path, mention) for mention in mentions(note)))
    return findings


def _summary(path: str, note: Note) -> Iterator[Finding]:
    limit = SUMMARY_CHARS["v2" if note.header.first("l0") else "v1"]
    # A schema opens with its summary, and `cogvec schema` reports one that does not.
    if not note.summary and not path.startswith(SCHEMAS):
        yield Finding("missing-l0", path, 1, "no L0 summary")
    elif (size := len(note.l0)) > limit:
        yield Finding("long-l0", path, 1, f"its L0 has {size} characters; the limit is {limit}")


def _size(notes: Notes, path: str, note: Note) -> Iterator[Finding]:
    place, limit = path.casefold(), 0
    name, is_v2 = PurePosixPath(place).name, notes.form == "v2"
    if name == "hot-memory.md":
        limit = 25 if is_v2 and place == name else 49
    elif place == "cog-meta/patterns.md":
        limit = 70
        size = sum(len(line.encode("utf-8", "replace")) + 1 for line in note.lines)
        if size > _MAX_PATTERN_BYTES:
            yield Finding("oversize", path, 1, f"{size / 1024:.1f} KB; the limit is 5.5 KB")
    elif name == "patterns.md" and notes.form != "plain":
        limit = 40 if place == name else 30
    if 0 < limit < len(note.lines):
        yield Finding("oversize", path, 1, f"{len(note.lines)} lines; the limit is {limit}")
    if name == "entities.md" and notes.form != "plain":
        for section in (section for section in note.sections if section.depth == 3):
            lines = note.visible(section.body, section.end).split("\n")
            if (count := sum(bool(line.strip()) for line in lines)) > _MAX_ENTITY_LINES:
                message = f"{section.trail[-1]} has {count} lines; the limit is {_MAX_ENTITY_LINES}"
                yield Finding("oversize", path, section.start + 1, message)


def _expired(path: str, note: Note, today: int) -> Iterator[Finding]:
    """Expired entries, but not those that are struck out, finished, cancelled or superseded."""
    seen = set()
    for line, entry, text in _entries_and_facts(note):
        is_history = entry.superseded or SUPERSEDED in entry.fields or _is_closed(entry)
        if entry not in seen and 0 < entry.valid_until <= today and not is_history:
            seen.add(entry)
            ended = date.fromordinal(entry.valid_until)
            message = f"expired since {ended}: {shorten(plain(redact(text)).lstrip('-*+ '), 100)}"
            yield Finding("expired", path, line + 1, message)


def _entries_and_facts(note: Note) -> Iterator[tuple[int, Entry, str]]:
    for block in note.blocks():
        if block.entry and block.entry.kind == "entity":
            for number in range(block.start, block.end):
                for fact in split_facts(note.prose(number, number + 1)):
                    if entry := read_line(fact, fact, lambda _: None):
                        yield number, entry, fact
        elif block.entry:
            yield block.start, block.entry, note.visible(block.start, block.end)


class _Links:
    """Finds broken links, and guesses where each should lead."""

    def __init__(self, notes: Notes) -> None:
        self._notes, self._names = notes, notes.names()
        self._anchors = cache(lambda path: anchors(notes.note(path)))
        self._open_anchors = cache(lambda path: anchors(notes.note(path), notes.withheld(path)))
        self._alike = cache(self._notes_named_alike)
        self._by_stem = defaultdict(list)
        for path in sorted(notes.paths):
            self._by_stem[anchor_key(PurePosixPath(path).stem)].append(path)

    def check(self, path: str, mention: Mention) -> Finding | None:
        name, line = mention.target.partition("#")[0].strip(), mention.line + 1
        if not (found := self._names.resolve(mention.target, path)):
            if _ATTACHMENT.search(name) or not must_be_note(name) or self._exists(name, path):
                return None
            message = f"no note is called {name}"
            return Finding("broken-link", path, line, message, self._likely_note(name, path))
        has_anchor = mention.anchor and format_of(found).editable  # other formats have their own
        if has_anchor and anchor_key(mention.anchor) not in self._anchors(found):
            message = f"{found} has no section {mention.anchor}"
            likely = self._likely_section(found, anchor_key(mention.anchor))
            return Finding("broken-link", path, line, message, likely)
        return None

    def _exists(self, name: str, path: str) -> bool:
        """Whether a link leads to a file that is not indexed, such as a README above the vault."""
        bases = ("", posixpath.dirname(path))
        files = (f"{base}/{name}{suffix}" for base in bases for suffix in ("", ".md"))
        return any(os.path.isfile(f"{self._notes.vault.root}/{file}") for file in files)  # noqa: PTH113

    def _likely_note(self, name: str, source: str) -> str | None:
        def closeness(path: str) -> tuple[float, int]:
            matcher = difflib.SequenceMatcher(None, name.casefold(), link_name(path).casefold())
            return round(matcher.ratio(), 1), len(posixpath.commonprefix([path, source]))

        stem = anchor_key(PurePosixPath(name).name.casefold().removesuffix(".md"))
        paths = self._by_stem.get(stem) or self._alike(stem)
        return link_name(max(paths[:100], key=closeness)) if paths else None

    def _notes_named_alike(self, stem: str) -> list[str]:
        if self._alike.cache_info().currsize >= _MAX_GUESSES:
            return []
        near = difflib.get_close_matches(stem, self._by_stem, 1, 0.7)
        near = near or [s for s in self._by_stem if len(stem) > 3 and stem in s]
        return [path for found in near for path in self._by_stem[found]]

    def _likely_section(self, path: str, key: str) -> str | None:
        for archive in archives_of(self._notes, path):
            if key in self._open_anchors(archive):
                return f"{link_name(archive)}#{self._open_anchors(archive)[key]}"
        known = self._open_anchors(path)
        near = difflib.get_close_matches(key, known, 1, 0.6) or [k for k in known if key in k]
        return f"{link_name(path)}#{known[near[0]]}" if near else None


@dataclass(frozen=True)
class _Statement:
    path: str
    line: int
    end: int
    text: str
    day: int
    cites: frozenset[str | None]


def find_duplicates(notes: Notes, today: date) -> list[Finding]:
    """Facts that two notes state, the closest pairs first.

    The index cannot tell, as its passages pack several facts. So single ones are embedded here.
    """
    statements = _likeliest(_sendable(notes, _statements(notes, today.toordinal())))
    if len({statement.path for statement in statements}) < 2:
        return []
    vectors = notes.vault.embedder.embed_passages([s.text for s in statements])
    faiss.omp_set_num_threads(1)  # on macOS its threads can crash beside scikit-learn's OpenMP
    cosines, neighbours = faiss.knn(vectors, vectors, _NEIGHBOURS, faiss.METRIC_INNER_PRODUCT)
    close = zip(*np.nonzero(cosines >= _SAME_FACT), strict=True)
    pairs = sorted((-cosines[a, n], *sorted((a, neighbours[a, n]))) for a, n in close)
    findings: dict[tuple[str, int, str], Finding] = {}
    for _, a, b in pairs:
        one, other = statements[a], statements[b]
        if _may_be_duplicates(one, other):
            place = f"{other.path}:{other.line + 1}"
            message = " and ".join(f'"{shorten(redact(s.text), 100)}"' for s in (one, other))
            finding = Finding("duplicate", one.path, one.line + 1, message, place)
            findings.setdefault((one.path, one.line, place), finding)
    return list(findings.values())


def _sendable(notes: Notes, statements: list[_Statement]) -> list[_Statement]:
    """Those that the model may get."""
    if not notes.vault.embedder.is_remote:
        return statements
    with notes.vault.read() as index:
        paths = {statement.path for statement in statements} & index.catalog.notes.keys()
        private = {path: private_lines(index.model, index.catalog, path) for path in paths}
    indexed = (s for s in statements if s.path in private)
    return [s for s in indexed if private[s.path].isdisjoint(range(s.line + 1, s.end + 1))]


def _may_be_duplicates(one: _Statement, other: _Statement) -> bool:
    """Not if one links to the other's note, or if they are about different days."""
    is_pointer = one.path in other.cites or other.path in one.cites
    are_two_events = one.day and other.day and one.day != other.day
    return one.path != other.path and not is_pointer and not are_two_events


def _statements(notes: Notes, today: int) -> list[_Statement]:
    names, found = notes.names(), []
    for path in (path for path in notes.written() if tier_of(path) != "glacier"):
        note = notes.note(path)
        if note.conflicts or PurePosixPath(path).stem.casefold() == "changelog":
            continue
        timeline = timeline_of(note)  # it repeats its sources on purpose
        for block in note.blocks():
            if block.start in timeline or (block.entry and _is_inactive(block.entry, today)):
                continue
            targets = links_in(note.prose(block.start, block.end))
            cites = frozenset(names.resolve(target, path) for target in targets)
            day = opening_day(note.masked[block.start])
            for text in _facts(note, block):
                if len(set(content_ids(_DAY.sub("", text)))) >= _MIN_TERMS:
                    found.append(_Statement(path, block.start, block.end, text, day, cites))
    note_counts = Counter(text for text, _ in {(s.text, s.path) for s in found})
    return [statement for statement in found if note_counts[statement.text] < _TEMPLATE_NOTES]


def _is_closed(entry: Entry) -> bool:
    return entry.kind == "task" and entry.fields["status"] != "open"


def _is_inactive(entry: Entry, today: int) -> bool:
    return _is_closed(entry) or 0 < entry.valid_until <= today


def _facts(note: Note, block: Block) -> Iterator[str]:
    """Each sentence of a block, or each fact of an entity behind its name."""
    text = note.prose(block.start, block.end).strip()
    if block.entry and block.entry.kind == "entity":
        lines = [line for line in text.split("\n") if not line.startswith("#")]
        facts = [unlinked(fact).lstrip("-*+ ") for line in lines for fact in split_facts(line)]
        kept = (f for f in facts if f and fold(f.partition(":")[0]) not in ("status", "last"))
        yield from (f"{block.entry.fields['name']}: {fact}"[:_MAX_CHARS] for fact in kept)
    elif not text.startswith("|"):  # a table's rows mean little without their heading
        words = unlinked(split_line(text).text)
        yield from (sentence[:_MAX_CHARS] for sentence in _SENTENCE_END.split(words))


def _likeliest(statements: list[_Statement]) -> list[_Statement]:
    """In a large vault, the pairs that share the most of their rare words. Time stays linear."""
    if len(statements) <= MAX_EMBEDDED:
        return statements
    terms = [set(content_ids(statement.text)) for statement in statements]
    holders = defaultdict(list)
    for number, held in enumerate(terms):
        for term in held:
            holders[term].append(number)
    weights = {term: math.log(len(terms) / len(held)) for term, held in holders.items()}
    totals = [sum(map(weights.__getitem__, held)) for held in terms]
    pairs = []
    for a, held in enumerate(terms):
        rarest = sorted((len(holders[term]), term) for term in held if len(holders[term]) > 1)[:4]
        near = Counter(b for _, term in rarest for b in holders[term][:_HOLDERS] if b != a)
        for b, _ in near.most_common(_NEIGHBOURS):
            if _may_be_duplicates(statements[a], statements[b]):
                shared = sum(map(weights.__getitem__, held & terms[b]))
                pairs.append((-shared / (totals[a] + totals[b] + 1e-9), a, b))
    chosen: set[int] = set()
    for _, a, b in sorted(pairs):
        if len(chosen) < MAX_EMBEDDED - 1:
            chosen |= {a, b}
    return [statements[number] for number in sorted(chosen)]
