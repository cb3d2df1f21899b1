"""How well the candidates of a scan agree with known topics."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from cogvec import CogvecError
from cogvec_eval.files import read_json_lines
from cogvec_eval.queries import tidy_path

LABELS_FILE = "labels.jsonl"


@dataclass(frozen=True)
class Agreement:
    notes: int
    topics: int
    clusters: int
    purity: float
    """The share of clustered notes that have their cluster's commonest topic."""
    coverage: float
    """The share of notes in any cluster."""


def read_topics(file: Path) -> dict[str, str]:
    """Each labelled note's topic."""
    topics: dict[str, str] = {}
    for line, record in read_json_lines(file):
        path, topic = record.get("path"), record.get("topic")
        if not (isinstance(path, str) and isinstance(topic, str | int)):
            raise CogvecError(f'{file}, line {line}: expected {{"path": "…", "topic": "…"}}.')
        if topics.setdefault(tidy_path(path), str(topic)) != str(topic):
            raise CogvecError(f"{file}, line {line}: {path} already has another topic.")
    if not topics:
        raise CogvecError(f"{file} holds no labels.")
    return topics


def agreement(clusters: Sequence[Collection[str]], topics: Mapping[str, str]) -> Agreement:
    """A note counts once in each cluster that holds a part of it. One with no label does not."""
    labelled = [set(cluster) & topics.keys() for cluster in clusters]
    counts = [Counter(topics[path] for path in cluster) for cluster in labelled if cluster]
    purity = sum(max(count.values()) for count in counts) / max(sum(map(len, labelled)), 1)
    coverage = len(set[str]().union(*labelled)) / len(topics)
    return Agreement(len(topics), len(set(topics.values())), len(clusters), purity, coverage)
