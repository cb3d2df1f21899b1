"""A web page's text, without its comments, scripts, menus and hidden parts."""

import codecs
import contextlib
import re
from collections.abc import Mapping

from lxml import etree

from cogvec_indexer.errors import SkippedError
from cogvec_indexer.formats.documents.convert import check_size
from cogvec_indexer.formats.documents.outline import heading, joined, paragraph, struck
from cogvec_indexer.formats.marked import MARK, is_mark
from cogvec_indexer.text import decode_with_doubt, is_binary, one_line

_UNSEEN = frozenset("script style template noscript svg nav select iframe".split())
_ROLES = frozenset("navigation search contentinfo".split())
_CLASSES = frozenset("headerlink visually-hidden sr-only".split())
_HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
_DEPTHS = {f"h{depth}": depth for depth in range(1, 7)}
_BLOCKS = frozenset(
    "address article aside blockquote body caption dd details div dl dt figcaption figure footer "
    "form header hr li main ol p pre section summary table title tr ul".split()
).union(_DEPTHS)
_STRUCK = ("del", "s", "strike")
_STRIKING_STYLE = re.compile(r"text-decoration[\w-]{0,9}\s*:[^;]{0,80}line-through", re.IGNORECASE)
_CHARSET = re.compile(rb"""<meta[^>]{0,200}charset\s*=\s*["']?([\w-]+)""", re.IGNORECASE)
_SPACE = re.compile(r"\s+")
_MAX_NESTING, _MAX_ELEMENTS = 2_000, 500_000


def extract(data: bytes) -> tuple[str, str | None]:
    """The page is read as a stream of tags, so no tree of it is ever in memory."""
    text, doubt = decode_with_doubt(data)
    if doubt and (declared := _CHARSET.search(data[:4_096])):
        with contextlib.suppress(LookupError, UnicodeError):
            name = codecs.lookup(declared[1].decode()).name
            text, doubt = data.decode("cp1252" if name == "iso8859-1" else name), None
    if is_binary(text):
        raise SkippedError("binary", "binary data, not text")
    reader = _Reader()
    parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True, no_network=True)
    parser.feed(text.encode(errors="replace") or b" ")
    return parser.close(), doubt


class _Reader:
    """Takes the parser's events, which close every element that they open."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._words: list[str] = []
        self._open: list[str] = []
        self._hidden_at: int | None = None  # how many elements were open above the hidden one
        self._struck_at: int | None = None
        self._counts = dict.fromkeys(("pre", "tr", "h", "li"), 0)
        self._title, self._elements = "", 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._elements += 1
        if len(self._open) > _MAX_NESTING or self._elements > _MAX_ELEMENTS:
            limits = f"{_MAX_ELEMENTS:,} elements, or {_MAX_NESTING:,} inside each other"
            raise SkippedError("oversize", f"over the limit of {limits}; split it")
        if tag == "meta":
            self.comment(f"{attributes.get('name')}: {attributes.get('content')}")
        is_control = tag == "button" and not self._counts["h"]  # in a heading it folds the section
        if self._hidden_at is None and (is_control or _is_unseen(tag, attributes)):
            self._hidden_at = len(self._open)
        is_struck = tag in _STRUCK or _STRIKING_STYLE.search(attributes.get("style", ""))
        if self._struck_at is None and is_struck:
            self._struck_at = len(self._open)
        self._open.append(tag)
        if self._hidden_at is None:
            self._edge(tag, 1)

    def end(self, tag: str) -> None:
        if self._hidden_at is None:
            self._edge(tag, -1)
        del self._open[-1:]
        if self._hidden_at == len(self._open):
            self._hidden_at = None
        if self._struck_at == len(self._open):
            self._struck_at = None

    def data(self, text: str) -> None:
        if self._hidden_at is None:
            text = text if self._counts["pre"] else _SPACE.sub(" ", text)
            self._words.append(text if self._struck_at is None else struck(text))

    def comment(self, text: str) -> None:
        if any(map(is_mark, text.splitlines())):
            self._blocks.append(MARK)

    def close(self) -> str:
        self._flush("p")
        check_size(sum(map(len, self._blocks)))
        return joined(self._blocks, self._title).replace(" |\n\n| ", " |\n| ")  # a table's rows

    def _edge(self, tag: str, step: int) -> None:
        """An element opens or closes. A heading or a table's row stays on one line."""
        kind = "h" if tag in _DEPTHS else tag
        # A table that lays out a whole page has headings and code in its cells.
        is_inline = self._counts["h"] or (self._counts["tr"] and kind not in ("h", "pre", "table"))
        if tag in _BLOCKS and (not is_inline or kind in ("h", "tr")):
            self._flush(tag if step < 0 else "p")
        elif tag in ("td", "th") and step > 0:
            self._words.append(" | ")
        elif tag in _BLOCKS or tag == "br":
            self._words.append(" " if is_inline else "\n" * (step > 0))
        if kind in self._counts:
            self._counts[kind] += step

    def _flush(self, tag: str) -> None:
        text, self._words = "".join(self._words), []
        if not text.strip(" |\n\t"):
            return
        if tag == "title":
            self._title = self._title or text
        elif tag in _DEPTHS:
            self._blocks.append(heading(text, _DEPTHS[tag]))
        elif self._counts["pre"]:
            self._blocks.append(paragraph(text.strip("\r\n")))
        elif tag == "tr":
            self._blocks.append(paragraph(f"{one_line(text)} |"))
        else:
            lines = "\n".join(map(one_line, text.strip().split("\n")))
            self._blocks.append(paragraph(f"- {lines}" if self._counts["li"] else lines))


def _is_unseen(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag in ("html", "body"):  # a script shows it once it has loaded
        return False
    return (
        tag in _UNSEEN
        or "hidden" in attributes
        or attributes.get("role") in _ROLES
        or not _CLASSES.isdisjoint(attributes.get("class", "").split())
        or bool(_HIDING_STYLE.search(attributes.get("style", "")))
    )
