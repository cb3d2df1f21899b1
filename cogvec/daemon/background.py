"""The work that nobody waits for, one job at a time for all vaults."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pyarrow as pa

from cogvec.bootstrap.hosts import DEFAULT_HOST
from cogvec.daemon.activity import Activity
from cogvec.daemon.worker import IndexWorker
from cogvec.workspace.vault import BACKLOG_ROWS, OpenVault
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.storage.lance import import_lancedb

_SLICE_SECONDS = 1.0
_SAVE_SECONDS = 30.0
_PAUSE_SECONDS = 2.0  # without a call or an edit, before the store's library is imported
_QUIET_SECONDS = 60.0  # the same, before a vault is clustered
_NICENESS = 10

_scanning = threading.Lock()

log = logging.getLogger("cogvec.daemon")


class Background:
    """One thread that embeds for each vault in turn, and clusters them once all is quiet."""

    def __init__(self, workers: Callable[[], list[IndexWorker]], activity: Activity) -> None:
        self._workers, self._activity = workers, activity
        self._woken, self._stopped = threading.Event(), threading.Event()
        self._last_work = time.monotonic()
        # A thread cannot get its priority back, and an edit's few vectors may be waited for.
        self._backlogs = ThreadPoolExecutor(1, initializer=_lower_own_priority)
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Say that a vault has changed."""
        self._woken.set()

    def stop(self) -> None:
        """End the thread, and any child."""
        self._stopped.set()
        self.wake()
        self._thread.join(_SLICE_SECONDS)
        self._backlogs.shutdown(wait=False)

    def _run(self) -> None:
        while not self._stopped.is_set():
            self._woken.clear()
            if due := self._due():
                for worker in due:
                    self._activity.yield_to_calls(_SLICE_SECONDS)
                    worker.attempt("Embedding", self._embed)
                self._last_work = time.monotonic()
            elif not self._use_quiet():
                self._woken.wait(_PAUSE_SECONDS / 2)

    def _due(self) -> list[IndexWorker]:
        return [w for w in self._workers() if w.is_behind and w.may_try("Embedding")]

    def _embed(self, worker: IndexWorker) -> None:
        """One slice of what is pending, or else the upkeep that follows the last."""
        vault, listing = worker.vault, worker.vault.listing
        if pending := vault.pending():
            if pending >= BACKLOG_ROWS:
                count = self._backlogs.submit(vault.embed, seconds=_SLICE_SECONDS).result()
            else:
                count = vault.embed(seconds=_SLICE_SECONDS)
            worker.is_embedding = count > 0
            if not count and vault.pending():  # another process is at it
                self._stopped.wait(_SLICE_SECONDS)
            return
        worker.is_embedding = False
        warm_caches(vault)
        pa.default_memory_pool().release_unused()
        worker.embedded = listing

    def _use_quiet(self) -> bool:
        """Do one job that can wait for a quiet moment. False if there is none."""
        now = time.monotonic()
        quiet = min(self._activity.quiet_seconds(), now - self._last_work)
        for worker in self._workers() if quiet >= _PAUSE_SECONDS else ():
            if not worker.vault.is_ready:  # its listing would load the model, which may fail
                continue
            vault, listing = worker.vault, worker.vault.listing
            if listing is not worker.embedded:
                continue
            if listing is not worker.saved and now > worker.saved_at + _SAVE_SECONDS:
                worker.saved, worker.saved_at = listing, now
                worker.attempt("Saving", self._save)
                return True
            if listing is not worker.clustered and quiet >= _QUIET_SECONDS:
                worker.clustered = listing
                try:
                    if not self._cluster(vault):
                        worker.clustered = None
                except Exception as error:  # the index is not harmed
                    log.warning("Clustering %s failed: %s", vault.root, error)
                return True
        return False

    def _save(self, worker: IndexWorker) -> None:
        worker.vault.save()
        import_lancedb()  # or the first edit would wait for it

    def _cluster(self, vault: OpenVault) -> bool:
        from cogvec.schemas.discovery.candidates import is_scanned

        def must_yield() -> bool:
            return self._stopped.is_set() or bool(self._due())

        return is_scanned(vault) or scan_for_candidates(vault, must_yield)


def warm_caches(vault: OpenVault) -> None:
    """Derive now what the first prompt after a change would otherwise wait for."""
    # Imported here, so that a new daemon's vault starts loading before they do.
    from cogvec.agent.view import AgentView
    from cogvec.api.wiring import BOOSTS
    from cogvec.recall.search import Request, search
    from cogvec.workspace.links import Graph

    search(vault, Request("which notes are there?", k=1, boosts=BOOSTS))
    AgentView(vault, host=DEFAULT_HOST)
    with vault.read() as index:  # locked anew, so that a query can get in between
        index.catalog.derive(Graph)


def scan_for_candidates(vault: OpenVault, must_yield: Callable[[], bool] = bool) -> bool:
    """Cluster a vault in a child process, so that the daemon never holds what a scan needs.

    There is one such child at a time. False if it had to yield.
    """
    command = [sys.executable, "-P", "-m", "cogvec", "--vault", str(vault.root), "schema", "scan"]
    with (
        _scanning,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, cwd=vault.root.anchor
        ) as child,
    ):
        with suppress(AttributeError, OSError):  # Windows, or it is done already
            os.setpriority(os.PRIO_PROCESS, child.pid, _NICENESS)
        while child.poll() is None:
            if must_yield():
                child.terminate()
                return False
            time.sleep(0.1)
    if child.returncode:
        raise CogvecError("`cogvec schema scan` failed. Run it in a terminal to see why.")
    return True


def _lower_own_priority() -> None:
    """Only Linux gives each thread a priority, which those that it starts inherit."""
    if sys.platform == "linux":
        os.nice(_NICENESS)
