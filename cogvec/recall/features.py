"""One query against one catalog, with what the signals work out about it."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import numpy as np

from cogvec.recall.timing import Timing
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats
from cogvec_models import Embedder

T = TypeVar("T")

_WHOLE, _HEAD = 400, 256  # characters


class QueryFeatures:
    """A query's text, and a cache of whatever is derived from it."""

    def __init__(
        self,
        catalog: Catalog,
        text: str,
        model: Embedder,
        has_vector: bool = True,
        is_prompt: bool = False,
    ) -> None:
        """Without a vector, only the query's words count. A prompt's is of its `abridged` text."""
        self.catalog, self.model, self.is_prompt = catalog, model, is_prompt
        self.timing = Timing.read(catalog, text)
        self.text = self.timing.text
        self.has_vector = has_vector and model.can_embed(self.text)
        self._derived: dict[object, Any] = {}

    def derive(self, build: "Callable[[QueryFeatures], T]") -> T:
        """`build(self)`, worked out once."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast("T", self._derived[build])


def abridged(prompt: str, model: Embedder) -> str:
    """What is embedded of a prompt. The rest of a long one is slow to embed, and adds little."""
    return prompt if model.is_remote or len(prompt) <= _WHOLE else prompt[:_HEAD]


def weighted_sum(signals: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    """The score that some signals give each passage."""
    total: Floats = np.sum([values * weights.get(name, 0) for name, values in signals.items()], 0)
    return total


def top_rows(rows: Rows, scores: Floats, count: int) -> Rows:
    """The `count` rows that score highest, best first."""
    if len(rows) > count:
        places = np.argpartition(-scores, count)[:count]
        rows, scores = rows[places], scores[places]
    return rows[np.argsort(-scores, kind="stable")]
