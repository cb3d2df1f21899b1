"""The words that set a cluster apart, and a name made of them."""

import math
from collections import Counter
from collections.abc import Container, Sequence
from itertools import count

from cogvec.schemas.members import Member, bare
from cogvec.workspace.secrets import redact
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import STOP_WORDS
from cogvec_indexer.text import slug

RESERVED = ("readme", "index")

_NAME = regex(r"[^\W_][\w -]{0,59}")
_WORD = regex(r"\b[^\W\d_]\w{1,23}\b")
_HASH = regex(r"\b(?=[a-f]*\d)[\da-f]{7,}\b")  # as of a commit
_TERMS = 6
_SAMPLE = 12
_BACKGROUND = 2_000


class Vocabulary:
    """How common each word is in a vault."""

    def __init__(self, members: Sequence[Member]) -> None:
        sample = members[:_BACKGROUND]  # they are in the order of their hashes
        self._size = len(sample)
        self._counts = Counter(word for member in sample for word in _words(member.gist))

    def distinctive(self, members: Sequence[Member]) -> list[str]:
        """Words that many of these members hold, and few others."""
        sample = members[:_SAMPLE]
        counts = Counter(word for member in sample for word in _words(redact(member.gist)))
        del counts["redacted"]

        def weight(word: str) -> float:
            rarity = math.log((self._size + 2) / (self._counts[word] + 1))
            return (counts[word] - 0.9) * rarity

        return sorted(counts, key=lambda word: (-weight(word), word))[:_TERMS]


def suggest_name(terms: Sequence[str], taken: Container[str]) -> str:
    """The first distinct terms in slug case, numbered if that is taken."""
    stems: dict[str, str] = {}
    for term in terms:
        stems.setdefault(term[:4], term)
    base = slug(" ".join(list(stems.values())[:2])) or "schema"
    numbered = (f"{base}-{number}" if number > 1 else base for number in count(1))
    return next(name for name in numbered if name not in taken and name not in RESERVED)


def checked_name(typed: str) -> str:
    """The name that a user typed, as its file will have it."""
    if not _NAME.fullmatch(name := typed.strip().removesuffix(".md")):
        raise CogvecError(
            f"{name[:80]!r} is not a valid schema name. Use up to 60 letters, digits and hyphens."
        )
    if name.casefold() in RESERVED:
        raise CogvecError(f"{name}.md describes its folder. Give the schema another name.")
    return slug(name) if " " in name else name


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_HASH.sub("", bare(text).casefold()))) - STOP_WORDS
