"""What may be sent to an agent without its asking."""

import re

import numpy as np
import pyarrow as pa

from cogvec.recall.filters import Column, Filters
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD
from cogvec_indexer.frontmatter import NO
from cogvec_indexer.vectors import Mask

# A schema speaks through its rule, and only when that fires.
_WITHHELD = re.compile(rf"inject={NO}.*|type=schema", re.IGNORECASE)
_LOADED_BY = {
    "claude": re.compile(r"/(?:claude(?:\.local)?\.md|memory\.md|\.claude/rules/.*)$", re.I),
    "codex": re.compile(r"/agents(?:\.override)?\.md$", re.I),
    "gemini": re.compile(r"/gemini\.md$", re.I),
}


def sendable(catalog: Catalog, filters: Filters, host: str = "", folder: str = "") -> Mask:
    """The passages that pass `filters`, hold today, and are neither withheld nor loaded by `host`.

    `folder` is the name of the vault's own.
    """
    known, key = catalog.derive(_masks), (filters, filters.today, host, folder)
    if key not in known:
        start, end = catalog.numbers["valid_from"], catalog.numbers["valid_until"]
        holds = (start <= filters.today) & ((end == 0) | (end > filters.today))
        barred = np.concatenate(catalog.derive_parts(_barred, host, folder))
        known[key] = filters.allowed(catalog) & holds & ~barred
    return known[key]


def _barred(rows: pa.Table, first: int, host: str, folder: str) -> Mask:
    barred = Column(rows, first, "fields").having(_WITHHELD.fullmatch)
    is_card = rows["level"].to_numpy() <= CARD
    barred |= barred[is_card][is_card.cumsum() - 1]
    if pattern := _LOADED_BY.get(host):
        barred |= Column(rows, first, "path").having(lambda p: pattern.search(f"/{folder}/{p}"))
    return barred


def _masks(_: Catalog) -> dict[object, Mask]:
    return {}
