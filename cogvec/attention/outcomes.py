"""What became of each note in a turn, and the words for each cause."""

from dataclasses import dataclass, field, replace
from typing import Literal

from cogvec.attention.state import HOT, WARM

Kind = Literal["note", "rule", "pool", "server"]
Form = Literal["", "pointer", "outline", "text"]
_FORMS: tuple[Form, ...] = ("", "pointer", "outline", "text")  # from the least to the most


@dataclass(frozen=True)
class Wording:
    """A cause in words. `{detail}` stands for an outcome's own."""

    reason: str
    remedy: str = ""
    """What would change it."""


_RAISE = "Use the note's own words in the prompt, or list a keyword in its vault's keywords.json."
_BUDGET = "Raise `attention.budget` in .cogvec.toml, or ask about this note alone."
_ANEW = "A new session, a compaction or an edit of the note makes it news again."
_DOCTOR = "`cogvec doctor` checks the setup."

CAUSES: dict[str, Wording] = {
    # Some of it was sent.
    "sent": Wording("Its text was sent."),
    "cut": Wording("Only a part was sent, since the rest was over the budget.", _BUDGET),
    "warm": Wording(
        f"Only a pointer was sent, since a note's text needs a score of {HOT}.", _RAISE
    ),
    "no_passage": Wording(
        "Only a pointer was sent, since none of its entries matches the prompt.",
        "Use the words of an entry in the prompt.",
    ),
    "pinned": Wording("Only its outline was sent, as for any pinned note.", _RAISE),
    "only_match": Wording(
        "It has expired, and was sent with a mark that says so, since nothing else matches.",
        "Move its end date, or write what holds now.",
    ),
    # It was called up, and held back.
    "already_sent": Wording("The agent already has these lines, from an earlier turn.", _ANEW),
    "pointer_sent": Wording(
        f"The agent already has a pointer to it, and its text needs a score of {HOT}.", _RAISE
    ),
    "outline_sent": Wording(
        f"The agent already has its outline, and its text needs a score of {HOT}.", _RAISE
    ),
    "copy": Wording(
        "It repeats {detail}, which stands for it.", "Remove one copy, or make them differ."
    ),
    "budget": Wording("It was over the budget.", _BUDGET),
    "repeat": Wording(
        "The prompt is a repeat, which gets only notes that were edited since.", _ANEW
    ),
    "read": Wording(
        "The agent has read the whole note itself, and it has not changed since.",
        "It can be sent again after an edit, or after ten turns.",
    ),
    "cap": Wording(
        "A prompt gets at most {detail}, and others were stronger.", "Ask about this note alone."
    ),
    "link": Wording("It is only linked with a hot note, and a link alone sends nothing.", _RAISE),
    "weak": Wording(f"It is too weak: the prompt itself must give it a score of {WARM}.", _RAISE),
    "noise": Wording("It is labelled as noise for such a prompt.", "Take that label back."),
    "changed": Wording("Its file had changed, and was not indexed again yet.", "Ask again."),
    "empty": Wording("It has no text that an agent may read.", "Write some under its heading."),
    # These hold for a whole turn.
    "small_talk": Wording(
        "The prompt is small talk, which calls up no note.", "Name a subject in the prompt."
    ),
    "late": Wording(
        "The reply missed the hook's deadline, so the agent got nothing.",
        f"Ask again. If it keeps happening, raise COGVEC_DEADLINE. {_DOCTOR}",
    ),
    "no_daemon": Wording(
        "No daemon was running, or it was still starting, so the agent got nothing.",
        f"Ask again, since the hook starts one. If this keeps happening, {_DOCTOR}",
    ),
    "failed": Wording(
        "The daemon failed on this turn, so the agent got nothing.",
        "`cogvec daemon logs` has the error.",
    ),
    "loading": Wording("The vault was still loading, so the agent got none of it.", "Ask again."),
    # The rest keep a note from being called up, and so are told only when one is asked about.
    "outranked": Wording(
        "It is too weak: only the four best notes get a score, and it ranks {detail}.", _RAISE
    ),
    "withheld": Wording(
        "It is withheld from agents by `inject: false`.", "Remove that mark from the note."
    ),
    "in_doubt": Wording(
        "It is withheld from agents, as if by `inject: false` ({detail}).",
        "Fix that line.",
    ),
    "withhold": Wording(
        "It is withheld from agents by the `withhold` setting.",
        "Remove its pattern from `withhold` in .cogvec.toml or in your config.toml.",
    ),
    "expired": Wording("It has expired: {detail}.", "Move or remove its end date."),
    "superseded": Wording(
        "It is superseded: {detail}.", "Remove that mark, or correct the entry that replaced it."
    ),
    "upcoming": Wording("It does not hold yet: {detail}.", "Move or remove its start date."),
    "preloaded": Wording("The agent's host loads it by itself.", "Move the text to another note."),
    "schema": Wording(
        "It is a schema, which sends only its rule, once a session, and that did not fire now.",
        "Make sure that it is active, and give it a trigger or an example like this prompt.",
    ),
    "profile": Wording("It is a chat profile, which only a chat reads."),
    "unshared": Wording(
        "Its vault is attached for other domains only.",
        "Add its domain to that `[[attach]]` in your config.toml.",
    ),
    "own_session": Wording("It records this very session, which the agent has already."),
    "ignored": Wording(
        "It is ignored by {detail}, so it is not indexed.",
        "Remove that rule, or add a line with `!` and its path to .cogvecignore.",
    ),
    "not_a_note": Wording(
        "It is not indexed, since it counts as another kind of file: {detail}.",
        "Copy what agents need into a Markdown note, or check `formats` in .cogvec.toml.",
    ),
    "unreadable": Wording("It could not be indexed: {detail}.", "Fix the file."),
    "hidden": Wording(
        "It is hidden or lies in a tool's folder, so it is not indexed.",
        "Move it among your notes.",
    ),
    "outside": Wording(
        "It lies outside the vault.", "Move it there, or add its folder to `sources`."
    ),
}


