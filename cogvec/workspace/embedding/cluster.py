"""Embedding on Ray Data. This process reads texts and stores vectors; workers only embed."""

import logging
import os
import site
import socket
import tempfile
import time
import warnings
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np
import pyarrow as pa

from cogvec.workspace.embedding.models import is_endpoint
from cogvec.workspace.embedding.publishing import survey
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.vectors import Halves
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.progress import Progress
from cogvec_indexer.storage.lance import Keys
from cogvec_models.engines import MAX_WORKERS
from cogvec_models.errors import brief
from cogvec_models.ray_worker import RayWorker

_TEXTS_PER_ROUND = 1_000_000  # what Ray's object store holds at once
_TEXTS_PER_READ = 8_192
_MIN_BLOCK, _MAX_BLOCK = 16, 2_048
_BLOCKS_PER_WORKER = 16  # so that a lost node costs little, and none is left with the tail
_CONNECT_SECONDS, _SECONDS_PER_COMMIT = 5.0, 3.0
_HOME_VARIABLES = "HOME", "USERPROFILE"


class Cluster:
    """A source of vectors. An empty `address` means RAY_ADDRESS, else a cluster of its own."""

    def __init__(self, vault: OpenVault, address: str, progress: Progress | None) -> None:
        if not find_spec("ray"):
            raise CogvecError(
                "--ray needs Ray. In cogvec's clone, install '.[ray]' with uv or pip."
            )
        if is_endpoint(vault.model):
            raise CogvecError("--ray runs a model on the workers, and this one is an endpoint.")
        self._vault, self._progress = vault, progress
        self._address = address or os.environ.get("RAY_ADDRESS") or "local"

    def __call__(self, pending: Keys) -> Iterator[tuple[Keys, Halves]]:
        """The vectors of all pending texts that may leave the machine, as they arrive."""
        may_leave = np.fromiter(survey(self._vault, self._progress).rows, np.int64)
        if not len(keys := pending[np.isin(pending, may_leave)]):
            return
        done = 0
        with _connected(self._address) as environment:
            for start in range(0, len(keys), _TEXTS_PER_ROUND):
                batches = self._embed(keys[start : start + _TEXTS_PER_ROUND], environment)
                with closing(batches):  # Ray ends this process if it is left while they are running
                    for part in _gathered(batches):
                        yield part
                        done += len(part[0])
                        if self._progress:
                            self._progress("embedding", done, len(keys))

    def _embed(
        self, keys: Keys, environment: dict[str, str]
    ) -> Generator[dict[str, Any], None, None]:
        import ray.data

        count, resources = _workers(ray.nodes())
        size = int(np.clip(len(keys) // (count * _BLOCKS_PER_WORKER), _MIN_BLOCK, _MAX_BLOCK))
        size = _MAX_BLOCK if resources.get("num_gpus") else size  # a GPU takes no small batch
        with self._vault.read() as index:
            store, model = index.store, index.model
        blocks = []
        for start in range(0, len(keys), _TEXTS_PER_READ):
            texts = store.texts(keys[start : start + _TEXTS_PER_READ])
            rows = pa.table({"key": pa.array(texts, pa.int64()), "text": list(texts.values())})
            blocks += [pa.table(batch) for batch in rows.to_batches(size)]
        embedded = ray.data.from_arrow(blocks).map_batches(
            RayWorker,
            fn_constructor_args=(model.name, model.options, model.fingerprint, environment),
            batch_size=None,
            compute=ray.data.ActorPoolStrategy(size=min(count, len(blocks))),
            **resources,
        )
        yield from embedded.iter_batches(batch_size=None, prefetch_batches=0)


def _gathered(batches: Iterator[dict[str, Any]]) -> Iterator[tuple[Keys, Halves]]:
    """Batches joined into a part every few seconds, since each part costs a commit."""
    waiting: list[dict[str, Any]] = []
    due = 0.0
    for batch in chain(batches, [None]):
        waiting += [] if batch is None else [batch]
        if waiting and (batch is None or time.monotonic() >= due):
            keys, vectors = (
                np.concatenate([b[name] for b in waiting]) for name in ("key", "vector")
            )
            yield keys, vectors
            waiting, due = [], time.monotonic() + _SECONDS_PER_COMMIT


def _workers(nodes: list[dict[str, Any]]) -> tuple[int, dict[str, int]]:
    """How many workers fit, and what each takes: a GPU, else as many cores as the smallest node."""
    offers = [node["Resources"] for node in nodes if node["Alive"]]
    if gpus := sum(int(offer.get("GPU", 0)) for offer in offers):
        return gpus, {"num_gpus": 1}
    if not (cores := [count for offer in offers if (count := int(offer.get("CPU", 0)))]):
        raise CogvecError("The Ray cluster has no node with a CPU or a GPU.")
    each = min(*cores, MAX_WORKERS)
    return sum(count // each for count in cores), {"num_cpus": each}


@contextmanager
def _connected(address: str) -> Iterator[dict[str, str]]:
    """Join or start a cluster. Gives the variables that its workers must set."""
    if address not in ("local", "auto"):
        _check_reachable(address)
    if address == "local":  # Ray reads this on import, and then listens on loopback alone
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    import ray.data

    is_ours = not ray.is_initialized()
    try:
        with tempfile.TemporaryDirectory() as home:
            environment = _start(address, Path(home)) if is_ours else {}
            context = ray.data.DataContext.get_current()
            context.enable_progress_bars = context.print_on_execution_start = False
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            yield environment
    except CogvecError:
        raise
    except Exception as error:  # a node that fails to start raises no narrower one
        cause = str(error).strip().rpartition("\n")[2][:500] or brief(error)
        raise CogvecError(
            f"Embedding on Ray failed: {cause} What was done is kept, so a new run resumes."
        ) from error
    finally:
        if is_ours:
            ray.shutdown()


def _start(address: str, home: Path) -> dict[str, str]:
    import ray

    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    if address != "local":
        ray.init(address, **quiet)
        return {}
    # Even with usage reports off, a head asks the clouds' metadata services where it runs,
    # unless the home folder has this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    real = {name: os.environ.get(name, "") for name in _HOME_VARIABLES}
    moved = dict.fromkeys(_HOME_VARIABLES, str(home)) | {"PYTHONUSERBASE": site.getuserbase()}
    with patch.dict(os.environ, moved), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "lancedb fork")  # each fork goes straight on to an exec
        ray.init(address, include_dashboard=False, **quiet)
    return real


def _check_reachable(address: str) -> None:
    """Ray would keep trying for minutes."""
    try:
        place = urlsplit(f"//{address}")
        if "/" in address or not (place.hostname and place.port):
            raise ValueError(address)
        socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()
    except ValueError:
        raise CogvecError(
            f"--ray takes `auto` or the HOST:PORT of a cluster's head, not {address[:100]!r}. "
            "Ray Data needs this command to run on one of the cluster's nodes."
        ) from None
    except OSError as error:
        raise CogvecError(f"No Ray cluster answers at {address}: {brief(error)}.") from error
