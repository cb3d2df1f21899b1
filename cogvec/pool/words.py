"""The words and paths of entries, held in memory so that a prompt looks up only its own."""

import math
from array import array
from collections import defaultdict

import numpy as np

from cogvec.pool.project import covers, listed_paths
from cogvec_indexer.terms import Term, content_ids, query_terms
from cogvec_indexer.vectors import Floats, Mask

MAX_TERMS = 64

# Any request may hold these, so they say nothing of its subject.
_ROUTINE = frozenset(
    content_ids(
        """add again ahead bug build change check code commit continue create delete do error fail
        file fine fix get go good great help implement issue keep let look make need new next now
        ok okay one please problem push refactor remove run see show sound start sure task test
        thank thing try up update use want work write yes"""
    )
)


def telling_terms(text: str, or_any: bool = False) -> list[Term]:
    """The terms that say what a text is about."""
    terms = query_terms(text)
    telling = [term for term in terms if not term.is_stop_word and term.id not in _ROUTINE]
    return (terms if or_any and not telling else telling)[:MAX_TERMS]


class Words:
    """Rows are numbered in the order in which they were added."""

    def __init__(self) -> None:
        self._count = 0
        self._holders: dict[int, array[int]] = defaultdict(lambda: array("q"))
        self._listed: dict[str, list[int]] = defaultdict(list)
        self._parts: dict[str, list[int]] = defaultdict(list)
        self._globs: set[str] = set()

    def add(self, text: str, affects: str) -> None:
        """Take in one more entry."""
        row, self._count = self._count, self._count + 1
        for term in set(content_ids(f"{text} {affects}")):
            self._holders[term].append(row)
        for path in listed_paths(affects):
            self._listed[path].append(row)
            if "*" in path:
                self._globs.add(path)
            for part in _parts_of(path):
                self._parts[part].append(row)

    def overlap(self, terms: list[Term]) -> tuple[Floats, Floats]:
        """How many of the terms each row holds, and what share, with rare ones counting more.

        An identifier counts as two terms.
        """
        counts, shares = np.zeros((2, self._count), np.float32)
        total = 0.0
        for term in terms:
            rows = np.array(self._holders.get(term.id, ()), np.intp)
            total += (weight := math.log(2 + self._count / max(len(rows), 1)))
            counts[rows] += 1 + term.is_identifier
            shares[rows] += weight
        return counts, shares / (total or 1)

    def touching(self, paths: list[str]) -> Mask:
        """The rows that list one of the paths, something in it, or a folder or glob over it."""
        found = np.zeros(self._count, bool)
        for path in paths:
            path = path.removeprefix("./").rstrip("/")
            found[self._parts.get(path, [])] = True
            globs = [glob for glob in self._globs if covers(glob, path)]
            for above in (*_folders_of(path), *globs):
                found[self._listed.get(above, [])] = True
        return found


def _parts_of(path: str) -> set[str]:
    """What a person may call `a/b/c.py`: that, `b/c.py`, `c.py`, or the folder `a/b`."""
    steps = path.split("/")[-20:]
    return {path, *("/".join(steps[n:]) for n in range(len(steps))), *_folders_of(path)[1:]}


def _folders_of(path: str) -> list[str]:
    steps = path.split("/")[:20]
    return ["/".join(steps[:n]) for n in range(1, len(steps))]
