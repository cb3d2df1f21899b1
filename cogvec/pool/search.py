"""Finding the posts that a text is about: by meaning, by words and by path."""

import logging
import math
import sqlite3
import threading
import time
from array import array
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cogvec.pool.posts import Author, Post, valid
from cogvec.pool.store import Pool
from cogvec.pool.terms import covers, named_paths, path_terms, subject_terms
from cogvec.recall.calibration import probes_of
from cogvec.recall.features import abridged
from cogvec.workspace.globs import is_glob
from cogvec.workspace.project import Project
from cogvec_indexer.catalog.postings import Postings
from cogvec_indexer.catalog.vectors import Floats, Mask, VectorIndex
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.terms import Term
from cogvec_models import Embedder, ModelError

RECENT_SECONDS = 7 * 86_400.0  # an older post is found by a search, but not by a prompt

# Meaning is a z-score: standard deviations above a post's cosines with prompts about nothing.
# Raw cosines would need a threshold for each model, and would favour vague posts.
_THRESHOLD = 4.5
_CHANCE_QUANTILE, _OVER_CHANCE = 0.9, 0.5  # in a large pool, the threshold rises above chance
_WORDS = 3.0  # added for a post that holds all of a prompt's words
_MOST_WORDS = 0.6
_SEARCH_SHARE = 0.6  # of the threshold: someone who searches would rather see a doubtful post
_SHORTLIST = 200  # nearest posts that are scored beyond those that are asked for
_MAX_PATHS = 20
_SEARCH_CHARS = 2_000
_EMBEDDED_CHARS = 400
_BATCH_ROWS, _BATCH_CHARS = 32, 2_500
_EMBEDDED_AT_ONCE = 24  # the latest posts, which a prompt waits for
_PAUSE_SECONDS = 0.5  # after a prompt, before a backlog is embedded
_MAX_INDEXES = 16
_KINDS = ("path", "meaning", "words")

log = logging.getLogger("cogvec.pool")


@dataclass(frozen=True)
class Match:
    """A post that fits a text. A prompt brings it up from a score of 1."""

    entry: Post
    score: float
    why: str
    """`path`, `words` or `meaning`."""


