"""The list of candidates: clusters of notes that may deserve a rule, kept from scan to scan."""

import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from cogvec.recall.cite import ref_of
from cogvec.schemas.discovery.naming import Vocabulary, suggest_name
from cogvec.schemas.file import name_of
from cogvec.schemas.firing import rebuild_profile
from cogvec.schemas.fit import build_profile
from cogvec.schemas.members import Member, Unit, load_units
from cogvec.schemas.schema_set import SchemaSet, schema_paths
from cogvec.schemas.store import KEPT_SECONDS, Record, SchemaStore, open_schema_store
from cogvec.workspace.editing import write_lock
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import digest

_NEW_EVIDENCE = 3  # further members that bring a rejected cluster back


def keys_of(member: Member) -> list[str]:
    """One key that survives a move, and one that survives an edit."""
    return [member.ref, member.ref if member.scope == "entry" else ref_of(member.link)]


class MemberLookup:
    """Finds the members of a record among those that a vault has now."""

    def __init__(self, members: list[Member]) -> None:
        self._numbers: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for number, (ref, place) in enumerate(map(keys_of, members)):
            for key in {(ref, place), (ref,), (place,)}:
                self._numbers[key].append(number)

    def present(self, record: Record) -> list[int]:
        """The positions of those that are still there, in the record's order."""
        known = self._numbers
        found = (known[ref, at] or known[ref,] or known[at,][:1] for ref, at in record.members)
        return list(dict.fromkeys(number for numbers in found for number in numbers))


def identify(groups: list[list[Member]], earlier: list[Record]) -> list[Record]:
    """For each group, the earlier record of which it holds half or more, else a new one."""
    holders = defaultdict(set)
    for place, record in enumerate(earlier):
        for key in (key for keys in record.members for key in keys):
            holders[key].add(place)
    shared = Counter(
        (number, place)
        for number, group in enumerate(groups)
        for member in group
        for place in set[int]().union(*(holders.get(key, ()) for key in keys_of(member)))
    )
    heirs: dict[int, Record] = {}
    inherited = set()
    for (number, place), count in sorted(shared.items(), key=lambda item: (-item[1], item[0])):
        is_free = number not in heirs and place not in inherited
        if is_free and 2 * count >= len(earlier[place].members):
            heirs[number] = earlier[place]
            inherited.add(place)
    ids = {record.id for record in earlier}
    for number, group in enumerate(groups):
        if number not in heirs:
            name = ref_of(" ".join(sorted(member.ref for member in group)))[:8]
            while name in ids:
                name = ref_of(name)[:8]
            ids.add(name)
            heirs[number] = Record(name)
    return [heirs[number] for number in range(len(groups))]


@dataclass(frozen=True)
class Candidate:
    """A cluster that passed every gate."""

    id: str
    name: str
    terms: list[str]
    members: list[Member]
    """The most typical first."""
    cohesion: float
    stability: float
    command: str
    """Makes it a draft schema."""


def find_candidates(vault: OpenVault) -> list[Candidate]:
    """Cluster the vault afresh. The best candidates come first."""
    from cogvec.schemas.discovery import clustering  # SciPy is slow to import

    vault.refresh("briefly")
    fingerprint = _fingerprint(vault)
    catalog, units, vectors = load_units(vault)
    clusters = clustering.gated_clusters(vault, catalog, units, vectors)
    members = [unit.member for unit in units]
    groups = [[members[number] for number in cluster.members] for cluster in clusters]
    terms = list(map(Vocabulary(members).distinctive, groups))
    with vault.read():
        schema_set = SchemaSet(vault)
        held = [
            [u.member for u in schema_set.members_of(d).units]
            for d in schema_set.documents.values()
        ]
        names = {name_of(path) for path in schema_set.catalog.derive(schema_paths)}
    covered, candidates = _covered(groups, held), []
    with write_lock(vault), open_schema_store(vault) as store:
        now = time.time()
        kept = [r for r in store.records() if r.rejected_size or r.seen > now - KEPT_SECONDS]
        earlier = [replace(record, name="", terms=[]) for record in kept]
        records = identify(groups, earlier)
        for number, (record, group) in enumerate(zip(records, groups, strict=True)):
            record.members, record.seen = list(map(keys_of, group)), now
            if number in covered or 0 < record.rejected_size > len(group) - _NEW_EVIDENCE:
                continue
            record.name, record.terms = suggest_name(terms[number], names), terms[number]
            record.cohesion = clusters[number].cohesion
            record.stability = clusters[number].stability
            names.add(record.name)
            candidates.append(_candidate(record, group))
        store.save({record.id: record for record in records + earlier}.values())
        store.set_value("scanned", fingerprint)
    return candidates


def rescan_if_changed(vault: OpenVault) -> bool:
    """Scan unless the index is as the last scan found it. Returns whether it scanned.

    It also builds the profiles of schemas, which the next prompt would otherwise wait for.
    """
    with vault.read("text"):
        documents = SchemaSet(vault).active()
    for document in documents:
        if summary := document.summary:
            # This embeds its wording, so that no prompt waits for the lock meanwhile.
            build_profile(vault.embedder, document.name, summary, document.examples)
    with vault.read():
        schema_set = SchemaSet(vault)
        for document in schema_set.active():
            if summary := document.summary:
                rebuild_profile(schema_set, vault.embedder, document, summary)
    if is_scanned(vault):
        return False
    find_candidates(vault)
    return True


