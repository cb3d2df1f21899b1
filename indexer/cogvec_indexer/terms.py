"""Text to keyword terms: word stems, whole identifiers, and character pairs for CJK."""

import re
import unicodedata
import zlib
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import Stemmer

from cogvec_indexer.patterns import regex

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being both but
    by can could d did do does doing done for from had has have having he her here hers him
    his how i if in into is it its just ll m me my no nor not of on or our ours re s she
    should so some such t than that the their them then there these they this those to too us
    ve very was we were what when where which while who whom whose why will with would you
    your yours""".split()
)

# Scripts written without spaces, and Hangul, whose particles cling to the word.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_LETTER = rf"(?:[^\W{UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"  # `\w` lacks Indic vowel signs
_TOKEN = regex(
    rf"(?P<unspaced>[{UNSPACED}]+)"
    rf"|(?:(?<![\w.])(?:[@$.]|--?))?{_LETTER}+(?:(?:[-./@+#]|::?|->){_LETTER}+)*(?:\+\+|[+#])?"
)
_WORD = regex(rf"(?:(?!_){_LETTER})+")
_HUMP = regex(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = regex("[\u0300-\u036f]")
# Arabic and Hebrew vowel marks, which are mostly left out, and the stress marks of Cyrillic.
VOWEL_MARKS = regex(
    "[\u0300\u0301\u0591-\u05bd\u05bf-\u05c2\u05c4-\u05c7\u0640\u064b-\u065f\u0670]"
)
_STROKES = str.maketrans("đĐłŁøØ", "dDlLoO")
_HASH = regex(r"[0-9a-f]{8,64}")
_PLAIN = regex(r"""[(*"`\[]*(?![A-Fa-f]{8})([A-Za-z][a-z]*)[.,;:!?)*"`\]\\]*""")
_VERSION = regex(r"v\d+\.[\d.]+")


class Term(NamedTuple):
    """One thing to look up."""

    text: str
    is_identifier: bool = False
    is_stop_word: bool = False

    @property
    def id(self) -> int:
        """Terms are stored as hashes, so that the index needs no shared vocabulary."""
        return zlib.crc32(self.text.encode())


def term_ids(text: str) -> list[int]:
    """The ids of all terms in `text`, repeats included."""
    return list(chain.from_iterable(map(_ids, text.split())))


def content_ids(text: str) -> list[int]:
    """The ids of the terms in `text`, in order, without stop words."""
    return list(chain.from_iterable(map(_content_ids, text.split())))


def query_terms(query: str) -> list[Term]:
    """The distinct terms of a query, without stop words unless it has nothing else."""
    terms = list(dict.fromkeys(term for word in query.split() for term in terms_of(word)))
    return [term for term in terms if not term.is_stop_word] or terms


@lru_cache(maxsize=20_000)
def terms_of(word: str) -> tuple[Term, ...]:
    """The terms in a run of text without spaces."""
    if plain := _PLAIN.fullmatch(word):  # as most are; the rules below would give the same
        folded = plain[1].lower()
        return (Term(_stemmer().stemWord(folded), False, folded in STOP_WORDS),)
    if not word.isascii():
        word = without_accents(word)
    return tuple(
        term
        for match in _TOKEN.finditer(word)
        for term in (_characters(match[0]) if match["unspaced"] else _token_terms(match[0]))
    )


def without_accents(word: str) -> str:
    """A word as people type it in a hurry."""
    bare = VOWEL_MARKS.sub("", _ACCENT.sub("", unicodedata.normalize("NFKD", word)))
    return unicodedata.normalize("NFC", bare).translate(_STROKES)


def plain_ids(words: list[str]) -> list[int]:
    """The term id of each of many words in lower case and without accents."""
    return list(map(zlib.crc32, map(str.encode, _stemmer().stemWords(words))))


@lru_cache(maxsize=50_000)
def _ids(word: str) -> tuple[int, ...]:
    return tuple(term.id for term in terms_of(word))


@lru_cache(maxsize=50_000)
def _content_ids(word: str) -> tuple[int, ...]:
    return tuple(term.id for term in terms_of(word) if not term.is_stop_word)


def _characters(run: str) -> Iterator[Term]:
    yield from map(Term, run)
    yield from (Term(a + b) for a, b in pairwise(run))


def _stemmer() -> Stemmer.Stemmer:
    """It holds state, so threads cannot share one. It is cheap to make."""
    return Stemmer.Stemmer("english", 0)


def _token_terms(token: str) -> list[Term]:
    token = token[1:] if _VERSION.fullmatch(token) else token
    parts = _WORD.findall(token)
    terms = list(chain.from_iterable(map(_part_terms, parts)))
    if parts and parts != [token]:
        terms += [Term(name, True) for name in _names(token.casefold())]
    return terms


@lru_cache(maxsize=20_000)
def _part_terms(part: str) -> tuple[Term, ...]:
    stem, humps, terms = _stemmer().stemWord, _HUMP.split(part), []
    for word in dict.fromkeys([part, *humps]):
        folded = word.casefold()
        if any(map(str.isdigit, word)):
            terms.append(Term(folded, is_identifier=not word.isdigit() or len(word) > 4))
        else:
            is_camel_case = word == part and len(humps) > 1
            is_acronym = len(word) > 1 and word.isupper()  # IT, US, WHO
            terms.append(Term(stem(folded), is_camel_case, folded in STOP_WORDS and not is_acronym))
    if _HASH.fullmatch(part.lower()) and not part.isdigit():
        terms.append(Term(part[:7].lower()))  # as git abbreviates it
    return tuple(terms)


def _names(token: str) -> list[str]:
    """A compound, and the compounds within it: `src/io.py:7` also holds `src/io.py` and `io.py`."""
    names = [token]
    for piece in re.split("[:#](?=.)|(?<=.)@", token):
        steps = piece.split("/")[-6:]
        names += ["/".join(steps[n:]) for n in range(len(steps))] + steps
    names += [part for name in names for part in name.split(".") if "/" not in part]
    names += [name[1:] for name in names if _VERSION.fullmatch(name)]
    return [name for name in dict.fromkeys(names) if name and not _WORD.fullmatch(name)]
