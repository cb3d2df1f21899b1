"""Fitting confidence and activation for a further embedding model.

The default model's weights are the prior, so a few small suites are enough.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cogvec import CogvecError, Vault
from cogvec.attention.state import WARM
from cogvec.recall.calibration import Features, default_calibration, log_odds
from cogvec_eval.calibration import SHARPNESS, Collector, Example, rounded, stacked
from cogvec_eval.conversations import Project
from cogvec_eval.queries import Query

Weights = dict[str, dict[str, float]]

_PULL = 2.0  # towards the prior, in examples
_NOISE = 0.05  # the share of prompts that need no note, and may turn one warm
# These tell a question from a coding prompt, which question suites cannot teach. Fitted on them,
# they let up to a quarter of real prompts turn a foreign note warm.
_KEPT = {"topic", "follow_up", "unusual_prompt", "specific_prompt", "fragment"}
_KEPT |= {"question", "question_by_name", "question_behind"}
_WARM_ODDS = math.log(WARM / (1 - WARM))


@dataclass(frozen=True)
class HeldOut:
    """One vault's figures, by a fit that left it out. A note counts once it turns warm."""

    reach: float | None
    false_injections: float | None


def collect_for(
    model: str, projects: list[Project], suites: Mapping[Path, list[Query]]
) -> tuple[str, list[Example]]:
    """The model's name in the calibration, and the examples of some projects and suites."""
    examples: list[Example] = []
    rarities, name = default_calibration().rarities, model
    sources: list[Project | Path] = [*projects, *suites]
    for source in sources:
        with Vault.open(source if isinstance(source, Path) else source.vault, model=model) as vault:
            name = Path(vault.opened.embedder.name).name
            if isinstance(source, Path):
                collector = Collector(str(source), vault, lambda _: rarities)
                examples += collector.from_queries(suites[source])
            else:
                examples += Collector(source.name, vault, lambda _: rarities).from_project(source)
    return name, examples


def fit_model(examples: list[Example]) -> Weights:
    """Both sets of weights."""
    idle = [example for example in examples if _needs_nothing(example)]
    if not idle:
        raise CogvecError('The fit needs prompts that no note helps with: "relevant": [].')
    prior = default_calibration()
    confidence = _fit(examples, prior.confidence)
    activation = _fit(examples, {name: w / SHARPNESS for name, w in prior.activation.items()})
    activation = {name: weight * SHARPNESS for name, weight in activation.items()}
    tops = [_odds(example, activation).max(initial=-100) for example in idle]
    activation["bias"] += _WARM_ODDS - float(np.quantile(tops, 1 - _NOISE))
    return {"confidence": rounded(confidence), "activation": rounded(activation)}


def score(examples: list[Example], weights: Weights) -> HeldOut:
    """How often a helpful note turns warm, and how often any does where none helps."""
    reached, intruded = [], []
    for example in examples:
        is_warm = _odds(example, weights["activation"]) >= _WARM_ODDS
        if _needs_nothing(example):
            intruded.append(is_warm.any())
        elif example.is_answered or 1 in example.labels:
            reached.append((is_warm & (np.array(example.labels) == 1)).any())
    return HeldOut(*(float(np.mean(some)) if some else None for some in (reached, intruded)))


def leave_each_out(examples: list[Example]) -> dict[str, HeldOut]:
    """The figures of each vault."""
    return {
        name: score(
            [example for example in examples if name in example.sources],
            fit_model([example for example in examples if name not in example.sources]),
        )
        for name in sorted({name for example in examples for name in example.sources})
    }


def _needs_nothing(example: Example) -> bool:
    return example.is_idle or (example.is_query and not example.is_answered)


def _features(examples: list[Example]) -> Features:
    found = (each for example in examples for each in example.candidates)
    return stacked([(each.match | each.standing, len(each.rows)) for each in found])


def _odds(example: Example, weights: Mapping[str, float]) -> np.ndarray:
    return log_odds(_features([example]), weights) if example.candidates else np.zeros(0)


def _fit(examples: list[Example], prior: Mapping[str, float]) -> dict[str, float]:
    """Logistic regression on each note's first passage, with a penalty for leaving the prior."""
    keys = [f"{n} {note}" for n, example in enumerate(examples) for note in example.notes]
    firsts, features = np.unique(keys, return_index=True)[1], _features(examples)
    matrix = np.column_stack([features[name] for name in prior])[firsts].astype(float)
    worth = np.array([label for example in examples for label in example.labels])[firsts]
    start = np.array(list(prior.values()))
    pull = _PULL * np.array([name != "bias" for name in prior]) / np.maximum(np.abs(start), 1) ** 2

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        odds, away = matrix @ weights, weights - start
        value = np.logaddexp(0, odds).sum() - odds @ worth + pull @ away**2
        return value, matrix.T @ (expit(odds) - worth) + 2 * pull * away

    bounds = [(w, w) if name in _KEPT else (None, None) for name, w in prior.items()]
    return dict(zip(prior, minimize(loss, start, jac=True, bounds=bounds).x.tolist(), strict=True))
