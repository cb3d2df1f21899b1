"""The API as one agent may use it: the vaults that it is given, read through `AgentView`."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, partial
from pathlib import Path

from cogvec.agent.context import context
from cogvec.agent.view import AgentView
from cogvec.api import requests
from cogvec.api.pool import ProjectPool
from cogvec.api.schemas import Schemas
from cogvec.api.vault import filters_of, search_request
from cogvec.api.wiring import ERASERS
from cogvec.attention.events import instance_name
from cogvec.memory.entry import NewEntry
from cogvec.memory.forget import Forgotten, forget
from cogvec.memory.refs import Cited, Target
from cogvec.memory.remember import Remembered, remember
from cogvec.memory.tasks import Done, Task, open_tasks, tick, urgency
from cogvec.memory.users import changing, store_for
from cogvec.pool.clients import session_of
from cogvec.recall.hits import WEAK, Hit, merge_hits
from cogvec.recall.remote import RemoteSearch
from cogvec.schemas.advisor import Advice, advise
from cogvec.schemas.discovery.candidates import Candidate, is_scanned
from cogvec.schemas.members import FOLDER
from cogvec.schemas.schema_set import SchemaSet
from cogvec.schemas.views import visible_candidates, visible_names, visible_schema_set
from cogvec.workspace.attachments import (
    VaultScope,
    gather,
    nearest_vaults,
    own_vault,
    served_vaults,
)
from cogvec.workspace.conversations import Archive
from cogvec.workspace.home import Home
from cogvec.workspace.project import Project
from cogvec.workspace.reading import Excerpt, find_note, read_excerpt
from cogvec.workspace.servers import Server, attached_servers
from cogvec.workspace.users import User
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.chunking import SECTION
from cogvec_indexer.errors import CogvecError, suggestion
from cogvec_indexer.formats.markdown.tasks import task_title

_FAINT = 0.1  # beside a likely hit, one below this confidence only costs context
_SUGGESTED = 5


@dataclass
class AgentAccess:
    """The vaults that the hook would serve a caller. Make a new one for each call."""

    home: Home
    get_vault: Callable[[Path], OpenVault]
    caller: requests.Caller
    roots: Callable[[], list[Path]] | None = None
    """Gives the vaults instead, the own one first, for a client whose folder is unknown."""
    scan: Callable[[OpenVault], object] | None = None
    """Scans a vault for candidates outside this process."""
    notices: list[str] = field(default_factory=list)
    user: str | None = None
    """An end user, whose memories are read too, and are the only ones that are written to."""

    @cached_property
    def project(self) -> Project:
        """What anchors and code paths are relative to."""
        return Project(self.caller.cwd, self.caller.project_dir)

    @cached_property
    def vault(self) -> OpenVault:
        """The vault that is written to: the agent's own, or else its user's."""
        return (self._user and self._user.vault()) or self.get_vault(self._own_root())

    @cached_property
    def _user(self) -> User | None:
        return User(self.get_vault(self._own_root()), self.user) if self.user else None

    @property
    def domains(self) -> tuple[str, ...]:
        """Those of the own vault that it is limited to. None means all."""
        return ()

    @cached_property
    def servers(self) -> list[Server]:
        """The servers that are searched along with its vaults."""
        folders = self.caller.cwd, self.caller.project_dir, self.caller.vault
        return [] if self.roots else attached_servers(self.home, *folders)

    @cached_property
    def session_id(self) -> str:
        """The session that the agent is in now."""
        caller = self.caller
        found = session_of(self.home, caller.parent_process, caller.host_variables)
        return found or caller.session_id

    @property
    def name(self) -> str:
        """The name by which other agents know this one."""
        return instance_name(self.caller.instance, self.session_id)

    @property
    def schemas(self) -> Schemas:
        """The own vault's schemas, withheld ones too: take each name from `schema_name`."""
        return Schemas(self.vault, self.project, True)

    def pool(self, for_search: bool = False) -> ProjectPool:
        """The project's pool. A search uses the own vault's model, if there is such a vault."""
        vault = None
        with suppress(CogvecError):
            vault = self.vault if for_search else None
        caller = self.caller
        return ProjectPool(self.home, caller.cwd, caller.project_dir, vault, not self.roots)

    def view(self, as_of: int = 0) -> AgentView:
        """What it may read of the vault that it writes to."""
        return AgentView(self.vault, self.domains, as_of=as_of)

    def cite(self, view: AgentView, path: str) -> str:
        """A note's path, in a form that opens from the agent's folder."""
        if self.roots:
            return view.vault.absolute(path)
        return view.cite(path, self.caller.cwd)

    def recall(self, asked: requests.Recall) -> list[Hit]:
        """The best passages of all the agent's vaults, with their paths as they are cited."""
        request, found = search_request(asked), []
        filters, is_past = request.filters, asked.source == "conversations"
        remote = RemoteSearch([] if is_past else self.servers, request)
        for view in [self._past(filters.as_of)] if is_past else self._views(filters.as_of):
            # Filters count from the vault, but an agent writes a path as it was cited.
            root = view.vault.root
            places = (Path(os.path.normpath(self.project.cwd / path)) for path in filters.paths)
            inside = (
                Path(os.path.relpath(p, root)).as_posix() for p in places if p.drive == root.drive
            )
            widened = replace(filters, paths=(*filters.paths, *inside))
            hits = view.search(replace(request, filters=widened))
            self.notices += hits.notices
            found.append([hit.placed(partial(self.cite, view)) for hit in hits])
        for hits in remote.results():
            self.notices += hits.notices
            found.append(hits)
        best = merge_hits(found)[: asked.k]
        if any(hit.confidence >= WEAK for hit in best):
            return [hit for hit in best if hit.confidence >= _FAINT]
        return best

    def remember(self, asked: requests.Remember) -> Remembered:
        """Store an entry in the own vault. It can supersede only one that the agent may read."""

        def is_visible(old: Cited) -> bool:
            last = old.line + old.text.count("\n")
            return self.view().shows_all(old.path, old.line, last)

        entry = NewEntry.parse(**asked.model_dump(exclude={"domain", "supersedes", "user"}))
        if self._user:
            return store_for(self._user, entry, asked.domain, asked.supersedes, may_end=is_visible)
        return remember(self.vault, entry, asked.domain, asked.supersedes, may_end=is_visible)

    def context(self, asked: requests.Context) -> str:
        """The block that `cogvec context` gives, with its paths as they are cited."""
        cwd = Path(self.vault.root.anchor if self.roots else self.caller.cwd)
        shared, filters = self.get_vault(self._own_root()), filters_of(asked)
        return context(shared, asked.text, asked.limit, None, cwd, filters, self._user)

    def tasks(self, asked: requests.Tasks) -> list[Task]:
        """The own vault's open tasks that the agent may read, with their paths as cited."""
        shown = []
        for vault in dict.fromkeys([self.vault, self.get_vault(self._own_root())]):
            found, view = open_tasks(vault, domain=asked.domain), AgentView(vault, self.domains)
            for task in found:
                if view.shows_all(task.path, task.line, task.line):
                    row = view.passages(task.path, task.line, task.line)[0]
                    text = task_title(view.text(row).partition("\n")[0])
                    shown.append(replace(task, text=text, path=self.cite(view, task.path)))
        return sorted(shown, key=urgency)

    def done(self, asked: requests.Done) -> Done:
        """Tick a task of the own vault, if the agent may read it."""
        with changing(self._user, asked.ref) if self._user else nullcontext(self.vault) as vault:
            return tick(vault, asked.ref, self._may_change)

    def forget(self, asked: requests.Forget) -> Forgotten:
        """Remove an entry from the own vault or its conversations, if the agent may read it."""
        if self._user:
            with changing(self._user, asked.ref) as vault:
                return forget(vault, asked.ref, (), (), self._may_change)
        conversations = Archive.of(self.home, self.vault.root).notes
        return forget(self.vault, asked.ref, ERASERS, [conversations], self._may_change)

    def advise(self, paths: Sequence[str]) -> Iterator[tuple[AgentView, Advice]]:
        """The rules that fire on some paths, for each of the agent's vaults."""
        session_id = self.session_id
        for view in self._views():
            yield view, advise(view.vault, self.project, paths, session_id, view.domains)

    def find(self, target: str) -> tuple[AgentView, Excerpt]:
        """The note or section that `PATH` or `PATH#Section` names. A path may hold a `#` too."""
        views = self._views()
        with suppress(CogvecError):
            if Path(target).is_relative_to(Archive.of(self.home, self._own_root()).notes):
                views.append(self._past())
        for name, _, anchor in ((target, "", ""), target.rpartition("#"), target.partition("#")):
            for view, path in _notes_called(name, views, self.project.cwd):
                if view.passages(path):
                    return view, section_of(view, path, anchor)
                if path.startswith(FOLDER) and path in visible_names(_schema_set(view.vault)):
                    raise CogvecError("That is a schema. Read it with `schema_review`.")
        # Only the nearest names are checked against their files, since there may be very many.
        known = {path: view for view in views for path in view.notes()}
        nearest = get_close_matches(target[:200], known, _SUGGESTED)
        hint = suggestion(target, [path for path in nearest if known[path].passages(path)])
        raise CogvecError(
            f"No note called {target[:200]!r} can be shown: it is missing, empty, expired, outside "
            f"the vault, or withheld from agents. Use a path that `recall` cites.{hint}"
        )

    def schema_set(self) -> SchemaSet:
        """The own vault's schemas that the agent may know of."""
        self.vault.refresh("text")
        return _schema_set(self.vault)

    def schema_name(self, typed: str) -> str:
        """A schema's full name. A withheld one counts as missing, and is never suggested."""
        names = visible_names(schema_set := self.schema_set())
        with suppress(CogvecError), self.vault.read():
            if (path := schema_set.path_of(typed)) in names:
                return names[path]
        hint = suggestion(typed, names.values()) or " `schema_review` shows the others."
        raise CogvecError(
            f"There is no schema {typed[:80]!r}, or it is withheld from agents.{hint}"
        )

    def candidates(self) -> list[Candidate]:
        """The own vault's candidates that have no withheld member."""
        self.notices += self.vault.refresh("briefly")
        if self.vault.pending():
            self.notices.append("Some notes are not embedded yet. Ask again for more candidates.")
        if self.scan and not is_scanned(self.vault):
            self.scan(self.vault)
        return visible_candidates(self.vault)

    def _may_change(self, vault: OpenVault, target: Target) -> bool:
        view, lines = AgentView(vault, self.domains), (target.lines[0] + 1, target.lines[-1] + 1)
        return not target.is_withheld and view.shows_all(target.path, *lines)

    def _views(self, as_of: int = 0) -> list[AgentView]:
        """All that may be read, the own vault first. One that fails spoils no other."""
        left_out: list[str] = []

        def view(scope: VaultScope) -> AgentView:
            vault = self.get_vault(scope.root)
            self.notices += vault.notices + vault.refresh("briefly")
            return AgentView(vault, scope.domains, as_of=as_of)

        if not (views := gather(self._served(), view, left_out.append)) and not self.servers:
            raise CogvecError(" ".join(left_out))
        self.notices += left_out
        if self._user and (own := self._user.vault()):
            self.notices += own.refresh("briefly")
            views.insert(0, AgentView(own, as_of=as_of))
        return views

    def _past(self, as_of: int = 0) -> AgentView:
        """The conversations that the user chose to keep."""
        archive = Archive.of(self.home, self._own_root())
        archive.consent()  # refuses a newer format
        if not archive.notes.is_dir():
            raise CogvecError("No conversations are kept. The user can run `cogvec ingest`.")
        vault = self.get_vault(archive.notes)
        self.notices += vault.refresh("briefly")
        return AgentView(vault, as_of=as_of)

    def _own_root(self) -> Path:
        caller = self.caller
        if self.roots:
            return self.roots()[0]
        if root := own_vault(self.home, caller.cwd, caller.vault, caller.project_dir):
            return root
        if found := self._nearest():
            raise CogvecError(_untrusted(found))
        raise CogvecError(
            f"No vault was found at or above {caller.cwd}. The user can run `cogvec init` in a "
            "folder of notes, or start this server with --vault DIR."
        )

    def _served(self) -> list[VaultScope]:
        caller = self.caller
        if self.roots:
            return list(map(VaultScope, self.roots()))
        served = served_vaults(self.home, caller.cwd, caller.vault, caller.project_dir)
        if not (served or self.servers):
            return [VaultScope(self._own_root())]  # which raises, and says why there is none
        found = None if caller.vault else self._nearest()
        if found and all(scope.root != found for scope in served):
            self.notices.append(_untrusted(found))
        return served

    def _nearest(self) -> Path | None:
        return next(nearest_vaults(self.caller.cwd, self.caller.project_dir), None)


