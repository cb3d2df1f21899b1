"""The words and paths by which a post is found. They are stored with it, as 32-bit hashes."""

import struct
import zlib
from functools import lru_cache

from cogvec.pool.posts import Post
from cogvec.workspace.globs import is_under
from cogvec.workspace.project import listed_items
from cogvec_indexer.patterns import regex
from cogvec_indexer.terms import Term, content_ids, query_terms

_PATH = regex(r"[\w.*?@~+\[\]/\\-]{1,1000}")
_FILE_NAME = regex(r"(?:[\w*]|^)\.[A-Za-z][\w-]{0,11}$(?<!\be\.g|\bi\.e)(?<!\b[A-Z]\.[A-Z])")
MAX_TERMS = 64

_MAX_STEPS = 20
# Any request may hold these, so they say nothing of its subject.
_ROUTINE = frozenset(
    content_ids(
        """add again ahead bug build change check code commit continue create delete do error fail
        file fine fix get go good great help implement issue keep let look make need new next now
        ok okay one please problem push refactor remove run see show sound start sure task test
        thank thing try up update use want work write yes"""
    )
)


def stored_terms(post: Post) -> bytes:
    """The term ids of a post, packed. Deriving them on load would delay a prompt by a second."""
    ids = set(content_ids(f"{post.topic} {post.summary} {post.affects} {post.blocks}"))
    for path in listed_paths(post.affects):
        # A person may call `a/b/c.py` that, `b/c.py` or `c.py`, or name the folder `a/b`.
        steps = path.split("/")[-_MAX_STEPS:]
        names = [path, *("/".join(steps[n:]) for n in range(len(steps))), *_folders(path)[1:]]
        ids |= {_id("listed", path), *(_id("called", name) for name in names)}
    return struct.pack(f"<{len(ids)}I", *ids)


def path_terms(path: str) -> list[int]:
    """A post with one of these lists the path, something in it, or a folder above it."""
    return [_id("called", path), *(_id("listed", folder) for folder in _folders(path))]


def subject_terms(text: str, or_any: bool = False) -> list[Term]:
    """The terms that say what a text is about. With `or_any`, all terms if none does."""
    terms = query_terms(text)
    subject = [term for term in terms if not term.is_stop_word and term.id not in _ROUTINE]
    return (terms if or_any and not subject else subject)[:MAX_TERMS]


def _folders(path: str) -> list[str]:
    steps = path.split("/")[:_MAX_STEPS]
    return ["/".join(steps[:n]) for n in range(1, len(steps))]


def _id(kind: str, path: str) -> int:
    return zlib.crc32(f"{kind} {path}".encode(errors="replace"))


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
    return any(is_under(path, listed) for listed in listed_paths(affects) if listed)


def _looks_like_name(word: str) -> bool:
    return bool(_FILE_NAME.search(word[-20:])) or (word.endswith("/") and len(word) > 1)
