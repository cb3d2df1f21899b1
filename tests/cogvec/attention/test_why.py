"""Each note has one true cause in the history, and any note can be asked about."""

import json
import time
from dataclasses import asdict

import click
import pytest

from cogvec import CogvecError, Vault
from cogvec.agent.quotes import Quote
from cogvec.api.attention import explain
from cogvec.api.history import label_note, read_labels, read_turns
from cogvec.attention.events import Event, session_mark
from cogvec.bootstrap.misses import record_miss
from cogvec.workspace.vault import OpenVault
from cogvec_eval.cli.options import open_suite
from cogvec_eval.replay import replay

REDIS, ROLL_BACK = "why did we drop redis?", "how do I roll back a bad release?"


def latest(talk):
    return next(read_turns(talk.root))


def causes(talk):
    return {outcome.name: outcome.cause for outcome in latest(talk).outcomes}


def test_a_turn_records_what_was_sent_and_why_the_rest_was_not(agent):
    talk = agent({"hot-memory.md": "# Now\n\nThe audit is on Friday.\n"})
    context = talk.send("start")
    start = latest(talk)
    assert (start.event, start.characters) == ("start", len(context))
    assert [(o.name, o.sent, o.lines) for o in start.outcomes] == [
        ("hot-memory.md", "text", ["1-3"])
    ]

    talk.ask(ROLL_BACK, deadline=time.time() - 1)
    late = latest(talk)
    assert (late.cause, late.sent, late.characters) == ("late", [], 0)
    assert (late.outcomes[0].cause, late.outcomes[0].lines) == ("late", [])

    context = talk.ask(ROLL_BACK)
    sent = latest(talk).outcomes[0]
    assert (sent.name, sent.cause, sent.sent) == ("ops/deploy.md", "sent", "text")
    assert f"[ops/deploy.md:{sent.lines[0]}]" in context
    assert sent.characters == len(context) - context.index("\n\n")

    for prompt, cause in [(ROLL_BACK, "repeat"), ("how to roll back a release?", "already_sent")]:
        assert not talk.ask(prompt)
        assert causes(talk)["ops/deploy.md"] == cause
    talk.ask("thanks")
    assert (latest(talk).cause, causes(talk)) == ("small_talk", {})

    talk.send("tool", tool_name="Read", file_path=str(talk.root / "redis.md"))
    assert latest(talk).event == "prompt"  # a tool call that sends nothing is not kept
    talk.ask(REDIS)
    assert causes(talk)["redis.md"] == "read"


def test_budget_caps_pointers_and_links_are_told_apart(agent):
    notes = {f"k{n}.md": f"# Crate {n}\n\nShelf {n} holds part {n * 7}.\n" for n in range(9)}
    long = "# Orin\n\n" + "The board boots from the second slot unless it is told not to. " * 9
    listed = {name: ["crates"] for name in notes} | {"orin.md": ["orin"], "hub.md": ["hub"]}
    twins = dict.fromkeys(["a.md", "b.md"], f"# Same\n\n{long[8:200]}\n")
    listed |= {name: ["twins"] for name in twins}
    keywords = {"keywords": listed, "co_activation": {"hub.md": ["redis.md"]}}
    files = {"orin.md": long, "hub.md": "# Hub\n\nSee [[buns]].\n"}

    class Rules:
        def advise(self, turn):
            return [Quote("rule", "Rule", "Mind the gap.", "gap.md")] if turn.event.files else []

        def close(self):
            pass

    talk = agent(notes | twins | files | {"keywords.json": json.dumps(keywords)}, [Rules()])
    talk.ask("crates")
    assert sorted(causes(talk)[name] for name in notes) == ["cap"] + ["sent"] * 8
    talk.ask("hub", "two")
    assert causes(talk).items() >= {"redis.md": "warm", "buns.md": "link"}.items()
    talk.ask("twins", "two")
    assert sorted(causes(talk)[name] for name in twins) == ["copy", "sent"]
    talk.ask("the hub", "two")
    assert causes(talk)["redis.md"] == "pointer_sent"
    talk.send("tool", tool_name="Read", file_path="/src/a.py")
    assert [(o.name, o.kind, o.sent) for o in latest(talk).outcomes] == [("gap.md", "rule", "text")]

    (talk.root / ".cogvec.toml").write_text("[attention]\nbudget = 200\n")
    talk.vaults.clear()
    talk.ask("orin", "three")
    assert (causes(talk)["orin.md"], latest(talk).outcomes[0].sent) == ("cut", "pointer")
    talk.ask("crates", "three")
    assert "budget" in causes(talk).values()


