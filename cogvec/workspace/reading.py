"""Reading a note, or one of its sections, at a chosen level."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from cogvec.workspace.links import names_in
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import CARD, PASSAGE, SECTION, TRAIL, Chunk
from cogvec_indexer.errors import CogvecError, suggestion
from cogvec_indexer.formats.markdown.frontmatter import visible_header
from cogvec_indexer.formats.registry import MARKDOWN, format_of, note_suffixes, read_lines
from cogvec_indexer.patterns import regex
from cogvec_indexer.reading import locator_of
from cogvec_indexer.text import slug

_NUMBERED = regex(r"(page|cell)[= -]?(\d{1,9})(?:-(\d{1,9}))?")
_CITATION = regex(r"([^#]+\.\w+):(\d{1,9})(?:-(\d{1,9}))?")
_HEADING = ("depth", "heading", "start_line", "end_line")


@dataclass(frozen=True)
class Heading:
    """One line of an outline. The range takes in its subsections."""

    title: str
    depth: int
    start_line: int
    end_line: int
    locator: str | None = None
    """The page or cell of a document's heading, or empty. None where the lines are the file's."""

    def line(self, clean: Callable[[str], str] = str) -> str:
        """`## Title`, with the title passed through `clean`."""
        return f"{'#' * self.depth} {clean(self.title)}"

    def outline_line(self, clean: Callable[[str], str] = str) -> str:
        """`## Title (3-7)`, or in a notebook `## Title (cell=4)`."""
        if self.locator is not None:
            is_new = self.locator and slug(self.locator) != slug(self.title)
            return f"{self.line(clean)} ({self.locator})" if is_new else self.line(clean)
        return f"{self.line(clean)} ({self.start_line}-{self.end_line})"


@dataclass(frozen=True)
class Excerpt:
    """A note or a section. `text` is its summary, its outline or its lines, by `level`."""

    path: str
    level: int
    heading: str
    start_line: int
    end_line: int
    text: str
    summary: str
    outline: list[Heading]
    locator: str | None = None
    """As that of a hit."""

    def within(self, first: int, last: int) -> "Excerpt":
        """A note's text, cut to some lines. Its summary and outline stay whole."""
        if self.level != PASSAGE:
            return self
        if not self.start_line <= first <= (end := min(last, self.end_line)):
            raise CogvecError(f"{self.path} has lines {self.start_line}-{self.end_line} only.")
        lines = self.text.split("\n")[first - self.start_line : end - self.start_line + 1]
        return replace(self, start_line=first, end_line=end, text="\n".join(lines))


def split_citation(cited: str) -> tuple[str, tuple[int, int] | None]:
    """The note and the lines of `PATH:3` or `PATH:3-7`. A heading may end in a time, as `9:30`."""
    if not (found := _CITATION.fullmatch(cited)):
        return cited, None
    return found[1], (int(found[2]), int(found[3] or found[2]))


def find_note(catalog: Catalog, root: Path, name: str) -> str:
    """The indexed note that a user means. Nothing outside the index can be named."""
    names = names_in(catalog)
    if name in names.paths:
        return name
    if Path(name).is_absolute():
        name = Path(os.path.relpath(os.path.realpath(name), root)).as_posix()
    if len(candidates := names.candidates(name)) > 1:
        raise CogvecError(f"{name!r} could be any of: {', '.join(sorted(candidates)[:10])}.")
    if found := names.resolve(name):
        return found
    if ".." in Path(name).parts:
        raise CogvecError(f"{name!r} is outside the vault.")
    raise CogvecError(f"No indexed note is called {name!r}.{suggestion(name, names.paths)}")


def headings_at(catalog: Catalog, rows: Iterable[int]) -> dict[int, Heading]:
    """The headings among some of a note's rows, by row."""
    found: dict[int, Heading] = {}
    above: list[tuple[int, str]] = []
    rows = list(map(int, rows))
    unit = format_of(catalog.value("path", rows[0])).cited_by if rows else "line"
    for row, depth, trail, start, end in zip(rows, *_columns(catalog, rows), strict=True):
        if depth:  # only a section has one
            above = [parent for parent in above if parent[0] < depth]
            title = trail.removeprefix(above[-1][1] + TRAIL if above else "")
            locator = None if unit == "line" else ""
            if unit in ("page", "cell"):
                locator = locator_of(catalog.chunk(row))
            found[row] = Heading(title, depth, start, end, locator)
            above.append((depth, trail))
    return found


