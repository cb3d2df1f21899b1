"""A block of memory for the prompt of any chat application."""

import logging
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path

from cogvec.agent import personal
from cogvec.agent.entries import matching_lines
from cogvec.agent.prompts import Prompt
from cogvec.agent.quotes import Quote, facts_of, frame, title_of
from cogvec.agent.view import AgentView, ScopedVault
from cogvec.recall.confidence import confidences
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import Filters
from cogvec.recall.hits import WEAK, Hit
from cogvec.recall.remote import filter_arguments, outgoing, placed_title
from cogvec.recall.updates import standing_before
from cogvec.workspace.attachments import VaultScope, attached_to, gather
from cogvec.workspace.config import MAX_BUDGET
from cogvec.workspace.servers import HERE, answers, servers_of
from cogvec.workspace.users import User
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.chunking import Chunk
from cogvec_indexer.progress import Progress
from cogvec_indexer.terms import content_ids
from cogvec_indexer.text import fold

_CANDIDATES = 100
_USUAL, _STANDING = 3, 4
# All in log odds of relevance. Newness is worth less than any step of importance.
_WORTH_OF = {1: -1.5, 2: -0.75, 3: 0.0, 4: 1.5, 5: 2.0}
_NEWNESS = 0.4
_FAINT = 0.1  # below this confidence, no importance gets an entry in
_FAR_BEHIND = 4.0  # beside a sure match, one that is this much less likely is noise
_HALF_LIFE_DAYS = 30
_OUTDATED = 3  # how many of the best are checked for updates
_STEP = 0.01  # enough to go next to another entry
_IMPORTANCE_OF = {"pri=low": 2, "pri=med": 3, "pri=high": 4, "pri=critical": 5} | {
    f"importance={level}": level for level in _WORTH_OF
}
_STANDING_NAME = re.compile(r"\b(?:decision|rule|policy|preference|convention|pattern|adr)s?\b")
_STANDING_WORDS = re.compile(
    r"\b(?:decided|decision|agreed|always|never|must|prefers?|from now on)\b", re.IGNORECASE
)

log = logging.getLogger("cogvec.agent")


@dataclass(frozen=True)
class Relevant:
    """An entry on its way from a server, with its worth in log odds."""

    worth: float
    title: str
    text: str

    def quote(self, prefix: str = "") -> Quote:
        """The entry, cited by the `prefix` of its server."""
        return Quote(fold(self.text), placed_title(self.title, prefix), self.text[:MAX_BUDGET])


def context(
    vault: OpenVault,
    text: str,
    limit: int = 5,
    progress: Progress | None = None,
    cwd: Path | None = None,
    filters: Filters | None = None,
    user: User | None = None,
) -> str:
    """The entries that bear on `text`, quoted and cited. Empty if none does.

    Citations open from `cwd`, which is the vault's folder by default. With a `user`, their own
    memories compete with the vault's, and their profile comes first whatever the text and filters.
    """
    prompt = Prompt.read(text, vault.embedder)
    profile, own = _personal(user, prompt, filters or Filters(), cwd) if user else ([], [])
    if prompt.is_small_talk or (user and personal.asks_about_user(text)):
        return frame(profile + _best(own, limit))

    asked = {"text": outgoing(text), "limit": limit} if (servers := servers_of(vault)) else {}
    calls = [
        one.call(
            "team/relevant", list[Relevant], asked | filter_arguments(filters or Filters(), one)
        )
        for one in servers
    ]

    def search(scope: VaultScope) -> list[tuple[float, Quote]]:
        source = vault if scope.root == vault.root else vault.get_vault(scope.root)
        source.refresh("briefly", progress)
        scoped = ScopedVault(source, scope.domains)
        return _search(scoped, prompt, filters or Filters(), cwd or vault.root)

    found = [search(VaultScope(vault.root)), *gather(attached_to(vault), search, log.warning)]
    for server, entries in answers(calls, log.warning):
        found.append([(entry.worth, entry.quote(server.prefix)) for entry in entries[:limit]])
    return frame(profile + _best(chain(own, *found), limit))


def relevant_entries(
    vault: OpenVault, domains: tuple[str, ...], prompt: Prompt, filters: Filters, limit: int
) -> list[Relevant]:
    """What `context` would quote of one refreshed vault on another machine, the best first."""
    scoped = ScopedVault(vault, domains, HERE)
    found = [] if prompt.is_small_talk else _search(scoped, prompt, filters, vault.root)
    worths = {quote.key: worth for worth, quote in sorted(found, key=lambda pair: pair[0])}
    return [Relevant(worths[quote.key], quote.title, quote.text) for quote in _best(found, limit)]


def _search(
    scoped: ScopedVault, prompt: Prompt, filters: Filters, cwd: Path
) -> list[tuple[float, Quote]]:
    vault = scoped.vault
    for query in prompt.queries:  # outside the lock; the model keeps its recent vectors
        if vault.embedder.can_embed(query):
            vault.embedder.embed_query(query)
    with vault.read():
        view = AgentView(vault, scoped.domains, "", filters.as_of, filters, scoped.prefix)
        return [each for query in prompt.queries for each in _relevant(view, query, cwd)]


def _best(found: Iterable[tuple[float, Quote]], limit: int) -> list[Quote]:
    quotes: dict[str, Quote] = {}
    for _, quote in sorted(found, key=lambda pair: -pair[0]):
        quotes.setdefault(quote.key, quote)
    return list(quotes.values())[:limit]


