"""Where comments begin and end: `<!-- HTML -->`, `%% Obsidian %%` and `[//]: # (Markdown)`."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from cogvec_indexer.patterns import regex

_APOSTROPHE = r"(?<=[A-Za-z])`[a-z]{1,2}\b"  # as in it`s
CODE_SPAN = rf"(?<!`)(?!{_APOSTROPHE})(?P<ticks>`{{1,3}})(?!`)[^\n]{{1,500}}?(?<!`)(?P=ticks)(?!`)"

# A link definition that leads nowhere, but not an entry's tags before a heading: `[user]: # Plan`.
_EMPTY_LINK = (
    r"\[//\]:[ \t]*#|\[[^\[\]\n]{0,40}\]:[ \t]*<>"
    r"""|(?:\[comment|(?<![^\n])\[[^\[\]\n]{0,40})\]:[ \t]*#(?=[ \t]*[("'])"""
)
# Its text in brackets may run on over the lines of its paragraph.
_LINK_COMMENT = rf"(?:{_EMPTY_LINK})(?=[\s(])[ \t]*(?:\((?:[^()\n]|\n(?!\n)){{0,2000}}+\))?.*"
_OPENER = regex(
    rf"(?=[`<%\[])(?:{CODE_SPAN}|%{{5,}}|(?<!\\)(?P<mark><!--|%%)"
    rf"|(?<![^\s>])(?P<link>{_LINK_COMMENT}))"
)
LIST_MARKER = r"(?:[-*+]|\d{1,9}[.)])[ \t]"
_BEFORE_BLOCK = regex(rf"[ \t>]*(?:{LIST_MARKER}+)?(?:<[^<>]*>[ \t]*)*")
_NEW_BLOCK = regex(rf"\n[ \t>]*(?:{LIST_MARKER}|#|\||<!--)")
_BLANK_LINE = regex(r"\n(?=[ \t>]*\n)")
FENCE = regex(r"^[ \t>]*(?:```|~~~)", re.MULTILINE)
# `100%%` and `%.1f%%` in a format string, and `${name%%.*}` in a shell.
_BEFORE_LITERAL = regex(r"(?:\d|(?<!%)%[-+#0-9.*l]{0,6}[dfgisu]|(?P<shell>\$\{\w{1,30}))\Z")
_CELL_MAGIC = regex(
    r"%%(?:(?:time(?:it)?|bash|sh|capture|writefile|html|javascript|latex|sql|script|prun)\b"
    r"|[a-z]+(?: \S+)?[ \t]*$)",
    re.MULTILINE,
)
_MODULO = regex(r"%% (?:[\d(]|[b-hj-z]\b|\w+\()")  # R's `x %% 2` and `x %% n`
_ONLY_PUNCTUATION = regex(r"[^\w\n]{0,200}$", re.MULTILINE)


@dataclass
class Comments:
    """What a text's comment marks amount to."""

    spans: list[tuple[int, int]] = field(default_factory=list)  # offsets, with the marks
    enclosed: set[int] = field(default_factory=set)  # lines that begin inside a comment
    doubts: list[range] = field(default_factory=list)  # lines that an unclosed comment may hold
    guesses: list[tuple[int, str]] = field(default_factory=list)  # a line, and how it was read


def find_comments(
    text: str, fenced: Set[int] = frozenset(), indented: Set[int] = frozenset()
) -> Comments:
    """The comments outside code. `fenced` and `indented` are the lines of code blocks, from 0."""
    if not any(mark in text for mark in ("<!--", "%%", "]: #", "]:#", "]: <>", "]:<>")):
        return Comments()
    return _Scanner(text, fenced, indented).scan()


