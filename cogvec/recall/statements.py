"""What the wording of an English sentence tells: a change, a guess, a value or a passing event."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from cogvec_indexer.formats.markdown.inline import plain
from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.patterns import regex
from cogvec_indexer.relative_dates import MONTHS, WEEKDAYS
from cogvec_indexer.terms import STOP_WORDS, content_ids, query_terms
from cogvec_indexer.text import sentences


def _any_of(words: str) -> re.Pattern[str]:
    """Alternatives apart by white space, in which `_` is a space."""
    return regex(rf"\b(?:{'|'.join(words.split()).replace('_', ' ')})(?!\w)", re.IGNORECASE)


_CHANGE = _any_of(
    r"""mov(?:ed|es|ing) switch(?:ed|es|ing)? chang(?:ed|es|ing) migrat(?:ed|ing)
    replac(?:ed|es|ing) swapped shift(?:ed|s) relocated renamed rebranded ported converted
    transferred reassigned
    (?:up|down)graded updated revised reverted reversed rolled_back raised lowered bumped lifted
    (?:in|de)creased reduced cut trimmed doubled halved tripled extended extension shortened scaled
    tightened relaxed dropp(?:ed|ing) ditched retired deprecated removed deleted cancell?ed scrapped
    abandoned decommissioned stopped ended closed shut killed quit left adopted postponed delayed
    blocked banned becomes? stop
    slip(?:s|ped) pushed brought_forward re(?:scheduled|booked|routed|built|wrote|written|set|org)
    re-\w+ed (?:took|taken|takes|taking)_over hand(?:ed|s)_(?:over|off) cutover promoted
    (?:is|are)_(?:gone|off|out) (?:up|down|over|back)_to"""
)
_FROM_NOW = _any_of(
    r"""now no_longer no_more any_?more instead going_forward henceforth these_days nowadays
    as_of effective starting since from_(?:here|today|next|this|\w+day) for_good in_favou?r_of
    (?<=\w_)(?:->|=>|→) update: correction actually"""
)
_DOUBT = _any_of(
    r"""maybe might could perhaps wonder(?:ed|ing)? whether considering thinking idea
    suggest(?:ed|s) propos(?:ed|al) some_?day at_some_point not_sure would still unchanged
    as_usual"""
)
_EPISODE = _any_of(
    r"""was were had saw read watched looked looks felt spent found fixed tried talked chatted met
    discussed mentioned noticed learn(?:ed|t) enjoyed reviewed checked ran did wrote sent added
    this_(?:morning|afternoon|evening) last_night lunch nice great good lovely fun fine boring
    interesting annoying (?<!of_)(?<!from_)today"""
)
_STATE = _any_of(
    r"""is are runs? uses? goes go lives? gets? happens? comes? takes? costs? starts? meets? owns?
    needs? requires? will must should may allows? every each per only decided agreed"""
)
_CUES = {
    "change": _CHANGE,
    "change_to": regex(rf"{_CHANGE.pattern}[^.;]*\b(?:to|for|with|by|until|as)\b", re.I),
    "from_now": _FROM_NOW,
    "doubt": _DOUBT,
    "episode": _EPISODE,
    "state": _STATE,
    "instance": regex(r"\b(?:an?|some|two|this) (?:\w+ )?§", re.IGNORECASE),
}
_WORD, _WORD_OR_MARK = regex(r"\w+"), regex(r"\w+|[^\w\s]")
_ENDINGS = ("ed", "ing", "ly", "s")
_NUMBER_WORDS = "two three four five six seven eight nine ten twelve fifteen twenty thirty".split()
_VALUES = {
    "number": _any_of(rf"v?\d+(?:[.,:]\d+)*\w* {' '.join(_NUMBER_WORDS)} one single"),
    "day": _any_of(" ".join(f"{name}s?" for name in [*WEEKDAYS, "weekend", "weekday"])),
    "month": regex(rf"\b(?:{'|'.join(map(str.title, MONTHS))})\b"),
    "interval": _any_of(
        r"(?:hour|dai|night|week|fortnight|month|quarter|year)ly (?:hour|day|week|month|year)s?"
        r" minutes? seconds?"
    ),
    "name": regex(
        rf"(?<=[\w,:;] )(?!(?i:{'|'.join(WEEKDAYS + MONTHS)})s?\b)[A-Z][\w-]+|\b\w+\.[a-z]{{2,}}\b"
    ),
}
_MAX_CHARS = 300
STEM = 4  # letters


@dataclass(frozen=True)
class Statement:
    """A line of a passage, or a sentence of a long line, without its date, tags and markup."""

    text: str

    @cached_property
    def terms(self) -> frozenset[int]:
        """Its content words."""
        return frozenset(content_ids(self.text))

    @cached_property
    def stems(self) -> frozenset[str]:
        """How its content words begin, so that "linter" meets "linting"."""
        return frozenset(term.text[:STEM] for term in query_terms(self.text))

    @cached_property
    def values(self) -> dict[str, frozenset[str]]:
        """Its numbers, weekdays, months, intervals and names, by kind."""
        found = {kind: pattern.findall(self.text) for kind, pattern in _VALUES.items()}
        return {kind: frozenset(map(str.casefold, each)) for kind, each in found.items()}

    def beside(self, known: frozenset[int]) -> str:
        """Its words, without those of the `known` terms."""
        return " ".join(w for w in _WORD.findall(self.text) if known.isdisjoint(content_ids(w)))

    def cues(self, known: frozenset[int]) -> dict[str, float]:
        """Which kinds of words it has, each as 0 or 1. The `known` terms are its subject."""
        masked = self._masked(known)
        return {name: float(bool(words.search(masked))) for name, words in _CUES.items()}

    def patterns(self, known: frozenset[int]) -> set[str]:
        """Its words beside the subject, and their shapes alone and in pairs, such as `§ is`."""
        words = _WORD_OR_MARK.findall(self._masked(known).rstrip("."))
        shapes = ["^", *(_shape(word, n == 0) for n, word in enumerate(words)), "$"]
        return {*map(str.casefold, words), *shapes[1:-1], *map(" ".join, pairwise(shapes))}

    def _masked(self, known: frozenset[int]) -> str:
        return _WORD.sub(lambda w: w[0] if known.isdisjoint(content_ids(w[0])) else "§", self.text)


def _shape(word: str, is_first: bool) -> str:
    """A stop word or a mark stands for itself. Of any other word only its kind is left."""
    if any(map(str.isdigit, word)):
        return "0"
    if (folded := word.casefold()) in STOP_WORDS or not word[0].isalpha():
        return folded
    if word[0].isupper() and not is_first:
        return "Name"
    return "*" + next((ending for ending in _ENDINGS if folded.endswith(ending)), "")


@lru_cache(maxsize=2_000)
def statements_in(passage: str) -> list[Statement]:
    """In order. A line that was wrapped goes on in the next."""
    unwrapped = re.sub(r"(?<=[^\s.!?:|])\n *(?=[^\W\d])", " ", passage)
    lines = (plain(split_line(line).text).strip() for line in unwrapped.split("\n"))
    parts = (part for line in lines for part in _parts(line))
    return [Statement(part) for part in parts if part]


def _parts(line: str) -> list[str]:
    return [line] if len(line) <= _MAX_CHARS else list(sentences(line))
