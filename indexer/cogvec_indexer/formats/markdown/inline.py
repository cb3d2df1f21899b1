"""Inline Markdown: comments, links, tags, and the words under the markup."""

import re
from collections.abc import Iterable, Iterator, Mapping, Set
from urllib.parse import unquote

from cogvec_indexer.formats.markdown.comments import CODE_SPAN, find_comments
from cogvec_indexer.patterns import regex

HIDDEN = "\x00"  # stands in for each character of a comment, so that offsets still hold

_CODE = regex(CODE_SPAN)
_WIKI_LINK = regex(r"!?\[\[([^\[\]|\n]{1,300}?)(?:\\?\|([^\[\]\n]{0,300}))?\]\]")
_TITLE = r"""(?:[ \t]+(?:"[^"\n]{0,300}"|'[^'\n]{0,300}'|\([^()\n]{0,300}\)))?[ \t]*"""
_LINK = regex(
    r"!?\[([^\[\]\n]{0,500})\]"
    r"""\((?:<([^<>\n]{1,500})>|((?:[^\s()]|\([^\s()]{0,99}\)){1,2000}+))"""
    rf"{_TITLE}\)"
)
_DEFINITION = regex(
    rf"^ {{0,3}}\[(?!\^)[^\[\]\n]{{1,200}}\]:[ \t]*(?:<([^<>\n]{{1,500}})>|(\S{{1,500}})){_TITLE}$",
    re.MULTILINE,
)
_REFERENCE = regex(r"!?(?<!\[)\[([^\[\]\n]{1,500})\](?:\[([^\[\]\n]{0,200})\])?(?![(:\]])")
# A path with the suffix of a note, or with none.
_NOTE_PATH = regex(
    r"(?i)[^:?\[\]{}$'\"]*(?:\.(?:md|markdown|mdx|mdc|qmd|rst|adoc|org|ipynb)|(?<![^/])[^:?\[\]{}$'\"/.]+"
    r"(?:\.\d[^/.]*)*/?)"
)
_TAG_PROPERTY = regex(r"^[ \t]*(?:[-*] )?tags:: (.*)", re.IGNORECASE | re.MULTILINE)
_PAGE_TAG = regex(r"(?<![^\s(])#\[\[([^\[\]\n]{1,80})\]\]")
_LISTED_NAME = regex(r'#?\[\[([^\[\]]+)\]\]|"([^"]+)"|#([^\s,]+)|([^\s,，][^,，]*)')
_TAG = regex(r"(?<![^\s(])#((?=[\w/-]{0,80}[^\W\d])\w[\w/-]{0,80})")
_HASH_WORD = regex(r"#[\w`\[!]")
_COLOUR = regex(r"(?=.*\d)(?:[0-9a-f]{3}){1,2}")
_HTML = regex(
    r"</?(?:a|b|br|code|del|details|div|em|font|i|img|kbd|li|ol|p|s|span|strike|strong|sub|summary"
    r"|sup|table|tbody|td|th|thead|tr|ul)(?:\s[^<>]{0,500})?/?>"
)
_ESCAPE = regex(r"\\([!-/:-@\[-`{-~])")
_DECORATION = regex(r"\*\*+|~~|`+|^[ \t]*>[> ]*(?:\[!(\w+)\][+-]?)?|[-=|:][-=|: ]{3,}", re.M)
_MAY_BE_DECORATED = regex(r"[*~`>=|:-](?:(?<=[*~`>])|[-=|: ]{3})")  # far quicker to seek
_STRIKE_MARK = regex(rf"(?=[`~])(?:{CODE_SPAN}|(?<![~\\])(?P<mark>~~+))")
# HTML's strikes, and a `~~` that opens a word and is closed only where a later paragraph ends.
# `<s>` keeps to its paragraph, since prose about language models uses it as a word.
_WIDE_STRIKE = regex(
    rf"(?=[`<~])(?:{CODE_SPAN}|(?P<struck>"
    r"<(?P<tag>del|strike)(?:\s[^<>]{0,200})?>(?:[^<]++|<(?!/?(?P=tag)\b))*+</(?P=tag)>"
    r"|<s(?:\s[^<>]{0,200})?>(?:[^<\n]++|\n(?![ \t]*\n)|<(?!/?s\b))*+</s>"
    r"|(?<![~\\\w])~~(?=[^\s\d~])(?:[^~]++|~(?!~))*+(?<!\s)~~(?=[ \t.]*$)))",
    re.IGNORECASE | re.MULTILINE,
)
_NEW_BLOCK = regex(r"[ \t>]*(?:(?:[-*+]|\d{1,9}[.)]|#{1,6})[ \t]|\|)")
_RUN = regex(f"{HIDDEN}+")
_SIMPLE = regex(r"~~[^~]{1,500}~~")
_MARGIN = regex(r"[ \t>]*")
_PART = regex(r"\S.{0,399}(?<!\s)")


