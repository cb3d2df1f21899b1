"""The rows that stand for a note: its L0 card, then each L1 section with its L2 passages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property, partial
from pathlib import PurePosixPath
from typing import Protocol

from cogvec_indexer import layout
from cogvec_indexer.dates import Period, find_dates
from cogvec_indexer.formats.markdown.blocks import TooLargeError
from cogvec_indexer.formats.markdown.entries import ALWAYS_EXPIRED, Entry, read_day, without_ended
from cogvec_indexer.formats.markdown.frontmatter import stated_summary, visible_header
from cogvec_indexer.formats.markdown.inline import (
    HIDDEN,
    link_targets,
    links_in,
    plain,
    struck_by_line,
    tags_in,
    without_struck,
)
from cogvec_indexer.formats.markdown.note import Block, Note, Section
from cogvec_indexer.formats.markdown.privacy import WITHHELD, withholding_lines
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.page_names import page_name
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import WORD, shorten

SKIPPED, CARD, SECTION, PASSAGE = -1, 0, 1, 2  # the level of a row
TRAIL = " > "  # between the headings above a row
TARGET_CHARS = 500  # blocks are packed up to this
MAX_CHARS = 1_000  # one block or entry stays whole up to this

# Where to cut a line, best first.
_BREAKS = [regex(pattern) for pattern in (r"[.!?]\s+|[。！？]", r"[,;:]\s+|[，；、]", r"\s+")]
_OPENING_CHARS = 200
OPENING_PASSAGES = 3
_MAX_TAGS = 64
_LABEL_CHARS = 200  # of a tag or a domain, which every row of the note repeats


@dataclass(frozen=True)
class Passage:
    """Lines `start` to `end` (from 0, exclusive), or a part of one long line."""

    start: int
    end: int
    entry: Entry | None
    text: str
    masked: str
    standing: str  # `masked` with struck text hidden too

    @property
    def visible(self) -> str:
        """The text without its comments, and with each strike closed on its own line."""
        return struck_by_line(self.masked, self.standing)

    @cached_property
    def words(self) -> str:
        """The visible text without its markup."""
        return plain(self.visible)

    def part(self, cut: slice) -> "Passage":
        """Some of the characters of one line."""
        return replace(
            self, text=self.text[cut], masked=self.masked[cut], standing=self.standing[cut]
        )


def cut_passages(note: Note, blocks: list[Block], fits: Callable[[str], bool]) -> Iterator[Passage]:
    """Passages that cover `blocks`. `fits` says whether the model can read a text whole."""
    for run in _pack(note, blocks):
        yield from _fit(note, run, fits)


def _pack(note: Note, blocks: list[Block]) -> Iterator[list[Block]]:
    run: list[Block] = []
    size = 0
    for block in blocks:
        length = _length(note, block)
        if run and (
            block.entry is not run[-1].entry
            or block.withheld != run[-1].withheld
            or size + length > (MAX_CHARS if block.entry else TARGET_CHARS)
            or any(HIDDEN in line for line in note.masked[run[-1].end : block.start])
        ):
            yield run
            run, size = [], 0
        run.append(block)
        size += length
    if run:
        yield run


def _length(note: Note, block: Block) -> int:
    return sum(len(line) + 1 for line in note.lines[block.start : block.end])


def _fit(note: Note, run: list[Block], fits: Callable[[str], bool]) -> Iterator[Passage]:
    start, end, entry = run[0].start, run[-1].end, run[0].entry
    text, masked = "\n".join(note.lines[start:end]), "\n".join(note.masked[start:end])
    passage = Passage(start, end, entry, text, masked, "\n".join(note.standing[start:end]))
    has_data = bool(note.data) and any(n in note.data for n in range(start, end))
    if end - start == 1:
        edges = [0, *(edge for span in note.data.get(start, ()) for edge in span), len(text)]
        for first, last in zip(edges[::2], edges[1::2], strict=True):
            yield from _fit_line(passage.part(slice(first, last)) if has_data else passage, fits)
    elif len(text) <= MAX_CHARS and not has_data and fits(passage.words):
        yield passage
    else:
        if len(run) == 1:
            run = [Block(n, n + 1, entry) for n in range(start, end) if note.lines[n].strip()]
        runs = list(_pack(note, run))
        for part in runs if len(runs) > 1 else (run[: len(run) // 2], run[len(run) // 2 :]):
            yield from _fit(note, part, fits)


def _fit_line(line: Passage, fits: Callable[[str], bool]) -> Iterator[Passage]:
    size = len(line.text)
    if size < 2 or (size <= MAX_CHARS and fits(line.words)):
        yield line
        return
    cut = _middle_break(line.masked)
    for part in (slice(cut), slice(cut, None)):
        yield from _fit_line(line.part(part), fits)


def _middle_break(text: str) -> int:
    middle, reach = len(text) // 2, min(len(text) // 4, 300)
    for pattern in _BREAKS:
        if cuts := [m.end() for m in pattern.finditer(text, middle - reach, middle + reach)]:
            return min(cuts, key=lambda cut: abs(cut - middle))
    return middle


class Window(Protocol):
    """What chunking needs to know of the model."""

    @property
    def window(self) -> int:
        """How many tokens it reads."""

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        """How many tokens each text has."""


@dataclass(frozen=True)
class Chunk:
    """One row of the index. Lines count from 1, inclusive. Days are ordinals; 0 means none."""

    path: str
    level: int
    start_line: int = 1
    end_line: int = 1
    heading: str = ""  # a card's title; otherwise the trail of headings
    depth: int = 0  # of a section's heading
    text: str = ""  # a card's summary, a section's opening, a passage as written
    stated: bool = False  # a card's summary is its author's, not the note's opening
    uncommented: str | None = None  # only where it differs from `text`
    kind: str = "text"
    domain: str = ""
    tier: str = "warm"
    tags: list[str] = field(default_factory=list)
    fields: list[str] = field(default_factory=list)  # key=value; a card's are its frontmatter
    aliases: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    first_day: int = 0
    last_day: int = 0
    valid_from: int = 0
    valid_until: int = 0  # the first day on which it no longer holds
    superseded: bool = False
    problems: list[str] = field(default_factory=list)
    keywords: str = ""  # what keyword search sees
    embedded: str = ""  # what the model sees: never the path, so that a move embeds nothing

    @property
    def visible(self) -> str:
        """The text without its comments."""
        return self.text if self.uncommented is None else self.uncommented


def chunk_note(
    path: str, text: str, model: Window, domains: tuple[layout.Domain, ...] = ()
) -> list[Chunk]:
    """A note's rows, in reading order."""
    try:
        note = format_of(path).parse(path, text)
    except TooLargeError as error:
        return [Chunk(path, SKIPPED, problems=[error.cause])]
    headings = (s for s in note.sections[1:2] if s.start not in note.withheld_lines)
    first_heading = next((s for s in headings if s.depth == 1), None)
    title = shorten(note.header.first("title"), 200)
    title = title or (first_heading.trail[0] if first_heading else "")
    shared = _shared(path, note, title, domains)
    rows: list[Chunk] = []
    openings: list[str] = []
    is_unfilled = _is_unfilled(note)
    for section, following in zip(note.sections, [*note.sections[1:], None], strict=True):
        is_parent = following is not None and following.depth > section.depth
        if not section.blocks and section.depth and not (is_parent or is_unfilled):
            section.blocks = [Block(section.start, section.body)]  # the heading is all it says
        found, quotable = _section_rows(note, section, title, shared, model)
        rows += found
        openings += quotable
    card = _card(note, title, shared, _opening(openings), model)
    rows = [card, *([] if openings or is_unfilled else _header_rows(note, shared, card)), *rows]
    return [_marked(row) if _is_withheld(note, row) else row for row in rows]