class _Scanner:
    """Reads marks from left to right, so that one kind of comment may hold the other."""

    def __init__(self, text: str, fenced: Set[int], indented: Set[int]) -> None:
        self.text, self.fenced, self.indented = text, fenced, indented
        self.lines = text.split("\n")
        self.starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self.found = Comments()
        self._places: dict[str, list[int]] = {}

    def scan(self) -> Comments:
        position = 0
        while match := _OPENER.search(self.text, position):
            start, position = match.span()
            line = self._line(start)
            if line in self.fenced:
                position = self.starts[line + 1]
            elif end := self._end(match):
                self.found.spans.append((start, end))
                self.found.enclosed.update(range(line + 1, self._line(end - 1) + 1))
                position = end
        return self.found

    def _end(self, opener: re.Match[str]) -> int | None:
        """Where the comment that `opener` begins ends. None if it begins none."""
        start = opener.start()
        if opener["link"]:
            return opener.end()
        if not opener["mark"]:
            return None
        end = self._html_end(start) if opener["mark"] == "<!--" else self._percent_end(start)
        if end and end > self._paragraph_end(start) and not self._begins_block(start):
            last = self._line(end - 1) + 1
            self._guess(start, f"`{opener[0]}` is read as a comment that runs to line {last}")
        return end

    def _html_end(self, start: int) -> int | None:
        """One that begins a line runs to the next `-->`.

        One in prose leaves its paragraph only for a `-->` that begins or ends a line.
        """
        closer, line = self._next("-->", start + 2), self._line(start)
        begins_block = self._begins_block(start)
        if closer is None:
            if begins_block and line not in self.indented:
                self._doubt(line, len(self.lines))
            return None
        if self._line(closer) == line:
            return closer + 3
        if not begins_block:
            is_in_paragraph = closer < self._paragraph_end(start)
            if self._has_opener(start + 4, closer):
                rival = self._next("<!--", start + 4) or closer
                if not is_in_paragraph or _NEW_BLOCK.search(self.text, start, rival + 4):
                    return None
            elif not (is_in_paragraph or self._is_at_edge(closer)):
                last = self._line(closer) + 1
                self._guess(start, f"`<!--` and the `-->` on line {last} are read as text")
                return None
        return self._past_fences(start, closer) + 3

    def _past_fences(self, start: int, closer: int) -> int:
        """A `-->` in a fence within the comment, as in a diagram, was not meant to end it."""
        candidate, position, is_fenced = closer, start, False
        while True:
            fences = list(FENCE.finditer(self.text, position, candidate))
            if fences and not is_fenced and self._has_opener(position + 1, fences[0].start()):
                return closer
            is_fenced ^= len(fences) % 2 == 1
            if not is_fenced:
                is_another = bool(fences) and self._has_opener(fences[-1].end(), candidate)
                return closer if is_another else candidate
            following = self._next("-->", candidate + 3)
            if following is None or following - closer > 20_000 or self._begins_line(candidate):
                return closer
            position, candidate = candidate, following

    def _has_opener(self, start: int, end: int) -> bool:
        opener = self._next("<!--", start)
        return opener is not None and opener < end

    def _percent_end(self, start: int) -> int | None:
        line = self._line(start)
        is_glued = bool(self.text[max(start - 1, 0) : start].strip())
        if is_glued and line in self.indented:
            return None
        closer = self._percent_closer(start)
        if self._is_literal(start):
            return closer + 2 if closer and self._opens_after_all(start, closer) else None
        if closer is not None and not self._is_stray(start, closer):
            return closer + 2
        if line in self.indented or _CELL_MAGIC.match(self.text, start):
            return None
        if self._begins_line(start):
            self._doubt(line, len(self.lines))
        elif not is_glued and not _MODULO.match(self.text, start):
            self._doubt(line, self._line(self._paragraph_end(start)) + 1)
        elif self.found.spans:
            opener, end = self.found.spans[-1]
            if end > self.starts[line] and self.text.startswith("%%", opener):
                self._doubt(line, line + 1)  # its marks may pair the other way
        return None

    def _percent_closer(self, start: int) -> int | None:
        """The next mark that is not part of some code within the comment."""
        first = self._next("%%", start + 2)
        if first is None:
            return None
        line, begins_line = self._line(start), self._begins_line(start)
        stands_alone = begins_line and self._ends_line(start)
        closer: int | None = first
        for _ in range(200):
            if closer is None:
                break
            if closer in self._marks:
                is_percentage = self._is_literal(closer) and not self._ends_line(closer)
                if not (stands_alone and is_percentage):
                    return closer
            elif begins_line and self._ends_line(closer):
                if not (self._before(closer) or "").strip(" \t>`~"):
                    return closer  # a fence that the comment left open seems to hold it
            elif self._line(closer) == line and not self.text.startswith("`", closer + 2):
                return closer  # a backtick that it left open seems to hold it
            closer = self._next("%%", closer + 2)
        return first if begins_line else None

    def _opens_after_all(self, start: int, closer: int) -> bool:
        """`12%% aside %%` is a comment, since its second mark would else be left over."""
        end, line = self._paragraph_end(start), self._line(closer)
        if closer > end or not self.text[start + 2].isspace() or self._is_literal(closer):
            return False
        if line != self._line(start) and (self._begins_line(closer) or not self._ends_line(closer)):
            return False
        marks_on_line = self.text.count("%%", closer, min(self.starts[line + 1], closer + 2_000))
        return marks_on_line % 2 == self._count(closer, len(self.text)) % 2 == 1

    def _is_stray(self, start: int, closer: int) -> bool:
        """Whether the next mark, on a later line, rather opens something of its own."""
        line = self._line(closer)
        if line == self._line(start):
            return False
        if self._starts_word(start) and self._starts_word(closer):
            return True  # `%%time`, and further on `%%bash`
        if self._count(start, len(self.text)) % 2 == 0:
            return False
        if count := self._count(self.starts[line], self.starts[line + 1]):
            is_in_prose = not self._begins_line(start) and not self._ends_line(start)
            return count % 2 == 0 or (is_in_prose and self._begins_line(closer))
        # A percentage closes it only where that is the last word of a paragraph or line.
        return not self._ends_line(closer) and closer > self._paragraph_end(start)

    def _is_literal(self, mark: int) -> bool:
        before = _BEFORE_LITERAL.search(self.text, max(mark - 32, 0), mark)
        if before is None:
            return False
        return bool(before["shell"]) or not self.text[mark + 2 : mark + 3].isalnum()

    def _starts_word(self, mark: int) -> bool:
        is_spaced = not self.text[max(mark - 1, 0) : mark].strip()
        return is_spaced and self.text[mark + 2 : mark + 3].isalpha()

    @cached_property
    def _marks(self) -> dict[int, None]:
        """Each `%%` outside code, in order."""
        found = (m.start() for m in _OPENER.finditer(self.text) if m["mark"] == "%%")
        return dict.fromkeys(mark for mark in found if self._line(mark) not in self.fenced)

    @cached_property
    def _sure_marks(self) -> list[int]:
        return [mark for mark in self._marks if not self._is_literal(mark)]

    @cached_property
    def _blank_lines(self) -> list[int]:
        return [*(match.start() for match in _BLANK_LINE.finditer(self.text)), len(self.text)]

    def _count(self, start: int, end: int) -> int:
        """How many `%%` between two offsets can only be comment marks."""
        return bisect_left(self._sure_marks, end) - bisect_left(self._sure_marks, start)

    def _next(self, mark: str, position: int) -> int | None:
        # Looked up in a list, since searching anew for each unclosed mark would be quadratic.
        if mark not in self._places:
            self._places[mark] = [match.start() for match in re.finditer(mark, self.text)]
        places = self._places[mark]
        index = bisect_left(places, position)
        return places[index] if index < len(places) else None

    def _line(self, offset: int) -> int:
        return bisect_right(self.starts, offset) - 1

    def _paragraph_end(self, offset: int) -> int:
        return self._blank_lines[bisect_left(self._blank_lines, offset)]

    def _before(self, offset: int) -> str | None:
        """Its line up to there, unless that is too long to be only markup."""
        start = self.starts[self._line(offset)]
        return self.text[start:offset] if offset - start < 200 else None

    def _begins_line(self, offset: int) -> bool:
        before = self._before(offset)
        return before is not None and not before.strip(" \t>")

    def _begins_block(self, offset: int) -> bool:
        before = self._before(offset)
        return before is not None and bool(_BEFORE_BLOCK.fullmatch(before))

    def _is_at_edge(self, closer: int) -> bool:
        """Whether a `-->` begins its line, or no word follows it there."""
        return self._begins_line(closer) or bool(_ONLY_PUNCTUATION.match(self.text, closer + 3))

    def _ends_line(self, mark: int) -> bool:
        end = self.starts[self._line(mark) + 1]
        return end - mark < 200 and not self.text[mark + 2 : end].strip()

    def _guess(self, offset: int, reading: str) -> None:
        self.found.guesses.append((self._line(offset), reading))

    def _doubt(self, start: int, stop: int) -> None:
        doubts = self.found.doubts
        if not doubts or doubts[-1].stop < stop:
            doubts.append(range(start, stop))
