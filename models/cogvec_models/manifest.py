"""The record of a compiled model, kept beside its files."""

import json
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

# Raise this whenever a compiled model needs other files, or its vectors change beyond rounding.
FORMAT = 1

MANIFEST = "manifest.json"
TOKENIZER = "tokenizer.json"
GRAPH = "model.onnx"
OVERFLOW_TEST = "overflow.onnx"
ORIGINAL = "original"  # a copy of the download, kept only when it would not export

Backend = Literal["onnx-int8", "onnx-fp32", "sentence-transformers", "endpoint"]
Role = Literal["query", "passage", "pair"]


@dataclass(frozen=True)
class Manifest:
    """What running a compiled model takes, and how to tell that its files are whole."""

    backend: Backend
    digest: str  # of the original's weights, tokenizer and settings
    dimension: int
    max_tokens: int
    window: int
    prompts: dict[Role, str]
    agreement: float = 1.0  # mean cosine to the original on the probe texts
    fallback: str = ""  # why the backend is not int8
    stamp: str = ""
    checksums: dict[str, int] = field(default_factory=dict)
    format: int = FORMAT

    def seal(self, folder: Path, stamp: str) -> Self:
        """Write and return the manifest that vouches for itself and the files now in the folder."""
        files = [path for path in folder.rglob("*") if path.is_file()]
        checksums = {path.relative_to(folder).as_posix(): checksum(path) for path in files}
        record = asdict(sealed := replace(self, stamp=stamp, checksums=checksums))
        record["checksum"] = zlib.crc32(json.dumps(record).encode())
        (folder / MANIFEST).write_text(json.dumps(record, indent=2), encoding="ascii")
        return sealed

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        """The folder's manifest, or None if it or any file it lists is missing or damaged."""
        try:
            record = dict(json.loads((folder / MANIFEST).read_bytes()))
            if record.pop("checksum") != zlib.crc32(json.dumps(record).encode()):
                return None
            manifest = cls(**record)
            whole = all(checksum(folder / name) == crc for name, crc in manifest.checksums.items())
        except (OSError, ValueError, TypeError, KeyError):
            return None
        return manifest if whole else None


def checksum(path: Path) -> int:
    """The CRC-32 of a file of any size."""
    crc = 0
    with path.open("rb") as file:
        while block := file.read(1 << 22):  # large, since each one waits for the GIL
            crc = zlib.crc32(block, crc)
    return crc
