"""Choose the fastest backend that still agrees with the original model."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from cogvec_models.engines import Engine, Floats, OnnxEngine
from cogvec_models.manifest import GRAPH, TOKENIZER, Manifest
from cogvec_models.worker.export import export, quantize
from cogvec_models.worker.original import Original
from cogvec_models.worker.probes import PROBES


def compile_model(original: Original, folder: Path) -> Manifest:
    """Fill the folder with the model's compiled form, and describe it."""

    def probe(engine: Engine) -> Floats:
        return np.concatenate([engine.run(role, PROBES[role]) for role in original.prompts])

    expected = probe(original)
    manifest = original.describe(expected.shape[1])
    original.tokenizer.save(str(folder / TOKENIZER))
    export(original, folder / "fp32.onnx")
    quantize(folder / "fp32.onnx", folder / GRAPH)
    (folder / "fp32.onnx").unlink()
    actual = probe(OnnxEngine(folder, manifest))
    if expected.shape[1] == 1:
        actual, expected = actual.T, expected.T
    lengths = np.linalg.norm(actual, axis=1) * np.linalg.norm(expected, axis=1)
    agreement = float(((actual * expected).sum(axis=1) / lengths).mean())
    return replace(manifest, backend="onnx-int8", agreement=agreement)
