"""Which schemas fire: on the meaning of a prompt, on a path, or on a tag."""

import datetime
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from cogvec.agent.view import visible_rows
from cogvec.recall.filters import Filters
from cogvec.schemas.file import Document, Summary
from cogvec.schemas.fit import Profile, build_profile, fits
from cogvec.schemas.members import normalised
from cogvec.schemas.memo import KnownProfile
from cogvec.schemas.schema_set import SchemaSet, schema_paths
from cogvec.workspace.cleaning import clean_passage
from cogvec.workspace.globs import covers
from cogvec.workspace.project import MAX_MENTIONS, paths_in
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Floats, Mask
from cogvec_indexer.patterns import regex
from cogvec_indexer.storage.lance import vector_key
from cogvec_models import Embedder

_MAX_MEMBERS = 12  # more say little more, and their words would match any prompt
_MAX_PASSAGES = 4  # of one member
_OPENING_CHARS = 200
MAX_BY_MEANING = 3
_RUNNER_UP = 1.0  # most prompts are about one thing, so a second schema must fit better
_MAX_PROMPT_CHARS = 2_000
_TAG = regex(r"\w[\w/+-]*")


class _Passages:
    """The passages that may vouch for a schema: an agent may read them, and they have a vector."""

    def __init__(self, catalog: Catalog, filters: Filters) -> None:
        self.usable: Mask = visible_rows(catalog, filters) & catalog.vectors.ready
        self._texts: dict[str, set[int]] = {}

    def has(self, catalog: Catalog, path: str, key: int) -> bool:
        """Whether a note has a usable passage whose text has this `vector_key`."""
        if path not in self._texts:
            span = catalog.notes.get(path, range(0))
            texts = catalog.table["text"].slice(span.start, len(span))
            usable = texts.filter(self.usable[span.start : span.stop]).to_pylist()
            self._texts[path] = set(map(vector_key, usable))
        return key in self._texts[path]


def profile_of(
    schema_set: SchemaSet, model: Embedder, document: Document, summary: Summary
) -> Profile:
    """A schema's profile, cached while its members stay usable. Call it inside `vault.read()`.

    Finding members again takes milliseconds each, so it outlasts edits to their notes.
    """
    known = _still_known(schema_set, document)
    return known.profile if known else rebuild_profile(schema_set, model, document, summary)


def prepare_profiles(vault: OpenVault) -> None:
    """Build and save the profiles that the next process would otherwise wait for."""
    with vault.read():
        schema_set = SchemaSet(vault)
        for document in schema_set.active():
            schema_set.reach_of(document)
            if document.summary:
                profile_of(schema_set, vault.embedder, document, document.summary)
        _save_memo(schema_set)


def _still_known(schema_set: SchemaSet, document: Document) -> KnownProfile | None:
    catalog, known = schema_set.catalog, schema_set.memo.profiles.get(document)
    if known and known.lost and schema_set.members_of(document).lost != known.lost:
        return None
    if not (known and known.sources):
        return known
    passages = _passages_for(catalog, document)
    is_same = all(passages.has(catalog, *source) == was for source, was in known.sources.items())
    has_grown = any(len(catalog.notes.get(path, ())) > size for path, size in known.sizes.items())
    return known if is_same and not has_grown else None


def _save_memo(schema_set: SchemaSet) -> None:
    if not schema_set.memo.is_saved:
        schema_set.drop_old_reaches()
        known = {each: _still_known(schema_set, each) for each in schema_set.documents.values()}
        schema_set.memo.save({each: kept for each, kept in known.items() if kept})


def rebuild_profile(
    schema_set: SchemaSet, model: Embedder, document: Document, summary: Summary
) -> Profile:
    """Build and cache a profile. This also notices a member that has grown within its note."""
    catalog, today = schema_set.catalog, datetime.date.today().toordinal()
    members: list[tuple[str, Floats]] = []
    sources: dict[tuple[str, int], bool] = {}
    held = schema_set.members_of(document)
    for unit in held.units:
        passages, path = _passages_for(catalog, document), unit.member.path
        texts = catalog.table["text"].slice(unit.rows[0], unit.rows[-1] - unit.rows[0] + 1)
        for key in map(vector_key, texts.take(np.array(unit.rows) - unit.rows[0]).to_pylist()):
            sources[path, key] = passages.has(catalog, path, key)
        usable = [row for row in unit.rows if passages.usable[row]][:_MAX_PASSAGES]
        if rows := [row for row in usable if _is_clean(catalog, row, today)]:
            opening = catalog.chunk(rows[0]).visible[:_OPENING_CHARS]
            members.append((opening, normalised(catalog.vectors.get(np.array(rows)).sum(axis=0))))
        if len(members) == _MAX_MEMBERS:
            break
    profile = build_profile(model, document.name, summary, document.examples, members)
    growing = {unit.member.path for unit in held.units if unit.member.scope != "entry"}
    sizes = {path: len(catalog.notes[path]) for path in growing}
    schema_set.memo.profiles[document] = KnownProfile(profile, sources, sizes, held.lost)
    schema_set.memo.is_saved = False
    return profile


