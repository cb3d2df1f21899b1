"""The blend: gather candidates, score them, look closer at the best, and put them in order."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from cogvec.recall.cite import status_of
from cogvec.recall.confidence import confidences
from cogvec.recall.copies import SERIES, find_copies, surplus_copies
from cogvec.recall.features import QueryFeatures, weighted_sum
from cogvec.recall.hits import WEAK
from cogvec.recall.signals import bm25, compute, history, vector
from cogvec.recall.updates import Update, standing_before, updates_of
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.chunking import PASSAGE
from cogvec_indexer.formats.markdown.inline import plain
from cogvec_models import Reranker

POOL = 120  # candidates from each source
HISTORY_TURNS = 4

_BEST = 50  # passages that get the costly signals
_MAX_POOL = 2_000  # to which copies may widen it
_OUTDATED, _CLOSE = 2, 3.0  # how many passages are checked for updates, and how near the best
_RIVALS = 5  # passages that hold, which an expired one is compared with
_REMARK_LEAD = 6.0  # with a greater one, the remark is what the query is after
_RERANKED = 24
_WORTH_A_THREAD = 50_000  # rows

Boost = Callable[[OpenVault, str], Rows]
"""How a feature supplies a signal: the passages that have it, for a query's text."""


@dataclass
class Ranking:
    """Passages, best first, with each signal's share of their scores."""

    rows: Rows
    shares: dict[str, Floats]
    is_follow_up: bool = False
    """Whether the query goes on from the earlier prompts."""
    copies: dict[int, list[int]] = field(default_factory=dict)
    """The rows that a row stands for, which have no place of their own."""

    @property
    def scores(self) -> Floats:
        """The sum of the shares."""
        return weighted_sum(self.shares, dict.fromkeys(self.shares, 1.0))

    def add(self, signals: Mapping[str, Floats], weights: Mapping[str, float]) -> None:
        """Take in signals for the leading rows, or for all, and sort again."""
        for name, values in signals.items():
            if weights.get(name):
                self.shares[name] = np.zeros(len(self.rows), np.float32)
                self.shares[name][: len(values)] = values * weights[name]
        order = np.argsort(-self.scores, kind="stable")
        self.rows = self.rows[order]
        self.shares = {name: values[order] for name, values in self.shares.items()}

    def only(self, kept: Mask) -> "Ranking":
        """The same with some of its places."""
        shares = {name: values[kept] for name, values in self.shares.items()}
        return replace(self, rows=self.rows[kept], shares=shares)

    def lift(self, row: int, score: float) -> None:
        """Give an update at least this score, whether it has a place yet or not."""
        if row not in self.rows:
            self.rows = np.append(self.rows, row)
            self.shares = {name: np.pad(values, (0, 1)) for name, values in self.shares.items()}
        gain = (self.rows == row) * (score - self.scores).clip(0)
        self.add({"update": self.shares.get("update", 0) + gain}, {"update": 1.0})

    def updates(self, query: QueryFeatures, row: int, allowed: Mask) -> list[Update]:
        """Those of one of its passages. A series has none: its latest stands for it already."""
        if len(self.copies.get(row, ())) + 1 >= SERIES:
            return []
        found = updates_of(query, row, allowed)
        return [update for update in found if update.row not in self.copies.get(row, ())]


