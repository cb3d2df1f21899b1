"""A Word document's text. Comments, hidden text and tracked deletions are left out."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import docx
from docx.oxml import parse_xml
from docx.oxml.ns import qn

from cogvec_indexer.errors import SkippedError
from cogvec_indexer.formats.documents.outline import heading, joined, paragraph, struck
from cogvec_indexer.formats.marked import MARK, is_mark
from cogvec_indexer.text import one_line

MAX_UNPACKED_MB = 128
_OLE = b"\xd0\xcf\x11\xe0"  # holds an encrypted document, or one of Word 97
_P, _ROW, _CELL, _RUN, _VALUE = map(qn, ("w:p", "w:tr", "w:tc", "w:r", "w:val"))
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
_LEFT_OUT = {qn("w:del"), qn("w:moveFrom"), _FALLBACK}
_CHARACTERS = {qn("w:tab"): " ", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_MAX_STYLES = 10  # that one is based on


def extract(data: bytes) -> tuple[str, str | None]:
    """The body under its headings, then the footnotes."""
    if data.startswith(_OLE):
        raise SkippedError("encrypted", "encrypted, or a .doc; save it as a plain .docx")
    try:
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
    except zipfile.BadZipFile:
        raise SkippedError("broken", "broken: not a valid Word document") from None
    if any(part.flag_bits & 1 for part in parts):
        raise SkippedError("encrypted", "encrypted; save a copy without a password")
    if sum(part.file_size for part in parts) > MAX_UNPACKED_MB * 2**20:
        raise SkippedError("oversize", f"too large: it unpacks to over {MAX_UNPACKED_MB} MB")
    document = docx.Document(io.BytesIO(data))
    reader = _Reader({style.get(qn("w:styleId")): style for style in document.styles.element})
    blocks = list(reader.blocks(document.element.body))
    searched = [document.element]
    for link in document.part.rels.values():
        if link.reltype.endswith(("/comments", "/header", "/footer")):
            searched.append(parse_xml(link.target_part.blob))
        is_notes = link.reltype.endswith(("/footnotes", "/endnotes"))
        if is_notes and (notes := list(reader.blocks(parse_xml(link.target_part.blob)))):
            blocks += [heading(link.reltype.rpartition("/")[2].title(), 2), *notes]
    if not blocks and any("/media/" in part.filename for part in parts):
        raise SkippedError("scanned", "scanned: only pictures, with no text; run OCR on it")
    return joined(blocks + [MARK] * any(map(_has_mark, searched)), reader.title), None


def _has_mark(part: Any) -> bool:
    """Hidden text counts too."""
    texts = (
        "".join(_text_of(each) for run in _outermost(element, _RUN) for each in run)
        for element in part.iter(_P)
    )
    return any(is_mark(line) for text in texts for line in text.splitlines())


class _Reader:
    """Reads the XML, since python-docx passes over insertions, fields and text boxes."""

    def __init__(self, styles: dict[str, Any]) -> None:
        self._styles, self.title = styles, ""

    def blocks(self, parent: Any) -> Iterator[str]:
        for element in parent:
            if element.tag == _P:
                yield from self._paragraph(element)
            elif element.tag == qn("w:tbl"):
                yield paragraph("\n".join(map(self._row, _outermost(element, _ROW))))
                continue
            if element.tag not in _LEFT_OUT:
                yield from self.blocks(element)

    def _row(self, row: Any) -> str:
        cells = (" ".join(self.blocks(cell)) for cell in _outermost(row, _CELL))
        return f"| {' | '.join(map(one_line, cells))} |"

    def _paragraph(self, element: Any) -> Iterator[str]:
        styles = self._styles_of(element, "w:pPr", "w:pStyle")
        runs = (run for run in _outermost(element, _RUN) if not self._is(run, styles, "w:vanish"))
        text = ""
        for is_struck, run in groupby(runs, lambda r: self._is(r, styles, "w:strike", "w:dstrike")):
            words = "".join(_text_of(part) for each in run for part in each)
            text += struck(words) if is_struck else words
        name = (_setting(styles, "w:name") or "").lower()
        level = _setting([element, *styles], "w:pPr", "w:outlineLvl") or "9"
        if not text.strip() or name.startswith("toc "):
            return
        if name == "title" and not self.title:
            self.title = text
        elif numbered := re.fullmatch(r"heading ([1-9])", name):
            yield heading(text, int(numbered[1]))
        elif level != "9":
            yield heading(text, int(level) + 1)
        else:
            is_item = _setting([element, *styles], "w:pPr", "w:numPr") is not None
            yield paragraph(f"- {text}" if is_item else text)

    def _is(self, run: Any, styles: list[Any], *switches: str) -> bool:
        holders = [run, *self._styles_of(run, "w:rPr", "w:rStyle"), *styles]
        values = (_setting(holders, "w:rPr", switch) for switch in switches)
        return any(value not in (None, "0", "false", "off") for value in values)

    def _styles_of(self, element: Any, *path: str) -> list[Any]:
        """An element's style, and those that it is based on."""
        name = _setting([element], *path)
        styles: list[Any] = []
        while name and name in self._styles and len(styles) < _MAX_STYLES:
            styles.append(self._styles[name])
            name = _setting(styles[-1:], "w:basedOn")
        return styles


def _setting(holders: list[Any], *path: str) -> str | None:
    """The value at `path` in the first of the elements that has it."""
    found = (holder.find("/".join(map(qn, path))) for holder in holders)
    return next((str(one.get(_VALUE, "")) for one in found if one is not None), None)


def _outermost(parent: Any, tag: str) -> Iterator[Any]:
    for element in parent:
        if element.tag == tag:
            yield element
        elif element.tag not in _LEFT_OUT:
            yield from _outermost(element, tag)


def _text_of(part: Any) -> str:
    return (part.text or "") if part.tag == qn("w:t") else _CHARACTERS.get(part.tag, "")
