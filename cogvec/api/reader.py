"""A note as the page's reader shows it: where its links lead, and what in it no longer holds."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from urllib.parse import unquote

from cogvec.housekeeping.notes import anchor_key, line_anchors
from cogvec.recall.cite import status_of
from cogvec.recall.remote import remote_excerpt
from cogvec.workspace.links import Graph, Link, Names, must_be_note, names_in, on_own_lines
from cogvec.workspace.reading import Excerpt, read_excerpt
from cogvec.workspace.servers import SCHEME, servers_of
from cogvec.workspace.vault import OpenVault, translate_errors
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import CARD, PASSAGE, Chunk
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import changed_ns
from cogvec_indexer.formats.markdown.entries import ALWAYS_EXPIRED, without_ended
from cogvec_indexer.formats.markdown.inline import link_definitions, written_links

_ELSEWHERE = re.compile(r"[A-Za-z][\w+.-]*:|//")
_WEB = re.compile(r"https?://", re.IGNORECASE)


@dataclass(frozen=True)
class WrittenLink:
    """A link as it stands on a line. With neither `path` nor `url`, it is broken."""

    line: int
    text: str
    path: str | None = None
    anchor: str = ""
    url: str | None = None


@dataclass(frozen=True)
class Span:
    """Some lines, from 1 and inclusive."""

    start_line: int
    end_line: int


@dataclass(frozen=True)
class Lapse(Span):
    """Lines that do not hold today."""

    status: str
    """`expired`, `superseded`, `upcoming`, or `partly expired` for a line of several facts."""
    day: str | None
    """The day from which they no longer hold, or will hold, if it is known."""


@dataclass(frozen=True)
class Reading(Excerpt):
    """A whole note, with all that the reader marks in it."""

    links: list[WrittenLink] = field(default_factory=list)
    """All that looks like one, even in code."""
    out: list[str] = field(default_factory=list)
    """The other notes that it links to."""
    back: list[Link] = field(default_factory=list)
    lapse: Lapse | None = None
    """Set if the whole note does not hold today."""
    lapses: list[Lapse] = field(default_factory=list)
    anchored: Span | None = None
    """The lines that the anchor names, if the note has it."""
    modified: float = 0
    """When its file was last written, in seconds since 1970, or 0 if that is not known."""


@translate_errors()
def read_note(vault: OpenVault, path: str, anchor: str = "") -> Reading:
    """A note as it is now. `anchor` is what follows the `#` in a link to it."""
    if path.startswith(SCHEME):  # a team's server gives only the text
        return Reading(**vars(remote_excerpt(servers_of(vault), path, PASSAGE)))
    with vault.read("text") as index:
        catalog = index.catalog
        note = read_excerpt(catalog, vault.root, path, PASSAGE)
        chunks, names = catalog.chunks(catalog.notes[note.path]), names_in(catalog)
        graph = catalog.derive(Graph).links(note.path)
        anchored = _anchored(catalog, vault, note, anchor) if anchor.strip() else None
    today, lines = date.today().toordinal(), note.text.split("\n")
    lapse, linked = _lapse(chunks[0], today), dict.fromkeys(link.resolved for link in graph.out)
    return Reading(
        **vars(replace(note, path=vault.cited(note.path))),
        links=[
            replace(link, path=link.path and vault.cited(link.path))
            for link in _links(names, note.path, lines)
        ],
        out=[vault.cited(to) for to in linked if to and to != note.path],
        back=[replace(b, path=vault.cited(b.path)) for b in on_own_lines(vault.root, graph.back)],
        lapse=lapse,
        lapses=[] if lapse else list(_lapses(chunks, lines, today)),
        anchored=anchored,
        modified=changed_ns(f"{vault.root}/{note.path}") / 1e9,
    )


def _links(names: Names, path: str, lines: list[str]) -> Iterator[WrittenLink]:
    defined = link_definitions("\n".join(lines))
    for number, line in enumerate(lines, 1):
        for text, target in written_links(line, defined):
            is_wiki = text.lstrip("!").startswith("[[")
            if not is_wiki and _ELSEWHERE.match(target):
                if _WEB.match(target) and not text.startswith("!"):
                    yield WrittenLink(number, text, url=target)
                continue
            name, _, anchor = (target if is_wiki else unquote(target)).partition("#")
            if name and not is_wiki and not name.startswith(("/", "./", "../")):
                name = f"./{name}"
            if (found := names.resolve(name, path)) or (is_wiki and must_be_note(name)):
                yield WrittenLink(number, text, found, anchor)


def _anchored(catalog: Catalog, vault: OpenVault, note: Excerpt, anchor: str) -> Span | None:
    """A heading by its title, slug or entity's name; a page or cell; a block id; a day's entry."""
    steps = [anchor, anchor.rpartition("#")[2]]  # `#Parent#Child`, unless a title holds the `#`
    for step in () if steps[1].startswith("^") else filter(None, steps):
        with suppress(CogvecError):
            section = read_excerpt(catalog, vault.root, f"{note.path}#{step}", CARD)
            return Span(section.start_line, section.end_line)
    key, lines = anchor_key(steps[1]), note.text.split("\n")
    for number, line in enumerate(lines, 1):
        if key in map(anchor_key, line_anchors(line)):
            return _block(lines, number) if line.lstrip().startswith("^") else Span(number, number)
    alike = (heading for heading in note.outline if anchor_key(heading.title) == key)
    return next((Span(heading.start_line, heading.end_line) for heading in alike), None)


def _block(lines: list[str], last: int) -> Span:
    """The block that an id on a line of its own stands for, which is the one above it."""
    first = last - (last > 1)
    while first > 1 and (lines[first - 2].strip() or not lines[first - 1].strip()):
        first -= 1
    return Span(first, last)


def _lapses(chunks: list[Chunk], lines: list[str], today: int) -> Iterator[Lapse]:
    for chunk in (chunk for chunk in chunks if chunk.level == PASSAGE):
        if lapse := _lapse(chunk, today):
            yield lapse
            continue
        for number, line in enumerate(lines[chunk.start_line - 1 : chunk.end_line]):
            if without_ended(line, today).count("|") < without_ended(line, 0).count("|"):
                place = chunk.start_line + number
                yield Lapse(place, place, "partly expired", None)


def _lapse(chunk: Chunk, today: int) -> Lapse | None:
    if (status := status_of(chunk, today)) == "current":
        return None
    day = chunk.valid_from if status == "upcoming" else chunk.valid_until
    known = date.fromordinal(day).isoformat() if day > ALWAYS_EXPIRED else None
    return Lapse(chunk.start_line, chunk.end_line, status, known)
