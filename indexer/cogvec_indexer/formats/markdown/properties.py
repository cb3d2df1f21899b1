"""A page's properties outside frontmatter, as Logseq, Roam, Dataview and Notion write them."""

import re
from collections.abc import Iterator
from itertools import islice

from cogvec_indexer.dates import find_dates
from cogvec_indexer.formats.markdown.inline import HIDDEN, listed_names
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.page_names import has_notion_id
from cogvec_indexer.patterns import regex

_MAX_LINES = 100
_OUTLINER = regex(r"(?:[-*] )?\**(\w[\w .-]{0,60}?)\**(?<! )::\**(?: +(.*))?")
_NOTION = regex(r"([^\s:>*|\[!-][^:]{0,60}): +(.*)")
_NOTION_STAMP = regex(
    r"(?:created|last edited)(?: time)?: @?[a-z]+ \d\d?, \d{4} \d\d?:\d\d", re.IGNORECASE
)
_LISTS = ("tags", "tag", "alias", "aliases")
# In frontmatter these move or hide a note. A property such as a passport's `expires` means no harm.
_RESERVED = regex(r"(?:inject|domain|until|expires)=.*|type=schema", re.IGNORECASE)
_USUAL_KEY = dict.fromkeys(("created time", "created at", "created on", "date created"), "created")
_USUAL_KEY |= dict.fromkeys(
    ("last edited time", "last edited", "last updated", "updated at", "last modified"), "updated"
)


def read_properties(path: str, note: Note) -> None:
    """Add a page's opening properties to its header. They stay in its text too.

    Frontmatter overrules them, and a line that is withheld states nothing.
    """
    header = note.header
    for key, value in _properties(path, note):
        if not value or key in header.values or _RESERVED.fullmatch(f"{key}={value}"):
            continue
        if key in _LISTS:
            header.values[key] = listed_names(value)
            header.whole.add(key)
        elif "→" in value and key == "date":
            header.values["date_range"] = [value]
        else:
            header.values[key] = [value := value.lstrip("@").replace("[[", "").replace("]]", "")]
            if key in _USUAL_KEY and any(find_dates(value)):
                header.values.setdefault(_USUAL_KEY[key], [value])
            elif key == "title":  # Logseq links to a page by its title
                header.names.append(value)


def _properties(path: str, note: Note) -> Iterator[tuple[str, str]]:
    numbers, is_titled = _opening(note)
    lines = {n: note.standing[n].replace(HIDDEN, "")[:2_000].rstrip() for n in numbers}
    is_notion = is_titled and (has_notion_id(path) or any(map(_NOTION_STAMP.match, lines.values())))
    pattern = _NOTION if is_notion else _OUTLINER
    for number, line in lines.items():
        if match := pattern.fullmatch(line):
            key = match[1].strip().casefold()
            is_column = is_notion and key == "title"  # as of a person, since the page has its own
            if number not in note.withheld_lines and not is_column:
                yield key, (match[2] or "").strip()
        elif line and (not is_notion or number == numbers[0]):  # Notion's values may have lines
            return


def _opening(note: Note) -> tuple[list[int], bool]:
    """The first run of lines below the title, and whether there is a title."""
    found: list[int] = []
    is_titled = False
    for number in islice(range(note.header.length, len(note.lines)), _MAX_LINES):
        line = note.lines[number]
        if found and not line.strip():
            break
        if line.startswith("# ") and not found and not is_titled:
            is_titled = True
        elif note.masked[number].strip(f" \t{HIDDEN}"):
            if not found and ":" not in line:
                break
            found.append(number)
    return found, is_titled
