"""What one event does to one session: the scores that move, and the quotes that are chosen."""

import mmap
import os
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

from cogvec.agent.prompts import Prompt, attachments_of, keywords_of
from cogvec.agent.quotes import Quote, frame, length
from cogvec.agent.view import ScopedVault
from cogvec.attention.activation import Activator, Scoring, decay
from cogvec.attention.budget import ReplyBuilder, Wanted
from cogvec.attention.events import Event, Turn
from cogvec.attention.history import TurnRecord
from cogvec.attention.keywords import Keywords, load_keywords
from cogvec.attention.labels import Label, Verdict, verdicts_for, with_verdicts
from cogvec.attention.matching import is_question
from cogvec.attention.outcomes import Outcome
from cogvec.attention.state import WARM, Session, key_of, tier_of
from cogvec.attention.usage import Usage, cues_of
from cogvec.bootstrap.hosts import HOSTS
from cogvec.bootstrap.hosts.host import Host
from cogvec.workspace.config import MAX_BUDGET, AttentionConfig
from cogvec_indexer.chunking import CARD
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import changed_ns
from cogvec_indexer.text import fold

_MAX_MATCHES, _MAX_ANSWERS, _MAX_NOTES = 2, 3, 8
_READ_TURNS = 10  # how long a note that the agent has read is not sent
_FILES = 5
_NEAR_MISSES, _COPIES = 5, 3  # that a turn records
_MAX_OPENING = 2 * MAX_BUDGET  # what is left of a longer one waits for a prompt that needs it