def hide_comments(text: str) -> str:
    """Overwrite HTML and Obsidian comments, outside code spans, with `HIDDEN`."""
    return blank(text, find_comments(text).spans)


def without_comments(text: str) -> str:
    """The same text with its comments taken out. It keeps its number of lines."""
    return hide_comments(text).replace(HIDDEN, "")


def blank(text: str, spans: Iterable[tuple[int, int]]) -> str:
    """Overwrite the characters between each pair of offsets with `HIDDEN`, but for line ends."""
    parts, done = [], 0
    for start, end in spans:
        hidden = (HIDDEN * len(line) for line in text[max(start, done) : end].split("\n"))
        parts += [text[done:start], "\n".join(hidden)]
        done = end
    return "".join([*parts, text[done:]])


def links_in(text: str) -> Iterator[str]:
    """Targets of wiki-links and of Markdown links to other notes, with any `#anchor`."""
    if "[[" not in text and "](" not in text and "]:" not in text:
        return
    text = _without_code(text)
    for match in _WIKI_LINK.finditer(text) if "[[" in text else ():
        yield match[1].strip()
    # A reference link counts where it is defined, since only that line names its target.
    defined = [match[1] or match[2] for match in _DEFINITION.finditer(text)] if "]:" in text else []
    for target in (*link_targets(text), *defined):
        path = target.partition("#")[0]
        if ":" not in path and (path.lower().endswith(".md") or _NOTE_PATH.fullmatch(path)):
            yield unquote(target if target.startswith(("/", "../", "./")) else f"./{target}")


