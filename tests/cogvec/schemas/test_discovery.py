import numpy as np
import pytest
from scipy import sparse
from testkit import BREAD, MIGRATIONS, checked, cli_json

from cogvec.api.map import draw_map
from cogvec.schemas.advisor import close_session
from cogvec.schemas.discovery import clustering
from cogvec.schemas.discovery.candidates import (
    current_candidates,
    find_candidates,
    reject,
    rescan_if_changed,
)
from cogvec.schemas.discovery.naming import Vocabulary
from cogvec.schemas.members import Member, normalised
from cogvec.workspace.home import Home
from cogvec.workspace.vault import OpenVault

UNRELATED = """The violin needs new strings before the spring concert.
Our mortgage rate is fixed until the end of the decade.
Saturn's rings are mostly made of water ice.
Rust's borrow checker rejects two mutable references.
The dentist wants to see my wisdom tooth again.
Napoleon was exiled to the island of Elba.
Prune the roses in February, above an outward bud.
A queen's gambit gives up a pawn for the centre.
Winter tyres are compulsory in Norway from November.
The subjunctive follows verbs of doubt in Spanish.""".split("\n")

TEMPLATE = """# Weekly review {}

This note was made from the standard review template of the team. Fill in every section before
the meeting, and send it to the reviewers, who will sign it off by the end of the week.

## What happened

{}

## Checklist

Owner assigned, stakeholders informed, follow-up meeting scheduled, and document archived.
"""
MORE = [
    "Renaming a column in a migration locked the payments table.",
    "The migration on the events table waited for a lock and stalled the database.",
    "Dropping an index in a migration locked the carts table.",
]


def scan(write, tmp_path, texts):
    root = write({f"{n}.md": text for n, text in enumerate(texts)}, tmp_path / "other")
    found = find_candidates(OpenVault(root, Home.locate()))
    return sorted(sorted(int(member.path[:-3]) for member in c.members) for c in found)


def grow(root, texts):
    with (root / "work/observations.md").open("a") as file:
        file.writelines(f"- 2026-04-01: {text}\n" for text in texts)


def about_migrations(candidates):
    return next((c for c in candidates if {"migration", "table"} & set(c.terms)), None)


def test_a_scan_finds_each_topic_and_repeats_in_another_home(opened, tmp_path):
    found = find_candidates(opened)
    places = sorted([(m.path, m.start_line) for m in sorted(c.members, key=str)] for c in found)
    assert places == [[(f"{d}/observations.md", n) for n in (1, 2, 3, 4)] for d in ("home", "work")]
    assert find_candidates(OpenVault(opened.root, Home.locate(tmp_path / "elsewhere"))) == found
    assert current_candidates(opened) == found


def test_the_map_counts_every_copy_of_a_member_as_a_scan_does(opened, write):
    write({"work/copy.md": (opened.root / "work/observations.md").read_text()})
    sizes = {candidate.id: len(candidate.members) for candidate in find_candidates(opened)}
    assert sorted(sizes.values()) == [4, 8]
    assert {cluster.id: cluster.size for cluster in draw_map(opened).clusters} == sizes


@pytest.mark.parametrize("template", ["{1}", TEMPLATE])
def test_unrelated_notes_yield_nothing(write, tmp_path, template):
    assert scan(write, tmp_path, [template.format(*pair) for pair in enumerate(UNRELATED)]) == []


def test_two_topics_in_one_template_are_two_clusters(write, tmp_path):
    texts = [TEMPLATE.format(*pair) for pair in enumerate(MIGRATIONS + BREAD)]
    assert scan(write, tmp_path, texts) == [[0, 1, 2, 3], [4, 5, 6, 7]]


def test_twenty_notes_in_one_template_are_their_two_topics(write, tmp_path):
    tables, loaves = ("refunds", "audits", "quotes"), ("rye", "spelt", "walnut")
    migrations = [*MIGRATIONS, *MORE, *(f"A slow migration locked the {t} table." for t in tables)]
    bread = [
        *BREAD,
        *(f"The {loaf} sourdough loaf needed a longer proof." for loaf in loaves),
        *(f"Began a sourdough starter for the {loaf} bread." for loaf in loaves),
    ]
    texts = [TEMPLATE.format(*pair) for pair in enumerate(migrations + bread)]
    assert scan(write, tmp_path, texts) == [list(range(10)), list(range(10, 20))]


def test_entries_of_one_file_and_day_are_a_candidate_only_in_a_young_vault(
    write, tmp_path, monkeypatch
):
    log = "".join(f"- 2026-03-01: {text}\n" for text in MIGRATIONS)
    assert scan(write, tmp_path, [log]) == [[0, 0, 0, 0]]
    monkeypatch.setattr(clustering, "SMALL_VAULT", 3)
    assert scan(write, tmp_path, [log]) == []


