"""What Windows and macOS do differently, simulated."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import MiniBatchKMeans
from threadpoolctl import threadpool_info, threadpool_limits

from cogvec import CogvecError, Vault
from cogvec.bootstrap.paths import daemon_file, make_daemon_folder
from cogvec.daemon.endpoint import Endpoint, daemon_lock
from cogvec.hook import launch
from cogvec.hook.client import Client, DaemonError
from cogvec.schemas.discovery import clustering
from cogvec_indexer import files
from cogvec_indexer.storage import cache, snapshot

ENTRY = "- 2026-03-04 [ops]: The quince depot closes at noon.\n"


def test_a_dead_daemon_whose_port_hangs_is_replaced_without_a_console(monkeypatch):
    make_daemon_folder()
    with Endpoint(loopback=True):
        state = json.loads(Path(daemon_file("state.json")).read_bytes())
    # With its backlog full, a port neither accepts nor refuses.
    port = socket.create_server(("127.0.0.1", 0), backlog=0)
    with port, socket.create_connection(address := port.getsockname()):
        Path(state["file"]).write_text(json.dumps(state | {"address": address[1]}))
        assert not Client.find().listens()
        with daemon_lock(), pytest.raises(DaemonError, match="timed out"):
            Client.find().listens()

    no_window, new_group = 0x08000000, 0x200
    monkeypatch.setattr(launch, "sys", type("", (), {"platform": "win32", "executable": "python"}))
    monkeypatch.setattr(subprocess, "CREATE_NO_WINDOW", no_window, raising=False)
    monkeypatch.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", new_group, raising=False)
    monkeypatch.setattr(
        subprocess, "Popen", lambda *_, creationflags, **__: sys.exit(creationflags)
    )
    with pytest.raises(SystemExit) as started:
        launch.start_daemon(5)
    assert started.value.code == no_window | new_group


def test_remember_waits_for_a_held_note_and_keeps_what_its_holder_saved(write, monkeypatch):
    note = write({"observations.md": ""}) / "observations.md"
    refusals, replace = [ENTRY, ""], os.replace

    def held(source, target):
        if target == note and refusals:
            note.write_text(note.read_text() + refusals.pop())
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    monkeypatch.setattr(os, "replace", held)
    Vault.open(note.parent).remember("Staging resets every Sunday night")
    assert ENTRY in note.read_text() and "Sunday night" in note.read_text()


def test_forget_deletes_a_snapshot_on_windows_or_says_that_it_cannot(write, home, monkeypatch):
    monkeypatch.setattr(cache, "MIN_ROWS", 1)
    monkeypatch.setattr(snapshot, "sys", type("", (), {"platform": "win32"}))
    vault = Vault.open(write({"observations.md": ENTRY + "- 2026-03-05: Owls hunt at dusk.\n"}))
    vault.index()
    ref, (snapshots,) = vault.recall("quince")[0].ref, home.glob("indexes/*/snapshots")
    assert any(snapshots.glob("*/sketch.npy"))
    assert sys.platform != "linux" or str(snapshots) not in Path("/proc/self/maps").read_text()

    def held(*_, ignore_errors=False):
        if not ignore_errors:
            raise PermissionError(13, "Access is denied")

    with monkeypatch.context() as patch:
        patch.setattr(files, "HELD_SECONDS", 0)
        patch.setattr(shutil, "rmtree", held)
        with pytest.raises(CogvecError, match=r"still in .*snapshots"):
            vault.forget(ref)
    with pytest.raises(CogvecError, match="is gone"):
        vault.forget(ref)
    assert not any(b"quince depot" in f.read_bytes() for f in home.rglob("*") if f.is_file())


def test_k_means_starts_no_openmp_threads(monkeypatch):
    threads, fit = set(), MiniBatchKMeans.fit_predict

    def watched(model, vectors):
        pools = (pool for pool in threadpool_info() if pool["user_api"] == "openmp")
        threads.update(pool["num_threads"] for pool in pools)
        return fit(model, vectors)

    monkeypatch.setattr(MiniBatchKMeans, "fit_predict", watched)
    vectors = np.random.default_rng(0).normal(size=(clustering.BLOCK + 1, 4)).astype(np.float32)
    with threadpool_limits(4, "openmp"):
        list(clustering._blocks(vectors, np.arange(len(vectors))))
    assert threads == {1}
