"""The paths in running text and in what an entry affects. The disk is never asked."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache

_PATH = re.compile(r"[\w.*?@~+\[\]/\\-]{1,1000}")
_FILE_NAME = re.compile(r"(?:[\w*]|^)\.[A-Za-z][\w-]{0,11}$(?<!\be\.g|\bi\.e)(?<!\b[A-Z]\.[A-Z])")


def listed_items(affects: str) -> list[str]:
    """The things in a list, without any quotes around them."""
    return [item for part in re.split("[,;\n]", affects) if (item := part.strip(" \t\r`\"'"))]


@lru_cache(maxsize=10_000)
def listed_paths(affects: str) -> tuple[str, ...]:
    """All that may be a path in a list of things: each item, and the paths named within it."""
    found = [path for item in listed_items(affects) for path in (item, *named_paths(item))]
    return tuple(dict.fromkeys(path.removeprefix("./").rstrip("/") for path in found))


def named_paths(text: str) -> list[str]:
    """The words of running text that look like paths."""
    words = (word.replace("\\", "/").lstrip("@[").rstrip(".?]") for word in _PATH.findall(text))
    paths = (word for word in words if "/" in word.rstrip("/")[1:] or _looks_like_name(word))
    return list(dict.fromkeys(paths))


def covers(affects: str, path: str) -> bool:
    """Whether a list of things holds that path, a folder above it, or a glob that fits it."""
    listed = listed_paths(affects)
    if not _with_folders(path).isdisjoint(listed):
        return True
    # Brackets are left alone: they are in the file names of many web frameworks.
    return "*" in affects and any(
        fnmatchcase(path, glob.replace("[", "[[]"))
        for pattern in listed
        for glob in (pattern, pattern.replace("**/", ""))
        if "*" in pattern
    )


@lru_cache(maxsize=10_000)
def _with_folders(path: str) -> frozenset[str]:
    return frozenset([".", path, *(path[:at] for at, letter in enumerate(path) if letter == "/")])


def _looks_like_name(word: str) -> bool:
    return bool(_FILE_NAME.search(word[-20:])) or (word.endswith("/") and len(word) > 1)
