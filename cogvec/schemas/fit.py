"""How likely it is that a prompt means what a schema's trigger says.

It embeds nothing but the prompt, which the search has embedded already. docs/schemas.md has the
method.
"""

import math
import re
from collections.abc import Sequence
from functools import cache, lru_cache

import numpy as np

from cogvec.recall.probes import probes_of
from cogvec.schemas.space import normalised
from cogvec.schemas.summary import Summary
from cogvec_indexer.terms import STOP_WORDS
from cogvec_indexer.vectors import Floats
from cogvec_models import Embedder

# A logistic model, in log odds, from `python -m cogvec_eval.fit_firing examples/schemas/tuning`.
WEIGHTS = {
    "closeness": 1.88,
    "routine": -0.75,
    "length": 2.25,
    "overlap": 4.37,
    "bias": -9.56,
}

_MANY, _EASE = 16, 0.6  # fewer schemas give fewer chances of a false firing, so each needs less

_WORD = re.compile(r"[^\W_]{2,40}")
_LONG = 7  # telling words, past which more say no more
_MAX_WORDS = 100
_AKIN, _SAME = 0.3, 0.7  # the cosines between which one word comes to count as another
_USUAL_OVERLAP = 0.1


class _Space:
    """Vectors as seen from the middle of the probes, on a scale that holds for any model."""

    def __init__(self, model: Embedder) -> None:
        self._model, probes = model, probes_of(model).vectors
        self._middle = probes.mean(axis=0)
        self.probes = normalised(probes - self._middle)
        self.spread = float((self.probes @ self.probes.T)[np.triu_indices(len(probes), 1)].std())

    def vector(self, text: str) -> Floats:
        return normalised(self._model.embed_query(text) - self._middle)

    def words(self, text: str) -> Floats:
        """A vector for each telling word, from its tokens. Empty, if the model has none."""
        found = dict.fromkeys(_WORD.findall(text.casefold()))
        words = [word for word in found if word not in STOP_WORDS][:_MAX_WORDS] or [text]
        if not (lexicon := self._model.lexicon):
            return np.zeros((len(words), 0), np.float32)
        tokens = (np.array(ids, np.intp) for ids in lexicon.tokens(words))
        return normalised(np.array([lexicon.vectors(ids).sum(axis=0) for ids in tokens]))


class _Trigger:
    def __init__(self, model: Embedder, name: str, summary: Summary) -> None:
        space, trigger, rule = _space_of(model), summary.trigger, summary.rule or summary.trigger
        # Rule and name say what the trigger is about: `table` beside `backfill` is no furniture.
        texts = trigger, rule, f"{trigger}: {rule}", f"{' '.join(_WORD.findall(name))}: {trigger}"
        self.vector = normalised(np.average([*map(space.vector, texts)], 0, weights=[1, 1, 2, 2]))
        self.words = space.words(f"{name} {trigger}")


_space_of = cache(_Space)
_trigger_of = lru_cache(maxsize=2_048)(_Trigger)


def prepare(model: Embedder, name: str, summary: Summary) -> None:
    """Embed a trigger now, so that no prompt has to wait for it."""
    _trigger_of(model, name, summary)


def fits(model: Embedder, prompt: str, schemas: Sequence[tuple[str, Summary]]) -> list[float]:
    """For each name and summary, a score in log odds. It is due from 0 on."""
    ease = _EASE * max(math.log(_MANY / max(len(schemas), 1)), 0)
    found = clues(model, prompt, schemas)
    return [ease + sum(WEIGHTS[name] * value for name, value in each.items()) for each in found]


def clues(
    model: Embedder, prompt: str, schemas: Sequence[tuple[str, Summary]]
) -> list[dict[str, float]]:
    """What `WEIGHTS` weighs, for each name and summary."""
    space = _space_of(model)
    vector, words = space.vector(prompt), space.words(prompt)
    routine = float(np.sort(space.probes @ vector)[-3:].mean()) / space.spread
    return [
        {
            "closeness": float(trigger.vector @ vector) / space.spread,
            "routine": routine,
            "length": math.log(min(len(words), _LONG)),
            "overlap": _overlap(words, trigger.words),
            "bias": 1.0,
        }
        for trigger in (_trigger_of(model, *schema) for schema in schemas)
    ]


def _overlap(words: Floats, others: Floats) -> float:
    """The share of `words` among `others`, squared, since a near miss has one of them too."""
    if not words.size:
        return _USUAL_OVERLAP
    return float(np.interp((words @ others.T).max(axis=1), [_AKIN, _SAME], [0, 1]).mean() ** 2)