def test_a_new_cog_vault_offers_its_entries_and_none_of_its_empty_notes(tmp_path):
    vault = tmp_path / "young"
    vault.mkdir()
    checked("--vault", vault, "init", "--template", "cog", "--domain", "work", "--domain", "home")
    for text in [*MIGRATIONS[:3], *UNRELATED[:2]]:
        checked("--vault", vault, "remember", text, "--domain", "work")
    (found,) = cli_json("--vault", vault, "schema", "scan")["candidates"]
    assert {m["text"].partition(": ")[2] for m in found["members"]} == set(MIGRATIONS[:3])


@pytest.mark.parametrize(
    "body",
    [
        "",
        "## Context\n\nTBD\n\n## Decision\n\n_None yet._",
        "**Owner:**\n**Date:** {{date}}\n\n- [ ]\n-",
        "| Task | Owner |\n|---|---|\n| | |",
        "Describe the decision here, and say why it was taken.",
    ],
)
def test_unfilled_templates_are_no_candidate(write, tmp_path, body):
    assert scan(write, tmp_path, [f"# Decision {n}\n\n{body}\n" for n in range(4)]) == []


def test_a_candidate_keeps_its_id_and_is_offered_again_only_once_grown(opened):
    first = close_session(opened).schema_opportunities
    assert len(first) == 2
    assert not rescan_if_changed(opened)
    find_candidates(opened)
    assert close_session(opened).schema_opportunities == []
    grow(opened.root, MORE[:1])
    (again,) = close_session(opened).schema_opportunities
    assert (again.id, again.member_count) == (about_migrations(first).id, 5)


def test_a_rejection_stands_until_there_is_new_evidence(opened):
    rejected = reject(opened, about_migrations(find_candidates(opened)).id)
    grow(opened.root, MORE[:1])
    assert about_migrations(find_candidates(opened)) is None
    grow(opened.root, MORE[1:])
    assert about_migrations(find_candidates(opened)).id == rejected


def clusters_of(vectors, ties):
    seeds = np.random.default_rng(0).integers(2**40, size=len(vectors))
    found = clustering.find_clusters(vectors, [""] * len(vectors), sparse.csr_array(ties), seeds)
    return [sorted(cluster.members) for cluster in found]


def test_ties_complete_a_cluster_but_make_none():
    similarity = np.array([[1, 0.8, 0.12], [0.8, 1, 0.12], [0.12, 0.12, 1]])
    loose = np.linalg.cholesky(similarity).astype(np.float32)
    assert clusters_of(loose, np.zeros((3, 1))) == []
    assert clusters_of(loose, np.ones((3, 1))) == [[0, 1, 2]]
    assert clusters_of(np.eye(3, dtype=np.float32), np.ones((3, 1))) == []


def test_a_large_vault_is_compared_in_blocks(monkeypatch):
    monkeypatch.setattr(clustering, "BLOCK", 40)
    centres = np.eye(64)[:12].repeat(10, axis=0)
    vectors = normalised(centres + np.random.default_rng(0).normal(0, 0.02, centres.shape))
    assert (
        sorted(clusters_of(vectors, np.zeros((120, 1)))) == np.arange(120).reshape(12, 10).tolist()
    )
    assert max(map(len, clustering.rough_groups(vectors[[0] * 120]))) <= 40


LOOSE = {
    "work.md": [
        "Users got logged out again after the deploy, the session cookie secret changed",
        "Token refresh fails when two tabs refresh at once",
        "SSO login loops if the clock on the server is off by a minute",
    ],
    "home.md": [
        "Ran 5k, left knee sore afterwards",
        "Long run of 14 km felt easy",
        "New running shoes, no blisters this time",
    ],
}


def scan_logs(write, tmp_path, logs):
    lines = {
        path: "".join(f"- 2026-03-{day:02} [insight]: {text}\n" for day, text in enumerate(log, 1))
        for path, log in logs.items()
    }
    found = find_candidates(OpenVault(write(lines, tmp_path / "other"), Home.locate()))
    return sorted([member.path for member in candidate.members] for candidate in found)


def test_a_few_loosely_worded_entries_form_their_topics(write, tmp_path):
    assert scan_logs(write, tmp_path, LOOSE) == [["home.md"] * 3, ["work.md"] * 3]


def test_a_shared_title_date_and_tag_make_no_topic(write, tmp_path):
    assert scan_logs(write, tmp_path, {"observations.md": UNRELATED}) == []


def test_a_commits_hash_names_no_cluster():
    members = [Member("a.md", 1, 1, "", "a3a09cf: defaced i18n", None, "entry", "")] * 3
    assert Vocabulary(members).distinctive(members) == ["defaced", "i18n"]
