"""What a file's place in a Cog vault says about it: domain, tier, and whether it is generated."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from cogvec_indexer.formats.markdown.frontmatter import read_header
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import split_lines

MANIFEST = "domains.yml"
MAX_MANIFEST_CHARS = 262_144

_TAB_WIDTHS = (2, 4, 8)
_INVISIBLE = regex("[\u200b\u2060\ufeff]")
_ODD_SPACE = regex("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_CURLY_QUOTES = "\u2018\u2019\u201c\u201d"
_FENCE = regex(r"\s*(?:`{3,}|~{3,})[\w .-]*")

_OPENING_CHARS = 4_000
_FILE_TABLE = regex(r"^\|\s*File\s*\|.*\bSummary\s*\|", re.IGNORECASE | re.MULTILINE)
# Not "generated with doctoc" or "generated TOC", which speak of a part of a hand-written page.
_NOTICE = regex(
    r"<!--\s*(?:auto[- ]?)?generated"
    r"(?:\s*(?:[.,;\u2013\u2014]|- |-->)| (?:from|on|index|file)\b| by\b.*(?:housekeeping|\bcog))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Domain:
    """An area of the vault, as `domains.yml` declares it."""

    id: str
    path: str
    triggers: tuple[str, ...] = ()


def read_domains(text: str) -> tuple[Domain, ...]:
    """The domains of a manifest, deepest first. Raises ValueError if it is broken."""
    if len(text) > MAX_MANIFEST_CHARS:
        raise ValueError(f"it is over {MAX_MANIFEST_CHARS:,} characters")
    listed = _mapping(_load(_as_typed(text)) or {"domains": []}).get("domains")
    if not isinstance(listed, list) and listed != "":
        raise ValueError("expected a list under `domains:`")
    domains, size = [], 0
    for item in listed or []:
        domains.append(domain := _domain(_mapping(item)))
        size += len(item) + len(domain.id + domain.path) + sum(map(len, domain.triggers))
        if size > 2 * MAX_MANIFEST_CHARS:  # YAML aliases can make gigabytes of a few lines
            raise ValueError(f"it expands to over {2 * MAX_MANIFEST_CHARS:,} characters")
    return tuple(sorted(domains, key=lambda domain: -len(domain.path)))


def domain_of(path: str, domains: tuple[Domain, ...]) -> str:
    """The declared domain that holds `path`, else its top folder. Archiving does not change it."""
    folders = [name for name in path.casefold().split("/")[:-1] if name not in ("glacier", "..")]
    place = "/".join(folders) + "/"
    for domain in domains:
        if place.startswith((f"{domain.path}/", f"{domain.id}/")):
            return domain.id
    return folders[0] if folders else ""


def tier_of(path: str) -> str:
    """A note's tier: hot, warm or glacier."""
    *folders, name = path.casefold().split("/")
    return "glacier" if "glacier" in folders else "hot" if name == "hot-memory.md" else "warm"


def is_generated(path: str, text: str) -> bool:
    """Whether this is one of Cog's indexes, which only repeat other notes. It must say so."""
    place = PurePosixPath(path)
    name = place.name.casefold()
    if name not in ("index.md", "link-index.md"):
        return False
    opening = text[:_OPENING_CHARS]
    # Any site has an `index.md`, and a tool may well have generated one that is worth reading.
    has_cogs_name = name != "index.md" or place.stem == "INDEX" or tier_of(path) == "glacier"
    if not (has_cogs_name or _FILE_TABLE.search(opening)):
        return False
    return not text.strip() or _opens_with_notice(split_lines(opening))


def _opens_with_notice(lines: list[str]) -> bool:
    """Whether a comment says that it is generated, below nothing but its header and title."""
    has_title = False
    for line in filter(None, map(str.strip, lines[read_header(lines).length :])):
        if _NOTICE.match(line):
            return True
        if line.startswith("#") and not has_title:
            has_title = True
        elif not line.startswith("<!--"):
            break
    return False


def _as_typed(text: str) -> str:
    """YAML without what copying it from a page or a chat adds. Line numbers stay true."""
    lines = split_lines(_ODD_SPACE.sub(" ", _INVISIBLE.sub("", text)))
    fences = [n for n, line in enumerate(lines) if _FENCE.fullmatch(line.rstrip())]
    kept = range(len(lines))
    for start, stop in zip(fences[::2], fences[1::2], strict=False):
        if any(line.lstrip().casefold().startswith("domains") for line in lines[start:stop]):
            kept = range(start, stop)
    dropped = set(fences)
    return "\n".join(line if n in kept and n not in dropped else "" for n, line in enumerate(lines))


def _load(text: str) -> object:
    """YAML forbids tabs, and only the indentation around them tells how wide they were meant."""
    from cogvec_indexer import plain_yaml

    causes = []
    for spaced in dict.fromkeys(text.expandtabs(width) for width in _TAB_WIDTHS):
        try:
            return plain_yaml.load(spaced)
        except (plain_yaml.YAMLError, RecursionError, OverflowError) as error:
            mark = getattr(error, "problem_mark", None)
            cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error)
            causes.append(" ".join(cause.split()))
    raise ValueError(causes[0])


def _mapping(value: object) -> dict[str, object]:
    return {key.casefold(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _domain(item: dict[str, object]) -> Domain:
    name, path, triggers = item.get("id"), item.get("path") or item.get("id"), item.get("triggers")
    if not (name and isinstance(name, str) and isinstance(path, str)):
        raise ValueError("each domain needs an `id`")
    if not isinstance(triggers, list):
        triggers = triggers.split(",") if isinstance(triggers, str) else []
    phrases = (_unquoted(word) for word in triggers if isinstance(word, str))
    folder = PurePosixPath(_unquoted(path).replace("\\", "/")).as_posix().strip("/")
    return Domain(_unquoted(name).casefold(), folder.casefold(), tuple(filter(None, phrases)))


def _unquoted(value: str) -> str:
    return value.strip().strip(_CURLY_QUOTES)
