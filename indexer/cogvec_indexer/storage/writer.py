"""Writing rows and vectors to the store."""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from cogvec_indexer import layout
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Halves
from cogvec_indexer.files import digest
from cogvec_indexer.formats.registry import read_note_file
from cogvec_indexer.languages.forms import DEFAULT_LANGUAGE, Language, language_of
from cogvec_indexer.processes import map_in_processes
from cogvec_indexer.progress import Progress
from cogvec_indexer.reading import read_chunks
from cogvec_indexer.scan.selection import WITHHELD_DIGEST
from cogvec_indexer.storage.lance import CHUNKS, CHUNKS_READ, Keys, Store, import_lancedb, note_rows
from cogvec_models import Embedder, Lexicon
from cogvec_models.engines import cpu_count

# Raise this when the same file would give other rows. Notes are then read again.
CHUNKER_VERSION = 7

_ROWS_PER_COMMIT = 5_000
_NOTES_PER_PART = 8
_BYTES_PER_READER = 400_000  # for less, a process takes longer to start than it saves
_MAX_READERS = 8
_TEXTS_PER_READ = 4_096
_TEXTS_PER_CALL = 128  # enough to be worth sending to a GPU
_TEXTS_PER_HURRIED_CALL = 24
_SECONDS_PER_COMMIT = 3.0


Versions = dict[str, str]
"""What each note's rows are built from: a recipe, and the note's digest."""
_Note = tuple[str, bool]  # its path, and whether it is withheld
_Part = tuple[int, pa.Table]  # how many notes, and their rows


def recipe(
    model: Embedder, domains: tuple[layout.Domain, ...], language: Language = DEFAULT_LANGUAGE
) -> str:
    """All that shapes a note's rows, apart from the note."""
    places = [(domain.id, domain.path) for domain in domains]
    return digest(repr((CHUNKER_VERSION, model.fingerprint, places, language.code)).encode())[:8]


def differing(held: Versions, wanted: Versions) -> list[str]:
    """The notes to add, change or remove."""
    changed = [path for path, version in wanted.items() if held.get(path) != version]
    is_any_gone = len(held) + sum(path not in held for path in changed) > len(wanted)
    return changed + [path for path in held if path not in wanted] if is_any_gone else changed


class Written(NamedTuple):
    """What one run did."""

    counts: Counter[str]
    """How many notes were added, changed and removed."""
    rows: pa.Table | None
    """The rows that were added, unless there were too many to keep."""