@pytest.mark.parametrize("is_hook_first", [True, False])
def test_a_turn_that_the_hook_gave_up_on_is_kept_once(agent, is_hook_first):
    talk, deadline = agent(), time.time() - 1
    event = Event("prompt", "one", str(talk.root), vault=str(talk.root), deadline=deadline)
    if is_hook_first:
        record_miss(vars(event), "no_daemon")
        assert (latest(talk).turn, latest(talk).cause) == (0, "no_daemon")
    talk.ask(REDIS, deadline=deadline)
    record_miss(vars(event), "no_daemon")
    (turn,) = read_turns(talk.root)
    assert (turn.turn, turn.cause, causes(talk)["redis.md"]) == (1, "no_daemon", "no_daemon")


def test_a_vault_that_was_still_loading_marks_the_turn(agent):
    talk = agent()
    talk.is_watching = False
    assert not talk.ask(REDIS, deadline=time.time())
    assert latest(talk).cause == "loading"


def test_any_note_can_be_asked_about_and_none_is_quoted(agent):
    secret = "Redis was dropped after the quokka incident."
    talk = agent(
        {
            "private.md": f"---\ninject: false\n---\n# Quokka\n\n{secret}\n",
            "hr/pay.md": f"{secret}\n",
            "old.md": "---\nuntil: 2020-01-31\n---\nRedis runs on the blue host.\n",
            "log.md": f"- 2024-01-02: Tea is at four.\n- 2024-01-03: {secret} | inject: false\n",
            "plans.md": (
                "- 2020-01-02: The office wifi is called heron. | until: 2020-03-01\n"
                "- 2020-01-03: Lunch is at noon.\n"
            ),
            "wifi.md": "# Wifi\n\nThe office wifi is called egret.\n",
            "drafts/a.md": secret,
            "tmp.md": secret,
            "photo.png": secret,
            "CLAUDE.md": secret,
            ".cogvecignore": "drafts/\n",
            ".gitignore": "tmp.md\n",
            ".cogvec.toml": 'withhold = ["hr"]\n',
        }
    )
    opened = talk.get_vault(talk.root)

    def ask(note, prompt=REDIS):
        found = explain(opened, prompt, note, str(talk.root / "ops"))
        assert "quokka" not in json.dumps(asdict(found)).lower()
        return found

    for note, cause, words in [
        ("[[redis]]", "sent", "was sent"),
        ("private.md", "withheld", "`inject: false`"),
        ("hr/pay.md:1", "withhold", "`withhold`"),
        ("old", "expired", "until 2020-01-31"),
        ("drafts/a.md", "ignored", ".cogvecignore"),
        (str(talk.root / "tmp.md"), "ignored", ".gitignore"),
        ("../photo.png", "not_a_note", ".png"),
        ("CLAUDE.md", "preloaded", "host"),
        (__file__, "outside", "outside"),
    ]:
        found = ask(note)
        assert (found.outcome.cause, words in found.reason) == (cause, True), note
    weak = ask("deploy.md")
    assert ("too weak" in weak.reason, weak.outcome.score < 0.25) == (True, True)
    assert "keywords.json" in weak.remedy
    assert "`inject: false`: line 2." in ask("log.md").remarks[0]
    assert "line 1 held until 2020-03-01" in ask("plans", "what is the office wifi called?").reason
    assert ask("buns.md", "thanks").outcome.cause == "small_talk"
    with pytest.raises(CogvecError, match=r"Did you mean redis\.md"):
        ask("reddis.md")
    with pytest.raises(CogvecError) as mistyped:
        ask("privat.md")
    assert "private" not in str(mistyped.value)
    with pytest.raises(CogvecError, match=r"Did you mean private\.md"):
        explain(opened, REDIS, "privat.md", str(talk.root), for_agent=False)
    assert not list(read_turns(talk.root))


