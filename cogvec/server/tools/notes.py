"""The tools `recall` and `remember`."""

import heapq
import os
from dataclasses import dataclass, replace
from pathlib import Path

from cogvec.attention.blocks import Block, title_of
from cogvec.attention.sendable import sendable
from cogvec.attention.turn import Shelf
from cogvec.memory.refs import Cited
from cogvec.recall.budget import within_budget
from cogvec.recall.filters import Filters
from cogvec.recall.hits import WEAK, Hit
from cogvec.recall.request import Request, day_of
from cogvec.recall.search import search
from cogvec.server.tools.calls import Recall, Remember
from cogvec.server.tools.desk import Desk
from cogvec.server.tools.quoting import Reader, fitted
from cogvec.vault import Vault
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.vectors import Mask

_REMEMBER_BUDGET = 4_000
_FRAME_CHARS = 400  # about what the header and one title take


@dataclass(frozen=True)
class _Sendable(Filters):
    """What is withheld goes before the cut to the best hits, so it takes no hit's place."""

    def allowed(self, catalog: Catalog) -> Mask:
        return super().allowed(catalog) & sendable(catalog, Filters(as_of=self.as_of))


def recall(desk: Desk, call: Recall) -> str:
    """The best passages of all the agent's vaults."""
    since, until, as_of = (day_of(day or None) for day in (call.since, call.until, call.as_of))
    filters = _Sendable.parse(call.path, call.domain, call.tag, (), None, since, until, as_of)
    request = Request(call.query, call.k, filters=filters)
    shelves = [desk.past()] if call.source == "conversations" else desk.shelves()
    found = [_hits(desk, shelf, request) for shelf in shelves]
    # Scores mean nothing across vaults, whereas confidence is calibrated in each.
    hits = list(heapq.merge(*found, key=lambda hit: -hit.confidence))[: call.k]
    verdict = ""
    if not hits:
        verdict = "No hits. Try other words, or fewer filters."
    elif max(hit.confidence for hit in hits[:3]) < WEAK:
        verdict = "The best hit is weak: the notes may hold nothing on this."
    for best in within_budget(hits[:1], call.query, call.budget - _FRAME_CHARS):
        hits[0] = replace(best, text=best.text + " …" * (best.text != hits[0].text))
    return fitted(list(map(_block, hits)), call.budget, [verdict, *desk.notices])


def remember(desk: Desk, call: Remember) -> str:
    """Store an entry. An earlier one is quoted only if `recall` could have given it."""
    shelf = desk.own()
    options = {name: value for name, value in call if value and name != "text"}
    kept = Vault(shelf.core).remember(call.text, **options)
    reader = Reader(shelf)
    similar = [block for entry in kept.similar for block in _quoted(desk, reader, entry)]
    done = "Remembered" if kept.stored else "Already remembered"
    remarks = [
        f"{done} in {desk.cite(shelf, kept.path)}:{kept.line}, ref {kept.ref}.",
        " ".join(f"Ended {desk.cite(shelf, e.path)}:{e.line}." for e in kept.superseded),
        "If it replaces an entry below, call this again with that REF as `supersedes`."
        * bool(similar),
    ]
    return fitted(similar, _REMEMBER_BUDGET, remarks + kept.notices)


def _hits(desk: Desk, shelf: Shelf, request: Request) -> list[Hit]:
    """With their paths as they are cited, and their text as it may be read."""
    paths = _within(shelf.core.root, request.filters.paths, desk.project.cwd)
    filters = replace(request.filters, paths=paths, shared=shelf.domains)
    weights = Vault(shelf.core).weights
    hits = search(shelf.core, replace(request, filters=filters, weights=weights))
    desk.notices += hits.notices
    reader, cleaned = Reader(shelf, filters.as_of), []
    for hit in hits:
        rows = reader.open_passages(hit.path, hit.start_line, hit.end_line)
        same = (row for row in rows if reader.catalog.value("text", row) == hit.text)
        if (text := next(map(reader.text, same), "")).strip():
            cleaned.append(replace(hit, path=desk.cite(shelf, hit.path), text=text))
    return cleaned


def _within(root: Path, paths: tuple[str, ...], cwd: Path) -> tuple[str, ...]:
    """Filters go from the vault, but an agent writes a path as it was cited or as it opens."""
    places = (Path(os.path.normpath(cwd / path)) for path in paths)
    return *paths, *(p.relative_to(root).as_posix() for p in places if p.is_relative_to(root))


def _block(hit: Hit) -> Block:
    facts = f"ref {hit.ref}, confidence {hit.confidence:.2f}"
    return Block(
        hit.ref, title_of(hit.path, hit.start_line, hit.end_line, hit.heading, facts), hit.text
    )


def _quoted(desk: Desk, reader: Reader, entry: Cited) -> list[Block]:
    place, facts = desk.cite(reader.shelf, entry.path), f"ref {entry.ref}"
    return [
        Block(entry.ref, title_of(place, *reader.span(row), "", facts), reader.text(row))
        for row in reader.open_passages(entry.path, entry.line, entry.line)[:1]
    ]
