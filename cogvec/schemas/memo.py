"""What is slow to learn about a vault's schemas, kept for this process and for the next.

The file lies among the index's snapshots, so it may be deleted, and `forget` does so.
"""

import pickle
import zlib
from contextlib import suppress
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from cogvec.hook.client import build
from cogvec.schemas.file import Document
from cogvec.schemas.fit import Profile
from cogvec.schemas.pointers import Pointer
from cogvec_indexer.files import private_folder, write_atomically
from cogvec_indexer.index import Index

FORMAT = 1


@dataclass(frozen=True)
class KnownProfile:
    """A profile, and what it was built from."""

    profile: Profile
    sources: dict[tuple[str, int], bool]
    """The path and the hash of each passage of its members, and whether that was usable."""
    sizes: dict[str, int]
    """The rows of each note in which a member could grow."""
    lost: list[Pointer]
    """The members that were not there, and may come back."""


@dataclass(frozen=True)
class Reach:
    """What a schema's own members add to its anchors."""

    schemas: list[str]
    anchors: list[str]
    files: set[str]


class Memo:
    """One index's schemas. Use it inside `vault.read()`."""

    def __init__(self, index: Index) -> None:
        self.parsed: dict[str, tuple[str, Document | str]] = {}
        """By path: a file's digest, and what it said or why it is broken."""
        self.profiles: WeakKeyDictionary[Document, KnownProfile] = WeakKeyDictionary()
        self.reaches: dict[str, Reach] = {}
        """By the path and digest of a schema's file, while the notes are as `notes_digest` says."""
        self.notes_digest = ""
        self.is_saved = True
        self._file = index.store.snapshots / "schemas.pickle"
        self._maker = f"{FORMAT} {build()} {index.model.fingerprint}"
        with suppress(OSError, pickle.UnpicklingError, AttributeError, ImportError):
            seal, _, data = self._file.read_bytes().partition(b"\n")
            if seal == self._seal(data):
                self.parsed, profiles, self.reaches, self.notes_digest = pickle.loads(data)
                self.profiles.update(profiles)

    def save(self, profiles: dict[Document, KnownProfile]) -> None:
        """Keep the parsed files, and these of the profiles. Losing them costs only time."""
        data = pickle.dumps((self.parsed, profiles, self.reaches, self.notes_digest))
        self.is_saved = True
        with suppress(OSError):
            if self._file.parents[1].is_dir():  # else the home was deleted
                private_folder(self._file.parent)
                write_atomically(self._file, b"%b\n%b" % (self._seal(data), data))

    def _seal(self, data: bytes) -> bytes:
        return f"{self._maker} {zlib.crc32(data)}".encode()


_memos: WeakKeyDictionary[Index, Memo] = WeakKeyDictionary()


def memo_of(index: Index) -> Memo:
    """The memo of an index, which outlasts its catalogs."""
    if index not in _memos:
        _memos[index] = Memo(index)
    return _memos[index]
