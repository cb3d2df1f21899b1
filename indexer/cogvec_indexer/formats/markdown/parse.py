"""Reading a note's structure: its header, its sections, and the entries inside them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from cogvec_indexer.formats.markdown import entries
from cogvec_indexer.formats.markdown.blocks import Body, check_length, lines_in, read_body
from cogvec_indexer.formats.markdown.conflicts import find_conflicts, marker_lines
from cogvec_indexer.formats.markdown.data import hide_data
from cogvec_indexer.formats.markdown.entries import Entry
from cogvec_indexer.formats.markdown.frontmatter import read_header, stated_summary
from cogvec_indexer.formats.markdown.inline import HIDDEN, hide_struck, plain, struck_by_line
from cogvec_indexer.formats.markdown.note import Block, Heading, Note, Section
from cogvec_indexer.formats.markdown.privacy import withhold
from cogvec_indexer.formats.markdown.properties import read_properties
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import split_lines

if TYPE_CHECKING:
    from markdown_it.token import Token

_MAX_ENTITY_LINES = 40
_MAY_BE_MARKED = regex(r"~~|until|since|from\s?:")
_NESTED = 2  # columns; with fewer, a line is a sibling that slipped
_STRUCK_TITLE = "(struck out)"


def parse_note(path: str, text: str) -> Note:
    """Parse one file. Each visible line outside the header and headings lands in one block."""
    check_length(path, text)
    lines = split_lines(text)
    header = read_header(lines)
    note = Note(lines, header, problems=[header.problem] if header.problem else [])
    body = _read_text(path, note)
    sections = note.set_sections(_headings(note, body.tokens))
    lists_entities = PurePosixPath(path).stem.casefold().startswith("entities")
    entities = [pair for pair in sections if _is_entity(note, *pair, lists_entities)]
    withhold(note, body, {n for entity, stop in entities for n in _field_lines(entity, stop)})
    read_properties(path, note)
    owners = _entry_lines(note, body.tokens)
    for section, stop in entities:
        numbers = range(section.start, stop)
        own = [n for n in numbers if n not in owners or not owners[n].valid_until]
        owners |= dict.fromkeys(own, _entity(note, section, own))
    edges, headed = {lines_in(token).start for token in body.tokens}, {s.start for s, _ in entities}
    for section, stop in sections:
        start = section.start if section.start in headed else section.body
        section.blocks = _blocks(note, range(start, stop), edges, owners)
    entries.mark_superseded(list(owners.values()))
    return note


def _read_text(path: str, note: Note) -> Body:
    """Find what is a conflict, a comment, code, data or struck out."""
    lines, header = note.lines, note.header
    note.conflicts = find_conflicts(lines)
    note.markers = marker_lines(lines, note.conflicts)
    if note.conflicts:
        more = f" ({len(note.conflicts)} in all)" if len(note.conflicts) > 1 else ""
        note.report(note.conflicts[0].start, f"unresolved merge conflict{more}")
    shown = [""] * header.length + lines[header.length :]
    for number in note.markers:
        shown[number] = HIDDEN * len(shown[number])
    body = read_body(path, shown)
    note.masked, note.code = body.masked, body.fenced
    hide_data(note, "\n".join(shown), body.tokens)
    note.standing = hide_struck(note.masked, body.fenced | body.indented)
    near_top = range(header.length, min(header.length + 5, len(lines)))
    own = (n for n in near_top if n not in body.fenced and n not in body.comments.enclosed)
    stated = next(filter(None, (stated_summary(shown[n]) for n in own)), "")
    note.l0 = header.first("l0") or header.l0 or stated
    return body


def _headings(note: Note, tokens: list[Token]) -> Iterator[Heading]:
    for token in tokens:
        start, end = lines_in(token).start, lines_in(token).stop
        if token.type != "heading_open" or token.level:
            continue
        underlined = not token.markup.startswith("#")
        written = note.visible(start, end - underlined).strip()
        if not written or end - start > 2 or len(written) > 500:
            continue  # commented out, or a paragraph that happens to sit on a rule
        standing = note.standing_prose(start, end - underlined).strip()
        title = plain(standing if underlined else re.sub(r"^#+|\s#+$", "", standing))
        title = title or (_STRUCK_TITLE if standing != written else "")
        yield Heading(title, int(token.tag[1]), start, end - start)


def _entry_lines(note: Note, tokens: list[Token]) -> dict[int, Entry]:
    """The entry that each line belongs to. A nested entry takes its lines from its parent."""
    owners: dict[int, Entry] = {}
    items: set[int] = set()
    for token, following in pairwise(tokens):
        if token.type == "list_item_open" and following.type == "paragraph_open":
            start, end = lines_in(following).start, lines_in(following).stop
            written = "\n".join(note.lines[start : _past_comments(note, end)])
            visible, span = _struck_by_line(note, start, end), lines_in(token)
            if entry := entries.read_item(written, visible, partial(note.report, start)):
                _inherit(entry, owners.get(span.start))
                items.update(span)
                span = note.with_nested(span, _NESTED) if entry.is_timed else span
                owners |= dict.fromkeys(span, entry)
    for span, entry, is_last in _prose_entries(note, tokens, items):
        _inherit(entry, owners.get(span.start))
        for nested in note.with_nested(span, _NESTED) if is_last else span:
            if nested in items:
                _inherit(owners[nested], entry)
            else:
                owners[nested] = entry
    return owners


def _prose_entries(
    note: Note, tokens: list[Token], items: set[int]
) -> Iterator[tuple[range, Entry, bool]]:
    """Marked lines and struck paragraphs outside `items`, and whether each ends its paragraph."""
    marked = [
        n
        for n, masked in enumerate(note.masked)
        if masked and _MAY_BE_MARKED.search(note.lines[n].lower())
    ]
    spans = (lines_in(t) for t in tokens if marked and t.type == "paragraph_open")
    paragraphs = {number: span for span in spans for number in span}
    done = 0
    for number in marked:
        if number < done or number in items or number in note.code:
            continue
        span = range(number, number + 1)
        paragraph = paragraphs.get(number, span)
        is_open = number == paragraph.start and note.lines[number].count("~~") == 1
        if is_open and not re.search(r"\w", note.standing_prose(number, paragraph.stop)):
            span = paragraph
        written = "\n".join(note.lines[number : span.stop])
        visible, done = note.visible(number, span.stop), span.stop
        report = partial(note.report, number)
        if visible.strip() and (entry := entries.read_line(written, visible, report)):
            yield span, entry, span.stop == paragraph.stop


def _inherit(entry: Entry, parent: Entry | None) -> None:
    """A nested entry holds only while its parent does."""
    if parent:
        entry.valid_from = max(entry.valid_from, parent.valid_from)
        entry.valid_until = min(filter(None, (entry.valid_until, parent.valid_until)), default=0)
        entry.superseded |= parent.superseded


def _past_comments(note: Note, end: int) -> int:
    """An item's validity mark may run on, or stand indented on the next line."""
    while end < len(note.lines) and note.masked[end].strip(" \t").startswith(HIDDEN):
        if note.visible(end, end + 1).strip() or note.lines[end].startswith(("<", "%")):
            break
        end += 1
    return end


