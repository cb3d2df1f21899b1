"""The hook and the confidence on prompts as people type them."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from cogvec import Vault
from cogvec.agent.view import AgentView
from cogvec.attention.usage import Usage
from cogvec.bootstrap.hosts import to_event
from cogvec.recall.hits import WEAK, is_weak

EXAMPLES = Path(__file__).parents[3] / "examples"
CHARGE, RUN = "how often do we retry a failed card charge?", "how do I run the app locally?"
BILLING = {
    "billing.md": "Failed card payments are retried three times, a day apart.\n",
    "setup.md": "# Local development\n\nRun `pnpm i`, then start the app with `pnpm dev`.\n",
}
PARTS = "pump valve rotor gasket bearing shaft filter nozzle piston flange".split()
TASKS = "Oiling Cleaning Replacing Aligning Inspecting Tightening".split()
MANUAL = "".join(
    f"## {task} the {part}\n\n{task} the {part} takes an hour. Switch the machine off first.\n\n"
    for task in TASKS
    for part in PARTS
)
RUNS = "Started running 5k in the park three times a week"
OTHERS = "Takes sertraline medication every morning", "The side door opens with a brass lever"


def cited(context):
    return [block[1:].partition(":")[0] for block in context.split("\n\n")[1:]]


def test_confidence_owes_nothing_to_the_rest_of_the_vault(write, tmp_path):
    def confidence(files, name):
        with Vault.open(write(files, tmp_path / name)) as vault:
            vault.index()
            return {hit.path: hit.confidence for hit in vault.recall(CHARGE)}["billing.md"]

    alone = confidence({"billing.md": BILLING["billing.md"]}, "alone")
    rival = {"retry.md": "We retry a failed card charge as often as three times.\n"}
    assert alone > 0.5
    assert confidence(BILLING | {"manual.md": MANUAL * 15}, "large") == pytest.approx(alone, 0.02)
    assert confidence(BILLING | rival, "rival") == pytest.approx(alone, 0.02)


def test_a_short_note_answers_beside_a_long_manual(agent):
    agent = agent(BILLING | {"manual.md": MANUAL * 15})
    assert "three times" in agent.ask(CHARGE, "a") and cited(agent.ask(CHARGE, "b")) == [
        "billing.md"
    ]
    assert cited(agent.ask(RUN, "c")) == ["setup.md"]


def test_an_exact_name_is_not_weak_and_a_stray_hit_is():
    with Vault.open(EXAMPLES / "vault") as vault:
        vault.index()
        assert not [name for name in ("Priya", "passport", "Daikin") if is_weak(vault.recall(name))]
        strays = [hit for hit in vault.recall("courtesy Clio") if "Clio" not in hit.text]
        assert strays and all(hit.confidence < WEAK for hit in strays)


def test_an_attached_vault_lends_no_confidence(agent, write, home, tmp_path):
    other = write({"sauna.md": "The sauna stove takes birch logs.\n"}, tmp_path / "other")
    (home / "config.toml").write_text(f"[[attach]]\nvault = '{other}'\n")
    agent = agent()
    for query, path in {
        "why did we drop redis?": "redis",
        "what does the sauna burn?": "sauna",
    }.items():
        first, *rest = Vault.open(agent.root).recall(query)
        assert first.path.endswith(f"{path}.md") and all(hit.confidence < WEAK for hit in rest)
        assert cited(agent.ask(query, query)) == [first.path]


def test_a_new_topic_in_one_vault_ends_the_old_one_in_another(agent, write, home, tmp_path):
    text = "To reach the staging wireguard VPN run wg-quick up staging.\n"
    other = write({"vpn.md": text}, tmp_path / "other")
    (home / "config.toml").write_text(f"[[attach]]\nvault = '{other}'\n")
    agent = agent()
    assert "wg-quick" in agent.ask("how do I reach the staging wireguard VPN?")
    (other / "vpn.md").write_text(text.replace("up staging", "up stage2"))
    assert not any("vpn" in path for path in cited(agent.ask("why did we drop redis?")))


def test_steering_gets_nothing_and_a_new_question_leaves_the_old_topic(agent):
    agent = agent()
    shutil.copytree(EXAMPLES / "project/vault", agent.root, dirs_exist_ok=True)
    assert agent.ask("let's start working our way through the PR feedback") == ""
    lines = (EXAMPLES / "project/queries.jsonl").read_text().splitlines()
    answered = []
    for query in map(json.loads, lines):
        if query["group"] == "topic-switch":
            *_, last = [
                agent.ask(text, query["id"]) for text in (*query["history"], query["query"])
            ]
            answered.append({"path": [*cited(last), ""][0]} in query["relevant"])
    assert len(answered) == 10 and sum(answered) >= 9


@pytest.mark.parametrize(
    "form",
    [
        "- 2026-12-0{n} [health]: {text}\n",
        "- {text}\n",
        "2026-12-0{n}: {text}\n\n",
        "## 2026-12-0{n}\n\n{text}\n\n",
        "| 2026-12-0{n} | {text} |\n",
    ],
)
def test_only_the_matching_entry_of_a_log_is_sent(agent, form):
    head = "| Date | Event |\n|---|---|\n" if form.startswith("|") else ""
    entries = (
        form.format(n=n, text=text) for n, text in enumerate((OTHERS[0], RUNS, OTHERS[1]), 1)
    )
    agent = agent({"observations.md": head + "".join(entries)})
    context = agent.ask("how often do I go running in the park?")
    assert RUNS in context
    block = Vault.open(agent.root).context("how often do I go running in the park?")
    assert RUNS in block
    context += block + agent.ask("how far do I jog?", "two")
    assert not [other for other in OTHERS if other in context]


def test_a_warm_note_is_one_line(agent):
    listed = {"keywords": {"buns.md": ["orin"]}, "co_activation": {"buns.md": ["ops/deploy.md"]}}
    context = agent({"keywords.json": json.dumps(listed)}).ask("orin")
    assert context.endswith("\n\n[ops/deploy.md:1-6 How releases reach production (not quoted)]")


def test_a_note_that_the_agent_has_is_not_sent(agent, write):
    agent, why = agent(), "why did we drop redis?"
    assert agent.ask(f"{why} See @redis.md.", "attached") == ""
    agent.send("tool", "read", tool_name="Read", file_path=str(agent.root / "redis.md"))
    assert agent.ask(why, "read") == ""
    agent.send("compacted", "read")
    assert "failover" in agent.ask(why, "read")


def test_use_raises_what_is_opened_and_sinks_what_is_passed_over(agent, home):
    agent = agent({"queue.md": "The failover of the job queue is handled in `worker_pool.py`.\n"})
    vague = "make the failover a bit less flaky"

    def scores(session, *files):
        for file in files:
            agent.send("tool", session, tool_name="Edit", file_path=f"/code/{file}")
        agent.ask(vague, session)
        return {"queue.md": 0, "redis.md": 0} | agent.scores(session)

    before = scores("before")
    assert scores("at the file", "worker_pool.py")["queue.md"] > before["queue.md"]
    agent.send("tool", "before", tool_name="Read", file_path=str(agent.root / "redis.md"))
    assert scores("after")["redis.md"] > before["redis.md"] + 0.1

    with closing(Usage(agent.home)) as usage:
        for cue in range(12):
            usage.add(str(agent.root), "queue.md", False, [cue], [])
        catalog = AgentView(agent.get_vault(agent.root)).catalog
        assert usage.log_odds(str(agent.root), catalog, [99], [])["queue.md"] < -2
        assert usage.log_odds(str(agent.root), catalog, range(12), []).get("queue.md", 0) == 0
    stored = b"".join(file.read_bytes() for file in home.glob("[ua]*.db*"))
    assert b"failover" not in stored and b"flaky" not in stored


def test_a_part_of_a_note_does_not_count_as_read(agent):
    agent, why = agent(), "why did we drop redis?"
    arguments = {"file_path": "redis.md", "limit": 1}
    given = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": arguments}
    event = to_event(given | {"cwd": str(agent.root)}, "claude")
    agent.send("tool", file_path=event["file_path"], is_partial=event["is_partial"])
    assert "failover" in agent.ask(why) and "failover" in agent.ask(f"{why} @redis.md#L1", "two")


@pytest.mark.parametrize(
    ("note", "prompt"),
    [
        (
            "Never:\n\n- Vacuum at noon\n- Truncate\n\nFine:\n\n- Restart pgbouncer\n- Reindex",
            "can I restart pgbouncer?",
        ),
        (
            "Find 502 errors:\n\n```sh\ncat access.log \\\n| grep 502 \\\n| sort\n```",
            "how do I grep the 502 errors?",
        ),
        (
            "Do these in order:\n\n- Bump the version\n- Publish to PyPI\n- Tag the commit",
            "how do I publish a new version to PyPI?",
        ),
    ],
)
def test_a_list_that_is_no_log_comes_whole(agent, note, prompt):
    agent = agent({"ops.md": note})
    quoted = "\n".join(f"> {line}".rstrip() for line in note.split("\n"))
    assert quoted in agent.ask(prompt) and quoted in Vault.open(agent.root).context(prompt)


@pytest.mark.parametrize(
    "hidden",
    [
        "We are driving a courtesy Clio. <!-- until:2020-08-21 -->",
        "- We are driving a courtesy Clio | inject: false",
        "## 2020-08-01\n\nWe are driving a courtesy Clio.",
    ],
)
def test_text_that_stands_alone_does_not_vouch_for_its_neighbours(agent, hidden):
    agent = agent({"home.md": f"# Home\n\nThe boiler is serviced in May.\n\n{hidden}\n"})
    prompt = "are we driving the courtesy Clio?"
    assert "boiler" not in agent.ask(prompt) + Vault.open(agent.root).context(prompt)


def test_another_script_needs_shared_words(agent):
    agent = agent({"ru.md": "Мы едем в Сочи в июле на две недели.\n", "zh.md": "周二部署服务。\n"})
    vault = Vault.open(agent.root)
    for prompt in ("Исправь ошибку в этой функции", "спасибо, продолжай", "修复这个函数的错误"):
        assert agent.ask(prompt, prompt) == vault.context(prompt) == ""
        assert is_weak(vault.recall(prompt))
    assert "Сочи" in agent.ask("когда мы едем в Сочи?")


def test_a_keyword_sends_a_log_whole_unless_the_prompt_picks_an_entry(agent):
    log = f"- 2026-12-01: {RUNS}\n- 2026-12-02: {OTHERS[0]}\n"
    listed = {"keywords": {"observations.md": ["mylog", "running"]}}
    agent = agent({"observations.md": log, "keywords.json": json.dumps(listed)})
    assert OTHERS[0] in agent.ask("show mylog")
    assert RUNS in (context := agent.ask("running", "two")) and OTHERS[0] not in context
