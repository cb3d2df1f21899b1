"""What the hook learns from use: which notes the agent opens, and which it passes over.

No prompt is stored, only cues: 16-bit hashes of its rarest terms and of the names of the code
files at hand. Each cue fits many words, so they do not give the prompt back.
"""

import json
import math
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from pathlib import PurePath

from cogvec.recall.calibration import Calibration
from cogvec.workspace.database import Database
from cogvec.workspace.home import Home
from cogvec_indexer.catalog.rows import Catalog
from cogvec_indexer.terms import Term, query_terms

_MIGRATIONS = (
    """
    CREATE TABLE uses (
        vault TEXT NOT NULL, path TEXT NOT NULL, is_opened INTEGER NOT NULL, time REAL NOT NULL,
        terms TEXT NOT NULL, files TEXT NOT NULL
    );
    CREATE INDEX uses_by_vault ON uses (vault, time)
    """,
)
_KEPT_SECONDS = 90 * 86_400
_RECENT = 400  # uses that a prompt is compared with
_CUES, _RARE = 8, 0.6
_FEW_NOTES = 5  # a file that more notes name, such as package.json, points to none of them
_FREE_POINTERS = 2
# In log odds of activation. `cogvec eval replay --past` measures what they are worth.
_OPENED = 0.5  # for each unit of the log of how few notes were ever opened
_AFTER_PROMPT, _WITH_FILE, _NAMES_FILE, _IN_VAIN = 1.0, 0.5, 0.5, -0.25
_LIMIT = 2.5


class Usage:
    """The record of all of a user's vaults."""

    def __init__(self, home: Home) -> None:
        self._database = Database(home.folder / "usage.db", _MIGRATIONS)

    def add(
        self, vault: str, path: str, is_opened: bool, terms: list[int], files: Iterable[str]
    ) -> None:
        """Record that a note was opened by the agent, or else pointed out to it, after a prompt."""
        now, cues = time.time(), [json.dumps(terms), json.dumps(list(map(_cue, files)))]
        with self._database.transaction() as database:
            database.execute(
                "DELETE FROM uses WHERE vault = ? AND time < ?", [vault, now - _KEPT_SECONDS]
            )
            row = [vault, path, is_opened, now, *cues]
            database.execute("INSERT INTO uses VALUES (?, ?, ?, ?, ?, ?)", row)

    def log_odds(
        self, vault: str, catalog: Catalog, terms: Collection[int], files: Collection[str]
    ) -> dict[str, float]:
        """The log odds that each note gains or loses, for a prompt's cues and the files at hand."""
        uses = self._database.select(
            "SELECT * FROM uses WHERE vault = ? ORDER BY time DESC LIMIT ?", [vault, _RECENT]
        )
        asked, at_hand = set(terms), set(map(_cue, files))
        opened, after_prompt, with_file, in_vain = set(), set(), set(), Counter[str]()
        for use in uses:
            path, earlier = use["path"], _cues_in(use["terms"])
            if use["is_opened"]:
                opened.add(path)
                if 3 * len(asked & earlier) >= max(len(asked), len(earlier), 1):
                    after_prompt.add(path)
                if at_hand.intersection(_cues_in(use["files"])):
                    with_file.add(path)
            elif asked.isdisjoint(earlier):
                in_vain[path] += 1
        odds = defaultdict[str, float](float)
        for path in in_vain.keys() - opened:
            odds[path] = _IN_VAIN * max(in_vain[path] - _FREE_POINTERS, 0)
        selectivity = math.log(max(len(catalog.notes) / max(len(opened), 1), 1))
        for paths, gain in (
            (opened, _OPENED * selectivity),
            (after_prompt, _AFTER_PROMPT),
            (with_file, _WITH_FILE),
            (_notes_naming(catalog, files), _NAMES_FILE),
        ):
            for path in paths:
                odds[path] += gain
        return {path: min(max(gain, -_LIMIT), _LIMIT) for path, gain in odds.items() if gain}

    def close(self) -> None:
        """Close the database."""
        self._database.close()


def cues_of(query: str, calibration: Calibration) -> list[int]:
    """The cues of a prompt's rarest terms."""
    rarity = {term.text: min(calibration.rarity(term.text)) for term in query_terms(query)}
    rarest = sorted(rarity, key=lambda term: -rarity[term])[:_CUES]
    return sorted(_cue(term) for term in rarest if rarity[term] >= _RARE)


def _notes_naming(catalog: Catalog, files: Iterable[str]) -> set[str]:
    """The notes that mention one of some files by name, where only a few do."""
    found: set[str] = set()
    for file in files:
        rows, _ = catalog.holders(Term(PurePath(file).name.casefold()).id)
        if len(cards := set(catalog.note_of[rows].tolist())) <= _FEW_NOTES:
            found.update(catalog.value("path", card) for card in cards)
    return found


@lru_cache(2 * _RECENT)
def _cues_in(stored: str) -> frozenset[int]:
    return frozenset(json.loads(stored))


def _cue(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) & 0xFFFF