def _personal(
    user: User, prompt: Prompt, filters: Filters, cwd: Path | None
) -> tuple[list[Quote], list[tuple[float, Quote]]]:
    """A user's profile, and their other memories that bear on a prompt, each with its worth."""
    if not (vault := user.vault()):
        return [], []
    folder = user.path if cwd in (None, user.shared.root) else user.folder.as_posix()
    with vault.read("briefly"):
        profile, sent = personal.profile(AgentView(vault, as_of=filters.as_of), folder)
        view = AgentView(vault, as_of=filters.as_of, filters=filters)
        view.allowed[sent] = False
        found = []
        for row, odds in personal.matching(view, prompt):
            chunk, quote = personal.quoted(view, row, folder)
            worth = odds + _WORTH_OF[importance_of(chunk)] + _newness(chunk, view.today)
            found += [(worth, quote)] if quote.text else []
    return profile, found


def _newness(chunk: Chunk, today: int) -> float:
    return float(_NEWNESS * 0.5 ** (max(today - chunk.last_day, 0) / _HALF_LIFE_DAYS))


def importance_of(chunk: Chunk) -> int:
    """From 1 to 5: as stated, else 4 for what reads as a standing decision, else 3."""
    if stated := [_IMPORTANCE_OF[field] for field in chunk.fields if field in _IMPORTANCE_OF]:
        return stated[0]
    is_named = _STANDING_NAME.search(" ".join([chunk.path, *chunk.tags]).casefold())
    is_worded = chunk.kind == "observation" and _STANDING_WORDS.search(chunk.visible)
    return _STANDING if is_named or is_worded or chunk.tier == "hot" else _USUAL


def _relevant(view: AgentView, text: str, cwd: Path) -> Iterator[tuple[float, Quote]]:
    """Each entry that bears on a query, with its worth. An update goes by what it updates."""
    query = QueryFeatures(view.catalog, text, view.vault.embedder)
    ranking, with_expired = view.rank_with_expired(query)
    worths = _worths(view, query, ranking.rows[:_CANDIDATES])
    best = sorted(worths, key=lambda row: -worths[row])[:_OUTDATED]
    if best and (standing := standing_before(query, best[0], best[1:])) is not None:
        worths[standing] = worths[best[0]] + _STEP
    if with_expired:
        worths[int(with_expired.rows[0])] = max(worths.values(), default=0) + _STEP
    cues = dict.fromkeys(worths, "" if query.timing.is_all else query.text)
    latest: dict[int, int] = {}
    for row in sorted(worths, key=lambda row: -worths[row])[:_OUTDATED]:
        for step, update in enumerate(reversed(ranking.updates(query, row, view.allowed)), 1):
            worth = worths[row] + _STEP * (step if update.leads else -1)
            worths[update.row] = max(worths.get(update.row, worth), worth)
            cues[update.row] = update.text
            latest |= {row: update.row} if update.leads else {}
    for row, worth in worths.items():
        if hit := view.hit(row, ranking.copies.get(row, ()), latest.get(row)):
            chunk = replace(view.catalog.chunk(row), heading=hit.heading, uncommented=hit.text)
            cited = hit.placed(partial(view.cite, cwd=cwd))
            yield from ((worth, quote) for quote in _quotes(view, chunk, cited, cues[row]))


def _worths(view: AgentView, query: QueryFeatures, rows: Rows) -> dict[int, float]:
    """In log odds, for those of some passages that are worth quoting."""
    chances, worths = confidences(query, rows), dict[int, float]()
    if (best := chances.max(initial=0)) < WEAK:
        return worths
    bar = max(_odds(WEAK), _odds(best) - _FAR_BEHIND)
    asked, seen = set(content_ids(query.text)), set[str]()
    for row, chance in zip(rows.tolist(), chances.tolist(), strict=True):
        if chance < _FAINT:
            continue
        chunk = replace(view.catalog.chunk(row), uncommented=view.text(row))
        # Beside a note's best passage, another must have a word of the query.
        is_further = chunk.path in seen and not query.timing.is_all
        if is_further and asked.isdisjoint(content_ids(chunk.visible)):
            continue
        seen.add(chunk.path)
        gain = _WORTH_OF[importance_of(chunk)]
        newness = _newness(chunk, view.today)
        if _odds(chance) + max(gain, 0) >= bar:
            worths[row] = _odds(chance) + gain + newness
    return worths


def _odds(confidence: float) -> float:
    return math.log(confidence / max(1 - confidence, 1e-6))


def _quotes(view: AgentView, chunk: Chunk, hit: Hit, query: str) -> Iterator[Quote]:
    """One for each unbroken run of the passage's lines that match."""
    lines = chunk.visible.rstrip().split("\n")
    kept = matching_lines(lines, query, chunk, view.vault.embedder)
    for _, run in groupby(enumerate(kept), lambda pair: pair[1] - pair[0]):
        places = [place for _, place in run if lines[place].strip()]
        text = "\n".join(lines[places[0] : places[-1] + 1]) if places else ""
        if text and not re.fullmatch("#+ .*", text):  # the title of an empty note says nothing
            first, last = chunk.start_line + places[0], chunk.start_line + places[-1]
            facts, locator = ", ".join(facts_of(hit)), view.locator(chunk.path, first, last)
            title = title_of(hit.path, first, last, hit.heading, facts, locator)
            yield Quote(fold(text), title, text)
