"""The turns of past sessions. Reading them needs no index."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from cogvec.attention.history import History, TurnRecord, mentions
from cogvec.attention.history import stats_of as stats_of
from cogvec.attention.labels import Label, Verdict
from cogvec.attention.misses import take_in_misses
from cogvec.workspace.home import Home
from cogvec_indexer.errors import CogvecError

if TYPE_CHECKING:
    from cogvec.workspace.vault import OpenVault


def read_turns(
    root: Path, since: float = 0, instance: str = "", part: str = "", transitions: bool = False
) -> Iterator[TurnRecord]:
    """A vault's turns, newest first.

    `part` keeps those about a note with that in its path, and `transitions` those in which a note
    changed tier.
    """
    with closing(History(home := Home.locate())) as history:
        take_in_misses(home, history)
        for turn in history.turns(str(root), since=since, instance=instance):
            is_about = not part or mentions(turn, part)
            if is_about and (not transitions or any(turn.transitions.values())):
                yield turn


def latest_turns(turns: Iterator[TurnRecord], count: int) -> Iterator[TurnRecord]:
    """The first `count` prompts, with the starts and tool calls around them."""
    for turn in turns:
        if (count := count - turn.is_prompt) < 0:
            return
        yield turn


def history_revision(home: Home) -> str:
    """A value that changes whenever the history does."""
    with closing(History(home)) as history:
        take_in_misses(home, history)
        return history.revision()


def read_labels(root: Path) -> list[Label]:
    """The labels on a vault's turns, oldest first."""
    with closing(History(Home.locate())) as history:
        return history.labels(str(root))


def label_note(vault: "OpenVault", time: float, name: str, verdict: Verdict | None) -> None:
    """Label a note for the prompt of the turn at `time`. No verdict takes back all that hold."""
    root = vault.root
    with closing(History(vault.home)) as history:
        turn = history.turn_at(str(root), time)
        if verdict is None:
            asked = set(turn.prompt_keywords if turn else ())
            for label in history.labels(str(root)):
                if label.name == name and (label.time == time or label.holds_for(asked)):
                    history.remove_label(str(root), label.time, name)
            return None
        if not turn:
            raise CogvecError("The history holds no such turn. It may have expired.")
        if not turn.prompt_keywords:
            raise CogvecError("This turn has no keywords, by which to know its prompt again.")
        recorded = {*turn.hot, *turn.warm, *(outcome.name for outcome in turn.outcomes)}
        if name not in recorded and name not in vault.listing.digests:
            raise CogvecError(f"{name[:200]!r} is no note of this turn, nor of the vault.")
        return history.add_label(str(root), Label(time, name, verdict, turn.prompt_keywords))
