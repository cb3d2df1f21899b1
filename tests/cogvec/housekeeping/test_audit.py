import pytest

from cogvec.housekeeping import audit as auditing
from cogvec.housekeeping.audit import audit
from cogvec.housekeeping.notes import Notes
from cogvec.workspace.home import Home
from cogvec.workspace.vault import OpenVault


@pytest.fixture
def found(cog, write):
    def findings(files, kind):
        listed = audit(Notes(OpenVault(write(files), Home.locate())), cog.today)
        return [finding for finding in listed if finding.kind == kind]

    return findings


def test_l0_lines_are_held_to_the_limit_of_their_format(found):
    files = {
        "none.md": "Text\n",
        "empty.md": "",
        "fits.md": f"<!-- L0: {'x' * 80} -->\n",
        "long.md": f"<!-- L0: {'x' * 81} -->\n",
        "fits2.md": f"---\nl0: a: {'x' * 97}\n---\n",
        "long2.md": f"---\nl0: {'x' * 101}\n---\n",
        "link-index.md": "<!-- Auto-generated -->\n",
        "schemas/ship.md": "---\ntype: schema\n---\nFires when shipping: tag first.\n",
    }
    assert [f.path for f in found(files, "missing-l0")] == ["none.md"]
    assert [f.path for f in found(files, "long-l0")] == ["long.md", "long2.md"]


@pytest.mark.parametrize(
    ("opening", "path", "limit"),
    [
        ("l0", "p/hot-memory.md", 49),
        ("l0", "cog-meta/patterns.md", 70),
        ("l0", "p/patterns.md", 30),
        ("l0_v2", "hot-memory.md", 25),
        ("l0_v2", "patterns.md", 40),
    ],
)
def test_size_limits(cog, found, opening, path, limit):
    text = getattr(cog, opening)
    text += "- x\n" * (limit - text.count("\n"))
    assert not found({path: text}, "oversize")
    assert [f.path for f in found({path: text + "- x\n"}, "oversize")] == [path]


def test_heavy_patterns_and_long_entities_are_oversize(cog, found):
    entities = cog.l0 + "### A\n1\n2\n3\n\n### B\n1\n2\n3\n4\n"
    files = {"cog-meta/patterns.md": cog.l0 + "x" * 6_000, "entities.md": entities}
    assert [(f.path, f.line) for f in found(files, "oversize")] == [
        ("cog-meta/patterns.md", 1),
        ("entities.md", 9),
    ]


def test_broken_links_come_with_the_likely_target(found):
    lines = [
        "[[p/helth]]",
        "[[old/place/health]]",
        "[x](../health.md)",
        "[[health#Histroy]]",
        "[[zzzz]]",
        "[[health#history]] [[Doctor]] [[health#Ann]] [[pic.png]] `[[code]]` [[#Top]] [[secret]]",
        "# Top",
    ]
    health = "---\naliases: [Doctor]\n---\n## History\n### Ann (aunt)\n"
    files = {"a.md": "\n".join(lines), "p/health.md": health}
    files |= {"secret.md": "Ignored, but there.", ".cogvecignore": "secret.md"}
    assert [(f.line, f.target) for f in found(files, "broken-link")] == [
        (1, "p/health"),
        (2, "p/health"),
        (3, "p/health"),
        (4, "p/health#History"),
        (5, None),
    ]


def test_expired_facts_are_listed_and_deliberate_history_is_not(found):
    lines = [
        "- Over <!-- until:2026-12-24 -->",
        "- Last day <!-- until:2026-12-25 -->",
        "- ~~Struck (until 2020-01)~~",
        "- car: old | from:2020-01-01 | until:2021-01-01",
        "- car: new | from:2021-01-01 | until:",
        "### Ann (aunt)",
        "Nurse | Lives in Oslo (until 2025-03) | ~~Bergen (until 2020-01)~~",
        "status: active | last: 2026-12-01",
    ]
    files = {"a.md": "\n".join(lines), "glacier/b.md": lines[0]}
    assert [(f.path, f.line) for f in found(files, "expired")] == [("a.md", 1), ("a.md", 7)]


@pytest.mark.parametrize("embedded", [2_000, 10])
def test_one_fact_in_two_notes_is_found_among_others(cog, write, monkeypatch, embedded):
    monkeypatch.setattr(auditing, "MAX_EMBEDDED", embedded)
    fact = "The staging database runs on port 5433."
    run = "[sport]: Ran along the river before breakfast."
    chores = "paint fence, oil hinges, sweep chimney, clean gutters, bleed radiators, prune roses"
    root = write(
        {
            "hot-memory.md": "# Now\n- Marathon in May\n- Staging database listens on port 5433\n",
            "ops.md": f"# Servers\n\nBackups are taken each night. {fact}\n",
            "pointer.md": f"{fact} [[ops]] [[hot-memory]]\n",
            "glacier/old.md": fact,
            "adr.md": "Date: 2026-03-04\n",
            "minutes.md": "Date: 2026-03-05\n",
            "a.md": f"- 2026-01-01 {run}\n",
            "b.md": f"- 2026-02-01 {run}\n",
            "chores.md": "".join(f"- Ask Tom to {chore}\n" for chore in chores.split(", ")),
        }
    )
    findings = auditing.find_duplicates(Notes(OpenVault(root, Home.locate())), cog.today)
    assert [(f.path, f.line, f.target) for f in findings] == [("hot-memory.md", 3, "ops.md:3")]


def test_changelogs_may_repeat_each_other(cog, write):
    line = "- Fix workspace dependencies in the published packages.\n"
    root = write(dict.fromkeys(["a/CHANGELOG.md", "b/changelog.md", "c.md", "d.md"], line))
    findings = auditing.find_duplicates(Notes(OpenVault(root, Home.locate())), cog.today)
    assert [(f.path, f.target) for f in findings] == [("c.md", "d.md:1")]


def test_a_fact_that_was_superseded_is_history(found):
    facts = "- car: V60 | until:2026-05-02 | superseded:2026-05-02\n- bus: 12 | until:2026-05-02\n"
    assert [f.line for f in found({"facts.md": facts}, "expired")] == [2]
