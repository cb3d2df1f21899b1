"""A session's scores as they stand, or as a prompt would leave them."""

import os
import re
from contextlib import closing
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from cogvec.agent.quotes import frame, length
from cogvec.agent.view import AgentView
from cogvec.api.wiring import make_router
from cogvec.attention.events import Event
from cogvec.attention.keywords import resolve
from cogvec.attention.outcomes import Outcome
from cogvec.attention.state import Session, SessionStore, tier_of
from cogvec.attention.step import Step
from cogvec.attention.why import outcome_of, outcome_of_file
from cogvec.workspace.links import names_in
from cogvec.workspace.vault import OpenVault, translate_errors
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.progress import Progress

_UNTRUSTED = (
    "This vault is not trusted, so the hook sends none of it unless it is named or attached. "
    "Run `cogvec trust` in it."
)


@dataclass(frozen=True)
class Score:
    """One note's attention score, and why it has it."""

    path: str
    score: float
    tier: str
    why: str
    sections: dict[str, float]


@dataclass(frozen=True)
class Attention:
    """A session's scores, highest first."""

    session_id: str
    turn: int
    notes: list[Score]
    context: str = ""
    """What the prompt would inject."""
    characters: int = 0
    cause: str = ""
    outcomes: list[Outcome] = field(default_factory=list)
    """What would become of each note that the prompt calls up, and the near misses."""


@dataclass(frozen=True)
class Explanation:
    """Why a prompt would or would not be sent one note. It holds none of the note's text."""

    outcome: Outcome
    reason: str
    remedy: str
    """What would change that."""
    remarks: list[str]


@translate_errors()
def current_attention(vault: OpenVault, session_id: str = "") -> Attention:
    """The scores of a session, or else of the last one that drew on the vault."""
    with closing(SessionStore(vault.home)) as sessions:
        session_id = session_id or sessions.latest(str(vault.root)) or ""
        state = sessions.load(session_id)
    return Attention(session_id, state.turn, _scores(vault, state, {}))


@translate_errors()
def dry_run(
    vault: OpenVault, prompt: str, cwd: str, session_id: str = "", progress: Progress | None = None
) -> Attention:
    """Put a prompt to a session, or else to a new one, and keep nothing of it."""
    step = _try_out(vault, prompt, cwd, session_id, progress)
    scores, context = _scores(vault, step.state, step.reasons), frame(step.quotes)
    sent = context, length(context), step.cause, step.outcomes()
    return Attention(session_id, step.state.turn, scores, *sent)


@translate_errors()
def explain(
    vault: OpenVault,
    prompt: str,
    note: str,
    cwd: str,
    session_id: str = "",
    progress: Progress | None = None,
    *,
    for_agent: bool = True,
) -> Explanation:
    """A dry run's outcome for any note: a path from the vault or from `cwd`, or a link's name.

    With `for_agent`, a mistyped name gets no suggestion of a note that is withheld.
    """
    if not (prompt.strip() and note.strip()) or "\0" in note:
        raise CogvecError("Give both a prompt and the path or name of a note.")
    step = _try_out(vault, prompt, cwd, session_id, progress)
    outcome, remarks = _find_outcome(vault, step, note.strip(), cwd, for_agent)
    if not vault.home.is_trusted(vault.root):
        remarks.append(_UNTRUSTED)
    if not outcome.sent and vault.pending():
        remarks.append("Part of the vault still waits for its vectors, so scores may change.")
    wording = outcome.wording()
    return Explanation(outcome, wording.reason, wording.remedy, remarks + step.errors)


def _find_outcome(
    vault: OpenVault, step: Step, note: str, cwd: str, for_agent: bool
) -> tuple[Outcome, list[str]]:
    bare = re.sub(r"^\[\[|\]\]$|:\d+(?:-\d+)?$", "", note).replace("\\", "/")
    written = [os.path.expanduser(each) for each in (note, bare)]  # noqa: PTH111 (never raises)
    places = [Path(os.path.normpath(Path(top, w))) for w in written for top in (vault.root, cwd)]
    file = next((p for p in places if os.path.lexists(p) and not os.path.isdir(p)), None)  # noqa: PTH112
    for activator in step.activators:
        with (owner := activator.scoped.vault).read():
            names = names_in(activator.catalog)
            if file:
                paths = _paths_from(owner.root, file)
            elif len(paths := names.candidates(bare)) < 2:
                paths = [resolve(names, bare) or ""]
            else:
                choices = [owner.cited(p) for p in paths if not for_agent or activator.has(p)]
                hint = f" Give its path, such as {', '.join(choices[:5])}." if choices else ""
                raise CogvecError(f"Several notes are called {note[:200]!r}.{hint}")
            for path in paths:
                if path in names.paths:
                    return outcome_of(step, activator, path)
    place, vaults = file or places[-2], (activator.scoped.vault for activator in step.activators)
    owner = next((each for each in vaults if place.is_relative_to(each.root)), vault)
    outcome = outcome_of_file(owner, place)
    if file or outcome.cause == "outside":  # which does not tell whether there is such a file
        return outcome, []
    known = AgentView(vault).notes() if for_agent else list(vault.listing.digests)
    near = get_close_matches(bare[:200], known, n=1)
    remedy = f"Did you mean {vault.cited(near[0])}?" if near else "Give its path from the vault."
    raise CogvecError(f"There is no note {note[:200]!r}. {remedy}")


def _paths_from(root: Path, file: Path) -> list[str]:
    """A file's path as the index would spell it, and that of what it links to."""
    spellings = (each for each in (file, file.resolve()) if each.anchor == root.anchor)
    return [Path(os.path.relpath(each, root)).as_posix() for each in spellings]


def _try_out(
    vault: OpenVault, prompt: str, cwd: str, session_id: str, progress: Progress | None
) -> Step:
    def get_vault(root: Path) -> OpenVault:
        opened = vault if root == vault.root else vault.get_vault(root)
        opened.refresh("briefly", progress)
        return opened

    event = Event("prompt", session_id or "dry run", cwd, vault=str(vault.root), prompt=prompt)
    with closing(make_router(vault.home, get_vault)) as router:
        return router.try_out(event)


def _scores(vault: OpenVault, state: Session, reasons: dict[str, str]) -> list[Score]:
    return [
        Score(
            name.removeprefix(f"{vault.root.as_posix()}/"),
            score,
            tier_of(score),
            reasons.get(name, ""),
            state.sections.get(name, {}),
        )
        for name, score in sorted(state.scores.items(), key=lambda item: -item[1])
    ]
