"""A passage without its comments and secrets, even those that a cut between passages tore."""

import re

from cogvec.secrets import redact
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import PASSAGE
from cogvec_indexer.entries import without_ended

_REACH = 7_000  # characters; a long private key is shorter
_KEY_LINE = re.compile(r"[A-Za-z0-9+/]{40}|-----END ")


def clean_text(catalog: Catalog, row: int) -> str:
    """It keeps its number of lines."""
    text = _visible(catalog, row)
    before = _beside(catalog, row, -1, across_lines=bool(_KEY_LINE.search(text)))
    return redact(text, before, _beside(catalog, row, 1, across_lines=False))


def text_on(catalog: Catalog, row: int, day: int) -> str:
    """Its clean text, less what had ended by `day`. It too keeps its number of lines."""
    lines, end = clean_text(catalog, row).split("\n"), int(catalog.numbers["valid_until"][row])
    return "\n".join(without_ended(line, day, end).rstrip() for line in lines)


def _beside(catalog: Catalog, row: int, step: int, across_lines: bool) -> str:
    """The text that leads up to a passage (`step` -1), or that goes on from it (1)."""
    found, level = "", catalog.numbers["level"]
    while len(found) < _REACH and row + step < len(level) and level[row + step] == PASSAGE:
        upper, lower = sorted((row, row + step))
        is_one_line = catalog.value("end_line", upper) == catalog.value("start_line", lower)
        if not (is_one_line or across_lines):
            break
        row += step
        found = ("" if is_one_line else "\n").join([found, _visible(catalog, row)][::step])
    return found


def _visible(catalog: Catalog, row: int) -> str:
    uncommented: str | None = catalog.value("uncommented", row)
    return catalog.value("text", row) if uncommented is None else uncommented
