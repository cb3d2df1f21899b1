"""Updates, expiry, copies, relative dates and operators, in every way to ask."""

from datetime import date, timedelta
from itertools import product

import pytest
from testkit import write_files

from cogvec import Vault
from cogvec.api.agent import AgentAccess
from cogvec.api.attention import dry_run
from cogvec.api.requests import Caller
from cogvec.mcp.tools import run_tool

TODAY = date.today()
VPN = "# VPN setup\n\nTo connect to the VPN, install the client and sign in with your work account."
FILES = {
    "observations.md": "- 2025-02-10: We deploy billing on Tuesdays only.\n"
    "- 2025-02-11: The staging database runs on MySQL 5.7\n"
    "- 2025-02-12: Decided: money is stored as integer cents, never floats.\n"
    "- 2025-06-01: Deploys moved to Thursdays.\n"
    "- 2025-11-20: Moved staging over to Postgres 16\n"
    "- 2025-11-21: Spent an hour on a rounding bug in the money helper.\n",
    "decisions.md": "- 2025-03-01: Passwords must be at least 12 characters.\n"
    "- 2025-03-02: Oleg maintains the Helm charts.\n",
    "journal/2025-07-01.md": "Read the NIST guidance on password length.",
    "journal/2025-07-02.md": "- Long walk.\n- Charts are Mina's responsibility from today.",
    "car.md": "- The car is at the body shop; we drive a courtesy Clio. <!-- until:2020-08-21 -->\n"
    "- We rent a zqvan camper for the summer. <!-- until:2020-08-21 --> | inject: false\n",
    "VPN setup.md": VPN,
    "VPN setup 2.md": VPN,
    "VPN setup (conflicted copy 2026-11-02).md": VPN,
    "VPN setup zq.md": f"---\ninject: false\n---\n{VPN}",
    "network.md": "# Network\n\nThe VPN will not connect from the guest wifi; use port 443 there.",
    "ports/a.md": "# Ports\n\nThe metrics exporter of the edge gateway listens on port 9100.",
    "ports/b.md": "# Ports\n\nThe metrics exporter of the edge gateway listens on port 9200.",
    "go.md": "# Go\n\nRun the suite with -race before a release.",
    "runbook.md": "# Stuck queue\n\nWhen the export queue is stuck, drain it with `qctl drain`.",
    f"journal/{TODAY - timedelta(1)}.md": "Rewrote the thumbnail cache.",
    f"journal/{TODAY - timedelta(3)}.md": "Worked on search ranking.",
    f"journal/{TODAY - timedelta(26)}.md": "Worked on the login page; yesterday was slow.",
} | {
    f"standup/2024-01-{day:02}.md": f"# Standup\n\n{who} looked at the stuck export queue again. "
    f"Next: {task}. No blockers."
    for day, (who, task) in enumerate(
        product(("Ana", "Bo", "Cy", "Dee"), ("review tickets", "update charts", "write tests")), 1
    )
}
DOORS = {
    "recall": lambda vault, query: "\n".join(map(repr, vault.recall(query, 3))),
    "context": lambda vault, query: vault.context(query),
    "hook": lambda vault, query: dry_run(vault.opened, query, str(vault.root)).context,
    "mcp": lambda vault, query: run_tool(
        AgentAccess(vault.opened.home, lambda _: vault.opened, Caller(*[str(vault.root)] * 2)),
        "recall",
        {"query": query, "k": 3},
    ),
}


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    root = write_files(FILES, tmp_path_factory.mktemp("vault"))
    with Vault.init(root, home=tmp_path_factory.mktemp("home")) as opened:
        opened.index()
        yield opened


@pytest.fixture(params=DOORS)
def ask(request, vault):
    def answer(query):
        text = DOORS[request.param](vault, query)
        assert request.param == "recall" or "zq" not in text
        return text

    return answer


@pytest.mark.parametrize(
    ("query", "later", "earlier"),
    [
        ("when do we deploy billing?", "2025-06-01: Deploys moved", "2025-02-10: We deploy"),
        ("which database does staging run on now?", "Postgres 16", "MySQL 5.7"),
        ("who maintains the Helm charts?", "Mina", "Oleg"),
    ],
)
def test_an_update_leads_what_it_outdates(ask, query, later, earlier):
    answer = ask(query)
    assert answer.index(later) < answer.index(earlier)


def test_a_decision_beats_a_later_remark(ask):
    assert "rounding" not in ask("how is money stored?").partition("integer cents")[0]
    assert "integer cents" in ask("how is money stored?")


def test_a_remark_in_the_words_of_the_query_goes_below_the_rule(ask):
    before, found, _ = ask("what is the minimum password length?").partition("12 characters")
    assert found and "NIST" not in before


def test_a_remark_leads_when_it_is_asked_for(vault):
    for query in ("what did I read on password length?", "NIST guidance on passwords"):
        assert "NIST" in vault.recall(query)[0].text


def test_an_only_match_that_has_expired_leads_and_says_so(ask):
    answer = ask("courtesy Clio")
    assert "Clio" in answer and "expired" in answer and "2020-08-21" in answer
    ask("do we rent a camper for the summer?")


def test_copies_take_one_place(ask):
    answer = ask("how do I connect to the VPN?")
    assert answer.count("install the client") == 1
    assert answer.index("VPN setup.md") < answer.index("VPN setup 2.md")


