"""What an agent may see of a vault. Every door that serves an agent reads through this."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from cogvec.bootstrap.hosts import HOSTS
from cogvec.recall.cite import place_of, to_hit
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import Column, Filters, in_domain
from cogvec.recall.hits import NAMED_COPIES, Hit, Hits, path_of
from cogvec.recall.ranking import Ranking, expired_match, rank
from cogvec.recall.search import Request, search
from cogvec.recall.signals import weights_for
from cogvec.recall.signals.history import is_self_contained
from cogvec.workspace.cleaning import clean, clean_passage
from cogvec.workspace.reading import Heading, frontmatter_of, headings_at
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Mask
from cogvec_indexer.chunking import CARD, PASSAGE, SECTION, TRAIL
from cogvec_indexer.formats.markdown.privacy import WITHHELD
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.reading import locator_of
from cogvec_indexer.scan.ignore import have_changed
from cogvec_indexer.text import slug

# A schema speaks through its rule, and only when that fires.
_SCHEMA = "type=schema"
_CHAT_PROFILE = "type=chat-profile"  # it speaks only as a chat's system prompt


class AgentView:
    """One vault as an agent may see it. Make a new one for each call.

    It leaves out what is withheld, expired, outside the shared domains or loaded by the host, and
    any note that was changed or ignored after it was indexed. All text that it returns is clean
    of comments, struck words and secrets. An expired passage is given only by `search` and
    `rank_with_expired`, where it is the only match.

    To use `rank`, `hit` or `allowed`, make the view inside `vault.read()`.
    """

    def __init__(
        self,
        vault: OpenVault,
        domains: tuple[str, ...] = (),
        host: str = "",
        as_of: int = 0,
        filters: Filters | None = None,
        prefix: str = "",
    ) -> None:
        """No `domains` means the whole vault. `as_of` is a day to look back to.

        A `prefix` starts each citation, for an agent that is on another machine.
        """
        self.vault, self.domains, self._prefix = vault, domains, prefix
        self._filters = Filters(as_of=as_of, shared=domains)
        self.today = self._filters.today
        with vault.read() as index:
            self.catalog = index.catalog
            self.allowed = visible_rows(self.catalog, self._filters, host, vault.root.name)
            """The passages that may be ranked. Their files are checked only when they are read."""
            unbarred = _unbarred(self.catalog, self._filters, host, vault.root.name)
            self._expired = unbarred & ~self.allowed
            if filters:
                passing = filters.allowed(self.catalog)
                self.allowed, self._expired = self.allowed & passing, self._expired & passing
        self._is_current: dict[str, bool] = {}

    def rank(
        self,
        query: QueryFeatures,
        earlier: Sequence[QueryFeatures] = (),
        boosted: Mapping[str, Rows] | None = None,
        within: Mask | None = None,
    ) -> Ranking:
        """The best of the allowed passages, or of those of them `within` a mask."""
        allowed = self.allowed if within is None else self.allowed & within
        return self._rank(query, earlier, boosted, allowed)

    def rank_with_expired(
        self,
        query: QueryFeatures,
        earlier: Sequence[QueryFeatures] = (),
        boosted: Mapping[str, Rows] | None = None,
        within: Mask | None = None,
    ) -> tuple[Ranking, Ranking | None]:
        """As `rank`. If the only match has expired, also a ranking that it leads."""
        within = self.allowed if within is None else self.allowed & within
        ranking = self._rank(query, earlier, boosted, within | self._expired)
        holds = self.allowed[ranking.rows]
        if (row := expired_match(query, ranking, self.today)) is None:
            return ranking.only(holds), None
        return ranking.only(holds), ranking.only(holds | (ranking.rows == row))

    def search(self, request: Request) -> Hits:
        """A recall of passages, each with its clean text and heading."""
        chosen = replace(request.filters, as_of=self._filters.as_of, shared=self.domains)
        filters = _VisibleOnly(**vars(chosen))
        found = search(self.vault, replace(request, filters=filters, hide_expired=True))
        hits = Hits((), found.complete, found.notices)
        for hit in found:
            rows = self._rows(hit.path, hit.start_line, hit.end_line).tolist()
            row = next((row for row in rows if self.catalog.value("text", row) == hit.text), None)
            if row is not None and (shown := self._cleaned(hit, row)):
                hits.append(shown)
        return hits

    def hit(self, row: int, copies: Sequence[int] = (), later: int | None = None) -> Hit | None:
        """A ranked passage, cleaned, with its copies and its update. None if it may not be read."""
        hit = replace(
            to_hit(self.catalog.chunk(row), self.today, {}, 0),
            copies=[place_of(self.catalog, copy) for copy in copies],
            updated_by=None if later is None else place_of(self.catalog, later),
        )
        return self._cleaned(hit, row)

    def notes(self) -> list[str]:
        """The notes with an allowed passage. Ask `passages` before you name one to the agent."""
        with self.vault.read():
            cards = np.unique(self.catalog.note_of[np.flatnonzero(self.allowed)])
            paths: list[str] = self.catalog.table["path"].take(cards).to_pylist()
        return paths

    def passages(self, path: str, first: int = 1, last: int | None = None) -> list[int]:
        """The rows of a note that the agent may read, and that share a line with a range."""
        rows = self._rows(path, first, last)
        visible: list[int] = rows[self.allowed[rows]].tolist()
        return visible

    def shows_all(self, path: str, first: int, last: int) -> bool:
        """Whether the agent may read every passage of a range."""
        rows = self._rows(path, first, last)
        return bool(len(rows) and self.allowed[rows].all())

    def shows_rule(self, path: str, domain: str) -> bool:
        """Whether the agent may have the rule of a schema, which says that it is for `domain`."""
        if (self.domains and domain not in self.domains) or self.vault.withholds(path):
            return False
        if span := self._span(path):
            # The rule is the first passage, which may have marks of its own.
            rows = [span.start, *self._rows(path, 1, None)[:1].tolist()]
            fields = (field for row in rows for field in self.catalog.value("fields", row))
            ends = self.catalog.numbers["valid_until"][rows]
            is_expired = ends[-1] != ends[0] and ends[-1] <= self.today
            return not (is_expired or WITHHELD in fields)
        # A rule is read from its file, so an edit takes effect before it is indexed.
        ignore_files = self.vault.listing.ignore_files
        return not have_changed(ignore_files, f"{self.vault.root}/{path}")

    def lines_of(self, row: int) -> tuple[int, int]:
        """A row's first and last line."""
        return self.catalog.value("start_line", row), self.catalog.value("end_line", row)

    def locator(self, path: str, first: int, last: int) -> str | None:
        """The pages, cells or heading that cite some lines of a document. None for other notes."""
        if (unit := format_of(path).cited_by) == "line":
            return None
        if not (rows := self.passages(path, first, last)):
            return ""
        if unit == "heading":
            start, end = (self.heading(row).split(TRAIL) for row in (rows[0], rows[-1]))
            shared = takewhile(lambda pair: pair[0] == pair[1], zip(start, end, strict=False))
            return slug(["", *(title for title, _ in shared)][-1])
        opening, closing = (locator_of(self.catalog.chunk(n)) or "" for n in (rows[0], rows[-1]))
        return opening if opening == closing else f"{opening}-{closing.partition('=')[2]}"

    def text(self, row: int) -> str:
        """A passage, with as many lines as it has in the file. Empty if it may not be read."""
        return clean_passage(self.catalog, row, self.today) if self._shows(row) else ""

    def lines(self, path: str, first: int, last: int) -> Iterator[tuple[int, str]]:
        """The visible lines of a range, by number. Each part of a long line has that line's."""
        waiting = [h for h in self.outline(path).values() if first <= h.start_line <= last][::-1]
        for row in self.passages(path, first, last):
            start, _ = self.lines_of(row)
            while waiting and waiting[-1].start_line <= start:
                if (heading := waiting.pop()).start_line < start:  # else the heading is the passage
                    yield heading.start_line, heading.line(self.label)
            lines = enumerate(map(str.rstrip, self.text(row).split("\n")), start)
            yield from (line for line in lines if line[1] and first <= line[0] <= last)

    def heading(self, row: int) -> str:
        """The trail of headings above a passage."""
        return self.label(self.catalog.value("heading", row)) if self._shows(row) else ""

    def outline(self, path: str) -> dict[int, Heading]:
        """A note's headings by row, but for those with nothing under them that may be read.

        A note may have thousands, so pass the titles that you send through `label`.
        """
        span, visible = self._span(path), self.passages(path)
        rows, section_of = np.arange(span.start, span.stop), self.catalog.section_of
        level = self.catalog.numbers["level"][rows]
        hidden = np.setdiff1d(section_of[rows[level == PASSAGE]], section_of[visible])
        starts = self.catalog.table["start_line"].slice(span.start, len(span)).to_numpy()
        lines = starts[np.array(visible, np.intp) - span.start].tolist()
        hidden_rows, headings = set(hidden.tolist()), {}
        for row, heading in headings_at(self.catalog, rows[level == SECTION]).items():
            below = bisect_left(lines, heading.start_line)
            if row not in hidden_rows and below < len(lines) and lines[below] <= heading.end_line:
                headings[row] = heading
        return headings

    def summary(self, path: str) -> str:
        """The summary that a note's author gave it, if any."""
        if not self._shows_card(path):
            return ""
        card = self._span(path).start
        is_stated = self.catalog.value("stated", card)
        return self.label(self.catalog.value("text", card)) if is_stated else ""

    def frontmatter(self, path: str) -> str:
        """The lines before a note's body. The index holds only their values."""
        if not (self._shows_card(path) and self.catalog.value("fields", self._span(path).start)):
            return ""
        return self.clean(frontmatter_of(str(self.vault.root / path)))

    def clean(self, text: str) -> str:
        """Text that has no comments, without its secrets and what is struck out or expired."""
        return clean(text, self.today)

    def label(self, text: str) -> str:
        """A heading or a summary, cleaned and on one line."""
        return " ".join(self.clean(text).split())

    def cite(self, path: str, cwd: str | Path) -> str:
        """A note's path, in a form that opens from the folder `cwd`."""
        if self._prefix:
            return self._prefix + path
        is_here = os.path.realpath(cwd) == str(self.vault.root)
        return path if is_here and not path.startswith("../") else self.vault.absolute(path)

    def _rank(
        self,
        query: QueryFeatures,
        earlier: Sequence[QueryFeatures],
        boosted: Mapping[str, Rows] | None,
        allowed: Mask,
    ) -> Ranking:
        has_tokens = self.vault.embedder.lexicon is not None
        weights = weights_for("blend", self.vault.config.weights, has_tokens)
        # An agent's user changes the subject without notice, unlike a caller who passes a history.
        is_new = is_self_contained(query, earlier)
        return rank(query, earlier, allowed, weights, boosted, is_new_subject=is_new)

    def _cleaned(self, hit: Hit, row: int) -> Hit | None:
        if not (row in self._span(hit.path) and (self.allowed[row] or self._expired[row])):
            return None
        if hit.status not in ("current", "expired"):
            return None
        if not (text := clean_passage(self.catalog, row, self.today)).strip():
            return None
        # Only the first few are named, so only their files are checked.
        named = [place for place in hit.copies[:NAMED_COPIES] if self._has_place(place)]
        copies = named + hit.copies[NAMED_COPIES:] if named == hit.copies[:NAMED_COPIES] else named
        later = hit.updated_by if hit.updated_by and self._has_place(hit.updated_by) else None
        heading = self.label(self.catalog.value("heading", row))
        locator = self.locator(hit.path, hit.start_line, hit.end_line)
        return replace(
            hit, text=text, heading=heading, locator=locator, copies=copies, updated_by=later
        )

    def _shows_card(self, path: str) -> bool:
        """A task may be of a shared domain while its note is not."""
        if not self.passages(path):
            return False
        card = self._span(path).start
        return not self.domains or any(in_domain(self.catalog, name)[card] for name in self.domains)

    def _has_place(self, place: str) -> bool:
        return bool(self._span(path_of(place)))

    def _shows(self, row: int) -> bool:
        return bool(self.allowed[row]) and row in self._span(self.catalog.value("path", row))

    def _span(self, path: str) -> range:
        """A note's rows, unless they no longer stand for its file: the watcher may lag an edit."""
        with self.vault.read() as index:
            span = self.catalog.notes.get(path, range(0))
            if not span or span.stop > len(self.allowed):  # indexed after this view was made
                return range(0)
            if path not in self._is_current:
                is_same = index.catalog.versions.get(path) == self.catalog.versions[path]
                self._is_current[path] = is_same and index.is_current(path)
        return span if self._is_current[path] else range(0)

    def _rows(self, path: str, first: int, last: int | None) -> Rows:
        span = self._span(path)
        fits = self.catalog.numbers["level"][span.start : span.stop] == PASSAGE
        if first > 1 or last is not None:
            table = self.catalog.table.slice(span.start, len(span))
            fits &= table["end_line"].to_numpy() >= first
            fits &= last is None or table["start_line"].to_numpy() <= last
        return span.start + np.flatnonzero(fits)


