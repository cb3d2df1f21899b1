"""A large catalog on disk, ready to be mapped. It only saves time, and may be deleted at will.

Use these under the store's lock.
"""

import json
import logging
import secrets
import shutil
import zlib
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa

from cogvec_indexer.catalog import Catalog, without_terms
from cogvec_indexer.files import private_folder, write_atomically
from cogvec_indexer.postings import Block, Postings
from cogvec_indexer.store import FORMAT, Store
from cogvec_indexer.vectors import Settled, VectorIndex

MIN_ROWS = 30_000  # below this, loading and exact search are quick enough

_MANIFEST = "manifest.json"

log = logging.getLogger("cogvec.indexer")


def save(store: Store, rows: pa.Table, catalog: Catalog) -> None:
    """Keep a catalog that was just built from `rows`, and has all its vectors."""
    shutil.rmtree(store.snapshots, ignore_errors=True)
    # Another process may have the last one mapped, so its files are never written over.
    folder = private_folder(store.snapshots / secrets.token_hex(4))
    try:
        table = without_terms(rows).combine_chunks()
        with (folder / "rows.arrow").open("wb") as file, pa.ipc.new_file(file, table.schema) as out:
            out.write_table(table)
        settled = Settled(catalog.vectors.slots())
        arrays = catalog.postings.first._asdict() | {"vectors": settled.vectors}
        for name, array in (arrays | {"sketch": faiss.serialize_index(settled.sketch)}).items():
            np.save(folder / f"{name}.npy", array)
        manifest = {"format": FORMAT, "model": store.model, "store": store.stamp()}
        record = json.dumps(manifest | {"checksums": _checksums(folder)})
        write_atomically(folder / _MANIFEST, record.encode())
    except OSError as error:
        shutil.rmtree(folder, ignore_errors=True)
        log.warning("Cannot save a snapshot of the index (%s). It will be slower.", error)


def load(store: Store) -> tuple[Catalog, str] | None:
    """The saved catalog if it is whole, with the stamp that the store had at the time."""
    for file in store.snapshots.glob(f"*/{_MANIFEST}"):
        try:
            manifest = json.loads(file.read_bytes())
            is_ours = (manifest["format"], manifest["model"]) == (FORMAT, store.model)
            if is_ours and manifest["checksums"] == _checksums(file.parent):
                return _mapped(file.parent), manifest["store"]
        except (OSError, ValueError, KeyError, TypeError, RuntimeError) as error:
            log.warning("Ignoring a damaged snapshot of the index (%s).", error)
    shutil.rmtree(store.snapshots, ignore_errors=True)
    return None


def _mapped(folder: Path) -> Catalog:
    arrays = {file.stem: np.asarray(np.load(file, "r")) for file in folder.glob("*.npy")}
    settled = Settled(arrays.pop("vectors"), faiss.deserialize_index(arrays.pop("sketch")))
    rows = pa.ipc.open_file(pa.memory_map(str(folder / "rows.arrow"))).read_all()
    vectors = VectorIndex(settled.vectors.shape[1], settled)
    return Catalog(rows, Postings(Block(**arrays)), vectors)


def _checksums(folder: Path) -> dict[str, int]:
    checksums = {}
    for path in folder.iterdir():
        if path.name != _MANIFEST:
            with path.open("rb") as file:
                checksums[path.name] = 0
                while part := file.read(2**20):
                    checksums[path.name] = zlib.crc32(part, checksums[path.name])
    return checksums
