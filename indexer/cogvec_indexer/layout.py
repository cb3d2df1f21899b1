"""What a file's place in a Cog vault says about it: domain, tier, and whether it is generated."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

import yaml

from cogvec_indexer.frontmatter import PlainLoader

MANIFEST = "domains.yml"
MAX_MANIFEST_CHARS = 262_144
TIERS = ("hot", "warm", "glacier")

_INDEX_TABLE = re.compile(r"^\|\s*File\s*\|.*\bSummary\s*\|", re.IGNORECASE | re.MULTILINE)
_GENERATED = re.compile(r"<!--[^>]{0,80}generated", re.IGNORECASE)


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
    try:
        loaded = yaml.load(text, PlainLoader) or {"domains": []}
    except (yaml.YAMLError, RecursionError, OverflowError) as error:
        raise ValueError(" ".join(str(error).split())) from None
    listed = _mapping(loaded).get("domains")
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
    """Hot, warm or glacier."""
    *folders, name = path.casefold().split("/")
    return "glacier" if "glacier" in folders else "hot" if name == "hot-memory.md" else "warm"


def is_generated(path: str, text: str) -> bool:
    """Whether this is one of Cog's indexes, which only repeat other notes."""
    place = PurePosixPath(path.casefold())
    if place.name != "index.md":
        return place.name == "link-index.md"
    opening = text[:1_000]
    return place.parent.name == "glacier" or any(
        pattern.search(opening) for pattern in (_INDEX_TABLE, _GENERATED)
    )


def _mapping(value: object) -> dict[str, object]:
    return {key.casefold(): item for key, item in value.items()} if isinstance(value, dict) else {}


def _domain(item: dict[str, object]) -> Domain:
    name, path, triggers = item.get("id"), item.get("path") or item.get("id"), item.get("triggers")
    if not (name and isinstance(name, str) and isinstance(path, str)):
        raise ValueError("each domain needs an `id`")
    if not isinstance(triggers, list):
        triggers = triggers.split(",") if isinstance(triggers, str) else []
    phrases = tuple(word.strip() for word in triggers if isinstance(word, str) and word.strip())
    folder = PurePosixPath(path.replace("\\", "/")).as_posix().strip("/")
    return Domain(name.casefold(), folder.casefold(), phrases)