def written_links(line: str, defined: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each link on a line as it is written, with its target. `defined` is `link_definitions`."""
    if "[" in line:
        yield from ((match[0], match[1].strip()) for match in _WIKI_LINK.finditer(line))
        yield from ((match[0], match[2] or match[3]) for match in _LINK.finditer(line))
        yield from ((match[0], match[1] or match[2]) for match in _DEFINITION.finditer(line))
        for match in _REFERENCE.finditer(line) if defined else ():
            if target := defined.get((match[2] or match[1]).casefold()):
                yield match[0], target


def link_definitions(text: str) -> dict[str, str]:
    """The target of each reference link's label, in lower case."""
    found = (
        (m[0].partition("]")[0].lstrip(" ["), m[1] or m[2]) for m in _DEFINITION.finditer(text)
    )
    return {label.casefold(): target for label, target in found}


def link_targets(text: str) -> list[str]:
    """Where the Markdown links in `text` lead, as written."""
    return [match[2] or match[3] for match in _LINK.finditer(text)] if "](" in text else []


def tags_in(text: str) -> list[str]:
    """Obsidian's `#tags`, and Logseq's `#[[tags]]` and `tags::`, in lower case."""
    found = _TAG.findall(_LINK.sub("", _without_code(text))) if _HASH_WORD.search(text) else []
    if "#[[" in text or ":: " in text:
        text = _without_code(text)
        found += _PAGE_TAG.findall(text)
        found += [tag for listed in _TAG_PROPERTY.findall(text) for tag in listed_names(listed)]
    return [tag for tag in map(str.casefold, found) if not _COLOUR.fullmatch(tag)]


def listed_names(value: str) -> list[str]:
    """The names in a property such as `a b, [[c, d]] #e`."""
    return ["".join(match).strip()[:200] for match in _LISTED_NAME.findall(value[:2_000])]


def plain(text: str) -> str:
    """What a reader sees: markup would only use up the model's window."""
    if "[[" in text:
        text = _WIKI_LINK.sub(lambda m: f"{m[2]} ({m[1]})" if m[2] else m[1], text)
    text = _HTML.sub(" ", _LINK.sub(r"\1", text) if "](" in text else text)
    if _MAY_BE_DECORATED.search(text):
        text = _DECORATION.sub(lambda m: f"{m[1]}:" if m[1] else " ", text)
    return " ".join((_ESCAPE.sub(r"\1", text) if "\\" in text else text).split())


def hide_struck(lines: list[str], code: Set[int] = frozenset()) -> list[str]:
    """The lines, with what is struck out overwritten by `HIDDEN`."""
    hidden = list(lines)
    if not _may_be_struck("\n".join(lines)):
        return hidden
    for start, end in _paragraphs(lines, code):
        hidden[start:end] = blank(text := "\n".join(lines[start:end]), _spans(text)).split("\n")
    prose = "\n".join(" " * len(line) if n in code else line for n, line in enumerate(hidden))
    return blank("\n".join(hidden), _wide_spans(prose)).split("\n")


def without_struck(text: str) -> str:
    """A title or a value, without what is struck out."""
    if not _may_be_struck(text):
        return text
    text = blank(text, _spans(text))
    return blank(text, _wide_spans(text)).replace(HIDDEN, "").strip()


def struck_by_line(masked: str, standing: str) -> str:
    """`masked` without its comments, and with each strike opened and closed on one line.

    `standing` is the same text from `hide_struck`. A reader of single lines, or of a part of a
    long line, can then tell what is struck out.
    """
    if masked == standing:
        return masked.replace(HIDDEN, "")
    parts, done = [], 0
    for run in _RUN.finditer(standing):
        struck = masked[run.start() : run.end()].replace(HIDDEN, "")
        parts += [masked[done : run.start()], _closed(struck)]
        done = run.end()
    return "".join([*parts, masked[done:]]).replace(HIDDEN, "")


def _without_code(text: str) -> str:
    return _CODE.sub("", text) if "`" in text else text


def _may_be_struck(text: str) -> bool:
    return "~~" in text or any(tag in text for tag in ("</s", "</S", "</del", "</DEL", "</Del"))


def _wide_spans(text: str) -> Iterator[tuple[int, int]]:
    return (match.span() for match in _WIDE_STRIKE.finditer(text) if match["struck"])


def _closed(struck: str) -> str:
    if _SIMPLE.fullmatch(struck):
        return struck
    words = _MARGIN.sub("", struck, count=1)
    parts = _PART.findall(words.replace("~", ""))
    return struck.removesuffix(words) + " ".join(f"~~{part}~~" for part in parts)


def _paragraphs(lines: list[str], code: Set[int]) -> Iterator[tuple[int, int]]:
    """Each from its first line that has a mark."""
    end = 0
    for start, line in enumerate(lines):
        if start < end or "~~" not in line or start in code:
            continue
        end = start + 1
        while end < len(lines) and lines[end].strip(" \t>") and not line.startswith("#"):
            if end in code or _NEW_BLOCK.match(lines[end]):
                break
            end += 1
        yield start, end


def _spans(text: str) -> Iterator[tuple[int, int]]:
    opened = None
    for match in _STRIKE_MARK.finditer(text):
        start, end = match.span()
        if not match["mark"]:
            continue
        starts_word = text[start - 1 : start].isspace() and text[end : end + 1].isalnum()
        if opened is None:
            opened = start
        elif starts_word and "\n" in text[opened:start]:
            opened = start  # the earlier mark meant "about", as in `~~5 minutes`
        else:
            yield opened, end
            opened = start + 2 if end - start >= 4 else None  # `~~one~~~~two~~`
