"""Confidence: the chance that a passage helps with a query.

The ranking cannot say, since it orders nonsense as surely as sense. Every feature here looks only
at the query, the passage and its note. So a confidence does not move with the vault's size or
subject, or with any other hit, and those of two vaults can be compared.
"""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PurePosixPath

import numpy as np

from cogvec.recall.calibration import (
    Calibration,
    Features,
    default_calibration,
    log_odds,
    probability,
    probes_of,
)
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import having
from cogvec.recall.signals import vector
from cogvec.recall.signals.bm25 import Keywords
from cogvec.recall.words import QueryWords
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.formats.markdown.privacy import WITHHELD
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import Term, query_terms

_MAX_TERMS = 48
_TOP_TERMS = 3
_NOTE_LENGTHS = 50, 3_000  # in terms; outside this range, length makes no further difference
_TOPIC_FLOOR = 0.2  # unrelated texts reach this similarity by chance
_UNEMBEDDED = 0.5  # the similarity granted to a passage without a vector that holds every term
_LOOKUP_TERMS = 2  # a query this short is a search for its very words
_BACKING = 0.8  # the similarity that holding every term backs, in a language new to the model
_PROPER_NAME = regex(r"(?<=[\w,] )[A-Z][a-z]+\b")
_LATER_WORD = regex(r"(?<=[\w,] )[^\W\d_]{2,}")
_RARE_NOUN = 0.75
_BOILERPLATE = regex(
    r"(?:^|/)(?:changelog|changes|history|licen[sc]e|notice|authors|contributors|security"
    r"|code.of.conduct)\.\w+$|template",
    re.IGNORECASE,
)


def confidences(query: QueryFeatures, rows: Rows, earlier: Sequence[QueryFeatures] = ()) -> Floats:
    """From 0 to 1 for each passage. `earlier` holds the prompts that the query follows up."""
    calibration = default_calibration().of(query.model)
    features = Match(query, rows, calibration).features(earlier)
    chances = probability(log_odds(features, calibration.confidence))
    return np.maximum(chances, asked_by_day(query, rows))


def asked_by_day(query: QueryFeatures, rows: Rows) -> Floats:
    """A query such as "what did I do yesterday?" wants that day's passages, whatever they say."""
    is_asked = query.timing.is_all & query.timing.covers(query.catalog, rows)
    return is_asked * np.float32(0.9)


