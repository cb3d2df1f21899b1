"""The two ways to run a compiled model: onnxruntime here, or the original in a child."""

import contextlib
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from cogvec_models.child import Child
from cogvec_models.errors import ModelError, brief
from cogvec_models.manifest import GRAPH, ORIGINAL, OVERFLOW_TEST, TOKENIZER, Manifest, Role
from cogvec_models.source import Source

Floats = NDArray[np.float32]
Input = str | tuple[str, str]
Item = TypeVar("Item")

# Past this, memory bandwidth and the GIL leave little to gain, and each worker needs scratch space.
MAX_WORKERS = 16
# Far past any window. Tokenizing megabytes only to drop them would take seconds.
MAX_CHARACTERS = 20_000

_opening = threading.Lock()
if sys.platform != "win32":  # a child would wait for ever on a load that it has no thread for
    os.register_at_fork(
        before=_opening.acquire, after_in_parent=_opening.release, after_in_child=_opening.release
    )


class Engine(Protocol):
    """Runs a model."""

    def run(self, role: Role, inputs: Sequence[Input]) -> Floats:
        """One row of raw model output for each input, of which there is at least one."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]: ...


def open_engine(source: Source, folder: Path, manifest: Manifest) -> Engine:
    if manifest.backend == "sentence-transformers":
        return ChildEngine(Child(original_of(source, folder), offline=True), batch=8)
    return OnnxEngine(folder, manifest)


def original_of(source: Source, folder: Path) -> Source:
    """The uncompiled model: the copy in the cache, if there is one."""
    copy = folder / ORIGINAL / Path(source.location).name
    return replace(source, location=str(copy)) if copy.is_dir() else source


def cosines(left: Floats, right: Floats) -> Floats:
    """The cosine of each row of `left` with the same row of `right`. Two zero rows agree."""
    lengths = np.linalg.norm(left, axis=1) * np.linalg.norm(right, axis=1)
    found: Floats = (left * right).sum(axis=1) / np.where(lengths, lengths, 1)
    found[~(left.any(axis=1) | right.any(axis=1))] = 1
    return found


def model_input(text: str) -> str:
    return valid_unicode(text[:MAX_CHARACTERS])


def valid_unicode(text: str) -> str:
    """Replace lone surrogates, which come from file names and JSON and which tokenizers refuse."""
    return text.encode(errors="replace").decode()


def encode_all(tokenizer: Any, texts: Sequence[str]) -> Iterator[Any]:
    """The tokens of each text, without special ones. It uses every core, and not the GIL."""
    for part in _slices(texts, 256):
        yield from tokenizer.encode_batch_fast(part, add_special_tokens=False)


class OnnxEngine:
    """Runs each text alone, on one thread, through a session that all threads share.

    So nothing is padded, no core waits for another, and a text's int8 scales, and with them its
    vector, owe nothing to its neighbours.
    """

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        from tokenizers import Tokenizer

        self._folder = folder
        self._manifest = manifest
        self._opened: Any = None
        threading.Thread(target=self._preload, name="cogvec-model").start()
        try:
            self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        except Exception as error:  # it has no base class of its own
            raise self._failure(error) from error
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        if "pair" in manifest.prompts:
            self.tokenizer.enable_truncation(manifest.max_tokens)
        self._room = manifest.max_tokens - self.tokenizer.num_special_tokens_to_add(False)

    def run(self, role: Role, inputs: Sequence[Input]) -> Floats:
        prompt = self._manifest.prompts[role]
        try:
            if len(inputs) == 1:
                return self._run_one(prompt, inputs[0])
            # Workers of its own, so that a small call never queues behind a large one.
            with ThreadPoolExecutor(min(cpu_count(), MAX_WORKERS), "cogvec-model") as workers:
                return np.concatenate(list(workers.map(partial(self._run_one, prompt), inputs)))
        except Exception as error:
            raise self._failure(error) from error

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return list(map(len, encode_all(self.tokenizer, texts)))

    def _run_one(self, prompt: str, one: Input) -> Floats:
        if isinstance(one, str):
            # Cut by hand: the one tokenizer, which can be large, must also count without cutting.
            tokens = self.tokenizer.encode(prompt + one, add_special_tokens=False)
            tokens.truncate(self._room)
            tokens = self.tokenizer.post_process(tokens)
        else:
            tokens = self.tokenizer.encode(prompt + one[0], one[1])
        # Without special tokens, an empty text would leave the model nothing to read.
        columns = {"input_ids": tokens.ids or [0], "token_type_ids": tokens.type_ids or [0]}
        session = self._opened or self._open()
        feed = {one.name: np.array([columns[one.name]], np.int64) for one in session.get_inputs()}
        output: Floats = session.run(None, feed)[0]
        return output

    def _preload(self) -> None:
        """Load the graph on another core, while the caller goes on to load its index."""
        with contextlib.suppress(Exception):  # a run tries again, and names the cause
            self._open()

    def _open(self) -> Any:
        with _opening:
            folder = self._folder
            self._opened = self._opened or open_session(folder / GRAPH, _int8_overflows(folder))
        return self._opened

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
        slices = _slices(inputs, self._batch)
        return np.concatenate([self._child.call("run", role, part) for part in slices])

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        counts: list[int] = self._child.call("count_tokens", texts)
        return counts


def open_session(graph: Path | bytes, safe_int8: bool = False) -> Any:
    """An onnxruntime session that runs each call on the caller's thread."""
    # onnxruntime reports usage to Microsoft by default, and only this switch stops all of it.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # so there is no thread pool to spin
    options.enable_mem_pattern = False  # it would keep a plan for every length of text
    options.log_severity_level = 4
    options.add_session_config_entry("session.x64quantprecision", str(int(safe_int8)))
    return onnxruntime.InferenceSession(
        graph,
        options,
        providers=["CPUExecutionProvider"],
        disabled_optimizers=["SkipLayerNormFusion"],  # slower than the two operators it replaces
    )


def _int8_overflows(folder: Path) -> bool:
    """Whether this model's weights need the slower, exact int8 kernel on this CPU.

    Asked at each load, because a cache can move between machines.
    """
    return not open_session(folder / OVERFLOW_TEST).run(None, {})[0].all()


def _slices(items: Sequence[Item], size: int) -> Iterator[Sequence[Item]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def cpu_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
