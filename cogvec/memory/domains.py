"""The domains that an entry can go to, and choosing one."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np

from cogvec.core import Core
from cogvec.editing import spelled
from cogvec.memory.formats import format_of
from cogvec.memory.wording import refuse_secrets
from cogvec.recall.hits import WEAK
from cogvec.recall.request import Request
from cogvec.recall.search import search
from cogvec_indexer import layout
from cogvec_indexer.chunk import PASSAGE
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.vectors import Floats

SYSTEM = "cog-meta"

_COG_NOTES = ("observations.md", "action-items.md", "hot-memory.md")
_NAME = re.compile(r"[^\W_](?:[\w .-]{0,48}\w)?")
_UNINDEXED = ("glacier", "node_modules", "site-packages")
_NEIGHBOURS = 2
_TRIGGER_WORTH = 0.35  # in cosine: one trigger outweighs all but a very close entry
_HIT_WORTH = 0.05  # recall also sees shared words, which a cosine may miss
_FAINT = 0.25
# What Cog's two common domains are about, for an entry that is like nothing in the vault yet.
_SUBJECTS = {
    "personal": "family child friend birthday health doctor food exercise house repairs car "
    "holiday rent hobby pet",
    "work": "meeting sprint roadmap customer contract colleague code bug tests git release server "
    "API database deploy cloud",
}


@dataclass(frozen=True)
class Domain(layout.Domain):
    """A domain to write to. The one without an id is the vault's own folder."""

    def note(self, root: Path, kind: str) -> str:
        """The path of its note for entries of one kind."""
        observations = "self-observations" if self.id == SYSTEM else "observations"
        return self.place(root, f"{'action-items' if kind == 'task' else observations}.md")

    def place(self, root: Path, name: str) -> str:
        """The path of a file in its folder, in the letter case that the disk already has."""
        return spelled(root, PurePosixPath(self.path, name).as_posix())


def checked_name(name: str) -> str:
    """A domain's name, which must also do as the name of its folder."""
    refuse_secrets(name[:1_000])
    parts = name.strip().replace("\\", "/").rstrip("/").casefold().split("/")
    if len(parts) > 3 or not all(_NAME.fullmatch(p) and p not in _UNINDEXED for p in parts):
        raise CogvecError(f"{name[:60]!r} cannot be a domain. Use a name like work or work/acme.")
    return "/".join(parts)


def known_domains(core: Core) -> list[Domain]:
    """Those in `domains.yml`, and the folders that hold Cog's notes. Needs a refreshed index."""
    listing = core.indexer.listing
    found = {domain.path: Domain(**vars(domain)) for domain in listing.domains}
    any_folder_counts = not found and format_of(core.root) == "v2"
    for path in sorted(listing.digests):
        *folders, name = path.casefold().split("/")
        is_domain = name in _COG_NOTES or (any_folder_counts and len(folders) == 1)
        if folders and is_domain and not {"glacier", "..", "threads"} & set(folders):
            found.setdefault(folder := "/".join(folders), Domain(folder, folder))
    if any(path.casefold() in _COG_NOTES[:2] for path in listing.digests):
        found[""] = Domain("", "")
    return list(found.values())


def domains_named(core: Core, name: str | None) -> list[Domain]:
    """The domains that a name may mean: all if there is none, and a new one if it is unknown."""
    known = known_domains(core)
    if name is None:
        return known or [Domain("", "")]
    wanted, known = name.strip().rstrip("/").casefold(), [d for d in known if d.id]
    found = (
        [domain for domain in known if domain.id == wanted]
        or [domain for domain in known if domain.path == wanted]
        or [d for d in known if d.path.startswith(f"{wanted}/") or d.path.endswith(f"/{wanted}")]
    )
    if found:
        return found
    new = Domain(wanted := checked_name(name), wanted)
    nearest = difflib.get_close_matches(wanted, [domain.id for domain in known], 1, 0.8)
    if nearest and not (core.root / new.place(core.root, "")).is_dir():
        raise CogvecError(
            f"Unknown domain {name!r}. Did you mean {nearest[0]!r}? "
            "To start a new one by this name, create its folder."
        )
    return [new]


def route(core: Core, domains: list[Domain], text: str, vector: Floats | None) -> Domain:
    """The domain whose triggers `text` holds, and whose notes it is most like."""
    if len(domains) == 1:
        return domains[0]
    scores = {domain: _TRIGGER_WORTH * _triggers_in(text, domain) for domain in domains}
    matched = [hit.path for hit in search(core, Request(text, 3)) if hit.confidence >= WEAK]
    for domain in domains:
        if domain.id == SYSTEM:  # its triggers, such as "memory", are common words
            scores[domain] /= 4
        scores[domain] += _HIT_WORTH * sum(holder_of(path, domains) is domain for path in matched)
        if vector is not None:
            scores[domain] += _likeness(core, domain, domains, vector)
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= _FAINT:
        return best
    likely = _likelier_folder(core, vector)
    groups = (
        [d for d in domains if name in (d.id, d.path.partition("/")[0])]
        for name in (likely, "personal", "")
    )
    return max(next(filter(None, groups), domains), key=scores.__getitem__)


def _likelier_folder(core: Core, vector: Floats | None) -> str:
    """Whether an entry sounds like work or like private life."""
    if vector is None:
        return "personal"
    embed = core.indexer.model.embed_passages
    return max(_SUBJECTS, key=lambda name: _closeness(embed(_SUBJECTS[name].split()), vector))


def _closeness(vectors: Floats, vector: Floats) -> float:
    return float(np.sort(vectors @ vector)[-_NEIGHBOURS:].mean())


def holder_of(path: str, domains: list[Domain]) -> Domain | None:
    """The innermost domain that holds a note, or held it before it was archived."""
    place = path.casefold().replace("glacier/", "")
    holders = (
        domain for domain in domains if not domain.path or place.startswith(f"{domain.path}/")
    )
    return max(holders, key=lambda domain: len(domain.path), default=None)


def _names(domain: Domain) -> list[str]:
    names = [*domain.id.split("/"), *map(str.casefold, domain.triggers)]
    return list(dict.fromkeys(filter(None, names)))


def _triggers_in(text: str, domain: Domain) -> int:
    """Whole words only, where the script has any."""
    folded = text.casefold()
    patterns = (rf"(?<![a-z0-9]){re.escape(name)}s?(?![a-z0-9])" for name in _names(domain))
    return sum(bool(re.search(pattern, folded)) for pattern in patterns)


def _likeness(core: Core, domain: Domain, domains: list[Domain], vector: Floats) -> float:
    """Its names count as one more passage, so that an empty domain has a chance."""
    indexer = core.indexer
    named = indexer.model.embed_passages([", ".join(_names(domain)) or "notes"])
    with indexer.lock:
        catalog = indexer.catalog
        inside = np.zeros(len(catalog), bool)
        for path, rows in catalog.notes.items():
            if holder_of(path, domains) is domain:
                inside[rows.start : rows.stop] = True
        nearest = catalog.vectors.search(vector, _NEIGHBOURS, inside & catalog.at(PASSAGE))
        return _closeness(np.concatenate([catalog.vectors.get(nearest), named]), vector)