def _is_unfilled(note: Note) -> bool:
    """Whether it is a template: headings with hints in comments below them, and nothing else."""
    if note.header.values.keys() - {"l0"} or len(note.sections) < 2:
        return False
    if any(WORD.search(note.visible(block.start, block.end)) for block in note.blocks()):
        return False
    return any(line.startswith("<!--") for line in note.lines[note.sections[1].body :])


def _is_withheld(note: Note, row: Chunk) -> bool:
    if note.withheld or row.level == CARD:
        return note.withheld
    if row.level == SECTION:
        return bool(row.depth) and row.start_line - 1 in note.withheld_lines
    return row.start_line - 1 in note.withheld_lines or _has_mark(row.fields)


def _has_mark(fields: list[str]) -> bool:
    return any(field.startswith("inject=") and withholding_lines([field]) for field in fields)


def _marked(row: Chunk) -> Chunk:
    others = [field for field in row.fields if not field.startswith("inject=")]
    return replace(row, fields=[*others, WITHHELD])


def _shared(path: str, note: Note, title: str, domains: tuple[layout.Domain, ...]) -> Chunk:
    """What all rows of a note inherit."""
    header, report = note.header, partial(note.report, 0)
    tags = [tag[:_LABEL_CHARS] for tag in header.tags]
    for block in note.blocks():
        if not block.entry and not block.withheld:
            tags += tags_in(note.standing_prose(block.start, block.end))
    period = (
        read_day(header.first("date", "created"), report)
        or _span_of(find_dates(header.first("date_range")))
        or next(find_dates(f"{page_name(path)} {title}"), None)
        or read_day(header.first("updated", "modified", "lastmod"), report)
    )
    until = read_day(header.first("until", "expires"), report)
    superseded = header.is_superseded
    shared = Chunk(
        path,
        CARD,
        domain=header.first("domain")[:_LABEL_CHARS].casefold() or layout.domain_of(path, domains),
        tier=layout.tier_of(path),
        tags=_distinct(tags)[:_MAX_TAGS],
        valid_until=until.last + 1 if until else ALWAYS_EXPIRED if superseded else 0,
        superseded=superseded,
    )
    return _dated(shared, period)


