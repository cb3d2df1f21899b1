"""Text to unit vectors."""

import contextlib
import hashlib
import json
import os
import threading
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from cogvec_models.cache import Registry
from cogvec_models.engines import (
    Engine,
    Floats,
    OnnxEngine,
    model_input,
    open_engine,
    original_of,
    valid_unicode,
)
from cogvec_models.errors import ModelError
from cogvec_models.gpu import GpuEmbedder
from cogvec_models.lexicon import TOKEN_VECTORS, Lexicon
from cogvec_models.manifest import Backend, Manifest
from cogvec_models.source import DEFAULT_MODEL, NO_OPTIONS, Options, Source

_RECURRING_TEXTS = 2_000
_RECENT_QUERIES = 16  # several features may ask about one prompt, and the next turn asks again


class Embedder:
    """An embedding model, safe to share between threads. Get one from `load_embedder`."""

    name: str
    options: Options
    backend: Backend
    dimension: int
    window: int
    """Tokens of a passage that fit, after special tokens and the passage prompt."""
    fingerprint: str
    """Differs whenever the vectors would, rounding aside. Vectors of two fingerprints never mix."""
    lexicon: Lexicon | None
    """None for a model that did not export."""
    screen: Callable[[list[Any]], list[Any]] | None = None
    """For a model on another machine: takes what is private out of a note's rows."""
    outage = ""
    """Why a model on another machine could not embed the last query."""

    def __init__(
        self, source: Source, folder: Path, manifest: Manifest, engine: Engine | None = None
    ) -> None:
        self.name, self.options = source.name, source.options
        self.backend = manifest.backend
        self.dimension = manifest.dimension
        self.window = manifest.window
        recipe = [manifest.format, manifest.backend, manifest.digest, manifest.prompts]
        self.fingerprint = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:12]
        self._engine = engine or open_engine(source, folder, manifest)
        self.lexicon = None
        if isinstance(self._engine, OnnxEngine) and TOKEN_VECTORS in manifest.checksums:
            self.lexicon = Lexicon(folder, self._engine.tokenizer)
        self._gpu = GpuEmbedder(original_of(source, folder), cpu=self._engine)
        self.folder = folder
        self._recent = lru_cache(_RECENT_QUERIES)(self._embed_query)
        self._recurring: dict[str, Floats] = {}
        self._lock_for = lru_cache(_RECENT_QUERIES)(lambda _: threading.Lock())

    @property
    def is_remote(self) -> bool:
        """Whether the texts that it embeds leave the machine."""
        return self.backend == "endpoint"

    @property
    def is_outdated(self) -> bool:
        """Whether its name has come to mean another model."""
        return False

    def can_embed(self, query: str) -> bool:
        """False while a model on another machine is away, and only words can be searched for."""
        return True

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """The full length of each text, without special tokens."""
        return self._engine.count_tokens([valid_unicode(text) for text in texts])

    def embed_query(self, text: str) -> Floats:
        """The vector of a query, cut at the window. Does not wait for `embed_passages`."""
        with self._lock_for(text):
            return self._recent(text)

    def expect_queries(self, texts: Sequence[str]) -> None:
        """Start on their vectors on another core. `embed_query` gets them, or meets the error."""

        def embed() -> None:
            with contextlib.suppress(ModelError):
                for text in texts:
                    self.embed_query(text)

        threading.Thread(target=embed).start()

    def embed_standing(self, queries: Sequence[str]) -> Floats:
        """One row for each of some queries that never change. They are kept beside the model."""
        name = hashlib.sha256(json.dumps([self.fingerprint, *queries]).encode()).hexdigest()[:12]
        file = self.folder / f"standing-{name}.npy"
        with contextlib.suppress(OSError, ValueError, EOFError):
            kept: Floats = np.load(file)
            return kept
        vectors = self._unit(self._engine.run("query", [model_input(text) for text in queries]))
        with contextlib.suppress(OSError):  # the cache may be read-only
            np.save(draft := file.with_suffix(f".{os.getpid()}.npy"), vectors)
            draft.replace(file)
        return vectors

    def check(self) -> None:
        """Raise `ModelError` unless the model runs right now."""
        self._embed_query("check")

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        """One row for each passage, cut at the window."""
        if not texts:
            return np.empty((0, self.dimension), np.float32)
        texts = [model_input(text) for text in texts]
        vectors = self._gpu.embed(texts)
        return self._unit(self._engine.run("passage", texts) if vectors is None else vectors)

    def embed_recurring(self, texts: Sequence[str]) -> Floats:
        """As `embed_passages`, for one or more short texts that later calls tend to repeat."""
        known = self._recurring if len(self._recurring) < _RECURRING_TEXTS else {}
        new = [text for text in dict.fromkeys(texts) if text not in known]
        self._recurring = known = known | dict(zip(new, self.embed_passages(new), strict=True))
        return np.array([known[text] for text in texts])

    def _embed_query(self, text: str) -> Floats:
        vector: Floats = self._unit(self._engine.run("query", [model_input(text)]))[0]
        vector.flags.writeable = False  # callers share it
        return vector

    def _unit(self, vectors: Floats) -> Floats:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not np.isfinite(lengths).all():
            raise ModelError(
                f"The model {self.name} gave a vector that is not a number. "
                "Its weights may be damaged: fetch it again, or choose another model."
            )
        # A static model gives zeros for a text in which it knows no word, and that matches nothing.
        return np.asarray(vectors / np.where(lengths, lengths, 1), np.float32)


_embedders = Registry("embedder", Embedder)


def load_embedder(name: str = DEFAULT_MODEL, options: Options = NO_OPTIONS) -> Embedder:
    """This process's embedder for a Hugging Face name or a folder, compiled on first use."""
    return _embedders.load(name, options)
