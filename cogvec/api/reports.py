"""Reports for the web page: search facets, housekeeping findings and attention history."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import date
from itertools import combinations, islice
from typing import TypeVar

import numpy as np
import pyarrow.compute as pc

from cogvec.attention.history import History, TurnRecord
from cogvec.attention.keywords import load_keywords, resolve
from cogvec.attention.labels import Label, verdicts_for
from cogvec.attention.misses import take_in_misses
from cogvec.attention.outcomes import CAUSES, Wording
from cogvec.attention.state import HOT, WARM
from cogvec.housekeeping.audit import audit
from cogvec.housekeeping.changes import make_changes
from cogvec.housekeeping.notes import Notes
from cogvec.housekeeping.run import Report, run_housekeeping
from cogvec.recall.filters import in_domain
from cogvec.schemas.discovery.candidates import rejections
from cogvec.schemas.store import open_schema_store
from cogvec.workspace.attachments import attached_to, gather
from cogvec.workspace.health import count
from cogvec.workspace.links import Graph, Names, names_in
from cogvec.workspace.vault import OpenVault, translate_errors
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.chunking import PASSAGE
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import digest

T = TypeVar("T")

MAX_VALUES = 2_000
QUICK_PASSAGES = 500
MAX_TURNS_READ = 5_000
MAX_CONVERSATIONS = 200
MAX_TURNS = 200
MAX_NOTES = 40

_TOPIC_WORDS = 6
_TOGETHER = 8  # of one turn's notes, so that pairs stay few


@dataclass(frozen=True)
class Facets:
    """The values in use, the commonest first."""

    domains: list[str]
    tags: list[str]
    tiers: list[str]


@translate_errors()
def read_facets(vault: OpenVault) -> Facets:
    """The domains, tags and tiers that a search can filter by, in attached vaults too."""

    def counted(searched: OpenVault, domains: tuple[str, ...]) -> list[Counter[str]]:
        with searched.read("text") as index:
            return _value_counts(index.catalog, domains)

    columns = zip(*_each_searched(vault, counted), strict=True)
    totals = (sum(counts, Counter[str]()) for counts in columns)
    return Facets(*([value for value, _ in total.most_common(MAX_VALUES)] for total in totals))


def _value_counts(catalog: Catalog, domains: tuple[str, ...]) -> list[Counter[str]]:
    allowed = catalog.at(PASSAGE)
    if domains:
        allowed = allowed & np.any([in_domain(catalog, name) for name in domains], axis=0)
    rows = catalog.table.select(["domain", "tags", "tier"]).filter(allowed)
    return [
        Counter({e["values"]: e["counts"] for e in c.value_counts().to_pylist() if e["values"]})
        for c in (rows["domain"], pc.list_flatten(rows["tags"]), rows["tier"])
    ]


@dataclass(frozen=True)
class Revision:
    """Changes when a searched note does, when the last one is embedded, and at midnight."""

    revision: str


@translate_errors()
def read_revision(vault: OpenVault) -> Revision:
    """The notes that a worker has read so far, and the rejected candidates. It reads no note."""

    def state(searched: OpenVault, _: object) -> object:
        if not searched.is_ready:
            return None
        with searched.read() as index:
            return index.catalog.derive(_versions), not searched.pending()

    with open_schema_store(vault) as store:
        rejected = [record.id for record in rejections(store)]
    return Revision(digest(repr([date.today(), rejected, *_each_searched(vault, state)]).encode()))


def _versions(catalog: Catalog) -> int:
    return hash(frozenset(catalog.versions.items()))


def _each_searched(vault: OpenVault, use: Callable[[OpenVault, tuple[str, ...]], T]) -> list[T]:
    """What `use` makes of the vault, and of each attached one with the domains that it shares."""
    others = gather(
        attached_to(vault),
        lambda other: use(vault.get_vault(other.root), other.domains),
        lambda _: None,  # a search names the cause
    )
    return [use(vault, ()), *others]


@dataclass(frozen=True)
class Findings(Report):
    """What `cogvec housekeeping` reports."""

    thorough: bool
    """False if no duplicates or topics were sought."""


@translate_errors()
def read_findings(vault: OpenVault, thorough: bool = False) -> Findings:
    """The housekeeping report. Finding duplicates is slow, so a large vault needs `thorough`."""
    with vault.read("text") as index:
        thorough |= count(index.catalog, PASSAGE) <= QUICK_PASSAGES
    if thorough:
        return Findings(**vars(run_housekeeping(vault)), thorough=True)
    return Findings(
        make_changes(vault), audit(Notes(vault), date.today()), [], [], [], thorough=False
    )


@dataclass(frozen=True)
class ConversationSummary:
    """One session, or one subagent of it."""

    session_id: str
    agent_id: str
    instance: str
    last_time: float
    turns: int
    keywords: list[str]
    """The keywords of its first prompts."""


@dataclass(frozen=True)
class ConversationList:
    """Sessions, the latest first."""

    conversations: list[ConversationSummary]
    complete: bool
    """False if older ones were left out."""


@dataclass(frozen=True)
class Edge:
    """Why one note rises with another."""

    source: str
    target: str
    kind: str
    """`declared` in keywords.json, `linked` in a note, or called up `together` by one prompt."""
    turns: int
    """In how many turns both were called up."""


@dataclass(frozen=True)
class ConversationDetail:
    """The latest turns of one session, oldest first."""

    turns: list[TurnRecord]
    notes: list[str]
    """Those that drew the most attention, in the order in which they first did."""
    note_count: int
    edges: list[Edge]
    complete: bool
    """False if earlier turns were left out."""
    hot: float
    warm: float
    notices: list[str]
    labels: list[Label]
    causes: dict[str, Wording]


@translate_errors()
def list_conversations(vault: OpenVault) -> ConversationList:
    """The sessions in a vault's latest turns."""
    with closing(History(vault.home)) as history:
        take_in_misses(vault.home, history)
        turns = list(islice(history.turns(str(vault.root)), MAX_TURNS_READ))
    grouped: dict[tuple[str, str, str], list[TurnRecord]] = {}
    for turn in turns:
        grouped.setdefault(_owner(turn.session_id, turn.agent_id, turn.instance), []).append(turn)
    listed = list(map(_summary, islice(grouped.values(), MAX_CONVERSATIONS)))
    return ConversationList(listed, len(turns) < MAX_TURNS_READ and len(listed) == len(grouped))


