"""Whether a later update leads the passage that it outdates, and a passing remark does not.

python -m cogvec_eval.updates FILE [--fit]
"""

import json
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from datetime import date
from itertools import chain
from pathlib import Path

import click
import numpy as np
from sklearn.linear_model import LogisticRegression

from cogvec import Vault
from cogvec.api.attention import dry_run
from cogvec.memory.duplicates import similar_entries
from cogvec.recall import updates
from cogvec.recall.features import QueryFeatures
from cogvec.recall.news import WEIGHTS_FILE, Comparison, Features, Weights
from cogvec.recall.statements import Statement
from cogvec_indexer.chunking import PASSAGE
from cogvec_models import DEFAULT_MODEL, Embedder, load_embedder

_ROWS_A_VAULT = 90
_SHARES = (0.8, 0.2, 0.01)  # of a vault's pairs
_PATTERN_SCALE, _GIST_SCALE = 0.45, 4
_FORMS = {
    "log": ("observations.md", "# Observations\n\n", "- {day}: {text}\n"),
    "daily": ("journal/{day}.md", "# {day}\n\n", "- {text}\n"),
    "note": ("notes/{number}.md", "---\ndate: {day}\n---\n\n", "{text}\n"),
    "meeting": ("meetings.md", "# Meetings\n\n", "## {day}\n\n{text}\n\n"),
}


@dataclass(frozen=True)
class Pair:
    """Two statements, each with its `day`, `form` and `text`, and a query that the first meets."""

    query: str
    is_update: bool
    earlier: dict[str, str]
    later: dict[str, str]


def read_pairs(file: Path) -> list[Pair]:
    """One for each line of JSON."""
    return [Pair(**json.loads(line)) for line in file.read_text("utf-8").splitlines()]


@contextmanager
def vault_of(pairs: Sequence[Pair], with_later: bool = True) -> Iterator[Vault]:
    """A scratch vault that holds the statements."""
    files: dict[str, str] = {}
    statements = [*{str(pair.earlier): pair.earlier for pair in pairs}.values()]
    statements += [pair.later for pair in pairs if with_later]
    for number, said in enumerate(sorted(statements, key=lambda said: said["day"])):
        path, top, entry = (part.format(number=number, **said) for part in _FORMS[said["form"]])
        files[path] = files.get(path, top) + entry
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "vault")
        for path, text in files.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text, "utf-8")
        with Vault.init(root, home=Path(folder, "home")) as vault:
            vault.index()
            yield vault


