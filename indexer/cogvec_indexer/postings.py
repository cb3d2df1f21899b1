"""An inverted index in memory: which rows hold a term, and how often."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Rows = NDArray[np.intp]


class _Block:
    """Postings that never change, from sorted `term << 32 | row` pairs."""

    def __init__(self, pairs: NDArray[np.uint64]) -> None:
        firsts = run_starts(pairs)
        self._counts = np.diff(firsts, append=len(pairs)).clip(max=255).astype(np.uint8)
        pairs = pairs[firsts]
        self._rows = pairs.astype(np.uint32)
        terms = (pairs >> 32).astype(np.uint32)
        starts = run_starts(terms)
        self._terms, self._offsets = terms[starts], np.append(starts, len(terms))

    def find(self, term: int) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
        at = int(self._terms.searchsorted(np.uint32(term)))
        is_known = at < len(self._terms) and self._terms[at] == term
        span = slice(self._offsets[at], self._offsets[at + is_known])
        return self._rows[span], self._counts[span]


class Postings:
    """The rows loaded first form one block; later ones a second, small enough to sort again."""

    def __init__(self) -> None:
        self._recent = np.empty(0, np.uint64)
        self._blocks = [_Block(self._recent), _Block(self._recent)]

    def add(self, terms: pa.ChunkedArray, first_row: int) -> None:
        """Index the term lists of consecutive rows."""
        lengths = pc.list_value_length(terms).to_numpy()
        pairs = pc.list_flatten(terms).to_numpy().astype(np.uint64)
        pairs <<= np.uint64(32)
        pairs |= np.arange(first_row, first_row + len(lengths), dtype=np.uint32).repeat(lengths)
        if first_row:
            self._recent = pairs = np.concatenate([self._recent, pairs])
        pairs.sort()
        self._blocks[bool(first_row)] = _Block(pairs)

    def find(self, term: int) -> tuple[Rows, NDArray[np.float32]]:
        """The rows that hold a term, in order, and its count in each."""
        rows, counts = zip(*(block.find(term) for block in self._blocks), strict=True)
        return np.concatenate(rows, dtype=np.intp), np.concatenate(counts, dtype=np.float32)


def run_starts(values: NDArray[np.integer[Any]]) -> Rows:
    """Where each run of equal values begins."""
    is_new = np.ones(len(values), bool)
    is_new[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_new)
