"""Rows as hits: their citations, and their text cut to a number of characters."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from itertools import islice
from typing import NamedTuple

import numpy as np

from cogvec.recall.hits import Hit, citation
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import PASSAGE, Chunk
from cogvec_indexer.formats.markdown.inline import plain
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.patterns import regex
from cogvec_indexer.reading import locator_of
from cogvec_indexer.terms import content_ids, query_terms, term_ids
from cogvec_indexer.text import sentences

REF = regex("[0-9a-f]{10}")

_PREFIX = 4  # how much of a place's REF follows from its first line alone
_LOOKED_UP = 4  # terms, in the search for the same text
_MAX_COMPARED = 50


class Place(NamedTuple):
    """Where some text stands."""

    path: str
    heading: str
    line: int


def ref_of(text: str) -> str:
    """The short id of some content. Moving it, or changing its case or spacing, keeps the id."""
    return _hash(folded(text))


def folded(text: str) -> str:
    """`text` without differences of case and spacing."""
    return " ".join(text.casefold().split())


def place_refs(text: str, place: Place) -> list[str]:
    """The REFs of text in its note, under its heading, and on its line."""
    prefix, words = ref_of(text.partition("\n")[0])[:_PREFIX], folded(text)
    return [prefix + _hash(repr((words, *place[:n])))[_PREFIX:] for n in (1, 2, 3)]


def may_open_place(line: str, ref: str) -> bool:
    """Whether `ref` can be one of the `place_refs` of text that starts with this line."""
    return ref_of(line)[:_PREFIX] == ref[:_PREFIX]


def distinct_ref(text: str, place: Place, others: Iterable[Place]) -> str:
    """The most lasting REF that tells `place` from the `others` that hold the same text."""
    rivals = [other for other in others if other.path == place.path and other != place]
    in_note, under_heading, on_line = place_refs(text, place)
    if any(other.heading == place.heading for other in rivals):
        return on_line
    return under_heading if rivals else in_note


def ref_in(catalog: Catalog, chunk: Chunk) -> str:
    """The REF of a row. It tells the place too if the vault holds the same text elsewhere."""
    if chunk.level != PASSAGE:
        return ref_of(chunk.text)
    place, rows = Place(chunk.path, chunk.heading, chunk.start_line), _rows_like(catalog, chunk)
    if is_common := len(rows) > _MAX_COMPARED:
        own = catalog.notes[chunk.path]
        rows = [row for row in rows if row in own]
    others = {other for row in rows for other in _places_of(chunk.text, catalog, row)} - {place}
    return distinct_ref(chunk.text, place, others) if others or is_common else ref_of(chunk.text)


def place_of(catalog: Catalog, row: int) -> str:
    """`path:line`, or a document with its page or cell. A heading may be withheld from an agent."""
    path, line = catalog.value("path", row), catalog.value("start_line", row)
    if (unit := format_of(path).cited_by) == "line":
        return f"{path}:{line}"
    return path if unit == "heading" else citation(path, line, line, locator_of(catalog.chunk(row)))


def line_offsets(text: str, passage: str) -> list[int]:
    """The lines of a passage, from 0, at which all the lines of `text` start."""
    wanted, lines = ([folded(line) for line in part.split("\n")] for part in (text, passage))
    return [n for n in range(len(lines)) if lines[n : n + len(wanted)] == wanted]


def _rows_like(catalog: Catalog, chunk: Chunk) -> list[int]:
    """The passages that share its longest words, which tend to be the rarest, if any other does."""
    words = sorted(set(plain(chunk.visible).split()), key=lambda word: (-len(word), word))
    terms = (ids[0] for word in words if (ids := content_ids(word.casefold())))
    is_like = catalog.at(PASSAGE)
    for term in islice(terms, _LOOKED_UP):
        holders = catalog.holders(term)[0]
        if len(rows := holders[is_like[holders]]) < 2:
            return []  # only the passage itself
        is_like = np.zeros_like(is_like)
        is_like[rows] = True
    alike: list[int] = np.flatnonzero(is_like).tolist()
    return alike


def _places_of(text: str, catalog: Catalog, row: int) -> list[Place]:
    passage = catalog.value("text", row)
    offsets = [0] if folded(passage) == folded(text) else line_offsets(text, passage)
    path, heading, line = (catalog.value(name, row) for name in ("path", "heading", "start_line"))
    return [Place(path, heading, line + offset) for offset in offsets]


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode("utf-8", "replace"), digest_size=5).hexdigest()


def status_of(chunk: Chunk, day: int) -> str:
    """Whether a chunk holds on a day, and if not, why."""
    if 0 < chunk.valid_until <= day:
        is_marked = any(field.startswith("superseded=") for field in chunk.fields)
        return "superseded" if chunk.superseded or is_marked else "expired"
    return "upcoming" if chunk.valid_from > day else "current"


def to_hit(
    chunk: Chunk, day: int, signals: dict[str, float], confidence: float, ref: str = ""
) -> Hit:
    """The hit for a chunk, whose score is the sum of `signals`. A passage's `ref` is `ref_in`."""
    return Hit(
        chunk.path,
        chunk.start_line,
        chunk.end_line,
        chunk.heading,
        chunk.text,
        score=sum(signals.values()),
        confidence=min(max(confidence, 0.0), 1.0),
        ref=ref or ref_of(chunk.text),
        level=chunk.level,
        kind=chunk.kind,
        status=status_of(chunk, day),
        date=date.fromordinal(chunk.first_day).isoformat() if chunk.first_day else None,
        domain=chunk.domain,
        tier=chunk.tier,
        tags=chunk.tags,
        signals=signals,
        locator=locator_of(chunk),
        until=date.fromordinal(end - 1).isoformat() if (end := chunk.valid_until) > 1 else None,
    )


def within_budget(hits: list[Hit], query: str, budget: int) -> list[Hit]:
    """The leading hits that fit. The first that does not is trimmed to the lines that matter."""
    kept: list[Hit] = []
    for hit in hits:
        if len(hit.text) > budget:
            last = _best_lines(hit, query, budget)
            if len(last.text) > budget:  # a part of a line is better than nothing, and no more
                return kept or [replace(last, text=_best_part(last.text, query, budget))]
            return [*kept, last]
        kept.append(hit)
        budget -= len(hit.text)
    return kept


def _best_part(line: str, query: str, budget: int) -> str:
    """From the sentence with most words of the query on."""
    best = max(sentences(line), key=lambda sentence: _matches(sentence, query))
    return line[min(line.index(best), len(line) - budget) :].lstrip()[:budget]


def _matches(text: str, query: str) -> int:
    return len({term.id for term in query_terms(query)}.intersection(term_ids(text)))


def _best_lines(hit: Hit, query: str, budget: int) -> Hit:
    """The line with most words of the query, and as many around it as fit."""
    if hit.level != PASSAGE:
        return hit
    lines = hit.text.split("\n")
    start = max(range(len(lines)), key=lambda n: _matches(lines[n], query))
    stop = start + 1
    while stop < len(lines) and len("\n".join(lines[start : stop + 1])) <= budget:
        stop += 1
    while start and len("\n".join(lines[start - 1 : stop])) <= budget:
        start -= 1
    first, text = hit.start_line + start, "\n".join(lines[start:stop])
    return replace(hit, start_line=first, end_line=first + stop - start - 1, text=text)
