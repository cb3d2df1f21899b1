"""How likely it is that a prompt means what a schema's trigger says.

Once a schema has its profile, nothing is embedded but the prompt, which the search has embedded
already. docs/architecture.md has the method, under "Schema firing".
"""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

import numpy as np

from cogvec.recall.calibration import default_calibration, probes_of
from cogvec.recall.features import abridged
from cogvec.schemas.file import Summary
from cogvec.schemas.members import normalised
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import STOP_WORDS, terms_of
from cogvec_models import Embedder

_TOPIC = regex(r"^(\w.*): (.+)\n  (.+)", re.MULTILINE)
_TOKEN = regex(r"[^\W_]{1,40}")
_HUMP = regex(r"(?<=[a-z])(?=[A-Z])")
_MAX_PHRASE = 3  # words
_PHRASE_WEIGHT = 1.5  # a phrase is less ambiguous than a word
_REQUEST_WEIGHT = 1.5  # in a topic's vector, where its title and its phrases have 1 each
_BY_MEANING, _BY_WORDS = 1.6, 4.0  # in log odds: per standard deviation, and per mention
# A logistic model, in log odds, from `python -m cogvec_eval.fit_firing examples/schemas/tuning*`.
WEIGHTS = {
    "closeness": 13.3,
    "topic_requests": 4.43,
    "topic_phrases": 2.18,
    "other_topic": -1.07,
    "known_words": 4.0,
    "lone_word": -1.19,
    "ordinary": -16.18,
    "question": -1.33,
    "length": 4.79,
    "excess_length": -4.55,
}
# These set the bar. The last two are per log of the number of members or examples.
BIASES = {"trigger": -10.63, "members": 0.09, "examples": -0.21}

_FEW, _MANY, _EASE = 4, 16, 0.9  # fewer schemas give fewer such chances, so each needs less
_SHORTLIST = 8  # schemas whose words are compared with the prompt's
_MEMBER_WEIGHT = 0.7  # in a profile's vector, where the summary and the examples have 1 each
_EXAMPLE_MENTIONS = 0.5
# A prompt this close to the trigger or to an example gets this score, however short it is.
_SAME, _CERTAIN = 0.8, 2.0
# In content words. Up to `_LONG`, more words lower a prompt's cosine to anything, so they earn
# it credit. Past that they add chance matches, and past `_WORDY` they mention topics in passing.
_SHORT, _LONG, _WORDY, _MAX_WORDS = 2, 7, 12, 200
_MAX_MENTIONS = 2
_ALIKE = 0.3, 0.7  # the cosines between which one word comes to count as another
_WORD = regex(r"[^\W_]{2,40}")
_QUESTION = regex(r"\W*(what|which|where|who|when|explain|show|tell)\b", re.IGNORECASE)


class Topics:
    """The list in topics.txt, as one model sees it."""

    def __init__(self, model: Embedder) -> None:
        found = _TOPIC.findall(files(__package__).joinpath("topics.txt").read_text("utf-8"))
        self.texts = [" ".join(topic) for topic in found]
        self._by_phrase: defaultdict[tuple[str, ...], list[int]] = defaultdict(list)
        for number, (_, phrases, _) in enumerate(found):
            for phrase in set(map(stems, phrases.split(", "))):
                self._by_phrase[phrase].append(number)
        groups = [[title, f"{title}: {words}", *asks.split("; ")] for title, words, asks in found]
        rows = model.embed_standing([text for group in groups for text in group])
        vectors = np.split(rows, np.cumsum([len(group) for group in groups])[:-1])
        titles, lists = (np.array([own[row] for own in vectors]) for row in (0, 1))
        self.requests = normalised(np.array([own[2:].mean(axis=0) for own in vectors]))
        """The mean vector of each topic's typical requests."""
        centred = [normalised(part - part.mean(axis=0)) for part in (titles, lists, self.requests)]
        self._vectors = normalised(centred[0] + centred[1] + _REQUEST_WEIGHT * centred[2])
        self._vectors /= (titles @ self._vectors.T).std()

    def mentions(self, text: str) -> Floats:
        """How many of each topic's phrases a text has. One that topics share counts for less."""
        phrases = set()
        for words in map(stems, {text, _HUMP.sub(" ", text)}):
            covered = 0  # a phrase hides those within it: `log scale` does not mention logging
            for start in range(len(words)):
                for stop in range(min(start + _MAX_PHRASE, len(words)), start, -1):
                    if stop > covered and words[start:stop] in self._by_phrase:
                        phrases.add(words[start:stop])
                        covered = stop
        counts = np.zeros(len(self.texts), np.float32)
        for phrase in phrases:
            topics = self._by_phrase[phrase]
            counts[topics] += (_PHRASE_WEIGHT if len(phrase) > 1 else 1) / len(topics) ** 0.5
        return counts

    def shares(self, vector: Floats, mentions: Floats) -> Floats:
        """The probability of each topic, for a text with this vector and these mentions."""
        odds = _BY_MEANING * self._vectors @ vector + _BY_WORDS * np.sqrt(mentions)
        weights = np.exp(odds - odds.max())
        shares: Floats = weights / weights.sum()
        return shares


topics_of = cache(Topics)


def stems(text: str) -> tuple[str, ...]:
    """The stems of a text's words, in order."""
    return tuple(term.text for word in _TOKEN.findall(text.casefold()) for term in terms_of(word))


@dataclass(frozen=True)
class Profile:
    """What a schema is about, by its summary, examples and members."""

    vector: Floats
    prompts: Floats
    """The vectors of its trigger and examples."""
    topics: Floats
    """The probability of each topic."""
    texts: tuple[str, str, str]
    """Its name and trigger, its other texts, and its likeliest topic."""
    bias: float


