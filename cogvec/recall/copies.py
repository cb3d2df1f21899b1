"""Which passages say the same, so that they can take one place among the hits."""

import re
from collections import Counter
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cogvec.recall.calibration import probes_of
from cogvec.recall.features import QueryFeatures
from cogvec.recall.signals.bm25 import Keywords
from cogvec.recall.statements import Statement, statements_in
from cogvec_indexer.catalog.postings import Rows, run_starts
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.chunking import PASSAGE, SECTION
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import content_ids
from cogvec_indexer.text import words as words_in

SERIES = 8  # this many passages of one pattern are a series, such as standup notes

_UNDATED_SERIES = 20  # the pages of a reference follow one pattern too, and each says its own
_NEAR_COPY, _NEAR_PATTERN = 0.8, 0.62  # similarity, from 0 for unrelated texts to 1
_COPY, _PATTERN = 0.75, 0.4  # shares of two passages' words that both have
_COPY_TOKENS, _PATTERN_TOKENS = 0.4, 0.33  # with fewer tokens in common, those are not reached
_WHOLE_COPY = 0.9  # the share of tokens, for two notes or sections
_BESIDE_QUERY = 0.25  # the same share without the query's words, which every match has
_MAX_EDITS = 3  # words; a long passage with more of its own may say something else
_AS_GOOD = 1.0  # in score
_MAX_TERMS = 64
_VERY_OFTEN = 40
_DETERMINERS = frozenset("a an the my our your".split())
_NUMBERED = regex(r"\b[^\W\d]+\d\w*")  # web1, p99
_NEGATION = regex(r"\b(?:not|no|never)\b|n't", re.IGNORECASE)


def find_copies(
    query: QueryFeatures, rows: Rows, scores: Floats, count: int, level: int
) -> dict[int, Rows]:
    """For the passages that take the first `count` places, the places of their copies.

    `rows` has the best first. A passage with a word of the query that another lacks is no copy of
    it, nor is one that ends on another day. Where the hits are notes or sections, by `level`, those
    must be alike as wholes.
    """
    catalog, floor = query.catalog, probes_of(query.model).baseline if query.has_vector else 0
    vectors, ends = catalog.vectors.get(rows), catalog.numbers["valid_until"][rows]
    starts = catalog.numbers["valid_from"][rows]
    is_free, found = np.ones(len(rows), bool), dict[int, Rows]()
    homes = np.full(len(rows), -1)  # for each copy, the place of what stands for it
    held, cosines, suspects = None, vectors[:count] @ vectors.T, _suspects(catalog, rows)
    for place in range(len(rows)):
        if not is_free[place]:
            continue
        if (count := count - 1) < 0:
            break
        is_free[place] = False
        if not suspects[place].any():
            continue
        own = cosines[place] if place < len(cosines) else vectors @ vectors[place]
        similarity = (own - floor) / (1 - floor)
        if np.count_nonzero(is_near := similarity >= _NEAR_PATTERN) < SERIES:
            is_near = similarity >= _NEAR_COPY
        is_near &= suspects[place]
        if not (is_near & is_free).any():
            continue
        near = np.flatnonzero(is_near & (ends == ends[place]) & (starts == starts[place]))
        alike = near[_alike(query, rows[place], rows[near], level)]
        met, alike = alike[~is_free[alike]], alike[is_free[alike]]
        if len(alike) or len(met) >= SERIES:
            held = _query_terms_in(query, rows) if held is None else held
            group = np.append(place, alike[(held[alike] <= held[place]).all(axis=1)])
            is_free[group] = False
            # The passages of a series need not all be like its first.
            counts = np.bincount(homes[met] + 1, minlength=len(rows) + 1)[1:]
            series = (first for first in found if counts[first] >= SERIES)
            home = next((first for first in series if (held[place] <= held[first]).all()), None)
            if home is not None and not query.timing.covers(catalog, rows[group]).any():
                found[home], homes[group] = np.append(found[home], group), home
                continue
            is_equal = (held[group] == held[place]).all(axis=1)
            equals = group[is_equal & (scores[group] >= scores[place] - _AS_GOOD)].tolist()
            original = min(equals, key=lambda each: _precedence(catalog, int(rows[each])))
            found[original] = group[group != original]
            homes[found[original]] = original
    return found


def _suspects(catalog: Catalog, rows: Rows) -> Mask:
    """For each pair of passages, whether they share enough tokens to be copies, or of a series.

    Tokens are stored, so this spares most passages from being read.
    """
    order = np.argsort(rows)
    tokens, sizes = catalog.tokens(rows[order])
    owners, is_shared = np.repeat(order, sizes), np.bincount(tokens) > 1
    held = np.zeros((len(rows), np.count_nonzero(is_shared)), np.float32)
    held[owners[is_shared[tokens]], is_shared.cumsum()[tokens[is_shared[tokens]]] - 1] = 1
    both, lengths = held @ held.T, np.bincount(owners, minlength=len(rows)).astype(np.float32)
    np.fill_diagonal(both, 0)
    shares = both / np.maximum(lengths + lengths[:, None] - both, 1)
    is_series = (shares >= _PATTERN_TOKENS).sum(axis=1, keepdims=True) + 1 >= SERIES
    suspects: Mask = shares >= np.where(is_series, _PATTERN_TOKENS, _COPY_TOKENS)
    return suspects


