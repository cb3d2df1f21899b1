"""The copies of an entry in the vault's own notes."""

from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow.compute as pc

from cogvec.core import Core
from cogvec.editing import Draft, edit
from cogvec.memory.refs import Cited, passages_of
from cogvec.memory.traces import quote_pattern
from cogvec.memory.upkeep.linking import timeline_of, unlinked
from cogvec.memory.upkeep.units import find_units, opening_day, undated
from cogvec.recall.cite import ref_of
from cogvec_indexer.chunk import SECTION
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.markup import HIDDEN, hide_comments


def cut_from_timelines(core: Core, entries: list[Cited]) -> list[Cited]:
    """Remove the lines that `thread raise` made of these entries, unless a person reworded them."""
    events = {_event(entry.text) for entry in entries if opening_day(entry.text)}
    removed = []
    for path in _notes_with_timeline(core) if events else []:
        with suppress(CogvecError):  # `quotes_of` names what has to stay
            removed += edit(core, path, partial(_cut, events))
    return removed


def quotes_of(core: Core, phrases: list[str]) -> list[Cited]:
    """The passages that hold one of the phrases."""
    if not phrases:
        return []
    holds = quote_pattern(phrases).search
    return [
        Cited(ref_of(text), path, n, text) for path, n, text in passages_of(core) if holds(text)
    ]


def _notes_with_timeline(core: Core) -> list[str]:
    with core.indexer.lock:
        catalog = core.indexer.catalog
        is_named = pc.match_substring(catalog.table["heading"], "timeline", ignore_case=True)
        rows = np.flatnonzero(is_named.to_numpy() & catalog.at(SECTION))
        return sorted({catalog.value("path", row) for row in rows.tolist()})


def _event(entry: str) -> tuple[int, str]:
    """Its day and its words, which a timeline's line has in common with its source."""
    visible = hide_comments(entry).replace(HIDDEN, "").replace("~~", "")
    return opening_day(entry), unlinked(undated(visible))


def _cut(events: set[tuple[int, str]], draft: Draft) -> list[Cited]:
    timeline = timeline_of(note := draft.parsed())
    # A copy ends with the link to its source.
    linked = (u for u in find_units(note) if u.start in timeline and u.text.rstrip().endswith("]]"))
    copies = [(unit, "\n".join(unit.lines)) for unit in linked if _event(unit.text) in events]
    for unit, _ in reversed(copies):
        draft.splice(unit.start, unit.end)
    return [Cited(ref_of(text), draft.path, unit.start + 1, text) for unit, text in copies]
