"""Note names, and the graph of links between notes."""

import math
import posixpath
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import islice, takewhile
from operator import methodcaller
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog, coded
from cogvec_indexer.chunking import SKIPPED
from cogvec_indexer.formats.markdown.inline import links_in
from cogvec_indexer.formats.registry import format_of, read_lines
from cogvec_indexer.page_names import other_names
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import fold_name

_CACHE_SIZE = 50_000
_HUB_FOLDERS = 1_000
_ATTACHMENT = regex(
    r"\.(?:png|jpe?g|gif|svg|webp|avif|bmp|heic|tiff?|mp[34]|m4[av]|wav|ogg|ogv|opus|flac|aac|3gp"
    r"|webm|mov|mkv|avi|pdf|docx?|xlsx?|pptx?|csv|epub|zip|canvas|base|excalidraw|drawio)$",
    re.IGNORECASE,
)
_FOLDER_NOTES = ("index", "readme", "_index")


class Names:
    """Every name of a note: its path, each tail of that, its page name and its aliases."""

    def __init__(self, paths: Iterable[str], aliases: Iterable[tuple[str, str]]) -> None:
        """`aliases` are pairs of an alias and its note."""
        self.paths = set(paths)
        self._paths = {_fold(path): path for path in sorted(self.paths, reverse=True)}
        self._by_last_step: dict[str, list[str]] = defaultdict(list)
        for name in self._paths:
            self._by_last_step[name.rpartition("/")[2]].append(name)
        pages = [(name, path) for path in self._paths.values() for name in other_names(path)]
        self._aliases = {
            _fold(alias): path for alias, path in (*_bare(self.paths), *pages, *aliases)
        }
        self._aliases_of: dict[str, list[str]] = defaultdict(list)
        for alias, path in self._aliases.items():
            self._aliases_of[path].append(alias)
        self.resolve_cached = lru_cache(_CACHE_SIZE)(self.resolve)
        self.candidates = lru_cache(_CACHE_SIZE)(self._candidates)
        """The notes in subfolders that a short name could mean, sorted."""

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
        for folder in (beside, from_root) if name.startswith((".", "/")) else ():
            for note in _FOLDER_NOTES:
                if found := self._paths.get(_fold(f"{folder}/{note}")):
                    return found
        if name.startswith("../") and name.endswith("/"):  # on a site, each page is a folder
            return self.resolve(f"./{name[3:]}".rstrip("/") or ".", source)
        if named := self.candidates(from_root):
            return _nearest(named, source)
        spellings = (beside, name, from_root) if name.startswith(".") else (name, from_root)
        return next(filter(None, (self._aliases.get(_fold(one)) for one in spellings)), None)

    def _candidates(self, name: str) -> list[str]:
        if (name := _fold(name)) in self._paths:
            return []
        namesakes, tail = self._by_last_step.get(name.rpartition("/")[2], []), f"/{name}"
        return sorted(self._paths[whole] for whole in namesakes if whole.endswith(tail))

    def endings(self, path: str) -> set[str]:
        """The last steps that a link to this note can have."""
        names = [whole := _fold(path), *self._aliases_of.get(path, ())]
        if _ending(whole) in _FOLDER_NOTES:
            names.append(posixpath.dirname(whole))
        return {*map(_ending, names), ""}


def must_be_note(target: str) -> bool:
    """Whether a link that leads to no note is broken.

    It is not if it embeds media, or is a bare path, which may be a folder or a page of a site.
    """
    name = target.partition("#")[0].strip()
    is_bare = name.startswith(("/", "./", "../")) and not re.search(r"\.[A-Za-z]+$", name)
    return not is_bare and not _ATTACHMENT.search(name)


def names_in(catalog: Catalog) -> Names:
    """The names of the indexed notes."""
    return catalog.derive(_names)


_known: WeakKeyDictionary[Catalog, tuple[list[tuple[str, str]], Names]] = WeakKeyDictionary()


def _names(catalog: Catalog) -> Names:
    """Reuses the last `Names` if it can, since most edits leave every name as it was."""
    skipped = np.flatnonzero(catalog.live & (catalog.numbers["level"] == SKIPPED))
    paths = catalog.notes.keys() - {catalog.value("path", row) for row in skipped.tolist()}
    aliases = [(alias, path) for path, _, alias in catalog.listed("aliases")]
    if catalog not in _known or (_known[catalog][0], _known[catalog][1].paths) != (aliases, paths):
        _known[catalog] = aliases, Names(paths, aliases)
    return _known[catalog][1]


def _endings_of(name: str) -> set[str]:
    """One of these is among the `Names.endings` of any note that a link's name leads to."""
    name = name.strip().replace("\\", "/")
    return {_ending(_fold(form)) for form in (name, posixpath.normpath(name))} if name else set()


def _nearest(paths: list[str], source: str) -> str:
    """The shortest of the sorted paths that begin most like `source`."""
    at = bisect_left(paths, source)
    beside = paths[max(at - 1, 0) : at + 1]
    shared = max((posixpath.commonprefix([path, source]) for path in beside), key=len)
    following = islice(paths, bisect_left(paths, shared), None)
    return min(takewhile(methodcaller("startswith", shared), following), key=len)


def _ending(name: str) -> str:
    """The last step of a folded name. Empty if that depends on the folder, as `..` does."""
    return name.rpartition("/")[2].strip(".")


