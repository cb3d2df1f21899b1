"""Searching a vault: for a query, or for the notes closest to a note."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path

import numpy as np

from cogvec.recall.cite import place_of, ref_in, to_hit, within_budget
from cogvec.recall.confidence import confidences
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import Filters
from cogvec.recall.hits import MAX_QUERY_CHARS, Hit, Hits, merge_hits
from cogvec.recall.operators import Operators
from cogvec.recall.ranking import (
    HISTORY_TURNS,
    POOL,
    Boost,
    Ranking,
    demote_expired,
    expired_match,
    lift_updates,
    rank,
    rerank,
)
from cogvec.recall.remote import RemoteSearch
from cogvec.recall.signals import weights_for
from cogvec.recall.updates import Update
from cogvec.recall.urgent import urgent_rows
from cogvec.workspace.attachments import VaultScope, attached_to, gather
from cogvec.workspace.links import Graph
from cogvec.workspace.servers import servers_of
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.chunking import CARD, PASSAGE
from cogvec_indexer.progress import Progress
from cogvec_models import DEFAULT_RERANKER, ModelError, load_reranker

_LINK_BONUS = 0.1
_POOL = 200


@dataclass(frozen=True)
class Request:
    """A query with its options, which `api.requests.Recall` has checked."""

    query: str
    k: int = 10
    level: int = 2
    mode: str = "blend"
    budget: int | None = None
    history: Sequence[str] = ()
    rerank: bool = False
    weights: dict[str, float] = field(default_factory=dict)
    """The weights that override the vault's."""
    filters: Filters = field(default_factory=Filters)
    boosts: Mapping[str, Boost] = field(default_factory=dict)
    hide_expired: bool = False
    """Leave out what has expired, unless it is the only match."""


def recall(vault: OpenVault, request: Request, attached: bool, progress: Progress | None) -> Hits:
    """Refresh and search a vault, and those attached to it, whose hits have absolute paths."""
    others, servers = (attached_to(vault), servers_of(vault)) if attached else ([], [])
    remote = RemoteSearch(servers, request)
    own, skipped = _recall_one(vault, request, progress), list[str]()
    if not (others or servers):
        return own

    def recall_attached(other: VaultScope) -> Hits:
        filters = replace(request.filters, shared=other.domains)
        hits = _recall_one(vault.get_vault(other.root), replace(request, filters=filters), progress)
        placed = (hit.placed(lambda path: (other.root / path).as_posix()) for hit in hits)
        return Hits(placed, hits.complete, [f"{other.root}: {notice}" for notice in hits.notices])

    found = [own, *gather(others, recall_attached, skipped.append), *remote.results()]
    return merged([*found, Hits((), not skipped, skipped)], request)


def merged(found: Sequence[Hits], request: Request) -> Hits:
    """Several vaults' answers to a request as one."""
    hits = merge_hits(found)[: request.k]
    if request.budget:
        hits = within_budget(hits, request.query, request.budget)
    notices = [notice for part in found for notice in part.notices]
    return Hits(hits, all(part.complete for part in found), notices)


def search(vault: OpenVault, request: Request) -> Hits:
    """Answer from one vault's index as it stands."""
    model, notices, weights = vault.embedder, [], _weights(vault, request)
    turns = [text for text in request.history if text.strip()] if weights["history"] else []
    prompts = [text[:MAX_QUERY_CHARS] for text in (*turns[-HISTORY_TURNS:], request.query)]
    reranker = load_reranker(vault.config.reranker or DEFAULT_RERANKER) if request.rerank else None
    try:
        for text in prompts:  # outside the lock; the model keeps its recent vectors
            model.embed_query(text)
    except ModelError as error:
        if request.mode == "vector":
            raise
        notices.append(f"Searching by keyword alone. {error}")
    with vault.read() as index:
        catalog, has_vector = index.catalog, not notices
        filters, pool = request.filters, max(POOL, request.k)
        asked = Operators.read(
            catalog, prompts[-1], filters.allowed(catalog), request.level == CARD
        )
        allowed, prompts[-1] = asked.allowed, asked.text
        *earlier, query = (QueryFeatures(catalog, text, model, has_vector) for text in prompts)
        boosts = request.boosts.items() if has_vector else ()
        boosted = {name: boost(vault, request.query) for name, boost in boosts if weights.get(name)}
        while True:
            ranking = rank(
                query,
                earlier,
                allowed,
                weights,
                boosted,
                pool,
                places=request.k,
                level=request.level,
            )
            # A few long notes can fill the pool, and leave too few notes or sections.
            found = len(_leaders(catalog, ranking, request.level))
            if (
                found >= request.k
                or len(ranking.rows) + sum(map(len, ranking.copies.values())) < pool
            ):
                break
            pool *= 4
        if reranker:
            rerank(ranking, catalog, reranker, request.query, weights)
        expired, holding = expired_match(query, ranking, filters.today), filters.holding(catalog)
        if request.hide_expired:
            ranking = ranking.only(holding[ranking.rows] | (ranking.rows == expired))
        demote_expired(ranking, catalog, filters.today, expired)
        updates = lift_updates(ranking, query, allowed & holding) if request.mode == "blend" else {}
        places = _leaders(catalog, ranking, request.level)[: request.k]
        followed = earlier if ranking.is_follow_up else []
        chances = _confidences(query, ranking.rows[places], followed, updates)
        hits = _hits(catalog, ranking, places, chances, updates, request)
        waiting = len(np.unique(catalog.note_of[catalog.pending()]))
    if waiting:
        notices.append(
            f"Answering from what is ready: {waiting:,} of {len(catalog.notes):,} notes are not "
            "fully embedded yet. `cogvec index` finishes that."
        )
    if request.budget:
        hits = within_budget(hits, request.query, request.budget)
    missing = [f'No passage has "{phrase}", so its words count singly.' for phrase in asked.missing]
    return Hits(hits, complete=not notices, notices=notices + missing)


