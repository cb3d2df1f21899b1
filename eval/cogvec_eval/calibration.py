"""Fitting the confidence, the hook's activation and the word statistics that they use."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression

from cogvec import CogvecError, Vault
from cogvec.agent.prompts import Prompt
from cogvec.agent.view import AgentView
from cogvec.attention.matching import Candidates, find_candidates
from cogvec.attention.state import WARM
from cogvec.recall.calibration import (
    PARAGRAPH_WORDS,
    RAREST_IN_TEXT,
    Calibration,
    Features,
    Rarity,
    log_odds,
)
from cogvec.recall.features import QueryFeatures
from cogvec.recall.ranking import HISTORY_TURNS
from cogvec_eval.conversations import Project, Turn
from cogvec_eval.files import read_text
from cogvec_eval.queries import Query
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.terms import terms_of

_PROMPT_CHARS = 600  # what follows is mostly pasted
_RAREST_IN_PROMPTS = 1e-3
_RELATED = 0.6  # the worth of a related note, where a helpful one has 1
_FOREIGN_WEIGHT = 0.3
_QUERIES_A_SUITE = 150  # a larger suite counts as this many
_QUERY_WEIGHT = 0.1  # in the hook's model, beside a real prompt
_NOISE = 0.04  # the share of idle prompts that may turn a note warm
# In log odds. These are policy, not fitted: they say how much worse a miss is than noise.
_BONUSES = {"question": 0.5, "question_by_name": 1.65, "question_behind": -0.4}
SHARPNESS = 2.0  # so that a note which helps four times in five is hot

Rarities = Callable[[frozenset[str]], Mapping[str, Rarity]]
"""The word statistics to use for an example from some sources."""


@dataclass(frozen=True)
class _Corpus:
    """How many of some texts hold each term."""

    counts: Counter[str]
    size: int

    @classmethod
    def of(cls, texts: Iterable[str]) -> "_Corpus":
        terms = [{term.text for word in text.split() for term in terms_of(word)} for text in texts]
        return cls(Counter(term for held in terms for term in held), max(len(terms), 1))

    def share(self, term: str) -> float:
        return self.counts[term] / self.size


class WordStatistics:
    """Term counts in real prompts and in prose, kept apart by source so as to leave some out."""

    def __init__(self, projects: list[Project], folders: Mapping[str, Path]) -> None:
        self._prompts = {
            project.name: _Corpus.of(
                {t.prompt[:_PROMPT_CHARS] for each in project.conversations for t in each.turns}
            )
            for project in projects
        }
        self._texts = {name: _Corpus.of(_paragraphs(folder)) for name, folder in folders.items()}
        self._known: dict[frozenset[str], dict[str, Rarity]] = {}

    def rarities(self, without: frozenset[str]) -> dict[str, Rarity]:
        """How rare each term is in all sources but some."""
        if without not in self._known:
            self._known[without] = self._measure(without)
        return self._known[without]

    def _measure(self, without: frozenset[str]) -> dict[str, Rarity]:
        """Only terms that several sources use, so that no project's own words count as common."""
        prompts = [corpus for name, corpus in self._prompts.items() if name not in without]
        texts = [corpus for name, corpus in self._texts.items() if name not in without]
        found = {}
        used = Counter(term for corpus in texts + prompts for term in corpus.counts)
        for term, sources in used.items():
            if sources >= 3 and term.isalpha():
                logs = [math.log(corpus.share(term) + _RAREST_IN_PROMPTS) for corpus in prompts]
                shares = sorted(corpus.share(term) for corpus in texts)[:-1]
                in_prompts = sum(logs) / len(logs) / math.log(_RAREST_IN_PROMPTS)
                in_text = math.log(sum(shares) / len(shares) + RAREST_IN_TEXT, RAREST_IN_TEXT)
                if min(in_prompts, in_text) < 0.95:
                    found[term] = Rarity(round(in_prompts, 2), round(in_text, 2))
        return found


