"""`.gitignore` and `.cogvecignore` rules."""

import contextlib
import re
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from cogvec_indexer.text import split_lines

IGNORE_FILES = (".gitignore", ".cogvecignore")
_ANY_NOTE = "c0gvec-any-note.md"
# In pathspec's regex for a pattern: a `*`, and what lies between it and the next in the same name.
_STAR = re.escape("[^/]*")
_ONE_CHARACTER = r"\\.|\[\^?\]?(?:\\.|[^\]\\])*+\](?![*+])|[^\\\[/(]"
_INNER_STAR = re.compile(rf"{_STAR}((?:{_ONE_CHARACTER})*+)(?={_STAR})")


@dataclass(frozen=True)
class Rules:
    """The ignore files that apply to a folder, outermost first, each with where it lies."""

    layers: tuple[tuple[str, GitIgnoreSpec], ...] = ()

    def ignores(self, path: str) -> bool:
        """Whether an absolute POSIX path is ignored. A folder's ends in a slash."""
        for base, spec in reversed(self.layers):
            verdict = spec.check_file(path[len(base) :]).include
            if verdict is not None:
                return bool(verdict)
        return False

    def extended(self, file: Path, text: str, source: Path) -> "Rules":
        """These rules and those in the `text` of `file`, for a walk of `source`."""
        lines = [line for line in split_lines(text) if _is_valid(line)]
        if file.name == ".gitignore" and source.is_relative_to(file.parent):
            # Private vaults are often kept out of git. That is no wish to leave them unindexed.
            any_note = (source.relative_to(file.parent) / _ANY_NOTE).as_posix()
            lines = [s for s in lines if not _spec([s]).match_file(any_note)]
        base = file.parent.as_posix().rstrip("/") + "/"
        return Rules((*self.layers, (base, _spec(lines))))


def git_root(folder: Path) -> Path | None:
    """The top of the repository or worktree that holds `folder`."""
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), None)


def inherited_files(source: Path) -> list[Path]:
    """Where ignore files above `source`, within its repository, may lie."""
    top = git_root(source)
    above = [folder for folder in source.parents[::-1] if top and folder.is_relative_to(top)]
    return [folder / name for folder in above for name in IGNORE_FILES]


def _spec(lines: list[str]) -> GitIgnoreSpec:
    """Only a name's last `*` may backtrack, or `*?*?*?…` would take exponential time."""
    spec = GitIgnoreSpec.from_lines(lines, backend="simple")
    for pattern in spec.patterns:
        if pattern.regex:
            pattern.regex = re.compile(_INNER_STAR.sub(r"(?>[^/]*?\1)", pattern.regex.pattern))
    return spec


def _is_valid(line: str) -> bool:
    """Git passes over a malformed pattern; pathspec raises."""
    with contextlib.suppress(ValueError, re.error):
        GitIgnoreSpec.from_lines([line])
        return True
    return False
