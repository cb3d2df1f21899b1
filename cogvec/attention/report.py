"""The history, summed up."""

import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cogvec.attention.history import TurnRecord

_LISTED = 10


@dataclass(frozen=True)
class Stats:
    """Over some turns."""

    turns: int
    characters: int
    most_often_hot: dict[str, int]
    never_used: list[str]
    """The notes that were neither warm nor hot in any of them."""
    busiest_days: dict[str, int]


def stats_of(turns: Iterable[TurnRecord], notes: Iterable[str]) -> Stats:
    """`notes` are all that the vault has."""
    hot, days, unused, characters = Counter[str](), Counter[str](), set(notes), 0
    for turn in turns:
        hot.update(turn.hot)
        days[time.strftime("%Y-%m-%d", time.localtime(turn.time))] += 1
        unused.difference_update(turn.hot, turn.warm, (sent["name"] for sent in turn.sent))
        characters += turn.characters
    return Stats(
        days.total(),
        characters,
        dict(hot.most_common(_LISTED)),
        sorted(unused),
        dict(days.most_common(_LISTED)),
    )


def mentions(turn: TurnRecord, part: str) -> bool:
    """Whether a turn attended to a note with this in its path."""
    names = (*turn.activated, *turn.hot, *turn.warm, *turn.transitions.get("to_cold", ()))
    return any(part.replace("\\", "/").casefold() in name.casefold() for name in names)