def _untrusted(root: Path) -> str:
    return (
        f"The vault {root} is not trusted, so it is not served. "
        "Ask the user to look at it, and to run `cogvec trust` in it if it is theirs."
    )


def _schema_set(vault: OpenVault) -> SchemaSet:
    with vault.read():
        return visible_schema_set(AgentView(vault))


def _notes_called(name: str, views: list[AgentView], cwd: Path) -> list[tuple[AgentView, str]]:
    """The notes that a name may mean. A path from the agent's folder comes first."""
    by_path, by_name = [], []
    for view in views if name else ():
        root, notes = view.vault.root, view.catalog.notes
        with suppress(CogvecError, ValueError), view.vault.read():  # ValueError: another drive
            if (path := Path(os.path.relpath(cwd / name, root)).as_posix()) in notes:
                by_path.append((view, path))
            if "#" not in name or name in notes:  # else its section would be passed over
                by_name.append((view, find_note(view.catalog, root, name)))
    return by_path + by_name


def section_of(view: AgentView, path: str, anchor: str) -> Excerpt:
    """Where a note or its section is. A withheld section counts as missing, and is never named."""
    target = f"{path}#{anchor}" if anchor else path
    with suppress(CogvecError), view.vault.read():
        part = read_excerpt(view.catalog, view.vault.root, target, SECTION)
        if view.passages(path, part.start_line, part.end_line):
            return part
    hint = suggestion(anchor, [view.label(h.title) for h in view.outline(path).values()])
    raise CogvecError(f"{path} has no section {anchor[:200]!r}.{hint}")
