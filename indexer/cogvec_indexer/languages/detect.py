"""Which languages some notes are written in."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from cogvec_indexer.languages.lists import (
    ENGLISH,
    UNSPACED_RUN,
    frequencies,
    known_languages,
    listed,
    words_in,
)
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import STOP_WORDS

UNKNOWN = "und"

_READ, _COUNTED = 20_000, 2_000  # characters of a note, and of its prose
_COMMON = 1e-5
_NOT_PROSE = regex(
    r"\A---\n.*?\n---\n|^ *```.*?(?:```|\Z)|<!--.*?(?:-->|\Z)|`[^`\n]*`|<[^<>\n]*>|\]\([^()\n]*\)"
    r"|(?<!\S)[!-~]*[/_=@][!-~]*",
    re.DOTALL | re.MULTILINE,
)
_SCRIPTS = {"ja": "[\u3040-\u30ff]", "ko": "[\uac00-\ud7af]", "th": "[\u0e00-\u0eff]"}
ONLY_ENGLISH = STOP_WORDS - set(
    "a am an are as at be by d do had has he her i in is m me my no on or re s so t to ve was we "
    "will".split()
)


def is_latin(word: str) -> bool:
    """Whether a word starts with a Latin letter."""
    return word < "\u0250" or "\u1e00" <= word < "\u1f00"


def looks_foreign(words: list[str], by: int = 1) -> bool:
    """Whether more of some words speak against English than for it. It needs no frequencies."""
    telling = listed("other", "telling")
    against = sum(word in telling or not word.isascii() for word in words)
    return against >= by + sum(word in ONLY_ENGLISH for word in words)


def count_words(texts: Iterable[str]) -> Counter[str]:
    """How many words of some notes' prose are in each language. A long note counts as a page."""
    counts, parts, unspaced = Counter[str](), list[list[str]](), ""
    for text in texts:
        prose = " ".join(_NOT_PROSE.sub(" ", text[:_READ]).split())[:_COUNTED]
        unspaced += "".join(UNSPACED_RUN.findall(prose))
        words = words_in(prose)
        parts += [w for w in words if is_latin(w)], [w for w in words if not is_latin(w)]
    if unspaced:
        shares = {
            code: len(re.findall(s, unspaced)) / len(unspaced) for code, s in _SCRIPTS.items()
        }
        script = max(shares, key=shares.__getitem__)
        counts[script if shares[script] > 0.1 else "zh"] = len(unspaced) * 2 // 3
    doubtful = counts.total() + sum(len(words) for words in parts if looks_foreign(words))
    if doubtful <= sum(map(len, parts)) / 5:
        return counts + Counter({ENGLISH: sum(map(len, parts))})
    for words, language in zip(parts, _likeliest(parts), strict=True):
        counts[language] += len(words)
    return +counts


def _likeliest(parts: list[list[str]]) -> list[str]:
    """For each list of words, the language in which they are most common."""
    best = [(0.0, ENGLISH if words and is_latin(words[0]) else UNKNOWN) for words in parts]
    for language in known_languages():
        common = frequencies(language, _COMMON)
        # Every language's list has the English words that it borrows, and names.
        lead = 1.2 if language == ENGLISH else 1.0
        for place, words in enumerate(parts):
            score = sum(1 + math.log(common[w] / _COMMON) for w in words if w in common)
            if score * lead > best[place][0]:
                best[place] = score * lead, language
    return [language for _, language in best]
