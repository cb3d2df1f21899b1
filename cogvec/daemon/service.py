"""What the daemon offers to its clients. Every method may block."""

import os
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cogvec import __version__
from cogvec.attention.events import Event, Reply
from cogvec.bootstrap.errors import record_error
from cogvec.daemon.activity import Activity
from cogvec.daemon.background import warm_caches
from cogvec.daemon.vaults import Vaults
from cogvec.recall.hits import Hit
from cogvec.workspace.attachments import gather, served_vaults
from cogvec.workspace.config import load_user_config
from cogvec.workspace.embedding.models import load_model
from cogvec.workspace.health import report
from cogvec.workspace.home import Home
from cogvec.workspace.locate import locate_vault
from cogvec.workspace.vault import translate_errors
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.storage.lance import import_lancedb
from cogvec_models import DEFAULT_MODEL

if TYPE_CHECKING:
    from cogvec.attention.router import Router


@dataclass(frozen=True)
class RecallAnswer:
    """What `cogvec recall --json` prints."""

    query: str
    hits: list[Hit]
    complete: bool
    notices: list[str]


@dataclass(frozen=True)
class VaultState:
    """One open vault."""

    vault: str
    ready: bool
    pending: int
    """Texts that wait for their vectors."""
    failure: str | None


@dataclass(frozen=True)
class DaemonState:
    """What the daemon is doing."""

    pid: int
    version: str
    started: float
    conversations: int
    models: list[str]
    """One name for each embedder in memory that a vault uses."""
    vaults: list[VaultState]


class Service:
    """The open vaults and the router. Each call counts as activity. Thread-safe."""

    def __init__(
        self, home: Home, activity: Activity, only: Collection[Path] | None = None
    ) -> None:
        """With `only`, no other vault can be opened."""
        self.home, self.activity = home, activity
        self._started = time.time()
        self.vaults = Vaults(home, activity, only)
        self._router: Router | None = None
        self._making_router = threading.Lock()
        self._asks_servers = only is None

    def respond(self, event: Event) -> Reply:
        """The reply to a host's event. An error is recorded, and the reply is then empty."""
        self.activity.record_event(event.session_id, ended=event.name == "end")
        try:
            with self.activity.call(is_hook=True), translate_errors():
                reply = self._router_for(event).respond(event)
        except Exception as error:
            report(f"Answering the {event.name} event in {event.cwd}", error)
            return Reply()
        if time.time() > event.deadline and event.name in ("start", "prompt"):
            record_error(self._why_late(event))
        return reply

    @translate_errors()
    def recall(self, vault: str, query: str, **options: Any) -> RecallAnswer:
        """`Vault.recall`, on a vault in memory."""
        from cogvec.api.vault import Vault  # the hook does without its imports

        with self.activity.call():
            hits = Vault(self.vaults.for_command(_root(vault))).recall(query, **options)
        return RecallAnswer(query, hits, hits.complete, hits.notices)

    @translate_errors()
    def warm(self, vaults: Collection[str]) -> None:
        """Load all that the next call would otherwise wait for."""
        with self.activity.call():
            self._router_for(None)
            for vault in vaults:
                opened = self.vaults.for_command(_root(vault))
                opened.refresh("briefly")
                warm_caches(opened)
                with opened.read() as index:
                    is_large = bool(index.catalog.snapshot)
                if not is_large:  # a large vault's start leaves this for a quiet moment
                    import_lancedb()
            if not vaults:
                import_lancedb()
                chosen = os.environ.get("COGVEC_MODEL") or load_user_config(self.home).model
                load_model(chosen or DEFAULT_MODEL)

    def state(self) -> DaemonState:
        """What the daemon is doing. Asking does not keep the daemon alive."""
        workers = self.vaults.workers()
        models = {worker.vault.embedder for worker in workers if worker.vault.is_ready}
        return DaemonState(
            os.getpid(),
            __version__,
            self._started,
            self.activity.open_sessions(),
            sorted(model.name for model in models),
            [
                VaultState(str(w.vault.root), w.vault.is_ready, w.vault.pending(), w.failure)
                for w in workers
            ],
        )

    def close(self) -> None:
        """Stop the background work, and close the router's database."""
        self.vaults.close()
        if self._router:
            self._router.close()

    def _router_for(self, event: Event | None) -> "Router":
        """It is imported and made on first use, while the event's vaults load on another core."""
        with self._making_router:
            if not self._router:
                if event:
                    scopes = served_vaults(self.home, event.cwd, event.vault, event.project_dir)
                    gather(scopes, lambda scope: self.vaults.for_agent(scope.root), str)
                from cogvec.api.wiring import make_router

                self._router = make_router(
                    self.home, self.vaults.for_agent, None, self._asks_servers
                )
            return self._router

    def _why_late(self, event: Event) -> str:
        loading = [worker for worker in self.vaults.workers() if not worker.vault.is_ready]
        causes = [worker.failure or f"{worker.vault.root} was still loading." for worker in loading]
        cause = " ".join(causes) or "If that keeps happening, raise COGVEC_DEADLINE."
        return f"The answer to the {event.name} event in {event.cwd} came too late. {cause}"


def _root(vault: str) -> Path:
    if not Path(vault).is_absolute() or "\0" in vault:
        raise CogvecError(f"A vault must be given by its absolute path, not as {vault[:200]!r}.")
    return locate_vault(vault)
