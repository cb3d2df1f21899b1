"""Export a run in the TREC formats that trec_eval and its kin read."""

from pathlib import Path
from urllib.parse import quote

from cogvec_eval.files import write_text
from cogvec_eval.runs import Run


def export_trec(run: Run, folder: Path) -> None:
    """Write `qrels.txt` and one `SYSTEM.run` for each system. A document is a file."""
    qrels = (
        f"{_field(query.id)} 0 {_field(path)} 1\n" for query in run.queries for path in query.files
    )
    write_text(folder / "qrels.txt", "".join(qrels))
    for system, outcomes in run.outcomes.items():
        # Those tools sort by score and ignore the rank, so the score must have no ties.
        rows = (
            f"{_field(query.id)} Q0 {_field(path)} {rank} {1 / rank:.4f} {system}\n"
            for query, outcome in zip(run.queries, outcomes, strict=True)
            for rank, path in enumerate(outcome.files, 1)
        )
        write_text(folder / f"{system}.run", "".join(rows))


def _field(name: str) -> str:
    """Whitespace separates the fields, so names are percent-encoded."""
    return quote(name, errors="backslashreplace")
