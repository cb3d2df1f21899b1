import pytest

from cogvec import CogvecError, Vault

NOTES = {
    "work/db.md": "---\nl0: Our database\naliases: [PG]\n---\n# Database\n\nPostgres 16.\n\n"
    "## Backups\n\nNightly dumps, see [[ops#Restore|how]] and [[gone]] ![[chart.png]].\n\n"
    "### Off site\n\nWeekly.\n\n## Tuning\n\nNone.\n",
    "work/ops.md": "# Operations\n\n## Restore\n\nLoad the dump into [Postgres](db.md).\n",
    "home/ops.md": "Water the tomatoes.\n",
    "index.md": "Start at [[pg]] or [[Work/DB]].\n",
}


@pytest.fixture
def vault(write, tmp_path):
    (tmp_path / "outside.md").write_text("secret")
    with Vault.open(write(NOTES)) as opened:
        yield opened


def test_show_at_each_level(vault):
    assert vault.show("work/db.md", 0).text == "Our database"
    assert vault.show("db#backups", 1).text == "## Backups (9-16)\n### Off site (13-16)"
    assert vault.show("work/db.md:13-15").text == "### Off site\n\nWeekly."
    assert vault.show("work/db.md:15").start_line == 15
    with pytest.raises(CogvecError, match="lines 1-"):
        vault.show("work/db.md:900")
    assert vault.show("PG#off-site").text == "### Off site\n\nWeekly.\n"
    assert vault.show(vault.root / "home/ops.md").text == "Water the tomatoes."


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("../outside.md", "outside the vault"),
        ("work/../../outside.md", "outside the vault"),
        ("ops", "home/ops.md, work/ops.md"),
        ("work/bd.md", "Did you mean 'work/db.md'"),
        ("db#Backup plan", "Did you mean 'Backups'"),
    ],
)
def test_show_refuses_with_the_cause(vault, target, cause):
    with pytest.raises(CogvecError, match=cause):
        vault.show(target)


def test_links_out_and_back(vault):
    links = vault.links("db")
    assert [(link.line, link.resolved) for link in links.out] == [(11, "work/ops.md"), (11, None)]
    assert sorted(link.path for link in links.back) == ["index.md", "index.md", "work/ops.md"]


def test_related_puts_the_closest_note_first(vault):
    paths = [hit.path for hit in vault.related("db")]
    assert paths == ["work/ops.md", "index.md", "home/ops.md"]
