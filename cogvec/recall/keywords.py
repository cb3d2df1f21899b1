"""BM25 for passages and whole notes, from one pass over the postings."""

import math
from collections.abc import Iterable

import numpy as np

from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD, PASSAGE
from cogvec_indexer.postings import Rows, run_starts
from cogvec_indexer.vectors import Floats

K1, B = 1.2, 0.75


class _Lengths:
    """BM25's length norm for each row. A note counts all the terms within it."""

    def __init__(self, catalog: Catalog) -> None:
        own, size = catalog.lengths, len(catalog)
        in_passages = own * catalog.at(PASSAGE)
        totals = np.bincount(catalog.note_of, own, size) + in_passages
        self.norms: Floats = np.ones(size, np.float32)
        self.brevity: Floats = np.zeros(size, np.float32)
        self.counts = [int(np.count_nonzero(catalog.at(n))) for n in (CARD, PASSAGE)]
        for rows in map(catalog.at, (CARD, PASSAGE)):
            if totals[rows].any():
                self.norms[rows] = K1 * (1 - B + B * totals[rows] / totals[rows].mean())
                logs = np.log1p(totals[rows])
                self.brevity[rows] = (logs.mean() - logs).clip(-2, 1)


def bm25(catalog: Catalog, holders: Iterable[tuple[Rows, Floats]]) -> Floats:
    """A score for each card and passage among its own level, from the holders of each term."""
    lengths, scores = catalog.derive(_Lengths), np.zeros(len(catalog), np.float32)
    for rows, counts in holders:
        passages = catalog.at(PASSAGE)[rows]
        levels = (
            _summed(catalog.note_of[rows], counts),
            (rows[passages], counts[passages]),
        )
        for (found, tf), total in zip(levels, lengths.counts, strict=True):
            gain = rarity(len(found), total) * (K1 + 1)
            scores[found] += gain * tf / (tf + lengths.norms[found])
    return scores


def brevity(catalog: Catalog, notes: Rows) -> Floats:
    """Higher for shorter notes, since a long one has more chances to match by luck."""
    return catalog.derive(_Lengths).brevity[notes]


def rarity(holding: int, total: int) -> float:
    """BM25's inverse document frequency, scaled so that a unique term has 1 in any vault."""
    total = max(total, holding, 1)
    return math.log((total + 1) / (holding + 0.5)) / math.log((total + 1) / 1.5)


def _summed(groups: Rows, counts: Floats) -> tuple[Rows, Floats]:
    """Add up the counts of each run of equal groups."""
    starts = run_starts(groups)
    return groups[starts], np.add.reduceat(counts, starts) if len(starts) else counts
