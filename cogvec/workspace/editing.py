"""Changing a note so that every other byte stays as it was, and nobody's edit is lost.

Also what is written there: a frontmatter field, or text that must not read as markup.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout

from cogvec.workspace.clones import install_merge_driver
from cogvec.workspace.vault import OpenVault
from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import (
    MAX_FILE_BYTES,
    once_released,
    private_folder,
    read_file,
    write_atomically,
)
from cogvec_indexer.formats.markdown.conflicts import find_conflicts
from cogvec_indexer.formats.markdown.frontmatter import read_header, stated_summary
from cogvec_indexer.formats.markdown.note import Note
from cogvec_indexer.formats.registry import format_of
from cogvec_indexer.patterns import regex
from cogvec_indexer.text import SURROGATE, exact_encoding, is_binary, split_lines

T = TypeVar("T")

_LINE = regex(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_HALF_WRITTEN = regex(r"\..{1,40}\.[0-9a-f]{12}\.tmp")  # as `write_atomically` names them
_LOCK_SECONDS = 120
_ATTEMPTS = 5
_OPEN_SECONDS = 3.0  # how long another program may keep a note open for writing
_POLL_SECONDS = 0.02
_LATE_WRITER_SECONDS = 60.0
_YAML_COMMENT = regex(r"(?:^|\s)(#\s[^\"']*)$")
_UNPRINTABLE = regex("[\x00-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\u200b\ufeff\u202a-\u202e\u2066-\u2069]")
# What the parser would take for markup, and its harmless spelling.
_ESCAPES = [
    (regex("<!--"), r"<\\!--"),
    (regex("(?i)</(?=(?:s|del|strike)>)"), r"<\\/"),
    # `[label]: #` opens a comment, and an entry's tags can be that label.
    (regex(r"(\A|\]:[ \t]*)(?=(?:#|<>)(?![^\s(]))"), r"\1\\"),
    (regex("%(?=%)"), r"%\\"),
    (regex(r"(\|\s*+[^\W\d][\w .-]{0,40}):(?!//)"), r"\1\\:"),
    (regex(r"(?i)\A([\s:]*+about):"), r"\1\\:"),
    (regex(r"(?i)([(,]\s?(?:since|until|done):?) (?=[^(),]{0,22},? ?\d)"), "\\1\u00a0"),
]


class EditedMeanwhileError(CogvecError):
    """Someone changed a note between its reading and its saving."""


class Draft:
    """A note's lines, to change and then save. A missing note has none."""

    def __init__(self, vault: OpenVault, path: str, like: "Draft | None" = None) -> None:
        """A new note takes the line endings and the byte order mark of the note it is `like`."""
        self.path, self.file, self._root = path, vault.root / path, vault.root
        self._is_withheld = vault.withholds(path)
        if not format_of(path).editable:
            raise CogvecError(f"{path} is in a format that cogvec cannot edit.")
        if not vault.trusted and not is_inside(vault.root, path):
            raise CogvecError(f"{path} lies outside the vault. Run `cogvec trust` to allow that.")
        self._original = self._bytes_now()
        if self._original is None and is_offloaded(self.file):
            raise CogvecError(f"{path} is in iCloud and not on this disk. Download it first.")
        self._bom, self._encoding = exact_encoding(self._original or b"")
        # Bytes that are not text come back as they were.
        self._errors = "surrogatepass" if "-16" in self._encoding else "surrogateescape"
        try:
            text = (self._original or b"")[len(self._bom) :].decode(self._encoding, self._errors)
        except UnicodeError as error:
            raise CogvecError(f"{path} is damaged ({error}). Save it as UTF-8.") from None
        self._lines: list[str] = _LINE.findall(text)
        if is_binary(text) or self._encoded() != (self._original or b""):
            raise CogvecError(f"{path} cannot be changed without harm. Save it as UTF-8.")
        self._conflicts = find_conflicts(self.lines)
        first = re.search("\r\n|\r|\n", text)
        self._ending: str = first[0] if first else like._ending if like else "\n"
        if like and like._bom and not self._original:
            self._bom, self._encoding, self._errors = like._bom, like._encoding, like._errors

    @property
    def lines(self) -> list[str]:
        """The lines as they stand, without their endings."""
        return [line.rstrip("\r\n") for line in self._lines]

    @property
    def text(self) -> str:
        """The lines as they stand, each ended by a line feed."""
        return "".join(f"{line}\n" for line in self.lines)

    def parsed(self) -> Note:
        """Its structure as it stands."""
        note = format_of(self.path).parse(self.path, self.text)
        note.withheld |= self._is_withheld
        return note

    def splice(self, start: int, stop: int, lines: Iterable[str] = ()) -> None:
        """Put `lines` in place of `self.lines[start:stop]`."""
        added = [part + self._ending for line in lines for part in split_lines(f"{line}\n")]
        if added and self._lines and start >= len(self._lines):
            self._lines[-1] += "" if self._lines[-1].endswith(("\r", "\n")) else self._ending
        self._lines[start:stop] = added

    def append(self, lines: Iterable[str]) -> None:
        """Add lines at the end."""
        self.splice(len(self._lines), len(self._lines), lines)

    def reword(self, number: int, line: str) -> None:
        """Change the text of one line, and keep its own ending."""
        old = self._lines[number]
        self._lines[number] = line + old[len(old.rstrip("\r\n")) :]

    def checked(self) -> bytes:
        """What `save` would write. Raises if it could not."""
        if self._conflicts:
            place = f"{self.path}:{self._conflicts[0].start + 1}"
            raise CogvecError(f"{place} has an unresolved merge conflict. Resolve it first.")
        if len(data := self._encoded()) > MAX_FILE_BYTES:
            raise CogvecError(f"{self.path} would be over {MAX_FILE_BYTES // 2**20} MB. Split it.")
        if self._original is not None and not os.access(self.file, os.W_OK):
            raise CogvecError(f"{self.file} is read-only.")
        return data

    def save(self, via: Path | None = None) -> None:
        """Write the note, if it has changed. Hold `write_lock` from the reading until now.

        The file `via`, beside an existing note, vanishes in the same instant as the note changes.
        """
        if self._encoded() == (self._original or b""):
            return
        data = self.checked()
        with keeping_late_writes(self.file, self._original) as restored:
            if via:
                write_atomically(via, data)
                shutil.copymode(self.file, via)
                once_released(lambda: self._swap_in(via))
            else:
                self.file.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self.file, data, private=False, check=self._check_untouched)
        if restored:
            raise EditedMeanwhileError(f"{self.path} was edited meanwhile. Run this again.")
        self._original = data
        install_merge_driver(self._root)  # this clone now has a change to merge

    def check_closed(self) -> None:
        """Wait briefly for any program that has the note open for writing. Raises if one stays."""
        if not wait_until_closed(self.file, _OPEN_SECONDS):
            raise CogvecError(
                f"Another program has {self.path} open for writing. "
                "Run this again once it has finished."
            )

    def _swap_in(self, new: Path) -> None:
        self._check_untouched()
        new.replace(self.file.resolve())

    def _check_untouched(self) -> None:
        self.check_closed()
        if self._bytes_now() != self._original:
            raise EditedMeanwhileError(f"{self.path} was edited meanwhile. Run this again.")

    def _bytes_now(self) -> bytes | None:
        try:
            return once_released(lambda: read_file(self.file))
        except FileNotFoundError:
            return None
        except OSError as error:
            raise CogvecError(f"Cannot read {self.file}: {error.strerror}.") from error

    def _encoded(self) -> bytes:
        try:
            return self._bom + "".join(self._lines).encode(self._encoding, self._errors)
        except UnicodeError:
            raise CogvecError(
                f"{self.path} is in {self._encoding}, which cannot hold this. Save it as UTF-8."
            ) from None


