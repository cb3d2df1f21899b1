"""What a prompt gets of its user's own memories: a standing profile, and those that bear on it.

A person has few memories and asks about them in other words, so meaning alone decides here, at a
lower bar than for a vault's notes.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cogvec.agent.prompts import Prompt
from cogvec.agent.quotes import Quote, title_of
from cogvec.agent.view import AgentView
from cogvec.recall.calibration import probes_of
from cogvec.recall.features import QueryFeatures
from cogvec.recall.filters import Filters
from cogvec_indexer.chunking import Chunk
from cogvec_indexer.formats.markdown.line_parts import split_line
from cogvec_indexer.terms import content_ids
from cogvec_indexer.text import fold

PROFILE_TAG = "profile"
ALLERGY = re.compile("allerg|intoleran|anaphyla|co?eliac|epi-?pen", re.IGNORECASE)

_PROFILE_CHARS = 600
_CANDIDATES = 8
_BAR = 0.2  # from unrelated text (0) to the same text (1)
_SHARED_WORD = 0.1
_ODDS_PER_SIMILARITY = 10.0
_ABOUT_ME = re.compile(
    r"\b(?:know|remember|recall|learn(?:ed|t)?|stored|saved|tell me|have|got)\b[\w' ]{0,30}"
    r"\b(?:about|on|of) (?:me|myself)\b|\bwho am i\b|\bdescribe me\b|\bwhat have i told you\b"
    r"|\bwhat do you remember\W*$|\bmy (?:profile|preferences|memories)\W*$",
    re.IGNORECASE,
)


def asks_about_user(text: str) -> bool:
    """Whether a prompt asks for all that is known, as "what do you know about me?" does."""
    return bool(_ABOUT_ME.search(text[:300]))


def profile(view: AgentView, folder: str) -> tuple[list[Quote], list[int]]:
    """The entries tagged `profile`, and their rows. The newest fit, but an allergy always does."""
    rows = np.flatnonzero(view.allowed & Filters(tags=(PROFILE_TAG,)).allowed(view.catalog))
    lines = {row: _words(view, row) for row in rows[::-1].tolist()}
    importance = {row: "importance=5" in view.catalog.value("fields", row) for row in lines}
    kept, room = [], _PROFILE_CHARS
    for row in sorted(lines, key=lambda row: (not ALLERGY.search(lines[row]), -importance[row])):
        if lines[row] and (len(lines[row]) <= room or ALLERGY.search(lines[row])):
            kept.append(row)
            room -= len(lines[row])
    text = "\n".join(lines[row] for row in sorted(kept))
    return [Quote("profile", f"{folder} (the user's profile)", text)] if kept else [], kept


def matching(view: AgentView, prompt: Prompt) -> Iterator[tuple[int, float]]:
    """The rows that bear on a prompt, the newest first among equals, each with its log odds."""
    if asks_about_user(prompt.text):
        yield from ((row, 0.0) for row in np.flatnonzero(view.allowed)[::-1].tolist())
    elif view.allowed.any() and not prompt.is_small_talk:
        for query in prompt.queries:
            yield from _close_to(view, query)


def _close_to(view: AgentView, query: str) -> Iterator[tuple[int, float]]:
    model, asked = view.vault.embedder, set(content_ids(query))
    best = view.rank(QueryFeatures(view.catalog, query, model)).rows[:_CANDIDATES]
    if not model.can_embed(query):
        sharing = (row for row in best.tolist() if asked & set(content_ids(_words(view, row))))
        yield from ((row, 0.0) for row in sharing)
        return
    floor, vector = probes_of(model).baseline, model.embed_query(query)
    rows = best[view.catalog.vectors.get(best) @ vector > floor + _BAR / 5 * (1 - floor)].tolist()
    # Stored vectors also hold the date and the fields, which drown a short sentence.
    texts = [_words(view, row) for row in rows]
    similarities = (model.embed_passages(texts) @ vector - floor) / (1 - floor)
    for row, text, similarity in zip(rows, texts, similarities.tolist(), strict=True):
        lead = similarity + _SHARED_WORD * bool(asked.intersection(content_ids(text))) - _BAR
        if text and lead >= 0:
            yield row, _ODDS_PER_SIMILARITY * lead


def quoted(view: AgentView, row: int, folder: str) -> tuple[Chunk, Quote]:
    """A memory as the user's own words, with what it is and when it was said."""
    chunk = replace(view.catalog.chunk(row), uncommented=view.text(row))
    title = title_of(f"{folder}/{chunk.path}", chunk.start_line, chunk.end_line, "", "the user's")
    return chunk, Quote(fold(chunk.visible), title, chunk.visible)


def _words(view: AgentView, row: int) -> str:
    return split_line(view.text(row)).text
