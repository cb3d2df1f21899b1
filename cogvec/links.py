"""The links between notes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cogvec.names import Names, endings_of, names_in
from cogvec_indexer.catalog import Catalog
from cogvec_indexer.postings import Rows

__all__ = ["Graph", "Link", "Links", "Names", "names_in"]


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


class Graph:
    """All links, by the note they leave and the note they reach. Each is resolved when asked for.

    It stays as the catalog was, so it can be used without the indexer's lock.
    """

    def __init__(self, catalog: Catalog) -> None:
        self._names, self._parts = names_in(catalog), catalog.derive_parts(_Written)
        self._notes, self._live = catalog.notes.copy(), catalog.live.copy()
        self._resolve = cache(self._names.resolve)
        self.out, self.back = _ByNote(self._notes, self._out), _ByNote(self._notes, self._back)

    def neighbours(self, path: str) -> set[str]:
        """The notes one link away, in either direction."""
        linked = {link.resolved for link in self.out.get(path, []) if link.resolved}
        return (linked | {link.path for link in self.back.get(path, [])}) - {path}

    def _out(self, path: str) -> list[Link]:
        span = self._notes[path]
        links = self._links(
            lambda part: np.arange(*part.rows.searchsorted([span.start, span.stop]))
        )
        return [link for link in links if link.resolved or not _ATTACHMENT.search(link.target)]

    def _back(self, path: str) -> list[Link]:
        endings = self._names.endings(path)
        links = self._links(lambda part: part.leading_to(path, endings, self._resolve))
        return [link for link in links if link.path != path]

    def _links(self, choose: "Callable[[_Written], Rows]") -> Iterator[Link]:
        for part in self._parts:
            places = choose(part)
            cells = part.table.take(places[self._live[part.rows[places]]]).to_pydict()
            for path, line, target, name, folder in zip(*cells.values(), strict=True):
                yield Link(
                    path, line, target, self._resolve(name, folder) if name.strip() else path
                )


class _Written:
    """The links in some rows, in order. Where one leads depends only on its name and folder."""

    def __init__(self, rows: pa.Table, first: int) -> None:
        holders = pc.list_parent_indices(rows["links"]).to_numpy()
        self.rows: Rows = first + holders
        path, target = rows["path"].take(holders), pc.list_flatten(rows["links"])
        name = pc.replace_substring_regex(target, "(?s)#.*", "")
        folder = pc.replace_substring_regex(path, "[^/]+$", "")
        columns = [path, rows["start_line"].take(holders), target, name, folder]
        self.table = pa.table(columns, ["path", "line", "target", "name", "folder"])
        self._names, self._folders = name.unique().to_pylist(), folder.unique().to_pylist()
        self._name_of = pc.index_in(name, name.unique()).to_numpy()
        self._folder_of = pc.index_in(folder, folder.unique()).to_numpy()
        self._by_ending: dict[str, list[int]] = defaultdict(list)
        for code, written in enumerate(self._names):
            for ending in endings_of(written):
                self._by_ending[ending].append(code)

    def leading_to(
        self, path: str, endings: set[str], resolve: Callable[[str, str], str | None]
    ) -> Rows:
        codes = [code for ending in endings for code in self._by_ending.get(ending, ())]
        places = np.flatnonzero(np.isin(self._name_of, codes))
        count = len(self._folders)
        pairs = self._name_of[places].astype(np.int64) * count + self._folder_of[places]
        leading = [
            pair
            for pair in np.unique(pairs).tolist()
            if resolve(self._names[pair // count], self._folders[pair % count]) == path
        ]
        return places[np.isin(pairs, leading)]


class _ByNote(Mapping[str, list[Link]]):
    def __init__(self, notes: dict[str, range], find: Callable[[str], list[Link]]) -> None:
        self._notes, self._find = notes, find

    def __getitem__(self, path: str) -> list[Link]:
        if path not in self._notes:
            raise KeyError(path)
        return self._find(path)

    def __iter__(self) -> Iterator[str]:
        return iter(self._notes)

    def __len__(self) -> int:
        return len(self._notes)


_ATTACHMENT = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|pdf|mp[34]|canvas)(?:#|$)", re.IGNORECASE)
