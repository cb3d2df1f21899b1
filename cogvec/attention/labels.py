"""The user's word on a note after a prompt: it was helpful, or it was noise."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Verdict = Literal["helpful", "noise"]

_HELPFUL = 4.0  # in log odds of activation; by judgement, it lifts a near miss of 0.07 to hot


@dataclass(frozen=True)
class Label:
    """It outlives its turn, which is known by its `time`."""

    time: float
    name: str
    verdict: Verdict
    prompt_keywords: list[str]

    def holds_for(self, asked: set[str]) -> bool:
        """Whether a prompt shares two thirds of its keywords with the one that was labelled."""
        own = self.prompt_keywords
        return 3 * len(asked.intersection(own)) >= 2 * max(len(asked), len(own), 1)


def verdicts_for(keywords: list[str], labels: Iterable[Label]) -> dict[str, Verdict]:
    """The last word on each note, among the labels that hold for a prompt."""
    asked = set(keywords)
    return {label.name: label.verdict for label in labels if label.holds_for(asked)}


def with_verdicts(odds: dict[str, float], verdicts: dict[str, Verdict]) -> dict[str, float]:
    """The log odds that use has earned, where the user's word that a note helps overrules them."""
    return odds | {path: _HELPFUL for path, verdict in verdicts.items() if verdict == "helpful"}
