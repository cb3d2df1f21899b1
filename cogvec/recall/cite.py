"""From rows of the index to hits."""

import hashlib
import re
from datetime import date

from cogvec.recall.hits import Hit
from cogvec_indexer.chunk import Chunk

REF = re.compile("[0-9a-f]{10}")


def ref_of(text: str) -> str:
    """The short id of some content. Moving it, or changing its case or spacing, keeps the id."""
    words = " ".join(text.casefold().split())
    return hashlib.blake2b(words.encode("utf-8", "replace"), digest_size=5).hexdigest()


def status_of(chunk: Chunk, day: int) -> str:
    """Whether a chunk holds on a day, and if not, why."""
    if 0 < chunk.valid_until <= day:
        is_marked = any(field.startswith("superseded=") for field in chunk.fields)
        return "superseded" if chunk.superseded or is_marked else "expired"
    return "upcoming" if chunk.valid_from > day else "current"


def to_hit(chunk: Chunk, day: int, signals: dict[str, float], confidence: float) -> Hit:
    """The hit for a chunk, whose score is the sum of `signals`."""
    return Hit(
        chunk.path,
        chunk.start_line,
        chunk.end_line,
        chunk.heading,
        chunk.text,
        score=sum(signals.values()),
        confidence=min(max(confidence, 0.0), 1.0),
        ref=ref_of(chunk.text),
        level=chunk.level,
        kind=chunk.kind,
        status=status_of(chunk, day),
        date=date.fromordinal(chunk.first_day).isoformat() if chunk.first_day else None,
        domain=chunk.domain,
        tier=chunk.tier,
        tags=chunk.tags,
        signals=signals,
    )
