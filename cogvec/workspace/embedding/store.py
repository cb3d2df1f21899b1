"""A team's vectors in LanceDB, in a folder or a bucket: one table for each model, and no text.

Nothing locks it. Publishers only append, and check afterwards that their rows are there.
"""

import contextlib
import os
import re
import threading
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cogvec.workspace.secrets import redact
from cogvec_indexer.catalog.vectors import Halves
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.storage.lance import Keys, import_lancedb, vector_column, vector_matrix
from cogvec_models.errors import brief

FORMAT = 1
ANSWER_SECONDS = 10.0

_PREFIX = "shared-"
_FORMAT_KEY = b"cogvec.format"
_CLOUD_VARIABLES = ("AWS_", "AZURE_", "GOOGLE_")
_READ_SECONDS, _WRITE_SECONDS = 60.0, 3_600.0
_MAX_LISTED_KEYS = 10_000  # for more, reading all is quicker
_ROWS_PER_PART = 20_000
_MAX_FRAGMENTS = 32

T = TypeVar("T")


class SharedStoreError(CogvecError):
    """The shared store is out of reach, damaged, or of a newer format."""


class SharedStore:
    """The vectors at one location. Every method ends within a time limit."""

    def __init__(self, location: str) -> None:
        self.location = location
        self._is_folder = "://" not in location

    def vectors(self, model: str, dimension: int, keys: Keys) -> Iterator[tuple[Keys, Halves]]:
        """In parts, each sound vector that it has of some keys, once."""
        if not len(keys) or (name := _PREFIX + model) not in self._names():
            return
        query = self._open(name).search().select(["key", "vector", "checksum"]).limit(None)
        if len(keys) <= _MAX_LISTED_KEYS:
            query = query.where(_among(keys))
        batches = self._call(lambda: query.to_batches(_ROWS_PER_PART), _READ_SECONDS)
        wanted = set(keys.tolist())

        def next_part() -> tuple[Keys, Halves] | None:
            if (batch := next(batches, None)) is None:
                return None
            rows = pa.table(batch).drop_null()
            found, vectors = rows["key"].to_numpy(), vector_matrix(rows["vector"])
            is_sound = rows["checksum"].to_numpy() == _checksums(found, vectors)
            is_sound &= np.isfinite(vectors).all(axis=1)
            places = {int(found[n]): n for n in np.flatnonzero(is_sound) if int(found[n]) in wanted}
            wanted.difference_update(places)
            chosen = np.fromiter(places.values(), np.intp)
            return found[chosen], vectors[chosen].reshape(len(chosen), dimension)

        while wanted and (part := self._call(next_part, _READ_SECONDS)):
            if len(part[0]):
                yield part

    def create(self, model: str, dimension: int) -> None:
        """Make a model's table, unless it is there."""
        name, schema = _PREFIX + model, _schema(dimension)
        if self._is_folder:
            self._call(lambda: Path(self.location).mkdir(parents=True, exist_ok=True))
        try:
            if name not in self._names():
                self._call(lambda: self._connect().create_table(name, schema=schema), _READ_SECONDS)
        except SharedStoreError as error:
            if isinstance(error.__cause__, TimeoutError) or name not in self._names():
                raise  # else another publisher was quicker

    def add(self, model: str, keys: Keys, vectors: Halves, lines: list[list[int]]) -> None:
        """Append vectors, each with the hashes of the lines that it was made from."""
        columns = [keys, vector_column(vectors), _checksums(keys, vectors), lines]
        rows, table = (
            pa.table(columns, schema=_schema(vectors.shape[1])),
            self._open(_PREFIX + model),
        )
        self._call(lambda: table.add(rows), _WRITE_SECONDS)
        if self._call(table.stats)["fragment_stats"]["num_small_fragments"] > _MAX_FRAGMENTS:
            with contextlib.suppress(SharedStoreError):  # another publisher may be at it
                self._call(table.optimize, _WRITE_SECONDS)

    def remove(self, keys: Keys, lines: Keys, is_retry: bool = False) -> int:
        """Erase some keys' vectors, and all made from some lines, of any model. Returns how many.

        A removal that failed may have left deleted rows in the files, so a retry rewrites them all.
        """
        count = 0
        for table in map(self._open, self._names()):
            doomed = self._call(partial(_matching, table, keys, lines), _WRITE_SECONDS)
            if len(doomed) or is_retry:
                self._call(partial(_erase, table, doomed), _WRITE_SECONDS)
            count += len(doomed)
        return count

    def _names(self) -> list[str]:
        def names() -> list[str]:
            if self._is_folder and not Path(self.location).is_dir():  # connecting would make it
                raise FileNotFoundError("there is no such folder")
            return [n for n in self._connect().list_tables().tables if n.startswith(_PREFIX)]

        import_lancedb()
        return self._call(names)

    def _open(self, name: str) -> Any:
        import_lancedb()
        table = self._call(lambda: self._connect().open_table(name))
        stated = (self._call(lambda: table.schema).metadata or {}).get(_FORMAT_KEY, b"")
        if stated != b"%d" % FORMAT:
            is_newer = stated.isdigit() and int(stated) > FORMAT
            cause = "has a newer format. Upgrade cogvec" if is_newer else "is not cogvec's"
            raise SharedStoreError(f"The table {name} in {self.location} {cause}.")
        return table

    def _connect(self) -> Any:
        import lancedb

        options = {k.lower(): v for k, v in os.environ.items() if k.startswith(_CLOUD_VARIABLES)}
        endpoint = options.get("aws_endpoint") or options.get("aws_endpoint_url", "")
        options |= {"allow_http": "true"} if endpoint.startswith("http://") else {}
        return lancedb.connect(self.location, storage_options=options | {"client_max_retries": "2"})

    def _call(self, action: Callable[[], T], seconds: float = 0) -> T:
        """On a thread that can be left behind, since a dead mount or server may never answer."""
        outcome: Future[T] = Future()
        seconds = seconds or ANSWER_SECONDS

        def run() -> None:
            try:
                outcome.set_result(action())
            except BaseException as error:  # a panic in LanceDB is no `Exception`
                outcome.set_exception(RuntimeError(brief(error)))

        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(seconds)
        except (TimeoutError, RuntimeError) as error:
            said = re.sub(r", (?:location: )?/\S+\.rs\S*", "", str(error))
            cause = redact(said) or f"no answer in {seconds:.0f} s"
            raise SharedStoreError(
                f"The shared vectors in {self.location} are out of reach or damaged ({cause})."
            ) from error


