"""The pieces of a note that move whole: a list item or a section, with all that hangs from it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from cogvec_indexer.blocks import block_tokens
from cogvec_indexer.dates import DateError, find_dates, leading_date
from cogvec_indexer.entries import Entry
from cogvec_indexer.files import digest
from cogvec_indexer.markup import HIDDEN, hide_comments
from cogvec_indexer.parse import Note, Section

ITEM = 7  # the depth of a list item: below any heading

BULLET = re.compile(r" ?(?:[-*+]|\d{1,9}[.)])[ \t]+")
_AFTER_DATE = re.compile(
    r"[*_\]]*(?:[T ]\d\d?:\d\d(?::\d\d)?)?(?: ?\[[^\[\]]{0,200}\](?!\())?(?:[ :]*about: ?[\d-]+)?"
    r"[*_]*[\s:—–-]*"
)


@dataclass(frozen=True, eq=False)
class Unit:
    """Lines `start` to `end` of a note, from 0 and exclusive."""

    note: Note
    start: int
    end: int
    depth: int
    above: tuple[str, ...]
    """The headings that it stands under."""
    entry: Entry

    @property
    def lines(self) -> list[str]:
        """As written."""
        return self.note.lines[self.start : self.end]

    @property
    def text(self) -> str:
        """Without comments."""
        return self.note.visible(self.start, self.end)

    @cached_property
    def digest(self) -> str:
        """Equal for units that are written alike."""
        return digest("\n".join(self.lines).encode("utf-8", "surrogatepass"))

    @cached_property
    def day(self) -> int:
        """The day that it opens with, else the one that its fields give, else 0."""
        period = self.entry.period
        return opening_day(self.note.masked[self.start]) or (period.last if period else 0)

    @property
    def latest_day(self) -> int:
        """`day`, else the last date in its text, as that is when a project ended."""
        return self.day or max((period.first for period in find_dates(self.text)), default=0)


def opening_day(line: str) -> int:
    """The single day that a list item or a heading opens with, or 0."""
    bullet = BULLET.match(line)
    try:
        found = leading_date(line[bullet.end() if bullet else 0 :][:80].lstrip("#*_[~ "))
    except DateError:
        return 0
    return found[0].first if found and found[0].first == found[0].last else 0


def undated(text: str) -> str:
    """What a list item says, without its bullet, date and tags."""
    bullet = BULLET.match(text := text.lstrip())
    text = text[bullet.end() if bullet else 0 :]
    try:
        found = leading_date(bare := text.lstrip("*_["))
    except DateError:
        return text
    return _AFTER_DATE.sub("", bare[found[1] :], count=1) if found else text


def find_units(note: Note, is_whole: Callable[[Note, Section], bool] | None = None) -> list[Unit]:
    """The sections that are `whole`, and the outermost list items elsewhere, in reading order."""
    entries = {b.start: b.entry for section in note.sections for b in section.blocks if b.entry}
    spans = [
        (section.start, section.end, section.depth, section.trail[:-1])
        for section in note.sections
        if section.depth > 1 and is_whole and is_whole(note, section)
    ]
    starts = [section.start for section in note.sections]
    for start, end in _items(note):
        spans.append((start, end, ITEM, note.sections[bisect_right(starts, start) - 1].trail))
    units, taken = [], 0
    for start, end, depth, above in sorted(spans):
        if start < taken:
            continue
        taken = end
        while not note.lines[end - 1].strip():
            end -= 1
        if _stands_alone(note, start, end):
            units.append(Unit(note, start, end, depth, above, entries.get(start) or Entry()))
    return units


def _items(note: Note) -> Iterator[tuple[int, int]]:
    body = [""] * note.header.length + note.lines[note.header.length :]
    for token in block_tokens("The note", body):
        is_outermost = token.type == "list_item_open" and token.level == 1
        if is_outermost and token.map and BULLET.match(note.masked[token.map[0]]):
            yield token.map[0], token.map[1]


def _stands_alone(note: Note, start: int, end: int) -> bool:
    """Whether no comment runs into these lines or out of them."""
    if not any(HIDDEN in line for line in note.masked[start:end]):
        return True
    prose = [n for n in range(start, end) if n not in note.code]
    alone = hide_comments("\n".join(note.lines[n] for n in prose))
    return alone == "\n".join(note.masked[n] for n in prose)
