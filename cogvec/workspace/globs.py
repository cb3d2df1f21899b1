"""The one glob dialect, for schema anchors, path filters and the pool's paths.

A glob takes `*`, `**`, `?`, `[…]` and `{a,b}`, and covers everything below a folder it matches.
"""

import os
import posixpath
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path

from cogvec.workspace.project import MAX_PATH_CHARS, Project
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import fold_name

_COMMA = regex(r",(?![^{}]*\})")
_WILDCARD = regex(r"[{\[].*[}\]]|[*?/\\]")
_MAX_CHOICES = 100
_ROOT = "root"  # starts every pattern and path, so that the root itself has a name to match


def tidy_anchor(anchor: str) -> str:
    """An anchor in its usual spelling. Raises CogvecError for one that could never match."""
    path = anchor.strip().replace("\\", "/")
    if len(path) > MAX_PATH_CHARS or not path.isprintable() or ".." in path.split("/") or not path:
        raise CogvecError(
            f"{anchor[:60]!r} is not an anchor. Give a path or glob from the project's root, "
            f"such as src/db/**, of at most {MAX_PATH_CHARS} characters."
        )
    return path


def typed_anchors(typed: str, project: Project | None) -> Iterator[str]:
    """The anchors that a user meant: they may be listed with commas, absolute, or start at `.`."""
    for anchor in _COMMA.split(typed) if len(typed) <= MAX_PATH_CHARS else [typed]:
        anchor = anchor.strip().replace("\\", "/")
        inside = project.relative(anchor) if project else None
        if inside and (Path(anchor).is_absolute() or anchor.startswith(("./", "../"))):
            yield tidy_anchor(inside if "/" in inside else f"./{inside}")
        else:
            yield tidy_anchor(anchor)


def is_under(path: str, pattern: str) -> bool:
    """Whether `pattern` is `path`, a folder above it, or a glob that matches either.

    A plain name counts from the root. A glob with no inner slash applies at any depth.
    """
    if pattern in ("", ".") or f"{path}/".startswith(f"{pattern}/"):
        return True
    return is_glob(pattern) and covers(pattern, path)


def is_glob(pattern: str) -> bool:
    """Brackets alone make no glob: they are in the file names of many web frameworks."""
    return "*" in pattern or "?" in pattern or "{" in pattern


def covers(anchor: str, path: str, is_folder: bool = False) -> bool:
    """Whether `path` lies at or under `anchor`, or is a folder above it.

    As in a .gitignore, an anchor with no inner slash applies at any depth.
    """
    if not (is_folder or all(text.strip(".") in path for text in _WILDCARD.split(anchor))):
        return False  # most anchors end here, and are spared a millisecond of compiling
    return _matcher(anchor, is_folder)("/".join([_ROOT, *_steps(path)]))


def matches_note(pattern: str, root: Path, path: str) -> bool:
    """Whether a pattern covers a note, by its path in the vault or on the disk, in any case."""
    pattern = os.path.expanduser(pattern.strip()).replace("\\", "/")  # noqa: PTH111 (never raises)
    places = [path.replace("../", "")]  # a wildcard matches no `..`
    if Path(pattern).is_absolute():
        places.append(posixpath.normpath(f"{root.as_posix()}/{path}"))
    return any(covers(fold_name(pattern.replace("../", "")), fold_name(place)) for place in places)


@lru_cache(maxsize=4_096)
def _matcher(anchor: str, is_folder: bool) -> Callable[[str], bool]:
    import bracex  # with wcmatch, too slow an import for the many commands that use no glob
    from wcmatch import glob

    try:
        choices = bracex.expand(anchor, keep_escapes=True, limit=_MAX_CHOICES)
    except bracex.ExpansionLimitException:
        choices = [anchor]
    patterns = []
    for choice in choices:
        is_rooted = "/" in choice.rstrip("/")
        steps = _steps(choice)
        while steps and steps[-1] == "**":
            steps.pop()
        steps = [_ROOT, *steps] if is_rooted else [_ROOT, "**", *steps]
        patterns += ["/".join(steps), "/".join([*steps, "**"])]
        if is_folder and is_rooted:  # past a `**`, every folder would be above the anchor
            end = steps.index("**") + 1 if "**" in steps else len(steps)
            patterns += ["/".join(steps[:depth]) for depth in range(1, end)]
    # A folder may really be called `[id]`.
    patterns += [pattern.replace("[", r"\[") for pattern in patterns if "[" in pattern]
    return glob.compile(patterns, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.FORCEUNIX).match


def _steps(path: str) -> list[str]:
    return [step for step in posixpath.normpath(path).split("/") if step not in ("", ".")]
