"""Which passages a query may see. Filters apply before any cut to the top hits."""

import datetime
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cogvec.workspace.globs import is_under
from cogvec_indexer.catalog.rows import Catalog, coded
from cogvec_indexer.catalog.vectors import Mask
from cogvec_indexer.chunking import PASSAGE
from cogvec_indexer.dates import parse_day
from cogvec_indexer.errors import CogvecError

OneOrMore = str | Iterable[str]
Day = str | datetime.date | None


@dataclass(frozen=True)
class Filters:
    """A passage must have any one of the paths, domains and tiers, and all the tags and fields."""

    paths: tuple[str, ...] = ()
    domains: tuple[str, ...] = ()
    tags: tuple[str, ...] = ()
    tiers: tuple[str, ...] = ()
    where: tuple[tuple[str, str], ...] = ()
    since: int = 0
    until: int = 0
    as_of: int = 0
    shared: tuple[str, ...] = ()  # the domains to which an attached vault is limited

    @classmethod
    def parse(
        cls,
        path: OneOrMore = (),
        domain: OneOrMore = (),
        tag: OneOrMore = (),
        tier: OneOrMore = (),
        where: Mapping[str, object] | None = None,
        since: Day = None,
        until: Day = None,
        as_of: Day = None,
    ) -> "Filters":
        """Filters from what a user typed."""
        filters = cls(
            tuple(p.replace(os.sep, "/").removeprefix("./").rstrip("/") for p in _names(path)),
            tuple(name.casefold().strip("/") for name in _names(domain)),
            tuple(name.casefold().lstrip("#") for name in _names(tag)),
            tuple(name.casefold() for name in _names(tier)),
            tuple((k.strip().casefold(), str(v).strip()) for k, v in (where or {}).items()),
            0 if since is None else parse_day(since).first,
            0 if until is None else parse_day(until).last,
            0 if as_of is None else parse_day(as_of).last,
        )
        if filters.until and filters.since > filters.until:
            raise CogvecError(f"Nothing can be both since {since} and until {until}.")
        return filters

    @property
    def today(self) -> int:
        """The day on which validity is judged."""
        return self.as_of or datetime.date.today().toordinal()

    def allowed(self, catalog: Catalog) -> Mask:
        """The passages that pass."""
        allowed, days = catalog.at(PASSAGE).copy(), catalog.numbers
        if self.paths:
            allowed &= in_notes(catalog, self._has_path)
        for names in filter(None, (self.domains, self.shared)):
            allowed &= np.any([in_domain(catalog, name) for name in names], axis=0)
        if self.tiers:
            allowed &= having(catalog, "tier", self.tiers.__contains__)
        for tag in self.tags:
            allowed &= _tagged(catalog, tag)
        for key, value in self.where:
            allowed &= _with_field(catalog, key, value)
        if self.since:
            allowed &= days["last_day"] >= self.since
        if self.until:
            allowed &= (days["first_day"] > 0) & (days["first_day"] <= self.until)
        if self.as_of:
            start = np.where(days["valid_from"], days["valid_from"], days["first_day"])
            allowed &= (start <= self.as_of) | ~written_dates(catalog)
        return allowed

    def holding(self, catalog: Catalog) -> Mask:
        """The rows that have begun and not expired."""
        mask: Mask = catalog.unexpired(self.today) & (catalog.numbers["valid_from"] <= self.today)
        return mask

    def _has_path(self, path: str) -> bool:
        return any(is_under(path, given) or path == f"{given}.md" for given in self.paths)


def _names(names: OneOrMore | None) -> list[str]:
    return [names] if isinstance(names, str) else [str(name) for name in names or ()]


class Column:
    """One column of some rows, coded so that a test sees each distinct value once."""

    def __init__(self, rows: pa.Table, _first: int, name: str) -> None:
        values, self._size, self._rows = rows[name], len(rows), None
        if pa.types.is_list(values.type):
            values, self._rows = pc.list_flatten(values), pc.list_parent_indices(values).to_numpy()
        self._values, self._codes = coded(values)

    def having(self, test: Callable[[str], object]) -> Mask:
        """The rows with a value that passes `test`."""
        passing, mask = np.fromiter(map(test, self._values), bool), np.zeros(self._size, bool)
        if not passing.any():
            return mask
        if self._rows is None:
            return passing.take(self._codes)
        mask[self._rows[passing.take(self._codes)]] = True
        return mask


def written_dates(catalog: Catalog) -> Mask:
    """The rows whose date tells when we knew. An event's is its day, an entity's a last contact."""
    return ~having(catalog, "kind", ("event", "entity").__contains__)


def having(catalog: Catalog, column: str, test: Callable[[str], bool]) -> Mask:
    """The rows with a value that passes `test`."""
    return np.concatenate([part.having(test) for part in catalog.derive_parts(Column, column)])


def in_notes(catalog: Catalog, test: Callable[[str], bool]) -> Mask:
    """The rows of the notes whose path passes `test`."""
    return having(catalog, "path", test) & catalog.live


def _tagged(catalog: Catalog, tag: str) -> Mask:
    return having(catalog, "tags", lambda own: f"{own}/".startswith(f"{tag}/"))


def in_domain(catalog: Catalog, name: str) -> Mask:
    """By id, by a task's `domain:` field, or by a folder that nests domains, as `work` may."""
    return (
        having(catalog, "domain", name.__eq__)
        | having(catalog, "fields", lambda own: own.casefold() == f"domain={name}")
        | in_notes(catalog, lambda path: path.casefold().startswith(f"{name}/"))
    )


def _with_field(catalog: Catalog, key: str, value: str) -> Mask:
    """An entry's own field, else its note's frontmatter."""
    wanted = f"{key}={value}".casefold()
    matches = having(catalog, "fields", lambda own: own.casefold() == wanted)
    has_key = having(catalog, "fields", lambda own: own.startswith(f"{key}="))
    matches |= matches[catalog.note_of] & ~has_key
    return matches | having(catalog, "kind", lambda kind: f"kind={kind}" == wanted)
