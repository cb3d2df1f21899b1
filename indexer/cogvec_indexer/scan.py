"""Which notes a vault holds right now, and a digest of each."""

import contextlib
import hashlib
import json
import os
import stat
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import compress
from operator import attrgetter, ne
from pathlib import Path

from cogvec_indexer import layout
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import write_atomically
from cogvec_indexer.ignore import IGNORE_FILES, Rules, inherited_files
from cogvec_indexer.text import decode

MAX_FILE_BYTES = 16 * 2**20
MAX_FOLDER_DEPTH = 64
SUFFIXES = (".md", ".markdown")

_NEVER = frozenset({"node_modules", "__pycache__", "site-packages"})
_UNSETTLED = (0, 0, 0, 0)  # equal to no file's signature

Signature = tuple[int, ...] | None
_SIGNATURE: Callable[[os.stat_result], Signature] = attrgetter(
    "st_mtime_ns", "st_ctime_ns", "st_size", "st_ino"
)


@dataclass(frozen=True)
class Problem:
    """Something that kept a file, or part of one, out of the index."""

    path: str
    cause: str


@dataclass
class Listing:
    """The outcome of one walk."""

    digests: dict[str, str] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)
    domains: tuple[layout.Domain, ...] = ()
    # Every file and folder that the walk depended on. While none changes, it still holds.
    signatures: dict[str, Signature] = field(default_factory=dict)
    missing: set[str] = field(default_factory=set)
    # For those places, the note that each plain file is, and what each folder holds.
    notes: dict[str, str] = field(default_factory=dict)
    contents: dict[str, int] = field(default_factory=dict)

    def changed_places(self) -> list[str] | None:
        """None if something has come or gone. Runs on each query, so the loops are in C."""
        try:
            now = list(map(_SIGNATURE, map(os.stat, self.signatures)))
        except OSError:
            return None
        differs = map(ne, now, self.signatures.values())
        return None if any(map(signature, self.missing)) else [*compress(self.signatures, differs)]


def digest(data: bytes) -> str:
    """A short hash of some content."""
    return hashlib.blake2b(data, digest_size=12).hexdigest()


