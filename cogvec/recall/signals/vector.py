"""Vector signals: how close rows are to a query in meaning, on a scale for any model and vault."""

import numpy as np

from cogvec.recall.features import QueryFeatures, abridged, top_rows
from cogvec.recall.words import QueryWords
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.chunking import CARD, PASSAGE, SECTION

LEVELS = {"passage_meaning": PASSAGE, "section_meaning": SECTION, "note_meaning": CARD}
MIN_SAMPLE = 20  # fewer vectors give no scale of their own

_SAMPLE = 400
_MIN_SPREAD = 0.01


def sample_of(catalog: Catalog, among: Mask, size: int) -> Rows:
    """Keys are hashes, so the smallest are a fair sample, whatever order the notes came in."""
    keys, share = catalog.numbers["key"], 2 * size / (np.count_nonzero(among) + 1)
    rows = np.flatnonzero(among & (keys < int(2**64 * min(share, 0.5)) - 2**63))  # mostly enough
    if len(rows) <= size:
        rows = np.flatnonzero(among)
    keys = keys[rows]
    return rows if len(rows) <= size else rows[keys <= np.partition(keys, size)[size]]


def cosines(query: QueryFeatures, rows: Rows) -> Floats:
    """A row that waits for its vector borrows its section's, else its note's. 0 if it has none."""
    if not query.has_vector:
        return np.zeros(len(rows), np.float32)
    catalog = query.catalog
    for above in (catalog.section_of, catalog.note_of):
        rows = np.where(catalog.vectors.ready[rows], rows, above[rows])
    distinct, places = np.unique(rows, return_inverse=True)  # many passages share a note
    found: Floats = (catalog.vectors.get(distinct) @ query.derive(query_vector))[places]
    return found


def z_scores(level: int, query: QueryFeatures, rows: Rows) -> Floats:
    """Of each passage's cosine, or its section's or note's, among the rows of that level."""
    if not query.has_vector:
        return np.zeros(len(rows), np.float32)
    above = {CARD: query.catalog.note_of, SECTION: query.catalog.section_of}.get(level)
    found = cosines(query, rows if above is None else above[rows])
    mean, spread = query.derive(_scales)[level]
    return np.where(found, (found - mean) / spread, 0).astype(np.float32)


def candidates(query: QueryFeatures, allowed: Mask, count: int) -> list[Rows]:
    """The nearest passages, and those without a vector whose section or note is near."""
    catalog, search = query.catalog, query.catalog.vectors.search
    vector = query.derive(query_vector)
    found, waiting = [search(vector, count, allowed)], catalog.pending()
    if len(waiting := waiting[allowed[waiting]]):
        above = np.stack([catalog.section_of[waiting], catalog.note_of[waiting]])
        is_above = np.zeros(len(catalog), bool)
        is_above[above] = True
        waiting = waiting[np.isin(above, search(vector, count, is_above)).any(axis=0)]
        found.append(top_rows(waiting, cosines(query, waiting), count))
    return found


def query_vector(query: QueryFeatures) -> Floats:
    """Of the corrected query, but not for an endpoint: a correction may be withheld text."""
    model = query.model
    text = query.text if model.is_remote else query.derive(QueryWords).text
    return model.embed_query(abridged(text, model) if query.is_prompt else text)


def _scales(query: QueryFeatures) -> list[tuple[float, float]]:
    """The mean and the spread of the cosines at each level."""
    samples = query.catalog.derive_with_vectors(_samples)
    return [
        (float(c.mean()), max(float(c.std()), _MIN_SPREAD)) if len(c) else (0.0, 1.0)
        for c in (sample @ query.derive(query_vector) for sample in samples)
    ]


def _samples(catalog: Catalog) -> list[Floats]:
    samples: list[Floats] = []
    for level in (CARD, SECTION, PASSAGE):
        # Drawn from all rows, since those that queries had embedded first are no fair sample.
        ready, rows = catalog.vectors.ready, sample_of(catalog, catalog.at(level), _SAMPLE)
        rows = rows[ready[rows]]
        for among in (catalog.at(level), catalog.live):
            if len(rows) < MIN_SAMPLE:
                rows = sample_of(catalog, among & ready, _SAMPLE)
        samples.append(catalog.vectors.get(rows))
    return samples
