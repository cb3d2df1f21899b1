"""Finding the clusters of notes that may deserve a rule."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from cogvec.core import Core, clear_errors
from cogvec.editing import writing
from cogvec.links import Names
from cogvec.recall.cite import ref_of
from cogvec.recall.probes import probe_vectors
from cogvec.schemas.ledger import KEPT_SECONDS, Ledger, Record
from cogvec.schemas.members import Member, Unit, read_units
from cogvec.schemas.naming import Vocabulary, suggest_name
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.vectors import Floats

if TYPE_CHECKING:
    from cogvec.schemas.clustering import Cluster

_NEW_EVIDENCE = 3  # further members that bring a rejected cluster back


@dataclass(frozen=True)
class Candidate:
    """A cluster that passed every gate."""

    id: str
    name: str
    terms: list[str]
    members: list[Member]
    """The most typical first."""
    cohesion: float
    stability: float
    command: str
    """Makes it a draft schema."""


@clear_errors()
def find_candidates(core: Core) -> list[Candidate]:
    """Cluster the vault afresh. The best candidates come first."""
    core.catch_up()
    catalog, units, vectors = read_units(core.indexer)
    clusters = gated_clusters(core, catalog, units, vectors)
    vocabulary, names = Vocabulary(units), set[str]()
    groups = [[units[number] for number in cluster.members] for cluster in clusters]
    terms = [vocabulary.distinctive(group) for group in groups]
    candidates = []
    with writing(core), closing(Ledger(core.home, core.root)) as ledger:
        now = time.time()
        kept = [r for r in ledger.records() if r.rejected_size or r.seen > now - KEPT_SECONDS]
        earlier = [replace(record, name="", terms=[]) for record in kept]
        records = list(_identified(groups, earlier))
        for record, cluster, group, words in zip(records, clusters, groups, terms, strict=True):
            record.members, record.seen = [_keys(unit.member) for unit in group], now
            if record.rejected_size and len(group) < record.rejected_size + _NEW_EVIDENCE:
                continue
            record.name, record.terms = suggest_name(words, names), words
            record.cohesion, record.stability = cluster.cohesion, cluster.stability
            names.add(record.name)
            candidates.append(_candidate(record, group))
        ledger.save({record.id: record for record in records + earlier}.values())
    return candidates


def gated_clusters(
    core: Core, catalog: Catalog, units: Sequence[Unit], vectors: Floats
) -> "list[Cluster]":
    """The clusters of `units` that pass the gates, best first. Changes nothing."""
    # scikit-learn takes over a second to import.
    from cogvec.schemas.clustering import MIN_MEMBERS, centred, find_clusters, rough_groups
    from cogvec.schemas.templates import untemplated
    from cogvec.schemas.ties import find_ties

    if len(units) < MIN_MEMBERS:
        return []
    model, members = core.indexer.model, [unit.member for unit in units]
    generic = probe_vectors(model)[1].mean(axis=0)
    vectors = untemplated(vectors, members, rough_groups(centred(vectors, generic)), model)
    with core.indexer.lock:
        names = catalog.derive(Names)
    seeds = np.array([int(member.ref, 16) for member in members])
    clusters = find_clusters(centred(vectors, generic), find_ties(core, names, units), seeds)
    spread = [c for c in clusters if _is_spread([members[number] for number in c.members])]
    return sorted(spread, key=lambda c: -c.cohesion * c.stability * np.log(len(c.members)))


def _is_spread(members: list[Member]) -> bool:
    days = {member.date for member in members if member.date}
    return len({member.path for member in members}) > 1 or len(days) > 1


def _keys(member: Member) -> list[str]:
    return [member.ref, member.ref if member.scope == "entry" else ref_of(member.link)]


def _identified(groups: list[list[Unit]], earlier: list[Record]) -> Iterator[Record]:
    """For each group, the earlier record of which it holds half or more, else a new one."""
    holders = defaultdict(set)
    for place, record in enumerate(earlier):
        for key in (key for keys in record.members for key in keys):
            holders[key].add(place)
    shared = Counter(
        (number, place)
        for number, group in enumerate(groups)
        for unit in group
        for place in set[int]().union(*(holders.get(key, ()) for key in _keys(unit.member)))
    )
    heirs: dict[int, Record] = {}
    inherited = set()
    for (number, place), count in sorted(shared.items(), key=lambda item: (-item[1], item[0])):
        is_free = number not in heirs and place not in inherited
        if is_free and 2 * count >= len(earlier[place].members):
            heirs[number] = earlier[place]
            inherited.add(place)
    ids = {record.id for record in earlier}
    for number, group in enumerate(groups):
        if number not in heirs:
            name = ref_of(" ".join(sorted(unit.member.ref for unit in group)))[:8]
            while name in ids:
                name = ref_of(name)[:8]
            ids.add(name)
            heirs[number] = Record(name)
        yield heirs[number]


def _candidate(record: Record, group: list[Unit]) -> Candidate:
    members, command = [unit.member for unit in group], f"cogvec schema confirm {record.id}"
    figures = round(record.cohesion, 3), round(record.stability, 3)
    return Candidate(record.id, record.name, record.terms, members, *figures, command)
