"""The Attention view gives true causes, answers questions, takes labels and keeps up."""

import re
import sqlite3
import time
from contextlib import closing

import pytest
from page_rig import go_to, press
from playwright.sync_api import expect

from cogvec.api.wiring import make_router
from cogvec.attention.events import Event
from cogvec.attention.history import History, TurnRecord
from cogvec.bootstrap.misses import record_miss
from cogvec.workspace.vault import OpenVault

REDIS, ROLL_BACK = "why did we drop redis?", "how do I roll back a bad release?"


@pytest.fixture
def say(served):
    """Sends an event as the hook would. What it adds to the history is gone after the test."""
    opened = OpenVault(served.root, served.home)
    place = {"cwd": str(served.root), "vault": str(served.root)}

    def get_vault(root):
        vault = opened if root == served.root else opened.get_vault(root)
        vault.refresh("briefly")
        return vault

    def send(prompt="", name="prompt", session="two", **fields):
        event = Event(
            name, f"{session} {id(opened)}", instance=session, prompt=prompt, **place, **fields
        )
        return router.respond(event).context, event

    with closing(make_router(served.home, get_vault)) as router:
        yield send
    opened.close()
    with closing(sqlite3.connect(served.home.folder / "history.db")) as database, database:
        database.execute("DELETE FROM turns WHERE session_id != 'one'")
        database.execute("DELETE FROM labels")


def item(page, group, text):
    return (
        page.get_by_role("list", name=group, exact=True)
        .get_by_role("listitem")
        .filter(has_text=text)
    )


def test_each_turn_gives_its_true_cause(page, served, say, edit):
    edit({"hot-memory.md": "# Now\n\nThe audit is on Friday.\n"})
    say(name="start")
    _, event = say(ROLL_BACK, deadline=time.time() - 1)
    say(ROLL_BACK)
    say(ROLL_BACK)
    say("how to roll back a release that is bad?")
    record_miss(vars(event) | {"deadline": time.time()}, "no_daemon", str(served.home.folder))
    go_to(page, "Attention")
    turn = page.locator(".turn")
    expect(turn).to_contain_text("No daemon was running")
    expect(page.locator("th.missed")).to_have_count(2)
    for cause in ["already has these lines", "is a repeat"]:
        press(page, "ArrowLeft")
        expect(item(page, "Not sent", "ops/deploy.md").first).to_contain_text(cause)
    press(page, "ArrowLeft")
    expect(item(page, "Sent", "ops/deploy.md:1-3")).to_contain_text(re.compile(r"\d+ characters"))
    press(page, "ArrowLeft")
    expect(item(page, "Not sent", "ops/deploy.md").first).to_contain_text("deadline")
    press(page, "ArrowLeft")
    expect(turn).to_contain_text("Session start")
    item(page, "Sent", "hot-memory.md:1-3").get_by_role("button").click()
    expect(page.get_by_role("dialog", name="Note")).to_contain_text("The audit is on Friday")


def test_older_turns_get_no_invented_score_or_cause(page, served, say):
    notes, sent = ["ops/deploy.md", "ops/pager.md"], [{"name": "ops/deploy.md", "why": "matches"}]
    known = {"activated": notes, "hot": notes[:1], "warm": notes[1:], "characters": 90}
    scored = {"scores": {"ops/deploy.md": 0.91, "ops/pager.md": 0.4}, "sent": sent}
    with closing(History(served.home)) as history:
        released = TurnRecord(
            1, time.time(), "released", "r", "", str(served.root), **known, **scored
        )
        history.add([released, TurnRecord(1, time.time(), "imported", **known)], 1)
    go_to(page, "Attention")
    expect(page.locator(".turn")).to_contain_text("was imported")
    expect(page.locator(".heatmap td").first).to_have_attribute("aria-label", "hot")
    expect(page.locator(".turn .figure")).to_have_count(0)
    assert not re.search(r"0\.\d", page.locator(".heatmap").inner_text())
    page.get_by_role("option").filter(has_text="released").click()
    expect(page.locator(".turn")).to_contain_text("recorded no causes")
    expect(item(page, "Not sent", "pager")).to_have_text("ops/pager.md0.40")


