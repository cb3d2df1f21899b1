"""Finding the later passage that updates a dated one, however it is worded.

It must speak of the same thing, and be news rather than a passing remark.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice

import numpy as np

from cogvec.recall.calibration import probes_of
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import written_dates
from cogvec.recall.news import Comparison, Features, chance, shipped_weights
from cogvec.recall.signals import tokens
from cogvec.recall.signals.vector import query_vector
from cogvec.recall.statements import Statement, statements_in
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.patterns import regex
from cogvec_models import Embedder

_SAME, _NEWS = 0.25, 0.4  # the chances of one subject, and of news, from which an update leads
_COMES_ALONG, _SURE = 0.08, 0.6  # chances of both at once
_OFFERED = 0.35  # the chance of one subject. Any new entry sounds like news, so that tells little.
_REMARK, _STANDING = 0.3, 0.5  # chances of news

_NEAREST, _WEIGHED, _EMBEDDED, _RIVALS = 32, 6, 2, 12  # how many passages
_UNRELATED, _FAR_AHEAD = 0.45, 0.6  # in nearness, so that a lone candidate is not ahead for that
_BEST_CASE = {"asked": 0.5, "lead": _FAR_AHEAD}  # of the signs that need an embedding
_MAX_STEPS = 3
_ABOUT_THE_PAST = regex(
    r"\b(?:did|was|were|used to|previous(?:ly)?|originally|formerly|at first)\b"
    r"(?!.*\b(?:decid|decision|agree|settle|choo?se|pick|end up|now|current|latest))",
    re.IGNORECASE,
)
_TURNS = 3  # passages on each side
_SPEAKER = regex(r"^[-*> ]*([A-Z][\w.]*(?: [A-Z]\w*)?)\**:", re.MULTILINE)
_YOU = regex(r"\byour?\b", re.IGNORECASE)


@dataclass(frozen=True)
class Update:
    """A later passage on the same thing as an earlier one."""

    row: int
    text: str
    """Its statement that does so."""
    leads: bool
    """If not, it is too doubtful to go first, and too likely to leave out."""


def updates_of(query: QueryFeatures, row: int, allowed: Mask) -> list[Update]:
    """What updates a passage, and what updates that in turn, the latest first."""
    found: list[Update] = []
    if not _can_be_outdated(query, row):
        return found
    while len(found) < _MAX_STEPS and all(update.leads for update in found):
        # A further step must be sure, since nothing ties it to the query but the step before.
        bar = _SURE if found else _COMES_ALONG
        later = [
            (chance(features, shipped_weights().subject), pair.news, other, pair.new.text)
            for other, pair, features in islice(weighed(query, row, allowed, bar), _EMBEDDED)
        ]
        same, news, row, text = max(later, key=lambda c: c[0] * c[1], default=(0, 0, 0, ""))
        if same * news < bar:
            break
        found.insert(0, Update(row, text, same >= _SAME and news >= _NEWS))
    return found


def standing_before(query: QueryFeatures, row: int, others: Iterable[int]) -> int | None:
    """The first of some passages to lay down, earlier, what a passage only mentions in passing."""
    catalog, model, asked = query.catalog, query.model, Statement(query.text)
    first, last = catalog.numbers["first_day"], catalog.numbers["last_day"]
    earlier = [other for other in others if 0 < last[other] < first[row]]
    if not (earlier and catalog.language.is_english and _can_be_outdated(query, row)):
        return None
    if not written_dates(catalog)[row]:
        return None
    new = _closest(catalog, row, asked)
    for other in earlier:
        old = _closest(catalog, other, asked)
        if (
            old.stems & new.stems & asked.stems
            and Comparison(model, asked, old, new).news < _REMARK
            and Comparison(model, asked, new, old).news >= _STANDING
        ):
            return other
    return None


def may_update(model: Embedder, earlier: str, later: str, place: int) -> bool:
    """Whether one statement is worth offering as the update of another, with no query to go by.

    `place` counts the earlier statements that are nearer to it.
    """
    old = Statement(earlier)
    pair = Comparison(model, old, old, Statement(later))
    likeness = _likeness(model, float(_vector(model, earlier) @ _vector(model, later)))
    features = {"shared": pair.shared(), "asked": likeness, "ahead": _FAR_AHEAD / 3 * (not place)}
    same = chance(features, shipped_weights().subject)
    return same >= _OFFERED and same * pair.news >= _COMES_ALONG


def weighed(
    query: QueryFeatures, row: int, allowed: Mask, bar: float = 0
) -> Iterator[tuple[int, Comparison, Features]]:
    """The later passages that may be news of one, each with the signs that they share a subject.

    The likeliest come first. One that has no way to reach the chance `bar` is not embedded.
    """
    catalog, model, vectors = query.catalog, query.model, query.catalog.vectors
    found, days = _nearest(query, row, allowed), catalog.numbers["first_day"]
    hopes: list[tuple[float, int, Comparison, Features]] = []
    for other, pair, nearness in found:
        # A remark is no competitor, however near.
        rest = (near for n, each, near in found if n != other and each.news >= _REMARK)
        ahead = nearness - max([_UNRELATED, *rest])
        features = {"shared": pair.shared(), "ahead": min(max(ahead, 0), _FAR_AHEAD)}
        features["behind"] = max(-ahead, 0)
        hope = pair.news * chance(features | _BEST_CASE, shipped_weights().subject)
        hopes += [(hope, other, pair, features)] if hope >= bar else []
    for _, other, pair, features in sorted(hopes, key=lambda each: -each[0]):
        # It may rather follow some other passage.
        own = _vector(model, pair.new.text)
        rivals = vectors.search(own, _RIVALS, allowed & (days > 0) & (days < days[other]))
        rows = np.append(row, rivals[rivals != row])
        back = _nearness(query, pair.new, own, rows)
        lead = float(back[0] - back[1:].max(initial=_UNRELATED))
        features["asked"] = _likeness(model, float(query.derive(query_vector) @ own))
        features |= {"lead": min(max(lead, 0), _FAR_AHEAD), "rival": max(-lead, 0)}
        yield other, pair, features


def _nearest(query: QueryFeatures, row: int, allowed: Mask) -> list[tuple[int, Comparison, float]]:
    """The later passages that are nearest to one and the query, less the plain remarks."""
    catalog, model, vectors = query.catalog, query.model, query.catalog.vectors
    later = allowed & _later_than(catalog, row) & vectors.ready
    # An endpoint would get withheld statements.
    if model.is_remote or not (query.has_vector and vectors.ready[row] and later.any()):
        return []
    asked = Statement(query.text)
    old = _closest(catalog, row, asked)
    subject = Statement(f"{asked.text} {old.text}")
    between = (vectors.get(np.array([row]))[0] + query.derive(query_vector)) / 2
    rows = vectors.search(between / np.linalg.norm(between), _NEAREST, later)
    nearest = zip(_nearness(query, subject, between, rows).tolist(), rows.tolist(), strict=True)
    found = (
        (other, Comparison(model, asked, old, _closest(catalog, other, subject)), nearness)
        for nearness, other in sorted(nearest)[-_WEIGHED:]
    )
    return [each for each in found if each[1].news >= _COMES_ALONG]


def _nearness(query: QueryFeatures, said: Statement, vector: Floats, rows: Rows) -> Floats:
    """Of some passages to a statement: by its vector, and word by word."""
    catalog, model = query.catalog, query.model
    by_words = tokens.in_passage(QueryFeatures(catalog, said.text, model, False), rows)
    cosines = (catalog.vectors.get(rows) @ vector).tolist()
    return np.asarray(2 * (by_words + [_likeness(model, each) for each in cosines]), np.float32)


def _likeness(model: Embedder, cosine: float) -> float:
    """From 0 for unrelated texts to 1, in any model."""
    floor = probes_of(model).baseline
    return (cosine - floor) / (1 - floor)


def _can_be_outdated(query: QueryFeatures, row: int) -> bool:
    """A query about the past, or about a date, wants what was so then."""
    if query.timing.periods or _ABOUT_THE_PAST.search(query.text):
        return False
    return bool(query.catalog.numbers["last_day"][row]) and not _is_dialogue(query.catalog, row)


def _is_dialogue(catalog: Catalog, row: int) -> bool:
    """Whether speakers take turns around a passage. Talk is full of "now" and "changed"."""
    span = catalog.notes[catalog.value("path", row)]
    near = range(max(row - _TURNS, span.start + 1), min(row + _TURNS + 1, span.stop))
    text = "\n".join(catalog.value("text", each) for each in near)
    speakers = Counter(_SPEAKER.findall(text))
    return sum(turns > 1 for turns in speakers.values()) > 1 and bool(_YOU.search(text))


def _later_than(catalog: Catalog, row: int) -> Mask:
    """Within one day of a log, a later entry stands further down."""
    first, last = catalog.numbers["first_day"], catalog.numbers["last_day"]
    later: Mask = (first > last[row]) & written_dates(catalog)
    if catalog.value("kind", row) == "observation":
        below = slice(row + 1, catalog.notes[catalog.value("path", row)].stop)
        later[below] |= first[below] == first[row]
    return later


def _closest(catalog: Catalog, row: int, to: Statement) -> Statement:
    """The statement of a passage that shares most words with another."""
    text = catalog.value("uncommented", row) or catalog.value("text", row)
    return max(statements_in(text) or [Statement(text)], key=lambda s: len(s.stems & to.stems))


@lru_cache(maxsize=2_000)
def _vector(model: Embedder, text: str) -> Floats:
    """A stored vector also holds the title, date and neighbours, so a statement gets its own."""
    return model.embed_query(text)
