"""Which notes a vault holds right now, a digest of each, and watching them for changes."""

import contextlib
import json
import logging
import os
import select
import sys
import threading
import time
import weakref
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path

from cogvec_indexer.errors import CogvecError
from cogvec_indexer.files import digest, signature, write_atomically
from cogvec_indexer.formats.registry import read_note_file
from cogvec_indexer.scan.selection import Selection
from cogvec_indexer.scan.walk import UNSETTLED, Listing, Memo, Walk

WAIT_SECONDS = 0.5
_BURST_MS = 100  # editors save in several steps
_MAX_AGE_SECONDS = 60.0  # a new hard link from outside the folders leaves no event

# A network drive, or a folder that a virtual machine shares, misses the other side's edits.
_LOCAL = frozenset("btrfs ext2 ext3 ext4 f2fs overlay tmpfs xfs zfs".split())
WATCHED_NOTES = 500  # checking each of fewer notes takes only a millisecond or two
RESCAN_SECONDS = 30.0  # for what a watch misses: network drives, the targets of linked notes

log = logging.getLogger("cogvec.indexer")


class Changes:
    """A watch on some folders. `watch` picks a backend; this base class notices nothing."""

    is_broken = False
    """Whether it may have lost track of a folder, so that a new watch is needed."""

    def wait(self) -> set[str]:
        """Wait up to `WAIT_SECONDS` for edits, and return their paths."""
        time.sleep(WAIT_SECONDS)
        return set()

    def written(self) -> list[str] | None:
        """Every file written to since the last call, and its folder. None if that is unknown."""
        return None

    def forget(self) -> None:
        """Have the next `written` say that it is unknown."""


def watch(folders: Collection[str]) -> Changes:
    """Start watching, not recursively. Raises `OSError` if out of watches or a folder is gone."""
    return InotifyChanges(folders) if sys.platform == "linux" else WatchfilesChanges(folders)


class InotifyChanges(Changes):
    """Linux queues an event before the write returns, so `written` is never late.

    One thread may `wait` while another asks for `written`, and each hears of every edit.
    """

    def __init__(self, folders: Collection[str]) -> None:
        from inotify_simple import INotify, flags

        writes = flags.MODIFY | flags.CLOSE_WRITE | flags.ATTRIB
        moves = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.MOVE_SELF
        self._process, self._due, mask = os.getpid(), 0.0, int(writes | moves)
        self._is_local = {status.st_dev for status in map(os.stat, folders)} <= _local_devices()
        self._folders: dict[int, str] = {}
        self._unheard: dict[str, set[str]] = {}  # by the method that will tell of them
        self._reading = threading.Lock()
        with contextlib.ExitStack() as undo:
            self._queue = undo.enter_context(INotify())
            for folder in folders:
                with contextlib.suppress(PermissionError):  # the walk reports it
                    self._folders[self._queue.add_watch(folder, mask)] = folder
            weakref.finalize(self, undo.pop_all().close)

    def wait(self) -> set[str]:
        """Wait up to `WAIT_SECONDS` for edits, and return their paths."""
        (poll := select.poll()).register(self._queue, select.POLLIN)
        if self._unheard.get("wait") or poll.poll(WAIT_SECONDS * 1000):
            time.sleep(_BURST_MS / 1000)
        return self._take("wait")

    def written(self) -> list[str] | None:
        """Every file written to since the last call, and its folder. None if that is unknown."""
        self.is_broken |= self._process != os.getpid()  # after a fork, the parent reads the queue
        files, now = set() if self.is_broken else self._take("written"), time.monotonic()
        if self.is_broken or not self._is_local or now > self._due:
            self._due = now + _MAX_AGE_SECONDS
            return None
        return [*map(os.path.dirname, files), *files]

    def forget(self) -> None:
        """Have the next `written` say that it is unknown."""
        self._due = 0.0

    def _take(self, listener: str) -> set[str]:
        with self._reading:
            events = self._queue.read(0)
            # An event without a name is about a folder itself, or says that the queue overflowed.
            self.is_broken |= not all(event.name for event in events)
            files = {f"{self._folders[e.wd]}{os.sep}{e.name}" for e in events if e.name}
            for unheard in self._unheard.values():
                unheard |= files
            files, self._unheard[listener] = self._unheard.get(listener, files), set()
            return files


class WatchfilesChanges(Changes):
    """For other platforms. Events arrive through a thread and may be late, so it only `wait`s."""

    def __init__(self, folders: Collection[str]) -> None:
        import watchfiles

        self._batches = watchfiles.watch(
            *folders,
            watch_filter=None,
            debounce=4 * _BURST_MS,
            step=_BURST_MS,
            rust_timeout=int(WAIT_SECONDS * 1000),
            yield_on_timeout=True,
            recursive=False,
            ignore_permission_denied=True,
        )

    def wait(self) -> set[str]:
        """Wait up to `WAIT_SECONDS` for edits, and return their paths."""
        try:
            return {path for _, path in next(self._batches)}
        except RuntimeError as error:
            raise OSError(str(error)) from error


