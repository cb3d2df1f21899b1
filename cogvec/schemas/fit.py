"""Whether a prompt means what a schema's trigger says.

A near miss shares one word with the trigger, and a real match shares more. So the two are also
compared without the word on which their likeness hangs.
"""

from collections.abc import Sequence
from functools import cache, cached_property, lru_cache

import numpy as np

from cogvec.recall.probes import probe_vectors
from cogvec.schemas.space import normalised
from cogvec.schemas.summary import Summary
from cogvec_indexer.terms import STOP_WORDS
from cogvec_indexer.vectors import Floats
from cogvec_models import Embedder

# In spreads of the similarity between generic prompts, so that they suit any model.
BAR = 4.35
_HOPELESS, _CERTAIN = 2.0, 6.0  # outside these, a closer look would change nothing

_TRIGGER_PART, _PROMPT_PART, _ROUTINE = 0.35, 0.4, 0.3  # weights beside the plain similarity
_MAX_WORDS = 12
_HINGES = 2


class _Scale:
    """Vectors as seen from the middle of the generic prompts."""

    def __init__(self, model: Embedder) -> None:
        self.model = model
        probes = np.concatenate(probe_vectors(model))
        self._middle = probes.mean(axis=0)
        self.probes = normalised(probes - self._middle)
        self.spread = float((self.probes @ self.probes.T)[np.triu_indices(len(probes), 1)].std())

    def embed(self, texts: Sequence[str]) -> Floats:
        return normalised(np.array(list(map(self.model.embed_query, texts))) - self._middle)

    def tokens(self, text: str) -> Floats:
        """The vectors of a text's tokens, or its own if the model has none for tokens."""
        if not (lexicon := self.model.lexicon):
            return self.embed([text])
        return lexicon.vectors(np.array(lexicon.tokens([text])[0], np.intp))


class _Trigger:
    def __init__(self, model: Embedder, summary: Summary) -> None:
        self._scale, self._text = _scale_of(model), summary.trigger
        # The rule says what the trigger is about: `table` beside `backfill` is no furniture.
        both = f"{summary.trigger}: {summary.rule}"
        trigger, rule, whole = self._scale.embed([self._text, summary.rule or self._text, both])
        self.vector = normalised(trigger + rule + 2 * whole)

    @cached_property
    def parts(self) -> Floats:
        words = self._text.split()
        return self._scale.embed(_without(words, _telling(words)[:_MAX_WORDS]))

    @cached_property
    def tokens(self) -> Floats:
        words = self._text.split()
        return self._scale.tokens(" ".join(words[n] for n in _telling(words)) or self._text)


_scale_of = cache(_Scale)
_trigger_of = lru_cache(maxsize=2_048)(_Trigger)


def prepare(model: Embedder, summary: Summary) -> None:
    """Embed a trigger now, so that no prompt has to wait for it."""
    _trigger_of(model, summary)


def fits(model: Embedder, prompt: str, summaries: Sequence[Summary]) -> list[float]:
    """A score for each summary. It fires from `BAR` on."""
    if not summaries:
        return []
    scale, scores = _scale_of(model), []
    (vector,) = scale.embed([prompt])
    routine = _ROUTINE * float(np.sort(scale.probes @ vector)[-3:].mean())
    for trigger in (_trigger_of(model, summary) for summary in summaries):
        score = float(trigger.vector @ vector) - routine
        if score > _HOPELESS * scale.spread:
            score += _TRIGGER_PART * max(float((trigger.parts @ vector).min()), 0)
        if _HOPELESS < score / scale.spread < _CERTAIN:
            parts = scale.embed(_without_hinges(scale, prompt, trigger))
            score += _PROMPT_PART * float((parts @ trigger.vector).min())
        scores.append(score / scale.spread)
    return scores


def _without_hinges(scale: _Scale, prompt: str, trigger: _Trigger) -> list[str]:
    """The prompt less one word, for each of its few words that are most like the trigger's."""
    words = prompt.split()
    places = _telling(words)
    likeness = {n: (scale.tokens(words[n]) @ trigger.tokens.T).max(initial=0) for n in places}
    return _without(words, sorted(places, key=lambda n: -likeness[n])[:_HINGES])


def _telling(words: list[str]) -> list[int]:
    return [n for n, word in enumerate(words) if word.strip(".,:;?!").casefold() not in STOP_WORDS]


def _without(words: list[str], places: list[int]) -> list[str]:
    if len(places) < 2:  # nothing would be left
        return [" ".join(words)]
    return [" ".join(words[:place] + words[place + 1 :]) for place in places]
