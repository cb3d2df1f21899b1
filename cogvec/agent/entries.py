"""Which entries of a log an agent is sent."""

import re

from cogvec.recall.calibration import default_calibration
from cogvec.recall.features import abridged
from cogvec_indexer.chunking import Chunk
from cogvec_indexer.dates import DateError, leading_date
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import content_ids, query_terms
from cogvec_models import Embedder

_BULLET = regex(r"[-*+]\s")
_FENCE = regex(r"\s*(?:```|~~~)")
_LOG_NAME = regex(
    r"\b(?:observations?|journals?|diary|logs?|daily|inbox|memory|\d{4}-\d\d-\d\d)\b", re.IGNORECASE
)


def matching_lines(lines: list[str], query: str, chunk: Chunk, model: Embedder) -> list[int]:
    """Which lines of a passage to send: all but the log entries that do not match the query.

    A dated line or table row is an entry. A plain bullet is one only in a note that is named like
    a log, or under no heading or lead-in: any other list may be steps, and stays whole.
    """
    is_bare = not chunk.heading and bool(lines and _BULLET.match(lines[0]))
    entries = _entries(lines, has_plain=is_bare or bool(_LOG_NAME.search(chunk.path)))
    if len(entries) < 2 or not query or any(map(_FENCE.match, lines)):
        return list(range(len(lines)))
    rarity = default_calibration().rarity
    asked = {term.id: rarity(term.text).in_text ** 2 for term in query_terms(query)}
    texts = [" ".join(lines[place] for place in entry) for entry in entries]
    shared = [sum(asked[term] for term in asked.keys() & content_ids(text)) for text in texts]
    if any(shared):
        is_kept = [share > max(shared) / 2 for share in shared]
    elif model.is_remote:  # one more request, which may fail or outlast the hook
        return list(range(len(lines)))
    else:
        cosines = model.embed_passages(texts) @ model.embed_query(abridged(query, model))
        is_kept = (cosines == cosines.max()).tolist()
    dropped = {n for entry, kept in zip(entries, is_kept, strict=True) if not kept for n in entry}
    return [place for place in range(len(lines)) if place not in dropped]


def _entries(lines: list[str], has_plain: bool) -> list[list[int]]:
    """The lines of each entry: its first, and those indented under it."""
    entries: list[list[int]] = []
    for place, line in enumerate(lines):
        if not line[:1].strip():
            if entries and entries[-1][-1] == place - 1:
                entries[-1].append(place)
        elif _is_dated(line) or (has_plain and _BULLET.match(line)):
            entries.append([place])
    return entries


def _is_dated(line: str) -> bool:
    try:
        return leading_date(line.lstrip("-*+|[_ ")) is not None
    except DateError:
        return True
