"""The two ways to run a compiled model: onnxruntime here, or the original in a child."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from cogvec_models.child import Child
from cogvec_models.errors import ModelError, brief
from cogvec_models.manifest import GRAPH, ORIGINAL, TOKENIZER, Manifest, Role
from cogvec_models.source import Source

Floats = NDArray[np.float32]
Input = str | tuple[str, str]

# Past this, memory bandwidth and the GIL leave little to gain, and each worker needs scratch space.
MAX_WORKERS = 16


class Engine(Protocol):
    def run(self, role: Role, inputs: Sequence[Input]) -> Floats:
        """One row of raw model output for each input, of which there is at least one."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]: ...


def open_engine(source: Source, folder: Path, manifest: Manifest) -> Engine:
    if manifest.backend == "sentence-transformers":
        copy = Source(source.kind, str(folder / ORIGINAL))
        return ChildEngine(Child(copy, offline=True), batch=8)
    return OnnxEngine(folder, manifest)


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which come from file names and JSON and which tokenizers refuse."""
    return text.encode(errors="replace").decode()


class OnnxEngine:
    """Runs each text alone, on one thread, through a session that all threads share.

    So nothing is padded, no core waits for another, and a text's int8 scales, and with them its
    vector, owe nothing to its neighbours. A lone text runs on the caller's thread, past any queue.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        from tokenizers import Tokenizer

        self._folder = folder
        self._manifest = manifest
        try:
            self._session = _open_session(folder / GRAPH)
            self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # neither library has a base class of its own
            raise self._failure(error) from error
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        if "pair" in manifest.prompts:
            self._tokenizer.enable_truncation(manifest.max_tokens)
        self._room = manifest.max_tokens - self._tokenizer.num_special_tokens_to_add(False)
        self._input_names = [node.name for node in self._session.get_inputs()]
        self._workers = ThreadPoolExecutor(min(_cores(), MAX_WORKERS), "cogvec-model")

    def run(self, role: Role, inputs: Sequence[Input]) -> Floats:
        prompt = self._manifest.prompts[role]
        each = map if len(inputs) == 1 else self._workers.map
        try:
            return np.concatenate(list(each(lambda one: self._run_one(prompt, one), inputs)))
        except Exception as error:
            raise self._failure(error) from error

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [len(self._tokenizer.encode(text, add_special_tokens=False)) for text in texts]

    def _run_one(self, prompt: str, one: Input) -> Floats:
        if isinstance(one, str):
            # Cut by hand: the one tokenizer, which can be large, must also count without cutting.
            tokens = self._tokenizer.encode(prompt + one, add_special_tokens=False)
            tokens.truncate(self._room)
            tokens = self._tokenizer.post_process(tokens)
        else:
            tokens = self._tokenizer.encode(prompt + one[0], one[1])
        # Without special tokens, an empty text would leave the model nothing to read.
        columns = {"input_ids": tokens.ids or [0], "token_type_ids": tokens.type_ids or [0]}
        feed = {name: np.array([columns[name]], np.int64) for name in self._input_names}
        output: Floats = self._session.run(None, feed)[0]
        return output

    def _failure(self, error: Exception) -> ModelError:
        return ModelError(
            f"The compiled model failed to run: {brief(error)}. "
            f"Delete {self._folder} to have it compiled again."
        )


class ChildEngine:
    """Runs the original model in a child, in slices, so that a query can get in between."""

    def __init__(self, child: Child, batch: int) -> None:
        self._child = child
        self._batch = batch

    def run(self, role: Role, inputs: Sequence[Input]) -> Floats:
        starts = range(0, len(inputs), self._batch)
        slices = (inputs[start : start + self._batch] for start in starts)
        return np.concatenate([self._child.call("run", role, part) for part in slices])

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        counts: list[int] = self._child.call("count_tokens", texts)
        return counts


def _open_session(graph: Path) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # so there is no thread pool to spin
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    options.log_severity_level = 4
    # On x86 without VNNI the fastest int8 kernel overflows; this picks an exact one there.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
