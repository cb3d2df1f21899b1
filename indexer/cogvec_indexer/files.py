"""Writing files so that a crash leaves the old one or the new one, never a part."""

import os
import shutil
import tempfile
from pathlib import Path


def write_atomically(file: Path, data: bytes) -> None:
    """Replace `file`, or what it links to, keeping its permissions. A new one is owner-only."""
    file = file.resolve()
    handle, name = tempfile.mkstemp(dir=file.parent, prefix=f".{file.name}.", suffix=".tmp")
    draft = Path(name)
    try:
        with os.fdopen(handle, "wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def private_folder(folder: Path) -> Path:
    """Create `folder`, and any missing parent, for its owner alone."""
    for missing in reversed([path for path in (folder, *folder.parents) if not path.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
    return folder
