import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from testkit import until

from cogvec.daemon import background, vaults
from cogvec.daemon.activity import Activity
from cogvec.daemon.worker import IndexWorker
from cogvec.resident.commands import Invocation, _as_process_of
from cogvec.workspace.home import Home
from cogvec.workspace.vault import OpenVault
from cogvec_models import ModelError


def notes_of(vault):
    with vault.read() as index:
        return sorted(index.catalog.notes)


def test_vaults_are_clustered_in_turn_after_a_change_and_never_during_a_call(
    write, tmp_path, monkeypatch
):
    def scan(opened, _):
        if not opened.root.is_relative_to(tmp_path.resolve()):  # another test's service
            return True
        running.append(opened)
        time.sleep(0.1)
        scans.append((notes_of(opened), is_calling, len(running)))
        return running.pop()

    scans, running, activity = [], [], Activity()
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(background, "_QUIET_SECONDS", 0.05)
    monkeypatch.setattr(background, "scan_for_candidates", scan)
    with closing(vaults.Vaults(Home.locate(), activity)) as kept:
        with activity.call():
            is_calling, vault = True, kept.for_command(write({"a.md": "Bees."}))
            other = kept.for_command(write({"z.md": "Wasps."}, tmp_path / "other"))
            until(lambda: vault.is_ready and other.is_ready)
            write({"b.md": "Hives."})
            until(lambda: "b.md" in notes_of(vault) and not vault.pending())
            is_calling = False
        until(lambda: len(scans) == 2)
        write({"c.md": "Honey."})
        until(lambda: len(scans) == 3)
    expected = ["a.md", "b.md"], ["a.md", "b.md", "c.md"], ["z.md"]
    assert sorted(scans) == [(notes, False, 1) for notes in expected]


def test_a_vault_that_cannot_open_stops_no_work_for_the_others(write, tmp_path, monkeypatch):
    def load(self, real=OpenVault._load_model):
        if self.root.name == "broken":
            raise ModelError("There is no such model.")
        return real(self)

    monkeypatch.setattr(OpenVault, "_load_model", load)
    monkeypatch.setattr(background, "_PAUSE_SECONDS", 0.05)
    with closing(vaults.Vaults(Home.locate(), Activity())) as kept:
        kept.for_command(write({}, tmp_path / "broken"))
        kept.for_command(write({"a.md": "Bees."}))
        broken, sound = kept.workers()
        until(lambda: broken.failure and sound.saved)


def test_a_switch_that_a_library_sets_during_a_command_reaches_the_process(tmp_path, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "")
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    with _as_process_of(Invocation([], str(tmp_path), {}, 0o022, [False, False]), []):
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"


def test_other_threads_keep_their_variables_during_a_command(tmp_path, monkeypatch):
    monkeypatch.setenv("COGVEC_SHARED", "team")
    call = Invocation([], str(tmp_path), {"GIT_AUTHOR_NAME": "Ann"}, 0o022, [False, False])

    def seen():
        return os.getenv("COGVEC_SHARED"), os.environ.copy().get("GIT_AUTHOR_NAME")

    before = seen()
    with _as_process_of(call, []), ThreadPoolExecutor(1) as other:
        assert (seen(), other.submit(seen).result()) == ((None, "Ann"), before)


def test_the_vaults_used_longest_ago_are_closed(write, tmp_path, monkeypatch):
    monkeypatch.setattr(vaults, "MAX_OPEN", 2)
    a, b, c = (write({}, tmp_path / name) for name in "abc")
    with closing(vaults.Vaults(Home.locate(), Activity())) as kept:
        opened = [kept.for_agent(root) for root in (a, b, c, a)]
        until(lambda: all(vault.is_ready for vault in opened))
        monkeypatch.setattr(vaults, "_IN_USE_SECONDS", 0)
        kept.close_unused()
        assert [worker.vault.root for worker in kept.workers()] == [a, c]


def test_an_ignore_file_outside_the_vault_is_followed_without_a_rescan(write, monkeypatch):
    monkeypatch.setattr("cogvec_indexer.scan.scanner.RESCAN_SECONDS", 1e9)
    root = write({".git/HEAD": "", "memory/a.md": "Bees.", "memory/b.md": "Hives."})
    kept = IndexWorker(OpenVault(root / "memory", Home.locate()), Activity(), bool)
    try:
        until(lambda: kept.vault.is_ready)
        for hidden, left in (("a.md", "b.md"), ("b.md", "a.md")):
            write({".git/info/exclude": hidden})
            until(lambda left=left: notes_of(kept.vault) == [left])
    finally:
        kept.stop()