def frontmatter_of(file: str) -> str:
    """The lines before a note's body, without comments, if it has any and can still be read."""
    try:
        lines = read_lines(Path(file)) if format_of(file) is MARKDOWN else []
    except OSError:
        return ""
    return "\n".join(visible_header(lines))


def read_excerpt(catalog: Catalog, root: Path, target: str, level: int) -> Excerpt:
    """A note or a section, where `target` is `PATH` or `PATH#Section`."""
    name, anchor = _split_anchor(catalog, target)
    path = find_note(catalog, root, name)
    chunks = catalog.chunks(catalog.notes[path])
    shown, outline = chunks[0], list(headings_at(catalog, catalog.notes[path]).values())
    locator = locator_of(shown)
    if numbered := _numbered(chunks, anchor):
        shown, locator = numbered
    elif anchor:
        start = _find_heading(outline, anchor, path).start_line
        shown = next(row for row in chunks if row.level == SECTION and row.start_line == start)
        locator = locator_of(shown)
    outline = [h for h in outline if shown.start_line <= h.start_line <= shown.end_line]
    if level == CARD:
        text = shown.text
    elif level == SECTION:
        text = "\n".join(heading.outline_line() for heading in outline)
    else:
        text = "\n".join(read_lines(root / path)[shown.start_line - 1 : shown.end_line])
    span = shown.start_line, shown.end_line
    return Excerpt(path, level, shown.heading, *span, text, shown.text, outline, locator)


def _numbered(chunks: list[Chunk], anchor: str) -> tuple[Chunk, str] | None:
    """One row for the pages or cells that an anchor such as `page=3-4` names, and its locator."""
    path, named = chunks[0].path, _NUMBERED.fullmatch(anchor.strip().lower())
    if not named or (unit := named[1]) != format_of(path).cited_by:
        return None
    first, last = int(named[2]), int(named[3] or named[2])
    locator = f"{unit}={first}-{last}" if last > first else f"{unit}={first}"
    numbers = ((row, (locator_of(row) or "").partition("=")[2]) for row in chunks)
    rows = [row for row, number in numbers if number and first <= int(number) <= last]
    if not rows:
        raise CogvecError(f"{path} has no text in {unit} {locator.partition('=')[2]}.")
    end = max(row.end_line if row.level == PASSAGE else row.start_line for row in rows)
    return replace(rows[0], end_line=end), locator


def _columns(catalog: Catalog, rows: list[int]) -> list[list[Any]]:
    """The heading columns, read in bulk, since a note may have thousands of headings."""
    first, last = min(rows, default=0), max(rows, default=-1)
    places = np.array(rows, np.intp) - first
    parts = (catalog.table[name].slice(first, last + 1 - first) for name in _HEADING)
    return [part.take(places).to_numpy().tolist() for part in parts]


def _split_anchor(catalog: Catalog, target: str) -> tuple[str, str]:
    """A target's note and section. A file's name may hold a `#` too."""
    if target in catalog.notes:
        return target, ""
    suffixes = "|".join(map(re.escape, note_suffixes()))
    match = re.fullmatch(rf"(.*?(?:{suffixes}))#(.*)", target, re.IGNORECASE)
    name, _, anchor = (match[1], "", match[2]) if match else target.partition("#")
    return name, anchor


def _find_heading(outline: list[Heading], anchor: str, path: str) -> Heading:
    for matches in (
        lambda title: title.casefold() == anchor.strip().casefold(),
        lambda title: slug(title) == slug(anchor),
        lambda title: slug(title.partition("(")[0]) == slug(anchor),  # an entity, by its name
    ):
        if found := next((heading for heading in outline if matches(heading.title)), None):
            return found
    hint = suggestion(anchor, [heading.title for heading in outline])
    raise CogvecError(f"{path} has no section {anchor!r}.{hint}")