class PostIndex:
    """The posts of one project since some time, indexed in memory. Thread-safe."""

    def __init__(self, pool: Pool, model: Embedder | None, since: float = 0) -> None:
        self._pool, self._since, self._model = pool, since, model
        self._probes = probes_of(model).vectors if model else np.zeros((1, 1), np.float32)
        self._lock = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        self._numbers, self._times = array("q"), array("d")
        self._authors: dict[tuple[str, str], int] = {}
        self._author_of = array("q")
        self._texts: list[str] = []
        self._last_id = ""
        self._postings = Postings()
        self._globs: dict[str, list[int]] = defaultdict(list)  # rows, by what they affect
        self._vectors = VectorIndex(self._probes.shape[1])
        self._probe_scores = np.zeros(len(self._probes), np.float32)  # the best of each probe

    def refresh(self) -> None:
        """Index what was posted since the last call, with the vectors that are stored."""
        with self._lock:
            last = self._numbers[-1] if self._numbers else 0
            fingerprint = self._model.fingerprint if self._model else ""
            rows = self._pool.database.select(
                f"""SELECT entries.number, id, time, instance, session_id,
                    substr(topic || '. ' || summary, 1, {_EMBEDDED_CHARS}),
                    affects, terms, vector
                FROM entries NOT INDEXED
                LEFT JOIN vectors ON model = ? AND vectors.number = entries.number
                WHERE entries.number >= ? AND project = ? AND time >= ?
                ORDER BY entries.number""",
                [fingerprint, last, self._pool.project.name, self._since],
            )
            if last and (not rows or rows.pop(0)["id"] != self._last_id):  # the file was replaced
                self._clear()
                self.refresh()
            elif rows:
                self._append(rows)

    def _append(self, rows: list[sqlite3.Row]) -> None:
        numbers, ids, times, instances, sessions, texts, affects, terms, vectors = zip(
            *rows, strict=True
        )
        first = len(self._numbers)
        for author in zip(instances, sessions, strict=True):
            self._author_of.append(self._authors.setdefault(author, len(self._authors)))
        self._numbers.extend(numbers)
        self._times.extend(times)
        self._texts += texts
        self._last_id = ids[-1]
        offsets = np.cumsum([0, *map(len, terms)]) // 4
        lists = pa.ListArray.from_arrays(offsets, np.frombuffer(b"".join(terms), "<u4"))
        self._postings.add(pa.chunked_array([lists]), first)
        for row, listed in enumerate(affects, first):
            if is_glob(listed):
                self._globs[listed].append(row)
        self._vectors.grow(len(rows))
        if stored := [row for row, vector in enumerate(vectors, first) if vector]:
            halves = np.frombuffer(b"".join(filter(None, vectors)), "<f2").reshape(len(stored), -1)
            self._put(stored, halves.astype(np.float32))

    def _put(self, rows: list[int], vectors: Floats) -> None:
        """Scale vectors so that their product with a query, less the mean probe, is a z-score."""
        cosines = vectors @ self._probes.T
        spreads = cosines.std(axis=1, keepdims=True).clip(1e-4)
        self._vectors.put(np.array(rows), (vectors / spreads).astype(np.float16))
        scores = (cosines - cosines.mean(axis=1, keepdims=True)) / spreads
        self._probe_scores = np.maximum(self._probe_scores, scores.max(axis=0))

    @property
    def pending(self) -> int:
        """How many posts wait for their vectors, and so match only by words and paths."""
        return int(np.count_nonzero(~self._vectors.ready)) if self._model else 0

    def embed(self, among_last: int = 0) -> None:
        """Embed one small batch, newest first: of all posts, or of the last few."""
        with self._lock:
            index = self._vectors
            first = max(len(self._numbers) - among_last, 0) if among_last else 0
            rows = (first + np.flatnonzero(~index.ready[first:]))[::-1][:_BATCH_ROWS].tolist()
            sizes = np.cumsum([len(self._texts[row]) for row in rows])
            del rows[np.searchsorted(sizes, _BATCH_CHARS) :]
            waiting = {self._numbers[row]: self._texts[row] for row in rows}
        if not (rows and (model := self._model)):
            return
        # One by one, which leaves the other cores to prompts.
        vectors = np.concatenate([model.embed_passages([text]) for text in waiting.values()])
        halves = vectors.astype("<f2")
        with self._lock:
            if index is not self._vectors:  # the file was replaced meanwhile
                return
            self._put(rows, halves.astype(np.float32))
        with self._pool.database.transaction() as database:
            database.executemany(
                "INSERT OR IGNORE INTO vectors SELECT ?, number, ? FROM entries WHERE number = ?",
                [(model.fingerprint, v.tobytes(), n) for n, v in zip(waiting, halves, strict=True)],
            )

    def match_prompt(
        self, queries: list[str], reader: Author, project: Project, since: float, k: int
    ) -> list[Match]:
        """The best `k` posts by others that the queries of a prompt bring up."""
        with self._lock:
            if not self._numbers:
                return []
            is_own = np.array([reader.is_same(Author(*names)) for names in self._authors])
            allowed = ~is_own[np.array(self._author_of)] & (np.array(self._times) >= since)
            scores = np.max([self._scores(text, project, allowed, k) for text in queries], axis=0)
            return self._best(scores, 1, k)

    def search(self, text: str, k: int) -> list[Match]:
        """The best `k` posts, down to those that share one word with `text`."""
        with self._lock:
            allowed = np.ones(len(self._numbers), bool)
            scores = self._scores(text, self._pool.project, allowed, k, is_search=True)
            return self._best(scores, _SEARCH_SHARE, k)

    def _scores(
        self, text: str, project: Project, allowed: Mask, k: int, is_search: bool = False
    ) -> Floats:
        """A row of scores for each kind of evidence in `_KINDS`."""
        terms = subject_terms(text, or_any=is_search)
        counts, shares = self._overlap(terms)
        has_path = self._touching([project.spell_path(p) for p in named_paths(text)[:_MAX_PATHS]])
        meaning = np.zeros_like(shares)
        if self._model and terms and self._model.can_embed(text):
            read = text if is_search else abridged(text, self._model)
            query = self._model.embed_query(read) - self._probes.mean(axis=0)
            chance = np.sort(self._probe_scores)[int(_CHANCE_QUANTILE * len(self._probes))]
            threshold = max(_THRESHOLD, float(chance) + _OVER_CHANCE)
            nearest = self._vectors.search(query, min(k, len(shares)) + _SHORTLIST, allowed)
            # Any other post is further away, and counts only if its words can make up for that.
            ceiling = (self._vectors.get(nearest[-1:]) @ query).max(initial=0) + _WORDS * shares
            floor = threshold * (_SEARCH_SHARE if is_search else 1)
            is_candidate = has_path | ((shares > 0) & (ceiling >= floor))
            is_candidate[nearest] = True
            rows = np.flatnonzero(is_candidate)
            # `einsum` stays on this thread; BLAS would wait for cores that are busy embedding.
            z_scores = np.einsum("ij,j->i", self._vectors.get(rows), query)
            meaning[rows] = (z_scores + _WORDS * shares[rows]) / threshold
        words = np.where((counts >= 2) & (shares >= _MOST_WORDS), 1 + (shares - _MOST_WORDS) / 2, 0)
        if is_search:
            words = np.maximum(words, np.where(counts > 0, _SEARCH_SHARE + shares / 3, 0))
        path = np.where(has_path, 1 + np.maximum(meaning, shares), 0)
        return np.where(allowed, np.array([path, meaning, words], np.float32), 0)

    def _overlap(self, terms: list[Term]) -> tuple[Floats, Floats]:
        """How many of the terms each row holds, and what share, with rare ones counting more."""
        counts, shares = np.zeros((2, len(self._numbers)), np.float32)
        total = 0.0
        for term in terms:
            rows, _ = self._postings.find(term.id)
            total += (weight := math.log(2 + len(counts) / max(len(rows), 1)))
            counts[rows] += 2 if term.is_identifier else 1
            shares[rows] += weight
        return counts, shares / (total or 1)

    def _touching(self, paths: list[str]) -> Mask:
        """The rows that list one of the paths, something in it, or a folder or glob over it."""
        found = np.zeros(len(self._numbers), bool)
        for path in (path.removeprefix("./").rstrip("/") for path in paths):
            for term in path_terms(path):
                found[self._postings.find(term)[0]] = True
            for affects, rows in self._globs.items():
                if covers(affects, path):
                    found[rows] = True
        return found

    def _best(self, scores: Floats, lowest: float, k: int) -> list[Match]:
        best = scores.max(axis=0)
        rows = np.flatnonzero(best >= lowest)
        # Among near equals, the newer wins.
        rows = rows[np.lexsort((-np.array(self._times)[rows], -best[rows].round(1)))][:k]
        posts = self._pool.numbered([self._numbers[row] for row in rows]) if len(rows) else []
        return [
            Match(post, round(float(best[row]), 3), _KINDS[scores[:, row].argmax()])
            for post, row in zip(posts, rows, strict=False)
        ]


