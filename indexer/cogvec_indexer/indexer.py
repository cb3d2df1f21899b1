"""Keeps the store and the catalog in step with the vault."""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from filelock import FileLock, Timeout

from cogvec_indexer import layout, snapshot
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import SKIPPED, Chunk, chunk_note
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.scan import Listing, Problem, Scanner, digest, read_file
from cogvec_indexer.store import DamagedStoreError, Keys, Store, note_rows
from cogvec_indexer.text import decode_with_doubt, is_binary
from cogvec_indexer.vectors import Floats
from cogvec_models import Embedder, ModelError

# Raise this when the same file would give other rows. Notes are then read again.
CHUNKER_VERSION = 1

_ROWS_PER_COMMIT = 5_000
_TEXTS_PER_READ = 4_096
_TEXTS_PER_CALL = 128  # enough to be worth sending to a GPU
_TEXTS_PER_HURRIED_CALL = 24
_SECONDS_PER_COMMIT = 3.0
_MAX_CLUTTER = 60

T = TypeVar("T")
Versions = dict[str, str]
Progress = Callable[[str, int, int], None]
"""Told the stage ("reading" or "embedding"), how much of it is done, and its size."""

log = logging.getLogger("cogvec.indexer")


class Indexer:
    """Threads may share one. Readers hold `lock` while they use `catalog`."""

    def __init__(self, scanner: Scanner, folder: Path, model: Embedder) -> None:
        self.model = model
        self.store = Store(folder, model.fingerprint, model.dimension)
        self.scanner = scanner
        self.lock = threading.RLock()
        self.listing = Listing()
        self._catalog: Catalog | None = None
        self._stamp = ""  # of the store, when it last held just what the catalog does
        self._refreshing = threading.RLock()
        self._embedding = FileLock(folder / "embedding.lock")

    @property
    def is_loaded(self) -> bool:
        """Whether `catalog` can be had without waiting."""
        return self._catalog is not None

    @property
    def catalog(self) -> Catalog:
        """The index as of the last `refresh`."""
        if self._catalog is None:
            raise CogvecError("The index is still loading. Try again in a moment.")
        return self._catalog

    def refresh(self, progress: Progress | None = None, rebuild: bool = False) -> Counter[str]:
        """Bring keyword search up to date. Counts the notes added, changed and removed."""
        with self._refreshing:
            listing = self.scanner.scan()
            if rebuild:
                self.store.drop("chunks")
            elif listing is self.listing:
                return Counter()
            counts = self._healing(lambda: self._refresh(listing, progress, rebuild))
            self.listing = listing
            return counts

    def embed(self, progress: Progress | None = None, seconds: float = math.inf) -> int:
        """Embed what is pending, L0 first, for about `seconds` at most. Returns how many texts."""
        if not len(self._pending_keys()):
            return 0
        deadline = time.monotonic() + seconds
        try:
            with self._embedding.acquire(timeout=-1 if seconds == math.inf else min(seconds, 2)):
                count = self._healing(lambda: self._embed(progress, deadline))
        except Timeout:  # another run is at it, so take what it has so far
            self.load_vectors()
            return 0
        except ModelError as error:
            self.store.record(failure=str(error))
            raise
        if self.store.state().get("failure"):
            self.store.record()
        self._healing(self._settle)
        self.tidy(_MAX_CLUTTER)
        return count

    def load_vectors(self) -> None:
        """Take in the vectors that other processes have stored."""
        self._healing(self._load_vectors)

    def tidy(self, tolerated: int = 0) -> None:
        """Prune the store if it keeps more than `tolerated` old versions."""
        if self._is_cluttered(tolerated):
            self._healing(self.store.upkeep)

    def is_current(self, path: str) -> bool:
        """Whether the catalog's rows for a note still match the file, without a scan."""
        known = self.scanner.current_digest(path)
        return self.catalog.versions.get(path) == f"{self._recipe(self.listing)}:{known}"

    def problems(self) -> list[Problem]:
        """All that is wrong with the vault's files."""
        with self.lock:
            rows = self.catalog.table.select(["path", "problems"])
            heads = rows.take(np.array([s.start for s in self.catalog.notes.values()], np.intp))
        found = [Problem(h["path"], cause) for h in heads.to_pylist() for cause in h["problems"]]
        return sorted(self.listing.problems + found, key=lambda problem: problem.path)

    def _is_cluttered(self, tolerated: int) -> bool:
        """Pruning rewrites the tables, so a large store waits until that is worth it."""
        rows = len(self._catalog or ())
        return self.store.clutter() > tolerated + (rows > snapshot.MIN_ROWS) * rows // 2_000

    def _healing(self, action: Callable[[], T]) -> T:
        """Run `action`. If it meets a damaged table, rebuild from the files and run it again."""
        for _ in range(2):  # each table may be damaged
            try:
                return action()
            except DamagedStoreError as error:
                log.warning("%s Rebuilding it.", error)
                self._healing_rebuild()
        return action()

    def _healing_rebuild(self) -> None:
        with self._refreshing:
            for _ in range(2):
                try:
                    self._refresh(self.scanner.scan(), None, reload=True)
                except DamagedStoreError:
                    continue
                return

    def _recipe(self, listing: Listing) -> str:
        """All that shapes a note's rows, apart from the note."""
        places = [(domain.id, domain.path) for domain in listing.domains]
        return digest(repr((CHUNKER_VERSION, self.model.fingerprint, places)).encode())[:8]

    def _refresh(self, listing: Listing, progress: Progress | None, reload: bool) -> Counter[str]:
        recipe = self._recipe(listing)
        wanted = {path: f"{recipe}:{content}" for path, content in listing.digests.items()}
        catalog = None if reload else self._catalog
        if catalog is not None and catalog.versions == wanted:
            return Counter()
        with self.store.lock:
            if catalog is None and not reload and (saved := snapshot.load(self.store)):
                catalog, self._stamp = saved
            held = catalog.versions if catalog else {}
            is_in_step = catalog is not None and self._stamp == self.store.stamp()
            stored = held if is_in_step else self.store.versions()
            counts = self._write(stored, wanted, listing, progress)
            stale = {path for path, _ in held.items() ^ wanted.items()}
            if catalog is None or catalog.is_worn or len(stale) > 500:
                catalog = self._load()
            elif stale:
                rows = self.store.chunks(stale)
                vectors = self.store.vectors(rows["key"].to_numpy())
                with self.lock:
                    catalog.update(stale, rows)
                    catalog.fill(*vectors)
            with self.lock:
                self._catalog = catalog
            if self._is_cluttered(_MAX_CLUTTER):
                self.store.upkeep()
            self._stamp = self.store.stamp()
        return counts

    def _load(self) -> Catalog:
        """From the store. A large one that has all its vectors is saved, and mapped from there."""
        rows = self.store.chunks()
        catalog = Catalog.of(rows, self.model.dimension)
        catalog.fill(*self.store.vectors(catalog.numbers["key"]))
        if len(catalog) > snapshot.MIN_ROWS and not len(catalog.pending()):
            if self.store.clutter():
                self.store.upkeep()
            snapshot.save(self.store, rows, catalog)
            catalog, _ = snapshot.load(self.store) or (catalog, "")
            del rows
            pa.default_memory_pool().release_unused()
        return catalog

    def _settle(self) -> None:
        """Once the embedding is done, a large catalog can move to a snapshot."""
        catalog = self.catalog
        unsettled = len(catalog) - catalog.vectors.settled_rows
        if unsettled > snapshot.MIN_ROWS and not len(self._pending_keys()):
            with self._refreshing:
                self._refresh(self.listing, None, reload=True)

    def _write(
        self, stored: Versions, wanted: Versions, listing: Listing, progress: Progress | None
    ) -> Counter[str]:
        changed = [path for path, version in wanted.items() if stored.get(path) != version]
        stale = [path for path, version in stored.items() if wanted.get(path) != version]
        self.store.replace_notes(stale, [])
        rows: list[dict[str, Any]] = []
        for done, path in enumerate(changed, 1):
            rows += self._read_note(path, listing)
            if len(rows) >= _ROWS_PER_COMMIT or done == len(changed):
                self.store.replace_notes([], rows)
                rows = []
            if progress:
                progress("reading", done, len(changed))
        removed = len(stored.keys() - wanted.keys())
        edited = len(stale) - removed
        return Counter(added=len(changed) - edited, changed=edited, removed=removed)

    def _read_note(self, path: str, listing: Listing) -> list[dict[str, Any]]:
        try:
            data = read_file(self.scanner.root / path)
        except OSError:
            return []  # it changed after the scan, and the next one will tell how
        text, doubt = decode_with_doubt(data)
        if is_binary(text):
            chunks = [Chunk(path, SKIPPED, problems=["binary data, not text"])]
        elif layout.is_generated(path, text):
            chunks = [Chunk(path, SKIPPED)]
        else:
            try:
                chunks = chunk_note(path, text, self.model, listing.domains)
            except ModelError:
                raise
            except Exception as error:  # one bad file never stops a run
                chunks = [Chunk(path, SKIPPED, problems=[f"could not be parsed: {error!r}"])]
            if doubt:
                chunks[0].problems.insert(0, doubt)
        return note_rows(chunks, f"{self._recipe(listing)}:{digest(data)}", self.model.lexicon)

    def _pending_keys(self) -> Keys:
        """Distinct, and level by level."""
        with self.lock:
            rows, numbers = self.catalog.pending(), self.catalog.numbers
            keys = numbers["key"][rows[np.argsort(numbers["level"][rows], kind="stable")]]
        distinct: Keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
        return distinct

    def _load_vectors(self) -> None:
        vectors = self.store.vectors(self._pending_keys())
        with self.lock:
            self.catalog.fill(*vectors)

    def _embed(self, progress: Progress | None, deadline: float) -> int:
        self._load_vectors()
        pending, done = self._pending_keys(), 0
        is_hurried = deadline - time.monotonic() < _SECONDS_PER_COMMIT
        size = _TEXTS_PER_HURRIED_CALL if is_hurried else _TEXTS_PER_CALL
        for start in range(0, len(pending), _TEXTS_PER_READ):
            wanted = pending[start : start + _TEXTS_PER_READ]
            texts = self.store.texts(wanted)
            keys = [key for key in wanted.tolist() if key in texts]
            while keys:
                commit_at = min(deadline, time.monotonic() + _SECONDS_PER_COMMIT)
                parts: list[Floats] = []
                count = 0
                while count < len(keys) and (not parts or time.monotonic() < commit_at):
                    batch = [texts[key] for key in keys[count : count + size]]
                    parts.append(self.model.embed_passages(batch))
                    count += len(batch)
                    if progress:
                        progress("embedding", done + count, len(pending))
                self._commit(np.array(keys[:count], np.int64), np.concatenate(parts))
                keys, done = keys[count:], done + count
                if time.monotonic() >= deadline:
                    return done
        return done

    def _commit(self, keys: Keys, vectors: Floats) -> None:
        halves = vectors.astype(np.float16)  # in memory too, so that a restart ranks the same
        self.store.add_vectors(keys, halves)
        with self.lock:
            self.catalog.fill(keys, halves)
