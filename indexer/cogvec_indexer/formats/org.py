"""Org, as Emacs, Logseq and org-roam write it."""

import re

from cogvec_indexer.formats.markdown.inline import HIDDEN
from cogvec_indexer.formats.markdown.note import Heading, Note
from cogvec_indexer.formats.marked import IN_PARAGRAPH, MAX_DEPTH, MarkedText, hidden

_HEADLINE = re.compile(r"(\*+) (.*)")
_TAGS = re.compile(r"(?<=\s):[\w@#%:]{1,300}:$")
_COMMENTED = re.compile(r"\s*(?:[A-Z]+ +)?(?:\[#\w\] +)?COMMENT(?:\s|$)")
_COMMENT = re.compile(r"\s*#(?:\s|$)|\s*#\+comment:", re.IGNORECASE)
_BLOCK = re.compile(r"\s*#\+begin_(comment|src|example|export)\b", re.IGNORECASE)
_COMMENT_END = re.compile(r"\s*#\+end_comment", re.IGNORECASE)
_CODE_END = re.compile(r"\s*#\+end_(?:src|example|export)|\*+ .*", re.IGNORECASE)
_KEYWORD = re.compile(r"#\+(\w{1,40}):\s*(.*)")
_BOOKKEEPING = re.compile(r"\s*(?::(?:PROPERTIES|LOGBOOK|END):$|:ID:\s|CLOCK: \[)", re.IGNORECASE)
_SNIPPET = re.compile(r"@@comment:.*?(?:@@|$)")
_LINK = re.compile(r"\[\[(?:[^\[\]]{1,500}\]\[)?([^\[\]]{1,500})\]\]")
_STRUCK = re.compile(
    rf"(?<![^\s(])\+(?=[^\s+-])(?:{IN_PARAGRAPH}(?!\n[*|])[^+]){{1,500}}+"
    r"(?<!\s)\+(?![^\s.,;:!?)])"
)
_DAY = re.compile(r"[<\[](\d{4}-\d\d-\d\d).*")


def parse_org(path: str, text: str) -> Note:
    """Sections by their stars, keywords as properties, and all that Org never exports hidden."""
    marked, number = MarkedText.of(path, text), 0
    while number < len(marked.lines):
        number = _read(marked, number)
    return marked.note(_STRUCK)


def _read(marked: MarkedText, number: int) -> int:
    """Read what starts on a line, and return the next line to look at."""
    marked.masked[number] = _SNIPPET.sub(hidden, marked.masked[number])
    line = marked.masked[number].replace(HIDDEN, "").rstrip()
    if headline := _HEADLINE.fullmatch(line):
        return _headline(marked, number, len(headline[1]), headline[2])
    if block := _BLOCK.match(line):
        if block[1].lower() == "comment":
            return marked.hide_comment(number, marked.find(_COMMENT_END, number))
        end = marked.find(_CODE_END, number)
        if end and not marked.lines[end].startswith("*"):  # else the block never closes
            marked.code.update(range(number, end + 1))
            return end + 1
    elif _COMMENT.match(line) or _BOOKKEEPING.match(line):
        marked.hide(number)
    elif (keyword := _KEYWORD.fullmatch(line)) and not marked.headings:
        key, value = keyword[1].lower(), keyword[2]
        if key in ("filetags", "roam_tags"):
            marked.add_value("tags", *value.split(":"))
        else:
            marked.add_value(key, _DAY.sub(r"\1", value) if key == "date" else value)
        if key != "caption":
            marked.hide(number)
    return number + 1


def _headline(marked: MarkedText, number: int, depth: int, title: str) -> int:
    tags = _TAGS.search(title)
    if _COMMENTED.match(title) or (tags and ":noexport:" in tags[0].lower()):
        end = marked.find(re.compile(rf"\*{{1,{depth}}} .*"), number + 1) or len(marked.lines)
        marked.hide(number, end)
        return end
    title = _STRUCK.sub("", _LINK.sub(r"\1", _TAGS.sub("", title))).strip()
    marked.headings.append(Heading(title, min(depth, MAX_DEPTH), number))
    return number + 1
