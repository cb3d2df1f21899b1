"""Vectors: the speed of embedding, and vector search against an exact scan."""

import itertools
import multiprocessing
import random
import textwrap
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

from cogvec.workspace.vault import OpenVault
from cogvec_eval.bench.figures import Figure
from cogvec_eval.bench.grow import Workload
from cogvec_eval.bench.peak import share_of_peak
from cogvec_eval.bench.processes import milliseconds
from cogvec_indexer.catalog.postings import Rows
from cogvec_indexer.catalog.vectors import Floats, Mask, VectorIndex
from cogvec_indexer.chunking import PASSAGE
from cogvec_models import Embedder

SHORTEST, LONGEST = 400, 700

_QUERIES, _QUERY_WORDS = 50, 10
_ROUNDS = 3
_NUMBERS = itertools.count()

_Round = tuple[Any, float, float]  # unit vectors, passages a second, milliseconds a query
_TOP = 10
_SEARCHES = 40
_SHARES = {"no filter": 1.0, "10% of notes": 0.1, "1% of notes": 0.01}


def sample_passages(vault: Path, count: int) -> list[str]:
    """A seeded sample of runs of whole lines, each of 400 to 700 characters."""
    passages = []
    for path in sorted(path for path in vault.rglob("*.md") if path.is_file()):
        passage = ""
        for line in path.read_text(encoding="utf-8-sig", errors="replace").splitlines():
            for piece in textwrap.wrap(line, LONGEST - SHORTEST):
                if len(passage) + len(piece) >= LONGEST:
                    passages.append(passage.strip())
                    passage = ""
                passage += piece + "\n"
    passages = [passage for passage in passages if len(passage) >= SHORTEST]
    return random.Random(0).sample(passages, min(count, len(passages)))


def measure(embedder: Embedder, passages: list[str]) -> Iterator[Figure]:
    """Time both sides in turns, so that other load on the machine falls on both alike."""
    ours = partial(_time, embedder.embed_passages, embedder.embed_query)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        theirs = partial(_time_baseline, embedder.name)
        _warm_up, *rounds = [
            (*ours(texts), *child.submit(theirs, texts).result())
            for texts in [passages[:8], *[passages] * _ROUNDS]
        ]
    vectors, speeds, waits, fp32_vectors, fp32_speeds, fp32_waits = zip(*rounds, strict=True)
    tokens = fmean(embedder.count_tokens(passages))
    fp32 = f"sentence-transformers, fp32; {tokens:.0f} tokens a passage"
    yield Figure("Embedding", "passages/s", median(speeds), fp32, median(fp32_speeds))
    if embedder.backend == "onnx-int8":
        yield share_of_peak(embedder, passages[:_QUERIES])
    yield Figure("Embedding a query", "ms", median(waits), "the same", median(fp32_waits))
    cosines, name = (vectors[0] * fp32_vectors[0]).sum(axis=1), f"Fidelity of {embedder.backend}"
    yield Figure(f"{name}, mean", "cosine", float(cosines.mean()), "fp32", 1)
    yield Figure(f"{name}, worst", "cosine", float(cosines.min()), "fp32", 1)


def _time(
    embed_passages: Callable[[list[str]], Any], embed_query: Callable[[str], Any], texts: list[str]
) -> _Round:
    start = time.perf_counter()
    vectors = embed_passages(texts)
    speed = len(texts) / (time.perf_counter() - start)
    queries = (" ".join(text.split()[:_QUERY_WORDS]) for text in texts[:_QUERIES])
    # Numbered, since an embedder keeps its recent queries' vectors.
    wait = median(milliseconds(embed_query, f"{query} {next(_NUMBERS)}") for query in queries)
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True), speed, wait


def _time_baseline(name: str, texts: list[str]) -> _Round:
    original = _baseline_model(name)
    embed_passages = partial(original.model.encode, prompt=original.prompts["passage"])
    embed_query = partial(original.model.encode, prompt=original.prompts["query"])
    return _time(embed_passages, embed_query, texts)


@cache
def _baseline_model(name: str) -> Any:
    """A plain fp32 `SentenceTransformer` with our window, and the prompts that it needs."""
    from cogvec_models.source import Source
    from cogvec_models.worker.original import load_original

    return load_original(Source.find("embedder", name), "cpu", offline=False)


def search(vault: OpenVault, work: Workload) -> Iterator[Figure]:
    """The figures of the part `search`. A filter admits a random share of the notes."""
    with vault.read("text") as index:
        catalog, model = index.catalog, index.model
    exact = VectorIndex(model.dimension)
    exact.grow(len(catalog))
    for rows in np.array_split(np.arange(len(catalog)), len(catalog) // 20_000 + 1):
        exact.put(rows, catalog.vectors.halves(rows))
    queries = [model.embed_query(text) for text in work.queries[:_SEARCHES]]
    lots = np.random.default_rng(0).random(len(catalog))[catalog.note_of]
    for label, share in _SHARES.items():
        passages = catalog.at(PASSAGE)
        allowed = passages & (lots <= np.quantile(lots[passages], share))
        (found, own), (best, scan) = (_ask(i, queries, allowed) for i in (catalog.vectors, exact))
        if share == 1:
            yield Figure("Vector search, median", "ms", own, "exact scan", scan)
        kept = fmean(_share_kept(exact, *each) for each in zip(queries, found, best, strict=True))
        yield Figure(f"Exact top {_TOP} kept, {label}", "%", 100 * kept, "exact scan", 100)
    vault.close()


def _ask(index: VectorIndex, queries: list[Floats], allowed: Mask) -> tuple[list[Rows], float]:
    found, times = [], []
    for query in queries:
        start = time.perf_counter()
        found.append(index.search(query, _TOP, allowed))
        times.append(1000 * (time.perf_counter() - start))
    return found, median(times)


def _share_kept(exact: VectorIndex, query: Floats, found: Rows, best: Rows) -> float:
    """The share of the best that was found. By score, since a duplicate ties with itself."""
    least = (exact.get(best) @ query).min()
    return int(np.count_nonzero(exact.get(found) @ query >= least - 1e-6)) / len(best)
