"""Recognising a cluster from one scan to the next."""

from collections import Counter, defaultdict

from cogvec.recall.cite import ref_of
from cogvec.schemas.ledger import Record
from cogvec.schemas.members import Member


def keys_of(member: Member) -> list[str]:
    """One key that survives a move, and one that survives an edit."""
    return [member.ref, member.ref if member.scope == "entry" else ref_of(member.link)]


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
