"""Starting the daemon. The hook imports this only when none is running."""

import _thread
import contextlib
import os
import subprocess
import sys
import time

from cogvec.bootstrap.paths import daemon_file, home_folder, make_daemon_folder
from cogvec.hook.client import Client, DaemonError, surroundings

ALREADY_RUNNING = 3  # the exit code of a daemon that finds the lock taken
MAX_LOG_BYTES = 1_000_000

_RETRY_SECONDS = 0.25


def start_daemon(seconds: float) -> Client:
    """A daemon that is not outdated and accepts calls, started if need be.

    Many callers may start one at once: all but one of those find the lock taken, and leave.
    """
    deadline, retry_at = time.monotonic() + seconds, 0.0
    child = None
    while (now := time.monotonic()) < deadline:
        if (client := Client.find()) and client.listens():
            if not client.is_outdated:
                return client
            with contextlib.suppress(DaemonError):  # another caller may have been quicker
                client.call("stop", {}, seconds=deadline - now)
        elif child and child.poll() not in (None, ALREADY_RUNNING):
            raise DaemonError("The daemon failed to start. See `cogvec daemon logs`.")
        elif not child or (child.returncode and now > retry_at):  # the lock's holder may be leaving
            child, retry_at = _spawn(), now + _RETRY_SECONDS
            _thread.start_new_thread(child.wait, ())  # to reap it, should this process outlive it
        time.sleep(0.02)
    raise DaemonError("The daemon did not start in time. See `cogvec daemon logs`.")


def _spawn() -> "subprocess.Popen[bytes]":
    """The daemon outlives this process and serves every project, so it keeps nothing of either."""
    environment = os.environ.copy()
    environment.pop("COGVEC_VAULT", None)
    here = surroundings()
    absolute = {"HOME": home_folder(), "MODEL": here["model"], "MODELS": here["models"]}
    for name, value in absolute.items():
        if environment.get(f"COGVEC_{name}"):
            environment[f"COGVEC_{name}"] = value
    environment.setdefault("MALLOC_ARENA_MAX", "2")  # else glibc keeps a heap for each thread
    environment.setdefault("OPENBLAS_NUM_THREADS", "1")  # its threads spin on the agent's cores
    flags = 0
    if sys.platform == "win32":
        # With DETACHED_PROCESS, a virtualenv's python.exe would open a console for its child.
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
    make_daemon_folder()
    log = daemon_file("daemon.log")
    with open(log, "ab", opener=lambda path, mode: os.open(path, mode, 0o600)) as output:
        # The daemon rotates its log, but one that keeps failing to start never gets to.
        if output.tell() > 2 * MAX_LOG_BYTES:
            output.truncate(0)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "cogvec.resident"],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=os.path.splitdrive(log)[0] + os.sep,
            env=environment,
            start_new_session=True,
            creationflags=flags,
        )
