"""The index in memory: the store's rows as columns, with their postings and vectors."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import fields
from typing import Any, TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cogvec_indexer.catalog.postings import Holders, Postings, Rows, spanned
from cogvec_indexer.catalog.vectors import Halves, Mask, VectorIndex
from cogvec_indexer.chunking import CARD, PASSAGE, SECTION, Chunk
from cogvec_indexer.languages.forms import DEFAULT_LANGUAGE
from cogvec_indexer.storage.lance import CHUNKS_READ, Keys

T = TypeVar("T")

_NUMBERS = ("level", "key", "first_day", "last_day", "valid_from", "valid_until")
_CHUNK_FIELDS = [f.name for f in fields(Chunk) if f.name not in ("keywords", "embedded")]


class Catalog:
    """Rows are only ever appended; those of a changed note are marked dead.

    A note's rows are consecutive and in reading order, and its card's row is its number.
    """

    def __init__(
        self, rows: pa.Table, postings: Postings, vectors: VectorIndex, snapshot: str = ""
    ) -> None:
        """`rows` are as `without_terms` gives them, and are already in the other two."""
        self.table: pa.Table = rows.drop_columns(["length", "tokens"]).slice(0, 0)
        self.postings, self.vectors = postings, vectors
        self.language = DEFAULT_LANGUAGE
        """The one whose word forms are in the postings."""
        self.snapshot = snapshot
        """The name of the snapshot that holds the first, settled rows, if there is one."""
        self.unsettled: list[pa.Table] = [CHUNKS_READ.empty_table()]
        """All other rows, as the store gave them."""
        self.notes: dict[str, range] = {}
        self.versions: dict[str, str] = {}
        self.live: Mask = np.zeros(0, bool)
        self.lengths = np.zeros(0, np.float32)  # in terms
        self.note_of: Rows = np.zeros(0, np.intp)
        self.section_of: Rows = np.zeros(0, np.intp)
        self.numbers: dict[str, NDArray[Any]] = {n: self.table[n].to_numpy() for n in _NUMBERS}
        self._tokens: list[tuple[int, NDArray[np.int32], NDArray[Any]]] = []
        self._columns: dict[str, pa.ChunkedArray] = {}  # asking the table each time is slow
        self._derived: dict[Callable[[Catalog], Any], Any] = {}
        self._with_vectors: dict[Callable[[Catalog], Any], Any] = {}
        self._loaded = len(rows)
        self._of_loaded: dict[Hashable, Any] = {}
        self._of_later: dict[Hashable, Any] = {}
        if len(rows):
            self._append(rows)

    @classmethod
    def of(cls, rows: pa.Table, dimension: int) -> "Catalog":
        """A catalog of the store's rows, as yet without their vectors."""
        postings, vectors = Postings(), VectorIndex(dimension)
        postings.add(rows["terms"], 0)
        vectors.grow(len(rows))
        catalog = cls(without_terms(rows), postings, vectors)
        catalog.unsettled.append(rows)
        return catalog

    def __len__(self) -> int:
        return len(self.live)

    @property
    def needs_reload(self) -> bool:
        """Whether so much has changed that loading afresh would pay."""
        changed = len(self) - self._loaded + np.count_nonzero(~self.live)
        return bool(changed > 2_000 + min(self._loaded / 4, 50_000))

    def update(self, stale: Iterable[str], rows: pa.Table) -> None:
        """Forget the `stale` notes, and add the notes in `rows`."""
        for path in stale:
            self.versions.pop(path, None)
            span = self.notes.pop(path, range(0))
            self.live[span.start : span.stop] = False
        if len(rows):
            self.postings.add(rows["terms"], len(self))
            self.vectors.grow(len(rows))
            self._append(without_terms(rows))
            self.unsettled.append(rows)
            self._of_later = {}
        self._derived, self._with_vectors = {}, {}

    def _append(self, rows: pa.Table) -> None:
        first, level = len(self), rows["level"].to_numpy()
        numbers = np.arange(first, first + len(rows))
        starts = np.flatnonzero(level <= CARD)
        paths, versions = (rows[name].take(starts).to_pylist() for name in ("path", "version"))
        bounds = [*(first + starts).tolist(), first + len(rows)]
        self.notes.update(zip(paths, map(range, bounds, bounds[1:]), strict=True))
        self.versions.update(zip(paths, versions, strict=True))
        start = first
        for tokens in rows["tokens"].chunks:  # without a copy
            self._tokens.append((start, tokens.offsets.to_numpy(), tokens.values.to_numpy()))
            start += len(tokens)
        self.table = pa.concat_tables([self.table, rows.drop_columns(["length", "tokens"])])
        self._columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        self.live = _extended(self.live, np.ones(len(rows), bool))
        self.lengths = _extended(self.lengths, rows["length"].to_numpy())
        self.note_of = _extended(self.note_of, np.maximum.accumulate(numbers * (level <= CARD)))
        sections = np.maximum.accumulate(numbers * (level <= SECTION))
        self.section_of = _extended(self.section_of, sections)
        for name in _NUMBERS:
            self.numbers[name] = _extended(self.numbers[name], rows[name].to_numpy())

    def fill(self, parts: Iterable[tuple[Keys, Halves]]) -> None:
        """Give each row that waits for one of some keys its vector."""
        for keys, vectors in parts:
            waiting = self.pending()
            places = pc.index_in(self.numbers["key"][waiting], pa.array(keys, pa.int64()))
            places = places.fill_null(-1).to_numpy()
            if (found := places >= 0).any():
                self.vectors.put(waiting[found], vectors[places[found]])
                self._with_vectors = {}

    def unexpired(self, day: int) -> Mask:
        """The rows that have not expired by a day."""
        until = self.numbers["valid_until"]
        mask: Mask = (until == 0) | (until > day)
        return mask

    def pending(self) -> Rows:
        """The rows without a vector."""
        return self.derive_with_vectors(_pending)

    def holders(self, term: int) -> Holders:
        """The live rows that hold a term, and its count in each."""
        rows, counts = self.postings.find(term)
        runs = self.derive(_dead_runs)
        if not (runs.size and len(dead := spanned(*rows.searchsorted(runs)))):
            return rows, counts
        return np.delete(rows, dead), np.delete(counts, dead)

    def note_starts(self) -> Rows:
        """The first row of each note, dead or live."""
        return self.derive(_note_bounds)[:-1]

    def rows_of(self, notes: Rows) -> Rows:
        """All rows of the notes at some places in `note_starts`."""
        bounds = self.derive(_note_bounds)
        return spanned(bounds[notes], bounds[notes + 1])

    def at(self, level: int) -> Mask:
        """Which rows are live and of this level."""
        return self.derive(_levels)[level]

    def derive(self, build: "Callable[[Catalog], T]") -> T:
        """`build(self)`, kept until the rows next change."""
        if build not in self._derived:
            self._derived[build] = build(self)
        return cast("T", self._derived[build])

    def derive_with_vectors(self, build: "Callable[[Catalog], T]") -> T:
        """`build(self)`, kept until the rows or their vectors next change."""
        if build not in self._with_vectors:
            self._with_vectors[build] = build(self)
        return cast("T", self._with_vectors[build])

    def derive_parts(self, build: Callable[..., T], *settings: Hashable) -> list[T]:
        """`build(rows, first_row, *settings)` for the rows loaded first, then for the rest.

        Dead rows are among them. So an edit costs the few later rows again, and never all.
        """
        key, loaded = (build, *settings), self._loaded
        if key not in self._of_loaded:
            self._of_loaded[key] = build(self.table.slice(0, loaded), 0, *settings)
        if key not in self._of_later:
            self._of_later[key] = build(self.table.slice(loaded), loaded, *settings)
        return [self._of_loaded[key], self._of_later[key]]

    def listed(self, column: str) -> list[tuple[str, int, str]]:
        """Each value in a column of lists, with the path and line of its live row."""
        parts = self.derive_parts(_listed, column)
        return [cells for part in parts for row, cells in part if self.live[row]]

    def value(self, column: str, row: int) -> Any:
        """One cell."""
        return self._columns[column][int(row)].as_py()

    def tokens(self, rows: Rows) -> tuple[NDArray[Any], Rows]:
        """The distinct tokens of some sorted rows, end to end, and how many each row has."""
        held, sizes = [], []
        parts = np.searchsorted([first for first, _, _ in self._tokens], rows, "right") - 1
        for part in np.unique(parts).tolist():
            first, offsets, values = self._tokens[part]
            places = rows[parts == part] - first
            held.append(values[spanned(offsets[places], offsets[places + 1])])
            sizes.append(offsets[places + 1] - offsets[places])
        return np.concatenate(held), np.concatenate(sizes)

    def chunk(self, row: int) -> Chunk:
        """One row as a `Chunk`."""
        return self.chunks(range(row, row + 1))[0]

    def chunks(self, rows: range) -> list[Chunk]:
        """Consecutive rows as `Chunk`s."""
        part = self.derive(_chunk_columns).slice(rows.start, len(rows))
        return [Chunk(**row) for row in part.to_pylist()]


