"""What one prompt says about any passage: the signals that are cheap enough for all candidates."""

import numpy as np

from cogvec.recall.keywords import bm25, brevity, rarity
from cogvec.recall.meaning import Meaning
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD, PASSAGE, SECTION
from cogvec_indexer.dates import find_dates
from cogvec_indexer.postings import Rows
from cogvec_indexer.terms import query_terms
from cogvec_indexer.vectors import Floats, Mask

Signals = dict[str, Floats]

_MEANINGS = ("passage_meaning", "section_meaning", "note_meaning")
_MAX_TERMS = 64
_USUAL_TERMS = 8
# A note tells of the days just before it more often than of those after.
_DAYS_LATER, _DAYS_EARLIER = 7, 2


class Evidence:
    """One prompt against the catalog. Without a vector, only its words count."""

    def __init__(self, catalog: Catalog, text: str, vector: Floats | None) -> None:
        self.catalog, self.text = catalog, text
        self.meaning = None if vector is None else Meaning(catalog, vector)
        passages = int(np.count_nonzero(catalog.at(PASSAGE)))
        terms = query_terms(text)
        found = {term.id: catalog.holders(term.id) for term in terms}
        self.holders = {term: rows for term, (rows, _) in found.items()}
        self.rarities = {term: rarity(len(rows), passages) for term, rows in self.holders.items()}
        known = [holders for holders in found.values() if len(holders[0])]
        rarest = sorted(known, key=lambda holders: len(holders[0]))[:_MAX_TERMS]
        # BM25 grows with the length of the prompt, and would drown every other signal.
        self.words = bm25(catalog, rarest) / max(len(rarest) / _USUAL_TERMS, 1) ** 0.5
        # An identifier counts in full when it is unique, and is all that the prompt says.
        self.identifiers = np.zeros(len(catalog), np.float32)
        names = [term.id for term in terms if term.is_identifier]
        parts = max(len(names), len(text.split()))
        for name in names:
            self.identifiers[self.holders[name]] += min(self.rarities[name], 1) ** 2 / parts
        self._periods = list(find_dates(text))[:10]
        self._nearest: dict[int, Rows] = {}

    def holds(self, term: int, rows: Rows) -> Mask:
        """Which of `rows` hold one of the prompt's terms."""
        holders = self.holders[term]
        return holders.searchsorted(rows, "right") > holders.searchsorted(rows)

    def candidates(self, allowed: Mask, count: int, weights: dict[str, float]) -> Rows:
        """The best `count` passages by words, and as many by meaning."""
        catalog, parts = self.catalog, [np.empty(0, np.intp)]
        if weights.get("passage_words") or weights.get("note_words"):
            rows = np.flatnonzero(allowed & (self.words > 0))
            parts.append(best(rows, blend(self._word_signals(rows), weights), count))
            # A note may match by its name or frontmatter alone.
            cards = np.flatnonzero(catalog.at(CARD) & (self.words > 0))
            unseen = np.zeros(len(catalog), bool)
            unseen[cards] = True
            unseen[catalog.note_of[rows]] = False
            if unseen.any():
                rows = np.flatnonzero(allowed & unseen[catalog.note_of])
                parts.append(best(rows, blend(self._word_signals(rows), weights), count // 4))
        if self.meaning and any(weights.get(name) for name in _MEANINGS):
            key = hash(np.packbits(allowed).tobytes())
            if len(self._nearest.get(key, ())) < count:  # a later turn asks again, for fewer
                self._nearest[key] = catalog.vectors.search(self.meaning.vector, count, allowed)
            parts.append(self._nearest[key][:count])
            if len(waiting := np.flatnonzero(allowed & ~catalog.vectors.ready)):
                parts.append(self._best_waiting(self.meaning, waiting, count))
        return np.concatenate(parts)

    def signals(self, rows: Rows) -> Signals:
        """Each signal's value for some passages."""
        signals = self._word_signals(rows)
        if meaning := self.meaning:
            signals["passage_meaning"] = meaning.scores(rows, PASSAGE)
            signals["section_meaning"] = meaning.scores(self.catalog.section_of[rows], SECTION)
            signals["note_meaning"] = meaning.scores(self.catalog.note_of[rows], CARD)
        return signals

    def _word_signals(self, rows: Rows) -> Signals:
        notes = self.catalog.note_of[rows]
        return {
            "passage_words": self.words[rows],
            "note_words": self.words[notes],
            "identifier": np.maximum(self.identifiers[rows], self.identifiers[notes]),
            "brevity": brevity(self.catalog, notes),
            "date": self._date_match(rows),
        }

    def _date_match(self, rows: Rows) -> Floats:
        first, last = (self.catalog.numbers[name][rows] for name in ("first_day", "last_day"))
        match = np.zeros(len(rows), np.float32)
        for period in self._periods:
            later, earlier = (first - period.last).clip(0), (period.first - last).clip(0)
            np.maximum(match, np.exp(-later / _DAYS_LATER - earlier / _DAYS_EARLIER), out=match)
        return match

    def _best_waiting(self, meaning: Meaning, waiting: Rows, count: int) -> Rows:
        """Passages without a vector, found through their section or note."""
        catalog = self.catalog
        above = np.zeros(len(catalog), bool)
        above[catalog.section_of[waiting]] = above[catalog.note_of[waiting]] = True
        near = catalog.vectors.search(meaning.vector, count, above)
        is_near = np.isin(catalog.section_of[waiting], near) | np.isin(
            catalog.note_of[waiting], near
        )
        return best(waiting[is_near], meaning.cosines(waiting[is_near]), count)


def blend(signals: Signals, weights: dict[str, float]) -> Floats:
    """The weighted sum."""
    total: Floats = np.sum([values * weights.get(name, 0) for name, values in signals.items()], 0)
    return total


def best(rows: Rows, scores: Floats, count: int) -> Rows:
    """The `count` rows that score highest, in no order."""
    return rows if len(rows) <= count else rows[np.argpartition(-scores, count)[:count]]