def test_each_rarer_cause_is_told_truly(agent, write, home, tmp_path):
    wifi, town = "what is the office wifi called?", "the Zorblax ferry timetable"
    ferry = [
        "The Zorblax ferry timetable has a sailing at dawn on weekdays.",
        "In winter the Zorblax ferry timetable drops all late boats.",
        "Bicycles ride free on any crossing in the Zorblax ferry timetable.",
        "Ask the harbour master for a printed Zorblax ferry timetable.",
    ]
    keywords = {"keywords": {"log.md": ["ledger"], "rules.md": []}, "pinned": ["rules.md"]}
    keywords["co_activation"] = {"buns.md": ["rules.md"]}
    entries = "".join(f"- 2024-01-{n:02}: Crate {n} {'went far ' * 30}\n" for n in range(1, 20))
    talk = agent(
        {
            "ended.md": "---\nstatus: superseded\n---\nTea is at four.\n",
            "later.md": "- 2024-01-02: Tea is at five. <!-- from:2999-01-01 -->\n",
            "doubt.md": "---\ninject: maybe\n---\nTea is at six.\n",
            "schemas/tea.md": "---\ntype: schema\ntrigger: brewing tea\nrule: Warm the pot.\n---\n",
            "chat/butler.md": "---\ntype: chat-profile\n---\nYou are a butler.\n",
            "binary.md": b"\0\1\2" * 99,
            ".trash/a.md": "Tea is gone.\n",
            "a/twin.md": "One.",
            "b/twin.md": "Two.",
            "c/twin.md": "---\ninject: false\n---\nThree.",
            "blank.md": "<!-- only a comment -->\n",
            "wifi.md": "---\nuntil: 2020-01-31\n---\nThe office wifi is called heron.\n",
            "log.md": entries,
            "rules.md": "# House rules\n\nShoes stay outside.\n\n## Guests\n\nThey leave by ten.\n",
            "keywords.json": json.dumps(keywords),
        }
        | {f"ferry{n}.md": text for n, text in enumerate(ferry)}
    )
    other = write({"work/a.md": "Desks are shared.", "pay/b.md": "Pay is late."}, tmp_path / "o")
    (home / "config.toml").write_text(f"[[attach]]\nvault = '{other}'\ndomains = ['work']\n")
    (talk.root / "dead.md").symlink_to("nowhere.md")
    opened = talk.get_vault(talk.root)
    with pytest.raises(CogvecError, match=r"Several notes .* a/twin\.md, b/twin\.md\.$"):
        explain(opened, REDIS, "twin", str(talk.root))
    for prompt, note, cause, words in [
        (REDIS, "ended.md", "superseded", "line 4"),
        (REDIS, "later.md", "upcoming", "from 2999-01-01"),
        (REDIS, "doubt.md", "in_doubt", "line 2"),
        (REDIS, str(other / "pay/b.md"), "unshared", "other domains"),
        (REDIS, "schemas/tea.md", "schema", "did not fire"),
        (REDIS, "chat/butler.md", "profile", "chat profile"),
        (REDIS, "binary.md", "unreadable", "binary"),
        (REDIS, "dead.md", "unreadable", "leads nowhere"),
        (REDIS, ".trash/a.md", "hidden", "hidden"),
        (REDIS, "blank.md", "empty", "no text"),
        (REDIS, "rules.md", "pinned", "outline"),
        (wifi, "wifi.md", "only_match", "expired"),
        ("the ledger", "log.md", "no_passage", "pointer"),
    ]:
        found = explain(opened, prompt, note, str(talk.root))
        assert (found.outcome.cause, words in found.reason) == (cause, True), note

    for session, prompt, limit in [("a", town, 2), ("b", f"what is in {town}?", 3)]:
        talk.ask(prompt, session)
        capped = [each.detail for each in latest(talk).outcomes if each.cause == "cap"]
        assert capped == [f"{limit} matching notes"] * (len(ferry) - limit)
    talk.ask("how long do the cardamom buns bake?", "a")
    assert causes(talk)["rules.md"] == "outline_sent"

    talk.is_watching = False
    write({"redis.md": "# Redis\n\nIt is back.\n"})
    assert "failover" not in talk.ask(REDIS, "c")
    assert causes(talk)["redis.md"] == "changed"

    name = f"2024-01-02-{session_mark('d')}-001.md"
    past = OpenVault(write({name: "We dropped Redis to save rent."}, home / "past"), talk.home)
    for session, cause in [("d", "own_session"), ("e", "sent")]:
        assert explain(past, REDIS, name, str(past.root), session).outcome.cause == cause