@dataclass(frozen=True)
class Example:
    """One prompt against one vault."""

    sources: frozenset[str]
    """The names of the vault and of the prompt's project."""
    weight: float
    is_query: bool
    """It is a suite's query, not a real prompt."""
    is_idle: bool
    """It is a real prompt for which its own project has no helpful or related note."""
    candidates: list[Candidates]
    notes: list[str]
    labels: list[float]
    """The path and the worth of each of the candidates' passages."""
    is_answered: bool = False
    """It is a suite's query that some note answers."""


def collect(
    projects: list[Project], suites: Mapping[Path, list[Query]], texts: Iterable[Path]
) -> tuple[list[Example], WordStatistics]:
    """The examples of some projects and of some vaults' queries. Further `texts` add only words."""
    folders = {str(folder): folder for folder in (*suites, *texts)}
    statistics = WordStatistics(projects, folders | {each.name: each.vault for each in projects})
    examples: list[Example] = []
    for project in projects:
        with Vault.open(project.vault) as vault:
            collector = Collector(project.name, vault, statistics.rarities)
            examples += [example for each in projects for example in collector.from_project(each)]
    for folder, queries in suites.items():
        with Vault.open(folder) as vault:
            examples += Collector(str(folder), vault, statistics.rarities).from_queries(queries)
    return examples, statistics


class Collector:
    """Turns labelled prompts into examples. Word statistics never come from the prompt's source."""

    def __init__(self, name: str, vault: Vault, rarities: Rarities) -> None:
        vault.index()
        self._name, self._rarities = name, rarities
        self._view, self._model = AgentView(vault.opened, host="claude"), vault.opened.embedder

    def from_project(self, project: Project) -> Iterator[Example]:
        """A project's labelled turns. No note helps with those of another project."""
        for conversation in project.conversations:
            earlier: list[QueryFeatures] = []
            for turn in conversation.labelled:
                if project.name == self._name:
                    yield self._example(turn, earlier, project.name, 1, not turn.on_subject)
                else:
                    foreign = Turn(prompt=turn.prompt)
                    yield self._example(foreign, earlier, project.name, _FOREIGN_WEIGHT)

    def from_queries(self, queries: list[Query]) -> Iterator[Example]:
        """A suite's queries, each after its history."""
        sample = queries[:: math.ceil(len(queries) / (2 * _QUERIES_A_SUITE))]
        weight = min(_QUERIES_A_SUITE / len(sample), 1)
        for query in sample:
            turn = Turn(prompt=query.text, helpful=query.files)
            earlier = [each for prompt in query.history for each in self._queries(prompt)[-1:]]
            example = self._example(turn, earlier, self._name, weight)
            yield replace(example, is_query=True, is_answered=bool(query.files))

    def _queries(self, prompt: str) -> list[QueryFeatures]:
        if (read := Prompt.read(prompt, self._model)).is_small_talk:
            return []
        catalog = self._view.catalog
        return [QueryFeatures(catalog, text, self._model, is_prompt=True) for text in read.queries]

    def _example(
        self,
        turn: Turn,
        earlier: list[QueryFeatures],
        source: str,
        weight: float,
        is_idle: bool = False,
    ) -> Example:
        """Also adds the prompt to `earlier`."""
        sources, recent = frozenset({self._name, source}), earlier[-HISTORY_TURNS:]
        unfitted = Calibration({}, {}, self._rarities(sources))
        queries = self._queries(turn.prompt)
        found = [
            find_candidates(turn.prompt, query, recent, self._view.rank(query, recent), unfitted)
            for query in queries
        ]
        earlier += queries[-1:]
        notes = [self._view.catalog.value("path", row) for each in found for row in each.rows]
        worth = dict.fromkeys(turn.related, _RELATED) | dict.fromkeys(turn.helpful or (), 1.0)
        return Example(
            sources, weight, False, is_idle, found, notes, [worth.get(n, 0) for n in notes]
        )