def _section_rows(
    note: Note, section: Section, title: str, shared: Chunk, model: Window
) -> tuple[list[Chunk], list[str]]:
    """A section's rows, and what a summary may quote from each of its first passages."""
    if not section.blocks and not section.depth:
        return [], []
    context = _clip(TRAIL.join(_distinct([title, *section.trail])), model, model.window // 4)
    dates = (period for name in section.trail[::-1] if name != title for period in find_dates(name))
    shared = replace(_dated(shared, next(dates, None)), heading=TRAIL.join(section.trail))

    def fits(text: str) -> bool:
        return _fits(f"{context}\n{text}", model, model.window)

    cut = [p for p in cut_passages(note, section.blocks, fits) if WORD.search(p.visible)]
    passages = [_passage_row(note, passage, context, shared) for passage in cut]
    leading = zip(cut[:OPENING_PASSAGES], passages, strict=False)
    quotable = [_quotable(note, passage, row) for passage, row in leading]
    opening = _opening(quotable)
    row = replace(
        shared,
        level=SECTION,
        start_line=section.start + 1,
        end_line=section.end,
        depth=section.depth,
        text=opening,
        links=list(links_in(note.standing_prose(section.start, section.body))),
        embedded=_clip(f"{context}\n{opening}".strip(), model, model.window),
    )
    return [row, *passages], quotable


def _passage_row(note: Note, passage: Passage, context: str, shared: Chunk) -> Chunk:
    visible, words = passage.visible, passage.words
    has_code = not note.code.isdisjoint(range(passage.start, passage.end))
    # An entry that is struck out whole is served only as history, and keeps its links and tags.
    is_history = bool(passage.entry and passage.entry.superseded)
    if has_code:
        prose = (note.prose if is_history else note.standing_prose)(passage.start, passage.end)
    else:
        prose = visible if is_history else passage.standing.replace(HIDDEN, "")
    row = replace(
        shared,
        level=PASSAGE,
        start_line=passage.start + 1,
        end_line=passage.end,
        text=passage.text,
        uncommented=None if visible == passage.text else visible,
        links=_distinct(links_in(prose)),
        keywords=" ".join([context, words, *link_targets(visible)]),
        embedded=f"{context}\n{words}".strip(),
    )
    return _as_entry(row, passage.entry, prose) if passage.entry else row


def _as_entry(row: Chunk, entry: Entry, prose: str) -> Chunk:
    # An archive's frontmatter lists the tags of all its entries, not of each.
    inherited = [] if entry.tags and row.tier == "glacier" else row.tags
    standing = str if entry.superseded else without_struck
    fields = {key: standing(value) for key, value in entry.fields.items()}
    labelled = fields.get("domain", "").casefold()
    return replace(
        _dated(row, entry.period),
        kind=entry.kind,
        tags=_distinct([*map(standing, entry.tags), *tags_in(prose), labelled, *inherited])[
            :_MAX_TAGS
        ],
        fields=[f"{key}={value}" for key, value in fields.items()],
        valid_from=entry.valid_from,
        valid_until=min(filter(None, (entry.valid_until, row.valid_until)), default=0),
        superseded=entry.superseded or row.superseded,
    )


def _card(note: Note, title: str, shared: Chunk, opening: str, model: Window) -> Chunk:
    header, path = note.header, PurePosixPath(shared.path)
    stated = shorten(note.summary, 500)
    summary = stated or opening
    aliases = _distinct(header.aliases)
    name = ", ".join(_distinct([title, *aliases]))
    values = [value for listed in header.values.values() for value in listed]
    return replace(
        shared,
        end_line=max(len(note.lines), 1),
        heading=title or page_name(shared.path),
        text=summary,
        stated=bool(stated),
        aliases=aliases,
        fields=[f"{key}={value}" for key, listed in header.values.items() for value in listed],
        links=_distinct(links_in(_header_text(note))),
        problems=note.problems,
        keywords=" ".join(
            [*path.parent.parts, page_name(shared.path), path.name, title, stated, *values]
        ),
        embedded=_clip(f"{name}\n{summary} {' '.join(shared.tags)}".strip(), model, model.window),
    )


def _header_text(note: Note) -> str:
    """The header's visible text, if it has links to read."""
    if not any("[[" in line or "](" in line for line in note.lines[: note.header.length]):
        return ""
    return "\n".join([*visible_header(note.lines, note.header), note.header.l0])


def _header_rows(note: Note, shared: Chunk, card: Chunk) -> list[Chunk]:
    """A section and a passage for a note that is only a header, so that it has lines to cite."""
    comments = (n for n, line in enumerate(note.lines, 1) if stated_summary(line))
    end = note.header.length or next(comments, 0)
    if not end or not (card.stated or card.fields):
        return []
    while end > 1 and len("\n".join(note.lines[:end])) > 1_000:
        end = min(end - 1, 50)
    kept = ("" if n in note.markers else line for n, line in enumerate(note.lines[:end]))
    text = "\n".join(kept)[:1_000]
    visible = "\n".join(visible_header(note.lines, note.header)[:end])[:1_000]
    # The summary is a comment too, but one that is meant to be read.
    visible = visible if note.header.length else "\n" * (end - 1) + card.text
    stub = replace(shared, end_line=end, text=text, uncommented=visible, embedded=card.embedded)
    return [replace(stub, level=SECTION), replace(stub, level=PASSAGE)]


def _quotable(note: Note, passage: Passage, row: Chunk) -> str:
    """What a summary may quote of a passage: nothing that may expire or is withheld."""
    is_withheld = passage.start in note.withheld_lines or _has_mark(row.fields)
    is_future = row.valid_from and row.valid_from > date.today().toordinal()
    if row.valid_until or is_future or (is_withheld and not note.withheld):
        return ""
    if "until" not in passage.text.lower():
        return passage.standing.replace(HIDDEN, "")
    # One of several facts on a line may end alone.
    lines = passage.visible.split("\n")
    return "\n".join(without_ended(line, date.max.toordinal()) for line in lines)


def _opening(quotable: list[str]) -> str:
    return shorten(plain("\n".join(quotable[:OPENING_PASSAGES])), _OPENING_CHARS)


def _dated(row: Chunk, period: Period | None) -> Chunk:
    return replace(row, first_day=period.first, last_day=period.last) if period else row


def _span_of(periods: Iterable[Period]) -> Period | None:
    days = [day for period in periods for day in period]
    return Period(min(days), max(days)) if days else None


def _distinct(items: Iterable[str]) -> list[str]:
    return [item for item in dict.fromkeys(items) if item]


def _fits(text: str, model: Window, tokens: int) -> bool:
    # No tokenizer makes more tokens than there are bytes, bar a leading space.
    return len(text.encode()) < tokens or model.count_tokens([text])[0] <= tokens


def _clip(text: str, model: Window, tokens: int) -> str:
    while text and not _fits(text, model, tokens):
        text = text[: len(text) * 3 // 4]
    return text
