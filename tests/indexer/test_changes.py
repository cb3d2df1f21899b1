"""Following a vault's edits, with each backend."""

import sys
import threading
import time

import pytest

from cogvec_indexer.scan import scanner


@pytest.mark.parametrize("backend", [scanner.watch, scanner.WatchfilesChanges])
def test_follow_wakes_for_edits_and_takes_in_new_folders(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(scanner, "watch", backend)
    monkeypatch.setattr(scanner, "RESCAN_SECONDS", 3600)
    (root := tmp_path / "notes").mkdir()
    vault, stopped = scanner.Scanner(root, (), False, tmp_path / "memo"), threading.Event()
    (timer := threading.Timer(30, stopped.set)).start()
    wakes = vault.follow(stopped)

    def listed_after(count):
        for _ in range(count):
            next(wakes)
            paths = list(vault.scan().digests)
        return paths

    try:
        assert listed_after(2) == []  # at once, and when the watch has begun
        (root / "new").mkdir()
        assert listed_after(3) == []  # the edit, then the same two for the new watch
        (root / "new/a.md").write_text("a")
        assert listed_after(1) == ["new/a.md"]
    finally:
        timer.cancel()
    stopped.set()
    assert not list(wakes)


@pytest.mark.skipif(sys.platform != "linux", reason="inotify")
def test_scans_and_a_follower_share_one_watch_and_both_hear_an_edit(tmp_path, monkeypatch):
    made, watch = [], scanner.watch
    monkeypatch.setattr(scanner, "watch", lambda folders: made.append(1) or watch(folders))
    monkeypatch.setattr(scanner, "WATCHED_NOTES", 0)
    monkeypatch.setattr(scanner, "RESCAN_SECONDS", 3600)
    (root := tmp_path / "notes").mkdir()
    (note := root / "a.md").write_text("a")
    time.sleep(0.06)  # so that it has settled
    vault, stopped = scanner.Scanner(root, (), False, tmp_path / "memo"), threading.Event()
    (timer := threading.Timer(30, stopped.set)).start()
    wakes = vault.follow(stopped)
    try:
        for _ in range(2):
            next(wakes)
            before = vault.scan().digests
        for text, steps in (("b", [vault.scan, wakes.__next__]), ("c", [wakes.__next__])):
            note.write_text(text)
            time.sleep(0.06)
            for step in steps:
                step()
            assert before != (before := vault.scan().digests)
    finally:
        timer.cancel()
    assert len(made) == 1


def test_a_scan_and_a_follower_that_start_together_make_one_watch(tmp_path, monkeypatch):
    made, watch = [], scanner.watch

    def slow_watch(folders):
        made.append(1)
        time.sleep(0.2)
        return watch(folders)

    monkeypatch.setattr(scanner, "watch", slow_watch)
    monkeypatch.setattr(scanner, "WATCHED_NOTES", 0)
    (root := tmp_path / "notes").mkdir()
    (root / "a.md").write_text("a")
    time.sleep(0.06)  # so that it has settled
    vault = scanner.Scanner(root, (), False, tmp_path / "memo")
    next(wakes := vault.follow(threading.Event()))
    vault.scan()
    (follower := threading.Thread(target=next, args=[wakes])).start()
    vault.scan()
    follower.join()
    assert len(made) == 1