def fit(
    examples: list[Example], statistics: WordStatistics, without: Collection[str] = ()
) -> Calibration:
    """The calibration that the examples give, less all that comes from the sources `without`."""
    examples = [example for example in examples if example.sources.isdisjoint(without)]
    if not any(example.is_idle for example in examples):
        raise CogvecError('The fit needs prompts that no note helps with: "helpful": [].')
    candidates = [each for example in examples for each in example.candidates]
    match = stacked([(each.match, len(each.rows)) for each in candidates])
    standing = stacked([(each.standing, len(each.rows)) for each in candidates])

    start = -np.asarray(standing["behind"])
    confidence = _Labels(examples, query_weight=1).fit(match, start)
    features = match | standing
    fitted = {name: values for name, values in features.items() if name not in _BONUSES}
    activation = _Labels(examples, _QUERY_WEIGHT).fit(fitted, start) | _BONUSES

    # Shift it so that a note turns warm where the idle prompts that get text reach their share.
    sizes = np.cumsum([len(example.notes) for example in examples])[:-1]
    each_odds = zip(examples, np.split(log_odds(features, activation), sizes), strict=True)
    idle = [odds.max(initial=-100) for example, odds in each_odds if example.is_idle]
    activation["bias"] -= float(np.quantile(idle, 1 - _NOISE))
    activation = {name: weight * SHARPNESS for name, weight in activation.items()}
    activation["bias"] += math.log(WARM / (1 - WARM))
    rarities = statistics.rarities(frozenset(without))
    return Calibration(rounded(confidence), rounded(activation), rarities)


class _Labels:
    """Labels are of notes, so each note is represented by whichever passage scores best."""

    def __init__(self, examples: list[Example], query_weight: float) -> None:
        keys = [f"{n} {note}" for n, example in enumerate(examples) for note in example.notes]
        self._groups = np.unique(keys, return_inverse=True)[1]
        self._worth = np.array([label for example in examples for label in example.labels])
        self._weights = np.array(
            [
                example.weight * (query_weight if example.is_query else 1)
                for example in examples
                for _ in example.notes
            ]
        )

    def fit(self, features: Features, start: Floats) -> dict[str, float]:
        """Logistic regression. `start` chooses the passages of the first round."""
        names = [name for name in features if name != "bias"]
        matrix, odds = np.column_stack([features[name] for name in names]), start
        scale = np.where(np.ptp(matrix, axis=0) > 1e-3, matrix.std(axis=0), 1)
        for _ in range(3):
            order = np.lexsort((-odds, self._groups))
            best = order[np.unique(self._groups[order], return_index=True)[1]]
            worth, weights = self._worth[best], self._weights[best]
            # A note of partial worth is one positive and one negative example.
            model = LogisticRegression(C=0.5, solver="newton-cholesky").fit(
                np.tile(matrix[best] / scale, (2, 1)).astype(float),
                np.repeat([1, 0], len(best)),
                np.concatenate([weights * worth, weights * (1 - worth)]),
            )
            odds = matrix @ (model.coef_[0] / scale)
        fitted = dict(zip(names, (model.coef_[0] / scale).tolist(), strict=True))
        return fitted | {"bias": float(model.intercept_[0])}


def stacked(parts: list[tuple[Features, int]]) -> Features:
    """Several sets of passages, each with its size, as one."""
    return {
        name: np.concatenate([np.broadcast_to(part[name], size) for part, size in parts])
        for name in parts[0][0]
    }


def rounded(weights: dict[str, float]) -> dict[str, float]:
    """Weights as they are shipped."""
    return {name: round(weight, 3) for name, weight in weights.items()}


def _paragraphs(folder: Path) -> Iterator[str]:
    for file in sorted(folder.rglob("*.md")):
        words = read_text(file).split()
        for start in range(0, len(words), PARAGRAPH_WORDS):
            yield " ".join(words[start : start + PARAGRAPH_WORDS])