def _schema(dimension: int) -> pa.Schema:
    columns = {
        "key": pa.int64(),
        "vector": pa.list_(pa.float16(), dimension),
        "checksum": pa.uint32(),  # LanceDB does not notice a flipped bit
        "lines": pa.list_(pa.int64()),
    }
    return pa.schema(columns, {_FORMAT_KEY: b"%d" % FORMAT})


def _checksums(keys: Keys, vectors: Halves) -> Any:
    rows = zip(keys.tolist(), vectors, strict=True)
    return np.array([zlib.crc32(b"%d" % key + row.tobytes()) for key, row in rows], np.uint32)


def _among(keys: Keys) -> str:
    return f"key IN ({', '.join(map(str, keys.tolist()))})"


def _matching(table: Any, keys: Keys, lines: Keys) -> Keys:
    rows = table.search().select(["key", "lines"]).limit(None).to_arrow()
    held, hashes = rows["key"].to_numpy(), pc.list_flatten(rows["lines"]).to_numpy()
    holders = pc.list_parent_indices(rows["lines"]).to_numpy()
    doomed: Keys = np.union1d(held[holders[np.isin(hashes, lines)]], np.intersect1d(held, keys))
    return doomed


def _erase(table: Any, keys: Keys) -> None:
    for start in range(0, len(keys), _MAX_LISTED_KEYS):
        table.delete(_among(keys[start : start + _MAX_LISTED_KEYS]))
    # A deleted row stays in its file. Unlike an overwrite, an update loses no publisher's rows.
    table.update(values_sql={"checksum": "checksum"})
    table.optimize(cleanup_older_than=timedelta(milliseconds=1))
