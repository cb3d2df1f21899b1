"""A new suite, held in memory until all of it is known to be good."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path

from cogvec_eval.files import new_folder, write_text
from cogvec_eval.queries import Query, write_queries
from cogvec_eval.suite import QUERIES_FILE, VAULT_FOLDER


@dataclass
class Draft:
    notes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    """Files of the vault that are not notes."""
    queries: list[Query] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        with new_folder(folder) as suite:
            for path, text in (self.notes | self.settings).items():
                write_text(suite / VAULT_FOLDER / path, text)
            write_queries(suite / QUERIES_FILE, self.queries)


def safe_name(identifier: str) -> str:
    """A file name that is valid, and distinct from other identifiers', on every file system."""
    name = re.sub(r"[^a-z0-9_-]+", "-", identifier.lower())[:60]
    if name and name == identifier:
        return name
    digest = hashlib.sha256(identifier.encode(errors="backslashreplace")).hexdigest()
    return f"{name or 'unnamed'}.{digest[:10]}"
