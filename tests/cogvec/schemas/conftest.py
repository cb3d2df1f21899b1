import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from cogvec.cli import main
from cogvec.core import Core
from cogvec.home import Home

MIGRATIONS = [
    "The migration that added a column to the orders table locked it for ten minutes.",
    "Building an index in a migration blocked writes to the shipments table.",
    "A backfill inside the migration held a lock on the users table until it timed out.",
    "We rolled back the migration because altering the invoices table locked the database.",
]
BREAD = [
    "The sourdough loaf came out dense because the starter was too young.",
    "Proofing the sourdough overnight gave the loaf an open crumb.",
    "Fed the sourdough starter with rye flour, and the dough rose faster.",
    "Baking the sourdough bread with steam made the crust crackle.",
]


@pytest.fixture
def topics():
    return MIGRATIONS, BREAD


@pytest.fixture
def root(write):
    def log(texts):
        return "".join(f"- 2026-03-0{day}: {text}\n" for day, text in enumerate(texts, 1))

    return write({"work/observations.md": log(MIGRATIONS), "home/observations.md": log(BREAD)})


@pytest.fixture
def core(root):
    with closing(Core(root, Home.locate())) as opened:
        opened.catch_up()
        yield opened


@pytest.fixture
def run(root, tmp_path, monkeypatch):
    """Run a command in a scratch project. Returns its JSON, or its output if it should fail."""
    monkeypatch.chdir(tmp_path)

    def invoke(*words, code=0):
        result = CliRunner().invoke(main, ["--vault", str(root), *words, "--json"])
        assert result.exit_code == code, result.output
        return result.stderr if code else json.loads(result.stdout)

    return invoke