def test_a_series_does_not_crowd_out_the_answer(ask):
    answer = ask("what do I do when the export queue is stuck?")
    assert "qctl drain" in answer and answer.count("No blockers") <= 1


def test_what_is_said_every_day_gives_way_to_a_runbook_in_other_words(write):
    people, tasks = ("Ana", "Bo", "Cy"), ("the login page", "flaky tests", "the CSV export")
    files = {
        f"standup/2024-01-{day:02}.md": f"- {who}: had to restart the payment worker again, "
        f"queue was stuck\n- {other}: working on {task}"
        for day, (who, other, task) in enumerate(product(people, people, tasks), 1)
    }
    files["consumer.md"] = (
        "# Payments consumer runbook\n\nIf jobs pile up, drain the consumer with `payctl drain`, "
        "then bounce it with `systemctl restart pay-consumer`."
    )
    query = "how do I restart the payment worker when the queue is stuck?"
    with Vault.init(write(files)) as vault:
        vault.index()
        assert [len(hit.copies) for hit in vault.recall(query)] == [0, 26]
        assert "payctl drain" in DOORS["hook"](vault, query)
        assert vault.recall("who worked on flaky tests?")[0].copies


def test_another_value_makes_no_copy(vault):
    assert {hit.path for hit in vault.recall("metrics exporter", 2)} == {"ports/a.md", "ports/b.md"}


@pytest.mark.parametrize(
    ("query", "text"),
    [("what did I work on yesterday?", "thumbnail"), ("what did I do three days ago?", "ranking")],
)
def test_a_relative_date_picks_its_day(ask, query, text):
    before, found, _ = ask(query).partition(text)
    assert found and "login" not in before


def test_operators_narrow_a_recall(vault):
    def paths(query):
        return [hit.path for hit in vault.recall(query, 30)]

    assert paths('VPN "Guest WiFi"') == ["network.md"]
    assert vault.recall('"wifi guest"').notices
    assert "network.md" not in paths("connect VPN -wifi") + paths('VPN -"guest wifi"')
    assert paths("connect VPN -client")[0] == "network.md"
    assert paths("the suite with -race")[0] == "go.md"
    for command in ("VPN --wifi", "find . -wifi VPN", "VPN `x -wifi`", "VPN guest-wifi"):
        assert "network.md" in paths(command)


def test_remember_offers_the_earlier_entry_and_links(vault):
    kept = vault.remember("Staging is on Postgres 17 now, see the runbook and [[network]]")
    assert "Postgres 16" in kept.similar[0].text
    assert kept.links == ["runbook.md"]


def test_remember_offers_no_entry_on_another_subject(write):
    old = "- 2025-04-28: The suite goes red when it runs across midnight.\n"
    with Vault.init(write({"observations.md": old})) as vault:
        assert vault.remember("Staging resets every Sunday night").similar == []


def test_an_event_updates_nothing_since_its_date_is_not_when_it_was_written(write):
    files = {
        "facts.md": "- home address: Rua do Bonfim 212, Porto | from:2025-01-01 | until:2025-08-31",
        "events.md": "- house-move | 2025-08-25..2025-08-31 | Moved from Bonfim to the flat in Foz",
    }
    with Vault.init(write(files)) as vault:
        first = vault.recall("home address", as_of="2025-06-01")[0]
    assert (first.path, first.updated_by) == ("facts.md", None)


def test_notes_that_share_one_paragraph_are_no_copies_of_each_other(write):
    shared = "To connect to the VPN, install the client and sign in with your work account."
    files = {
        "a/start.md": f"## Access\n\n{shared}\n\n## Laptop\n\nOrder one from the office manager.",
        "b/start.md": f"## Access\n\n{shared}\n\n## Travel\n\nKeep every receipt for the claim.",
    }
    with Vault.init(write(files)) as vault:
        assert vault.recall("connect to the VPN")[0].copies
        assert vault.recall("connect to the VPN", level=1)[0].copies
        assert [hit.copies for hit in vault.recall("connect to the VPN", level=0)] == [[], []]


@pytest.mark.parametrize(
    "one, other, is_copy",
    [("enabled", "disabled", False), ("on", "off", False), ("enabled", "always enabled", True)],
)
def test_a_near_copy_may_add_a_word_but_not_replace_one(write, one, other, is_copy):
    text = "The reporting database has certificate verification {} for all app server connections."
    with Vault.init(write({"a.md": text.format(one), "b.md": text.format(other)})) as vault:
        assert bool(vault.recall("certificate verification")[0].copies) == is_copy


@pytest.mark.parametrize(
    "query, paths",
    [
        ('written -"C#"', "c.md cpp.md"),
        ("written -C++", "c.md cs.md"),
        ('"C++"', "cpp.md"),
        ('"see the run book first"', "c.md"),
        ('"cafe resume"', "cs.md"),
    ],
)
def test_operators_go_by_the_words_that_a_reader_sees(write, query, paths):
    files = {
        "c.md": "The driver is written in C, so see [the run book](ops/a.md) first.",
        "cpp.md": "The renderer is written in C++ by another team.",
        "cs.md": "The Café résumé app is written in C#.",
    }
    with Vault.init(write(files)) as vault:
        assert sorted(hit.path for hit in vault.recall(query)) == paths.split()
