"""Comparing units by their own words, without the wording that a template gave them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from statistics import median

import numpy as np

from cogvec.schemas.members import Member, Unit, bare, normalised
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.vectors import Floats
from cogvec_indexer.formats.markdown.inline import plain
from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import LETTERS
from cogvec_models import Embedder

SMALL_VAULT = 120  # units
MAX_EMBEDDED = 500  # texts in one scan

_SHORT_CHARS = 500
_NUMBERING = regex(r"[\W\d]+")
_PHRASE = 3  # words
_SAMPLE = 20
_COMMON = 0.8  # of the members hold a phrase of their template
_MIN_SHARE = 0.25  # of a typical member is template
_MIN_OWN_WORDS = 5  # with fewer, the members are duplicates, and what they share is what they say
_DIGITS = regex(r"\d+")
_PLACEHOLDER = regex(
    r"\{\{[^{}]{0,80}\}\}|<%[^%]{0,200}%>|\b(?:tbd|todo|n/a|none(?: yet)?|nothing(?: here)? yet"
    r"|empty|coming soon|no \w{1,20} yet|yyyy-mm-dd)\b",
    re.IGNORECASE,
)
# A heading, a label without a value, an empty task, or the head of a table.
_FRAME = regex(
    r"^ {0,3}#{1,6}(?:[ \t].*)?$|^[ \t>*+-]{0,9}(?:\[[ xX]\]|[^:\n]{1,40}:[*_]{0,2})[ \t]*$"
    r"|^.*\n[ \t]*(?:\|?[ \t]*:?-{3,}:?[ \t]*\|[ \t:|-]*|={3,})$",
    re.MULTILINE,
)

Phrase = tuple[str, ...]


def by_own_words(
    model: Embedder, units: Sequence[Unit], vectors: Floats
) -> tuple[Floats, list[str]]:
    """Each unit's vector, and the kind of entry whose syntax that vector still reflects.

    The index embeds an entry behind its note's title and its date. Among a few units, that makes
    unrelated entries alike, so in a small vault short units are embedded again by their own words.
    """
    kinds = [unit.kind for unit in units]
    if len(units) > SMALL_VAULT:
        return vectors, kinds
    # A heading that recurs, such as "Note 7" or a day, says nothing of its own text.
    headings = [_NUMBERING.sub("", unit.member.heading) for unit in units]
    counts, vectors = Counter(headings), vectors.copy()
    for number, unit in enumerate(units):
        member = unit.member
        if len(member.text) <= _SHORT_CHARS and unit.kind in ("text", "observation", "task"):
            has_title = member.scope != "entry" and counts[headings[number]] == 1
            title, parts = member.heading if has_title else "", split_line(member.text)
            words = bare(parts.words + parts.fields + parts.marks)
            vectors[number] = _embed(model, f"{title}\n{words}".strip())
            kinds[number] = "text"
    return vectors, kinds


@lru_cache(maxsize=8 * SMALL_VAULT)
def _embed(model: Embedder, text: str) -> Floats:
    vector: Floats = model.embed_passages([text])[0]
    return vector


def has_content(member: Member) -> bool:
    """Whether it says anything besides headings, labels and placeholders."""
    # An entity may be only its heading: `### Ana (sister)`.
    is_heading = member.scope == "entry" and member.text.lstrip().startswith("#")
    return is_heading or bool(LETTERS.search(_body(member)))


def are_duplicates(members: Sequence[Member]) -> bool:
    """Whether they are notes or sections of one wording, as a template is until it is filled in."""
    if any(member.scope == "entry" for member in members):
        return False
    return len({tuple(LETTERS.findall(_body(member))) for member in members}) == 1


def _body(member: Member) -> str:
    return _FRAME.sub("", _PLACEHOLDER.sub("", member.text))


def untemplated(
    vectors: Floats, members: Sequence[Member], groups: Iterable[Rows], model: Embedder
) -> tuple[Floats, list[str]]:
    """Each member's vector and text. In a group that shares a template, those of its own words."""
    vectors, allowance = vectors.copy(), MAX_EMBEDDED
    texts = [member.gist for member in members]
    for group in sorted(groups, key=len, reverse=True):
        sample = [plain(texts[number]).split() for number in group[:_SAMPLE]]
        if not (template := _template(sample)):
            continue
        for number in group:
            texts[number] = " ".join(_split(plain(texts[number]).split(), template)[0])
        if len(group) <= allowance:
            vectors[group] = model.embed_passages([texts[number] for number in group])
            allowance -= len(group)
        elif allowance:  # cheaper and rougher: take the template's direction out
            (axis,) = model.embed_passages([" ".join(_split(sample[0], template)[1])])
            vectors[group] = normalised(vectors[group] - np.outer(vectors[group] @ axis, axis))
            allowance -= 1
    return vectors, texts


def _template(sample: list[list[str]]) -> set[Phrase]:
    counts = Counter(phrase for words in sample for phrase in set(_phrases(words)))
    template = {phrase for phrase, count in counts.items() if count >= _COMMON * len(sample)}
    own = [len(_split(words, template)[0]) for words in sample] if template else [0]
    is_much = median(own) <= (1 - _MIN_SHARE) * median(map(len, sample))
    return template if is_much and median(own) >= _MIN_OWN_WORDS else set()


def _phrases(words: list[str]) -> list[Phrase]:
    folded = _DIGITS.sub("0", " ".join(words).lower()).split()
    return list(zip(*(folded[start:] for start in range(_PHRASE)), strict=False))


def _split(words: list[str], template: set[Phrase]) -> tuple[list[str], list[str]]:
    """A text's own words, and the template's."""
    starts = (start for start, phrase in enumerate(_phrases(words)) if phrase in template)
    shared = {start + step for start in starts for step in range(_PHRASE)}
    own = [word for place, word in enumerate(words) if place not in shared]
    return own, [words[place] for place in sorted(shared)]
