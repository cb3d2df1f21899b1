"""The name of a page, where Notion or Logseq has made another of it for its file."""

from datetime import date
from urllib.parse import unquote

from cogvec_indexer.patterns import regex

_NOTION_ID = regex(r"[ _-][0-9a-f]{8}(?:-?[0-9a-f]{4}){3}-?[0-9a-f]{12}$")
_JOURNAL = regex(r"\d{4}_\d\d_\d\d")


def has_notion_id(path: str) -> bool:
    """Whether a file is named as Notion's export names it."""
    return bool(_NOTION_ID.search(_stem(path)))


def page_name(path: str) -> str:
    """A file's stem without Notion's id, and with Logseq's namespaces as `a/b`."""
    return unquote(_NOTION_ID.sub("", _stem(path)).replace("___", "/"))


def other_names(path: str) -> list[str]:
    """What links call a page, if not by its file's stem."""
    if _JOURNAL.fullmatch(stem := _stem(path)):
        try:
            day = date.fromisoformat(stem.replace("_", "-"))
        except ValueError:
            return []
        nth = "th" if 10 < day.day < 14 else {1: "st", 2: "nd", 3: "rd"}.get(day.day % 10, "th")
        return [str(day), *(f"{day:{month}} {day.day}{nth}, {day.year}" for month in ("%b", "%B"))]
    is_plain = len(stem) < 33 and "___" not in stem and "%" not in stem
    return [] if is_plain or (name := page_name(path)) == stem else [name]


def _stem(path: str) -> str:
    name = path.rpartition("/")[2]
    return name.rpartition(".")[0] or name
