"""The time and peak memory of a schema scan, at a size that would take too long to embed.

python -m cogvec_eval.bench.scan VAULT [--passages N]
"""

import json
import resource
import sys
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import numpy as np

from cogvec import CogvecError
from cogvec.core import Core, clear_errors
from cogvec.home import Home
from cogvec.locate import locate_vault
from cogvec.schemas.discovery import find_candidates
from cogvec.schemas.space import normalised
from cogvec_indexer.chunk import PASSAGE
from cogvec_indexer.markup import plain
from cogvec_indexer.vectors import Floats

ENTRIES_PER_NOTE = 50
NOISE = 0.5  # its length, beside a vector of length 1


@dataclass(frozen=True)
class Result:
    passages: int
    candidates: int
    members: int
    seconds: float
    peak_megabytes: float
    """Of the whole process, which also builds the index."""


def measure(vault: Path, count: int) -> Result:
    """Scan `count` dated entries, the worst case, in which no passages merge into one member.

    Each has the shuffled words and the noisy vector of some passage of `vault`.
    """
    texts, vectors = _passages_of(vault)
    random = np.random.default_rng(0)
    sources = random.integers(len(texts), size=count)
    with tempfile.TemporaryDirectory() as scratch:
        (root := Path(scratch, "vault").resolve()).mkdir()
        for start in range(0, count, ENTRIES_PER_NOTE):
            chosen = sources[start : start + ENTRIES_PER_NOTE]
            words = (" ".join(random.permutation(texts[n].split()[:60])) for n in chosen)
            entries = "".join(f"- 2025-01-01 [log]: {text[:400]}\n" for text in words)
            (root / f"{start:09}.md").write_text(entries, encoding="utf-8")
        core = Core(root, Home.locate(Path(scratch, "home")))
        core.indexer.refresh()
        catalog = core.indexer.catalog
        for path, rows in catalog.notes.items():
            lines = catalog.table["start_line"][rows.start : rows.stop].to_numpy()
            own = vectors[sources[int(path.removesuffix(".md")) + lines - 1]]
            own += NOISE * normalised(random.standard_normal(own.shape, np.float32))
            catalog.vectors.put(np.array(rows), normalised(own).astype(np.float16))
        catalog.update((), catalog.table.slice(0, 0))  # it has nothing pending any more
        started = time.perf_counter()
        found = find_candidates(core)
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    members = sum(len(candidate.members) for candidate in found)
    return Result(int(catalog.at(PASSAGE).sum()), len(found), members, seconds, megabytes)


def _passages_of(vault: Path) -> tuple[list[str], Floats]:
    indexer = Core(locate_vault(vault), Home.locate()).indexer
    indexer.refresh()
    indexer.embed()
    if not len(rows := np.flatnonzero(indexer.catalog.at(PASSAGE))):
        raise CogvecError(f"{vault} holds no notes.")
    texts = indexer.catalog.table["text"].take(rows).to_pylist()
    return list(map(plain, texts)), indexer.catalog.vectors.get(rows)


@click.command()
@click.argument("vault", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--passages", type=click.IntRange(min=1), default=50_000, show_default=True)
def main(vault: Path, passages: int) -> None:
    """Grow a vault from the passages of VAULT, scan it, and print the figures as JSON."""
    try:
        with clear_errors():
            click.echo(json.dumps(asdict(measure(vault, passages))))
    except CogvecError as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
