import copy
import re
import subprocess
from contextlib import closing

import pytest

from cogvec import Vault
from cogvec.agent.view import ScopedVault
from cogvec.attention.events import Event, Turn
from cogvec.attention.router import Router
from cogvec.schemas.advisor import SchemaAdvisor, advise, close_session, prime, staged_paths
from cogvec.schemas.commands import Change, create, refine
from cogvec.schemas.file import new_summary
from cogvec.schemas.firing import Cue, fire, member_rows
from cogvec.schemas.fit import build_profile, fits, topics_of
from cogvec.schemas.schema_set import SchemaSet
from cogvec.workspace.project import Project
from cogvec_models import load_embedder

PROMPT = "write a migration that adds a column to the big orders table"


def is_due_for(prompt, name, summary):
    model = load_embedder()
    return fits(model, prompt, [build_profile(model, name, summary)])[0] >= 0


@pytest.fixture
def file(opened):
    members, rule = ["work/observations.md:2"], "backfill in batches"
    change = Change("a migration alters a large table", rule, None, members, ["db/"], ["ddl"])
    return opened.root / create(opened, "locks", change).path


def test_a_rule_comes_first_and_once_on_meaning_path_or_tag(opened, file, tmp_path):
    with closing(Router(opened.home, lambda _: opened, [SchemaAdvisor(opened.home)])) as router:

        def tell(session, name="prompt", **more):
            event = Event(name, session, str(tmp_path), vault=str(opened.root), **more)
            return router.respond(event).context

        assert "backfill in batches" in tell("a", prompt=PROMPT).split("\n\n")[1]
        assert "in batches" not in tell("a", prompt=f"now {PROMPT}, and db/1.sql")
        assert "in batches" not in tell("b", prompt="book a table for dinner")
        assert "in batches" in tell("b", "tool", file_path=str(tmp_path / "db/1.sql"))
        assert "in batches" in tell("c", prompt="look at @db/2.sql:14.")
        assert "in batches" in tell("d", prompt="a question on #ddl")
    assert close_session(opened, "a").schema_value.guided_retrievals == 1
    assert close_session(opened, "e").schema_value.guided_retrievals == 0


def test_the_hook_sends_only_what_the_file_now_says_and_allows(opened, file, tmp_path):
    def sent(*domains):
        turn = Turn(Event("prompt", "a", str(tmp_path)), [ScopedVault(opened, domains)], [PROMPT])
        return [block.text.partition(": ")[2] for block in SchemaAdvisor(opened.home).advise(turn)]

    assert (sent(), sent("work")) == (["backfill in batches"], [])
    file.write_text(
        file.read_text().replace("batches", "steps").replace("format: 1", "domain: work")
    )
    assert sent("work") == ["backfill in steps"]
    file.write_text(file.read_text().replace("domain: work", "inject: false"))
    assert sent() == []


def test_members_are_lifted_when_their_schema_fires(opened, file):
    (row,) = member_rows(opened, PROMPT)
    with opened.read() as index:
        assert "shipments" in index.catalog.value("text", row)
    assert not len(member_rows(opened, "what is the capital of Peru?"))


def test_members_lend_their_anchors_to_staged_files(opened, file, write, tmp_path):
    write({"pool.md": "The leak was in `src/pool.py`.\n"})
    project = write({"db/1.sql": "", "src/pool.py": "", "api.py": "", "x.py": ""}, tmp_path / "app")
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=project, check=True)
    members = ["locks", "pool", "api.py"]
    create(opened, "storage", Change("touching storage", "ask", members=members), Project(project))
    below = Project(project / "src")
    rules = advise(opened, below, staged_paths(below)).schemas
    assert {rule.name: [match.path for match in rule.matched_by] for rule in rules} == {
        "storage": ["api.py", "db/1.sql", "src/pool.py"],
        "locks": ["db/1.sql"],
    }


def test_a_briefing_opens_with_rules_and_keeps_its_budget(opened, file, write, tmp_path):
    write({"hot-memory.md": "The launch is in May.\n"})
    whole = prime(opened, Project(tmp_path), tags=["DDL"]).text
    assert whole.index("in batches") < whole.index("shipments") < whole.index("launch")
    short = prime(opened, Project(tmp_path), budget=len(whole.split("\n\n[")[0]) + 200).text
    assert "in batches" in short
    assert len(prime(opened, Project(tmp_path), tags=["ddl"], budget=len(whole) - 1).text) < len(
        whole
    )
    assert prime(opened, Project(tmp_path), paths=["docs/a.txt"]).schemas == []


@pytest.mark.parametrize(
    ("prompt", "is_due"),
    [
        ("alter the users table", True),
        ("I need a migration for the new status column", True),
        ("book a table for dinner", False),
        ("when do swallows start their migration?", False),
        ("rename this variable", False),
        ("?", False),
    ],
)
def test_a_lone_schema_fires_on_plain_cases(prompt, is_due):
    summary = new_summary("a migration alters a large table", "backfill in batches")
    assert is_due_for(prompt, "locks", summary) == is_due


@pytest.mark.parametrize(
    ("prompt", "is_due"),
    [
        ("add a nullable phone field to the customers table", True),
        ("make the table on the dashboard sortable", False),
        ("what is my phone number?", False),
    ],
)
def test_a_bare_trigger_fires_on_other_words(prompt, is_due):
    summary = new_summary("changing a database table or column", "write a reversible migration")
    assert is_due_for(prompt, "db", summary) == is_due


