"""The public API."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from cogvec.agent.context import context
from cogvec.api import requests
from cogvec.api.wiring import BOOSTS, ERASERS
from cogvec.bootstrap.find_vault import CONFIG_NAME
from cogvec.conversations.ingest import recall_conversations
from cogvec.memory.create import create_vault
from cogvec.memory.entry import NewEntry
from cogvec.memory.forget import Forgotten, forget
from cogvec.memory.remember import Remembered, remember
from cogvec.memory.tasks import Done, Task, open_tasks, tick
from cogvec.memory.users import (
    UserExport,
    export,
    forget_for,
    keep,
    recall_for,
    remember_for,
    tasks_for,
    tick_for,
)
from cogvec.recall.filters import Day, Filters, OneOrMore
from cogvec.recall.hits import Hits
from cogvec.recall.remote import remote_excerpt
from cogvec.recall.search import Request, recall, related_notes
from cogvec.recall.signals import DEFAULT_WEIGHTS, check_weights
from cogvec.schemas.firing import prepare_profiles
from cogvec.workspace.attachments import check_served
from cogvec.workspace.config import load_user_config
from cogvec.workspace.conversations import Archive
from cogvec.workspace.embedding import publishing
from cogvec.workspace.health import IndexReport, Status, count, read_status
from cogvec.workspace.home import Home
from cogvec.workspace.links import Graph, Links, names_in, on_own_lines
from cogvec.workspace.locate import Place, locate_vault
from cogvec.workspace.project import Project
from cogvec.workspace.reading import Excerpt, find_note, read_excerpt, split_citation
from cogvec.workspace.servers import SCHEME, servers_of
from cogvec.workspace.users import User, user_ids
from cogvec.workspace.vault import OpenVault, translate_errors
from cogvec_indexer.chunking import CARD, PASSAGE
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.progress import Progress

if TYPE_CHECKING:  # each is imported on first use, since most commands need none
    from cogvec.api.housekeeping import Housekeeping
    from cogvec.api.pool import ProjectPool
    from cogvec.api.schemas import Schemas
    from cogvec.chat.pipeline import Chat


class Vault:
    """A folder of Markdown and its index. Every method raises `CogvecError` when it fails."""

    def __init__(
        self, vault: OpenVault, is_named: bool = True, cwd: Place = None, project_dir: str = ""
    ) -> None:
        """Wrap a vault that is open already. Otherwise use `Vault.open` or `Vault.init`.

        `is_named` says that the user chose it, so that it may be served without being trusted.
        `cwd` and `project_dir` locate the project for `schemas` and `pool`.
        """
        self._vault, self._is_named = vault, is_named
        self._cwd, self._project_dir = cwd, project_dir

    @classmethod
    @translate_errors()
    def open(cls, path: Place = None, *, model: str | None = None, home: Place = None) -> Self:
        """The vault at `path`, else the one that the environment or working folder points to.

        `model` overrides the configured embedding model, and `home` overrides `COGVEC_HOME`.
        """
        return cls.borrow(lambda root: OpenVault(root, Home.locate(home), model), path)

    @classmethod
    @translate_errors()
    def borrow(cls, get_vault: Callable[[Path], OpenVault], path: Place = None) -> Self:
        """As `open`, from a process that keeps each vault open once."""
        vault = get_vault(locate_vault(path))
        _check_configured_weights(vault)
        return cls(vault, is_named=bool(path or os.environ.get("COGVEC_VAULT")))

    @classmethod
    @translate_errors()
    def init(
        cls,
        path: Place = None,
        *,
        template: str | None = None,
        domains: OneOrMore = (),
        home: Place = None,
    ) -> Self:
        """Make a folder a vault by giving it a `.cogvec.toml`, trust it, and open it.

        `template="cog"` adds what is missing of Cog's layout, for `domains`, and `"project"` adds
        notes for systems, modules and integrations.
        """
        return cls.open(create_vault(path, Home.locate(home), template, domains).root, home=home)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the index in memory, unless it is the daemon's."""
        if not self._vault.has_worker:
            self._vault.close()

    @property
    def root(self) -> Path:
        """The vault's folder."""
        return self._vault.root

    @property
    def opened(self) -> OpenVault:
        """The config and index underneath, for cogvec's own packages."""
        return self._vault

    @property
    def schemas(self) -> "Schemas":
        """Standing rules, the candidates for them, and their advice."""
        from cogvec.api.schemas import Schemas

        project = Project(Path(self._cwd or Path.cwd()), self._project_dir)
        return Schemas(self._vault, project, self._is_named)

    @property
    def pool(self) -> "ProjectPool":
        """What the agents on the project share."""
        from cogvec.api.pool import ProjectPool

        cwd = Path(self._cwd or Path.cwd())
        is_shared = not self._vault.is_behind_port
        return ProjectPool(self._vault.home, cwd, self._project_dir, self._vault, is_shared)

    @property
    def housekeeping(self) -> "Housekeeping":
        """Archiving, audits, threads and briefings."""
        from cogvec.api.housekeeping import Housekeeping

        return Housekeeping(self._vault)

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each ranking signal."""
        return DEFAULT_WEIGHTS | self._vault.config.weights

    @translate_errors()
    def trust(self, trusted: bool = True) -> None:
        """Let the vault reach outside its folder, choose a model, and be served to an agent."""
        old = self._vault
        old.home.set_trust(old.root, trusted)
        old.close()
        self._vault = OpenVault(old.root, old.home, old.chosen_model)

    @translate_errors()
    def index(
        self,
        *,
        rebuild: bool = False,
        publish: bool = False,
        ray: str | None = None,
        progress: Progress | None = None,
    ) -> IndexReport:
        """Bring the index fully up to date. `rebuild` reads every note again.

        `publish` adds the vectors to the shared store. `ray` is the address of a Ray cluster to
        embed on, or "" for a local one.
        `progress` is told the stage, how much of it is done, and its size.
        """
        vault, store, cluster = self._vault, self._vault.shared, None
        if publish and not store:
            remedy = "Set COGVEC_SHARED, or `shared` in your own or a trusted config."
            raise CogvecError(f"There is no place to publish to. {remedy}")
        if ray is not None:
            from cogvec.workspace.embedding.cluster import Cluster

            cluster = Cluster(vault, ray, progress)
        counts, embedded, fetched, notices = vault.index_all(progress, rebuild, cluster)
        prepare_profiles(vault)
        published = 0
        if publish and store:  # which makes the store if there was none, or names what is wrong
            published, notices = publishing.publish(vault, store, progress), []
        notices += publishing.unpublish(vault)
        with vault.read() as index:
            sizes = count(index.catalog, CARD), count(index.catalog, PASSAGE)
        changes = counts["added"], counts["changed"], counts["removed"]
        left_out = vault.problems(), vault.skipped()
        return IndexReport(*sizes, *changes, embedded, *left_out, fetched, published, notices)

    @translate_errors()
    def status(self) -> Status:
        """What is indexed, what is pending, and what is wrong."""
        from cogvec.housekeeping.archive.repair import find_leaks  # large, and seldom used

        status = read_status(self._vault)
        return replace(status, problems=status.problems + find_leaks(self._vault))

    @translate_errors()
    def notes(self) -> list[str]:
        """The path of every indexed note."""
        with self._vault.read("text") as index:
            return sorted(names_in(index.catalog).paths)

    @translate_errors()
    def recall(
        self,
        query: str,
        k: int = 10,
        *,
        level: int = 2,
        mode: str = "blend",
        budget: int | None = None,
        history: Sequence[str] | None = None,
        rerank: bool = False,
        weights: Mapping[str, float] | None = None,
        path: OneOrMore = (),
        domain: OneOrMore = (),
        tag: OneOrMore = (),
        tier: OneOrMore = (),
        where: Mapping[str, object] | None = None,
        since: Day = None,
        until: Day = None,
        as_of: Day = None,
        attached: bool = True,
        source: str = "vault",
        user: str | None = None,
        progress: Progress | None = None,
    ) -> Hits:
        """The `k` best passages, sections (`level=1`) or notes (`level=0`), as the files are now.

        `mode` is `blend`, `keyword` or `vector`. `budget` caps the characters of text returned.
        `history` holds the earlier prompts, oldest first. `weights` overrides some of `.weights`.
        `since`, `until` and `as_of` take a date, `yesterday`, a weekday or a span such as `7d`.
        `attached=False` leaves out the vaults that the user's config attaches to this one.
        `source="conversations"` searches what `cogvec ingest` kept, in place of the vault.
        `user` adds that user's own memories.
        """
        asked = requests.Recall.check(
            query=query,
            k=k,
            level=level,
            mode=mode,
            budget=budget,
            history=history,
            rerank=rerank,
            weights=weights,
            path=path,
            domain=domain,
            tag=tag,
            tier=tier,
            where=_as_texts(where),
            since=since,
            until=until,
            as_of=as_of,
            attached=attached,
            source=source,
            user=user,
        )
        if asked.source == "conversations":
            return recall_conversations(self._vault, search_request(asked), progress)
        hits = recall(self._vault, request := search_request(asked), asked.attached, progress)
        return recall_for(self._user(asked), request, hits) if asked.user else hits

    @translate_errors()
    def context(
        self,
        text: str,
        limit: int = 5,
        *,
        user: str | None = None,
        where: Mapping[str, object] | None = None,
        progress: Progress | None = None,
        **filters: OneOrMore | Day,
    ) -> str:
        """A block for a prompt, of at most `limit` entries that bear on `text`. It may be empty.

        It takes the filters of `recall`. `user` adds that user's profile and own memories.
        A vault that was found from the working folder, and not named, must be trusted.
        """
        given = {"text": text, "limit": limit, "user": user, "where": _as_texts(where)}
        asked = requests.Context.check(**given, **filters)
        check_served(self._vault.home, self.root, self._is_named)
        person = self._user(asked) if asked.user else None
        return context(
            self._vault, asked.text, asked.limit, progress, None, filters_of(asked), person
        )

    @translate_errors()
    def remember(
        self,
        text: str,
        *,
        domain: str | None = None,
        tag: OneOrMore = (),
        kind: str | None = None,
        importance: int | None = None,
        due: Day = None,
        until: Day = None,
        supersedes: str | None = None,
        user: str | None = None,
        progress: Progress | None = None,
    ) -> Remembered:
        """Add a dated entry to the right note, unless the vault has it. Refuses noise and secrets.

        `kind` is `observation` or `task`. `supersedes` is the REF of an entry that ends today.
        With a `user`, it goes to that user's own notes.
        """
        asked = requests.Remember.check(
            text=text,
            domain=domain,
            tag=tag,
            kind=kind,
            importance=importance,
            due=due,
            until=until,
            supersedes=supersedes,
            user=user,
        )
        entry = NewEntry.parse(**asked.model_dump(exclude={"domain", "supersedes", "user"}))
        if asked.user:
            return remember_for(self._user(asked), entry, asked.domain, asked.supersedes)
        return remember(self._vault, entry, asked.domain, asked.supersedes, progress)

    @translate_errors()
    def forget(self, ref: str, *, user: str | None = None) -> Forgotten:
        """Remove an entry from its note, the index and every cache. A `user` has only their own."""
        if (asked := requests.Forget.check(ref=ref, user=user)).user:
            return forget_for(self._user(asked), ref)
        conversations = Archive.of(self._vault.home, self.root).notes
        return forget(self._vault, ref, ERASERS, [conversations])

    @translate_errors()
    def tasks(self, *, domain: OneOrMore = (), user: str | None = None) -> list[Task]:
        """The open tasks, with a `user`'s own, by due date and then by priority."""
        if (asked := requests.Tasks.check(domain=domain, user=user)).user:
            found = tasks_for(self._user(asked), asked.domain)
        else:
            found = open_tasks(self._vault, domain=asked.domain)
        return [replace(task, path=self._vault.cited(task.path)) for task in found]

    @translate_errors()
    def done(self, ref: str, *, user: str | None = None) -> Done:
        """Tick a task, in the dialect that it is written in. A `user` has only their own."""
        asked = requests.Done.check(ref=ref, user=user)
        return tick_for(self._user(asked), ref) if asked.user else tick(self._vault, ref)

    @translate_errors()
    def capture(self, text: str, *, user: str | None = None) -> list[Remembered]:
        """Keep the facts, preferences and tasks that a user stated in a message. Needs no LLM."""
        from cogvec.memory.capture import statements_in

        person = self._user(requests.Capture.check(text=text, user=user))
        return keep(person, ((found, []) for found in statements_in(text, self._vault.embedder)))

    @translate_errors()
    def users(self) -> list[str]:
        """The id of every user who has stored something."""
        return user_ids(self._vault)

    @translate_errors()
    def export_user(self, user: str | None) -> UserExport:
        """All that is kept of a user. None stands for chats without one."""
        return export(self._user(requests.ForUser.check(user=user)))

    @translate_errors()
    def erase_user(self, user: str | None) -> bool:
        """Delete a user's memories, personality and index. False if there were none."""
        return self._user(requests.ForUser.check(user=user)).erase()

    @translate_errors()
    def chat(
        self,
        user: str | None = None,
        *,
        handlers: Mapping[str, Callable[[str], str]] | None = None,
        **options: str | float | None,
    ) -> "Chat":
        """A conversation with a language model that remembers `user`.

        The `options` are `base_url`, `llm`, `profile`, `language`, `plain_text`, `capture` and
        `timeout`. `handlers` gives, for an intent in the commands' table, a function of the input.
        """
        from cogvec.chat.pipeline import Chat, Settings
        from cogvec.chat.providers import provider_for

        asked, own = requests.Chat.check(user=user, **options), self._vault.config.chat
        check_served(self._vault.home, self.root, self._is_named)
        url = own.base_url if asked.base_url is None else asked.base_url
        provider = provider_for(url, asked.llm or (own.llm if url == own.base_url else ""))
        given = asked.model_dump(exclude={"user", "base_url", "llm"}, exclude_none=True)
        return Chat(self._user(asked), provider, Settings(**given, handlers=handlers or {}))

    @translate_errors()
    def init_chat(self, profile: str = "default") -> list[str]:
        """Write a profile and the commands' table to edit, unless they exist. Returns the paths."""
        from cogvec.chat.commands import write_table
        from cogvec.chat.profile import write_profile

        return [write_profile(self._vault, profile), write_table(self._vault)]

    @translate_errors()
    def show(self, path: str, level: int = 2) -> Excerpt:
        """The summary (0), outline (1) or text (2) of `PATH`, `PATH#Section` or `PATH:3-7`."""
        asked = requests.Show.check(path=path, level=level)
        target, lines = split_citation(asked.path)
        if target.startswith(SCHEME):
            excerpt = remote_excerpt(servers_of(self._vault), target, asked.level)
        else:
            with self._vault.read("text") as index:
                excerpt = read_excerpt(index.catalog, self.root, target, asked.level)
            excerpt = replace(excerpt, path=self._vault.cited(excerpt.path))
        return excerpt.within(*lines) if lines else excerpt

    @translate_errors()
    def links(self, path: str) -> Links:
        """The links out of a note, and those back to it."""
        asked = requests.Links.check(path=path)
        with self._vault.read("text") as index:
            found = find_note(index.catalog, self.root, asked.path)
            graph = index.catalog.derive(Graph)
        links, cited = graph.links(found), self._vault.cited
        out, back = (
            [link.placed(cited) for link in on_own_lines(self.root, some)]
            for some in (links.out, links.back)
        )
        return Links(cited(found), out, back)

    @translate_errors()
    def related(self, path: str, k: int = 10, *, progress: Progress | None = None) -> Hits:
        """The notes closest to one note, by meaning and by links."""
        asked = requests.Related.check(path=path, k=k)
        notices = self._vault.refresh("briefly", progress)
        with self._vault.read() as index:
            found = find_note(index.catalog, self.root, asked.path)
            hits = related_notes(index.catalog, found, asked.k)
        hits[:] = (hit.placed(self._vault.cited) for hit in hits)
        hits.notices[:0] = notices
        return hits

    def _user(self, asked: requests.ForUser) -> User:
        return User(self._vault, asked.user or "")


def filters_of(asked: requests.Filtered) -> Filters:
    """An operation's filters as the search takes them."""
    days = asked.since, asked.until, asked.as_of
    return Filters.parse(asked.path, asked.domain, asked.tag, asked.tier, asked.where, *days)


def _as_texts(where: object) -> object:
    """Python may give a field's value as a number or a date."""
    return {k: str(v) for k, v in where.items()} if isinstance(where, Mapping) else where or {}


def search_request(asked: requests.Recall) -> Request:
    """A recall's arguments as the search takes them, with every feature's boost."""
    check_weights(asked.weights)
    filters = filters_of(asked)
    options = asked.model_dump(include={"k", "level", "mode", "budget", "rerank", "weights"})
    return Request(asked.query, **options, history=asked.history, filters=filters, boosts=BOOSTS)


def _check_configured_weights(vault: OpenVault) -> None:
    """The config is read below the ranking, where the signals' names are not known."""
    for name, weight in vault.config.weights.items():
        try:
            check_weights({name: weight})
        except CogvecError as error:
            is_users = load_user_config(vault.home).weights.get(name) == weight
            file = vault.home.config_file if is_users else vault.root / CONFIG_NAME
            raise CogvecError(f"{file}: {error}") from None
