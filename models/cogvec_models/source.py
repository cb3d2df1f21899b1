"""Where a model comes from: a name on Hugging Face, or a folder."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from cogvec_models.errors import ModelError, brief

DEFAULT_MODEL = "all-MiniLM-L6-v2"
MULTILINGUAL_MODEL = "ibm-granite/granite-embedding-107m-multilingual"
DEFAULT_RERANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"

Kind = Literal["embedder", "reranker", "generator"]

_USUAL_OWNER = {
    "embedder": "sentence-transformers/",
    "reranker": "cross-encoder/",
    "generator": "HuggingFaceTB/",
}
# The defaults are pinned, since confidence is fitted to these very weights.
_REVISIONS = {
    _USUAL_OWNER["embedder"] + DEFAULT_MODEL: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL_MODEL: "d6cffd338414d6a1c1f5decfad5fec62eebc90d5",
    DEFAULT_RERANKER: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
}
_HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}", re.ASCII)


class Options(NamedTuple):
    """How to run an embedding model. None leaves the model's own way."""

    query_prompt: str | None = None
    passage_prompt: str | None = None
    dimension: int | None = None


NO_OPTIONS = Options()


@dataclass(frozen=True)
class Source:
    """One model, however its name was spelled."""

    kind: Kind
    location: str  # owner/name, or an absolute path
    fingerprint: str = ""  # of a folder: changes when its files do
    options: Options = NO_OPTIONS

    @classmethod
    def find(cls, kind: Kind, name: str) -> Self:
        """Resolve what the user typed, without touching the network."""
        name = name.strip()
        hub_name = name if "/" in name else _USUAL_OWNER[kind] + name
        # A look-alike folder in a cloned repository must not stand in for a default model.
        if hub_name in _REVISIONS:
            return cls(kind, hub_name)
        try:
            folder = Path(name).expanduser().resolve()
            if name and folder.is_dir():
                return cls(kind, str(folder), _fingerprint(folder))
        except (OSError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"Cannot read the model {name[:200]!r}: {brief(error)}. Check the path."
            ) from error
        if not _HUB_NAME.fullmatch(hub_name):
            raise ModelError(
                f"The model {name[:200]!r} is neither a folder nor a Hugging Face name. "
                "Give a folder that exists, or a name of the form owner/model."
            )
        return cls(kind, hub_name)

    @property
    def name(self) -> str:
        """The spelling to show and to store."""
        return self.location.removeprefix(_USUAL_OWNER["embedder"])

    @property
    def revision(self) -> str | None:
        """The commit to fetch, or None for the latest."""
        return _REVISIONS.get(self.location)

    @property
    def key(self) -> str:
        """A readable file name that no other model has."""
        readable = re.sub(r"[^A-Za-z0-9-]", "-", Path(self.location).name)[:60]
        options = "" if self.options == NO_OPTIONS else ascii(tuple(self.options))
        digest = hashlib.sha256(os.fsencode(f"{self.kind}:{self.location}{options}")).hexdigest()
        return f"{readable}-{digest[:8]}"


def _fingerprint(folder: Path) -> str:
    if not any((folder / name).is_file() for name in ("modules.json", "config.json")):
        raise ModelError(
            f"The folder {folder} holds no model: it has neither modules.json nor config.json. "
            "Give a folder saved by sentence-transformers."
        )
    files = []
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        for path in (Path(parent, name) for name in names if not name.startswith(".")):
            stat = path.stat()
            files.append((str(path), stat.st_size, stat.st_mtime_ns))
    return hashlib.sha256(ascii(sorted(files)).encode()).hexdigest()[:16]
