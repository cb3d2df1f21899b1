"""What is wrong with a vault's files, sorted by what it costs, and what to do about each."""

import os
from dataclasses import dataclass
from pathlib import Path

from cogvec.bootstrap.find_vault import CONFIG_NAME
from cogvec.schemas.schema_set import SchemaSet
from cogvec.workspace.links import names_in
from cogvec.workspace.vault import OpenVault, translate_errors
from cogvec_indexer.layout import MANIFEST
from cogvec_indexer.scan.walk import Problem

_OR_IGNORE = "list it in `.cogvecignore` to leave it out for good."


@dataclass(frozen=True)
class LeftOut(Problem):
    """A file or folder that is not in the index."""

    remedy: str
    """Empty if the cause names one."""


@dataclass(frozen=True)
class Problems:
    """The `problems` of a vault's status, and its broken schemas."""

    left_out: list[LeftOut]
    warnings: list[Problem]
    """Of notes that are indexed all the same."""
    settings: list[Problem]
    schemas: list[Problem]


@translate_errors()
def read_problems(vault: OpenVault) -> Problems:
    """What is wrong with the files as they are now."""
    with vault.read("text") as index:
        indexed = names_in(index.catalog).paths
        found = Problems([], [], [], SchemaSet(vault).problems)
    broken = {problem.path for problem in found.schemas}
    for problem in vault.problems():
        if problem.path in (CONFIG_NAME, MANIFEST):
            found.settings.append(problem)
        elif problem.path in indexed:
            if problem.path not in broken:
                found.warnings.append(problem)
        else:
            remedy = _remedy(vault.root / problem.path, problem.cause)
            found.left_out.append(LeftOut(problem.path, problem.cause, remedy))
    return found


def _remedy(file: Path, cause: str) -> str:
    if ";" in cause:
        return ""
    # Unlike those of `Path`, these never raise in a folder that may not be entered.
    if os.path.islink(file) and not os.path.exists(file):  # noqa: PTH110, PTH114
        return "Delete the link, or point it at a file that exists."
    if not os.access(file, os.R_OK):
        return f"Give yourself permission to read it, or {_OR_IGNORE}"
    if cause.startswith("binary"):
        return f"Save it as text or give it its true suffix, or {_OR_IGNORE}"
    return f"Repair or replace it, or {_OR_IGNORE}"
