"""Inline Markdown: comments, links, tags, and the words under the markup."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

HIDDEN = "\x00"  # stands in for each character of a comment, so that offsets still hold

_CODE_SPAN = r"(?<!`)(?P<ticks>`{1,3})(?!`)[^\n]{1,500}?(?<!`)(?P=ticks)(?!`)"
_CODE = re.compile(_CODE_SPAN)
_CODE_OR_COMMENT = re.compile(rf"{_CODE_SPAN}|(?P<open>(?<!\\)<!--|(?<!\S)%%)")
_WIKI_LINK = re.compile(r"!?\[\[([^\[\]|\n]{1,300}?)(?:\\?\|([^\[\]\n]{0,300}))?\]\]")
_LINK = re.compile(
    r"!?\[([^\[\]\n]{0,500})\]"
    r"""\((?:<([^<>\n]{1,500})>|((?:[^\s()]|\([^\s()]{0,99}\)){1,2000}+))(?: "[^"\n]{0,300}")?\)"""
)
_TAG = re.compile(r"(?<![^\s(])#((?=[\w/-]{0,80}[^\W\d])\w[\w/-]{0,80})")
_COLOUR = re.compile(r"(?=.*\d)(?:[0-9a-f]{3}){1,2}")
_HTML = re.compile(
    r"</?(?:a|b|br|code|details|div|em|font|i|img|kbd|li|ol|p|span|strong|sub|summary|sup|table"
    r"|tbody|td|th|thead|tr|ul)(?:\s[^<>]{0,500})?/?>"
)
_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")
_DECORATION = re.compile(r"\*\*+|~~|`+|^[ \t]*>[> ]*(?:\[!(\w+)\][+-]?)?|[-=|:][-=|: ]{3,}", re.M)


def hide_comments(text: str) -> str:
    """Overwrite HTML and Obsidian comments, outside code spans, with `HIDDEN`."""
    if "<!--" not in text and "%%" not in text:
        return text
    parts, done, position = [], 0, 0
    closers = {"<!--": "-->", "%%": "%%"}
    while match := _CODE_OR_COMMENT.search(text, position):
        position = match.end()
        if (closer := closers.get(match["open"])) is None:
            continue
        end = text.find(closer, position)
        if end < 0:
            del closers[match["open"]]  # no later one closes either
        elif closer == "-->" or text[position].isspace() or "\n" not in text[position:end]:
            position = end + len(closer)
            parts += [text[done : match.start()], _blank(text[match.start() : position])]
            done = position
    return "".join([*parts, text[done:]])


def links_in(text: str) -> Iterator[str]:
    """Targets of wiki-links and of Markdown links to other notes, with any `#anchor`."""
    if "[" not in text:
        return
    text = _CODE.sub("", text)
    for match in _WIKI_LINK.finditer(text):
        yield match[1].strip()
    for target in link_targets(text):
        if ":" not in target and target.partition("#")[0].lower().endswith((".md", ".markdown")):
            yield unquote(target if target.startswith(("/", "../", "./")) else f"./{target}")


def link_targets(text: str) -> list[str]:
    """Where the Markdown links in `text` lead, as written."""
    return [match[2] or match[3] for match in _LINK.finditer(text)]


def tags_in(text: str) -> list[str]:
    """Obsidian's `#tags`, in lower case."""
    found = _TAG.findall(_LINK.sub("", _CODE.sub("", text))) if "#" in text else []
    return [tag for tag in map(str.casefold, found) if not _COLOUR.fullmatch(tag)]


def plain(text: str) -> str:
    """What a reader sees: markup would only use up the model's window."""
    text = _WIKI_LINK.sub(lambda m: f"{m[2]} ({m[1]})" if m[2] else m[1], text)
    text = _HTML.sub(" ", _LINK.sub(r"\1", text))
    text = _DECORATION.sub(lambda m: f"{m[1]}:" if m[1] else " ", text)
    return " ".join(_ESCAPE.sub(r"\1", text).split())


def _blank(comment: str) -> str:
    return "\n".join(HIDDEN * len(line) for line in comment.split("\n"))
