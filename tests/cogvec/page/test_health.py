import os
import re
import shlex

from page_rig import go_to
from playwright.sync_api import expect
from testkit import checked, contents

ENTRY = "- 2020-01-05 [home]: The spare key is under the blue flowerpot by the door.\n"
LEAK = {
    "home/observations.md": "---\ninject: false\n---\n",
    "glacier/home/observations-home.md": f"---\ntype: observations\n---\n{ENTRY}",
}


def under(page, title):
    return page.locator(f"h3:has-text('{title}') + ul li")


def test_health_leads_from_a_finding_to_its_line(page, served):
    before = contents(served.root)
    notes = sum(path.endswith(".md") for path in before)
    go_to(page, "Health")
    expect(page.locator(".cards li").first).to_have_text(f"{notes}notes")
    page.get_by_role("listitem").filter(has_text="nowhere").get_by_role("button").click()
    expect(page.get_by_role("dialog").locator(".cited")).to_contain_text("[[nowhere]]")
    assert contents(served.root) == before


def test_health_lists_a_merge_conflict_and_a_repair(page, edit):
    edit(LEAK | {"ops/merged.md": "<<<<<<< HEAD\nOne side.\n=======\nThe other.\n>>>>>>> main\n"})
    go_to(page, "Health")
    expect(under(page, "Merge conflicts")).to_contain_text(["ops/merged.md"])
    expect(under(page, "would change").first).to_contain_text(
        re.compile(r"observations-home\.md.*(withh|inject)")
    )


def test_a_damaged_database_is_named_in_health_and_in_the_pool(page, served):
    (file := served.home.folder / "pool.db.damaged-1700000000000000000").touch()
    try:
        for view in ("Health", "Pool"):
            go_to(page, view)
            expect(page).to_have_title(f"{view} · cogvec")
            expect(page.locator(".notice").filter(has_text="damaged")).to_contain_text(str(file))
    finally:
        file.unlink()


def test_problems_come_by_themselves_sorted_and_with_remedies(page, served, edit):
    go_to(page, "Health")
    expect(under(page, "Broken links")).to_contain_text(["Create what it names, or correct"])
    edit(
        {
            "bad/binary.md": bytes(range(256)) * 8,
            "bad/dead.md": "",
            "bad/locked.md": "Secret.\n",
            "bad/typo.md": "# Typo\n\n- 2026-13-45: No such day. See [[biling]].\n",
        }
    )
    (served.root / "bad/locked.md").chmod(0)
    (dead := served.root / "bad/dead.md").unlink()
    dead.symlink_to("gone.md")
    remedies = [r"binary\.md.*Save it as text", r"dead\.md.*Delete the link"]
    remedies += [r"locked\.md.*permission to read"] if os.geteuid() else []  # root reads all
    expect(under(page, "Left out")).to_have_text(list(map(re.compile, remedies)))
    expect(under(page, "Broken links").first).to_contain_text("It may mean work/billing")
    under(page, "with a warning").get_by_role("button", name="bad/typo.md:3").click()
    expect(page.get_by_role("dialog").locator(".cited")).to_contain_text("No such day")


def test_suggested_commands_run_as_pasted_in_any_folder(page, served, edit, tmp_path, monkeypatch):
    edit(LEAK)
    go_to(page, "Health")
    commands = page.locator("main code").filter(has_text=re.compile("^cogvec "))
    expect(commands.filter(has_text="--apply")).to_be_visible()
    pasted = [shlex.split(command) for command in commands.all_inner_texts()]
    assert {tuple(words[-2:]) for words in pasted} == {("--vault", str(served.root))}
    monkeypatch.chdir(tmp_path)
    checked(*next(words[1:] for words in pasted if words[1] == "trust"))


def test_a_broken_schema_is_listed_once(page, edit):
    edit({"schemas/sub/broken.md": "---\ntype: schema\nstatus: [oops\n---\n"})
    go_to(page, "Health")
    expect(under(page, "Broken schemas")).to_contain_text(["broken.md"])
    expect(under(page, "with a warning").filter(has_text="broken.md")).to_have_count(0)
