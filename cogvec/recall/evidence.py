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
        # Narrow, since the daemon keeps the evidence of recent prompts.
        self.holders = {term: rows.astype(np.uint32) for term, (rows, _) in found.items()}
        self.rarities = {term: rarity(len(rows), passages) for term, rows in self.holders.items()}
        known = [holders for holders in found.values() if len(holders[0])]
        rarest = sorted(known, key=lambda holders: len(holders[0]))[:_MAX_TERMS]
        # BM25 grows with the length of the prompt, and would drown every other signal.
        self.words = bm25(catalog, rarest) / max(len(rarest) / _USUAL_TERMS, 1) ** 0.5
        # An identifier counts in full when it is unique, and is all that the prompt says.
        names = [term.id for term in terms if term.is_identifier]
        parts = max(len(names), len(text.split()))
        self._has_identifiers = bool(names)
        nothing = np.broadcast_to(np.float32(0), len(catalog))
        self.identifiers = nothing.copy() if names else nothing
        for name in names:
            self.identifiers[self.holders[name]] += min(self.rarities[name], 1) ** 2 / parts
        self._periods = list(find_dates(text))[:10]
        self._found: dict[object, tuple[int, list[Rows]]] = {}

    def holds(self, term: int, rows: Rows) -> Mask:
        """Which of `rows` hold one of the prompt's terms."""
        holders, asked = self.holders[term], rows.astype(np.uint32)
        return holders.searchsorted(asked, "right") > holders.searchsorted(asked)

    def candidates(self, allowed: Mask, count: int, weights: dict[str, float]) -> Rows:
        """The best `count` passages by words, and as many by meaning."""
        key = hash(np.packbits(allowed).tobytes()), *weights.items()
        if self._found.get(key, (-1,))[0] < count:  # a later turn asks again, for fewer
            by_words = self._by_words(allowed, count, weights)
            self._found[key] = count, by_words + self._by_meaning(allowed, count, weights)
        matching, named, *near = self._found[key][1]
        parts = matching[:count], named[: count // 4], *(rows[:count] for rows in near)
        return np.concatenate(parts)

    def signals(self, rows: Rows) -> Signals:
        """Each signal's value for some passages."""
        signals = self._word_signals(rows)
        if meaning := self.meaning:
            signals["passage_meaning"] = meaning.scores(rows, PASSAGE)
            signals["section_meaning"] = meaning.scores(self.catalog.section_of[rows], SECTION)
            signals["note_meaning"] = meaning.scores(self.catalog.note_of[rows], CARD)
        return signals

    def _by_words(self, allowed: Mask, count: int, weights: dict[str, float]) -> list[Rows]:
        """The passages that match, and those whose note does by its name or frontmatter alone."""
        if not (weights.get("passage_words") or weights.get("note_words")):
            return [np.empty(0, np.intp)] * 2
        note_of, is_matching = self.catalog.note_of, self.words > 0
        rows = np.flatnonzero(allowed & is_matching)
        unseen = self.catalog.at(CARD) & is_matching
        unseen[note_of.take(rows)] = False
        named = np.flatnonzero(allowed & ~is_matching) if unseen.any() else rows[:0]
        named = named[unseen.take(note_of.take(named))]
        return [best(some, self._word_blend(some, weights), count) for some in (rows, named)]

    def _by_meaning(self, allowed: Mask, count: int, weights: dict[str, float]) -> list[Rows]:
        if not (self.meaning and any(weights.get(name) for name in _MEANINGS)):
            return []
        vectors = self.catalog.vectors
        found = [vectors.search(self.meaning.vector, count, allowed)]
        if len(waiting := np.flatnonzero(allowed & ~vectors.ready)):
            found.append(self._best_waiting(self.meaning, waiting, count))
        return found

    def _word_blend(self, rows: Rows, weights: dict[str, float]) -> Floats:
        """The blend of `_word_signals`, in fewer passes: `rows` may be most of a vault."""
        notes = self.catalog.note_of.take(rows)
        total: Floats = self.words.take(rows) * weights.get("passage_words", 0)
        total += self.words.take(notes) * weights.get("note_words", 0)
        if self._has_identifiers:
            identifier = np.maximum(self.identifiers.take(rows), self.identifiers.take(notes))
            total += identifier * weights.get("identifier", 0)
        total += brevity(self.catalog, notes) * weights.get("brevity", 0)
        if self._periods:
            total += self._date_match(rows) * weights.get("date", 0)
        return total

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
    """The `count` rows that score highest, best first."""
    if len(rows) > count:
        places = np.argpartition(-scores, count)[:count]
        rows, scores = rows[places], scores[places]
    return rows[np.argsort(-scores, kind="stable")]
