"""A PDF's text, page by page."""

import ctypes
import re
import unicodedata
from collections.abc import Iterator

import pypdfium2 as pdfium

from cogvec_indexer.errors import SkippedError
from cogvec_indexer.formats.documents.convert import check_size
from cogvec_indexer.formats.documents.outline import heading, joined, paragraph
from cogvec_indexer.formats.marked import MARK, is_mark

_LOCKED = (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY)
_HYPHEN = re.compile("[\x02\ufffe\u00ad](?:\r\n)?")  # PDFium's mark for one that ends a line
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_ITEM = re.compile(r"(?:[-*•◦▪–]|\d{1,3}[.)])\s")
_FILE_NAME = re.compile(
    r"(?i)untitled|\(?(?:anonymous|unspecified)\)?|microsoft word.*|.*\.\w{2,4}"
)
_MIN_WRAPPED, _FULL = 40, 0.7  # a line runs on if it has this length, and this share of the width
_STAMP_CHARS = 30  # a scanner may add a page number or its own name
_MAX_NAMED = 10


def extract(data: bytes) -> tuple[str, str | None]:
    """A section for each page that has text, and a warning if others are only pictures."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in _LOCKED:
            raise SkippedError("encrypted", "encrypted; save a copy without a password") from None
        raise SkippedError("broken", "broken: not a valid PDF") from None
    blocks: list[str] = []
    scanned, size, is_marked = [], 0, False
    for number, page in enumerate(document, 1):
        text = page.get_textpage().get_text_range().strip()
        check_size(size := size + len(text))
        if len(text) < _STAMP_CHARS and any(page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE])):
            scanned.append(str(number))
        if text:
            blocks += [heading(f"Page {number}", 2), *map(paragraph, _paragraphs(text))]
        is_marked |= any(map(is_mark, _comment_lines(page)))
        page.close()
    if not blocks or len(scanned) == len(document):
        raise SkippedError("scanned", "scanned or blank, with no text; run OCR on it")
    title = document.get_metadata_value("Title")
    more = " and more" if len(scanned) > _MAX_NAMED else ""
    warning = f"scanned in part, with no text on page {', '.join(scanned[:_MAX_NAMED])}{more}"
    text = joined(blocks + [MARK] * is_marked, "" if _FILE_NAME.fullmatch(title) else title)
    return text, warning if scanned else None


def _comment_lines(page: pdfium.PdfPage) -> Iterator[str]:
    raw = pdfium.raw
    for number in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, number)
        size = raw.FPDFAnnot_GetStringValue(annotation, b"Contents", None, 0)
        contents = (ctypes.c_ushort * (size // 2))()
        raw.FPDFAnnot_GetStringValue(annotation, b"Contents", contents, size)
        raw.FPDFPage_CloseAnnot(annotation)
        yield from bytes(contents)[:-2].decode("utf-16-le", "replace").splitlines()


def _paragraphs(text: str) -> list[str]:
    """Wrapped lines joined again, so that passages end where sentences do."""
    text = _LIGATURE.sub(lambda m: unicodedata.normalize("NFKC", m[0]), _HYPHEN.sub("", text))
    lines = [line.strip() for line in _CONTROL.sub(" ", text).splitlines()]
    width = sorted(map(len, lines))[len(lines) * 9 // 10] if lines else 0
    parts = []
    for line, below in zip(lines, [*lines[1:], ""], strict=True):
        is_full = len(line) >= max(width * _FULL, _MIN_WRAPPED)
        is_open = not line.endswith((".", "!", "?", "。"))
        runs_on = is_full and is_open and below and not _ITEM.match(below)
        parts += [line, " " if runs_on else "\n" if is_full or is_open else "\n\n"]
    return "".join(parts).strip().split("\n\n")