def _bare(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """The names of notes in other formats without their suffix, which Markdown's names outrank."""
    for path in sorted((p for p in paths if not p.endswith(".md")), reverse=True):
        whole = posixpath.splitext(path)[0]
        yield from ((whole, path), (posixpath.basename(whole), path))


def _fold(name: str) -> str:
    return fold_name(name).removesuffix(".md").removesuffix(".markdown")


@dataclass(frozen=True)
class Link:
    """A link at `path:line`. A `Graph` knows only the line on which its passage starts."""

    path: str
    line: int
    target: str
    """As written."""
    resolved: str | None
    """The note that it leads to. None if it is broken."""

    def placed(self, cite: Callable[[str], str]) -> "Link":
        """The same, with each path in it as `cite` spells it."""
        return replace(self, path=cite(self.path), resolved=self.resolved and cite(self.resolved))


@dataclass(frozen=True)
class Links:
    """A note's links, out and back."""

    path: str
    out: list[Link]
    back: list[Link]


def on_own_lines(root: Path, links: Iterable[Link]) -> list[Link]:
    """The links of a `Graph`, each moved to the line of its file that holds it."""

    @cache
    def lines_by_target(path: str) -> dict[str, list[int]]:
        found = defaultdict(list)
        with suppress(OSError):
            lines = read_lines(root / path) if format_of(path).cited_by == "line" else []
            for number, line in enumerate(lines, 1):
                for target in links_in(line):
                    found[target].append(number)
        return found

    def moved(link: Link) -> Link:
        lines = lines_by_target(link.path).get(link.target, [])
        at = bisect_left(lines, link.line)
        return replace(link, line=lines[at]) if at < len(lines) else link

    return sorted(map(moved, links), key=lambda link: (link.path, link.line))


class Graph:
    """All links, by the note they leave and the note they reach. Each is resolved when asked for.

    It is a snapshot of the catalog, so it can be used after the `read` block ends.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._names, self._parts = names_in(catalog), catalog.derive_parts(_LinkTable)
        self._notes, self._live = catalog.notes.copy(), catalog.live.copy()

    def links(self, path: str) -> Links:
        """A note's links, out and back. A path that is not indexed has none."""
        if path not in self._notes:
            return Links(path, [], [])
        return Links(path, self._out(path), self._back(path))

    def neighbours(self, path: str) -> set[str]:
        """The notes one link away, in either direction.

        A name that over a thousand folders link to is slow to trace back, and says little.
        """
        if path not in self._notes:
            return set()
        linked = {link.resolved for link in self._out(path) if link.resolved}
        return (linked | {link.path for link in self._back(path, _HUB_FOLDERS)}) - {path}

    def _out(self, path: str) -> list[Link]:
        links = self._links(lambda part: part.within(self._notes[path]))
        return [link for link in links if link.resolved or must_be_note(link.target)]

    def _back(self, path: str, max_folders: float = math.inf) -> list[Link]:
        links = self._links(lambda part: part.leading_to(path, self._names, max_folders))
        return [link for link in links if link.path != path]

    def _links(self, choose: "Callable[[_LinkTable], Iterable[int]]") -> Iterator[Link]:
        for part in self._parts:
            live = (place for place in choose(part) if self._live[part.rows[place]])
            yield from (part.link(place, self._names) for place in live)


class _LinkTable:
    """The links in some rows, each at its place in their order.

    Where one leads depends only on its route: the name in it, and the folder of its note.
    """

    def __init__(self, rows: pa.Table, first: int) -> None:
        holders = pc.list_parent_indices(rows["links"]).to_numpy()
        self.rows: Rows = first + holders
        self._lines = rows["start_line"].take(holders).to_numpy()
        self._paths, self._path_of = coded(rows["path"].take(holders))
        self._targets, self._target_of = coded(pc.list_flatten(rows["links"]))
        self._names, name_of = coded(
            pa.array([t.partition("#")[0] for t in self._targets], pa.string())
        )
        self._folders, folder_of = coded(pa.array(map(_folder, self._paths), pa.string()))
        self._count = len(self._folders)
        routes = name_of[self._target_of].astype(np.int64) * self._count + folder_of[self._path_of]
        self._by_route = np.argsort(routes, kind="stable")
        self._routes, starts = np.unique(routes[self._by_route], return_index=True)
        self._starts = np.append(starts, len(routes))
        self._by_ending: dict[str, list[int]] = defaultdict(list)
        for code, name in enumerate(self._names):
            for ending in _endings_of(name):
                self._by_ending[ending].append(code)

    def link(self, place: int, names: Names) -> Link:
        path, target = self._paths[self._path_of[place]], self._targets[self._target_of[place]]
        name = target.partition("#")[0]
        found = names.resolve_cached(name, _folder(path)) if name.strip() else path
        return Link(path, int(self._lines[place]), target, found)

    def within(self, span: range) -> range:
        return range(*self.rows.searchsorted([span.start, span.stop]))

    def leading_to(self, path: str, names: Names, max_folders: float) -> list[int]:
        places: list[int] = []
        for code in {c for ending in names.endings(path) for c in self._by_ending.get(ending, ())}:
            first, stop = self._routes.searchsorted([code * self._count, (code + 1) * self._count])
            if stop - first > max_folders:
                continue
            for at, folder in enumerate((self._routes[first:stop] % self._count).tolist(), first):
                if names.resolve_cached(self._names[code], self._folders[folder]) == path:
                    places += self._by_route[self._starts[at] : self._starts[at + 1]].tolist()
        return sorted(places)


def _folder(path: str) -> str:
    return path[: path.rfind("/") + 1]
