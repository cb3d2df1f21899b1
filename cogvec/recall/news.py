"""Comparing two statements: whether they share a subject, and whether the later is news of it.

Each is a logistic model. This refits `news.json`:
`python -m cogvec_eval.updates examples/updates/tuning.tsv --fit`.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import chain
from pathlib import Path

import numpy as np

from cogvec.recall.calibration import default_calibration
from cogvec.recall.statements import STEM, Statement
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.terms import Term, terms_of
from cogvec_models import Embedder

WEIGHTS_FILE = Path(__file__).with_suffix(".json")

_SAME_STEM = 0.8  # the likeness of two words that begin alike
_USUAL_LIKENESS = 0.35  # of a word to the closest in another statement
_MAX_WORDS = 60

Features = dict[str, float]


@dataclass(frozen=True)
class Weights:
    """Those of both models."""

    subject: Mapping[str, float]
    news: Mapping[str, float]
    directions: Mapping[str, list[float]]
    """From remarks towards news among a model's token vectors. It speaks for unknown words."""


@cache
def shipped_weights() -> Weights:
    """The ones that ship with cogvec."""
    return Weights(**json.loads(WEIGHTS_FILE.read_bytes()))


def chance(features: Features, weights: Mapping[str, float], odds: float = 0) -> float:
    """What a logistic model makes of some features, on top of some log odds."""
    odds += weights["(bias)"] + sum(weights.get(name, 0) * x for name, x in features.items())
    return (1 + math.tanh(odds / 2)) / 2


@dataclass(frozen=True)
class Comparison:
    """An earlier and a later statement, where `asked` says what they should be about."""

    model: Embedder
    asked: Statement
    old: Statement
    new: Statement

    def shared(self) -> float:
        """The rarity of the two most telling words of the subject that the later has, or nearly."""
        subject = _words(self.model, f"{self.asked.text} {self.old.text}")
        return float(np.sort(subject.met_by(self._new) * subject.rarities)[-2:].sum())

    @cached_property
    def news(self) -> float:
        """The chance that the later states what now holds, and is no passing remark."""
        weights = shipped_weights()
        direction = weights.directions.get(Path(self.model.name).name, ())
        gist = self.gist()
        odds = float(gist @ np.array(direction)) if len(direction) == len(gist) else 0
        return chance(self.wording(), weights.news, odds)

    def wording(self) -> Features:
        """How the later is put, and whether it gives another value of the earlier's kind."""
        old, new, known = self.old, self.new, self.asked.terms | self.old.terms
        kinds = {kind for kind, found in old.values.items() if found and new.values[kind] - found}
        before = _words(self.model, old.text)
        answer = before.met_by(self._new)[~before.among(self.asked.terms)]
        signs = new.cues(known) | {
            "other_value": float(bool(kinds - {"name"})),
            "other_name": float("name" in kinds),
            "names_old": float(bool((old.terms - self.asked.terms) & new.terms)),
            "like_old": 3 * (float(answer.mean()) - _USUAL_LIKENESS) if len(answer) else 0,
            "rare": float(self._new.rarities[~self._new.among(known)].max(initial=0)),
        }
        return dict.fromkeys(new.patterns(known), 1.0) | {f"({n})": x for n, x in signs.items()}

    def gist(self) -> Floats:
        """The mean token vector of the later's words beside the subject."""
        return _vectors(self.model, [self.new.beside(self.asked.terms | self.old.terms)]).ravel()

    @cached_property
    def _new(self) -> "_Words":
        return _words(self.model, self.new.text)


@dataclass(frozen=True)
class _Words:
    """The content words of a text."""

    terms: list[Term]
    rarities: Floats
    vectors: Floats

    def met_by(self, other: "_Words") -> Floats:
        """For each word, from 0 to 1, how like it the closest word of another text is."""
        texts = {term.text for term in other.terms}
        stems = {text[:STEM] for text in texts}
        same = [t.text in texts or _SAME_STEM * (t.text[:STEM] in stems) for t in self.terms]
        alike = (self.vectors @ other.vectors.T).max(axis=1, initial=0)
        met: Floats = np.maximum(alike, np.array(same, np.float32))
        return met

    def among(self, known: frozenset[int]) -> Mask:
        """Which are of the `known` terms."""
        return np.array([term.id in known for term in self.terms], bool)


@lru_cache(maxsize=500)
def _words(model: Embedder, text: str) -> _Words:
    words = re.findall(r"\w+", text)[:_MAX_WORDS]
    found = {term: word for word in words for term in terms_of(word)[:1] if not term.is_stop_word}
    rarities = [default_calibration().rarity(term.text).in_text for term in found]
    return _Words([*found], np.array(rarities, np.float32), _vectors(model, [*found.values()]))


def _vectors(model: Embedder, texts: list[str]) -> Floats:
    """A unit vector for each text, from its tokens'. It is empty if the model gives none."""
    if not (lexicon := model.lexicon):
        return np.zeros((len(texts), 0), np.float32)
    tokens = lexicon.tokens(texts)
    table = lexicon.vectors(np.array([*chain(*tokens)], np.intp))
    sums = np.eye(len(texts), dtype=np.float32).repeat([*map(len, tokens)], axis=1) @ table
    units: Floats = sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
    return units
