import json
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
from click.testing import CliRunner

from cogvec.cli import main
from cogvec.hook.client import Client
from cogvec.hook.settings import hook_program
from cogvec.server.presence import stop_daemon

# The real daemon, except that its model fails on a word for as long as a file exists.
FALLIBLE_DAEMON = """
import os
from cogvec.server.__main__ import main
from cogvec_models import Embedder, ModelError

def embed(self, texts, real=Embedder.embed_passages):
    if os.path.exists(os.environ["COGVEC_HOME"] + "/fail") and "arsenic" in "".join(texts):
        raise ModelError("The model ran out of memory.")
    return real(self, texts)

Embedder.embed_passages = embed
os._exit(main())
"""
TOPICS = {
    "migrations": [
        "The migration that added a column to the orders table locked it for ten minutes.",
        "Building an index in a migration blocked writes to the shipments table.",
        "A backfill inside the migration held a lock on the users table until it timed out.",
        "We rolled back the migration because altering the invoices table locked the database.",
    ],
    "bread": [
        "The sourdough loaf came out dense because the starter was too young.",
        "Proofing the sourdough overnight gave the loaf an open crumb.",
        "Fed the sourdough starter with rye flour, and the dough rose faster.",
        "Baking the sourdough bread with steam made the crust crackle.",
    ],
}


def poll(check, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "It never came true."
        time.sleep(0.03)
    return found


@pytest.fixture
def until():
    """Poll a function until it returns something true."""
    return poll


@pytest.fixture(scope="session")
def logs():
    """Two topics, each of which is a schema candidate."""
    return {
        topic: "".join(f"- 2026-03-0{day}: {text}\n" for day, text in enumerate(texts, 1))
        for topic, texts in TOPICS.items()
    }


@pytest.fixture(scope="module")
def shared_home(tmp_path_factory):
    """A home that is too long for a socket, with a daemon running in it."""
    folder = tmp_path_factory.mktemp("shared") / "Ann O'Neil" / ("long" * 40)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COGVEC_HOME", str(folder))
        process = subprocess.Popen([sys.executable, "-P", "-c", FALLIBLE_DAEMON])
        try:
            poll(Client.find)
            yield folder
        finally:
            stop_daemon()
            process.kill()
            process.wait()


@pytest.fixture(autouse=True)
def user(home, tmp_path, monkeypatch):
    """A user with no agent settings, who keeps the compiled models and lets commands call out."""
    monkeypatch.setenv("XDG_CACHE_HOME", os.getenv("XDG_CACHE_HOME") or f"{Path.home()}/.cache")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "COGVEC_NO_DAEMON"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def cli():
    def run(*arguments, **variables):
        words = list(map(str, arguments))
        return CliRunner().invoke(main, words, env=variables, catch_exceptions=False)

    return run


@pytest.fixture
def hook():
    """Run the hook on an event of this test's conversation. Returns the context that it adds."""
    session = str(uuid.uuid4())

    def run(prompt="", event="UserPromptSubmit", command=None, variables=None, **fields):
        given = {"hook_event_name": event, "session_id": session, "prompt": prompt} | fields
        done = subprocess.run(
            command or hook_program(),
            input=json.dumps(given, ensure_ascii=False).encode(),
            capture_output=True,
            env=os.environ | {"COGVEC_DEADLINE": "25"} | (variables or {}),
            timeout=90,
        )
        assert (done.returncode, done.stderr) == (0, b"")
        output = json.loads(done.stdout or b"{}")
        return output.get("hookSpecificOutput", {}).get("additionalContext", "")

    return run
