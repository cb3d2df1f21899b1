"""The header of a note: Cog's L0 comment and YAML or TOML frontmatter, in either order."""

import json
import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import dropwhile, islice, takewhile

from cogvec_indexer.formats.markdown.conflicts import find_conflicts, marker_lines
from cogvec_indexer.formats.markdown.inline import without_comments, without_struck
from cogvec_indexer.patterns import regex

MAX_FRONTMATTER_CHARS = 65_536
NO = r"(?:false|no|off|never|0)\b"  # how a value that switches something off begins
_MAX_VALUES = 100
MAX_BRACKETS = 20
_MAX_EXPANDED_CHARS = 4 * MAX_FRONTMATTER_CHARS

_L0 = regex(r"\s*<!--\s*L0\s*:((?:(?!-->).)*)-->(?:\s*<!--.*-->|\s*%%.*%%)?\s*", re.I)
NULLS = ("~", "null", "Null", "NULL")
_PLACEHOLDER = "null|nil|none|none yet|not yet|nothing|false|no|off|n/?a|0|tb[acd]|to ?do|unknown"
_NOTHING = regex(rf"[\W_]*+(?:(?:{_PLACEHOLDER})[\W_]*)?", re.IGNORECASE)
_YAML_COMMENT = regex(r"""(?:^|(?<=[\s\[,]))("(?:[^"\\]|\\.)*"|'[^']*')|(?:^|\s)#.*""")
_TOML_PAIR = regex(r"""\s*["']?([\w.-]{1,60})["']?\s*=\s*(.*)""")
_TOML_TABLES = ("taxonomies", "params", "extra", "cogvec")  # where Zola and Hugo keep a page's keys
_ALIASES = ("aliases", "alias")
_ITEM = regex(r""""[^"]*"|'[^']*'|[^,\s][^,]*""")
_PAIR = regex(r"([^\W\d][\w .-]{0,60}):(?:\s+(.*))?")


@dataclass
class Header:
    """A note's frontmatter. Keys are in lower case, and every value is a list of strings."""

    values: dict[str, list[str]] = field(default_factory=dict)
    length: int = 0  # lines before the body
    problem: str | None = None
    extent: int = 0  # lines that may be frontmatter, even if they are read as text
    l0: str = ""  # from a comment above the frontmatter
    whole: set[str] = field(default_factory=set)  # keys whose values are not to be split further
    names: list[str] = field(default_factory=list)  # aliases that no such key states
    is_toml: bool = False

    @property
    def aliases(self) -> list[str]:
        """The note's other names."""
        return [*self.names, *(alias for key in _ALIASES for alias in self.values.get(key, []))]

    @property
    def tags(self) -> list[str]:
        """In lower case. One of several words counts as each of them too."""
        stated = [
            (key, tag.casefold()) for key in ("tags", "tag") for tag in self.values.get(key, [])
        ]
        words = [word for _, tag in stated for word in re.findall(r"[^\s,;#]+", tag)]
        return words + [tag for key, tag in stated if key in self.whole and " " in tag]

    @property
    def is_superseded(self) -> bool:
        """Whether it names a successor, or has a status that says as much."""
        successors = self.values.get("superseded_by", []) + self.values.get("superseded-by", [])
        has_status = self.first("status").casefold().startswith(("superseded", "deprecated"))
        return has_status or not all(map(_NOTHING.fullmatch, successors))

    def first(self, *keys: str) -> str:
        """The first value of the first of `keys` that has one."""
        return next((self.values[key][0] for key in keys if self.values.get(key)), "")


def stated_summary(line: str) -> str | None:
    """The text of an `<!-- L0: … -->` line."""
    match = _L0.fullmatch(line) if len(line) < 2_000 else None
    return without_struck(without_comments(match[1])).strip() if match else None


def read_header(lines: list[str]) -> Header:
    """Read what precedes the body. Broken YAML is read line by line, and reported."""
    lines = _without_markers(lines)
    start, l0 = _preamble(lines)
    header = _frontmatter(lines, start)
    header.l0 = l0
    return header


def visible_header(lines: list[str], header: Header | None = None) -> list[str]:
    """The lines before the body, without comments of any kind, struck text or conflict markers."""
    written = _without_markers(lines)[: (header or read_header(lines)).length]
    shown = without_comments("\n".join(written)).split("\n") if written else []
    return [without_struck(_uncommented(line)) for line in shown]


