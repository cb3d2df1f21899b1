"""Which project a folder belongs to, and the paths in it that a text names."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from cogvec.bootstrap.git import checkout_of, common_folder, pointed_to
from cogvec_indexer.patterns import regex

MAX_PATH_CHARS = 300
MAX_MENTIONS = 50

_WORD = regex(r"""[^\s`"'()<>,;|*]+""")
_FILE = regex(r"[^:]*\w\.[A-Za-z]\w{0,9}")
_LINE = regex(r"(?::\d+|#L\d+)[\dL:-]*$")


class Project:
    """Where an agent works: a repository with all its worktrees, or else one folder."""

    def __init__(self, cwd: str | Path, started_in: str = "") -> None:
        """Outside git, it is the folder that the agent `started_in`, if that holds `cwd`."""
        self.cwd = _real(cwd)
        top = checkout_of(str(self.cwd))
        self._start = _real(top or started_in or cwd)
        self.root = self._start if self.cwd.is_relative_to(self._start) else self.cwd
        """The top of the worktree in hand."""
        shared = Path(common_folder(top)) if top else self.root
        self.name = _valid(shared.parent if shared.name == ".git" else shared)
        """The absolute path that all its worktrees agree on."""

    @property
    def main_root(self) -> Path:
        """The top of the main worktree, or of the one in hand if the repository has none."""
        return Path(self.name) if os.path.isdir(f"{self.name}/.git") else self.root  # noqa: PTH112

    def worktrees(self) -> list[Path]:
        """The tops of the repository's linked worktrees."""
        pointers = sorted(self.main_root.glob(".git/worktrees/*/gitdir"))
        return [Path(marker).parent for file in pointers if (marker := pointed_to(str(file)))]

    def relative(self, path: str | Path) -> str | None:
        """A path as typed in the working folder, from its worktree's top. None if it is outside."""
        typed = Path(os.path.normpath(self.cwd / str(path).replace("\\", "/").replace("\0", "")))
        roots = [self._start, self.root]
        top = checkout_of(str(typed))
        if top not in ("", str(self.root)) and (owner := Project(top)).name == self.name:
            roots.insert(0, owner.root)
        for root in roots:
            place = typed if typed.is_relative_to(root) else _real(typed)
            if place.is_relative_to(root):
                return _valid(place.relative_to(root).as_posix())
        return None

    def has(self, path: str) -> bool:
        """Whether a path from the root exists."""
        return os.path.lexists(f"{self.root}/{path}")

    def mentioned(self, prompt: str) -> list[str]:
        """The paths that a prompt names, read from the working folder and from the root."""
        words = list(dict.fromkeys(paths_in(prompt)))[:MAX_MENTIONS]
        places = dict.fromkeys(base / word for word in words for base in (self.cwd, self._start))
        return [path for path in dict.fromkeys(map(self.relative, places)) if path]

    def spell(self, affects: str) -> str:
        """A list of things, with the paths among them made relative to the root."""
        return ", ".join(
            self.spell_path(item)
            if " " not in item or self.has(item) or os.path.lexists(self.cwd / item)
            else " ".join(map(self.spell_path, item.split()))
            for item in listed_items(affects)
        )

    def spell_path(self, written: str) -> str:
        """A relative path counts from the root, unless only the working folder can be meant."""
        path = written.replace("\\", "/")
        is_nearby = path.startswith(("./", "../")) or (
            os.path.lexists(self.cwd / path) and not self.has(path)
        )
        if "\0" in path or not (is_nearby or Path(path).is_absolute()):
            return path
        if not (inside := self.relative(_real(self.cwd / path))):
            return written
        return f"{inside}/" if path.endswith("/") else inside


def listed_items(affects: str) -> list[str]:
    """The things in a list, without any quotes around them."""
    parts = re.split(r",(?![^{}]{0,300}\})|[;\n]", affects)  # `{a,b}` is part of a glob
    return [item for part in parts if (item := part.strip(" \t\r`\"'"))]


def paths_in(text: str) -> Iterator[str]:
    """The words that look like a path or the name of a file."""
    for word in _WORD.findall(text):
        if len(word) <= MAX_PATH_CHARS and "://" not in word:
            word = _LINE.sub("", word.lstrip("@").rstrip(".:!?")).replace("\\", "/")
            if "/" in word.strip("/") or word.endswith("/") or _FILE.fullmatch(word):
                yield word


def files_in(text: str) -> Iterator[str]:
    """The code files that a note names by a relative path."""
    for path in paths_in(text):
        is_code = _FILE.fullmatch(path) and not path.lower().endswith(".md")
        if is_code and "/" in path and not path.startswith(("/", "~", "..")):
            yield path.removeprefix("./")


def _real(path: str | Path) -> Path:
    return Path(os.path.realpath(str(path).replace("\0", "")))


def _valid(path: str | Path) -> str:
    """SQLite takes only valid Unicode, and a file's name need not be."""
    return str(path).encode(errors="backslashreplace").decode()
