"""Plain text, and telling it from the logs, licences and data that share its suffix."""

import re

from cogvec_indexer.errors import SkippedError
from cogvec_indexer.formats.markdown.frontmatter import read_header
from cogvec_indexer.formats.markdown.note import Heading, Note
from cogvec_indexer.formats.markdown.privacy import withholding_lines
from cogvec_indexer.formats.marked import MAX_DEPTH, MarkedText
from cogvec_indexer.formats.rst import underlined
from cogvec_indexer.text import LETTERS, decode_with_doubt, one_line

_HASHED = re.compile(r"(#{1,6}) (\S.{0,100})")
_SAMPLE_CHARS = 65_536
# A diary's lines have times too, but no level, fraction of a second or process id. A transcript's
# have an arrow between two.
_LOGGED = re.compile(
    r"^(?!.{0,20}--> ?\d).{0,40}?(?:\d\d:\d\d:\d\d(?:[.,]\d{3}| [+-]\d{4}\]|.{0,40}\[\d+\]:)"
    r"|(?:^\W?|\d\d:\d\d.{0,30}?\b)(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b"
    r"|\d\d:\d\d:\d\d.{0,30}?[\[=](?:debug|info|warn|warning|error)\b)"
)
_PINNED = re.compile(r"[\w.\[\],-]+ ?[=~<>]=\s?\d\S*(?:\s*[;#\\].*)?|--hash=.*|-[rec] \S+")
_LICENCE = re.compile(
    r"(?<![\"“'])"  # a note may quote it
    r"(?:permission is hereby granted, free of charge|redistribution and use in source and binary"
    r"|terms and conditions for (?:use, reproduction|copying)|mozilla public license,? version"
    r"|permitted to copy and distribute verbatim copies|permission to use, copy, modify,)"
)
_LICENCE_CHARS = 1_000  # how soon its opening words come
_MIN_DATA_LINES = 1_000


def extract_text(data: bytes) -> tuple[str, str | None]:
    """A text file's text. Raises SkippedError for one that is no note."""
    text, doubt = decode_with_doubt(data)
    lines = [line.strip() for line in text[:_SAMPLE_CHARS].splitlines() if line.strip()]
    if _LICENCE.search(one_line(text[:_LICENCE_CHARS].lower())):
        raise SkippedError("licence")
    if text.startswith(("# Netscape HTTP Cookie File", "# HTTP Cookie File")):
        raise SkippedError("credentials")
    stated = [line[:300] for line in lines if not line.startswith("#")]
    for kind, is_such in (("log", _LOGGED.match), ("lock file", _PINNED.fullmatch)):
        if sum(map(bool, map(is_such, stated))) > len(stated) / 2:
            raise SkippedError(kind)
    if len(lines) >= _MIN_DATA_LINES or len(text) > _SAMPLE_CHARS:
        sample = "".join(lines)
        is_word_list = len(lines) >= _MIN_DATA_LINES and sample.count(" ") < len(lines) / 4
        has_few_letters = len("".join(LETTERS.findall(sample))) < len("".join(sample.split())) / 4
        if has_few_letters or (is_word_list and "。" not in sample):
            raise SkippedError("data")
    return text, doubt


def parse_plain(path: str, text: str) -> Note:
    """Paragraphs, under titles that are underlined, or stand alone after a `#`."""
    marked = MarkedText.of(path, text)
    lines, header = marked.masked, read_header(marked.lines)
    if not header.problem:
        marked.header = header
        marked.hide(0, header.length)
    styles: dict[tuple[str, int], int] = {}
    number = marked.header.length
    while number < len(lines):
        around = lines[max(number - 1, 0) : number] + lines[number + 1 : number + 2]
        if (title := underlined(lines, number)) and title[1][0] in "=-~*":
            depth = min(styles.setdefault(title[1], len(styles) + 1), MAX_DEPTH)
            marked.headings.append(Heading(title[0], depth, number, title[1][1]))
            number += title[1][1] - 1
        elif (hashed := _HASHED.fullmatch(lines[number])) and not "".join(around).strip(" \0"):
            marked.headings.append(Heading(hashed[2].strip(), len(hashed[1]), number))
        number += 1
    note = marked.note()
    note.withheld |= bool(withholding_lines(marked.lines[: header.extent]))
    return note