def _recall_one(vault: OpenVault, request: Request, progress: Progress | None) -> Hits:
    # A source's note is cited by its absolute path, so a filter may name it so too.
    places = (
        os.path.relpath(p, vault.root) for p in request.filters.paths if Path(p).is_absolute()
    )
    paths = (*request.filters.paths, *(Path(place).as_posix() for place in places))
    request = replace(request, filters=replace(request.filters, paths=paths))

    def urgent(catalog: Catalog) -> Rows:
        query = QueryFeatures(catalog, request.query[:MAX_QUERY_CHARS], vault.embedder)
        return urgent_rows(query, request.filters.allowed(catalog), _weights(vault, request))

    first = None if request.mode == "keyword" else urgent
    notices = vault.notices + vault.refresh("briefly", progress, first)
    hits = search(vault, request)
    hits[:] = (hit.placed(vault.cited) for hit in hits)
    hits.notices[:0] = notices
    return hits


def _weights(vault: OpenVault, request: Request) -> dict[str, float]:
    chosen = vault.config.weights | request.weights
    return weights_for(request.mode, chosen, has_tokens=vault.embedder.lexicon is not None)


def _groups(catalog: Catalog, rows: Rows, level: int) -> Rows:
    return rows if level == PASSAGE else (catalog.note_of, catalog.section_of)[level != CARD][rows]


def _leaders(catalog: Catalog, ranking: Ranking, level: int) -> Rows:
    """The place in the ranking of each note's or section's best passage."""
    return np.sort(np.unique(_groups(catalog, ranking.rows, level), return_index=True)[1])


def _confidences(
    query: QueryFeatures,
    rows: Rows,
    earlier: Sequence[QueryFeatures],
    updates: dict[int, list[Update]],
) -> Floats:
    """An update is as likely to help as what it updates."""
    chances = confidences(query, np.array([*rows, *updates], np.intp), earlier)
    own = chances[: len(rows)]
    for later, chance in zip(updates.values(), chances[len(rows) :], strict=True):
        for update in later:
            own[(rows == update.row) & (own < chance)] = chance
    return own


def _hits(
    catalog: Catalog,
    ranking: Ranking,
    places: Rows,
    chances: Floats,
    updates: dict[int, list[Update]],
    request: Request,
) -> list[Hit]:
    rows = _groups(catalog, ranking.rows[places], request.level)
    shares = {name: values[places].tolist() for name, values in ranking.shares.items()}
    scores, confidence = ranking.scores[places].tolist(), chances.tolist()
    passages, hits = ranking.rows[places].tolist(), []
    for n, row in enumerate(rows):
        signals = {name: values[n] for name, values in shares.items() if values[n]}
        chunk = catalog.chunk(row)
        hit = to_hit(chunk, request.filters.today, signals, confidence[n], ref_in(catalog, chunk))
        copies = [place_of(catalog, copy) for copy in ranking.copies.get(passages[n], ())]
        latest = (
            place_of(catalog, each.row) for each in updates.get(passages[n], ()) if each.leads
        )
        hits.append(replace(hit, score=scores[n], copies=copies, updated_by=next(latest, None)))
    return hits


def related_notes(catalog: Catalog, path: str, k: int) -> Hits:
    """Rank by the cosine of the notes' mean vectors. A link either way adds a little."""
    centre, linked = _centre(catalog, path), catalog.derive(Graph).neighbours(path)
    others = catalog.note_of != catalog.notes[path].start
    near = [
        catalog.vectors.search(centre, _POOL + k, others & catalog.at(n)) for n in (CARD, PASSAGE)
    ]
    cards = np.unique(catalog.note_of[np.concatenate(near)])
    today, hits = date.today().toordinal(), []
    for other in sorted(linked | {catalog.value("path", row) for row in cards}):
        cosine = float(_centre(catalog, other) @ centre)
        signals = {"note_meaning": cosine, "link": _LINK_BONUS if other in linked else 0.0}
        hits.append(to_hit(catalog.chunk(catalog.notes[other].start), today, signals, cosine))
    hits.sort(key=lambda hit: -hit.score)
    return Hits(hits[:k], complete=not len(catalog.pending()))


def _centre(catalog: Catalog, path: str) -> Floats:
    total = catalog.vectors.get(np.array(catalog.notes[path])).sum(axis=0)
    centre: Floats = total / max(float(np.linalg.norm(total)), 1e-9)
    return centre
