"""The file formats that are indexed. A new one is a parser in its own file, and a line here."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from cogvec_indexer.errors import CogvecError, SkippedError, suggestion
from cogvec_indexer.files import MAX_FILE_BYTES, read_file
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.formats.markdown.parse import parse_note
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import decode_with_doubt, split_lines

MAX_DOCUMENT_BYTES = 64 * 2**20  # most of it is pictures


class Format(NamedTuple):
    """How one kind of file is read. Rows hold lines of the text that `extract` gives."""

    suffixes: tuple[str, ...]
    """In lower case, with the dot."""
    parse: Callable[[str, str], Note]
    """From a path and its text to sections and blocks. `Note.from_lines` builds them."""
    editable: bool = False
    """Whether commands may write to such files. They write Markdown."""
    extract: Callable[[bytes], tuple[str, str | None]] = decode_with_doubt
    """From a file's bytes to its text, and a warning for `status`. It may raise SkippedError."""
    name: str = ""
    """What the `formats` setting may call it, besides a suffix."""
    cited_by: str = "line"
    """`heading`, `page` or `cell`, if the lines of the text are not those of the file."""
    marker: re.Pattern[str] | None = None
    """The line that starts a page or a cell, with its number as a group."""
    max_bytes: int = MAX_FILE_BYTES


def _lazy(module: str, function: str) -> Callable[..., Any]:
    """A function of this package that is imported only when a file needs it."""
    return lambda *given: getattr(import_module(f"{__package__}.{module}"), function)(*given)


def _document(
    module: str, parse: Callable[[str, str], Note], *suffixes: str, **more: Any
) -> Format:
    extract = partial(_lazy("documents.convert", "convert"), module)
    return Format(suffixes, parse, False, extract, module, max_bytes=MAX_DOCUMENT_BYTES, **more)


_parse_document = _lazy("documents.parse", "parse_document")
_PAGE, _CELL = regex(r"## Page (\d+)"), regex(r"<!-- cell (\d+) -->")

MARKDOWN = Format((".md", ".markdown"), parse_note, editable=True)

FORMATS = [
    MARKDOWN,
    Format((".mdx",), _lazy("mdx", "parse_mdx")),
    Format((".mdc",), _lazy("mdx", "parse_rules")),
    Format((".qmd", ".rmd"), _lazy("mdx", "parse_quarto"), name="quarto"),
    Format((".rst",), _lazy("rst", "parse_rst"), name="restructuredtext"),
    Format((".adoc", ".asciidoc"), _lazy("asciidoc", "parse_asciidoc")),
    Format((".org",), _lazy("org", "parse_org")),
    Format((".txt", ".text"), _lazy("plain", "parse_plain"), False, _lazy("plain", "extract_text")),
    _document("notebook", parse_note, ".ipynb", cited_by="cell", marker=_CELL),
    _document("pdf", _parse_document, ".pdf", cited_by="page", marker=_PAGE),
    _document("word", _parse_document, ".docx", cited_by="heading"),
    Format(
        (".html", ".htm", ".xhtml"),
        _parse_document,
        extract=_lazy("documents.html", "extract"),
        cited_by="heading",
    ),
]


def note_suffixes(names: Iterable[str] = ()) -> tuple[str, ...]:
    """The suffixes of the formats with these names or suffixes, or else of all."""
    known = {
        name.lstrip("."): each for each in FORMATS for name in (*each.suffixes, each.name) if name
    }
    chosen = [name.strip().lower().lstrip("*.") for name in names]
    if unknown := [name for name in chosen if name not in known]:
        raise CogvecError(f"There is no format {unknown[0][:40]!r}.{suggestion(unknown[0], known)}")
    formats = [known[name] for name in chosen] or FORMATS
    return tuple(suffix for each in formats for suffix in each.suffixes)


def format_of(path: str) -> Format:
    """The format of a file, by its suffix. An unknown one reads as Markdown."""
    return next((known for known in FORMATS if path.lower().endswith(known.suffixes)), MARKDOWN)


def read_note_file(file: Path) -> bytes:
    """A note's bytes, within its format's limit. Raises OSError otherwise."""
    return read_file(file, format_of(file.name).max_bytes)


def read_lines(file: Path) -> list[str]:
    """A note's lines, as the index numbers them. Raises OSError if it cannot be read."""
    try:
        return split_lines(format_of(file.name).extract(read_note_file(file))[0])
    except SkippedError as error:
        raise OSError(0, str(error), str(file)) from error