def _without_markers(lines: list[str]) -> list[str]:
    markers = marker_lines(lines, find_conflicts(lines))
    return ["" if n in markers else line for n, line in enumerate(lines)] if markers else lines


def _preamble(lines: list[str]) -> tuple[int, str]:
    """How many lines at the top are blank or comments, and the summary among them."""
    l0, closer = "", ""
    for number, written in enumerate(lines):
        line = written.strip()
        if not closer and (summary := stated_summary(line)) is not None:
            l0 = l0 or summary
            continue
        while line:
            if closer:
                _, found, line = line.partition(closer)
                closer, line = "" if found else closer, line.lstrip()
            elif line.startswith(("<!--", "%%")) and len(written) < 10_000:
                closer, line = "%%" if line[0] == "%" else "-->", line[2:]
            else:
                return number, l0
    return len(lines), l0


def _frontmatter(lines: list[str], start: int) -> Header:
    if start < len(lines) and lines[start].strip() == "+++":
        return _toml(lines, start)
    if start == len(lines) or lines[start].strip() != "---":
        return Header()
    closers = ("---", "...", lines[start].rstrip())
    end = next((n for n in range(start + 1, len(lines)) if lines[n].rstrip() in closers), None)
    written = lines[start + 1 : end]
    block = without_comments("\n".join(written)).split("\n")
    if not _opens_with_key(written) and not _opens_with_key(block):
        return Header()  # a horizontal rule
    if end is None:
        # What follows the first gap is the body, which may hold what no card should quote.
        run = takewhile(str.strip, dropwhile(lambda line: not line.strip(), block))
        values = _by_line(list(islice(run, _MAX_VALUES)))
        return Header(values, 0, "frontmatter has no closing ---", len(lines))
    if sum(map(len, block)) > MAX_FRONTMATTER_CHARS:
        problem = f"frontmatter is over {MAX_FRONTMATTER_CHARS:,} characters; read as text"
        return Header(_by_line(block[:_MAX_VALUES]), 0, problem, end + 1)
    from cogvec_indexer import plain_yaml

    try:
        loaded = plain_yaml.load("\n".join(map(_quote_summary, block)))
        return Header(_yaml_values(loaded, block), end + 1, extent=end + 1)
    except (plain_yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {start + 2 + mark.line}" if mark else ""
        cause = "nested too deeply" if isinstance(error, RecursionError) else error
        # It may be prose between two rules, so it stays in the body.
        problem = f"broken frontmatter{where}: {getattr(error, 'problem', None) or cause}"
        return Header(_by_line(block), end + 1 if _is_yaml_like(block) else 0, problem, end + 1)


def _toml(lines: list[str], start: int) -> Header:
    end = next((n for n in range(start + 1, len(lines)) if lines[n].strip() == "+++"), None)
    written = lines[start + 1 : end]
    if any(map(str.strip, written)) and not any(map(_TOML_PAIR.match, written[:_MAX_VALUES])):
        return Header()  # some other use of the signs
    block, length = without_comments("\n".join(written)), 0 if end is None else end + 1
    try:
        if end is None:
            raise ValueError("it has no closing +++")
        if len(block) > MAX_FRONTMATTER_CHARS:
            length = 0
            raise ValueError(f"it is over {MAX_FRONTMATTER_CHARS:,} characters")
        if re.search(rf"(?m)^(?:[^.=\n]*+\.){{{MAX_BRACKETS}}}[^=\n]*+(?:=|(?<=\])$)", block):
            raise RecursionError  # the parser's time grows with the square of a key's parts
        header = Header(_by_toml(block), length, extent=length)
    except (ValueError, RecursionError) as error:
        cause = "nested too deeply" if isinstance(error, RecursionError) else error
        run = takewhile(str.strip, block.split("\n")[:_MAX_VALUES])
        values = _by_line([f"{m[1]}: {m[2]}" for m in map(_TOML_PAIR.fullmatch, run) if m])
        extent = len(lines) if end is None else end + 1
        header = Header(values, length, f"broken frontmatter: {cause}", extent)
    header.is_toml, header.whole = True, {"tags"}
    return header


def _by_toml(block: str) -> dict[str, list[str]]:
    values = {
        key.casefold(): _strings(list(map(_as_text, item if isinstance(item, list) else [item])))
        for key, item in _flattened(tomllib.loads(block))
    }
    for key, listed in list(values.items()):
        table, _, inner = key.partition(".")
        if inner and table in _TOML_TABLES:
            values[inner] = values.get(inner, []) + listed
    return values


def _as_text(value: object) -> object:
    """A TOML value as YAML would have given it."""
    if isinstance(value, bool):
        return str(value).lower()
    return value if isinstance(value, list | dict) else str(value)


def _opens_with_key(block: list[str]) -> bool:
    opening = next((line for line in block if line.strip() and not line.startswith("#")), "")
    return bool(re.match(r"""\s{0,3}["']?[^\s:][^:]{0,60}:""", opening))


def _yaml_values(loaded: object, block: list[str]) -> dict[str, list[str]]:
    if not isinstance(loaded, dict):
        raise ValueError("expected `key: value` lines")
    values, size = {}, 0
    for key, value in _flattened(loaded):
        if key.casefold() in _ALIASES and isinstance(value, str):
            value = _aliases(value, block)
        values[key.casefold()] = texts = _strings(value)
        size += len(key) + sum(len(key) + len(text) for text in texts)
        if size > _MAX_EXPANDED_CHARS:  # YAML aliases can make gigabytes of a few lines
            raise ValueError(f"it expands to over {_MAX_EXPANDED_CHARS:,} characters")
    return values


def _aliases(value: str, block: list[str]) -> list[str]:
    """`a, b` is two names. In quotes it may be one, too."""
    is_quoted = "," in value and any(f"{q}{value}{q}" in line for line in block for q in "\"'")
    return [value] * is_quoted + value.split(",")


def _flattened(loaded: dict[str, object]) -> Iterator[tuple[str, object]]:
    for key, value in loaded.items():
        yield key, value
        if isinstance(value, dict):
            yield from ((f"{key}.{inner}", value[inner]) for inner in islice(value, _MAX_VALUES))


def _quote_summary(line: str) -> str:
    """Cog writes `l0:` values unquoted, colons and all."""
    match = re.fullmatch(r"""(l0):\s+([^\s"'>|].*)""", line, re.IGNORECASE)
    if match and re.search(r": | #|^[\[{*&!@`%]|:$", match[2]):
        return f"l0: {json.dumps(match[2].strip(), ensure_ascii=False)}"
    return line


def _strings(value: object) -> list[str]:
    """A value, or the items of a list, as strings. Anything nested deeper is left out."""
    items = value[:_MAX_VALUES] if isinstance(value, list) else [value]
    texts = (without_struck(item)[:2_000].strip() for item in items if isinstance(item, str))
    return [text for text in texts if text]


def _by_line(block: list[str]) -> dict[str, list[str]]:
    values = {}
    for line in map(_uncommented, block):
        if (match := _PAIR.fullmatch(line.rstrip())) and (value := match[2]):
            is_list = value.startswith("[") or match[1].casefold() in _ALIASES
            items = _ITEM.findall(value.strip("[]")) if is_list else [value]
            texts = [item.strip(" \"'") for item in items if item.strip() not in NULLS]
            values[match[1].strip().casefold()] = _strings(texts)
    return values


def _uncommented(line: str) -> str:
    """A line of YAML without its `# comment`. To their authors, `#tags` and a summary are none."""
    if "#" not in line or _quote_summary(line) != line:
        return line
    if line.lower().startswith(("tag:", "tags:")):
        return line.partition(" # ")[0]
    return _YAML_COMMENT.sub(lambda match: match[1] or "", line[:4_000]).rstrip()


def _is_yaml_like(block: list[str]) -> bool:
    """With a gap, a `#` or a `-` is more likely a heading or a list between two rules."""
    margins = " \t" if any(not line.strip() for line in block) else " \t#-"
    lines = (line.rstrip() for line in block if line.strip() and line[0] not in margins)
    return all(_PAIR.fullmatch(line) or re.fullmatch(r"\w+:[^\s/]+", line) for line in lines)
