"""What programs keep inside a note, and nobody reads: base64, drawings and bookkeeping."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from cogvec_indexer.formats.markdown.blocks import lines_in
from cogvec_indexer.formats.markdown.inline import HIDDEN, blank
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.patterns import regex

if TYPE_CHECKING:
    from markdown_it.token import Token

Span = tuple[int, int]

_URI = r"data:[\w.+/-]{0,80}(?:;[\w=.-]{1,40}){0,3}"
_PAYLOAD = (
    rf"{_URI};base64,[\w+/=%-]{{16,}}+(?:\n[A-Za-z0-9+/=]{{40,}}+)*+"
    r"(?:\n[A-Za-z0-9+/=]++(?=[)>\"']))?"
)
_DATA_URI = regex(
    rf"^ {{0,3}}\[[^\[\]\n]{{1,99}}\]: *<?{_URI},.*|(?<=\])\(<?{_PAYLOAD}>?\)"
    rf"|<img\s+src=[\"']{_PAYLOAD}[\"']\s*/?>|{_PAYLOAD}|data:image/svg\+xml[^\s\")]{{16,}}",
    re.MULTILINE | re.ASCII,
)
# Only a whole word: the rest of a token that was hidden in part would not be known for a secret.
_BLOB = regex(
    r"^[ \t]*+(?:[A-Za-z0-9+/]{60,}+\n[ \t]*+){4,}+(?:[A-Za-z0-9+/]*+={0,2}$)?"
    r"|(?<![^\s\"'`>])[A-Za-z0-9+/]{256,}+={0,2}(?![^\s\"'`<])",
    re.MULTILINE,
)
_AS_BASE64 = bytes(b"A"[0] if re.match(rb"[A-Za-z0-9+/]", bytes([n])) else 0 for n in range(256))
_SVG = regex(r"^[ \t]*<svg\b(?:[^<]++|<(?!/?svg\b))*+</svg>", re.MULTILINE)
_DRAWING_FENCES = ("compressed-json", "excalidraw", "tldraw", "handdrawn-ink", "handwritten-ink")
_EXCALIDRAW = regex(
    r"^==⚠.*|^#{1,2} (?:Excalidraw Data|Text Elements|Element Links|Embedded [Ff]iles) *$"
    r"| \^[\w-]{8,21}$|^(?:[0-9a-f]{40}|\w{8}): (?=\[\[|\$\$|http)"
    r"|^#{1,2} Drawing\n+```(?s:.*?)(?:^```$|\Z)",
    re.MULTILINE,
)
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_LOGSEQ = regex(
    rf"[ \t]*(?:id:: {_UUID}|collapsed:: (?:true|false)|:LOGBOOK:|:END:|CLOCK: \[\d.*"
    r"|\* State \"[A-Z]+\" from .*|(?:logseq\.[\w.-]+|card-[a-z-]+|query-[a-z-]+):: .*)\s*"
)


def hide_data(note: Note, text: str, tokens: list[Token]) -> None:
    """Take it out of `masked`, and note in `data` where it stands in each line."""
    if ":: " in text or ":LOGBOOK:" in text:
        # Blank, and not hidden, since a hidden line would end the passage around it.
        note.masked = [
            " " * len(line) if n not in note.code and _LOGSEQ.fullmatch(line) else line
            for n, line in enumerate(note.masked)
        ]
    spans = sorted(_spans(note, text))
    fences = [n for token in tokens if _is_drawing(token) for n in lines_in(token)]
    if not spans and not fences:
        return
    data = blank("\n".join(note.masked).replace(HIDDEN, " "), _merged(spans)).split("\n")
    for number in fences:
        data[number] = HIDDEN * len(data[number])
    note.masked = list(note.masked)
    for number, line in enumerate(data):
        if runs := [run.span() for run in re.finditer(f"{HIDDEN}+", line)]:
            note.data[number], note.masked[number] = runs, blank(note.masked[number], runs)


def _spans(note: Note, text: str) -> Iterator[Span]:
    """Offsets in the body, whose lines are joined as `text`."""
    if "data:" in text:
        yield from (match.span() for match in _DATA_URI.finditer(text))
    if b"A" * 60 in text.encode("ascii", "replace").translate(_AS_BASE64):  # quicker than `_BLOB`
        for match in _BLOB.finditer(text):
            # A key is left to the search for secrets, which knows it by its first line.
            is_key = "-----BEGIN" in text[max(match.start() - 200, 0) : match.start()]
            if not is_key and len(set(match[0][:400])) > 40:
                yield match.span()
    if "</svg>" in text:
        line = done = 0
        for picture in _SVG.finditer(text):
            line, done = line + text.count("\n", done, picture.start()), picture.start()
            if line not in note.code:  # there it is an example
                tags = re.compile(r"<[^<>]*+>").finditer(text, *picture.span())
                yield from (tag.span() for tag in tags)
    if "excalidraw-plugin" in note.header.values:
        yield from (match.span() for match in _EXCALIDRAW.finditer(text))


def _is_drawing(token: Token) -> bool:
    if token.type != "fence":
        return False
    return token.info.strip() in _DRAWING_FENCES or "START_OF_TLDRAW_DATA" in token.info


def _merged(spans: list[Span]) -> Iterator[Span]:
    """Sorted spans without those that lie within an earlier one."""
    done = 0
    for start, end in spans:
        if end > done:
            yield max(start, done), end
            done = end