def rank(
    query: QueryFeatures,
    earlier: Sequence[QueryFeatures],
    allowed: Mask,
    weights: Mapping[str, float],
    boosted: Mapping[str, Rows] | None = None,
    pool: int = POOL,
    is_new_subject: bool = False,
    places: int = 0,
    level: int = PASSAGE,
) -> Ranking:
    """Rank the allowed passages.

    `earlier` holds the prompts before this one, oldest first. `boosted` names supplied signals,
    each with the passages that have it. With `is_new_subject`, the earlier topic gives way sooner.
    Copies take one place, among the first 50 or `places`. `level` is that of the hits to be.
    """
    masks = {}
    for name, some in (boosted or {}).items():
        if weights.get(name) and len(some):
            masks[name] = np.zeros(len(allowed), bool)
            masks[name][some] = True
    found = [_candidates(query, allowed, pool, weights)]
    found += [_candidates(prompt, allowed, pool // 6, weights) for prompt in earlier]
    found += [_candidates(query, allowed & mask, pool // 6, weights) for mask in masks.values()]
    if query.timing.relative or query.timing.is_all:
        within = allowed & query.timing.covers(query.catalog)
        found.append(_candidates(query, within, pool // 3, weights))
    rows = np.unique(np.concatenate(found))
    # Ties then fall the same way, whatever order the notes were indexed in.
    rows = rows[np.argsort(query.catalog.numbers["key"][rows], kind="stable")]
    ranking = Ranking(rows, {"passage_words": np.zeros(len(rows), np.float32)})
    if not len(rows):
        return ranking
    signals = ranking.shares | compute("all", query, rows, weights)
    signals |= {name: mask[rows].astype(np.float32) for name, mask in masks.items()}
    if earlier:
        carried = history.carried(earlier, rows, weights)
        continuity = history.continuity(weighted_sum(signals, weights), carried, is_new_subject)
        signals["history"], ranking.is_follow_up = carried * continuity, continuity >= 0.5
    ranking.add(signals, weights)
    if sum(map(bool, weights.values())) > 1:  # one signal alone ranks as a plain search tool does
        ranking = _without_copies(ranking, query, max(_BEST, places), level)
    is_crowded = len(ranking.rows) < min(len(rows) / 2, _BEST + places) and pool <= len(rows)
    if is_crowded and pool * 4 < _MAX_POOL:
        # No pool is wide enough for thousands of copies, so most of those not yet met are left out.
        fewer = allowed.copy()
        fewer[surplus_copies(query.catalog, allowed)] = False
        fewer[rows] = True
        return rank(
            query, earlier, fewer, weights, boosted, pool * 4, is_new_subject, places, level
        )
    ranking.add(compute("best", query, ranking.rows[:_BEST], weights), weights)
    _demote_routine(ranking, query)
    if weights.get("passage_words") and weights.get("passage_meaning"):  # only in the blend
        _lift_standing(ranking, query)
    return ranking


def rerank(
    ranking: Ranking, catalog: Catalog, reranker: Reranker, query: str, weights: dict[str, float]
) -> None:
    """Add a cross-encoder's opinion of the leading passages. That beats replacing the blend."""
    if chunks := [catalog.chunk(row) for row in ranking.rows[:_RERANKED]]:
        logits = reranker.score(query, [f"{c.heading}\n{plain(c.visible)}" for c in chunks])
        ranking.add({"rerank": logits - logits.min()}, weights)


def demote_expired(ranking: Ranking, catalog: Catalog, day: int, spared: int | None) -> None:
    """Put what does not hold on `day` below the best that does, and below any half as good."""
    start, end = (catalog.numbers[name][ranking.rows] for name in ("valid_from", "valid_until"))
    ended, scores = (start > day) | ((end > 0) & (end <= day)), ranking.scores
    ended &= ranking.rows != spared
    if ended.any() and not ended.all():
        halved = np.minimum(scores, scores / 2)
        excess = max(halved[ended].max() - scores[~ended].max() + 0.01, 0)
        ranking.add({"ended": ended * (halved - excess - scores)}, {"ended": 1.0})


def expired_match(query: QueryFeatures, ranking: Ranking, day: int) -> int | None:
    """The best passage, if it has expired and nothing that still holds is a match."""
    catalog, rows = query.catalog, ranking.rows
    ends = catalog.numbers["valid_until"][rows]
    holds = (ends == 0) | (ends > day)
    if not len(rows) or holds[0] or status_of(catalog.chunk(rows[0]), day) != "expired":
        return None
    own, *others = confidences(query, np.append(rows[0], rows[holds][:_RIVALS])).tolist()
    return int(rows[0]) if own >= WEAK and max(others, default=0) < max(WEAK, own / 2) else None


def lift_updates(ranking: Ranking, query: QueryFeatures, allowed: Mask) -> dict[int, list[Update]]:
    """Put the updates of the best passages before them, or if in doubt next. Returns them."""
    best = zip(ranking.rows[:_OUTDATED].tolist(), ranking.scores.tolist(), strict=False)
    found, top = {}, ranking.scores.max(initial=0)
    for row, score in [(row, score) for row, score in best if score >= top - _CLOSE]:
        found[row] = ranking.updates(query, row, allowed)
        for step, update in enumerate(reversed(found[row]), 1):
            ranking.lift(update.row, score + (step if update.leads else -1) / 100)
    return found


def _demote_routine(ranking: Ranking, query: QueryFeatures) -> None:
    """What is said every day, as in standups, goes below the next passage if that is a match."""
    rows, scores = ranking.rows[:_RIVALS], ranking.scores[:_RIVALS]
    sizes = np.array([len(ranking.copies.get(row, ())) + 1 for row in rows.tolist()])
    is_routine = (sizes >= SERIES) & (query.catalog.numbers["first_day"][rows] > 0)
    if is_routine.all() or not is_routine[0] or query.timing.periods:
        return
    place = int(is_routine.argmin())
    routine, other = confidences(query, rows[[0, place]]).tolist()
    if other >= max(WEAK, routine / 3):
        ranking.add({"routine": scores[place] - scores[:place] - 0.01}, {"routine": 1.0})


def _lift_standing(ranking: Ranking, query: QueryFeatures) -> None:
    """A standing statement goes before a passing remark on the same thing, if it is close."""
    scores = ranking.scores[:_RIVALS]
    first, *close = ranking.rows[:_RIVALS][scores >= scores[0] - _REMARK_LEAD].tolist()
    if (row := standing_before(query, first, close)) is not None:
        gain = (ranking.rows[:_RIVALS] == row) * (scores[0] - scores + 0.01)
        ranking.add({"standing": gain}, {"standing": 1.0})


def _without_copies(ranking: Ranking, query: QueryFeatures, count: int, level: int) -> Ranking:
    kept = np.ones(len(ranking.rows), bool)
    for place, copies in find_copies(query, ranking.rows, ranking.scores, count, level).items():
        ranking.copies[int(ranking.rows[place])] = ranking.rows[copies].tolist()
        kept[copies] = False
    return ranking.only(kept)


def _candidates(
    query: QueryFeatures, allowed: Mask, count: int, weights: Mapping[str, float]
) -> Rows:
    """The best `count` passages by keywords, and as many by vector."""
    known, key = query.derive(_searches), (hash(np.packbits(allowed).tobytes()), *weights.items())

    def by_vector() -> list[Rows]:
        is_wanted = query.has_vector and any(weights.get(name) for name in vector.LEVELS)
        return vector.candidates(query, allowed, count) if is_wanted else []

    if known.get(key, (-1,))[0] < count:  # a later turn asks again, for fewer
        if len(query.catalog) < _WORTH_A_THREAD:
            known[key] = count, bm25.candidates(query, allowed, count, weights) + by_vector()
        else:
            with ThreadPoolExecutor(1) as beside:  # the model and FAISS release the GIL
                near = beside.submit(by_vector)
                known[key] = count, bm25.candidates(query, allowed, count, weights) + near.result()
    matching, named, *nearest = known[key][1]
    return np.concatenate([matching[:count], named[: count // 4], *(r[:count] for r in nearest)])


def _searches(_: QueryFeatures) -> dict[object, tuple[int, list[Rows]]]:
    return {}
