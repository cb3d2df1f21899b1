"""An inverted index in memory: which rows hold a term, and how often."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Rows = NDArray[np.intp]
Holders = tuple[NDArray[np.uint32], NDArray[np.uint8]]
"""The rows that hold a term, in order, and its count in each."""

_ROWS_PER_SORT = 50_000


class Block(NamedTuple):
    """Postings that never change."""

    terms: NDArray[np.uint32]
    offsets: Rows
    rows: NDArray[np.uint32]
    counts: NDArray[np.uint8]

    @classmethod
    def of(cls, pairs: NDArray[np.uint64]) -> "Block":
        """A block made from sorted `term << 32 | row` pairs."""
        firsts = run_starts(pairs)
        counts = np.diff(firsts, append=len(pairs)).clip(max=255).astype(np.uint8)
        pairs = pairs[firsts]
        terms = (pairs >> 32).astype(np.uint32)
        starts = run_starts(terms)
        return cls(terms[starts], np.append(starts, len(terms)), pairs.astype(np.uint32), counts)

    @classmethod
    def joined(cls, blocks: list["Block"]) -> "Block":
        """Blocks of consecutive rows as one. That takes a fraction of the memory of one sort."""
        if len(blocks) == 1:
            return blocks[0]
        terms = np.unique(np.concatenate([block.terms for block in blocks]))
        places, offsets = (
            [terms.searchsorted(b.terms) for b in blocks],
            np.zeros(len(terms) + 1, int),
        )
        for block, at in zip(blocks, places, strict=True):
            offsets[at + 1] += np.diff(block.offsets)
        offsets = offsets.cumsum()
        rows, counts = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1], np.uint8)
        filled = offsets[:-1].copy()
        for block, at in zip(blocks, places, strict=True):
            stops = filled[at] + np.diff(block.offsets)
            slots = spanned(filled[at], stops)
            rows[slots], counts[slots], filled[at] = block.rows, block.counts, stops
        return cls(terms, offsets, rows, counts)

    def find(self, term: int) -> Holders:
        """The rows that hold a term, and its count in each, as views."""
        at = int(self.terms.searchsorted(np.uint32(term)))
        is_known = at < len(self.terms) and self.terms[at] == term
        span = slice(self.offsets[at], self.offsets[at + is_known])
        return self.rows[span], self.counts[span]


class Postings:
    """The rows loaded first form one block; later ones a second, small enough to sort again."""

    def __init__(self, first: Block | None = None) -> None:
        self._recent = np.empty(0, np.uint64)
        self._later = Block.of(self._recent)
        self.first = first or self._later

    def add(self, terms: pa.ChunkedArray, first_row: int) -> None:
        """Index the term lists of consecutive rows."""
        if first_row:
            self._recent = np.sort(np.concatenate([self._recent, _pairs(terms, first_row)]))
            self._later = Block.of(self._recent)
        else:
            starts = range(0, max(len(terms), 1), _ROWS_PER_SORT)
            self.first = Block.joined([block_of(terms.slice(n, _ROWS_PER_SORT), n) for n in starts])

    def find(self, term: int) -> Holders:
        """The rows that hold a term, dead ones included, and its count in each."""
        first, later = self.first.find(term), self._later.find(term)
        if not len(later[0]):
            return first
        return np.append(first[0], later[0]), np.append(first[1], later[1])

    def has(self, terms: list[int]) -> NDArray[np.bool_]:
        """Which of many terms some row holds, dead or live."""
        asked, found = np.array(terms, np.uint32), np.zeros(len(terms), bool)
        for known in (self.first.terms, self._later.terms):
            if len(known):
                found |= known.take(known.searchsorted(asked), mode="clip") == asked
        return found


def block_of(terms: pa.ChunkedArray, first_row: int) -> Block:
    """The postings for the term lists of consecutive rows."""
    pairs = _pairs(terms, first_row)
    pairs.sort()
    return Block.of(pairs)


def _pairs(terms: pa.ChunkedArray, first_row: int) -> NDArray[np.uint64]:
    lengths = pc.list_value_length(terms).to_numpy()
    pairs: NDArray[np.uint64] = pc.list_flatten(terms).to_numpy().astype(np.uint64)
    pairs <<= np.uint64(32)
    pairs |= np.arange(first_row, first_row + len(lengths), dtype=np.uint32).repeat(lengths)
    return pairs


def spanned(starts: NDArray[Any], stops: NDArray[Any]) -> Rows:
    """The numbers in each of some ranges."""
    sizes = stops - starts
    numbers: Rows = np.repeat(stops - sizes.cumsum(), sizes) + np.arange(sizes.sum())
    return numbers


def run_starts(values: NDArray[np.integer[Any]]) -> Rows:
    """Where each run of equal values begins."""
    is_new = np.ones(len(values), bool)
    is_new[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_new)
