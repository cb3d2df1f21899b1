"""SQLite for what cannot be rebuilt from the vault, with versioned migrations."""

import logging
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from cogvec.workspace.home import DISK_REMEDY, Home
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import private_folder
from cogvec_indexer.patterns import regex

_BUSY_SECONDS = 30
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_DISK_ERRORS = (
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
)
_SET_ASIDE = regex(r"(.+\.db)\.damaged-(\d{1,19})")

log = logging.getLogger("cogvec.database")


@dataclass(frozen=True)
class SetAside:
    """A database that was found damaged. It is reported for as long as its `file` is kept."""

    name: str
    file: str
    time: float

    def __str__(self) -> str:
        moment = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.time))
        return (
            f"{self.name} was found damaged on {moment}, and an empty one took its place. What it "
            f"held is set aside in {self.file}. Delete or move that file to clear this notice."
        )


def set_aside_databases(home: Home) -> list[SetAside]:
    """The databases that any process has found damaged, oldest first."""
    pattern = "*.db.damaged-*"
    files = [*home.folder.glob(pattern), *home.folder.glob(f"conversations/*/{pattern}")]
    found = [
        SetAside(parts[1], str(file), int(parts[2]) / 1e9)
        for file in files
        if (parts := _SET_ASIDE.fullmatch(file.name))
    ]
    return sorted(found, key=lambda database: database.time)


class Database:
    """One file in WAL mode, which threads and processes may share.

    Its format version is the number of `migrations` applied: add to that list, never edit it.
    A damaged file is set aside under another name, and an empty one takes its place.
    """

    def __init__(self, file: Path, migrations: Sequence[str]) -> None:
        self.file, self._migrations = file, migrations
        self._connection: sqlite3.Connection | None = None
        self._identity: int | None = None
        self._lock = threading.RLock()

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[sqlite3.Connection]:
        """All or nothing. One that writes shuts other writers out from its start."""
        with self._lock:
            if self._identity != self._file_identity():
                self.close()  # it was set aside or deleted, so what is written there would be lost
            try:
                connection = self._connection = self._connection or self._connect()
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                with connection:
                    yield connection
            except sqlite3.Error as error:
                self.close()
                if _is_damage(error):
                    with self._opening_lock():
                        if self._identity == self._file_identity():  # else another was quicker
                            self._set_aside(error)
                raise CogvecError(f"Cannot use {self.file}: {error}.{_remedy(error)}") from error

    def select(
        self, query: str, values: Sequence[object] | Mapping[str, object]
    ) -> list[sqlite3.Row]:
        """The rows of one query, read in a transaction of its own."""
        with self.transaction(write=False) as database:
            return database.execute(query, values).fetchall()

    def close(self) -> None:
        """Close the connection. The next transaction opens it again."""
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None

    def _connect(self) -> sqlite3.Connection:
        with self._opening_lock():
            try:
                return self._open()
            except sqlite3.Error as error:
                if not _is_damage(error):
                    raise
                self._set_aside(error)
                return self._open()

    @contextmanager
    def _opening_lock(self) -> Iterator[None]:
        """Switching to WAL does not wait for other processes, so they take turns at opening."""
        try:
            private_folder(self.file.parent)
            with FileLock(f"{self.file}.lock"):
                yield
        except OSError as error:
            cause = error.strerror or error
            raise CogvecError(f"Cannot use {self.file}: {cause}. {DISK_REMEDY}") from error

    def _file_identity(self) -> int | None:
        try:
            return self.file.stat().st_ino
        except OSError:
            return None

    def _open(self) -> sqlite3.Connection:
        if not self.file.exists():  # touching a file that is open would drop SQLite's locks on it
            self.file.touch(mode=0o600)
        self._identity = self._file_identity()
        connection = sqlite3.connect(
            self.file, _BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            connection.row_factory = sqlite3.Row
            version = connection.execute("PRAGMA user_version").fetchone()[0]
            if version > len(self._migrations):
                raise CogvecError(f"{self.file} was written by a newer cogvec. Upgrade cogvec.")
            connection.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; "
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;"
            )
            for number, script in enumerate(self._migrations[version:], version + 1):
                connection.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
        except BaseException:
            connection.close()
            raise
        return connection

    def _set_aside(self, error: sqlite3.Error) -> None:
        kept = f"{self.file}.damaged-{time.time_ns()}"
        for suffix in ("", "-wal", "-shm"):
            if (part := Path(f"{self.file}{suffix}")).exists():
                part.rename(kept + suffix)
        log.warning("%s is damaged (%s). It is kept as %s.", self.file, error, kept)


def _is_damage(error: sqlite3.Error) -> bool:
    return _code(error) in _DAMAGE


def _remedy(error: sqlite3.Error) -> str:
    if _is_damage(error):
        return " It is set aside now, so try again."
    return f" {DISK_REMEDY}" if _code(error) in _DISK_ERRORS else ""


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