def measure(pairs: Sequence[Pair]) -> dict[str, Counter[str]]:
    """For each way to ask, how many pairs had each outcome."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    with vault_of(pairs) as vault:
        for pair in pairs:
            kind, texts = "update" if pair.is_update else "unrelated", (pair.earlier, pair.later)
            answers = {
                "recall": "\n".join(hit.text for hit in vault.recall(pair.query, 5)),
                "context": vault.context(pair.query),
                "hook": dry_run(vault.opened, pair.query, str(vault.root)).context,
            }
            if first := vault.recall(pair.query, 1):
                is_other = not any(said["text"] in first[0].text for said in texts)
                counts["recall"]["another pair's statement comes first"] += is_other
            for door, answer in answers.items():
                earlier, later = (answer.find(said["text"]) for said in texts)
                counts[door][f"{kind}: {_outcome(earlier, later)}"] += 1
    with vault_of(pairs, with_later=False) as vault:
        for pair in pairs:
            kind, text = "update" if pair.is_update else "unrelated", pair.later["text"]
            vector = vault.opened.embedder.embed_passages([text])[0]
            similar = similar_entries(vault.opened, text, vector, date.today())
            is_offered = any(pair.earlier["text"] in entry.text for entry in similar)
            counts["remember"][f"{kind}: {'offered' if is_offered else 'not offered'}"] += 1
    return counts


def _outcome(earlier: int, later: int) -> str:
    if later < 0:
        return "neither" if earlier < 0 else "earlier alone"
    return "earlier leads" if 0 <= earlier < later else "later leads"


def deal(file: Path) -> list[list[Pair]]:
    """The rows of a table of a query, an earlier statement, an update and a remark, as vaults.

    Days and forms are drawn by chance. In every other vault the days are few, so that a daily note
    holds several statements.
    """
    rows = [line.split("\t") for line in file.read_text("utf-8").splitlines()[1:]]
    count, draw = -(-len(rows) // _ROWS_A_VAULT), random.Random(0)
    vaults: list[list[Pair]] = [[] for _ in range(count)]

    def said(text: str, month: int, is_busy: bool) -> dict[str, str]:
        day = date(2025, month, 1 if is_busy else draw.randint(1, 28))
        return {"day": str(day), "form": draw.choice(["log", *_FORMS]), "text": text}

    for number, (query, text, update, remark) in enumerate(rows):
        month, is_busy = draw.randint(1, 10), number % count % 2 == 1
        earlier = said(text, month, is_busy)
        for later in filter(None, (update, remark)):
            after = said(later, draw.randint(month + 1, 12), is_busy)
            vaults[number % count].append(Pair(query, later == update, earlier, after))
    return vaults


def samples(pairs: Sequence[Pair]) -> Iterator[tuple[Features, bool]]:
    """The later passages that recall would weigh, and whether each is the earlier's update.

    Parts of the vault stand for smaller ones, and for those in which nothing follows a statement.
    """
    draw = np.random.default_rng(0)
    with vault_of(pairs) as vault, vault.opened.read() as index:
        catalog, passages = index.catalog, index.catalog.at(PASSAGE)
        texts = {row: catalog.value("text", row) for row in np.flatnonzero(passages).tolist()}

        def row_of(said: dict[str, str]) -> int:
            return next(row for row, text in texts.items() if said["text"] in text)

        rows = np.array([(row_of(pair.earlier), row_of(pair.later)) for pair in pairs])
        for pair, (row, later) in zip(pairs, rows.tolist(), strict=True):
            query = QueryFeatures(catalog, pair.query, vault.opened.embedder)
            own = [other.later["text"] for other in pairs if other.earlier == pair.earlier]
            for share in _SHARES:
                allowed = np.zeros_like(passages)
                allowed[rows[draw.random(len(rows)) < share]] = True
                allowed[later] = pair.is_update
                if not pair.is_update:
                    allowed[[n for n, text in texts.items() if any(o in text for o in own)]] = False
                for _, found, features in updates.weighed(query, row, allowed):
                    is_update = found.new.text in pair.later["text"]
                    if is_update or not any(found.new.text in text for text in own):
                        yield features, is_update


def fit_subject(found: Sequence[tuple[Features, bool]]) -> dict[str, float]:
    """The weights of the signs that two passages speak of one thing."""
    features, labels = zip(*found, strict=True)
    model = LogisticRegression(C=10, max_iter=1_000).fit([[*f.values()] for f in features], labels)
    return _named(features[0], model)


def fit_news(pairs: Sequence[Pair], model: Embedder) -> tuple[dict[str, float], list[float]]:
    """The weights of a statement's wording, and the direction of news among the token vectors."""
    texts = [(pair.query, pair.earlier["text"], pair.later["text"]) for pair in pairs]
    compared = [Comparison(model, *map(Statement, each)) for each in texts]
    wordings, gists = [each.wording() for each in compared], [each.gist() for each in compared]
    counts = Counter(chain(*wordings))
    names = sorted(name for name, count in counts.items() if count > 1)
    signs = {name for name, count in counts.items() if count == len(pairs)}
    # A column's scale sets how freely its weight may grow.
    scales = np.array(
        [1 if name in signs else _PATTERN_SCALE for name in names] + [_GIST_SCALE] * len(gists[0])
    )
    table = np.hstack([[[each.get(name, 0) for name in names] for each in wordings], gists])
    fitted = LogisticRegression(max_iter=1_000).fit(table * scales, [p.is_update for p in pairs])
    fitted.coef_ *= scales
    return _named(names, fitted), fitted.coef_[0, len(names) :].round(2).tolist()


def _named(names: Iterable[str], model: LogisticRegression) -> dict[str, float]:
    weights = dict(zip(names, model.coef_[0].round(2).tolist(), strict=False))
    return {"(bias)": round(model.intercept_[0].item(), 2)} | weights


def fit(vaults: Sequence[Sequence[Pair]]) -> Weights:
    """Both models of `cogvec.recall.news`, with the default embedding model."""
    news, direction = fit_news([*chain(*vaults)], load_embedder(DEFAULT_MODEL))
    subject = fit_subject([*chain(*map(samples, vaults))])
    return Weights(subject, news, {DEFAULT_MODEL: direction})


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--fit", "is_fit", is_flag=True, help="Fit news.json to a table, as tuning.tsv.")
@click.option("--vaults", default=1, type=click.IntRange(1), help="Deal the pairs into so many.")
def main(file: Path, is_fit: bool, vaults: int) -> None:
    """Count which statement of each pair in FILE leads in recall, context and the hook."""
    if is_fit:
        weights = json.dumps(asdict(fit(deal(file))), ensure_ascii=False)
        WEIGHTS_FILE.write_text(weights + "\n", "utf-8")
        return
    pairs = read_pairs(file)
    parts = [measure(pairs[start::vaults]) for start in range(min(vaults, len(pairs)))]
    for door in parts[0]:
        total = sum((part[door] for part in parts), Counter[str]())
        click.echo(door + "".join(f"\n  {n:3} {outcome}" for outcome, n in sorted(total.items())))


if __name__ == "__main__":
    main()