@translate_errors()
def read_conversation(
    vault: OpenVault, session_id: str, agent_id: str, instance: str
) -> ConversationDetail:
    """One session's turns and notes. `instance` names an imported one, which has no id."""
    owner = _owner(session_id, agent_id, instance)
    with closing(History(vault.home)) as history:
        found = history.turns(str(vault.root), session_id=session_id, instance=owner[2])
        own = (t for t in found if _owner(t.session_id, t.agent_id, t.instance) == owner)
        latest = list(islice(own, MAX_TURNS + 1))
        given = history.labels(str(vault.root))
    labels = [
        Label(turn.time, name, verdict, turn.prompt_keywords)
        for turn in latest
        for name, verdict in verdicts_for(turn.prompt_keywords, given).items()
    ]
    if not latest:
        raise CogvecError("The history holds no such conversation. It may have expired.")
    turns = latest[:MAX_TURNS][::-1]
    heat: dict[str, float] = {}
    for turn in turns:
        for outcome in turn.outcomes:  # an opening's notes have no score
            if outcome.sent and outcome.kind == "note":
                heat.setdefault(outcome.name, 0)
        for name in turn.hot + turn.warm:
            heat[name] = heat.get(name, 0) + turn.scores.get(
                name, HOT if name in turn.hot else WARM
            )
    current = {*turns[-1].hot, *turns[-1].warm}  # which have had no time to add up
    hottest = set(sorted(heat, key=lambda name: (name not in current, -heat[name]))[:MAX_NOTES])
    notes = [name for name in heat if name in hottest]
    notices: list[str] = []
    edges = _edges(vault, turns, notes, notices)
    is_complete = len(latest) <= MAX_TURNS
    return ConversationDetail(
        turns, notes, len(heat), edges, is_complete, HOT, WARM, notices, labels, CAUSES
    )


def _owner(session_id: str, agent_id: str, instance: str) -> tuple[str, str, str]:
    return session_id, agent_id, "" if session_id else instance


def _summary(turns: list[TurnRecord]) -> ConversationSummary:
    words = dict.fromkeys(word for turn in reversed(turns) for word in turn.prompt_keywords)
    last, topic = turns[0], list(words)[:_TOPIC_WORDS]
    prompts = sum(turn.is_prompt for turn in turns)
    return ConversationSummary(
        last.session_id, last.agent_id, last.instance, last.time, prompts, topic
    )


def _edges(
    vault: OpenVault, turns: list[TurnRecord], notes: list[str], notices: list[str]
) -> list[Edge]:
    """One edge for each related pair, of the kind that says the most."""
    together = Counter(
        pair
        for turn in turns
        for pair in combinations(sorted(set(turn.activated[:_TOGETHER]) & set(notes)), 2)
    )
    relations = [(*pair, "together") for pair in together]
    with vault.read("text") as index:
        names, graph = names_in(index.catalog), index.catalog.derive(Graph)
    relations += [(a, b, "linked") for a in notes for b in sorted(graph.neighbours(a) & set(notes))]
    try:
        relations += [
            (a, b, "declared") for a, b in _declared(vault, names) if {a, b} <= set(notes)
        ]
    except CogvecError as error:
        notices.append(str(error))
    edges = {}
    for source, target, kind in relations:
        pair = min(source, target), max(source, target)
        edges[pair] = Edge(source, target, kind, together[pair])
    return list(edges.values())


def _declared(vault: OpenVault, names: Names) -> Iterator[tuple[str, str]]:
    for written, partners in load_keywords(vault.root).co_activation.items():
        source = resolve(names, written)
        for target in (resolve(names, partner) for partner in partners):
            if source and target and source != target:
                yield source, target
