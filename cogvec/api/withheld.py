"""Hiding withheld text from the results of commands that agents run in a shell."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from cogvec.agent.view import AgentView
from cogvec.api.vault import Vault
from cogvec.memory.refs import AmbiguousRefError, Cited
from cogvec.memory.remember import Remembered
from cogvec.memory.tasks import Done, Task
from cogvec.schemas.discovery.candidates import Candidate
from cogvec.schemas.members import Member
from cogvec.schemas.schema_set import SchemaSet
from cogvec.schemas.views import Schema, SchemaDetail, SchemaList, visible_schema_set
from cogvec.workspace.secrets import redact
from cogvec.workspace.users import User
from cogvec_indexer.chunking import CARD, PASSAGE
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.formats.markdown.inline import without_comments
from cogvec_indexer.formats.markdown.privacy import WITHHELD

_PLACEHOLDER = "[withheld]"

_Quoted = TypeVar("_Quoted", Cited, Task, Member)
_Schema = TypeVar("_Schema", bound=Schema)


class WithheldFilter:
    """Takes withheld text, comments and secrets out of results, unless it is to `show` them.

    Unlike `AgentView` it keeps what has expired, which is not private.
    """

    def __init__(self, vault: Vault, show: bool = False, user: str | None = None) -> None:
        self._vault, self._show = vault.opened, show
        self._user = User(vault.opened, user) if user else None
        self.hidden = 0
        """How many entries, candidates and schemas were hidden so far."""

    def entries(self, entries: list[_Quoted]) -> list[_Quoted]:
        """Those that an agent may read."""
        if self._show:
            return entries
        shown = [entry for entry in entries if not self._is_withheld(entry)]
        self.hidden += len(entries) - len(shown)
        return [replace(entry, text=redact(without_comments(entry.text))) for entry in shown]

    def remembered(self, kept: Remembered) -> Remembered:
        """A new entry is in the caller's own words. All earlier ones are filtered."""
        text = kept.text if kept.stored else self._text(Cited("", kept.path, kept.line, kept.text))
        ended = [replace(entry, text=self._text(entry)) for entry in kept.superseded]
        links = [path for path in kept.links if self._show or AgentView(self._vault).passages(path)]
        similar = self.entries(kept.similar)
        return replace(kept, text=text, similar=similar, superseded=ended, links=links)

    def done(self, done: Done) -> Done:
        """A ticked task, without its text if that is withheld."""
        return replace(done, text=self._text(Cited(done.ref, done.path, done.line, done.text)))

    def candidates(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those with no withheld member, since their terms and name come from all members."""
        if self._show:
            return candidates
        shown = [c for c in candidates if not any(map(self._is_withheld, c.members))]
        self.hidden += len(candidates) - len(shown)
        return list(map(self._without_secrets, shown))

    def schema(self, schema: _Schema) -> _Schema:
        """A schema without its withheld members. Of a withheld one, only the name and counts."""
        if self._show:
            return schema
        content = {k: v for k, v in vars(schema).items() if k not in ("name", "path", "status")}
        if schema.path not in self._visible_schemas.documents:
            self.hidden += 1
            return replace(schema, **{name: _hidden(value) for name, value in content.items()})
        content |= {name: redact(content[name]) for name in ("summary", "trigger", "rule")}
        if isinstance(schema, SchemaDetail):
            content |= {name: self.entries(content[name]) for name in ("members", "suggested")}
        return replace(schema, **content)

    def schema_list(self, listing: SchemaList) -> SchemaList:
        """Each schema filtered. Why a withheld one is broken may quote it, so that goes too."""
        if self._show:
            return listing
        visible = {problem.path: problem for problem in self._visible_schemas.problems}
        problems = [visible.get(p.path) or replace(p, cause=_PLACEHOLDER) for p in listing.problems]
        return SchemaList(list(map(self.schema, listing.schemas)), problems)

    @contextmanager
    def errors(self) -> Iterator[None]:
        """Filter the entries that an error lists."""
        try:
            yield
        except AmbiguousRefError as error:
            raise CogvecError(error.listing(self._text)) from None

    @cached_property
    def _visible_schemas(self) -> SchemaSet:
        with self._vault.read():
            return visible_schema_set(AgentView(self._vault))

    def _without_secrets(self, candidate: Candidate) -> Candidate:
        members = self.entries(candidate.members)
        if members == candidate.members:
            return candidate
        readable = " ".join(member.gist for member in members).casefold()
        terms = [term for term in candidate.terms if term.casefold() in readable]
        name = candidate.name if terms == candidate.terms else candidate.id
        return replace(candidate, members=members, terms=terms, name=name)

    def _text(self, entry: Cited) -> str:
        return next((shown.text for shown in self.entries([entry])), _PLACEHOLDER)

    def _is_withheld(self, entry: Cited | Task | Member) -> bool:
        """Whether its note or any of its lines is marked. What the index lacks is withheld."""
        if isinstance(entry, Member):
            first, last = entry.start_line, entry.end_line
        else:
            first, last = entry.line, entry.line + entry.text.count("\n")
        vault, path = self._user.holder_of(entry.path) if self._user else (self._vault, entry.path)
        if Path(path).is_absolute():  # as a source outside the vault is cited
            path = Path(os.path.relpath(path, vault.root)).as_posix()
        with vault.read() as index:
            catalog = index.catalog
            if not (span := catalog.notes.get(path)):
                return True
            table = catalog.table.slice(span.start, len(span))
        level = table["level"].to_numpy()
        overlaps = (table["start_line"].to_numpy() <= last) & (
            table["end_line"].to_numpy() >= first
        )
        fields = table["fields"].filter((level == CARD) | ((level == PASSAGE) & overlaps))
        return any(field.casefold() == WITHHELD for row in fields.to_pylist() for field in row)


def _hidden(value: object) -> Any:
    """A placeholder for a text, and nothing for a list. A count stays."""
    if isinstance(value, str):
        return _PLACEHOLDER
    return [] if isinstance(value, list) else value
