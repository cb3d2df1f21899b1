"""One note as quotes: only the lines that the agent lacks, cleaned, with their true numbers."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import groupby

from cogvec.agent.entries import matching_lines
from cogvec.agent.quotes import Quote, facts_of, title_of
from cogvec.attention.activation import Activator
from cogvec.attention.outcomes import Form, Outcome, line_range
from cogvec.attention.state import key_of
from cogvec.workspace.reading import Heading
from cogvec_indexer.chunking import SECTION
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import content_ids
from cogvec_indexer.text import shorten

PROSE = regex(r"(?![>\s]*(?:```|~~~)).*\w")

_MAX_GAP = 3  # blank lines that are sent so as to spare a second citation
# A short line comes along between new ones, seen or not, and a code fence even beside them.
_SHORT_LINE, _NEAR = 24, 2
_LEAD = regex(r".{20,200}?(?:[.!?](?=\s)|[。！？])|.{0,200}$|.{0,160}(?=\s)|.{160}", re.DOTALL)
_MAX_HEADINGS = 12
_SHORT_ITEM = 160  # a pointer to such a line would be little shorter, and cost the agent a read
_MAX_FRONTMATTER = 600
_MAX_COMPARED = 200  # passages of an edited note; more would keep the prompt waiting
_COPY = 120  # a shorter passage, such as "Status: done", says something else in each note


@dataclass(frozen=True)
class Line:
    """A line, or a part of a long one. A heading has no keys."""

    number: int
    text: str
    heading: str = ""
    is_new: bool = False
    keys: tuple[str, ...] = ()
    row: int | None = None
    """Its passage."""


def extend(runs: list[list[Line]], lines: list[Line], gap: bool = True) -> None:
    """Add `lines` to the last run, and start another wherever something is left out.

    With `gap`, a few missing line numbers are blank lines, which a run may span.
    """
    reach = _MAX_GAP + 1 if gap else 1
    for place, line in enumerate(lines):
        is_wanted = line.is_new or not line.keys
        if not is_wanted and len(line.text) <= _SHORT_LINE:
            sides = lines[max(place - _NEAR, 0) : place], lines[place + 1 : place + _NEAR + 1]
            has_news = [any(near.is_new for near in side) for side in sides]
            is_wanted = all(has_news) if PROSE.match(line.text) else any(has_news)
        if not is_wanted or (runs[-1] and line.number - runs[-1][-1].number > reach):
            runs.append([])
        if is_wanted:
            runs[-1].append(line)


def spaced(run: list[Line]) -> Iterator[str]:
    """One text for each line number. The parts of one long line are joined again."""
    expected = run[0].number
    for number, parts in groupby(run, lambda line: line.number):
        yield from [""] * (number - expected)
        yield "".join(part.text for part in parts).rstrip()
        expected = number + 1


def lead_of(line: str) -> str:
    """Its first sentence."""
    match = _LEAD.match(line)
    return match[0] if match else line


@dataclass
class Excerpt:
    """Quotes, and the keys of the lines in them."""

    outcome: Outcome
    """What becomes of its note if it fits. Without quotes, why there are none."""
    quotes: list[Quote] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)

    @property
    def cost(self) -> int:
        """Its share of a budget."""
        return sum(quote.cost for quote in self.quotes)


def expired_excerpt(activator: Activator, row: int, cwd: str) -> Excerpt:
    """A passage that has expired, under a title that says so."""
    name = activator.name(activator.catalog.value("path", row))
    if not (found := activator.view.hit(row)):
        return Excerpt(Outcome(name, "changed"))
    hit = found.placed(partial(activator.view.cite, cwd=cwd))
    facts = ", ".join(facts_of(hit))
    title = title_of(hit.path, hit.start_line, hit.end_line, hit.heading, facts, hit.locator)
    key, why = key_of("expired", name, hit.text), "matched, but has expired"
    lines = [line_range(hit.start_line, hit.end_line)]
    outcome = Outcome(name, "only_match", why=why, sent="text", lines=lines)
    return Excerpt(outcome, [Quote(key, title, hit.text, found.path, why)], [key])


class NoteExcerpts:
    """The ways to quote one note, less what the agent has. Use it inside `vault.read()`."""

    def __init__(
        self, activator: Activator, path: str, cwd: str, sent: Collection[str], why: str
    ) -> None:
        self._catalog, self._sent, self._why = activator.catalog, sent, why
        self._path, self._name = path, activator.name(path)
        self._view, self._cited = activator.view, activator.view.cite(path, cwd)
        self._span, self._copies, self._cwd = self._catalog.notes[path], activator.copies, cwd
        self.updated_by: dict[int, int] = {}
        """For some of its passages, the later one that the agent was sent."""
        self._mark = key_of(self._name)[:6]
        self._version = self._key("version", self._catalog.versions[path])
        self._read: dict[int, list[Line]] = {}
        self._matching: dict[int, list[Line]] = {}
        self._copied: set[int] = set()
        self.rows = self._view.passages(path)
        """Its passages that may be sent."""

    def is_within(self, characters: int) -> bool:
        """Whether the whole of it is no longer than this."""
        for row in self.rows:
            if (characters := characters - len(self._catalog.value("text", row))) < 0:
                return False
        return True

    def is_log(self) -> bool:
        """Whether it holds several observations, or text of several days."""
        kinds = {row: self._catalog.value("kind", row) for row in self.rows}
        prose = [row for row, kind in kinds.items() if kind == "text"]
        days = set(self._catalog.numbers["first_day"][prose].tolist())
        return len(days) > 1 or list(kinds.values()).count("observation") > 1

    def matching(self, rows: list[int], query: str) -> list[int]:
        """Those of `rows` that share a term with the query."""
        asked = set(content_ids(query))
        return [row for row in rows if asked.intersection(content_ids(self._view.text(row)))]

    def outdated(self) -> set[str]:
        """The keys of what was sent and has since left the note. Should it return, it is news."""
        if self._version in self._sent:
            return set()
        own = {key for key in self._sent if key.startswith(self._mark)}
        if not own or len(self.rows) > _MAX_COMPARED:
            return set()
        lines = [*self._frontmatter, *(line for row in self.rows for line in self._lines(row))]
        return own - {self._outline_key, *(key for line in lines for key in line.keys)}

    def whole(self, query: str = "") -> Excerpt:
        """L2: all that is new in it, from the frontmatter on."""
        return self.text(self.rows, True, self._frontmatter, query)

    def text(
        self,
        rows: Collection[int],
        with_headings: bool = False,
        above: Collection[Line] = (),
        query: str = "",
    ) -> Excerpt:
        """L2: what is new in some of its passages. Of a log, the entries that match a query."""
        excerpt = Excerpt(self._outcome("sent", "text"), keys=[self._version])
        runs = [list[Line]()]
        extend(runs, list(above))
        level, last = self._catalog.numbers["level"], self._span.start
        for row in sorted(rows):
            lines = self._lines_for(row, query)
            if not any(line.is_new for line in lines):
                continue
            first = row
            while with_headings and lines[0].is_new and level[first - 1] == SECTION:
                first -= 1
            if first != last + 1:  # something between them is left out
                runs.append([])
            # An entity's passage opens with its own heading.
            headings = [h for h in self._heading_lines(first, row) if h.number < lines[0].number]
            extend(runs, headings + lines, gap=len(lines) == len(self._lines(row)))
            last = row
        for run in (run for run in runs if any(line.is_new for line in run)):
            excerpt.quotes.append(self._quote(run))
            excerpt.keys += [key for line in run for key in line.keys]
            excerpt.outcome.lines.append(line_range(run[0].number, run[-1].number))
        if not excerpt.quotes:
            excerpt.outcome = self._no_news(rows)
        if with_headings and not query and len(rows) == len(self.rows):
            excerpt.keys.append(self._outline_key)  # the outline would add nothing
        return excerpt

    def pointer(self, row: int | None, query: str, cause: str = "warm") -> Excerpt:
        """L1: one line with the place and heading of a passage, or else with the note's summary."""
        if row is not None:
            if not any(line.is_new for line in self._lines(row)):
                return Excerpt(self._no_news([row]))
            lines = self._lines_for(row, query)
            is_item = len(lines) == 1 or 0 < len(lines) < len(self._lines(row))
            if is_item and sum(len(line.text) for line in lines) <= _SHORT_ITEM:
                return self.text([row], query=query)
        card = self._span.start
        label = self._view.heading(row) if row is not None else ""
        place = card if row is None else int(self._catalog.section_of[row]) if label else row
        label = label or self._summary or self._view.label(self._catalog.value("heading", card))
        key = self._key("pointer", label)
        if key in self._sent or self._outline_key in self._sent:
            return Excerpt(self._outcome("pointer_sent" if key in self._sent else "outline_sent"))
        first, last = self._view.lines_of(place)
        quote = Quote(key, self._title(first, last, label, "not quoted"), "", self._path, self._why)
        outcome = self._outcome(cause, "pointer", line_range(first, last))
        return Excerpt(outcome, [quote], [key, self._version])

    def outline(self) -> Excerpt:
        """L0 and L1: its summary and headings."""
        if (key := self._outline_key) in self._sent:
            return Excerpt(self._outcome("outline_sent"), keys=[self._version])
        summary, keys = (self._summary, []) if self._summary else self._opening()
        shown = list(self._headings.values())
        shown.sort(key=lambda heading: heading.depth)
        lines = [summary] if summary else []
        lines += [
            h.outline_line(lambda title: shorten(self._view.label(title), 80))
            for h in sorted(shown[:_MAX_HEADINGS], key=lambda heading: heading.start_line)
        ]
        if len(shown) > _MAX_HEADINGS:
            lines.append(f"and {len(shown) - _MAX_HEADINGS} more headings")
        title = self._title(*self._view.lines_of(self._span.start), "outline")
        quote = Quote(key, title, "\n".join(lines), self._path, self._why)
        if not lines:
            return Excerpt(self._no_news(self.rows[:1]))
        return Excerpt(self._outcome("pinned", "outline"), [quote], [key, self._version, *keys])

    def _outcome(self, cause: str, sent: Form = "", *lines: str) -> Outcome:
        return Outcome(self._name, cause, why=self._why, sent=sent, lines=list(lines))

    def _no_news(self, rows: Collection[int]) -> Outcome:
        """Why some passages give no quote."""
        if any(map(self._lines, rows)):
            return self._outcome("already_sent")
        if self._copied.isdisjoint(rows):
            return self._outcome("empty")
        return replace(self._outcome("copy"), detail="a note that was sent")

    def _title(self, first: int, last: int, heading: str, facts: str = "") -> str:
        locator = self._view.locator(self._path, first, last)
        return title_of(self._cited, first, last, heading, facts, locator)

    def _key(self, *parts: str) -> str:
        return self._mark + key_of(self._name, *parts)

    def _opening(self) -> tuple[str, list[str]]:
        """Its first sentence, and a key by which the text later goes on from there."""
        first = next((line for line in self._lines(self.rows[0]) if PROSE.match(line.text)), None)
        if not first or not first.is_new or first.text.startswith("…"):
            return "", []
        lead = lead_of(text := first.text.rstrip())
        return lead if lead == text else f"{lead} …", [self._key(first.heading, lead)]

    @cached_property
    def _outline_key(self) -> str:
        titles = (heading.title for heading in self._headings.values())
        return self._key(self._summary, *titles)

    @cached_property
    def _summary(self) -> str:
        return self._view.summary(self._path)

    @cached_property
    def _headings(self) -> dict[int, Heading]:
        return self._view.outline(self._path)

    @cached_property
    def _frontmatter(self) -> list[Line]:
        text = self._view.frontmatter(self._path)
        is_in_passage = self._view.lines_of(self.rows[0])[0] == 1
        if is_in_passage or len(text) > _MAX_FRONTMATTER:
            return []
        return list(self._numbered(text, 1, ""))

    def _heading_lines(self, start: int, stop: int) -> list[Line]:
        headings = (self._headings[row] for row in range(start, stop) if row in self._headings)
        return [Line(h.start_line, h.line(self._view.label)) for h in headings]

    def _lines(self, row: int) -> list[Line]:
        """None if the agent has the very same passage from another note."""
        if row not in self._read:
            heading, text = self._view.heading(row), self._view.text(row)
            start, _ = self._view.lines_of(row)
            anywhere, here = key_of(heading, text), key_of(self._name, heading, text)
            keys = (anywhere, here) if len(text) >= _COPY else ()
            is_copy = anywhere in self._sent and here not in self._sent
            if is_copy:
                self._copied.add(row)
            lines = () if is_copy else self._numbered(text, start, heading, keys)
            self._read[row] = [replace(line, row=row) for line in lines]
        return self._read[row]

    def _lines_for(self, row: int, query: str) -> list[Line]:
        lines = self._lines(row)
        if not query:
            return lines
        if row not in self._matching:
            texts, model = [line.text for line in lines], self._view.vault.embedder
            kept = matching_lines(texts, query, self._catalog.chunk(row), model)
            self._matching[row] = [lines[place] for place in kept]
        return self._matching[row]

    def _numbered(
        self, text: str, start: int, heading: str, shared: tuple[str, ...] = ()
    ) -> Iterator[Line]:
        for number, written in enumerate(text.split("\n"), start):
            line = written  # its opening is cut off below if that was sent
            if bare := line.rstrip():
                key, lead = self._key(heading, bare), lead_of(bare)
                keys = (key, *shared)
                if lead != bare and (begun := self._key(heading, lead)) in self._sent:
                    line, keys = "…" + line[len(lead) :], (*keys, begun)
                yield Line(number, line, heading, key not in self._sent, keys)

    def _facts(self, row: int) -> str:
        copies = self._copies.get(row, ())
        if not (copies or self._catalog.numbers["first_day"][row]):
            return ""
        hit = self._view.hit(row, copies, self.updated_by.get(row))
        return (
            ", ".join(facts_of(hit.placed(partial(self._view.cite, cwd=self._cwd)))) if hit else ""
        )

    def _quote(self, run: list[Line]) -> Quote:
        rows = {line.row for line in run if line.row is not None}
        facts = self._facts(*rows) if len(rows) == 1 else ""
        title = self._title(run[0].number, run[-1].number, run[0].heading, facts)
        text = "\n".join(spaced(run))
        return Quote(key_of(title, text), title, text, self._path, self._why, is_redacted=True)
