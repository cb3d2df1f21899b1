"""The header of a note: Cog's L0 comment and YAML frontmatter, in either order."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import yaml

MAX_FRONTMATTER_CHARS = 65_536
NO = r"(?:false|no|off|never|0)\b"  # how a value that switches something off begins
_MAX_VALUES = 100
_MAX_BRACKETS = 20
_MAX_EXPANDED_CHARS = 4 * MAX_FRONTMATTER_CHARS

_L0 = re.compile(r"\s*<!--\s*L0\s*:(.*)-->\s*", re.IGNORECASE)
_PAIR = re.compile(r"([^\W\d][\w .-]{0,60}):(?:\s+(.*))?")


class PlainLoader(yaml.BaseLoader):
    """Builds no objects, and keeps `no`, `1.10` and dates as they were typed."""

    def fetch_flow_collection_start(self, TokenClass: type) -> None:
        """Each token costs the scanner a look at every bracket that is open."""
        if self.flow_level >= _MAX_BRACKETS:
            raise RecursionError("nested too deeply")
        super().fetch_flow_collection_start(TokenClass)

    def construct_scalar(self, node: yaml.ScalarNode) -> str:
        """An escape may give half of a surrogate pair, which no store would take."""
        text = str(super().construct_scalar(node))
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@dataclass
class Header:
    """Keys are in lower case, and every value is a list of strings."""

    values: dict[str, list[str]] = field(default_factory=dict)
    length: int = 0  # lines before the body
    problem: str | None = None

    @property
    def aliases(self) -> list[str]:
        """The note's other names."""
        listed = self.values.get("aliases", []) + self.values.get("alias", [])
        return [alias.strip() for value in listed for alias in value.split(",")]

    def first(self, *keys: str) -> str:
        """The first value of the first of `keys` that has one."""
        return next((self.values[key][0] for key in keys if self.values.get(key)), "")


def stated_summary(line: str) -> str | None:
    """The text of an `<!-- L0: … -->` line."""
    match = _L0.fullmatch(line) if len(line) < 2_000 else None
    return match[1].strip() if match else None


def read_header(lines: list[str]) -> Header:
    """Read what precedes the body. Broken YAML is read line by line, and reported."""
    start = 0
    while start < len(lines) and (not lines[start].strip() or stated_summary(lines[start])):
        start += 1
    if start == len(lines) or lines[start].rstrip() != "---":
        return Header()
    ends = (n for n in range(start + 1, len(lines)) if lines[n].rstrip() in ("---", "..."))
    end = next(ends, None)
    block = lines[start + 1 : end]
    opening = next((line for line in block if line.strip() and not line.startswith("#")), "")
    if not re.match(r"""["']?[^\s:][^:]{0,60}:""", opening):
        return Header()  # a horizontal rule
    if end is None:
        return Header(_by_line(block[:_MAX_VALUES]), 0, "frontmatter has no closing ---")
    if sum(map(len, block)) > MAX_FRONTMATTER_CHARS:
        problem = f"frontmatter is over {MAX_FRONTMATTER_CHARS:,} characters; read as text"
        return Header(_by_line(block[:_MAX_VALUES]), 0, problem)
    try:
        return Header(_by_yaml(block), end + 1)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {start + 2 + mark.line}" if mark else ""
        cause = "nested too deeply" if isinstance(error, RecursionError) else error
        # It may be prose between two rules, so it stays in the body.
        problem = f"broken frontmatter{where}: {getattr(error, 'problem', None) or cause}"
        return Header(_by_line(block), end + 1 if all(map(_is_yaml_like, block)) else 0, problem)


def _by_yaml(block: list[str]) -> dict[str, list[str]]:
    loaded = yaml.load("\n".join(map(_quote_summary, block)), PlainLoader)
    if not isinstance(loaded, dict):
        raise ValueError("expected `key: value` lines")
    values, size = {}, 0
    for key, value in _flattened(loaded):
        values[key.casefold()] = texts = _strings(value)
        size += len(key) + sum(len(key) + len(text) for text in texts)
        if size > _MAX_EXPANDED_CHARS:  # YAML aliases can make gigabytes of a few lines
            raise ValueError(f"it expands to over {_MAX_EXPANDED_CHARS:,} characters")
    return values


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
    """One level only."""
    items = value[:_MAX_VALUES] if isinstance(value, list) else [value]
    texts = (item[:2_000].strip() for item in items if isinstance(item, str))
    return [text for text in texts if text]


def _by_line(block: list[str]) -> dict[str, list[str]]:
    values = {}
    for line in block:
        if (match := _PAIR.fullmatch(line.rstrip())) and (value := match[2]):
            items = value.strip("[]").split(",") if value.startswith("[") else [value]
            values[match[1].strip().casefold()] = _strings([i.strip(" \"'") for i in items])
    return values


def _is_yaml_like(line: str) -> bool:
    return not line.strip() or line[0] in " \t" or bool(_PAIR.fullmatch(line.rstrip()))
