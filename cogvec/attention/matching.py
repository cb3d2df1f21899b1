"""Activation by a match: how strongly a prompt calls up the passages that rank best for it.

Confidence judges a passage alone. An agent that did not ask should hear only of a note that also
stands out from the rest, so a second model weighs the same features with the note's lead.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cogvec.recall.calibration import Calibration, Features, log_odds
from cogvec.recall.confidence import Match
from cogvec.recall.features import QueryFeatures
from cogvec.recall.ranking import Ranking
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.languages.forms import DEFAULT_LANGUAGE, Language
from cogvec_indexer.languages.lists import QUESTION_MARKS
from cogvec_indexer.patterns import regex

_NOTES, _PASSAGES_A_NOTE, _DEPTH = 4, 3, 40
_NEARLY_AS_GOOD = 2.5  # how far a further passage may score below its note's best
_LONE_LEAD = 3.0  # of a note that has no rival
_QUESTION = regex(
    r"\W*(?:wh(?:at|o|om|ose|ich|en|ere|y)s?|hows?|is|are|was|were|does|did|has"
    r"|(?:do|have) (?:i|we)|(?:can|could|should|may|am) i)\b(?! (?:you|it|this|that)\b)",
    re.IGNORECASE,
)
_MAX_QUESTION_CHARS = 270


@dataclass(frozen=True)
class Candidates:
    """The best passages of the best notes for one query, with the inputs of both models."""

    rows: Rows
    match: Features
    """For the confidence."""
    standing: Features
    """For the activation, beside those."""

    def log_odds(self, calibration: Calibration) -> Floats:
        """Of each passage's activation."""
        return log_odds(self.match | self.standing, calibration.activation)


def is_question(prompt: str, language: Language = DEFAULT_LANGUAGE) -> bool:
    """Whether a prompt is a short, direct question, in English or in a vault's language."""
    return len(prompt) < _MAX_QUESTION_CHARS and bool(
        _QUESTION.match(prompt) or language.asks(prompt)
    )


def find_candidates(
    prompt: str,
    query: QueryFeatures,
    earlier: Sequence[QueryFeatures],
    ranking: Ranking,
    calibration: Calibration,
) -> Candidates:
    """`query` is the prompt or a part of it, and `ranking` its result."""
    behind = ranking.scores[:1] - ranking.scores
    by_note: dict[int, list[int]] = {}
    for place, note in enumerate(query.catalog.note_of[ranking.rows[:_DEPTH]].tolist()):
        own = by_note.setdefault(note, [])
        if not own or behind[place] - behind[own[0]] <= _NEARLY_AS_GOOD:
            own.append(place)
    notes = [places[:_PASSAGES_A_NOTE] for places in by_note.values()][:_NOTES]
    places = np.array([place for note in notes for place in note], np.intp)
    leads = np.zeros(len(places), np.float32)
    if notes:
        leads[: len(notes[0])] = np.mean([behind[note[0]] for note in notes[1:]] or _LONE_LEAD)

    rows = ranking.rows[places]
    match = Match(query, rows, calibration)
    is_short = len(prompt) < _MAX_QUESTION_CHARS
    asks = query.text.endswith(QUESTION_MARKS)
    is_direct = is_question(prompt, query.catalog.language)
    standing: Features = {
        "lead": np.log1p(leads),
        "behind": np.log1p(behind[places]),
        # The first or last sentence of a long prompt is often only "Implement this plan:".
        "fragment": float(not is_short and len(query.text) < _MAX_QUESTION_CHARS and not asks),
        # To miss the answer to a direct question costs more than to miss a note on a task.
        "question": float(is_direct),
        "question_behind": np.log1p(behind[places]) * is_direct,
        "question_by_name": (match.holds_names() & (is_short and asks)).astype(np.float32),
    }
    return Candidates(rows, match.features(earlier if ranking.is_follow_up else ()), standing)
