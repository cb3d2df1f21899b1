"""One note as blocks: only the lines that the agent lacks, cleaned, with their true numbers."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from cogvec.attention.blocks import Block
from cogvec.attention.conversation import key_of
from cogvec.attention.focus import Focus
from cogvec.reading import Heading, headings_at
from cogvec.secrets import redact
from cogvec_indexer.chunk import PASSAGE, SECTION
from cogvec_indexer.entries import without_ended
from cogvec_indexer.text import shorten

_OF_CARD = ("text", "stated", "end_line")
_OF_PASSAGE = ("text", "uncommented", "heading", "start_line")
_MAX_HEADINGS = 12
_MAX_GAP = 3  # blank lines that are sent so as to spare a second citation
_SHORT_LINE = 24  # such as a code fence: it comes along with its neighbours, seen or not
_LEAD = re.compile(r".{20,200}?(?:[.!?](?=\s)|[。！？])|.{0,200}$|.{0,160}(?=\s)|.{160}", re.DOTALL)


@dataclass
class Offer:
    """Blocks, and the keys of the lines in them."""

    blocks: list[Block] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)

    @property
    def cost(self) -> int:
        """Its share of a budget."""
        return sum(block.cost for block in self.blocks)


@dataclass(frozen=True)
class _Line:
    number: int
    text: str
    heading: str
    is_new: bool
    keys: tuple[str, ...]


class Excerpts:
    """Use it under the indexer's lock."""

    def __init__(self, focus: Focus, path: str, cwd: str, sent: Collection[str], why: str) -> None:
        self._catalog, self._sent, self._why = focus.catalog, sent, why
        self._path, self._name = path, focus.name(path)
        self._cited, self._today = focus.shelf.cite(path, cwd), focus.shelf.filters.today
        self._span = self._catalog.notes[path]
        self._summary, self._is_stated, self._end = self._cells(self._span.start, *_OF_CARD)
        self._read: dict[int, list[_Line]] = {}
        self.rows = [row for row in self._span if focus.allowed[row]]
        """Its passages that may be sent."""

    def is_within(self, characters: int) -> bool:
        """Whether the whole of it is no longer than this."""
        for row in self.rows:
            if (characters := characters - len(self._catalog.value("text", row))) < 0:
                return False
        return True

    def text(self, rows: Collection[int], with_headings: bool = False) -> Offer:
        """L2: what is new in some of its passages."""
        offer, runs = Offer(), [list[_Line]()]
        level, last = self._catalog.numbers["level"], 0
        for row in sorted(rows):
            lines = self._lines(row)
            if not any(line.is_new for line in lines):
                continue
            first = row
            while with_headings and level[first - 1] == SECTION:
                first -= 1
            if first != last + 1:  # something between them is left out
                runs.append([])
            _extend(runs, self._heading_lines(first, row) + lines)
            last = row
        for run in (run for run in runs if any(line.is_new for line in run)):
            offer.blocks.append(self._block(run))
            offer.keys += [key for line in run for key in line.keys]
        if with_headings:  # the outline would add nothing
            offer.keys.append(self._outline_key())
        return offer

    def outline(self, sections: dict[str, float]) -> Offer:
        """L0 and L1: its summary and headings. `sections` picks among too many of those."""
        if (key := self._outline_key()) in self._sent:
            return Offer()
        summary, keys = (self._summary, []) if self._is_stated else self._opening()
        shown = list(self._headings.values())
        shown.sort(key=lambda heading: (-sections.get(heading.title, 0), heading.depth))
        lines = [summary] * bool(summary) + [
            f"{'#' * h.depth} {shorten(h.title, 80)} ({h.start_line}-{h.end_line})"
            for h in sorted(shown[:_MAX_HEADINGS], key=lambda heading: heading.start_line)
        ]
        if len(shown) > _MAX_HEADINGS:
            lines.append(f"and {len(shown) - _MAX_HEADINGS} more headings")
        title = f"{self._cited}:1-{self._end} outline"
        block = Block(key, title, "\n".join(lines), self._path, self._why)
        return Offer([block], [key, *keys]) if lines else Offer()

    def _opening(self) -> tuple[str, list[str]]:
        """Its first sentence, and a key by which the text later goes on from there."""
        for first in self._lines(self.rows[0])[:1]:
            lead = _lead(first.text)
            if first.is_new and not lead.startswith("…"):
                return lead + " …" * (lead != first.text), [key_of(self._name, first.heading, lead)]
        return "", []

    def _outline_key(self) -> str:
        titles = (heading.title for heading in self._headings.values())
        return key_of(self._name, self._summary * self._is_stated, *titles)

    @cached_property
    def _headings(self) -> dict[int, Heading]:
        """By the row of their section, unless all that stands in that is withheld."""
        rows, section_of = np.array(self._span), self._catalog.section_of
        level = self._catalog.numbers["level"][rows]
        hidden = np.setdiff1d(section_of[rows[level == PASSAGE]], section_of[self.rows])
        return headings_at(self._catalog, np.setdiff1d(rows[level == SECTION], hidden))

    def _heading_lines(self, start: int, stop: int) -> list[_Line]:
        headings = (self._headings[row] for row in range(start, stop) if row in self._headings)
        return [_Line(h.start_line, f"{'#' * h.depth} {h.title}", "", False, ()) for h in headings]

    def _lines(self, row: int) -> list[_Line]:
        if row not in self._read:
            self._read[row] = list(self._read_lines(row))
        return self._read[row]

    def _read_lines(self, row: int) -> Iterator[_Line]:
        """None if the agent has the very same passage, even from another note."""
        written, uncommented, heading, start = self._cells(row, *_OF_PASSAGE)
        text = redact(written if uncommented is None else uncommented)
        if (whole := key_of(heading, text)) in self._sent:
            return
        for number, line in enumerate(text.split("\n"), start):
            if line := without_ended(line, self._today).rstrip():
                key, lead = key_of(self._name, heading, line), _lead(line)
                if lead != line and key_of(self._name, heading, lead) in self._sent:
                    line = "…" + line[len(lead) :]
                yield _Line(number, line, heading, key not in self._sent, (key, whole))

    def _cells(self, row: int, *columns: str) -> list[Any]:
        return [self._catalog.value(column, row) for column in columns]

    def _block(self, run: list[_Line]) -> Block:
        first, last = run[0], run[-1]
        lines = f"{first.number}-{last.number}" if last.number > first.number else first.number
        heading = shorten(first.heading, 100)
        title = f"{self._cited}:{lines} {redact(heading)}".rstrip()
        text = "\n".join(_spaced(run))
        return Block(key_of(title, text), title, text, self._path, self._why, is_redacted=True)


def _extend(runs: list[list[_Line]], lines: list[_Line]) -> None:
    for line in lines:
        is_left_out = not line.is_new and bool(line.keys) and len(line.text) > _SHORT_LINE
        if is_left_out or (runs[-1] and line.number - runs[-1][-1].number > _MAX_GAP + 1):
            runs.append([])
        if not is_left_out:
            runs[-1].append(line)


def _spaced(run: list[_Line]) -> Iterator[str]:
    """One text for each line number. The parts of one long line are joined again."""
    expected = run[0].number
    for number, parts in groupby(run, lambda line: line.number):
        yield from [""] * (number - expected)
        yield " ".join(part.text for part in parts)
        expected = number + 1


def _lead(line: str) -> str:
    """Its first sentence."""
    match = _LEAD.match(line)
    return match[0] if match else line