def is_inside(root: Path, path: str) -> bool:
    """Whether `path` really leads to a place in the vault."""
    return Path(os.path.realpath(root / path)).is_relative_to(root)


def is_offloaded(file: Path) -> bool:
    """Whether iCloud has left a placeholder for this file, in any letter case."""
    placeholder = f".{file.name}.icloud".casefold()
    return any(other.name.casefold() == placeholder for other in file.parent.glob(".*.icloud"))


def spelled(root: Path, path: str) -> str:
    """`path`, in the letter case of whatever part of it exists already."""
    found = root
    for step in path.split("/"):
        names = sorted(child.name for child in found.iterdir()) if found.is_dir() else []
        alike = (name for name in names if name.casefold() == step.casefold())
        found /= step if step in names else next(alike, step)
    return found.relative_to(root).as_posix()


@contextmanager
def write_lock(vault: OpenVault) -> Iterator[None]:
    """Keep other cogvec processes from writing to the vault. A thread may nest this."""
    try:
        lock = FileLock(private_folder(vault.folder) / "writing.lock", is_singleton=True)
        held = lock.acquire(timeout=_LOCK_SECONDS)
    except Timeout:
        raise CogvecError(f"Another cogvec is still writing to {vault.root}. Try later.") from None
    with held:
        yield


def sweep(folder: Path) -> None:
    """Remove the temporary files that a killed writer left in `folder`. Hold `write_lock`."""
    for file in folder.glob(".*.tmp"):
        if _HALF_WRITTEN.fullmatch(file.name):
            file.unlink(missing_ok=True)