class Match:
    """How some passages meet a query, in meaning and term by term."""

    def __init__(self, query: QueryFeatures, rows: Rows, calibration: Calibration) -> None:
        self._query, self._rows = query, rows
        self._calibration, catalog = calibration, query.catalog
        self._paths = [catalog.value("path", row) for row in rows.tolist()]
        self._words = words = query.derive(QueryWords)
        terms = list({term.text: term for term in words.terms}.values())
        rarities = np.array([words.rarity(term, calibration) for term in terms], np.float32)
        self._asked = {term.text for term in terms}
        self._in_prompts, in_text = rarities.reshape(-1, 2).T
        self._specificity = math.log1p(float((in_text**2).sum()))

        rarest = np.argsort(-in_text, kind="stable")[:_MAX_TERMS]
        self._terms = [terms[place] for place in rarest]
        self._weights = in_text[rarest] ** 2
        self._unusual = np.minimum(in_text, self._in_prompts)[rarest] ** 2
        # A term in the note's path or frontmatter counts for each of its passages.
        cards = catalog.note_of[rows]
        self._in_passage: Mask = np.logical_or(*self._held(np.stack([rows, cards])))
        self._in_note, self._lengths = self._in_passage.copy(), catalog.lengths[rows]
        body = catalog.derive(_body_rows)
        notes = np.unique(cards[body[rows]])
        within = catalog.rows_of(catalog.note_starts().searchsorted(notes))
        held = self._held(within := within[body[within]])
        for card in notes.tolist():
            span = catalog.notes[catalog.value("path", card)]
            own = body[rows] & (cards == card)
            self._in_note[own] |= held[catalog.note_of[within] == card].any(axis=0)
            self._lengths[own] = catalog.lengths[span.start : span.stop].sum()

    def features(self, earlier: Sequence[QueryFeatures] = ()) -> Features:
        """The inputs of the confidence model."""
        coverage = self._in_note @ self._weights / max(float(self._weights.sum()), 1e-6)
        missing = np.sort(~self._in_note * self._weights)[:, -_TOP_TERMS:].sum(axis=1)
        similarity = self._similarity(self._query)
        similarity = np.where(similarity, self._credible(similarity), _UNEMBEDDED * coverage)
        topic = np.max([np.zeros_like(similarity), *map(self._similarity, earlier)], axis=0)
        exact = self._in_passage.all(axis=1) * self._unusual.max(initial=0)
        return {
            "similarity": similarity,
            "topic": np.maximum(self._credible(topic) - _TOPIC_FLOOR, 0),
            "follow_up": float(bool(earlier)),
            "coverage": coverage,
            "missing_terms": missing,
            "missing_names": 1 - self._names_held() if self._names() else 0.0,
            "exact": exact,
            "lookup": exact * (len(self._terms) <= _LOOKUP_TERMS),
            "named": np.array(list(map(self._named, self._paths)), np.float32),
            "note_length": np.log(np.clip(self._lengths, *_NOTE_LENGTHS)),
            "boilerplate": np.array([bool(_BOILERPLATE.search(p)) for p in self._paths], "f"),
            "unusual_prompt": float(self._in_prompts.mean()) if self._terms else 0.0,
            "specific_prompt": self._specificity,
            "bias": 1.0,
        }

    def holds_names(self) -> Mask:
        """Whether the query has proper names, and a passage's note holds them all."""
        held: Mask = self._names_held() == 1
        return held

    def _held(self, rows: Rows) -> Mask:
        """For each row and each term, whether the row holds the term."""
        holds = self._query.derive(Keywords).holds
        held = np.array([holds(term.id, rows) for term in self._terms], bool)
        return np.moveaxis(held.reshape(len(self._terms), *rows.shape), 0, -1)

    def _credible(self, similarity: Floats) -> Floats:
        """To an English model all text in another language is alike, so words must back it."""
        if not self._query.has_vector or probes_of(self._query.model).is_multilingual:
            return similarity
        if not (self._terms and self._words.is_foreign):
            return similarity
        # Single characters and particles are in any text.
        is_telling = np.array([len(term.text.encode()) > 4 for term in self._terms], bool)
        shared = self._in_passage[:, is_telling | ~is_telling.any()].mean(axis=1)
        backed: Floats = np.minimum(similarity, _BACKING * np.sqrt(shared))
        return backed

    def _similarity(self, prompt: QueryFeatures) -> Floats:
        """The cosine, from 0 for unrelated texts to 1 in any model. Exactly 0 without a vector."""
        if not prompt.has_vector:
            return np.zeros(len(self._rows), np.float32)
        cosines, floor = vector.cosines(prompt, self._rows), probes_of(prompt.model).baseline
        return np.where(cosines, (cosines - floor) / (1 - floor), 0).astype(np.float32)

    def _names(self) -> list[int]:
        """The places, among the terms, of the query's proper names."""
        text, language = self._words.text, self._query.catalog.language
        if language.is_english:
            names, least = _PROPER_NAME.findall(text), 0.0
        else:
            names = [word for word in _LATER_WORD.findall(text) if word.istitle()]
            least = _RARE_NOUN if language.code == "de" else 0.0  # where every noun has a capital
        stems = {name.text for name in query_terms(" ".join(names)) if not name.is_stop_word}
        terms = enumerate(self._terms)
        return [n for n, term in terms if term.text in stems and self._weights[n] >= least**2]

    def _names_held(self) -> Floats:
        names = self._names()
        share: Floats = self._in_note[:, names].sum(axis=1, dtype=np.float32) / max(len(names), 1)
        return share

    def _named(self, path: str) -> float:
        """How much of a note's file name the query says."""
        weights = {t.text: self._calibration.rarity(t.text).in_text ** 2 for t in _name_terms(path)}
        said = sum(weight for term, weight in weights.items() if term in self._asked)
        return said / (sum(weights.values()) + 0.1)


def _body_rows(catalog: Catalog) -> Mask:
    """The rows that speak for their whole note.

    An entry, a section of another day, and withheld or expiring text each stand alone.
    """
    body = having(catalog, "kind", "text".__eq__) & ~having(catalog, "fields", WITHHELD.__eq__)
    for column in (catalog.numbers["first_day"], catalog.numbers["valid_until"]):
        body &= column == column[catalog.note_of]
    return body


@lru_cache(maxsize=4_096)
def _name_terms(path: str) -> list[Term]:
    words = re.sub(r"[\W\d_]+", " ", PurePosixPath(path).stem)
    return query_terms(words)
