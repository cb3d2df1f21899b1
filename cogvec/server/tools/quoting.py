"""Notes as an agent may read them: no comments, no secrets, nothing withheld or ended."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from cogvec.attention.blocks import HEADER, Block, length
from cogvec.attention.cleaning import text_on
from cogvec.attention.sendable import sendable
from cogvec.attention.turn import Shelf
from cogvec.secrets import redact
from cogvec_indexer.chunk import PASSAGE
from cogvec_indexer.text import shorten

_MAX_REMARKS = 4


class Reader:
    """One vault's index as it stood. A cell never changes, so only `derive` needs the lock."""

    def __init__(self, shelf: Shelf, as_of: int = 0) -> None:
        filters = replace(shelf.filters, as_of=as_of)
        with shelf.core.indexer.lock:
            self.catalog = shelf.core.indexer.catalog
            self.allowed = sendable(self.catalog, filters)
            self.notes = dict(self.catalog.notes)
        self.shelf, self._today = shelf, filters.today

    def passages(self, path: str, first: int = 1, last: int | None = None) -> list[int]:
        """The rows, withheld or not, that share a line with a range of a note."""
        span = self.notes.get(path, range(0))
        lines = self.catalog.table.slice(span.start, len(span))
        fits = lines["level"].to_numpy() == PASSAGE
        fits &= lines["end_line"].to_numpy() >= first
        fits &= last is None or lines["start_line"].to_numpy() <= last
        rows: list[int] = (span.start + np.flatnonzero(fits)).tolist()
        return rows

    def open_passages(self, path: str, first: int = 1, last: int | None = None) -> list[int]:
        """Those of them that the agent may read."""
        return [row for row in self.passages(path, first, last) if self.allowed[row]]

    def is_open(self, path: str, first: int, last: int) -> bool:
        """Whether the agent may read all of a range."""
        return bool(rows := self.passages(path, first, last)) and bool(self.allowed[rows].all())

    def span(self, row: int) -> tuple[int, int]:
        """A row's first and last line."""
        return self.catalog.value("start_line", row), self.catalog.value("end_line", row)

    def text(self, row: int) -> str:
        """A passage, with as many lines as it has in the file."""
        return text_on(self.catalog, row, self._today)


def fitted(
    blocks: Sequence[Block], budget: int, remarks: Iterable[str] = (), header: str = HEADER
) -> str:
    """The remarks, then the leading blocks, in `budget` characters. Says how many were cut."""
    opening = opening_of(remarks, budget, header * bool(blocks))
    room, kept = budget - length(opening), list[Block]()
    if sum(block.cost for block in blocks) > room:
        room -= length(_left_out(len(blocks))) + 2
    for block in blocks:
        if block.cost > room:
            kept = kept or _shortened(block, room)
            break
        kept.append(block)
        room -= block.cost
    closing = _left_out(len(blocks) - len(kept)) * (len(kept) < len(blocks))
    return "\n\n".join(filter(None, [opening, *map(str, kept), closing]))


def opening_of(remarks: Iterable[str], budget: int, header: str = HEADER) -> str:
    """The header and the remarks, which take a third of the budget at most."""
    lines, room = [header], budget // 3
    for remark in list(dict.fromkeys(filter(None, remarks)))[:_MAX_REMARKS]:
        if room > 20:
            lines.append(shorten(" ".join(redact(remark).split()), room))
            room -= length(lines[-1]) + 1
    return "\n".join(filter(None, lines))


def _shortened(block: Block, room: int) -> list[Block]:
    text = redact(block.text)[:room]  # secrets go before the cut, which could leave half of one
    while text and (over := (block := replace(block, text=f"{text}…")).cost - room) > 0:
        text = text[: -max(over // 3, 1)]
    return [block] if text else []


def _left_out(count: int) -> str:
    return f"{count} more did not fit. Raise `budget` to see them."