def without_terms(rows: pa.Table) -> pa.Table:
    """The store's rows with only the count of their terms, which the postings hold."""
    return rows.append_column("length", pc.list_value_length(rows["terms"])).drop_columns("terms")


def coded(values: pa.Array | pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
    """The distinct strings, and for each value its place among them."""
    distinct = values.unique()
    return distinct.to_pylist(), pc.index_in(values, distinct).to_numpy()


def _listed(rows: pa.Table, first: int, column: str) -> list[tuple[int, tuple[str, int, str]]]:
    holders = pc.list_parent_indices(rows[column]).to_numpy()
    cells = rows["path"].take(holders), rows["start_line"].take(holders)
    listed = zip(*(c.to_pylist() for c in (*cells, pc.list_flatten(rows[column]))), strict=True)
    return list(zip((first + holders).tolist(), listed, strict=True))


def _chunk_columns(catalog: Catalog) -> pa.Table:
    return catalog.table.select(_CHUNK_FIELDS)


def _extended(column: NDArray[Any], more: NDArray[Any]) -> NDArray[Any]:
    """`np.append`, into room kept behind the column, so that an edit does not copy it."""
    size, room = len(column) + len(more), column.base
    if not len(column) or room is None or len(room) < size:
        room = np.empty(size + size // 8 + 1_000, column.dtype)
        room[: len(column)] = column
    room[len(column) : size] = more
    return room[:size]


def _note_bounds(catalog: Catalog) -> Rows:
    return np.append(np.flatnonzero(catalog.numbers["level"] <= CARD), len(catalog))


def _dead_runs(catalog: Catalog) -> NDArray[np.uint32]:
    """Where each run of dead rows starts, and where it stops."""
    edges = np.flatnonzero(np.diff(catalog.live, prepend=True, append=True))
    return edges.astype(np.uint32).reshape(-1, 2).T


def _pending(catalog: Catalog) -> Rows:
    waiting = catalog.live & ~catalog.vectors.ready
    return np.flatnonzero(waiting & (catalog.numbers["level"] >= CARD))


def _levels(catalog: Catalog) -> list[Mask]:
    return [catalog.live & (catalog.numbers["level"] == n) for n in (CARD, SECTION, PASSAGE)]