class Step:
    """One event in progress. Show `turn` to the advisors, `run` with their quotes, `deliver`."""

    def __init__(
        self,
        event: Event,
        state: Session,
        vaults: list[ScopedVault],
        usage: Usage,
        scoring: Scoring,
        labels: Callable[[str], list[Label]] = lambda _: [],
    ) -> None:
        self.event, self.state, self._vaults = event, state, vaults
        self._usage, self._scoring, self._labels = usage, scoring, labels
        self.config = vaults[0].vault.config.attention if vaults else AttentionConfig()
        self.vault = str(vaults[0].vault.root) if vaults else ""
        self.quotes: list[Quote] = []
        self.errors: list[str] = []
        self.reasons: dict[str, str] = {}
        """Why each note that the prompt made warm or hot became so."""
        self.activators: list[Activator] = []
        self._verdicts: dict[str, Verdict] = {}
        self._uses: list[tuple[str, str, bool]] = []  # vault, note, and whether it was opened
        self._before, self._notes, self._is_complete = dict(state.scores), 0, bool(vaults)
        self._host = HOSTS.get(event.host, Host())
        self._mark_boundary()
        self._prompt = Prompt.read(event.prompt, vaults[0].vault.embedder if vaults else None)
        self._prompt_key = key_of(fold(event.prompt))
        self._asked_at = state.asked.get(self._prompt_key)
        self._is_idle = event.name == "prompt" and (
            self._prompt.is_small_talk or self._asked_at is not None
        )
        self.cause = ""
        """What holds for the whole turn, if anything does: one of `CAUSES`."""
        if self._is_idle:
            self.cause = "small_talk" if self._prompt.is_small_talk else "repeat"
        self._keywords = keywords_of(self._prompt.queries)
        # The turn with the opening's own budget. What does not fit goes with later prompts.
        self._is_start = event.name == "start"
        if self._host.opens_with_prompt:
            self._is_start = event.name == "prompt" and not state.opening_characters
        self._is_opening = state.is_owed_opening and (
            self._is_start or (event.name == "prompt" and not self._is_idle)
        )
        query = " ".join(self._prompt.queries)
        self._reply = ReplyBuilder(state, event.cwd, self._budget(event.name == "start"), query)

    @property
    def topics(self) -> list[str]:
        """What later prompts may be following up."""
        return [] if self._is_idle else self._prompt.queries[-1:]

    def turn(self, is_dry_run: bool) -> Turn:
        """What the advisors see."""
        flags, sent = (self._is_idle, self._is_opening), set(self.state.sent)
        return Turn(self.event, self._vaults, self._prompt.queries, *flags, sent, is_dry_run)

    def run(self, earlier: list[str], advice: list[Quote]) -> None:
        """Move the scores, and choose what to send."""
        is_put_off = self.event.name == "start" and not self._is_start
        if self.event.name == "compacted" or is_put_off:
            return
        self._reply.add_advice(advice)
        if self.event.name == "prompt":
            self._start_turn()
        if self.event.name in ("start", "prompt"):
            with ExitStack() as held:
                for scoped in sorted(self._vaults, key=lambda scoped: scoped.vault.root):
                    held.enter_context(scoped.vault.read())
                self.activators = self._activate_all(earlier)
                self._add_notes(self.activators)
                self._hold_the_rest()
        for file in self.event.files:
            self._track_file(file)
        self.quotes = self._reply.quotes

    def deliver(self) -> None:
        """Record that the agent has the quotes."""
        kept = [key for key in self.state.sent if key not in self._reply.outdated]
        self.state.sent = kept + self._reply.keys
        if self._is_opening and self._vaults:
            self.state.opening_characters += self._reply.opening_characters
            has_room = self.state.opening_characters < _MAX_OPENING
            self.state.is_owed_opening = self._reply.is_opening_cut and has_room
        # A prompt that met a half-built index deserves another try.
        if self.event.name == "prompt" and self._is_complete:
            self.state.asked.setdefault(self._prompt_key, time.time())

    def learn(self) -> None:
        """Record what the agent opened, or was pointed to."""
        for vault, path, is_opened in self._uses:
            if is_opened or self.quotes:
                self._usage.add(vault, path, is_opened, self.state.cues, self.state.files)

    def outcomes(self) -> list[Outcome]:
        """What was sent, then what was held back and the near misses, the strongest first."""
        scores = {
            activator.name(path): round(activation.score, 3)
            for activator in self.activators
            for path, activation in activator.activations.items()
        }
        found = [
            replace(outcome, name=self.relative(name), score=scores.get(name))
            for name, outcome in self._reply.outcomes.items()
        ]
        for each in found:
            if each.score and self._verdicts.get(each.name) == "helpful":
                each.why += "; labelled as helpful"
        return sorted(found, key=lambda each: (0, 0) if each.sent else (1, -(each.score or 0)))

    def record(self) -> TurnRecord:
        """This turn, for the history."""
        before, after = self._before, self.state.scores
        ranked = sorted(after.items(), key=lambda item: -item[1])
        scores = {self.relative(name): round(s, 3) for name, s in ranked if s >= WARM}
        moved: dict[str, list[str]] = {"to_hot": [], "to_warm": [], "to_cold": []}
        for name in before | after:
            if (tier := tier_of(after.get(name, 0))) != tier_of(before.get(name, 0)):
                moved[f"to_{tier}"].append(self.relative(name))
        return TurnRecord(
            self.state.turn,
            time.time(),
            self.event.who,
            self.event.session_id,
            self.event.agent_id,
            self.vault,
            self._keywords,
            activated=list(map(self.relative, self.reasons)),
            hot=[name for name, score in scores.items() if tier_of(score) == "hot"],
            warm=[name for name, score in scores.items() if tier_of(score) == "warm"],
            cold_count=max(self._notes - len(scores), 0),
            transitions=moved,
            characters=length(frame(self.quotes)),
            scores=scores,
            sent=[{"name": quote.name, "why": quote.why} for quote in self.quotes],
            event=self.event.name,
            cause=self.cause,
            outcomes=self.outcomes(),
        )

    def relative(self, name: str) -> str:
        """A note's path from the session's own vault, if it lies there."""
        return name.removeprefix(f"{Path(self.vault).as_posix()}/")

    def _mark_boundary(self) -> None:
        """Start afresh wherever the agent has lost its context."""
        event, state = self.event, self.state
        # A host may report one compaction twice, in either order.
        is_compacted = event.name == "compacted" and not state.is_just_compacted
        is_compacted |= self._finds_compaction()
        is_forgotten = event.name == "prompt" and event.forgetful
        if is_compacted or is_forgotten or event.source in ("compact", "clear"):
            state.forget_context()
        if event.source == "clear":
            state.scores, state.sections, state.files = {}, {}, []
        if event.name == "start":
            state.opening_characters = 0
        state.is_owed_opening |= is_compacted or event.name == "start"
        state.is_just_compacted = event.source == "compact"

    def _finds_compaction(self) -> bool:
        """Whether the transcript has gained the host's mark of one since the last event."""
        mark, start = self._host.compaction_mark, self.state.transcript_bytes
        if not (mark and self.event.transcript_path):
            return False
        with (
            suppress(OSError, ValueError),  # it is not written yet, or empty
            Path(self.event.transcript_path).open("rb") as stream,
            mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            self.state.transcript_bytes = len(data)
            return data.find(mark, max(start - len(mark) + 1, 0)) >= 0
        return False

    def _budget(self, is_start: bool) -> int:
        budget = MAX_BUDGET if is_start else self.config.budget
        return min(budget, self._host.max_context_chars or budget)

    def _start_turn(self) -> None:
        state = self.state
        state.turn += 1
        decay(state, self._vaults)
        state.read = {n: at for n, at in state.read.items() if state.turn - at[0] <= _READ_TURNS}
        if not self._prompt.is_small_talk:  # after "yes", what is opened is for the prompt before
            state.cues = cues_of(self._prompt.queries[-1], self._scoring.calibration)
        self._verdicts = verdicts_for(self._keywords, self._labels(self.vault))
        for path in attachments_of(self.event.prompt):
            self._mark_read(Path(self.event.cwd, os.path.expanduser(path)))  # noqa: PTH111

    def _track_file(self, file: str) -> None:
        """Keep track of what a tool read or edited."""
        if note := self._mark_read(Path(file), self.event.is_partial):
            self._uses.append((*note, True))
        else:
            name = Path(file).name
            self.state.files = [*(f for f in self.state.files if f != name), name][-_FILES:]

    def _mark_read(self, file: Path, is_partial: bool = False) -> tuple[str, str] | None:
        """Record that the agent has a whole note. Returns its vault and path, if it is one."""
        plain = str(file).replace("\0", "")
        for spelling in (os.path.normpath(plain), os.path.realpath(plain)):
            for scoped in self._vaults:
                root = scoped.vault.root
                is_same_drive = Path(spelling).anchor == root.anchor
                path = Path(os.path.relpath(spelling, root)).as_posix() if is_same_drive else ""
                if path in scoped.vault.listing.digests:
                    name = f"{root.as_posix()}/{path}"
                    if name in self.state.read or not is_partial:
                        self.state.read[name] = self.state.turn, time.time()
                    return str(root), path
        return None

    def _activate_all(self, earlier: list[str]) -> list[Activator]:
        vaults = [(scoped, self._keywords_for(scoped)) for scoped in self._vaults]
        found = [self._activate(*vault, earlier) for vault in vaults]
        if any(each.has_new_topic for each in found):  # which a vault that lacks it cannot see
            found = [
                self._activate(*vault, []) if each.is_follow_up else each
                for vault, each in zip(vaults, found, strict=True)
            ]
        for activator in found:
            activator.update_scores()
            self._notes += int(activator.catalog.at(CARD).sum())
            self._is_complete &= not len(activator.catalog.pending())
        return found

    def _keywords_for(self, scoped: ScopedVault) -> Keywords:
        try:
            return load_keywords(scoped.vault.root)
        except CogvecError as error:
            self.errors.append(str(error))
            return Keywords()

    def _activate(self, scoped: ScopedVault, keywords: Keywords, earlier: list[str]) -> Activator:
        activator = Activator(scoped, self.event, keywords, self.state, self._scoring)
        if self._prompt.queries:
            activator.activate(self._prompt, earlier, self._learned(activator))
        return activator

    def _learned(self, activator: Activator) -> dict[str, float]:
        if self._prompt.is_small_talk:
            return {}
        vault = str(activator.scoped.vault.root)
        odds = self._usage.log_odds(vault, activator.catalog, self.state.cues, self.state.files)
        folder = self.relative(activator.name(""))  # empty for the session's own vault
        own = {name.removeprefix(folder): verdict for name, verdict in self._verdicts.items()}
        return with_verdicts(odds, {path: own[path] for path in own if activator.has(path)})

    def _add_notes(self, activators: list[Activator]) -> None:
        warm = [
            Wanted(activator, activation)
            for activator in activators
            for activation in activator.activations.values()
            if activation.score >= WARM
        ]
        warm.sort(key=lambda each: -each.activation.score)
        self.reasons = {each.name: each.activation.why for each in warm}
        wanted = [each for each in self._chosen(warm) if self._is_news(each)]
        self._reply.add_notes(wanted)
        # Text that was quoted needs no opening, so only a pointer can be in vain.
        pointed = {quote.name for quote in self._reply.quotes if not quote.text}
        self._uses = [
            (str(each.activator.scoped.vault.root), each.activation.path, False)
            for each in wanted
            if each.activation.path in pointed and not each.activation.is_declared
        ]
        if self._is_opening and self._is_start and self.event.name == "prompt":
            self._reply.widen(self._budget(True) - self._budget(False))
        for activator in activators:
            self._reply.add_expired(activator, self._is_noise)
            if self._is_opening and not activator.scoped.domains:
                self._reply.add_opening(activator)
            elif self._is_opening or wanted:
                self._reply.add_pinned(activator)

    def _chosen(self, warm: list[Wanted]) -> list[Wanted]:
        """The best matches, and whatever the user declared. A link alone sends nothing."""
        limit = _MAX_ANSWERS if is_question(self.event.prompt) else _MAX_MATCHES
        chosen, matches = list[Wanted](), 0
        for each in warm:
            is_match, is_declared = each.activation.is_match, each.activation.is_declared
            if self._is_noise(each.name):
                self._hold(each, "noise")
                continue
            matches += is_match
            if not (is_match or is_declared):
                self._hold(each, "link")
            elif matches > limit and not is_declared:
                self._hold(each, "cap", f"{limit} matching notes")
            elif len(chosen) == _MAX_NOTES:
                self._hold(each, "cap", f"{_MAX_NOTES} notes")
            else:
                chosen.append(each)
        return chosen

    def _is_noise(self, name: str) -> bool:
        return self._verdicts.get(self.relative(name)) == "noise"

    def _is_news(self, wanted: Wanted) -> bool:
        """False if the note is as it was when the agent read it, or first got this prompt."""
        moment = max(self._asked_at or 0, self.state.read.get(wanted.name, (0, 0))[1])
        if not moment:
            return True
        if changed_ns(wanted.name) > moment * 1e9:
            return True
        self._hold(wanted, "repeat" if moment == self._asked_at else "read")
        return False

    def _hold_the_rest(self) -> None:
        """The near misses, and the notes that had no place of their own for being copies."""
        weak = [
            Wanted(activator, activation)
            for activator in self.activators
            for activation in activator.activations.values()
            if activation.score < WARM
        ]
        for each in sorted(weak, key=lambda each: -each.activation.score)[:_NEAR_MISSES]:
            self._hold(each, "weak")
        for activator in self.activators:
            for note in activator.activations.values():
                rows = (row for row, score in note.passages.items() if score >= WARM)
                for copy in [c for row in rows for c in activator.copies.get(row, ())][:_COPIES]:
                    name = activator.name(activator.catalog.value("path", copy))
                    self._reply.outcomes.hold(Outcome(name, "copy", detail=note.path))

    def _hold(self, each: Wanted, cause: str, detail: str = "") -> None:
        self._reply.outcomes.hold(Outcome(each.name, cause, why=each.activation.why, detail=detail))