def test_a_model_without_token_vectors_matches_words_by_their_stems():
    model = copy.copy(load_embedder())
    model.lexicon = None
    summary = new_summary("a migration alters a large table", "backfill in batches")
    profiles = [build_profile(model, "locks", summary)]
    prompts = PROMPT, "book a table for dinner", "?"
    assert [fits(model, prompt, profiles)[0] >= 0 for prompt in prompts] == [True, False, False]


def test_a_phrase_hides_the_words_within_it():
    topics = topics_of(load_embedder())
    (logging,) = (n for n, text in enumerate(topics.texts) if text.startswith("logging "))
    assert topics.mentions("log the scale")[logging] > 0
    assert topics.mentions("use a log scale")[logging] == 0


def fired(opened, prompt):
    opened.refresh("briefly")
    schema_set = SchemaSet(opened)
    firings = fire(schema_set, opened.embedder, schema_set.active(), Cue([prompt]))
    return [firing.document.name for firing in firings]


def test_an_example_fires_its_schema_however_short_and_so_does_a_prompt_like_it(opened):
    create(opened, "balance", Change("changing the tables in data/", "rerun the simulation"))
    prompts = ["nerf it", "the fire sword deals too much damage, weaken it a little"]
    assert [fired(opened, prompt) for prompt in prompts] == [[], []]
    refine(opened, "balance", Change(examples=["nerf it", "lower the damage of the ice sword"]))
    assert [fired(opened, prompt) for prompt in prompts] == [["balance"], ["balance"]]
    assert fired(opened, "rename this variable") == []


HERON = "The Heron label printer jams when thermal paper rolls are loaded upside down."
ABOUT_HERON = "the Heron label printer jams on the new thermal paper rolls"


@pytest.mark.parametrize(
    "hidden",
    [
        f"---\ninject: false\n---\n{HERON}\n",
        f"---\nuntil: 2020-01-01\n---\n{HERON}\n",
        f"See below.\n<!-- {HERON} -->\n",
        f"See below. ~~{HERON}~~\n",
    ],
)
def test_a_member_vouches_only_while_an_agent_may_read_it(opened, write, hidden):
    write({"heron.md": HERON})
    create(opened, "depot", Change("working for the depot team", "ask Ines first"))
    assert fired(opened, ABOUT_HERON) == []
    refine(opened, "depot", Change(members=["heron.md"]))
    assert fired(opened, ABOUT_HERON) == ["depot"]
    write({"heron.md": hidden})
    assert fired(opened, ABOUT_HERON) == []
    write({"heron.md": HERON})
    assert fired(opened, ABOUT_HERON) == ["depot"]


def test_a_member_of_another_domain_does_not_vouch_for_a_rule_that_has_one(opened, write):
    write({"home/heron.md": HERON})
    change = Change("working for the depot team", "ask Ines first", members=["home/heron.md"])
    file = opened.root / create(opened, "depot", change).path
    for domain, expected in (("home", ["depot"]), ("work", [])):
        file.write_text(re.sub("(format|domain): .*", f"domain: {domain}", file.read_text()))
        assert fired(opened, ABOUT_HERON) == expected


def test_profiles_outlast_the_process_and_not_a_forgotten_member(write, monkeypatch):
    entry = "- 2026-03-01: The quokka migration in db/orders.sql locked the table.\n"
    rule = "Fires when writing a database migration: backfill in batches.\n"
    entry += "- 2026-03-02: The wombat table is private. <!-- inject: false -->\n"
    root = write({"log.md": entry, "schemas/locks.md": f"{rule}\n## Members\n\n- [[log]]\n"})
    with Vault.open(root) as vault:
        vault.index()
        first = vault.recall("writing a database migration", path="log.md")
        file = vault.opened.folder / "snapshots/schemas.pickle"
    assert first[0].signals["schema"] > 0 and b"quokka" in file.read_bytes()
    assert b"wombat" not in file.read_bytes()
    with monkeypatch.context() as patch, Vault.open(root) as vault:
        patch.delattr("cogvec.schemas.firing.build_profile")
        assert vault.recall("a change to db/orders.sql", path="log.md")[0].signals["schema"] > 0
        assert vault.recall("writing a database migration", path="log.md") == first
    file.write_bytes(file.read_bytes()[:-9])
    with Vault.open(root) as vault:
        assert vault.recall("writing a database migration", path="log.md") == first
        vault.forget(first[0].ref)
        vault.recall("writing a database migration")
    assert not (file.exists() and b"quokka" in file.read_bytes())


def test_a_profile_that_lacks_a_member_is_kept_until_that_is_back(write, monkeypatch):
    rule = "Fires when writing a database migration: backfill in batches.\n"
    root = write({"schemas/locks.md": f"{rule}\n## Members\n\n- [[log]]\n"})
    with Vault.open(root) as vault:
        vault.index()
        file = vault.opened.folder / "snapshots/schemas.pickle"
    with monkeypatch.context() as patch, Vault.open(root) as vault:
        patch.delattr("cogvec.schemas.firing.build_profile")
        assert vault.recall("writing a database migration")
    (root / "log.md").write_text("The quokka migration locked the table.\n")
    with Vault.open(root) as vault:
        vault.recall("writing a database migration")
    assert b"quokka" in file.read_bytes()