def is_scanned(vault: OpenVault) -> bool:
    """Whether the index is as the last scan found it."""
    with open_schema_store(vault) as store:
        return store.get_value("scanned") == _fingerprint(vault)


def current_candidates(vault: OpenVault) -> list[Candidate]:
    """As `find_candidates`, but from the last scan while no note has changed."""
    rescan_if_changed(vault)
    return last_candidates(vault)


def last_candidates(vault: OpenVault) -> list[Candidate]:
    """The candidates of the last scan, with those of their members that are still there."""
    members = [unit.member for unit in load_units(vault)[1]]
    present = MemberLookup(members).present
    with open_schema_store(vault) as store:
        return [_candidate(r, [members[n] for n in present(r)]) for r in store.records() if r.name]


def listed_candidate(vault: OpenVault, candidate_id: str) -> tuple[Record, Catalog, list[Unit]]:
    """A candidate as the last scan showed it, with those of its members that are still there."""
    vault.refresh("briefly")
    with open_schema_store(vault) as store:
        record = _listed(store.records(), candidate_id)
    catalog, units, _ = load_units(vault)
    if not (present := MemberLookup([unit.member for unit in units]).present(record)):
        raise CogvecError(f"The members of {record.id} are gone. List the candidates again.")
    return record, catalog, [units[number] for number in present]


def reject(vault: OpenVault, candidate_id: str) -> str:
    """Stop offering a candidate, until it has gained a few members. Returns its id."""
    return unlist(vault, candidate_id, is_rejected=True)


def unlist(vault: OpenVault, candidate_id: str, is_rejected: bool) -> str:
    """Take a candidate off the last scan's list. Returns its id."""
    with write_lock(vault), open_schema_store(vault) as store:
        records = store.records()
        record = _listed(records, candidate_id)
        record.name, record.terms = "", []
        record.rejected_size = len(record.members) if is_rejected else 0
        store.save(records)
        if is_rejected:
            store.set_value("rejected", " ".join([*(r.id for r in rejections(store)), record.id]))
    return record.id


def rejections(store: SchemaStore) -> list[Record]:
    """The clusters that are hidden because they were rejected, the latest last."""
    order = {id: place for place, id in enumerate(store.get_value("rejected").split())}
    hidden = (record for record in store.records() if record.rejected_size and not record.name)
    return sorted(hidden, key=lambda record: order.get(record.id, -1))


def restore(vault: OpenVault, candidate_id: str = "") -> Candidate:
    """List a rejected candidate again: the one with that id, or else the latest."""
    vault.refresh("briefly")
    catalog, units, _ = load_units(vault)
    members, wanted = [unit.member for unit in units], candidate_id.strip().casefold()
    with vault.read():
        taken = {name_of(path) for path in catalog.derive(schema_paths)}
    with write_lock(vault), open_schema_store(vault) as store:
        known = {record.id: record for record in rejections(store)}
        if not known:
            raise CogvecError("No candidate is rejected.")
        if not (record := known.get(wanted or list(known)[-1])):
            hint = f"The rejected ones are {', '.join(reversed(known))}."
            raise CogvecError(f"No rejected candidate has the id {candidate_id[:80]!r}. {hint}")
        group = [members[number] for number in MemberLookup(members).present(record)]
        records = [record if each.id == record.id else each for each in store.records()]
        record.rejected_size = 0
        if group:
            record.terms = Vocabulary(members).distinctive(group)
            record.name = suggest_name(record.terms, taken | {each.name for each in records})
        store.save(records)
    if not group:
        raise CogvecError(f"The members of {record.id} are gone, so it cannot be listed again.")
    return _candidate(record, group)


def _covered(groups: list[list[Member]], schemas: list[list[Member]]) -> set[int]:
    """The groups that share with one schema half of the smaller of the two."""
    by_path = defaultdict(list)
    for place, members in enumerate(schemas):
        for member in members:
            by_path[member.path].append((place, member))
    shared = Counter(
        (number, place)
        for number, group in enumerate(groups)
        for member in group
        for place in {p for p, held in by_path[member.path] if held.overlaps(member)}
    )
    return {
        number
        for (number, place), count in shared.items()
        if 2 * count >= min(len(groups[number]), len(schemas[place]))
    }


def _fingerprint(vault: OpenVault) -> str:
    with vault.read() as index:
        return index.catalog.derive_with_vectors(_digest)


def _digest(catalog: Catalog) -> str:
    return digest(repr((sorted(catalog.versions.items()), len(catalog.pending()))).encode())


def _listed(records: list[Record], typed: str) -> Record:
    for record in records:
        if record.name and typed.strip().casefold() in (record.id, record.name):
            return record
    raise CogvecError(f"There is no candidate {typed[:80]!r}. Scan for the current ones.")


def _candidate(record: Record, members: list[Member]) -> Candidate:
    command = f"cogvec schema confirm {record.id}"
    figures = round(record.cohesion, 3), round(record.stability, 3)
    return Candidate(record.id, record.name, record.terms, members, *figures, command)