def surplus_copies(catalog: Catalog, allowed: Mask) -> Rows:
    """Of each text that a vault repeats very often, the allowed rows after the first few."""
    surplus = []
    for rows, starts in catalog.derive_parts(_repeated):
        before = np.append(0, allowed[rows].cumsum())
        firsts = np.repeat(before[starts], np.diff(starts, append=len(rows)))
        surplus.append(rows[allowed[rows] & (before[:-1] - firsts >= SERIES)])
    return np.concatenate(surplus)


def _repeated(table: pa.Table, first: int) -> tuple[Rows, Rows]:
    """The rows whose text is repeated very often, by text, and where each text's rows start."""
    parts = pc.dictionary_encode(table["text"]).chunks
    codes = np.concatenate([np.zeros(0, np.int32), *(part.indices.to_numpy() for part in parts)])
    rows = np.flatnonzero(table["level"].to_numpy() == PASSAGE)
    rows = rows[np.bincount(codes[rows])[codes[rows]] >= _VERY_OFTEN]
    rows = rows[np.argsort(codes[rows], kind="stable")]
    return first + rows, run_starts(codes[rows])


def _alike(query: QueryFeatures, row: int, others: Rows, level: int) -> list[int]:
    """The places of those that repeat a passage, or that make a series with it."""
    catalog, known = query.catalog, query.derive(_words_by_row)
    for each in {int(row), *others.tolist()} - known.keys():
        known[each] = _words(catalog.value("heading", each), catalog.value("text", each))
    own, words = known[int(row)], [known[other] for other in others.tolist()]
    shares = np.array([_share(own, each) for each in words])
    is_alike, asked = shares >= _PATTERN, query.derive(Keywords).holders.keys()
    for n in np.flatnonzero(is_alike & (shares < _COPY)).tolist():
        is_alike[n] = _share(own.difference(asked), words[n].difference(asked)) >= _BESIDE_QUERY
    needed = SERIES if catalog.numbers["first_day"][row] else _UNDATED_SERIES
    if np.count_nonzero(is_alike) + 1 >= needed:
        is_asked_for = query.timing.covers(catalog, others)
        return np.flatnonzero(is_alike & ~is_asked_for).tolist()
    # Within a note, a repeat is meant.
    is_close = (shares >= _COPY) & (catalog.note_of[others] != catalog.note_of[row])
    close = np.flatnonzero(is_close & ~query.timing.covers(catalog, others)).tolist()
    close = [n for n in close if len(own ^ words[n]) <= _MAX_EDITS]
    text, whole = partial(catalog.value, "text"), partial(_tokens_around, catalog, level)
    if level != PASSAGE:
        close = [n for n in close if _share(whole(row), whole(others[n])) >= _WHOLE_COPY]
    return [n for n in close if _agree(text(others[n]), text(row))]


def _tokens_around(catalog: Catalog, level: int, row: int) -> frozenset[int]:
    """Those of a passage's note or section."""
    rows = np.array(catalog.notes[catalog.value("path", row)])
    if level == SECTION:
        rows = rows[catalog.section_of[rows] == catalog.section_of[row]]
    return frozenset(catalog.tokens(rows[catalog.at(PASSAGE)[rows]])[0].tolist())


def _share(one: frozenset[int], other: frozenset[int]) -> float:
    both = len(one & other)
    return both / (len(one) + len(other) - both or 1)


def _words_by_row(_: QueryFeatures) -> dict[int, frozenset[int]]:
    return {}


@lru_cache(maxsize=4_000)
def _words(heading: str, text: str) -> frozenset[int]:
    return frozenset(content_ids(re.sub(r"\d+", " ", f"{heading} {text}")))


def _agree(one: str, other: str) -> bool:
    """A near copy may add words. One that replaces a word, as "on" by "off", says another thing."""
    (facts, words), (other_facts, other_words) = _facts(one), _facts(other)
    return facts == other_facts and (words <= other_words or other_words <= words)


@lru_cache(maxsize=1_000)
def _facts(passage: str) -> tuple[object, Counter[str]]:
    """Its numbers, days, names and negations, which a near copy must keep, and its words."""
    text = " ".join(each.text for each in statements_in(passage))
    numbered = set(_NUMBERED.findall(text.casefold()))
    words = Counter(word for word in words_in(text) if word not in _DETERMINERS)
    return (Statement(text).values, numbered, len(_NEGATION.findall(text))), words


def _query_terms_in(query: QueryFeatures, rows: Rows) -> Mask:
    """For each passage and term, whether it or its note's name holds the term."""
    keywords, places = query.derive(Keywords), np.stack([rows, query.catalog.note_of[rows]])
    held = [keywords.holds(term, places).any(axis=0) for term in [*keywords.holders][:_MAX_TERMS]]
    return np.array(held, bool).reshape(len(held), len(rows)).T


def _precedence(catalog: Catalog, row: int) -> tuple[bool, int, int, str]:
    """The latest goes first. Else the shortest name does, since a copy's adds to the original's."""
    path = catalog.value("path", row)
    is_named_copy = bool(re.search(r"\bcopy\b|conflict|backup|\bbak\b", path, re.IGNORECASE))
    return is_named_copy, -int(catalog.numbers["last_day"][row]), len(path), path
