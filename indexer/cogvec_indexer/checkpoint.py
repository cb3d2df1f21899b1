"""What a catalog holds beyond its snapshot, in one file: all of it, for a small vault.

While the store stays as it was, this spares the next process the slow import of LanceDB. It may be
deleted at will. Use these under the store's lock.
"""

import json
import zlib

import numpy as np
import pyarrow as pa

from cogvec_indexer import snapshot
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD
from cogvec_indexer.files import private_folder, write_atomically
from cogvec_indexer.store import FORMAT, Store, in_reading_order, vector_column, vector_matrix

_FILE = "checkpoint"
_CHECKSUM_BYTES = 4


def of(catalog: Catalog) -> tuple[pa.Table, list[str]]:
    """The live rows that are in no snapshot, and the snapshot's notes that have ended."""
    first, vectors = catalog.vectors.settled_rows, catalog.vectors
    rows = pa.concat_tables(catalog.unsettled)
    rows = rows.append_column("vector", vector_column(vectors.slots().copy()))
    rows = rows.append_column("ready", pa.array(vectors.ready[first:]))
    ended = np.flatnonzero(~catalog.live[:first] & (catalog.numbers["level"][:first] <= CARD))
    return rows.filter(catalog.live[first:]), catalog.table["path"].take(ended).to_pylist()


def save(store: Store, base: str, rows: pa.Table, ended: list[str]) -> None:
    """Keep what `of` gave for a catalog that is in step with the store."""
    about = {"store": _state(store), "base": base, "ended": ended}
    rows = in_reading_order(rows).replace_schema_metadata({"about": json.dumps(about)})
    with pa.ipc.new_stream(sink := pa.BufferOutputStream(), rows.schema) as stream:
        stream.write_table(rows)
    data = sink.getvalue().to_pybytes()
    write_atomically(private_folder(store.snapshots) / _FILE, data + _checksum(data))


def load(store: Store, dimension: int) -> Catalog | None:
    """The catalog as it was saved, if that is whole and the store has not changed since."""
    try:
        whole = memoryview((store.snapshots / _FILE).read_bytes())
    except OSError:
        return None
    data, checksum = whole[:-_CHECKSUM_BYTES], whole[-_CHECKSUM_BYTES:]
    if not data or checksum != _checksum(data):
        return None
    stream = pa.ipc.open_stream(data)
    about = json.loads(stream.schema.metadata[b"about"])
    if about["store"] != _state(store):
        return None
    saved = stream.read_all().replace_schema_metadata()
    rows, ready = saved.drop_columns(["vector", "ready"]), saved["ready"].to_numpy()
    if not about["base"]:
        catalog = Catalog.of(rows, dimension)
    elif (found := snapshot.load(store)) and found[0].snapshot == about["base"]:
        catalog = found[0]
        catalog.update(about["ended"], rows)
    else:
        return None
    places = catalog.vectors.settled_rows + np.flatnonzero(ready)
    catalog.vectors.put(places, vector_matrix(saved["vector"])[ready])
    return catalog


def _state(store: Store) -> list[object]:
    return [FORMAT, store.model, store.stamp(), store.vectors_stamp()]


def _checksum(data: bytes | memoryview) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES)
