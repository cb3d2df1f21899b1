"""What the earlier prompts of a session say about a passage."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from cogvec.recall.features import QueryFeatures
from cogvec.recall.signals import bm25, vector
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.patterns import regex

_CARRY = 0.5  # of a prompt's scores, each turn
_CARRIED_WORDS = 3.0
_ON_TOPIC = 0.6
# The lead that a passage on another topic needs, as a rule and for a self-contained query.
_NEW_TOPIC_LEAD, _SELF_CONTAINED_LEAD = 5.5, 3.0
_MIN_TERMS = 2
_REFERS_BACK = regex(
    r"\b(?:it|its|this|that|these|those|they|them|their|he|him|his|she|her|one|ones|same|else|too"
    r"|also|other|again)\b|^\W*(?:and|but|so|or|what about|how about)\b",
    re.IGNORECASE,
)


def carried(earlier: Sequence[QueryFeatures], rows: Rows, weights: Mapping[str, float]) -> Floats:
    """The earlier prompts' scores, fading by the turn. This beats joining them into the query."""
    total = np.zeros(len(rows), np.float32)
    for prompt in earlier:
        for name, level in vector.LEVELS.items():
            if weights.get(name):
                total += weights[name] * vector.z_scores(level, prompt, rows)
        for name, signal in (
            ("passage_words", bm25.passage_words),
            ("note_words", bm25.note_words),
        ):
            if weights.get(name) and (scores := signal(prompt, rows)).any():
                total += _CARRIED_WORDS * scores / scores.max()
        total *= _CARRY
    return total


def continuity(own: Floats, carried: Floats, is_new_subject: bool) -> float:
    """Near 1 for a follow-up, and near 0 for a query that fits another topic far better."""
    on_topic = carried >= carried.max() * _ON_TOPIC
    lead = own.max() - own[on_topic].max(initial=own.min())
    needed = _SELF_CONTAINED_LEAD if is_new_subject else _NEW_TOPIC_LEAD
    return float(1 + np.tanh(needed - lead)) / 2


def is_self_contained(query: QueryFeatures, earlier: Sequence[QueryFeatures]) -> bool:
    """Whether it has a subject of its own: a few terms, all new, and no word that refers back."""
    terms = query.derive(bm25.Keywords).holders.keys()
    is_new = all(terms.isdisjoint(prompt.derive(bm25.Keywords).holders) for prompt in earlier)
    return is_new and len(terms) >= _MIN_TERMS and not _REFERS_BACK.search(query.text)
