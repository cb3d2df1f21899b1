"""Writing files so that a crash leaves the old one or the new one, never a part."""

import os
import secrets
import shutil
from collections.abc import Callable
from pathlib import Path


def write_atomically(
    file: Path, data: bytes, private: bool = True, check: Callable[[], None] | None = None
) -> None:
    """Replace `file`, or what it links to, keeping its permissions.

    A new one is owner-only if `private`. `check` runs at the last moment, and may raise.
    """
    file = file.resolve()
    draft = file.with_name(f".{file.name[:40]}.{secrets.token_hex(6)}.tmp")
    mode = 0o600 if private or file.exists() else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        if check:
            check()
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def private_folder(folder: Path) -> Path:
    """Create `folder`, and any missing parent, for its owner alone."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
    return folder
