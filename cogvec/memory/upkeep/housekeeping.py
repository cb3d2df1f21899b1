"""The whole of housekeeping: the changes, the audit and the suggestions."""

from dataclasses import dataclass
from datetime import date

from cogvec.core import Core, clear_errors
from cogvec.memory.upkeep.audit import Finding, audit
from cogvec.memory.upkeep.notes import Notes
from cogvec.memory.upkeep.repeats import find_repeats
from cogvec.memory.upkeep.tidying import Changes, tidy
from cogvec.memory.upkeep.topics import Topic, suggest
from cogvec.schemas.discovery import find_candidates
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.indexer import Progress


@dataclass(frozen=True)
class Report:
    """Findings and suggestions cite the notes as they are on disk once the call returns."""

    changes: Changes
    findings: list[Finding]
    threads: list[Topic]
    patterns: list[Topic]
    notices: list[str]
    """Why any check was left out."""


@clear_errors()
def keep_house(
    core: Core, apply: bool = False, today: date | None = None, progress: Progress | None = None
) -> Report:
    """Report on a vault. Only with `apply` is anything in it written."""
    today = today or date.today()
    changes = tidy(core, apply, today)
    notes = Notes(core)
    findings = audit(notes, today)
    try:
        with clear_errors():
            core.indexer.refresh(progress)
            core.indexer.embed(progress)
            findings += find_repeats(notes, today)
            threads, patterns = suggest(notes, find_candidates(core))
    except CogvecError as error:  # what was changed must still be told
        return Report(changes, findings, [], [], [f"No duplicates or topics were sought: {error}"])
    return Report(changes, findings, threads, patterns, [])
