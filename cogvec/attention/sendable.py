"""What may be sent to an agent without its asking."""

import re

import numpy as np

from cogvec.recall.filters import Filters, having, in_notes
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD
from cogvec_indexer.vectors import Mask

# A schema speaks through its rule, and only when that fires.
_WITHHELD = re.compile(r"inject=(?:false|no|off|never|0)\b.*|type=schema", re.IGNORECASE)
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
        marked = having(catalog, "fields", lambda own: bool(_WITHHELD.fullmatch(own)))
        withheld = marked | (marked & catalog.at(CARD))[catalog.note_of]
        loaded = np.zeros(len(catalog), bool)
        if pattern := _LOADED_BY.get(host):
            loaded = in_notes(catalog, lambda path: bool(pattern.search(f"/{folder}/{path}")))
        known[key] = filters.allowed(catalog) & holds & ~withheld & ~loaded
    return known[key]


def _masks(_: Catalog) -> dict[object, Mask]:
    return {}
