"""Which notes a prompt activates, and how a session's scores move from turn to turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np

from cogvec.agent.prompts import Prompt, holds_phrase
from cogvec.agent.view import ScopedVault
from cogvec.attention.events import Event, session_mark
from cogvec.attention.keywords import Keywords, resolve
from cogvec.attention.matching import find_candidates
from cogvec.attention.state import HOT, WARM, Session
from cogvec.recall.calibration import Calibration, probability
from cogvec.recall.confidence import asked_by_day, confidences
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import Filters, in_notes
from cogvec.recall.hits import WEAK
from cogvec.recall.ranking import Boost, Ranking
from cogvec.recall.signals.vector import cosines
from cogvec.recall.updates import Update, standing_before
from cogvec.workspace.config import AttentionConfig
from cogvec.workspace.globs import is_under
from cogvec.workspace.links import Graph, names_in
from cogvec_indexer.catalog.vectors import Mask
from cogvec_indexer.chunking import TRAIL
from cogvec_indexer.layout import tier_of
from cogvec_indexer.text import fold

_CO_ACTIVATION = 0.35  # also what a trigger adds, and the least that a pinned note has
_LINK, _MAX_LINKED, _MAX_LINKING = 0.3, 3, 8
_FAINT = 0.02  # a lower score is dropped
_MATCHES = "matches the prompt"
_BEST_PASSAGES = 3
_RECENT_PROMPTS = 24
_RECENT_ROWS = 15_000_000  # each recent prompt has a score for every row


@dataclass
class Activation:
    """A note that a prompt activates."""

    path: str
    score: float
    why: str
    passages: dict[int, float] = field(default_factory=dict)
    """The rows of its best passages, with their scores."""
    is_keyword: bool = False
    is_declared: bool = False
    """The user's keywords, partners or triggers activate it, whatever else matches."""

    @property
    def is_match(self) -> bool:
        """Whether some passage of it is warm."""
        return max(self.passages.values(), default=0) >= WARM


@dataclass(frozen=True)
class Scoring:
    """What all sessions score their notes with."""

    boosts: Mapping[str, Boost]
    calibration: Calibration