def _is_clean(catalog: Catalog, row: int, today: int) -> bool:
    """A vector also stands for a passage's struck words and secrets, which an agent may not see."""
    return clean_passage(catalog, row, today).split() == catalog.chunk(row).visible.split()


def _passages_for(catalog: Catalog, document: Document) -> _Passages:
    """A rule with a domain may fire for an agent that sees only that domain."""
    known, key = catalog.derive_with_vectors(_by_scope), (document.domain, datetime.date.today())
    if key not in known:
        domains = (document.domain,) if document.domain else ()
        known[key] = _Passages(catalog, Filters(shared=domains))
    return known[key]


def _by_scope(_: Catalog) -> dict[tuple[str, datetime.date], _Passages]:
    return {}


@dataclass(frozen=True)
class Cue:
    """What an agent is doing. Paths start at the project's root, and a folder's ends in `/`."""

    prompts: Sequence[str] = ()
    paths: Sequence[str] = ()
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class Match:
    """One reason to fire."""

    via: str
    """`anchor`, `member`, `tag` or `meaning`."""
    value: str
    """The anchor, the member's anchor, the tag or the trigger."""
    path: str = ""
    """The path that lies under the anchor."""


@dataclass(frozen=True)
class Firing:
    """A schema that applies, and why."""

    document: Document
    matches: list[Match] = field(default_factory=list)


def fire(
    schema_set: SchemaSet, model: Embedder, documents: list[Document], cue: Cue
) -> list[Firing]:
    """Those of `documents` that fire: by path or tag first, then by meaning, the closest first."""
    text = " ".join(cue.prompts).casefold()
    tags = {*cue.tags, *_TAG.findall(text), *(word.strip("#,.") for word in text.split())}
    firings = [
        Firing(document, [*_by_path(schema_set, document, cue.paths), *_by_tag(document, tags)])
        for document in documents
    ]
    certain = sorted((f for f in firings if f.matches), key=lambda firing: -len(firing.matches))
    rest = {f.document: f.document.summary for f in firings if f.document.summary and not f.matches}
    if not (rest and cue.prompts and model.can_embed(cue.prompts[-1])):
        return certain
    profiles = [
        profile_of(schema_set, model, document, summary) for document, summary in rest.items()
    ]
    _save_memo(schema_set)
    scores = np.max([fits(model, prompt, profiles) for prompt in cue.prompts], axis=0)
    scores -= np.log(len(cue.prompts))  # each part of a long prompt is one more chance to misfire
    ranked = sorted(zip(scores, rest, strict=True), key=lambda pair: -pair[0])[:MAX_BY_MEANING]
    return certain + [
        Firing(document, [Match("meaning", rest[document].trigger)])
        for rank, (score, document) in enumerate(ranked)
        if score >= (_RUNNER_UP if rank else 0)
    ]


def member_rows(vault: OpenVault, prompt: str) -> Rows:
    """The passages of the members of the schemas that a prompt fires."""
    rows, prompt = [np.zeros(0, np.intp)], prompt[:_MAX_PROMPT_CHARS]
    with vault.read() as index:
        if not (index.catalog.derive(schema_paths) and prompt.strip()):
            return rows[0]
        schema_set, cue = SchemaSet(vault), Cue([prompt], list(paths_in(prompt))[:MAX_MENTIONS])
        for firing in fire(schema_set, vault.embedder, schema_set.active(), cue):
            rows += [
                schema_set.members_of(schema).rows for schema in schema_set.family(firing.document)
            ]
    return np.unique(np.concatenate(rows))


def _by_tag(document: Document, tags: set[str]) -> Iterator[Match]:
    for own in document.tags:
        if own in tags or any(tag.startswith(f"{own}/") for tag in tags if "/" in tag):
            yield Match("tag", own)


def _by_path(schema_set: SchemaSet, document: Document, paths: Sequence[str]) -> Iterator[Match]:
    if not paths:
        return
    anchors, files = dict.fromkeys(document.anchors, "anchor"), set[str]()
    for schema in schema_set.family(document, by_reach=True):
        held = schema_set.reach_of(schema)
        for anchor in schema.anchors + held.anchors:
            anchors.setdefault(anchor, "member")
        files |= held.files
    for path in paths:
        is_folder = path.endswith("/")
        if found := next((a for a in anchors if covers(a, path, is_folder)), None):
            yield Match(anchors[found], found.removeprefix("./"), path)
        elif path in files:
            yield Match("member", path, path)
        elif is_folder and (inside := [file for file in files if file.startswith(path)]):
            yield Match("member", min(inside), path)
