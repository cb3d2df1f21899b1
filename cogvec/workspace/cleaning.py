"""What is cut from text before an agent or another machine gets it."""

from typing import Any, Protocol

from numpy.typing import NDArray

from cogvec.workspace.secrets import redact
from cogvec_indexer.chunking import PASSAGE, TRAIL
from cogvec_indexer.formats.markdown.entries import without_ended
from cogvec_indexer.patterns import regex

# In characters: how far above a value its label is looked for, and the start of a private key.
_LABEL_REACH, _KEY_REACH = 300, 7_000
_MAX_TABLE_PASSAGES = 400
_ITEM = regex(r"[-*+] [\d\[]")
_KEY_LINE = regex(r"[A-Za-z0-9+/]{40}|-----END ")


class Table(Protocol):
    """Whole notes' rows in reading order, as a catalog holds them."""

    numbers: dict[str, NDArray[Any]]

    def value(self, column: str, row: int) -> Any:
        """One cell."""


def clean_passage(catalog: Table, row: int, day: int) -> str:
    """A passage as it read on `day`, without even the secrets that a cut between passages tore."""
    text, before, after = in_context(catalog, row)
    return clean(text, day, int(catalog.numbers["valid_until"][row]), before, after)


def in_context(catalog: Table, row: int) -> tuple[str, str, str]:
    """A passage without its comments, and what may hold a part of its secrets: before and after."""
    text = _uncommented(catalog, row)
    before = _before(catalog, row, _KEY_REACH if _KEY_LINE.search(text) else _LABEL_REACH)
    return text, before, _after(catalog, row)


def clean(text: str, day: int, valid_until: int = 0, before: str = "", after: str = "") -> str:
    """`text` without its secrets, and without what was struck out or had expired by `day`."""
    redacted = redact(text, before, after)
    current = "\n".join(without_ended(line, day, valid_until) for line in redacted.split("\n"))
    # Taking out an old value can put a label next to the new one.
    return current if current == redacted else redact(current, before, after)


def _before(catalog: Table, row: int, reach: int) -> str:
    """What leads up to a passage: earlier passages, the head of its table, or its heading."""
    found, level = "", catalog.numbers["level"]
    while level[row - 1] == PASSAGE:
        gap = _gap_above(catalog, row)
        if gap and not found and _opens_entry(catalog, row):
            return ""
        if len(found) >= (reach if gap else _KEY_REACH):
            return _table_head(catalog, row) + found
        row -= 1
        found = _uncommented(catalog, row) + "\n" * min(gap, 2) + found
    title = catalog.value("heading", row).rpartition(TRAIL)[2]
    return f"# {title}\n\n{found}" if title else found


def _opens_entry(catalog: Table, row: int) -> bool:
    """Whether it starts an entry of a log, which the entry before it says nothing about."""
    is_dated = catalog.value("kind", row) in ("observation", "task")
    return (
        is_dated
        and catalog.value("kind", row - 1) != "text"
        and bool(_ITEM.match(catalog.value("text", row)))
    )


def _table_head(catalog: Table, row: int) -> str:
    """The passage that opens the unbroken run of lines, such as a table, which `row` goes on."""
    head, level = "", catalog.numbers["level"]
    for below in range(row, max(row - _MAX_TABLE_PASSAGES, 0), -1):
        is_cut = level[below - 1] == PASSAGE and _gap_above(catalog, below) <= 1
        if not is_cut or catalog.value("kind", below) != "text" or "\n\n" in head:
            break
        head = _uncommented(catalog, below - 1) + "\n"
    return head


def _after(catalog: Table, row: int) -> str:
    """The rest of a long line that a passage ends in."""
    found, level = "", catalog.numbers["level"]
    while len(found) < _KEY_REACH and (row := row + 1) < len(level) and level[row] == PASSAGE:
        if _gap_above(catalog, row):
            break
        found += _uncommented(catalog, row)
    return found


def _gap_above(catalog: Table, row: int) -> int:
    """How many line breaks lie between a passage and the one before it."""
    return int(catalog.value("start_line", row) - catalog.value("end_line", row - 1))


def _uncommented(catalog: Table, row: int) -> str:
    uncommented: str | None = catalog.value("uncommented", row)
    return catalog.value("text", row) if uncommented is None else uncommented