class Activator:
    """One turn of one session against one vault. Use it inside `vault.read()`."""

    def __init__(
        self,
        scoped: ScopedVault,
        event: Event,
        keywords: Keywords,
        state: Session,
        scoring: Scoring,
    ) -> None:
        self.scoped, self._keywords, self._state, self._scoring = scoped, keywords, state, scoring
        self.view = scoped.view(event.host)
        self.catalog, self.allowed = self.view.catalog, self.view.allowed
        if scoped.vault.root.is_relative_to(scoped.vault.home.folder):
            # Notes in cogvec's home were made from sessions, and a session has its own already.
            mark = session_mark(event.session_id)
            self.allowed = self.allowed & ~in_notes(self.catalog, lambda path: mark in path)
        self.activations: dict[str, Activation] = {}
        self.copies: dict[int, list[int]] = {}
        self.expired: list[int] = []
        """Passages that have expired, and were the only match."""
        self.faint: dict[str, float] = {}
        """The notes whose score was too low to keep."""
        self.rankings: list[tuple[QueryFeatures, Ranking]] = []
        self._found_by: dict[int, tuple[QueryFeatures, Ranking]] = {}

    def name(self, path: str) -> str:
        """A note's absolute path, by which a session knows it."""
        return f"{self.scoped.vault.root.as_posix()}/{path}"

    def has(self, path: str | None) -> bool:
        """Whether there is such a note, and it may get a score."""
        span = self.catalog.notes.get(path or "", range(0))
        return bool(self.allowed[span.start : span.stop].any())

    @cached_property
    def pinned(self) -> list[str]:
        """The notes that stay at least warm."""
        return self._resolve(self._keywords.pinned)

    def activate(self, prompt: Prompt, earlier: Sequence[str], learned: dict[str, float]) -> None:
        """Fill `activations`. Small talk activates nothing, unless by a listed keyword.

        `learned` holds the log odds that use has earned or cost some notes.
        """
        text = fold(prompt.text)
        triggered = {} if prompt.is_small_talk else self._triggered(text)
        for query in [] if prompt.is_small_talk else prompt.queries:
            self._match(prompt, query, earlier, triggered, learned)
        for written, phrases in self._keywords.keywords.items():
            if phrase := next((p for p in phrases if holds_phrase(text, p)), None):
                for path in self._resolve([written]):
                    found = self._raise(path, 1.0, f'keyword "{phrase}"')
                    found.is_keyword = found.is_declared = True
        hot = [each.path for each in self.activations.values() if each.score >= HOT]
        self._boost_domains(triggered)
        self._co_activate(hot)
        self._follow_links(hot[:_MAX_LINKING], prompt.queries)
        for each in self.activations.values():
            if each.score >= HOT and not each.is_match:
                each.passages = self._best_within(each.path, prompt.queries)

    @property
    def is_follow_up(self) -> bool:
        """Whether the prompt was taken to go on from the earlier ones."""
        return any(ranking.is_follow_up for _, ranking in self.rankings)

    @property
    def has_new_topic(self) -> bool:
        """Whether a passage is hot for the prompt, which here is no follow-up."""
        scores = (score for each in self.activations.values() for score in each.passages.values())
        return not self.is_follow_up and max(scores, default=0) > HOT

    def updates(self, row: int) -> list[Update]:
        """The later passages that update one which matched, the latest first."""
        if row not in self._found_by:
            return []
        query, ranking = self._found_by[row]
        return ranking.updates(query, row, self.allowed)

    def is_asked_by_day(self, row: int) -> bool:
        """Whether the prompt wants all of a passage for its date, not just the lines that match."""
        return row in self._found_by and self._found_by[row][0].timing.is_all

    def update_scores(self) -> None:
        """Raise the session's scores for the activated notes, their sections, and pinned notes."""
        for each in self.activations.values():
            _keep_higher(self._state.scores, self.name(each.path), each.score)
            for row, score in each.passages.items():
                sections = self._state.sections.setdefault(self.name(each.path), {})
                _keep_higher(sections, self.catalog.value("heading", row).split(TRAIL)[-1], score)
        for path in self.pinned:
            _keep_higher(self._state.scores, self.name(path), _CO_ACTIVATION)

    def _match(
        self,
        prompt: Prompt,
        text: str,
        earlier: Sequence[str],
        triggered: dict[str, Mask],
        learned: dict[str, float],
    ) -> None:
        query, before = self._features(text), [self._features(each, True) for each in earlier]
        used = [self.catalog.notes.get(path, ()) for path, odds in learned.items() if odds > 0]
        boosted = {n: boost(self.scoped.vault, text) for n, boost in self._scoring.boosts.items()}
        boosted["trigger"] = np.flatnonzero(np.any(list(triggered.values()), axis=0))
        boosted["usage"] = np.fromiter(chain(*used), np.intp)
        ranking, with_expired = self.view.rank_with_expired(query, before, boosted, self.allowed)
        calibration = self._scoring.calibration.of(query.model)

        def scored(ranking: Ranking) -> list[tuple[int, str, float]]:
            found = find_candidates(prompt.text, query, before, ranking, calibration)
            paths = [self.catalog.value("path", row) for row in found.rows.tolist()]
            odds = np.array([learned.get(path, 0) for path in paths], np.float32)
            scores = probability(found.log_odds(calibration) + odds)
            scores = np.maximum(scores, asked_by_day(query, found.rows))
            if scores.max(initial=0) >= WARM:
                first, *rest = found.rows[np.argsort(-scores)[:_BEST_PASSAGES]].tolist()
                is_standing = found.rows == standing_before(query, first, rest)
                scores[is_standing] = np.nextafter(scores.max(), 1)  # just ahead of the remark
            return list(zip(found.rows.tolist(), paths, scores.tolist(), strict=True))

        self.copies |= ranking.copies
        self.rankings.append((query, ranking))
        for row, path, score in scored(ranking):
            if score >= _FAINT:
                passages = self._raise(path, score, _MATCHES).passages
                passages[row] = max(score, passages.get(row, 0))
                self._found_by[row] = query, ranking
            else:
                _keep_higher(self.faint, path, score)
        for row, _, score in scored(with_expired)[:1] if with_expired else ():
            if score >= WARM:
                self.expired.append(row)
                self._found_by[row] = query, ranking

    def _triggered(self, text: str) -> dict[str, Mask]:
        """The passages of each domain whose trigger the prompt holds."""
        return {
            domain.id: Filters(domains=(domain.id,)).allowed(self.catalog) & self.allowed
            for domain in self.scoped.vault.listing.domains
            if any(holds_phrase(text, fold(trigger)) for trigger in domain.triggers)
        }

    def _boost_domains(self, triggered: dict[str, Mask]) -> None:
        """Raise a domain's hot memory, and the note of it that matched best."""
        for name, within in triggered.items():
            cards = np.unique(self.catalog.note_of[within])
            paths = self.catalog.table["path"].take(cards).to_pylist()
            matched = [self.activations[path] for path in paths if path in self.activations]
            best = [max(matched, key=lambda each: each.score).path] if matched else []
            for path in dict.fromkeys(best + [path for path in paths if tier_of(path) == "hot"]):
                self._add(path, f"trigger of {name}")

    def _co_activate(self, hot: list[str]) -> None:
        for written, partners in self._keywords.co_activation.items() if hot else ():
            if (source := resolve(names_in(self.catalog), written)) in hot:
                for path in self._resolve(partners):
                    self._add(path, f"goes with {source}")

    def _follow_links(self, hot: list[str], queries: list[str]) -> None:
        """One hop, and only to the few notes nearest the prompt: else a dense vault all warms."""
        linked = {
            path: self.activations[source]
            for source in reversed(hot)
            for path in self.catalog.derive(Graph).neighbours(source)
            if self.has(path) and not (path in self.activations and self.activations[path].is_match)
        }
        if paths := sorted(linked):
            cards = np.array([self.catalog.notes[path].start for path in paths])
            nearness = np.max([cosines(self._features(text), cards) for text in queries], axis=0)
            for place in np.argsort(-nearness, kind="stable")[:_MAX_LINKED]:
                source = linked[paths[place]]
                self._raise(paths[place], _LINK * source.score, f"linked with {source.path}")

    def _best_within(self, path: str, queries: list[str]) -> dict[int, float]:
        """The best passages of a note that is hot by a keyword. An entry must match the prompt."""
        within, span = np.zeros(len(self.catalog), bool), self.catalog.notes[path]
        within[span.start : span.stop] = self.allowed[span.start : span.stop]
        found: dict[int, float] = {}
        for query in map(self._features, queries):
            rows = self.view.rank(query, within=within).rows[:_BEST_PASSAGES]
            chances = confidences(query, rows).tolist()
            for place, row in enumerate(rows.tolist()):
                if self.catalog.value("kind", row) == "text" or chances[place] >= WEAK:
                    found[row] = max(found.get(row, 0), HOT - place / 10)
        return found

    def _raise(self, path: str, score: float, why: str) -> Activation:
        found = self.activations.setdefault(path, Activation(path, score, why))
        if score > found.score:
            found.score, found.why = score, why
        return found

    def _add(self, path: str, why: str) -> None:
        """Add a declared partner's or a trigger's share to a note's score."""
        own = self.activations[path].score if path in self.activations else 0
        carried = self._state.scores.get(self.name(path), 0.0)
        found = self._raise(path, min(max(own, carried) + _CO_ACTIVATION, 1), why)
        found.is_declared = True
        if own >= WARM and found.why == why:
            found.why = f"{_MATCHES}; {why}"

    def _resolve(self, written: list[str]) -> list[str]:
        paths = (resolve(names_in(self.catalog), name) for name in written)
        return list(dict.fromkeys(path for path in paths if path and self.has(path)))

    def _features(self, text: str, is_earlier: bool = False) -> QueryFeatures:
        """Cached for the next few turns, which can do without the vectors that came meanwhile."""
        known = self.catalog.derive(_recent_queries)
        state = len(self.catalog.pending()), self.view.today  # "yesterday" moves at midnight
        found = known.pop(text, None)
        if not (found and (is_earlier or found[0] == state)):
            model = self.scoped.vault.embedder
            found = state, QueryFeatures(self.catalog, text, model, is_prompt=True)
        known[text] = found
        if len(known) > min(_RECENT_PROMPTS, max(_RECENT_ROWS // (len(self.catalog) + 1), 8)):
            del known[next(iter(known))]
        return found[1]


def decay(state: Session, vaults: list[ScopedVault]) -> None:
    """Lower every score, as a turn passes."""
    for name in list(state.scores):
        rate = _decay_rate(name, vaults)
        state.scores[name] = round(state.scores[name] * rate, 4)
        sections = state.sections.pop(name, {})
        if state.scores[name] < _FAINT:
            del state.scores[name]
        elif kept := {h: round(s * rate, 4) for h, s in sections.items() if s * rate >= _FAINT}:
            state.sections[name] = kept


def _decay_rate(name: str, vaults: list[ScopedVault]) -> float:
    for scoped in vaults:
        if (path := name.removeprefix(f"{scoped.vault.root.as_posix()}/")) != name:
            config = scoped.vault.config.attention
            rates = {key.replace("\\", "/").strip("/"): r for key, r in config.folder_decay.items()}
            folders = [folder for folder in rates if is_under(path, folder.removeprefix("./"))]
            return rates[max(folders, key=len)] if folders else config.decay
    return AttentionConfig().decay


def _keep_higher(scores: dict[str, float], name: str, score: float) -> None:
    scores[name] = max(scores.get(name, 0), round(score, 4))


def _recent_queries(_: object) -> dict[str, tuple[object, QueryFeatures]]:
    return {}