class PostIndexes:
    """An index of recent posts for each project and model, filled in the background."""

    def __init__(self) -> None:
        self._open: dict[tuple[str, Embedder | None], PostIndex] = {}
        self._busy: dict[PostIndex, threading.Thread] = {}
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._last_prompt = 0.0

    def warm(self, pool: Pool, model: Embedder | None) -> None:
        """Begin to load a pool, and return at once."""
        if model:
            self._start_filling(self._get(pool, model))

    def current(self, pool: Pool, model: Embedder | None) -> PostIndex:
        """An index that has every post's words and paths, and the vectors of the latest."""
        index, self._last_prompt = self._get(pool, model), time.monotonic()
        index.refresh()
        index.embed(among_last=_EMBEDDED_AT_ONCE)
        if index.pending:
            self._start_filling(index)
        return index

    def close(self) -> None:
        """Wait for the current batch, and embed no more."""
        with self._lock:
            self._closed.set()
            threads = list(self._busy.values())
        for thread in threads:
            thread.join()

    def _get(self, pool: Pool, model: Embedder | None) -> PostIndex:
        key = pool.project.name, model
        with self._lock:
            known = self._open.pop(key, None)
            self._open[key] = known or PostIndex(pool, model, time.time() - RECENT_SECONDS)
            if len(self._open) > _MAX_INDEXES:
                del self._open[next(iter(self._open))]  # the one least recently used
            return self._open[key]

    def _start_filling(self, index: PostIndex) -> None:
        with self._lock:
            if index not in self._busy and not self._closed.is_set():
                self._busy[index] = threading.Thread(target=self._fill, args=[index], daemon=True)
                self._busy[index].start()

    def _fill(self, index: PostIndex) -> None:
        try:
            index.refresh()
            while index.pending and not self._closed.is_set():
                if (left := self._last_prompt + _PAUSE_SECONDS - time.monotonic()) > 0:
                    self._closed.wait(left)  # prompts go first
                else:
                    index.embed()
        except (CogvecError, ModelError) as error:  # the next prompt tries again
            log.warning("Embedding the pool failed: %s", error)
        finally:
            with self._lock:
                del self._busy[index]


@dataclass(frozen=True)
class Found:
    """The matches of a search, best first."""

    matches: list[Match]
    pending: int
    """Posts that there was no time to embed. They were matched by words and paths."""


def search_pool(
    pool: Pool, text: str, model: Embedder | None, k: int = 10, seconds: float = 10
) -> Found:
    """Search all of a pool, after embedding new posts for `seconds` at most."""
    if not text.strip():
        raise CogvecError("The search is empty.")
    index, deadline = PostIndex(pool, model), time.monotonic() + seconds
    index.refresh()
    while index.pending and time.monotonic() < deadline:
        index.embed()
    return Found(index.search(valid(text[:_SEARCH_CHARS]), k), index.pending)