def read_file(file: Path) -> bytes:
    """The bytes of a regular file within the size limit. Raises OSError otherwise."""
    status = file.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError(0, "not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise OSError(0, f"over the limit of {MAX_FILE_BYTES // 2**20} MB; split it")
    return file.read_bytes()


def signature(path: str | Path) -> Signature:
    """What changes whenever a file does. None if it is missing."""
    try:
        return _SIGNATURE(os.stat(path))  # noqa: PTH116 (a Path for each file would double the cost)
    except OSError:
        return None


class Scanner:
    """Walks a vault, reading only the files that changed since the last walk."""

    def __init__(
        self, root: Path, sources: tuple[Path, ...], may_leave: bool, memo_file: Path
    ) -> None:
        self.root, self.sources, self._may_leave = root, (root, *sources), may_leave
        self._memo_file = memo_file
        self._memo = _load_memo(memo_file)
        self._saved = self._memo
        self._last: Listing | None = None

    def scan(self) -> Listing:
        """The current listing: the very same object as last time if nothing changed."""
        if self._last and (changed := self._last.changed_places()) is not None:
            if not changed:
                return self._last
            walk = _Walk(self.root, self._may_leave, self._memo)
            if walk.revise(self._last, changed):
                self._last, self._memo = walk.listing, walk.memo
                return walk.listing
        if not self.root.is_dir():
            raise CogvecError(f"The vault folder {self.root} is gone. Its index is kept as it was.")
        walk = _Walk(self.root, self._may_leave, self._memo)
        walk.run(self.sources)
        self._last, self._memo = walk.listing, walk.memo
        return walk.listing

    def current_digest(self, path: str) -> str | None:
        """One note's digest right now, without a walk. None if it cannot be read."""
        seen, known = self._memo.get(path, (_UNSETTLED, ""))
        try:
            is_unchanged = signature(f"{self.root}/{path}") == seen
            return known if is_unchanged else digest(read_file(self.root / path))
        except OSError:
            return None

    def changed_since_saved(self) -> list[str]:
        """The notes whose content is not what the last `save` recorded."""
        saved = {path: known for path, (_, known) in self._saved.items()}
        return [path for path, now in self.scan().digests.items() if saved.get(path) != now]

    def save(self) -> None:
        """Spare the next process from reading every file. Losing this costs only time."""
        if self._memo != self._saved:
            with contextlib.suppress(OSError):
                write_atomically(self._memo_file, json.dumps(self._memo).encode())
            self._saved = self._memo


def _load_memo(file: Path) -> dict[str, tuple[Signature, str]]:
    try:
        return {p: (tuple(seen), str(d)) for p, (seen, d) in json.loads(file.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError):
        return {}


class _Walk:
    def __init__(self, root: Path, may_leave: bool, known: dict[str, tuple[Signature, str]]):
        self.root, self.may_leave, self.known = root, may_leave, known
        self.listing = Listing()
        self.memo: dict[str, tuple[Signature, str]] = {}
        self.walked: list[Path] = []
        self.links: list[tuple[Path, str, Rules]] = []
        self.folders: set[str] = set()

    def run(self, sources: tuple[Path, ...]) -> None:
        for source in sources:
            rules = Rules()
            for file in inherited_files(source):
                rules = self.extend(rules, file, source)
            name = Path(os.path.relpath(source, self.root)).as_posix()
            self.walked.append(source)
            self.folder(source, "" if name == "." else f"{name}/", rules, source)
        # Links go last, so that a note is known by its real name when it has one.
        while self.links:
            self.link(*self.links.pop(0))
        self.read_manifest()

    def revise(self, last: Listing, changed: list[str]) -> bool:
        """Take in edits to known notes without a walk. False if anything else has changed."""
        digests, signatures = last.digests.copy(), last.signatures.copy()
        self.listing = replace(last, digests=digests, signatures=signatures, problems=[])
        self.memo = self.known.copy()
        for place in changed:
            if place in last.notes:
                self.note(place, last.notes[place])
            elif place not in last.contents or not self.holds_the_same(place):
                return False
        is_clean = not self.listing.problems
        self.listing.problems = last.problems
        return is_clean

    def holds_the_same(self, folder: str) -> bool:
        """Editors save by renaming, which touches the folder too."""
        self.watch(folder)
        try:
            with os.scandir(folder) as found:
                return _contents(found) == self.listing.contents[folder]
        except OSError:
            return False

    def folder(self, folder: Path, prefix: str, rules: Rules, source: Path) -> None:
        children = self.children(folder, prefix)
        for name in filter(children.__contains__, IGNORE_FILES):
            rules = self.extend(rules, folder / name, source)
        base = folder.as_posix()
        for name, child in sorted(children.items()):
            if _is_machinery(folder, name):
                continue
            if child.is_symlink():
                self.links.append((folder / name, prefix + name, rules))
            elif child.is_dir():
                if not rules.ignores(f"{base}/{name}/"):
                    self.folder(folder / name, f"{prefix}{name}/", rules, source)
            elif name.lower().endswith(SUFFIXES) and not rules.ignores(f"{base}/{name}"):
                self.note(child.path, prefix + name)
                if prefix + name in self.listing.digests:
                    self.listing.notes[child.path] = prefix + name

    def children(self, folder: Path, prefix: str) -> dict[str, os.DirEntry[str]]:
        """None for a folder that was walked already, or cannot be read."""
        if (real := os.path.realpath(folder)) in self.folders:
            return {}
        self.folders.add(real)
        self.watch(folder)
        try:
            if prefix.count("/") > MAX_FOLDER_DEPTH:
                raise OSError(0, f"over {MAX_FOLDER_DEPTH} folders deep")
            with os.scandir(folder) as found:
                children = {child.name: child for child in found}
        except OSError as error:
            if not prefix:
                raise CogvecError(f"Cannot read the vault {folder}: {error.strerror}.") from error
            self.report(prefix, error.strerror)
            return {}
        if not folder.is_symlink():
            self.listing.contents[str(folder)] = _contents(children.values())
        return children

    def link(self, link: Path, path: str, rules: Rules) -> None:
        target = Path(os.path.realpath(link))
        is_folder, is_note = os.path.isdir(link), path.lower().endswith(SUFFIXES)  # noqa: PTH112
        if rules.ignores(link.as_posix() + "/" * is_folder):
            return
        if self.watch(link) is None:
            self.report(path, "a link that leads nowhere")
        elif not (is_folder or is_note):
            return
        elif any(
            target.is_relative_to(done) or done.is_relative_to(target) for done in self.walked
        ):
            self.report(path, "a link back into the vault; its notes go by their own names")
        elif not self.may_leave:
            self.report(path, "a link out of the vault; run `cogvec trust` to follow it")
        else:
            self.walked.append(target)
            if is_folder:
                self.folder(link, f"{path}/", rules, link)
            else:
                self.note(str(link), path)

    def note(self, file: str, path: str) -> None:
        if (printable := path.encode("utf-8", "replace").decode()) != path:
            return self.report(printable, "its name is not valid Unicode; rename it")
        seen = self.watch(file)
        known = self.known.get(path)
        if not known or known[0] != seen or seen == _UNSETTLED:
            try:
                known = seen, digest(read_file(Path(file)))
            except OSError as error:
                return self.report(path, error.strerror)
        self.memo[path] = known
        self.listing.digests[path] = known[1]
        return None

    def extend(self, rules: Rules, file: Path, source: Path) -> Rules:
        if self.watch(file) is None:
            return rules
        try:
            return rules.extended(file, decode(read_file(file)), source)
        except OSError as error:
            # Going on without it would index what its owner meant to keep out.
            raise CogvecError(f"Cannot read the ignore file {file}: {error.strerror}.") from error

    def read_manifest(self) -> None:
        file = self.root / layout.MANIFEST
        try:
            if self.watch(file):
                self.listing.domains = layout.read_domains(decode(read_file(file)))
        except (OSError, ValueError) as error:
            self.report(layout.MANIFEST, f"{error}; each folder counts as a domain")

    def watch(self, path: str | Path) -> Signature:
        seen = signature(path)
        if seen:
            # Within one tick of the file system's clock, a second edit could look like the first.
            tick = 50_000_000 if seen[1] % 10_000_000 else 2_000_000_000
            if abs(time.time_ns() - seen[1]) < tick:
                seen = _UNSETTLED
            self.listing.signatures[str(path)] = seen
        else:
            self.listing.missing.add(str(path))
        return seen

    def report(self, path: str, cause: str | None) -> None:
        name = path.encode("utf-8", "replace").decode()
        self.listing.problems.append(Problem(name, cause or "cannot be read"))


def _contents(children: Iterable[os.DirEntry[str]]) -> int:
    return hash(
        frozenset((c.name, c.is_symlink(), c.is_dir(follow_symlinks=False)) for c in children)
    )


def _is_machinery(folder: Path, name: str) -> bool:
    """Hidden folders hold tools' state, and `.claude/worktrees` whole copies of the project."""
    if name.startswith("."):
        return name != ".claude"
    return name in _NEVER or (name == "worktrees" and folder.name == ".claude")
