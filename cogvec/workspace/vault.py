"""One open vault: its settings and its index. Every command and feature works through this."""

import logging
import math
import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

from cogvec.bootstrap.find_vault import CONFIG_NAME
from cogvec.workspace.config import load_config, shared_location
from cogvec.workspace.embedding.client import patiently
from cogvec.workspace.embedding.models import load_model
from cogvec.workspace.embedding.store import SharedStore, SharedStoreError
from cogvec.workspace.globs import matches_note
from cogvec.workspace.home import DISK_REMEDY, Home
from cogvec.workspace.language import VaultLanguage
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.formats.registry import note_suffixes
from cogvec_indexer.index import Index, VectorSource
from cogvec_indexer.languages.forms import language_of
from cogvec_indexer.languages.lists import ENGLISH
from cogvec_indexer.layout import MANIFEST
from cogvec_indexer.progress import Progress
from cogvec_indexer.scan.scanner import Scanner
from cogvec_indexer.scan.selection import Selection
from cogvec_indexer.scan.walk import Listing, Problem, read_manifest
from cogvec_models import (
    DEFAULT_MODEL,
    MULTILINGUAL_MODEL,
    Embedder,
    ModelError,
    Options,
)

USERS_FOLDER = ".cogvec-users"  # hidden, so that the shared vault's index never enters it

Freshness = Literal["cached", "text", "briefly", "complete"]
Urgent = Callable[[Catalog], Rows]
"""Picks the rows whose vectors a query needs most."""

# How long a query may spend on indexing before it answers from what is ready.
_FIRST_WAIT_SECONDS = 15.0
_LATER_WAIT_SECONDS = 2.0
_FETCH_PAUSE_SECONDS = 300.0
BACKLOG_ROWS = 150  # about what is embedded in that time
_FIRST_ROWS = 8 * BACKLOG_ROWS  # a larger first backlog would outlast the longer wait anyway

log = logging.getLogger("cogvec.workspace")


class Indexed(NamedTuple):
    """What one full run did."""

    counts: Counter[str]
    """How many notes were added, changed and removed."""
    embedded: int
    fetched: int
    notices: list[str]


@contextmanager
def translate_errors() -> Iterator[None]:
    """Turn what the model or the machine raises into the one error that callers handle."""
    try:
        yield
    except ModelError as error:
        raise CogvecError(str(error)) from error
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        raise CogvecError(f"{error.strerror or error}{where}. {DISK_REMEDY}") from error