@dataclass(frozen=True)
class ScopedVault:
    """A loaded vault, or some domains of it, that an agent may be given."""

    vault: OpenVault
    domains: tuple[str, ...] = ()
    prefix: str = ""
    """As that of an `AgentView`."""

    def view(self, host: str = "") -> AgentView:
        """What an agent in `host` may see of it now."""
        return AgentView(self.vault, self.domains, host, prefix=self.prefix)


def visible_rows(catalog: Catalog, filters: Filters, host: str = "", folder: str = "") -> Mask:
    """The passages that pass `filters`, hold today, and are neither withheld nor loaded by `host`.

    `folder` is the name of the vault's own.
    """
    known, key = catalog.derive(_masks), (filters, filters.today, host, folder)
    if key not in known:
        known[key] = _unbarred(catalog, filters, host, folder) & filters.holding(catalog)
    return known[key]


def _unbarred(catalog: Catalog, filters: Filters, host: str = "", folder: str = "") -> Mask:
    """The visible passages, and those that would be if they had not expired."""
    known, key = catalog.derive(_masks), (_unbarred, filters, filters.today, host, folder)
    if key not in known:
        barred = np.concatenate(catalog.derive_parts(_barred, host, folder))
        superseded = np.concatenate(catalog.derive_parts(_superseded))
        has_begun = catalog.numbers["valid_from"] <= filters.today
        may_show = has_begun & (catalog.unexpired(filters.today) | ~superseded)
        known[key] = filters.allowed(catalog) & may_show & ~barred
    return known[key]


@dataclass(frozen=True)
class _VisibleOnly(Filters):
    """What is withheld goes before the cut to the best hits, so it takes no hit's place."""

    def allowed(self, catalog: Catalog) -> Mask:
        return super().allowed(catalog) & _unbarred(catalog, Filters(as_of=self.as_of))


def _barred(rows: pa.Table, first: int, host: str, folder: str) -> Mask:
    fields = Column(rows, first, "fields")
    barred = fields.having(lambda field: field.casefold() in (WITHHELD, _SCHEMA, _CHAT_PROFILE))
    is_card = rows["level"].to_numpy() <= CARD
    barred |= barred[is_card][is_card.cumsum() - 1]
    if host in HOSTS and HOSTS[host].preloaded:
        pattern = re.compile(HOSTS[host].preloaded, re.IGNORECASE)
        barred |= Column(rows, first, "path").having(lambda p: pattern.search(f"/{folder}/{p}"))
    return barred


def _superseded(rows: pa.Table, first: int) -> Mask:
    is_marked = Column(rows, first, "fields").having(lambda field: field.startswith("superseded="))
    superseded: Mask = is_marked | rows["superseded"].to_numpy()
    return superseded


def _masks(_: Catalog) -> dict[object, Mask]:
    return {}
