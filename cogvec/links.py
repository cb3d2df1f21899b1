"""The links between notes, resolved as Cog and Obsidian resolve them."""

import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import pyarrow.compute as pc

from cogvec_indexer.catalog import Catalog
from cogvec_indexer.chunk import CARD


@dataclass(frozen=True)
class Link:
    """A link in the passage that starts at `path:line`."""

    path: str
    line: int
    target: str
    """As written."""
    resolved: str | None
    """The note that it leads to. None if it is broken."""


@dataclass(frozen=True)
class Links:
    """A note's links, out and back."""

    path: str
    out: list[Link]
    back: list[Link]


class Names:
    """Every name that a note goes by: its path, each tail of that, and its aliases."""

    def __init__(self, paths: Iterable[str], aliases: Iterable[tuple[str, str]]) -> None:
        """`aliases` pairs each with its note."""
        self.paths = set(paths)
        self._paths = {_fold(path): path for path in sorted(self.paths, reverse=True)}
        self._short: dict[str, list[str]] = defaultdict(list)
        for name, path in self._paths.items():
            steps = name.split("/")
            for skipped in range(1, len(steps)):
                self._short["/".join(steps[skipped:])].append(path)
        self._aliases = {_fold(alias): path for alias, path in aliases}

    def resolve(self, target: str, source: str = "") -> str | None:
        """The note that `target` names, as seen from the note `source`."""
        name = target.partition("#")[0].strip().replace("\\", "/")
        if not name:
            return source or None
        from_root = posixpath.normpath(name.lstrip("/"))
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(source), name))
        for path in (beside, from_root) if name.startswith(".") else (from_root, beside):
            if found := path if path in self.paths else self._paths.get(_fold(path)):
                return found
        if named := self.candidates(from_root):
            return min(named, key=lambda p: (-len(posixpath.commonprefix([p, source])), len(p), p))
        return self._aliases.get(_fold(name))

    def candidates(self, name: str) -> list[str]:
        """The notes in subfolders that a short name could mean."""
        return [] if _fold(name) in self._paths else self._short.get(_fold(name), [])


def names_in(catalog: Catalog) -> Names:
    """The names of the indexed notes."""
    return catalog.derive(_names)


def _names(catalog: Catalog) -> Names:
    paths = catalog.table["path"].filter(catalog.at(CARD)).to_pylist()
    aliases = [(alias, path) for path, _, alias in _listed(catalog, "aliases")]
    return Names(paths, aliases)


class Graph:
    """All links, by the note they leave and the note they reach."""

    def __init__(self, catalog: Catalog) -> None:
        names = names_in(catalog)
        self.out: dict[str, list[Link]] = defaultdict(list)
        self.back: dict[str, list[Link]] = defaultdict(list)
        resolve = cache(names.resolve)
        for path, line, target in _listed(catalog, "links"):
            name = target.partition("#")[0]
            # Where a name leads depends on no more of its note than the folder.
            found = resolve(name, path[: path.rfind("/") + 1]) if name.strip() else path
            link = Link(path, line, target, found)
            if link.resolved or not _ATTACHMENT.search(target):
                self.out[path].append(link)
            if link.resolved and link.resolved != path:
                self.back[link.resolved].append(link)

    def neighbours(self, path: str) -> set[str]:
        """The notes one link away, in either direction."""
        linked = {link.resolved for link in self.out.get(path, []) if link.resolved}
        return (linked | {link.path for link in self.back.get(path, [])}) - {path}


_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|mp[34]|canvas)(?:#|$)", re.IGNORECASE)


def _listed(catalog: Catalog, column: str) -> Iterator[tuple[str, int, str]]:
    """Each value in a column of lists, with its path and line."""
    lists = catalog.table[column]
    rows = pc.list_parent_indices(lists).to_numpy()
    live = catalog.live[rows]
    paths, lines = (catalog.table[name].take(rows[live]) for name in ("path", "start_line"))
    values = pc.list_flatten(lists).filter(live)
    return zip(paths.to_pylist(), lines.to_pylist(), values.to_pylist(), strict=True)


def _fold(name: str) -> str:
    return (
        unicodedata.normalize("NFC", name).casefold().removesuffix(".md").removesuffix(".markdown")
    )