def test_a_file_that_is_skipped_for_its_content_is_not_called_hidden(agent):
    talk = agent(
        {
            "link-index.md": "<!-- Auto-generated. Do not edit. -->\n# Links\n\nRedis: none.\n",
            "run.txt": "".join(f"2024-01-02 10:00:{n:02} INFO redis is up\n" for n in range(60)),
            ".trash/a.md": "Redis is gone.\n",
        }
    )
    for note, cause, detail in [
        ("link-index.md", "not_a_note", "generated"),
        ("run.txt", "not_a_note", "log"),
        (".trash/a.md", "hidden", ""),
    ]:
        found = explain(talk.get_vault(talk.root), REDIS, note, str(talk.root)).outcome
        assert (found.cause, found.detail) == (cause, detail)


def test_an_unclosed_comment_is_not_blamed_on_a_mark(agent):
    talk = agent({"tea.md": "Tea is at four.\n\n# Cake\n\nCake is at five. %% not for Bo\n"})
    found = explain(talk.get_vault(talk.root), REDIS, "tea.md", str(talk.root))
    assert "an unclosed comment: line 5." in found.remarks[0]


def test_a_noise_label_holds_back_an_expired_only_match(agent):
    talk = agent({"wifi.md": "---\nuntil: 2020-01-31\n---\nThe office wifi is called heron.\n"})
    prompt = "what is the office wifi called?"
    assert "heron" in talk.ask(prompt)
    label_note(talk.get_vault(talk.root), latest(talk).time, "wifi.md", "noise")
    assert "heron" not in talk.ask(prompt, "two")
    assert causes(talk)["wifi.md"] == "noise"


def test_labels_teach_the_hook_and_are_scored_by_eval(agent, monkeypatch):
    talk, vague = agent(), "the workers keep losing queued jobs in staging"

    def label(name, verdict):
        label_note(talk.get_vault(talk.root), latest(talk).time, name, verdict)

    assert "failover" not in talk.ask(vague)
    label("redis.md", "helpful")
    assert "failover" in talk.ask(vague, "two")
    talk.ask(ROLL_BACK, "two")
    label("ops/deploy.md", "noise")
    assert "deploy.md" not in talk.ask(ROLL_BACK, "three")
    assert causes(talk)["ops/deploy.md"] == "noise"
    assert "deploy.md" in talk.ask("what does pw rollback dispatch do?", "three")
    with pytest.raises(CogvecError, match="no note of this turn"):
        label("nowhere.md", "noise")

    monkeypatch.setenv("COGVEC_VAULT", str(talk.root))
    monkeypatch.chdir(talk.root)
    with click.Context(click.Command("run")), open_suite(None, None, None) as suite:
        assert [query.files for query in suite.queries] == [["redis.md"]]
        assert replay(suite, suite.silent)["cogvec"].intruded == ["page:roll back bad release"]

    with Vault.open(talk.root) as vault:
        vault.forget(vault.remember("The staging workers run on the blue host.").ref)
    assert read_labels(talk.root)[0].prompt_keywords == ["keep", "losing", "queued", "jobs"]
