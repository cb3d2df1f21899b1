"""`"exact phrase"` and `-word` in a query."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.catalog.vectors import Mask
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import UNSPACED, query_terms, term_ids, without_accents
from cogvec_indexer.text import WORD

_MAX_OPERATORS = 16
_NAME = regex(r"[^\W_]+(?:\+\+|#(?!\w))?")  # C++ and C# are not C
_OPERATOR = regex(
    r'`[^`]*`|(?<![^\s(])(?P<minus>-)?["“](?P<phrase>[^"“”\n]{1,300})["”](?![^\s.,;:!?)])'
    r"|(?<!\S)-(?P<word>[^\W\d_](?:(?:[\w./-]*\w)?(?:\+\+|#)|[\w./-]*\w))(?=[?!.,]?(?:\s|$))"
)
# Beside these, a word after a dash is one more option of a command.
_COMMAND = regex(
    r"(?<!\S)(?:--\w|-[A-Za-z](?!\S)|(?:Get|Set|New|Remove|Invoke)-[A-Z]"
    r"|(?:rm|ls|cp|mv|ps|tar|grep|curl|rsync|chmod|netstat|ss|du|df|set|javac|gcc|g\+\+|clang"
    r"|ffmpeg|xcodebuild|go (?:test|build|run|vet)|terraform (?:plan|apply|init|destroy)"
    r"|docker (?:run|exec)|git (?:clean|commit)|openssl \w+|find [./~]\S*) -|java -(?:jar|cp|X|D))"
)


@dataclass(frozen=True)
class Operators:
    """A query's text without what it excludes, and the passages that its operators let through."""

    text: str
    allowed: Mask
    missing: list[str]
    """The phrases that no passage has. Their words are searched for all the same."""

    @classmethod
    def read(cls, catalog: Catalog, query: str, allowed: Mask, whole_notes: bool) -> "Operators":
        """With `whole_notes`, a word anywhere in a note excludes all of it."""
        text, missing, kept = query, [], allowed
        is_command = "\n" in query.strip() or _COMMAND.search(query)
        for match in [] if is_command else [*_OPERATOR.finditer(query)][:_MAX_OPERATORS]:
            word, phrase = match["word"], match["phrase"]
            if not (terms := query_terms((word or phrase or "").lower())):
                continue
            if phrase and not match["minus"]:
                if catalog.language.asks(query):
                    continue  # it quotes a title, which the answer may inflect
                found = _with_phrase(catalog, phrase, allowed)
                kept = kept & found if found.any() else kept
                missing += [] if found.any() else [phrase]
            elif not (word and _is_option(catalog, word, allowed)):
                if phrase:
                    found = _with_phrase(catalog, phrase, allowed)
                else:
                    found = _with_terms(catalog, [term.id for term in terms])
                notes = np.zeros_like(found)
                notes[catalog.note_of[found & allowed] if whole_notes else []] = True
                kept = kept & ~found & ~(notes | found)[catalog.note_of]
                text = text.replace(match[0], "", 1)
        text = " ".join(text.split()) if text != query else text
        return cls(text, kept, missing) if re.search(r"\w", text) else cls(query, allowed, [])


def _is_option(catalog: Catalog, word: str, allowed: Mask) -> bool:
    """Whether a note writes it with the dash, as in `-race`."""
    dashed = set(term_ids(f"-{word}")) - set(term_ids(word))
    return any(allowed[catalog.holders(term)[0]].any() for term in dashed)


def _with_terms(catalog: Catalog, terms: list[int]) -> Mask:
    found = np.ones(len(catalog), bool)
    for term in terms:
        holds = np.zeros_like(found)
        holds[catalog.holders(term)[0]] = True
        found &= holds
    return found


def _with_phrase(catalog: Catalog, phrase: str, allowed: Mask) -> Mask:
    """Its words in order, whatever their case and accents, and the spaces or marks between them."""
    said = " ".join(WORD.findall(without_accents(phrase))).lower()
    terms = [term.id for term in query_terms(said) if not term.is_identifier]
    words = map(re.escape, _NAME.findall(_unaccented(pa.scalar(phrase)).as_py()))
    rows = np.flatnonzero(allowed & _with_terms(catalog, terms))
    gap = r"(?:[^\pL\pN]|\]\([^)\s]*\))"  # a link's target is not seen
    edge = "" if re.search(f"[{UNSPACED}]", phrase) else rf"(?:^|$|{gap})"
    pattern, found = edge + f"{gap}+".join(words) + edge, np.zeros_like(allowed)
    if len(rows):
        table = catalog.table.select(["heading", "uncommented", "text"]).take(rows)
        for column in (table["heading"], pc.coalesce(table["uncommented"], table["text"])):
            texts = _unaccented(column)
            found[rows] |= pc.match_substring_regex(texts, pattern, ignore_case=True).to_numpy()
    return found


def _unaccented(texts: Any) -> Any:
    return pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\p{Mn}", "")
