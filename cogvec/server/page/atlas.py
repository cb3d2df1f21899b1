"""The vault on a plane: texts that mean much the same lie close together."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from cogvec.core import Core, clear_errors
from cogvec.recall.probes import probe_vectors
from cogvec.schemas.discovery import current_candidates
from cogvec.schemas.library import Library
from cogvec.schemas.members import Member, read_units
from cogvec.schemas.space import centred
from cogvec_indexer.text import shorten
from cogvec_indexer.vectors import Floats

MAX_POINTS = 1_000
MAX_CLUSTERS = 60

_GIST_CHARS = 160
_MIN_FOR_TSNE = 8


@dataclass(frozen=True)
class Point:
    """An entry, a section or a short note. `x` and `y` run from 0 to 1."""

    x: float
    y: float
    path: str
    start_line: int
    end_line: int
    gist: str
    cluster: str | None
    """The `id` of its cluster."""


@dataclass(frozen=True)
class Cluster:
    """A schema, or a candidate for one."""

    id: str
    name: str
    status: str
    """`candidate`, `draft`, `active` or `retired`."""
    size: int


@dataclass(frozen=True)
class Atlas:
    """A sample where the vault is large, in which every listed cluster has a share."""

    points: list[Point]
    point_count: int
    clusters: list[Cluster]
    """Schemas first, then the best candidates."""
    cluster_count: int


@clear_errors()
def draw_atlas(core: Core) -> Atlas:
    """Scans for candidates if a note has changed since the last scan."""
    clusters = _clusters(core)
    listed = clusters[:MAX_CLUSTERS]
    _, units, vectors = read_units(core.indexer)
    by_path: dict[str, list[int]] = {}
    for number, unit in enumerate(units):
        by_path.setdefault(unit.member.path, []).append(number)
    owner: dict[int, str] = {}
    first: list[int] = []
    for cluster, members in listed:
        held = [n for m in members for n in by_path.get(m.path, ()) if m.overlaps(units[n].member)]
        owner = dict.fromkeys(held, cluster.id) | owner
        first += held[: 2 * MAX_POINTS // 3 // len(listed)]
    # Units come in the order of their content's hash, so the first ones are a steady sample.
    chosen = sorted(list(dict.fromkeys([*first, *range(len(units))]))[:MAX_POINTS])
    generic = probe_vectors(core.indexer.model)[1].mean(axis=0)
    space = centred(vectors[chosen], [units[n].kind for n in chosen], generic)
    places = _lay_out(space.astype(np.float32).tobytes(), len(chosen)) if chosen else []
    points = [
        _point(place, units[n].member, owner.get(n))
        for place, n in zip(places, chosen, strict=True)
    ]
    return Atlas(points, len(units), [cluster for cluster, _ in listed], len(clusters))


def _clusters(core: Core) -> list[tuple[Cluster, list[Member]]]:
    candidates = current_candidates(core)
    with core.indexer.lock:
        library = Library(core)
        held = [(d, library.holdings(d).units) for d in library.documents.values()]
    return [
        (Cluster(d.path, d.name, d.status, len(units)), [unit.member for unit in units])
        for d, units in held
    ] + [(Cluster(c.id, c.name, "candidate", len(c.members)), c.members) for c in candidates]


def _point(place: list[float], member: Member, cluster: str | None) -> Point:
    gist = shorten(" ".join(member.text[: 4 * _GIST_CHARS].split()), _GIST_CHARS)
    x, y = (round(value, 4) for value in place)
    return Point(x, y, member.path, member.start_line, member.end_line, gist, cluster)


@lru_cache(maxsize=4)
def _lay_out(raw: bytes, count: int) -> list[list[float]]:
    """Takes bytes so that it can be cached: a verdict on a candidate then moves no point."""
    vectors = np.frombuffer(raw, np.float32).reshape(count, -1)
    vectors = vectors - vectors.mean(axis=0)
    left, strengths, _ = np.linalg.svd(vectors, full_matrices=False)
    places: Floats = np.pad(left * strengths, ((0, 0), (0, 1)))[:, :2]
    if count >= _MIN_FOR_TSNE and places[:, 0].std() > 1e-6:
        from sklearn.manifold import TSNE  # takes over a second

        start = places / places[:, 0].std() * 1e-4
        perplexity = min(15, count / 3)
        model = TSNE(perplexity=perplexity, init=start, max_iter=400, angle=0.8, random_state=0)
        places = model.fit_transform(vectors)
    middle, span = (places.max(axis=0) + places.min(axis=0)) / 2, np.ptp(places, axis=0)
    scaled: list[list[float]] = (0.5 + (places - middle) / span.clip(1e-6)).tolist()
    return scaled