@dataclass
class Outcome:
    """What became of a note, a rule or a post in one turn. It holds none of their text."""

    name: str
    cause: str
    """One of `CAUSES`."""
    score: float | None = None
    """What the prompt gave it. None for what goes without a score, such as a rule."""
    why: str = ""
    """What called it up."""
    detail: str = ""
    sent: Form = ""
    """The most that was sent of it."""
    lines: list[str] = field(default_factory=list)
    """Those that were quoted, or else pointed to, as `3-7`."""
    characters: int = 0
    kind: Kind = "note"

    def wording(self) -> Wording:
        """Its cause in words."""
        known = CAUSES[self.cause]
        return replace(known, reason=known.reason.replace("{detail}", self.detail))

    def undelivered(self, cause: str) -> "Outcome":
        """The same, had the reply never reached the agent."""
        return replace(self, cause=cause, sent="", lines=[], characters=0) if self.sent else self


class Outcomes(dict[str, Outcome]):
    """The outcomes of one turn, which each step tells as it decides. A note has just one."""

    def hold(self, outcome: Outcome) -> None:
        """Nothing is sent of it. The first cause stands."""
        self.setdefault(outcome.name, outcome)

    def refuse(self, outcome: Outcome) -> None:
        """Some of it does not fit."""
        known = self.setdefault(outcome.name, Outcome(outcome.name, "budget", why=outcome.why))
        known.cause, known.kind = "cut" if known.sent else "budget", outcome.kind

    def send(self, outcome: Outcome) -> None:
        """Some of it is sent, perhaps on top of more."""
        known = self.get(outcome.name)
        if known and known.cause in ("budget", "cut"):
            outcome.cause = "cut"
        if not (known and known.sent):
            self[outcome.name] = outcome
            return
        known.characters += outcome.characters
        if outcome.sent == known.sent:
            known.lines += outcome.lines
        elif _FORMS.index(outcome.sent) > _FORMS.index(known.sent):
            known.cause, known.sent, known.lines = outcome.cause, outcome.sent, outcome.lines


def line_range(first: int, last: int) -> str:
    """`3-7`, or `3`."""
    return f"{first}-{last}" if last > first else str(first)
