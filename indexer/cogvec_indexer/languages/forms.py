"""The forms under which a word is found: its stem in its own language, and a compound's parts.

They are indexed beside the terms of `terms.py`, so English words in any vault still meet.
"""

import zlib
from collections import defaultdict
from functools import cache, cached_property, lru_cache
from itertools import chain, pairwise

import Stemmer

from cogvec_indexer.languages.detect import ONLY_ENGLISH, is_latin
from cogvec_indexer.languages.lists import (
    ENGLISH,
    QUESTION_MARKS,
    UNSPACED_RUN,
    frequencies,
    listed,
    normalised,
    words_in,
)
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import without_accents

_LATIN_STEMMERS = {code: code for code in "ca cs da de es fi fr hu id it lt nl pl pt ro".split()}
_LATIN_STEMMERS |= {"sv": "sv", "tr": "tr", "nb": "no", "sk": "cs", "ms": "id", "sh": "sr"}
# The first letter of each script's block, and the language that stands for the script.
_SCRIPTS = {"\u0370": "el", "\u0400": "ru", "\u0530": "hy", "\u0590": "he", "\u0600": "ar"}
_SCRIPTS |= {"\u0700": "", "\u0900": "hi", "\u0980": "", "\u0b80": "ta", "\u0c00": ""}
_COMPOUNDING = frozenset("da de fi hu is nb nl sv".split())
_JOINTS = "", "s", "n", "e", "es", "en"
_MIN_PART, _MAX_WORD = 4, 48
_STOP_WORD, _RARE = 1e-3, 2e-6  # shares of all text
# "And", "the", "in" and the like are written as one with the next word.
_CLITICS = {
    "ar": regex("[وف]?(?:[بك]?ال|لل|[بل])?"),
    "he": regex("ו?(?:כ?ש)?[בלכמ]?ה?"),
}
_ARABIC_START = regex("^(?:و(?=...))?(?:(?:[بكف]?ال|لل)(?=..))?")
_ARABIC_ENDINGS = "ها ان ات ون ين يه ه ي".split()
_ARABIC_LETTERS = str.maketrans("أإآىة", "ااايه")
_HEBREW_ENDING = regex("(?<=...)(?:ים|ות|[הת])$")
_HEBREW_FINALS = str.maketrans("ךםןףץ", "כמנפצ")


class Language:
    """A vault's language. Words in another script follow that script's commonest language."""

    def __init__(self, code: str) -> None:
        self.code, self.is_english = code, code == ENGLISH
        self.stems = lru_cache(50_000)(self._stems)
        self._indexed = lru_cache(50_000)(self._ids_to_index)

    def form_ids(self, text: str) -> list[int]:
        """The ids to index for a text beside its terms, repeats included."""
        if self.is_english and text.isascii():
            return []
        return list(chain.from_iterable(map(self._indexed, words_in(text))))

    def ids(self, word: str) -> list[int]:
        """The ids under which the other forms of a normalised word are indexed."""
        return [zlib.crc32(f"~{stem}".encode()) for stem in self.stems(word)]

    def parts(self, word: str) -> list[str]:
        """The words that a compound is made of, if they are commoner than it is. Else none."""
        if self.code not in _COMPOUNDING or not 2 * _MIN_PART <= len(word) <= _MAX_WORD:
            return []
        known = self._frequencies
        best, found = known.get(word, 0.0), []
        for cut in range(_MIN_PART, len(word) - _MIN_PART + 1):
            if (last := word[cut:]) not in known:
                continue
            for first in (word[:cut].removesuffix(joint) for joint in _JOINTS):
                # A long first part may be a compound, or a name, that no list has.
                share = known.get(first, _RARE / 100 if len(first) == cut > 5 < len(last) else 0)
                if len(first) >= _MIN_PART and (mean := (share * known[last]) ** 0.5) > best:
                    best, found = mean, [first, last]
        return found

    def is_stop_word(self, word: str) -> bool:
        """Whether a normalised word is too common to search for, or only marks a question."""
        return not self.is_english and word in self._stop_words

    def asks(self, text: str) -> bool:
        """Whether a text is a question in this language. Never for English."""
        words, asking = words_in(text), listed("asking", self.code)
        if self.is_english or ONLY_ENGLISH.intersection(words):
            return False
        anywhere = (word in run for run in UNSPACED_RUN.findall(text) for word in asking)
        return text.endswith(QUESTION_MARKS) or not asking.isdisjoint(words[:2]) or any(anywhere)

    def share(self, word: str) -> float:
        """The share of this language's text that a word makes up, in all its forms."""
        if self.is_english:
            return 0.0
        return max(self._shares.get(stem, 0.0) for stem in self.stems(word) or [word])

    def _ids_to_index(self, word: str) -> list[int]:
        parts = self.parts(word)
        parts += [inner for part in parts for inner in self.parts(part)]
        return [each for form in (word, *parts) for each in self.ids(form)]

    def _stems(self, word: str) -> tuple[str, ...]:
        if is_latin(word):
            code = _LATIN_STEMMERS.get(self.code, "")
        else:
            code = _SCRIPTS.get(max((start for start in _SCRIPTS if start <= word), default=""), "")
            code = "fa" if code == "ar" and self.code == "fa" else code
        if not code or len(word) > _MAX_WORD:
            return ()
        bare = [word]
        if clitics := _CLITICS.get(code):  # a word's own first letter may only look like one
            cuts = (n for n in range(1, min(len(word) - 2, 5)) if clitics.fullmatch(word, 0, n))
            bare += [word[cut:] for cut in cuts]
        if code == "he":  # which Snowball lacks
            return tuple({_HEBREW_ENDING.sub("", each).translate(_HEBREW_FINALS) for each in bare})
        stems = Stemmer.Stemmer(code, 0).stemWords(bare)
        stems += [_light_arabic_stem(word)] if code == "ar" else []
        return tuple(set(map(without_accents, stems)))

    @cached_property
    def _frequencies(self) -> dict[str, float]:
        return frequencies(self.code, _RARE / 2)

    @cached_property
    def _stop_words(self) -> frozenset[str]:
        common = {word for word, share in self._frequencies.items() if share >= _STOP_WORD}
        return listed("asking", self.code) | common

    @cached_property
    def _shares(self) -> dict[str, float]:
        """By stem. Text without spaces is indexed by characters and pairs, and so counted here."""
        shares: dict[str, float] = defaultdict(float)
        for word, share in self._frequencies.items():
            if UNSPACED_RUN.fullmatch(word):
                for piece in {*word, *map("".join, pairwise(word))}:
                    shares[piece] += share
            elif share >= _RARE:
                shares[min(self._stems(normalised(word)) or [word], key=len)] += share
        return dict(shares)


def _light_arabic_stem(word: str) -> str:
    """Snowball's stem of a noun can differ with its article or ending, where this one does not."""
    word = _ARABIC_START.sub("", word.translate(_ARABIC_LETTERS), count=1)
    for ending in _ARABIC_ENDINGS:
        word = word.removesuffix(ending) if len(word) - len(ending) >= 3 else word
    return word


language_of = cache(Language)
DEFAULT_LANGUAGE = language_of(ENGLISH)
