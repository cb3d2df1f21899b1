"""Where cogvec keeps what is its own: indexes, approvals and the user's config."""

import hashlib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from cogvec.discovery import approved_as
from cogvec.records import read_record
from cogvec_indexer.files import private_folder, write_atomically

TRUST_FORMAT = 1
DISK_REMEDY = "Check the permissions and free space there; COGVEC_HOME moves cogvec's own files."


@dataclass(frozen=True)
class Home:
    """`COGVEC_HOME`, or else the platform's user folders."""

    folder: Path
    config_file: Path

    @classmethod
    def locate(cls, folder: str | os.PathLike[str] | None = None) -> "Home":
        """The home in `folder` if one is given, else the user's."""
        if named := folder or os.environ.get("COGVEC_HOME"):
            place = Path(named).expanduser().resolve()
            return cls(place, place / "config.toml")
        return cls(
            platformdirs.user_data_path("cogvec", appauthor=False),
            platformdirs.user_config_path("cogvec", appauthor=False) / "config.toml",
        )

    def index_folder(self, vault: Path) -> Path:
        """The hash tells `x/app` from `y/app`; the name is for people."""
        name = re.sub(r"[^A-Za-z0-9]+", "-", vault.name).strip("-")[:30] or "vault"
        return self.folder / "indexes" / f"{name}-{hashlib.sha256(bytes(vault)).hexdigest()[:12]}"

    def is_trusted(self, vault: Path) -> bool:
        """Whether the user approved this vault, here or in its repository's main worktree."""
        return not self._trusted().isdisjoint(approved_as(str(vault)))

    def set_trust(self, vault: Path, trusted: bool) -> None:
        """Approve a vault, or take back every approval that covers it."""
        with FileLock(private_folder(self.folder) / "trust.lock"):
            old = self._trusted()
            vaults = old | {str(vault)} if trusted else old - set(approved_as(str(vault)))
            record = {"format": TRUST_FORMAT, "vaults": sorted(vaults)}
            write_atomically(self.folder / "trust.json", json.dumps(record, indent=2).encode())

    def _trusted(self) -> set[str]:
        remedy = "Delete it, then run `cogvec trust` in each vault."
        return read_record(self.folder / "trust.json", TRUST_FORMAT, _vaults_in, remedy) or set()


def _vaults_in(record: dict[str, object]) -> set[str]:
    vaults = record["vaults"]
    if not (isinstance(vaults, list) and all(isinstance(vault, str) for vault in vaults)):
        raise ValueError("`vaults` is no list of folders")
    return set(vaults)
