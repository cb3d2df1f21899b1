"""Text to unit vectors."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from cogvec_models.engines import (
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
from cogvec_models.registry import Registry
from cogvec_models.source import DEFAULT_MODEL, Source


class Embedder:
    """An embedding model, safe to share between threads. Get one from `load_embedder`."""

    name: str
    backend: Backend
    dimension: int
    window: int
    """Tokens of a passage that fit, after special tokens and the passage prompt."""
    fingerprint: str
    """Differs whenever the vectors would. Vectors of two fingerprints must not be mixed."""
    lexicon: Lexicon | None
    """None for a model that did not export."""

    def __init__(self, source: Source, folder: Path, manifest: Manifest) -> None:
        self.name = source.name
        self.backend = manifest.backend
        self.dimension = manifest.dimension
        self.window = manifest.window
        recipe = [manifest.format, manifest.backend, manifest.digest, manifest.prompts]
        self.fingerprint = hashlib.sha256(json.dumps(recipe).encode()).hexdigest()[:12]
        self._engine = open_engine(source, folder, manifest)
        self.lexicon = None
        if isinstance(self._engine, OnnxEngine) and TOKEN_VECTORS in manifest.checksums:
            self.lexicon = Lexicon(folder, self._engine.tokenizer)
        self._gpu = GpuEmbedder(original_of(source, folder), cpu=self._engine)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """The full length of each text, without special tokens."""
        return self._engine.count_tokens([valid_unicode(text) for text in texts])

    def embed_query(self, text: str) -> Floats:
        """The vector of a query, cut at the window. Does not wait for `embed_passages`."""
        vector: Floats = self._unit(self._engine.run("query", [model_input(text)]))[0]
        return vector

    def embed_passages(self, texts: Sequence[str]) -> Floats:
        """One row for each passage, cut at the window."""
        if not texts:
            return np.empty((0, self.dimension), np.float32)
        texts = [model_input(text) for text in texts]
        vectors = self._gpu.embed(texts)
        return self._unit(self._engine.run("passage", texts) if vectors is None else vectors)

    def _unit(self, vectors: Floats) -> Floats:
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(lengths).all() and lengths.all()):
            raise ModelError(
                f"The model {self.name} gave a vector that is zero or not a number. "
                "Its weights may be damaged: fetch it again, or choose another model."
            )
        unit: Floats = vectors / lengths
        return unit


_embedders = Registry("embedder", Embedder)


def load_embedder(name: str = DEFAULT_MODEL) -> Embedder:
    """This process's embedder for a Hugging Face name or a folder, compiled on first use."""
    return _embedders.load(name)
