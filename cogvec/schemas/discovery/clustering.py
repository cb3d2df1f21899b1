"""Average-link clustering of vectors, block by block, with gates for cohesion and stability.

scikit-learn takes a second to import, so only the steps for large vaults do that.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from cogvec.attention.history import History
from cogvec.recall.calibration import probes_of
from cogvec.schemas.discovery.units import (
    SMALL_VAULT,
    are_duplicates,
    by_own_words,
    has_content,
    untemplated,
)
from cogvec.schemas.members import Member, Unit, centred, normalised
from cogvec.workspace.links import Names, names_in
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.terms import content_ids

MIN_MEMBERS = 3
BLOCK = 2_000  # only vectors of one block are compared in pairs

_JOIN = 0.27  # two groups join while their mean similarity is above this
_MIN_COHESION = 0.2
_LUCK = 0.45  # a few vectors are close by chance more often than many, so they need this / count
# Few vectors hold few chance groups. At these counts, the three above count by these shares.
_COUNTS, _STRICTNESS = (6, 160), (0.62, 1.0)
_MAX_AFFINITY = 0.1  # the most that links and retrievals add to a similarity
_THEMES = 30
_CROWD = 1_000  # texts, from which on their words count fully
_WORDS = 0.45  # the share of words in a similarity, at most
_CROWDING = 0.14  # how much closer neighbours are in a crowd
_RESAMPLES = 8
_MIN_STABILITY = 0.45
_MIN_LOYALTY = 0.5
_TURNS = 2_000
_FULL_AFFINITY = 5  # turns
_HUB = 8  # a note that more units link to says less about each pair


@dataclass(frozen=True)
class Cluster:
    """Positions of vectors, the most typical first."""

    members: Rows
    cohesion: float
    """The mean similarity of its pairs."""
    stability: float
    """Its mean Jaccard overlap with the closest group of each resampling."""


def rough_groups(vectors: Floats) -> Iterator[Rows]:
    """Groups that have passed no gate but size."""
    for block in _blocks(vectors, np.arange(len(vectors))):
        labels = _labels(vectors[block] @ vectors[block].T, _strictness(len(vectors)))
        yield from (block[group] for group in _groups(labels))


def find_clusters(
    vectors: Floats, texts: Sequence[str], affinity: Any, seeds: Rows
) -> Iterator[Cluster]:
    """The clusters that are stable and cohesive. `affinity` is from `link_affinity`.

    A vector's seed decides which resampling omits it, so that new notes do not reshuffle the old.
    """
    strictness = _strictness(len(vectors))
    for block in _blocks(vectors, np.arange(len(vectors))):
        similarity = _similarity(vectors[block], [texts[number] for number in block])
        similarity += _MAX_AFFINITY * (affinity[block] @ affinity[block].T).toarray().clip(max=1)
        trials = np.full((_RESAMPLES, len(block)), -1)
        for number, trial in enumerate(trials):
            kept = np.flatnonzero((seeds[block] >> 2 * number) & 3)
            trial[kept] = _labels(similarity[kept][:, kept], strictness)
        for group in _groups(_labels(similarity, strictness)):
            loyal, stability = _resampled(group, trials)
            if len(loyal) < MIN_MEMBERS or stability < _MIN_STABILITY:
                continue
            # Themes and links help to form a cluster, but its meaning has to hold it together.
            own = vectors[block[loyal]]
            closeness = (own @ own.sum(axis=0) - 1) / (len(own) - 1)
            cohesion = float(closeness.mean())
            if cohesion >= strictness * (_MIN_COHESION + _LUCK / len(own)):
                typical = loyal[np.argsort(-closeness, kind="stable")]
                yield Cluster(block[typical], cohesion, stability)


def _strictness(count: int) -> float:
    return float(np.interp(np.log(max(count, 1)), np.log(_COUNTS), _STRICTNESS))


def _similarity(vectors: Floats, texts: list[str]) -> Floats:
    """Pairwise similarity of meaning and, given enough texts, of themes (words that co-occur).

    Themes tell apart what a general model confuses, such as two programming languages.
    """
    similarity: Floats = vectors @ vectors.T
    if len(texts) <= 4 * _THEMES:
        return similarity
    from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
    from sklearn.utils.extmath import randomized_svd

    counts = CountVectorizer(analyzer=lambda text: content_ids(text) or [0]).fit_transform(texts)
    counts = counts[:, np.bincount(counts.indices) > 1]
    if counts.shape[1] <= _THEMES:
        return similarity
    weights = TfidfTransformer(sublinear_tf=True).fit_transform(counts).astype(np.float32)
    left, strengths, _ = randomized_svd(weights, _THEMES, random_state=0)
    themes = normalised(left * strengths)
    themes = normalised(themes - themes.mean(axis=0)) * themes.any(axis=1, keepdims=True)
    crowd = min(len(texts) / _CROWD, 1)
    similarity += crowd * (_WORDS * (themes @ themes.T - similarity) - _CROWDING)
    return similarity


def _resampled(group: Rows, trials: Rows) -> tuple[Rows, float]:
    """The members that tend to stay together, and the group's stability."""
    stayed, present, overlaps = np.zeros(len(group)), np.zeros(len(group)), []
    for trial in trials:
        labels = trial[group]
        if (count := np.count_nonzero(labels >= 0)) > 1:
            home = np.bincount(labels[labels >= 0]).argmax()
            together = np.count_nonzero(labels == home)
            overlaps.append(together / (count + np.count_nonzero(trial == home) - together))
            stayed += labels == home
            present += labels >= 0
    return group[stayed >= _MIN_LOYALTY * present], float(sum(overlaps) / max(len(overlaps), 1))