def edit(vault: OpenVault, path: str, change: Callable[[Draft], T]) -> T:
    """Apply `change` to a note and save it, starting again if a person edits the note meanwhile."""
    with write_lock(vault):
        for _ in range(_ATTEMPTS):
            draft = Draft(vault, path)
            result = change(draft)
            try:
                draft.save()
            except EditedMeanwhileError:
                continue
            return result
    raise EditedMeanwhileError(f"{path} keeps changing. Run this again once it is saved.")


def wait_until_closed(file: Path, seconds: float) -> bool:
    """Wait until no program has `file` open for writing. False if one still has."""
    if sys.platform == "win32" or not file.exists():  # Windows refuses to replace an open file
        return True
    with file.open("rb") as stream:
        return _wait(stream.fileno(), file, seconds)


@contextmanager
def keeping_late_writes(file: Path, expected: bytes | None) -> Iterator[list[bytes]]:
    """Around the replacement of `file`, for a program that opens it in the instant before.

    That program writes to the old file, which has no name now. What it appends is added to the
    new file. If it rewrites the file, its version is restored and put in the yielded list.
    """
    restored: list[bytes] = []
    if sys.platform == "win32" or expected is None or not file.exists():
        yield restored
        return
    with file.open("rb") as old:
        yield restored
        if os.fstat(old.fileno()).st_nlink:  # it still has a name, so nothing is lost
            return
        _wait(old.fileno(), file, _LATE_WRITER_SECONDS)
        late = old.read()
    if not late.startswith(expected):
        write_atomically(file, late, private=False)
        restored.append(late)
    elif late != expected:
        with file.open("ab") as new:
            new.write(late[len(expected) :])


def _wait(descriptor: int, file: Path, seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while _has_writer(descriptor, file):
        if time.monotonic() >= deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True


if sys.platform == "linux":
    import fcntl
    import signal

    def _has_writer(descriptor: int, file: Path) -> bool:
        """The kernel grants a read lease only on a file that nobody has open for writing."""
        try:
            # A lease that is broken sends SIGIO, which would end this process.
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
        except OSError:  # also on network drives, and for another user's file
            return _is_writer_in_proc(descriptor)
        return False

else:

    def _has_writer(descriptor: int, file: Path) -> bool:
        return bool(os.fstat(descriptor).st_nlink) and _is_writer_in_lsof(file)


def _is_writer_in_proc(descriptor: int) -> bool:
    name, status = Path(f"/proc/self/fd/{descriptor}").readlink(), os.fstat(descriptor)
    for process in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        links: list[Path] = []
        with suppress(OSError):  # it has ended, or is another user's
            links = list(Path("/proc", process, "fd").iterdir())
        for link in links:
            with suppress(OSError):
                is_same = link.readlink() == name and os.path.samestat(link.stat(), status)
                if is_same and link.lstat().st_mode & 0o200:
                    return True
    return False


def _is_writer_in_lsof(file: Path) -> bool:
    try:
        command = ["lsof", "-w", "-F", "a", "--", str(file.resolve())]
        listed = subprocess.run(command, capture_output=True, timeout=10, check=False).stdout
    except (OSError, subprocess.TimeoutExpired):
        return False
    return bool({b"aw", b"au"} & set(listed.split()))


def set_field(draft: Draft, key: str, written: str) -> None:
    """Replace or add one key of the frontmatter, keeping its comments. `written` is YAML."""
    lines, field = draft.lines, f"{key}: {written}"
    if (header := read_header(lines)).is_toml:
        raise CogvecError(f"{draft.path} has TOML frontmatter. Make it YAML, or set {key} by hand.")
    if (end := header.length - 1) < 0:
        top = 1 if lines and stated_summary(lines[0]) else 0
        draft.splice(top, top, ["---", field, "---"])
        return
    is_key = re.compile(rf"""["']?{key}["']?\s*:""", re.IGNORECASE).match
    start = next((n for n in reversed(range(end)) if is_key(lines[n])), end)
    stop = next((n for n in range(start + 1, end) if lines[n][:1] not in " \t-]#"), end)
    while stop > start and lines[stop - 1][:1] in ("", "#"):  # these belong to the next key
        stop -= 1
    comments = [found[1] for line in lines[start:stop] if (found := _YAML_COMMENT.search(line))]
    draft.splice(start, stop, [field, *comments])


def printable(text: str) -> str:
    """`text` without control characters, and with U+FFFD for each lone surrogate."""
    return SURROGATE.sub("\ufffd", _UNPRINTABLE.sub("", text))


def escaped(text: str) -> str:
    """`text` such that, inside an entry, it opens no comment and sets no field or date."""
    for pattern, harmless in _ESCAPES:
        text = pattern.sub(harmless, text)
    # An unpaired `~~` would pair with one in another entry.
    return re.sub("~(?=~)", r"~\\", text) if text.count("~~") % 2 else text
