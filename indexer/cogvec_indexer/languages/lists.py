"""Word lists: the few that ship with cogvec, and the frequencies that wordfreq has."""

import tomllib
import unicodedata
from functools import cache
from importlib.resources import files
from typing import Any

from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import UNSPACED, VOWEL_MARKS

ENGLISH = "en"
QUESTION_MARKS = "?", "？", "؟"

WORD = regex(rf"(?:[^\W\d_{UNSPACED}]|[\u0900-\u0963\u0971-\u0dff])+")
UNSPACED_RUN = regex(f"[{UNSPACED}]+")


def normalised(text: str) -> str:
    """In lower case and without vowel marks, as the lists spell words."""
    return VOWEL_MARKS.sub("", unicodedata.normalize("NFKC", text)).casefold().replace("i̇", "i")


def words_in(text: str) -> list[str]:
    """The normalised words of a text, apart from those in scripts without spaces."""
    return WORD.findall(normalised(text))


@cache
def listed(table: str, name: str) -> frozenset[str]:
    """One list of `words.toml`. Empty if there is none."""
    return frozenset(normalised(_tables()[table].get(name, "")).split())


def known_languages() -> list[str]:
    """The codes of the languages whose word frequencies are known."""
    return sorted(_frequency_files())


def frequencies(language: str, least: float) -> dict[str, float]:
    """The words that make up at least some share of a language's text, with their shares."""
    import wordfreq

    file = _frequency_files().get(language)
    bands = (
        (10 ** (-n / 100), w) for n, w in enumerate(wordfreq.read_cBpack(file) if file else ())
    )
    return {word: share for share, words in bands if share >= least for word in words}


@cache
def _frequency_files() -> dict[str, str]:
    import wordfreq  # slow to import, and an English vault never needs it

    return wordfreq.available_languages("small")


@cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("words.toml").read_text("utf-8"))