def _struck_by_line(note: Note, start: int, end: int) -> str:
    return struck_by_line("\n".join(note.masked[start:end]), "\n".join(note.standing[start:end]))


def _field_lines(section: Section, stop: int) -> range:
    return range(section.body, min(stop, section.body + _MAX_ENTITY_LINES))


def _is_entity(note: Note, section: Section, stop: int, lists_entities: bool) -> bool:
    if section.depth < 2:
        return False
    body = note.prose(section.body, _field_lines(section, stop).stop).strip().split("\n")
    return (lists_entities and section.depth == 3) or entries.looks_like_entity(body)


def _entity(note: Note, section: Section, own: list[int]) -> Entry:
    """`own` are its lines that are not entries with an end of their own."""
    stating = (n for n in own if section.body <= n < section.body + _MAX_ENTITY_LINES)
    is_withheld = section.start in note.withheld_lines
    shown = (n for n in stating if is_withheld or n not in note.withheld_lines)
    body = [note.standing_prose(number, number + 1) for number in shown]
    return entries.read_entity(section.trail[-1], body, partial(note.report, section.start))


def _blocks(note: Note, numbers: range, edges: set[int], owners: dict[int, Entry]) -> list[Block]:
    blocks: list[Block] = []
    broken = True
    for number in numbers:
        line, entry = note.masked[number], owners.get(number)
        withheld = number in note.withheld_lines
        broken = broken or number in edges
        if not line.replace(HIDDEN, "").strip():
            broken = broken or HIDDEN in line
        elif broken or blocks[-1].entry is not entry or blocks[-1].withheld != withheld:
            blocks.append(Block(number, number + 1, entry, withheld))
            broken = False
        else:
            blocks[-1].end = number + 1
    return blocks
