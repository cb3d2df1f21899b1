"""How a schema names a member, and finds it again after an edit, a move or archiving."""

import base64
import math
from dataclasses import dataclass
from urllib.parse import unquote

import numpy as np

from cogvec.schemas.members import Unit, outside_schemas, read_passages, unit_of
from cogvec.workspace.links import must_be_note, names_in
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import PASSAGE, SECTION, TRAIL
from cogvec_indexer.formats.markdown.inline import link_targets, links_in, plain
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import content_ids
from cogvec_indexer.text import slug

_MAX_HASHES = 12
_NEAR_SHARE, _FAR_SHARE = 0.4, 0.7  # of its hashes that an edited member must keep
_MAX_LOOKALIKES = 50

_LOCATOR = regex(
    r"<!-- (entry|section|note) ([0-9a-f]{10}) (\d\d?) (\d\d?) ([A-Za-z0-9+/=]{0,64}) ?-->"
)
_CODE = regex(r"`([^`]{1,300})`|([^\s\[<]{1,300})\s*$")
_UNLINKABLE = regex(r"[\[\]|`\x00-\x1f]|<!--|%%")


@dataclass(frozen=True)
class Pointer:
    """One line under Members. It quotes nothing, so a forgotten note leaves no copy behind."""

    target: str
    scope: str
    """`entry`, `section`, `note` or `code`."""
    ref: str = ""
    hashes: tuple[int, ...] = ()
    """Hashes of the member's rarest words."""
    near: int = 0
    far: int = 0
    """How many hashes identify it in the same note, and in any other: more than any rival had."""

    def line(self, label: str | None = None) -> str:
        """Its list item in the schema's file."""
        if self.scope == "code":
            return f"- `{self.target}`"
        hashes = base64.b64encode(np.array(self.hashes, ">u4").tobytes()).decode()
        locator = f"<!-- {self.scope} {self.ref} {self.near} {self.far} {hashes} -->"
        link = f"[[{_UNLINKABLE.sub(' ', self.target)[:290]}]]"
        return " ".join(filter(None, ["-", link, label, locator if self.ref else ""]))


def read_pointer(item: str) -> Pointer | None:
    """The pointer in the text of a list item."""
    link = next(links_in(item), None)
    if locator := _LOCATOR.search(item):
        scope, ref, near, far, encoded = locator.groups()
        try:
            hashes = np.frombuffer(base64.b64decode(encoded), ">u4").tolist()
        except ValueError:
            hashes = []
        return Pointer(link or "", scope, ref, tuple(hashes), int(near), int(far))
    is_bare_path = bool(link and "[[" not in item and not must_be_note(link))  # as `src/db` is
    if link and not is_bare_path:
        return Pointer(link, "section" if "#" in link else "note")
    if code := _CODE.match(item):
        return Pointer(code[1] or code[2], "code")
    paths = (unquote(target) for target in link_targets(item) if ":" not in target)
    return next((Pointer(path, "code") for path in paths), None)


def point_at(catalog: Catalog, unit: Unit) -> Pointer:
    """A pointer that will find `unit` again."""
    member = unit.member
    terms = set(content_ids(plain(member.text[:20_000])))
    counts = sorted((len(catalog.holders(term)[0]), term) for term in terms)
    hashes = tuple([term for count, term in counts if count][:_MAX_HASHES])
    heads, held = _holders(catalog, hashes, member.scope)
    is_rival = heads != _head_of(catalog, np.array(unit.rows[:1]), member.scope)[0]
    is_near = catalog.note_of[heads] == catalog.note_of[unit.rows[0]]
    near = max(held[is_rival & is_near].max(initial=1) + 1, math.ceil(_NEAR_SHARE * len(hashes)))
    far = max(held[is_rival].max(initial=2) + 1, math.ceil(_FAR_SHARE * len(hashes)))
    return Pointer(member.link, member.scope, member.ref, hashes, int(near), int(far))


def follow(catalog: Catalog, pointer: Pointer, source: str) -> Unit | None:
    """Find a member: the same text anywhere, else what the link names, else the most alike."""
    note = names_in(catalog).resolve(pointer.target, source) if pointer.target else None
    span = catalog.notes.get(note or "", range(0))
    heads, held = _holders(catalog, pointer.hashes, pointer.scope)
    is_near = (heads >= span.start) & (heads < span.stop)
    order = np.lexsort((~is_near, -held))
    heads, held, is_near = heads[order], held[order], is_near[order]
    whole = heads[held == len(pointer.hashes)][:_MAX_LOOKALIKES]
    if pointer.ref and not pointer.hashes:
        whole = np.unique(_head_of(catalog, _passages(catalog, span), pointer.scope))
    # A linked note that still exists is preferred to a duplicate of it elsewhere.
    for head in () if pointer.scope == "note" and span else whole:
        if (unit := unit_at(catalog, head, pointer.scope)) and unit.member.ref == pointer.ref:
            return unit
    named = _named(catalog, pointer, span)
    alike = heads[held >= np.where(is_near, pointer.near, pointer.far)]
    likeliest = [*heads[np.isin(heads, named)], *named, *alike[:1]]
    return unit_at(catalog, likeliest[0], pointer.scope) if likeliest else None


def unit_at(catalog: Catalog, head: int, scope: str) -> Unit | None:
    """The entry, section or note whose row is `head`."""
    stop = head + 1 if scope == "entry" else catalog.notes[catalog.value("path", head)].stop
    rows = _passages(catalog, range(head, stop))
    if scope == "section" and (catalog.section_of[rows] == head).any():
        rows = rows[catalog.section_of[rows] == head]
    passages = read_passages(catalog, rows)
    if scope == "section":  # one with no text of its own stands for its subsections
        end = catalog.value("end_line", head)
        passages = [passage for passage in passages if passage["start_line"] <= end]
    return unit_of(passages, scope) if passages else None


def _named(catalog: Catalog, pointer: Pointer, span: range) -> list[int]:
    if pointer.scope != "section":
        return list(span[:1]) if pointer.scope == "note" else []
    wanted = slug(pointer.target.partition("#")[2])
    rows = (span.start + np.flatnonzero(catalog.at(SECTION)[span.start : span.stop])).tolist()
    titles = (catalog.value("heading", row).rpartition(TRAIL)[2] for row in rows)
    return [row for row, title in zip(rows, titles, strict=True) if slug(title) == wanted]


def _passages(catalog: Catalog, span: range) -> Rows:
    return span.start + np.flatnonzero(catalog.at(PASSAGE)[span.start : span.stop])


def _head_of(catalog: Catalog, rows: Rows, scope: str) -> Rows:
    above = {"note": catalog.note_of, "section": catalog.section_of}.get(scope)
    return rows if above is None else above[rows]


def _holders(catalog: Catalog, hashes: tuple[int, ...], scope: str) -> tuple[Rows, Rows]:
    """The entries, sections or notes that hold any of the hashes, and how many each holds."""
    allowed, found = catalog.derive(outside_schemas), [np.zeros(0, np.intp)]
    for term in hashes:
        rows = catalog.holders(term)[0].astype(np.intp)
        found.append(np.unique(_head_of(catalog, rows[allowed[rows]], scope)))
    return np.unique(np.concatenate(found), return_counts=True)
