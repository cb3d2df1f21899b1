import shutil
import subprocess
from datetime import date, timedelta

import pytest
from testkit import cli, cli_json, contents

from cogvec import CogvecError, Vault
from cogvec.api.agent import AgentAccess
from cogvec.api.requests import Caller
from cogvec.mcp.tools import run_tool

ANN = "../../ann\0 É"


def texts(vault, user):
    return [(memory.text, memory.status) for memory in vault.export_user(user).memories]


def test_a_users_memories_show_for_nobody_else_and_are_erased_whole(vault, home, tmp_path):
    subprocess.run(["git", "init", "-q", vault.root], check=True)
    kept = vault.remember("Keeps a quokka called Zebedee", user=ANN)
    other = vault.remember("Keeps a quokka called Zebedee", user=ANN.upper())
    assert other.stored and other.path != kept.path
    assert (vault.root / kept.path).read_text().splitlines()[kept.line - 1] == kept.text

    assert [hit.path for hit in vault.recall("quokka shop", user=ANN)].count(kept.path) == 1
    assert "shop.md" in [hit.path for hit in vault.recall("quokka shop", user=ANN)]
    for user in ("bob", None):
        assert "Zebedee" not in repr(vault.recall("quokka Zebedee", user=user))
        assert "Zebedee" not in vault.context("quokka Zebedee", user=user)
        with pytest.raises(CogvecError, match=kept.ref):
            vault.forget(kept.ref, user=user)
    with pytest.raises(CogvecError, match=(shared := vault.recall("shop hours")[0].ref)):
        vault.forget(shared, user=ANN)
    assert vault.notes() == ["safe.md", "shop.md"]
    assert vault.users() == sorted([ANN, ANN.upper()])
    untracked = subprocess.run(["git", "status", "-s"], cwd=vault.root, capture_output=True)
    assert b"users" not in untracked.stdout

    moved = Vault.open(shutil.move(vault.root, tmp_path / "moved"))
    assert texts(moved, ANN) == [("Keeps a quokka called Zebedee", "current")]
    assert moved.erase_user(ANN) and moved.erase_user(ANN.upper())
    assert not moved.erase_user(ANN)
    assert moved.users() == texts(moved, ANN) == []
    assert not any(b"Zebedee" in data for data in (contents(home) | contents(moved.root)).values())


def test_an_empty_id_never_falls_back_to_the_shared_vault(vault):
    with pytest.raises(CogvecError, match="user's id"):
        vault.remember("Keeps a quokka", user="")


def test_context_has_the_profile_and_the_memories_that_bear_on_the_prompt(vault):
    said = "I'm vegetarian. I have a beagle called Rex. I live in Berlin. I moved to Paris."
    vault.capture(f"{said} Remind me to call mom tomorrow!", user="ann")
    assert vault.capture("I am vegetarian, as I said. Is that hard?", user="ann") == []

    dinner = vault.context("suggest something for dinner", user="ann")
    assert "vegetarian" in dinner and "Rex" not in dinner
    assert "Rex" in vault.context("what's my dog's name?", user="ann")
    assert "Rex" not in vault.context("what's my dog's name?", user="ann", tag="preference")
    assert "opens at 9" in vault.context("when does the shop open?", user="ann")
    assert "opens at 9" not in vault.context("when does the shop open?", path="other")
    everything = vault.context("what do you know about me?", user="ann")
    assert all(word in everything for word in ("vegetarian", "Rex", "Paris", "Call mom"))
    assert "Berlin" not in everything

    (task,) = cli_json("--vault", vault.root, "tasks", "--user", "ann")["tasks"]
    assert (task["text"], task["due"]) == ("Call mom", str(date.today() + timedelta(1)))
    assert vault.tasks() == vault.tasks(user="bob") == []
    exported = cli_json("--vault", vault.root, "user", "export", "ann")["memories"]
    diet = next(memory for memory in exported if "vegetarian" in memory["text"])
    assert (diet["category"], diet["importance"]) == ("preference", 5)
    assert diet["date"] == str(date.today())

    assert cli("--vault", vault.root, "done", task["ref"], "--user", "ann").exit_code == 0
    assert cli("--vault", vault.root, "forget", diet["ref"], "--user", "ann").exit_code == 0
    assert vault.context("suggest something for dinner", user="ann") == ""


def test_mcp_tools_take_a_user(vault):
    def call(tool, **arguments):
        caller = Caller(str(vault.root))
        agent = AgentAccess(vault.opened.home, lambda _: vault.opened, caller)
        return run_tool(agent, tool, arguments)

    assert ".cogvec-users" in call("remember", text="Feed the quokka", kind="task", user="ann")
    for tool, arguments in (("recall", {"query": "quokka"}), ("context", {"text": "quokka"})):
        assert "Feed the quokka" in call(tool, **arguments, user="ann")
        assert "Feed" not in call(tool, **arguments, user="bob") + call(tool, **arguments)
    assert "Feed the quokka" in call("tasks", user="ann")
    with pytest.raises(CogvecError):
        call("forget", ref=vault.recall("shop hours")[0].ref, user="bob")
    assert "Forgot" in call("forget", ref=vault.tasks(user="ann")[0].ref, user="ann")


def test_every_path_in_a_users_hit_opens_from_the_shared_vault(vault):
    kept = vault.remember("Keeps a quokka called Zebedee in the garden shed", user="ann")
    shutil.copy(file := vault.root / kept.path, file.with_name("copy.md"))
    hit = vault.recall("quokka Zebedee", user="ann")[0]
    assert (vault.root / hit.copies[0].rpartition(":")[0]).is_file()


def test_an_epipen_stays_in_a_full_profile(vault):
    vault.remember("Carries an EpiPen at all times, in the left pocket of the coat", user="ann")
    for word in ("tea", "maps", "jazz", "trains"):
        vault.remember(f"Likes {word} {'very ' * 35}much", tag="profile", importance=5, user="ann")
    assert "EpiPen" in vault.context("thanks", user="ann")