def build_profile(
    model: Embedder,
    name: str,
    summary: Summary,
    examples: Sequence[str] = (),
    members: Sequence[tuple[str, Floats]] = (),
) -> Profile:
    """Each member is its text and its vector."""
    topics, trigger = topics_of(model), summary.trigger
    titled = f"{' '.join(_WORD.findall(name))}: {trigger}"
    # Rule and name say what the trigger is about: `table` beside `backfill` is not furniture.
    wordings = trigger, titled, f"{trigger}: {summary.rule or trigger}"
    vector, mentions = _mean([_embed(model, text) for text in wordings]), topics.mentions(titled)
    prompts = np.array([_embed(model, text) for text in (trigger, *examples)])
    if examples:
        vector += _mean(list(prompts[1:]))
        mentions += _EXAMPLE_MENTIONS * np.mean(list(map(topics.mentions, examples)), axis=0)
    if members:
        vector += _MEMBER_WEIGHT * _mean([own for _, own in members])
    shares = topics.shares(vector := normalised(vector), mentions)
    others = " ".join([summary.rule, *examples, *(text for text, _ in members)])
    texts = titled, others, topics.texts[shares.argmax()]
    bias = BIASES["members"] * math.log1p(len(members))
    bias += BIASES["examples"] * math.log1p(len(examples))
    return Profile(vector, prompts, shares, texts, BIASES["trigger"] + bias)


def fits(model: Embedder, prompt: str, profiles: Sequence[Profile]) -> Floats:
    """For each profile, a score in log odds. Its schema is due from 0 on."""
    vector = model.embed_query(abridged(prompt, model))
    scores = np.full(len(profiles), -np.inf, np.float32)
    closest = np.argsort([-profile.vector @ vector for profile in profiles])[:_SHORTLIST]
    shortlist = [profiles[number] for number in closest]
    scores[closest] = features(model, prompt, shortlist) @ list(WEIGHTS.values())
    scores += np.array([profile.bias for profile in profiles]) + ease(len(profiles))
    nearest = _scaled(model, np.array([(profile.prompts @ vector).max() for profile in profiles]))
    return np.where(nearest >= _SAME, np.maximum(scores, _CERTAIN), scores)


def ease(schemas: int) -> float:
    """What is added to each score in a vault with this many schemas."""
    return _EASE * math.log(_MANY / max(schemas, _FEW))


def features(model: Embedder, prompt: str, profiles: Sequence[Profile]) -> Floats:
    """A row for each profile, and a column for each of `WEIGHTS`."""
    topics, vector = topics_of(model), model.embed_query(abridged(prompt, model))
    words, weights = _words(model, prompt)
    mentions = (topics.mentions(prompt) * min(_WORDY / len(words), 1) ** 0.5).clip(
        max=_MAX_MENTIONS
    )
    shares = np.array([profile.topics for profile in profiles])
    # By profile, by kind of text and by word of the prompt: the cosine of the closest word.
    cosines = np.array(
        [[(words @ _words(model, text)[0].T).max(axis=1) for text in p.texts] for p in profiles]
    )
    in_trigger, anywhere = np.interp([cosines[:, 0], cosines.max(axis=1)], _ALIKE, [0, 1])
    found = {
        "closeness": _scaled(model, np.array([profile.vector for profile in profiles]) @ vector),
        "topic_requests": shares @ _scaled(model, topics.requests @ vector),
        "topic_phrases": shares @ np.sqrt(mentions),
        "other_topic": ((1 - shares / shares.max(axis=1, keepdims=True)) * mentions).max(axis=1),
        "known_words": cosines.max(axis=1) @ weights,
        # A near miss has one word of the trigger, and nothing else that bears it out.
        "lone_word": in_trigger.max(axis=1) * np.exp(anywhere.max(axis=1) - anywhere.sum(axis=1)),
        "ordinary": _scaled(model, np.sort(probes_of(model).vectors @ vector)[-3:]).mean(),
        "question": bool(_QUESTION.match(prompt)),
        "length": math.log(np.clip(len(words), _SHORT, _LONG)),
        "excess_length": math.log(max(len(words) / _LONG, 1)),
    }
    return np.column_stack(np.broadcast_arrays(*(found[name] for name in WEIGHTS)))


@lru_cache(maxsize=256)  # schemas share topics, and the search and the advisor share a prompt
def _words(model: Embedder, text: str) -> tuple[Floats, Floats]:
    """A vector for each content word, and weights that sum to 1 and favour the rare ones."""
    found = dict.fromkeys(_WORD.findall(text.casefold()))
    words = [word for word in found if word not in STOP_WORDS][:_MAX_WORDS] or ["."]
    roots = ["".join(stems(word)) for word in words]
    if lexicon := model.lexicon:
        vectors = [lexicon.vectors(np.array(ids, int)).sum(axis=0) for ids in lexicon.tokens(words)]
    else:  # with random vectors, only words of one stem match
        vectors = [np.random.default_rng(list(root.encode())).normal(size=128) for root in roots]
    weights = np.array([default_calibration().rarity(root).in_text for root in roots]) ** 2 + 1e-6
    return normalised(np.array(vectors, np.float32)), weights / weights.sum()


def _scaled(model: Embedder, cosines: Floats) -> Floats:
    """0 for unrelated texts and 1 for the same text, whatever the model."""
    return (cosines - probes_of(model).baseline) / (1 - probes_of(model).baseline)


@lru_cache(maxsize=8_192)
def _embed(model: Embedder, text: str) -> Floats:
    return model.embed_query(text)


def _mean(vectors: Sequence[Floats]) -> Floats:
    return normalised(np.mean(vectors, axis=0))
