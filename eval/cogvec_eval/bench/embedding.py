"""Embedding speed and fidelity, against sentence-transformers' fp32 defaults on the CPU.

python -m cogvec_eval.bench.embedding VAULT [--model M]
"""

import json
import multiprocessing
import random
import statistics
import textwrap
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import click
import numpy as np

from cogvec_models import DEFAULT_MODEL, ModelError, load_embedder

SHORTEST, LONGEST = 400, 700
QUERY_WORDS = 10
QUERIES = 50


@dataclass(frozen=True)
class Result:
    model: str
    backend: str
    passages: int
    mean_tokens: float
    per_second: float
    baseline_per_second: float
    speedup: float
    query_ms: float
    baseline_query_ms: float
    mean_cosine: float
    worst_cosine: float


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


def measure(passages: list[str], model: str = DEFAULT_MODEL, rounds: int = 3) -> Result:
    """Time both sides in turns, so that other load on the machine falls on both alike."""
    embedder = load_embedder(model)
    queries = [" ".join(text.split()[:QUERY_WORDS]) for text in passages[:QUERIES]]
    ours = partial(_time, embedder.embed_passages, embedder.embed_query)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        theirs = partial(_time_baseline, embedder.name)
        ours(passages[:8], queries[:2])  # warm-up
        child.submit(theirs, passages[:8], queries[:2]).result()
        turns = [
            (ours(passages, queries), child.submit(theirs, passages, queries).result())
            for _ in range(rounds)
        ]
    own, baseline = zip(*turns, strict=True)
    seconds = statistics.median(turn.seconds for turn in own)
    baseline_seconds = statistics.median(turn.seconds for turn in baseline)
    cosines = (own[0].vectors * baseline[0].vectors).sum(axis=1)
    return Result(
        model=embedder.name,
        backend=embedder.backend,
        passages=len(passages),
        mean_tokens=statistics.fmean(embedder.count_tokens(passages)),
        per_second=len(passages) / seconds,
        baseline_per_second=len(passages) / baseline_seconds,
        speedup=baseline_seconds / seconds,
        query_ms=statistics.median(turn.query_ms for turn in own),
        baseline_query_ms=statistics.median(turn.query_ms for turn in baseline),
        mean_cosine=float(cosines.mean()),
        worst_cosine=float(cosines.min()),
    )


@dataclass(frozen=True)
class _Turn:
    vectors: Any
    seconds: float
    query_ms: float


def _time(
    embed_passages: Callable[[list[str]], Any],
    embed_query: Callable[[str], Any],
    passages: list[str],
    queries: list[str],
) -> _Turn:
    start = time.perf_counter()
    vectors = embed_passages(passages)
    seconds = time.perf_counter() - start
    waits = []
    for query in queries:
        start = time.perf_counter()
        embed_query(query)
        waits.append(time.perf_counter() - start)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return _Turn(unit, seconds, 1000 * statistics.median(waits))


def _time_baseline(name: str, passages: list[str], queries: list[str]) -> _Turn:
    original = _baseline_model(name)
    embed_passages = partial(original.model.encode, prompt=original.prompts["passage"])
    embed_query = partial(original.model.encode, prompt=original.prompts["query"])
    return _time(embed_passages, embed_query, passages, queries)


@cache
def _baseline_model(name: str) -> Any:
    """A plain fp32 `SentenceTransformer` with our window, and the prompts that it needs."""
    from cogvec_models.source import Source
    from cogvec_models.worker.original import load_original

    return load_original(Source.find("embedder", name), "cpu", offline=False)


@click.command()
@click.argument("vault", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True, help="A name or a folder.")
@click.option("--passages", type=click.IntRange(min=1), default=512, show_default=True)
@click.option("--rounds", type=click.IntRange(min=1), default=3, show_default=True)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
def main(vault: Path, model: str, passages: int, rounds: int, as_json: bool) -> None:
    """Embed passages from VAULT with cogvec and with sentence-transformers, and compare."""
    try:
        sample = sample_passages(vault, passages)
        if not sample:
            raise click.ClickException(
                f"No Markdown file in {vault} is over {LONGEST} characters. Choose a larger vault."
            )
        result = measure(sample, model, rounds)
    except (ModelError, OSError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(json.dumps(asdict(result)) if as_json else _report(result))


def _report(result: Result) -> str:
    row = "{:28}{:10.1f} passages/s{:8.2f} ms a query\n".format
    return (
        f"{result.model}: {result.passages} passages, {result.mean_tokens:.0f} tokens on average\n"
        + row("sentence-transformers fp32", result.baseline_per_second, result.baseline_query_ms)
        + row(f"cogvec {result.backend}", result.per_second, result.query_ms)
        + f"{result.speedup:.2f} times as fast; cosine {result.mean_cosine:.4f} on average, "
        + f"{result.worst_cosine:.4f} at worst"
    )


if __name__ == "__main__":
    main()