def _local_devices() -> set[int]:
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    return {
        os.makedev(*map(int, mount.split()[2].split(":")))
        for mount in mounts
        if mount.partition(" - ")[2].split()[0] in _LOCAL
    }


class Scanner:
    """Walks a vault, reading only the files that changed since the last walk."""

    def __init__(
        self,
        root: Path,
        sources: tuple[Path, ...],
        may_leave: bool,
        memo_file: Path,
        selection: Selection | None = None,
    ) -> None:
        self._selection = selection or Selection()
        self.root, self.sources, self._may_leave = root, (root, *sources), may_leave
        self._memo_file = memo_file
        self._memo = _load_memo(memo_file)
        self._saved = self._memo
        self.last: Listing | None = None
        """What the latest scan found."""
        self._changes: Changes | None = None
        self._watches = weakref.WeakValueDictionary[frozenset[str], Changes]()
        self._watching = threading.Lock()

    def scan(self) -> Listing:
        """The current listing: the very same object as last time if nothing changed."""
        changes, self._changes = self._changes, None  # what it told is lost if this fails
        if last := self.last:
            if (not changes or changes.is_broken) and len(last.notes) > WATCHED_NOTES:
                changes = Changes()  # if it cannot be watched, do not try on each scan
                with contextlib.suppress(OSError):
                    (changes := self._watch(self._folders_of(last))).forget()
            changed = last.changed_paths(changes.written() if changes else None)
            if changed == []:
                self._changes = changes
                return last
            walk = self._walk()
            if changed and walk.revise(last, changed):
                self.last, self._memo, self._changes = walk.listing, walk.memo, changes
                return walk.listing
        if not self.root.is_dir():
            raise CogvecError(f"The vault folder {self.root} is gone. Its index is kept as it was.")
        walk = self._walk()
        walk.run(self.sources)
        self.last, self._memo = walk.listing, walk.memo
        return walk.listing

    def skipped(self) -> Counter[str]:
        """How many files of each kind were no notes at the last scan, or else are none now."""
        if self.last and self.last.skipped is not None:
            return self.last.skipped
        (walk := self._walk()).run(self.sources)
        return walk.skipped

    def _walk(self) -> Walk:
        return Walk(self.root, self._may_leave, self._memo, self._selection)

    def _folders_of(self, listing: Listing) -> frozenset[str]:
        return frozenset({str(self.root), *listing.folders()})

    def _watch(self, folders: frozenset[str]) -> Changes:
        """`scan` and `follow` share one, since the system allows a user only so many watches."""
        with self._watching:
            if (changes := self._watches.get(folders)) is None or changes.is_broken:
                changes = self._watches[folders] = watch(folders)
            return changes

    def follow(self, stopped: threading.Event) -> Iterator[None]:
        """Yield at once, and then whenever the vault may have changed. Scan after each yield."""
        has_warned = False
        while not stopped.is_set():
            yield
            try:
                yield from self._follow_folders(stopped)
            except OSError as error:
                if not has_warned:
                    log.warning("Cannot watch %s (%s); scanning it meanwhile.", self.root, error)
                has_warned = True
                stopped.wait(1)

    def _follow_folders(self, stopped: threading.Event) -> Iterator[None]:
        """Ends when the folders to watch are no longer the same."""
        listing = self.last or Listing()
        changes = self._watch(folders := self._folders_of(listing))
        due = 0.0  # the first rescan covers the time before the watch
        while not stopped.is_set():
            changed = changes.wait()
            if changes.is_broken or changed & folders:  # a folder may have been replaced
                changes.is_broken = True
                return
            if changed or time.monotonic() > due or listing.are_rules_touched():
                yield
                listing, due = self.last or listing, time.monotonic() + RESCAN_SECONDS
                if folders != self._folders_of(listing):
                    return

    def current_digest(self, path: str) -> str | None:
        """One note's digest right now, without a walk. None if it cannot be read."""
        seen, known = self._memo.get(path, (UNSETTLED, ""))
        try:
            is_unchanged = signature(f"{self.root}/{path}") == seen
            now = known if is_unchanged else digest(read_note_file(self.root / path))
        except OSError:
            return None
        return self._selection.marked(path, now)

    def changed_since_saved(self) -> list[str]:
        """The notes whose content is not what the last `save` recorded."""
        saved = {path: self._selection.marked(path, d) for path, (_, d) in self._saved.items()}
        return [path for path, now in self.scan().digests.items() if saved.get(path) != now]

    def save(self) -> None:
        """Spare the next process from reading every file. Losing this costs only time."""
        if self._memo != self._saved:
            with contextlib.suppress(OSError):
                write_atomically(self._memo_file, json.dumps(self._memo).encode())
            self._saved = self._memo


def _load_memo(file: Path) -> Memo:
    try:
        return {p: (tuple(seen), str(d)) for p, (seen, d) in json.loads(file.read_bytes()).items()}
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return {}