@dataclass(frozen=True)
class Writer:
    """Reads the notes of one vault into its store."""

    store: Store
    root: Path
    model: Embedder
    domains: tuple[layout.Domain, ...]
    language: Language

    def write(self, stored: Versions, wanted: Versions, progress: Progress | None) -> Written:
        """Write the notes that differ."""
        paths = differing(stored, wanted)
        changed, stale = ([path for path in paths if path in some] for some in (wanted, stored))
        self.store.delete_notes(stale)
        notes = [(path, wanted[path].endswith(WITHHELD_DIGEST)) for path in changed]
        batch, commits, done = CHUNKS.empty_table(), 0, 0
        waiting: list[pa.Table] = []
        with self._reading(notes) as parts:
            if notes:
                import_lancedb()  # while other processes read
            for count, rows in parts:
                waiting, done = [*waiting, rows], done + count
                if sum(map(len, waiting)) >= _ROWS_PER_COMMIT or done == len(notes):
                    batch, waiting = pa.concat_tables(waiting).combine_chunks(), []
                    self.store.add_notes(batch)
                    commits += 1
                if progress:
                    progress("reading", done, len(notes))
        added, removed = len(paths) - len(stale), len(paths) - len(changed)
        counts = Counter(added=added, changed=len(changed) - added, removed=removed)
        return Written(counts, batch.select(CHUNKS_READ.names) if commits < 2 else None)

    def _reading(self, notes: list[_Note]) -> AbstractContextManager[Iterator[_Part]]:
        """The notes' rows, in parts. Parsing holds the GIL, so much text goes to processes."""
        model, method = self.model, recipe(self.model, self.domains, self.language)
        window = _Window(model.window, (model.lexicon or model).count_tokens, model.screen)
        read = _Reader(
            self.root, window, model.lexicon, self.domains, self.language.code, method
        ).read
        parts = [notes[n : n + _NOTES_PER_PART] for n in range(0, len(notes), _NOTES_PER_PART)]
        size = sum(_size_of(self.root / path) for path, _ in notes)
        count = min(cpu_count(), _MAX_READERS, len(parts), size // _BYTES_PER_READER)
        if count < 2 or not model.lexicon:
            return nullcontext(map(read, parts))
        return map_in_processes(read, parts, count)


class _Window(NamedTuple):
    """As much of a model as another process needs to cut passages."""

    window: int
    count_tokens: Callable[[Sequence[str]], list[int]]
    screen: Callable[[list[Any]], list[Any]] | None


@dataclass(frozen=True)
class _Reader:
    """Turns files into rows. It is pickled for the processes that do so."""

    root: Path
    window: _Window
    lexicon: Lexicon | None
    domains: tuple[layout.Domain, ...]
    language: str
    method: str

    def read(self, notes: list[_Note]) -> _Part:
        rows = [row for note in notes for row in self._read_note(*note)]
        return len(notes), pa.Table.from_pylist(rows, schema=CHUNKS)

    def _read_note(self, path: str, is_withheld: bool) -> list[dict[str, Any]]:
        try:
            data = read_note_file(self.root / path)
        except OSError:
            return []  # it changed after the scan, and the next one will tell how
        chunks = read_chunks(path, data, self.window, self.domains, is_withheld)
        chunks = self.window.screen(chunks) if self.window.screen else chunks
        version = f"{self.method}:{digest(data)}{WITHHELD_DIGEST if is_withheld else ''}"
        return note_rows(chunks, version, self.lexicon, language_of(self.language))


def _size_of(file: Path) -> int:
    try:
        return file.stat().st_size
    except OSError:
        return 0


def pending_keys(catalog: Catalog) -> Keys:
    """The distinct keys of the rows that lack a vector, L0 first."""
    rows, numbers = catalog.pending(), catalog.numbers
    keys = numbers["key"][rows[np.argsort(numbers["level"][rows], kind="stable")]]
    distinct: Keys = keys[np.sort(np.unique(keys, return_index=True)[1])]
    return distinct


def embedded_parts(
    store: Store, model: Embedder, pending: Keys, progress: Progress | None, deadline: float
) -> Iterator[tuple[Keys, Halves]]:
    """Embed the pending texts until the deadline, and yield them in parts to commit.

    The vectors are half floats, as the store keeps them, so that a restart ranks the same.
    """
    is_hurried = deadline - time.monotonic() < _SECONDS_PER_COMMIT
    size, done = _TEXTS_PER_HURRIED_CALL if is_hurried else _TEXTS_PER_CALL, 0
    for start in range(0, len(pending), _TEXTS_PER_READ):
        wanted = pending[start : start + _TEXTS_PER_READ]
        texts = store.texts(wanted)
        keys = [key for key in wanted.tolist() if key in texts]
        while keys:
            commit_at = min(deadline, time.monotonic() + _SECONDS_PER_COMMIT)
            parts: list[Floats] = []
            count = 0
            while count < len(keys) and (not parts or time.monotonic() < commit_at):
                batch = [texts[key] for key in keys[count : count + size]]
                parts.append(model.embed_passages(batch))
                count += len(batch)
                if progress:
                    progress("embedding", done + count, len(pending))
            yield np.array(keys[:count], np.int64), np.concatenate(parts).astype(np.float16)
            keys, done = keys[count:], done + count
            if time.monotonic() >= deadline:
                return
