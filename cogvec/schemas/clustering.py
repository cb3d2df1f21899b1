"""Average-link clustering of vectors, block by block, with gates for cohesion and stability."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.cluster import AgglomerativeClustering, MiniBatchKMeans

from cogvec.schemas.members import normalised
from cogvec_indexer.postings import Rows
from cogvec_indexer.vectors import Floats

MIN_MEMBERS = 3
BLOCK = 2_000  # only vectors of one block are compared in pairs

_JOIN = 0.25  # two groups join while their mean similarity is above this
_LUCK = 0.25  # a few vectors are close by chance more often than many, so they need this / count
_TIE = 0.1  # the most that links and retrievals add to a similarity
_PRIOR = 20  # how many vectors it takes before their own mean counts for half of the centre
_RESAMPLES = 8
_MIN_STABILITY = 0.5
_MIN_LOYALTY = 0.5


@dataclass(frozen=True)
class Cluster:
    """Positions of vectors, the most typical first."""

    members: Rows
    cohesion: float
    """The mean similarity of its pairs."""
    stability: float
    """Its mean Jaccard overlap with the closest group of each resampling."""


def centred(vectors: Floats, generic: Floats) -> Floats:
    """Without what all of them share, which also puts every model on one scale.

    A few notes on one topic would lose just that topic, so they lean on the `generic` mean.
    """
    return normalised(vectors - (vectors.sum(axis=0) + _PRIOR * generic) / (len(vectors) + _PRIOR))


def rough_groups(vectors: Floats) -> Iterator[Rows]:
    """Groups that have passed no gate but size."""
    for block in _blocks(vectors, np.arange(len(vectors))):
        yield from (block[group] for group in _groups(_labels(vectors[block] @ vectors[block].T)))


def find_clusters(vectors: Floats, ties: Any, seeds: Rows) -> Iterator[Cluster]:
    """`ties` is sparse, and the product of two of its rows says how tied they are.

    A vector's seed decides which resampling omits it, so that new notes do not reshuffle the old.
    """
    for block in _blocks(vectors, np.arange(len(vectors))):
        similarity = vectors[block] @ vectors[block].T
        similarity += _TIE * (ties[block] @ ties[block].T).toarray().clip(max=1)
        trials = np.full((_RESAMPLES, len(block)), -1)
        for number, trial in enumerate(trials):
            kept = np.flatnonzero((seeds[block] >> 2 * number) & 3)
            trial[kept] = _labels(similarity[kept][:, kept])
        for group in _groups(_labels(similarity)):
            if cluster := _gated(group, similarity, trials):
                yield Cluster(block[cluster.members], cluster.cohesion, cluster.stability)


def _gated(group: Rows, similarity: Floats, trials: Rows) -> Cluster | None:
    """The members that stay together under resampling, if they are enough and close enough."""
    stayed, overlaps = np.zeros(len(group)), []
    present = np.zeros(len(group))
    for trial in trials:
        labels = trial[group]
        if np.count_nonzero(labels >= 0) > 1:
            home = np.bincount(labels[labels >= 0]).argmax()
            together = np.count_nonzero(labels == home)
            either = np.count_nonzero(labels >= 0) + np.count_nonzero(trial == home) - together
            overlaps.append(together / either)
            stayed += labels == home
            present += labels >= 0
    group = group[stayed >= _MIN_LOYALTY * present]
    if len(group) < MIN_MEMBERS or not overlaps:
        return None
    pairs = similarity[np.ix_(group, group)].clip(max=1)
    closeness = (pairs.sum(axis=1) - pairs.diagonal()) / (len(group) - 1)
    cohesion, stability = float(closeness.mean()), float(np.mean(overlaps))
    if cohesion < _JOIN + _LUCK / len(group) or stability < _MIN_STABILITY:
        return None
    return Cluster(group[np.argsort(-closeness, kind="stable")], cohesion, stability)


def _labels(similarity: Floats) -> Rows:
    if len(similarity) < 2:
        return np.zeros(len(similarity), np.intp)
    model = AgglomerativeClustering(
        None, metric="precomputed", linkage="average", distance_threshold=1 - _JOIN
    )
    labels: Rows = model.fit_predict((1 - similarity).clip(0))
    return labels


def _groups(labels: Rows, smallest: int = MIN_MEMBERS) -> list[Rows]:
    order = np.argsort(labels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)
    return [group for group in groups if len(group) >= smallest]


def _blocks(vectors: Floats, chosen: Rows) -> Iterator[Rows]:
    """Neighbourhoods of at most `BLOCK` vectors."""
    if len(chosen) <= BLOCK:
        yield chosen
        return
    model = MiniBatchKMeans(2 * len(chosen) // BLOCK, random_state=0, n_init=1)
    parts = _groups(model.fit_predict(vectors[chosen]), 1)
    if max(map(len, parts)) > 0.95 * len(chosen):  # near copies, which no centre divides
        parts = np.array_split(chosen.argsort(), 2)
    for part in parts:
        yield from _blocks(vectors, chosen[part])