def _labels(similarity: Floats, strictness: float) -> Rows:
    if len(similarity) < 2:
        return np.zeros(len(similarity), np.intp)
    tree = linkage(squareform((1 - similarity).clip(0), checks=False), "average")
    labels: Rows = fcluster(tree, 1 - strictness * _JOIN, "distance")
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
    from sklearn.cluster import MiniBatchKMeans

    model = MiniBatchKMeans(2 * len(chosen) // BLOCK, random_state=0, n_init=1)
    with threadpool_limits(1, "openmp"):  # on macOS its threads can crash beside FAISS's OpenMP
        parts = _groups(model.fit_predict(vectors[chosen]), 1)
    if max(map(len, parts)) > 0.95 * len(chosen):  # near duplicates, which no centre divides
        parts = np.array_split(chosen.argsort(), 2)
    for part in parts:
        yield from _blocks(vectors, chosen[part])


def link_affinity(vault: OpenVault, names: Names, units: Sequence[Unit]) -> Any:
    """A sparse matrix with a row for each unit. The product of two rows, from 0 to about 1,
    says how often they are linked to or recalled together.

    Links and turns name whole notes, so the units of a note share its weight.
    """
    paths = [unit.member.path for unit in units]
    sizes, turns = Counter(paths), _turns_by_note(vault)
    targets = [
        {names.resolve(link, path) or path for link in unit.links} - {path}
        for unit, path in zip(units, paths, strict=True)
    ]
    linked = Counter(target for found in targets for target in found)
    columns: dict[str | int, int] = {}
    weights, places, starts = list[float](), list[int](), [0]
    for path, found in zip(paths, targets, strict=True):
        row: dict[str | int, float] = {
            note: (min(1, _HUB / linked[note]) / max(sizes[note], 1)) ** 0.5
            for note in sorted(found | {path})
            if linked[note]
        }
        if sizes[path] <= _HUB and (own := turns.get(path)):
            row.update(dict.fromkeys(own, (max(len(own), _FULL_AFFINITY) * sizes[path]) ** -0.5))
        weights += row.values()
        places += (columns.setdefault(name, len(columns)) for name in row)
        starts.append(len(places))
    return sparse.csr_array((weights, places, starts), (len(units), len(columns) + 1), "float32")


def _turns_by_note(vault: OpenVault) -> dict[str, list[int]]:
    turns = defaultdict(list)
    with closing(History(vault.home)) as history:
        for number, turn in enumerate(islice(history.turns(str(vault.root)), _TURNS)):
            for path in turn.activated:
                turns[path].append(number)
    return turns


def gated_clusters(
    vault: OpenVault, catalog: Catalog, units: Sequence[Unit], vectors: Floats
) -> list[Cluster]:
    """The clusters of `units` that pass the gates, best first. Changes nothing."""
    filled = np.flatnonzero([has_content(unit.member) for unit in units])
    if len(filled) < MIN_MEMBERS:
        return []
    units, vectors = [units[number] for number in filled.tolist()], vectors[filled]
    model, members = vault.embedder, [unit.member for unit in units]
    vectors, kinds = by_own_words(model, units, vectors)
    generic = probes_of(model).vectors.mean(axis=0)
    # Centring hides a template that all notes share, so all of them are a group too.
    groups = [np.arange(len(units)), *rough_groups(centred(vectors, kinds, generic))]
    vectors, texts = untemplated(vectors, members, groups, model)
    with vault.read():
        names = names_in(catalog)
    seeds = np.array([int(member.ref, 16) for member in members])
    affinity = link_affinity(vault, names, units)
    is_young, kept = len(units) <= SMALL_VAULT, []
    for cluster in find_clusters(centred(vectors, kinds, generic), texts, affinity, seeds):
        own = [members[number] for number in cluster.members]
        if _is_spread(own, is_young) and not are_duplicates(own):
            kept.append(replace(cluster, members=filled[cluster.members]))
    return sorted(kept, key=lambda c: -c.cohesion * c.stability * np.log(len(c.members)))


def _is_spread(members: list[Member], is_young: bool) -> bool:
    """Whether they come from several notes or days. A young vault may have only one day's log."""
    if is_young and all(member.scope == "entry" and member.date for member in members):
        return True
    days = {member.date for member in members if member.date}
    return len({member.path for member in members}) > 1 or len(days) > 1
