"""Single files: reading them, telling when they change, and writing them whole or not at all."""

import errno
import hashlib
import os
import secrets
import shutil
import stat
import time
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import TypeVar

MAX_FILE_BYTES = 16 * 2**20
HELD_SECONDS = 2.0

T = TypeVar("T")

Signature = tuple[int, ...] | None
signature_of: Callable[[os.stat_result], Signature] = attrgetter(
    "st_mtime_ns", "st_ctime_ns", "st_size", "st_ino"
)


def digest(data: bytes) -> str:
    """A short hash of some content."""
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def read_file(file: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """The bytes of a regular file within the size limit. Raises OSError otherwise."""
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file")
    if status.st_size > limit:
        raise OSError(errno.EFBIG, f"over the limit of {limit // 2**20} MB; split it")
    return file.read_bytes()


def signature(path: str | Path) -> Signature:
    """What changes whenever a file does. None if it is missing."""
    try:
        return signature_of(os.stat(path))  # noqa: PTH116 (a Path for each file would double the cost)
    except OSError:
        return None


def changed_ns(path: str | Path) -> int:
    """When a file was last written or replaced, in nanoseconds since 1970. 0 if it is missing."""
    seen = signature(path)
    return max(seen[:2]) if seen else 0


def fingerprint(files: Iterable[Path]) -> str:
    """What changes whenever one of some files does, or comes or goes."""
    return digest(repr([(file.name, signature(file)) for file in sorted(files)]).encode())


def once_released(action: Callable[[], T]) -> T:
    """Retry `action` briefly while it is denied. On Windows a virus scanner may hold its file."""
    deadline = time.monotonic() + HELD_SECONDS
    while True:
        try:
            return action()
        except PermissionError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.05)


def write_atomically(
    file: Path, data: bytes, private: bool = True, check: Callable[[], None] | None = None
) -> None:
    """Replace `file`, or what it links to, keeping its permissions.

    A new one is owner-only if `private`. `check` runs at the last moment, and may raise.
    """
    file = file.resolve()
    draft = file.with_name(f".{file.name[:40]}.{secrets.token_hex(6)}.tmp")
    mode = 0o600 if private or file.exists() else 0o666

    def swap() -> None:
        if check:  # on each try, since whoever holds the file may be saving it
            check()
        draft.replace(file)

    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        once_released(swap)
    finally:
        once_released(lambda: draft.unlink(missing_ok=True))


def private_folder(folder: Path) -> Path:
    """Create `folder`, and any missing parent, for its owner alone."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
    return folder
