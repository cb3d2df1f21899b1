"""AsciiDoc."""

import re

from cogvec_indexer.formats.markdown.inline import HIDDEN, plain
from cogvec_indexer.formats.markdown.note import Heading, Note
from cogvec_indexer.formats.marked import IN_PARAGRAPH, MarkedText

_TITLE = re.compile(r"(={1,6}|#{1,6})[ \t]+(\S.{0,500}?)(?:[ \t]+\1)?")
_UNDERLINES = "=-~^+"  # of the older two-line titles, by depth
_VERBATIM = re.compile(r"-{4,}|\.{4,}|\+{4,}|```")
_COMMENT_BLOCK = re.compile("/{4,}")
_DELIMITER = re.compile(r"--|([-.+=*_])\1{3,}")
_COMMENT_STYLE = re.compile(r"\[comment(?:[,#.%][^\]]*)?\]")
_ATTRIBUTE = re.compile(r":([\w-]{1,60}):\s+(.+)")
_ANCHOR = re.compile(r"\[\[[^\]]*\]\]|\[#[^\]]*\]")
_STRUCK = re.compile(
    r"\[(?:[\w.-]{0,40}[. ])?line-through(?:[. ][\w.-]{1,40})?\]"
    rf"(?:(#{{1,2}}|\*)(?:{IN_PARAGRAPH}[\s\S]){{1,1000}}?\1|(?:\n[ \t]*+\S.*)+)"
)
_BLANK = re.compile("")
_KEYS = {"revdate": "date", "keywords": "tags", "page-tags": "tags", "doctitle": "title"}


def parse_asciidoc(path: str, text: str) -> Note:
    """Sections by their `=`, the header's attributes as properties, and comments hidden."""
    marked, number = MarkedText.of(path, text), 0
    while number < len(marked.lines):
        number = _read(marked, number)
    return marked.note(_STRUCK)


def _read(marked: MarkedText, number: int) -> int:
    """Read what starts on a line, and return the next line to look at."""
    line, below = (s.rstrip() for s in [*marked.masked[number : number + 2], ""][:2])
    if _COMMENT_BLOCK.fullmatch(line):
        return marked.hide_comment(number, _closer(marked, line, number + 1))
    if _COMMENT_STYLE.fullmatch(line):
        if _DELIMITER.fullmatch(below):
            return marked.hide_comment(number, _closer(marked, below, number + 2))
        return marked.hide_comment(number, marked.find(_BLANK, number) or len(marked.lines) - 1)
    if fence := _VERBATIM.fullmatch(line) or re.match("```", line):
        # A block that never closes is read as text, so that the comments below stay hidden.
        end = _closer(marked, fence[0], number + 1) or number
        marked.code.update(range(number, end + 1))
        return end + 1
    if (line.startswith("//") and not line.startswith("///")) or _ANCHOR.fullmatch(line):
        marked.hide(number)
    elif title := _TITLE.fullmatch(line):
        marked.headings.append(Heading(plain(_ANCHOR.sub("", title[2])), len(title[1]), number))
    elif (attribute := _ATTRIBUTE.fullmatch(line)) and len(marked.headings) < 2:
        marked.add_value(_KEYS.get(attribute[1], attribute[1]), attribute[2])
    elif _is_underlined(line, below) and not (number and marked.masked[number - 1].strip(HIDDEN)):
        marked.headings.append(Heading(plain(line), _UNDERLINES.index(below[0]) + 1, number, 2))
        return number + 2
    return number + 1


def _closer(marked: MarkedText, delimiter: str, start: int) -> int | None:
    return marked.find(re.compile(re.escape(delimiter)), start)


def _is_underlined(line: str, below: str) -> bool:
    is_rule = len(below) > 2 and below[0] in _UNDERLINES and not below.strip(below[0])
    return is_rule and line[:1].isalnum() and abs(len(line) - len(below)) < 2
