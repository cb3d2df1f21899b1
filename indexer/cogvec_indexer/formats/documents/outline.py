"""The text that a PDF, docx or HTML file is converted to: `#` headings, and paragraphs."""

import re
from collections import Counter
from collections.abc import Iterator

from cogvec_indexer.text import one_line, slug

HEADING = re.compile(r"(#{1,6}) (.*)")
TITLE = "Title: "  # opens the text, if the document has a title that is no heading


def heading(title: str, depth: int) -> str:
    """A heading's line."""
    return f"{'#' * min(depth, 6)} {one_line(title)}"


def paragraph(text: str) -> str:
    """Text in which no line passes for a heading."""
    return re.sub(r"(?m)^(?=#)", " ", re.sub(r"\r\n?", "\n", text))


def struck(text: str) -> str:
    """Text as Markdown strikes it out."""
    return re.sub(r"\S(?:.*\S)?", r"~~\g<0>~~", text.replace("~", ""))


def joined(blocks: list[str], title: str = "") -> str:
    """A document's whole text."""
    opening = [TITLE + one_line(title)] if title.strip() else []
    text = "\n\n".join([*opening, *_told_apart(blocks)]) + "\n"
    return f" {text}" if text.startswith(TITLE) and not opening else text


def _told_apart(blocks: list[str]) -> Iterator[str]:
    """A heading is cited by its words, so one that comes again gets a number."""
    counts = Counter[str]()
    for block in filter(str.strip, blocks):
        if title := HEADING.fullmatch(block):
            counts[name := slug(title[2])] += 1
            while counts[name] > 1 and counts[slug(f"{name} {counts[name]}")]:
                counts[name] += 1
            if counts[name] > 1:
                counts[slug(block := f"{block} ({counts[name]})")] += 1
        yield block