class OpenVault:
    """A vault's config and index. Thread-safe."""

    def __init__(
        self,
        root: Path,
        home: Home,
        model: str | None = None,
        get_vault: "Callable[[Path], OpenVault] | None" = None,
        has_worker: bool = False,
    ) -> None:
        """`get_vault` supplies attached vaults, for a process that keeps each vault open once.

        `has_worker` says that another thread calls `embed`, so no query waits for a backlog.
        """
        self.get_vault = get_vault or cache(lambda other: OpenVault(other, home, model))
        self.root, self.home, self.chosen_model = root, home, model
        self.folder = home.index_folder(root)
        self.trusted = home.is_trusted(root)
        self.config, self._config_notices = load_config(root, home, self.trusted)
        self._named_model = model or os.environ.get("COGVEC_MODEL") or self.config.model
        self._language = VaultLanguage(self.folder)
        self.is_behind_port = False
        """Whether its callers came through a port. Their words go to no attached server."""
        self._opened_index: Index | None = None
        self._opening = threading.Lock()
        self._wait = _FIRST_WAIT_SECONDS
        self._fetched_at = -math.inf
        self.has_worker, self._opened_at = has_worker, time.monotonic()

    @property
    def _index(self) -> Index:
        """The index. Opening it loads the model."""
        with self._opening:
            if self._opened_index is None:
                self._judge_language(scanner := self.scanner())
                language = language_of(self.language)
                self._opened_index = Index(scanner, self.folder, self._load_model(), language)
            return self._opened_index

    @property
    def language(self) -> str:
        """The code of the language that the user set, or that the notes were judged to be in."""
        return self.config.language[:2].lower() or self._language.remembered()

    @property
    def model(self) -> str:
        """The name of the model that the user chose, or else of the one for the language."""
        usual = DEFAULT_MODEL if self.language == ENGLISH else MULTILINGUAL_MODEL
        return self._named_model or usual

    @property
    def is_outdated(self) -> bool:
        """Whether another language, or another model at its endpoint, was found since it opened."""
        index = self._opened_index
        return bool(index and (index.language.code != self.language or index.model.is_outdated))

    def review_language(self) -> None:
        """Judge a new or small vault again after an edit. `is_outdated` tells the outcome."""
        if not (self.config.language or self._language.is_settled):
            self._judge_language(self.scanner())

    def _judge_language(self, scanner: Scanner, afresh: bool = False) -> None:
        before = self.model
        if not self.config.language:
            self._language.judge(scanner, afresh)
        if self.model != before:
            log.info(
                "The notes are in %r, so cogvec uses the %s model %s. `model` sets another.",
                self.language,
                "English" if self.language == ENGLISH else "multilingual",
                self.model,
            )

    def _load_model(self) -> Embedder:
        """A vault that has worked offline with the English model goes on working."""
        config = self.config
        options = Options(config.query_prompt, config.passage_prompt, config.dimension)
        try:
            return load_model(self.model, options)
        except ModelError as error:
            if self._named_model or self.model == DEFAULT_MODEL:
                raise
            self._config_notices.append(f"Using the English model {DEFAULT_MODEL}. {error}")
            return load_model(DEFAULT_MODEL, options)

    @property
    def is_ready(self) -> bool:
        """Whether the index is in memory, so that using it will not block."""
        return self._opened_index is not None and self._opened_index.is_loaded

    @property
    def embedder(self) -> Embedder:
        """The embedding model, loaded on first use."""
        return self._index.model

    @property
    def shared(self) -> SharedStore | None:
        """The team's vectors, if the user named a place for them."""
        if USERS_FOLDER in self.root.parts:  # not even a hash of their memories may go there
            return None
        named = shared_location(os.environ.get("COGVEC_SHARED", ""), Path(CONFIG_NAME))
        return SharedStore(place) if (place := named or self.config.shared) else None

    @property
    def listing(self) -> Listing:
        """The files, domains and ignore rules that the last refresh found."""
        return self._index.listing

    @property
    def failure(self) -> str | None:
        """Why the last attempt to embed failed, in any process. None if it did not."""
        return self._index.store.state().get("failure")

    @contextmanager
    def read(
        self, fresh: Freshness = "cached", progress: Progress | None = None
    ) -> Iterator[Index]:
        """Refresh the index, and keep other threads from changing it until the block ends.

        Blocks may nest, but only the outermost may refresh: a refresh waits for other threads,
        which may be waiting for this block. To get the notices, call `refresh` first.
        """
        self.refresh(fresh, progress)
        with translate_errors(), (index := self._index).lock:
            yield index

    @translate_errors()
    def refresh(
        self,
        fresh: Freshness = "text",
        progress: Progress | None = None,
        first: Urgent | None = None,
    ) -> list[str]:
        """Bring the index up to date, and return notices for the user.

        `cached` does nothing, `text` indexes changed files for keyword search, `briefly` also
        embeds as much as a query can wait for, and `complete` embeds everything.
        `first` says where `briefly` starts on a backlog.
        """
        if fresh == "briefly":
            return self._catch_up(progress, first)
        if fresh != "cached":
            self._index.refresh(progress)
        if fresh == "complete":
            self._index.embed(progress)
        return []

    @translate_errors()
    def embed(self, progress: Progress | None = None, seconds: float = math.inf) -> int:
        """Embed waiting rows for up to `seconds`, without a new scan. Returns how many."""
        self._fetch_backlog()
        return self._index.embed(progress, seconds)

    @translate_errors()
    @patiently()
    def index_all(
        self, progress: Progress | None, rebuild: bool, cluster: VectorSource | None = None
    ) -> Indexed:
        """Refresh, take shared vectors, embed on a `cluster` and then here, tidy and save."""
        try:
            return self._index_all(progress, rebuild, cluster)
        except ModelError:
            if not self.is_outdated:
                raise
        return self._index_all(progress, rebuild, cluster)

    def _index_all(
        self, progress: Progress | None, rebuild: bool, cluster: VectorSource | None
    ) -> Indexed:
        if self._opened_index or rebuild:  # else opening it does that
            self._judge_language(self.scanner(), afresh=rebuild)
        if self.is_outdated:
            self.close()
        counts = self._index.refresh(progress, rebuild)
        if self.embedder.is_remote:  # with nothing pending, nothing else would find a new model
            self.embedder.check()
        fetched, notices = self._fetch()
        embedded = self._index.fill(cluster) if cluster else 0
        embedded += self._index.embed(progress)
        self._index.tidy()
        self.save()
        return Indexed(counts, embedded, fetched, notices)

    def _fetch(self) -> tuple[int, list[str]]:
        """Take the pending vectors that the shared store has. Returns how many, and notices."""
        if not (store := self.shared):
            return 0, []
        model, self._fetched_at = self.embedder, time.monotonic()
        try:
            return self._index.fill(partial(store.vectors, model.fingerprint, model.dimension)), []
        except SharedStoreError as error:
            return 0, [f"{error} Embedding without them."]

    def _fetch_backlog(self) -> None:
        """A few texts are embedded sooner than they are fetched."""
        is_due = time.monotonic() > self._fetched_at + _FETCH_PAUSE_SECONDS
        if is_due and self.shared and self.pending() >= BACKLOG_ROWS:
            for notice in self._fetch()[1]:
                log.warning("%s", notice)

    def load_vectors(self) -> None:
        """Take in the vectors that other processes have stored."""
        self._index.load_vectors()

    def follow(self, stopped: threading.Event) -> Iterator[None]:
        """Yield at once, and then whenever a refresh is due, until `stopped` is set."""
        return self._index.scanner.follow(stopped)

    def pending(self) -> int:
        """How many rows wait for their vectors. Zero until the index is loaded."""
        if not self.is_ready:
            return 0
        with self.read() as index:
            return len(index.catalog.pending())

    def purge(self) -> None:
        """Erase from the index's files all text that the vault no longer has."""
        self._index.refresh()
        self._index.store.purge()
        self._index.scanner.save()

    def save(self) -> None:
        """Cache the index on disk, so that the next process starts quickly."""
        if self._opened_index:
            self._opened_index.save()

    def _catch_up(self, progress: Progress | None, first: Urgent | None) -> list[str]:
        """Index all changed text, and embed as much as a query can wait for. Returns notices."""
        index, started = self._index, time.monotonic()
        is_new = started < self._opened_at + _FIRST_WAIT_SECONDS
        is_left_to_worker = self.has_worker and not is_new and self.pending() >= BACKLOG_ROWS
        index.refresh(progress)
        if is_left_to_worker:
            return [f"Embedding failed: {failure}"] if (failure := self.failure) else []
        if not self.has_worker:
            self._fetch_backlog()
        wait, self._wait = self._wait, _LATER_WAIT_SECONDS
        try:
            if first and self.pending() >= BACKLOG_ROWS:
                with index.lock:
                    keys = index.catalog.numbers["key"][first(index.catalog)]
                index.embed_now(keys)
            spent = time.monotonic() - started
            if self.pending() <= _FIRST_ROWS:
                index.embed(progress, max(wait - spent, _LATER_WAIT_SECONDS))
            elif spent < _LATER_WAIT_SECONDS:
                index.embed(progress, _LATER_WAIT_SECONDS - spent)
        except ModelError as error:
            return [f"Embedding failed: {error}"]
        return []

    @property
    def notices(self) -> list[str]:
        """What is wrong with the files that configure the vault, as they are right now."""
        try:
            read_manifest(self.root)
        except ValueError as error:
            return [*self._config_notices, f"{MANIFEST}: {error}."]
        return list(self._config_notices)

    def problems(self) -> list[Problem]:
        """All that keeps something out of the index."""
        in_config = [Problem(CONFIG_NAME, notice) for notice in self._config_notices]
        return in_config + self._index.problems()

    def absolute(self, path: str) -> str:
        """Where a note is, without the `..` that leads to a source outside the vault."""
        return Path(os.path.normpath(self.root / path)).as_posix()

    def cited(self, path: str) -> str:
        """A note's path as results give it: from the vault if it lies inside, else absolute."""
        return self.absolute(path) if path.startswith("../") else path

    def scanner(self) -> Scanner:
        """A new scanner of the vault's files, which needs no model."""
        sources = tuple(map(Path, self.config.sources))
        selection = Selection(note_suffixes(self.config.formats), self.withholds)
        return Scanner(self.root, sources, self.trusted, self.folder / "digests.json", selection)

    def withholds(self, path: str) -> bool:
        """Whether the `withhold` setting keeps a note from agents."""
        patterns = self.config.withhold
        return bool(patterns) and any(matches_note(one, self.root, path) for one in patterns)

    def skipped(self) -> dict[str, int]:
        """How many files of each kind are not indexed."""
        return self._index.skipped()

    def close(self) -> None:
        """Let go of the index in memory."""
        self.save()
        self._opened_index = None
