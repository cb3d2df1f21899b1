"""What the parsers of text markups share: hiding comments, and making a note of what is left."""

import re
from dataclasses import dataclass, field

from cogvec_indexer.formats.markdown.blocks import check_length
from cogvec_indexer.formats.markdown.conflicts import find_conflicts, marker_lines
from cogvec_indexer.formats.markdown.data import hide_data
from cogvec_indexer.formats.markdown.frontmatter import NO, Header
from cogvec_indexer.formats.markdown.inline import HIDDEN, blank
from cogvec_indexer.formats.markdown.note import Heading, Note
from cogvec_indexer.formats.markdown.privacy import has_mark, normalised
from cogvec_indexer.text import split_lines

MAX_DEPTH = 6
MARK = "inject: false"
IN_PARAGRAPH = r"(?!\n[ \t]*+\n)"
"""Before a character of a pattern, this keeps the match from passing a blank line."""
# `inject: false` as any markup writes a field or a comment, such as `#+PROPERTY: inject no`.
_MARK = re.compile(
    rf"(?:^[\W_]{{0,40}}(?:property:\s+)?|/\*\s{{0,9}})(?:cogvec[._-])?inject[\s\"':=]{{1,9}}{NO}"
    r"[\W_]*$"
)


@dataclass
class MarkedText:
    """A file's lines, and what a parser finds in them. Lines count from 0."""

    lines: list[str]
    masked: list[str]
    headings: list[Heading] = field(default_factory=list)
    code: set[int] = field(default_factory=set)
    header: Header = field(default_factory=Header)
    problems: list[tuple[int, str]] = field(default_factory=list)
    _found: dict[re.Pattern[str], int | None] = field(default_factory=dict)

    @classmethod
    def of(cls, path: str, text: str) -> "MarkedText":
        """The lines of a file, with nothing hidden but the markers of merge conflicts."""
        check_length(path, text)
        lines = split_lines(text)
        marked = cls(lines, list(lines))
        conflicts = find_conflicts(lines)
        marked.problems += [(first.start, "unresolved merge conflict") for first in conflicts[:1]]
        for number in marker_lines(lines, conflicts):
            marked.hide(number)
        return marked

    def hide(self, start: int, stop: int | None = None) -> None:
        """Keep a line, or a range of lines, from search and from agents."""
        for number in range(start, start + 1 if stop is None else stop):
            self.masked[number] = HIDDEN * len(self.lines[number])

    def hide_comment(self, start: int, closer: int | None) -> int:
        """Hide a block comment, to the end of the file if it has no closer. Returns its end."""
        if closer is None:
            self.problems.append((start, "a comment is not closed, so the rest is left out"))
        self.hide(start, stop := len(self.lines) if closer is None else closer + 1)
        return stop

    def find(self, closer: re.Pattern[str], start: int) -> int | None:
        """The first line from `start` on that is just a `closer`."""
        known = self._found.get(closer, -1)  # parsers only move down, so a search holds a while
        if known is not None and known < start:
            numbers = range(start, len(self.lines))
            known = next((n for n in numbers if closer.fullmatch(self.lines[n].rstrip())), None)
            self._found[closer] = known
        return known

    def add_value(self, key: str, *values: str) -> None:
        """Record a property of the whole file, as frontmatter would."""
        known = self.header.values.setdefault(key.casefold(), [])
        known += [value.strip()[:2_000] for value in values if value.strip()][: 100 - len(known)]

    def note(self, struck: re.Pattern[str] | None = None) -> Note:
        """The parsed note. `struck` matches the format's struck text."""
        note = Note(self.lines, self.header, masked=self.masked, code=self.code)
        hide_data(note, "\n".join(self.masked), [])
        shown = [line.replace(HIDDEN, "") for line in note.masked]
        note.sections, note.standing = Note.from_lines(shown, self.headings).sections, note.masked
        if struck and self.lines:
            prose = "\n".join("" if n in self.code else s for n, s in enumerate(note.masked))
            kept = blank(prose, (match.span() for match in struck.finditer(prose)))
            note.standing = [
                note.masked[number] if number in self.code else line
                for number, line in enumerate(kept.split("\n"))
            ]
        for number, problem in self.problems:
            note.report(number, problem)
        # Outside Markdown, a mark anywhere but in code withholds the whole file.
        note.withheld = any(is_mark(s) for n, s in enumerate(self.lines) if n not in self.code)
        return note


def hidden(match: re.Match[str]) -> str:
    """What stands in for a match on one line."""
    return HIDDEN * len(match[0])


def is_mark(line: str) -> bool:
    """Whether a line says `inject: false`, in the way of any markup."""
    return "inject" in (line := normalised(line)) and bool(_MARK.search(line) or has_mark(line))


def indent_of(line: str) -> int:
    """The width of a line's margin."""
    return len(line[: len(line) - len(line.lstrip())].expandtabs())
