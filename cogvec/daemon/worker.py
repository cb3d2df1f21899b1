"""Keeps one vault's index in step with its files."""

import logging
import math
import threading
import time
from collections.abc import Callable
from typing import Self

from cogvec.daemon.activity import Activity
from cogvec.workspace.health import report
from cogvec.workspace.vault import OpenVault, translate_errors
from cogvec_indexer.scan.walk import Listing

_MAX_RETRY_SECONDS = 300.0

log = logging.getLogger("cogvec.daemon")


class IndexWorker:
    """A thread that reads what changes. `Background` embeds it, so no backlog delays an edit."""

    def __init__(self, vault: OpenVault, activity: Activity, on_read: Callable[[], None]) -> None:
        self.vault, self._activity, self._on_read = vault, activity, on_read
        self.is_embedding = False
        # The listing for which each background job was last done.
        self.embedded: Listing | None = None
        self.saved: Listing | None = None
        self.clustered: Listing | None = None
        self.saved_at = -math.inf
        self._failures: dict[str, str] = {}
        self._retries: dict[str, tuple[float, float]] = {}  # by job: the pause, and its end
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def failure(self) -> str | None:
        """Why the index is falling behind, if it is."""
        return " ".join(self._failures.copy().values()) or None

    @property
    def is_working(self) -> bool:
        """Whether a first load or a backlog is getting done."""
        return (self.is_embedding or not self.vault.is_ready) and not self._failures

    @property
    def is_behind(self) -> bool:
        """Whether something was read that the background has not finished with."""
        return self.vault.is_ready and self.vault.listing is not self.embedded

    def stop(self) -> None:
        """End the thread. Calls that already hold the vault can still finish with it."""
        self._stopped.set()

    def may_try(self, job: str) -> bool:
        """False during the pause after a failure."""
        return time.monotonic() >= self._retries.get(job, (0, 0))[1]

    def attempt(self, job: str, step: Callable[[Self], None]) -> None:
        """Take a step of a job. Each failure in a row doubles the pause before the next."""
        try:
            with translate_errors():
                step(self)
        except Exception as error:
            pause = self._retries[job][0] * 2 if job in self._failures else 1.0
            pause = min(pause, _MAX_RETRY_SECONDS)
            self._retries[job] = pause, time.monotonic() + pause
            self._failures[job] = report(f"{job} {self.vault.root}", error)
        else:
            self._failures.pop(job, None)

    def _follow(self) -> None:
        while not self._stopped.is_set():
            self.attempt("Reading", IndexWorker._read)
            self._stopped.wait(self._retries.get("Reading", (0, 0))[0])

    def _read(self) -> None:
        vault = self.vault
        for count, _ in enumerate(vault.follow(self._stopped)):
            # A hook that waits for the first load gains nothing from a pause.
            vault.refresh("text", self._activity.yield_to_hooks if vault.is_ready else None)
            self._failures.pop("Reading", None)
            if vault.pending():  # as after a repair, when the listing is the same
                self.embedded = None
            if self.is_behind:
                self._on_read()
                if count:  # opening the vault has just done so
                    vault.review_language()
            if not count:
                log.info("Serving %s with %s.", vault.root, vault.embedder.name)