def test_any_note_is_explained_and_a_click_labels_it(page, say, edit):
    edit({"private.md": "---\ninject: false\n---\nRedis lost the <b>payroll</b>.\n"})
    vague = "the workers keep losing queued jobs in staging"
    assert "failover" not in say(vague)[0]
    go_to(page, "Attention")
    helpful = item(page, "Near misses", "redis.md").get_by_role("button", name="Helpful")
    helpful.click()
    expect(helpful).to_have_attribute("aria-pressed", "true")
    page.reload()
    expect(helpful).to_have_attribute("aria-pressed", "true")
    assert "failover" in say(vague, session="three")[0]

    answer = page.locator(".answer")
    for prompt, note, words in [
        (None, "redis", "Turn 1, as recorded"),
        (REDIS, "private.md", "withheld from agents by inject: false"),
        (REDIS, "bread/0.md", "too weak"),
        (REDIS, "<b>x</b>", "There is no note '<b>x</b>'"),
    ]:
        if prompt:
            page.get_by_role("textbox", name="Prompt").fill(prompt)
        page.get_by_role("textbox", name="Note").fill(note)
        press(page, "Enter")
        expect(answer).to_contain_text(words)

    noise = item(page, "Near misses", "redis.md").get_by_role("button", name="Noise")
    noise.dblclick()
    expect(noise).to_have_attribute("aria-pressed", "true")
    noise.click()
    expect(page.locator("[aria-pressed=true]")).to_have_count(0)
    assert "failover" not in say(vague, session="four")[0]


def test_new_turns_and_conversations_come_by_themselves(page, say):
    for _ in range(70):
        say("thanks")
    go_to(page, "Attention")
    turn, last = page.locator(".turn"), page.locator(".heatmap thead th").last
    expect(turn).to_contain_text("Turn 70")
    expect(last).to_be_in_viewport(ratio=1)
    say(REDIS)
    expect(turn).to_contain_text("Turn 71")
    expect(last).to_be_in_viewport(ratio=1)

    press(page, "ArrowLeft")
    page.get_by_role("textbox", name="Note").fill("half typed")
    say(ROLL_BACK)
    say(REDIS, session="newcomer")
    expect(page.locator("aside li").first).to_contain_text("newcomer")
    expect(last).to_contain_text("72")
    expect(turn).to_contain_text("Turn 70")  # one that was chosen stays
    expect(page.get_by_role("textbox", name="Note")).to_have_value("half typed")
    expect(page.get_by_role("textbox", name="Note")).to_be_focused()


def test_a_label_is_shown_and_taken_back_on_any_turn_that_it_holds_for(page, say):
    say(REDIS)
    go_to(page, "Attention")
    (noise := item(page, "Sent", "redis.md").get_by_role("button", name="Noise")).click()
    expect(noise).to_have_attribute("aria-pressed", "true")
    assert "failover" not in say(REDIS, session="three")[0]
    page.get_by_role("option").filter(has_text="three").click()
    noise = item(page, "Not sent", "redis.md").first.get_by_role("button", name="Noise")
    expect(noise).to_have_attribute("aria-pressed", "true")
    noise.click()
    expect(noise).to_have_attribute("aria-pressed", "false")
    assert "failover" in say(REDIS, session="four")[0]


def test_a_sessions_opening_is_explained_and_its_old_lines_are_not_marked(page, say, edit):
    edit({"hot-memory.md": "# Now\n\nThe audit is on Friday.\n"})
    say(name="start")
    edit({"hot-memory.md": "# Now\n\nBuy sandwiches.\n\nThe audit is on Friday.\n"})
    go_to(page, "Attention")
    expect(page.locator(".turn")).to_contain_text("Session start")
    for prompt, note, words in [
        ("", "hot-memory", "Session start, as recorded"),
        ("", "redis", "has no record of that note"),
        (REDIS, "hot-memory", "every session opens with its text"),
    ]:
        page.get_by_role("textbox", name="Prompt").fill(prompt)
        page.get_by_role("textbox", name="Note").fill(note)
        press(page, "Enter")
        expect(page.locator(".answer")).to_contain_text(words)
    item(page, "Sent", "hot-memory.md:1-3").get_by_role("button").click()
    expect(page.get_by_role("dialog", name="Note")).to_contain_text("changed since that turn")
    expect(page.locator(".cited")).to_have_count(0)
